"""Drawing targets by any weights that Python computes, in O(n) an edge."""

import math
from collections.abc import Callable

import numpy as np

from rankgrowth.growth.indexes.registry import IndexRegistry, SourceContext
from rankgrowth.growth.samplers.splitmix64 import draw_uniform
from rankgrowth.growth.samplers.target_selection import (
    TargetSampler,
    TargetSelection,
    is_allowed,
    try_add_target,
)
from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import Callback, call_python, method

_MIN_TOTAL = 1e-100  # below this, the remaining weights are rescaled before they underflow


class WeightSampler(TargetSampler):
    """`fill_log_weights(source)` writes each candidate's log weight to `log_weights`."""

    fill_log_weights: Callback
    log_weights: Floats
    weights: Floats

    def __init__(
        self, registry: IndexRegistry, compute_log_weights: Callable[[SourceContext], Floats]
    ) -> None:
        log_weights, weights = np.empty((2, registry.capacity.n_nodes))
        registry.needs_source_context = True
        previous: SourceContext | None = None

        def fill_log_weights(source: int) -> int:
            nonlocal previous
            context = registry.get_source_context(source)
            if previous is None or context[:3] != previous[:3]:  # a mixture draws edge by edge
                values = compute_log_weights(context)[context.candidates]
                log_weights[: len(values)], previous = values, context
            return 0

        super().__init__(
            draw=_draw_targets,
            fill_log_weights=Callback(fill_log_weights),
            log_weights=log_weights,
            weights=weights,
        )


@inlined
def _rescale_weights(sampler: WeightSampler, selection: TargetSelection) -> float:
    """Scale the eligible nodes' weights to a maximum of 1, zero the rest, and return the total."""
    weights, max_log_weight, total = sampler.weights, -np.inf, 0.0
    for node in range(selection.n_nodes):
        weights[node] = sampler.log_weights[node] if is_allowed(selection, node) else -np.inf
        max_log_weight = max(max_log_weight, weights[node])
    for node in range(selection.n_nodes if max_log_weight > -np.inf else 0):
        weights[node] = math.exp(weights[node] - max_log_weight)
        total += weights[node]
    return total


@method
def _draw_targets(sampler: WeightSampler, selection: TargetSelection, k: int) -> None:
    call_python(sampler.fill_log_weights, selection.source)
    weights, total = sampler.weights, 0.0
    for _ in range(k):
        if total < _MIN_TOTAL:
            total = _rescale_weights(sampler, selection)
            if total == 0:
                return
        remainder, target = draw_uniform(selection.stream) * total, 0
        for node in range(selection.n_nodes):
            if weights[node] > 0:
                remainder, target = remainder - weights[node], node
                if remainder < 0:
                    break
        try_add_target(selection, target)
        weights[target] = total = 0.0
        for node in range(selection.n_nodes):  # a subtraction could cancel
            total += weights[node]
