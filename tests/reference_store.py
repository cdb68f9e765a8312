"""A slow, direct implementation of the store protocols with Python lists."""

import math


class ReferenceStore:
    def __init__(self, n_nodes=1, edges=()):
        self.n_nodes, self.edges = n_nodes, [tuple(edge) for edge in edges]
        self.ranking = "age"

    def neighbours(self, node):
        return sorted({a + b - node for a, b in self.edges if node in (a, b)})

    def degrees(self):
        return [len(self.neighbours(node)) for node in range(self.n_nodes)]

    def in_degrees(self):
        targets = [target for _, target in self.edges]
        return [targets.count(node) for node in range(self.n_nodes)]

    def get_scores(self):
        nodes = range(self.n_nodes)
        if isinstance(self.ranking, str):
            return self.in_degrees() if self.ranking == "degree" else [-node for node in nodes]
        return [self.ranking[node] if node < len(self.ranking) else -math.inf for node in nodes]

    def compute_order(self):
        if not (isinstance(self.ranking, str) and self.ranking == "degree"):
            scores = self.get_scores()
            return sorted(range(self.n_nodes), key=lambda node: -scores[node])
        order, in_degrees = list(range(self.n_nodes)), [0] * self.n_nodes
        for _, target in self.edges:
            first = next(
                i for i, node in enumerate(order) if in_degrees[node] == in_degrees[target]
            )
            order[order.index(target)], order[first] = order[first], target
            in_degrees[target] += 1
        return order

    def add_node(self, targets):
        self.edges += [(self.n_nodes, target) for target in targets]
        self.n_nodes += 1

    def add_by_rank(self, ranks, tie_breakers):
        order, scores = self.compute_order(), self.get_scores()
        ranked = [scores[node] for node in order]
        classes, targets = [], []
        for rank, tie_breaker in zip(ranks, tie_breakers, strict=True):
            lo = ranked.index(ranked[rank - 1])
            hi = lo + ranked.count(ranked[lo])
            front = lo + classes.count(lo)
            selected = front + math.floor(tie_breaker * (hi - front))
            order[selected], order[front] = order[front], order[selected]
            classes.append(lo)
            targets.append(order[front])
        self.add_node(targets)
        return targets

    def walk_from(self, node, uniforms, kind, previous=-1):
        lists = [self.neighbours(other) for other in range(self.n_nodes)]
        path = []
        for u in uniforms:
            neighbours, d = lists[node], len(lists[node])
            next_node = neighbours[math.floor(u * d)] if d else node
            if kind == "metropolis" and not (u * d % 1) * len(lists[next_node]) < d:
                next_node = node
            if kind == "non_backtracking" and d > 1 and previous != -1:
                i = math.floor(u * (d - 1))
                next_node = neighbours[i] if neighbours[i] < previous else neighbours[i + 1]
            previous, node = node, next_node
            path.append(node)
        return path
