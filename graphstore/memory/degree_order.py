"""The in-memory implementation of the order by degree that `Growable` specifies."""

import numpy as np

from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.intrinsics import prefetch
from rankgrowth.utils.jit import compiled, inlined

_LOOKAHEAD = 48
_CACHE_LINE = 16  # elements


class DegreeOrder:
    """Nodes sorted by in-degree, with the bounds of each tie class, so an edge costs one swap.

    Sources must arrive in ascending order. Future nodes are preallocated at the end.
    """

    def __init__(self, capacity: int, *, track_positions: bool = False) -> None:
        self.capacity = capacity
        # One allocation, because NumPy requests huge pages only for 4 MiB or more.
        self.node_at, self._degree_at = np.zeros((2, capacity), np.int32)
        self.node_at[:] = np.arange(capacity, dtype=np.int32)
        self._class_stops = np.zeros(
            capacity + 2, np.int32
        )  # the count of nodes with degree >= index
        self._positions = self.node_at[: capacity if track_positions else 0].copy()

    def resolve(self, edges: Ints, tie_breakers: Floats) -> None:
        """Replace rows of (source, position) by (source, target), and apply those edges."""
        _resolve_by_degree(
            edges, tie_breakers, self.node_at, self._degree_at, self._class_stops, self._positions
        )

    def apply(self, edges: Ints) -> None:
        """Apply edges whose targets are known. Requires `track_positions=True`."""
        _apply_edges(edges, self.node_at, self._degree_at, self._class_stops, self._positions)


def compute_degree_order(edges: Ints, n_nodes: int) -> Ints:
    """Return the node at each position of the degree order, after applying `edges`."""
    order = DegreeOrder(n_nodes, track_positions=True)
    order.apply(edges)
    return order.node_at


@inlined
def _promote_node(
    position: int, degree: int, node_at: Ints, degree_at: Ints, class_stops: Ints, positions: Ints
) -> int:
    front = np.uint32(class_stops[np.uint32(degree + 1)])
    prefetch(node_at, front + _CACHE_LINE)  # too many streams for the hardware prefetcher
    prefetch(degree_at, front + _CACHE_LINE)
    node, displaced = node_at[np.uint32(position)], node_at[front]
    node_at[np.uint32(position)], node_at[front] = displaced, node
    degree_at[front] = degree + 1
    class_stops[np.uint32(degree + 1)] = front + 1
    if len(positions):
        positions[displaced], positions[node] = position, front
    return int(node)


@inlined
def _select_position(degree: int, tie_breaker: float, class_stops: Ints) -> int:
    front, stop = class_stops[np.uint32(degree + 1)], class_stops[np.uint32(degree)]
    return int(front + int(tie_breaker * (stop - front)))


@compiled
def _resolve_by_degree(
    edges: Ints,
    tie_breakers: Floats,
    node_at: Ints,
    degree_at: Ints,
    class_stops: Ints,
    positions: Ints,
) -> None:
    """Apply each edge immediately: ranks ascend, so no swap affects a later rank's tie class."""
    for i in range(len(edges)):
        class_stops[0] = edges[i, 0]
        if i + 2 * _LOOKAHEAD < len(edges):
            prefetch(degree_at, edges[i + 2 * _LOOKAHEAD, 1])
            # Class bounds increase slowly, so a later target is at or just after this estimate.
            row = np.uint64(i + _LOOKAHEAD)
            estimate = _select_position(
                degree_at[np.uint32(edges[row, 1])], tie_breakers[row], class_stops
            )
            prefetch(node_at, estimate)
            prefetch(node_at, estimate + _CACHE_LINE)
        degree = degree_at[np.uint32(edges[i, 1])]
        position = _select_position(degree, tie_breakers[i], class_stops)
        edges[i, 1] = _promote_node(position, degree, node_at, degree_at, class_stops, positions)


@compiled
def _apply_edges(
    edges: Ints, node_at: Ints, degree_at: Ints, class_stops: Ints, positions: Ints
) -> None:
    for i in range(len(edges)):
        position = positions[edges[i, 1]]
        _promote_node(position, degree_at[position], node_at, degree_at, class_stops, positions)
