"""The discrete power law, P(k) = k^-gamma / zeta(gamma, k_min), and its maximum-likelihood fit."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.jit import compiled, inlined

MIN_TAIL_SIZE = 50  # below this, the estimate's bias is no longer small
MIN_DISTINCT_VALUES = 3  # any two values fit some power law
# B(2j) / (2j)!, the coefficients of the Euler-Maclaurin formula.
_BERNOULLI = (1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160)


class ValueCounts(NamedTuple):
    """Distinct positive integers in ascending order, and their counts, which may be zero."""

    values: Floats
    counts: Floats

    def get_tail(self, k_min: float) -> ValueCounts:
        first = self.values.searchsorted(k_min)
        return ValueCounts(self.values[first:], self.counts[first:])


class TailFit(NamedTuple):
    """`variance` is the fitted variance of log k. `distance` is the Kolmogorov-Smirnov distance."""

    k_min: float
    gamma: float
    variance: float
    n_tail: float
    distance: float


def fit_tail(sample: ValueCounts, k_min: int | None, threshold: float = math.inf) -> TailFit | None:
    """Fit the tail from `k_min`, or else the best-fitting tail. Return None if all are too small.

    With `threshold`, return the first fit with a smaller distance, or `distance=threshold` if none.
    """
    fit = TailFit(*_search_tails(*sample, float(k_min or 0), threshold))
    return fit if fit.n_tail else None


def compute_survival(gamma: float, k_min: float, values: ArrayLike) -> Floats:
    """Return P(K >= value) for each of `values`."""
    points = np.array(values, np.float64, ndmin=1)
    _fill_survival(gamma, float(k_min), points)
    return points


def compute_log_pmf(gamma: float, k_min: float, values: Floats) -> Floats:
    """Return log P(K = value) for each of `values`."""
    logs: Floats = -gamma * np.log1p((values - k_min) / k_min)
    return logs - math.log(_compute_normalizer(gamma, float(k_min)))


@inlined
def _compute_zeta_sums(gamma: float, start: float) -> tuple[float, float, float]:
    """Sum (k/start)^-gamma * log(k/start)^p over k >= start, for p = 0, 1 and 2.

    Dividing by `start` prevents underflow for large `gamma`, so `gamma` needs no upper bound.
    """
    total, first, second = 0.0, 0.0, 0.0
    k, log, weight = start, 0.0, 1.0
    while k < 4 * gamma + 16:
        total, first, second = total + weight, first + weight * log, second + weight * log * log
        k += 1
        log = math.log1p((k - start) / start)
        weight = math.exp(-gamma * log)
        if weight * k < 1e-18 * (gamma - 1) * first or weight == 0:
            return total, first, second
    # Euler-Maclaurin gives the other terms as weight * remainder. Derivatives are in gamma.
    inverse = 1 / (gamma - 1)
    remainder = k * inverse + 0.5
    derivative, second_derivative = -k * inverse**2, 2 * k * inverse**3
    term, term_derivative, term_second_derivative, factor = gamma / k, 1 / k, 0.0, gamma
    for coefficient in _BERNOULLI:
        remainder += coefficient * term
        derivative += coefficient * term_derivative
        second_derivative += coefficient * term_second_derivative
        for _ in range(2):
            factor += 1
            term_second_derivative = (term_second_derivative * factor + 2 * term_derivative) / k
            term_derivative = (term_derivative * factor + term) / k
            term *= factor / k
    return (
        total + weight * remainder,
        first + weight * (log * remainder - derivative),
        second + weight * (log * log * remainder - 2 * log * derivative + second_derivative),
    )


@inlined
def _estimate_gamma(start: float, mean_log: float) -> tuple[float, float]:
    """Return the gamma for which log(k/start) has the mean `mean_log`, and that log's variance."""
    # The continuous estimate is an upper bound on the root. Newton steps stay inside the bracket.
    low, high = 1.0, 1 + 1 / mean_log
    gamma, variance = 1 + 1 / (mean_log + math.log(start / (start - 0.5))), 0.0
    for _ in range(200):
        total, first, second = _compute_zeta_sums(gamma, start)
        mean = first / total
        variance = second / total - mean * mean
        step = math.log(mean / mean_log) * mean / variance
        if abs(step) < 1e-12 * gamma:
            break
        low, high = (gamma, high) if mean > mean_log else (low, gamma)
        gamma = gamma + step if low < gamma + step < high else (low + high) / 2
    return gamma, variance


