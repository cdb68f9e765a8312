"""The base class of agents, with the properties of an agent's node."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Protocol

import mesa
import numpy as np

from rankgrowth.agents.simulation.node_attributes import NodeAttributes
from rankgrowth.agents.simulation.run_state import RunState
from rankgrowth.graphstore.growable import Store
from rankgrowth.growth.engines.parameters import Parameters
from rankgrowth.utils.array_types import Floats, Ints


class AgentModel(Protocol):
    """The members of `RankModel` that agents use."""

    store: Store
    parameters: Parameters
    agent_parameters: dict[str, Any]
    newest_view: Ints | None
    newest_prestige: Floats | None
    _run_state: RunState

    def agent_of(self, node: int) -> NodeAgent: ...


class overridable_property[Result]:
    """A non-data descriptor: a property that an instance attribute of the same name overrides."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, agent: Any, owner: object = None) -> Result:
        return self if agent is None else self._compute(agent)  # type: ignore[return-value]


class _CallableRank(int):
    """A node's rank. Calling it calls the agent's `rank(view)` method."""

    stage: Callable[..., Any]

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.stage(*args, **keywords)

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)


class _RankDescriptor:
    """Makes `agent.rank` an integer, even if the class defines a `rank(view)` method."""

    def __init__(self, stage: Callable[..., Any]) -> None:
        self.stage = stage

    def __get__(self, agent: NodeAgent | None, owner: object = None) -> Any:
        if agent is None:
            return self.stage
        rank = _CallableRank(NodeAgent.rank.__get__(agent))
        rank.stage = self.stage.__get__(agent)
        return rank


class NodeAgent(mesa.Agent):  # type: ignore[misc]
    """The agent of one node. The nodes of the initial graph use this class directly."""

    model: AgentModel
    node: int

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if inspect.isfunction(stage := inspect.getattr_static(cls, "rank")):
            cls.rank = _RankDescriptor(stage)  # type: ignore[assignment]

    def __init__(self, model: AgentModel, node: int) -> None:
        # Agents of initial nodes never step, so they are not registered in `model.agents`.
        self.model, self.node, self.unique_id, self.pos = model, node, node, None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of node {self.node}>"

    @overridable_property
    def label(self) -> Hashable:
        """The node's label. It equals the node number unless the initial graph is labelled."""
        return self.model.store.label(self.node)

    @overridable_property
    def degree(self) -> int:
        """The node's number of neighbours; 0 until the node is stored."""
        store = self.model.store
        return int(store.degree(store.label(self.node))) if self.node < store.n_nodes else 0

    @overridable_property
    def rank(self) -> Any:
        """1 + the number of nodes with a greater degree; the last rank until the node is stored."""
        store = self.model.store
        return store.rank(store.label(self.node)) if self.node < store.n_nodes else self.node + 1

    @overridable_property
    def neighbours(self) -> Ints:
        """The node numbers of the node's neighbours, as an ascending array."""
        store = self.model.store
        is_stored = self.node < store.n_nodes
        return store.get_neighbour_numbers([self.node])[0] if is_stored else np.empty(0, np.int32)

    @property
    def attributes(self) -> NodeAttributes:
        """A dictionary of strings, numbers and bools that is stored with the node."""
        return NodeAttributes(self.model._run_state.attribute_buffer, self.node)

    @attributes.setter
    def attributes(self, values: Mapping[str, Any]) -> None:
        self.attributes.update(dict.fromkeys(self.attributes) | dict(values))
