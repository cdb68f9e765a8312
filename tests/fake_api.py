"""A fake API that serves the neighbour lists of a seeded graph."""

import numpy as np

import rankgrowth as rg

GRAPH = rg.grow(5000, rng=1)
ADJACENCY = [
    neighbours.tolist() for neighbours in GRAPH.get_neighbour_numbers(np.arange(GRAPH.n_nodes))
]
PLAN = {"start": 7, "queries": 400, "rng": 3}


class FakeApi:
    """Records the queried labels, and raises `error` once, after `fail_at` successful calls."""

    def __init__(self, fetch=ADJACENCY.__getitem__, fail_at=None, error=PermissionError):
        self.queried, self.fetch, self.fail_at, self.error = [], fetch, fail_at, error

    def __call__(self, label):
        if len(self.queried) == self.fail_at:
            self.fail_at = None
            raise self.error
        self.queried.append(label)
        return self.fetch(label)


def summarize_estimate(result):
    return [
        result.queries,
        *result.size_interval(),
        result.mean_degree,
        *result.rank(np.arange(100)),
    ]
