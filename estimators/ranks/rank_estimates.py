"""Rank curves of the degree, or of another node value, from a weighted sample."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.estimators.ranks.rank_curve import RankCurve, build_rank_curve
from rankgrowth.estimators.ranks.weighted_sample import (
    Draws,
    Histogram,
    WeightedSample,
    count_above,
)
from rankgrowth.utils.array_types import Floats, Ints

_GRID_STEP = 1.01
# The curve is constant beyond this multiple of the largest observed degree.
_GRID_EXTENT = 4
_MIN_TOP_DRAWS = 10


@dataclass(frozen=True)
class RankEstimates:
    """The degree rank curve, and the sample for ranking other values of the responding `nodes`."""

    curve: RankCurve
    nodes: Ints
    missing_fraction: float
    sample: WeightedSample

    def compute_curve(self, values: Floats) -> RankCurve:
        """Return the rank curve of `values`, one for each of `nodes`. NaN is missing at random."""
        known, sample = ~np.isnan(values), self.sample
        node_values = np.full(self.nodes.max() + 1, -np.inf)
        node_values[self.nodes[known]] = values[known]
        if not known.all():
            counted = sample.counted[node_values[sample.counted] > -np.inf]
            # The 1e-9 keeps the known weight positive, even if every draw's value is missing.
            n_unknown = len(sample.counted) - len(counted) + 1e-9
            imputed = Draws.from_sample(counted if len(counted) else self.nodes[known], n_unknown)
            sample = replace(sample, counted=counted, draws=[*sample.draws, imputed])
        grid = np.append(-np.inf, np.unique(values[known]))
        lower = count_above(values[known], grid)
        upper = lower + self.curve.upper_bound[0] - lower[0]
        lower[0] = self.curve.lower_bound[0]
        histogram = _redistribute_unknown(sample.compute_histogram(node_values))
        unseen_weight = _estimate_unseen_weight(sample, node_values, grid)
        curve = build_rank_curve(sample, histogram, grid, unseen_weight, lower, upper)
        # The sample may have missed all rare values. Two such errors cover three draws of them.
        unseen_error = 1.5 * unseen_weight[-1] / curve.above[0] * (np.ptp(grid[1:]) or 1)
        return replace(curve, mean_error=float(np.hypot(curve.mean_error, unseen_error)))


def _redistribute_unknown(histogram: Histogram) -> Histogram:
    """Redistribute the weight of missing values (-inf) in proportion to the other bins."""
    counted, values, counts, errors = histogram
    if not len(values) or values[0] > -np.inf:
        return histogram
    factor, fractions = counts.sum() / counts[1:].sum(), counts[1:] / counts[1:].sum()
    known_errors = factor * errors[:, 1:]
    known_errors += np.outer(errors.sum(axis=1) - known_errors.sum(axis=1), fractions)
    return Histogram(counted, values[1:], factor * counts[1:], known_errors)


def _estimate_unseen_weight(sample: WeightedSample, node_values: Floats, grid: Floats) -> Floats:
    """Estimate the weight of one more draw above each grid value, from the draws above it."""
    if not sample.draws:
        return np.zeros(len(grid))
    values, weights = node_values[sample.draws[0].nodes], sample.draws[0].weights
    weights = weights[np.argsort(-values)]
    typical = np.cumsum(weights**2) / np.cumsum(weights)
    n_above = np.maximum(count_above(values, grid), _MIN_TOP_DRAWS)
    return np.asarray(typical[np.minimum(n_above, len(weights)) - 1] * (grid > -np.inf))


def build_degree_curve(
    sample: WeightedSample, histogram: Histogram, degrees: Ints, n_seen: int, size: int | None
) -> RankCurve:
    """Build the degree rank curve. `degrees` are those of all responding nodes."""
    grid_max = _GRID_EXTENT * (degrees.max() + 1)
    # Every observed degree, plus log-spaced degrees for evaluating a parametric model.
    log_spaced = np.exp(np.arange(0, np.log(grid_max), np.log(_GRID_STEP))).astype(np.int64)
    grid: NDArray[Any] = np.unique(np.concatenate([[-1, 0], log_spaced, degrees]))
    lower = count_above(degrees, grid)
    upper = lower + float(size or np.inf) - len(degrees)
    lower[grid < min(1, degrees.min())] = n_seen
    lower[0] = size or n_seen
    # If the hub set contains most nodes of a similar degree, few can have been missed.
    cutoffs = np.minimum(grid, degrees.max()) // 2
    uncounted = histogram.sum_above(histogram.counts, cutoffs)
    fraction = uncounted / np.maximum(uncounted + count_above(histogram.counted, cutoffs), 1)
    draw_weight = sample.scale / np.maximum(grid, max(int(degrees.min()), 1)) ** sample.bias
    return build_rank_curve(
        sample, histogram, grid, (grid >= 0) * fraction * draw_weight, lower, upper
    )
