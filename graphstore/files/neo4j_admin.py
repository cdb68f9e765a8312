"""Writer of a directory of CSV files for `neo4j-admin database import`."""

import re
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.attributes import find_unused_name, get_dtype_kind
from rankgrowth.graphstore.exporters import get_export_columns, get_export_rows
from rankgrowth.graphstore.files.arrow_conversion import Column, format_as_text, to_arrow_text
from rankgrowth.graphstore.files.text_writer import (
    FORMULA_PREFIX_PATTERN,
    quote_fields,
    write_columns,
)
from rankgrowth.graphstore.protocols import Readable

FILE_NAME_PATTERN = re.compile(r"(nodes|relationships)\.csv")
_BLOCK_ROWS = 1 << 16


def write(graph: Readable, output_directory: Path) -> None:
    exported = get_export_columns(graph, ["id", "label"])
    node_numbers, (edges, times) = np.arange(graph.n_nodes), get_export_rows(graph)
    nodes = {"id": node_numbers, "label": graph.labels}
    for name, column in exported.nodes.items():  # these characters are header syntax
        nodes[find_unused_name(re.sub(r'[:,"(){}\r\n]', "_", name) or "_", nodes)] = column
    objects = (value for column in nodes.values() if column.dtype == object for value in column)
    # Formulas are not escaped: a leading apostrophe would become part of the value in Neo4j.
    if any(isinstance(value, str) and re.match(FORMULA_PREFIX_PATTERN, value) for value in objects):
        warnings.warn(
            "do not open nodes.csv in a spreadsheet: some values would be evaluated as formulas",
            stacklevel=3,
        )
    with (output_directory / "nodes.csv").open("wb") as file:
        _write_table(file, {":ID": node_numbers, **_add_type_suffixes(nodes)}, ":LABEL", "Node")
    time_columns = _add_type_suffixes({} if times is None else {"time": times})
    with (output_directory / "relationships.csv").open("wb") as file:
        columns = {":START_ID": edges[:, 0], ":END_ID": edges[:, 1], **time_columns}
        _write_table(file, columns, ":TYPE", "LINKS_TO")


def _add_type_suffixes(properties: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    type_by_dtype_kind = {"b": "boolean", "i": "long", "f": "double", "M": "localdatetime"}
    return {
        f"{name}:{type_by_dtype_kind.get(get_dtype_kind(values), 'string')}": values
        for name, values in properties.items()
    }


def _write_table(
    file: IO[bytes], columns: dict[str, NDArray[Any]], constant_header: str, constant_value: str
) -> None:
    """Write `columns` as CSV, followed by a column that has `constant_value` in every row."""
    file.write(f"{','.join(columns)},{constant_header}\n".encode())
    delimiters = ["", *[","] * (len(columns) - 1), f",{constant_value}\n"]
    for start in range(0, max(map(len, columns.values())), _BLOCK_ROWS):
        blocks = (values[start : start + _BLOCK_ROWS] for values in columns.values())
        write_columns(file, delimiters, [_format_fields(block) for block in blocks])


def _format_fields(values: NDArray[Any]) -> Column:
    text = format_as_text(values)
    fields = quote_fields(text) if get_dtype_kind(values) == "U" else text
    return fields.fill_null(to_arrow_text([""])[0])
