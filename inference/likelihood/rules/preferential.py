"""The weights of preferential attachment, for the nodes of each batch."""

import math

import numpy as np

from rankgrowth.growth.rules.preferential import Preferential
from rankgrowth.inference.likelihood.component import ComponentLikelihood, register_likelihood
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.inference.likelihood.weights import StaticWeights
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled

# A running total below this fraction of its largest term has lost too many digits to cancellation.
_MIN_FRACTION = 1e-7
_MIN_TOTAL = 1e-200
_MAX_LOG_RATIO = 600.0  # of two weights, so that it stays finite


@register_likelihood(Preferential)
class PreferentialLikelihood(ComponentLikelihood):
    """Replays the degrees once, after which any power and offset is one pass over arrays."""

    def __init__(self, sample: EdgeSample) -> None:
        super().__init__(sample)
        history = sample.history
        edge_count = sample.earlier_edge_counts[-1]
        endpoints = history.targets[:edge_count]
        if not history.directed:
            endpoints = np.column_stack([endpoints, history.sources[:edge_count]]).ravel()
        self._increment_counts = sample.earlier_edge_counts * (1 if history.directed else 2)
        self._old_degrees = np.empty(len(endpoints), np.int32)
        self._degrees = np.empty(len(sample.nodes), np.int32)
        degrees = np.zeros(len(history.arrivals), np.int32)
        batches = self._increment_counts, sample.node_offsets, sample.nodes
        _replay_degrees(endpoints, batches, degrees, self._old_degrees, self._degrees)
        self._max_degree = int(degrees.max())

    def compute_weights(self, rule: Preferential) -> StaticWeights:
        """Return each choice's weight, and each batch's total on the eligible nodes not chosen."""
        sample, logs = self.sample, rule.get_degree_log_weights(np.arange(self._max_degree + 1))
        weights = np.exp(logs - max(logs.max(), -_MAX_LOG_RATIO))
        chosen, unchosen = np.empty(sample.target_offsets[-1]), np.empty(len(sample.sizes))
        batches = (
            sample.node_offsets,
            sample.excluded_stops,
            sample.candidate_counts,
            self._increment_counts,
        )
        _fill_weights(batches, self._old_degrees, self._degrees, weights, logs, chosen, unchosen)
        return StaticWeights(chosen, unchosen)


@compiled
def _replay_degrees(
    endpoints: Ints,
    batches: tuple[Ints, Ints, Ints],
    degrees: Ints,
    old_degrees: Ints,
    batch_degrees: Ints,
) -> None:
    increment_counts, node_offsets, nodes = batches
    applied = 0
    for batch in range(len(increment_counts)):
        while applied < increment_counts[batch]:
            old_degrees[applied] = degrees[endpoints[applied]]
            degrees[endpoints[applied]] += 1
            applied += 1
        for i in range(node_offsets[batch], node_offsets[batch + 1]):
            batch_degrees[i] = degrees[nodes[i]]


@compiled
def _fill_weights(
    batches: tuple[Ints, Ints, Ints, Ints],
    old_degrees: Ints,
    degrees: Ints,
    weights: Floats,
    logs: Floats,
    chosen: Floats,
    unchosen: Floats,
) -> None:
    """Subtract each batch's nodes from a running total, or if that cancels, sum a histogram.

    The histogram is updated only in that case. `next_degrees` is a linked list of its degrees.
    """
    node_offsets, excluded_stops, node_counts, increment_counts = batches
    counts, next_degrees = np.zeros(len(weights), np.int64), np.zeros(len(weights), np.int64)
    applied = counted = choice = 0
    added = 0.0
    for batch in range(len(increment_counts)):
        while applied < increment_counts[batch]:
            added += weights[old_degrees[applied] + 1] - weights[old_degrees[applied]]
            applied += 1
        total = node_counts[batch] * weights[0] + added
        threshold = max(_MIN_FRACTION * max(total, total - added), _MIN_TOTAL)
        for i in range(node_offsets[batch], node_offsets[batch + 1]):
            total -= weights[degrees[i]]
        if total > threshold:
            unchosen[batch] = total
            for i in range(excluded_stops[batch], node_offsets[batch + 1]):
                chosen[choice] = weights[degrees[i]]
                choice += 1
            continue
        for i in range(counted, applied):
            degree = old_degrees[i] + 0
            if next_degrees[degree] != degree + 1:
                next_degrees[degree + 1], next_degrees[degree] = next_degrees[degree], degree + 1
            counts[degree] -= 1
            counts[degree + 1] += 1
        counted, degree = applied, 0
        while next_degrees[degree]:
            next_degree = next_degrees[degree]
            if counts[next_degree]:
                degree = next_degree
            else:
                next_degrees[degree] = next_degrees[next_degree]
        # Until here, counts[0] lacks the nodes' arrivals.
        counts[0] += node_counts[batch]
        for i in range(node_offsets[batch], node_offsets[batch + 1]):
            counts[degrees[i]] -= 1
        max_log, total, degree = -np.inf, 0.0, 0
        while True:
            if counts[degree] and logs[degree] > -np.inf:
                total *= math.exp(min(max_log - logs[degree], 0))
                max_log = max(max_log, logs[degree])
                total += counts[degree] * math.exp(logs[degree] - max_log)
            degree = next_degrees[degree]
            if not degree:
                break
        unchosen[batch] = total
        counts[0] -= node_counts[batch]
        for i in range(node_offsets[batch], node_offsets[batch + 1]):
            counts[degrees[i]] += 1
            if i >= excluded_stops[batch]:
                log = logs[degrees[i]] - (max_log if total else 0)
                clipped = min(max(log, -_MAX_LOG_RATIO), _MAX_LOG_RATIO)
                chosen[choice] = math.exp(clipped) if log > -np.inf else 0
                choice += 1
