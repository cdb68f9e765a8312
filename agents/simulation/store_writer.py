"""Draws targets for agents, and writes each new node and its edges to the store."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rankgrowth.agents.simulation.node_attributes import AttributeBuffer
from rankgrowth.graphstore.growable import AttributeChanges, RankQueryable, Store
from rankgrowth.graphstore.protocols import NO_NODE
from rankgrowth.graphstore.snapshots import to_memory_graph
from rankgrowth.graphstore.validation import validate_node_numbers
from rankgrowth.growth.engines.global_ranks import GlobalRanks
from rankgrowth.growth.engines.parameters import Parameters
from rankgrowth.growth.engines.score_schedule import ScoreSchedule
from rankgrowth.growth.engines.selection import Engine, select_engine
from rankgrowth.growth.engines.sequential_sampler import SequentialSampler
from rankgrowth.growth.rules.by_rank import ByRank
from rankgrowth.growth.rules.criteria import PeriodicCriterion
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.utils.array_types import Floats, Ints

_BLOCK_EDGES = 4096  # amortises the call overhead, and takes under a second in Neo4j


class StoreWriter:
    """Adds nodes to a run's store. Values that depend only on the seed are drawn in blocks."""

    def __init__(
        self, parameters: Parameters, store: Store, attribute_buffer: AttributeBuffer
    ) -> None:
        params = self._parameters = parameters
        self._store, self._attribute_buffer = store, attribute_buffer
        engine, criterion = select_engine(params)
        self._global_ranks = GlobalRanks(params) if engine is Engine.STORE_RANKS else None
        self._has_stored_order, self._schedule = criterion is not None, None
        if isinstance(criterion, PeriodicCriterion):
            self._schedule = ScoreSchedule(params, criterion)
        else:
            store.rank_by(criterion.get_store_order(params) if criterion else "age")
        self._scores_expiry = 0 if self._schedule else params.n
        self._rule_uses_new_edges = params.rule.uses_new_edges
        self._block_start = self._block_stop = 0
        self.reset_state(store.n_nodes)

    def reset_state(self, next_node: int) -> None:
        """Discard the drawn targets and the sampler's state, which is rebuilt on demand."""
        store = self._store
        self._sampler = SequentialSampler(
            self._parameters, store, isinstance(store, RankQueryable), self._get_new_attributes
        )
        self._drawn_targets: list[int] = []
        self.next_node = next_node
        self.prepared_node = NO_NODE  # the next node, if it is in the block

    def prepare_node(self, node: int) -> range:
        """Prepare to add `node`. Return the nodes that can be added in the same commit."""
        if node != self._store.n_nodes:
            raise RuntimeError(
                f"cannot draw for node {node}: only the new node, {self._store.n_nodes}, can"
            )
        if not self._block_start <= node < self._block_stop:
            self._prepare_block(node)
        self.prepared_node = node
        return range(node, self._block_stop)

    def get_out_degree(self, node: int) -> int:
        """Return the out-degree that `m` assigns to `node`."""
        if self._block_start <= node < self._block_stop:
            return self._out_degrees[node - self._block_start]
        return int(self._parameters.get_out_degrees(node, node + 1)[0])

    @property
    def reads_store(self) -> bool:
        """Whether the rule queries the store, so each node must be stored before the next draw."""
        return self._global_ranks is None and self._sampler.queries_store

    def get_scores(self, rule: ByRank, nodes: Ints) -> Floats:
        """Return the scores by which `rule` ranks `nodes`."""
        if self._has_stored_order:
            return self._store.prestige(nodes)
        scores = rule.criterion.compute_current_scores(to_memory_graph(self._store))
        return np.asarray(scores, np.float64)[nodes]

    def draw_targets(
        self,
        node: int,
        k: int,
        rule: Rule | None,
        exclude: Iterable[int],
        linked: Iterable[int] | None,
    ) -> list[int]:
        """Implement `Creator.draw`."""
        if node != self.prepared_node:
            self.prepare_node(node)
        if linked is None:
            uses_new_edges = (
                self._rule_uses_new_edges
                if rule is None
                else getattr(rule, "uses_new_edges", False)
            )
            linked = self._drawn_targets if uses_new_edges else ()
        nodes = self._sampler.draw_targets(k, rule, exclude, linked)
        self._drawn_targets += nodes
        return nodes

    def add_node(self, targets: Iterable[int]) -> list[int]:
        """Add the next node, with edges to `targets`."""
        if type(targets) is not list:
            if not np.iterable(targets):
                raise ValueError(f"pick() must return a list of nodes, got {targets!r}")
            targets = targets.tolist() if isinstance(targets, np.ndarray) else list(targets)
        if (sides := self._parameters.sides) is not None:
            sides.check_targets(validate_node_numbers(targets))
        self._store.add_node(targets, self._get_changes(self.next_node))
        return self._record_added_node(targets[:])

    def add_node_by_rule(self, node: int) -> list[int]:
        """Add the next node, with the edges that bulk growth gives it."""
        if node != self.prepared_node:
            self.prepare_node(node)
        index = node - self._block_start
        if self._global_ranks is None:
            return self.add_node(self._sampler.draw_targets(self._out_degrees[index]))
        rows = slice(self._row_offsets[index], self._row_offsets[index + 1])
        targets = self._store.add_by_rank(
            self._ranks[rows], self._tie_breakers[rows], self._get_changes(node)
        )
        return self._record_added_node(targets.tolist())

    def add_nodes_by_rule(self, sources: range) -> tuple[list[list[int]], list[int]]:
        """Add nodes of one block in one commit. Return their targets and `max_in_degrees`."""
        first, stop = sources.start - self._block_start, sources.stop - self._block_start
        counts, rows = np.array(self._out_degrees[first:stop]), self._row_offsets[first : stop + 1]
        self.next_node = self.prepared_node = NO_NODE  # invalid until the commit succeeds
        changes = self._attribute_buffer.get_changes(sources)
        if self._global_ranks is None:
            result = self._store.add_nodes(counts, self._sampler.grow_block(sources)[:, 1], changes)
        else:
            row_slice = slice(rows[0], rows[-1])
            result = self._store.add_nodes_by_rank(
                counts, self._ranks[row_slice], self._tie_breakers[row_slice], changes
            )
        flat_targets = [0] * rows[0] + result.targets.tolist()
        targets = [flat_targets[start:end] for start, end in itertools.pairwise(rows)]
        if self._global_ranks is not None:
            for nodes in targets:
                self._sampler.add_node(nodes)
        self.next_node = sources.stop
        return targets, result.max_in_degrees.tolist()

    def _record_added_node(self, targets: list[int]) -> list[int]:
        if self._attribute_buffer.unsaved:
            self._attribute_buffer.unsaved = {}
        self._sampler.add_node(targets)
        self._drawn_targets.clear()
        node = self.next_node = self.next_node + 1
        self.prepared_node = node if node < self._block_stop else NO_NODE
        return targets

    def _prepare_block(self, start: int) -> None:
        params = self._parameters
        if start >= self._scores_expiry and self._schedule:
            self._update_scores(self._schedule, start)
        counts = params.get_out_degrees(start, min(start + _BLOCK_EDGES, self._scores_expiry))
        counts = counts[: np.cumsum(counts).searchsorted(_BLOCK_EDGES) + 1]
        sources, self._block_stop = range(start, start + len(counts)), 0
        self._out_degrees: list[int] = counts.tolist()
        self._row_offsets: list[int] = [0, *np.cumsum(counts).tolist()]
        if self._global_ranks is not None:
            self._ranks = self._global_ranks.draw_ranks(sources)[:, 1] + 1
            self._tie_breakers = self._global_ranks.draw_tie_breakers(sources)
        self._block_start, self._block_stop = sources.start, sources.stop

    def _update_scores(self, schedule: ScoreSchedule, node: int) -> None:
        store, period = self._store, schedule.find_period(node)
        attributes = store.attributes if self._attribute_buffer.columns else None
        store.rank_by(schedule.compute_scores(period, store.edges(), attributes))
        self._scores_expiry = period.stop

    def _get_new_attributes(self, node: int) -> Mapping[str, Any]:
        return self._get_changes(node).get(node, {})

    def _get_changes(self, node: int) -> AttributeChanges:
        return self._attribute_buffer.get_changes(range(node, node + 1))
