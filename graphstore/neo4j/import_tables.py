"""Converts a graph to tables of Neo4j nodes, for both the Bolt load and the offline import."""

import json
import secrets
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rankgrowth.graphstore import adjacency
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.labels import is_consecutive_range
from rankgrowth.graphstore.neo4j import schema
from rankgrowth.graphstore.neo4j.properties import check_date_range, to_property_name
from rankgrowth.graphstore.timestamps import Times, get_first_grown_node, pad_times
from rankgrowth.utils.array_types import Ints

BATCH_ROWS = 10_000

_BATCH_BYTES = 1 << 20
_GRAPH_NUMBER_LIMIT = 10**9
_MAX_LABEL_BYTES = 8000  # the size limit of an index entry


class ImportTables(NamedTuple):
    header: schema.Header
    nodes: dict[str, pa.Table]  # by label, RankNode first; one column per property
    edges: Ints
    times: Times | None
    node_properties: dict[str, NDArray[Any]]  # by property, the nodes' births and attributes


def build_import_tables(graph: Graph) -> ImportTables:
    edges, labels, scores = graph.edges(), graph.labels, graph.scores
    degrees, in_degrees = graph.degrees(), graph.in_degrees()
    is_numbered, ids = is_consecutive_range(labels), np.arange(len(labels))
    times, births, planned = (
        graph.explicit_times,
        graph.explicit_births,
        schema.get_planned_node_count(graph.metadata),
    )
    attributes = {to_property_name(name): values for name, values in graph.attributes.items()}
    header = schema.Header(
        graph=secrets.randbelow(_GRAPH_NUMBER_LIMIT),
        version=1,
        metadata=json.dumps(dict(graph.metadata)),
        nodes=len(ids),
        edges=int(degrees.sum()) // 2,
        arcs=len(edges),
        max_in_degree=int(in_degrees.max(initial=0)),
        labels="numbers" if is_numbered else "text" if labels.dtype == object else "integers",
        scored=scores is not None,
        grown=get_first_grown_node(graph) == 0,
        ranking="age",
        timed=times is not None or births is not None,
        attributes=list(attributes),
        planned=planned,
        finished=len(ids) >= planned,
    )
    pages = _build_neighbour_pages(edges, degrees)
    is_first = pc.equal(pages["page"], 0)
    nodes = {"id": ids, "degree": degrees, "in_degree": in_degrees}
    if header.grown:
        nodes["birth"] = ids
    if scores is not None:
        nodes["fitness"] = np.asarray(scores, np.float64)
    nodes["label"] = _validate_labels(pa.array(labels))
    nodes["neighbours"] = pages["neighbours"].filter(is_first)
    by_label = {
        "RankNode": pa.table(nodes),
        "RankNeighbours": pages.filter(pc.invert(is_first)),
        "RankArcs": _build_edge_pages(edges),
    }
    if (events := graph.explicit_events) is not None:
        count, dtype = len(events.times), events.times.dtype
        header = header._replace(version=schema.VERSION, events=count, event_type=dtype.name)
        ticks = events.times.view(np.int64) if dtype.kind == "M" else events.times
        time_pages = _build_list_array(ticks, np.arange(0, count, schema.EDGES_PER_PAGE))
        by_label["RankEvents"] = _build_edge_pages(events[0]).append_column("times", time_pages)
    if (first := get_first_grown_node(graph)) and (derived_births := graph.births()) is not None:
        # Store the births of nodes added by growth too, since Cypher cannot derive them.
        padded_births = pad_times(derived_births[:0] if births is None else births, first)
        births = (
            np.concatenate([padded_births, derived_births[first:]])
            if header.timed
            else derived_births
        )
    for name, values in ("time", times), ("birth", births), *graph.attributes.items():
        check_date_range(repr(name), values)
    return ImportTables(
        header, by_label, edges, times, attributes | ({} if births is None else {"birth": births})
    )


def split_table(table: pa.Table) -> list[pa.RecordBatch]:
    """Split `table` into batches that each fit one transaction."""
    rows = min(BATCH_ROWS, 1 + len(table) * _BATCH_BYTES // (1 + table.nbytes))
    return [batch for batch in table.to_batches(rows) if len(batch)]


def _validate_labels(labels: pa.Array) -> pa.Array:
    if labels.type == pa.string():
        max_bytes = pc.max(pc.binary_length(labels)).as_py()
        if max_bytes > _MAX_LABEL_BYTES:
            raise ValueError(
                f"a node label must have at most {_MAX_LABEL_BYTES:,} bytes to be indexed in "
                f"Neo4j, got {max_bytes:,}"
            )
    return labels


def _build_neighbour_pages(edges: Ints, degrees: Ints) -> pa.Table:
    """Build every node's neighbour pages, in order. An isolated node has one empty page."""
    greater, lesser = adjacency.find_adjacent_pairs(edges).astype(np.int64).T
    keys = np.concatenate([greater << 32 | lesser, lesser << 32 | greater])
    keys.sort()
    counts = np.maximum(1, -(-degrees // schema.NEIGHBOURS_PER_PAGE))
    node = np.repeat(np.arange(len(degrees)), counts)
    page = np.arange(len(node)) - (np.cumsum(counts) - counts)[node]
    starts = (np.cumsum(degrees) - degrees)[node] + page * schema.NEIGHBOURS_PER_PAGE
    neighbours = _build_list_array(keys.astype(np.int32), starts)
    return pa.table({"node": node, "page": page, "neighbours": neighbours})


def _build_edge_pages(edges: Ints) -> pa.Table:
    starts = np.arange(0, edges.size, 2 * schema.EDGES_PER_PAGE)
    return pa.table(
        {"page": np.arange(len(starts)), "ends": _build_list_array(edges.ravel(), starts)}
    )


def _build_list_array(values: NDArray[Any], starts: Ints) -> pa.Array:
    return pa.LargeListArray.from_arrays(np.append(starts, len(values)), values)
