"""A source's most probable targets, without a visit to every node.

Each component of a rule has static weights, and other weights on a few nodes that are local to the
source. The search takes the local nodes and the best static ones, until a bound excludes the rest.
"""

import math
from typing import Any

import numpy as np
from scipy.special import logsumexp

from rankgrowth.graphstore.graph import Graph
from rankgrowth.growth.indexes.registry import replay_steps
from rankgrowth.growth.rules import ranking_scores
from rankgrowth.growth.rules.by_rank import ByRank
from rankgrowth.growth.rules.candidates import find_candidates
from rankgrowth.growth.rules.closure import Closure
from rankgrowth.growth.rules.logit import Logit
from rankgrowth.growth.rules.preferential import Preferential
from rankgrowth.growth.rules.rule import Rule, get_node_attributes
from rankgrowth.growth.rules.uniform import Uniform
from rankgrowth.growth.samplers.logit_features import ALL_TERMS, compute_factors, get_term
from rankgrowth.growth.samplers.logit_weights import LogitWeights
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.structs import get_entry_point, method

_MIN_REMAINDER = 1e-6  # of the total weight, below which a subtraction loses precision
_NO_NODES = np.empty(0, np.int64)


class _Component:
    """Any rule: every node is local. `static_logs` plus `offset` bounds the logs of the others."""

    local_nodes: Ints = _NO_NODES
    offset = 0.0

    def __init__(self, rule: Any, graph: Graph, source: int) -> None:
        """`source` is any node on the side of the sources."""
        self.rule, self.graph, self.is_candidate = rule, graph, find_candidates(graph, source)
        self.static_logs, self.logs = np.full((2, graph.n_nodes), -np.inf)
        self._indices = np.empty(graph.n_nodes, np.int32)

    def begin_source(self, source: int, excluded: Ints) -> float:
        """Return the log of the total weight of the candidates that are not `excluded`."""
        self.logs[self.local_nodes] = -np.inf
        self.local_nodes, logs = self._compute_local_logs(source)
        self.logs[self.local_nodes] = logs
        self.logs[excluded] = -np.inf
        logs = self.logs[self.local_nodes]
        shift = logs.max(initial=-np.inf)
        return float(shift + math.log(np.exp(logs - shift).sum()) if shift > -np.inf else shift)

    def get_logs(self, nodes: Ints) -> Floats:
        return np.take(self.logs, nodes)

    def _compute_local_logs(self, source: int) -> tuple[Ints, Floats]:
        attributes = get_node_attributes(self.graph.attributes, source)
        logs = self.rule.compute_log_weights(self.graph, source, attributes)
        return np.flatnonzero(self.is_candidate), logs[self.is_candidate]


class _ClosureComponent(_Component):
    def _compute_local_logs(self, source: int) -> tuple[Ints, Floats]:
        nodes = self.graph.get_neighbour_numbers([source])[0]
        weights = np.ones(len(nodes))
        for _ in range(1 + self.graph.is_two_mode):
            lists = self.graph.get_neighbour_numbers(nodes)
            sizes = np.fromiter(map(len, lists), np.int64)
            nodes, steps = np.concatenate([_NO_NODES, *lists]), np.repeat(weights / sizes, sizes)
            self._indices[nodes] = np.arange(len(nodes))  # one index for all duplicates of a node
            weights = np.bincount(self._indices[nodes], steps, len(nodes)) * (nodes != source)
            nodes, weights = nodes[is_reached := weights > 0], weights[is_reached]
        return nodes, np.log(weights)


class _StaticComponent(_Component):
    def __init__(self, rule: Rule, graph: Graph, source: int) -> None:
        super().__init__(rule, graph, source)
        nodes, logs = self._compute_local_logs(source)
        self.logs[nodes] = logs - np.nan_to_num(logsumexp(logs), neginf=0)
        self.static_logs, self._total = self.logs, float(logs.max() > -np.inf)

    def begin_source(self, source: int, excluded: Ints) -> float:
        if (remainder := self._total - np.exp(self.logs[excluded]).sum()) > _MIN_REMAINDER:
            return math.log(remainder)
        return float(logsumexp(np.delete(self.logs, excluded)))


