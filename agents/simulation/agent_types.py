"""The agent classes of a run, with their mixture weights and parameter values."""

import difflib
import inspect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rankgrowth.agents.creators import (
    SELECTION_METHODS,
    Creator,
    LiteralCreator,
    WalkingCreator,
    has_override,
)
from rankgrowth.growth.engines.parameters import Parameters, RandomStreamId, RankKeywords
from rankgrowth.utils.validation import check_float

type AgentType = type[LiteralCreator]
type AgentTypes = Mapping[AgentType, float] | AgentType

BUILTIN_AGENT_TYPES: dict[str, AgentType] = {
    "fast": Creator,
    "literal": LiteralCreator,
    "walking": WalkingCreator,
}
_STEP_MEMBERS = ("__init__", "step", "n_links", *SELECTION_METHODS)


class AgentTypeMixture:
    """Validated `agent_types`, and the values passed for the class attributes that they declare."""

    def __init__(self, agent_types: AgentTypes, parameter_values: Mapping[str, Any]) -> None:
        self.weights, self.parameter_values = (
            _normalize_weights(agent_types),
            dict(parameter_values),
        )
        declared = {agent_type: list_declared_parameters(agent_type) for agent_type in self.weights}
        names = set().union(*declared.values())
        for name in parameter_values.keys() - names:
            matches = difflib.get_close_matches(
                name, ["alpha", *RankKeywords.__annotations__, *names]
            )
            hint = f"did you mean {matches[0]}?" if matches else _DECLARATION_HINT.format(name)
            raise TypeError(f"got an unexpected keyword argument {name!r}; {hint}")
        self.values_by_type: dict[type, dict[str, Any]] = {
            cls: {name: parameter_values[name] for name in parameter_values.keys() & declared[cls]}
            for cls in declared
        }
        self.is_builtin = self.weights.keys() <= set(BUILTIN_AGENT_TYPES.values())
        # These classes run no user code in a step, so nothing reads the graph during it.
        self.batchable_types = {cls for cls in self.weights if not has_override(cls, _STEP_MEMBERS)}

    @classmethod
    def from_metadata(
        cls,
        metadata: Mapping[str, Any],
        agent_types: AgentTypes | None,
        parameter_values: Mapping[str, Any],
    ) -> AgentTypeMixture:
        """Restore a stored run's mixture. The arguments supply what `metadata` cannot contain."""
        agents = metadata.get("agents", [["fast", 1.0]])  # bulk growth records none
        if agent_types is None:
            for name, _ in agents:
                if name not in BUILTIN_AGENT_TYPES:
                    raise ValueError(f"the stored run uses {name}; pass agent_types again")
            agent_types = {BUILTIN_AGENT_TYPES[name]: weight for name, weight in agents}
        values = metadata.get("agent_parameters", {})
        for name, value in values.items():
            if isinstance(value, dict) and name not in parameter_values:
                raise ValueError(
                    f"the agent parameter {name!r} has type {value['type']}, which is not stored; "
                    f"pass {name} again"
                )
        mixture = cls(agent_types, {**values, **parameter_values})
        requested = mixture.to_metadata()
        if requested["agents"] != agents:
            raise ValueError(
                f"agent_types must match the stored run's {agents}, got {requested['agents']}"
            )
        if requested.get("agent_parameters", {}) != values:
            raise ValueError(
                f"the agent parameters must match the stored run's {values}, "
                f"got {requested['agent_parameters']}"
            )
        return mixture

    def to_metadata(self) -> dict[str, Any]:
        """Return the metadata to store. For a value that is not a JSON scalar, store its type."""
        names = {cls: name for name, cls in BUILTIN_AGENT_TYPES.items()}
        agents = [[names.get(cls, f"class {cls.__name__}"), w] for cls, w in self.weights.items()]
        values = {name: _to_json_value(value) for name, value in self.parameter_values.items()}
        return {"agents": agents, "agent_parameters": values} if values else {"agents": agents}

    def sample_agent_types(self, parameters: Parameters, nodes: range) -> list[AgentType]:
        """Return the agent class that the seed assigns to each of `nodes`."""
        agent_types = list(self.weights)
        bounds = np.cumsum(list(self.weights.values()))[:-1]
        uniforms = parameters.draw_uniforms(RandomStreamId.AGENT_TYPE, nodes.start, nodes.stop)
        indices = bounds.searchsorted(uniforms, side="right")
        return [agent_types[index] for index in indices.tolist()]


_DECLARATION_HINT = "to declare an agent parameter, add a class attribute: {} = ..."


def list_declared_parameters(agent_type: AgentType) -> set[str]:
    """Return `n_links` if it is a constant, and the public data attributes that subclasses add."""
    names = set(dir(agent_type)) - (set(dir(LiteralCreator)) - {"n_links"})
    return {
        name
        for name in names
        if name[0] != "_" and not hasattr(inspect.getattr_static(agent_type, name), "__get__")
    }


def _to_json_value(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    is_finite = isinstance(value, float) and math.isfinite(value)
    is_scalar = is_finite or isinstance(value, int | str | None)
    return value if is_scalar else {"type": type(value).__name__}


def _normalize_weights(agent_types: AgentTypes) -> dict[AgentType, float]:
    weights = agent_types if isinstance(agent_types, Mapping) else {agent_types: 1.0}
    for agent_type, weight in weights.items():
        if not (isinstance(agent_type, type) and issubclass(agent_type, LiteralCreator)):
            raise ValueError(
                f"agent_types must subclass Creator or LiteralCreator, got {agent_type!r}"
            )
        check_float(f"the weight of {agent_type.__name__} in agent_types", weight, 0)
    total = math.fsum(weights.values())
    if total == 0:
        raise ValueError(f"agent_types must have a positive weight, got {agent_types!r}")
    # Weights that sum to 1 are not rescaled, so that stored weights reproduce the run exactly.
    scale = 1 if math.isclose(total, 1) else total
    return {agent_type: float(weight / scale) for agent_type, weight in weights.items()}
