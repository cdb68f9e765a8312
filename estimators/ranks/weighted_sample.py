"""A weighted sample of nodes: the common representation of every method's crawl."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rankgrowth.utils.array_types import Floats, Ints

# Short blocks give a full curve's covariance. Long blocks exceed a walk's autocorrelation time.
_SHORT_BLOCK_COUNT = 200
LONG_BLOCK_COUNT = 20


class Histogram(NamedTuple):
    """The values of the enumerated nodes, and the estimated number of other nodes with each value.

    `errors[b, j]` is the first-order contribution of block `b` of the sample to the error of
    `counts[j]`. Blocks are nearly independent, so the sum of their squares is a variance.
    """

    counted: NDArray[Any]
    values: NDArray[Any]
    counts: Floats
    errors: Floats

    def sum_above(self, bins: Floats, grid: NDArray[Any]) -> Floats:
        """Sum `bins` (`counts` or `errors`) over the values above each value of `grid`."""
        tail_sums = np.insert(np.cumsum(bins[..., ::-1], axis=-1), 0, 0, axis=-1)
        return tail_sums[..., count_above(self.values, grid)]


class Draws(NamedTuple):
    """Sampled nodes in order. Draw i represents `weights[i]` nodes that were not enumerated.

    Draw i adds `direct_errors[i]` to the error of its own weight. Weights also depend on sample
    statistics: through statistic s, draw i adds `influences[i, s] * responses[j, s]` to the error
    of weight j.
    """

    nodes: Ints
    weights: Floats
    direct_errors: Floats
    influences: Floats
    responses: Floats

    @classmethod
    def from_sample(cls, nodes: Ints, n_others: float) -> Self:
        """Treat `nodes` as a simple random sample for `n_others` nodes, whose values also vary."""
        weights = np.full(len(nodes), n_others / len(nodes))
        errors = np.sqrt(weights * (1 + weights))[:, None]
        return cls(nodes, weights, errors[:, 0], np.full_like(errors, 1 / len(nodes)), -errors)

    def scale_weights(self, factors: Floats | float) -> Self:
        return self._replace(
            weights=self.weights * factors,
            direct_errors=self.direct_errors * factors,
            responses=(self.responses.T * factors).T,
        )

    def compute_block_errors(self, bins: Ints, n_bins: int) -> Floats:
        """Return each block's contribution to the error of each bin's total weight."""
        blocks = assign_blocks(len(bins), _SHORT_BLOCK_COUNT)
        errors = (
            sum_by_group(blocks, self.influences, _SHORT_BLOCK_COUNT)
            @ sum_by_group(bins, self.responses, n_bins).T
        )
        np.add.at(errors, (blocks, bins), self.direct_errors)
        fractions = np.bincount(blocks, minlength=_SHORT_BLOCK_COUNT) / len(bins)
        return np.asarray(errors - np.outer(fractions, errors.sum(axis=0)))


@dataclass(frozen=True)
class WeightedSample:
    """Enumerated (`counted`) nodes, and sets of weighted `draws` that represent all other nodes."""

    counted: Ints
    draws: list[Draws] = field(default_factory=list)
    # One more draw, of degree k, would represent `scale / (k + offset) ** bias` nodes.
    scale: float = 0
    bias: int = 1
    # False if the network may be far larger than the sample suggests, or unlike it.
    representative: bool = True
    # For each visit, its overlap with the rest of the crawl, from 0 to 1.
    contacts: Floats = field(default_factory=lambda: np.zeros(0))
    # The estimated size before calibration, which ignores a known size.
    blind_size: float = 0
    # The covariates of the error model. Empty if the sample does not come from walks.
    diagnostics: dict[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> float:
        return len(self.counted) + sum(float(draws.weights.sum()) for draws in self.draws)

    def compute_histogram(self, node_values: NDArray[Any]) -> Histogram:
        """Return the weighted histogram of `node_values`, which is indexed by node."""
        sampled = [node_values[draws.nodes] for draws in self.draws]
        values = np.unique(np.concatenate([node_values[:0], *sampled]))
        counts, errors = np.zeros(len(values)), np.zeros((_SHORT_BLOCK_COUNT, len(values)))
        for draws, draw_values in zip(self.draws, sampled, strict=True):
            bins = values.searchsorted(draw_values)
            counts += np.bincount(bins, draws.weights, len(values))
            errors += draws.compute_block_errors(bins, len(values))
        return Histogram(node_values[self.counted], values, counts, errors)

    def scale_weights(self, factor: float) -> Self:
        """Return a copy with every draw's weight multiplied by `factor`."""
        draws = [draws.scale_weights(factor) for draws in self.draws]
        return replace(self, draws=draws, scale=self.scale * factor)

    def scale_to_size(self, size: float) -> Self:
        """Return a copy whose total weight is the known `size`."""
        n_uncounted, estimated = size - len(self.counted), self.size - len(self.counted)
        if not estimated:
            return replace(self, draws=[Draws.from_sample(self.counted, n_uncounted)])
        sample, draws = self.scale_weights(n_uncounted / estimated), []
        for scaled in sample.draws:
            # The total is fixed, so a draw's contribution to it is subtracted from all draws.
            added = scaled.direct_errors + scaled.influences @ scaled.responses.sum(axis=0)
            influences = np.column_stack([scaled.influences, added])
            responses = np.column_stack(
                [scaled.responses, -scaled.weights / (scaled.weights.sum() or 1)]
            )
            draws.append(scaled._replace(influences=influences, responses=responses))
        return replace(sample, draws=draws)


def assign_blocks(n_samples: int, n_blocks: int) -> Ints:
    """Return each sample's block index, for `n_blocks` consecutive blocks of equal size."""
    return np.arange(n_samples) * n_blocks // n_samples


def count_above(values: NDArray[Any], grid: NDArray[Any]) -> Ints:
    """Count the `values` that exceed each value of `grid`."""
    return len(values) - np.searchsorted(np.sort(values), grid, "right")


def sum_by_group(groups: Ints, rows: Floats, n_groups: int) -> Floats:
    """Return the sum of the `rows` in each group."""
    return np.column_stack([np.bincount(groups, column, n_groups) for column in rows.T])


def compute_variance(errors: Floats) -> Floats:
    """Return the variance of each column of `errors`, from sums over the long blocks."""
    sums = errors.reshape(LONG_BLOCK_COUNT, len(errors) // LONG_BLOCK_COUNT, -1).sum(axis=1)
    return np.asarray((sums**2).sum(axis=0) * LONG_BLOCK_COUNT / (LONG_BLOCK_COUNT - 1))
