"""A mixture of rules: each edge is drawn by one randomly selected component."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rankgrowth.growth.indexes.registry import IndexRegistry
from rankgrowth.growth.rules.rule import Rule, validate_rule
from rankgrowth.growth.samplers.splitmix64 import draw_uniform
from rankgrowth.growth.samplers.target_selection import TargetSampler, TargetSelection
from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.formatting import format_percent, join_words
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import Int32s, call, method
from rankgrowth.utils.validation import check_float


@dataclass(frozen=True, repr=False)
class Mixture(Rule):
    """Draw each edge by one of several rules, selected at random.

    A component with zero total weight for an edge, such as `Closure` for a new node's first, is
    skipped. A `ByRank` component draws a new view for each edge.

    Parameters
    ----------
    shares : mapping from rule to float
        The mixture weights. They are normalised to sum to 1, and components with weight 0 are
        dropped. A nested mixture is replaced by its components.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> Mixture({rg.Preferential(): 3, rg.Closure(): 1})
    Mixture({Preferential(power=1.0, offset=1.0): 0.75, Closure(): 0.25})
    """

    kind = "mixture"

    shares: Mapping[Rule, float]

    def __post_init__(self) -> None:
        if not isinstance(self.shares, Mapping):
            raise ValueError(f"shares must be a dict from rule to share, got {self.shares!r}")
        self._set_fields(shares=_normalize_weights(list(self.shares.items())))

    @property
    def parts(self) -> Mapping[Rule, float]:
        return self.shares

    @property
    def uses_new_edges(self) -> bool:
        return any(part.uses_new_edges for part in self.shares)

    def get_description(self, *, two_mode: bool = False) -> str:
        parts = sorted(self.shares, key=self.shares.__getitem__, reverse=True)
        texts = [part.get_description(two_mode=two_mode) for part in parts]
        if len(parts) == 1:
            return texts[0]
        pairs = zip(texts, parts, strict=True)
        return "a mixture of " + join_words(
            [f"{text} ({format_percent(self.shares[p])})" for text, p in pairs]
        )

    def drawer(self, tracking: IndexRegistry) -> TargetSampler:
        # Equal mixtures must give equal edges, in whatever order their parts were listed.
        parts = sorted(self.shares, key=lambda part: str(part.to_dict()))
        if len(parts) == 1:
            return parts[0].drawer(tracking)
        return _MixtureSampler(
            draw=_draw_targets,
            components=tuple(part.drawer(tracking) for part in parts),
            weights=np.array([self.shares[part] for part in parts]),
            cumulative_weights=np.empty(len(parts)),
            has_support=np.empty(len(parts), np.int32),
        )

    def __repr__(self) -> str:
        return f"Mixture({dict(self.shares)})"

    def to_dict(self) -> dict[str, Any]:
        parts = [{"share": weight, **part.to_dict()} for part, weight in self.shares.items()]
        return {"kind": self.kind, "parts": parts}

    def _to_complete_dict(self) -> dict[str, Any]:
        parts = [
            {"share": weight, **part._to_complete_dict()} for part, weight in self.shares.items()
        ]
        return {"kind": self.kind, "parts": parts}

    @classmethod
    def _from_arguments(cls, arguments: dict[str, Any]) -> Rule:
        parts = arguments.get("parts")
        if list(arguments) != ["parts"] or not isinstance(parts, list):
            raise ValueError(f"a mixture must have only [[parts]] tables, got {arguments}")
        tables = [dict(part) for part in parts]
        weights = [table.pop("share", None) for table in tables]
        return cls(_normalize_weights(list(zip(map(Rule.from_dict, tables), weights, strict=True))))


def _normalize_weights(pairs: list[tuple[Any, Any]]) -> Mapping[Rule, float]:
    weights: dict[Rule, float] = {}
    for rule, weight in pairs:
        for part, inner_weight in validate_rule(rule, "each part of a mixture").parts.items():
            if check_float(f"the share of {rule}", weight, 0) > 0:
                weights[part] = weights.get(part, 0.0) + float(weight) * inner_weight
    if not weights:
        raise ValueError(f"a mixture must have a share above 0, got {dict(pairs)}")
    total = math.fsum(weights.values())
    # Normalised weights are not rescaled, so that a saved mixture equals its original.
    scale = 1.0 if math.isclose(total, 1, rel_tol=1e-14) else total
    return frozendict({part: weight / scale for part, weight in weights.items()})


class _MixtureSampler(TargetSampler):
    components: tuple[TargetSampler, ...]
    weights: Floats
    cumulative_weights: Floats
    has_support: Int32s  # 0 for the components with no eligible target for this edge


@inlined
def _draw_component(sampler: _MixtureSampler, selection: TargetSelection) -> int:
    total, part = 0.0, 0
    for i in range(len(sampler.weights)):
        total += sampler.weights[i] * sampler.has_support[i]
        sampler.cumulative_weights[i] = total
    point = draw_uniform(selection.stream) * total
    for i in range(len(sampler.weights) - 1):
        part += sampler.cumulative_weights[i] <= point
    return part


@method
def _draw_targets(sampler: _MixtureSampler, selection: TargetSelection, k: int) -> None:
    for _ in range(k):
        initial_count, n_supported = selection.target_count, len(sampler.components)
        for i in range(n_supported):
            sampler.has_support[i] = 1
        while selection.target_count == initial_count:
            if n_supported == 0:
                return
            part = np.uint64(_draw_component(sampler, selection))
            call(sampler.components[part].draw, sampler.components[part], selection, 1)
            sampler.has_support[part], n_supported = 0, n_supported - 1
