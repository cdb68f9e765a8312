"""Read the endpoints, times and direction from a table with one row per edge."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from rankgrowth.graphstore.files.arrow_conversion import to_arrow_text
from rankgrowth.graphstore.files.bipartite import build_two_mode_graph, split_sides
from rankgrowth.graphstore.files.tables import column_names, indicator_column
from rankgrowth.graphstore.files.tables.adjacency_lists import check_targets_are_not_lists
from rankgrowth.graphstore.files.tables.endpoint_detection import detect_endpoints
from rankgrowth.graphstore.files.tables.options import TableOptions
from rankgrowth.graphstore.files.tables.shared_ids import check_one_mode
from rankgrowth.graphstore.files.tables.table import Chunks, Table, as_text, validate_ids
from rankgrowth.graphstore.files.tables.time_columns import parse_time_columns, resolve_time_columns
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.graph_builder import build_from_numbers, factorize_labels
from rankgrowth.graphstore.protocols import ReadNotes
from rankgrowth.graphstore.timestamps import Times
from rankgrowth.utils.array_types import Ints


class EdgeRows(NamedTuple):
    """All rows of an edge table, including self-loops and duplicates."""

    labels: NDArray[Any]
    rows: Ints  # pairs of indices into `labels`
    times: Times | None
    directed: bool
    endpoints: tuple[int, int]  # the columns of the source and the target
    is_edge: NDArray[np.bool_] | None  # row mask; None if every row is an edge
    notes: ReadNotes

    def select_edges(self, rows: Ints) -> tuple[Ints, Times | None]:
        """Filter `rows` and the times by `is_edge`. The nodes of dropped rows stay in `labels`."""
        if self.is_edge is None:
            return rows, self.times
        return rows[self.is_edge], None if self.times is None else self.times[self.is_edge]

    def to_graph(self, two_mode: bool | None) -> Graph:
        labels = self.labels
        if two_mode:
            (left, sources), (right, targets) = split_sides(labels, self.rows)
            graph = build_two_mode_graph(
                left, right, *self.select_edges(np.column_stack([sources, targets]))
            )
        else:
            rows, times = self.select_edges(self.rows)
            graph = build_from_numbers(
                rows, len(labels), labels=labels, times=times, directed=self.directed
            )
        graph.read_notes = self.notes
        return graph


def read_edge_rows(
    table: Table, options: TableOptions, prefer_first: bool = False, assume_first: bool = False
) -> EdgeRows:
    """Read the edges. `prefer_first` favours columns 0 and 1; `assume_first` skips detection."""
    time, candidates = (
        ([], ()) if options.time is None else resolve_time_columns(table, (), options)
    )
    indicator = [] if options.nonzero is None else [table.get_position(options.nonzero)]
    if table.width < 2:
        raise ValueError(f"expected at least 2 columns, got {table.width}; check --separator")
    use_first = assume_first and options.columns is None
    reserved = time + indicator
    endpoints = (0, 1) if use_first else _resolve_endpoints(table, options, reserved, prefer_first)
    if options.time is None:
        time, candidates = resolve_time_columns(table, [*endpoints, *indicator], options)
    direction = _find_direction_column(table)
    undirected = [i for i in direction if table.get_values(i)[0].lower() == "undirected"]
    extra = [*dict.fromkeys(time + indicator + undirected)]
    columns = table.read_columns([*endpoints, *extra], 0 if options.skip_incomplete else 2)
    skipped_rows = 0
    if options.skip_incomplete:
        columns, skipped_rows = _drop_incomplete_rows(table, endpoints, columns)
    chunks = dict(zip(extra, columns[2:], strict=True))

    hint = "; to ignore times, pass --no-time (time=False)" * (options.time is None)
    time_chunks = [chunks[i] for i in time]
    times = parse_time_columns(table, time_chunks, options.date_order, hint) if time else None
    labels, rows = factorize_labels(*columns[:2])
    others = [i for i in range(table.width) if i not in (*endpoints, *extra, *direction)]
    if not indicator and options.columns is None and (table.names or not assume_first):
        indicator_column.check_no_indicator_column(table, endpoints, others, rows)
    if options.two_mode is None and (table.names or not (prefer_first or assume_first)):
        check_one_mode(table, endpoints, labels, rows)
    edge_types = as_text(chunks[undirected[0]]).unique().to_pylist() if undirected else ()
    directed = {str(word).casefold() for word in edge_types} != {"undirected"}
    is_edge = indicator_column.are_nonzero(chunks[indicator[0]]) if indicator else None
    unused = tuple(table.get_name(i) for i in others if table.get_values(i))
    notes = ReadNotes(unused, candidates, skipped_rows)
    return EdgeRows(labels, rows, times, directed, endpoints, is_edge, notes)


def _resolve_endpoints(
    table: Table, options: TableOptions, reserved: list[int], prefer_first: bool
) -> tuple[int, int]:
    if options.columns is not None:
        source, target = map(table.get_position, options.columns)
        if source == target:
            raise ValueError(f"columns must be two different columns, got {options.columns!r}")
        return source, target
    if table.width == 2:  # check first: the list "2,3" also parses as a decimal number
        check_targets_are_not_lists(table, (0, 1))
    endpoints = detect_endpoints(table, reserved, prefer_first or bool(options.two_mode))
    check_targets_are_not_lists(table, endpoints)
    return endpoints


def _drop_incomplete_rows(
    table: Table, endpoints: tuple[int, int], columns: list[Chunks]
) -> tuple[list[Chunks], int]:
    """Filter out the rows that lack a value in one of the first two `columns`, and count them."""
    missing = to_arrow_text(["", *table.find_missing_labels(endpoints)])
    source, target = (compute.is_in(as_text(c).fill_null(""), missing) for c in columns[:2])
    is_complete = compute.invert(compute.or_(source, target))
    arrays = [
        pa.chunked_array(c) if len({chunk.type for chunk in c}) == 1 else as_text(c)
        for c in columns
    ]
    arrays = [array.filter(is_complete) for array in arrays]
    if not len(arrays[0]):
        raise ValueError("every row lacks an endpoint; check --columns (columns=)")
    ids = map(validate_ids, map(table.describe_column, endpoints), arrays, strict=False)
    return [*ids, *(array.chunks for array in arrays[2:])], len(source) - len(arrays[0])


def _find_direction_column(table: Table) -> list[int]:
    """Find Gephi's Type column by its first value. The caller checks the rest."""
    for position, name in enumerate(table.names or ()):
        first = "".join(table.get_values(position)[:1]).lower()
        if column_names.normalize_name(name) == "type" and first in ("directed", "undirected"):
            return [position]
    return []
