"""Rank indexes on a rank-select bitset: the node at position p is in the p-th occupied slot."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.memory.radix_sort import argsort_descending
from rankgrowth.graphstore.memory.rank_select_bitset import (
    count_members_before,
    create_bitset,
    find_member_word,
    rebuild_counts,
    select_bit,
    update_member,
)
from rankgrowth.growth.indexes.rank_index import RankIndex
from rankgrowth.growth.indexes.registry import EdgeBatch, IndexRegistry
from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.intrinsics import count_leading_zeros, count_ones, prefetch
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import Int32s, Int64s, Method, Struct, call, get_entry_point, method

_ONE = np.uint64(1)
_ALL_BITS = ~np.uint64(0)
_PADDING = np.zeros(8, np.uint8)
_NO_POSITION = -64
_MAX_NODES = 500_000_000  # so that a slot fits 31 bits
_SLOTS_PER_NODE = 3  # more slots need compaction less often, but cause more cache misses


class _Bitset(Struct):
    """The arrays of `create_bitset`, as a struct."""

    words: NDArray[np.uint64]
    counts: Int32s
    levels: Int64s

    def __init__(self, members: NDArray[np.bool_]) -> None:
        super().__init__(**create_bitset(len(members) + 64)._asdict())
        packed = np.packbits(members, bitorder="little")
        padded = np.append(packed, _PADDING[len(packed) % 8 :])
        self.words[: len(packed) // 8 + 1] = padded.view("<u8")
        get_entry_point(_rebuild_bitset_counts)(self)


@method
def _rebuild_bitset_counts(bitset: _Bitset) -> None:
    rebuild_counts(bitset.words, bitset.counts, bitset.levels)


class _BitsetIndex(RankIndex):
    """A tie class is a range of slots. `class_starts` has each start, and the end of the last.

    The slots before `front` count as occupied, but have no node. The last search ended in `word`,
    whose members start at `word_position`. A search for a tied node usually ends there too.
    """

    nodes: Int32s  # by slot
    slots: Int32s  # by node
    occupied: _Bitset
    class_starts: _Bitset
    n_nodes: int
    front: int
    word: int
    word_position: int

    def __init__(self, **fields: Any) -> None:
        super().__init__(
            get_node=_get_node, get_tie_bounds=_get_tie_bounds, get_position=_get_position, **fields
        )
        self.word_position = _NO_POSITION


@inlined
def _update_bit(bitset: _Bitset, slot: int, change: int) -> None:
    update_member(slot, change, bitset.words, bitset.counts, bitset.levels)


@inlined
def _select_slot(bitset: _Bitset, n: int) -> int:
    word, n_before = find_member_word(n, bitset.counts, bitset.levels)
    return word << 6 | select_bit(bitset.words[np.uint64(word)], n_before)


@method
def _get_node(order: _BitsetIndex, position: int) -> int:
    members, n = order.occupied.words[np.uint64(order.word)], position - order.word_position
    if 0 <= n < count_ones(members):
        slot = order.word << 6 | select_bit(members, n)
    else:
        slot = _select_slot(order.occupied, order.front + position)
    node = order.nodes[np.uint64(slot)]
    prefetch(order.slots, node)  # for the update, if the node is selected
    return int(node)


@method
def _get_position(order: _BitsetIndex, node: int) -> int:
    occupied, slot = order.occupied, int(order.slots[node])
    n_before = count_members_before(slot, occupied.words, occupied.counts, occupied.levels)
    return n_before - order.front


@method
def _get_tie_bounds(order: _BitsetIndex, position: int) -> int:
    occupied, starts = order.occupied, order.class_starts
    slot = _select_slot(occupied, order.front + position)
    prefetch(order.nodes, slot)
    word, up_to_slot = np.uint64(slot >> 6), _ALL_BITS >> np.uint64(~slot & 63)
    members = occupied.words[word]
    offset = position + 1 - count_ones(members & up_to_slot)
    order.word, order.word_position = slot >> 6, offset
    below, above = starts.words[word] & up_to_slot, starts.words[word] & ~up_to_slot
    if (below != 0) & (above | starts.words[word + _ONE] & _ONE != 0):  # class within one word
        n_better = count_ones(members & _ALL_BITS >> _ONE >> np.uint64(count_leading_zeros(below)))
        return offset + n_better << 32 | offset + count_ones(members & ~above & (above - _ONE))
    next_class = count_members_before(slot + 1, starts.words, starts.counts, starts.levels)
    bounds = 0
    for n in range(next_class - 1, next_class + 1):
        start = _select_slot(starts, n)
        n_before = count_members_before(start, occupied.words, occupied.counts, occupied.levels)
        bounds = bounds << 32 | n_before - order.front
    return bounds


def create_score_index(registry: IndexRegistry, criterion: Hashable) -> RankIndex:
    """Index the nodes by scores that are known in advance, so each node has a fixed slot."""
    registry.check_memory(48)
    order, batch = _BitsetIndex(update=_add_new_nodes), registry.current_batch

    def set_scores(scores: Floats) -> None:
        nodes, is_tied = argsort_descending(scores)
        order.nodes = np.asarray(nodes, np.int32)
        order.slots = np.empty_like(order.nodes)
        order.slots[order.nodes] = np.arange(len(scores), dtype=np.int32)
        order.n_nodes, order.word_position = batch.n_nodes, _NO_POSITION
        order.demotion_count += batch.n_nodes
        order.occupied = _Bitset(order.nodes < batch.n_nodes)
        order.class_starts = _Bitset(np.append(~is_tied, True))

    registry.subscribe_to_scores(criterion, set_scores)
    return order


@method
def _add_new_nodes(order: _BitsetIndex, batch: EdgeBatch) -> None:
    for node in range(order.n_nodes, min(batch.n_nodes, len(order.slots))):
        _update_bit(order.occupied, order.slots[np.uint64(node)], 1)
    order.n_nodes, order.word_position = batch.n_nodes, _NO_POSITION


class LatestIndex(_BitsetIndex):
    """Orders nodes by the time of their last edge. The endpoints of a new edge move to `front`.

    The slots from `inactive_start` on have the isolated nodes, by number. If `skips_sources`, only
    the target of an edge moves.
    """

    inactive_start: int
    skips_sources: int
    rebuild_counts: Method

    def __init__(self, registry: IndexRegistry) -> None:
        n_nodes = registry.capacity.n_nodes
        if n_nodes > _MAX_NODES:
            raise ValueError(
                f"rank_by='latest' supports at most {_MAX_NODES:,} nodes, got {n_nodes:,}"
            )
        registry.check_memory(6 * _SLOTS_PER_NODE + 14)
        start = (_SLOTS_PER_NODE * n_nodes // 64 + 2) * 64
        nodes, slots = np.split(np.empty(start + 2 * n_nodes, np.int32), [start + n_nodes])
        nodes[start:] = np.arange(n_nodes, dtype=np.int32)
        np.add(nodes[start:], start, out=slots)
        occupied, starts = np.zeros((2, len(nodes) + 1), bool)
        occupied[:start] = starts[start] = starts[-1] = True
        super().__init__(
            update=_move_endpoints_to_front,
            nodes=nodes,
            slots=slots,
            occupied=_Bitset(occupied),
            class_starts=_Bitset(starts),
            front=start,
            inactive_start=start,
            skips_sources=registry.is_two_mode,
            rebuild_counts=_rebuild_bitset_counts,
        )
        if registry.has_precomputed_ranks:  # other runs need not compile the method
            self.prefetch_position, self.can_prefetch = _prefetch_position, True
        registry.replay_edges(self, by_time=True)


@method
def _prefetch_position(order: LatestIndex, position: int) -> None:
    occupied = order.occupied
    word, _ = find_member_word(order.front + position, occupied.counts, occupied.levels)
    prefetch(occupied.words, word)
    prefetch(order.class_starts.words, word)
    for slot in range(0, 64, 16):
        prefetch(order.nodes, 64 * word + slot)


@inlined
def _compact_slots(order: LatestIndex) -> None:
    """Move the nodes towards the end, keeping their order, to free the slots at the front."""
    nodes, front = order.nodes, order.inactive_start
    occupied, starts = order.occupied.words, order.class_starts.words
    for word in range(order.inactive_start // 64 - 1, order.front // 64 - 1, -1):
        members, start_bits = occupied[word], starts[word]
        occupied[word], starts[word] = _ALL_BITS, 0
        for bit in range(63, max(0, order.front - 64 * word) - 1, -1):
            nodes[np.uint64(front - 1)] = nodes[np.uint64(64 * word + bit)]
            front -= bool(members >> np.uint64(bit) & _ONE)
            is_start = start_bits >> np.uint64(bit) & _ONE
            starts[np.uint64(front >> 6)] |= is_start << np.uint64(front & 63)
    for slot in range(front, order.inactive_start):
        order.slots[np.uint32(nodes[np.uint64(slot)])] = slot
    call(order.rebuild_counts, order.occupied)
    call(order.rebuild_counts, order.class_starts)
    order.front = front


@method
def _move_endpoints_to_front(order: LatestIndex, batch: EdgeBatch) -> None:
    n_edges = batch.stop - batch.start
    nodes, slots, endpoints = order.nodes, order.slots, batch.endpoints
    if order.front < min(2 * n_edges, batch.n_nodes) + 64:
        _compact_slots(order)
    front, n_indexed = order.front, order.n_nodes
    skips_sources = order.skips_sources
    for i in range(2 * batch.start, 2 * batch.stop):
        node = np.uint32(endpoints[np.uint64(i | skips_sources)])
        if slots[node] >= order.front:
            if node < n_indexed:
                _update_bit(order.occupied, slots[node], -1)
            front -= 1
            nodes[np.uint64(front)], slots[node] = node, front
    if front < order.front:
        if front & 63 < order.front - front < 32:  # keep the next class within one word
            for _ in range(front & 63):
                front -= 1
                _update_bit(order.occupied, front, -1)
        _update_bit(order.class_starts, front, 1)
    for new_node in range(n_indexed, batch.n_nodes):
        if slots[np.uint64(new_node)] >= order.inactive_start:
            _update_bit(order.occupied, slots[np.uint64(new_node)], 1)
    order.front, order.n_nodes, order.word_position = front, batch.n_nodes, _NO_POSITION
