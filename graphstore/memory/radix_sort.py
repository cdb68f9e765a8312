"""A stable argsort of scores by MSD radix sort, which is several times as fast as NumPy's."""

import numpy as np
from numpy.typing import NDArray

from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.intrinsics import count_leading_zeros
from rankgrowth.utils.jit import compiled, inlined

type Mask = NDArray[np.bool_]

_MAX_DIGIT_BITS = 12
_MAX_INSERTION_SORT_LENGTH = 32


def argsort_descending(scores: Floats, n_nodes: int = 0) -> tuple[Ints, Mask]:
    """Return a stable descending argsort, and the mask of slots that tie with the previous slot.

    Nodes from `len(scores)` to `n_nodes` tie for last.
    """
    scores, n_nodes = np.asarray(scores, np.float64), max(n_nodes, len(scores))
    order, tied = np.arange(n_nodes, dtype=np.int32), np.ones(n_nodes + 1, np.bool_)
    keys, key_buffer = np.empty((2, len(scores)), np.int64)
    np.subtract(0.0, scores, out=keys.view(np.float64))  # unlike negation, it gives no -0.0
    tied[0] = tied[len(scores)] = False
    offsets = np.empty((1 << _MAX_DIGIT_BITS) + 1, np.int32)
    _sort_keys(keys, order, tied, key_buffer, np.empty(len(scores), np.int32), offsets)
    tied[len(scores)] = len(scores) and scores[order[len(scores) - 1]] == -np.inf
    return order, tied[:n_nodes]


@compiled
def _sort_keys(
    keys: Ints, order: Ints, tied: Mask, key_buffer: Ints, order_buffer: Ints, offsets: Ints
) -> None:
    """Sort `order` by `keys`, the bits of floats. Each False in `tied` starts a bucket to sort."""
    for i in range(len(keys)):
        keys[i] ^= keys[i] >> 63 & 0x7FFF_FFFF_FFFF_FFFF  # integers with the order of the floats
    start = 0
    while start < len(keys):
        stop, low, high = start + 1, keys[start], keys[start]
        while tied[np.uint64(stop)]:
            low, high = min(low, keys[np.uint64(stop)]), max(high, keys[np.uint64(stop)])
            stop += 1
        if low < high and stop - start > _MAX_INSERTION_SORT_LENGTH:
            digit_bits = min(_MAX_DIGIT_BITS, 65 - count_leading_zeros(stop - start))
            shift = max(0, 64 - count_leading_zeros(_get_digit(high, low, 0)) - digit_bits)
            n_buckets, max_length, offset = np.int64(_get_digit(high, low, shift)) + 1, 0, start
            for digit in range(n_buckets):
                offsets[digit] = 0
            for i in range(np.uint64(start), np.uint64(stop)):
                offsets[_get_digit(keys[i], low, shift)] += 1
                key_buffer[i], order_buffer[i] = keys[i], order[i]
            for digit in range(n_buckets):
                length, offsets[digit] = offsets[digit], offset
                tied[np.uint64(offset)] = False
                offset, max_length = offset + length, max(max_length, length)
            for i in range(np.uint64(start), np.uint64(stop)):
                bucket = _get_digit(key_buffer[i], low, shift)
                slot = np.uint32(offsets[bucket])
                keys[slot], order[slot], offsets[bucket] = key_buffer[i], order_buffer[i], slot + 1
            if max_length > _MAX_INSERTION_SORT_LENGTH:
                continue
        if low < high:
            _sort_by_insertion(keys, order, tied, start, stop)
        start = stop


@inlined
def _get_digit(key: int, low: int, shift: int) -> np.uint64:
    return np.uint64(key) - np.uint64(low) >> np.uint64(shift)


@inlined
def _sort_by_insertion(keys: Ints, order: Ints, tied: Mask, start: int, stop: int) -> None:
    one = np.uint64(1)  # unsigned indices need no wraparound check
    for i in range(np.uint64(start + 1), np.uint64(stop)):
        key, node, slot = keys[i], order[i], np.uint64(i)
        while slot > np.uint64(start) and keys[slot - one] > key:
            keys[slot], order[slot] = keys[slot - one], order[slot - one]
            slot -= one
        keys[slot], order[slot] = key, node
    for i in range(np.uint64(start + 1), np.uint64(stop)):
        tied[i] = keys[i] == keys[i - one]
