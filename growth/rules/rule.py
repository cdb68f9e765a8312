"""The base class of attachment rules: probabilities, parameter declarations and serialisation."""

import dataclasses
import importlib
import inspect
import json
import os
import pkgutil
import tomllib
from annotationlib import Format
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from rankgrowth.graphstore.attributes import Attributes, as_list
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.protocols import is_directed
from rankgrowth.graphstore.sources import as_graph
from rankgrowth.growth.indexes.registry import IndexRegistry
from rankgrowth.growth.rules.candidates import find_candidates
from rankgrowth.growth.rules.declarations import Parameter
from rankgrowth.growth.samplers.target_selection import TargetSampler
from rankgrowth.growth.samplers.weight_sampler import WeightSampler
from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.atomic import atomic_write
from rankgrowth.utils.formatting import round_float_literals
from rankgrowth.utils.validation import check_choice, check_float, check_integer

_RULE_CLASSES: dict[str, type[Rule]] = {}
_DERIVED_FROM_WEIGHTS = {"drawer", "reads_graph", "get_name", "get_description", "get_explanation"}


class Rule:
    """How a node selects its targets. Rules are immutable, and equal if their parameters are.

    The built-in rules are `ByRank`, `Preferential`, `Closure`, `Uniform` and `Mixture`. Your own is
    a frozen dataclass that defines `log_weights`. That is enough to grow, fit and report it, at a
    cost of O(n) an edge. `infer` fits the fields that are declared by `parameter`.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> rule = rg.Preferential(power=0.8)
    >>> print(rule.to_toml(), end="")
    kind = "preferential"
    power = 0.8
    offset = 1.0
    >>> Rule.from_dict(rule.to_dict()) == rule
    True
    """

    kind: ClassVar[str]  # the rule's name in files; by default, the class's name
    # The log of the prior odds against `Uniform`, which allow for the number of rules tried.
    log_prior_odds: ClassVar[float] = -2
    _takes_attributes: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "log_weights" in vars(cls) or not hasattr(cls, "kind"):
            cls.kind = vars(cls).get("kind", cls.__name__)
            signature = inspect.signature(cls.log_weights, annotation_format=Format.STRING)
            cls._takes_attributes = "source_attributes" in signature.parameters
            # A base class's sampler and descriptions do not apply to overridden weights.
            for name in _DERIVED_FROM_WEIGHTS - vars(cls).keys():
                setattr(cls, name, vars(Rule)[name])
        if "kind" in vars(cls):
            _RULE_CLASSES[cls.kind] = cls

    def __post_init__(self) -> None:
        for name, declaration in self.get_parameters().items():
            check = check_integer if declaration.transform == "integer" else check_float
            self._set_fields(**{name: check(name, getattr(self, name), *declaration.bounds)})  # type: ignore[arg-type]

    @property
    def parts(self) -> Mapping[Rule, float]:
        """A mixture's components with their weights. Any other rule is its only component."""
        return {self: 1.0}

    def probabilities(
        self,
        graph: Any,
        source: Hashable | None = None,
        *,
        source_attributes: Mapping[str, Any] | None = None,
        repeats: bool | None = None,
    ) -> Floats:
        """Return each node's exact probability of being the target of the next edge.

        Parameters
        ----------
        graph : Graph, or anything that `read` takes
            The network before the edge.
        source : label, optional
            The source of the edge; by default, a new node. It cannot select itself, or a node that
            it links to already. In a two-mode graph, only the other side is eligible, and a new
            node is on the choosing side.
        source_attributes : dict, optional
            A new node's attributes, for a rule that reads them.
        repeats : bool, optional
            Whether the source's earlier targets are eligible. By default they are only for a
            `Logit` that was fitted with repeats.

        Returns
        -------
        numpy.ndarray
            The probabilities, in the order of `graph.labels`. They sum to 1. If the rule has zero
            total weight, they are uniform.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> rg.Preferential().probabilities(rg.grow(3, m=2))
        array([0.5       , 0.33333333, 0.16666667])
        """
        memory_graph = as_graph(graph)
        number = None if source is None else memory_graph.node([source]).item()
        allowed = find_candidates(memory_graph, number)
        if repeats is None:
            repeats = any(getattr(part, "repeats", False) is True for part in self.parts)
        if number is not None:
            edges = memory_graph.edges()[: 0 if repeats else None]
            allowed[number] = allowed[edges[edges[:, 0] == number, 1]] = False
            if memory_graph.is_two_mode or not is_directed(memory_graph):
                allowed[edges[edges[:, 1] == number, 0]] = False
        if not allowed.any():
            raise ValueError(f"the graph has no eligible target for source={source!r}")
        attributes = get_node_attributes(memory_graph.attributes, number)
        attributes |= source_attributes or {}
        probabilities, total = np.zeros(memory_graph.n_nodes), 0.0
        for part, part_weight in self.parts.items():
            log_weights = part.compute_log_weights(memory_graph, number, attributes)
            has_weight = allowed & (log_weights > -np.inf)
            if len(weights := log_weights[has_weight]):
                weights -= weights.max()
                np.exp(weights, out=weights)
                weights *= part_weight / weights.sum()
                probabilities[has_weight] += weights
                total += part_weight
        return probabilities / total if total else allowed / allowed.sum()

    def log_weights(self, graph: Graph, source: int | None) -> Floats:
        """Return the log of each node's weight, or -inf for a node that cannot be selected.

        `graph` is the network before the edge, and `source` the number of the source node in it,
        or None for a new node. If your method has a further parameter named `source_attributes`,
        it receives a dict of the source's attributes, also for a new node.
        """
        raise NotImplementedError(f"{type(self).__name__} must define log_weights(graph, source)")

    def compute_log_weights(
        self, graph: Graph, source: int | None, attributes: Mapping[str, Any]
    ) -> Floats:
        """Call `log_weights`, and validate its result."""
        keywords = {"source_attributes": attributes} if self._takes_attributes else {}
        result = self.log_weights(graph, source, **keywords)
        values = np.asarray(result)
        is_numeric = values.dtype.kind in "biuf" and values.shape == (graph.n_nodes,)
        if not (is_numeric and (values < np.inf).all()):
            raise ValueError(
                f"log_weights of {self} must return a number or -inf for each of the "
                f"{graph.n_nodes:,} nodes, got {result!r}"
            )
        return values.astype(np.float64, copy=False)

    def drawer(self, tracking: IndexRegistry) -> TargetSampler:
        """Create the sampler for one run. A rule may override this with a faster, compiled one."""
        return WeightSampler(tracking, lambda context: self.compute_log_weights(*context[:3]))

    @property
    def reads_graph(self) -> bool:
        """Whether the sampler needs the whole graph, so that a streamed run must keep its edges."""
        return True

    @property
    def uses_new_edges(self) -> bool:
        """Whether a draw depends on the edges that its source has just made."""
        return False

    @property
    def depends_on_time_order(self) -> bool:
        """Whether rounding the times biases a fit."""
        return False

    def list_attributes(self, *, of_source: bool = False) -> list[str]:
        """Return the node attributes that the rule requires: of any node, or of the source."""
        return []

    def get_name(self) -> str:
        """Return the name of the rule's row in a table."""
        return str(vars(type(self)).get("kind", type(self).__name__))

    def get_description(self, *, two_mode: bool = False) -> str:
        """Return a noun phrase, such as "ranking by age"."""
        return f"the rule {self.get_name()}"

    def get_explanation(self, *, two_mode: bool = False) -> str:
        """Return a sentence on what the parameters mean, or "" for none."""
        return ""

    def get_parameters(self) -> dict[str, Parameter]:
        """Return the declarations of the parameters that can be fitted, by name."""
        metadata = {field.name: field.metadata for field in _list_fields(self)}
        return {name: each["parameter"] for name, each in metadata.items() if "parameter" in each}

    def get_value(self, name: str) -> Any:
        """Return the value of one of `get_parameters`."""
        return getattr(self, name)

    def with_values(self, values: Mapping[str, float]) -> Self:
        """Return a copy with these values of parameters."""
        return dataclasses.replace(self, **values) if values else self  # type: ignore[type-var]

    def get_implied_parameters(self) -> dict[str, float]:
        """Return the values that this variant implies for the parameters of a richer one."""
        return {}

    def get_simplest_variant(self, fixed: frozenset[str]) -> tuple[Rule, frozenset[str]]:
        """Return the nested variant that is fitted first, and the parameters that it fixes."""
        return self, fixed

    def list_richer_variants(self, fixed: frozenset[str]) -> list[Rule]:
        """Return starting points for the richer variants of this fitted simplest one."""
        return []

    def list_tie_breaks(self, first_labels: list[Any], fixed: frozenset[str]) -> list[Rule]:
        """Return variants that order the two nodes of a network's first edge."""
        return []

    def as_component(self, fixed: frozenset[str]) -> Rule | None:
        """Return this fitted rule's starting point in a mixture, or None if it is unsuitable."""
        return self

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self._get_arguments().items())
        return f"{type(self).__name__}({arguments})"

    def __str__(self) -> str:
        """Round the floats. `repr` is exact, since sweep journals identify a rule by it."""
        return round_float_literals(repr(self))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": str(self)}

    def _get_arguments(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in _list_fields(self)}

    def _set_fields(self, **values: Any) -> None:
        """Set fields to their validated values, although the dataclass is frozen."""
        vars(self).update(values)

    def to_dict(self) -> dict[str, Any]:
        """Return the rule as JSON values, as in a graph's `metadata["rule"]`.

        User-defined scores or functions are only named, as "scores" or "function".
        """
        values = {name: _to_json_value(value) for name, value in self._get_arguments().items()}
        return {"kind": self.kind, **values}

    @staticmethod
    def from_dict(described: Mapping[str, Any]) -> Rule:
        """Return the rule that `to_dict` describes, such as a grown graph's `metadata["rule"]`."""
        if not isinstance(described, Mapping):
            raise ValueError(f"a rule must be a mapping with a 'kind' key, got {described!r}")
        arguments = dict(described)
        kind = arguments.pop("kind", None)
        if not (isinstance(kind, str) and kind in _RULE_CLASSES):
            for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
                importlib.import_module(f"{__package__}.{module.name}")
        check_choice("a rule's kind", kind, sorted(_RULE_CLASSES))
        try:
            return _RULE_CLASSES[kind]._from_arguments(arguments)
        except TypeError as error:
            raise ValueError(f"invalid parameters for the rule {kind!r}: {error}") from None

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> Rule:
        return cls(**arguments)

    def _to_complete_dict(self) -> dict[str, Any]:
        """Return `to_dict` with all values. Raise ValueError if one cannot be saved."""
        for name, value in self._get_arguments().items():
            items = value.values() if isinstance(value, dict) else value
            items = items if isinstance(value, tuple | list | dict) else [value]
            if not all(isinstance(item, bool | int | float | str) for item in items):
                raise ValueError(
                    f"cannot save {self}: a rule file supports only numbers and text, "
                    f"got {name}={value!r}"
                )
        return self.to_dict()

    def to_toml(self) -> str:
        """Return the TOML text that `save` writes."""
        description = self._to_complete_dict()
        parts = description.pop("parts", [])
        return "\n[[parts]]\n".join(
            "".join(f"{name} = {_format_toml_value(value)}\n" for name, value in table.items())
            for table in (description, *parts)
        )

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the rule as TOML, for `Rule.load` or `--rule`. `force` replaces a file."""
        with atomic_write(Path(path).expanduser(), force=force) as temporary_path:
            temporary_path.write_text(self.to_toml(), encoding="utf-8")

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Rule:
        """Read a rule from a TOML file."""
        try:
            return Rule.from_dict(tomllib.loads(Path(path).expanduser().read_text("utf-8-sig")))
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None
        except RecursionError:
            raise ValueError(f"{path} is not a valid rule file: it is nested too deeply") from None
        except ValueError as error:
            raise ValueError(f"{path} is not a valid rule file: {error}") from None


def get_node_attributes(attributes: Attributes, node: int | None) -> dict[str, Any]:
    """Return one node's attributes as Python values. A missing value, or no node, gives None."""
    if node is None:
        return dict.fromkeys(attributes)
    return {name: as_list(values[node : node + 1])[0] for name, values in attributes.items()}


def _list_fields(rule: object) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(rule) if dataclasses.is_dataclass(rule) else ()


def _to_json_value(value: Any) -> Any:
    """Return a plain value as it is, and only the name of the type of any other."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, tuple | list):
        return [*map(_to_json_value, value)]
    if isinstance(value, dict):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    return value if isinstance(value, bool | int | float | str | None) else type(value).__name__


def validate_rule(rule: object, name: str = "rule") -> Rule:
    """Return `rule`. Raise ValueError if it is not a `Rule`."""
    if not isinstance(rule, Rule):
        raise ValueError(f"{name} must be a rule such as ByRank() or Closure(), got {rule!r}")
    return rule


def _format_toml_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_format_toml_value, value))}]"
    if isinstance(value, dict):
        pairs = (" = ".join(map(_format_toml_value, pair)) for pair in value.items())
        return "{\n" + "".join(f"  {pair},\n" for pair in pairs) + "}"
    if isinstance(value, float):
        return repr(value)
    # TOML requires an escape for U+007F, and JSON does not.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
