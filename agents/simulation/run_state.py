"""The mutable state that a model shares with its agents, its registry and its batch runner."""

from collections import deque
from typing import Any

from rankgrowth.agents.simulation.agent_rng import AgentGenerators
from rankgrowth.agents.simulation.node_attributes import AttributeBuffer
from rankgrowth.agents.simulation.store_writer import StoreWriter
from rankgrowth.graphstore.growable import Store
from rankgrowth.growth.engines.parameters import Parameters, RandomStreamId

type GraphCounts = tuple[int, int, int]  # nodes, edges and maximum in-degree


class RunState:
    """The objects that write to a run's store, and the progress of the current step."""

    def __init__(
        self, parameters: Parameters, store: Store, values_by_type: dict[type, dict[str, Any]]
    ) -> None:
        self.attribute_buffer = AttributeBuffer(store, parameters.planned_attributes)
        self.writer = StoreWriter(parameters, store, self.attribute_buffer)
        self.generators = AgentGenerators(int(parameters.get_stream_key(RandomStreamId.AGENT)))
        self.values_by_type = values_by_type  # agent parameters, for each agent class
        self.constructing_node: int | None = None  # the node whose agent is in `__init__`
        self.has_all_agents = store.n_nodes == parameters.first_node
        # The targets and counts of nodes that a batch has stored, but whose steps have not run.
        self.pending_steps: deque[tuple[list[int], GraphCounts]] = deque()

    def prepare_node(self, node: int) -> range:
        """Prepare the writer for `node`. Return the nodes that can be stored in the same commit."""
        if node != self.writer.next_node:
            self.reset(node)
        return self.writer.prepare_node(node)

    def reset(self, next_node: int) -> None:
        """Discard cached state that may no longer match the store."""
        self.writer.reset_state(next_node)
        self.attribute_buffer.invalidate()
        self.has_all_agents = False
