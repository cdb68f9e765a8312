"""Copies of a graph as NetworkX, igraph, SciPy and pandas objects."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import pandas
lazy from scipy import sparse

from rankgrowth.graphstore import timestamps
from rankgrowth.graphstore.adjacency import find_adjacent_pairs
from rankgrowth.graphstore.attributes import as_list, find_unused_name, is_missing
from rankgrowth.graphstore.deduplication import deduplicate_edges
from rankgrowth.graphstore.node_queries import compute_ranks_by_degree
from rankgrowth.graphstore.optional_libraries import import_optional
from rankgrowth.graphstore.protocols import Readable, is_directed
from rankgrowth.graphstore.timestamps import BIRTH_KEY, Times, has_explicit_times
from rankgrowth.utils.array_types import Ints


class ExportColumns(NamedTuple):
    """The graph attributes, node attributes and edge times that an export writes."""

    graph: dict[str, str]
    nodes: dict[str, NDArray[Any]]
    times: Times | None


def get_export_columns(graph: Readable, reserved: Sequence[str] = ()) -> ExportColumns:
    """Collect the columns to export, and rename attributes whose names are in `reserved`.

    The edges of a grown graph get no times, because they inherit the births of their sources.
    """
    attributes, nodes, graph_attributes = graph.attributes, {}, {}
    for name, values in attributes.items():
        nodes[find_unused_name(name, {*reserved, *attributes}) if name in reserved else name] = (
            values
        )
    if (scores := graph.scores) is not None:
        nodes[find_unused_name("score", nodes)] = scores
    if (births := timestamps.compute_assigned_births(graph)) is not None:
        graph_attributes[BIRTH_KEY] = find_unused_name("birth", nodes)
        nodes[graph_attributes[BIRTH_KEY]] = births
    return ExportColumns(
        graph_attributes, nodes, graph.times() if has_explicit_times(graph) else None
    )


def get_export_rows(graph: Readable) -> tuple[Ints, Times | None]:
    """Return the rows of a file that can repeat an edge. A grown graph's rows get no times."""
    if has_explicit_times(graph) or graph.explicit_events is not None:
        return timestamps.collect_rows(graph)
    return graph.edges(), None


def to_networkx(graph: Readable, directed: bool | None) -> Any:
    networkx, values = import_optional("networkx"), get_export_columns(graph)
    edges, times, directed = _get_export_edges(graph, directed, values.times)
    copy = (networkx.DiGraph if directed else networkx.Graph)(**values.graph)
    labels = graph.labels.astype(object)
    copy.add_nodes_from(labels.tolist())
    endpoints = labels[edges.T].tolist()
    if times is not None:
        endpoints.append([{} if time is None else {"time": time} for time in as_list(times)])
    copy.add_edges_from(zip(*endpoints, strict=True))
    for name, column in values.nodes.items():
        for data, value in zip(copy.nodes.values(), as_list(column), strict=True):
            if value is not None:
                data[name] = value
    return copy


def to_igraph(graph: Readable, directed: bool | None) -> Any:
    igraph, values = import_optional("igraph"), get_export_columns(graph, reserved=["name"])
    edges, times, directed = _get_export_edges(graph, directed, values.times)
    copy = igraph.Graph(graph.n_nodes, zip(*edges.T.tolist(), strict=True), directed, values.graph)
    # igraph interprets an integer as a vertex index, so names must be text.
    copy.vs["name"] = [str(label) for label in graph.labels.tolist()]
    for name, column in values.nodes.items():
        copy.vs[name] = as_list(column)
    if times is not None:
        copy.es["time"] = as_list(times)
    return copy


def to_scipy(graph: Readable, directed: bool | None) -> Any:
    edges, _, directed = _get_export_edges(graph, directed, None)
    shape = graph.n_nodes, graph.n_nodes
    matrix = sparse.csr_array((np.ones(len(edges), np.int64), (edges[:, 0], edges[:, 1])), shape)
    return matrix if directed else matrix + matrix.T


def build_edge_table(graph: Readable, rows: Ints, times: Times | None) -> pandas.DataFrame:
    labels = pandas.Index(graph.labels)
    columns = {"source": labels.take(rows[:, 0]), "target": labels.take(rows[:, 1])}
    return pandas.DataFrame(columns if times is None else {**columns, "time": times})


def to_pandas(graph: Readable) -> pandas.DataFrame:
    edges = graph.edges()
    table = build_edge_table(graph, edges, graph.times() if has_explicit_times(graph) else None)
    columns = {
        f"{role}_{name}": values[nodes]
        for name, values in graph.attributes.items()
        for role, nodes in zip(("source", "target"), edges.T, strict=True)
    }
    return pandas.concat([table, pandas.DataFrame(columns, table.index)], axis=1)


def build_node_table(graph: Readable) -> pandas.DataFrame:
    degrees, births, scores = graph.degrees(), graph.births(), graph.scores
    columns: dict[str, Any] = {
        "birth": np.nan if births is None else births,
        "degree": degrees,
        "in_degree": graph.in_degrees(),
        "rank": compute_ranks_by_degree(np.bincount(degrees))[degrees],
    }
    if scores is not None:
        columns["score"] = scores
    attributes = graph.attributes
    for name, values in attributes.items():
        columns[find_unused_name(name, {*columns, *attributes}) if name in columns else name] = (
            values
        )
    return pandas.DataFrame(columns, pandas.Index(graph.labels, name="label"))


def _get_export_edges(
    graph: Readable, directed: bool | None, times: Times | None
) -> tuple[Ints, Times | None, bool]:
    """Return (edges, times, directed). If undirected, a pair occurs once, at its earliest time."""
    edges = graph.edges()
    if is_directed(graph) if directed is None else directed:
        return edges, times, True
    if times is None:
        return find_adjacent_pairs(edges), None, False
    pairs = np.ascontiguousarray(np.sort(edges)[:, ::-1], np.int32)
    pair_count, pair_indexes = deduplicate_edges(pairs, graph.n_nodes, return_inverse=True)
    times = timestamps.compute_group_minima(times, pair_indexes, pair_count)
    return pairs[:pair_count], None if is_missing(times).all() else times, False
