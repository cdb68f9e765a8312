"""The exact probability that one edge goes to each global rank, under any view.

The node of rank R must be visible. If A better nodes and B worse ones are visible too, its
probability is w(1 + A) / W(1 + A + B), where W sums the weights w. A and B are binomial.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, legendre

from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled, inlined

# The probability is a polynomial in the rank. After the first ranks, interpolation from this many
# values in each octave gives about nine digits, the precision of a large binomial's masses.
_SUMMED_RANKS = 128
_RANKS_IN_OCTAVE = 24
_QUADRATURE_POINTS = 64
_MAX_TERMS = 128


def compute_rank_probabilities(
    n: int, alpha: float, h: float = 1.0, beta: float | None = None, kernel: str = "power"
) -> Floats:
    """Return the probability of each of the ranks 1..n."""
    return np.exp(compute_log_rank_probabilities(n, alpha, h, beta, kernel))


def compute_log_rank_probabilities(
    n: int, alpha: float, h: float, beta: float | None, kernel: str
) -> Floats:
    """Return the log of `compute_rank_probabilities`, without underflow for a large `alpha`."""
    ranks = np.arange(1, n + 1)
    log_weights: Floats = -alpha * (np.log(ranks) if kernel == "power" else ranks - 1.0)
    totals = np.cumsum(np.exp(log_weights))
    if n == 1 or (h == 1 and beta is None):
        return log_weights - math.log(totals[-1])

    def sum_exactly(points: Ints) -> Floats:
        values, weights = (
            (np.array([h]), np.ones(1)) if beta is None else _compute_h_quadrature(n, beta)
        )
        log_values = np.empty((len(values), len(points)))
        for value, row in zip(values, log_values, strict=True):
            _sum_over_views(points, value, alpha, kernel != "power", 1 / totals, row)
        averaged: Floats = np.logaddexp.reduce(log_values + np.log(weights)[:, None])
        return averaged

    segments, start = [sum_exactly(ranks[:_SUMMED_RANKS])], _SUMMED_RANKS
    chebyshev_points = (1 - np.cos(np.linspace(0, np.pi, _RANKS_IN_OCTAVE))) / 2
    while start < n:
        octave = ranks[start : 2 * start]
        points = np.unique(octave[np.rint(chebyshev_points * (len(octave) - 1)).astype(int)])
        log_values = sum_exactly(points)
        if len(points) < len(octave):
            log_values = Chebyshev.fit(points, log_values, len(points) - 1)(octave)
        segments.append(log_values)
        start *= 2
    return np.minimum.accumulate(np.concatenate(segments))


def _compute_h_quadrature(n: int, beta: float) -> tuple[Floats, Floats]:
    """Return Gauss-Legendre points and weights in log h, for the density h^-beta on [1/n, 1]."""
    points, weights = legendre.leggauss(_QUADRATURE_POINTS)
    span = min(math.log(n), 40 / max(beta - 1, 1e-9))  # the mass beyond is negligible
    log_view_size = (points + 1) / 2 * span
    weights = weights * np.exp((1 - beta) * log_view_size)
    return np.exp(log_view_size) / n, weights / weights.sum()


@inlined
def _fill_binomial_terms(n: int, p: float, values: Ints, masses: Floats) -> int:
    """Write a binomial's non-negligible `values` and their `masses`. Return their number.

    Three values for each standard deviation give the mean of a smooth function to rounding error.
    """
    deviation = math.sqrt(n * p * (1 - p))
    radius = 8.5 * deviation + 12 if p > 0 else 0
    count, total = 0, 0.0
    for k in range(
        max(0, int(n * p - radius)), min(n, int(n * p + radius)) + 1, max(1, int(deviation / 3))
    ):
        log_coefficient = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
        values[count] = k
        masses[count] = math.exp(
            log_coefficient + (k * math.log(p) if k else 0) + (n - k) * math.log1p(-p)
        )
        total += masses[count]
        count += 1
    for i in range(count):
        masses[i] /= total
    return count


@compiled
def _sum_over_views(
    ranks: Ints,
    h: float,
    alpha: float,
    exponential: bool,
    inverse_totals: Floats,
    log_values: Floats,
) -> None:
    n = len(inverse_totals)
    better, worse = np.empty(_MAX_TERMS, np.int64), np.empty(_MAX_TERMS, np.int64)
    better_masses, worse_masses = np.empty(_MAX_TERMS), np.empty(_MAX_TERMS)
    # The weight exp(-alpha A) turns one binomial into another, times a factor for each rank.
    damped = h * math.exp(-alpha) if exponential else h
    factor = 1 - h + damped if exponential else 1.0
    log_visibility = math.log(h / -math.expm1(n * math.log1p(-h)))  # given a non-empty view
    for i in range(len(ranks)):
        n_better = _fill_binomial_terms(ranks[i] - 1, damped / factor, better, better_masses)
        n_worse = _fill_binomial_terms(n - ranks[i], h, worse, worse_masses)
        mean = 1e-300
        for a in range(n_better):
            mean_inverse = 0.0
            for b in range(n_worse):
                mean_inverse += worse_masses[b] * inverse_totals[better[a] + worse[b]]
            weight = 1.0 if exponential else (1.0 + better[a]) ** -alpha
            mean += better_masses[a] * mean_inverse * weight
        log_values[i] = log_visibility + math.log(mean) + (ranks[i] - 1) * math.log(factor)
