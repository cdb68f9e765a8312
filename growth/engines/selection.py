"""Selects the engine of a run. All engines give the same edges for a seed."""

import enum
from typing import NamedTuple

from rankgrowth.growth.engines.parameters import Parameters
from rankgrowth.growth.rules.by_rank import find_stored_ranking, list_rankings
from rankgrowth.growth.rules.criteria import Criterion


class Engine(enum.Enum):
    """How the targets are drawn, fastest first."""

    # Blocks of ranks depend only on the seed, and a store resolves them to nodes.
    STORE_RANKS = enum.auto()
    # The same ranks, resolved to nodes by the sampler's index.
    INDEX_RANKS = enum.auto()
    # The rule's sampler draws for one node after another.
    SEQUENTIAL = enum.auto()


class EnginePlan(NamedTuple):
    """`store_criterion` is the criterion by which the run's store orders its nodes, if any."""

    engine: Engine
    store_criterion: Criterion | None


def select_engine(parameters: Parameters) -> EnginePlan:
    """Select the engine. Ranks are precomputed for one `ByRank`, a constant `m` and one mode."""
    rule, initial = parameters.rule, parameters.initial
    ranking = find_stored_ranking(rule)
    is_stored = ranking is not None and (
        initial is None or ranking.criterion.matches_store(initial)
    )
    engine = Engine.STORE_RANKS if is_stored else Engine.INDEX_RANKS
    is_single_ranking = len(rule.parts) == len(list_rankings(rule)) == 1
    if not (is_single_ranking and isinstance(parameters.m, int) and parameters.sides is None):
        engine = Engine.SEQUENTIAL
    return EnginePlan(engine, ranking.criterion if ranking and is_stored else None)
