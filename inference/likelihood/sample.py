"""The batches of choices that are scored: all of a period's, or a weighted sample of them."""

import copy
import math
from typing import Self

import numpy as np

from rankgrowth.inference.likelihood.history import History, compute_offsets, concatenate_ranges
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.memory_limits import check_memory

BLOCK_COUNT = 20
_NODE_BYTES = 60  # for each excluded or chosen node, under all the default rules
_MIN_BLOCKS, _RUN_COUNT = 5, 40
_EARLIER_EDGES_PER_CHOICE, _WALKS_PER_CHOICE = 8, 400  # as costly as one choice


class EdgeSample:
    """Batches, each with its excluded nodes and its chosen targets.

    In `nodes`, the excluded nodes of batch b start at `node_offsets[b]`. Its targets, in an unknown
    order, run from `excluded_stops[b]` to `node_offsets[b + 1]`.

    The cost of scoring a batch includes its source's earlier edges and paths. If those of `period`
    cost more than `budget` choices, they are subsampled, costly ones with a lower probability, and
    weighted by their inverse inclusion probability.
    """

    def __init__(self, history: History, period: slice, budget: float, seed: int) -> None:
        self.history, self.seed = history, seed
        sizes = np.diff(history.batch_offsets)
        out_degrees, in_degrees = history.earlier_degrees
        costs = (out_degrees[period] + in_degrees[period]) / _EARLIER_EDGES_PER_CHOICE
        if history.hop_count > 1:
            walk_counts = history.walks_per_edge[history.batch_sources[period]]
            costs *= 1 + walk_counts * (_EARLIER_EDGES_PER_CHOICE / _WALKS_PER_CHOICE)
        costs += sizes[period]
        self.is_complete, self.cost = bool(costs.sum() <= budget), min(budget, costs.sum())
        selected, weights = _subsample_batches(sizes[period], costs, budget, seed)
        batches = selected + (period.start or 0)
        counts = out_degrees[batches] * (not history.repeats)
        choice_count = int(sizes[batches].sum())
        check_memory(
            _NODE_BYTES * (choice_count + int(counts.sum())),
            f"scoring {choice_count:,} choices (max_choices)",
        )
        excluded = history.get_earlier_targets(batches[: 0 if history.repeats else None])
        self._set_batches(batches, weights, counts, excluded)
        self.period_choice_count = int(sizes[period].sum())

    def thin(self, choice_count: int, stop: int | None = None) -> Self:
        """Return about `choice_count` choices from the first `stop` batches.

        They are in evenly spaced runs, because a replay passes quickly over a long gap.
        """
        stop = len(self.sizes) if stop is None else stop
        count = max(math.ceil(stop * choice_count / self.target_offsets[stop]), BLOCK_COUNT)
        indices = np.arange(count := min(count, stop))
        indices += (indices * _RUN_COUNT // count + 1) * (stop - count) // _RUN_COUNT
        if len(indices) == len(self.sizes):
            return self
        sample, has_self = copy.copy(self), self._is_self_excluded[indices]
        starts = self.node_offsets[indices] + has_self
        counts = self.excluded_stops[indices] - starts
        sample.is_complete, excluded = False, self.nodes[concatenate_ranges(starts, counts)]
        sample._set_batches(self._batches[indices], self.weights[indices], counts, excluded)
        return sample

    def weight_by_recency(self) -> Self:
        """Return a copy whose weights grow with the square of the fraction of choices made."""
        sample, fractions = copy.copy(self), np.cumsum(self.weights * self.sizes) / self.n_choices
        sample._set_weights(self.weights * fractions**2)
        return sample

    def _set_weights(self, weights: Floats) -> None:
        # Scaled to the effective sample size, so that a weighted log-likelihood is calibrated.
        self.weights: Floats = weights * (weights @ self.sizes) / (weights**2 @ self.sizes)
        self.n_choices = float(self.weights @ self.sizes)

    def _set_batches(self, batches: Ints, weights: Floats, counts: Ints, excluded: Ints) -> None:
        """`excluded` has the earlier targets of the sources, with `counts` for each batch."""
        history, self._batches = self.history, batches
        self.sizes: Ints = history.batch_offsets[batches + 1] - history.batch_offsets[batches]
        self.time_indices: Ints = history.batch_time_indices[batches]
        self.sources: Ints = history.batch_sources[batches]
        self.candidate_counts: Ints = history.count_candidates_before(self.time_indices)
        self.earlier_edge_counts: Ints = history.count_edges_before(self.time_indices)
        self._set_weights(weights)
        self.blocks = _assign_blocks(self.time_indices, self.weights * self.sizes)

        is_self_excluded = self._is_self_excluded = (
            history.arrivals[self.sources] < self.time_indices
        )
        is_self_excluded &= history.is_candidate[self.sources]
        chosen = history.choices[concatenate_ranges(history.batch_offsets[batches], self.sizes)]
        self.targets: Ints = history.event_targets[chosen]
        self.has_ties = len(self.targets) > len(self.sizes)  # whether some batch has several edges
        groups = [
            (is_self_excluded.astype(np.int64), self.sources[is_self_excluded]),
            (counts, excluded),
            (self.sizes, self.targets),
        ]
        self.node_offsets = compute_offsets(np.sum([lengths for lengths, _ in groups], axis=0))
        self.excluded_stops: Ints = self.node_offsets[1:] - self.sizes
        self.nodes: Ints = np.empty(self.node_offsets[-1], np.int32)
        cursors = self.node_offsets[:-1]
        for lengths, nodes in groups:
            self.nodes[concatenate_ranges(cursors, lengths)] = nodes
            cursors = cursors + lengths

        # The targets of batch b are targets[target_offsets[b]:target_offsets[b + 1]].
        self.target_offsets = compute_offsets(self.sizes)
        self.unchosen_counts: Ints = self.candidate_counts - np.diff(self.node_offsets)
        allowed = self.unchosen_counts + self.sizes
        self.uniform_probabilities: Floats = -1 / concatenate_ranges(-allowed, self.sizes)

    def sum_by_batch(self, choice_values: Floats) -> Floats:
        """Return the sum over each batch's choices."""
        return np.add.reduceat(choice_values, self.target_offsets[:-1], axis=-1)

    def sum_by_block(self, batch_values: Floats | Ints) -> Floats:
        """Return the weighted sum over each time block."""
        return np.asarray(np.bincount(self.blocks, self.weights * batch_values), np.float64)


def _subsample_batches(sizes: Ints, costs: Floats, budget: float, seed: int) -> tuple[Ints, Floats]:
    """Return the sampled batches and their weights. The design minimises variance for `budget`."""
    if costs.sum() <= budget:
        return np.arange(len(costs)), np.ones(len(costs))
    priorities = np.sqrt(sizes / costs)
    scale = budget / (priorities @ costs)
    while (expected_cost := np.minimum(1, scale * priorities) @ costs) < 0.98 * budget:
        scale *= budget / expected_cost
    # At least about BLOCK_COUNT batches are sampled, however large, for the standard error.
    probabilities = np.minimum(1, max(scale, BLOCK_COUNT / priorities.sum()) * priorities)
    # Systematic sampling represents each time interval proportionally.
    cumulative = np.cumsum(probabilities, out=priorities)
    cumulative += np.random.default_rng(seed).random()
    selected = np.flatnonzero(np.diff(cumulative.astype(np.int32), prepend=np.int32(0)))
    return selected, 1 / probabilities[selected]


def _assign_blocks(time_indices: Ints, sizes: Floats) -> Ints:
    """Return each batch's time block. The blocks have about equal numbers of choices.

    The batches of one time are in one block, unless that gives fewer than `_MIN_BLOCKS` blocks.
    """
    fractions = (np.cumsum(sizes) - sizes) / sizes.sum()
    for start_fractions in fractions[time_indices.searchsorted(time_indices)], fractions:
        blocks: Ints = np.cumsum(np.diff(np.floor(start_fractions * BLOCK_COUNT), prepend=0) > 0)
        if blocks[-1] + 1 >= _MIN_BLOCKS:
            break
    return blocks


def compute_mean_and_error(totals: Floats, sizes: Floats) -> tuple[float, float]:
    """Return the mean per choice of the block `totals` of log ratios, and its standard error.

    The error is at least that of a likelihood-ratio test on independent choices. Otherwise the tiny
    variance between two nearly equal rules could make a fraction of a nat significant.
    """
    mean = float(totals.sum() / sizes.sum())
    if len(totals) < 2 or not math.isfinite(mean):
        return mean, math.nan
    squares = ((totals - mean * sizes) ** 2).sum() * len(totals) / (len(totals) - 1)
    return mean, math.sqrt(max(squares, abs(totals.sum()) / 2)) / float(sizes.sum())
