"""Triadic closure: linking to a neighbour's neighbour."""

from dataclasses import dataclass

import numpy as np

from rankgrowth.graphstore.graph import Graph
from rankgrowth.growth.indexes.adjacency_index import (
    AdjacencyIndex,
    are_adjacent,
    get_degree,
    get_neighbour,
    prefetch_row,
)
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
class Closure(Rule):
    """Link to the end of a two-step random walk from the source, which closes a triangle.

    The walk ignores edge directions, and is repeated if it ends on an excluded node. If it can
    reach no eligible node, as for a new node's first edge, a `Mixture` uses its other components;
    alone, the rule falls back to `Uniform`. In a two-mode graph the walk takes three steps, so that
    it ends on the other side and closes a 4-cycle.

    References
    ----------
    P. Holme and B. J. Kim, "Growing scale-free networks with tunable clustering",
    Phys. Rev. E 65, 026107 (2002).

    Examples
    --------
    >>> import rankgrowth as rg
    >>> path = rg.Graph([(0, 1), (1, 2), (2, 3)], 4)
    >>> Closure().probabilities(path, source=0)
    array([0., 0., 1., 0.])
    """

    kind = "closure"

    def log_weights(self, graph: Graph, source: int | None) -> Floats:
        weights = np.zeros(graph.n_nodes)
        if source is not None:
            weights[graph.get_neighbour_numbers([source])[0]] = 1
            for _ in range(2 if graph.is_two_mode else 1):
                nodes = np.flatnonzero(weights > 0)
                lists = graph.get_neighbour_numbers(nodes)
                degrees = np.fromiter(map(len, lists), np.int64)
                steps = np.repeat(weights[nodes] / degrees, degrees)
                ends = np.concatenate([nodes[:0], *lists])
                weights = np.bincount(ends, steps, graph.n_nodes).astype(np.float64, copy=False)
                weights[source] = 0
        return np.log(weights, out=np.full(len(weights), -np.inf), where=weights > 0)

    @property
    def reads_graph(self) -> bool:
        return False

    @property
    def uses_new_edges(self) -> bool:
        return True

    def get_description(self, *, two_mode: bool = False) -> str:
        return "closing a cycle of four nodes" if two_mode else "closing a triangle"

    def get_explanation(self, *, two_mode: bool = False) -> str:
        if two_mode:
            return "the edge goes to a target of a node that shares a target with the source."
        return "the edge goes to a neighbour of one of the source's neighbours."

    def drawer(self, tracking: IndexRegistry) -> TargetSampler:
        draw = _draw_three_steps if tracking.is_two_mode else _draw_two_steps
        return _ClosureSampler(draw=draw, adjacency=tracking.get_index(AdjacencyIndex))


class _ClosureSampler(TargetSampler):
    """The walk also uses the source's new targets, which `adjacency` does not contain yet."""

    adjacency: AdjacencyIndex


@inlined
def _get_first_hop(
    adjacency: AdjacencyIndex, selection: TargetSelection, old_degree: int, index: int
) -> int:
    """Return element `index` of the source's existing neighbours followed by its new targets."""
    if index < old_degree:
        return get_neighbour(adjacency, selection.source, index)
    return int(selection.targets[np.uint64(index - old_degree)])


@inlined
def _has_allowed_neighbour(
    adjacency: AdjacencyIndex, selection: TargetSelection, node: int
) -> bool:
    index = get_degree(adjacency, node) - 1
    while index >= 0 and not is_allowed(selection, get_neighbour(adjacency, node, index)):
        index -= 1
    return index >= 0


@inlined
def _can_close_triangle(
    adjacency: AdjacencyIndex, selection: TargetSelection, old_degree: int
) -> bool:
    """Scan the newest neighbours first: they are the least likely to be exhausted."""
    for index in range(old_degree + selection.target_count - 1, -1, -1):
        middle = _get_first_hop(adjacency, selection, old_degree, index)
        if _has_allowed_neighbour(adjacency, selection, middle):
            return True
    return False


@inlined
def _try_two_steps(adjacency: AdjacencyIndex, selection: TargetSelection, old_degree: int) -> bool:
    index = int(draw_uniform(selection.stream) * (old_degree + selection.target_count))
    middle = _get_first_hop(adjacency, selection, old_degree, index)
    is_new_target = index >= old_degree
    if is_new_target and old_degree and are_adjacent(adjacency, selection.source, middle):
        return False  # already counted as an existing neighbour
    degree = get_degree(adjacency, middle)
    next_index = int(draw_uniform(selection.stream) * (degree + is_new_target))
    return next_index < degree and try_add_target(
        selection, get_neighbour(adjacency, middle, next_index)
    )


@method
def _draw_two_steps(sampler: _ClosureSampler, selection: TargetSelection, k: int) -> None:
    adjacency = sampler.adjacency
    old_degree = (
        get_degree(adjacency, selection.source) if selection.source < selection.n_nodes else 0
    )
    if selection.target_count:  # each target's list is about to be read or extended
        prefetch_row(adjacency, selection.targets[np.uint64(selection.target_count - 1)])
    for _ in range(k if old_degree + selection.target_count else 0):
        n_rejections = 0
        while not _try_two_steps(adjacency, selection, old_degree):
            n_rejections += 1
            if n_rejections == MAX_REJECTIONS and not _can_close_triangle(
                adjacency, selection, old_degree
            ):
                return
        prefetch_row(adjacency, selection.targets[np.uint64(selection.target_count - 1)])


@inlined
def _can_close_in_three_steps(
    adjacency: AdjacencyIndex, selection: TargetSelection, old_degree: int
) -> bool:
    for index in range(old_degree + selection.target_count - 1, -1, -1):
        target = _get_first_hop(adjacency, selection, old_degree, index)
        for chooser_index in range(get_degree(adjacency, target)):
            chooser = get_neighbour(adjacency, target, chooser_index)
            if chooser != selection.source and _has_allowed_neighbour(
                adjacency, selection, chooser
            ):
                return True
    return False


@inlined
def _try_three_steps(
    adjacency: AdjacencyIndex, selection: TargetSelection, old_degree: int
) -> bool:
    index = int(draw_uniform(selection.stream) * (old_degree + selection.target_count))
    target = _get_first_hop(adjacency, selection, old_degree, index)
    chooser_index = int(
        draw_uniform(selection.stream) * (get_degree(adjacency, target) + (index >= old_degree))
    )
    if chooser_index == get_degree(adjacency, target):
        return False  # back to the source, whose neighbours are all excluded
    chooser = get_neighbour(adjacency, target, chooser_index)
    last_index = int(draw_uniform(selection.stream) * get_degree(adjacency, chooser))
    return try_add_target(selection, get_neighbour(adjacency, chooser, last_index))


@method
def _draw_three_steps(sampler: _ClosureSampler, selection: TargetSelection, k: int) -> None:
    adjacency = sampler.adjacency
    old_degree = get_degree(adjacency, selection.source)
    for _ in range(k if old_degree + selection.target_count else 0):
        n_rejections = 0
        while not _try_three_steps(adjacency, selection, old_degree):
            n_rejections += 1
            if n_rejections == MAX_REJECTIONS and not _can_close_in_three_steps(
                adjacency, selection, old_degree
            ):
                return
