"""A stable layout: each displayed node occupies one slot on a sunflower (Vogel) spiral."""

import math

import numpy as np

from rankgrowth.utils.array_types import Floats, Ints

N_SLOTS = 300
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def _compute_spiral() -> Floats:
    """Return slot positions, about one unit apart at the edge and sparser near the central hubs."""
    slots = np.arange(N_SLOTS)
    radii, angles = 1.05 * slots**0.4, slots * _GOLDEN_ANGLE
    radii[1:] += 0.45
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


_POINTS = _compute_spiral()
_RADII = np.hypot(*_POINTS.T)


class Layout:
    """Assigns a slot to each new node. The slot is fixed while the node is displayed."""

    def __init__(self) -> None:
        self._slot_by_node: dict[int, int] = {}
        self._n_active_slots = 0

    @property
    def radius(self) -> float:
        """The maximum distance of a node from the origin. It never decreases."""
        return float(_RADII[self._n_active_slots - 1])

    def assign_positions(self, nodes: Ints, edges: Ints) -> Floats:
        """Return the positions of at most `N_SLOTS` nodes, in arrival order, joined by `edges`."""
        retained_nodes = self._slot_by_node.keys() & nodes.tolist()
        slot_by_node = self._slot_by_node = {
            node: self._slot_by_node[node] for node in retained_nodes
        }
        is_free = np.ones(N_SLOTS, bool)
        is_free[list(slot_by_node.values())] = False
        for node in nodes.tolist():
            if node in slot_by_node:
                continue
            # Spare slots let a new node be positioned near its targets.
            self._n_active_slots = max(
                self._n_active_slots, min(N_SLOTS, 4 + len(slot_by_node) * 8 // 7)
            )
            slots = np.flatnonzero(is_free[: self._n_active_slots])
            targets = [slot_by_node[target] for target in edges[edges[:, 0] == node, 1].tolist()]
            centroid = _POINTS[targets or [0]].mean(axis=0)
            slot_by_node[node] = int(slots[np.hypot(*(_POINTS[slots] - centroid).T).argmin()])
            is_free[slot_by_node[node]] = False
        return _POINTS[[slot_by_node[node] for node in nodes.tolist()]]
