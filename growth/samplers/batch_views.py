"""Samples partial views implicitly, for many sources: their sizes, and the nodes outside them."""

import numpy as np

from rankgrowth.growth.samplers.distributions import (
    compute_binomial_quantile,
    fill_binomials,
    fill_gammas,
)
from rankgrowth.growth.samplers.splitmix64 import (
    derive_key,
    derive_next_key,
    draw_uniform,
    seek_substream,
)
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled


def compute_visibility(u: Floats | float, t: Ints | int, beta: float) -> Floats:
    """Return the u-quantile of source t's h, with density proportional to h^-beta on [1/t, 1]."""
    exponent, span = 1 - beta, np.log(t)
    log_view_size = np.log1p(u * np.expm1(exponent * span)) / exponent if exponent else u * span
    h: Floats = np.exp(log_view_size - span)
    return h


@compiled
def draw_view_sizes(key: np.uint64, first: int, m: int, n_candidates: Ints, h: Floats) -> Ints:
    """Draw each view size from Binomial(`n_candidates`, h), given that it is at least m."""
    sizes, stream = np.empty(len(n_candidates), np.int32), np.empty(1, np.uint64)
    fill_binomials(key, first, n_candidates, h, sizes)
    for i in range(len(sizes)):
        if sizes[i] < m:  # rejection sampling might not terminate
            seek_substream(stream, derive_key(key), first + i)
            sizes[i] = compute_binomial_quantile(draw_uniform(stream), n_candidates[i], h[i], m)
    return sizes


@compiled
def add_unseen_nodes(key: np.uint64, first: int, sizes: Ints, ranks: Ints) -> None:
    """Convert the local ranks of `draw_local_ranks` to global ranks, in place.

    A view is a uniform subset. So the numbers of unseen nodes between the selected ones are
    Dirichlet-multinomial, with the differences of the local ranks as parameters.
    """
    m, count = ranks.shape
    fractions, remainder = np.empty((m, count)), np.empty(count)
    steps, unseen = np.empty(count, np.int32), np.empty(count, np.int32)
    total_unseen, gap_unseen = np.empty(count, np.int32), np.empty(count, np.int32)
    for i in range(count):
        steps[i], total_unseen[i] = sizes[i] + 1 - ranks[m - 1, i], 0
    fill_gammas(key, first, steps, remainder)
    for edge in range(m - 1, -1, -1):
        key, row = derive_next_key(key), fractions[edge]
        for i in range(count):
            steps[i] = ranks[edge, i] - (ranks[edge - 1, i] if edge else 0)
        fill_gammas(key, first, steps, row)
        for i in range(count):
            remainder[i] += row[i]
            row[i] /= remainder[i]
    for edge in range(m):
        key = derive_next_key(key)
        for i in range(count):
            unseen[i] = first + i - sizes[i] - total_unseen[i]
        fill_binomials(key, first, unseen, fractions[edge], gap_unseen)
        for i in range(count):
            total_unseen[i] += gap_unseen[i]
            ranks[edge, i] += total_unseen[i]
