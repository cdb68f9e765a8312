"""The memory store: a graph that can be read while it grows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore import adjacency, growable, validation
from rankgrowth.graphstore.attributes import Attributes, as_attribute, as_list, pad_values
from rankgrowth.graphstore.graph import Graph, as_read_only
from rankgrowth.graphstore.growable import (
    AddNodesResult,
    AttributeChanges,
    AttributeValue,
    Growable,
    StoreOrder,
)
from rankgrowth.graphstore.labels import LabelIndex, extend_labels
from rankgrowth.graphstore.memory import degree_counts
from rankgrowth.graphstore.memory.degree_order import DegreeOrder
from rankgrowth.graphstore.memory.neighbour_lists import NeighbourLists
from rankgrowth.graphstore.memory.score_order import ScoreOrder, pad_scores
from rankgrowth.graphstore.protocols import Loadable, Nodes, Readable, is_directed
from rankgrowth.graphstore.snapshots import to_memory_graph
from rankgrowth.utils.array_types import Floats, Ints

_INT64 = np.dtype(np.int64)
_UNUSED_MAXIMA: Ints = np.empty(1, np.int64)  # an output buffer whose value is unused
_MAX_PAIRWISE_TARGETS = 256  # with more targets, a sort finds duplicates faster


class MemoryStore(Graph, Growable, Loadable):
    """The default store of a `RankModel`. It has the methods of `Graph`, also during growth.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> store = rg.MemoryStore()
    >>> rg.RankModel(100, m=2, rng=7, store=store).run_model()
    >>> store
    <MemoryStore: 100 nodes, 197 edges>
    """

    _n_edge_rows: int
    _counts: Ints
    _ranked_column: int
    _max_in_degree: int
    _ranking: StoreOrder
    _order: DegreeOrder | ScoreOrder | None  # built when a rank is first resolved

    def __init__(self) -> None:
        self._copy_from(Graph.from_validated(np.empty((0, 2), np.int32), 0))

    def load(self, graph: Readable, *, replace: bool = False) -> None:
        if self.n_nodes and not replace:
            raise FileExistsError(
                "the store already contains a graph; pass force=True to replace it"
            )
        self._copy_from(graph)

    def begin(
        self, metadata: Mapping[str, Any], *, initial: Readable | None = None, replace: bool = False
    ) -> None:
        self.load(growable.create_initial_graph(metadata, initial), replace=replace)

    def find_run(self) -> None:
        return  # there is no other client, so a forced run has already replaced the graph

    def reopen(self, metadata: Mapping[str, Any]) -> None:
        self._metadata = dict(metadata)

    def rank_by(self, prestige: StoreOrder) -> None:
        self._ranking = prestige
        self._scores = None if isinstance(prestige, str) else prestige
        self._order = None

    @property
    def max_in_degree(self) -> int:
        return self._max_in_degree

    @property
    def n_edges(self) -> int:
        return self._n_edge_rows - self._n_reciprocated

    @property
    def labels(self) -> NDArray[Any]:
        return super().labels[: self._n_nodes]

    @property
    def scores(self) -> Floats | None:
        if self._scores is None:
            return None
        return as_read_only(pad_scores(self._scores, self.n_nodes))

    @property
    def attributes(self) -> Attributes:
        for name, changed in self._attribute_changes.items():
            column = self._attributes.get(name, np.empty(0, object))
            values = as_list(pad_values(column, self._n_nodes))
            for node, value in changed.items():
                values[node] = value
            self._attributes[name] = as_attribute(values)
        self._attribute_changes.clear()
        return super().attributes

    def edges(self) -> Ints:
        return as_read_only(self._edges[: self._n_edge_rows])

    def degrees(self) -> Ints:
        return self._degrees.astype(np.int64)

    def in_degrees(self) -> Ints:
        return self._in_degrees.astype(np.int64)

    def before(self, time: Any) -> Graph:
        return to_memory_graph(self).before(time)

    def subgraph(self, labels: Any) -> Graph:
        return to_memory_graph(self).subgraph(labels)

    # Agents query one or two nodes at a time. These overrides avoid allocating arrays for that.

    def rank(self, label: Any) -> Any:
        ranks = 1 + self._counts[degrees := self.degree(label), degree_counts.ABOVE]
        return int(ranks) if isinstance(degrees, int) else ranks.astype(np.int64)

    def neighbours(self, label: Any) -> Any:
        if self._labels is None and self._is_node_number(label):
            return self._get_neighbour_lists().get_neighbours(label)
        if self._labels is None and type(label) is list and all(map(self._is_node_number, label)):
            return self.get_neighbour_numbers(label)
        return super().neighbours(label)

    def get_neighbour_numbers(self, nodes: Nodes) -> list[Ints]:
        if type(nodes) is list and all(map(self._is_node_number, nodes)):
            return list(map(self._get_neighbour_lists().get_neighbours, nodes))
        return super().get_neighbour_numbers(nodes)

    def get_degrees(self, nodes: Nodes) -> Ints:
        return super().get_degrees(nodes).astype(np.int64)

    def prestige(self, nodes: Nodes) -> Floats:
        numbers = validation.validate_node_numbers(nodes, self._n_nodes)
        if isinstance(self._ranking, str):
            in_degrees = self._counts[numbers, self._ranked_column]
            return (-numbers if self._ranking == "age" else in_degrees).astype(np.float64)
        values = np.full(len(numbers), -np.inf)
        scored = numbers < len(self._ranking)
        values[scored] = self._ranking[numbers[scored]]
        return values

    def add_nodes(
        self, counts: Ints, targets: Nodes, attributes: AttributeChanges | None = None
    ) -> AddNodesResult:
        counts, numbers = growable.check_targets(counts, targets, self._n_nodes)
        return self._add_batch(counts, numbers, None, attributes)

    def add_nodes_by_rank(
        self,
        counts: Ints,
        ranks: Ints,
        tie_breakers: Floats,
        attributes: AttributeChanges | None = None,
    ) -> AddNodesResult:
        counts, ranks, tie_breakers = growable.check_ranks(
            counts, ranks, tie_breakers, self._n_nodes
        )
        return self._add_batch(counts, ranks - 1, tie_breakers, attributes)

    # A model step adds one node, and validation with NumPy would dominate its run time.

    def add_node(self, targets: Nodes, attributes: AttributeChanges | None = None) -> None:
        numbers = np.asarray(targets)
        if numbers.dtype is not _INT64 or numbers.ndim != 1:
            numbers = validation.validate_node_numbers(targets)
        if len(numbers) > _MAX_PAIRWISE_TARGETS:
            super().add_node(numbers, attributes)
            return
        node, row, column = self._n_nodes, self._n_edge_rows, self._ranked_column
        stop, max_degree = row + len(numbers), self._max_in_degree
        if attributes or node >= len(self._counts) or stop > len(self._edges):
            self._reserve_capacity(node + 1, stop, attributes)
        try:
            max_degree = degree_counts.append_edges(
                numbers, node, self._edges, row, self._counts, column, max_degree
            )
            if max_degree >= 0:
                if type(self._order) is DegreeOrder:
                    self._order.apply(self._edges[row:stop])
                self._n_nodes, self._n_edge_rows, self._max_in_degree = node + 1, stop, max_degree
        except BaseException:
            self._rebuild_counts()
            raise
        if max_degree < 0:
            raise growable.create_targets_error(numbers.tolist(), node)
        if attributes:
            self._buffer_attributes(attributes)

    def add_by_rank(
        self, ranks: Ints, tie_breakers: Floats, attributes: AttributeChanges | None = None
    ) -> Ints:
        node, stop = self._n_nodes, self._n_edge_rows + len(ranks)
        if attributes or node >= len(self._counts) or stop > len(self._edges):
            self._reserve_capacity(node + 1, stop, attributes)
        edges = self._edges[self._n_edge_rows : stop]
        if not degree_counts.stage_ranks(ranks, tie_breakers, node, edges):
            raise growable.create_ranks_error(ranks, tie_breakers, node)
        self._commit(edges, _UNUSED_MAXIMA, tie_breakers, attributes)
        return edges[:, 1].copy()

    def _copy_from(self, graph: Readable) -> None:
        edges, n_nodes = graph.edges().copy(), graph.n_nodes
        fields: dict[str, Any] = {
            "labels": graph.labels,
            "times": graph.explicit_times,
            "births": graph.explicit_births,
            "events": graph.explicit_events,
            "attributes": {name: values.copy() for name, values in graph.attributes.items()},
            "scores": graph.scores,
            "metadata": graph.metadata,
        }
        vars(self).clear()  # clear the previous graph's cached properties
        self._set_fields(edges, n_nodes, **fields)
        self._n_edge_rows = len(edges)
        self._ranked_column = degree_counts.IN_DEGREE if is_directed(self) else degree_counts.DEGREE
        self._attribute_changes: dict[str, dict[int, AttributeValue]] = {}
        self._ranking = "age"
        self._rebuild_counts()

    def _rebuild_counts(self) -> None:
        """Rebuild all the state that is derived from the edges."""
        pairs = adjacency.find_adjacent_pairs(self.edges())
        self._n_reciprocated = self._n_edge_rows - len(pairs)
        self._counts = degree_counts.build_counts(self.edges(), pairs, self._n_nodes)
        self._max_in_degree = int(self._counts[:, self._ranked_column].max(initial=0))
        self._order = None
        self._lists: NeighbourLists | None = None

    def _is_node_number(self, node: Any) -> bool:
        is_integer = type(node) is int or isinstance(node, np.integer)
        return bool(is_integer and 0 <= node < self._n_nodes)

    def _add_batch(
        self,
        counts: Ints,
        values: Ints,
        tie_breakers: Floats | None,
        attributes: AttributeChanges | None,
    ) -> AddNodesResult:
        size, stop = self._n_nodes + len(counts), self._n_edge_rows + len(values)
        self._reserve_capacity(size, stop, attributes)
        edges, maxima = self._edges[self._n_edge_rows : stop], np.empty(len(counts), np.int64)
        edges[:, 0], edges[:, 1] = np.repeat(np.arange(self._n_nodes, size), counts), values
        self._commit(edges, maxima, tie_breakers, attributes)
        return AddNodesResult(edges[:, 1].copy(), maxima)

    def _reserve_capacity(
        self, n_nodes: int, n_edge_rows: int, attributes: AttributeChanges | None
    ) -> None:
        """Reserve capacity for a graph of this size, and validate the nodes in `attributes`."""
        if attributes and not 0 <= min(attributes) <= max(attributes) < n_nodes:
            validation.validate_node_numbers(list(attributes), n_nodes)
        if n_nodes > len(self._counts):
            self._order = None
            if self._labels is not None:
                self._labels = extend_labels(self._labels, 2 * n_nodes)
                self._label_index = LabelIndex(self._labels)
            self._counts = np.pad(self._counts, ((0, 2 * n_nodes - len(self._counts)), (0, 0)))
        if n_edge_rows > len(self._edges):
            self._edges = np.pad(self._edges, ((0, n_edge_rows), (0, 0)))

    def _commit(
        self,
        edges: Ints,
        maxima: Ints,
        tie_breakers: Floats | None,
        attributes: AttributeChanges | None,
    ) -> None:
        """Add a node for each of `maxima`. With `tie_breakers`, targets are given as positions."""
        node, max_degree = self._n_nodes, self._max_in_degree
        try:
            if tie_breakers is not None:
                if order := self._order or self._build_order():
                    order.resolve(edges, tie_breakers)
            elif type(self._order) is DegreeOrder:
                self._order.apply(edges)
            max_degree = degree_counts.count_edges(
                edges, node, self._counts, self._ranked_column, max_degree, maxima
            )
            size, stop = node + len(maxima), self._n_edge_rows + len(edges)
            self._n_nodes, self._n_edge_rows, self._max_in_degree = size, stop, max_degree
        except BaseException:  # KeyboardInterrupt can leave the counts and sizes inconsistent
            self._rebuild_counts()
            raise
        if attributes:
            self._buffer_attributes(attributes)

    def _buffer_attributes(self, attributes: AttributeChanges) -> None:
        for node, values in attributes.items():
            for name, value in values.items():
                self._attribute_changes.setdefault(name, {})[node] = value

    def _build_order(self) -> DegreeOrder | ScoreOrder | None:
        if not isinstance(self._ranking, str):
            self._order = ScoreOrder(self._ranking, len(self._counts))
        elif self._ranking == "degree":
            self._order = DegreeOrder(len(self._counts), track_positions=True)
            self._order.apply(self._edges[: self._n_edge_rows])
        return self._order

    def _get_neighbour_lists(self) -> NeighbourLists:
        if self._lists is None:
            self._lists = NeighbourLists(adjacency.find_adjacent_pairs(self.edges()), self._n_nodes)
            self._n_indexed_rows = self._n_edge_rows
        elif self._lists.n_nodes < self._n_nodes:
            lists, self._lists = self._lists, None  # discarded if `extend` is interrupted
            lists.extend(self._edges[self._n_indexed_rows : self._n_edge_rows], self._n_nodes)
            self._lists, self._n_indexed_rows = lists, self._n_edge_rows
        return self._lists

    @property
    def _pairs(self) -> Ints:
        return as_read_only(adjacency.find_adjacent_pairs(self.edges()))

    @property
    def _degrees(self) -> Ints:
        return self._counts[: self._n_nodes, degree_counts.DEGREE]

    @property
    def _in_degrees(self) -> Ints:
        return self._counts[: self._n_nodes, self._ranked_column]

    @property
    def _histogram(self) -> Ints:
        return np.bincount(self._degrees)

    @property
    def _adjacency(self) -> adjacency.Adjacency:
        return self._get_neighbour_lists().adjacency
