"""Read node tables: one row per node, with its label, optional birth time and attributes."""

import logging
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from rankgrowth.graphstore.attributes import as_list
from rankgrowth.graphstore.files.arrow_conversion import to_arrow_text, to_numpy
from rankgrowth.graphstore.files.dates import parse_times
from rankgrowth.graphstore.files.field_types import (
    TOTAL_PATTERN,
    are_dates,
    are_scalars,
    is_missing,
    is_number,
    parse_number,
)
from rankgrowth.graphstore.files.tables import column_names, header_detection
from rankgrowth.graphstore.files.tables.dataframe_table import DataFrameTable, as_table
from rankgrowth.graphstore.files.tables.near_duplicate_labels import match_labels
from rankgrowth.graphstore.files.tables.number_convention import remove_thousands_separators
from rankgrowth.graphstore.files.tables.options import ColumnKey, TableOptions
from rankgrowth.graphstore.files.tables.table import Chunks, Table, add_preview_to_errors, as_text
from rankgrowth.graphstore.files.tables.text_table import TextTable
from rankgrowth.graphstore.files.tables.time_columns import get_time_columns, parse_time_columns
from rankgrowth.graphstore.files.text import check_line_lengths
from rankgrowth.graphstore.files.text_writer import unescape_formula_labels
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.labels import NO_NODE
from rankgrowth.graphstore.node_table_join import join_node_columns

_KEY_NAME = re.compile("(node|vertex)?(id|name|label|key)|node|vertex")
_PLAIN_NAME = re.compile(r"\w[\w .'\u2019&@/-]*")
_BIRTH_NAMES = ("birth", "time", "date", "datetime", "timestamp")
# Kept as text: codes and phone numbers.
_NON_QUANTITY = re.compile(r"[+0]\d+|\d{16,}|\d+( \d+)+")
_DECIMAL = r"^-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]\d+)?$"
_PADDED_INTEGER = re.compile(r"0*(\d+?)(\.0+)?")


def parse_node_table(text: bytes, graph: Graph, birth: ColumnKey | None) -> Table:
    """Parse a node table. A first row that starts with a number or a label of `graph` is data."""
    check_line_lengths(text)
    expected_names = [birth] if isinstance(birth, str) else []
    table = header_detection.parse_table(text, None, False, expected_names)
    first = table.head[0]
    labels = first if table.header else first[:1]
    is_data = (graph.find_labels(labels) != NO_NODE).any() or is_number(first[0])
    if not is_data or (expected_names and not table.names):
        table = header_detection.parse_table(text, None, True, expected_names)
        key = [name for row in table.head[:1] for name in row[:1] if not first[0]]
        if key and _KEY_NAME.fullmatch(key[0].lower()):  # the first row has group headings
            table = header_detection.parse_table(text, None, True, key)
    table.region = replace(table.region, min_width=1)
    return table


def convert_node_table(source: Any) -> Table:
    """Wrap `source` as a table. Any index but an unnamed RangeIndex becomes the last column."""
    if hasattr(source, "reset_index"):
        frame = source.to_frame() if source.ndim == 1 else source
        name = frame.index.name
        if name not in frame.columns and (name or type(frame.index).__name__ != "RangeIndex"):
            frame = frame.assign(**{str(name or ""): frame.index})
        source = frame.reset_index(drop=True)
    if (table := as_table(source)) is None:
        raise ValueError(f"nodes must be a path or a DataFrame, got {type(source).__name__}")
    return table


def join_node_table(
    graph: Graph, table: Table, birth: ColumnKey | None, options: TableOptions, add_missing: bool
) -> Graph:
    """Return `graph` with the attributes and birth times in `table`."""
    with add_preview_to_errors([table.header, *table.head] if table.header else table.head):
        if not table.head:
            raise ValueError("the node table has no rows")
        position = None if birth is None else table.get_position(birth)
        if birth is None and options.time is None and graph.explicit_times is None:
            position = _find_birth_column(table)
        times = get_time_columns(table, position)
        candidates = [i for i in range(table.width) if i not in times]
        if not candidates:
            raise ValueError("the node table has a birth column but no label column")
        key = _find_key_column(graph, table, candidates)
        names = table.names or [f"column_{i + 1}" for i in range(table.width)]
        others = [i for i in candidates if i != key and (names[i] or not _is_row_index(table, i))]
        if len({names[i] for i in others}) < len(others):
            raise ValueError(f"the node table has duplicate column names: {names}")
        ids, *columns = table.read_columns([key, *times, *others], 1)
        if isinstance(table, TextTable):
            columns = remove_thousands_separators(columns, table.region.separator == ",")
        births = (
            parse_time_columns(table, columns[: len(times)], options.date_order) if times else None
        )
        attributes = {
            names[i] or f"column_{i + 1}": (
                table.series[i] if isinstance(table, DataFrameTable) else _parse_attribute(chunks)
            )
            for i, chunks in zip(others, columns[len(times) :], strict=True)
        }
        labels = _parse_labels(graph, ids)
        if graph.labels.dtype == object and (graph.find_labels(labels) == NO_NODE).any():
            labels = np.array(match_labels([*map(str, labels)], graph.labels), object)
        is_unmatched = graph.find_labels(labels) == NO_NODE
        _check_spurious_rows(graph, labels, is_unmatched, columns)
        joined = join_node_columns(graph, labels, attributes, births, add_missing=add_missing)
    if len(unmatched := labels[is_unmatched]):
        outcome = "were added as isolated nodes" if add_missing else "were skipped"
        logging.getLogger(__name__).info(
            f"Node table rows whose label is in no edge {outcome}: "
            f"{len(unmatched):,}, such as {str(unmatched[-1])!r}"
        )
    return joined


