"""Twins (surrogate networks): a network's sources and times, with targets drawn by a rule."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth import __version__
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.memory.score_order import pad_scores
from rankgrowth.graphstore.protocols import get_structure_metadata, is_directed
from rankgrowth.graphstore.snapshots import orient_by_birth
from rankgrowth.graphstore.sources import as_graph
from rankgrowth.growth.engines.parameters import Parameters, RandomStreamId
from rankgrowth.growth.indexes.registry import (
    Capacity,
    CurrentBatch,
    IndexRegistry,
    SourceContext,
    notify_indexes,
)
from rankgrowth.growth.rules.candidates import find_candidates, orient_edges
from rankgrowth.growth.rules.criteria import Criterion, PeriodicCriterion
from rankgrowth.growth.rules.ranking_scores import get_attribute, to_time_indices
from rankgrowth.growth.rules.rule import Rule, get_node_attributes, validate_rule
from rankgrowth.growth.rules.uniform import Uniform
from rankgrowth.growth.samplers.splitmix64 import GOLDEN_GAMMA
from rankgrowth.growth.samplers.target_selection import (
    TargetSampler,
    TargetSelection,
    exclude_node,
    select_targets,
    start_stream,
)
from rankgrowth.inference.past_graphs import PastGraphs
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.progress import progress_bar
from rankgrowth.utils.seeds import Rng, resolve_seed
from rankgrowth.utils.structs import Int64s, get_entry_point, method
from rankgrowth.utils.threads import raise_if_cancelled

# Rows, random numbers and lookups per kernel call: hundredths of a second, so Ctrl-C is prompt.
_MAX_BLOCK_WORK = 1 << 19
_INVERSE_STREAM_STEP = np.uint64(pow(int(GOLDEN_GAMMA), -1, 2**64))


@explain_keywords
def twin(graph: Any, rule: Rule, *, rng: Rng = None, progress: bool | None = None) -> Graph:
    """Regrow a network under a rule: the same sources and times, with targets drawn by the rule.

    The result is a surrogate network. Each target is drawn on the twin as it was strictly earlier,
    given its source's other edges. Edges to new nodes and edges without a time are unchanged.

    In an undirected graph, only an edge between a new node and an existing node has a known source,
    the new node. Those edges are redrawn and the others are kept. A kept edge that would duplicate
    a redrawn one is redrawn from its later-born endpoint, or dropped if that has no candidate left.

    In a two-mode graph, directed or not, the source is the endpoint on the choosing side, and
    targets are drawn from the target side.

    Parameters
    ----------
    graph : Graph, or anything that `read` takes
        A network with times.
    rule : Rule
        How targets are chosen, such as ``infer(graph).best.rule``.
    rng : int or numpy.random.Generator, optional
        The seed, given or drawn, is kept in the twin's `metadata`.
    progress : bool, optional
        Show a bar on long runs; by default, only at a terminal.

    Returns
    -------
    Graph
        With the same labels, births and attributes, and its edges in the same order. An undirected
        edge lists its later-born endpoint first, or in a two-mode graph its source.

    Raises
    ------
    ValueError
        If the graph has no times, or is undirected or two-mode and has no edge to redraw.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> g = rg.grow(1000, rng=1)
    >>> uniform = twin(g, rg.Uniform(), rng=7)
    >>> uniform.n_edges == g.n_edges, bool(uniform.degrees().max() < g.degrees().max())
    (True, True)
    """
    validate_rule(rule)
    return SurrogateGenerator(graph).draw(rule, rng, progress)


class SurrogateGenerator:
    """Sorts a network by time once, and then draws any number of twins.

    Nodes are renumbered by arrival time, the target side of a two-mode graph first, so that the
    existing candidates are always a prefix.

    `node_keys` has an integer for each node number, and orders nodes that arrive together. With it,
    the twins depend on neither node numbers nor row order. An undirected or two-mode graph defaults
    to the order of its labels.
    """

    def __init__(self, source: Any, node_keys: Ints | None = None) -> None:
        self.graph = graph = orient_by_birth(as_graph(source))
        has_known_sources = is_directed(graph) or graph.is_two_mode
        is_one_mode_directed = is_directed(graph) and not graph.is_two_mode
        times, births = graph.times(), graph.births()
        if times is None or births is None:
            raise ValueError("twin requires a graph with times: read graph with time= or birth=")
        self.times = times
        edge_times = to_time_indices(np.concatenate([times, births]))
        edge_times[edge_times == 0] = missing_time = edge_times.max(initial=0) + 1
        edge_times, arrivals = edge_times[: len(times)], edge_times[len(times) :]
        for endpoints in graph.edges().T:  # an edge can predate its endpoint's stated arrival
            np.minimum.at(arrivals, endpoints, edge_times)
        if node_keys is None and not is_one_mode_directed:
            node_keys = np.argsort(np.argsort(graph.labels))
        is_candidate = find_candidates(graph, None)
        node_order = arrivals + (missing_time + 1) * ~is_candidate
        sort_keys = (node_order,) if node_keys is None else (node_keys, node_order)
        self.nodes = np.lexsort(sort_keys).astype(np.int32)
        numbers = np.empty_like(self.nodes)
        numbers[self.nodes] = np.arange(graph.n_nodes)
        edges: Ints = numbers[graph.edges()]
        if not is_one_mode_directed:
            edges = orient_edges(edges)
        row_keys = edge_times << 31 | edges[:, 0]
        self.rows = np.lexsort((row_keys,) if node_keys is None else (edges[:, 1], row_keys))
        self.edges, edge_times = edges.take(self.rows, axis=0), edge_times[self.rows]
        timed_count = int(edge_times.searchsorted(missing_time))
        step_starts = np.flatnonzero(np.diff(edge_times[:timed_count], prepend=-1))
        self.step_offsets = np.r_[step_starts, timed_count]  # the last is that of the untimed rows
        self.arrivals = arrivals[self.nodes]
        self.step_times = np.append(edge_times[step_starts], missing_time)
        # The number of candidates that arrived before each step.
        candidate_arrivals = self.arrivals[: is_candidate.sum()]
        self.candidate_counts: Ints = candidate_arrivals.searchsorted(self.step_times)
        source_existed, target_existed = self.arrivals[self.edges.T] < edge_times
        is_source_known = has_known_sources | ~source_existed
        self.is_redrawn = target_existed & (edge_times < missing_time) & is_source_known
        if not is_one_mode_directed and not self.is_redrawn.any():
            source_type = "node on the choosing side" if graph.is_two_mode else "new node"
            raise ValueError(
                f"cannot draw a twin: none of the {len(edges):,} edges joins a {source_type} to a "
                "node that existed before the edge's time, so there is no edge to redraw"
            )

    def draw(self, rule: Rule, rng: Rng = None, progress: bool | None = False) -> Graph:
        """Return one twin, as `twin` does."""
        graph, seed = self.graph, resolve_seed(rng)
        state = _SurrogateState(self, Parameters.from_arguments(max(1, graph.n_nodes), rng=seed))
        drawn_edges, rows = state.draw_edges(rule, progress)
        edges = np.full_like(drawn_edges, -1, shape=self.edges.shape)
        edges.view(np.int64)[rows] = self.nodes[drawn_edges].view(np.int64)
        times, births = graph.explicit_times, graph.explicit_births
        inherited = {k: v for k, v in graph.metadata.items() if k == "first_creator"}
        if not is_directed(graph):  # an edge may inherit its time from the endpoint listed first
            times, births, inherited = graph.times(), graph.births(), {}
        if len(rows) < len(edges):
            is_kept = edges[:, 0] >= 0
            edges, times = edges[is_kept], None if times is None else times[is_kept]
        metadata = {"model": "twin", "rule": rule.to_dict(), "seed": seed}
        metadata |= {"rankgrowth": __version__} | inherited
        return Graph.from_validated(
            edges,
            graph.n_nodes,
            labels=graph.labels,
            times=times,
            births=births,
            attributes=graph.attributes,
            scores=graph.scores,
            metadata=metadata | get_structure_metadata(graph),
        )


class _ReplayState(CurrentBatch):
    """The state of the kernels, which rewrite `endpoints` and `rows` in place.

    The first `output_count` rows are final. The next input row is `next_row`, in time step `step`.
    """

    key: np.uint64
    selection: TargetSelection
    fallback_sampler: TargetSampler
    directed: int
    rows: Int64s
    is_redrawn: NDArray[np.bool_]
    step_offsets: Int64s
    candidate_counts: Int64s
    output_count: int
    step: int
    next_row: int


class _SurrogateState(IndexRegistry):
    """The state of one twin while it is drawn. Scores expire at a time step's index."""

    current_batch: _ReplayState

    def __init__(self, generator: SurrogateGenerator, parameters: Parameters) -> None:
        self._generator, self._parameters = generator, parameters
        self._edges = generator.edges.copy()
        self._past_graph: tuple[int, Graph] | None = None
        self.source_count = generator.graph.n_nodes
        max_step_size = int(np.diff(generator.step_offsets).max(initial=1))
        selection = TargetSelection()
        selection.min_valid_key = 1  # a source's exclusions never expire
        replay = _ReplayState(
            endpoints=self._edges.ravel(),
            n_nodes=generator.candidate_counts[0],
            key=parameters.get_stream_key(RandomStreamId.TARGETS),
            selection=selection,
            rows=generator.rows.copy(),
            is_redrawn=generator.is_redrawn.copy(),
            step_offsets=generator.step_offsets,
            candidate_counts=generator.candidate_counts,
        )
        capacity = Capacity(generator.graph.n_nodes, len(self._edges), max_step_size)
        super().__init__(capacity, generator.graph, replay)
        replay.directed = self.directed
        selection.reserve(
            min(max_step_size, capacity.n_nodes), capacity.n_edges * (2 - self.directed)
        )
        replay.fallback_sampler = Uniform().drawer(self)

    def draw_edges(self, rule: Rule, progress: bool | None) -> tuple[Ints, Ints]:
        """Return the twin's edges, and for each its row in the original graph."""
        step_offsets, replay = self._generator.step_offsets, self.current_batch
        sampler, step_count = rule.drawer(self), len(step_offsets) - 1
        get_entry_point(_exclude_rows)(replay, int(step_offsets[-1]), len(self._edges))
        with progress_bar(int(step_offsets[-1]), "edges", progress) as advance:
            while replay.step < step_count:
                raise_if_cancelled()
                self.refresh_scores(replay.step)
                first_row = replay.next_row
                get_entry_point(_redraw_block)(
                    replay, sampler, int(min(step_count, self.next_expiry))
                )
                advance(replay.next_row - first_row)
        dropped_rows = slice(replay.output_count, step_offsets[-1])
        return np.delete(self._edges, dropped_rows, axis=0), np.delete(replay.rows, dropped_rows)

    def get_past_edges(self) -> Ints:
        return self._edges[: self.current_batch.output_count]

    def compute_scores(self, criterion: Criterion) -> tuple[Floats, float]:
        generator, step = self._generator, self.current_batch.step
        if not (isinstance(criterion, PeriodicCriterion) and criterion.depends_on_edges):
            scores = criterion.compute_twin_scores(
                generator.graph, generator.nodes, self._parameters
            )
            return np.asarray(scores, np.float64), math.inf
        graph_sizes = generator.step_offsets + generator.candidate_counts
        refresh_size = graph_sizes[step] * (1 + criterion.refresh)
        expiry = max(step + 1, graph_sizes.searchsorted(refresh_size))
        graph, candidates = self._get_past_graph()
        scores = criterion.compute_scores(graph)[candidates] if graph.n_nodes else np.empty(0)
        candidate_count = generator.candidate_counts[min(expiry, len(graph_sizes) - 1)]
        return pad_scores(scores, candidate_count), expiry

    def count_older_candidates(self) -> Ints:
        generator = self._generator
        arrivals = generator.arrivals[: find_candidates(generator.graph, None).sum()]
        return arrivals.searchsorted(arrivals)

    def get_attribute(self, name: str) -> NDArray[Any]:
        return get_attribute(self._generator.graph.attributes, name)[self._generator.nodes]

    def get_source_context(self, source: int) -> SourceContext:
        graph, candidates = self._get_past_graph()
        number = int(self._past_numbers[source])
        attributes = get_node_attributes(self._past_graphs.attributes, number)
        return SourceContext(
            graph, number if number < graph.n_nodes else None, attributes, candidates
        )

    @cached_property
    def _past_graphs(self) -> PastGraphs:
        generator = self._generator
        arrival_order = generator.nodes[np.argsort(generator.arrivals, kind="stable")]
        return PastGraphs(generator.graph, arrival_order)

    @cached_property
    def _past_numbers(self) -> Ints:
        """The number in a past graph of each node of the twin."""
        return self._past_graphs.numbers[self._generator.nodes]

    def _get_past_graph(self) -> tuple[Graph, Ints]:
        """Return the twin before the current time step, and the numbers in it of the candidates."""
        generator, batch, numbers = self._generator, self.current_batch, self._past_numbers
        if self._past_graph is None or self._past_graph[0] != batch.step:
            node_count = np.count_nonzero(generator.arrivals < generator.step_times[batch.step])
            edges = numbers[self._edges[: batch.stop]]
            times = generator.times[batch.rows[: batch.stop]]
            graph = self._past_graphs.build_graph(int(node_count), edges, times)
            self._past_graph = batch.step, graph
        return self._past_graph[1], numbers[: batch.n_nodes]


