"""A bitset of slots with rank and select queries in O(log n) time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.intrinsics import LANES, add_after, count_at_most, count_ones
from rankgrowth.utils.jit import inlined

type Words = NDArray[np.uint64]

_FANOUT_BITS = LANES.bit_length() - 1
_EACH_BYTE = np.uint64(0x0101_0101_0101_0101)
# Row b lists the indexes of the set bits of byte b.
_SELECT_IN_BYTE = np.argsort(np.arange(256)[:, None] >> np.arange(8) & 1 ^ 1, kind="stable").astype(
    np.uint8
)


class RankSelectBitset(NamedTuple):
    """A bitset indexed by a wide tree of prefix counts that fits in the CPU cache.

    Each level is a range of `counts`, in groups of `LANES` siblings. An entry is the number of
    members under the preceding siblings. `levels` has the offset of each level, from the root down.
    """

    words: Words
    counts: Ints
    levels: Ints


def create_bitset(capacity: int) -> RankSelectBitset:
    lengths = [capacity // 64 + 1]
    while lengths[0] > LANES:
        lengths.insert(0, lengths[0] // LANES + 1)
    starts = np.cumsum([0] + [(length // LANES + 1) * LANES for length in lengths])
    padded = np.zeros(starts[-1] + LANES, np.int32)
    # A vector store that crosses a cache line is not forwarded to the next load.
    counts = padded[-padded.ctypes.data // padded.itemsize % LANES :][: starts[-1]]
    return RankSelectBitset(np.zeros(lengths[-1], np.uint64), counts, starts[:-1])


@inlined
def count_ones_below(slot: int, words: Words) -> int:
    """Count the set bits that precede `slot` within its word."""
    below = (np.uint64(1) << np.uint64(slot & 63)) - np.uint64(1)
    return count_ones(words[np.uint64(slot >> 6)] & below)


@inlined
def select_bit(word: np.uint64, n: int) -> int:
    """Return the index of set bit `n` of `word`, both zero-based (broadword select, Vigna 2008)."""
    ones = word - (word >> np.uint64(1) & _EACH_BYTE * np.uint64(0x55))
    pairs = _EACH_BYTE * np.uint64(0x33)
    ones = (ones & pairs) + (ones >> np.uint64(2) & pairs)
    prefix_counts = (ones + (ones >> np.uint64(4)) & _EACH_BYTE * np.uint64(0x0F)) * _EACH_BYTE
    high_bits = _EACH_BYTE * np.uint64(0x80)
    shift = np.uint64(
        8 * count_ones((np.uint64(n) * _EACH_BYTE | high_bits) - prefix_counts & high_bits)
    )
    remainder = np.uint64(n) - (prefix_counts << np.uint64(8) >> shift & np.uint64(0xFF))
    return int(np.int64(shift) + _SELECT_IN_BYTE[word >> shift & np.uint64(0xFF), remainder])


@inlined
def update_member(slot: int, change: int, words: Words, counts: Ints, levels: Ints) -> None:
    """Insert an absent `slot` if `change` is 1, or remove a member if it is -1."""
    index = slot >> 6
    words[index] ^= np.uint64(1) << np.uint64(slot & 63)
    for level in range(len(levels) - 1, -1, -1):
        add_after(counts, levels[level] + (index & -LANES), index & (LANES - 1), change)
        index >>= _FANOUT_BITS


@inlined
def count_members_before(slot: int, words: Words, counts: Ints, levels: Ints) -> int:
    total = count_ones_below(slot, words)
    for level in range(len(levels)):
        index = slot >> 6 + _FANOUT_BITS * (len(levels) - 1 - level)
        total += counts[np.uint64(levels[level] + index)]
    return total


@inlined
def find_member_word(position: int, counts: Ints, levels: Ints) -> tuple[int, int]:
    """Return the word of the member at `position`, and the number of members before it there."""
    index = 0
    for level in range(len(levels)):
        index <<= _FANOUT_BITS
        index += count_at_most(counts, levels[level] + index, position) - 1
        position -= counts[np.uint64(levels[level] + index)]
    return index, position


@inlined
def rebuild_counts(words: Words, counts: Ints, levels: Ints) -> None:
    """Recompute `counts` after `words` was modified directly."""
    stop, shift = len(counts), 0
    for level in range(len(levels) - 1, -1, -1):
        total = 0
        for index in range(stop - levels[level]):
            total = total if index & (LANES - 1) else 0
            counts[levels[level] + index] = total
            for word in range(index << shift, min(index + 1 << shift, len(words))):
                total += count_ones(words[word])
        stop, shift = levels[level], shift + _FANOUT_BITS
