"""Nonresponse adjustment, assuming that unavailable nodes are missing at random."""

from dataclasses import replace

import numpy as np

from rankgrowth.estimators.ranks.weighted_sample import Draws, WeightedSample
from rankgrowth.estimators.sources.query_cache import QueryCache
from rankgrowth.utils.array_types import Ints


def filter_responding(cache: QueryCache, nodes: list[int]) -> Ints:
    """Return the `nodes` that are not missing."""
    if cache.missing:
        nodes = [node for node in nodes if node not in cache.missing]
    return np.array(nodes, np.int64)


def enumerate_nodes(cache: QueryCache, nodes: list[int]) -> WeightedSample:
    """Return the queried `nodes` as a sample, in which responding nodes represent missing ones."""
    responding = filter_responding(cache, nodes)
    n_missing = len(nodes) - len(responding)
    return WeightedSample(responding, [Draws.from_sample(responding, n_missing)] * (n_missing > 0))


def add_unreachable_nodes(
    sample: WeightedSample, node_degrees: Ints, rate: float
) -> WeightedSample:
    """Add weight for the nodes that are unreachable if neighbours are missing at this `rate`."""
    if not rate:
        return sample
    unreachable_probability = rate ** np.maximum(node_degrees, 1)
    factors = 1 / (1 - unreachable_probability)
    extra = (factors - 1)[sample.counted]
    zeros = np.zeros((len(extra), 1))
    draws = [draws.scale_weights(factors[draws.nodes]) for draws in sample.draws]
    if len(extra):
        draws.append(Draws(sample.counted, extra, np.sqrt(extra), zeros, zeros))
    return replace(sample, draws=draws)
