"""Walker's alias tables for drawing a block of ranks by its weight."""

import functools
import math
from typing import NamedTuple

import numpy as np

from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled

# 16 blocks to an octave of ranks, so that weights vary little within a block.
BLOCK_BITS = 4


class RankTable(NamedTuple):
    """An envelope of the rank weights that is constant on each block of ranks.

    `thresholds` and `aliases` concatenate one alias table for each prefix of the blocks. A uniform
    x in [0, prefix length) selects block floor(x) if x is below that cell's threshold, and
    otherwise its alias.
    """

    alpha: float
    exponential: bool
    thresholds: Floats
    aliases: Ints


def get_rank_table(alpha: float, exponential: bool, max_rank: int) -> RankTable:
    """Return a table that covers `max_rank`. It is cached for sweeps and bootstraps."""
    return _build_rank_table(alpha, exponential, (1 << int(max_rank).bit_length()) - 1)


@functools.lru_cache(maxsize=16)
def _build_rank_table(alpha: float, exponential: bool, max_rank: int) -> RankTable:
    """Build the table. A longer one extends a shorter one, so draws do not depend on n."""
    bounds = [1]
    while bounds[-1] <= max_rank:
        bounds.append(bounds[-1] + (1 << max(0, bounds[-1].bit_length() - 1 - BLOCK_BITS)))
    starts, widths = bounds[:-1], np.diff(bounds)
    weights = [math.exp(-alpha * (r - 1)) if exponential else math.pow(r, -alpha) for r in starts]
    n_cells = len(starts) * (len(starts) + 1) // 2
    thresholds, aliases = np.empty(n_cells), np.empty(n_cells, np.int16)
    _fill_alias_tables(
        widths * np.array(weights), thresholds, aliases, np.empty(len(starts), np.int64)
    )
    return RankTable(alpha, exponential, thresholds, aliases)


@compiled
def _fill_alias_tables(masses: Floats, thresholds: Floats, aliases: Ints, stacks: Ints) -> None:
    """Fill the tables. `stacks` has the small cells at its start and the large ones at its end."""
    row, total = 0, 0.0
    for length in range(1, len(masses) + 1):
        total += masses[length - 1]
        n_small, large_start = 0, length
        for cell in range(length):
            thresholds[row + cell] = masses[cell] * length / total
            aliases[row + cell] = cell
            if thresholds[row + cell] < 1:
                stacks[n_small] = cell
                n_small += 1
            else:
                large_start -= 1
                stacks[large_start] = cell
        while n_small > 0 and large_start < length:
            small, large = stacks[n_small - 1], stacks[large_start]
            aliases[row + small] = large
            thresholds[row + large] -= 1 - thresholds[row + small]
            if thresholds[row + large] < 1:
                stacks[n_small - 1] = large
                large_start += 1
            else:
                n_small -= 1
        for cell in range(length):
            thresholds[row + cell] += cell
        row += length
