"""The `Table` implementation for delimited text."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from rankgrowth.graphstore.files import delimited
from rankgrowth.graphstore.files.delimited import (
    COMMENT_PREFIX,
    PREFIXED_NAME,
    WHITESPACE,
    MalformedRowError,
    Row,
    is_comment,
    parse_row,
)
from rankgrowth.graphstore.files.field_types import (
    MISSING_LABELS,
    are_measurements,
    are_numbers,
    are_sequential,
    is_number,
    parse_entry,
)
from rankgrowth.graphstore.files.tables import hints
from rankgrowth.graphstore.files.tables.column_names import is_attribute
from rankgrowth.graphstore.files.tables.table import HEAD_ROWS, Chunks, Table
from rankgrowth.graphstore.files.tables.time_columns import find_time_candidates
from rankgrowth.graphstore.files.text import find_next_line, iter_lines, make_line_error
from rankgrowth.utils.array_types import Floats

_SAMPLE_BYTES = 1 << 18
_MIN_LABELS = 5  # needed to infer whether labels are numbers, or are quoted
_MAX_MATCHES = 1000  # a word with this many matches outside the id columns is not a node


class TextTable(Table):
    def __init__(
        self, region: delimited.DelimitedRegion, rows: list[Row], header_row: Row | None
    ) -> None:
        self.region = region
        self.rows, self.head = rows, [row.fields for row in rows]
        self.splits_on_whitespace = region.separator == WHITESPACE
        self.header = header = header_row.fields if header_row else None
        line = region.text[header_row.start : header_row.stop].strip() if header_row else b""
        has_header_line = bool(line and not COMMENT_PREFIX.match(line))
        if header and has_header_line and not are_numbers(header):
            region = replace(region, header=line)
        if header and rows and len(header) == region.width - 1 and self._has_row_names(region):
            self.header = ["", *header]
        elif header and len(header) != region.width and self._is_valid_width(len(header), region):
            min_width = max(i + 1 for i, name in enumerate(header) if name)
            region = replace(region, width=len(header), min_width=min_width)
        elif header and rows and 1 < len(header) < region.width and not are_numbers(header):
            self.has_short_header = len(header) < region.width - 1 or not self._may_have_row_names()
        has_numeric_ids = are_numbers(self.get_values(0))
        if any(PREFIXED_NAME.match(name.encode()) for name in self.get_values(1)):
            region = replace(region, prefixed_row_type="name")
        elif has_header_line and not self.splits_on_whitespace:  # CSV has no comments
            region = replace(region, prefixed_row_type="ambiguous" if has_numeric_ids else "name")
        elif not has_numeric_ids:
            region = replace(region, prefixed_row_type="ambiguous")
        self.region = region
        named_width = max((i + 1 for i, name in enumerate(self.header or ()) if name), default=0)
        # A spreadsheet may end each row with a separator.
        self.width = 2 if region.ragged else min(region.width, max(region.min_width, named_width))
        if self.header and len(self.header) == region.width:
            self.header = self.header[: self.width]

    def _is_valid_width(self, count: int, region: delimited.DelimitedRegion) -> bool:
        """Return whether the header sets the width. Whitespace also splits "Source node"."""
        return count in map(len, self.head) or (
            count > region.width and not self.splits_on_whitespace
        )

    def _has_row_names(self, region: delimited.DelimitedRegion) -> bool:
        """Detect R's row names: unique, and quoted, sequential, or the labels of a matrix."""
        names, is_quoted = self.get_values(0), region.text.startswith(b'"', self.rows[0].start)
        is_sequential = are_sequential(names) and len(names) > 4  # longer than a short path
        is_matrix = not are_numbers(names) and all(are_numbers(row[1:]) for row in self.head)
        return len(set(names)) == len(names) and (is_quoted or is_sequential or is_matrix)

    def _may_have_row_names(self) -> bool:
        """Return whether column 0 is unique, and overlaps column 1 no more than column 2 does."""
        first, second, third = ({*self.get_values(i)} for i in range(3))
        return len(first) == len(self.head) and len(first & second) <= len(second & third) > 0

    def sample_rows(self) -> list[list[str]]:
        text, start, rows = self.region.text, self.rows[-1].stop if self.rows else 0, []
        step = max(1, (self.region.stop - start) // HEAD_ROWS)
        while self.rows and start < self.region.stop:
            with suppress(ValueError):  # `start` may be inside a quoted field
                row = parse_row(text, start, self.region.separator)
                is_data = text[start : row.stop].strip() != self.region.header
                if is_data and len(row.fields) >= self.region.min_width:
                    rows += [] if COMMENT_PREFIX.match(text, start) else [row.fields]
            start = find_next_line(text, start + step)
        return rows

    def find_missing_labels(self, endpoints: Sequence[int]) -> set[str]:
        labels = [*dict.fromkeys(label for i in endpoints for label in self.get_values(i))]
        if len(labels) < _MIN_LABELS:
            return set()
        text = self.region.text
        are_quoted = (f'"{label}"'.encode() in text for label in labels[:_MIN_LABELS])
        is_distinct = are_numbers(labels) or all(are_quoted)
        return {m for m in MISSING_LABELS if is_distinct and f'"{m}"'.encode() not in text}

    def read_columns(
        self, positions: Sequence[int], n_ids: int, all_rows: bool = True
    ) -> list[Chunks]:
        region = replace(self.region, columns=tuple(positions), n_ids=n_ids)
        region = replace(
            region, min_width=max([region.min_width, *(i + 1 for i in positions[:n_ids])])
        )
        if not all_rows:
            region = replace(region, stop=find_next_line(region.text, region.start + _SAMPLE_BYTES))
        with self._add_hints_to_errors(region):
            return region.read_columns()

    @contextmanager
    def _add_hints_to_errors(self, region: delimited.DelimitedRegion) -> Iterator[None]:
        try:
            yield
        except MalformedRowError as error:
            raise ValueError("; ".join([str(error), *self._iter_hints(region, error)])) from None

    def _iter_hints(
        self, region: delimited.DelimitedRegion, error: MalformedRowError
    ) -> Iterator[str]:
        """Yield the options that may read a table with inconsistent row widths."""
        if len(self.head) > 4 and {*np.diff([*map(len, self.head)])} in ({1}, {-1}):
            yield "if this is a triangular matrix, pad its rows with 0"
            return
        if self.head[0][0] == str(region.text.rstrip().count(b"\n")) and len(self.head[0]) in (
            2,
            3,
        ):
            yield "if line i lists the neighbours of node i, pass --format metis (format='metis')"
        malformed = [i for i, fields in enumerate(self.head) if region.find_row_error(fields)]
        if malformed and malformed[-1] == len(malformed) - 1 and not self.header:  # all at the top
            nodes = (field for field in self.head[0][2:] if not is_number(field))
            yield from (
                () if any(self.is_repeated_node(self.rows[0], n) for n in nodes) else [hints.HEADER]
            )
        endpoints, first_values = (*region.columns, 1)[:2], self.get_values(0)
        if region.n_ids == 1:  # a node table
            return
        is_weighted = are_measurements(self.get_values(2)) or any(
            map(is_attribute, (self.names or ())[2:3])
        )
        has_times = bool(find_time_candidates(self, endpoints))
        is_list = len({*first_values[1:]}) == len(first_values[1:]) and 0 in endpoints
        is_list = is_list and not (is_weighted or has_times)
        if is_list:
            yield hints.format_adjlist()
        if all("".join(error.fields[i : i + 1]) for i in endpoints):
            if not region.ragged and len(error.fields) > max(endpoints):
                yield f"to ignore extra fields, {hints.format_columns(self, endpoints)}"
        elif region.n_ids or len(error.fields) == 1:
            yield hints.SKIP_INCOMPLETE
            if not (is_list or has_times) and "".join(error.fields[endpoints[0] :][:1]):
                yield hints.format_adjlist(None if self.width == 2 else endpoints)

    def include_optional_columns(self) -> None:
        """Include columns that most rows lack, and make every field after the second optional."""
        self.width = max(self.width, 0 if self.names else max(map(len, self.head)))
        self.region = replace(self.region, width=max(self.width, self.region.width), min_width=2)

    def iter_rows(self) -> Iterator[list[str]]:
        region = replace(self.region, n_ids=0, min_width=1, ragged=True)
        return (row.fields for row in region.iter_rows(region.start, region.stop))

    def read_matrix(self, first_column: int, max_rows: int | None) -> Floats:
        parse_cached, rows = functools.lru_cache(1 << 12)(parse_entry), []
        region = replace(self.region, n_ids=0, width=self.width)
        with self._add_hints_to_errors(region):
            for row in itertools.islice(region.iter_rows(region.start, region.stop), max_rows):
                fields = (row.fields + [""] * self.width)[first_column : self.width]
                try:
                    rows.append(np.fromiter(map(parse_cached, fields), np.float64, len(fields)))
                except ValueError as error:
                    raise make_line_error(self.region.text, row.start, str(error)) from None
        return np.array(rows).reshape(len(rows), self.width - first_column)

    def make_row_error(self, position: int, cause: str) -> ValueError:
        """Create an error about the row of `head` at `position`."""
        return self.region.make_row_error(self.rows[position].start, cause)

    def format_location(self, field: str) -> str:
        for row in self._find_rows(field):
            if row.start >= self.region.start and field in row.fields:
                return str(make_line_error(self.region.text, row.start, ""))
        return ""

    def is_repeated_node(self, row: Row, field: str) -> bool:
        """Return whether `field` is among the first two fields of another row of the file."""
        return any(o.fields != row.fields and field in o.fields[:2] for o in self._find_rows(field))

    def _find_rows(self, field: str) -> Iterator[Row]:
        text, name, offset = self.region.text, re.escape(field.encode()), 0
        field_char = rf'[^\s"\xa0\xc2{re.escape(self.region.separator)}]'.encode()
        # The name comes first in the pattern, which makes the search many times faster.
        pattern = re.compile(b"%s(?!%s)(?<!%s%s)" % (name, field_char, field_char, name))
        for _ in range(_MAX_MATCHES if field else 0):
            if not (match := pattern.search(text, offset)):
                return
            lf = text.rfind(b"\n", offset, match.start())
            start = 1 + max(offset - 1, lf, text.rfind(b"\r", max(offset, lf), match.start()))
            _, line, offset = next(iter_lines(text, start))
            if not is_comment(line):
                try:
                    yield parse_row(text, start, self.region.separator)
                except ValueError:
                    continue
