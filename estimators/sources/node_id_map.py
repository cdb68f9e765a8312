"""Consecutive IDs for a store's nodes, in memory proportional to the nodes discovered."""

import numpy as np

from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.intrinsics import prefetch
from rankgrowth.utils.jit import compiled, inlined

_GOLDEN_RATIO = 0x9E3779B1
_LOOKAHEAD = 32
_MAX_SLOTS_PER_NODE = 16


class NodeIdMap:
    """A hash table from node numbers to IDs in discovery order, sized for hubs' long lists."""

    def __init__(self) -> None:
        self._table = np.zeros(0, np.int32)  # 1 + a node's ID, or 0 in an empty slot
        self._nodes = np.empty(0, np.int32)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def assign_ids(self, nodes: Ints) -> Ints:
        """Return each node's ID. New nodes get consecutive IDs."""
        if self._count + len(nodes) > len(self._nodes):
            known_nodes = self._nodes[: self._count]
            capacity = 4 ** (((self._count + len(nodes)).bit_length() + 1) // 2)
            # A table with a slot for every node number has no collisions, and seldom needs
            # resizing.
            span = 1 << int(max(nodes.max(), known_nodes.max(initial=0))).bit_length()
            if span <= _MAX_SLOTS_PER_NODE * capacity:
                capacity = max(span // 2, 1 << (self._count + len(nodes)).bit_length())
            self._table = np.zeros(2 * capacity, np.int32)
            self._nodes = np.empty(capacity, np.int32)
            self._count = 0
            self.assign_ids(known_nodes)
        ids = nodes.astype(np.int32)
        bits = len(self._table).bit_length() - 1
        self._count = _renumber_nodes(ids, self._table, bits, self._nodes, self._count)
        return ids

    def get_nodes(self, ids: list[int]) -> Ints:
        """Return the store's node numbers for `ids`."""
        return self._nodes[ids]


@inlined
def _hash_node(node: int, bits: int) -> int:
    """Map nearby numbers to nearby slots, so that a sorted list accesses the table sequentially."""
    return (node + (node >> bits) * _GOLDEN_RATIO) & ((1 << bits) - 1)


@compiled
def _renumber_nodes(nodes: Ints, table: Ints, bits: int, known_nodes: Ints, count: int) -> int:
    for i in range(len(nodes)):
        if i + 2 * _LOOKAHEAD < len(nodes):
            prefetch(table, _hash_node(nodes[i + 2 * _LOOKAHEAD], bits))
            prefetch(known_nodes, table[_hash_node(nodes[i + _LOOKAHEAD], bits)] - 1)
        node = nodes[i]
        slot = _hash_node(node, bits)
        while table[slot] and known_nodes[table[slot] - 1] != node:
            slot = (slot + (node * _GOLDEN_RATIO >> 16 | 1)) & (len(table) - 1)
        if not table[slot]:
            known_nodes[count] = node
            count += 1
            table[slot] = count
        nodes[i] = table[slot] - 1
    return count
