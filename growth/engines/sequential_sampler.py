"""Draws targets by any rule, one new node at a time, for bulk runs and for agents."""

import math
from array import array
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.attributes import Attributes, as_attribute, as_list
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.memory.score_order import pad_scores
from rankgrowth.growth.engines import growth_kernels
from rankgrowth.growth.engines.global_ranks import GlobalRanks
from rankgrowth.growth.engines.parameters import Parameters, RandomStreamId, count_edges_before
from rankgrowth.growth.engines.score_schedule import ScoreSchedule
from rankgrowth.growth.engines.selection import Engine, select_engine
from rankgrowth.growth.indexes.registry import Capacity, IndexRegistry, SourceContext
from rankgrowth.growth.indexes.store_queries import StoreQueries
from rankgrowth.growth.rules import ranking_scores
from rankgrowth.growth.rules.criteria import SINGLE_NODE, Criterion, PeriodicCriterion
from rankgrowth.growth.rules.rule import Rule, validate_rule
from rankgrowth.growth.rules.uniform import Uniform
from rankgrowth.growth.samplers.target_selection import TargetSampler, TargetSelection
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.structs import get_entry_point
from rankgrowth.utils.validation import check_integer

_PRECOMPUTED_EDGES = 4096
_MAX_CACHED_SAMPLERS = 1024  # each agent can use a different rule
_NO_EDGES = np.empty((0, 2), np.int32)

type NewAttributesGetter = Callable[[int], Mapping[str, Any]]  # of a node that is not stored yet


class GraphSnapshot(Protocol):
    """The part of a store's interface that a sampler reads."""

    @property
    def n_nodes(self) -> int: ...

    @property
    def attributes(self) -> Attributes: ...

    def edges(self) -> Ints: ...


class SequentialSampler:
    """Draws the targets of a store's next node.

    Its state is derived from the store's graph on first use, so a run can resume and a copy needs
    no state. Each node must be added to the store before the next call. With `queries_store`, the
    store resolves ranks in its own order and takes the walk steps of `Closure` (one mode only).
    """

    def __init__(
        self,
        parameters: Parameters,
        store: GraphSnapshot,
        queries_store: bool = False,
        get_new_attributes: NewAttributesGetter | None = None,
    ) -> None:
        self._parameters, self._store = parameters, store
        self._get_new_attributes = get_new_attributes
        self._has_stored_order = select_engine(parameters).store_criterion is not None
        self._can_query_store = queries_store and parameters.sides is None
        self._state: _SamplerState | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_state": None}

    @property
    def queries_store(self) -> bool:
        """Whether the run's rule sends queries to the store."""
        return self._can_query_store and (
            self._has_stored_order or self._parameters.rule.uses_new_edges
        )

    def _create_state(self) -> _SamplerState:
        return _SamplerState(
            self._parameters, self._store, self._can_query_store, self._get_new_attributes
        )

    def grow_block(
        self, sources: range, edges: Ints | None = None, tie_breakers: Floats | None = None
    ) -> Ints:
        """Return the edges of `sources`, by the run's rule. If `queries_store`, pass one source.

        With `tie_breakers`, `edges` must contain the ranks that `GlobalRanks` drew for `sources`.
        """
        params = self._parameters
        counts = params.get_out_degrees(sources.start, sources.stop)
        edges = np.empty((counts.sum(), 2), np.int32) if edges is None else edges
        if len(sources) == 1 or self.queries_store:
            (source,) = sources
            targets = self.draw_targets(len(edges))
            self.add_node(targets)
            edges[:, 0], edges[:, 1] = source, targets
            return edges
        if self._state is None or self._state.n_edges + len(edges) > self._state.capacity.n_edges:
            self._state = self._create_state()
        self._state.grow_block(counts, edges, tie_breakers)
        return edges

    def draw_targets(
        self,
        k: int,
        rule: Rule | None = None,
        exclude: Iterable[int] = (),
        linked: Iterable[int] = (),
    ) -> list[int]:
        """Return `k` distinct targets, or all eligible nodes, by `rule` or by the run's rule.

        No edge is added. `linked` are the source's existing targets: they are excluded too, and
        `Closure` walks from them.
        """
        if self._state is None:
            self._state = self._create_state()
        return self._state.draw_targets(k, rule, exclude, linked)

    def add_node(self, targets: Iterable[int]) -> None:
        """Update the state with the targets of a node that the store has added."""
        if self._state is not None and not self._state.add_node(targets):
            self._state = None


