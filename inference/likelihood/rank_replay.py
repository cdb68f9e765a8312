"""The ranks of each batch's nodes immediately before the batch."""

import numpy as np

from rankgrowth.graphstore.graph import replace_fields
from rankgrowth.growth.rules.criteria import Criterion, PeriodicCriterion
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled, inlined

_FIXED, _EDGE_COUNT, _LATEST_TIME = range(3)


def replay_tie_classes(sample: EdgeSample, criterion: Criterion) -> Ints:
    """Return, for each of `sample.nodes`, the counts of higher and of higher-or-equal scores."""
    history = sample.history
    classes = np.empty((len(sample.nodes), 2), np.int32)

    def replay_batches(
        update_type: int, scores: Ints, max_score: int, first: int, stop: int
    ) -> None:
        _fill_tie_classes(
            (history.sources, history.targets, history.time_indices, history.arrival_order),
            (
                sample.candidate_counts[first:stop],
                sample.earlier_edge_counts[first:stop],
                sample.node_offsets[first:],
            ),
            sample.nodes,
            update_type,
            not (history.graph.is_two_mode if update_type == _LATEST_TIME else history.directed),
            min(getattr(criterion, "window", len(history.time_indices)), len(history.time_indices)),
            scores,
            np.zeros(max_score + 1, np.int32),
            np.zeros(max_score + 2, np.int32),
            classes,
        )

    zeros, n_batches = np.zeros(len(history.arrivals), np.int32), len(sample.time_indices)
    if criterion.edge_update == "count":
        replay_batches(_EDGE_COUNT, zeros, len(zeros), 0, n_batches)
    elif criterion.edge_update == "time":
        replay_batches(_LATEST_TIME, zeros, len(history.unique_times), 0, n_batches)
    elif not (isinstance(criterion, PeriodicCriterion) and criterion.depends_on_edges):
        scores = _to_dense_ranks(criterion.compute_scores(history.graph))
        replay_batches(_FIXED, scores, len(zeros), 0, n_batches)
    else:
        # With events, `before` would also keep the nodes that have only self-loops.
        first, graph = 0, replace_fields(history.graph, events=None)
        while first < n_batches:
            time_index = sample.time_indices[first]
            stop = _find_next_refresh(sample, first, criterion.refresh)
            scores = zeros.copy()  # nodes that arrive before the next refresh tie for last
            past = graph.before(history.unique_times[time_index])
            scores[history.arrivals < time_index] = _to_dense_ranks(criterion.compute_scores(past))
            replay_batches(_FIXED, scores, len(zeros), first, stop)
            first = stop
    return classes


def _to_dense_ranks(scores: Floats) -> Ints:
    return (np.unique(scores, return_inverse=True)[1] + 1).astype(np.int32)


def _find_next_refresh(sample: EdgeSample, first: int, refresh: float) -> int:
    """Return the first batch at which the node or edge count has grown by more than `refresh`."""
    counts = sample.candidate_counts, sample.earlier_edge_counts
    return min(int(n.searchsorted(int(n[first] * (1 + refresh)), "right")) for n in counts)


@inlined
def _update_score(node: int, score: int, scores: Ints, counts: Ints, tree: Ints) -> None:
    """Move `node` to `score` in the Fenwick tree. The updates cancel where the two paths meet."""
    counts[scores[node]] -= 1
    counts[score] += 1
    old, new = np.int64(scores[node]), np.int64(score)
    scores[node] = score
    while old != new:
        if old > new:
            tree[old] -= 1
            old &= old - 1
        else:
            tree[new] += 1
            new &= new - 1


@compiled
def _fill_tie_classes(
    history: tuple[Ints, Ints, Ints, Ints],
    batches: tuple[Ints, Ints, Ints],
    nodes: Ints,
    update_type: int,
    is_symmetric: bool,
    window: int,
    scores: Ints,
    counts: Ints,
    tree: Ints,
    classes: Ints,
) -> None:
    """`counts` is the histogram of `scores`, and `tree` its Fenwick tree of suffix sums."""
    sources, targets, time_indices, arrival_order = history
    candidate_counts, earlier_edge_counts, node_offsets = batches
    arrived = added = dropped = max_score = 0
    for batch in range(len(candidate_counts)):
        while arrived < candidate_counts[batch]:
            node = arrival_order[arrived]
            score, scores[node] = scores[node], 0
            counts[0] += 1
            _update_score(node, score, scores, counts, tree)
            max_score = max(max_score, score)
            arrived += 1
        while update_type != _FIXED and added < earlier_edge_counts[batch]:
            for end in range(1 + is_symmetric):
                node = sources[added] if end else targets[added]
                score = scores[node] + 1 if update_type == _EDGE_COUNT else time_indices[added] + 1
                _update_score(node, score, scores, counts, tree)
                max_score = max(max_score, score)
            added += 1
        while added > window and time_indices[dropped] < time_indices[added - window]:
            for end in range(1 + is_symmetric):
                node = sources[dropped] if end else targets[dropped]
                _update_score(node, scores[node] - 1, scores, counts, tree)
            dropped += 1
        for i in range(node_offsets[batch], node_offsets[batch + 1]):
            score = scores[nodes[i]]
            higher_count, slot = 0, score + 1
            while slot <= max_score:
                higher_count += tree[slot]
                slot += slot & -slot
            classes[i, 0], classes[i, 1] = higher_count, higher_count + counts[score]
