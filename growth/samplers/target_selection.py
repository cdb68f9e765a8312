"""The state of one source's target selection, and the interface of target samplers."""

from typing import Any

import numpy as np

from rankgrowth.growth.samplers.splitmix64 import GOLDEN_GAMMA, Stream, derive_key
from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import Int32s, Int64s, Method, Struct, call

# After MAX_REJECTIONS consecutive rejections, a sampler scans for eligible targets, at a similar
# cost. This bounds rejection sampling when excluded nodes have most of the weight.
MAX_REJECTIONS = 16


class TargetSelection(Struct):
    """The `targets` that `source` has selected so far, from the nodes below `n_nodes`.

    `excluded` is a hash set of ``owner << 32 | node``, for the nodes that cannot be selected.
    Entries below `min_valid_key` count as empty, so increasing it clears the set.

    `lookup_count` counts the calls of `is_allowed`, as a measure of the work spent in scans.

    `precomputed_row` is the first row of this source's precomputed ranks and tie-breakers, or -1.
    The last four fields are scratch space for samplers.
    """

    stream: Stream
    source: int
    n_nodes: int
    targets: Int32s
    target_count: int
    excluded: Int64s
    owner: int
    min_valid_key: int
    lookup_count: int
    precomputed_row: int
    precomputed_edges: Int32s
    precomputed_tie_breakers: Floats
    ranks: Int32s
    fronts: Int32s
    positions: Int32s
    scratch_table: Int64s

    def __init__(self) -> None:
        super().__init__(stream=np.zeros(1, np.uint64), precomputed_row=-1)

    def reserve(self, n_targets: int, n_excluded: int) -> None:
        """Allocate empty buffers for `n_targets` targets and `n_excluded` excluded nodes."""
        self.targets, self.ranks, self.fronts, self.positions = np.empty((4, n_targets), np.int32)
        self.scratch_table = np.empty(4 * n_targets, np.int64)
        # The load factor is below 0.5, and lower if small: a collision is a mispredicted branch.
        self.excluded = np.zeros(max(1024, 2 << int(n_excluded).bit_length()), np.int64)


class TargetSampler(Struct):
    """``draw(sampler, selection, k)`` selects k targets, or fewer if the rule has no more."""

    draw: Method


@inlined
def _find_slot(selection: TargetSelection, key: int) -> Any:
    """Return the slot of `excluded` that contains `key`, or else the empty slot for it."""
    table, mask = selection.excluded, np.uint64(len(selection.excluded) - 1)
    slot = (np.uint64(key) * GOLDEN_GAMMA >> np.uint64(32)) & mask
    while table[slot] >= selection.min_valid_key and table[slot] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@inlined
def exclude_node(selection: TargetSelection, owner: int, node: int) -> bool:
    """Exclude `node` for `owner`. Return False if it was already excluded."""
    key = owner << 32 | node
    slot = _find_slot(selection, key)
    was_allowed = selection.excluded[slot] != key
    selection.excluded[slot] = key
    return bool(was_allowed)


@inlined
def is_allowed(selection: TargetSelection, node: int) -> bool:
    selection.lookup_count += 1
    key = selection.owner << 32 | node
    is_excluded = selection.excluded[_find_slot(selection, key)] == key
    return not is_excluded and node != selection.source


@inlined
def try_add_target(selection: TargetSelection, node: int) -> bool:
    """Add `node` to the targets if it is eligible. Return whether it was added."""
    if node == selection.source or not exclude_node(selection, selection.owner, node):
        return False
    selection.targets[np.uint64(selection.target_count)] = node
    selection.target_count += 1
    return True


@inlined
def start_stream(selection: TargetSelection, key: np.uint64, number: int) -> None:
    """Start the random stream of one new node, or of one source at one time step."""
    selection.stream[0] = derive_key(key + np.uint64(number) * GOLDEN_GAMMA)


@inlined
def select_targets(
    selection: TargetSelection, sampler: TargetSampler, fallback_sampler: TargetSampler, k: int
) -> None:
    """Select k targets, or all eligible nodes. Use `fallback_sampler` if `sampler` has none."""
    stop_count = selection.target_count + min(k, selection.n_nodes)
    while selection.target_count < stop_count:
        call(sampler.draw, sampler, selection, stop_count - selection.target_count)
        previous_count = selection.target_count
        if previous_count < stop_count:
            call(fallback_sampler.draw, fallback_sampler, selection, 1)
            if selection.target_count == previous_count:
                return
