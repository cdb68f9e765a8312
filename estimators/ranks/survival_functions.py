"""Log survival functions (log_sf) of degree distributions: log P(degree > k), k >= k_min - 1."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from rankgrowth.utils.array_types import Floats, Ints


class ParametricModel(NamedTuple):
    """A log survival function of degrees and positive parameters, with their initial values."""

    log_survival: Callable[..., Floats]
    initial_guess: list[float]
    # A cutoff at the largest degree is also a parameter, since it is taken from the sample.
    parameter_count: int = 1


def create_candidate_models(k_min: int, median: int, k_max: int) -> list[ParametricModel]:
    """Return the models to fit to a sample with this minimum, median and maximum degree."""
    return [
        ParametricModel(partial(compute_yule_log_sf, k_min), [2]),
        ParametricModel(partial(compute_truncated_power_law_log_sf, k_min, k_max), [2], 2),
        ParametricModel(partial(compute_waring_log_sf, k_min), [2, k_min], 2),
        ParametricModel(partial(compute_poisson_log_sf, k_min), [median]),
    ]


def compute_waring_log_sf(k_min: int, k: Ints, exponent: float, initial_weight: float) -> Floats:
    """Model attachment with weight degree + a constant, which is `initial_weight` at `k_min`."""
    weight = k + 1 - k_min + initial_weight
    return np.asarray(special.betaln(weight, exponent) - special.betaln(initial_weight, exponent))


def compute_yule_log_sf(k_min: int, k: Ints, exponent: float) -> Floats:
    return compute_waring_log_sf(k_min, k, exponent, k_min)


def compute_truncated_power_law_log_sf(k_min: int, k_max: int, k: Ints, exponent: float) -> Floats:
    first, last = special.zeta(1 + exponent, [k_min, k_max + 1])
    return np.asarray(
        np.log(np.maximum(special.zeta(1 + exponent, k + 1) - last, 0) / (first - last))
    )


def compute_poisson_log_sf(k_min: int, k: Ints, mean: float) -> Floats:
    return np.asarray(np.log(special.gammainc(k + 1, mean) / special.gammainc(k_min, mean)))
