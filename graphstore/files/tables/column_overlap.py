"""Count the unique values in each column, and the values that each pair of columns shares."""

import functools

import numpy as np
import pyarrow as pa
from pyarrow import compute

from rankgrowth.graphstore.files.arrow_conversion import to_numpy
from rankgrowth.graphstore.files.field_types import are_numbers
from rankgrowth.graphstore.files.tables.table import Table

type Pair = tuple[int, int]

_MAX_SAMPLE_ROWS = 2000
# A triangle is evidence if shuffling is expected to move this many rows out: (unsorted, sorted).
_MIN_OUTSIDE = 1.5, 0.4


class ColumnOverlap:
    def __init__(self, table: Table, positions: list[int], all_rows: bool) -> None:
        chunked = table.read_columns(positions, 0, all_rows)
        dtype = (
            pa.int64()
            if all(c.type == pa.int64() for chunks in chunked for c in chunks)
            else pa.string()
        )
        columns = (
            pa.chunked_array([chunk.cast(dtype) for chunk in chunks], dtype) for chunks in chunked
        )
        self._columns = dict(zip(positions, columns, strict=True))
        self._values = {i: column.unique() for i, column in self._columns.items()}
        self.n_unique = {i: len(values) for i, values in self._values.items()}
        self.numeric = {i for i in positions if are_numbers(table.get_values(i))}
        self.n_rows = len(self._columns[positions[0]])
        self.count_shared = functools.cache(self._count_shared)

    def _count_shared(self, pair: Pair) -> int:
        smaller, larger = sorted((self._values[i] for i in pair), key=len)
        return int(compute.is_in(larger, value_set=smaller).true_count)

    def get_jaccard(self, pair: Pair) -> float:
        """Compute the Jaccard index of the two columns' sets of values."""
        return self.count_shared(pair) / max(
            1, sum(self.n_unique[i] for i in pair) - self.count_shared(pair)
        )

    def count_loops(self, pair: Pair) -> int:
        return int(compute.sum(compute.equal(*(self._columns[i] for i in pair))).as_py() or 0)

    def is_simple_graph(self, pair: Pair, as_triangle: bool) -> bool:
        """Return whether two integer columns have no self-loops and no duplicate rows.

        With `as_triangle`, one column must also be less than the other in every row, as in a
        triangular matrix, and this must be unlikely for shuffled columns.
        """
        if self._columns[pair[0]].type != pa.int64() or self.count_loops(pair):
            return False
        endpoints = [to_numpy(self._columns[i][:_MAX_SAMPLE_ROWS]) for i in pair]
        rows = list(zip(*(ids.tolist() for ids in endpoints), strict=True))
        low, high = endpoints if rows[0][0] < rows[0][1] else endpoints[::-1]
        expected = np.searchsorted(np.sort(high), low, "right").mean()
        is_triangle = (low < high).all() and expected >= _MIN_OUTSIDE[rows == sorted(rows)]
        return bool(is_triangle or not as_triangle) and len({*rows}) == len(rows)
