"""Matrix Market coordinate files. Each nonzero entry (i, j) is an edge from i to j."""

import logging
import re
from dataclasses import replace
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from rankgrowth.graphstore.files.arrow_conversion import to_numpy
from rankgrowth.graphstore.files.bipartite import build_two_mode_graph
from rankgrowth.graphstore.files.delimited import DelimitedRegion, make_numeric_region
from rankgrowth.graphstore.files.format_detection import match_signature
from rankgrowth.graphstore.files.limits import check_declared_nodes
from rankgrowth.graphstore.files.text import (
    check_count,
    check_line_lengths,
    format_excerpt,
    iter_lines,
    make_line_error,
)
from rankgrowth.graphstore.files.text_writer import warn_data_loss, write_rows
from rankgrowth.graphstore.graph import Graph, is_consecutive_range, record_sides, resolve_mode
from rankgrowth.graphstore.graph_builder import build_from_numbers
from rankgrowth.graphstore.protocols import Readable, is_directed
from rankgrowth.graphstore.timestamps import has_explicit_times

_QUALIFIERS_PATTERN = re.compile(
    rb"\s+matrix\s+coordinate\s+(pattern|integer|real|double|complex)"
    rb"\s+(general|symmetric|skew-symmetric|hermitian)\b",
    re.IGNORECASE,
)
_SIZE_LINE_PATTERN = re.compile(rb"\s*(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})\s*")
_FIELD_COUNT_BY_TYPE = {b"pattern": 2, b"complex": 4}
_ZERO_PATTERN = r"^[-+]?(0+[.,]?0*|[.,]0+)([eEdD][-+]?\d+)?$"  # Fortran writes its exponent with D


def read(text: bytes, two_mode: bool | None = None) -> Graph:
    """Parse a coordinate matrix. A non-square matrix is read as a bipartite graph."""
    check_line_lengths(text)
    if not (banner := match_signature("mtx", text)):
        raise make_line_error(
            text, 0, "no %%MatrixMarket banner; for an edge list, pass --format edgelist"
        )
    if not (qualifiers := _QUALIFIERS_PATTERN.match(text, banner.end())):
        header = format_excerpt(text, banner.end())
        raise make_line_error(
            text, banner.end(), f"only coordinate matrices are supported, not {header}"
        )
    data_lines = (line for line in iter_lines(text) if line[1].strip()[:1] not in (b"", b"%"))
    start, line, stop = next(data_lines, (len(text), b"", 0))
    if not (sizes := _SIZE_LINE_PATTERN.fullmatch(line)):
        raise make_line_error(
            text, start, f"expected 'rows columns entries', got {format_excerpt(text, start)}"
        )
    n_nodes, n_columns, n_entries = map(int, sizes.groups())
    is_square = n_nodes == n_columns
    check_declared_nodes(n_nodes if is_square else n_nodes + n_columns)
    field_count = _FIELD_COUNT_BY_TYPE.get(qualifiers[1].lower(), 3)
    table = make_numeric_region(text, stop, len(text), field_count)
    rows = table.read_node_numbers(max(n_nodes, n_columns))
    check_count("entries", n_entries, len(rows))
    if field_count > 2 and len(rows) and (is_zero := _find_zeros(table)).any():
        logging.getLogger(__name__).info(f"Entries of 0, which are not edges: {is_zero.sum():,}")
        rows = rows[~is_zero]
    if two_mode or not is_square:
        if len(rows) and (rows.max(axis=0) >= (n_nodes, n_columns)).any():
            raise ValueError(f"entry index out of range for a {n_nodes} x {n_columns} matrix")
        return build_two_mode_graph(np.arange(n_nodes) + 1, np.arange(n_columns) + 1, rows)
    directed = qualifiers[2].lower() == b"general"
    # Lower-triangle entries have the larger index first, but side 0 has the smaller indices.
    sides = (
        None if directed else resolve_mode(Graph.from_validated(rows[:, ::-1], n_nodes)).target_side
    )
    graph = build_from_numbers(rows, n_nodes, labels=np.arange(1, n_nodes + 1), directed=directed)
    return graph if sides is None else record_sides(graph, sides)


def _find_zeros(table: DelimitedRegion) -> NDArray[np.bool_]:
    """Return a mask of the entries equal to 0. For complex entries, both parts must be 0."""
    is_zero = []
    for chunks in replace(table, columns=tuple(range(2, table.width)), n_ids=0).read_columns():
        fields = pa.chunked_array([chunk.cast(pa.string()) for chunk in chunks])
        matches = compute.match_substring_regex(fields, _ZERO_PATTERN)
        is_zero.append(to_numpy(matches.cast(pa.int8())))
    return np.all(is_zero, axis=0)


def write(graph: Readable, file: IO[bytes]) -> None:
    if not is_consecutive_range(graph.labels, first=1):
        warn_data_loss("Matrix Market cannot hold node labels other than 1..n")
    if has_explicit_times(graph) or graph.attributes:
        warn_data_loss("Matrix Market cannot hold edge times or node attributes")
    edges, n_nodes, symmetry = graph.edges(), graph.n_nodes, "general"
    if not is_directed(graph):  # the format stores the lower triangle
        edges, symmetry = np.sort(edges)[:, ::-1], "symmetric"
    banner = f"%%MatrixMarket matrix coordinate pattern {symmetry}"
    file.write(f"{banner}\n{n_nodes} {n_nodes} {len(edges)}\n".encode())
    write_rows(file, ("", " ", "\n"), edges + 1)
