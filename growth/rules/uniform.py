"""Uniform attachment: every eligible target is equally likely."""

from dataclasses import dataclass

import numpy as np

from rankgrowth.graphstore.graph import Graph
from rankgrowth.growth.indexes.registry import IndexRegistry
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.growth.samplers.splitmix64 import draw_uniform
from rankgrowth.growth.samplers.target_selection import (
    MAX_REJECTIONS,
    TargetSampler,
    TargetSelection,
    is_allowed,
    try_add_target,
)
from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import method


@dataclass(frozen=True, repr=False)
class Uniform(Rule):
    """Link to any node with equal probability. Degrees then have an exponential tail.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> Uniform().probabilities(rg.grow(4))
    array([0.25, 0.25, 0.25, 0.25])
    """

    kind = "uniform"
    log_prior_odds = 0

    def log_weights(self, graph: Graph, source: int | None) -> Floats:
        return np.zeros(graph.n_nodes)

    @property
    def reads_graph(self) -> bool:
        return False

    def get_description(self, *, two_mode: bool = False) -> str:
        return "choosing at random"

    def drawer(self, tracking: IndexRegistry) -> TargetSampler:
        return TargetSampler(draw=_draw_targets)


@inlined
def _has_allowed_node(selection: TargetSelection) -> bool:
    node = 0
    while node < selection.n_nodes and not is_allowed(selection, node):
        node += 1
    return node < selection.n_nodes


@method
def _draw_targets(sampler: TargetSampler, selection: TargetSelection, k: int) -> None:
    for _ in range(k):
        n_rejections = 0
        while not try_add_target(
            selection, int(draw_uniform(selection.stream) * selection.n_nodes)
        ):
            n_rejections += 1
            if n_rejections == MAX_REJECTIONS and not _has_allowed_node(selection):
                return
