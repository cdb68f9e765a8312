"""Global statistics of a graph. Edge direction is ignored unless a function says otherwise."""

import math

import numpy as np

from rankgrowth.graphstore.attributes import is_missing
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.protocols import is_directed
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled


def count_triangles(graph: Graph) -> Ints:
    """Return the number of triangles that contain each node."""
    pairs, n_nodes = graph.get_adjacent_pairs(), graph.n_nodes
    counts, offsets = np.zeros(n_nodes, np.int64), np.zeros(n_nodes + 2, np.int64)
    scratch = np.empty(len(pairs), np.uint32), np.full(n_nodes, -1, np.int32)
    _count_triangles(pairs, graph.degrees().astype(np.int32), offsets, *scratch, counts)
    return counts


def compute_clustering(graph: Graph, triangle_counts: Ints | None = None) -> float:
    """Return the mean local clustering coefficient of nodes with at least two neighbours.

    `triangle_counts` is an optional precomputed result of `count_triangles`.
    """
    wedges = _count_wedges(graph)
    closed = count_triangles(graph) if triangle_counts is None else triangle_counts
    return _divide_or_nan((closed / np.maximum(wedges, 1)).sum(), int(np.count_nonzero(wedges)))


def compute_transitivity(graph: Graph, triangle_counts: Ints | None = None) -> float:
    """Return the fraction of two-edge paths that a third edge closes."""
    return _divide_or_nan(
        (count_triangles(graph) if triangle_counts is None else triangle_counts).sum(),
        _count_wedges(graph).sum(),
    )


def compute_assortativity(graph: Graph) -> float:
    """Return the correlation between the degrees of an edge's endpoints (Newman 2002)."""
    return _divide_or_nan(*_compute_degree_covariances(graph.get_adjacent_pairs(), graph.degrees()))


def compute_reciprocity(graph: Graph) -> float:
    """Return the fraction of directed edges whose reverse edge exists."""
    n_directed_edges = len(graph.edges())
    return (
        _divide_or_nan(2 * (n_directed_edges - graph.n_edges), n_directed_edges)
        if is_directed(graph)
        else math.nan
    )


def compute_top_fraction(degrees: Ints) -> float:
    """Return the fraction of the sum of `degrees` that the largest 1% contribute."""
    top_count = math.ceil(len(degrees) / 100)
    return _divide_or_nan(np.sort(degrees)[len(degrees) - top_count :].sum(), degrees.sum())


def compute_age_correlation(graph: Graph, degrees: Ints) -> float:
    """Return Spearman's correlation of `degrees` with age: positive if hubs are older."""
    if (arrival_times := graph.births()) is None or not (
        has_time := ~is_missing(arrival_times)
    ).any():
        return math.nan
    ages, ranks = (
        -_compute_centred_ranks(arrival_times[has_time]),
        _compute_centred_ranks(degrees[has_time]),
    )
    return _divide_or_nan(float(ages @ ranks), math.sqrt((ages @ ages) * (ranks @ ranks)))


def _compute_centred_ranks(values: Ints) -> Floats:
    _, group_indices, sizes = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(sizes) - (sizes + len(values)) / 2)[group_indices]
    return ranks


def _count_wedges(graph: Graph) -> Floats:
    degrees = graph.degrees()
    return degrees * (degrees - 1.0) / 2


def _divide_or_nan(numerator: float | np.integer, denominator: float | np.integer) -> float:
    return float(numerator / denominator) if denominator > 0 else math.nan


@compiled
def _compute_degree_covariances(pairs: Ints, degrees: Ints) -> tuple[float, float]:
    """Return the unnormalised covariance and variance of the degrees of edge endpoints."""
    squares, products, product_sum, variance_sum = 0, 0, 0.0, 0.0
    for node in range(len(degrees)):
        squares += degrees[node] ** 2
    mean = squares / max(2 * len(pairs), 1)
    for node in range(len(degrees)):
        variance_sum += degrees[node] * (degrees[node] - mean) ** 2
    for i in range(len(pairs)):
        products += degrees[np.uint32(pairs[i, 0])] * degrees[np.uint32(pairs[i, 1])]
        if products > 2**62:  # integer addition is faster; flush before it overflows
            product_sum, products = product_sum + products, 0
    return 2 * (product_sum + products) - mean * squares, variance_sum


@compiled
def _count_triangles(
    pairs: Ints, degrees: Ints, offsets: Ints, adjacency: Ints, marks: Ints, counts: Ints
) -> None:
    """Store each edge at its lower-degree endpoint to keep lists short (Chiba and Nishizeki)."""
    for i in range(len(pairs)):
        offsets[pairs[i, int(degrees[pairs[i, 0]] > degrees[pairs[i, 1]])] + 2] += 1
    for node in range(len(degrees)):
        offsets[node + 2] += offsets[node + 1]
    for i in range(len(pairs)):
        lower = int(degrees[pairs[i, 0]] > degrees[pairs[i, 1]])
        adjacency[offsets[pairs[i, lower] + 1]] = pairs[i, 1 - lower]
        offsets[pairs[i, lower] + 1] += 1
    for node in range(len(degrees)):
        first, stop = np.uint64(offsets[node]), np.uint64(offsets[node + 1])
        for slot in range(first, stop):
            marks[adjacency[slot]] = node
        for slot in range(first, stop):
            second, closed = adjacency[slot], 0
            for second_slot in range(np.uint64(offsets[second]), np.uint64(offsets[second + 1])):
                is_triangle = marks[adjacency[second_slot]] == node
                counts[adjacency[second_slot]] += is_triangle
                closed += is_triangle
            counts[second] += closed
            counts[node] += closed
