"""Builds a graph from table rows: numbers the nodes, and separates edges from repeated events."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rankgrowth.graphstore.attributes import is_missing
from rankgrowth.graphstore.deduplication import deduplicate_edges, restore_rows
from rankgrowth.graphstore.files.arrow_conversion import Column, to_arrow_text, to_numpy
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.protocols import Tally
from rankgrowth.graphstore.timestamps import (
    Times,
    as_times,
    compute_group_minima,
    select_timed_rows,
)
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.jit import compiled

# A lookup table replaces hashing if the id range is at most this multiple of the endpoint count.
_MAX_RANGE_PER_ENDPOINT = 4


def as_labels(column: Column) -> Column:
    """Cast `column` to int64 if every id round-trips as an integer, and otherwise to text."""
    if pa.types.is_integer(column.type) and column.type != pa.uint64():
        return column if column.type == pa.int64() else column.cast(pa.int64())
    text = column if column.type == pa.string() else column.cast(pa.string())
    try:
        text[:1].cast(pa.int64())  # fail early: a failing cast of all rows is slow
        integers = text.cast(pa.int64())
    except pa.ArrowInvalid:
        return text
    if len(text) == 0:
        return integers
    # Arrow also parses 007, 0x7 and -0. Each has 0 as its first digit and is longer than "0".
    _, offset_buffer, byte_buffer = text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[text.offset :][: len(text) + 1]
    characters = np.frombuffer(byte_buffer, np.uint8)
    first = characters.take(offsets[:-1])
    candidates = np.flatnonzero(first <= ord("0"))
    digit = characters[offsets[candidates] + (first[candidates] == ord("-"))]
    is_long = offsets[candidates + 1] - offsets[candidates] > 1
    return text if np.any((digit == ord("0")) & is_long) else integers


def factorize_labels(
    sources: Sequence[Column], targets: Sequence[Column]
) -> tuple[NDArray[Any], Ints]:
    """Return the distinct labels, and the rows as node numbers, for chunks from `as_labels`.

    Integer labels are numbered in ascending order.
    """
    chunks = [chunk for chunk in (*sources, *targets) if len(chunk)]
    edges = np.empty((sum(map(len, sources)), 2), np.int32)
    if not chunks:
        return np.arange(0), edges
    if any(chunk.type != pa.int64() for chunk in chunks):
        return _factorize_by_hash([chunk.cast(pa.string()) for chunk in chunks], edges), edges
    ids = [to_numpy(chunk) for chunk in chunks]
    min_id = min(int(id_chunk.min()) for id_chunk in ids)
    max_id = max(int(id_chunk.max()) for id_chunk in ids)
    if max_id - min_id > _MAX_RANGE_PER_ENDPOINT * edges.size:
        return _sort_labels(_factorize_by_hash(chunks, edges), edges)
    used = np.zeros(max_id - min_id + 1, bool)
    for id_chunk in ids:
        _mark_ids(id_chunk, min_id, used)
    node_numbers = np.cumsum(used, dtype=np.int32) - 1
    for id_chunk, output in zip(ids, _split_endpoints(edges, chunks), strict=True):
        _write_node_numbers(id_chunk, min_id, node_numbers, output)
    return np.flatnonzero(used) + min_id, edges


@compiled
def _mark_ids(ids: Ints, min_id: int, used: NDArray[np.bool_]) -> None:
    for i in range(len(ids)):
        used[np.uint64(ids[i] - min_id)] = True


@compiled
def _write_node_numbers(ids: Ints, min_id: int, node_numbers: Ints, output: Ints) -> None:
    is_identity = node_numbers[-1] == len(node_numbers) - 1  # then no random access is needed
    for i in range(len(ids)):
        output[i] = ids[i] - min_id if is_identity else node_numbers[np.uint64(ids[i] - min_id)]


def _factorize_by_hash(chunks: list[Column], edges: Ints) -> NDArray[Any]:
    encoded = pa.chunked_array(chunks).dictionary_encode().chunks
    for chunk, output in zip(encoded, _split_endpoints(edges, encoded), strict=True):
        output[:] = to_numpy(chunk.indices)
    return to_numpy(encoded[-1].dictionary)


def _split_endpoints(edges: Ints, chunks: list[Column]) -> Iterator[Ints]:
    """Yield a view for each of `chunks`: of the source column of `edges`, then of the target's."""
    offset = 0
    for chunk in chunks:
        column, row = divmod(offset, len(edges))
        yield edges[row : row + len(chunk), column]
        offset += len(chunk)


def _sort_labels(labels: Ints, edges: Ints) -> tuple[Ints, Ints]:
    order = np.argsort(labels)
    node_numbers = np.empty(len(labels), np.int32)
    node_numbers[order] = np.arange(len(labels))
    return labels[order], node_numbers[edges]


def build_from_names(names: Sequence[str], pairs: Any, *, directed: bool, **fields: Any) -> Graph:
    """Build a graph from declared node `names` and `pairs` of indexes in `names`.

    `fields` are as in `build_from_numbers`, with births and attributes in the order of `names`.
    """
    edges: Ints = np.asarray(pairs, np.int32).reshape(-1, 2)
    labels = to_numpy(as_labels(to_arrow_text(names)))
    if labels.dtype != object:
        order = np.argsort(labels)
        labels, edges = _sort_labels(labels, edges)
        for name in "births", "scores":
            fields[name] = None if fields.get(name) is None else fields[name][order]
        fields["attributes"] = {k: v[order] for k, v in (fields.get("attributes") or {}).items()}
    return build_from_numbers(edges, len(labels), labels=labels, directed=directed, **fields)


def are_distinct(names: Sequence[str | None]) -> bool:
    """Whether all `names` are non-empty and distinct, so that they are valid labels."""
    return all(names) and len(set(names)) == len(names)


def build_from_numbers(
    rows: Ints,
    n_nodes: int,
    *,
    times: Times | None = None,
    directed: bool = True,
    metadata: Mapping[str, Any] | None = None,
    **fields: Any,
) -> Graph:
    """Build a graph from `rows` of node numbers, with one of `times` each. May modify `rows`.

    A duplicate edge keeps the position of its first row, and its earliest time. If a duplicate or a
    self-loop has a time, all timed rows are kept as events. `fields` are the labels, births,
    attributes and scores for `Graph.from_validated`.
    """
    rows = np.require(rows, np.int32, ["C", "W"])
    if len(rows) and not 0 <= rows.min() <= rows.max() < n_nodes:
        raise ValueError(
            f"an edge has an endpoint outside 0..{n_nodes - 1}: got {rows.min()}..{rows.max()}"
        )
    loops = np.flatnonzero(rows[:, 0] == rows[:, 1])
    loop_rows = rows[loops]
    edge_count, edge_by_row = deduplicate_edges(rows, n_nodes, return_inverse=times is not None)
    edges, events = rows[:edge_count], None
    times = None if times is None else as_times(times)
    if times is not None and edge_count < len(rows):
        edges = edges.copy()
        restore_rows(rows, edges, edge_by_row)
        rows[loops] = loop_rows
        events = select_timed_rows(rows, times)
        # Self-loops have index -1, so they form one extra group.
        times = compute_group_minima(times, edge_by_row, edge_count + (len(loops) > 0))[:edge_count]
        if len(events.times) == np.count_nonzero(~is_missing(times)):
            events = None
    return Graph.from_validated(
        edges,
        n_nodes,
        times=times,
        events=events,
        metadata={**(metadata or {}), **({} if directed else {"directed": False})},
        tally=Tally(len(rows), len(loops), len(rows) - len(loops) - edge_count),
        **fields,
    )
