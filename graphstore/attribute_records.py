"""Builds graphs from node and edge records with named attributes, as in GraphML or NetworkX."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from rankgrowth.graphstore import timestamps
from rankgrowth.graphstore.attributes import (
    as_attribute,
    find_unused_name,
    get_dtype_kind,
)
from rankgrowth.graphstore.files.arrow_conversion import to_arrow_text
from rankgrowth.graphstore.files.tables.options import TableOptions
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.graph_builder import are_distinct, build_from_names
from rankgrowth.graphstore.labels import as_text
from rankgrowth.graphstore.protocols import ReadNotes
from rankgrowth.graphstore.timestamps import Times
lazy from rankgrowth.graphstore.files.dates import parse_times
lazy from rankgrowth.graphstore.files.tables.dataframe_table import DataFrameTable
lazy from rankgrowth.graphstore.files.tables.table import find_name
lazy from rankgrowth.graphstore.files.tables.time_columns import (
    parse_time_columns,
    resolve_time_columns,
)

# The name of the edge attribute with the times. None detects it, and False reads no times.
type TimeName = str | Sequence[str] | Literal[False] | None
type Values = Mapping[str, Sequence[Any]]


def records_to_columns(records: Sequence[Mapping[Any, Any]]) -> dict[str, list[Any]]:
    """Return a column for each key that occurs in any record."""
    keys = dict.fromkeys(itertools.chain.from_iterable(records))
    return {str(key): [record.get(key) for record in records] for key in keys}


def _read_edge_times(
    edges: Values, time: TimeName, date_order: str | None
) -> tuple[Times | None, ReadNotes]:
    """Select the time among the attributes `edges` as among the columns of a table."""
    if not (edges or time):
        return None, ReadNotes()
    names, options = list(edges), TableOptions(time=time)
    for name in options.time_columns:
        if find_name(names, str(name)) is None:
            available = ", ".join(map(repr, names)) or "none"
            raise ValueError(
                f"invalid time: the edges have no attribute {name!r}; they have {available}"
            )
    table, times = DataFrameTable(names, list(edges.values())), None
    positions, candidates = resolve_time_columns(table, (), options)
    if len(positions) == 1:
        times = parse_time_values(table.series[positions[0]], names[positions[0]], date_order)
    elif positions:
        times = parse_time_columns(table, table.read_columns(positions, 0), date_order)
    unused = [name for i, name in enumerate(names) if i not in positions and table.get_values(i)]
    return times, ReadNotes(tuple(unused), candidates)


def parse_time_values(values: Sequence[Any], name: str, date_order: str | None = None) -> Times:
    """Parse numbers, dates, or their text forms as times."""
    column = as_attribute(values)
    try:
        if get_dtype_kind(column) != "U":
            return timestamps.as_times(column)
        return parse_times([to_arrow_text(text or "" for text in column)], date_order)
    except ValueError as error:
        raise ValueError(
            f"cannot parse the attribute {name!r} as times: {error}. Select another attribute "
            "with --time (time=), or read no times with --no-time (time=False)"
        ) from None


def parse_number(text: str) -> int | float:
    try:
        return int(text)
    except ValueError:
        return float(text)


def validate_distinct_ids(nodes: Iterable[object]) -> list[str]:
    node_by_label: dict[str, object] = {}
    for node in nodes:
        if str(node) in node_by_label:
            raise ValueError(
                f"the nodes {node_by_label[str(node)]!r} and {node!r} have the same label"
            )
        node_by_label[str(node)] = node
    return list(node_by_label)


def build_from_records(
    ids: Sequence[str],
    pairs: Any,
    nodes: Values,
    edges: Values,
    *,
    directed: bool,
    time: TimeName,
    date_order: str | None,
    birth: str | None = None,
    names: Iterable[str] = (),
) -> Graph:
    """Build a graph from node `ids`, their attributes `nodes`, and `pairs` of indexes in `ids`.

    `edges` are the attributes of `pairs`, of which only the time is read.
    The labels are the first attribute in `names` whose values are distinct, or else `ids`.
    """
    nodes, labels = dict(nodes), ids
    times, notes = _read_edge_times(edges, time, date_order)
    births = parse_time_values(nodes.pop(birth), birth) if birth in nodes else None
    for name in names:
        candidate_labels = [
            "" if value is None else as_text(value) for value in nodes.get(name, ())
        ]
        if candidate_labels and are_distinct(candidate_labels):
            labels = candidate_labels
            del nodes[name]
            if candidate_labels != list(ids) and not are_sequential_ids(ids):
                nodes[find_unused_name("id", nodes)] = ids
            break
    attributes = {k: as_attribute(v) for k, v in nodes.items() if any(x is not None for x in v)}
    graph = build_from_names(
        labels, pairs, directed=directed, times=times, births=births, attributes=attributes
    )
    graph.read_notes = notes
    return graph


def are_sequential_ids(ids: Sequence[str], prefixes: Iterable[str] = ("", "n")) -> bool:
    """Whether `ids` is a plain sequence such as 0, 1, 2, ... or n1, n2, n3, ..."""
    return any(
        all(id == f"{prefix}{count}" for count, id in enumerate(ids, first))
        for prefix in prefixes
        for first in (0, 1)
    )
