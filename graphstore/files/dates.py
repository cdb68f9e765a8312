"""Parse a column of numbers or dates into times.

The order of day, month and year is the one that is valid for every date in the column. Two valid
orders that give different dates are an error. This parser exists because pandas' date parser takes
14 times as long.
"""

import datetime
import itertools
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from rankgrowth.graphstore.files.arrow_conversion import Column, to_arrow_text, to_numpy
from rankgrowth.graphstore.files.field_types import (
    MISSING_VALUES,
    MONTHS,
    are_years,
    is_missing,
    is_number,
    parse_number,
)
from rankgrowth.graphstore.files.tables.options import DATE_ORDERS
from rankgrowth.graphstore.timestamps import Times, as_times
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.jit import compiled

_CAST_TYPES = (
    pa.int64(),
    pa.float64(),
    *(pa.timestamp(u, z) for u in ("us", "ns") for z in (None, "UTC")),
)
_TIME_OF_DAY = re.compile(
    r"(?:T|(?<!\d))(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?(?![\d:])"
    r"(?:\s*(?P<meridiem>[ap])\.?m\b\.?)?\s*(?:z\b|utc|gmt)?"
    r"\s*(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?\b(?:\s*[(\[].*[)\]])?)?",
    re.IGNORECASE,
)
_MERIDIEM_CODES = ord("m"), ord("M")
_COMMA, _POINT, _ZERO, _FIVE, _NINE, _COLON = b",.059:"
_IGNORED_WORD = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|at|[年月日]")
_THOUSANDS_SEPARATOR = re.compile(r"([,.])\d{3}[,.]")  # one match applies to the column
# The first time of Gephi's <[start, end]; ...> or <[time, ...]>. An unbounded start is missing.
_INTERVAL = r"^<(?:[\[(]\s*(?:-?Infinity|([^,;\])]*)).*|empty)>$"
_NOT_A_TIME = "is not a date or number"
_EPOCH = datetime.date(1970, 1, 1)
_PIVOT_YEAR = 1969  # two-digit years are 1969 to 2068, as in POSIX


