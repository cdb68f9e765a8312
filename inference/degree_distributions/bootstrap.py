"""Bootstrap samples as histograms, so that their cost depends on the number of distinct values."""

from collections.abc import Iterator

import numpy as np

from rankgrowth.inference.degree_distributions.power_law import ValueCounts, compute_survival
from rankgrowth.utils.array_types import Floats

_MAX_LOG_VALUE = 600  # with an exponent near 1, a sampled value can overflow float64


def iter_resamples(sample: ValueCounts, generator: np.random.Generator) -> Iterator[ValueCounts]:
    """Yield nonparametric bootstrap samples of the same size as `sample`."""
    size = sample.counts.sum()
    while True:
        counts = generator.multinomial(int(size), sample.counts / size)
        yield ValueCounts(sample.values, counts.astype(np.float64))


def iter_power_law_samples(
    sample: ValueCounts, gamma: float, k_min: int, generator: np.random.Generator
) -> Iterator[ValueCounts]:
    """Yield semiparametric samples: the data below `k_min`, and the power law for the tail."""
    size, tail = sample.counts.sum(), sample.get_tail(k_min)
    n_below = len(sample.values) - len(tail.values)
    # Common values get multinomial counts, and rare values are sampled individually. Any split is
    # exact; this one balances the work between the two.
    common = np.arange(k_min, k_min + len(tail.values) + 1, dtype=np.float64)
    masses = -np.diff(compute_survival(gamma, k_min, common), append=0).clip(max=0)
    probabilities = np.r_[sample.counts[:n_below], tail.counts.sum() * masses] / size
    binned_values = np.r_[sample.values[:n_below], common[:-1]]
    while True:
        counts = generator.multinomial(int(size), probabilities)
        rare = np.unique(
            sample_power_law(gamma, common[-1], counts[-1], generator), return_counts=True
        )
        yield ValueCounts(
            np.concatenate([binned_values, rare[0]]),
            np.concatenate([counts[:-1], rare[1]], dtype=float),
        )


def sample_power_law(
    gamma: float, k_min: float, size: int, generator: np.random.Generator
) -> Floats:
    """Sample the power law by rejection from a floored Pareto distribution (Devroye 1986)."""

    def compute_proposal_ratio(k: Floats | float) -> Floats:
        """Return the proposal-to-target mass ratio, up to a constant. It increases with `k`."""
        ratio: Floats = -k * np.expm1((1 - gamma) * np.log1p(1 / k))
        return ratio

    values = np.empty(0)
    while len(values) < size:
        logs = generator.standard_exponential(size - len(values)) / (gamma - 1)
        proposed = np.floor(k_min * np.exp(np.minimum(logs, _MAX_LOG_VALUE)))
        accepted = generator.random(len(proposed)) * compute_proposal_ratio(
            proposed
        ) <= compute_proposal_ratio(k_min)
        values = np.concatenate([values, proposed[accepted]])
    return values
