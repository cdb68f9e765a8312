"""The in-memory implementation of the order by scores that `Growable` specifies.

Every planned node has a slot in the final order. Position p is the p-th slot of an existing node.
"""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.memory.radix_sort import argsort_descending
from rankgrowth.graphstore.memory.rank_select_bitset import (
    Words,
    count_members_before,
    count_ones_below,
    create_bitset,
    find_member_word,
    select_bit,
    update_member,
)
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.intrinsics import prefetch
from rankgrowth.utils.jit import compiled

_LOOKAHEAD = 64
_CHUNK_EDGES = 512


class _TieClasses(NamedTuple):
    """Each tie class's first slot, as a list and as a bitset. All are empty if no scores tie."""

    first_slots: Ints
    words: Words
    before_word: Ints


class ScoreOrder:
    """Nodes sorted by fixed scores. Thread-safe if each thread's sources are ascending.

    `first` is the first source node that will be resolved.
    """

    def __init__(self, scores: Floats, capacity: int, first: int = 0) -> None:
        self.capacity = capacity
        node_at, tied = argsort_descending(scores[:capacity], capacity)
        # If all future nodes rank last, as between PageRank evaluations, positions equal slots.
        slot_by_node = np.empty(0 if first >= len(scores) else capacity, np.int32)
        _invert_permutation(node_at[: len(slot_by_node)], slot_by_node)
        self._shared = node_at, slot_by_node, *_index_tie_classes(tied)
        self._by_thread: dict[int, tuple[Any, ...]] = {}

    def resolve(self, edges: Ints, tie_breakers: Floats) -> None:
        """Replace rows of (source, position) by (source, target)."""
        thread = threading.get_ident()
        if thread not in self._by_thread:
            self._by_thread[thread] = (
                *self._shared,
                *create_bitset(self.capacity),
                np.zeros(1, np.int64),
            )
        _resolve_by_score(edges, tie_breakers, *self._by_thread[thread])


def pad_scores(scores: Floats, n_nodes: int) -> Floats:
    """Truncate `scores` to `n_nodes`, or pad it with minus infinity."""
    if len(scores) >= n_nodes:
        return scores[:n_nodes]
    return np.concatenate([scores, np.full(n_nodes - len(scores), -np.inf)])


@compiled
def _invert_permutation(node_at: Ints, slot_by_node: Ints) -> None:
    for slot in range(len(node_at)):
        prefetch(slot_by_node, node_at[min(slot + _LOOKAHEAD, len(node_at) - 1)])
        slot_by_node[node_at[slot]] = slot


def _index_tie_classes(tied: NDArray[np.bool_]) -> _TieClasses:
    if not tied.any():
        return _TieClasses(np.empty(0, np.int32), np.empty(0, np.uint64), np.empty(0, np.int32))
    starts = np.zeros((len(tied) // 64 + 1) * 64, np.bool_)
    starts[: len(tied)], starts[len(tied)] = ~tied, True
    words = np.packbits(starts, bitorder="little").view("<u8")
    ones = np.bitwise_count(words)
    before_word = ones.cumsum(dtype=np.int32) - ones
    return _TieClasses(np.flatnonzero(starts).astype(np.int32), words, before_word)


@compiled
def _resolve_by_score(
    edges: Ints,
    tie_breakers: Floats,
    node_at: Ints,
    slot_by_node: Ints,
    first_slots: Ints,
    class_words: Words,
    classes_before: Ints,
    words: Words,
    counts: Ints,
    levels: Ints,
    size: Ints,
) -> None:
    """Each stage processes a chunk of whole sources, so that its memory accesses overlap."""
    slots, selected = np.empty(len(edges), np.int32), np.empty(len(edges), np.int32)
    member_words = np.empty(len(edges), np.uint64)
    # The size of a tie class is read from the bitset, before the next source is inserted.
    chunk_edges = 1 if len(first_slots) and len(slot_by_node) else _CHUNK_EDGES
    stop, n_inserted = 0, size[0]
    while stop < len(edges):
        start, stop = stop, min(stop + chunk_edges, len(edges))
        while stop < len(edges) and edges[np.uint64(stop), 0] == edges[np.uint64(stop - 1), 0]:
            stop += 1
        rows = range(np.uint64(start), np.uint64(stop))
        if len(slot_by_node):
            for i in rows:
                while n_inserted < edges[i, 0]:
                    lookahead = np.uint64(min(n_inserted + _LOOKAHEAD, len(slot_by_node) - 1))
                    prefetch(words, slot_by_node[lookahead] >> 6)
                    prefetch(counts, levels[-1] + (slot_by_node[lookahead] >> 6))
                    update_member(slot_by_node[np.uint64(n_inserted)], 1, words, counts, levels)
                    n_inserted += 1
                word, n_before = find_member_word(edges[i, 1], counts, levels)
                slots[i], member_words[i] = word << 6 | n_before, words[np.uint64(word)]
            for i in rows:
                slots[i] = slots[i] & -64 | select_bit(member_words[i], slots[i] & 63)
        else:
            for i in rows:
                slots[i] = edges[i, 1]
        last_class, class_row = -1, start
        for i in range(start, stop if len(first_slots) else start):
            source = edges[i, 0]
            after = slots[i] + 1
            tie_class = classes_before[after >> 6] + count_ones_below(after, class_words) - 1
            is_same_class = (tie_class == last_class) & (source == edges[class_row, 0])
            last_class, class_row = tie_class, class_row if is_same_class else i
            # A tie class is sorted by node number, so existing nodes occupy its first slots.
            first = first_slots[tie_class]
            lo = edges[i, 1] - (slots[i] - first)
            end = first_slots[tie_class + 1]
            existing_count = (
                count_members_before(end, words, counts, levels)
                if len(slot_by_node)
                else min(end, source)
            )
            member_count = existing_count - lo
            front = i - class_row
            member = selected[i] = front + int(tie_breakers[i] * (member_count - front))
            # Trace the earlier swaps backwards, instead of applying and undoing them.
            for earlier in range(i - 1, class_row - 1, -1):
                if selected[earlier] == member:
                    member = earlier - class_row
            slots[i] = first + member
    size[0] = n_inserted
    for i in range(len(edges)):
        prefetch(node_at, slots[np.uint64(min(i + _LOOKAHEAD, len(edges) - 1))])
        edges[i, 1] = node_at[np.uint32(slots[i])]
