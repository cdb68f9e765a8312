"""Precomputes the sort keys of a ranking by scores, including those of future nodes."""

import numpy as np
import pyarrow as pa

from rankgrowth.graphstore.neo4j.schema import CLASS_STRIDE, COUNT_TREE_FANOUT
from rankgrowth.utils.array_types import Floats, Ints


class ScorePlan:
    """Each planned node's tie class, numbered from the highest score, and its index in the class.

    Members of a class are added in index order, so the existing members are a prefix. A tree of
    RankTally nodes counts them: `bounds[i]` is the total of the first i children.
    """

    def __init__(self, scores: Floats) -> None:
        # One extra score represents all nodes past the end of `scores`.
        self.scores, negated_scores = scores, -np.append(scores, -np.inf)
        order = np.argsort(negated_scores, kind="stable")
        _, starts, classes = np.unique(
            negated_scores[order], return_index=True, return_inverse=True
        )
        self._sort_keys = np.empty(len(order), np.int64)
        self._sort_keys[order] = classes * CLASS_STRIDE + np.arange(len(order)) - starts[classes]
        self.widths = [1]  # the number of classes under one child, by level from the root
        while self.widths[0] * COUNT_TREE_FANOUT < len(starts):
            self.widths.insert(0, self.widths[0] * COUNT_TREE_FANOUT)

    def get_sort_keys(self, nodes: Ints) -> Ints:
        last = len(self.scores)
        return self._sort_keys[np.minimum(nodes, last)] + np.maximum(nodes - last, 0)

    def build_count_tree(self, sort_keys: Ints) -> dict[str, pa.Table]:
        """Build the RankTally nodes that count `sort_keys`. Empty subtrees are omitted."""
        levels = []
        for level, width in enumerate(self.widths):
            page, child = np.divmod(sort_keys // CLASS_STRIDE // width, COUNT_TREE_FANOUT)
            pages, row = np.unique(page, return_inverse=True)
            counts = np.zeros((len(pages), COUNT_TREE_FANOUT + 1), np.int64)
            np.add.at(counts, (row, child + 1), 1)
            bounds = pa.FixedSizeListArray.from_arrays(
                counts.cumsum(1).ravel(), COUNT_TREE_FANOUT + 1
            )
            columns = {"level": np.full(len(pages), level), "page": pages, "bounds": bounds}
            levels.append(pa.table(columns))
        return {"RankTally": pa.concat_tables(levels)}
