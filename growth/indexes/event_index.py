"""Each node's degrees, recent activity and edges in time order, for the terms of a logit."""

from collections.abc import Sequence

import numpy as np

from rankgrowth.graphstore.deduplication import deduplicate_edges
from rankgrowth.growth.indexes.registry import Capacity, EdgeBatch, GraphIndex
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.memory_limits import check_memory
from rankgrowth.utils.structs import Int32s, Int64s, method

OUT, IN = 1, 2
# The columns of a node's row. The counts for each window follow.
IS_CHANGED, OLDER_COUNT, SENT_COUNT, RECEIVED_COUNT, IN_DEGREE, OUT_DEGREE = range(6)
LAST_ACTIVE, LAST_SENT, LAST_RECEIVED, FIRST_WINDOW = range(6, 10)
# The columns of an edge's row.
FIRST_POSITION, LAST_POSITION, EVENT_COUNT, SOURCE_POSITION, TARGET_POSITION = range(5)
_EDGE_WIDTH = 5
_MIN_LIST_CAPACITY = 4
_POWER_COUNT = 31


class EventIndex(GraphIndex):
    """The events so far. An *event* is an edge, or a repeat of one.

    The *position* of an event is the number of events up to the end of its time step, so events of
    one time tie. `changed` lists the nodes whose row or timers changed.

    Attributes
    ----------
    nodes
        A row for each node. `OLDER_COUNT` is the number of candidates that arrived before it.
    edge_numbers
        Each event's edge, numbered by first occurrence. Empty if no event is a repeat.
    above_counts
        For each degree d, the number of nodes with an in-degree above d.
    list_bounds, entries
        A node's list of out-edges or in-edges is a range of (neighbour, edge number) in `entries`.
        Undirected edges are all out-edges. A full list moves to a block of twice the size.
    """

    n_nodes: int
    event_count: int
    edge_count: int
    is_symmetric: int
    omits_edges: int  # whether `edges` and the lists stay empty
    width: int
    nodes: Int32s
    edges: Int32s
    edge_numbers: Int32s
    events: Int32s  # source, target and position, if there are windows or timers
    above_counts: Int32s
    list_bounds: Int64s
    entries: Int32s
    entry_count: int
    windows: Int64s
    window_cursors: Int64s
    timer_columns: Int64s
    timer_cursors: Int64s
    passed_power_count: int
    arrival_order: Int32s
    age_cursors: Int64s
    changed: Int32s
    changed_count: int

    def __init__(
        self,
        capacity: Capacity,
        older_counts: Ints,
        directed: bool,
        windows: Sequence[int],
        timer_columns: Sequence[int],
    ) -> None:
        n_nodes, n_events, _ = capacity
        width = FIRST_WINDOW + len(windows)
        check_memory(
            n_nodes * (4 * width + 150) + 80 * n_events,
            f"a Logit on {n_nodes:,} nodes and {n_events:,} edges",
        )
        nodes = np.zeros((n_nodes, width), np.int32)
        nodes[: len(older_counts), OLDER_COUNT] = older_counts
        event_timers = [column for column in timer_columns if column != OLDER_COUNT]
        super().__init__(
            update=add_events,
            is_symmetric=not directed,
            width=width,
            nodes=nodes.ravel(),
            edges=np.empty(_EDGE_WIDTH * n_events, np.int32),
            edge_numbers=np.empty(0, np.int32),
            events=np.empty(3 * n_events * bool(windows or event_timers), np.int32),
            above_counts=np.zeros(2 * n_nodes + 1, np.int32),
            list_bounds=np.zeros(4 * n_nodes, np.int64),
            entries=np.empty(2 * 4 * 2 * n_events, np.int32),
            windows=np.array(windows, np.int64),
            window_cursors=np.zeros(len(windows), np.int64),
            timer_columns=np.array(event_timers, np.int64),
            timer_cursors=np.zeros(_POWER_COUNT * bool(event_timers), np.int64),
            arrival_order=np.argsort(older_counts, kind="stable").astype(np.int32),
            age_cursors=np.zeros(_POWER_COUNT * (OLDER_COUNT in timer_columns), np.int64),
            changed=np.empty(n_nodes, np.int32),
        )


