"""The sequential engine: bulk growth by any rule, one node at a time.

It is kept because only it supports every rule, a varying `m` and an initial graph. Where both
engines apply, the threaded one gives the same edges with 2.4 to 5.2 times less CPU time.
"""

from collections.abc import Iterator

import numpy as np

from rankgrowth.growth.engines.global_ranks import GlobalRanks
from rankgrowth.growth.engines.parameters import Parameters
from rankgrowth.growth.engines.selection import Engine, select_engine
from rankgrowth.growth.engines.sequential_sampler import SequentialSampler
from rankgrowth.growth.engines.threaded import BLOCK_EDGES
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.threads import map_in_threads


class SequentialGrowth:
    """One run. It implements the `GraphSnapshot` that its `SequentialSampler` reads."""

    def __init__(self, parameters: Parameters, buffer: Ints | None) -> None:
        self._parameters, self._edge_buffer, initial = parameters, buffer, parameters.initial
        self._initial_edges = np.empty((0, 2), np.int32) if initial is None else initial.edges()
        self.attributes = parameters.attributes
        self.n_nodes = parameters.first_node

    def edges(self) -> Ints:
        """Return the edges so far. Without an edge buffer, this is called only at the start."""
        if self._edge_buffer is None:
            return self._initial_edges
        return self._edge_buffer[: self._parameters.count_edges_before(self.n_nodes)]

    def iter_blocks(self, threads: int) -> Iterator[Ints]:
        params, buffer = self._parameters, self._edge_buffer
        if buffer is not None:
            buffer[: len(self._initial_edges)] = self._initial_edges
        yield self._initial_edges
        sampler = SequentialSampler(params, self)
        ranks = None if select_engine(params).engine is Engine.SEQUENTIAL else GlobalRanks(params)

        def prepare_block(sources: range) -> tuple[range, Ints, Floats | None]:
            start, stop = map(params.count_edges_before, (sources.start, sources.stop))
            edges = np.empty((stop - start, 2), np.int32) if buffer is None else buffer[start:stop]
            if ranks is None:
                return sources, edges, None
            return sources, ranks.draw_ranks(sources, edges), ranks.draw_tie_breakers(sources)

        n, n_edges = params.n, params.count_edges_before(params.n)
        length = max(1, min(BLOCK_EDGES, BLOCK_EDGES * n // max(1, n_edges)))
        blocks = [range(t, min(n, t + length)) for t in range(params.first_node, n, length)]
        threads = min(threads, 2) if ranks else 1
        for sources, edges, tie_breakers in map_in_threads(prepare_block, blocks, threads):
            yield sampler.grow_block(sources, edges, tie_breakers)
            self.n_nodes = sources.stop
