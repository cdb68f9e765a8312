"""The effective weight of each global rank, when targets are drawn within a view.

A batch's k targets are drawn from one view, without replacement. This equals an exponential race:
each visible node has an event at the rate w of its local rank, and the first k events are the
targets. Let t be the time of event k - 1. A node has its event by t with probability
q = h E[1 - exp(-t w)]. Its *effective weight* is -log(1 - q) / t, the rate that gives q without a
view. In the full view that is w, and for k = 1 it is the edge's probability, h E[w].

Arrays here have four axes: node count, batch size, value of h, and rank.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.legendre import leggauss

from rankgrowth.growth.rules.by_rank import ByRank
from rankgrowth.inference.likelihood.interpolation import Knots
from rankgrowth.utils.array_types import Floats, Ints

_H_POINTS, _H_WEIGHTS = leggauss(10)  # in log h, from 1 / nodes to 1
# Up to this mean, a binomial's masses are summed. Above it, three Gauss points are as accurate.
_MAX_EXACT_MEAN, _EXACT_COUNTS = 24, np.arange(56.0)
_NORMAL_POINTS, _NORMAL_WEIGHTS = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6
_EPSILON = 1e-9


def compute_visibility_weights(
    beta: float, node_counts: Floats, groups: Ints, candidate_counts: Ints
) -> Floats:
    """Return the relative probability of each quadrature value of h, with a column for each batch.

    The range of h starts at 1 / n, for n candidates. A batch's `candidate_counts` only approximates
    its group's `node_counts`, so the weight of the smallest h corrects for the difference.
    """
    spans = np.log(np.maximum(node_counts, 1.01)) / 2
    logs = (1 - beta) * spans * (_H_POINTS[:, None] + 1)
    h_weights: Floats = (_H_WEIGHTS[:, None] * np.exp(logs - logs.max(axis=0))).take(groups, axis=1)
    log_ratios = np.log(candidate_counts / node_counts[groups])
    h_weights[0] *= np.maximum(1 + log_ratios / (_H_WEIGHTS[0] * spans[groups]), 0)
    return h_weights


def compute_effective_weights(
    rule: ByRank, knots: Knots, node_counts: Floats, batch_sizes: Floats
) -> Floats:
    """Return the weights at the knots. Axes along which they are constant have length 1."""
    weights = _compute_local_weights(rule, knots.ranks)
    if rule.full_view:
        return weights[None, None, None]
    node_counts, batch_sizes = node_counts[:, None, None, None], batch_sizes[None, :, None, None]
    h = np.full_like(node_counts, rule.h)
    if rule.beta is not None:
        h = np.minimum(node_counts ** ((_H_POINTS[:, None] - 1) / 2), 0.99)
    totals = weights[0] + np.maximum((knots.tail_sums[0] - knots.tail_sums) @ weights, 0)

    def compute_mean_probability(included_count: int) -> Floats:
        """Return the mean of 1 / total weight, over views with `included_count` fixed nodes."""
        return _compute_binomial_mean(
            lambda n: 1 / np.interp(included_count + n, knots.ranks, totals), node_counts - 1, h
        )

    # A node's probability falls with the view's size, so views in which it is chosen are smaller
    # than average. This value of h approximates their distribution.
    size_biased_h = h * compute_mean_probability(2) / compute_mean_probability(1)
    size_biased_h /= 1 - h + size_biased_h
    # A view has at least the batch's size. A soft maximum keeps the likelihood smooth.
    view_sizes = ((h * node_counts) ** 4 + batch_sizes**4) ** 0.25
    time = _solve_event_time(rule, view_sizes, batch_sizes - 1)

    def compute_event_probability(higher_count: Floats) -> Floats:
        return -np.expm1(-time * _compute_local_weights(rule, 1 + higher_count))

    means = _compute_binomial_mean(compute_event_probability, knots.ranks[None] - 1, size_biased_h)
    effective: Floats = -np.log1p(-h * means) / time
    return effective


def _compute_local_weights(rule: ByRank, ranks: Floats) -> Floats:
    weights: Floats = np.exp(-rule.alpha * (np.log(ranks) if rule.kernel == "power" else ranks - 1))
    return weights


def _compute_binomial_mean(
    function: Callable[[Floats], Floats], trials: Floats, h: Floats
) -> Floats:
    """Return the expectation of a smooth `function` of Binomial(trials, h)."""
    means, odds, counts = trials * h, h / (1 - h), _EXACT_COUNTS
    deviations = np.sqrt(means * (1 - h))
    quadrature_means = sum(
        weight * function(np.maximum(means + z * deviations + (z * z - 1) * (1 - 2 * h) / 6, 0))
        for z, weight in zip(_NORMAL_POINTS, _NORMAL_WEIGHTS, strict=True)
    )
    # A mass is a binomial coefficient times a power of the odds, so the sums are one product of
    # matrices. The scale keeps both factors finite wherever the mean is small.
    scale = np.sqrt(odds.min() * odds.max())
    with np.errstate(all="ignore"):
        ratios = np.maximum(trials + 1 - counts[:, None], 0) * scale / counts[:, None]
        ratios[..., 0, :] = 1
        coefficients, powers = np.cumprod(ratios, axis=-2), (odds / scale) ** counts
        exact_means = (function(counts) * powers) @ coefficients / (powers @ coefficients)
    return np.where(means <= _MAX_EXACT_MEAN, exact_means, quadrature_means)


def _solve_event_time(rule: ByRank, view_sizes: Floats, event_count: Floats) -> Floats:
    """Return the time at which `event_count` events are expected among `view_sizes` nodes."""
    if not event_count.any():
        return np.full((1, 1, 1, 1), _EPSILON)
    bin_edges = np.unique(np.rint(1.5 ** np.arange(2 + np.log(view_sizes.max()) / np.log(1.5))))
    counts = np.clip(view_sizes + 1 - bin_edges[:-1], 0, np.diff(bin_edges))
    bin_centres = np.sqrt(bin_edges[:-1] * np.maximum(bin_edges[:-1] + counts - 1, 1))
    weights = _compute_local_weights(rule, bin_centres)
    event_count = np.maximum(event_count, _EPSILON)
    time: Floats = event_count / (counts * weights).sum(axis=-1, keepdims=True)
    for _ in range(6):  # Newton's method in log-log space converges from below
        probabilities = -np.expm1(-time * weights)
        expected = (counts * probabilities).sum(axis=-1, keepdims=True)
        derivative = (counts * weights * (1 - probabilities)).sum(axis=-1, keepdims=True)
        slope = time * derivative / expected
        time = time * (event_count / expected) ** (1 / np.maximum(slope, 0.1))
    return time
