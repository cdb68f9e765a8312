"""A logit's exact weights, totals and draws, without a visit to every node.

A sum tree has each node's weight by its own terms, and scales each group of equal attributes for
the current source. The source's neighbourhood is the *local* set: its nodes get their full weights,
and their leaves are masked. If the weights leave the range of a float, all nodes become local.
"""

import math
from collections.abc import Mapping

import numpy as np

from rankgrowth.growth.indexes import event_index
from rankgrowth.growth.indexes.event_index import IN, OUT, get_edge_value, get_list_range
from rankgrowth.growth.indexes.registry import Capacity, EdgeBatch, GraphIndex
from rankgrowth.growth.samplers import logit_features, sum_tree
from rankgrowth.growth.samplers.logit_features import (
    ATTRIBUTE_TERMS,
    FIRST_NEIGHBOURHOOD_TERMS,
    FIRST_PATH,
    IS_EXCLUDED,
    IS_PENDING,
    PATH_WIDTH,
    TARGET_TERMS,
    VISIT,
    AttributeGetter,
    Features,
    compute_factors,
    get_term,
)
from rankgrowth.growth.samplers.splitmix64 import Stream, draw_uniform
from rankgrowth.growth.samplers.sum_tree import SumTree
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.intrinsics import prefetch
from rankgrowth.utils.jit import inlined, subroutine
from rankgrowth.utils.structs import Int32s, Int64s, Method, call, get_entry_point, method

_MIN_TOTAL, _MAX_TOTAL = 1e-200, 1e200
_MIN_UNMASKED_FRACTION = 1e-6  # of the tree's total, below which a subtraction loses precision
_MAX_SHIFT_DRIFT = 200
_NO_LIMIT = 2**31
_PREFETCH_DISTANCE = _REFRESHES_PER_EVENT = 8


class LogitWeights(GraphIndex):
    """The weights for the source of the last `begin_source`.

    Local nodes have the slots 1 to `local_count`. A weight is ``exp(log weight - shift)``, with
    `local_shift` once the set `is_expanded` to all nodes. `local_total` is that of the last
    `sum_weights`, and `masked_total` is the part of the tree's total that belongs to local nodes.

    With a `staleness` above 0, volatile terms are recomputed only when the events have grown by
    that fraction. The weights are then only a proposal distribution.
    """

    # Calls through pointers, so that numba does not compile these again inside each caller.
    begin_source: Method
    add_target: Method
    sum_weights: Method
    log_total: float
    features: Features
    coefficients: Floats
    tree: SumTree
    node_logs: Floats
    shift: float
    staleness: float
    next_refresh: int
    event_count: int  # at the last refresh
    group_logs: Floats
    group_members: Int64s  # one of each group
    has_sparse_groups: int
    scaled_group: int
    local_count: int
    local_nodes: Int32s
    local_logs: Floats
    local_weights: Floats
    masked_weights: Floats
    cumulative_weights: Floats
    local_total: float
    masked_total: float
    local_shift: float
    is_expanded: int
    pending: Int32s
    pending_count: int
    visit_count: int
    output_logs: Floats
    # A sampler's selection, and how many of its targets and of the local nodes it has processed.
    owner: int
    applied_count: int
    checked_count: int

    def __init__(
        self,
        coefficients: Mapping[str, float],
        capacity: Capacity,
        older_counts: Ints,
        directed: bool,
        get_attribute: AttributeGetter,
    ) -> None:
        slot_count = capacity.n_nodes + 1
        super().__init__(
            update=_add_events,
            begin_source=_begin_source,
            add_target=_add_target,
            sum_weights=_sum_weights,
            features=Features(list(coefficients), capacity, older_counts, directed),
            coefficients=np.array(list(coefficients.values()), np.float64),
            node_logs=np.zeros(capacity.n_nodes),
            local_nodes=np.empty(slot_count, np.int32),
            pending=np.empty(slot_count, np.int32),
        )
        self.local_logs, self.local_weights, self.masked_weights = np.empty((3, slot_count))
        self.cumulative_weights = np.zeros(slot_count)
        self.load_attributes(get_attribute)

    def load_attributes(self, get_attribute: AttributeGetter) -> None:
        groups, self.has_sparse_groups = self.features.load_attributes(get_attribute)
        self.tree, self.group_logs = SumTree(groups), np.zeros(groups.max() + 1)
        self.group_members = np.unique(groups, return_index=True)[1]
        self.next_refresh, self.scaled_group = 0, -1

    def compute_logs(self, source: int) -> Floats:
        """Return the log weight of each candidate, with only `source` itself excluded."""
        self.output_logs = np.empty(self.features.graph.n_nodes)
        get_entry_point(_fill_output_logs)(self, int(source))
        return np.asarray(self.output_logs)


