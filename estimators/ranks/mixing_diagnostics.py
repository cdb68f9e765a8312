"""Diagnostics of slow mixing, which are the covariates of the error model."""

from dataclasses import replace

import numpy as np

from rankgrowth.estimators.ranks.weighted_sample import WeightedSample, assign_blocks
from rankgrowth.estimators.sources.query_cache import QueryCache
from rankgrowth.utils.array_types import Floats, Ints

_MIN_QUERIES = 30
_MIN_RECAPTURES = 5
# For query i, the marked nodes are those discovered within this fraction of the first i queries.
_MARKING_FRACTION = 0.75
# The gap is log(recapture size / sample's size). Community structure alone explains this much.
_COMMUNITY_GAP = 0.4
_BATCH_COUNT = 10
# Equal degrees above this suggest nodes made from one template, such as the pages of a site.
_MAX_COMMON_DEGREE = 5


def diagnose_mixing(
    sample: WeightedSample, cache: QueryCache, node_degrees: Ints
) -> WeightedSample:
    """Set `diagnostics`, which docs/method.md defines, and `representative`."""
    path, contacts = sample.draws[0].nodes, sample.contacts
    degrees, n_queries = node_degrees[path], len(cache.adjacency)
    # A known size says nothing about how well the walks have mixed.
    size = max((cache.size and sample.blind_size) or sample.size, cache.n_seen)
    recapture_size, n_recaptures = _estimate_size_by_recapture(cache)
    gap = np.log(recapture_size / size)
    representative = sample.representative and n_queries >= _MIN_QUERIES
    if not cache.can_sample:  # jumps reach every region
        representative &= n_recaptures >= _MIN_RECAPTURES
        representative &= bool(gap < _compute_max_gap(cache, size, np.log1p(degrees).std()))
    excursion_lengths = np.bincount(np.cumsum(contacts > 0), contacts == 0)
    discoveries = np.diff(cache.seen_counts[n_queries // 2 :])
    is_repeated = (degrees[2:] == degrees[:-2]) & (degrees[2:] > _MAX_COMMON_DEGREE)
    diagnostics = {
        "intercept": 1,
        "gap": np.clip(gap, -2, 2),
        "recapture_rate": np.log((n_recaptures + 1) / n_queries),
        "contact_error": _compute_log_error(contacts / (contacts.mean() or 1)),
        "excursions": _compute_log_norm(excursion_lengths) - np.log(len(path)),
        "revisit_rate": 1 - len(np.unique(path)) / len(path),
        "degree_repeats": is_repeated.sum() / max(len(is_repeated), 1),
        "extrapolation": np.log(size / cache.n_seen),
        "discovery_rate": np.log(discoveries.sum() / cache.n_seen + 0.01),
        "discovery_bursts": _compute_log_norm(discoveries) - np.log1p(discoveries.sum()),
        "queries": np.log(n_queries),
        "truncation": np.sqrt(len(cache.truncated) / n_queries),
        "size_shortfall": max(np.log((cache.size or 1) / size), 0),
        "random_node": cache.can_sample,
        "correction": 1.01 - (n_queries / cache.n_seen) ** 2,
        # A known size or random jumps remove the bias, and the baseline methods are not corrected.
        "corrects_bias": len(sample.counted) > 0 and not (cache.size or cache.can_sample),
    }
    return replace(sample, representative=representative, diagnostics=diagnostics)


def _compute_log_norm(counts: Floats | Ints) -> float:
    return float(np.log1p(counts @ counts) / 2)


def _compute_max_gap(cache: QueryCache, size: float, sigma: float) -> float:
    """Return the gap above which the network is treated as a lattice, a ring or similar.

    Such networks have homogeneous degrees, a size estimate near the number of discovered nodes, and
    a gap that grows with the crawl. A gap due to communities has none of these properties.
    """
    log_size_ratio, log_length = np.log(size / cache.n_seen), np.log1p(len(cache.adjacency) / 1_000)
    return float(_COMMUNITY_GAP + min(2 * sigma, 1.5) + log_size_ratio / 2 + log_length / 4)


def _compute_log_error(values: Floats) -> float:
    """Return the log of the batch-means standard error of the mean of `values`."""
    batches = assign_blocks(len(values), min(_BATCH_COUNT, len(values)))
    means = np.bincount(batches, values) / np.bincount(batches)
    return float(np.log(means.var() / max(len(means) - 1, 1) + 1e-5) / 2)


def _estimate_size_by_recapture(cache: QueryCache) -> tuple[float, int]:
    """Return a capture-recapture estimate of size, and the number of lists with a recapture.

    It assumes that the neighbours of unmarked nodes are uniformly random. Node IDs are in discovery
    order, so the marked nodes are those below a threshold.
    """
    order, seen_counts = np.array(list(cache.adjacency)), np.array(cache.seen_counts)
    n_marked = seen_counts[(_MARKING_FRACTION * np.arange(len(order))).astype(np.int64)]
    is_unmarked = order >= n_marked
    nodes, n_marked = order[is_unmarked], n_marked[is_unmarked]
    if not len(nodes):
        return 1, 0
    neighbours, offsets = cache.concatenate_lists(nodes.tolist())
    lengths = np.diff(offsets)
    hits = np.diff(
        np.searchsorted(np.flatnonzero(neighbours < np.repeat(n_marked, lengths)), offsets)
    )
    # The edge through which a node was discovered is not a recapture.
    parents = order[np.searchsorted(seen_counts, nodes, "right") - 1]
    hits = np.maximum(hits - (parents < n_marked), 0)
    return float((n_marked @ (lengths - 1) + 1) / (hits.sum() + 1)), int(np.count_nonzero(hits))
