"""The conditional logit: effects that multiply."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rankgrowth.graphstore.attributes import as_attribute, as_list, is_missing
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.protocols import is_directed
from rankgrowth.growth.indexes.registry import Capacity, IndexRegistry, replay_steps
from rankgrowth.growth.rules import ranking_scores
from rankgrowth.growth.rules.candidates import find_candidates, orient_edges
from rankgrowth.growth.rules.declarations import Parameter
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.growth.samplers.logit_terms import MAX_TERMS, Scope, list_attributes, parse_term
from rankgrowth.growth.samplers.target_selection import TargetSampler
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.formatting import join_words
from rankgrowth.utils.validation import check_boolean, check_float
lazy from rankgrowth.growth.indexes.event_index import number_events
lazy from rankgrowth.growth.samplers.logit_sampler import LogitSampler
lazy from rankgrowth.growth.samplers.logit_weights import LogitWeights

_MAX_COEFFICIENT = 1e12
_COEFFICIENT = Parameter((-math.inf, math.inf), (-_MAX_COEFFICIENT, _MAX_COEFFICIENT), 1, "linear")
MAX_DESCRIBED_TERMS = 4


@dataclass(frozen=True, repr=False)
class Logit(Rule):
    """Link to a node with weight ``exp(sum of coefficient * term)``: a conditional logit.

    Weights multiply, so each coefficient is an effect with the other terms held fixed.

    Parameters
    ----------
    terms : list of str, or dict from str to float
        Terms to be fitted by `infer`, or terms with their coefficients. Those of the target are
        ``in_degree``, ``out_degree``, ``degree_rank``, ``age``, ``since_activity``,
        ``recent(WINDOW)`` and ``value(ATTRIBUTE)``. Those of the pair are ``reciprocal``,
        ``common_neighbours``, ``two_paths``, ``same(ATTRIBUTE)``, ``absdiff(ATTRIBUTE)`` and
        ``repeat_count``. Any may be inside ``log()`` or ``log1p()``, and ``*`` multiplies them.
        The manual lists more.
    repeats : bool, default False
        Whether the terms count every event of a graph, and `probabilities` includes the source's
        earlier targets. `infer` sets it.

    References
    ----------
    J. Overgoor, A. R. Benson and J. Ugander, "Choosing to grow a graph: modeling network formation
    as discrete choice", The Web Conference (2019).

    Examples
    --------
    >>> import rankgrowth as rg
    >>> rule = Logit({"log1p(in_degree)": 1.0, "same(group)": 2.0})
    >>> g = rg.grow(2000, rule=rule, attributes={"group": ["a", "b"] * 1000}, rng=7)
    >>> fit = rg.infer(g, Logit(["log1p(in_degree)", "same(group)"]), rng=7).best
    >>> low, high = fit.interval("same(group)")
    >>> low < 2.0 < high
    True
    """

    kind = "logit"

    terms: Any
    repeats: bool = False

    def __post_init__(self) -> None:
        terms = [self.terms] if isinstance(self.terms, str) else self.terms
        names = list(terms) if isinstance(terms, Iterable) else []
        if not (0 < len(names) <= MAX_TERMS and all(isinstance(name, str) for name in names)):
            raise ValueError(
                f"terms must be a list of 1 to {MAX_TERMS} strings, or a dict from those to "
                f"coefficients, got {self.terms!r:.200}"
            )
        check_boolean("repeats", self.repeats)
        coefficients: dict[str, float] = {}
        seen: dict[Any, str] = {}
        for name in names:
            if (key := tuple(sorted(parse_term(name)))) in seen:
                raise ValueError(f"the terms {seen[key]!r} and {name!r} are equal; remove one")
            value, seen[key] = self.terms[name] if hasattr(terms, "keys") else 0.0, name
            coefficients[name.strip()] = check_float(
                f"the coefficient of {name}", value, -_MAX_COEFFICIENT, _MAX_COEFFICIENT
            )
        self._set_fields(terms=frozendict(coefficients))

    def log_weights(
        self, graph: Graph, source: int | None, source_attributes: Mapping[str, Any] | None = None
    ) -> Floats:
        is_candidate, node_count = find_candidates(graph, source), graph.n_nodes
        nodes = np.argsort(~is_candidate, kind="stable")
        numbers, candidates = np.argsort(nodes), nodes[: is_candidate.sum()]
        older_counts = ranking_scores.count_older_nodes(graph, candidates)
        new_attributes = source_attributes if source is None else None
        weights, edges, times, _ = self._create_weights(graph, nodes, older_counts, new_attributes)
        replay_steps(weights, edges, times, len(candidates))
        logs = np.zeros(node_count)
        logs[candidates] = weights.compute_logs(node_count if source is None else numbers[source])
        return logs

    def _create_weights(
        self,
        graph: Graph,
        nodes: Ints,
        older_counts: Ints,
        new_attributes: Mapping[str, Any] | None = None,
        *,
        timed_only: bool = False,
    ) -> tuple[LogitWeights, Ints, Ints, Any]:
        """Return empty weights, their events, the events' time indices, and the times from index 1.

        Node i of the weights is `nodes[i]`, and a last one has `new_attributes`. Edges without a
        time come first, unless `timed_only`.
        """

        def get_attribute(name: str) -> Any:
            values = ranking_scores.get_attribute(graph.attributes, name)[nodes]
            if (value := (new_attributes or {}).get(name)) is None:
                return values
            return as_attribute([*as_list(values), value])

        edges, times = graph.edges(), graph.times()
        times = np.full(len(edges), np.nan) if times is None else times
        untimed = edges[(is_untimed := is_missing(times)) & (not timed_only)]
        edges, times = edges[~is_untimed], times[~is_untimed]
        edges, times = graph.get_events() if self.repeats and len(times) else (edges, times)
        unique_times, indices = np.unique(times, return_inverse=True)
        indices = np.r_[np.zeros(len(untimed), np.int64), indices + 1]
        order, directed = (
            np.argsort(indices, kind="stable"),
            is_directed(graph) or graph.is_two_mode,
        )
        edges, indices = np.argsort(nodes)[np.r_[untimed, edges][order]], indices[order]
        edges = orient_edges(edges) if graph.is_two_mode else edges
        capacity = Capacity(len(nodes) + 1, len(edges), len(edges))
        weights = LogitWeights(self.terms, capacity, older_counts, directed, get_attribute)
        if self.repeats:
            kept, weights.features.graph.edge_numbers = number_events(edges, indices, directed)
            edges, indices = edges[kept], indices[kept]
        return weights, edges, indices, unique_times

    def drawer(self, tracking: IndexRegistry) -> TargetSampler:
        return LogitSampler(tracking, self.terms)

    @property
    def uses_new_edges(self) -> bool:
        return any(factor.definition.hops for term in self.terms for factor in parse_term(term))

    @property
    def depends_on_time_order(self) -> bool:
        names = {factor.name for term in self.terms for factor in parse_term(term)}
        return any(re.match("age|recent|since_", name) for name in names)

    def list_attributes(self, *, of_source: bool = False) -> list[str]:
        factors = (factor for term in self.terms for factor in parse_term(term))
        names = [f.argument for f in factors if f.definition.scope == Scope.ATTRIBUTES]
        return names if of_source else list_attributes(self.terms)

    def get_description(self, *, two_mode: bool = False) -> str:
        if len(self.terms) > MAX_DESCRIBED_TERMS:
            return f"a conditional logit with {len(self.terms)} terms"
        return f"a conditional logit on {join_words(list(self.terms))}"

    def get_explanation(self, *, two_mode: bool = False) -> str:
        return (
            "one more unit of a term multiplies a node's odds of being chosen by that term's odds "
            "ratio, with the other terms held fixed."
        )

    def get_parameters(self) -> dict[str, Parameter]:
        return dict.fromkeys(self.terms, _COEFFICIENT)

    def get_value(self, name: str) -> float:
        return float(self.terms[name])

    def with_values(self, values: Mapping[str, float]) -> Self:
        return replace(self, terms={**self.terms, **values})

    def _get_arguments(self) -> dict[str, Any]:
        return {"terms": dict(self.terms)} | ({"repeats": True} if self.repeats else {})
