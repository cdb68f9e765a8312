"""Parquet, the lossless format. A graph is one file, or a directory of numbered part files."""

import json
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet
lazy from pyarrow import compute

from rankgrowth.graphstore.attributes import Attributes
from rankgrowth.graphstore.files import parquet_layout as layout
from rankgrowth.graphstore.files.arrow_conversion import Column, to_numpy
from rankgrowth.graphstore.files.format_detection import detect_format_from_name
from rankgrowth.graphstore.files.limits import check_declared_nodes
from rankgrowth.graphstore.files.text import check_count
from rankgrowth.graphstore.graph import Graph, replace_fields
from rankgrowth.graphstore.graph_builder import build_from_numbers
from rankgrowth.graphstore.protocols import Events, Readable
from rankgrowth.graphstore.snapshots import to_memory_graph
from rankgrowth.graphstore.timestamps import Times
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.atomic import atomic_directory, atomic_write
from rankgrowth.utils.memory_limits import check_memory
lazy from rankgrowth.graphstore.exporters import build_edge_table, get_export_rows

_PART_NAME_PATTERN = re.compile(r"part-\d+\.parquet")
_PART_GLOB = "[!._]*.parquet"
_NO_PARTS_MESSAGE = "the path is a directory with no Parquet graph parts; pass a file"
_COLUMNS_ADVICE = "to read only the edges, pass --columns source,target"
_BYTES_PER_EDGE = 8
_NO_EDGES = np.empty((0, 2), np.int32)


def write(graph: Readable, path: Path) -> None:
    graph = graph if isinstance(graph, Graph) else to_memory_graph(graph)
    layout.write_file(path, [graph.edges()], graph)


@dataclass(frozen=True)
class PartitionedDataset:
    """A directory of part files. Workers receive a pickled copy and must share a file system."""

    directory: Path
    template: Graph
    run_info: Mapping[str, Any]

    def write(self, index: int, blocks: Iterable[Ints]) -> None:
        """Write the part with the 0-based `index`. The operation is idempotent."""
        with atomic_write(self.directory / _format_part_name(index), force=True) as path:
            layout.write_file(path, blocks, self.template, {**self.run_info, "part": index})


@contextmanager
def write_parts(
    path: Path, n_parts: int, *, n_nodes: int, metadata: Mapping[str, Any], force: bool = False
) -> Iterator[PartitionedDataset]:
    """Yield a dataset in a staging directory, which is renamed to `path` once it is complete."""
    template = Graph.from_validated(_NO_EDGES, n_nodes, metadata=metadata)
    with atomic_directory(path, _PART_NAME_PATTERN, force=force) as directory:
        yield PartitionedDataset(directory, template, {"n_parts": n_parts, "run": uuid.uuid4().hex})
        for stale_directory in directory.glob(".*/"):  # left by a killed worker
            shutil.rmtree(stale_directory, ignore_errors=True)
        _validate_parts(directory)