@inlined
def _compute_tail_weights(gamma: float, start: float, value: float) -> tuple[float, float]:
    """Return the weights of k >= `value` and of k = `value`, relative to that of `start`."""
    weight = math.exp(-gamma * math.log1p((value - start) / start))
    return weight * _compute_zeta_sums(gamma, value)[0], weight


@inlined
def _compute_step_distance(
    gamma: float, start: float, total: float, value: float, at_value: float, above_value: float
) -> float:
    """Return the larger distance to the empirical survival function on either side of a step."""
    mass, weight = _compute_tail_weights(gamma, start, value)
    return max(abs(mass / total - at_value), abs((mass - weight) / total - above_value))


@compiled
def _search_tails(
    all_values: Floats, counts: Floats, k_min: float, threshold: float
) -> tuple[float, float, float, float, float]:
    # In descending order, accumulate each tail's size and its sum of log(value / minimum value).
    # All increments are positive, so there is no cancellation.
    values, n = np.empty(len(counts)), 0
    tail_sizes, logs = np.empty(len(counts) + 1), np.empty(len(counts))
    tail_sizes[0], first = 0, len(counts)
    for i in range(len(counts) - 1, -1, -1):
        if counts[i] > 0 and all_values[i] >= k_min:
            values[n], tail_sizes[n + 1], logs[n] = all_values[i], tail_sizes[n] + counts[i], 0
            if n:
                step = (values[n - 1] - values[n]) / values[n]
                logs[n] = logs[n - 1] + tail_sizes[n] * math.log1p(step)
            if tail_sizes[n + 1] >= MIN_TAIL_SIZE and n + 1 >= MIN_DISTINCT_VALUES:
                first = min(first, n)
            n += 1
    best, worst_index = (0.0, 0.0, 0.0, 1.0 if first < n else 0.0, threshold), 0
    # A coarse pass finds a small distance, so most other tails are rejected after one comparison.
    for stride in (max(1, int(math.sqrt(n))), 1):
        for i in range(n - 1, (max(first, n - 1) if k_min else first) - 1, -stride):
            start, size = k_min or values[i], tail_sizes[i + 1]
            gamma, variance = _estimate_gamma(start, logs[i] / size + math.log(values[i] / start))
            total, distance = _compute_zeta_sums(gamma, start)[0], 0.0
            for iteration in range(i + 1, -1, -1):
                # Start at the value that had the largest distance in the previous tail.
                j = min(worst_index, i) if iteration > i else iteration
                at_value = tail_sizes[j + 1] / size
                step_distance = _compute_step_distance(
                    gamma, start, total, values[j], at_value, tail_sizes[j] / size
                )
                if step_distance > distance:
                    distance, worst_index = step_distance, j
                # At larger values, both curves are below `at_value + step_distance`.
                if distance >= best[4] or (iteration <= i and at_value + step_distance <= distance):
                    break
            if distance < best[4]:
                best = (start, gamma, variance, size, distance)
                if threshold < math.inf:
                    return best
    return best


@compiled
def _compute_normalizer(gamma: float, start: float) -> float:
    return _compute_zeta_sums(gamma, start)[0]


@compiled
def _fill_survival(gamma: float, start: float, values: Floats) -> None:
    total = _compute_normalizer(gamma, start)
    for i in range(len(values)):
        values[i] = _compute_tail_weights(gamma, start, max(start, np.ceil(values[i])))[0] / total
