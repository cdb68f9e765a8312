"""GraphML writer. It formats one block of rows at a time."""

from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from rankgrowth.graphstore.attributes import Attributes, get_dtype_kind
from rankgrowth.graphstore.exporters import get_export_columns, get_export_rows
from rankgrowth.graphstore.files.arrow_conversion import (
    Column,
    format_as_text,
    to_arrow,
    to_arrow_text,
)
from rankgrowth.graphstore.files.graphml import DATE_DESCRIPTION, NATIVE_GRAPH_ID
from rankgrowth.graphstore.files.text_writer import write_columns
from rankgrowth.graphstore.protocols import Readable, is_directed
from rankgrowth.utils.array_types import Ints

_NAMESPACE = "http://graphml.graphdrawing.org/xmlns"
_INVALID_XML_PATTERN = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_ESCAPED_CHARACTERS = '&<>"\t\n\r'  # "&" must be first, since the replacements contain it
_TYPE_BY_DTYPE_KIND = {"b": "boolean", "i": "long", "f": "double"}
_BLOCK_ROWS = 1 << 16


def write(graph: Readable, file: IO[bytes]) -> None:
    export, (edges, times) = get_export_columns(graph), get_export_rows(graph)
    ids = _escape_xml(to_arrow(graph.labels))
    file.write(f'<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="{_NAMESPACE}">\n'.encode())
    graph_attributes = {name: np.array([value], object) for name, value in export.graph.items()}
    graph_data = _write_keys(file, "graph", graph_attributes)
    node_data = _write_keys(file, "node", export.nodes)
    edge_data = _write_keys(file, "edge", {} if times is None else {"time": times})
    direction = "directed" if is_directed(graph) else "undirected"
    file.write(f'<graph id="{NATIVE_GRAPH_ID}" edgedefault="{direction}">\n'.encode())
    for key, column in graph_data.items():
        write_columns(file, ("", "\n"), [_format_data_elements(key, column)])
    _write_elements(file, "node", ('id="',), np.arange(len(ids))[:, None], ids, node_data)
    _write_elements(file, "edge", ('source="', '" target="'), edges, ids, edge_data)
    file.write(b"</graph>\n</graphml>\n")


def _write_keys(file: IO[bytes], domain: str, attributes: Attributes) -> Attributes:
    """Write a <key> element for each attribute, and return the values by key id."""
    columns = {f"{domain[0]}{index}": values for index, values in enumerate(attributes.values())}
    names = _escape_xml(to_arrow_text(attributes)).to_pylist()
    for name, (key, values) in zip(names, columns.items(), strict=True):
        type_name = _TYPE_BY_DTYPE_KIND.get(get_dtype_kind(values), "string")
        description = f"<desc>{DATE_DESCRIPTION}</desc>" if values.dtype.kind == "M" else ""
        declaration = f'id="{key}" for="{domain}" attr.name="{name}" attr.type="{type_name}"'
        file.write(f"<key {declaration}>{description}</key>\n".encode())
    return columns


def _write_elements(
    file: IO[bytes], tag: str, prefixes: Sequence[str], rows: Ints, ids: Column, data: Attributes
) -> None:
    """Write one element per row of node numbers. Each node's id follows its column's prefix."""
    suffixes = ['">', *[""] * (len(data) - 1), f"</{tag}>\n"] if data else ['"/>\n']
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        columns = [ids.take(to_arrow(column)) for column in rows[block].T]
        columns += [_format_data_elements(key, values[block]) for key, values in data.items()]
        write_columns(file, [f"<{tag} {prefixes[0]}", *prefixes[1:], *suffixes], columns)


def _format_data_elements(key: str, values: NDArray[Any]) -> Column:
    """Format each value as a <data> element, or as an empty string if it is missing."""
    text = _escape_xml(format_as_text(values)) if values.dtype == object else format_as_text(values)
    empty, start_tag, end_tag = to_arrow_text(["", f'<data key="{key}">', "</data>"])
    return compute.binary_join_element_wise(start_tag, text, end_tag, empty).fill_null(empty)


def _escape_xml(column: Column) -> Column:
    text = column.cast(pa.large_string())
    if len(invalid := text.filter(compute.match_substring_regex(text, _INVALID_XML_PATTERN))):
        raise ValueError(f"{invalid[0].as_py()!r} has a character invalid in XML; use Parquet")
    for character in _ESCAPED_CHARACTERS:
        text = compute.replace_substring(text, character, f"&#{ord(character)};")
    return text
