"""Parametric rank formulas: the paper's power law, and its follow-up's Poisson distribution."""

import numpy as np
lazy from scipy import special

from rankgrowth.utils.array_types import Floats, Ints


def estimate_smoothed_mean(degrees: Ints, rng: np.random.Generator) -> float:
    """Estimate the mean degree from a simple walk's `degrees` (Dasgupta, Kumar and Sarlos 2014).

    Their walk stays at a node with probability c / (d + c), which is a simple walk with geometric
    holding times. `c` is doubled until it is close to the mean degree.
    """
    c = 1
    while True:
        visits = rng.geometric(degrees / (degrees + c)) / (degrees + c)
        mean_degree = float(visits @ degrees / visits.sum())
        if mean_degree <= 2 * c:
            return mean_degree
        c *= 2


def compute_power_law_survival(k: Ints, mean_degree: float, k_min: int, k_max: int) -> Floats:
    """Return the fraction of nodes with degree above `k` (Saxena et al., arXiv 1511.09050)."""
    if k_min == k_max or mean_degree <= k_min:
        return (k < k_min).astype(np.float64)
    gamma = 2 + k_min / (mean_degree - k_min)
    powers = (np.clip(k, k_min, k_max) / k_min) ** (1 - gamma)
    min_power = (k_max / k_min) ** (1 - gamma)
    return np.asarray(np.clip((powers - min_power) / (1 - min_power), 0, 1))


def compute_poisson_survival(k: Ints, mean_degree: float) -> Floats:
    """Return the fraction of a random graph's nodes with degree above `k` (arXiv 1706.01205)."""
    return np.asarray(special.gammainc(k + 1, mean_degree))
