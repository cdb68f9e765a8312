"""The weights that `ByRank` gives to the nodes of each batch."""

import numpy as np

from rankgrowth.growth.rules.by_rank import ByRank
from rankgrowth.growth.rules.criteria import Criterion
from rankgrowth.inference.likelihood.effective_weights import (
    compute_effective_weights,
    compute_visibility_weights,
)
from rankgrowth.inference.likelihood.interpolation import Knots
from rankgrowth.inference.likelihood.rank_replay import replay_tie_classes
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled

_NODE_COUNT_GROUPS = 12
_BATCH_SIZE_RATIO = 2.5
# A choice whose weight underflows stays improbable, also where the other nodes' weights do.
_MIN_CHOSEN, _MIN_UNCHOSEN = 1e-300, 1e-200


class RankWeights:
    """Replays a ranking once, after which any alpha and view costs a few passes over arrays.

    A tie class's weight is the difference of the tail sums at its two boundaries. Those sums are
    needed only at the distinct *cuts*. A cut is a rank in a group of batches with similar node
    counts and sizes.
    """

    def __init__(self, sample: EdgeSample, criterion: Criterion) -> None:
        self._sample, n_ranks = sample, int(sample.candidate_counts[-1])
        self._knots = Knots(n_ranks)
        # Groups narrow as the network grows, but not so fast that the early ones are very wide.
        progress = np.sqrt(sample.target_offsets[:-1] / sample.target_offsets[-1])
        self._node_groups, self._node_counts = _group_by_key(
            progress * _NODE_COUNT_GROUPS, sample.candidate_counts
        )
        size_keys = np.ceil(np.log(sample.sizes) / np.log(_BATCH_SIZE_RATIO))
        size_groups, self._batch_sizes = _group_by_key(size_keys, sample.sizes)

        self._tie_classes = replay_tie_classes(sample, criterion)
        # For each batch: rank 0, the start of the top class with an unchosen node, and the end.
        self._rank_ranges = np.zeros((len(sample.sizes), 3), np.int32)
        self._rank_ranges[:, 2] = sample.candidate_counts
        _find_first_unchosen(sample.node_offsets, self._tie_classes, self._rank_ranges)
        cuts = np.empty((self._tie_classes.size + self._rank_ranges.size, 3), np.int32)
        cut_indices = np.full((len(self._batch_sizes), n_ranks + 1), -1, np.int32)
        batches = sample.node_offsets, self._node_groups, size_groups
        cut_count = _index_cuts(batches, self._rank_ranges, self._tie_classes, cut_indices, cuts)
        self._cuts = cuts[:cut_count].copy()
        self._cut_ranks = self._cuts[:, 2].astype(np.float64)
        self._cut_knots, factors = self._knots.find_next_knots(self._cut_ranks)
        self._factors = np.ascontiguousarray(factors)

    def compute_h_weights(self, beta: float) -> Floats:
        """Return, for each batch, the relative probability of each quadrature value of h."""
        return compute_visibility_weights(
            beta, self._node_counts, self._node_groups, self._sample.candidate_counts
        )

    def compute_batch_weights(self, rule: ByRank, *, one_view: bool) -> tuple[Floats, Floats]:
        """Return the normalised weights of each choice, and of each batch's unchosen nodes.

        Each has a row for each value of h. Without `one_view`, each edge has an independent view.
        """
        sample, knots = self._sample, self._knots
        table = compute_effective_weights(
            rule, knots, self._node_counts, self._batch_sizes if one_view else np.ones(1)
        )
        chosen = np.empty((table.shape[2], sample.target_offsets[-1]))
        unchosen = np.empty((table.shape[2], len(sample.sizes)))
        _fill_weights(
            (sample.node_offsets, sample.excluded_stops, self._rank_ranges, self._tie_classes),
            (self._cuts, self._cut_knots, self._factors, knots.stencils, self._cut_ranks),
            np.ascontiguousarray(table),
            table @ knots.tail_sums.T,
            np.empty(len(self._cuts)),
            chosen,
            unchosen,
        )
        return chosen, unchosen


