"""The layout of rankgrowth's Parquet files.

The main table has one row per edge: the `source` and `target` labels, and any explicit `time`.
The footer contains a JSON description of the graph, a row count and checksums. Node data is a
second Parquet table, stored between the last row group and the footer, where other readers
ignore it. Version 2 adds a third table there, with the events of a graph that has timed repeats or
self-loops. Any other graph is written as version 1.
"""

import json
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from rankgrowth.graphstore.files.arrow_conversion import to_arrow
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.timestamps import Times, pad_times
from rankgrowth.utils.array_types import Ints

FORMAT_VERSION = 2
DESCRIPTION_KEY = b"rankgrowth"
NODE_TABLE_KEY = b"rankgrowth.nodes"
EVENT_TABLE_KEY = b"rankgrowth.events"
CHECKSUM_KEY = b"rankgrowth.seal"
# Written just before the footer, to distinguish a corrupt footer from another program's footer.
MARKER = b"\0rankgrowth\0"
ENDPOINTS = ("source", "target")
ATTRIBUTE_PREFIX = "attribute:"  # prevents collisions with the built-in column names
_ROW_GROUP_SIZE = 1 << 20
_TRAILER_BYTES = 8  # the footer's length, and PAR1


class ContentChecksum:
    """A row count and CRC-32 checksums that are independent of row group boundaries.

    Parquet's page checksums do not cover the footer or detect a rewrite by another program.
    """

    def __init__(self) -> None:
        self._row_count = self._edge_crc = self._time_crc = 0

    def update(self, edges: Ints, times: Times | None) -> None:
        self._row_count += len(edges)
        self._edge_crc = zlib.crc32(np.ascontiguousarray(edges, "<i4").data, self._edge_crc)
        if times is not None:  # NaN has many bit patterns
            bits = np.where(times == times, times.view(np.int64), 0).astype("<i8", copy=False)
            self._time_crc = zlib.crc32(bits.data, self._time_crc)

    def serialize(self, description: bytes, embedded_tables: bytes) -> bytes:
        metadata_crc = zlib.crc32(embedded_tables, zlib.crc32(description))
        crcs = [self._edge_crc, self._time_crc, metadata_crc]
        return json.dumps({"rows": self._row_count, "crc32": crcs}).encode()


def has_marker(stream: Any) -> bool:
    footer_bytes = int.from_bytes(stream.read_at(4, stream.size() - _TRAILER_BYTES), "little")
    offset = stream.size() - _TRAILER_BYTES - footer_bytes - len(MARKER)
    return offset >= 0 and bool(stream.read_at(len(MARKER), offset) == MARKER)


def write_file(
    path: Path, blocks: Iterable[Ints], template: Graph, part_info: Mapping[str, Any] | None = None
) -> None:
    """Write the edges of `blocks`, with the node data, times and metadata of `template`.

    The edges of `template`, if it has any, must be the first edges of `blocks`.
    """
    arrays = {
        "label": template.labels if template.is_labelled else None,
        "score": template.scores,
        "birth": template.explicit_births,
        **{ATTRIBUTE_PREFIX + name: values for name, values in template.attributes.items()},
    }
    node_columns = {name: to_arrow(values) for name, values in arrays.items() if values is not None}
    labels, times = node_columns.get("label"), template.explicit_times
    event_columns = {}
    if (events := template.explicit_events) is not None:
        event_arrays = zip((*ENDPOINTS, "time"), (*events.endpoints.T, events.times), strict=True)
        event_columns = {name: to_arrow(values) for name, values in event_arrays}
    description = {
        "format_version": 1 if events is None else FORMAT_VERSION,
        "n_nodes": template.n_nodes,
        "metadata": dict(template.metadata),
        "node_columns": list(node_columns),
        "sealed": True,
        **(part_info or {}),
    }
    fields = [(endpoint, pa.int32() if labels is None else labels.type) for endpoint in ENDPOINTS]
    if times is not None:
        if template.metadata.get("first_creator", template.n_nodes) < template.n_nodes:
            times = pad_times(times, len(times) + 1)[:-1]  # promote to a nullable dtype
        fields.append(("time", pa.from_numpy_dtype(times.dtype)))
        description["time_type"] = times.dtype.name
    schema, checksum, rows_written = pa.schema(fields), ContentChecksum(), 0
    # With a stored Arrow schema, readers would not show footer metadata that is added later.
    options: dict[str, Any] = {"write_page_checksum": True, "store_schema": False}
    if pa.types.is_integer(fields[0][1]):
        # Sorted sources compress well with delta encoding; targets are nearly incompressible.
        options |= {"use_dictionary": False, "compression": "none", "write_statistics": False}
        options["column_encoding"] = {"source": "DELTA_BINARY_PACKED", "target": "PLAIN"}
    with (
        pa.OSFile(str(path), "wb") as file,
        parquet.ParquetWriter(file, schema, **options) as writer,
    ):
        for block in blocks:
            for start in range(0, len(block), _ROW_GROUP_SIZE):
                edges = block[start : start + _ROW_GROUP_SIZE].astype(np.int32, copy=False)
                columns = [to_arrow(column) for column in edges.T]
                columns = columns if labels is None else [labels.take(nodes) for nodes in columns]
                block_times = None if times is None else pad_times(times[rows_written:], len(edges))
                columns += [] if block_times is None else [to_arrow(block_times, with_nulls=True)]
                writer.write_table(pa.Table.from_arrays(columns, schema=schema))
                checksum.update(edges, block_times)
                rows_written += len(edges)
        footer, embedded = {DESCRIPTION_KEY: json.dumps(description).encode()}, b""
        for key, named_columns in (NODE_TABLE_KEY, node_columns), (EVENT_TABLE_KEY, event_columns):
            if named_columns:
                table = pa.Table.from_arrays(list(named_columns.values()), list(named_columns))
                buffer = pa.BufferOutputStream()
                parquet.write_table(table, buffer, use_dictionary=False, write_page_checksum=True)
                footer[key] = json.dumps([file.tell() + len(embedded), buffer.tell()]).encode()
                embedded += buffer.getvalue().to_pybytes()
        file.write(embedded)
        file.write(MARKER)
        footer[CHECKSUM_KEY] = checksum.serialize(footer[DESCRIPTION_KEY], embedded)
        writer.add_key_value_metadata(footer)
