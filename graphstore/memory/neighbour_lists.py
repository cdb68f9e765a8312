"""Adjacency lists of a growing graph, updated in amortised O(1) time per edge."""

import numpy as np

from rankgrowth.graphstore.adjacency import Adjacency, insert_pair
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.jit import compiled


class NeighbourLists:
    """Lists in one shared array. A full list is moved to the end, with twice the capacity."""

    def __init__(self, pairs: Ints, n_nodes: int) -> None:
        self._limits: Ints = np.zeros(0, np.int64)
        self.adjacency = Adjacency(self._limits, self._limits, np.empty(0, np.int32))
        self._endpoint_count = self._used = 0
        self.extend(pairs, n_nodes)

    def get_neighbours(self, node: int) -> Ints:
        """Return the neighbours of `node`, ascending. Later edges do not modify the result."""
        starts, stops, entries = self.adjacency
        neighbours = entries[starts.item(node) : stops.item(node)]
        neighbours.setflags(write=False)
        return neighbours

    def extend(self, pairs: Ints, n_nodes: int) -> None:
        """Add (greater, lesser) `pairs`, which must be sorted by the greater node."""
        starts, stops, entries = self.adjacency
        self._endpoint_count += pairs.size
        if n_nodes > len(starts):
            starts, stops = np.pad(starts, (0, n_nodes)), np.pad(stops, (0, n_nodes))
            self._limits = np.pad(self._limits, (0, n_nodes))
            self.adjacency = Adjacency(starts, stops, entries)
        # A list's current and previous allocations total less than four times its length.
        if 4 * self._endpoint_count > len(entries):
            entries = np.empty(8 * self._endpoint_count, np.int32)
            entries[: self._used] = self.adjacency.entries[: self._used]
            self.adjacency = Adjacency(starts, stops, entries)
        self._used = _insert_pairs(pairs, starts, stops, entries, self._limits, self._used)
        self.n_nodes = n_nodes


@compiled
def _insert_pairs(
    pairs: Ints, starts: Ints, stops: Ints, entries: Ints, limits: Ints, used: int
) -> int:
    for i in range(len(pairs)):
        for node in pairs[i]:
            if stops[node] == limits[node]:
                length = stops[node] - starts[node]
                for j in range(length):
                    entries[used + j] = entries[starts[node] + j]
                starts[node], stops[node] = used, used + length
                used += max(1, 2 * length)
                limits[node] = used
        insert_pair(stops, entries, pairs[i, 0], pairs[i, 1], starts[pairs[i, 0]])
    return used
