"""A rule's free parameters as a vector, scaled so that 1 is a large change."""

import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from rankgrowth.growth.rules.declarations import Parameter
from rankgrowth.growth.rules.mixture import Mixture
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.default_rules import get_rule_name
from rankgrowth.inference.formatting import disambiguate_names
from rankgrowth.utils.array_types import Floats

WEIGHT_RATIO = Parameter((0, math.inf), (1e-5, 1e5))  # of a mixture weight to the largest one


class Axis(NamedTuple):
    """A parameter of one component. `label` is its name in results, as in "recent.alpha"."""

    component: int
    name: str
    label: str
    declaration: Parameter


def list_prefixes(rule: Rule) -> list[str]:
    """Return the prefix of each component's labels."""
    if not isinstance(rule, Mixture):
        return [""]
    return [f"{name}." for name in disambiguate_names([*map(get_rule_name, rule.parts)])]


def iter_axes(rule: Rule) -> Iterator[Axis]:
    """Yield the declared parameters of every component."""
    for index, (prefix, part) in enumerate(zip(list_prefixes(rule), rule.parts, strict=True)):
        for name, declaration in part.get_parameters().items():
            yield Axis(index, name, prefix + name, declaration)


def get_parameter_values(rule: Rule) -> dict[str, float]:
    """Return the values by label. A mixture's include its weights, largest component first."""
    values: dict[str, float] = {}
    components = zip(list_prefixes(rule), rule.parts, rule.parts.values(), strict=True)
    for prefix, part, weight in sorted(components, key=lambda entry: -entry[2]):
        values |= {f"{prefix}share": weight} if prefix else {}
        values |= {prefix + name: part.get_value(name) for name in part.get_parameters()}
    return values


def replace_parameter(rule: Rule, axis: Axis, value: float) -> Rule:
    parts: list[Any] = list(rule.parts)
    parts[axis.component] = parts[axis.component].with_values({axis.name: value})
    return _combine_components(rule, parts, list(rule.parts.values()))


def _combine_components(template: Rule, parts: list[Rule], weights: list[float]) -> Rule:
    is_mixture = isinstance(template, Mixture)
    return Mixture(dict(zip(parts, weights, strict=True))) if is_mixture else parts[0]


class ParameterSpace:
    """The continuous parameters of a rule that are not `fixed`, mixture weights included."""

    def __init__(self, rule: Rule, fixed: Collection[str]) -> None:
        self.rule, self.fixed = rule, frozenset(fixed)
        self._parts: list[Any] = list(rule.parts)
        weights = np.array(list(rule.parts.values()))
        self._ratios: list[float] = (weights / weights.max()).tolist()
        axes = [axis for axis in iter_axes(rule) if axis.declaration.transform != "integer"]
        reference = weights.argmax()
        axes += [Axis(i, "shares", "", WEIGHT_RATIO) for i in range(len(weights)) if i != reference]
        self.axes = sorted(
            (axis for axis in axes if axis.name not in fixed), key=lambda a: a.component
        )
        self.start = self._to_point(
            self._ratios[i] if name == "shares" else self._parts[i].get_value(name)
            for i, name, *_ in self.axes
        )
        self.lower_bounds = self._to_point(-math.inf for _ in self.axes)
        self.upper_bounds = self._to_point(math.inf for _ in self.axes)

    def build_components(self, point: Floats) -> tuple[list[Any], list[float]]:
        """Return the components at `point`, and their weights."""
        changes: list[dict[str, float]] = [{"shares": ratio} for ratio in self._ratios]
        for axis, coordinate in zip(self.axes, point, strict=True):
            changes[axis.component][axis.name] = axis.declaration.from_coordinate(coordinate)
        ratios = [change.pop("shares") for change in changes]
        parts = [p.with_values(c) for p, c in zip(self._parts, changes, strict=True)]
        return parts, [ratio / sum(ratios) for ratio in ratios]

    def build_rule(self, point: Floats) -> Rule:
        return _combine_components(self.rule, *self.build_components(point))

    def _to_point(self, values: Iterator[float]) -> Floats:
        pairs = zip(self.axes, values, strict=True)
        return np.array([axis.declaration.to_coordinate(value) for axis, value in pairs])
