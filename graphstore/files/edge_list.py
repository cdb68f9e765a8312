"""Read text tables, including the comment headers of SNAP, KONECT and Network Repository."""

import logging
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.files.bipartite import build_two_mode_graph, split_sides
from rankgrowth.graphstore.files.dates import parse_times
from rankgrowth.graphstore.files.limits import check_declared_nodes
from rankgrowth.graphstore.files.tables import (
    adjacency_lists,
    header_detection,
    matrices,
    row_validation,
)
from rankgrowth.graphstore.files.tables.edges import EdgeRows, read_edge_rows
from rankgrowth.graphstore.files.tables.near_duplicate_labels import check_near_duplicates
from rankgrowth.graphstore.files.tables.options import TableOptions
from rankgrowth.graphstore.files.tables.table import add_preview_to_errors
from rankgrowth.graphstore.files.tables.text_table import TextTable
from rankgrowth.graphstore.files.text import check_count, check_line_lengths
from rankgrowth.graphstore.files.text_writer import unescape_formula_labels
from rankgrowth.graphstore.graph import Graph, replace_fields
from rankgrowth.graphstore.graph_builder import build_from_numbers
from rankgrowth.graphstore.timestamps import REMOVAL_COUNT, Times
from rankgrowth.utils.array_types import Ints

_COMMENTS = re.compile(rb"(?:\s*+[#%][^\r\n]*+)*+\s*+")
_SNAP_COUNTS = re.compile(rb"# ?Nodes:\s*(\d{1,18})\s+Edges:\s*(\d{1,18})\b", re.IGNORECASE)
_SNAP_HEADER = re.compile(rb"# ?FromNodeId\s+ToNodeId")
_SNAP_UNDIRECTED = re.compile(rb"\s*# Undirected graph")
_KONECT_HEADER = re.compile(
    rb"\s*% *(?P<kind>sym|asym|bip)\b(?P<weights>.*)"
    rb"(?:\s+% *(?P<rows>\d{1,18}) +(?P<left>\d{1,18}) +(?P<right>\d{1,18})\b)?"
)
_GEPHI_HEADER = ["Source", "Target", "Type"]
_KONECT_SIGN_COLUMN, _KONECT_TIME_COLUMN = 2, 3
_MIN_UNIX_TIME = 10**8


def declares_nodes(text: bytes) -> bool:
    """Return whether the leading comments declare a node count."""
    konect = _KONECT_HEADER.match(_get_leading_comments(text))
    return bool(_SNAP_COUNTS.search(_get_leading_comments(text)) or (konect and konect["rows"]))


def _get_leading_comments(text: bytes) -> bytes:
    comments = _COMMENTS.match(text)
    assert comments
    return comments[0].replace(b"\r", b"\n")


def read(text: bytes, options: TableOptions, prefer_first: bool = False) -> Graph:
    """Read a graph. `prefer_first` is for file names whose endpoints are usually columns 0, 1."""
    check_line_lengths(text)
    comments = _get_leading_comments(text)
    snap, konect = _SNAP_COUNTS.search(comments), _KONECT_HEADER.match(comments)
    if snap and len(comments) == len(text):
        check_count("edges", int(snap[2]), 0)
        check_declared_nodes(int(snap[1]))
        return Graph.from_validated(np.empty((0, 2), np.int32), int(snap[1]))
    is_standard = bool(konect or _SNAP_HEADER.search(comments))
    # NetworkX starts an adjacency list with comments, and writes no header.
    is_headerless = is_standard or (options.format == "adjlist" and b"#" in comments)
    has_header = False if is_headerless and options.header is None else options.header
    expected_names = [key for key in options.keys if isinstance(key, str)]
    table = header_detection.parse_table(text, options.separator, has_header, expected_names)
    if not table.head:
        raise ValueError("the file contains a header but no edges")
    table.region = replace(table.region, allows_incomplete=bool(options.skip_incomplete))
    with add_preview_to_errors([table.header, *table.head] if table.header else table.head):
        if not is_standard:
            row_validation.check_notation(table)
        if options.format == "adjlist":
            table.region = replace(table.region, start=table.rows[0].start)
            return adjacency_lists.read_graph(table, options)
        if (
            not (is_standard or snap)
            and (matrix := matrices.read_graph(table, options)) is not None
        ):
            return matrix
        edges = _read_validated_rows(
            table, options, konect, is_standard, prefer_first or bool(snap)
        )
    if konect:
        return _build_konect_graph(edges, konect, table, options)
    if snap:
        _check_snap_edges(int(snap[2]), edges.rows)
        first_id = int(edges.labels[-1] == int(snap[1]))
        labels, rows = _add_declared_nodes(edges.labels, edges.rows, int(snap[1]), first_id)
        edges = edges._replace(labels=labels, rows=rows)
    if _SNAP_UNDIRECTED.match(text):
        edges = edges._replace(directed=False)
    return edges.to_graph(options.two_mode)


