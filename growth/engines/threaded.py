"""The threaded engine: threads draw blocks of ranks, and a node order resolves them to nodes.

It supports only a single `ByRank` that a store can resolve, with no initial graph. It is kept
beside the sequential engine because it gives the same edges with 2.4 to 5.2 times less CPU time.
"""

from collections.abc import Iterator

import numpy as np

from rankgrowth.graphstore.growable import StoreOrder
from rankgrowth.graphstore.memory.degree_order import DegreeOrder
from rankgrowth.graphstore.memory.score_order import ScoreOrder
from rankgrowth.growth.engines.global_ranks import GlobalRanks
from rankgrowth.growth.engines.parameters import Parameters
from rankgrowth.growth.engines.score_schedule import ScoreSchedule
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.threads import get_thread_count, map_in_threads

BLOCK_EDGES = 1 << 16  # a few milliseconds of work, so Ctrl-C is prompt
_MIN_BLOCK_EDGES = 1 << 13  # with a partial view; a smaller block does not repay a thread
_BLOCKS_PER_THREAD = 2


class ThreadedGrowth:
    """One run. It fills `buffer`, which is required if the scores depend on the graph."""

    def __init__(
        self,
        parameters: Parameters,
        order: StoreOrder | ScoreSchedule,
        buffer: Ints | None,
        threads: int | None,
    ) -> None:
        self._parameters, self._order, self._edge_buffer = parameters, order, buffer
        self._threads = threads or get_thread_count()
        self._ranks = GlobalRanks(parameters)

    def iter_blocks(self) -> Iterator[Ints]:
        """Yield the graph's edges in order, in blocks."""
        for sources, ranking in self._iter_periods():
            yield from self._iter_period_blocks(sources, ranking)

    def _iter_periods(self) -> Iterator[tuple[range, StoreOrder]]:
        params, order = self._parameters, self._order
        if not isinstance(order, ScoreSchedule):
            yield range(1, params.n), order
            return
        assert self._edge_buffer is not None
        for period in order.periods:
            edges = self._edge_buffer[: params.count_edges_before(period.start)]
            yield period, order.compute_scores(period, edges)

    def _iter_period_blocks(self, sources: range, ranking: StoreOrder) -> Iterator[Ints]:
        """Draw ranks in parallel. Resolve them in parallel by scores, but serially by degree."""
        ranks, buffer = self._ranks, self._edge_buffer
        score_order = (
            None if isinstance(ranking, str) else ScoreOrder(ranking, sources.stop, sources.start)
        )
        degree_order = (
            DegreeOrder(sources.stop) if not score_order and ranking == "degree" else None
        )

        def draw_block(block: range) -> tuple[Ints, Floats]:
            edges = ranks.draw_ranks(
                block, None if buffer is None else buffer[ranks.get_row_slice(block)]
            )
            tie_breakers = (
                ranks.draw_tie_breakers(block) if score_order or degree_order else np.empty(0)
            )
            if score_order:
                score_order.resolve(edges, tie_breakers)
            return edges, tie_breakers

        # Partial views are slower to draw, so a small graph too is shared among the threads.
        rows = ranks.get_row_slice(sources)
        edges_per_task = (rows.stop - rows.start) // (_BLOCKS_PER_THREAD * self._threads)
        min_edges = BLOCK_EDGES if ranks.rule.full_view else _MIN_BLOCK_EDGES
        block_edges = min(BLOCK_EDGES, max(min_edges, edges_per_task))
        blocks = ranks.split_into_blocks(sources.start, sources.stop, block_edges)
        for edges, tie_breakers in map_in_threads(draw_block, blocks, self._threads):
            if degree_order:
                degree_order.resolve(edges, tie_breakers)
            yield edges
