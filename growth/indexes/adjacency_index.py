"""Adjacency lists of the simple undirected graph, in memory or queried from a database."""

import numpy as np

from rankgrowth.graphstore.adjacency import find_adjacent_pairs
from rankgrowth.growth.indexes.registry import EdgeBatch, GraphIndex, IndexRegistry
from rankgrowth.growth.indexes.store_queries import StoreQueries
from rankgrowth.utils.intrinsics import count_leading_zeros, prefetch
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import Int32s, call_python, method

_ROW_SIZE = 8  # entries; a power of two, and no more than a cache line
_CACHE_LINE = 64


class AdjacencyIndex(GraphIndex):
    """Each node has a row of `entries`: its degree, then its neighbours, in one cache line.

    A longer list is in an overflow block of 2^k rows, to which the row points. A full list moves to
    a block of twice the size. While only new nodes add edges, lists are sorted, as in a store.
    """

    entries: Int32s
    n_rows: int
    is_remote: int
    store_queries: StoreQueries

    def __init__(self, registry: IndexRegistry) -> None:
        super().__init__(update=_update_lists)
        if registry.store_queries is not None:
            self.is_remote, self.store_queries = 1, registry.store_queries
            return
        n_nodes, n_edges, _ = registry.capacity
        # The current and former blocks of a list total less than four times its length.
        length = _ROW_SIZE * n_nodes + 4 * 2 * n_edges
        if length // _ROW_SIZE >= 2**31:
            raise ValueError(
                f"Closure supports at most 2 billion nodes and edges, got {n_edges:,} edges"
            )
        registry.check_memory(4 * _ROW_SIZE, 24)
        entries = np.zeros(length + _CACHE_LINE, np.int32)
        self.entries, self.n_rows = entries[-entries.ctypes.data % _CACHE_LINE // 4 :], n_nodes
        registry.replay_edges(self, find_adjacent_pairs(registry.get_past_edges()))


@inlined
def _get_length(adjacency: AdjacencyIndex, node: int) -> int:
    return int(np.int64(adjacency.entries[np.uint64(_ROW_SIZE * node)]))


@inlined
def _get_start(adjacency: AdjacencyIndex, node: int) -> int:
    offset = _ROW_SIZE * adjacency.entries[np.uint64(_ROW_SIZE * node + 1)]
    return _ROW_SIZE * node + 1 if _get_length(adjacency, node) < _ROW_SIZE else int(offset)


@inlined
def prefetch_row(adjacency: AdjacencyIndex, node: int) -> None:
    """Prefetch the row of `node`."""
    if not adjacency.is_remote:
        prefetch(adjacency.entries, _ROW_SIZE * node)


@inlined
def get_degree(adjacency: AdjacencyIndex, node: int) -> int:
    if adjacency.is_remote:
        return call_python(adjacency.store_queries.get_degree, node)
    return _get_length(adjacency, node)


@inlined
def get_neighbour(adjacency: AdjacencyIndex, node: int, index: int) -> int:
    if adjacency.is_remote:
        return call_python(adjacency.store_queries.get_neighbour, node, index)
    return int(adjacency.entries[np.uint64(_get_start(adjacency, node) + index)])


@inlined
def are_adjacent(adjacency: AdjacencyIndex, node: int, other: int) -> bool:
    if _get_length(adjacency, node) > _get_length(adjacency, other):
        node, other = other, node
    is_adjacent, start = False, _get_start(adjacency, node)
    for i in range(start, start + _get_length(adjacency, node)):
        is_adjacent |= adjacency.entries[np.uint64(i)] == other
    return is_adjacent


@inlined
def _extend_list(adjacency: AdjacencyIndex, node: int, length: int) -> int:
    """Extend the node's list to `length`, moving it if it is full. Return its start."""
    entries, n_rows = adjacency.entries, adjacency.n_rows
    old_length, start = _get_length(adjacency, node), _get_start(adjacency, node)
    if length >= _ROW_SIZE and (old_length < _ROW_SIZE or length > _compute_capacity(old_length)):
        for i in range(old_length):
            entries[np.uint64(_ROW_SIZE * n_rows + i)] = entries[np.uint64(start + i)]
        start, entries[np.uint64(_ROW_SIZE * node + 1)] = _ROW_SIZE * n_rows, n_rows
        adjacency.n_rows += _compute_capacity(length) // _ROW_SIZE
    entries[np.uint64(_ROW_SIZE * node)] = length
    return start


@inlined
def _compute_capacity(length: int) -> int:
    return 1 << 64 - count_leading_zeros(length - 1 | _ROW_SIZE)


@inlined
def _append_neighbour(adjacency: AdjacencyIndex, node: int, neighbour: int) -> None:
    length = _get_length(adjacency, node)
    adjacency.entries[np.uint64(_extend_list(adjacency, node, length + 1) + length)] = neighbour


@inlined
def sort_ascending(values: Int32s, start: int, stop: int) -> None:
    """Sort `values[start:stop]` by Shellsort, which is insertion sort for a short range."""
    gap = 1
    while gap < (stop - start) // 9:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(start + gap, stop):
            value, position = values[np.uint64(i)], i
            while position - gap >= start and values[np.uint64(position - gap)] > value:
                values[np.uint64(position)] = values[np.uint64(position - gap)]
                position -= gap
            values[np.uint64(position)] = value
        gap //= 3


@method
def _update_lists(adjacency: AdjacencyIndex, batch: EdgeBatch) -> None:
    endpoints, stop = batch.endpoints, batch.start
    while stop < batch.stop and not adjacency.is_remote:
        start, source = stop, int(endpoints[np.uint64(2 * stop)])
        while stop < batch.stop and endpoints[np.uint64(2 * stop)] == source:
            prefetch_row(adjacency, endpoints[np.uint64(2 * stop + 1)])
            stop += 1
        if _get_length(adjacency, source):
            for row in range(start, stop):
                if not are_adjacent(adjacency, source, endpoints[2 * row + 1]):
                    _append_neighbour(adjacency, source, endpoints[2 * row + 1])
                    _append_neighbour(adjacency, endpoints[2 * row + 1], source)
            continue
        list_start = _extend_list(adjacency, source, stop - start)
        for row in range(start, stop):
            target = endpoints[np.uint64(2 * row + 1)]
            adjacency.entries[np.uint64(list_start + row - start)] = target
        sort_ascending(adjacency.entries, list_start, list_start + stop - start)
        for row in range(start, stop):
            _append_neighbour(adjacency, endpoints[np.uint64(2 * row + 1)], source)
