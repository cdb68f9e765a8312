"""Maximum-likelihood fits of alternative distributions, and tests against the power law.

Each `fit_` function returns the fitted log-probabilities at the tail's values. The log-normal and
the stretched exponential are continuous distributions, rounded to integers.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from rankgrowth.inference.degree_distributions.power_law import ValueCounts, compute_log_pmf
from rankgrowth.utils.array_types import Floats

# At shape 0 an alternative becomes a power law. exp(-25) approximates 0 without division by zero.
_LOG_SHAPE_BOUNDS = (-25, 25)
_SUMMED_TERMS = 1000
_INTEGRATION_STEP = 0.025
_MIN_EXPONENT = -500  # a lower cut-off exponent gives a peak too narrow for _INTEGRATION_STEP


class LikelihoodRatioTest(NamedTuple):
    """`ratio` is positive if the power law fits better, and `p` is its p-value."""

    ratio: float
    p: float


def compare_alternatives(
    tail: ValueCounts, gamma: float, k_min: int
) -> dict[str, LikelihoodRatioTest]:
    """Run Vuong's (1989) test for each alternative, or Wilks's test for the nested cut-off."""
    power_law_log_pmf = compute_log_pmf(gamma, k_min, tail.values)
    size, tests = tail.counts.sum(), {}
    for name, fit_alternative in ALTERNATIVES.items():
        with np.errstate(all="ignore"):  # the optimiser may try parameters that overflow
            differences = power_law_log_pmf - fit_alternative(tail, gamma, k_min)
        total = float(tail.counts @ differences)
        if fit_alternative is fit_cutoff:
            tests[name] = LikelihoodRatioTest(min(total, 0.0), math.erfc(math.sqrt(max(-total, 0))))
        else:
            ratio = total / math.sqrt(tail.counts @ (differences - total / size) ** 2)
            tests[name] = LikelihoodRatioTest(ratio, math.erfc(abs(ratio) / math.sqrt(2)))
    return tests


def fit_lognormal(tail: ValueCounts, gamma: float, k_min: int) -> Floats:
    """Fit the density exp(-slope y - curvature y²) of y = log(x / start)."""

    def compute_log_survival(y: Floats, slope: float, curvature: float) -> Floats:
        root = math.sqrt(curvature)
        start, z = slope / (2 * root), slope / (2 * root) + root * y
        if start < 0:
            logs: Floats = special.log_ndtr(-math.sqrt(2) * z)
            return logs - float(special.log_ndtr(-math.sqrt(2) * start))
        logs = np.log(special.erfcx(z) / special.erfcx(start)) - (slope + curvature * y) * y
        return logs

    return _fit_discretized(compute_log_survival, tail, gamma, k_min, 2)


def fit_stretched_exponential(tail: ValueCounts, gamma: float, k_min: int) -> Floats:
    """Fit the survival function exp(-rate x^shape), which tends to a power law as shape -> 0."""

    def compute_log_survival(y: Floats, slope: float, shape: float) -> Floats:
        return -abs(slope) * np.expm1(shape * y) / shape

    return _fit_discretized(compute_log_survival, tail, gamma, k_min, 1)


def fit_exponential(tail: ValueCounts, gamma: float, k_min: int) -> Floats:
    excess = tail.values - k_min
    mean = float(np.average(excess, weights=tail.counts))
    return -math.log1p(mean) - excess * math.log1p(1 / mean)


def fit_cutoff(tail: ValueCounts, gamma: float, k_min: int) -> Floats:
    """Fit probabilities proportional to k^-exponent exp(-rate k)."""
    span = tail.values[-1] - k_min
    # To normalise, sum the first terms and integrate the rest by the trapezoidal rule in log space.
    logs = np.arange(-20, math.log(span) + _LOG_SHAPE_BOUNDS[1] + 5, _INTEGRATION_STEP)
    excess = np.r_[np.arange(_SUMMED_TERMS), _SUMMED_TERMS - 0.5 + np.exp(logs)]
    log_widths = np.r_[np.zeros(_SUMMED_TERMS), logs + math.log(_INTEGRATION_STEP)]
    log_ratios, tail_excess = np.log1p(excess / k_min), tail.values - k_min

    def compute_log_masses(relative_exponent: float, log_rate: float) -> Floats:
        exponent, rate = max(relative_exponent * gamma, _MIN_EXPONENT), math.exp(log_rate) / span
        terms = log_widths - exponent * log_ratios - rate * excess
        total = terms.max() + math.log(np.exp(terms - terms.max()).sum())
        log_masses: Floats = -exponent * np.log1p(tail_excess / k_min) - rate * tail_excess - total
        return log_masses

    return _maximize_likelihood(compute_log_masses, tail, [(1, -1), (0.5, 1.5)])


def fit_poisson(tail: ValueCounts, gamma: float, k_min: int) -> Floats:
    def compute_log_masses(log_mean: float) -> Floats:
        mean = math.exp(log_mean)
        if mean < k_min:  # P(X >= k_min) may underflow, but not its ratio to P(X = k_min)
            total = k_min * log_mean - math.lgamma(k_min + 1)
            total += math.log(special.hyp1f1(1, k_min + 1, mean))
        else:
            total = mean + math.log(special.gammainc(k_min, mean))
        log_masses: Floats = tail.values * log_mean - log_factorials - total
        return log_masses

    log_factorials = special.gammaln(tail.values + 1)
    max_log_mean = math.log(np.average(tail.values, weights=tail.counts))
    result = optimize.minimize_scalar(
        lambda x: -float(tail.counts @ compute_log_masses(x)),
        bounds=(_LOG_SHAPE_BOUNDS[0], max_log_mean),
        method="bounded",
        options={"xatol": 1e-9},
    )
    return compute_log_masses(result.x)


ALTERNATIVES = {
    "lognormal": fit_lognormal,
    "exponential": fit_exponential,
    "stretched": fit_stretched_exponential,
    "cutoff": fit_cutoff,
    "poisson": fit_poisson,
}


def _fit_discretized(
    compute_log_survival: Callable[[Floats, float, float], Floats],
    tail: ValueCounts,
    gamma: float,
    k_min: int,
    power: int,
) -> Floats:
    """Fit a distribution of y = log(x / start), whose second parameter has the unit y^-power."""
    start = k_min - 0.5
    lower = np.log1p((tail.values - k_min) / start)
    # A narrow bin's mass suffers from cancellation, so it is scaled down from a wider bin's.
    widths = np.log1p(1 / (tail.values - 0.5))
    padded_widths = np.maximum(widths, 1e-6 / gamma)

    def compute_log_masses(relative_exponent: float, log_shape: float) -> Floats:
        parameters = relative_exponent * (gamma - 1), math.exp(log_shape) * (gamma - 1) ** power
        log_above = compute_log_survival(lower, *parameters)
        bin_fraction = -np.expm1(
            compute_log_survival(lower + padded_widths, *parameters) - log_above
        )
        log_masses: Floats = log_above + np.log(bin_fraction * widths / padded_widths)
        return log_masses

    return _maximize_likelihood(compute_log_masses, tail, [(1, -4), (0.2, -0.5)])


def _maximize_likelihood(
    compute_log_masses: Callable[[float, float], Floats],
    tail: ValueCounts,
    starts: Sequence[tuple[float, float]],
) -> Floats:
    """Try each of `starts`, because near the power law the likelihood is flat in the shape."""

    def compute_loss(parameters: Floats) -> float:
        value = -float(tail.counts @ compute_log_masses(*parameters))
        return value if math.isfinite(value) else math.inf

    def minimize_from(start: tuple[float, float]) -> Any:
        simplex = np.array([[0, 0], [0.1, 0], [0, 1]]) + start
        options: Any = {"initial_simplex": simplex, "xatol": math.inf, "fatol": 1e-6}
        bounds = [(-math.inf, math.inf), _LOG_SHAPE_BOUNDS]
        return optimize.minimize(
            compute_loss, start, method="Nelder-Mead", bounds=bounds, options=options
        )

    return compute_log_masses(*min(map(minimize_from, starts), key=lambda result: result.fun).x)
