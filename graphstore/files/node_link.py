"""Reader of the node-link JSON format of NetworkX and D3."""

import json
from typing import Any

from rankgrowth.graphstore.attribute_records import (
    TimeName,
    build_from_records,
    records_to_columns,
    validate_distinct_ids,
)
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.timestamps import BIRTH_KEY

_ENDPOINT_KEYS = ("source", "target")


def read(text: bytes, time: TimeName = None, date_order: str | None = None) -> Graph:
    """Parse node-link JSON. NetworkX's reader would create nodes for D3's non-id endpoints."""
    try:
        data = json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"truncated or corrupt JSON ({error})") from None
    data = data if isinstance(data, dict) else {}
    nodes, edges = data.get("nodes"), data.get("edges", data.get("links"))
    if not (isinstance(nodes, list) and isinstance(edges, list)):
        raise ValueError('JSON must be node-link data, with lists "nodes" and "edges" (or "links")')
    if not all(isinstance(edge, dict) and edge.keys() >= {*_ENDPOINT_KEYS} for edge in edges):
        raise ValueError('each edge must be an object with a "source" and a "target"')
    if (directed := data.get("directed")) not in (True, False, None):
        raise ValueError(f'"directed" must be true or false, got {directed!r}')
    records = [node if isinstance(node, dict) else {"id": node} for node in nodes]
    columns, metadata = records_to_columns(records), data.get("graph")
    has_ids = None not in columns.get("id", [None])
    raw_ids = columns.pop("id") if has_ids else range(len(nodes))
    ids = validate_distinct_ids(map(_format_node_id, raw_ids))
    endpoints = [edge.pop(endpoint) for edge in edges for endpoint in _ENDPOINT_KEYS]
    names = ids if has_ids else [*map(_format_node_id, columns.get("name", ()))]
    return build_from_records(
        ids,
        _resolve_endpoints(endpoints, names, len(ids)),
        columns,
        records_to_columns(edges),
        directed=bool(directed),
        time=time,
        date_order=date_order,
        birth=str(metadata[BIRTH_KEY])
        if isinstance(metadata, dict) and BIRTH_KEY in metadata
        else None,
        names=() if has_ids else ("name", "label"),
    )


def _format_node_id(node: Any) -> str:
    """Return the id as a string. NetworkX saves tuples as lists; D3 endpoints can be objects."""
    if isinstance(node, dict):
        node = node.get("id", node.get("name"))
    return str(tuple(node) if isinstance(node, list) else node)


def _resolve_endpoints(endpoints: list[Any], names: list[str], n_nodes: int) -> list[int]:
    """Map `endpoints` to node numbers by name, or else treat them all as 0-based indices."""
    index_by_name = {name: index for index, name in enumerate(names)}
    indices = [index_by_name.get(_format_node_id(endpoint), -1) for endpoint in endpoints]
    if -1 not in indices and len(index_by_name) == len(names):
        return indices
    if all(type(endpoint) is int and 0 <= endpoint < n_nodes for endpoint in endpoints):
        return endpoints
    if -1 not in indices:
        raise ValueError('ambiguous endpoints: two nodes have the same name and no "id"')
    undeclared = endpoints[indices.index(-1)]
    raise ValueError(f"an edge references node {undeclared!r}, which is not declared")
