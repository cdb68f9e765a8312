"""Read adjacency matrices, with or without labels. A nonzero entry (i, j) is an edge i -> j."""

import itertools
import re
from typing import NamedTuple

import numpy as np

from rankgrowth.graphstore.files.bipartite import build_two_mode_graph
from rankgrowth.graphstore.files.field_types import (
    TOTAL_PATTERN,
    are_entries,
    are_numbers,
    are_sequential,
    are_sparse,
)
from rankgrowth.graphstore.files.tables import hints
from rankgrowth.graphstore.files.tables.column_names import iter_endpoint_pairs, normalize_name
from rankgrowth.graphstore.files.tables.near_duplicate_labels import match_labels
from rankgrowth.graphstore.files.tables.options import TableOptions
from rankgrowth.graphstore.files.tables.table import Table, as_text
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.graph_builder import build_from_names, build_from_numbers
from rankgrowth.utils.array_types import Floats

MAX_EDGE_COLUMNS = 4  # source, target, weight, time; may be square by coincidence

_NO_EDGE_SENTINELS = -1, 999, 9999, 99999  # common in distance matrices
_MIN_ZERO_FRACTION = 0.25  # below this, a non-square table may contain node attributes


class _Matrix(NamedTuple):
    entries: Floats
    rows: list[str] | None
    columns: list[str] | None


def read_graph(table: Table, options: TableOptions) -> Graph | None:
    """Read `table` if it is detected or specified as a matrix; otherwise return None."""
    is_explicit = options.format == "matrix"
    if is_explicit and options.keys:
        raise ValueError("columns, time and nonzero cannot be used with format='matrix'")
    if options.two_mode is not None and not (options.format or options.keys):
        is_explicit = 1 in find_sparse_columns(table)  # where an edge list has its targets
    if not is_explicit and (options.format or options.keys or not _could_be_matrix(table)):
        return None
    matrix = _drop_totals(_parse_matrix(table, is_explicit))
    if not (is_explicit or _is_matrix(matrix, table)):
        return None
    entries, rows, columns = matrix
    for labels in rows, columns:
        if labels and (len(set(labels)) < len(labels) or not all(labels)):
            invalid = next(name for i, name in enumerate(labels) if not name or name in labels[:i])
            raise ValueError(f"matrix labels must be unique and non-empty, got {invalid!r}")
        if labels and re.fullmatch(TOTAL_PATTERN, labels[-1], re.IGNORECASE):
            raise ValueError(f"the row or column {labels[-1]!r} appears to be a total; remove it")
    for sentinel in _NO_EDGE_SENTINELS if np.sum(entries == 0) <= len(entries) else ():
        if np.sum(entries == sentinel) > len(entries):
            raise ValueError(f"matrix entry {sentinel} appears to mean no edge; replace it with 0")
    edges = np.argwhere(entries)
    if options.two_mode is not True and _is_one_mode(matrix, options.two_mode is False):
        if rows and columns and set(rows) == set(columns):
            index = {name: i for i, name in enumerate(rows)}
            edges[:, 1] = np.array([index[name] for name in columns])[edges[:, 1]]
        names = columns if rows is None or (are_sequential(rows) and _are_names(columns)) else rows
        return (
            build_from_names(names, edges, directed=True)
            if names
            else build_from_numbers(edges, len(entries))
        )
    if rows and columns and _are_names(rows) and set(rows) & set(columns) and not options.two_mode:
        # Rows and columns share some labels, as in a food web.
        index = {name: i for i, name in enumerate(dict.fromkeys(rows + columns))}
        edges[:, 1] = np.array([index[name] for name in columns])[edges[:, 1]]
        return build_from_names(list(index), edges, directed=True)
    sides = (
        np.array(n or range(size), object)
        for n, size in zip(matrix[1:], entries.shape, strict=True)
    )
    return build_two_mode_graph(next(sides), next(sides), edges)


def find_sparse_columns(table: Table) -> set[int]:
    """Return the leading columns that are sparse or binary, if there are at least two."""
    sparse = {
        i for i in range(min(table.width, 3 * MAX_EDGE_COLUMNS)) if are_sparse(table.get_values(i))
    }
    return sparse if len(sparse) > 1 and table.width > 2 else set()


def find_first_entry_column(table: Table) -> int | None:
    """Return the column where the matrix entries start, or None if too few columns have them."""
    for first in range(1, max(2, min(MAX_EDGE_COLUMNS, table.width - 2))):
        if all(are_entries(row[first:]) for row in table.head):
            is_entry = [are_entries([field]) for field in table.get_values(first - 1)]
            # A previous column of mostly entries has an invalid entry, not labels.
            return first if first == 1 or 2 * sum(is_entry) < len(is_entry) else None
    return None


def _could_be_matrix(table: Table) -> bool:
    is_square = len(table.head) <= table.width + 1
    has_corner = bool(table.header and not table.header[0]) or table.row_labels is not None
    is_wide = table.width + (table.row_labels is not None) > 2
    first = find_first_entry_column(table) if is_wide and (is_square or has_corner) else None
    return first == 1 or any(_is_column_in_header(table, i) for i in range(first or 0))


def _is_column_in_header(table: Table, position: int) -> bool:
    """Return whether all sampled values of column `position` also occur in the header."""
    return {*table.get_values(position)} <= {*(table.header or ())}