@inlined
def _sum_terms(weights: LogitWeights, scope: int, node: int) -> float:
    features, total = weights.features, 0.0
    compute_factors(features, scope, node)
    for i in range(features.term_offsets[scope], features.term_offsets[scope + 1]):
        term = features.scope_terms[np.uint64(i)]
        total += weights.coefficients[np.uint64(term)] * get_term(features, term)
    return total


@inlined
def _get_group(weights: LogitWeights, node: int) -> np.uint64:
    """Avoid a cache miss if there is only one group."""
    return np.uint64(weights.tree.groups[np.uint64(node)] if len(weights.group_logs) > 1 else 0)


@inlined
def _get_base_log(weights: LogitWeights, node: int) -> float:
    return float(weights.node_logs[np.uint64(node)] + weights.group_logs[_get_group(weights, node)])


@inlined
def get_log_weight(weights: LogitWeights, node: int) -> float:
    """Return the log weight as of the last `sum_weights`, or -inf for an excluded node."""
    slot = weights.features.slots[np.uint64(node)]
    return float(weights.local_logs[np.uint64(slot)]) if slot else _get_base_log(weights, node)


@inlined
def _get_pending_row(weights: LogitWeights, node: int) -> int:
    """Make `node` local, mark it for evaluation, and return the offset of its row."""
    features = weights.features
    slot: int = features.slots[np.uint64(node)]
    if not slot:
        slot = weights.local_count = weights.local_count + 1
        features.slots[np.uint64(node)], weights.local_nodes[np.uint64(slot)] = slot, node
        root = np.uint64(weights.tree.group_roots[_get_group(weights, node)])
        leaf = math.exp(weights.node_logs[np.uint64(node)] - weights.shift)
        weights.masked_weights[np.uint64(slot)] = leaf * weights.tree.scales[root]
        for i in range(slot * features.row_width, (slot + 1) * features.row_width):
            features.rows[np.uint64(i)] = 0
    rows, offset = features.rows, slot * features.row_width
    if not rows[np.uint64(offset + IS_PENDING)]:
        rows[np.uint64(offset + IS_PENDING)] = 1
        weights.pending[np.uint64(weights.pending_count)] = slot
        weights.pending_count += 1
    return offset


@inlined
def add_to_row(weights: LogitWeights, node: int, column: int, amount: int) -> int:
    """Add `amount` to a column of the row of `node`, and return the new value."""
    offset = np.uint64(_get_pending_row(weights, node) + column)
    weights.features.rows[offset] += amount
    return int(weights.features.rows[offset])


@inlined
def exclude_local(weights: LogitWeights, node: int) -> None:
    add_to_row(weights, node, IS_EXCLUDED, 1)


@subroutine
def _count_last_hop(weights: LogitWeights, node: int, path: int, hop: int, amount: int) -> None:
    features, graph, paths = weights.features, weights.features.graph, weights.features.paths
    weights.visit_count += 1
    for direction in range(OUT, IN + 1):
        if paths[PATH_WIDTH * path + hop] & direction:
            start, stop = get_list_range(graph, node, direction, paths[PATH_WIDTH * path])
            for entry in range(start, stop):
                ahead = graph.entries[np.uint64(2 * min(entry + _PREFETCH_DISTANCE, stop - 1))]
                prefetch(features.slots, ahead)
                prefetch(weights.node_logs, ahead)
                target = graph.entries[np.uint64(2 * entry)]
                if target < graph.n_nodes:  # a mutual pair is in both lists, and counts once
                    offset = _get_pending_row(weights, target)
                    is_new = features.rows[np.uint64(offset + VISIT)] != weights.visit_count
                    features.rows[np.uint64(offset + VISIT)] = weights.visit_count
                    features.rows[np.uint64(offset + FIRST_PATH + 2 * path)] += amount * is_new