class TimeParseError(ValueError):
    """A field that cannot be parsed as exactly one time."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field!r} {cause}")
        self.field = field


class AmbiguousTimeError(TimeParseError):
    """A field that has more than one valid interpretation."""


def parse_times(chunks: Sequence[Column], date_order: str | None = None) -> Times:
    """Parse Arrow arrays of text, numbers or dates. Missing values become NaN or NaT."""
    filtered = _map_chunks(_drop_missing, [chunk for chunk in chunks if len(chunk)])
    non_empty = [fields for fields, _ in filtered if len(fields)]
    parsed = _parse_non_missing(non_empty, date_order) if non_empty else np.empty(0, np.int64)
    if all(is_valid is None for _, is_valid in filtered):
        return parsed
    is_valid = np.concatenate([np.ones(len(c), bool) if m is None else m for c, m in filtered])
    times = np.full(len(is_valid), None, parsed.dtype if parsed.dtype.kind == "M" else np.float64)
    times[is_valid] = parsed
    return times


def _map_chunks(function: Callable[[Column], Any], chunks: Sequence[Column]) -> list[Any]:
    if len(chunks) < 2:
        return [*map(function, chunks)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return [*pool.map(function, chunks)]


def _drop_missing(chunk: Column) -> tuple[Column, NDArray[np.bool_] | None]:
    """Return the non-missing values and their mask, which is None if no value is missing."""
    is_valid = chunk.is_valid() if chunk.null_count else None
    is_text = chunk.type in (pa.string(), pa.large_string())
    if is_text and (compute.min(compute.binary_length(chunk)).as_py() or 0) <= max(
        map(len, MISSING_VALUES)
    ):
        sentinels = to_arrow_text(MISSING_VALUES).cast(chunk.type)
        is_sentinel = compute.is_in(compute.ascii_lower(chunk), value_set=sentinels)
        is_valid = compute.and_not(chunk.is_valid(), is_sentinel)
    if is_valid is None or is_valid.true_count == len(chunk):
        return chunk, None
    return chunk.filter(is_valid), to_numpy(is_valid.cast(pa.int8())) == 1


def _parse_non_missing(chunks: list[Column], date_order: str | None) -> Times:
    for arrow_type in _CAST_TYPES:
        try:
            for chunk in chunks:  # fail early: Arrow is slow to reject a full chunk
                _cast_chunk(arrow_type, chunk[:1])
            return as_times(np.concatenate(_map_chunks(partial(_cast_chunk, arrow_type), chunks)))
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            continue
    fields = pa.chunked_array([chunk.cast(pa.string()) for chunk in chunks])
    if re.match(_INTERVAL, fields[0].as_py()):
        starts = compute.replace_substring_regex(fields, _INTERVAL, r"\1")
        return parse_times(starts.chunks, date_order)
    if parse_number(fields[0].as_py()) is None:
        return _parse_dates(fields, date_order)
    uniques, indices = _encode_as_dictionary(fields)
    if are_years(uniques[:1]) and any(parse_number(field) is None for field in uniques):
        return _parse_dates(fields, date_order)
    return _parse_localized_numbers(uniques)[indices]


def parse_date_parts(fields: Column) -> Times:
    """Parse text such as "2021|3|14|9". A missing part and all later ones take their minimum."""
    uniques, indices = _encode_as_dictionary(fields)
    return np.array([*map(_parse_parts, uniques)], "datetime64[us]").take(indices)


def _parse_parts(text: str) -> datetime.datetime | None:
    fields = itertools.takewhile(lambda field: not is_missing(field), re.split("[|:]", text))
    try:
        numbers = [MONTHS.get(field.lower()) or float(field) for field in fields]
        parts: list[Any] = [int(n) if n % 1 == 0 else n for n in numbers]  # a fraction raises
        if parts and parts[0] < 100:
            parts[0] = _expand_year(parts[0])
        return datetime.datetime(*parts, *(1, 1)[len(parts) - 1 :]) if parts else None
    except ValueError, TypeError, OverflowError:
        raise TimeParseError(text, "is not a date in the order year, month, day") from None


def _expand_year(two_digits: int) -> int:
    return _PIVOT_YEAR + (two_digits - _PIVOT_YEAR) % 100


def _cast_chunk(arrow_type: Any, chunk: Column) -> Times:
    """Cast `chunk` with Arrow, which parses unlocalised numbers and ISO 8601 dates."""
    is_text = chunk.type in (pa.string(), pa.large_string())
    if not is_text and pa.types.is_temporal(chunk.type) != pa.types.is_temporal(arrow_type):
        raise pa.ArrowInvalid(f"cannot cast {chunk.type} to {arrow_type}")
    return to_numpy(chunk if pa.types.is_timestamp(chunk.type) else chunk.cast(arrow_type))


def _encode_as_dictionary(fields: Column) -> tuple[list[Any], Ints]:
    """Return the unique values of a chunked array, and each field's index into them."""
    chunks = fields.dictionary_encode().chunks
    return chunks[-1].dictionary.to_pylist(), np.concatenate([to_numpy(c.indices) for c in chunks])


def _parse_localized_numbers(fields: list[str]) -> Times:
    """Parse numbers that have a decimal comma or thousands separators."""
    numbers = [parse_number(field) for field in fields]
    if None in numbers:
        raise TimeParseError(fields[numbers.index(None)], "is not a number (numeric time column)")
    commas = [field for field in fields if "," in field]
    if commas and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", field) for field in commas):
        raise AmbiguousTimeError(
            commas[0], "has an ambiguous comma (decimals or thousands); remove it"
        )
    if match := next(filter(None, map(_THOUSANDS_SEPARATOR.search, fields)), None):
        numbers = [parse_number(field.replace(match[1], "")) for field in fields]
    return np.array(numbers, np.float64)


