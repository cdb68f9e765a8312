"""Find and parse the time of each row, which is in one column or split over several."""

import logging
import re
from collections.abc import Collection

import pyarrow as pa
from pyarrow import compute

from rankgrowth.graphstore.files.arrow_conversion import to_arrow_text
from rankgrowth.graphstore.files.dates import (
    AmbiguousTimeError,
    TimeParseError,
    parse_date_parts,
    parse_times,
)
from rankgrowth.graphstore.files.field_types import (
    MONTHS,
    are_dates,
    are_numbers,
    are_times_of_day,
    are_unix_times,
    are_years,
    is_number,
    is_timestamp,
    parse_entry,
)
from rankgrowth.graphstore.files.tables import column_names
from rankgrowth.graphstore.files.tables.options import TableOptions
from rankgrowth.graphstore.files.tables.table import Chunks, Table, as_text
from rankgrowth.graphstore.timestamps import Times

_DATE_PART_RANGES = {"month": (1, 12), "day": (1, 31), "hour": (0, 23), "minute": (0, 59),
                     "second": (0, 59)}  # fmt: skip
_YEAR_FIELD = r"^(\d+(\.\d+)?([eE]\+\d+)?|\D*)$"  # a number, or a missing value
_MIN_TIME_FRACTION = 0.8  # of a time column's sampled values; parsing reports the others


def resolve_time_columns(
    table: Table, reserved: Collection[int], options: TableOptions
) -> tuple[list[int], tuple[str, ...]]:
    """Return the columns that form the time, or else the names of the ambiguous candidates."""
    if options.time is not None:
        positions = [*map(table.get_position, options.time_columns)]
        return get_time_columns(table, positions[0]) if len(positions) == 1 else positions, ()
    candidates = find_time_candidates(table, reserved)
    if len(candidates) > 1:
        return [], tuple(",".join(map(table.get_name, columns)) for columns in candidates)
    for i in () if candidates else _find_named_columns(table, reserved)[:1]:
        cause = f"{table.describe_column(i)} contains no dates or numbers"
        logging.getLogger(__name__).warning(f"No times were read: {cause}")
    return candidates[0] if candidates else [], ()


def find_time_candidates(table: Table, reserved: Collection[int]) -> list[list[int]]:
    """Return each group of columns, other than `reserved`, that could form the time.

    A name such as time or date decides. Of several, dates and then more unique values win.
    """
    named = {i: table.get_values(i) for i in _find_named_columns(table, reserved)}
    # Other invalid values raise an error when the column is parsed.
    if valid := [i for i, v in named.items() if not v or _is_time(v[0]) or _is_time(v[-1])]:
        best = max(valid, key=lambda i: (are_dates(named[i]), len({*named[i]})))
        return [_find_date_parts(table, best, reserved) or get_time_columns(table, best)]
    groups = (
        get_time_columns(table, i)
        if _contains_times(table, i, reserved)
        else _find_date_parts(table, i, reserved)
        for i in range(table.width)
        if i not in reserved and not _is_excluded_by_name(table, i)
    )
    return [*filter(None, groups)]


def suggest_time_columns(table: Table, endpoints: Collection[int]) -> list[int]:
    """Return the first time candidate, or else the first column of ascending numbers."""
    for columns in find_time_candidates(table, endpoints):
        return columns if _contains_years(table, columns[0]) else columns[:1]
    for i in range(table.width):
        values = table.get_values(i)
        if i not in endpoints and not _is_excluded_by_name(table, i) and are_numbers(values):
            numbers = [float(value.replace(",", ".")) for value in values]
            if numbers == sorted(numbers) and len({*numbers}) > 2:
                return [i]
    return []


def _find_named_columns(table: Table, reserved: Collection[int]) -> list[int]:
    names = enumerate(table.names or ())
    return [i for i, name in names if column_names.is_time(name) and i not in reserved]


def _is_excluded_by_name(table: Table, position: int) -> bool:
    """Return whether the header names an id, a weight or the like, and no dates contradict it."""
    is_named = table.names and column_names.is_id_or_quantity(table.names[position])
    return bool(is_named) and not are_dates(table.get_values(position))


