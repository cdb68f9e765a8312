"""Rank against degree, or against any other value of a node, with its uncertainty."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rankgrowth.estimators.ranks.error_model import MixingError
from rankgrowth.estimators.ranks.weighted_sample import (
    LONG_BLOCK_COUNT,
    Histogram,
    WeightedSample,
    compute_variance,
    count_above,
)
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.validation import check_float

# A count from one draw has a relative error of 1. Above 2, the first-order approximation fails.
_MAX_LOG_ERROR = 2


@dataclass(frozen=True)
class RankCurve:
    """The number of nodes above each of `values`. The first is below all, so it gives the size.

    `above` is the method's estimate. The confidence band depends only on the sample, not on any
    formula that the method assumes. `counted` nodes are exact, `estimated` ones have `variance`,
    and one more draw would add `unseen_weight`. `lower_bound` and `upper_bound` are deterministic.
    The band widens with `mixing_error`, and equals those bounds if the sample is not
    `representative`.
    """

    values: NDArray[Any]
    above: Floats
    counted: Ints
    estimated: Floats
    variance: Floats
    unseen_weight: Floats
    lower_bound: Ints
    upper_bound: Floats
    mean: float
    mean_error: float
    mean_deviation: float  # the mean absolute deviation of the values
    representative: bool
    mixing_error: MixingError = MixingError()  # noqa: RUF009

    @property
    def bounded(self) -> bool:
        """Whether the band is finite."""
        return self.representative or bool(np.isfinite(self.upper_bound[0]))

    def apply_mixing_error(self, error: MixingError) -> Self:
        """Return a copy that is corrected for `error.bias`, with wider intervals."""
        above = np.minimum(self.above * np.exp(error.bias), self.upper_bound)
        # A missed region moves the mean in proportion to its size, and to how its values differ.
        mean_error = np.hypot(
            error.scales.sampling_mean * self.mean_error,
            error.scales.mean * error.deviation * self.mean_deviation,
        )
        return replace(self, above=above, mean_error=mean_error, mixing_error=error)

    def compute_band(self, level: float) -> tuple[Floats, Floats]:
        """Return integer confidence limits for `above`, which are non-increasing in the value."""
        low, high = self.lower_bound, self.upper_bound
        lower, upper = self.compute_limits(level)
        if self.representative:
            lower, upper = np.clip([lower, upper], low, high)
            low = np.minimum.accumulate(lower)
            high = np.maximum.accumulate(np.minimum(upper, upper[0])[::-1])[::-1]
        return np.floor(np.minimum(low, self.above)), np.ceil(np.maximum(high, self.above))

    def compute_limits(self, level: float) -> tuple[Floats, Floats]:
        """Return confidence limits that ignore the deterministic bounds."""
        t, (bias, deviation, scales) = _compute_t_quantile(level), self.mixing_error
        rank, padded = 1 + self.counted + self.estimated, self.estimated + self.unseen_weight
        lower = self.estimated * np.exp(-t * _compute_log_error(self.estimated, self.variance))
        error = _compute_log_error(padded, self.variance + self.unseen_weight**2)
        down, up = np.log((1 + self.counted + [lower, padded * np.exp(t * error)]) / rank)
        margins = np.full_like(rank, t) * deviation
        down = np.hypot(scales.sampling_lower * down, scales.lower * margins)
        margins[0] *= scales.size
        up = np.hypot(scales.sampling_upper * up, margins)
        rank = 1 + (rank - 1) * np.exp(bias)
        return rank * np.exp(-down) - 1, rank * np.exp(up) - 1

    def compute_mean_interval(self, level: float) -> tuple[float, float]:
        """Return confidence limits for the mean, on a log scale if no value is negative."""
        z = _compute_t_quantile(level)
        margin = z * self.mean_error if self.representative else np.inf
        if self.values[1] < 0:
            return self.mean - margin, self.mean + margin
        if not self.mean or margin == np.inf:
            return 0, margin
        factor = float(np.exp(z * min(self.mean_error / self.mean, _MAX_LOG_ERROR)))
        return self.mean / factor, max(self.mean * factor, self.mean + margin)


def _compute_log_error(counts: Floats, variances: Floats) -> Floats:
    return np.minimum(np.sqrt(variances) / (counts + 1e-9), _MAX_LOG_ERROR)


def _compute_t_quantile(level: float) -> float:
    """Return Student's two-sided quantile for `LONG_BLOCK_COUNT` blocks, by Fisher's expansion."""
    if check_float("level", level, 0, 1, strict=True) == 1:
        raise ValueError("level must be below 1, got 1")
    z = NormalDist().inv_cdf((1 + level) / 2)
    return z + (z**3 + z) / (4 * (LONG_BLOCK_COUNT - 1))


def build_rank_curve(
    sample: WeightedSample,
    histogram: Histogram,
    grid: NDArray[Any],
    unseen_weight: Floats,
    lower_bound: Ints,
    upper_bound: Floats,
) -> RankCurve:
    """Build the rank curve of `histogram` at the values in `grid`."""
    counted = count_above(histogram.counted, grid)
    estimated = histogram.sum_above(histogram.counts, grid)
    size = counted[0] + estimated[0]
    mean = (histogram.counted.sum() + histogram.counts @ histogram.values) / size
    mean_variance = compute_variance(histogram.errors @ (histogram.values[:, None] - mean) / size)
    deviation = (
        np.abs(histogram.counted - mean).sum() + np.abs(histogram.values - mean) @ histogram.counts
    )
    return RankCurve(
        values=grid,
        above=np.clip(counted + estimated, lower_bound, upper_bound),
        counted=counted,
        estimated=estimated,
        variance=compute_variance(histogram.sum_above(histogram.errors, grid)),
        unseen_weight=unseen_weight,
        lower_bound=lower_bound,
        upper_bound=upper_bound,
        mean=float(mean),
        mean_error=float(np.sqrt(mean_variance[0])),
        mean_deviation=float(deviation / size),
        representative=sample.representative,
    )
