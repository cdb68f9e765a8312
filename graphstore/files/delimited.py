"""Parse rows of delimited text.

Threads parse the text in blocks. A compiled kernel parses blocks of integer ids, and Arrow parses
regular blocks of strings. Any other block (with comments, padded quotes or malformed rows) is
parsed row by row. The row parser defines the correct result.
"""

import itertools
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from rankgrowth.graphstore.files import integer_parser
from rankgrowth.graphstore.files.arrow_conversion import Column, to_arrow_text, to_numpy
from rankgrowth.graphstore.files.text import (
    LINE_PATTERN,
    find_next_line,
    format_excerpt,
    iter_lines,
    make_line_error,
)
from rankgrowth.graphstore.graph_builder import as_labels
from rankgrowth.utils.array_types import Ints

WHITESPACE = " "  # as a separator: any run of spaces and tabs
BLOCK_BYTES = 1 << 20
_HEAD_BYTES = 1 << 20
COMMENT_PREFIX = re.compile(rb"[ \t]*[#%]")
PREFIXED_NAME = re.compile(rb"[ \t]*[#%][^\s#%]")
_SPREADSHEET_ERROR = re.compile(rb"#(N/A|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)")
_PADDING = " \t\xa0"  # with the non-breaking space
_NBSP = "\xa0".encode()
_SPACE = r"(?:[ \t]|\xc2\xa0)"
_UNIT_SEPARATOR = "\x1f"
_TUPLE = r"\([^()\"\r\n]*+\)(?![^ \t\r\n])"  # as NetworkX writes the nodes of a grid
_WHITESPACE_FIELD = re.compile(rf"{_TUPLE}|[^{_PADDING}]+")
_END_OF_LINE_COMMENT = re.compile(r"[ \t][#%]+[ \t].*")


class Row(NamedTuple):
    start: int
    stop: int
    fields: list[str]


class MalformedRowError(ValueError):
    """A row with too few fields, too many fields or an empty node id."""

    def __init__(self, message: str, fields: list[str]) -> None:
        super().__init__(message)
        self.fields = fields


class _ParsedBlock(NamedTuple):
    columns: list[Column]
    stop: int


def parse_row(text: bytes, start: int, separator: str) -> Row:
    """Parse the row at offset `start`, removing quotes and the whitespace outside them."""
    line = LINE_PATTERN.match(text, start)
    assert line
    content = line[1].decode()
    if '"' not in content:
        if separator == WHITESPACE:
            fields = _WHITESPACE_FIELD.findall(_END_OF_LINE_COMMENT.sub("", content))
            return Row(start, line.end(), fields or [""])
        return Row(start, line.end(), [field.strip(_PADDING) for field in content.split(separator)])
    fields, offset = [], start
    while field := _compile_field_pattern(separator).match(text, offset):
        quoted, raw, line_end = field.groups()
        unquoted = quoted.replace(b'""', b'"').decode() if raw is None else None
        fields.append(raw.decode().strip(_PADDING) if unquoted is None else unquoted)
        offset = field.end()
        if line_end is not None:
            return Row(start, offset, fields)
    raise make_line_error(
        text, offset, f"a quote is not closed, or text follows it: {format_excerpt(text, offset)}"
    )


def parse_first_rows(text: bytes, separator: str, max_rows: int) -> list[Row]:
    """Parse the first rows. Keep rows like "#a b" only if some target also starts with # or %."""
    rows: list[Row] = []
    n_unprefixed = stop = 0
    for start, line, _ in iter_lines(text):
        if n_unprefixed >= max_rows or (len(rows) > 3 and start - rows[0].start > _HEAD_BYTES):
            break
        if start < stop or is_comment(line) or re.fullmatch(rb"sep=.", line):  # Excel directive
            continue
        try:
            row = parse_row(text, start, separator)
        except ValueError:  # a wrong separator or a title; a data row raises again later
            row = Row(start, start + len(line), [line.decode()])
        stop = row.stop
        is_repeated = rows and row.fields == rows[0].fields and not row.fields[0][:1].isdigit()
        if any(row.fields) and not is_repeated:
            n_unprefixed += not COMMENT_PREFIX.match(line)
            rows.append(row)
    if any(PREFIXED_NAME.match("".join(row.fields[1:2]).encode()) for row in rows):
        return rows
    return [row for row in rows if not COMMENT_PREFIX.match(text, row.start)]


def is_comment(line: bytes) -> bool:
    return bool(COMMENT_PREFIX.match(line) and not PREFIXED_NAME.match(line))


@cache
def _compile_field_pattern(separator: str) -> re.Pattern[bytes]:
    if separator == WHITESPACE:
        padding, delimiter, unquoted = f"{_SPACE}*+", "[ \t]", rf"{_TUPLE}|[^ \t\r\n]*+"
    else:
        escaped = re.escape(separator)
        padding = f"(?:(?!{escaped}){_SPACE})*+"
        delimiter, unquoted = padding + escaped, rf"(?:(?!{escaped})[^\r\n])*+"
    field = rf'"((?:[^"]++|"")*+)"|(?!")({unquoted})'
    return re.compile(rf"{padding}(?:{field})(?:{padding}(\r\n?|\n|\Z)|{delimiter})".encode())