@subroutine
def _count_paths(weights: LogitWeights, neighbour: int, path: int, amount: int) -> None:
    """Add or remove the paths through an edge of the source, unless another edge has them."""
    features = weights.features
    graph, paths = features.graph, features.paths[PATH_WIDTH * path :]
    if add_to_row(weights, neighbour, FIRST_PATH + 2 * path + 1, amount) != (amount > 0):
        return
    if not paths[3]:
        _count_last_hop(weights, neighbour, path, 2, amount)
        return
    for direction in range(OUT, IN + 1):
        if paths[2] & direction:
            start, stop = get_list_range(graph, neighbour, direction, paths[0])
            for entry in range(start, stop):
                if graph.entries[2 * entry] != features.source:
                    peer = graph.entries[2 * entry]
                    _count_last_hop(weights, peer, path, 3, amount)


@method
def _add_target(weights: LogitWeights, node: int, amount: int) -> None:
    add_to_row(weights, node, IS_EXCLUDED, amount)
    for path in range(len(weights.features.paths) // PATH_WIDTH):
        _count_paths(weights, node, path, amount)


@inlined
def _clear_local_set(weights: LogitWeights) -> None:
    for slot in range(1, weights.local_count + 1):
        node = weights.local_nodes[np.uint64(slot)]
        weights.features.slots[np.uint64(node)] = 0
        if weights.masked_weights[np.uint64(slot)] == 0:
            weight = math.exp(weights.node_logs[node] - weights.shift)
            sum_tree.set_weight(weights.tree, node, weight)
    weights.local_count = weights.pending_count = weights.is_expanded = weights.visit_count = 0
    weights.features.source = -1


@method
def _add_events(weights: LogitWeights, batch: EdgeBatch) -> None:
    weights.features.source = -1
    call(weights.features.graph.update, weights.features.graph, batch)


@inlined
def _refresh_nodes(weights: LogitWeights) -> None:
    graph, tree = weights.features.graph, weights.tree
    skipped_count, weights.event_count = graph.event_count - weights.event_count, graph.event_count
    if _REFRESHES_PER_EVENT * skipped_count > graph.n_nodes + len(tree.scales) // 32:
        weights.next_refresh = 0
    event_index.expire_windows(graph)
    event_index.advance_timers(graph, weights.next_refresh != 0)
    for i in range(graph.changed_count):
        node = graph.changed[i]
        graph.nodes[node * graph.width + event_index.IS_CHANGED] = 0
        if node < graph.n_nodes and weights.next_refresh:
            weights.node_logs[node] = _sum_terms(weights, TARGET_TERMS, node)
            sum_tree.set_weight(tree, node, math.exp(weights.node_logs[node] - weights.shift))
            # An expansion changes the order of a draw, and a resumed run would not repeat it.
            if weights.node_logs[node] > weights.shift + _MAX_SHIFT_DRIFT:
                weights.next_refresh = 0
    graph.changed_count = 0
    if graph.event_count + graph.n_nodes >= weights.next_refresh:
        shift, size = -np.inf, graph.event_count + graph.n_nodes
        for node in range(graph.n_nodes):
            weights.node_logs[node] = _sum_terms(weights, TARGET_TERMS, node)
            shift = max(shift, weights.node_logs[node])
        for node in range(graph.n_nodes):
            tree.sums[tree.leaves[node]] = math.exp(weights.node_logs[node] - shift)
        sum_tree.update_all(tree)
        weights.shift, weights.next_refresh = shift, int(size * (1 + weights.staleness)) + 1
        if not weights.features.is_volatile:
            weights.next_refresh = 1 << 62


@inlined
def _scale_group(weights: LogitWeights, group: int) -> bool:
    """Set the group's scale for the current source. Return whether it changed."""
    log = _sum_terms(weights, ATTRIBUTE_TERMS, weights.group_members[group])
    is_changed = log != weights.group_logs[group]
    weights.group_logs[group] = log
    weights.tree.scales[weights.tree.group_roots[group]] = math.exp(log)
    return bool(is_changed)


@inlined
def _scale_groups(weights: LogitWeights) -> None:
    """Under `same` alone, only the groups of this source and of the previous one change."""
    features, tree, previous = weights.features, weights.tree, weights.scaled_group
    group, group_count = tree.groups[features.source], len(weights.group_logs)
    if group == previous or features.is_dense:
        return
    weights.scaled_group = group
    is_sparse = weights.has_sparse_groups != 0 and previous >= 0
    for column in range(features.attribute_width if is_sparse else 0):
        for node in features.source, weights.group_members[previous]:
            is_sparse &= not math.isnan(
                features.attributes[node * features.attribute_width + column]
            )
    is_bulk = not is_sparse and 16 * group_count > len(tree.scales)
    for i in range(2 if is_sparse else group_count):
        each = (previous if i else group) if is_sparse else i
        if _scale_group(weights, each) and not is_bulk:
            sum_tree.update_path(tree, tree.group_roots[each])
    if is_bulk:
        sum_tree.update_all(tree)


@inlined
def _add_direct_edge(weights: LogitWeights, entry: int, is_reciprocal: bool) -> None:
    graph, source = weights.features.graph, weights.features.source
    node = graph.entries[2 * entry]
    column = logit_features.RECIPROCAL_COUNT if is_reciprocal else logit_features.REPEAT_COUNT
    add_to_row(weights, node, column, get_edge_value(graph, entry, event_index.EVENT_COUNT))
    rows = weights.features.rows[weights.features.slots[node] * weights.features.row_width :]
    rows[column + 1] = (
        graph.event_count + 1 - get_edge_value(graph, entry, event_index.LAST_POSITION)
    )
    if is_reciprocal:
        rows[logit_features.RECIPROCAL] = 1
    if not graph.is_symmetric:
        count = event_index.get_node_value(graph, source, event_index.SENT_COUNT + is_reciprocal)
        position = get_edge_value(graph, entry, event_index.SOURCE_POSITION + is_reciprocal)
        rows[column + 2] = count + 1 - position
        rows[logit_features.LATEST_TARGET] = rows[logit_features.REPEAT_LAG] == 1


@method
def _begin_source(weights: LogitWeights, source: int, excludes_targets: int) -> None:
    features, graph = weights.features, weights.features.graph
    _clear_local_set(weights)
    _refresh_nodes(weights)
    features.source = source
    _scale_groups(weights)
    if source < graph.n_nodes:
        exclude_local(weights, source)
    for direction in range(OUT, IN + 1):
        is_reciprocal = direction == IN
        is_excluded = excludes_targets and not is_reciprocal
        is_read = features.direct_directions & (IN if is_reciprocal else OUT)
        start, stop = get_list_range(graph, source, direction, _NO_LIMIT)
        for entry in range(start, stop if is_excluded or is_read else start):
            if is_excluded:
                exclude_local(weights, graph.entries[2 * entry])
            else:
                _add_direct_edge(weights, entry, is_reciprocal)
        for path in range(len(features.paths) // PATH_WIDTH):
            if features.paths[PATH_WIDTH * path + 1] & direction:
                limit = features.paths[PATH_WIDTH * path + 4]
                start, stop = get_list_range(graph, source, direction, limit)
                for entry in range(start, stop):
                    _count_paths(weights, graph.entries[2 * entry], path, 1)


@inlined
def _evaluate_pending(weights: LogitWeights) -> None:
    features = weights.features
    for i in range(weights.pending_count):
        slot = np.uint64(weights.pending[np.uint64(i)])
        node, offset = weights.local_nodes[slot], np.int64(slot) * features.row_width
        ahead = weights.pending[np.uint64(min(i + _PREFETCH_DISTANCE, weights.pending_count - 1))]
        prefetch(features.graph.nodes, weights.local_nodes[ahead] * features.graph.width)
        features.rows[np.uint64(offset + IS_PENDING)], log = 0, -np.inf
        if not features.rows[np.uint64(offset + IS_EXCLUDED)]:
            log, columns = _get_base_log(weights, node), features.neighbourhood_columns
            for j in range(len(columns)):
                if features.rows[np.uint64(offset + columns[np.uint64(j)])]:
                    log += _sum_terms(weights, FIRST_NEIGHBOURHOOD_TERMS + j, node)
            if features.is_dense:
                log += _sum_terms(weights, ATTRIBUTE_TERMS, node)
        weights.local_logs[slot], weights.local_weights[slot] = log, math.exp(log - weights.shift)
    weights.pending_count = 0


@inlined
def _remove_leaf(weights: LogitWeights, slot: int) -> None:
    weights.masked_total -= weights.masked_weights[slot]
    weights.masked_weights[slot] = 0
    sum_tree.set_weight(weights.tree, weights.local_nodes[slot], 0.0)


@method
def _sum_weights(weights: LogitWeights) -> None:
    while True:
        _evaluate_pending(weights)
        stop, total, masked_total = weights.local_count + 1, 0.0, 0.0
        weights.local_shift = -1e300 if weights.is_expanded else weights.shift
        for slot in range(1, stop if weights.is_expanded else 1):
            weights.local_shift = max(weights.local_shift, weights.local_logs[slot])
        for slot in range(1, stop if weights.is_expanded else 1):
            weights.local_weights[slot] = math.exp(weights.local_logs[slot] - weights.local_shift)
        for slot in range(1, stop):
            total += weights.local_weights[np.uint64(slot)]
            masked_total += weights.masked_weights[np.uint64(slot)]
            weights.cumulative_weights[np.uint64(slot)] = total
        weights.local_total, weights.masked_total = total, masked_total
        if weights.is_expanded:
            weights.log_total = weights.local_shift + np.log(total)
            return
        tree_total = weights.tree.sums[1]
        if total + tree_total - masked_total < _MIN_UNMASKED_FRACTION * tree_total:
            for slot in range(1, stop):
                _remove_leaf(weights, slot)
            tree_total, masked_total = weights.tree.sums[1], 0.0
        total += max(tree_total - masked_total, 0.0)
        if _MIN_TOTAL < total < _MAX_TOTAL and not weights.features.is_dense:
            weights.log_total = weights.shift + math.log(total)
            return
        for node in range(weights.features.graph.n_nodes):
            _get_pending_row(weights, node)
        weights.is_expanded, weights.next_refresh = 1, 0  # the next refresh finds a new shift


SLOWEST_METHODS = _begin_source, _sum_weights  # to compile; a replay calls them in this order


@inlined
def begin_source(weights: LogitWeights, source: int, excludes_targets: int) -> None:
    """Compute the neighbourhood of `source`. With `excludes_targets`, exclude its earlier ones."""
    call(weights.begin_source, weights, source, excludes_targets)


@inlined
def add_target(weights: LogitWeights, node: int, amount: int) -> None:
    """Exclude a new target and count the paths through it. An `amount` of -1 reverses that."""
    call(weights.add_target, weights, node, amount)


@inlined
def sum_weights(weights: LogitWeights) -> float:
    """Apply the changes to the local set, and return the log of the total weight."""
    call(weights.sum_weights, weights)
    return weights.log_total


@inlined
def draw_node(weights: LogitWeights, stream: Stream) -> int:
    """Draw a node by the weights of the last `sum_weights`, whose total must be above 0."""
    while True:
        tree_total = 0.0 if weights.is_expanded else weights.tree.sums[1]
        point = draw_uniform(stream) * (weights.local_total + tree_total)
        if point < weights.local_total:
            low, high = 1, weights.local_count
            while low < high:
                middle = (low + high) >> 1
                if weights.cumulative_weights[np.uint64(middle)] > point:
                    high = middle
                else:
                    low = middle + 1
            return int(weights.local_nodes[low])
        if tree_total > 0:
            node = sum_tree.find_item(weights.tree, point - weights.local_total)
            if not weights.features.slots[node]:
                return node
            _remove_leaf(weights, weights.features.slots[node])


@method
def _fill_output_logs(weights: LogitWeights, source: int) -> None:
    begin_source(weights, source, 0)
    sum_weights(weights)
    for node in range(len(weights.output_logs)):
        weights.output_logs[node] = get_log_weight(weights, node)
