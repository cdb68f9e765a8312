"""Rank indexes that bucket nodes by a count. A change of 1 in a count costs one swap."""

from typing import Any

import numpy as np

from rankgrowth.growth.indexes.rank_index import RankIndex
from rankgrowth.growth.indexes.registry import EdgeBatch, IndexRegistry
from rankgrowth.utils.intrinsics import prefetch
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import Int32s, method

_LOOKAHEAD = 32


class BucketIndex(RankIndex):
    """Nodes by descending count, with the bounds of each bucket. Future nodes are at the end.

    An edge increments the count of its target and, if `counts_sources`, of its source too.
    """

    nodes: Int32s
    rows: Int32s  # each node's position, then its count
    n_at_least: Int32s  # for each count, the number of nodes with at least that count
    counts_sources: int

    def __init__(self, registry: IndexRegistry, **fields: Any) -> None:
        registry.check_memory(16)
        n = registry.capacity.n_nodes + 2
        # One allocation, since NumPy requests huge pages only from 4 MiB up.
        rows, nodes, n_at_least = np.split(np.zeros(4 * n, np.int32), [2 * n, 3 * n])
        rows[::2] = nodes[:] = np.arange(n, dtype=np.int32)
        super().__init__(
            get_node=_get_node,
            get_position=_get_position,
            nodes=nodes,
            rows=rows,
            n_at_least=n_at_least,
            counts_sources=not registry.directed,
            **fields,
        )


@inlined
def count_increments(order: BucketIndex, batch: EdgeBatch) -> int:
    return batch.stop - batch.start << order.counts_sources


@inlined
def get_incremented_node(order: BucketIndex, batch: EdgeBatch, increment: int) -> int:
    """Return the node of one increment, from 0 up to the batch's `count_increments`."""
    endpoint = increment if order.counts_sources else 2 * increment + 1
    return int(batch.endpoints[np.uint64(2 * batch.start + endpoint)])


@inlined
def get_count(order: BucketIndex, node: int) -> int:
    return int(order.rows[np.uint64(2 * node + 1)])


@inlined
def move_to_adjacent_bucket(order: BucketIndex, node: int, count: int, change: int) -> None:
    """Move `node` from bucket `count` to `count + change`, by a swap at their boundary."""
    nodes, rows, n_at_least = order.nodes, order.rows, order.n_at_least
    position, threshold = np.uint32(rows[np.uint64(2 * node)]), np.uint32(count + (change > 0))
    boundary = np.uint32(n_at_least[threshold] - (change < 0))
    n_at_least[threshold] += change
    displaced = nodes[boundary]
    nodes[position], nodes[boundary] = displaced, node
    rows[np.uint64(2 * displaced)], rows[np.uint64(2 * node)] = position, boundary


@inlined
def _change_count(order: BucketIndex, node: int, change: int) -> None:
    count = get_count(order, node)
    order.rows[np.uint64(2 * node + 1)] = count + change
    move_to_adjacent_bucket(order, node, count, change)


@method
def _get_node(order: BucketIndex, position: int) -> int:
    node = int(order.nodes[np.uint64(position)])
    prefetch(order.rows, 2 * node)  # its count is about to be incremented
    return node


@method
def _get_position(order: BucketIndex, node: int) -> int:
    return int(order.rows[2 * node])


@method
def _get_tie_bounds(order: BucketIndex, position: int) -> int:
    # Most nodes may have count 0. Read the first of them, which stays in cache.
    node = order.nodes[np.uint32(min(position, order.n_at_least[1]))]
    count = np.uint32(get_count(order, node))
    return int(np.int64(order.n_at_least[count + np.uint32(1)]) << 32 | order.n_at_least[count])


def create_degree_index(registry: IndexRegistry) -> RankIndex:
    """Index the nodes by in-degree, or by degree if the graph is undirected."""
    order = BucketIndex(registry, update=_update_degrees, get_tie_bounds=_get_tie_bounds)
    registry.replay_edges(order)
    return order


@method
def _update_degrees(order: BucketIndex, batch: EdgeBatch) -> None:
    order.n_at_least[0] = batch.n_nodes
    for increment in range(count_increments(order, batch)):
        _change_count(order, get_incremented_node(order, batch, increment), 1)


class RecentIndex(BucketIndex):
    """Counts edges in a sliding window: the shortest suffix of batches with `window` increments.

    `increments` is a ring buffer from `head` to `tail`. For each batch it has the number of
    increments, and then the incremented nodes.
    """

    window: int
    increments: Int32s
    n_increments: int
    head: int
    tail: int

    def __init__(self, registry: IndexRegistry, window: int) -> None:
        _, n_edges, _ = registry.capacity
        max_queued = min(n_edges, window + 2 * registry.capacity.max_batch_edges)
        registry.check_memory(16, 24 * max_queued / max(1, n_edges))
        super().__init__(
            registry,
            update=_update_window,
            get_tie_bounds=_get_tie_bounds,
            window=min(window, n_edges + 1) * (1 if registry.directed else 2),
            increments=np.empty(1 << (3 * max_queued).bit_length(), np.int32),
        )
        registry.replay_edges(self, by_time=True)


@method
def _update_window(order: RecentIndex, batch: EdgeBatch) -> None:
    order.n_at_least[0] = batch.n_nodes
    increments, mask = order.increments, len(order.increments) - 1
    count = count_increments(order, batch)
    if count == 0:
        return
    head, tail, n_increments = order.head, order.tail, order.n_increments + count
    increments[np.uint64(tail & mask)] = count
    for increment in range(count):
        node = get_incremented_node(order, batch, increment)
        increments[np.uint64(tail + 1 + increment & mask)] = node
        _change_count(order, node, 1)
    while n_increments - increments[np.uint64(head & mask)] >= order.window:
        n_expired = increments[np.uint64(head & mask)]
        for offset in range(head + 1, head + 1 + n_expired):
            prefetch(order.rows, 2 * increments[np.uint64(offset + _LOOKAHEAD & mask)])
            _change_count(order, increments[np.uint64(offset & mask)], -1)
        head, n_increments = head + 1 + n_expired, n_increments - n_expired
    order.demotion_count += order.n_increments + count - n_increments
    order.head, order.tail, order.n_increments = head, tail + 1 + count, n_increments
