"""A binary tree of sums, in which each group of leaves can be rescaled in O(log n)."""

import numpy as np

from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.intrinsics import prefetch
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import Int64s, Struct


class SumTree(Struct):
    """Vertex i has the value ``scales[i] * (sums[2 * i] + sums[2 * i + 1])``, and 1 is the root.

    Each group fills a subtree, whose root is in `group_roots`. Leaves are in order of group and
    then of item, so that a draw does not depend on the items that still have no weight.
    """

    sums: Floats
    scales: Floats
    leaves: Int64s  # by item
    items: Int64s  # by leaf, from the first
    groups: Int64s  # by item
    group_roots: Int64s
    last_scaled: int  # later vertices have the scale 1, and reading it would miss the cache

    def __init__(self, groups: Ints) -> None:
        counts = np.bincount(groups)
        sizes = 2 << np.frexp(np.maximum(counts - 1, 1))[1].astype(np.int64) - 1
        starts, stop = np.empty_like(sizes), 0
        for group, size in enumerate(sizes.tolist()):
            starts[group] = stop = stop + -stop % size
            stop += size
        leaf_count, order = 1 << (stop - 1).bit_length(), np.argsort(groups, kind="stable")
        leaves, items = np.empty(len(groups), np.int64), np.zeros(leaf_count, np.int64)
        leaves[order] = np.arange(len(groups)) + np.repeat(
            starts + counts - counts.cumsum(), counts
        )
        items[leaves] = np.arange(len(groups))
        super().__init__(
            sums=np.zeros(2 * leaf_count),
            scales=np.ones(leaf_count),
            leaves=leaves + leaf_count,
            items=items,
            groups=groups.astype(np.int64),
            group_roots=(roots := (starts + leaf_count) // sizes),
            last_scaled=roots.max(),
        )


@inlined
def update_path(tree: SumTree, vertex: int) -> None:
    """Recompute the inner `vertex` and its ancestors."""
    sums, i, one = tree.sums, np.uint64(vertex), np.uint64(1)
    value, last_scaled = sums[i + i] + sums[i + i + one], np.uint64(tree.last_scaled)
    while i > last_scaled:
        sums[i], value, i = value, value + sums[i ^ one], i >> one
    while i:  # vertex 0 is unused
        value = sums[i] = value * tree.scales[i]
        value, i = value + sums[i ^ one], i >> one


@inlined
def update_all(tree: SumTree) -> None:
    sums = tree.sums
    for vertex in range(len(tree.scales) - 1, 0, -1):
        i = np.uint64(vertex)
        sums[i] = tree.scales[i] * (sums[i + i] + sums[i + i + np.uint64(1)])


@inlined
def set_weight(tree: SumTree, item: int, weight: float) -> None:
    leaf = tree.leaves[np.uint64(item)]
    if tree.sums[np.uint64(leaf)] != weight:
        tree.sums[np.uint64(leaf)] = weight
        update_path(tree, leaf >> 1)


@inlined
def find_item(tree: SumTree, point: float) -> int:
    """Return the item at `point` of the cumulative weights. Its weight is above 0."""
    sums, i, leaf_count = tree.sums, np.uint64(1), np.uint64(len(tree.scales))
    while i < leaf_count:
        prefetch(sums, i << np.uint64(4))
        prefetch(sums, (i << np.uint64(4)) + np.uint64(8))
        if i <= np.uint64(tree.last_scaled) and tree.scales[i] != 1:
            point /= tree.scales[i]
        i += i
        is_right = (point >= sums[i]) & (sums[i + np.uint64(1)] > 0)
        point -= sums[i] * is_right
        i += np.uint64(is_right)
    return int(tree.items[i - leaf_count])