def number_edges(endpoints: Ints, directed: bool) -> Ints:
    """Number each row's edge by its first occurrence. A self-loop gets -1."""
    pairs = np.array(endpoints if directed else np.sort(endpoints), np.int32, order="C")
    return deduplicate_edges(pairs, int(pairs.max(initial=0)) + 1, return_inverse=True)[1]


def number_events(endpoints: Ints, time_indices: Ints, directed: bool) -> tuple[Ints, Int32s]:
    """Return the rows that count as events, and their `edge_numbers`. Rows must be in time order.

    Self-loops do not count, and an edge counts once at each time.
    """
    numbers = number_edges(endpoints, directed)
    rows = np.flatnonzero(numbers >= 0)
    if (time_indices[1:] == time_indices[:-1]).any():
        keys = time_indices[rows] * np.int64(len(numbers)) + numbers[rows]
        rows = rows[np.sort(np.unique(keys, return_index=True)[1])]
    return rows, numbers[rows].astype(np.int32, copy=False)


@inlined
def get_node_value(index: EventIndex, node: int, column: int) -> int:
    return int(index.nodes[np.uint64(node * index.width + column)])


@inlined
def get_edge_value(index: EventIndex, entry: int, column: int) -> int:
    """Return a column of the edge at `entry` of a list."""
    edge = np.int64(index.entries[np.uint64(2 * entry + 1)])
    return int(index.edges[np.uint64(_EDGE_WIDTH * edge + column)])


@inlined
def get_list_range(index: EventIndex, node: int, direction: int, limit: int) -> tuple[int, int]:
    """Return the entries of the node's last `limit` edges, less those tied with an earlier one."""
    offset = np.uint64(4 * node + 2 * (direction - 1))
    start, stop = index.list_bounds[offset], index.list_bounds[offset + np.uint64(1)]
    if stop - start > limit:
        start = stop - limit
        cutoff = get_edge_value(index, start - 1, FIRST_POSITION)
        while start < stop and get_edge_value(index, start, FIRST_POSITION) == cutoff:
            start += 1
    return start, stop


@inlined
def _mark_changed(index: EventIndex, node: int) -> None:
    offset = np.uint64(node * index.width + IS_CHANGED)
    if not index.nodes[offset]:
        index.nodes[offset], index.changed[np.uint64(index.changed_count)] = 1, node
        index.changed_count += 1


@inlined
def _append_entry(index: EventIndex, node: int, direction: int, neighbour: int, edge: int) -> None:
    offset, entries = 4 * node + 2 * (direction - 1), index.entries
    start, stop = index.list_bounds[offset], index.list_bounds[offset + 1]
    length = stop - start
    if length == 0 or (length >= _MIN_LIST_CAPACITY and length & (length - 1) == 0):
        for i in range(2 * length):
            entries[np.uint64(2 * index.entry_count + i)] = entries[np.uint64(2 * start + i)]
        index.list_bounds[offset], stop = index.entry_count, index.entry_count + length
        index.entry_count += max(2 * length, _MIN_LIST_CAPACITY)
    entries[np.uint64(2 * stop)], entries[np.uint64(2 * stop + 1)] = neighbour, edge
    index.list_bounds[offset + 1] = stop + 1


@inlined
def _count_event(index: EventIndex, source: int, target: int, position: int, is_new: bool) -> None:
    nodes, source_row, target_row = index.nodes, source * index.width, target * index.width
    nodes[source_row + SENT_COUNT] += 1
    nodes[target_row + RECEIVED_COUNT] += 1
    nodes[source_row + LAST_ACTIVE] = nodes[source_row + LAST_SENT] = position
    nodes[target_row + LAST_ACTIVE] = nodes[target_row + LAST_RECEIVED] = position
    index.above_counts[nodes[target_row + IN_DEGREE]] += is_new
    nodes[source_row + OUT_DEGREE] += is_new
    nodes[target_row + IN_DEGREE] += is_new
    for i in range(len(index.windows)):
        nodes[target_row + FIRST_WINDOW + i] += 1