class _SamplerState(IndexRegistry):
    """A sampler's state. In a two-mode graph, it numbers nodes by `TargetNumbering`."""

    current_batch: growth_kernels.GrowthState

    def __init__(
        self,
        params: Parameters,
        store: GraphSnapshot,
        queries_store: bool,
        get_new_attributes: NewAttributesGetter | None,
    ) -> None:
        self._parameters, self._store = params, store
        self._has_agents = get_new_attributes is not None
        self._get_new_attributes = get_new_attributes or params.get_node_attributes
        self._graph: Graph | None = None
        self._pending_edges: Ints = _NO_EDGES  # drawn, but not yet in the store
        self._source, self._sides = store.n_nodes, params.sides
        stored_edges = store.edges()
        self.n_edges = len(stored_edges)
        capacity = _estimate_capacity(params, stored_edges, store.n_nodes)
        self._selection = TargetSelection()
        state = growth_kernels.GrowthState(
            source=self._source,
            n_nodes=params.count_candidates(self._source),
            candidate_increment=params.sides is None,
            key=params.get_stream_key(RandomStreamId.TARGETS),
            selection=self._selection,
        )
        super().__init__(capacity, params.initial or SINGLE_NODE, state)
        state.fallback_sampler = Uniform().drawer(self)
        engine, store_criterion = select_engine(params)
        if queries_store:
            self.store_queries, self.store_criterion = StoreQueries(store), store_criterion
        self._samplers: dict[Rule | None, TargetSampler] = {}
        self._ranks = None if engine is Engine.SEQUENTIAL else GlobalRanks(params)
        self.has_precomputed_ranks = self._ranks is not None
        self._m = params.m if self._ranks and isinstance(params.m, int) else 0
        self._precomputed_sources, self._last_precomputed_source = range(0), 0
        self._reserve_buffers(64)
        self._draw_kernel = get_entry_point(growth_kernels.draw_next_targets)
        self._add_kernel = get_entry_point(growth_kernels.add_next_source)

    def get_past_edges(self) -> Ints:
        edges = self._get_edges()
        return edges if self._sides is None else self._sides.renumber_edges(edges)

    def _get_edges(self) -> Ints:
        stored, pending = self._store.edges(), self._pending_edges
        return np.concatenate([stored, pending]) if len(pending) else stored

    def get_time_indices(self, edges: Ints) -> Ints:
        times = ranking_scores.get_edge_time_indices(self._parameters.initial or SINGLE_NODE)
        return np.concatenate([times, edges[len(times) :, 0] + times.max(initial=0)])

    def compute_scores(self, criterion: Criterion) -> tuple[Floats, float]:
        expiry = math.inf
        if isinstance(criterion, PeriodicCriterion):
            schedule = ScoreSchedule(self._parameters, criterion)
            period = schedule.find_period(self._source)
            scores = schedule.compute_scores(period, self._get_edges(), self._store.attributes)
            scores, expiry = pad_scores(scores, period.stop), period.stop
        else:
            scores = criterion.plan_scores(self._parameters)
        return scores if self._sides is None else scores[self._sides.targets], expiry

    def get_source_context(self, source: int) -> SourceContext:
        if self._graph is None or self._graph.n_nodes != source:
            edges, attributes = self._get_edges(), self._store.attributes
            self._graph = self._parameters.build_graph(edges, source, attributes=attributes)
        values = dict.fromkeys(self._graph.attributes) | dict(self._get_new_attributes(source))
        candidates = slice(None) if self._sides is None else self._sides.targets
        return SourceContext(self._graph, None, values, candidates)

    def count_older_candidates(self) -> Ints:
        initial = self._parameters.initial or SINGLE_NODE
        if self._sides is not None:
            return ranking_scores.count_older_nodes(initial, self._sides.targets)
        older_counts = ranking_scores.count_older_nodes(initial, np.arange(initial.n_nodes))
        return np.append(older_counts, np.arange(initial.n_nodes, self.capacity.n_nodes))

    def get_attribute(self, name: str) -> NDArray[Any]:
        attributes = self._parameters.attributes
        if not self.has_planned_attribute(name):
            stored = self._store.attributes.get(name, np.full(self._source, None))
            new_values = self._get_new_attributes(self._source)
            attributes = {name: as_attribute([*as_list(stored), new_values.get(name)])}
        values = ranking_scores.get_attribute(attributes, name)
        numbers = np.arange(len(values))
        return (
            values if self._sides is None else values[self._sides.renumber_nodes(numbers).argsort()]
        )

    def has_planned_attribute(self, name: str) -> bool:
        return not self._has_agents or name in self._parameters.planned_attributes

    def _reserve_buffers(self, n_nodes: int) -> None:
        self._selection.reserve(n_nodes, n_nodes)
        self.current_batch.input_nodes = np.empty(n_nodes, np.int32)
        self.current_batch.endpoints = self._endpoint_buffer = np.empty(2 * n_nodes, np.int32)
        self._input_nodes = self.current_batch.input_nodes.data
        self._targets = self._selection.targets.data
        self._buffer_size = n_nodes

    def _get_sampler(self, rule: Rule | None) -> TargetSampler:
        if len(self._samplers) > _MAX_CACHED_SAMPLERS:
            self._samplers.clear()
        if rule not in self._samplers:
            effective_rule = self._parameters.rule if rule is None else validate_rule(rule)
            self._samplers[rule] = effective_rule.drawer(self)
        return self._samplers[rule]

    def _precompute_ranks(
        self, sources: range, edges: Ints | None = None, tie_breakers: Floats | None = None
    ) -> None:
        """Draw the ranks as the threaded engine does, so that both give the same edges."""
        assert self._ranks is not None
        self._precomputed_sources = sources if edges is None else range(0)
        if edges is None or tie_breakers is None:
            edges, tie_breakers = (
                self._ranks.draw_ranks(sources, edges),
                self._ranks.draw_tie_breakers(sources),
            )
        self._selection.precomputed_edges = edges.view(np.int32).ravel()
        self._selection.precomputed_tie_breakers = tie_breakers

    def grow_block(self, counts: Ints, edges: Ints, tie_breakers: Floats | None) -> None:
        first, state, row = self._source, self.current_batch, 0
        if counts.max(initial=0) > self._buffer_size:
            self._reserve_buffers(2 * int(counts.max()))
        if self._ranks:
            self._precompute_ranks(range(first, first + len(counts)), edges, tie_breakers)
        sampler, state.endpoints = self._get_sampler(None), edges.view(np.int32).ravel()
        while self._source < first + len(counts):
            self._pending_edges = edges[:row]
            self.refresh_scores(self._source)
            stop = int(min(first + len(counts), self.next_expiry))
            stop = self._source + 1 if self.needs_source_context else stop
            state.out_degrees = counts[self._source - first : stop - first].view(np.int64)
            row = get_entry_point(growth_kernels.add_sources)(
                state, sampler, row, self._ranks is not None
            )
            if self._sides is not None:
                new_targets = edges[len(self._pending_edges) : row, 1]
                new_targets[:] = self._sides.targets[new_targets]
            self._source = stop
        state.endpoints, self._pending_edges = self._endpoint_buffer, _NO_EDGES
        self.n_edges += len(edges)

    def draw_targets(
        self, k: int, rule: Rule | None, exclude: Iterable[int], linked: Iterable[int]
    ) -> list[int]:
        source = self._source
        if type(k) is not int or not 0 <= k <= source:
            k = min(check_integer("k", k, 0), source)
        if source >= self._parameters.n:
            raise ValueError(f"cannot draw targets: the graph has reached n={source:,} nodes")
        try:
            nodes = array("i", linked)
            n_linked = len(nodes)
            nodes.extend(iter(exclude))
        except TypeError, OverflowError:
            raise _make_invalid_nodes_error(exclude, linked) from None
        if k + len(nodes) > self._buffer_size:
            self._reserve_buffers(2 * (k + len(nodes)))
        self._input_nodes[: len(nodes)] = nodes
        if self._sides is not None:
            self._sides.check_targets(nodes[:n_linked])
            numbers = self._sides.renumber_nodes(np.asarray(nodes))
            self.current_batch.input_nodes[: len(nodes)] = numbers
        if source >= self.next_expiry:
            self.refresh_scores(source)
        sampler = self._samplers.get(rule) or self._get_sampler(rule)
        row = self._take_precomputed_row(rule) if k == min(self._m, source) > 0 else -1
        if self.store_queries is not None:
            self.store_queries.clear_cache()
        stop = self._draw_kernel(self.current_batch, sampler, k, n_linked, len(nodes), row)
        if stop < 0:
            raise _make_invalid_nodes_error(exclude, linked)
        targets = self._targets[stop >> 32 : stop & 0xFFFF_FFFF].tolist()
        return targets if self._sides is None else self._sides.targets[targets].tolist()

    def _take_precomputed_row(self, rule: Rule | None) -> int:
        """Return the row of the source's ranks on its first full draw by the run's rule, or -1."""
        source, params = self._source, self._parameters
        if self._last_precomputed_source == source or not (rule is None or rule == params.rule):
            return -1
        self._last_precomputed_source = source
        if source not in self._precomputed_sources:
            stop = min(params.n, source + 1 + _PRECOMPUTED_EDGES // self._m)
            self._precompute_ranks(range(source, stop))
        start = self._precomputed_sources.start
        return count_edges_before(self._m, source) - count_edges_before(self._m, start)

    def add_node(self, targets: Iterable[int]) -> bool:
        """Add a node with edges to `targets`. Return False if that exceeds the capacity."""
        nodes = array("i", targets)
        self.n_edges += len(nodes)
        n_nodes, n_edges, max_out_degree = self.capacity
        if self.n_edges > n_edges or len(nodes) > max_out_degree or self._source + 1 >= n_nodes:
            return False
        if len(nodes) > self._buffer_size:
            self._reserve_buffers(2 * len(nodes))
        self._input_nodes[: len(nodes)] = nodes
        if self._sides is not None:
            numbers = self._sides.renumber_nodes(np.asarray(nodes))
            self.current_batch.input_nodes[: len(nodes)] = numbers
        self._source += 1
        return self._add_kernel(self.current_batch, len(nodes)) == 0


def _estimate_capacity(params: Parameters, stored_edges: Ints, source: int) -> Capacity:
    """Return the planned capacity. If agents exceed it, the state is rebuilt with twice as much."""
    n_initial, source = params.count_edges_before(params.first_node), min(source, params.n)
    n_planned = params.count_edges_before(params.n) - params.count_edges_before(source)
    m = params.m
    max_m = m if isinstance(m, int) else params.get_out_degrees(source, params.n).max(initial=0)
    max_stored_degree = np.bincount(stored_edges[n_initial:, 0]).max(initial=0)
    n_edges = len(stored_edges) * (2 if max_stored_degree else 1) + n_planned
    max_batch_edges = max(n_initial, min(max_m, params.n), 2 * max_stored_degree)
    return Capacity(params.n + 1, n_edges, int(max_batch_edges))


def _make_invalid_nodes_error(exclude: Iterable[int], linked: Iterable[int]) -> ValueError:
    return ValueError(f"exclude and linked must list node numbers, got {exclude=}, {linked=}")
