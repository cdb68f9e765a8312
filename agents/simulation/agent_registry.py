"""A model's agents by node number, including those restored from a stored run."""

from typing import Any

import numpy as np

from rankgrowth.agents.creators import LiteralCreator
from rankgrowth.agents.simulation.agent_types import AgentType, AgentTypeMixture
from rankgrowth.agents.simulation.node_agents import AgentModel, NodeAgent
from rankgrowth.agents.simulation.run_state import RunState
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.validation import check_integer

_BLOCK_SIZE = 1024


class AgentRegistry:
    """Creates each node's agent once."""

    def __init__(self, model: AgentModel, state: RunState, mixture: AgentTypeMixture) -> None:
        self._model, self._state, self.mixture = model, state, mixture
        self.agents_by_node: dict[int, NodeAgent] = {}
        self._block_types: list[AgentType] = []
        self._block_start = 0
        self._single_type = next(iter(mixture.weights)) if len(mixture.weights) == 1 else None
        self._edge_offsets: Ints = np.empty(0, np.int64)

    def get_agent_type(self, node: int) -> AgentType:
        if not 0 <= node - self._block_start < len(self._block_types):
            nodes = range(node, node + _BLOCK_SIZE)
            self._block_types = self.mixture.sample_agent_types(self._model.parameters, nodes)
            self._block_start = node
        return self._block_types[node - self._block_start]

    def create_agent(self, node: int) -> LiteralCreator:
        """Construct the agent for `node`, of the class that the seed assigns to it."""
        state = self._state
        outer_node, state.constructing_node = state.constructing_node, node
        try:
            return (self._single_type or self.get_agent_type(node))(self._model)
        finally:
            state.constructing_node = outer_node

    def remove_agent(self, node: int) -> None:
        if agent := self.agents_by_node.pop(node, None):
            agent.remove()

    def restore_agent(self, node_number: Any) -> NodeAgent:
        """Create the agent of a stored node. Attribute writes in its `__init__` are ignored."""
        model, buffer = self._model, self._state.attribute_buffer
        node = check_integer("node", node_number, 0, model.store.n_nodes - 1)
        if node < model.parameters.first_node:
            self.agents_by_node[node] = NodeAgent(model, node)
            return self.agents_by_node[node]
        was_frozen, buffer.frozen = buffer.frozen, True
        try:
            creator = self.create_agent(node)
        finally:
            buffer.frozen = was_frozen
        creator._targets = self._read_targets(node)
        return creator

    def restore_agents(self) -> None:
        model, self._state.has_all_agents = self._model, True
        try:
            for node in range(model.parameters.first_node, model.store.n_nodes):
                if node not in self.agents_by_node:
                    self.restore_agent(node)
        except BaseException:
            self._state.has_all_agents = False
            raise

    def _read_targets(self, node: int) -> list[int]:
        if node >= len(self._edge_offsets) - 1:
            store, p = self._model.store, self._model.parameters
            grown_edges = store.edges()[p.count_edges_before(p.first_node) :]
            self._targets = grown_edges[:, 1]
            self._edge_offsets = grown_edges[:, 0].searchsorted(np.arange(store.n_nodes + 1))
        start, stop = self._edge_offsets[node], self._edge_offsets[node + 1]
        targets: list[int] = self._targets[start:stop].tolist()
        return targets
