"""The rules' probabilities by enumeration, from their definitions, on lists of timed edges."""

import itertools
import math
from collections import Counter, defaultdict

from exact_model import compute_target_probabilities

import rankgrowth as rg


class ReferenceGraph:
    """Edges as (source, target, time), node arrival times, and a two-mode graph's target side."""

    def __init__(self, edges, arrivals, directed=True, target_side=None):
        self.edges, self.arrival_times, self.directed = list(edges), dict(arrivals), directed
        self.target_side = target_side
        self.nodes = sorted(
            v for v in self.arrival_times if target_side is None or v in target_side
        )

    def count_degrees(self, edges):
        return Counter(node for edge in edges for node in edge[int(self.directed) : 2])

    def compute_scores(self, rule):
        times = sorted(time for *_, time in self.edges)[-(rule.window or 1) :]
        recent = self.count_degrees(edge for edge in self.edges if edge[2] >= times[0])
        get_score = {
            "age": lambda v: -self.arrival_times[v],
            "youth": self.arrival_times.get,
            "degree": self.count_degrees(self.edges).__getitem__,
            "recent": recent.__getitem__,
            "latest": lambda v: max(
                (t for *endpoints, t in self.edges if v in endpoints), default=-math.inf
            ),
            "scores": lambda v: rule.rank_by.values[v],
        }[rule.ranking]
        return tuple(map(get_score, self.nodes))

    def compute_view_probabilities(self, rule, k):
        """Return the probability of each set of k nodes, drawn from one view."""
        position_sets = compute_target_probabilities(
            self.compute_scores(rule), k, rule.alpha, rule.kernel, rule.h, rule.beta
        )
        return {frozenset(self.nodes[i] for i in key): p for key, p in position_sets.items()}

    def compute_weights(self, rule, source, selected):
        if isinstance(rule, rg.ByRank):
            return {node: p for (node,), p in self.compute_view_probabilities(rule, 1).items()}
        if isinstance(rule, rg.Preferential):
            degrees = self.count_degrees(self.edges)
            return {v: (degrees[v] + rule.offset) ** rule.power for v in self.nodes}
        if isinstance(rule, rg.Uniform):
            return dict.fromkeys(self.nodes, 1)
        neighbours, weights = defaultdict(set), defaultdict(float)
        for a, b, *_ in self.edges + [(source, target) for target in selected]:
            neighbours[a].add(b)
            neighbours[b].add(a)
        for middle in neighbours[source]:
            for end in neighbours[middle]:
                if self.target_side is None:
                    weights[end] += 1 / len(neighbours[middle])
                    continue
                for third in neighbours[end]:
                    weights[third] += 1 / len(neighbours[middle]) / len(neighbours[end])
        return weights

    def get_excluded(self, source):
        excluded = {source} | {b for a, b, _ in self.edges if a == source}
        return excluded | {a for a, b, _ in self.edges if b == source and not self.directed}

    def compute_edge_probabilities(self, rule, source, selected=frozenset(), excluded=frozenset()):
        allowed = set(self.nodes) - self.get_excluded(source) - selected - excluded
        probabilities = defaultdict(float)
        for part, part_weight in rule.parts.items():
            weights = self.compute_weights(part, source, selected)
            weights = {v: weight for v, weight in weights.items() if v in allowed and weight}
            for v, weight in weights.items():
                probabilities[v] += part_weight * weight / sum(weights.values())
        probabilities = probabilities or dict.fromkeys(allowed, 1)
        return {v: p / sum(probabilities.values()) for v, p in probabilities.items()}

    def compute_set_probabilities(self, rule, source, k, excluded=frozenset()):
        """Return the probability of each set of k targets."""
        sets = defaultdict(float)
        first_draw = (
            self.compute_view_probabilities(rule, k)
            if isinstance(rule, rg.ByRank) and k
            else {frozenset(): 1}
        )
        for selected, p in first_draw.items():
            sets[selected - self.get_excluded(source) - excluded] += p
        for size in range(k):
            for selected in [selected for selected in sets if len(selected) == size]:
                p = sets.pop(selected)
                for v, p_step in self.compute_edge_probabilities(
                    rule, source, selected, excluded
                ).items():
                    sets[selected | {v}] += p * p_step
        return dict(sets)


