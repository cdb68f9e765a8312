"""Estimation methods. Each combines a sampler, a weighting and an adjustment of the rank curve."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rankgrowth.estimators.crawling.hubs_first import HubsFirstSampler
from rankgrowth.estimators.crawling.strategies import Sampler, UniformSampler, WalkSampler
from rankgrowth.estimators.ranks import parametric_ranks
from rankgrowth.estimators.ranks.baseline_weights import (
    compute_uniform_weights,
    compute_walk_weights,
    estimate_mean_degree,
)
from rankgrowth.estimators.ranks.calibrated_weights import compute_calibrated_weights
from rankgrowth.estimators.ranks.mixing_diagnostics import diagnose_mixing
from rankgrowth.estimators.ranks.nonresponse import (
    add_unreachable_nodes,
    enumerate_nodes,
    filter_responding,
)
from rankgrowth.estimators.ranks.rank_curve import RankCurve
from rankgrowth.estimators.ranks.rank_estimates import RankEstimates, build_degree_curve
from rankgrowth.estimators.ranks.weighted_sample import Histogram, WeightedSample
from rankgrowth.estimators.sources.query_cache import QueryCache
lazy from rankgrowth.estimators.ranks.parametric_smoothing import smooth_curve

# Pseudocount of responses, so that one missing node in a tiny graph does not imply a high rate.
_PRIOR_RESPONSE_COUNT = 20
# With this many missing nodes, they are unlikely to be the entire boundary of a small region.
_MAX_MISSING_BOUNDARY_NODES = 30


def _keep_curve(curve: RankCurve, *_: Any) -> RankCurve:
    return curve


def _apply_smoothing(
    curve: RankCurve, _sample: WeightedSample, histogram: Histogram, _crawl: HubsFirstSampler
) -> RankCurve:
    return smooth_curve(curve, histogram)


def _apply_formula(
    distribution: str,
    curve: RankCurve,
    _sample: WeightedSample,
    _histogram: Histogram,
    walk: WalkSampler,
) -> RankCurve:
    degrees = np.maximum(
        walk.cache.get_degrees(filter_responding(walk.cache, walk.path).tolist()), 1
    )
    # The lazy walk is seeded by the path, so that analysis does not advance `walk.rng`.
    mean = parametric_ranks.estimate_smoothed_mean(degrees, np.random.default_rng(degrees.sum()))
    if distribution == "poisson":
        survival = parametric_ranks.compute_poisson_survival(curve.values, mean)
    else:
        limits = degrees.min(), degrees.max()
        survival = parametric_ranks.compute_power_law_survival(curve.values, mean, *limits)
    return replace(curve, above=curve.above[0] * survival, mean=mean)


def _correct_mean_degree(
    curve: RankCurve, sample: WeightedSample, _histogram: Histogram, draws: UniformSampler
) -> RankCurve:
    if draws.cache.truncated:
        return replace(curve, mean_error=np.inf)
    mean, error = estimate_mean_degree(draws, sample)
    return replace(curve, mean=mean, mean_error=error)


def _may_have_hidden_region(cache: QueryCache) -> bool:
    """Return whether missing nodes or truncated lists may hide a region from an exhausted crawl."""
    return bool(cache.truncated) or 0 < len(cache.missing) < _MAX_MISSING_BOUNDARY_NODES


class Method(NamedTuple):
    create_sampler: Callable[[QueryCache, np.random.Generator], Sampler]
    compute_weights: Callable[[Any], WeightedSample | None]
    adjust_curve: Callable[[RankCurve, WeightedSample, Histogram, Any], RankCurve] = _keep_curve

    def compute_estimates(self, sampler: Sampler) -> RankEstimates:
        """Estimate ranks from the sampler's queries. They are exact if every node was queried."""
        cache, queried = sampler.cache, list(sampler.cache.adjacency)
        nodes = filter_responding(cache, queried)
        if not len(nodes):
            raise ValueError(
                f"all {len(queried):,} queried nodes are unavailable; pass another start"
            )
        node_degrees = np.zeros(cache.n_seen, np.int64)
        node_degrees[nodes] = cache.get_degrees(nodes.tolist())
        # Start nodes are not random, so they are excluded from the missing fraction.
        n_starts = len(cache.starts)
        n_missing = sum(node >= n_starts for node in cache.missing)
        missing_fraction = n_missing / max(len(queried) - n_starts, n_missing + 1)
        follows_edges = not isinstance(sampler, UniformSampler)

        queried_all = sampler.complete or sampler.sampled_all_nodes
        weighted = None if queried_all else self.compute_weights(sampler)
        is_complete = queried_all and (
            cache.can_sample or bool(cache.size) or not _may_have_hidden_region(cache)
        )
        sample = weighted or replace(enumerate_nodes(cache, queried), representative=is_complete)
        if not (cache.can_sample or len(queried) == cache.size):
            missing_rate = n_missing / (len(queried) + _PRIOR_RESPONSE_COUNT)
            sample = add_unreachable_nodes(sample, node_degrees, missing_rate)
        if weighted and follows_edges:
            sample = diagnose_mixing(sample, cache, node_degrees)
            # A size estimate below the number of discovered nodes is certainly too low.
            if sample.size < cache.n_seen:
                n_counted = len(sample.counted)
                sample = sample.scale_weights(
                    (cache.n_seen - n_counted) / (sample.size - n_counted)
                )
        if cache.size and cache.size > len(nodes):
            sample = sample.scale_to_size(cache.size)
        histogram = sample.compute_histogram(node_degrees)
        curve = build_degree_curve(sample, histogram, node_degrees[nodes], cache.n_seen, cache.size)
        if weighted:
            curve = self.adjust_curve(curve, sample, histogram, sampler)
        return RankEstimates(curve, nodes, missing_fraction, sample)


METHODS = {
    "auto": Method(HubsFirstSampler, compute_calibrated_weights, _apply_smoothing),
    "paper": Method(WalkSampler, compute_walk_weights, partial(_apply_formula, "power")),
    "reweighted": Method(WalkSampler, compute_walk_weights),
    "metropolis": Method(partial(WalkSampler, kind="metropolis"), compute_walk_weights),
    "poisson": Method(WalkSampler, compute_walk_weights, partial(_apply_formula, "poisson")),
    "uniform": Method(UniformSampler, compute_uniform_weights, _correct_mean_degree),
}
