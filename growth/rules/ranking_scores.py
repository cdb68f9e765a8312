"""The built-in ranking scores of a finished graph. A higher score ranks first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.attributes import Attributes, is_missing
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.protocols import is_directed
from rankgrowth.graphstore.timestamps import Times
from rankgrowth.utils.array_types import Floats, Ints


def to_time_indices(values: Times) -> Ints:
    """Return the dense rank of each value, from 1, or 0 for a missing value."""
    if values.dtype.kind == "i" and len(values):
        low = int(values.min())
        if int(values.max()) - low <= len(values):  # counting is faster than sorting
            offsets = np.subtract(values, low, dtype=np.int64)
            return np.cumsum(np.bincount(offsets) > 0)[offsets]
    is_known = ~is_missing(values)
    indices = np.zeros(len(values), np.int64)
    indices[is_known] = np.unique(values[is_known], return_inverse=True)[1] + 1
    return indices


def get_edge_time_indices(graph: Graph) -> Ints:
    """Return the time index of each edge. Edges with no time tie, before all others."""
    times = graph.times()
    return np.zeros(len(graph.edges()), np.int64) if times is None else to_time_indices(times)


def get_arrival_time_indices(graph: Graph) -> Ints:
    """Return the index of each node's arrival time, or its number if no time is explicit."""
    has_explicit_times = graph.explicit_times is not None or graph.explicit_births is not None
    arrival_times = graph.births() if has_explicit_times else None
    return np.arange(graph.n_nodes) if arrival_times is None else to_time_indices(arrival_times)


def count_degrees(graph: Graph) -> Ints:
    """Return the in-degrees, or the degrees if the graph is undirected or has two modes."""
    return graph.degrees() if graph.is_two_mode else graph.in_degrees()


def count_recent_edges(graph: Graph, window: int) -> Ints:
    """Count each node's degree in the last `window` edges and those tied with them in time."""
    edges, time_indices = graph.edges(), get_edge_time_indices(graph)
    if window < len(edges):
        edges = edges[time_indices >= np.partition(time_indices, -window)[-window]]
    counts_sources = graph.is_two_mode or not is_directed(graph)
    return np.bincount(edges.ravel() if counts_sources else edges[:, 1], minlength=graph.n_nodes)


def get_last_edge_time_indices(graph: Graph) -> Ints:
    """Return the time index of each node's last edge, or -1 for an isolated node."""
    last_times, time_indices = np.full(graph.n_nodes, -1), get_edge_time_indices(graph)
    for endpoints in graph.edges().T:
        np.maximum.at(last_times, endpoints, time_indices)
    return last_times


def count_older_nodes(graph: Graph, nodes: Ints) -> Ints:
    """Return, for each of `nodes`, how many of them arrived strictly earlier."""
    arrivals = get_arrival_time_indices(graph)[nodes]
    return np.sort(arrivals).searchsorted(arrivals)


def get_attribute(attributes: Attributes, name: str) -> NDArray[Any]:
    if name not in attributes:
        available = ", ".join(map(repr, attributes)) or "none"
        raise ValueError(f"the nodes have no attribute {name!r}; they have {available}")
    return attributes[name]


def rank_attribute(graph: Graph, name: str) -> Floats:
    """Return the node attribute `name` as scores. Nodes with a missing value tie for last."""
    values = get_attribute(graph.attributes, name)
    is_absent = is_missing(values)
    if values.dtype == object and not is_absent.all() and isinstance(values[~is_absent][0], str):
        raise ValueError(
            f"attribute must have numbers or dates to rank by, but {name!r} contains text, "
            f"such as {values[~is_absent][0]!r}"
        )
    return to_time_indices(values).astype(np.float64)
