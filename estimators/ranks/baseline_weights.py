"""Sampling weights for the baseline methods: single random walks and uniform sampling."""

import numpy as np

from rankgrowth.estimators.crawling.strategies import UniformSampler, WalkSampler
from rankgrowth.estimators.ranks.collision_estimator import compute_overlaps
from rankgrowth.estimators.ranks.nonresponse import filter_responding
from rankgrowth.estimators.ranks.weighted_sample import Draws, WeightedSample

# With 40 blocks, paired samples are at least 2.5% of the walk apart, as in the paper.
_BLOCK_COUNT = 40


def compute_walk_weights(walk: WalkSampler) -> WeightedSample | None:
    """Weight visits by inverse stationary probability, scaled by the collision estimate of size."""
    cache = walk.cache
    steps = np.array([walk.path[:-1], walk.proposals], np.int64)
    path, proposals = steps[:, ~np.isin(steps[0], list(cache.missing))]
    if not len(path):
        return None
    degrees = np.maximum(cache.get_degrees(path.tolist()), 1)
    squares, bias = degrees.astype(np.float64), 1
    if walk.kind == "metropolis":
        # The walk seldom visits a hub, but often proposes one: sum(d^2) = sum over edges of d.
        available = ~np.isin(proposals, list(cache.missing))
        squares *= cache.get_degrees(proposals.tolist()) * available / (available.mean() or 1)
        bias = 0
    weights = 1 / degrees**bias
    overlaps = compute_overlaps(cache, path, weights, _BLOCK_COUNT)
    if not (overlaps.any() and squares.any()):
        return None
    scale = squares.sum() / overlaps.sum()
    influences = squares / squares.sum() - 2 * overlaps / overlaps.sum()
    draws = Draws(path, weights, weights, influences[:, None], weights[:, None]).scale_weights(
        scale
    )
    # Truncated lists may all contain the same few nodes, which would underestimate the size.
    return WeightedSample(path[:0], [draws], scale, bias, not cache.truncated, np.sign(overlaps))


def compute_uniform_weights(sampler: UniformSampler) -> WeightedSample | None:
    """Count the queried nodes, and spread the others' weight equally over the sampled ones."""
    cache = sampler.cache
    responding = filter_responding(cache, list(cache.adjacency))
    sampled = responding[responding >= len(cache.starts)]  # start nodes may not be random
    if not (len(sampled) and cache.size):
        return None
    draws = Draws.from_sample(sampled, cache.size - len(responding))
    return WeightedSample(responding, [draws], draws.weights[0], bias=0)


def estimate_mean_degree(sampler: UniformSampler, sample: WeightedSample) -> tuple[float, float]:
    """Return the mean degree and its standard error, including hubs that were not sampled.

    Their edges appear as repeated entries in the neighbour lists. If a fraction f of the nodes is
    sampled, a node of degree d is expected to occur f d times, of which 1 - (1 - f)^d are first
    occurrences.
    """
    cache, sampled = sampler.cache, sample.draws[0].nodes.tolist()
    fraction = len(sampled) / sample.size
    neighbours, offsets = cache.concatenate_lists(sampled)
    list_indices = np.repeat(np.arange(len(sampled)), np.diff(offsets))
    occurrences, degrees = np.bincount(neighbours)[neighbours], cache.get_degrees(sampled)
    n_first = (1 - (1 - fraction) ** degrees) / fraction
    # Removing a draw removes one repeat for each of its neighbours that occurs more than once.
    influences = n_first + np.bincount(list_indices, occurrences > 1, len(sampled))
    # The sample may also have missed a high-degree node, which would add up to 1 / fraction.
    deviation = np.hypot(influences.std(), 1 / fraction / len(sampled) ** 0.5)
    error = deviation * np.sqrt((1 - fraction) / len(sampled))
    return float(n_first.mean() + (1 - 1 / occurrences).sum() / len(sampled)), float(error)
