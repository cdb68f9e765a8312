"""Draws targets by a conditional logit."""

import math
from collections.abc import Mapping

from rankgrowth.growth.indexes.registry import IndexRegistry
from rankgrowth.growth.samplers.logit_terms import list_attributes
from rankgrowth.growth.samplers.logit_weights import (
    LogitWeights,
    add_target,
    begin_source,
    draw_node,
    exclude_local,
    sum_weights,
)
from rankgrowth.growth.samplers.target_selection import (
    TargetSampler,
    TargetSelection,
    is_allowed,
    try_add_target,
)
from rankgrowth.utils.structs import Callback, call_python, method


class LogitSampler(TargetSampler):
    """If agents set their attributes as they arrive, `reload_attributes` runs for each source."""

    weights: LogitWeights
    reloads_attributes: int
    reload_attributes: Callback

    def __init__(self, registry: IndexRegistry, coefficients: Mapping[str, float]) -> None:
        weights = registry.get_index(_create_weights, tuple(coefficients.items()))
        super().__init__(draw=_draw, weights=weights)
        if not all(map(registry.has_planned_attribute, list_attributes(coefficients))):
            registry.needs_source_context = self.reloads_attributes = True

            def reload_attributes() -> int:
                weights.load_attributes(registry.get_attribute)
                return 0

            self.reload_attributes = Callback(reload_attributes)


def _create_weights(registry: IndexRegistry, terms: tuple[tuple[str, float], ...]) -> LogitWeights:
    older_counts = registry.count_older_candidates()
    weights = LogitWeights(
        dict(terms), registry.capacity, older_counts, registry.directed, registry.get_attribute
    )
    weights.features.graph.omits_edges = not len(weights.features.neighbourhood_columns)
    registry.replay_edges(weights, by_time=True)
    return weights


@method
def _draw(sampler: LogitSampler, selection: TargetSelection, k: int) -> None:
    weights = sampler.weights
    if weights.features.source != selection.source or weights.owner != selection.owner:
        if sampler.reloads_attributes:
            call_python(sampler.reload_attributes)
        begin_source(weights, selection.source, 0)
        weights.owner, weights.applied_count, weights.checked_count = selection.owner, 0, 0
    stop_count = selection.target_count + k
    while selection.target_count < stop_count:
        for i in range(weights.applied_count, selection.target_count):
            add_target(weights, selection.targets[i], 1)
        for slot in range(weights.checked_count + 1, weights.local_count + 1):
            if not is_allowed(selection, weights.local_nodes[slot]):
                exclude_local(weights, weights.local_nodes[slot])
        weights.applied_count, weights.checked_count = selection.target_count, weights.local_count
        if not sum_weights(weights) > -math.inf:
            return
        node = draw_node(weights, selection.stream)
        if not try_add_target(selection, node):
            exclude_local(weights, node)