def _parse_dates(fields: Column, date_order: str | None) -> Times:
    """Parse each unique string once. Extracting the time of day first leaves few of them."""
    size = -(-len(fields) // (os.cpu_count() or 1))
    microseconds, starts = np.zeros(len(fields), np.int64), range(0, len(fields), size)
    parts = _map_chunks(
        lambda i: _encode_date_parts(fields[i : i + size], microseconds[i:]), starts
    )
    uniques = list(dict.fromkeys(text for texts, _ in parts for text in texts))

    def find_field(i: int) -> str:
        part, (texts, indices) = next(p for p in enumerate(parts) if uniques[i] in p[1][0])
        return str(fields[part * size + int(np.argmax(indices == texts.index(uniques[i])))])

    dates, times = zip(*map(_split_date_and_time, uniques), strict=True)
    days = _parse_days(dates, find_field, date_order)
    base_times = {t: 86_400_000_000 * d + c for t, d, c in zip(uniques, days, times, strict=True)}
    for i, (texts, indices) in zip(starts, parts, strict=True):
        microseconds[i : i + size] += np.array([base_times[text] for text in texts])[indices]
    return microseconds.view("datetime64[us]")


def _encode_date_parts(fields: Column, microseconds: Ints) -> tuple[list[str], Ints]:
    """Move the time of day of `fields` to `microseconds`, and dictionary-encode the remainder."""
    stripped_chunks = []
    for chunk in filter(len, fields.chunks):
        offsets = np.frombuffer(chunk.buffers()[1], np.int32)[chunk.offset :][: len(chunk) + 1]
        codes = np.frombuffer(chunk.buffers()[2], np.uint8)[offsets[0] : offsets[-1]].copy()
        offsets = offsets - offsets[0]
        _extract_time_of_day(codes, offsets, microseconds)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(codes)]
        stripped_chunks.append(pa.Array.from_buffers(pa.string(), len(chunk), buffers))
        microseconds = microseconds[len(chunk) :]
    return _encode_as_dictionary(pa.chunked_array(stripped_chunks))


@compiled
def _extract_time_of_day(codes: NDArray[np.uint8], offsets: Ints, microseconds: Ints) -> None:
    """Subtract each row's time of day from `codes` in place, and write it to `microseconds`.

    09:30:05.2 becomes 00:00:00.0, and 9:30 pm becomes 1:00 pm. An invalid time stays invalid.
    """
    for row in range(len(offsets) - 1):
        i, stop, unit, extracted = offsets[row] + 2, offsets[row + 1], 60_000_000, 0
        while i < stop and codes[i] != _COLON:
            i += 1
        if i < stop and _ZERO <= codes[i - 1] <= _NINE:
            has_tens = _ZERO <= codes[i - 2] <= _NINE
            hour = np.int64(codes[i - 1]) - _ZERO + has_tens * 10 * (np.int64(codes[i - 2]) - _ZERO)
            has_meridiem = False
            for j in range(i, stop):
                has_meridiem |= codes[j] in _MERIDIEM_CODES
            if has_meridiem <= hour < (12 if has_meridiem else 24):  # skip 12 am and 12 pm
                extracted, codes[i - 1] = int(hour - has_meridiem) * 60 * unit, _ZERO + has_meridiem
                if has_tens:
                    codes[i - 2] = _ZERO
        while unit >= 1_000_000 and i + 2 < stop and codes[i] == _COLON:
            if not (_ZERO <= codes[i + 1] <= _FIVE and _ZERO <= codes[i + 2] <= _NINE):
                break
            extracted += unit * (10 * int(codes[i + 1]) + int(codes[i + 2]) - 11 * _ZERO)
            codes[i + 1] = codes[i + 2] = _ZERO
            i, unit = i + 3, unit // 60
        if unit < 1_000_000 and i < stop and codes[i] in (_POINT, _COMMA):
            unit = 100_000
            while i + 1 < stop and _ZERO <= codes[i + 1] <= _NINE:
                extracted += unit * (int(codes[i + 1]) - _ZERO)
                codes[i + 1], i, unit = _ZERO, i + 1, unit // 10
        microseconds[row] = extracted


