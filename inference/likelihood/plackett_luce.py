"""The probability of a batch under weighted sampling without replacement (Plackett-Luce)."""

import math

import numpy as np

from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled, inlined

_MAX_RATE = 1e100  # of the chosen weight to the unchosen, which may be 0
_SERIES_THRESHOLD = 0.2  # the series then has an error of 1e-6 per edge
_RELATIVE_TOLERANCE = 1e-7


def compute_unordered_log_probabilities(
    sample: EdgeSample, chosen: Floats, unchosen: Floats
) -> Floats:
    """Return the log of each batch's probability, averaged over all orders of its edges.

    The order of a batch is unknown. Scoring a random order underestimates the differences between
    weights, because nodes of large weight tend to be drawn first.
    """
    logs = np.empty(len(unchosen))
    _fill_log_probabilities(
        sample.target_offsets, chosen, unchosen, np.empty(sample.sizes.max()), logs
    )
    return logs


@inlined
def _compute_log_integral(
    k: int, rate_sum: float, square_sum: float, large_rates: Floats, start: float
) -> float:
    """Return log E[product over rates a of (1 - exp(-a u)) / (a u)], for u ~ Gamma(k + 1).

    Small rates enter by `rate_sum` and `square_sum`, through the series of that factor's log. The
    trapezoid rule in log u converges geometrically. It runs both ways from `start`, near the mode.
    """
    step, mean, scale = min(0.4, 0.9 / math.sqrt(k + 1)), 0.0, -np.inf
    for direction in range(2):
        log_u = math.log(start) - direction * step
        while True:
            u, product = math.exp(log_u), 1.0
            decay = 1 + rate_sum / 2 - u * square_sum / 24
            log_term = (k + 1 - len(large_rates)) * log_u - u * decay
            for rate in large_rates:
                product *= (1 - math.exp(-rate * u)) / rate if rate * u > 1e-8 else u
                if not 1e-200 < product < 1e200:
                    log_term, product = log_term + np.log(product), 1.0
            log_term += np.log(product)
            if log_term > scale + 100:
                mean, scale = mean * np.exp(scale - log_term), log_term
            term = np.exp(log_term - scale)
            mean += term
            if not term > _RELATIVE_TOLERANCE * mean:
                break
            log_u += -step if direction else step
    return float(scale + np.log(mean * step) - math.lgamma(k + 1))


@compiled
def _fill_log_probabilities(
    target_offsets: Ints, chosen: Floats, unchosen: Floats, large_rates: Floats, logs: Floats
) -> None:
    """Write each batch's log-probability, averaged over orders, to `logs`.

    Uses the exponential race, in which target i has the rate ``chosen[i] / unchosen[batch]``. The
    probability that the k targets finish first, divided by k!, is the product of their rates times
    the expectation in `_compute_log_integral`.
    """
    for batch in range(len(unchosen)):
        first, stop = np.uint64(target_offsets[batch]), np.uint64(target_offsets[batch + 1])
        k, chosen_sum = target_offsets[batch + 1] - target_offsets[batch], 0.0
        for i in range(first, stop):
            chosen_sum += chosen[i]
        if k == 1 or chosen_sum == 0:
            logs[batch] = np.log(chosen_sum / max(unchosen[batch] + chosen_sum, 1e-300))
            continue
        scale = 1 / max(unchosen[batch], chosen_sum / _MAX_RATE)
        log, product, rate_sum, square_sum, large_count = 0.0, 1.0, 0.0, 0.0, 0
        for i in range(first, stop):
            rate = chosen[i] * scale
            if not 1e-200 < product * rate < 1e200:
                log, product = log + np.log(product), 1.0
            product *= rate
            if rate * (k + 1) < _SERIES_THRESHOLD:
                rate_sum, square_sum = rate_sum + rate, square_sum + rate * rate
            else:
                large_rates[large_count] = rate
                large_count += 1
        if large_count:
            start = max(1.0, (k + 1) / (1 + chosen_sum * scale / 2))
            log += _compute_log_integral(k, rate_sum, square_sum, large_rates[:large_count], start)
        else:
            mean = (k + 1) / (1 + rate_sum / 2)
            correction = square_sum * mean * mean * (k + 2) / (k + 1) / 24
            log += correction - (k + 1) * np.log1p(rate_sum / 2)
        logs[batch] = log + np.log(product)