def _group_by_key(keys: Floats, values: Ints) -> tuple[Ints, Floats]:
    """Group by the integer part of `keys`. Return the groups, and their geometric mean values."""
    integer_keys = keys.astype(np.int64)
    groups = (np.cumsum(np.bincount(integer_keys) > 0) - 1)[integer_keys]
    return groups, np.exp(np.bincount(groups, np.log(values)) / np.bincount(groups))


@compiled
def _find_first_unchosen(node_offsets: Ints, classes: Ints, rank_ranges: Ints) -> None:
    """Skip the top tie classes while all their nodes are excluded or chosen.

    With a large alpha, subtracting their weights from the total causes catastrophic cancellation.
    """
    counts, stops = np.zeros((2, rank_ranges[-1, 2] + 1), np.int32)
    for batch in range(len(rank_ranges)):
        for i in range(node_offsets[batch], node_offsets[batch + 1]):
            counts[classes[i, 0]] += 1
            stops[classes[i, 0]] = classes[i, 1]
        rank = 0
        while counts[rank] and counts[rank] == stops[rank] - rank:
            rank = stops[rank]
        rank_ranges[batch, 1] = rank
        for i in range(node_offsets[batch], node_offsets[batch + 1]):
            counts[classes[i, 0]] = 0


@compiled
def _index_cuts(
    batches: tuple[Ints, Ints, Ints],
    rank_ranges: Ints,
    classes: Ints,
    cut_indices: Ints,
    cuts: Ints,
) -> int:
    """Fill `cuts`, replace each rank boundary by its cut's index, and return the cut count."""
    node_offsets, node_groups, size_groups = batches
    count = group_start = 0
    for batch in range(len(rank_ranges)):
        node_group, size_group = node_groups[batch], size_groups[batch]
        if batch and node_group != node_groups[batch - 1]:
            group_start = count
        for i in range(node_offsets[batch] - 1, node_offsets[batch + 1]):
            for end in range(3 if i < node_offsets[batch] else 2):
                rank = rank_ranges[batch, end] if i < node_offsets[batch] else classes[i, end]
                if cut_indices[size_group, rank] < group_start:
                    cut_indices[size_group, rank] = count
                    cuts[count, 0], cuts[count, 1], cuts[count, 2] = node_group, size_group, rank
                    count += 1
                if i < node_offsets[batch]:
                    rank_ranges[batch, end] = cut_indices[size_group, rank]
                else:
                    classes[i, end] = cut_indices[size_group, rank]
    return count


@compiled
def _fill_weights(
    batches: tuple[Ints, Ints, Ints, Ints],
    cut_arrays: tuple[Ints, Ints, Floats, Ints, Floats],
    weights: Floats,
    tails: Floats,
    cut_sums: Floats,
    chosen: Floats,
    unchosen: Floats,
) -> None:
    node_offsets, excluded_stops, rank_ranges, classes = batches
    cuts, knots, factors, stencils, ranks = cut_arrays
    for h in range(len(chosen)):
        for cut in range(len(cuts)):
            node_group = np.uint32(min(cuts[cut, 0], weights.shape[0] - 1))
            size_group = np.uint32(min(cuts[cut, 1], weights.shape[1] - 1))
            knot = np.uint32(knots[cut])
            total = tails[node_group, size_group, h, knot]
            for j in range(4):
                index = np.uint32(stencils[knot] + j)
                total += factors[cut, j] * weights[node_group, size_group, h, index]
            cut_sums[cut] = total
        choice = 0
        for batch in range(len(rank_ranges)):
            first = np.uint32(rank_ranges[batch, 1])
            end = cut_sums[np.uint32(rank_ranges[batch, 2])]
            remaining = cut_sums[first] - end
            scale = 1 / (cut_sums[np.uint32(rank_ranges[batch, 0])] - end)
            for i in range(node_offsets[batch], node_offsets[batch + 1]):
                top = np.uint32(classes[np.uint64(i), 0])
                bottom = np.uint32(classes[np.uint64(i), 1])
                weight = (cut_sums[top] - cut_sums[bottom]) / (ranks[bottom] - ranks[top])
                remaining -= weight * (ranks[top] >= ranks[first])
                if i >= excluded_stops[batch]:
                    chosen[h, np.uint64(choice)] = max(weight * scale, _MIN_CHOSEN)
                    choice += 1
            unchosen[h, batch] = max(remaining * scale, _MIN_UNCHOSEN)
