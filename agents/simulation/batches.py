"""Batched commits: store many nodes at once, and then run their steps."""

import itertools
from time import perf_counter
from typing import Protocol

from rankgrowth.agents.simulation import mesa_workarounds
from rankgrowth.agents.simulation.agent_registry import AgentRegistry
from rankgrowth.agents.simulation.collector import GrowthCollector
from rankgrowth.agents.simulation.node_agents import AgentModel
from rankgrowth.agents.simulation.run_state import RunState

_COMMIT_SECONDS = 0.25  # target duration of a commit, so that readers of the store see progress
_INITIAL_BATCH_SIZE = 16


class _BatchModel(AgentModel, Protocol):
    datacollector: GrowthCollector

    def step(self) -> None: ...


class BatchRunner:
    """Runs a model in batches, limited by the commit time and by the next call to user code."""

    def __init__(
        self, model: _BatchModel, state: RunState, registry: AgentRegistry, collect_every: int
    ) -> None:
        self._model, self._state, self._registry = model, state, registry
        self._collect_every, self._max_size = collect_every, _INITIAL_BATCH_SIZE

    def run_next_batch(self) -> None:
        """Store a batch of nodes and run their steps. If no batch is possible, run one step."""
        model = self._model
        if len(nodes := self._select_next_batch()) < 2:
            model.step()
            return
        model.newest_view = model.newest_prestige = None
        start_time, n_edges = perf_counter(), model.store.n_edges
        targets, max_in_degrees = self._state.writer.add_nodes_by_rule(nodes)
        size_limit = len(nodes) * _COMMIT_SECONDS / (perf_counter() - start_time)
        self._max_size = max(2, int(min(2 * self._max_size, size_limit)))
        edge_counts = [n_edges + added for added in itertools.accumulate(map(len, targets))]
        node_counts = range(nodes.start + 1, nodes.stop + 1)
        counts = zip(node_counts, edge_counts, max_in_degrees, strict=True)
        self._state.pending_steps.extend(zip(targets, counts, strict=True))
        try:
            self._run_pending_steps()
        finally:
            self._run_pending_steps()  # create the remaining agents after a KeyboardInterrupt

    def _run_pending_steps(self) -> None:
        mesa_workarounds.restore_schedule(self._model)
        if self._state.pending_steps:
            mesa_workarounds.run_steps(self._model, len(self._state.pending_steps))
        for _ in range(len(self._state.pending_steps)):  # after an event, or a cleared `running`
            self._model.step()

    def _select_next_batch(self) -> range:
        """Return the nodes that can be stored before any user code could read the graph."""
        model, max_size = self._model, self._max_size
        node, p, mixture = model.store.n_nodes, model.parameters, self._registry.mixture
        if node >= p.n or self._state.pending_steps or mesa_workarounds.has_scheduled_events(model):
            return range(0)
        if mesa_workarounds.has_observers(model):
            return range(0)
        if model.datacollector.has_reporters:
            max_size = min(
                max_size, self._collect_every - (node - p.first_node) % self._collect_every
            )
        nodes = self._state.prepare_node(node)[:max_size]
        if len(mixture.batchable_types) == len(mixture.weights):
            return nodes
        agent_types = map(self._registry.get_agent_type, nodes)
        batchable = itertools.takewhile(mixture.batchable_types.__contains__, agent_types)
        return nodes[: len(list(batchable))]