@dataclass(frozen=True)
class DelimitedRegion:
    """The byte range of a table in `text`, and the format of its rows."""

    text: bytes
    start: int
    stop: int
    separator: str
    width: int  # the most common field count
    min_width: int  # later fields are optional
    columns: tuple[int, ...] = (0, 1)  # positions of the columns to read
    ragged: bool = False  # whether rows may be wider
    # How to interpret a row such as "#a b".
    prefixed_row_type: Literal["comment", "name", "ambiguous"] = "comment"
    header: bytes | None = None  # skipped where it repeats, as in concatenated files
    n_ids: int = 2  # the first `n_ids` of `columns` contain node ids and must not be empty
    allows_incomplete: bool = False  # whether a row that lacks an endpoint is valid

    def read_columns(self) -> list[list[Column]]:
        """Read `columns`, each as a list of int64 or string chunks."""
        boundaries = [self.start]
        while boundaries[-1] < self.stop:
            boundaries.append(
                min(find_next_line(self.text, boundaries[-1] + BLOCK_BYTES), self.stop)
            )
        spans = list(itertools.pairwise(boundaries))
        blocks, offset = [], self.start
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            futures = [pool.submit(self._read_block, *span) for span in spans]
            for (start, stop), future in zip(spans, futures, strict=True):
                # A row with a quoted line break can cross a block boundary.
                blocks.append(future.result() if start == offset else self._read_rows(offset, stop))
                offset = blocks[-1].stop
        finally:
            pool.shutdown(cancel_futures=True)
        return [[block.columns[i] for block in blocks] for i in range(len(self.columns))]

    def read_node_numbers(self, n_nodes: int) -> Ints:
        """Read rows of 1-based node numbers, and return them as 0-based pairs."""
        sources, targets = self.read_columns()
        if all(chunk.type == pa.int64() for chunk in sources + targets):
            endpoints = [to_numpy(pa.chunked_array(ids, pa.int64())) for ids in (sources, targets)]
            if all(len(ids) == 0 or 1 <= ids.min() <= ids.max() <= n_nodes for ids in endpoints):
                return np.stack(endpoints, axis=1, dtype=np.int32) - 1
        for row in self.iter_rows(self.start, self.stop):
            for column in self.columns:
                parse_node_number(self.text, row.start, row.fields[column], n_nodes)
        raise AssertionError("the block parser and the row parser disagree on a node number")

    def iter_rows(self, start: int, stop: int) -> Iterator[Row]:
        """Validate and yield each data row, skipping comments, blank rows and repeated headers."""
        while start < stop:
            if COMMENT_PREFIX.match(self.text, start) and not self._is_prefixed_edge(start):
                start = find_next_line(self.text, start)
                continue
            row = parse_row(self.text, start, self.separator)
            start = row.stop
            if any(row.fields) and self.text[row.start : row.stop].strip() != self.header:
                if cause := self.find_row_error(row.fields):
                    raise MalformedRowError(str(self.make_row_error(row.start, cause)), row.fields)
                yield row

    def find_row_error(self, fields: list[str]) -> str | None:
        """Return the reason why `fields` is not a valid row, or None."""
        if self.allows_incomplete and not all("".join(fields[i : i + 1]) for i in self.columns[:2]):
            return None
        if len(fields) < self.min_width:
            return f"is a short row, with {len(fields)} of {self.min_width} columns"
        if not self.ragged and any(fields[self.width :]):
            return f"has {len(fields)} columns, expected {self.width}"
        if not all(fields[column] for column in self.columns[: self.n_ids]):
            return "has an empty node id"
        return None

    def make_row_error(self, start: int, cause: str) -> ValueError:
        return make_line_error(self.text, start, f"{format_excerpt(self.text, start)} {cause}")

    def _is_prefixed_edge(self, start: int) -> bool:
        if _SPREADSHEET_ERROR.match(self.text, start):
            raise self.make_row_error(start, "starts with a spreadsheet error value")
        if self.prefixed_row_type == "comment" or not PREFIXED_NAME.match(self.text, start):
            return False
        fields = parse_row(self.text, start, self.separator).fields
        if self.prefixed_row_type == "ambiguous" and not self.find_row_error(fields):
            raise self.make_row_error(
                start,
                "could be a comment or an edge; add a space after # or % for a comment, "
                "quote the label for an edge, or pass --header (header=True) for a header",
            )
        return self.prefixed_row_type == "name" and not self.find_row_error(fields)

    def _read_block(self, start: int, stop: int) -> _ParsedBlock:
        region, block, separator = self, self.text[start:stop], self.separator.encode()
        if len(separator) > 1:  # the block parsers split at one byte
            if b'"' in block or _UNIT_SEPARATOR.encode() in block:
                return self._read_rows(start, stop)
            header = self.header and self.header.replace(separator, _UNIT_SEPARATOR.encode())
            region = replace(self, separator=_UNIT_SEPARATOR, header=header)
            block = block.replace(separator, _UNIT_SEPARATOR.encode())
        columns = region._parse_block(block)
        return _ParsedBlock(columns, stop) if columns else self._read_rows(start, stop)

    def _parse_block(self, block: bytes) -> list[Column] | None:
        max_width = len(block) if self.ragged else self.width
        columns = integer_parser.parse_block(
            block, self.separator, self.min_width, max_width, self.columns
        )
        if not columns and not self._has_comment_or_header(block):
            columns = self._parse_with_arrow(block)
            if not columns and self.separator == WHITESPACE and b'"' not in block:
                columns = self._parse_with_arrow(_collapse_whitespace(block))
        return columns

    def _read_rows(self, start: int, stop: int) -> _ParsedBlock:
        rows = list(self.iter_rows(start, stop))
        columns = [
            as_labels(to_arrow_text(row.fields[i] if i < len(row.fields) else "" for row in rows))
            for i in self.columns
        ]
        return _ParsedBlock(columns, max(start, stop, rows[-1].stop if rows else 0))

    def _has_comment_or_header(self, block: bytes) -> bool:
        if self.header and self.header in block:
            return True
        comment = r"(^|[\r\n])[ \t]*[#%]" + (
            r"([\s\v#%]|[A-Z/0]+[!?]|N/A)" if self.prefixed_row_type == "name" else ""
        )
        if self.separator == WHITESPACE:
            comment += "|" + _END_OF_LINE_COMMENT.pattern
        return (b"#" in block or b"%" in block) and _contains_pattern(block, comment)

    def _parse_with_arrow(self, block: bytes) -> list[Column] | None:
        """Return the columns, or None if Arrow's result could differ from that of `iter_rows`."""
        splits_on_whitespace, has_quotes = self.separator == WHITESPACE, b'"' in block
        delimiter = "\t" if splits_on_whitespace and b"\t" in block else self.separator
        has_padding = any(space.encode() in block for space in " \t" if space != delimiter)
        escaped = rf"\x{ord(delimiter):02x}"
        field = rf'("([^"\s]([^"\r\n]*[^"\s])?)?"|[^"\r\n{escaped}]*)'
        if has_quotes and not _contains_pattern(block, rf"^({field}[\r\n{escaped}])*{field}$"):
            return None
        if splits_on_whitespace and (has_padding or b"(" in block):
            return None
        if not block.isascii() and (_NBSP in block or block.startswith("\ufeff".encode())):
            return None
        names = [str(column) for column in range(self.width)]
        # Whitespace-separated fields are never empty; otherwise an empty id may be a blank row.
        required = range(self.width) if splits_on_whitespace else self.columns[: self.n_ids or 1]
        included = sorted({*required, *self.columns})
        try:
            table = csv.read_csv(
                pa.BufferReader(block),
                csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names),
                csv.ParseOptions(delimiter=delimiter, quote_char=has_quotes and '"'),
                csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=[names[column] for column in included],
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = {name: table[name].combine_chunks() for name in table.column_names}
        if has_padding:  # safe: no quoted field here starts or ends with whitespace
            columns = {name: compute.ascii_trim(columns[name], " \t") for name in columns}
        required_columns = [columns[names[column]] for column in required]
        if any(compute.min(compute.binary_length(c)).as_py() == 0 for c in required_columns):
            return None
        return [as_labels(columns[names[column]]) for column in self.columns]


