"""The sides of a two-mode graph: which nodes are candidates, and how samplers number them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.graph import Graph
from rankgrowth.utils.array_types import Ints


def find_candidates(graph: Graph, source: int | None) -> NDArray[np.bool_]:
    """Return a mask of the side opposite `source`, or of all nodes in a one-mode graph.

    A new node, `source=None`, is on the choosing side.
    """
    if (target_side := graph.target_side) is None:
        return np.ones(graph.n_nodes, bool)
    return ~target_side if source is not None and target_side[source] else target_side.copy()


def orient_edges(edges: Ints) -> Ints:
    """Return the edges with the greater node number first."""
    return np.column_stack([np.maximum(*edges.T), np.minimum(*edges.T)])


class TargetNumbering:
    """Renumbers an initial two-mode graph so that `targets[i]` is node i, and choosers follow.

    Samplers require the candidates to be a prefix of the nodes. New nodes keep their numbers.
    """

    def __init__(self, target_side: NDArray[np.bool_]) -> None:
        self.targets: Ints = np.flatnonzero(target_side)
        self._numbers = np.argsort(np.argsort(~target_side, kind="stable")).astype(np.int32)

    def renumber_nodes(self, nodes: Ints) -> Ints:
        """Return the internal numbers of `nodes`."""
        is_initial = (nodes >= 0) & (nodes < len(self._numbers))
        return np.where(is_initial, self._numbers.take(nodes, mode="clip"), nodes)

    def renumber_edges(self, edges: Ints) -> Ints:
        """Return the edges in internal numbers, directed from chooser to target."""
        oriented = orient_edges(self.renumber_nodes(edges))
        self.check_targets(edges[oriented[:, 1] >= len(self.targets), 1])
        return oriented

    def check_targets(self, nodes: Iterable[int]) -> None:
        """Raise ValueError if any of these nodes is on the choosing side."""
        numbers = np.fromiter(nodes, np.int64)
        if len(invalid := numbers[self.renumber_nodes(numbers) >= len(self.targets)]):
            raise ValueError(
                f"cannot link to node {invalid[0]}: in a two-mode graph, a new node links only to "
                "nodes where target_side is True"
            )
