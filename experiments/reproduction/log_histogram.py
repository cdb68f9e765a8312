"""Histograms with logarithmic bins: slope fits, and tests against an exact distribution."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtri
lazy from scipy.interpolate import CubicSpline

from rankgrowth.experiments.reproduction.claims import (
    SIGNIFICANCE_LEVEL,
    Claim,
    Measurement,
    expect_at_most,
)
from rankgrowth.plots.degrees import compute_bin_centres
from rankgrowth.utils.array_types import Floats, Ints

_MIN_EXPECTED_COUNT = 25  # below this, the normal approximation of a count is poor
_MIN_PLOTTED_COUNT = 10  # below this, a count's logarithm is too noisy to plot or fit
_KNOTS_PER_DECADE = 10


@dataclass(frozen=True)
class LogHistogram:
    """Counts summed over `trials`. Bin i covers `edges[i] <= value < edges[i + 1]`."""

    edges: Ints
    counts: Ints
    trials: int

    def compute_rates(self) -> tuple[Floats, Floats, Floats]:
        """Return the centre, count per value and trial, and standard error of each plotted bin."""
        is_plotted, exposure = self.counts >= _MIN_PLOTTED_COUNT, np.diff(self.edges) * self.trials
        rates, errors = self.counts / exposure, np.sqrt(self.counts) / exposure
        return compute_bin_centres(self.edges)[is_plotted], rates[is_plotted], errors[is_plotted]

    def select_bins(self, min_value: float, max_value: float) -> LogHistogram:
        """Return the bins that lie entirely between `min_value` and `max_value`."""
        first = np.searchsorted(self.edges, min_value)
        last = np.searchsorted(self.edges, max_value + 1, "right") - 1
        return LogHistogram(self.edges[first : last + 1], self.counts[first:last], self.trials)

    def fit_decay_exponent(self) -> Measurement:
        """Fit the exponent a of `value**-a`, by weighted least squares on log axes."""
        x, y, stderr = self.compute_rates()
        coefficients, covariance = np.polyfit(np.log(x), np.log(y), 1, w=y / stderr, cov="unscaled")
        return Measurement(-float(coefficients[0]), math.sqrt(covariance[0, 0]))

    def compute_ratio(self, pmf: Floats) -> Measurement:
        """Return the total count divided by that expected from `pmf`, which starts at value 1."""
        total = float(self.counts.sum())
        expected = self._compute_expected_counts(pmf).sum()
        return Measurement(total, math.sqrt(total)).multiply_by(1 / expected)

    def run_chi_square_test(self, statement: str, distribution: Floats) -> Claim:
        """Run Pearson's test against `pmf`, whose first element is for the value 1."""
        expected = self._compute_expected_counts(distribution)
        terms = ((self.counts - expected) ** 2 / expected)[expected >= _MIN_EXPECTED_COUNT]
        limit = float(chdtri(len(terms), SIGNIFICANCE_LEVEL)) / len(terms)
        statistic = Measurement(float(terms.mean()), math.sqrt(2 / len(terms)))
        statement += f": χ² per bin, over {len(terms)} bins"
        return Claim(statement, expect_at_most(limit, 1), statistic)

    def _compute_expected_counts(self, distribution: Floats) -> Floats:
        expected: Floats = self.trials * sum_by_bin(distribution, self.edges)
        return expected


def sum_by_bin(values: Floats | Ints, edges: Ints) -> Any:
    """Sum `values` in each bin. `values[0]` corresponds to the value 1."""
    return np.add.reduceat(values[: edges[-1] - 1], edges[:-1] - 1)


def interpolate_pmf(distribution: Callable[..., Floats], max_rank: int) -> Floats:
    """Evaluate a smooth, expensive `pmf` at ranks 1 to `max_value`, by a cubic spline."""
    knots = make_rank_grid(max_rank)
    spline = CubicSpline(np.log(knots), np.log(distribution(ranks=knots)))
    values: Floats = np.exp(spline(np.log(np.arange(1, max_rank + 1))))
    return values


def make_rank_grid(max_rank: int) -> Ints:
    """Return about `_KNOTS_PER_DECADE` distinct ranks per decade, from 1 to `max_value`."""
    count = math.ceil(_KNOTS_PER_DECADE * math.log10(max_rank))
    return np.unique(np.rint(np.geomspace(1, max_rank, count)).astype(np.int64))
