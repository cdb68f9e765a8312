"""The points of a parameter grid, in canonical form, so that equivalent models are one point."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from rankgrowth.experiments.sweeps.fingerprints import is_builtin
from rankgrowth.experiments.sweeps.serialization import SerializedObject, load_reference
from rankgrowth.graphstore.graph import Graph, replace_fields
from rankgrowth.graphstore.snapshots import to_memory_graph
from rankgrowth.growth.engines import out_degrees
from rankgrowth.growth.engines.parameters import Parameters
from rankgrowth.growth.rules.by_rank import ByRank
from rankgrowth.growth.rules.rule import Rule
lazy from rankgrowth.agents.creators import Creator
lazy from rankgrowth.agents.simulation.agent_types import (
    BUILTIN_AGENT_TYPES,
    AgentTypeMixture,
    list_declared_parameters,
)
lazy from rankgrowth.graphstore.read_write import read

_RANK_KEYS = ("alpha", "gamma", "kernel", "h", "beta", "rank_by", "fitness", "refresh", "window")
PARAMETERS = ("n", "m", "rule", *_RANK_KEYS, "initial", "agent_types")
_MAX_LABEL_LENGTH = 60


@dataclass(frozen=True)
class GridPoint:
    """One combination of model parameters.

    Attributes
    ----------
    settings
        Each parameter as a number or a string, defaults included. The seeds are derived from these.
    serialized
        The values for which `settings` has only a label.
    table_row
        The point's values in the results table.
    """

    settings: dict[str, Any]
    serialized: dict[str, SerializedObject]
    table_row: dict[str, Any]

    def load_arguments(self) -> dict[str, Any]:
        """Return the arguments of `RankModel`; without `agent_types`, they also suit `grow`."""
        scalars = {name: value for name, value in self.settings.items() if name != "gamma"}
        return scalars | {name: value.load() for name, value in self.serialized.items()}


class GridPointFactory:
    """Creates the points of one plan. File names are relative to `directory`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._load_reference = cache(partial(load_reference, directory=directory))
        self._serialized_by_id: dict[tuple[str, int], tuple[object, str, SerializedObject]] = {}
        self._fingerprints_by_label: dict[tuple[str, str], list[str]] = {}
        self._graph_file_names: list[tuple[Graph, str]] = []

    def resolve_value(self, name: str, value: Any) -> Any:
        """Return `value` of the parameter `name`, loading the file that it refers to, if any."""
        if name == "rank_by" and isinstance(value, str) and ":" in value:
            return self._load_reference(name, value)
        if name == "rule" and isinstance(value, str | Path):
            return Rule.load(self._directory / value)
        if name == "rule" and isinstance(value, Mapping):
            return Rule.from_dict(value)
        if name == "initial" and value is not None:
            graph = self._load_graph(value)
            if isinstance(value, str | Path):
                self._graph_file_names.append((graph, Path(value).name))
            return graph
        if name == "agent_types":
            weights = value if isinstance(value, Mapping) else {value: 1}
            return {self._resolve_agent_type(key): weight for key, weight in weights.items()}
        return value

    def create_point(self, options: Mapping[str, Any]) -> GridPoint:
        """Validate one `options` of resolved values, and return its point."""
        arguments = {name: options[name] for name in PARAMETERS[:-1] if name in options}
        model = Parameters.from_arguments(**arguments, rng=0)
        m = model.m if isinstance(model.m, int) else options["m"]
        values: dict[str, Any] = {"n": model.n, "m": m}
        if isinstance(model.rule, ByRank) and model.rule.attribute is None:
            gamma = options.get("gamma") and float(options["gamma"])
            metadata = model.build_metadata() | {"gamma": gamma}
            if metadata["beta"] is not None:
                del metadata["h"]  # h is sampled for each new node
            values |= {key: metadata[key] for key in _RANK_KEYS if metadata.get(key) is not None}
            if not isinstance(model.rule.rank_by, str):
                values["rank_by"] = options.get("rank_by", model.rule.rank_by)
        else:
            values["rule"] = model.rule
        if model.initial is not None:
            values["initial"] = options["initial"]
        table_row = {"rule": _format_label(model.rule)} if options.get("rule") else {}
        if "agent_types" in options:
            table_row["agent_types"] = _format_label(options["agent_types"])
            values |= _select_agent_settings(options)
        settings, serialized = {}, {}
        for name, value in values.items():
            if _is_json_scalar(value):
                settings[name] = value
            else:
                settings[name], serialized[name] = self._serialize_with_label(name, value, model)
        return GridPoint(settings, serialized, table_row | settings)

    def _serialize_with_label(
        self, name: str, value: object, model: Parameters
    ) -> tuple[str, SerializedObject]:
        """Return a unique label for `value`, numbered if necessary, and `value` serialized."""
        if (name, id(value)) not in self._serialized_by_id:
            serialized = _serialize_parameter(name, value, model)
            file_names = (file for graph, file in self._graph_file_names if graph is value)
            label = next(file_names, _format_label(value))
            fingerprints = self._fingerprints_by_label.setdefault((name, label), [])
            if serialized.fingerprint not in fingerprints:
                fingerprints.append(serialized.fingerprint)
            number = fingerprints.index(serialized.fingerprint) + 1
            label += f" ({number})" if number > 1 else ""
            # Storing `value` prevents the reuse of its id.
            self._serialized_by_id[name, id(value)] = value, label, serialized
        return self._serialized_by_id[name, id(value)][1:]

    def _resolve_agent_type(self, agent_type: object) -> object:
        if not isinstance(agent_type, str):
            return agent_type
        return (
            BUILTIN_AGENT_TYPES[agent_type]
            if agent_type in BUILTIN_AGENT_TYPES
            else self._load_reference("agent_types", agent_type)
        )

    def _load_graph(self, source: Any) -> Graph:
        is_local_file = isinstance(source, str | Path) and (self._directory / source).exists()
        graph = to_memory_graph(read(self._directory / source if is_local_file else source))
        # Copy the graph without its caches, which workers do not need.
        return replace_fields(graph, tally=None)


