"""Finds the highest-ranked tie class that contains an eligible target."""

import numpy as np

from rankgrowth.growth.indexes.rank_index import RankIndex, get_node_at, get_tie_class
from rankgrowth.growth.indexes.registry import EdgeBatch, IndexRegistry
from rankgrowth.growth.samplers.target_selection import TargetSelection, is_allowed
from rankgrowth.utils.intrinsics import count_leading_zeros
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import Int64s, Method, Struct, call, method

_INVERSE_GOLDEN_RATIO = 0.6180339887
_CHECKPOINT_LENGTH = 5


class EligibleSearch(Struct):
    """``find(search, selection)`` returns that class's start in `order`, or `selection.n_nodes`.

    A source's earlier result, minus the demotions since, is a lower bound for every node that has
    not gained an edge or arrived since. So a source with many edges does not rescan its targets. A
    row of `checkpoints` has `selection.owner`, that result, and the values at that time of
    `current_batch.stop`, `current_batch.n_nodes` and `order.demotion_count`.
    """

    find: Method
    order: RankIndex
    current_batch: EdgeBatch
    checkpoints: Int64s

    def __init__(self, order: RankIndex, registry: IndexRegistry) -> None:
        checkpoints = np.zeros(_CHECKPOINT_LENGTH * registry.source_count, np.int64)
        super().__init__(
            find=_find_eligible_class,
            order=order,
            current_batch=registry.current_batch,
            checkpoints=checkpoints,
        )


@inlined
def has_eligible_node(order: RankIndex, selection: TargetSelection, start: int, stop: int) -> bool:
    """Probe positions `start..stop-1` with a large stride, since excluded nodes form runs."""
    period = 1 << 64 - count_leading_zeros(np.int64(stop - start))
    stride = int(period * _INVERSE_GOLDEN_RATIO) | 1  # odd, so every offset is visited
    for i in range(period):
        position = start + (i * stride & period - 1)
        if position < stop and is_allowed(selection, get_node_at(order, position)):
            return True
    return False


@inlined
def _update_bound(order: RankIndex, selection: TargetSelection, node: int, bound: int) -> int:
    if node < selection.n_nodes and is_allowed(selection, node):
        return min(bound, get_tie_class(order, call(order.get_position, order, node))[0])
    return bound


@method
def _find_eligible_class(search: EligibleSearch, selection: TargetSelection) -> int:
    order, batch, checkpoints = search.order, search.current_batch, search.checkpoints
    row = selection.owner * _CHECKPOINT_LENGTH % len(checkpoints)
    bound = checkpoints[row + 1] - (order.demotion_count - checkpoints[row + 4])
    first_endpoint, first_new_node = 2 * checkpoints[row + 2], checkpoints[row + 3]
    change_count = 2 * batch.stop - first_endpoint + batch.n_nodes - first_new_node
    if checkpoints[row] != selection.owner or bound <= change_count:
        bound = 0
    else:
        for position in range(change_count):  # a match here keeps the checkpoint for later
            if is_allowed(selection, get_node_at(order, position)):
                return get_tie_class(order, position)[0]
        for i in range(first_endpoint, 2 * batch.stop):
            bound = _update_bound(order, selection, batch.endpoints[i], bound)
        for node in range(first_new_node, batch.n_nodes):
            bound = _update_bound(order, selection, node, bound)
    while bound < selection.n_nodes:
        start, stop = get_tie_class(order, bound)
        if start == bound and has_eligible_node(order, selection, start, stop):
            break
        bound = stop
    checkpoints[row], checkpoints[row + 1] = selection.owner, bound
    checkpoints[row + 2] = batch.stop
    checkpoints[row + 3], checkpoints[row + 4] = batch.n_nodes, order.demotion_count
    return int(bound)
