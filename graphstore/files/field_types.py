"""Classify text fields as numbers, dates, matrix entries or missing values."""

import re
from collections.abc import Collection

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
MISSING_VALUES = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-", "?", ".")
# Case-sensitive, because Nan and Nat are valid names.
MISSING_LABELS = frozenset({"NA", "N/A", "NaN", "nan", "NULL", "null", "None", "\\N"})
TOTAL_PATTERN = "(?:grand )?totals?|sum"

_HH_MM = r"\d\d?:\d\d"
_ENTRY_KEYWORDS = {"true": 1, "false": 0, "yes": 1, "no": 0, "x": 1, "inf": 0}
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?|[iI]nf", re.ASCII)
_GROUPED_NUMBER = re.compile(r"-?[1-9]\d{0,2}([,.' \xa0\u202f])\d{3}(\1\d{3})*([.,]\d+)?")
_UNIX_TIME = re.compile(r"([5-9]\d{8}|1\d{9})(\d{3}){0,3}(\.\d+)?")  # 1985 to 2033
_YEAR = re.compile(r"(1[89]|20)\d\d")
# Dates written as integers, NumPy's and R's notation for Unix times, and Gephi's intervals.
_OTHER_TIMESTAMP = re.compile(
    r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?|1\.\d+[eE]\+(09|12)|<[\[(].*[\])]>"
)
_MONTH = rf"\b({'|'.join(MONTHS)})\b"
_DATE = re.compile(
    rf"(\d{{4}}|\d\d?)([-/.]) ?\d\d?\2 ?(\d{{4}}|\d\d?)([ ,T].*)?|(1[89]|20)\d\d[-/][01]\d"
    rf"|{_HH_MM}.*|(\w+,? )?(\d\d?\w*\W+)?{_MONTH}\W+\d.*|\d{{4}}年.*",
    re.IGNORECASE,
)


def is_missing(field: str) -> bool:
    return field.lower() in MISSING_VALUES


def parse_number(field: str) -> float | None:
    """Parse 1.5, 1,5, 1e3 or 1,000,000, or return None. A single comma or point is decimal."""
    if _NUMBER.fullmatch(field):
        return float(field.replace(",", "."))
    if grouped := _GROUPED_NUMBER.fullmatch(field):
        return float(field.replace(grouped[1], "").replace(",", "."))
    return None


def is_number(field: str) -> bool:
    return bool(_NUMBER.fullmatch(field))


def are_numbers(fields: Collection[str]) -> bool:
    return bool(fields) and all(map(_NUMBER.fullmatch, fields))


def are_dates(fields: Collection[str]) -> bool:
    return bool(fields) and all(map(_DATE.fullmatch, fields))


def are_scalars(fields: Collection[str]) -> bool:
    return are_numbers(fields) or are_dates(fields)


def are_unix_times(fields: Collection[str]) -> bool:
    return all(map(_UNIX_TIME.fullmatch, fields))


def are_years(fields: Collection[str]) -> bool:
    return bool(fields) and all(map(_YEAR.fullmatch, fields))


def is_timestamp(field: str) -> bool:
    """Return whether `field` has the form of a date, a Unix time or one of Gephi's intervals."""
    return any(pattern.fullmatch(field) for pattern in (_UNIX_TIME, _DATE, _OTHER_TIMESTAMP))


def are_times(fields: Collection[str]) -> bool:
    """Return whether `fields` are dates, fractional numbers, years or Unix times."""
    return are_measurements(fields) or are_unix_times(fields) or are_years(fields)


def are_ratings(fields: Collection[str]) -> bool:
    """Return whether `fields` are years, or numbers in [-100, 100] such as ratings or signs."""
    is_small = are_numbers(fields) and all(abs(parse_number(field) or 0) <= 100 for field in fields)
    return is_small or are_years(fields)


def are_times_of_day(fields: Collection[str]) -> bool:
    return bool(fields) and all(re.match(_HH_MM, field) for field in fields)


def are_measurements(fields: Collection[str]) -> bool:
    """Return whether `fields` are dates, or numbers with some fractions: unlikely node ids."""
    return are_dates(fields) or (
        are_numbers(fields) and any((parse_number(c) or 0) % 1 for c in fields)
    )


def are_sequential(fields: Collection[str]) -> bool:
    """Return whether `fields` are three or more consecutive integers starting at 0 or 1."""
    numbers = [parse_number(field) for field in fields]
    return len(fields) > 2 and numbers in ([*range(len(fields))], [*range(1, len(fields) + 1)])


def parse_entry(field: str) -> float:
    """Parse a number or a boolean. A missing value or an infinite distance gives 0."""
    value = 0 if is_missing(field) else _ENTRY_KEYWORDS.get(field.lower(), parse_number(field))
    if value is None:
        raise ValueError(f"{field!r} is not a number or a boolean")
    return value


def are_entries(fields: Collection[str]) -> bool:
    return all(is_number(c) or is_missing(c) or c.lower() in _ENTRY_KEYWORDS for c in set(fields))


def are_sparse(fields: Collection[str]) -> bool:
    """Return whether `fields` are mostly 0, or are binary, as in an adjacency matrix."""
    values = [parse_entry(field) for field in fields] if are_entries(fields) else []
    return len(values) > 2 and ({*values} == {0, 1} or 2 * values.count(0) > len(values))
