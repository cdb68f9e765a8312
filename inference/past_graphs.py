"""Snapshots of a timed graph before each time, as input for user-defined rules and functions."""

import numpy as np

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.protocols import get_structure_metadata
from rankgrowth.graphstore.timestamps import Times
from rankgrowth.utils.array_types import Ints


class PastGraphs:
    """Numbers the nodes in order of arrival, so that each past graph is a prefix of the arrays.

    `numbers` gives the new number of each node of `graph`.
    """

    def __init__(self, graph: Graph, arrival_order: Ints) -> None:
        self.numbers: Ints = np.argsort(arrival_order).astype(np.int32)
        births, scores = graph.births(), graph.scores
        assert births is not None
        self._labels, self._births = graph.labels[arrival_order], births[arrival_order]
        self._scores = None if scores is None else scores[arrival_order]
        self.attributes = {name: values[arrival_order] for name, values in graph.attributes.items()}
        self._metadata = get_structure_metadata(graph)

    def build_graph(self, node_count: int, edges: Ints, times: Times) -> Graph:
        """Return the first `node_count` nodes with these edges, which are in the new numbers."""
        return Graph.from_validated(
            edges,
            node_count,
            labels=self._labels[:node_count],
            times=times,
            births=self._births[:node_count],
            attributes={name: values[:node_count] for name, values in self.attributes.items()},
            scores=None if self._scores is None else self._scores[:node_count],
            metadata=self._metadata,
        )
