"""Compiled kernels that draw a new node's targets, append its edges and update the indexes."""

import numpy as np

from rankgrowth.growth.indexes.registry import CurrentBatch, notify_indexes
from rankgrowth.growth.samplers.target_selection import (
    TargetSampler,
    TargetSelection,
    exclude_node,
    select_targets,
    start_stream,
    try_add_target,
)
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import Int32s, Int64s, method

_MAX_OWNER = 2**31 - 1


class GrowthState(CurrentBatch):
    """A graph whose next node is `source`. `input_nodes` and `out_degrees` are kernel arguments.

    Each new node adds `candidate_increment` to `n_nodes`: 1, or 0 in a two-mode graph.

    All draws of one source use one random stream. `counter` is the stream's position after the last
    draw of `last_drawing_source`.
    """

    source: int
    candidate_increment: int
    key: np.uint64
    selection: TargetSelection
    fallback_sampler: TargetSampler
    input_nodes: Int32s
    out_degrees: Int64s
    last_drawing_source: int
    counter: np.uint64


@inlined
def _begin_selection(state: GrowthState, precomputed_row: int) -> TargetSelection:
    """Reset the selection for the next source, with no node excluded."""
    selection = state.selection
    selection.source, selection.n_nodes = state.source, state.n_nodes
    selection.target_count, selection.precomputed_row = 0, precomputed_row
    if selection.owner == _MAX_OWNER:
        selection.owner = 0
        for slot in range(len(selection.excluded)):
            selection.excluded[slot] = 0
    selection.owner += 1
    selection.min_valid_key = selection.owner << 32
    start_stream(selection, state.key, state.source)
    return selection


@inlined
def _append_edges(state: GrowthState, targets: Int32s, count: int, row: int) -> None:
    for i in range(count):
        state.endpoints[np.uint64(2 * (row + i))] = state.source
        state.endpoints[np.uint64(2 * (row + i) + 1)] = targets[i]
    state.source += 1
    notify_indexes(state, row, row + count, state.n_nodes + state.candidate_increment)


@method
def add_sources(
    state: GrowthState, sampler: TargetSampler, row: int, has_precomputed_ranks: int
) -> int:
    """Add a node for each of `out_degrees`, writing edges from `row` on. Return the next row."""
    for i in range(len(state.out_degrees)):
        selection = _begin_selection(state, row if has_precomputed_ranks else -1)
        select_targets(selection, sampler, state.fallback_sampler, state.out_degrees[i])
        _append_edges(state, selection.targets, selection.target_count, row)
        row += selection.target_count
    return row


@method
def draw_next_targets(
    state: GrowthState,
    sampler: TargetSampler,
    k: int,
    n_linked: int,
    n_inputs: int,
    precomputed_row: int,
) -> int:
    """Select k targets outside `input_nodes`, whose first `n_linked` are existing targets.

    Return ``start << 32 | stop`` of the new targets, or -1 if an input node is invalid.
    """
    selection = _begin_selection(state, precomputed_row)
    if state.last_drawing_source == state.source:
        selection.stream[0] = state.counter
    for i in range(n_inputs):
        node = state.input_nodes[i]
        if node < 0 or (i < n_linked and node >= state.n_nodes):
            return -1
        if i < n_linked:
            try_add_target(selection, node)
        else:
            exclude_node(selection, selection.owner, node)
    start = selection.target_count
    select_targets(selection, sampler, state.fallback_sampler, k)
    state.last_drawing_source, state.counter = state.source, selection.stream[0]
    return start << 32 | selection.target_count


@method
def add_next_source(state: GrowthState, count: int) -> int:
    """Add a node with edges to `input_nodes`. Return -1 if they are not distinct, valid nodes."""
    selection = _begin_selection(state, -1)
    for i in range(count):
        node = state.input_nodes[i]
        if not (0 <= node < state.n_nodes and try_add_target(selection, node)):
            return -1
    _append_edges(state, state.input_nodes, count, 0)
    return 0
