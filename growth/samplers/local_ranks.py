"""Kernels that draw each source's local ranks by weight, without replacement.

`ranks` has a column for each source from `first` on, and a row for each edge. Loops run along the
rows: sources are independent, so those loops vectorise.
"""

import math
from typing import Any

import numpy as np

from rankgrowth.growth.samplers.alias_tables import BLOCK_BITS, RankTable
from rankgrowth.growth.samplers.splitmix64 import (
    GOLDEN_GAMMA,
    Stream,
    derive_key,
    derive_next_key,
    draw_uniform,
    fill_alternate_uniforms,
    seek_substream,
)
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.intrinsics import count_leading_zeros
from rankgrowth.utils.jit import compiled, inlined

_MAX_TABLE_REJECTIONS = 16


def draw_local_ranks(key: np.uint64, first: int, m: int, sizes: Ints, table: RankTable) -> Ints:
    """Draw `m` distinct ranks, ascending, within each view size in `sizes`."""
    ranks = np.empty((m, len(sizes)), np.int32)
    _draw_with_replacement(key, first, sizes, table, ranks)
    _sort_columns(ranks)
    rank_set = np.zeros(max(1024, 8 << m.bit_length()), np.int64)
    _redraw_duplicates(key, first, sizes, table, rank_set, ranks)
    _sort_columns(ranks)
    return ranks


@inlined
def _compute_weight_ratio(rank: float, base_rank: float, alpha: float, exponential: bool) -> float:
    if exponential:
        return math.exp(-alpha * (rank - base_rank))
    return math.pow(base_rank / rank, alpha)


@inlined
def _count_blocks(rank: int) -> int:
    """Count the blocks that cover 1..rank. Each starts at `BLOCK_BITS + 1` significant bits."""
    shift = max(0, 63 - BLOCK_BITS - count_leading_zeros(np.int64(rank)))
    return (shift << BLOCK_BITS) + (rank >> shift)


@inlined
def _select_block(table: RankTable, n_blocks: int, u: float) -> int:
    """Select one of the first `n_blocks` blocks, by the alias method."""
    x = u * n_blocks
    block = int(np.int32(x))
    cell = np.uint32((n_blocks * (n_blocks - 1) >> 1) + block)
    # A mask from the sign bit: LLVM compiles a comparison to a branch, which is unpredictable.
    is_below = np.float64(x - table.thresholds[cell]).view(np.int64) >> 63
    return int(block + (table.aliases[cell] - block & ~is_below))


@inlined
def _get_block_point(block: int, v: float) -> tuple[int, int, float]:
    """Return the block's first rank, a uniform rank in the block, and a uniform height."""
    shift = max(0, (block + 1 >> BLOCK_BITS) - 1)
    # Most processors convert only 32-bit integers to and from floats in vectors.
    start, y = block + 1 - (shift << BLOCK_BITS) << shift, v * np.int32(1 << shift)
    return start, start + int(np.int32(y)), y - np.int32(y)


@inlined
def _is_under_tangent(table: RankTable, start: int, rank: int, height: float) -> bool:
    """Apply the squeeze test: weights are convex, so the tangent at `start` is a lower bound."""
    scale = np.int32(1 if table.exponential else start)
    return bool(table.alpha * np.int32(rank - start) < (1 - height) * scale)


@inlined
def _try_rank(table: RankTable, size: int, block: int, v: float) -> int:
    """Return a rank of `block` by its weight, or 0 if it is rejected or exceeds `size`."""
    start, rank, height = _get_block_point(block, v)
    accepted = rank <= size and (
        _is_under_tangent(table, start, rank, height)
        or height < _compute_weight_ratio(rank, start, table.alpha, table.exponential)
    )
    return rank if accepted else 0


@inlined
def _draw_rank_from_table(stream: Stream, table: RankTable, size: int, n_blocks: int) -> int:
    rank = 0
    while rank == 0:
        block = _select_block(table, n_blocks, draw_uniform(stream))
        if block + 1 < 2 << BLOCK_BITS:  # a block of one rank, which `_try_rank` always accepts
            stream[0] += GOLDEN_GAMMA  # skips its uniform
            return block + 1
        rank = _try_rank(table, size, block, draw_uniform(stream))
    return rank


@inlined
def draw_rank_from_tail(
    stream: Stream, min_rank: int, size: int, alpha: float, exponential: bool
) -> int:
    """Draw a rank in min_rank..size by its weight, however small those weights are.

    The envelope is an atom at `min_rank`, and the weight as a density beyond it. That density is
    exp(rate * y), with y = x - min_rank for the exponential kernel, or else y = log(x / min_rank).
    """
    rate = -alpha if exponential else 1 - alpha
    end, scale = (
        (float(size - min_rank), 1) if exponential else (math.log(size / min_rank), min_rank)
    )
    area = scale * (math.expm1(rate * end) / rate if rate else end)
    while True:
        u = (draw_uniform(stream) * (1 + area) - 1) / scale
        if u <= 0:
            return min_rank
        y = math.log1p(rate * u) / rate if rate else u
        x = min_rank + y if exponential else min_rank * math.exp(y)
        rank = np.floor(x) + 1
        if rank <= size and draw_uniform(stream) < _compute_weight_ratio(
            rank, x, alpha, exponential
        ):
            return int(rank)