@inlined
def _exclude_edge(replay: _ReplayState, source: int, target: int) -> bool:
    """Exclude an edge from later draws. Return False if it was excluded already."""
    if not replay.directed:
        exclude_node(replay.selection, target + 1, source)
    return exclude_node(replay.selection, source + 1, target)


@method
def _exclude_rows(replay: _ReplayState, start: int, stop: int) -> None:
    for row in range(start, stop):
        _exclude_edge(replay, replay.endpoints[2 * row], replay.endpoints[2 * row + 1])


@inlined
def _redraw_batch(replay: _ReplayState, sampler: TargetSampler, start: int, stop: int) -> int:
    """Redraw the rows of one source at one time. Return the work, as for `_MAX_BLOCK_WORK`."""
    selection, endpoints = replay.selection, replay.endpoints
    source, k, used_count = endpoints[2 * start], 0, 0
    for row in range(start, stop):
        k += replay.is_redrawn[row]
    selection.source, selection.owner = source, source + 1
    selection.n_nodes, selection.target_count = replay.n_nodes, 0
    start_stream(selection, replay.key, start)
    counter, selection.lookup_count = selection.stream[0], 0
    select_targets(selection, sampler, replay.fallback_sampler, k)
    random_count = np.int64((selection.stream[0] - counter) * _INVERSE_STREAM_STEP)
    for row in range(start, stop):
        target, output_row = endpoints[2 * row + 1], replay.output_count
        if replay.is_redrawn[row]:
            if used_count == selection.target_count:
                continue
            target, used_count = selection.targets[used_count], used_count + 1
        _exclude_edge(replay, source, target)
        endpoints[2 * output_row], endpoints[2 * output_row + 1] = source, target
        replay.rows[output_row] = replay.rows[row]
        replay.output_count = output_row + 1
    return int(stop - start + random_count + selection.lookup_count)


@method
def _redraw_block(replay: _ReplayState, sampler: TargetSampler, stop_step: int) -> None:
    """Redraw successive batches, until `stop_step` or `_MAX_BLOCK_WORK` is reached."""
    work, endpoints = 0, replay.endpoints
    while replay.step < stop_step and work < _MAX_BLOCK_WORK:
        start, step_stop = replay.next_row, replay.step_offsets[replay.step + 1]
        if not replay.directed and start == replay.step_offsets[replay.step]:
            for row in range(start, step_stop):
                source, target = endpoints[2 * row], endpoints[2 * row + 1]
                if source < replay.n_nodes:  # both endpoints exist: kept, unless a duplicate
                    replay.is_redrawn[row] = not _exclude_edge(replay, source, target)
        stop = start
        while stop < step_stop and endpoints[2 * stop] == endpoints[2 * start]:
            stop += 1
        work += _redraw_batch(replay, sampler, start, stop)
        replay.next_row = stop
        if stop == step_stop:
            replay.step += 1
            candidate_count = replay.candidate_counts[replay.step]
            notify_indexes(replay, replay.stop, replay.output_count, candidate_count)
