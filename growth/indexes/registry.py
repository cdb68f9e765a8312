"""The registry of a run's graph indexes, which its rules share and each new edge updates."""

import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.protocols import is_directed
from rankgrowth.growth.indexes.store_queries import StoreQueries
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.memory_limits import check_memory
from rankgrowth.utils.structs import Int32s, Int64s, Method, Struct, call, get_entry_point, method


class EdgeBatch(Struct):
    """One time step's edges, in rows `start..stop-1` of `endpoints`. `n_nodes` applies after it."""

    endpoints: Int32s
    start: int
    stop: int
    n_nodes: int


class GraphIndex(Struct):
    """State that depends only on the graph. ``update(index, batch)`` applies an `EdgeBatch`."""

    update: Method


class CurrentBatch(EdgeBatch):
    """The latest batch, and the indexes to notify of each batch."""

    indexes: tuple[GraphIndex, ...]


@inlined
def notify_indexes(batch: CurrentBatch, start: int, stop: int, n_nodes: int) -> None:
    """Update every index with the edges in rows `start..stop-1`."""
    batch.start, batch.stop, batch.n_nodes = start, stop, n_nodes
    for i in range(len(batch.indexes)):
        call(batch.indexes[i].update, batch.indexes[i], batch)


class Capacity(NamedTuple):
    """Upper bounds on the graph's nodes and edges, and on the edges of one batch."""

    n_nodes: int
    n_edges: int
    max_batch_edges: int


class SourceContext(NamedTuple):
    """The arguments of `Rule.log_weights`, and the candidates' node numbers in `graph`."""

    graph: Graph
    source: int | None
    attributes: Mapping[str, Any]
    candidates: Ints | slice


class IndexRegistry:
    """The indexes of one run. Subclasses for growth and twins supply past edges and scores.

    Indexes treat a two-mode graph as directed from chooser to target, with the target side numbered
    first. `current_batch.n_nodes` then counts only the existing targets.
    """

    # Sources whose draws can interleave. Above 1, `current_batch.endpoints` has all edges.
    source_count = 1
    has_precomputed_ranks = False

    def __init__(self, capacity: Capacity, graph: Graph, batch: CurrentBatch) -> None:
        self.capacity, self.current_batch, self.is_two_mode = capacity, batch, graph.is_two_mode
        self.directed = self.is_two_mode or is_directed(graph)
        batch.indexes = ()
        self.store_queries: StoreQueries | None = None
        self.store_criterion: Hashable = None  # the criterion whose ranks `store_queries` resolve
        self.needs_source_context = False
        self._indexes: dict[Hashable, Any] = {}
        self._subscriptions: dict[Hashable, tuple[float, Callable[[Floats], None]]] = {}
        self.next_expiry: float = math.inf

    def get_past_edges(self) -> Ints:
        """Return the edges so far."""
        raise NotImplementedError

    def get_time_indices(self, edges: Ints) -> Ints:
        """Return the time index of each of the past `edges`."""
        raise NotImplementedError

    def compute_scores(self, criterion: Any) -> tuple[Floats, float]:
        """Return the scores of all nodes that arrive before the scores expire, and that time."""
        raise NotImplementedError

    def count_older_candidates(self) -> Ints:
        """Return, for each present or future candidate, how many arrive strictly before it."""
        raise NotImplementedError

    def get_attribute(self, name: str) -> NDArray[Any]:
        """Return an attribute's values as far as they are known, the source's included."""
        raise NotImplementedError

    def has_planned_attribute(self, name: str) -> bool:
        """Return whether `get_attribute` already has the values of all future nodes."""
        return True

    def get_source_context(self, source: int) -> SourceContext:
        """Return the graph as it is now. It is the same object until it changes."""
        raise NotImplementedError

    def get_index[T: GraphIndex](self, factory: Callable[..., T], *arguments: Hashable) -> T:
        """Return `factory(registry, *arguments)`, which is created once and then kept updated."""
        key = factory, arguments
        if key not in self._indexes:
            self._indexes[key] = factory(self, *arguments)
            self.current_batch.indexes = tuple(self._indexes.values())
        index: T = self._indexes[key]
        return index

    def check_memory(self, node_bytes: float, edge_bytes: float = 0) -> None:
        """Raise an error if an index with these sizes for each node and edge exceeds the memory."""
        n_nodes, n_edges, _ = self.capacity
        check_memory(
            n_nodes * node_bytes + n_edges * edge_bytes,
            f"indexing a graph of {n_nodes:,} nodes and {n_edges:,} edges",
        )

    def replay_edges(
        self, index: GraphIndex, edges: Ints | None = None, *, by_time: bool = False
    ) -> None:
        """Apply past edges to a new index: as one batch, or if `by_time`, by time step."""
        edges = self.get_past_edges() if edges is None else edges
        time_indices: Ints = np.zeros(0, np.int64)
        if by_time and len(edges):
            time_indices = self.get_time_indices(edges)
            order = np.argsort(time_indices, kind="stable")
            edges, time_indices = edges[order], time_indices[order]
        replay_steps(index, edges, time_indices, self.current_batch.n_nodes)

    def subscribe_to_scores(
        self, criterion: Hashable, set_scores: Callable[[Floats], None]
    ) -> None:
        """Pass a criterion's scores to `set_scores`, now and whenever they have expired."""
        scores, expiry = self.compute_scores(criterion)
        set_scores(scores)
        self._subscriptions[criterion] = expiry, set_scores
        self.next_expiry = min(expiry for expiry, _ in self._subscriptions.values())

    def refresh_scores(self, time: int) -> None:
        for criterion, (expiry, set_scores) in self._subscriptions.items():
            if expiry <= time:
                self.subscribe_to_scores(criterion, set_scores)


def replay_steps(index: GraphIndex, edges: Ints, time_indices: Ints, n_nodes: int) -> None:
    """Apply `edges` to `index`, with a batch for each run of equal `time_indices`."""
    stops = np.r_[np.flatnonzero(np.diff(time_indices)) + 1, len(edges)]
    endpoints = np.ascontiguousarray(edges, np.int32).ravel()
    batch = _ReplayBatch(endpoints=endpoints, stops=stops, n_nodes=n_nodes)
    get_entry_point(_replay_batches)(index, batch)


class _ReplayBatch(EdgeBatch):
    stops: Int64s


@method
def _replay_batches(index: GraphIndex, batch: _ReplayBatch) -> None:
    for i in range(len(batch.stops)):
        batch.start, batch.stop = batch.stop, batch.stops[i]
        call(index.update, index, batch)
