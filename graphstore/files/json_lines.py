"""Reader of JSON records, one on each line or all in one array, including Neo4j's APOC export."""

import json
from typing import Any

from rankgrowth.graphstore.attribute_records import (
    TimeName,
    build_from_records,
    records_to_columns,
)
from rankgrowth.graphstore.files.tables.dataframe_table import DataFrameTable
from rankgrowth.graphstore.files.text import iter_lines, make_line_error
from rankgrowth.graphstore.graph import Graph
from rankgrowth.utils.memory_limits import check_memory

type Record = dict[str, Any]

_MEMORY_PER_BYTE = 12


def parse_records(text: bytes) -> list[Record]:
    check_memory(_MEMORY_PER_BYTE * len(text), "reading the file")
    is_array = text.lstrip().startswith(b"[")
    records: list[Any] = []
    for offset, line, _ in [(0, text, 0)] if is_array else iter_lines(text):
        try:
            records += json.loads(line) if is_array else [json.loads(line)] if line.strip() else []
        except (json.JSONDecodeError, RecursionError) as error:
            cause = f"truncated or corrupt JSON ({getattr(error, 'msg', error)})"
            raise make_line_error(text, offset + getattr(error, "pos", 0), cause) from None
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise ValueError(f"record {number} must be a JSON object, got {record!r:.60}")
    return records


def to_table(records: list[Record]) -> DataFrameTable:
    """Return a column for each key. The keys of a nested object are named as in `user.id`."""
    try:
        columns = records_to_columns([*map(_flatten_record, records)])
    except RecursionError:
        raise ValueError("the JSON objects are nested too deeply") from None
    return DataFrameTable(list(columns), list(columns.values()))


def _flatten_record(record: Record) -> Record:
    if dict not in map(type, record.values()):
        return record
    flat = {key: value for key, value in record.items() if type(value) is not dict}
    for key, value in record.items():
        if key not in flat:
            flat |= {f"{key}.{name}": item for name, item in _flatten_record(value).items()}
    return flat


def is_apoc_export(records: list[Record]) -> bool:
    return {str(record.get("type")) for record in records} == {"node", "relationship"} or all(
        record.get("type") == "relationship" and "start" in record for record in records
    )


def build_apoc_graph(
    records: list[Record], time: TimeName = None, date_order: str | None = None
) -> Graph:
    """Build the graph of `apoc.export.json`. A relationship also describes its two nodes."""
    edges = [record for record in records if record["type"] == "relationship"]
    try:
        endpoints = [edge[key] for edge in edges for key in ("start", "end")]
        nodes: dict[str, Record] = {}
        for node in *(record for record in records if record["type"] == "node"), *endpoints:
            if str(node["id"]) not in nodes:
                labels = ":".join(node.get("labels", ())) or None
                nodes[str(node["id"])] = {"labels": labels, **node.get("properties", {})}
        edge_columns = records_to_columns([{**edge.get("properties", {})} for edge in edges])
    except (KeyError, TypeError) as error:
        raise ValueError(f"a node or relationship is not in APOC's format ({error!r})") from None
    number_by_id = {node_id: number for number, node_id in enumerate(nodes)}
    return build_from_records(
        list(nodes),
        [number_by_id[str(node["id"])] for node in endpoints],
        records_to_columns(list(nodes.values())),
        edge_columns,
        directed=True,
        time=time,
        date_order=date_order,
        names=["name"],
    )