def _contains_pattern(block: bytes, pattern: str) -> bool:
    """Search `block` for the regex `pattern` in linear time, with the GIL released."""
    offsets = np.array([0, len(block)], np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(block)]
    array = pa.Array.from_buffers(pa.large_binary(), 1, buffers)
    return bool(compute.match_substring_regex(array, pattern)[0].as_py())


def _collapse_whitespace(block: bytes) -> bytes:
    """Return `block` with one space between fields, and none at the ends of a line."""
    block = block.translate(bytes.maketrans(b"\t\r", b" \n"))
    while b"  " in block:
        block = block.replace(b"  ", b" ")
    return block.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" ")


def make_numeric_region(text: bytes, start: int, stop: int, min_width: int) -> DelimitedRegion:
    """Describe whitespace-separated node numbers and attributes, as in Matrix Market and Pajek."""
    return DelimitedRegion(text, start, stop, WHITESPACE, min_width, min_width, ragged=True)


def parse_node_number(text: bytes, offset: int, field: str, n_nodes: int) -> int:
    """Parse `field` as a 1-based node number, and return the 0-based index."""
    if re.fullmatch("[1-9][0-9]{0,9}", field) and int(field) <= n_nodes:
        return int(field) - 1
    raise make_line_error(text, offset, f"{field!r} is not a node number from 1 to {n_nodes:,}")
