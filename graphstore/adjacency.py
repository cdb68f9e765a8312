"""In-memory adjacency lists, and random walks on them."""

from typing import NamedTuple, get_args

import numpy as np

from rankgrowth.graphstore.protocols import NO_NODE, WalkKind
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.intrinsics import prefetch
from rankgrowth.utils.jit import compiled, inlined

WALK_KINDS = get_args(WalkKind.__value__)
_METROPOLIS = WALK_KINDS.index("metropolis")
_NON_BACKTRACKING = WALK_KINDS.index("non_backtracking")
_LOOKAHEAD = 64
_MAX_UNSORTED_RUN = 64


class Adjacency(NamedTuple):
    """The neighbours of node v are `entries[starts[v]:stops[v]]`, in ascending order."""

    starts: Ints
    stops: Ints
    entries: Ints


def find_adjacent_pairs(edges: Ints) -> Ints:
    """Return each adjacent pair once, as (greater, lesser) node number, sorted by the greater."""
    if _are_sorted_pairs(edges):
        return edges
    keys = _encode_pairs(edges)
    keys.sort()
    return _decode_distinct_pairs(keys)


@compiled
def _are_sorted_pairs(edges: Ints) -> bool:
    """Whether `edges` has the form that `find_adjacent_pairs` returns, as in a grown graph.

    Also false if a source has too many edges for the insertion sort in `_fill_adjacency`.
    """
    for i in range(len(edges)):
        source = edges[i, 0]
        if source <= edges[i, 1] or (i > 0 and source < edges[i - 1, 0]):
            return False
        if i >= _MAX_UNSORTED_RUN and source == edges[i - _MAX_UNSORTED_RUN, 0]:
            return False
    return True


@compiled
def _encode_pairs(edges: Ints) -> Ints:
    keys = np.empty(len(edges), np.int64)
    for i in range(len(edges)):
        source, target = np.int64(edges[i, 0]), np.int64(edges[i, 1])
        keys[i] = max(source, target) << 32 | min(source, target)
    return keys


@compiled
def _decode_distinct_pairs(keys: Ints) -> Ints:
    pairs = np.empty((len(keys), 2), np.int32)
    count = 0
    for i in range(len(keys)):
        pairs[count, 0] = keys[i] >> 32
        pairs[count, 1] = keys[i] & 0xFFFFFFFF
        count += i == 0 or keys[i] != keys[i - 1]
    return pairs[:count]


def count_endpoints(edges: Ints, n_nodes: int, *, both: bool) -> Ints:
    """Count each node as a target, or as `both` endpoints. `np.bincount` would copy `edges`."""
    counts = np.zeros(n_nodes, np.int32)
    _count_endpoints(edges, counts, both)
    return counts.astype(np.int64)


@compiled
def _count_endpoints(edges: Ints, counts: Ints, both: bool) -> None:
    for i in range(len(edges)):
        prefetch(counts, edges[min(i + _LOOKAHEAD, len(edges) - 1), 1])
        counts[edges[i, 1]] += 1
        counts[edges[i, 0]] += both


def build_adjacency(pairs: Ints, degrees: Ints) -> Adjacency:
    """Build adjacency lists from the result of `find_adjacent_pairs`."""
    # `starts` and `stops` are views of one narrow array, to reduce cache misses in walks.
    bounds: Ints = np.zeros(len(degrees) + 1, np.int32 if pairs.size < 2**31 else np.int64)
    adjacency = Adjacency(bounds[:-1], bounds[1:], np.empty(pairs.size, np.int32))
    _fill_adjacency(pairs, degrees, adjacency.stops, adjacency.entries)
    return adjacency


@compiled
def _fill_adjacency(pairs: Ints, degrees: Ints, stops: Ints, entries: Ints) -> None:
    start = 0
    for node in range(len(degrees)):
        stops[node] = start
        start += degrees[node]
    last = len(pairs) - 1
    for i in range(len(pairs)):
        prefetch(stops, pairs[min(i + 2 * _LOOKAHEAD, last), 1])
        prefetch(entries, stops[pairs[min(i + _LOOKAHEAD, last), 1]])
        if i == 0 or pairs[i, 0] != pairs[i - 1, 0]:
            start = stops[pairs[i, 0]]  # its list is still empty
        insert_pair(stops, entries, pairs[i, 0], pairs[i, 1], start)


@inlined
def insert_pair(stops: Ints, entries: Ints, greater: int, lesser: int, start: int) -> None:
    """Append each node to the other's list, and keep both lists sorted.

    Pairs arrive sorted by `greater`, so only its list, at `start`, needs an insertion sort.
    """
    entries[stops[lesser]] = greater
    stops[lesser] += 1
    slot = stops[greater]
    stops[greater] += 1
    while slot > start and entries[slot - 1] > lesser:
        entries[slot] = entries[slot - 1]
        slot -= 1
    entries[slot] = lesser


def run_walk(
    adjacency: Adjacency, start: int, uniforms: Floats, kind: WalkKind, previous: int
) -> Ints:
    """Take one step for each of `uniforms`, as `Walkable.walk_from` specifies."""
    path = np.empty(len(uniforms), np.int64)
    _run_walk(*adjacency, start, previous, uniforms, WALK_KINDS.index(kind), path)
    return path


@compiled
def _run_walk(
    starts: Ints,
    stops: Ints,
    entries: Ints,
    node: int,
    previous: int,
    uniforms: Floats,
    kind: int,
    path: Ints,
) -> None:
    for step in range(len(uniforms)):
        first = starts[np.uint32(node)]
        degree = stops[np.uint32(node)] - first
        if degree == 0:
            next_node = node
        elif kind == _NON_BACKTRACKING and degree > 1 and previous != NO_NODE:
            slot = first + int(uniforms[step] * (degree - 1))
            next_node = entries[slot + (entries[slot] >= previous)]
        else:
            x = uniforms[step] * degree
            next_node = entries[first + int(x)]
            if kind == _METROPOLIS:
                proposed_degree = stops[next_node] - starts[next_node]
                if (x - int(x)) * proposed_degree >= degree:
                    next_node = node
        previous, node = node, next_node
        path[step] = node
