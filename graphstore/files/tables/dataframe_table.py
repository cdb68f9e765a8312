"""In-memory tables: DataFrames, Arrow tables, NumPy arrays and lists of rows."""

import io
import itertools
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from rankgrowth.graphstore.files.arrow_conversion import Column, to_arrow, to_arrow_text
from rankgrowth.graphstore.files.field_types import parse_entry
from rankgrowth.graphstore.files.tables import adjacency_lists, hints, matrices
from rankgrowth.graphstore.files.tables.edges import read_edge_rows
from rankgrowth.graphstore.files.tables.options import TableOptions
from rankgrowth.graphstore.files.tables.table import (
    HEAD_ROWS,
    Chunks,
    Table,
    add_preview_to_errors,
    validate_ids,
)
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.graph_builder import build_from_numbers
from rankgrowth.utils.array_types import Floats

_SAMPLE_ROWS = 20_000


class DataFrameTable(Table):
    """An in-memory table. `series` contains the columns in their library's own array type."""

    def __init__(
        self, names: Sequence[object] | None, series: list[Any], index: Any = None
    ) -> None:
        self.series, self.width = series, len(series)
        is_named = names is not None and list(names) != list(range(len(names)))
        self.header = [str(name) for name in names or ()] if is_named else None
        self.row_labels = None if index is None else _as_text(index)
        self.head = self._format_rows(slice(HEAD_ROWS))

    def sample_rows(self) -> list[list[str]]:
        step = len(self.series[0]) // HEAD_ROWS
        return self._format_rows(slice(HEAD_ROWS, None, step)) if step else []

    def _format_rows(self, rows: slice) -> list[list[str]]:
        return [*map(list, zip(*(_as_text(column[rows]) for column in self.series), strict=True))]

    def read_columns(
        self, positions: Sequence[int], n_ids: int, all_rows: bool = True
    ) -> list[Chunks]:
        columns = [
            _as_arrow(self.series[i][: None if all_rows else _SAMPLE_ROWS]) for i in positions
        ]
        hint = f"; {hints.SKIP_INCOMPLETE}" * (n_ids == 2)
        ids = [
            validate_ids(self.describe_column(i), c, hint)
            for i, c in zip(positions[:n_ids], columns, strict=False)
        ]
        return ids + [column.chunks for column in columns[n_ids:]]

    def read_matrix(self, first_column: int, max_rows: int | None) -> Floats:
        arrays = [np.asarray(column[:max_rows]) for column in self.series[first_column:]]
        columns = [
            a if a.dtype.kind in "biuf" else [*map(parse_entry, _as_text(a))] for a in arrays
        ]
        entries: Floats = np.nan_to_num(np.array(columns, np.float64).T, posinf=0)
        return entries

    def iter_rows(self) -> Iterator[list[str]]:
        return map(list, zip(*map(_as_text, self.series), strict=True))


def as_table(source: Any) -> DataFrameTable | None:
    """Wrap `source` as a table, or return None if its type is not tabular."""
    if "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        columns = [column.array for _, column in source.items()]
        is_labelled = source.index.dtype.kind == "O" or source.index.equals(source.columns)
        is_labelled = is_labelled and list(source.columns) != list(range(len(columns)))
        return DataFrameTable(list(source.columns), columns, source.index if is_labelled else None)
    if isinstance(source, pa.Table):
        return DataFrameTable(source.column_names, source.columns)
    if isinstance(source, np.ndarray) and source.dtype.names:
        return DataFrameTable(source.dtype.names, [source[name] for name in source.dtype.names])
    if isinstance(source, np.ndarray) and source.size:
        if source.ndim != 2:
            raise ValueError(f"source array must be 2-dimensional, got shape {source.shape}")
        return DataFrameTable(None, list(np.asarray(source).T))
    if isinstance(source, io.IOBase):
        return None
    if (
        isinstance(source, Iterator | list | tuple | set | np.ndarray)
        or "Edge" in type(source).__name__
    ):
        return _build_from_rows(list(source))
    return None


def _build_from_rows(rows: list[Any]) -> DataFrameTable:
    if rows and isinstance(rows[0], Mapping):
        return DataFrameTable(list(rows[0]), [[row.get(name) for row in rows] for name in rows[0]])
    width = len(rows[0]) if rows and isinstance(rows[0], Collection) else 2
    row_types = set(map(type, rows))
    if not all(map(_is_row_type, row_types)) or set(map(len, rows)) - {width}:
        index = next(
            i for i, row in enumerate(rows) if not _is_row_type(type(row)) or len(row) != width
        )
        raise ValueError(f"expected {width} values, but row {index} is {rows[index]!r:.60}")
    values = list(itertools.chain.from_iterable(rows))
    columns = [values[i::width] for i in range(width)]
    return DataFrameTable(getattr(rows[0], "_fields", None) if rows else None, columns)


def _is_row_type(row_type: type) -> bool:
    return issubclass(row_type, Collection) and not issubclass(row_type, str | bytes)


def read_graph(table: DataFrameTable, options: TableOptions) -> Graph:
    if options.header is not None or options.separator is not None:
        raise ValueError("header and separator apply only to text files, not to in-memory tables")
    if not table.head:
        return build_from_numbers(np.empty((0, 2), np.int32), 0)
    with add_preview_to_errors([table.header, *table.head] if table.header else table.head):
        if options.format == "adjlist":
            return adjacency_lists.read_graph(table, options)
        if (graph := matrices.read_graph(table, options)) is not None:
            return graph
        is_array = isinstance(table.series[0], np.ndarray) and not (table.header or options.keys)
        if is_array and len(table.head) == 2 < table.width:
            raise ValueError(
                f"expected one edge per row, got shape (2, {table.width}); "
                "transpose the array, or pass columns=(0, 1)"
            )
        return read_edge_rows(table, options).to_graph(options.two_mode)


def _as_arrow(values: Any) -> Column:
    """Convert `values` to a chunked Arrow array of numbers, dates or strings."""
    column = values
    if str(getattr(values, "dtype", "")) == "object":
        values = np.asarray(values).tolist()
    if isinstance(values, list):
        value_types = set(map(type, values))
        with suppress(OverflowError):
            column = to_arrow(np.array(values, np.int64)) if value_types == {int} else values
        column = pa.array(values, pa.large_string()) if value_types == {str} else column
    elif isinstance(values, np.ndarray) and values.dtype.kind in "iu":
        column = to_arrow(values.astype(values.dtype.newbyteorder("="), copy=False))
    elif (
        hasattr(values, "__arrow_array__")
        or getattr(values, "dtype", np.dtype("O")).kind in "iufbM"
    ):
        column = pa.array(values, from_pandas=True)
    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if isinstance(column, pa.ChunkedArray) and not isinstance(column.type, pa.BaseExtensionType):
        if pa.types.is_primitive(column.type):
            return column
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return column.cast(pa.large_string())
    return pa.chunked_array([to_arrow_text(_as_text(values))])


def _as_text(values: Any) -> list[str]:
    """Format `values` as text fields. A missing value becomes an empty string."""
    if isinstance(values, pa.ChunkedArray):
        values = values.to_pylist()
    elif hasattr(values, "tolist") and values.dtype.kind != "M":
        values = values.tolist()
    return [value if type(value) is str else _format_value(value) for value in values]


def _format_value(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None or str(value) in ("nan", "NaT", "<NA>") else str(value)
