"""Detect a text table's separator, and classify its first rows as titles, header or data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from rankgrowth.graphstore.files.delimited import (
    COMMENT_PREFIX,
    PREFIXED_NAME,
    WHITESPACE,
    DelimitedRegion,
    Row,
    parse_first_rows,
    parse_row,
)
from rankgrowth.graphstore.files.field_types import are_numbers, are_scalars, is_missing, is_number
from rankgrowth.graphstore.files.tables import hints
from rankgrowth.graphstore.files.tables.column_names import are_bipartite_names, are_typical_names
from rankgrowth.graphstore.files.tables.options import SEPARATORS
from rankgrowth.graphstore.files.tables.table import (
    HEAD_ROWS,
    add_preview_to_errors,
    find_name,
    get_column_values,
)
from rankgrowth.graphstore.files.tables.text_table import TextTable
from rankgrowth.graphstore.files.text import iter_lines

type _RowType = Literal["title", "header", "data", "ambiguous"]

_MAX_TITLE_ROWS = 20
_NAME = re.compile(r"[\w.]+( \w+)?")
# A first field with both endpoints or an unclosed bracket indicates the wrong separator.
_WRONG_SPLIT = re.compile(r"-?\d+[ \t]+-?\d+([ \t]|$)|.*\s\{|.*[(\[][^)\]]*$")
# Two plain fields, or a number and two fields of any text. Neither matches "std::map,std::pair".
_LONG_SEPARATOR = re.compile(
    r"""(?:(?P<number>\d+)|[\w.@-]*\w)(?P<run>[^\w\s"',;|()\[\]]{2,})"""
    r"(?:\w[\w.@-]*?(?:(?P=run)|$)|(?(number).*(?P=run)|(?!)))"
)


def parse_table(
    text: bytes, separator: str | None, has_header: bool | None, expected: Sequence[str] = ()
) -> TextTable:
    """Parse the layout of `text`. `expected` are column names from the user's options."""
    separator = separator or _detect_separator(text)
    if not (rows := parse_first_rows(text, separator, HEAD_ROWS)):
        raise ValueError("the file contains no edges, only comments or empty rows")
    region = _infer_region(text, separator, rows)
    names, start = _find_commented_header(region, rows[0], expected, has_header)
    table = TextTable(replace(region, start=start), rows, names)
    if has_header is False or (has_header is None and names and expected):
        return table
    with add_preview_to_errors(table.head):
        header, n_above = _find_header(table, expected, is_explicit=bool(has_header))
    if n_above:
        region = _infer_region(text, separator, rows[n_above:] or rows)
        region = replace(region, start=rows[n_above - 1].stop)
        table = TextTable(region, rows[n_above:], names if header is None else rows[header])
    return table


def _detect_separator(text: bytes) -> str:
    """Return the separator that yields a header, or else the first that splits most rows.

    One that splits the first row into as many fields as a later row is preferred.
    """
    samples = {
        s: [row.fields for row in parse_first_rows(text, s, HEAD_ROWS)]
        for s in (*_find_long_separator(text), *SEPARATORS[:-1])
    }
    for separator, rows in samples.items():
        if any(map(_has_known_names, rows[:_MAX_TITLE_ROWS])):
            return separator
    is_consistent = {}
    for separator, rows in samples.items():
        split_rows = [fields for fields in rows if fields[1:] and not _WRONG_SPLIT.match(fields[0])]
        if 2 * len(split_rows) > len(rows):
            # Between two numbers, tabs and spaces may alternate.
            if separator == "\t" and all(len(row) == 2 and are_numbers(row) for row in split_rows):
                return WHITESPACE
            is_consistent[separator] = len(rows[0]) == len(split_rows[len(split_rows) // 2])
    return max(is_consistent, key=is_consistent.__getitem__, default=WHITESPACE)


def _find_long_separator(text: bytes) -> list[str]:
    """Return a run of punctuation, such as ::, that follows the first field of most rows."""
    lines = [row.fields[0] for row in parse_first_rows(text, "\n", HEAD_ROWS)]
    runs = Counter(match["run"] for match in map(_LONG_SEPARATOR.match, lines) if match)
    return [run for run, count in runs.most_common(1) if 2 * count > len(lines)]


def _has_known_names(fields: list[str], expected: Sequence[str] = ()) -> bool:
    """Return whether `fields` include `expected`, source and target, or from and to."""
    choices = expected, ("source", "target"), ("from", "to")
    return any(names and None not in [find_name(fields, n) for n in names] for names in choices)


def _infer_region(text: bytes, separator: str, rows: list[Row]) -> DelimitedRegion:
    """Use the most common width of `rows`. Later rows break ties, since titles come first."""
    widths = [len(row.fields) for row in reversed(rows) if any(row.fields[1:])]
    width = Counter(widths or [len(rows[-1].fields)]).most_common(1)[0][0]
    typical = [row.fields for row in rows if len(row.fields) == width]
    # NetworkX ends each row with a dictionary of attributes.
    if separator == WHITESPACE and all(
        re.fullmatch(r"\{.*\}", " ".join(row[2:])) for row in typical
    ):
        return DelimitedRegion(text, 0, len(text), separator, width, min_width=2, ragged=True)
    min_width = max(i + 1 for row in typical for i, field in enumerate(row) if field)
    return DelimitedRegion(text, 0, len(text), separator, width, min_width, n_ids=min(width, 2))


def _find_commented_header(
    region: DelimitedRegion, first: Row, expected: Sequence[str], has_header: bool | None
) -> tuple[Row | None, int]:
    """Return the header in a comment before the `first` row, if any, and the offset after it."""
    result: tuple[Row | None, int] = None, 0
    for start, line, end in iter_lines(region.text[: first.start]):
        if line.startswith(b"sep="):  # Excel directive
            result = None, end
        elif COMMENT_PREFIX.match(line) and b'"' not in line:
            names = parse_row(line.lstrip(b" \t#%"), 0, region.separator).fields
            is_header = (
                _has_known_names(names, expected)
                or are_typical_names(names)
                or (has_header and PREFIXED_NAME.match(line))
            )
            # Any words directly above a data row, unless whitespace merely splits a sentence.
            if end == first.start and not (has_header or any(map(is_number, names))):
                is_data = has_header is False or are_numbers(first.fields[:2])
                is_split = region.separator != WHITESPACE or are_typical_names(names[:1])
                is_header = is_header or (is_data and is_split and all(map(_NAME.fullmatch, names)))
            if len(names) == region.width and is_header:
                result = Row(start, end, names), end
    return result


def _find_header(
    table: TextTable, expected: Sequence[str], is_explicit: bool
) -> tuple[int | None, int]:
    """Return the index of the header row, or None, and the number of rows before the data."""
    top = table.head[:_MAX_TITLE_ROWS]
    named = [i for i, fields in enumerate(top) if _has_known_names(fields, expected)][:1]
    by_type: dict[_RowType, list[int]] = {"title": [], "header": [], "ambiguous": []}
    for i in range(len(top)):
        row_type = "header" if i in named else _classify_row(table, i)
        is_incomplete = named and i > named[0] and not top[i][0]
        if (
            is_incomplete
            or row_type == "data"
            or (row_type != "header" and by_type["header"] and i > max(named, default=0))
        ):
            break
        by_type[row_type].append(i)
    titles, headers, ambiguous = by_type.values()
    n_above, is_numeric = sum(map(len, by_type.values())), are_numbers(table.head[-1][:2])
    candidates = named + [i for i in headers if are_typical_names(top[i])] + headers[::-1]
    if is_explicit and (candidates or titles or not table.header):
        header = (candidates + ambiguous + titles[::-1] + [0])[0]
        return header, 1 + max([header, *headers])
    if candidates and (candidates[0] not in headers or (ambiguous and not (named or is_numeric))):
        raise table.make_row_error(candidates[0], f"may have edges above it; {hints.HEADER}")
    if candidates and candidates[0] != headers[-1]:
        raise table.make_row_error(headers[-1], f"has text in numeric columns; {hints.HEADER}")
    if candidates:
        return candidates[0], n_above
    # An isolated edge is not an outlier in a short table where no node recurs.
    names = [name for fields in top[1:] for name in fields[:2]]
    is_outlier = is_numeric or len(top) < len(table.head) or len({*names}) < len(names)
    if ambiguous and is_outlier and not table.header:
        raise table.make_row_error(ambiguous[0], f"could be a header or an edge; {hints.HEADER}")
    are_words = all(any(map(str.isalpha, top[i][0])) for i in titles)
    return None, len(titles) if are_words and is_numeric and not ambiguous else 0


def _classify_row(table: TextTable, position: int) -> _RowType:
    """Classify the row at `position`.

    A header has words above numeric columns, or typical column names. A data row has numbers above
    numbers, or labels that recur or match the pattern of others. A title is not a valid row.
    """
    row, below = table.rows[position], table.head[position + 1 :]
    fields, width, sources = row.fields, table.region.width, get_column_values(below, 0)
    values = {i for i, text in enumerate(fields) if are_scalars([text])}
    words = {i for i, text in enumerate(fields) if text and not (i and is_missing(text))} - values
    shift = int(len(fields) == width - 1 > 1)  # R omits the header of its row-name column
    body = below[len(below) // 4 :]
    numeric = {i for i in range(len(fields)) if are_scalars(get_column_values(body, i + shift))}
    is_typical = len(words) > 1 and not values and are_typical_names(fields)
    if table.region.find_row_error(fields) and not (
        len(fields) + shift == width and all(fields[1 : max(2, table.width - shift)])
    ):
        is_short = 1 < len(fields) < width and len(words) == len(fields)
        if table.splits_on_whitespace:  # whitespace also splits a title
            if is_short and (is_typical or are_bipartite_names(fields[:2])):
                return "header"
        elif is_typical or (is_short and words & numeric):
            return "header"
        return "data" if 0 in words and table.is_repeated_node(row, fields[0]) else "title"
    labels_match = (shift or 0 not in values) and fields[1 - shift :][: len(sources)] == sources
    has_empty_corner = not fields[0] and len(sources) == len(below)
    if (has_empty_corner and (not values or fields[1:3] in (["0", "1"], ["1", "2"]))) or (
        labels_match and len(sources) > 2
    ):
        return "header"
    if not values and words & numeric and (is_typical or (len(words & numeric) > 1 and width > 2)):
        return "header"
    if shift and values:
        return "title"
    matches_below = values <= numeric and all(is_missing(fields[i]) for i in words & numeric)
    if values and (matches_below or not below):
        return "data"
    patterns = {_to_pattern(text) for other in below for text in other[:2]}
    endpoints = [fields[i] for i in (0, 1)[: len(fields)] if i not in values & numeric]
    if _to_pattern(fields[0]) in patterns or any(
        table.is_repeated_node(row, text) for text in endpoints
    ):
        return "data"
    return "header" if is_typical or (words & numeric and not values) else "ambiguous"


def _to_pattern(field: str) -> str:
    """Map similar labels to one pattern: user1 and user22 to user0, and any single letter to a."""
    return "a" if len(field) == 1 and field.isalpha() else re.sub(r"\d+", "0", field)
