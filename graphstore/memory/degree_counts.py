"""Updates the two arrays of `MemoryStore`: the edges, and a row of degree counts per node."""

import numpy as np

from rankgrowth.graphstore.adjacency import count_endpoints
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled, inlined

# The columns of the count table. Row d of ABOVE is the number of nodes with degree greater than d.
IN_DEGREE, DEGREE, ABOVE = range(3)


def build_counts(edges: Ints, pairs: Ints, n_nodes: int) -> Ints:
    """Build the count table of a graph from its `edges` and its adjacent `pairs`."""
    degrees = count_endpoints(pairs, n_nodes, both=True)
    above = n_nodes - np.cumsum(np.bincount(degrees, minlength=n_nodes))
    return np.column_stack([count_endpoints(edges, n_nodes, both=False), degrees, above]).astype(
        np.int32
    )


@compiled
def stage_ranks(ranks: Ints, tie_breakers: Floats, source: int, edges: Ints) -> bool:
    """Write (source, position) rows to `edges`, and return whether the arguments are valid."""
    if len(tie_breakers) != len(ranks):
        return False
    last = 0
    for i in range(len(ranks)):
        if not (last < ranks[i] <= source and 0 <= tie_breakers[i] < 1):
            return False
        last = ranks[i]
        edges[i, 0], edges[i, 1] = source, last - 1
    return True


@inlined
def _increment_degree(node: int, counts: Ints) -> None:
    counts[counts[node, DEGREE], ABOVE] += 1
    counts[node, DEGREE] += 1


@inlined
def _count_edge(source: int, target: int, counts: Ints, column: int, max_degree: int) -> int:
    counts[target, IN_DEGREE] += 1
    _increment_degree(target, counts)
    _increment_degree(source, counts)
    return max(max_degree, int(counts[target, column]), int(counts[source, column]))


@compiled
def count_edges(
    edges: Ints, first: int, counts: Ints, column: int, max_degree: int, maxima: Ints
) -> int:
    """Add the edges of the sources from `first` on to `counts`, and return the new maximum.

    `maxima` receives the maximum of `column` after each source.
    """
    row = 0
    for source in range(first, first + len(maxima)):
        while row < len(edges) and edges[row, 0] == source:
            max_degree = _count_edge(source, edges[row, 1], counts, column, max_degree)
            row += 1
        maxima[source - first] = max_degree
    return max_degree


@compiled
def append_edges(
    targets: Ints, source: int, edges: Ints, row: int, counts: Ints, column: int, max_degree: int
) -> int:
    """Write and count one source's edges. Return `column`'s maximum, or -1 for invalid targets."""
    for i in range(len(targets)):
        if not 0 <= targets[i] < source:
            return -1
        for earlier in range(i):
            if targets[earlier] == targets[i]:
                return -1
    for i in range(len(targets)):
        edges[row + i, 0], edges[row + i, 1] = source, targets[i]
        max_degree = _count_edge(source, targets[i], counts, column, max_degree)
    return max_degree
