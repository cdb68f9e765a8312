"""Building bipartite (two-mode) graphs, in which each side has its own id namespace."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.graph_builder import build_from_names
from rankgrowth.graphstore.protocols import SIDE_ATTRIBUTE
from rankgrowth.graphstore.sides import LABEL_PREFIXES
from rankgrowth.graphstore.timestamps import Times
from rankgrowth.utils.array_types import Ints


def build_two_mode_graph(
    left: NDArray[Any], right: NDArray[Any], rows: Ints, times: Times | None = None
) -> Graph:
    """Build a bipartite graph. Each of `rows` is an index into `left` and an index into `right`.

    If an id occurs on both sides, all labels get a prefix: left-1, right-1 and so on.
    """
    sides = [[str(label) for label in side.tolist()] for side in (left, right)]
    if not set(sides[0]).isdisjoint(sides[1]):
        sides = [[LABEL_PREFIXES[side] + id for id in ids] for side, ids in enumerate(sides)]
    edges = rows + np.array([0, len(left)], np.int32)
    return build_from_names(
        [*sides[0], *sides[1]],
        edges,
        directed=False,
        times=times,
        attributes={SIDE_ATTRIBUTE: np.repeat([0, 1], [len(left), len(right)])},
        metadata={"two_mode": True},
    )


def split_sides(labels: NDArray[Any], rows: Ints) -> list[tuple[NDArray[Any], Ints]]:
    """For each column of `rows`, return its distinct labels and its entries' indices into them."""
    unique_results = (np.unique(column, return_inverse=True) for column in rows.T)
    return [(labels[node_numbers], indices) for node_numbers, indices in unique_results]
