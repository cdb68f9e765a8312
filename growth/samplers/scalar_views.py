"""Samples one partial view at a time, with the same distributions as `batch_views`."""

import math

import numpy as np

from rankgrowth.growth.samplers import batch_views
from rankgrowth.growth.samplers.distributions import (
    compute_binomial_quantile,
    draw_binomial,
    draw_gamma,
)
from rankgrowth.growth.samplers.local_ranks import draw_rank_from_tail
from rankgrowth.growth.samplers.splitmix64 import Stream, draw_uniform
from rankgrowth.utils.jit import inlined

compute_visibility = inlined(batch_views.compute_visibility)


@inlined
def draw_view_size(stream: Stream, n: int, h: float, minimum: int) -> int:
    """Draw the size of a view of n nodes, given that it is at least `minimum`."""
    size = draw_binomial(stream, n, h)
    return (
        size if size >= minimum else compute_binomial_quantile(draw_uniform(stream), n, h, minimum)
    )


@inlined
def draw_unseen_count(stream: Stream, n_unseen: int, rank: int, size: int) -> int:
    """Draw how many of `n_unseen` nodes outrank the node at local `rank` in a view of `size`."""
    better = draw_gamma(stream, rank)
    return draw_binomial(stream, n_unseen, better / (better + draw_gamma(stream, size - rank + 1)))


@inlined
def _compute_log_weight(rank: int, alpha: float, exponential: bool) -> float:
    return -alpha * (rank - 1.0 if exponential else math.log(rank))


@inlined
def _compute_log_total(first: int, last: int, alpha: float, exponential: bool) -> float:
    """Return the log of the total weight of the ranks first..last."""
    scale = _compute_log_weight(first, alpha, exponential)
    if exponential and alpha > 0:
        return scale + math.log(math.expm1(-alpha * (last - first + 1)) / math.expm1(-alpha))
    total, rank, term = 0.0, first, 1.0
    while rank <= last and rank < 20 * alpha + 32 and total + term > total:
        total, rank = total + term, rank + 1
        term = (first / rank) ** alpha
    if rank <= last and total + term > total:
        # The remaining weights are smooth, so the Euler-Maclaurin sum is exact to rounding.
        span = math.log(last / rank)
        total += (
            term * rank * (math.expm1((1 - alpha) * span) / (1 - alpha) if alpha != 1 else span)
        )
        for end, sign in (float(rank), 1), (float(last), -1):
            third = (alpha + 1) * (alpha + 2) / end**2
            fifth = third * (alpha + 3) * (alpha + 4) / end**2
            slope = sign * alpha / end * (1 / 12 - third / 720 + fifth / 30240)
            total += (first / end) ** alpha * (0.5 + slope)
    return scale + math.log(total)


@inlined
def draw_rank_beyond(
    stream: Stream, n_skipped: int, n: int, h: float, alpha: float, exponential: bool
) -> int:
    """Draw the global rank of one edge, given that it exceeds `n_skipped`, however unlikely.

    If `n_better` skipped nodes are visible, the other nodes' fraction of the weight is largest when
    all are visible. `n_better` is proposed by that bound, and accepted by the true fraction.
    """
    log_total = _compute_log_total(1, n, alpha, exponential)
    while True:
        n_better, max_key, bound = 0, -np.inf, 0.0
        log_tail, log_mass = _compute_log_total(n_skipped + 1, n, alpha, exponential), 0.0
        for n_seen in range(n_skipped, -1, -1):
            key = log_mass + log_tail - np.log(-np.log(draw_uniform(stream)))  # Gumbel-max
            if key > max_key:
                n_better, max_key, bound = n_seen, key, log_tail - log_total
            if n_seen:
                log_mass += (
                    math.log(n_seen / (n_skipped - n_seen + 1)) + math.log1p(-h) - math.log(h)
                )
                log_tail = np.logaddexp(log_tail, _compute_log_weight(n_seen, alpha, exponential))
        n_worse = draw_view_size(stream, n - n_skipped, h, 1)
        size = n_better + n_worse
        log_fraction = _compute_log_total(n_better + 1, size, alpha, exponential)
        log_fraction -= _compute_log_total(1, size, alpha, exponential)
        if np.log(draw_uniform(stream)) < log_fraction - bound:
            rank = draw_rank_from_tail(stream, n_better + 1, size, alpha, exponential) - n_better
            return (
                n_skipped + rank + draw_unseen_count(stream, n - n_skipped - n_worse, rank, n_worse)
            )