def _read_validated_rows(
    table: TextTable,
    options: TableOptions,
    konect: re.Match[bytes] | None,
    is_standard: bool,
    prefer_first: bool,
) -> EdgeRows:
    if konect or options.time_columns:  # weight and time fields are optional
        table.include_optional_columns()
    if konect or options.columns is not None:
        table.region = replace(table.region, min_width=2, ragged=True)
    if konect and options.time is None and table.width > _KONECT_TIME_COLUMN:
        options = replace(options, time=_KONECT_TIME_COLUMN)
    is_standard = is_standard or (table.names or [])[:3] == _GEPHI_HEADER
    edges = read_edge_rows(table, options, prefer_first, is_standard)
    if not (options.separator or table.names or is_standard):
        row_validation.check_separator(table)
    if edges.labels.dtype == object:
        if options.columns is None and not is_standard:
            row_validation.check_spurious_nodes(table, edges)
        if not declares_nodes(table.region.text):  # otherwise the node count check detects them
            check_near_duplicates(edges.labels.tolist(), table.region.text)
        return (
            edges._replace(labels=unescape_formula_labels(edges.labels))
            if b"'" in table.region.text
            else edges
        )
    if not (is_standard or table.header) and options.header is None:
        row_validation.check_first_row(table, edges.labels, edges.rows)
    return edges if declares_nodes(table.region.text) else row_validation.drop_terminator(edges)


def _check_snap_edges(declared_count: int, rows: Ints) -> None:
    """Check `declared_count`, which may count rows, or unique directed or undirected edges."""
    if declared_count > len(rows):
        check_count("edges", declared_count, len(rows))
    elif declared_count < len(rows):
        graph = build_from_numbers(rows.copy(), int(rows.max()) + 1)
        n_loops = len(np.unique(rows[rows[:, 0] == rows[:, 1], 0]))
        counts = len(graph.edges()), graph.n_edges
        if declared_count not in counts and declared_count - n_loops not in counts:
            check_count("edges", declared_count, len(rows))


def _add_declared_nodes(
    labels: NDArray[Any], rows: Ints, n_nodes: int, first_id: int
) -> tuple[NDArray[Any], Ints]:
    """Add isolated nodes up to `n_nodes`, if all ids are in the range starting at `first_id`."""
    if len(labels) < n_nodes and labels.dtype != object:
        check_declared_nodes(n_nodes)
        if first_id <= labels[0] and labels[-1] < first_id + n_nodes:
            return np.arange(first_id, first_id + n_nodes), (labels - first_id).astype(np.int32)[
                rows
            ]
    check_count("nodes", n_nodes, len(labels))
    return labels, rows


def _build_konect_graph(
    edges: EdgeRows, konect: re.Match[bytes], table: TextTable, options: TableOptions
) -> Graph:
    labels, rows, times = edges.labels, edges.rows, edges.times
    if konect["rows"]:
        check_count("edges", int(konect["rows"]), len(rows))
    if (
        times is not None
        and (times == 0).any()
        and 0 < (times > _MIN_UNIX_TIME).sum() == (times > 0).sum()
    ):
        times = np.where(times == 0, np.nan, times)  # KONECT's sentinel for an unknown time
    sides = split_sides(labels, rows) if konect["kind"] == b"bip" else [(labels, rows)]
    if konect["rows"]:
        counts = int(konect["left"]), int(konect["right"])
        sides = [
            _add_declared_nodes(*side, n, first_id=1)
            for side, n in zip(sides, counts, strict=False)
        ]
    rows = sides[0][1] if len(sides) == 1 else np.column_stack([side[1] for side in sides])
    has_signs = re.search(rb"signed|(?<!un)weighted", konect["weights"])
    edges = edges._replace(labels=sides[0][0], rows=rows, times=times)
    removal_count = 0
    if table.width > _KONECT_SIGN_COLUMN and not has_signs and b"-1" in table.region.text:
        signs, *row_times = map(parse_times, table.read_columns(range(2, min(table.width, 4)), 0))
        is_edge = signs != -1
        if not options.additions_only and (removal_count := int((~is_edge).sum())):
            is_edge &= ~_find_removed_rows(
                rows, signs, row_times, symmetric=konect["kind"] == b"sym"
            )
            # Drop the times: the remaining edges are not the full history, even when exported.
            edges = edges._replace(times=None)
        edges = edges._replace(
            is_edge=is_edge if edges.is_edge is None else is_edge & edges.is_edge
        )
    if len(sides) == 2:
        graph = build_two_mode_graph(sides[0][0], sides[1][0], *edges.select_edges(rows))
        graph.read_notes = edges.notes
    else:
        graph = edges._replace(directed=konect["kind"] != b"sym").to_graph(options.two_mode)
    if not removal_count or times is None:
        return graph
    return replace_fields(graph, metadata={**graph.metadata, REMOVAL_COUNT: removal_count})


def _find_removed_rows(
    rows: Ints, signs: NDArray[Any], times: list[Times], symmetric: bool
) -> NDArray[np.bool_]:
    """Return a mask of the rows of every edge whose latest row has sign -1."""
    pairs = np.sort(rows) if symmetric else rows
    keys = pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1]
    order = np.lexsort((*times, keys))
    last = order[np.append(keys[order][1:] != keys[order][:-1], True)]
    removed = keys[last[signs[last] == -1]]
    logging.getLogger(__name__).info(f"Skipped {len(removed):,} edges removed by rows of -1")
    return np.isin(keys, removed)
