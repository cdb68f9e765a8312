"""The formulas of Fortunato, Flammini and Menczer (2006), with the paper's equation numbers.

Ranks start at 1. Each function of rank returns one value for each of `ranks`, or for every rank in
order if `ranks` is None.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel, gammaln, xlog1py, xlogy

from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.validation import check_float, check_integer

__all__ = [
    "approximate_link_probability",
    "expected_links",
    "link_probability",
    "mixed_link_probability",
    "view_density",
]

_MAX_NODES = 10**8  # the exact sums allocate a few arrays of this length
_LOG_CUTOFF = 55  # a term this many e-folds below the largest cannot change a double
_POINTS_PER_PANEL = 8


def expected_links(n: int, alpha: float, m: int = 1, *, ranks: ArrayLike | None = None) -> Floats:
    """Eq. 2: the expected in-degree of the R-th oldest of `n` nodes, ranked by age with `h = 1`.

    The sum runs over t = R..n-1, the network sizes at which the nodes after node R arrive. The
    paper prints R+1..n. The result is exact for `m = 1`; for larger `m` it allows repeated targets.

    >>> round(float(expected_links(6, alpha=1)[0]), 3)
    3.13
    """
    n, alpha = check_integer("n", n, 1, _MAX_NODES), check_float("alpha", alpha, 0)
    rank_array = _validate_ranks(ranks, n)
    suffix_sums = np.append(np.cumsum(1 / _compute_total_weights(n - 1, alpha)[::-1])[::-1], 0)
    in_degrees: Floats = check_integer("m", m, 1) * rank_array**-alpha * suffix_sums[rank_array - 1]
    return in_degrees


def link_probability(
    t: int, alpha: float, h: float = 1.0, *, ranks: ArrayLike | None = None
) -> Floats:
    """Eq. 9: the exact probability of rank R, if each of `t` nodes is visible with probability `h`.

    The paper's sum omits empty views, so its total is below 1. It is divided here by
    `1 - (1 - h)**t`, because a view is never empty. Each rank takes O(t) time.

    >>> link_probability(2, alpha=1, h=0.5).round(4).tolist()
    [0.5556, 0.4444]
    """
    t, alpha = check_integer("t", t, 1, _MAX_NODES), check_float("alpha", alpha, 0)
    h = check_float("h", h, 0, 1, strict=True)
    return _ViewExpectation(t, alpha).compute_probabilities(h, _validate_ranks(ranks, t))


def approximate_link_probability(
    t: int, alpha: float, h: float = 1.0, *, ranks: ArrayLike | None = None
) -> Floats:
    """Eq. 10: a plateau over the best `1/h` ranks, then `R**-alpha`. `alpha = 1` is the limit."""
    t, alpha = check_integer("t", t, 1), check_float("alpha", alpha, 0)
    plateau = min(1 / check_float("h", h, 0, 1, strict=True), t)
    weights = np.maximum(_validate_ranks(ranks, t) / plateau, 1) ** -alpha
    probabilities: Floats = weights / (plateau * (1 + _integrate_power(alpha, t / plateau)))
    return probabilities


def mixed_link_probability(
    t: int, alpha: float, beta: float, *, ranks: ArrayLike | None = None
) -> Floats:
    """Eq. 11: `link_probability`, averaged over the `view_density` of `h`."""
    t, alpha = check_integer("t", t, 2, _MAX_NODES), check_float("alpha", alpha, 0)
    beta, rank_array = check_float("beta", beta, 0), _validate_ranks(ranks, t)
    # Gauss-Legendre panels in log(h t), narrow enough for a steep density, until it is negligible.
    span = min(math.log(t), _LOG_CUTOFF / (beta - 1) if beta > 1 else math.inf)
    n_panels = math.ceil(span * max(1, beta / 3))
    points, weights = np.polynomial.legendre.leggauss(_POINTS_PER_PANEL)
    steps = np.add.outer(np.arange(n_panels), (points + 1) / 2).ravel()
    h_values = np.exp(steps * span / n_panels) / t
    h_weights = np.tile(weights, n_panels) * h_values * view_density(h_values, t, beta)
    expectation = _ViewExpectation(t, alpha)
    by_h = [expectation.compute_probabilities(h, rank_array) for h in h_values]
    probabilities: Floats = np.average(by_h, 0, h_weights)
    return probabilities


def view_density(h: ArrayLike, t: int, beta: float) -> Floats:
    """Eq. 12: the density of `h`, proportional to `h**-beta` on [1/t, 1] and 0 elsewhere.

    >>> float(view_density(0.7, t=2, beta=0))
    2.0
    """
    t, beta = check_integer("t", t, 2), check_float("beta", beta, 0)
    h_values = np.asarray(h, np.float64)
    density = t * np.clip(h_values * t, 1, t) ** -beta / _integrate_power(beta, t)
    return np.where((h_values < 1 / t) | (h_values > 1), 0.0, density)


class _ViewExpectation:
    """Eq. 9 as an expectation over the numbers of visible nodes of better and of worse rank."""

    def __init__(self, t: int, alpha: float) -> None:
        self._t, self._alpha = t, alpha
        self._log_factorials = gammaln(np.arange(1, t + 1))
        self._totals = _compute_total_weights(t, alpha)

    def compute_probabilities(self, h: float, ranks: Ints) -> Floats:
        nonempty_probability = -np.expm1(xlog1py(self._t, -h))
        conditional = [self._average_over_views(h, rank) for rank in ranks.ravel().tolist()]
        probabilities: Floats = h / nonempty_probability * np.reshape(conditional, ranks.shape)
        return probabilities

    def _average_over_views(self, h: float, rank: int) -> float:
        better = self._compute_binomial_log_pmf(rank - 1, h)
        min_better, better = _drop_negligible_terms(
            better - self._alpha * np.log1p(np.arange(len(better)))
        )
        min_worse, worse = _drop_negligible_terms(self._compute_binomial_log_pmf(self._t - rank, h))
        by_size = np.convolve(better, worse)
        return float(np.sum(by_size / self._totals[min_better + min_worse :][: len(by_size)]))

    def _compute_binomial_log_pmf(self, trials: int, h: float) -> Floats:
        """Return the log PMF from 0 successes, truncated where Bernstein's bound is negligible."""
        max_k = min(trials, int(trials * h + math.sqrt(2 * _LOG_CUTOFF * trials * h) + _LOG_CUTOFF))
        k, log_factorials = np.arange(max_k + 1), self._log_factorials
        log_coefficients = log_factorials[trials] - log_factorials[k] - log_factorials[trials - k]
        log_pmf: Floats = log_coefficients + xlogy(k, h) + xlog1py(trials - k, -h)
        return log_pmf


def _drop_negligible_terms(log_terms: Floats) -> tuple[int, Floats]:
    """Return the index of the first non-negligible term, and the exponentials of those terms."""
    indices = np.flatnonzero(log_terms >= log_terms.max() - _LOG_CUTOFF)
    return int(indices[0]), np.exp(log_terms[indices[0] : indices[-1] + 1])


def _compute_total_weights(t: int, alpha: float) -> Floats:
    """Return the denominator of Eq. 1 for 1, 2, ..., `t` nodes."""
    return np.cumsum(np.arange(1.0, t + 1) ** -alpha)


def _integrate_power(exponent: float, upper: float) -> float:
    """Integrate `x**-exponent` from 1 to `upper`. The formula is also valid at `exponent = 1`."""
    return math.log(upper) * float(exprel((1 - exponent) * math.log(upper)))


def _validate_ranks(ranks: ArrayLike | None, t: int) -> Ints:
    if ranks is None:
        return np.arange(1, t + 1)
    rank_array = np.asarray(ranks)
    for rank in np.unique(rank_array).tolist():
        check_integer("each rank", rank, 1, t)
    return rank_array.astype(np.int64)