class _LogitComponent(_Component):
    def __init__(self, rule: Logit, graph: Graph, source: int) -> None:
        super().__init__(rule, graph, source)
        nodes = self._nodes = np.argsort(~self.is_candidate, kind="stable")
        self._numbers, candidates = np.argsort(nodes), np.flatnonzero(self.is_candidate)
        older_counts = ranking_scores.count_older_nodes(graph, candidates)
        weights, edges, time_indices, _ = rule._create_weights(graph, nodes, older_counts)
        self._weights = weights
        replay_steps(weights, edges, time_indices, len(candidates))
        weights.compute_logs(self._numbers[source])
        logs = weights.node_logs[: len(candidates)]
        self._shift = float(logsumexp(logs))
        self.static_logs[candidates] = logs - self._shift

    def begin_source(self, source: int, excluded: Ints) -> float:
        weights = self._weights
        # Without repeats, `excluded` has the source's earlier targets after the source itself.
        get_entry_point(weights.begin_source)(weights, self._numbers[source], len(excluded) > 1)
        get_entry_point(weights.sum_weights)(weights)
        self.local_nodes = self._nodes[weights.local_nodes[1 : weights.local_count + 1]]
        self.offset = self._shift + weights.group_logs.max()
        return weights.log_total

    def get_logs(self, nodes: Ints) -> Floats:
        weights, numbers = self._weights, self._numbers[nodes]
        logs = weights.node_logs[numbers] + weights.group_logs[weights.tree.groups[numbers]]
        slots = weights.features.slots[numbers]
        return np.where(slots, weights.local_logs[slots], logs)

    def compute_contributions(self, node: int) -> Floats:
        """Return each coefficient times its term, for the current source."""
        values = self._weights.output_logs = np.empty(len(self.rule.terms))
        get_entry_point(_fill_terms)(self._weights, self._numbers[node])
        return np.asarray(values * self._weights.coefficients + 0.0)


@method
def _fill_terms(weights: LogitWeights, node: int) -> None:
    compute_factors(weights.features, ALL_TERMS, node)
    for term in range(len(weights.output_logs)):
        weights.output_logs[term] = get_term(weights.features, term)


# For exactly these classes: a subclass may have other weights.
_COMPONENT_TYPES: dict[type[Rule], type[_Component]] = {
    **dict.fromkeys([ByRank, Preferential, Uniform], _StaticComponent),
    Closure: _ClosureComponent,
    Logit: _LogitComponent,
}


class TargetSearch:
    """Finds the best targets of the sources that are on the side of `source`."""

    def __init__(self, rule: Rule, graph: Graph, source: int) -> None:
        self.components: list[Any] = [
            _COMPONENT_TYPES.get(type(part), _Component)(part, graph, source)
            for part in [*rule.parts, Uniform()]  # the last is used if no other has any weight
        ]
        self._shares, candidates = [*rule.parts.values()], self.components[0].is_candidate
        logs = np.array([component.static_logs for component in self.components])
        priorities = np.array(self._shares) @ np.exp(logs[:-1])
        self._order = np.argsort(np.where(candidates, -priorities, 1), kind="stable")
        self._positions, self._candidate_count = np.argsort(self._order), int(candidates.sum())
        # Each component's greatest static log from each position of the order on.
        self._bounds = np.maximum.accumulate(logs[:, self._order[::-1]], axis=1)[:, ::-1]
        self._is_eligible, self._indices = candidates.copy(), np.empty_like(self._order)

    def find_targets(self, source: int, linked_nodes: Ints, k: int) -> tuple[Ints, Floats]:
        """Return up to `k` targets and their probabilities, which are above 0, in rank order."""
        excluded, components = np.concatenate([[source], linked_nodes]), self.components
        parts = [
            (index, share, log_total)
            for index, share in enumerate(self._shares)
            if (log_total := components[index].begin_source(source, excluded)) > -np.inf
        ] or [(-1, 1.0, components[-1].begin_source(source, excluded))]
        total_share, depth = sum(part[1] for part in parts), 2 * k + len(excluded)
        local_nodes = [components[index].local_nodes for index, _, _ in parts]
        self._is_eligible[excluded] = False
        while True:
            nodes = np.concatenate([self._order[:depth], *local_nodes])
            self._indices[nodes] = indices = np.arange(len(nodes))  # keeps one of each duplicate
            nodes = nodes[self._is_eligible[nodes] & (self._indices[nodes] == indices)]
            probabilities, bound = np.zeros(len(nodes)), 0.0
            for index, share, log_total in parts:
                probabilities += share * np.exp(components[index].get_logs(nodes) - log_total)
                if depth < self._candidate_count:
                    log = self._bounds[index, depth] + components[index].offset - log_total
                    bound += share * math.exp(min(log, 1))
            # `np.partition` is several times slower than a sort if many values tie.
            threshold = np.sort(probabilities)[-k] if len(nodes) >= k else 0.0
            if threshold * (1 + 1e-12) >= bound:
                break
            depth *= 4
        self._is_eligible[excluded] = components[0].is_candidate[excluded]
        top = np.flatnonzero(probabilities >= max(threshold, math.ulp(0)))
        top = top[np.lexsort((self._positions[nodes[top]], -probabilities[top]))[:k]]
        return nodes[top], probabilities[top] / total_share
