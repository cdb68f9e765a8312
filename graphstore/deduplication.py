"""Removes self-loops and duplicate edges, in place and in one pass."""

from typing import Any

import numpy as np

from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.intrinsics import prefetch
from rankgrowth.utils.jit import compiled, inlined

_LOOKAHEAD = 16
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def deduplicate_edges(
    rows: Ints, n_nodes: int, *, return_inverse: bool = False
) -> tuple[int, Ints]:
    """Move the first occurrence of each edge to the front of `rows`, and return the edge count.

    If `return_inverse` is true, the second result is each row's edge index, or -1 for a self-loop.
    """
    index_dtype: Any = np.int32 if len(rows) < 2**31 else np.int64
    edge_by_row: Ints = np.empty(len(rows) * return_inverse, index_dtype)
    if np.all(rows[1:, 0] >= rows[:-1, 0]):
        last_edge_by_target = np.full(n_nodes, -1, index_dtype)
        return _deduplicate_sorted(rows, last_edge_by_target, edge_by_row), edge_by_row
    slot_count = len(rows) * 3 // 2 + 1
    seen = np.zeros(slot_count, np.uint64)
    edge_by_slot = np.empty(slot_count * return_inverse, index_dtype)
    return _deduplicate_hashed(rows, seen, edge_by_slot, edge_by_row), edge_by_row


@compiled
def restore_rows(rows: Ints, edges: Ints, edge_by_row: Ints) -> None:
    """Reverse `deduplicate_edges`, given a copy of its `edges`. Self-loops are not restored."""
    for i in range(len(rows)):
        if edge_by_row[i] >= 0:
            rows[i, 0], rows[i, 1] = edges[edge_by_row[i], 0], edges[edge_by_row[i], 1]


@compiled
def _deduplicate_sorted(rows: Ints, last_edge_by_target: Ints, edge_by_row: Ints) -> int:
    """Deduplicate rows that are sorted by source, with O(n_nodes) extra memory."""
    edge_count = source_start = 0
    last_source = -1
    for i in range(len(rows)):
        prefetch(last_edge_by_target, rows[min(i + _LOOKAHEAD, len(rows) - 1), 1])
        source, target = rows[i, 0], rows[i, 1]
        source_start = source_start if source == last_source else edge_count
        last_source = source
        rows[edge_count, 0], rows[edge_count, 1] = source, target
        if source != target and last_edge_by_target[target] < source_start:
            last_edge_by_target[target] = edge_count
            edge_count += 1
        if len(edge_by_row):
            edge_by_row[i] = -1 if source == target else last_edge_by_target[target]
    return edge_count


@compiled
def _deduplicate_hashed(rows: Ints, seen: Ints, edge_by_slot: Ints, edge_by_row: Ints) -> int:
    """Deduplicate rows in any order. `seen` is an empty hash table."""
    edge_count, return_inverse = 0, len(edge_by_row) > 0
    for i in range(len(rows)):
        prefetch_slot = _hash_key(_encode_edge(rows, min(i + _LOOKAHEAD, len(rows) - 1)), len(seen))
        prefetch(seen, prefetch_slot)
        if return_inverse:
            prefetch(edge_by_slot, prefetch_slot)
            edge_by_row[i] = -1
        if rows[i, 0] == rows[i, 1]:
            continue
        key = _encode_edge(rows, i)  # never 0, because self-loops are skipped
        slot = _hash_key(key, len(seen))
        while seen[slot] != 0 and seen[slot] != key:
            slot = slot + 1 if slot + 1 < len(seen) else 0
        if return_inverse:
            edge_by_row[i] = edge_by_slot[slot] = (
                edge_count if seen[slot] == 0 else edge_by_slot[slot]
            )
        rows[edge_count, 0], rows[edge_count, 1] = rows[i, 0], rows[i, 1]
        edge_count += seen[slot] == 0
        seen[slot] = key
    return edge_count


@inlined
def _encode_edge(rows: Ints, i: int) -> np.uint64:
    return np.uint64(rows[i, 0]) << np.uint64(32) | np.uint64(rows[i, 1])


@inlined
def _hash_key(key: np.uint64, size: int) -> int:
    """Fibonacci hashing, scaled to a table of `size` slots."""
    return int(float(key * _GOLDEN_RATIO >> np.uint64(12)) * 2.0**-52 * size)
