"""Calibrated sampling weights for a hubs-first crawl.

Nodes outside the hub set are grouped by their number of edges to it. A visit to a node of degree d
has the initial weight `scale / d`. The weights are then exponentially tilted, as little as
possible, until

- the weighted number of edges to the hub set equals the number of edges that leave it;
- each group adjacent to the hub set has the size that the members' lists show;
- the estimated numbers of edges into and out of each group are equal;
- distant visits have as many common neighbours as their weights imply.

Each constraint holds in expectation on any graph, so tilting reduces variance and assumes no model.
"""

from dataclasses import replace

import numpy as np

from rankgrowth.estimators.crawling.hubs_first import HubsFirstSampler
from rankgrowth.estimators.ranks.collision_estimator import accumulate_weights, compute_overlaps
from rankgrowth.estimators.ranks.nonresponse import enumerate_nodes, filter_responding
from rankgrowth.estimators.ranks.weighted_sample import Draws, WeightedSample
from rankgrowth.estimators.sources.query_cache import QueryCache
from rankgrowth.utils.array_types import Floats, Ints

_MIN_SAMPLES = 10
_MIN_GROUP_SIZE = 15
_MAX_GROUPS = 12
_NEWTON_STEPS = 6
# Ridge penalty: a constraint takes effect once there are about this many visits per constraint.
_RIDGE = 6.0
# Visits within this many steps have correlated errors, so they are tilted together.
_WINDOW = 6
# Two visits are distant if at least one of this many blocks lies between them.
_BLOCK_COUNT = 20


class _CalibrationConstraints:
    """Equations sum(power * log(weighted total of a feature)) = log(target)."""

    def __init__(self) -> None:
        self._features: list[Floats | Ints] = []
        self._terms: list[tuple[int, int]] = []  # each feature's equation and power
        self._targets: list[float] = []

    def add_constraint(self, target: float, *terms: tuple[Floats | Ints, int]) -> None:
        """Require prod(total ** power) over `terms` to equal `target`. Skipped if any is zero."""
        if target > 0 and all(feature.any() for feature, _ in terms):
            self._features += [feature for feature, _ in terms]
            self._terms += [(len(self._targets), power) for _, power in terms]
            self._targets.append(np.log(target))

    def is_scale_identified(self) -> bool:
        """Return whether the constraints determine the overall scale of the weights."""
        return bool(sum(power for _, power in self._terms))

    def solve_weights(self, nodes: Ints, weights: Floats) -> Draws:
        """Tilt the weights by Newton's method."""
        features = np.column_stack(self._features)
        equations, exponents = np.transpose(self._terms)
        powers = np.eye(len(self._targets))[equations] * exponents[:, None]
        multipliers = np.zeros(len(self._targets))
        for _ in range(_NEWTON_STEPS):
            totals = weights @ features
            gradients = features @ (powers / totals[:, None])
            influences = gradients * weights[:, None]
            # Search directions for the log weights: smoothed influences, plus a common shift.
            directions = _convolve_bartlett(influences)
            noise = (influences * directions).sum(axis=0)
            ridge = (_RIDGE * len(multipliers) * noise + 1e-6) / len(weights)
            directions += 100 * influences.sum(axis=0)
            inverse = np.linalg.inv(influences.T @ directions + np.diag(ridge))
            step = inverse @ (self._targets - np.log(totals) @ powers - ridge * multipliers)
            step /= max(1, np.abs(directions @ step).max())
            multipliers += step
            weights = weights * np.exp(directions @ step)
        responses = -(directions * weights[:, None]) @ inverse
        return Draws(nodes, weights, weights, gradients * weights[:, None], responses)


