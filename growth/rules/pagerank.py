"""PageRank, computed in one pass over the edges that point from newer to older nodes."""

import numpy as np
lazy from scipy import sparse

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.protocols import is_directed
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.intrinsics import prefetch
from rankgrowth.utils.jit import compiled

_DAMPING = 0.85
_DROPPED_BITS = 13
_TOLERANCE = 1e-14
_MAX_ITERATIONS = 250  # damping reduces the error below _TOLERANCE within 200
_LOOKAHEAD = 128  # endpoints


def compute_pagerank(graph: Graph) -> Floats:
    """Return the PageRank. Undirected edges count both ways, and dangling nodes link to all."""
    edges, visits = graph.edges(), np.ones(graph.n_nodes)
    if not is_directed(graph):
        edges = np.concatenate([edges, edges[:, ::-1]])
    elif len(remaining := edges[: _propagate_visits(edges.ravel(), -1, visits)]):
        visits[:] = 1  # repeat, stopping at the nodes that `remaining` can reach
        edges = edges[: _propagate_visits(edges.ravel(), int(remaining.max()), visits)]
    else:
        edges = remaining
    if len(edges):
        _run_power_iteration(edges, visits[: edges.max() + 1])
    _round_mantissas(visits.view(np.int64))
    visits /= visits.sum()
    return visits


@compiled
def _round_mantissas(float_bits: Ints) -> None:
    """Round half to even, so that equal scores tie although their summation orders differ."""
    for i in range(len(float_bits)):
        is_odd = float_bits[i] >> _DROPPED_BITS & 1
        float_bits[i] = (
            float_bits[i] + (1 << _DROPPED_BITS - 1) - 1 + is_odd >> _DROPPED_BITS << _DROPPED_BITS
        )


@compiled
def _propagate_visits(endpoints: Ints, stop_node: int, visits: Floats) -> int:
    """Solve the equations in one pass from the newest node, while edges point to older nodes.

    Stop at `stop_node`, or at the first edge that is out of order. Return the number of edges left.
    """
    one, two = np.uint64(1), np.uint64(2)  # flat, unsigned indices halve the run time
    stop = np.uint64(len(endpoints))
    while stop > 0:
        start = stop - two
        source, max_target = endpoints[start], endpoints[start + one]
        while start > 0 and endpoints[start - two] == source:
            start -= two
            max_target = max(max_target, endpoints[start + one])
        if source <= max(stop_node, max_target) or (start > 0 and endpoints[start - two] > source):
            break
        contribution = _DAMPING * visits[np.uint32(source)] / np.int64(stop - start >> one)
        prefetch(endpoints, np.int64(start) - 8 * _LOOKAHEAD)
        lookahead = min(start, np.uint64(_LOOKAHEAD))
        while stop > start:
            prefetch(visits, endpoints[stop - one - lookahead])
            visits[np.uint32(endpoints[stop - one])] += contribution
            stop -= two
    return int(np.int64(stop >> one))


def _run_power_iteration(edges: Ints, visits: Floats) -> None:
    """Add the visits along arbitrary `edges` to `visits`, by power iteration."""
    sources, targets = edges.T
    edge_weights = _DAMPING / np.bincount(sources)[sources]
    transition = sparse.csr_array(
        (edge_weights, (targets, sources)), shape=(len(visits), len(visits))
    )
    probabilities = restart_distribution = visits / visits.sum()
    for _ in range(_MAX_ITERATIONS):
        previous, probabilities = probabilities, transition @ probabilities
        restart_probability = 1 - probabilities.sum()
        probabilities += restart_probability * restart_distribution
        if np.abs(probabilities - previous).sum() < _TOLERANCE:
            break
    visits[:] = probabilities * (visits.sum() / restart_probability)