def _parse_matrix(table: Table, is_explicit: bool) -> _Matrix:
    """Separate the entries from the row and column labels, which may also be numbers."""
    first = (table.header and table.row_labels is None and find_first_entry_column(table)) or 1
    key = max(
        range(first), key=lambda i: (_is_column_in_header(table, i), len({*table.get_values(i)}), i)
    )
    header, values, rows = table.header, table.get_values(key), table.row_labels
    has_labels = rows is None and (
        first > 1
        or not are_entries(values)
        or bool(
            header
            and (1 < len(header) == table.width - 1 or not header[0] or are_sequential(values))
        )
        or bool(header and len(values) > 1 and values == header[1 : len(values) + 1])
    )
    # A table with numeric row labels is detected as a matrix only if it is square.
    all_rows = is_explicit or not are_numbers(rows or values)
    entries = table.read_matrix(first * has_labels, None if all_rows else table.width + 2)
    if has_labels:
        (chunks,) = table.read_columns([key], 0, all_rows or len(entries) <= table.width)
        rows = [name or "" for name in as_text(chunks).to_pylist()][: len(entries)]
    columns = header[-entries.shape[1] :] if header and len(header) >= entries.shape[1] else None
    if columns or rows or min(entries.shape) < 3:
        return _Matrix(entries, rows, match_labels(columns, rows) if rows and columns else columns)
    for top, left in (1, 1), (1, 0), (0, 1):
        margins = entries[top:, 0] if left else None, entries[0, left:] if top else None
        rows, columns = (None if m is None else [f"{x:.0f}" for x in m] for m in margins)
        axes, inner = [labels for labels in (rows, columns) if labels], entries[top:, left:]
        is_sequential = all(map(are_sequential, axes))
        is_unique = len(set(axes[0])) == len(axes[0]) > 2 and axes[0] == axes[-1]
        is_binary = inner.max() == 1 and np.isin(inner, (0, 1)).all()
        if (is_unique and (is_sequential or is_binary or top != left) and _is_adjacency(inner)) or (
            is_explicit and is_sequential and len(set(entries.shape)) == 2
        ):
            return _Matrix(inner, rows, columns)
    return _Matrix(entries, None, None)


def _drop_totals(matrix: _Matrix) -> _Matrix:
    """Drop a first or last row or column that is the sum of the others, whatever its label."""
    entries, labels = matrix.entries, [matrix.rows, matrix.columns]
    for axis, end in itertools.product((1, 0), (-1, 0)):
        lines, others = np.moveaxis(entries, axis, 0), slice(-1) if end else slice(1, None)
        if len(lines) > 3 and lines.shape[1] > 2:
            is_sum = np.isclose(lines[end], lines[others].sum(0))
            is_sum[-1] |= not lines[end, -1]  # the corner of two margins may be empty
            if is_sum.all() and np.count_nonzero(np.count_nonzero(lines[others], 0) > 1) > 1:
                entries = np.moveaxis(lines[others], 0, axis)
                labels[axis] = (names := labels[axis]) and names[others]
    return _Matrix(entries, *labels)


def _is_matrix(matrix: _Matrix, table: Table) -> bool:
    entries, rows, columns = matrix
    if rows and columns and _are_names(rows) and set(rows) == set(columns):
        return True
    if any(iter_endpoint_pairs(table.names or [])) or entries.shape[1] < 3:
        return False
    if _is_adjacency(entries):
        return True
    is_square = entries.shape[0] == entries.shape[1]
    if is_square and (len(entries) > MAX_EDGE_COLUMNS or not entries.diagonal().any()):
        raise ValueError(
            f"ambiguous square table; {hints.MATRIX}; or {hints.format_columns(table, (0, 1))}"
        )
    has_corner = table.row_labels is not None or bool(table.names and not table.names[0])
    return has_corner and _are_names(rows) and bool(np.mean(entries == 0) >= _MIN_ZERO_FRACTION)


def _is_adjacency(entries: Floats) -> bool:
    """Return whether `entries` is square, and is binary, symmetric or zero on the diagonal."""
    if not entries.shape[0] == entries.shape[1] > 2:
        return False
    n_criteria = int(not entries.diagonal().any()) + np.array_equal(entries, entries.T)
    return n_criteria > (len(entries) <= MAX_EDGE_COLUMNS) or bool(np.isin(entries, (0, 1)).all())


def _is_one_mode(matrix: _Matrix, is_explicit: bool) -> bool:
    """Return whether the rows and the columns represent the same nodes."""
    entries, rows, columns = matrix
    if entries.shape[0] != entries.shape[1]:
        if is_explicit:
            raise ValueError(f"a one-mode matrix must be square, got shape {entries.shape}")
        return False
    if is_explicit or not (rows and columns) or set(rows) == set(columns):
        return True
    # R turns the name "1" into "X1" or "V1", and "Jon Snow" into "Jon.Snow".
    pairs = zip(map(normalize_name, rows), map(normalize_name, columns), strict=True)
    if all(column in (row, f"x{row}", f"v{row}") for row, column in pairs):
        return True
    if not entries.diagonal().any() and np.array_equal(entries, entries.T):
        return True
    if _are_names(rows) and set(rows) & set(columns):
        return False
    raise ValueError(
        "the row labels and column labels of the matrix differ; if they are different "
        "nodes, pass --two-mode (two_mode=True), or if they are the same nodes in the same "
        "order, --one-mode (two_mode=False)"
    )


def _are_names(labels: list[str] | None) -> bool:
    """Return whether `labels` are names, rather than indices such as 1, X1 or V1."""
    return bool(labels) and not are_numbers([name.lstrip("XV") for name in labels or ()])