def compute_growth_probabilities(rule, counts, initial=None):
    """Return the probability of each set of new edges, for new nodes with out-degrees `counts`."""
    initial = initial or ReferenceGraph([], {0: 0})
    graphs, arrivals = {(): 1.0}, dict(initial.arrival_times)
    for t, m in enumerate(counts, len(arrivals)):
        extended, time = {}, 1000 + t
        for edges, p in graphs.items():
            graph = ReferenceGraph(
                [*initial.edges, *edges], arrivals, initial.directed, initial.target_side
            )
            for targets, p_step in graph.compute_set_probabilities(
                rule, t, min(m, len(graph.nodes))
            ).items():
                extended[(*edges, *((t, v, time) for v in targets))] = p * p_step
        graphs, arrivals[t] = extended, time
    return {frozenset(edge[:2] for edge in edges): p for edges, p in graphs.items()}


def compute_twin_probabilities(rule, edges, target_side=None):
    """Return the probability of each set of timed edges. Nodes arrive with their first edge."""
    arrivals = {
        v: t for *endpoints, t in sorted(edges, key=lambda edge: -edge[2]) for v in endpoints
    }
    twins = {frozenset(): 1.0}
    sorted_edges = sorted(edges, key=lambda edge: (edge[2], edge[0]))
    for (time, source), group in itertools.groupby(sorted_edges, lambda edge: (edge[2], edge[0])):
        batch, extended = list(group), {}
        kept = {edge for edge in batch if arrivals[edge[1]] == time}
        existing = {v: t for v, t in arrivals.items() if t < time}
        for twin, p in twins.items():
            graph = ReferenceGraph(
                [edge for edge in twin if edge[2] < time], existing, True, target_side
            )
            for targets, p_step in graph.compute_set_probabilities(
                rule, source, len(batch) - len(kept)
            ).items():
                extended[twin | kept | {(source, v, time) for v in targets}] = p * p_step
        twins = extended
    return twins


def compute_undirected_twin_probabilities(rule, edges):
    """Return the probability of each set of timed edges, with the newer endpoint first."""
    arrivals = {
        v: t for *endpoints, t in sorted(edges, key=lambda edge: -edge[2]) for v in endpoints
    }
    edges = [
        (*sorted(endpoints, key=lambda v: (arrivals[v], v), reverse=True), t)
        for *endpoints, t in edges
    ]
    twins = {frozenset(): 1.0}
    for time in sorted({t for *_, t in edges}):
        existing = {v: t for v, t in arrivals.items() if t < time}
        current, extended = {edge for edge in edges if edge[2] == time}, defaultdict(float)
        for twin, p in twins.items():
            graph = ReferenceGraph(twin, existing, directed=False)
            redrawn = {
                (a, b, t)
                for a, b, t in current
                if b in existing and (a not in existing or b in graph.get_excluded(a))
            }
            outcomes = {twin | current - redrawn: p}
            counts = Counter(edge[0] for edge in redrawn)
            for source in sorted(counts, key=lambda v: (arrivals[v], v)):
                outcomes = {
                    outcome | {(source, v, time) for v in targets}: weight * p_step
                    for outcome, weight in outcomes.items()
                    for excluded in [
                        frozenset(ReferenceGraph(outcome, {}, False).get_excluded(source))
                    ]
                    for targets, p_step in graph.compute_set_probabilities(
                        rule, source, counts[source], excluded
                    ).items()
                }
            for outcome, weight in outcomes.items():
                extended[outcome] += weight
        twins = extended
    return dict(twins)