@inlined
def expire_windows(index: EventIndex) -> None:
    """Bring the counts of the windows up to date. `add_events` only adds to them."""
    events = index.events
    for i in range(len(index.windows)):
        cursor, limit = index.window_cursors[i], index.event_count - index.windows[i]
        while cursor < limit and events[3 * cursor + 2] <= limit:
            for end in range(1 - index.is_symmetric, 2):
                index.nodes[events[3 * cursor + end] * index.width + FIRST_WINDOW + i] -= 1
                _mark_changed(index, events[3 * cursor + end])
            cursor += 1
        index.window_cursors[i] = cursor


@inlined
def advance_timers(index: EventIndex, marks_nodes: bool) -> None:
    """Mark the nodes whose timers passed a power of two since the last call."""
    events = index.events
    for i in range(len(index.timer_cursors)):
        cursor, limit = index.timer_cursors[i], index.event_count + 1 - (2 << i)
        if limit < 0:
            break
        if i == index.passed_power_count:  # the nodes without an event all have the position 0
            index.passed_power_count += 1
            for node in range(index.n_nodes):
                _mark_changed(index, node)
        while cursor < limit and events[3 * cursor + 2] <= limit:
            for end in range(2 * marks_nodes):
                node = events[3 * cursor + end]
                for column in index.timer_columns:
                    if get_node_value(index, node, column) == events[3 * cursor + 2]:
                        _mark_changed(index, node)
            cursor += 1
        index.timer_cursors[i] = cursor
    for i in range(len(index.age_cursors)):
        cursor, limit = index.age_cursors[i], index.n_nodes - (2 << i)
        if limit < 0:
            break
        while cursor < index.n_nodes and (
            get_node_value(index, index.arrival_order[cursor], OLDER_COUNT) <= limit
        ):
            _mark_changed(index, index.arrival_order[cursor])
            cursor += 1
        index.age_cursors[i] = cursor


@method
def add_events(index: EventIndex, batch: EdgeBatch) -> None:
    first = index.event_count
    position = index.event_count = first + batch.stop - batch.start
    for event in range(first, position):
        row = batch.start + event - first
        source, target = batch.endpoints[2 * row], batch.endpoints[2 * row + 1]
        if len(index.events):
            index.events[3 * event], index.events[3 * event + 1] = source, target
            index.events[3 * event + 2] = position
        edge = index.edge_numbers[event] if len(index.edge_numbers) else event
        is_new = edge == index.edge_count
        index.edge_count += is_new
        _count_event(index, source, target, position, is_new)
        if index.is_symmetric:
            _count_event(index, target, source, position, is_new)
        _mark_changed(index, source)
        _mark_changed(index, target)
        if index.omits_edges:
            continue
        edges, offset = index.edges, _EDGE_WIDTH * edge
        if is_new:
            edges[offset + FIRST_POSITION], edges[offset + EVENT_COUNT] = position, 0
            _append_entry(index, source, OUT, target, edge)
            _append_entry(index, target, IN - index.is_symmetric, source, edge)
        edges[offset + LAST_POSITION] = position
        edges[offset + EVENT_COUNT] += 1
    for event in range(first, first if index.omits_edges else position):
        edge = index.edge_numbers[event] if len(index.edge_numbers) else event
        for end in range(2):
            node = batch.endpoints[2 * (batch.start + event - first) + end]
            count = get_node_value(index, node, SENT_COUNT + end)
            index.edges[_EDGE_WIDTH * edge + SOURCE_POSITION + end] = count
    for node in range(index.n_nodes, batch.n_nodes):
        _mark_changed(index, node)
    index.n_nodes = batch.n_nodes
