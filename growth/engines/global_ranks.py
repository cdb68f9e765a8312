"""Draws the global ranks of the targets for a block of new nodes."""

import numpy as np

from rankgrowth.growth.engines.parameters import Parameters, RandomStreamId, count_edges_before
from rankgrowth.growth.rules.by_rank import list_rankings
from rankgrowth.growth.samplers import batch_views
from rankgrowth.growth.samplers.alias_tables import get_rank_table
from rankgrowth.growth.samplers.local_ranks import draw_local_ranks
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled

_MIN_BLOCK_SOURCES = 16  # the samplers vectorise across sources


class GlobalRanks:
    """The ranks depend on the seed, the source and the parameters, but not on the graph."""

    def __init__(self, parameters: Parameters) -> None:
        (rule,), m = list_rankings(parameters.rule), parameters.m
        assert isinstance(m, int)
        self.parameters, self.rule, self._m = parameters, rule, m
        self._table = get_rank_table(rule.alpha, rule.kernel == "exponential", parameters.n)

    def split_into_blocks(self, first: int, stop: int, block_edges: int) -> list[range]:
        """Split the sources `first..stop-1` into ranges of about `block_edges` edges each."""
        length = max(_MIN_BLOCK_SOURCES, block_edges // min(self._m, stop))
        return [range(t, min(t + length, stop)) for t in range(first, stop, length)]

    def get_row_slice(self, sources: range) -> slice:
        """Return the rows of these sources' edges, in a graph grown from node 0."""
        return slice(*(count_edges_before(self._m, t) for t in (sources.start, sources.stop)))

    def draw_ranks(self, sources: range, edges: Ints | None = None) -> Ints:
        """Fill `edges` with rows of (source, global rank - 1), ascending within each source."""
        if edges is None:
            rows = self.get_row_slice(sources)
            edges = np.empty((rows.stop - rows.start, 2), np.int32)
        # The first m sources have at most m candidates, and select all of them.
        first = max(sources.start, min(sources.stop, self._m + 1))
        row = _select_all_nodes(sources.start, first, edges) if first > sources.start else 0
        if first < sources.stop:
            params, rule, m = self.parameters, self.rule, self._m
            sizes: Ints = np.arange(first, sources.stop, dtype=np.int32)
            if not rule.full_view:
                key, h = (
                    params.get_stream_key(RandomStreamId.VIEW_SIZE),
                    self._draw_visibility(sizes),
                )
                sizes = batch_views.draw_view_sizes(key, first, m, sizes, h)
            key = params.get_stream_key(RandomStreamId.LOCAL_RANKS)
            ranks = draw_local_ranks(key, first, m, sizes, self._table)
            if not rule.full_view:
                key = params.get_stream_key(RandomStreamId.UNSEEN_NODES)
                batch_views.add_unseen_nodes(key, first, sizes, ranks)
            _write_edges(first, ranks, edges[row:])
        return edges

    def _draw_visibility(self, sources: Ints) -> Floats:
        if self.rule.beta is None:
            return np.full(len(sources), self.rule.h)
        first, stop = int(sources[0]), int(sources[-1]) + 1
        uniforms = self.parameters.draw_uniforms(RandomStreamId.VISIBILITY, first, stop)
        return batch_views.compute_visibility(uniforms, sources, self.rule.beta)

    def draw_tie_breakers(self, sources: range) -> Floats:
        """Return one uniform variate for each edge of `sources`, to select within a tie class."""
        rows = self.get_row_slice(sources)
        return self.parameters.draw_uniforms(RandomStreamId.TIE_BREAKERS, rows.start, rows.stop)


@compiled
def _write_edges(first: int, ranks: Ints, edges: Ints) -> None:
    m, count = ranks.shape
    for i in range(count):
        for edge in range(m):
            row = np.uint64(i * m + edge)
            edges[row, 0], edges[row, 1] = first + i, ranks[edge, i] - 1


@compiled
def _select_all_nodes(first: int, stop: int, edges: Ints) -> int:
    row = 0
    for source in range(first, stop):
        for position in range(source):
            edges[row, 0], edges[row, 1] = source, position
            row += 1
    return row