def _check_spurious_rows(
    graph: Graph, labels: NDArray[Any], is_unmatched: NDArray[np.bool_], columns: list[Chunks]
) -> None:
    """Reject a total row, and a row with only a label whose format differs from the graph's."""
    if is_unmatched[-1] and re.fullmatch(TOTAL_PATTERN, str(labels[-1]), re.IGNORECASE):
        raise ValueError(f"the row {labels[-1]!r} appears to be a total; remove it")
    is_typical = _PLAIN_NAME.fullmatch if graph.labels.dtype == object else is_number
    outliers = [i for i in np.flatnonzero(is_unmatched).tolist() if not is_typical(str(labels[i]))]
    if outliers and all(is_typical(str(label)) for label in graph.labels):
        text_columns = [*map(as_text, columns)]
        for i in outliers:
            if not any(column[i].as_py() for column in text_columns):
                raise ValueError(
                    f"node table row {labels[i]!r} has an atypical label and no values; remove it"
                )


def set_births_from_attribute(graph: Graph, birth: object, date_order: str | None) -> Graph:
    """Return `graph` with birth times taken from the node attribute `birth`."""
    if birth not in graph.attributes:
        available = ", ".join(map(repr, graph.attributes)) or "none; pass a node table with --nodes"
        raise ValueError(f"birth={birth!r} is not a node attribute; available: {available}")
    values = graph.attributes[str(birth)]
    if values.dtype == object:
        fields = ("" if value is None else str(value) for value in as_list(values))
        values = parse_times([to_arrow_text(fields)], date_order)
    return join_node_columns(graph, graph.labels, {}, values)


def _find_birth_column(table: Table) -> int | None:
    """Find the column named birth, date or time; without a header, the only date column."""
    if table.names:
        normalized = [column_names.normalize_name(name) for name in table.names]
        named = (normalized.index(name) for name in _BIRTH_NAMES if name in normalized)
        return next((i for i in named if are_scalars(table.get_values(i))), None)
    dates = [i for i in range(1, table.width) if are_dates(table.get_values(i))]
    return dates[0] if dates and dates == get_time_columns(table, dates[0]) else None


def _find_key_column(graph: Graph, table: Table, columns: list[int]) -> int:
    """Find the label column: of those that match nodes, one named like id, or else the first."""
    names = [column_names.normalize_name(name) for name in table.names or [""] * table.width]
    n_matches = {}
    for index, chunks in zip(columns, table.read_columns(columns, 0, all_rows=False), strict=True):
        nodes = graph.find_labels(_parse_labels(graph, chunks))
        n_matches[index] = len(np.unique(nodes[nodes != NO_NODE]))

    def score_column(i: int) -> tuple[int, ...]:
        is_key, max_matches = bool(_KEY_NAME.fullmatch(names[i])), max(n_matches.values())
        return (
            2 * n_matches[i] > max_matches or (i == 0 < n_matches[i]),
            is_key,
            is_key * n_matches[i],
            not _is_row_index(table, i),
        )

    return max(columns, key=score_column)


def _is_row_index(table: Table, position: int) -> bool:
    """Return whether column `index` is the unnamed numeric index that R and pandas write."""
    return bool(table.names and not table.names[position]) and all(
        map(is_number, table.get_values(position))
    )


def _parse_labels(graph: Graph, chunks: Chunks) -> NDArray[Any]:
    """Parse labels. If `graph` has integer labels, 0007 and 7.0 become 7 unless they collide."""
    if all(chunk.type == pa.int64() and not chunk.null_count for chunk in chunks):
        return to_numpy(pa.chunked_array(chunks, pa.int64()))
    names = [name or "" for chunk in chunks for name in chunk.cast(pa.large_string()).to_pylist()]
    if graph.labels.dtype != object:
        canonical = [
            match[1] if (match := _PADDED_INTEGER.fullmatch(name)) else name for name in names
        ]
        names = canonical if len(set(canonical)) == len(set(names)) else names
    return unescape_formula_labels(np.array(names, object))


def _parse_attribute(chunks: Chunks) -> Any:
    """Convert text to integers, floats, booleans or ISO dates, if all values have that type."""
    if all(chunk.type == pa.int64() for chunk in chunks):
        return to_numpy(pa.chunked_array(chunks, pa.int64()))
    text = as_text(chunks)
    if compute.all(compute.match_substring_regex(text, _DECIMAL)).as_py():
        return to_numpy(text.cast(pa.float64()))
    fields = text.to_pylist()
    unique = {field for field in set(fields) if not is_missing(field)}
    parsed: dict[str, Any]
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", field) for field in unique):
        parsed = {field: int(field) for field in unique}
    elif all(parse_number(c) is not None and not _NON_QUANTITY.fullmatch(c) for c in unique):
        parsed = {field: parse_number(field) for field in unique}
    elif {field.lower() for field in unique} <= {"true", "false"}:
        parsed = {field: field.lower() == "true" for field in unique}
    elif all(re.match(r"\d{4}-\d\d-\d\d", field) for field in unique):
        try:
            return parse_times([to_arrow_text(fields)])
        except ValueError:
            return [field or None for field in fields]
    else:
        return [field or None for field in fields]
    return [parsed.get(field) for field in fields]
