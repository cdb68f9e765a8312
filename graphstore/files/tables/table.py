"""The common interface of text tables and in-memory tables, used by layout detection."""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
from pyarrow import compute

from rankgrowth.graphstore.files.arrow_conversion import Column
from rankgrowth.graphstore.files.field_types import is_missing
from rankgrowth.graphstore.files.tables.options import ColumnKey, TableError
from rankgrowth.graphstore.graph_builder import as_labels
from rankgrowth.utils.array_types import Floats

type Chunks = list[Column]  # the chunks of one column

HEAD_ROWS = 200
_PREVIEW_ROWS, _PREVIEW_COLUMNS, _PREVIEW_CHARACTERS = 4, 8, 20


class Table(ABC):
    """A table without its title rows. `head` contains the first data rows as text."""

    header: list[str] | None
    head: list[list[str]]
    width: int
    row_labels: list[str] | None = None  # a DataFrame's index
    splits_on_whitespace = False
    has_short_header = False  # whether the header names only the leading columns

    @abstractmethod
    def read_columns(
        self, positions: Sequence[int], n_ids: int, all_rows: bool = True
    ) -> list[Chunks]:
        """Read the columns at `positions`: a sample of their first rows unless `all_rows`.

        The first `n_ids` columns must contain node ids.
        """

    @abstractmethod
    def read_matrix(self, first_column: int, max_rows: int | None) -> Floats:
        """Read the columns from `first_column` on as an array, with 0 for missing values."""

    @abstractmethod
    def iter_rows(self) -> Iterator[list[str]]:
        """Yield every row as text fields, regardless of its width."""

    @abstractmethod
    def sample_rows(self) -> list[list[str]]:
        """Return about `HEAD_ROWS` evenly spaced rows after `head`, as text."""

    def find_missing_labels(self, endpoints: Sequence[int]) -> set[str]:
        """Return the markers, such as NA, that cannot be labels in the `endpoints` columns."""
        return set()

    def format_location(self, field: str) -> str:
        """Return the location of `value` as a message prefix, such as "line 3: ", if known."""
        return ""

    @property
    def names(self) -> list[str] | None:
        """A name for each column, if the header can be aligned with the columns."""
        if self.header and self.has_short_header:
            return self.header + [""] * (self.width - len(self.header))
        return self.header if self.header and len(self.header) == self.width else None

    @property
    def has_ragged_rows(self) -> bool:
        """Whether only some rows of `head` have a value in the last column."""
        return 0 < len(self.get_values(self.width - 1)) < len(self.head)

    def get_values(self, position: int) -> list[str]:
        """Return the non-missing values of a column in `head`, or in later rows if it has none."""
        return get_column_values(self.head, position) or self.get_sampled_values(position)

    def get_sampled_values(self, position: int) -> list[str]:
        """Return the non-missing values of a column in `head` and in a sample of later rows."""
        return get_column_values(self._sampled_rows, position)

    @functools.cached_property
    def _sampled_rows(self) -> list[list[str]]:
        return self.head + self.sample_rows()

    def get_name(self, position: int) -> str:
        return (self.names and self.names[position]) or f"column {position + 1}"

    def get_position(self, key: ColumnKey) -> int:
        if isinstance(key, str):
            if (position := find_name(self.names or [], key)) is None:
                hint = "" if self.names else "; the table has no header, so pass a position"
                raise ValueError(f"the table has no column {key!r}{hint}")
            return position
        if not (hasattr(key, "__index__") and 0 <= operator.index(key) < self.width):
            raise ValueError(f"no column at {key!r}: the table has only {self.width} columns")
        return operator.index(key)

    def describe_column(self, position: int) -> str:
        name = self.names and self.names[position]
        return f"column {name!r}" if name else f"column {position + 1}"


def as_text(chunks: Chunks) -> Column:
    return pa.chunked_array([chunk.cast(pa.large_string()) for chunk in chunks], pa.large_string())


def validate_ids(column_name: str, column: Column, hint: str = "") -> Chunks:
    """Convert `column` to labels. `hint` is appended to the error for a missing value."""
    if column.null_count or pa.types.is_large_string(column.type):
        lengths = compute.binary_length(column.cast(pa.large_string()))
        if column.null_count or compute.min(lengths).as_py() == 0:
            row = next(i for i, length in enumerate(lengths.to_pylist()) if not length)
            raise ValueError(f"{column_name} has a missing node id in row {row} (0-based){hint}")
    try:
        if pa.types.is_floating(column.type):
            column = column.cast(pa.int64())
        return [as_labels(chunk) for chunk in column.chunks]
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise ValueError(
            f"{column_name} must contain integer or string node ids ({error})"
        ) from None


def get_column_values(rows: Sequence[Sequence[str]], index: int) -> list[str]:
    return [value for row in rows for value in row[index : index + 1] if not is_missing(value)]


def find_name(names: Sequence[str], name: str) -> int | None:
    """Return the index of `name`. Try an exact match, then ignore case and spacing."""
    for normalize in str, lambda text: " ".join(text.casefold().split()):
        if normalize(name) in (normalized := [normalize(other) for other in names]):
            return normalized.index(normalize(name))
    return None


@contextmanager
def add_preview_to_errors(rows: Sequence[Sequence[str]]) -> Iterator[None]:
    """Re-raise a ValueError as a TableError that includes a preview of `rows`."""
    try:
        yield
    except TableError:
        raise
    except ValueError as error:
        raise TableError(f"{error}\n{_format_preview(rows[:_PREVIEW_ROWS])}".strip()) from None


def _format_preview(rows: Sequence[Sequence[str]]) -> str:
    truncated = [[_truncate_field(field) for field in row[:_PREVIEW_COLUMNS]] for row in rows]
    widths = [
        max(len(row[i]) for row in truncated if i < len(row))
        for i in range(max(map(len, truncated), default=0))
    ]
    lines = [
        " | ".join(map(str.ljust, fields, widths, strict=False))
        + " | ..." * (len(row) > _PREVIEW_COLUMNS)
        for fields, row in zip(truncated, rows, strict=True)
    ]
    return "\n  ".join(["First rows, as parsed:", *map(str.rstrip, lines)]) if rows else ""


def _truncate_field(field: str) -> str:
    start = field[:_PREVIEW_CHARACTERS]
    return (start if start.isprintable() else repr(start)[1:-1]) + "..." * (start != field)