def compute_calibrated_weights(crawl: HubsFirstSampler) -> WeightedSample | None:
    """Return the enumerated hub set and the weighted visits, or None if visits are too few."""
    cache, members = crawl.cache, crawl.get_queried_hubs()
    outside = np.ones(cache.n_seen, np.bool_)
    outside[members] = False
    path = filter_responding(cache, crawl.get_visits())
    path = path[outside[path]]
    nodes, node_indices = np.unique(path, return_inverse=True)
    if len(nodes) < _MIN_SAMPLES:
        return None
    hubs = enumerate_nodes(cache, members)
    # Only a complete list shows which nodes are not adjacent to its node.
    truncated = [node for node in members if node in cache.truncated]
    complete = (
        np.setdiff1d(hubs.counted, truncated).tolist() if truncated else hubs.counted.tolist()
    )
    hub_edges = np.zeros(cache.n_seen, np.int32)
    if complete:
        accumulate_weights(
            *cache.concatenate_lists(complete), np.ones(len(complete), np.int32), hub_edges
        )
    hub_edges *= outside

    groups = _assign_groups(hub_edges[nodes], int(hub_edges.max()))
    n_groups = int(groups[-1]) + 1
    classes = np.where(outside, groups[hub_edges], np.int8(n_groups))
    classes[truncated] = n_groups + 1
    class_counts = _count_by_class(cache, nodes.tolist(), classes, n_groups + 2)[node_indices]
    to_groups, to_truncated = class_counts[:, :n_groups], class_counts[:, -1]
    to_outside = to_groups.sum(axis=1)
    n_exits = int(hub_edges.sum())
    n_truncated_exits = (
        _count_by_class(cache, truncated, classes, n_groups + 2)[:, :n_groups].sum()
        if truncated
        else 0
    )
    rates = cache.get_degrees(nodes.tolist())[node_indices] + crawl.jump_weight
    return_rate = ((hub_edges[path] + to_truncated) / rates).sum()
    weights = max(n_exits + n_truncated_exits, 1) / max(return_rate, 0.5) / rates

    constraints = _CalibrationConstraints()
    constraints.add_constraint(n_exits, (hub_edges[path], 1))
    constraints.add_constraint(n_truncated_exits, (to_truncated, 1))
    # Most nodes have at most one edge to the hub set, and `bincount` is slow.
    edge_histogram = np.bincount(hub_edges[hub_edges > 1], minlength=len(groups))
    edge_histogram[1] = np.count_nonzero(hub_edges == 1)
    for group, size in enumerate(np.bincount(groups, edge_histogram)):
        in_group, inward = classes[path] == group, to_groups[:, group]
        constraints.add_constraint(
            1, (inward * ~in_group, 1), ((to_outside - inward) * in_group, -1)
        )
        constraints.add_constraint(size, (in_group, 1))
    if not cache.truncated:  # truncated lists may all contain the same few nodes
        overlaps = compute_overlaps(cache, path, weights, _BLOCK_COUNT, mask=outside)
        if np.count_nonzero(overlaps) >= _MIN_SAMPLES:
            # Under tilting, a sum over pairs scales as the square of a sum over visits.
            constraints.add_constraint(
                overlaps.sum(), (overlaps / weights, 2), (to_outside * (to_outside - 1), -1)
            )
    if cache.size:
        constraints.add_constraint(cache.size - len(members), (np.ones(len(path)), 1))
    if not constraints.is_scale_identified():
        return None
    draws = constraints.solve_weights(path, weights)
    scale = float(np.mean(draws.weights * rates))
    # The fraction of each visit's neighbours that are in or adjacent to the hub set.
    contacts = class_counts[:, 1:].sum(axis=1) / rates
    return replace(
        hubs,
        draws=[draws, *hubs.draws],
        scale=scale,
        contacts=contacts,
        blind_size=len(members) + weights.sum(),
    )


def _assign_groups(sampled_edge_counts: Ints, max_edge_count: int) -> Ints:
    """Map each edge count to a group: 0 alone, then ranges of at least `_MIN_GROUP_SIZE` nodes."""
    counts = np.bincount(sampled_edge_counts, minlength=max_edge_count + 2)
    above = counts.sum() - np.cumsum(counts)
    groups = np.zeros(len(counts), np.int8)
    group, group_size = 1, 0
    for edge_count in range(1, len(counts)):
        groups[edge_count] = group
        group_size += counts[edge_count]
        if min(group_size, above[edge_count]) >= _MIN_GROUP_SIZE and group < _MAX_GROUPS:
            group, group_size = group + 1, 0
    return groups


def _count_by_class(cache: QueryCache, nodes: list[int], classes: Ints, n_classes: int) -> Floats:
    """Count each node's neighbours by class. A truncated list is scaled up to the node's degree."""
    neighbours, offsets = cache.concatenate_lists(nodes)
    lengths = np.diff(offsets)
    bins = np.repeat(np.arange(len(nodes)) * n_classes, lengths) + classes[neighbours]
    counts = np.bincount(bins, minlength=len(nodes) * n_classes).reshape(len(nodes), n_classes)
    return np.asarray(counts * (cache.get_degrees(nodes) / np.maximum(lengths, 1))[:, None])


def _convolve_bartlett(influences: Floats) -> Floats:
    """Convolve each column of `influences` with a Bartlett window."""
    window = np.bartlett(2 * _WINDOW + 1)
    return np.column_stack([np.convolve(x, window)[_WINDOW:-_WINDOW] for x in influences.T])