@inlined
def _find_slot(rank_set: Ints, source: int, rank: int) -> Any:
    """Return the slot for `rank` in the hash set. Entries of other sources count as empty."""
    mask = np.uint64(len(rank_set) - 1)
    slot = (np.uint64(rank) * GOLDEN_GAMMA >> np.uint64(32)) & mask
    # One comparison, rarely true: the slot has a different rank of the same source.
    while np.uint64((rank_set[slot] ^ (source << 32 | rank)) - 1) < np.uint64(0xFFFF_FFFF):
        slot = (slot + np.uint64(1)) & mask
    return slot


@compiled
def _draw_with_replacement(
    key: np.uint64, first: int, sizes: Ints, table: RankTable, ranks: Ints
) -> None:
    stream = np.empty(1, np.uint64)
    count = len(sizes)
    n_blocks, selected = np.empty(count, np.int32), np.empty(count, np.int32)
    uniforms = np.empty(count)
    for i in range(count):
        n_blocks[i] = _count_blocks(sizes[i])
    for edge in range(len(ranks)):
        row, key = ranks[edge], derive_next_key(key)
        fill_alternate_uniforms(key, 2 * first, uniforms)
        for i in range(count):
            selected[i] = _select_block(table, n_blocks[i], uniforms[i])
        fill_alternate_uniforms(key, 2 * first + 1, uniforms)
        for i in range(count):  # the squeeze test, in a loop that vectorises
            start, rank, height = _get_block_point(selected[i], uniforms[i])
            row[i] = rank * ((rank <= sizes[i]) & _is_under_tangent(table, start, rank, height))
        for i in range(count):
            if row[i] == 0:
                seek_substream(stream, derive_key(key), first + i)
                rank = _try_rank(table, sizes[i], selected[i], uniforms[i])
                row[i] = rank or _draw_rank_from_table(stream, table, sizes[i], n_blocks[i])


@compiled
def _redraw_duplicates(
    key: np.uint64, first: int, sizes: Ints, table: RankTable, rank_set: Ints, ranks: Ints
) -> None:
    """Replace each duplicate in the sorted columns by a draw from the unselected ranks.

    Drawing until m ranks differ is equivalent to drawing without replacement. `rank_set` is zeroed
    scratch space, whose length is a power of two above 2 m.
    """
    stream = np.empty(1, np.uint64)
    m = len(ranks)
    has_duplicate = np.empty(len(sizes), np.bool_)
    for i in range(len(sizes)):
        has_duplicate[i] = False
    for edge in range(1, m):
        for i in range(len(sizes)):
            has_duplicate[i] |= ranks[edge, i] == ranks[edge - 1, i]
    for i in range(len(sizes)):
        if not has_duplicate[i]:
            continue
        source, size, n_blocks = first + i, sizes[i], _count_blocks(sizes[i])
        if size == m:
            for edge in range(m):
                ranks[edge, i] = edge + 1
            continue
        seek_substream(stream, key, source * m)
        count, n_rejections, min_free_rank = 0, 0, 1
        for edge in range(m):
            count += _try_add_rank(rank_set, source, ranks[edge, i], ranks, count, i)
        while count < m and n_rejections < _MAX_TABLE_REJECTIONS:
            rank = _draw_rank_from_table(stream, table, size, n_blocks)
            is_new = _try_add_rank(rank_set, source, rank, ranks, count, i)
            count, n_rejections = count + is_new, 0 if is_new else n_rejections + 1
        while count < m:  # selected ranks have most of the weight, so skip them
            while rank_set[_find_slot(rank_set, source, min_free_rank)] >> 32 == source:
                min_free_rank += 1
            rank = draw_rank_from_tail(stream, min_free_rank, size, table.alpha, table.exponential)
            count += _try_add_rank(rank_set, source, rank, ranks, count, i)


@inlined
def _try_add_rank(rank_set: Ints, source: int, rank: int, ranks: Ints, count: int, i: int) -> bool:
    """Write `rank` to `ranks[count, i]`, and return whether it is new for this source."""
    slot = _find_slot(rank_set, source, rank)
    is_new = rank_set[slot] >> 32 != source
    rank_set[slot], ranks[count, i] = source << 32 | rank, rank
    return bool(is_new)


@compiled
def _sort_columns(ranks: Ints) -> None:
    """Sort each column by Batcher's merge exchange, whose fixed comparisons vectorise."""
    m = len(ranks)
    p = top = 1 << max(0, 63 - count_leading_zeros(m - 1))
    while p > 0:
        q, r, distance = top, 0, p
        while distance > 0:
            for edge in range(m - distance):
                if edge & p == r:
                    upper, lower = ranks[edge], ranks[edge + distance]
                    for i in range(len(upper)):
                        upper[i], lower[i] = min(upper[i], lower[i]), max(upper[i], lower[i])
            q, r, distance = q >> 1, p, q - p
        p >>= 1