def get_agent_parameters(agent_types: Mapping[Any, float]) -> dict[str, Any]:
    """Return the parameters that the classes in `agent_types` declare, with their defaults."""
    types = AgentTypeMixture(agent_types, {}).weights
    return {
        name: getattr(cls, name) for cls in types for name in sorted(list_declared_parameters(cls))
    }


def _select_agent_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    types = options["agent_types"]
    if list(types) == [Creator]:  # bulk growth generates the same edges
        return {}
    declared = get_agent_parameters(types).keys() - set(PARAMETERS)
    values = {name: value for name, value in options.items() if name in declared}
    scalars = {key: value.item() for key, value in values.items() if isinstance(value, np.generic)}
    return {"agent_types": types} | values | scalars


def _is_json_scalar(value: object) -> bool:
    return isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))


def _serialize_parameter(name: str, value: object, model: Parameters) -> SerializedObject:
    """Serialize a parameter. Release 0.2.0 hashed a text for `m` and rules without user code."""
    if (
        name == "m"
        and (description := out_degrees.describe_out_degrees(model.m, include_array=True))
        != "distribution"
    ):
        # Equivalent forms, such as a list and an array, are the same point.
        counts = model.m.distribution if isinstance(model.m, out_degrees.Distribution) else model.m
        return SerializedObject.from_value(name, value, counts, json.dumps(description))
    if isinstance(value, Rule) and all(
        is_builtin(part) and isinstance(getattr(part, "rank_by", ""), str) for part in value.parts
    ):
        return SerializedObject.from_value(name, value, legacy_description=[repr(value)])
    return SerializedObject.from_value(name, value)


def _format_label(value: Any) -> str:
    """Return a short label for `value` that is the same in every process."""
    if isinstance(value, Mapping) and all(isinstance(cls, type) for cls in value):
        label = ", ".join(f"{cls.__name__}: {weight:g}" for cls, weight in value.items())
        return label if len(value) > 1 else label.partition(":")[0]
    if isinstance(value, partial):
        keywords = (f"{k}={_format_label(v)}" for k, v in value.keywords.items())
        arguments = [*map(_format_label, value.args), *keywords]
        return f"{_format_label(value.func)}({', '.join(arguments)})"
    if hasattr(value, "dist"):
        arguments = [*map(str, value.args), *(f"{k}={v}" for k, v in value.kwds.items())]
        return f"{value.dist.name}({', '.join(arguments)})"
    if isinstance(value, Graph):
        return f"{value.n_nodes} nodes, {len(value.edges())} arcs"
    text = re.sub(r" at 0x\w+", "", getattr(value, "__name__", None) or repr(value))
    return (
        text if isinstance(value, Rule) or len(text) <= _MAX_LABEL_LENGTH else type(value).__name__
    )
