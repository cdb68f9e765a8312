"""A conditional logit by its definitions, in plain Python."""

import math
import re

import numpy as np


class ReferenceHistory:
    """`events` are (source, target, time). `new_targets` are those of the source's current time."""

    def __init__(self, events, births, attributes=None, directed=True):
        self.events = sorted(events, key=lambda event: event[2])
        self.births, self.attributes, self.directed = births, attributes or {}, directed
        reverse = [] if directed else [(b, a, t) for a, b, t in self.events]
        self.arcs = sorted(self.events + reverse, key=lambda event: event[2])
        self.first_times = {}
        for source, target, time in self.events:
            self.first_times.setdefault((source, target), time)

    def count_since(self, times):
        last_time = max(times, default=-math.inf)
        return 1 + sum(time > last_time for _, _, time in self.events)

    def find_neighbours(self, node, directions, limit):
        neighbours = set()
        for ends in [[end] for end in directions] if self.directed else [(0, 1)]:
            items = self.first_times.items()
            edges = [(t, pair[1 - end]) for pair, t in items for end in ends if pair[end] == node]
            cutoff = edges[-limit - 1][0] if len(edges) > limit else -math.inf
            neighbours |= {other for time, other in edges if time > cutoff}
        return neighbours

    def count_paths(self, source, target, hops, limits, new_targets):
        nodes = [*self.find_neighbours(source, hops[0], limits[0]) | set(new_targets)]
        for index, directions in enumerate(hops[1:], 2):
            nodes = [
                x for node in nodes for x in self.find_neighbours(node, directions, limits[-1])
            ]
            nodes = [node for node in nodes if node != source or index == len(hops)]
        return nodes.count(target)

    def get_in_degree(self, node):
        return len({a for a, b, _ in self.arcs if b == node})

    def compute_statistic(self, name, argument, source, target, new_targets):
        hops = {
            "common_neighbours": [(0, 1), (0, 1)],
            "two_paths": [(0,), (0,)],
            "shared_targets": [(0,), (1,)],
            "three_paths": [(0,), (1,), (0,)],
        }
        if name in hops:
            limits = [int(text) for text in (argument or "999999").split(",")]
            return self.count_paths(source, target, hops[name], limits, new_targets)
        if name in ("value", "missing", "same", "absdiff", "either_missing"):
            own, other = self.attributes[argument][source], self.attributes[argument][target]
            if name in ("value", "missing"):
                return other if name == "value" else other is None
            if own is None or other is None:
                return 1 if name == "either_missing" else None
            return abs(own - other) if name == "absdiff" else name == "same" and own == other
        if name == "latest_target":
            return self.compute_statistic("repeat_lag", None, source, target, new_targets) == 1
        if name == "recent":
            window = self.events[-int(argument) :]
            return sum(b == target and t >= window[0][2] for _, b, t in self.arcs)
        if name == "degree_rank":
            degrees, degree = [*map(self.get_in_degree, self.births)], self.get_in_degree(target)
            return sum(each > degree for each in degrees) + (degrees.count(degree) + 1) / 2
        sent = [t for a, _, t in self.arcs if a == target]
        received = [t for _, b, t in self.arcs if b == target]
        forward = [t for a, b, t in self.arcs if (a, b) == (source, target)]
        backward = [t for a, b, t in self.events if (a, b) == (target, source) and self.directed]
        return {
            "in_degree": self.get_in_degree(target),
            "out_degree": len({b for a, b, _ in self.arcs if a == target}),
            "age": sum(birth >= self.births[target] for birth in self.births.values()),
            "since_activity": self.count_since(sent + received),
            "since_sent": self.count_since(sent),
            "since_received": self.count_since(received),
            "source_out_degree": len({b for a, b, _ in self.arcs if a == source}),
            "source_sent_count": sum(a == source for a, _, _ in self.arcs),
            "source_since_sent": self.count_since([t for a, _, t in self.arcs if a == source]),
            "reciprocal": bool(backward),
            "reciprocal_count": len(backward),
            "since_reciprocal": bool(backward) and self.count_since(backward),
            "reciprocal_lag": bool(backward)
            and 1 + sum(b == source and t > backward[-1] for _, b, t in self.events),
            "repeat_count": len(forward),
            "since_repeat": bool(forward) and self.count_since(forward),
            "repeat_lag": bool(forward and self.directed)
            and 1 + sum(a == source and t > forward[-1] for a, _, t in self.events),
        }[name]

    def compute_term(self, term, source, target, new_targets=()):
        transforms = {
            None: float,
            "any": bool,
            "log": math.log,
            "log1p": math.log1p,
            "floor_log2": lambda value: math.floor(math.log2(max(value, 1))),
        }
        product = 1.0
        for factor in term.split("*"):
            pattern = r"(?:(any|log|log1p|floor_log2)\()?(\w+)(?:\(([\w,]+)\))?\)?(?:\^(\d))?"
            transform, name, argument, power = re.fullmatch(pattern, factor).groups()
            value = self.compute_statistic(name, argument, source, target, new_targets)
            product *= 0 if value is None else transforms[transform](value) ** int(power or 1)
        return product

    def compute_probabilities(self, terms, source, new_targets=(), repeats=False, candidates=None):
        """Return each eligible node's probability, by node."""
        excluded = {source, *new_targets}
        excluded |= set() if repeats else {b for a, b, _ in self.arcs if a == source}
        nodes = [node for node in candidates or self.births if node not in excluded]
        logs = np.array(
            [
                sum(c * self.compute_term(t, source, node, new_targets) for t, c in terms.items())
                for node in nodes
            ]
        )
        weights = np.exp(logs - logs.max())
        return dict(zip(nodes, weights / weights.sum(), strict=True))
