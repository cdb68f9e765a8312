"""Draws one source's targets by rank, from any `RankIndex`, skipping excluded nodes."""

import numpy as np

from rankgrowth.growth.indexes.adjacency_index import sort_ascending
from rankgrowth.growth.indexes.rank_index import (
    RankIndex,
    get_node_at,
    get_tie_class,
)
from rankgrowth.growth.indexes.registry import IndexRegistry
from rankgrowth.growth.samplers import scalar_views
from rankgrowth.growth.samplers.eligible_search import EligibleSearch
from rankgrowth.growth.samplers.local_ranks import draw_rank_from_tail
from rankgrowth.growth.samplers.splitmix64 import GOLDEN_GAMMA, draw_uniform
from rankgrowth.growth.samplers.target_selection import (
    MAX_REJECTIONS,
    TargetSampler,
    TargetSelection,
    try_add_target,
)
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import Method, call, method

_MAX_INSERTION_SORT_LENGTH = 256
_LOOKAHEAD = 3  # edges; each shifts the positions, so a distant one is not found


class RankSampler(TargetSampler):
    """Draws a source's targets from one view. A rejected target is redrawn from a new view.

    ``draw_ranks(sampler, selection, k, n_skipped)`` writes k ascending global ranks to
    `selection.ranks`. For k = 1, it may omit the first `n_skipped` ranks. It is a `Method`, so that
    partial views are compiled only if they are used.
    """

    draw_ranks: Method
    draw_many_ranks: Method
    order: RankIndex
    search: EligibleSearch
    alpha: float
    exponential: int
    h: float
    beta: float  # negative for None

    def __init__(
        self,
        registry: IndexRegistry,
        order: RankIndex,
        alpha: float,
        h: float,
        beta: float | None,
        kernel: str,
    ) -> None:
        is_full_view = h == 1 and beta is None
        super().__init__(
            draw=_draw_targets,
            draw_ranks=_draw_full_view_ranks if is_full_view else _draw_partial_view_ranks,
            draw_many_ranks=_draw_many_local_ranks,
            order=order,
            search=EligibleSearch(order, registry),
            alpha=alpha,
            exponential=kernel == "exponential",
            h=h,
            beta=-1 if beta is None else beta,
        )


@inlined
def _clear_table(selection: TargetSelection, k: int) -> None:
    """Make `scratch_table` an empty hash table of ``key << 32 | value``, for up to k keys."""
    for slot in range(4 * k):
        selection.scratch_table[slot] = -1


@inlined
def _find_slot(selection: TargetSelection, k: int, key: int) -> int:
    """Return the slot that contains `key`, or else the empty slot for it."""
    table = selection.scratch_table
    slot = np.int64(np.uint64(key) * GOLDEN_GAMMA >> np.uint64(33)) % (4 * k)
    while table[slot] >= 0 and table[slot] >> 32 != key:
        slot = (slot + 1) % (4 * k)
    return int(slot)


@method
def _draw_many_local_ranks(
    sampler: RankSampler, selection: TargetSelection, k: int, min_rank: int, size: int
) -> None:
    """Compute the result of `_draw_local_ranks` without its quadratic insertion sort."""
    table, count = selection.scratch_table, 0
    _clear_table(selection, k)
    while count < k:
        rank = draw_rank_from_tail(
            selection.stream, min_rank, size, sampler.alpha, sampler.exponential != 0
        )
        slot = _find_slot(selection, k, rank)
        if table[slot] < 0:
            table[slot], selection.ranks[count], count = rank << 32, rank, count + 1
            while table[_find_slot(selection, k, min_rank)] >= 0:
                min_rank += 1
    sort_ascending(selection.ranks, 0, k)


@inlined
def _draw_local_ranks(
    sampler: RankSampler, selection: TargetSelection, k: int, min_rank: int, size: int
) -> None:
    """Draw k ranks in min_rank..size by weight, without replacement, in ascending order."""
    if k > _MAX_INSERTION_SORT_LENGTH:
        call(sampler.draw_many_ranks, sampler, selection, k, min_rank, size)
        return
    ranks, count = selection.ranks, 0
    while count < k:
        rank = draw_rank_from_tail(
            selection.stream, min_rank, size, sampler.alpha, sampler.exponential != 0
        )
        index = count
        while index > 0 and ranks[index - 1] > rank:
            index -= 1
        if index == 0 or ranks[index - 1] < rank:
            for i in range(count, index, -1):
                ranks[i] = ranks[i - 1]
            ranks[index], count = rank, count + 1
            while index < count and ranks[index] == min_rank:
                index, min_rank = index + 1, min_rank + 1