def _contains_times(table: Table, position: int, endpoints: Collection[int]) -> bool:
    """Return whether the column has dates, Gephi's intervals, or Unix times that are not ids."""
    values = table.get_sampled_values(position)
    if not any(is_timestamp(value) or are_years([value]) for value in values[:5] + values[-5:]):
        return False
    # 0 and -1 are common sentinels for an unknown time.
    unique = sorted(value for value in {*values} - {"0", "-1"} if not are_years([value]))
    times = [*filter(is_timestamp, unique)]
    if not times or len(times) < _MIN_TIME_FRACTION * len(unique):
        return False
    if not are_unix_times(times):  # without a full year, 1.2.3 may be a version
        return all(re.search(r"\d{4}", t) or _is_time(t) for t in times[:: 1 + len(times) // 20])
    head = [int(value) for value in table.get_values(position) if value.isdecimal()]
    is_row_id = len(head) > 2 and head == list(range(head[0], head[0] + len(head)))
    # Twitter's ids are in the range of nanoseconds, but are not rounded.
    is_long_id = any(re.fullmatch(r"\d{16}(?!000)\d{3}", time) for time in times)
    is_random_id = {"10", "19"} <= {time[:2] for time in times}  # from 2001 to after 2030
    is_node_id = any({*times}.intersection(table.get_sampled_values(i)) for i in endpoints)
    return not (is_row_id or is_long_id or is_random_id or is_node_id)


def _is_time(field: str) -> bool:
    try:
        parse_times([to_arrow_text([field])])
    except ValueError as error:
        return isinstance(error, AmbiguousTimeError)
    return True


def _contains_years(table: Table, position: int) -> bool:
    values = table.get_values(position)
    return are_numbers(values) and are_years([f"{parse_entry(value):g}" for value in values])


def _find_date_parts(table: Table, year: int, reserved: Collection[int]) -> list[int]:
    """Return column `year` and the columns of its month, day and so on, or [] if there are none.

    They are named like `year`, as in start_year and start_month, or else are adjacent to it.
    """
    if not _contains_years(table, year):
        return []

    def get_maximum(position: int, unit: str) -> float | None:
        """Return the largest value, if all values are valid for `unit`."""
        values = table.get_sampled_values(position) if position not in reserved else []
        numbers = [parse_entry(v) if is_number(v) else MONTHS.get(v.lower(), -1) for v in values]
        low, high = _DATE_PART_RANGES[unit]
        return max(numbers) if numbers and low <= min(numbers) <= max(numbers) <= high else None

    names, parts = [*map(column_names.normalize_name, table.names or ())], [year]
    for unit in _DATE_PART_RANGES if names and "year" in names[year] else ():
        name = names[year].replace("year", unit)
        if name not in names or get_maximum(names.index(name), unit) is None:
            break
        parts.append(names.index(name))
    adjacent = (year + 1, year + 2), (year - 1, year - 2), (year - 2, year - 1)
    for month, day in adjacent if len(parts) < 3 else ():
        is_free = not any(
            i < 0 or i >= table.width or _is_excluded_by_name(table, i) for i in (month, day)
        )
        # A rating and a count rarely have the range of a month and of a day.
        if is_free and get_maximum(month, "month") and (get_maximum(day, "day") or 0) >= 28:
            return [year, month, day]
    return parts if len(parts) > 1 else []


def get_time_columns(table: Table, time: int | None) -> list[int]:
    """Return column `time`, and for dates an adjacent time of day and its AM or PM column."""
    if time is None:
        return []
    dates = table.get_values(time)
    for clock in (time + 1, time - 1) if are_dates(dates) and ":" not in dates[0] else ():
        if are_times_of_day(table.get_values(clock)):
            has_meridiem = {"am", "pm"} & {*map(str.lower, table.get_values(clock + 1))}
            return [time, clock, clock + 1] if has_meridiem else [time, clock]
    return [time]


def parse_time_columns(
    table: Table, columns: list[Chunks], date_order: str | None, hint: str = ""
) -> Times:
    """Parse one column, a date and its time of day, or a year, month and so on.

    `hint` is appended to any error.
    """
    try:
        if len(columns) == 1:
            return parse_times(columns[0], date_order)
        texts = [*map(as_text, columns)]
        is_year = compute.all(compute.match_substring_regex(texts[0], _YEAR_FIELD)).as_py()
        separator = to_arrow_text("|" if is_year else " ")[0]
        joined = compute.binary_join_element_wise(*texts, separator, null_handling="replace")
        if is_year:
            return parse_date_parts(joined.cast(pa.string()))
        return parse_times(compute.ascii_trim_whitespace(joined).chunks, date_order)
    except TimeParseError as error:
        raise ValueError(f"{table.format_location(error.field)}{error}{hint}") from None