def read_graph(
    source: Path | bytes, read_table: Callable[[Any], Graph], *, as_table: bool = False
) -> Graph:
    """Read a rankgrowth graph. Call `read_table` instead for other files, or if `as_table`."""
    try:
        if isinstance(source, Path) and source.is_dir():
            if not as_table and any(_read_description(path)[0] for path in source.glob(_PART_GLOB)):
                return _load_graph(*_validate_parts(source))
            if not as_table and detect_format_from_name(source.name) != "parquet":
                raise ValueError(_NO_PARTS_MESSAGE)
            return read_table(parquet.read_table(source))  # a Spark or Dask dataset
        if as_table and (rows := _read_event_rows(source)) is not None:
            return read_table(rows)
        description, row_count = (None, 0) if as_table else _read_description(source)
        if description is None:
            with _open_stream(source) as stream:
                return read_table(_open_parquet_file(stream).read())
        if description.get("n_parts", 1) > 1:
            raise ValueError("the file is one part of a partitioned graph; pass its directory")
        return _load_graph(description, row_count, [source])
    except (pa.ArrowException, json.JSONDecodeError, UnicodeDecodeError, OSError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise ValueError(f"the Parquet data is truncated or corrupt ({error})") from None


def _read_event_rows(source: Path | bytes) -> Any:
    """Return all rows of an intact version 2 file, whose main table has no repeats; else None."""
    with suppress(ValueError):
        description, row_count = _read_description(source)
        if description and description.get("format_version") == 2:
            graph = _load_graph(description, row_count, [source])
            return build_edge_table(graph, *get_export_rows(graph))
    return None


def _open_stream(source: Path | bytes) -> Any:
    return pa.BufferReader(source) if isinstance(source, bytes) else pa.OSFile(str(source))


def _open_parquet_file(stream: Any) -> Any:
    return parquet.ParquetFile(stream, page_checksum_verification=True)


def _read_description(source: Path | bytes) -> tuple[dict[str, Any] | None, int]:
    """Return the graph description (None if another program wrote the file) and the row count."""
    with _open_stream(source) as stream:
        file_metadata, is_native = _open_parquet_file(stream).metadata, layout.has_marker(stream)
    footer = file_metadata.metadata or {}
    if layout.DESCRIPTION_KEY not in footer and not is_native:
        return None, file_metadata.num_rows
    match json.loads(footer.get(layout.DESCRIPTION_KEY, "null")):
        case {"format_version": int(version)} if version > layout.FORMAT_VERSION:
            raise ValueError(
                f"the file's format version is {version}, but this release supports up to "
                f"{layout.FORMAT_VERSION}; upgrade rankgrowth"
            )
        case {"n_nodes": int(), "metadata": dict(), "node_columns": list()} as description:
            return dict(description), file_metadata.num_rows
    raise ValueError("the graph description in the Parquet footer is corrupt")


def _load_graph(
    description: Mapping[str, Any], row_count: int, files: Iterable[Path | bytes]
) -> Graph:
    n_nodes, has_times = description["n_nodes"], "time_type" in description
    check_declared_nodes(n_nodes)
    check_memory(_BYTES_PER_EDGE * (1 + has_times) * row_count, f"a graph of {row_count:,} edges")
    edges, offset = np.empty((row_count, 2), np.int32), 0
    times: Times | None = None
    events: Events | None = None
    node_columns: dict[str, Column] = {}
    for source in files:  # a partitioned graph has no times and no embedded tables
        with _open_stream(source) as stream:
            file = _open_parquet_file(stream)
            footer, rows = (file.metadata.metadata, edges[offset : offset + file.metadata.num_rows])
            embedded = b""
            if description["node_columns"]:
                embedded, node_columns = _read_embedded_table(stream, footer, layout.NODE_TABLE_KEY)
                check_count("nodes", n_nodes, max(map(len, node_columns.values())))
            if description.get("format_version") == 2:
                serialized, columns = _read_embedded_table(stream, footer, layout.EVENT_TABLE_KEY)
                embedded += serialized
                *endpoints, event_times = map(to_numpy, columns.values())
                events = Events(np.column_stack(endpoints), event_times)
            _read_edges_into(rows, file, node_columns.get("label"))
            if has_times and "time" in file.schema_arrow.names:
                times = to_numpy(file.read(["time"]).column(0))
        if description.get("sealed") or layout.CHECKSUM_KEY in footer:
            _verify_checksum(footer, description, rows, times, embedded)
        offset += len(rows)
    node_arrays = {name: to_numpy(column) for name, column in node_columns.items()}
    graph = build_from_numbers(
        edges,
        n_nodes,
        labels=node_arrays.get("label"),
        times=times,
        births=node_arrays.get("birth"),
        attributes=_extract_attributes(node_arrays),
        scores=node_arrays.get("score"),
        metadata=description["metadata"],
    )
    if events is not None and not 0 <= events[0].min() <= events[0].max() < n_nodes:
        raise ValueError(f"an event has an endpoint outside 0..{n_nodes - 1}")
    return graph if events is None else replace_fields(graph, events=events)


def _read_embedded_table(
    stream: Any, footer: Mapping[bytes, bytes], key: bytes
) -> tuple[bytes, dict[str, Column]]:
    """Return the serialized bytes of the node or event table, and its columns by name."""
    try:
        offset, length = json.loads(footer[key])
        serialized = stream.read_at(min(length, stream.size()), offset)
        table = _open_parquet_file(pa.BufferReader(serialized)).read()
    except KeyError, TypeError, ValueError, OSError:
        name = "node" if key == layout.NODE_TABLE_KEY else "event"
        raise ValueError(
            f"the {name} table is corrupt, or was dropped when another program rewrote the file; "
            + _COLUMNS_ADVICE
        ) from None
    return serialized, dict(zip(table.column_names, table.columns, strict=True))


def _extract_attributes(node_columns: Attributes) -> Attributes:
    return {
        name.removeprefix(layout.ATTRIBUTE_PREFIX): values
        for name, values in node_columns.items()
        if name.startswith(layout.ATTRIBUTE_PREFIX)
    }


def _read_edges_into(edges: Ints, file: Any, labels: Column | None) -> None:
    """Read the rows of `file` into `edges`, converting labels to node numbers."""
    if not set(layout.ENDPOINTS) <= set(file.schema_arrow.names):
        raise ValueError("missing column 'source' or 'target'; select the columns with --columns")
    row_groups: Iterable[list[Column]]
    if labels is None or not len(edges):
        indices = range(file.num_row_groups)
        row_groups = (file.read_row_group(index, layout.ENDPOINTS).columns for index in indices)
    else:
        table = file.read(layout.ENDPOINTS)
        row_groups = [[compute.index_in(column, value_set=labels) for column in table]]
    rows_read = 0
    for row_group in row_groups:
        if rows_read + len(row_group[0]) <= len(edges) and len(row_group[0]):
            for endpoint, column in enumerate(row_group):
                if column.null_count or not pa.types.is_integer(column.type):
                    name = layout.ENDPOINTS[endpoint]
                    raise ValueError(f"column {name!r} contains a null or an unknown node id")
                numbers = column if column.type == pa.int32() else column.cast(pa.int32())
                edges[rows_read : rows_read + len(column), endpoint] = to_numpy(numbers)
        rows_read += len(row_group[0])
    check_count("rows", len(edges), rows_read)


def _verify_checksum(
    footer: Mapping[bytes, bytes],
    description: Mapping[str, Any],
    edges: Ints,
    times: Times | None,
    embedded_tables: bytes,
) -> None:
    checksum = layout.ContentChecksum()
    dtype_matches = (None if times is None else times.dtype.name) == description.get("time_type")
    checksum.update(edges, times if dtype_matches else None)
    actual = dtype_matches and checksum.serialize(footer[layout.DESCRIPTION_KEY], embedded_tables)
    if actual != footer.get(layout.CHECKSUM_KEY):
        raise ValueError(
            "row count or checksum mismatch: the file is corrupt, "
            f"or another program modified it; {_COLUMNS_ADVICE}"
        )


def _validate_parts(directory: Path) -> tuple[dict[str, Any], int, list[Path]]:
    """Check that all parts exist and match. Return their description, edge count and paths."""
    parts = {path.name: _read_description(path) for path in sorted(directory.glob(_PART_GLOB))}
    first = next(iter(parts.values()), (None, 0))[0]
    if not first or "n_parts" not in first:
        raise ValueError(_NO_PARTS_MESSAGE)
    expected = {_format_part_name(index): index for index in range(first["n_parts"])}
    for name in {**expected, **parts}:
        if name not in parts:
            raise ValueError(f"{name} is missing; expected {len(expected):,} part files")
        if parts[name][0] != {**first, "part": expected.get(name)}:
            raise ValueError(
                f"{name} was renamed or is not from the same run as {next(iter(parts))}"
            )
    return (first, sum(rows for _, rows in parts.values()), [directory / name for name in expected])


def _format_part_name(index: int) -> str:
    return f"part-{index:05}.parquet"