def _split_date_and_time(text: str) -> tuple[str, int]:
    """Return the date text (empty if the time is invalid) and microseconds since midnight UTC."""
    match = _TIME_OF_DAY.search(text)
    if not match or int(match["hour"]) > (12 if match["meridiem"] else 24):
        return "" if ":" in text else text, 0
    parts = match.groupdict("0")
    hour = int(parts["hour"])
    hour = hour % 12 + 12 * (parts["meridiem"] in "pP") if match["meridiem"] else hour
    utc_offset = (60 * int(parts["hours"]) + int(parts["minutes"])) * (
        -1 if parts["sign"] == "-" else 1
    )
    seconds = 60 * (60 * hour + int(parts["minute"]) - utc_offset) + float(
        parts["second"].replace(",", ".")
    )
    return f"{text[: match.start()]} {text[match.end() :]}", round(seconds * 1e6)


def _parse_days(
    texts: Sequence[str], find_field: Callable[[int], str], date_order: str | None
) -> list[Any]:
    """Return days since 1970, in the date order that is valid for all `texts`.

    `find_field(i)` returns the original field of `texts[i]`, for error messages.
    """
    dates = (f"{text}-01" if are_years([text]) else text for text in texts)
    dates = ("" if is_number(text.strip()) else text for text in dates)  # 2020.5 is not May
    words = [tuple(re.findall(r"[0-9]+|[^\W0-9_]+", text.casefold())) for text in dates]
    orders = [date_order] if date_order else DATE_ORDERS
    by_order = {order: [*map(cache(partial(_parse_day, order=order)), words)] for order in orders}
    valid: dict[str, list[Any]] = {o: days for o, days in by_order.items() if None not in days}
    if not valid:
        order = min(by_order, key=lambda order: by_order[order].count(None))
        index = by_order[order].index(None)
        is_date = any(_parse_day(words[index], other) is not None for other in DATE_ORDERS)
        cause = f"is not a date in the order {order}" if is_date else _NOT_A_TIME
        raise TimeParseError(find_field(index), cause)
    for i, days in enumerate(zip(*valid.values(), strict=True)):
        if len(set(days)) > 1:
            choices = " or ".join(
                f"--date-order {order} (date_order={order!r}) "
                f"for {_EPOCH + datetime.timedelta(day)}"
                for order, day in zip(valid, days, strict=True)
            )
            raise AmbiguousTimeError(find_field(i), f"has an ambiguous date order; pass {choices}")
    return next(iter(valid.values()))


def _parse_day(words: Sequence[str], order: str) -> int | None:
    """Return days since 1970, or None. A month name or a four-digit year overrides `order`."""
    numbers = [word for word in words if word.isdecimal()]
    months = [word for word in words if not (word.isdecimal() or _IGNORED_WORD.fullmatch(word))]
    if len(months) > 1 or (months and months[0] not in MONTHS):
        return None
    full_years = [i for i, number in enumerate(numbers) if len(number) == 4]
    if full_years:
        year = numbers.pop(full_years[0])
        if not months and (full_years[0] == 0 or len(numbers) == 1):
            order = "ymd"
        elif not months and order == "ymd":
            return None
    elif len(numbers) + len(months) == 3 and not (months and order == "ymd"):
        year = numbers.pop(0 if order == "ymd" else -1)
    else:
        return None
    parts = [int(number[:5]) for number in (numbers[::-1] if order == "dmy" else numbers)]
    parts = [MONTHS[name] for name in months] + parts
    if len(year) not in (2, 4) or not 1 <= len(parts) <= 2:
        return None
    full_year = int(year) if full_years else _expand_year(int(year))
    try:
        return (datetime.date(full_year, *[*parts, 1][:2]) - _EPOCH).days
    except ValueError:
        return None
