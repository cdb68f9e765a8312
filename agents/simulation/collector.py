"""The data collector of `RankModel`."""

from collections.abc import Iterable, Mapping
from inspect import isfunction
from operator import attrgetter
from typing import Any, Protocol

import mesa
import pandas as pd

from rankgrowth.agents.creators import Creator
from rankgrowth.agents.simulation.node_agents import NodeAgent
from rankgrowth.agents.simulation.run_state import GraphCounts
from rankgrowth.graphstore.growable import Store
from rankgrowth.growth.engines.parameters import Parameters

_COUNT_COLUMNS = ("nodes", "edges", "max_in_degree")


class _GraphModel(Protocol):
    store: Store
    parameters: Parameters


class GrowthCollector(mesa.DataCollector):  # type: ignore[misc]
    """Appends the three graph counts directly. As Mesa reporters they cost a sixth of a step."""

    def __init__(
        self,
        model_reporters: Mapping[str, Any] | None,
        agent_reporters: Mapping[str, Any] | None,
        agent_types: Iterable[type],
    ) -> None:
        for name in set(_COUNT_COLUMNS).intersection(model_reporters or ()):
            raise ValueError(f"model_reporters key {name!r} is a built-in column; use another name")
        wrapped_reporters = {
            name: _NamedReporter(reporter, agent_types) if isinstance(reporter, str) else reporter
            for name, reporter in (agent_reporters or {}).items()
        }
        self._unchecked = [r for r in wrapped_reporters.values() if isinstance(r, _NamedReporter)]
        super().__init__(model_reporters, wrapped_reporters)
        self.model_vars: dict[str, list[Any]] = {
            name: [] for name in _COUNT_COLUMNS
        } | self.model_vars

    @property
    def has_reporters(self) -> bool:
        """Whether `collect` runs user code."""
        return bool(self.model_reporters or self.agent_reporters or self.agenttype_reporters)

    def collect(self, model: _GraphModel, counts: GraphCounts | None = None) -> None:
        """Record a row. During a batch, `counts` replaces the store's counts, which are later."""
        store, columns = model.store, self.model_vars
        nodes, edges, max_in_degree = counts or (store.n_nodes, store.n_edges, store.max_in_degree)
        super().collect(model)
        columns["nodes"].append(nodes)
        columns["edges"].append(edges)
        columns["max_in_degree"].append(max_in_degree)
        if self._unchecked and nodes == model.parameters.n:
            self._check_reporter_names()

    def get_agent_vars_dataframe(self) -> pd.DataFrame:
        """Return a row for each agent at each collection."""
        self._check_reporter_names()
        table: pd.DataFrame = super().get_agent_vars_dataframe()
        return table

    def _check_reporter_names(self) -> None:
        """Raise only once for each unknown name, so that the other columns can still be read."""
        if names := [reporter.name for reporter in self._unchecked if reporter.is_known is False]:
            self._unchecked = [r for r in self._unchecked if r.is_known is None]
            raise AttributeError(
                f"agent_reporters has unknown attribute names: {', '.join(map(repr, names))}; "
                "correct the spelling, or give the agent class a default of None"
            )

    def get_model_vars_dataframe(self) -> pd.DataFrame:
        """Return a row for each collection, indexed by the number of completed steps."""
        table = pd.DataFrame(self.model_vars)
        steps = table["nodes"].to_numpy() - table["nodes"][0]
        return table if steps[-1] == len(table) - 1 else table.set_index(steps)


class _NamedReporter:
    """Reports an agent's variable, dotted path or node attribute, or None if the agent lacks it."""

    def __init__(self, name: str, agent_types: Iterable[type]) -> None:
        self.name, self._get_variable = name, attrgetter(name)
        self._is_declared = any(_is_name_declared(agent_type, name) for agent_type in agent_types)
        self.is_known: bool | None = None  # None until the first agent is visited

    def __call__(self, agent: Any) -> Any:
        try:
            value = self._get_variable(agent)
        except AttributeError:
            value = agent.attributes.get(self.name) if isinstance(agent, NodeAgent) else None
            if value is None:
                if self.is_known is None:
                    self.is_known = self._is_declared
                return None
        self.is_known = True
        return value


def _is_name_declared(agent_type: type, name: str) -> bool:
    """Return whether `agent_type` may set `name`, even if a particular run never does.

    True if the class has the attribute, or a user's method assigns it or contains it as a string.
    """
    bases = [base for base in agent_type.__mro__ if base not in Creator.__mro__]
    members = [member for base in bases for member in vars(base).values()]
    return (
        hasattr(agent_type, name)
        or any(name in vars(base).get("__static_attributes__", ()) for base in bases)
        or any(name in member.__code__.co_consts for member in members if isfunction(member))
    )