@method
def _draw_full_view_ranks(
    sampler: RankSampler, selection: TargetSelection, k: int, n_skipped: int
) -> None:
    _draw_local_ranks(sampler, selection, k, n_skipped + 1, selection.n_nodes)


@method
def _draw_partial_view_ranks(
    sampler: RankSampler, selection: TargetSelection, k: int, n_skipped: int
) -> None:
    stream, n, h = selection.stream, selection.n_nodes, sampler.h
    if sampler.beta >= 0:  # small views are then common, so no rank is rare
        h = scalar_views.compute_visibility(draw_uniform(stream), n, sampler.beta)  # type: ignore[assignment]
    elif n_skipped:
        exponential = sampler.exponential != 0
        selection.ranks[0] = scalar_views.draw_rank_beyond(
            stream, n_skipped, n, h, sampler.alpha, exponential
        )
        return
    size = scalar_views.draw_view_size(stream, n, h, k)
    _draw_local_ranks(sampler, selection, k, 1, size)
    last_rank, n_unseen = 0, 0
    for i in range(k):
        rank = selection.ranks[i]
        n_unseen += scalar_views.draw_unseen_count(
            stream, n - size - n_unseen, rank - last_rank, size - last_rank
        )
        last_rank, selection.ranks[i] = rank, rank + n_unseen


@inlined
def _resolve_swaps(selection: TargetSelection, k: int) -> None:
    """Replace each of `positions` by the original position of the node that is swapped to it."""
    table = selection.scratch_table
    _clear_table(selection, k)
    for i in range(k):
        front, position = int(np.int64(selection.fronts[i])), int(np.int64(selection.positions[i]))
        entry, slot = table[_find_slot(selection, k, front)], _find_slot(selection, k, position)
        if table[slot] >= 0:
            selection.positions[i] = table[slot] & 0xFFFF_FFFF
        table[slot] = position << 32 | (front if entry < 0 else entry & 0xFFFF_FFFF)


@inlined
def _select_from_one_view(sampler: RankSampler, selection: TargetSelection, k: int) -> None:
    """Resolve ranks to nodes by a partial shuffle of each tie class, as `Growable` specifies.

    The swaps are lazy: they are resolved only after a rejection, which a repeated position causes.
    """
    row, selection.precomputed_row = selection.precomputed_row, -1
    if row < 0:
        call(sampler.draw_ranks, sampler, selection, k, 0)
    order, drawn = sampler.order, selection.ranks
    fronts, positions = selection.fronts, selection.positions
    front, is_resolved = 0, False
    for i in range(k):
        if row < 0:
            rank, tie_breaker = drawn[i], draw_uniform(selection.stream)
        else:
            rank = selection.precomputed_edges[np.uint64(2 * (row + i) + 1)] + 1
            tie_breaker = selection.precomputed_tie_breakers[np.uint64(row + i)]
            later_row = row + i + _LOOKAHEAD
            if order.can_prefetch and later_row < len(selection.precomputed_tie_breakers):
                position = selection.precomputed_edges[np.uint64(2 * later_row + 1)]
                call(order.prefetch_position, order, min(position, selection.n_nodes - 1))
        start, stop = get_tie_class(order, rank - 1)
        front = max(start, front)
        position = front + int(tie_breaker * (stop - front))
        fronts[i], positions[i], drawn[i] = front, position, get_node_at(order, position)
        front += 1
    for i in range(k):  # a separate loop, so that the memory reads of the nodes overlap
        if not try_add_target(selection, drawn[i]):
            if not is_resolved:
                _resolve_swaps(selection, k)
                is_resolved = True
            try_add_target(selection, get_node_at(order, positions[i]))


@inlined
def _select_one_target(sampler: RankSampler, selection: TargetSelection) -> bool:
    order, n_skipped, n_rejections = sampler.order, 0, 0
    while True:
        call(sampler.draw_ranks, sampler, selection, 1, n_skipped)
        start, stop = get_tie_class(order, selection.ranks[0] - 1)
        position = start + int(draw_uniform(selection.stream) * (stop - start))
        if try_add_target(selection, get_node_at(order, position)):
            return True
        n_rejections += 1
        if n_rejections == MAX_REJECTIONS:
            n_skipped = call(sampler.search.find, sampler.search, selection)
            if n_skipped == selection.n_nodes:
                return False


@method
def _draw_targets(sampler: RankSampler, selection: TargetSelection, k: int) -> None:
    stop_count = selection.target_count + k
    if k > 1 or selection.precomputed_row >= 0:
        _select_from_one_view(sampler, selection, k)
    while selection.target_count < stop_count and _select_one_target(sampler, selection):
        pass
