"""Network size from neighbour collisions (Hardiman and Katzir 2013).

If a sample of weight w represents `scale * w` nodes, then E[w w' |N & N'|] for two independent
samples is proportional to sum(d^2) / scale^2. A single sample estimates sum(d^2) / scale.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rankgrowth.estimators.ranks.weighted_sample import assign_blocks
from rankgrowth.estimators.sources.query_cache import QueryCache
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled

# Totals are integer multiples of this fraction of the largest weight. Subtraction is then exact, so
# the result is exactly zero if there is no collision.
_FIXED_POINT_UNIT = 2.0**-36


def compute_overlaps(
    cache: QueryCache,
    path: Ints,
    weights: Floats,
    n_blocks: int,
    mask: NDArray[np.bool_] | None = None,
) -> Floats:
    """For each sample, estimate the sum of w w' |N & N'| over all samples, from the distant ones.

    Distant samples lie beyond the adjacent blocks. With `mask`, only the selected nodes count as
    common neighbours. A node is then not paired with itself, as such rare pairs add variance.
    """
    nodes, node_indices = np.unique(path, return_inverse=True)
    neighbours, offsets = cache.concatenate_lists(nodes.tolist())
    included = np.ones(cache.n_seen, np.bool_) if mask is None else mask
    unit = _FIXED_POINT_UNIT * weights.max()
    units = np.rint(weights / unit).astype(np.int64)
    blocks = assign_blocks(len(path), min(n_blocks, len(path)))
    starts = np.searchsorted(blocks, np.arange(-1, blocks[-1] + 3))
    all_units, accumulated = np.zeros((2, len(nodes)), np.int64)
    np.add.at(all_units, node_indices, units)
    totals = np.zeros(cache.n_seen, np.int64)
    overlaps = np.empty(len(path))
    # Updates are incremental, so a hub's list is read twice per block, whatever its visit count.
    for before, first, stop, after in sliding_window_view(starts, 4).tolist():
        distant = all_units.copy()
        np.subtract.at(distant, node_indices[before:after], units[before:after])
        accumulate_weights(neighbours, offsets, distant - accumulated, totals)
        accumulated = distant
        members, inverse = np.unique(node_indices[first:stop], return_inverse=True)
        self_weights = distant[members] * (mask is not None)
        sums = _sum_neighbour_totals(
            neighbours, offsets, members, self_weights, included, totals, np.zeros(len(members))
        )
        overlaps[first:stop] = sums[inverse] * len(path) / max(len(path) - (after - before), 1)
    return np.asarray(unit * weights * overlaps)


@compiled
def accumulate_weights(
    neighbours: Ints, offsets: Ints, weights: NDArray[Any], totals: NDArray[Any]
) -> None:
    """Add each list's weight to the `totals` of the nodes in that list."""
    for node in range(len(weights)):
        weight = weights[node]
        if weight:
            for index in range(offsets[node], offsets[node + 1]):
                totals[np.uint32(neighbours[index])] += weight


@compiled
def _sum_neighbour_totals(
    neighbours: Ints,
    offsets: Ints,
    members: Ints,
    self_weights: Ints,
    included: NDArray[np.bool_],
    totals: Ints,
    sums: Floats,
) -> Floats:
    """For each member, sum `totals` minus its `self_weights` over its `included` neighbours."""
    for i in range(len(members)):
        total = 0.0
        for index in range(offsets[members[i]], offsets[members[i] + 1]):
            node = np.uint32(neighbours[index])
            total += (totals[node] - self_weights[i]) * included[node]
        sums[i] = total
    return sums
