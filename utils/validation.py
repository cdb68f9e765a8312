"""Argument validation. Each error states the constraint and the value."""

import math
import numbers
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any
lazy import mimetypes


def check_integer(name: str, value: Any, lower: int, upper: float = math.inf) -> int:
    """Validate the range of `value` and return it as an int. Integral floats are accepted."""
    if _is_number(value) and lower <= value <= upper and value < math.inf and value == int(value):
        return int(value)
    limits = f"of at least {lower:,}" if upper == math.inf else f"from {lower:,} to {upper:,}"
    raise ValueError(f"{name} must be an integer {limits}, got {_format_value(value)}")


def check_html_path(path: Path) -> None:
    """Reject a suffix that names another type of file, such as .pdf."""
    if mimetypes.guess_file_type(path)[0] not in ("text/html", None):
        raise ValueError(f"a report is an HTML page, so its path must end in .html, got {path}")


def check_float(
    name: str, value: Any, lower: float, upper: float = math.inf, *, strict: bool = False
) -> float:
    """Validate the range of `value` and return a finite float. `strict` excludes `lower`."""
    in_range = _is_number(value) and lower <= value <= upper and value < math.inf
    overflows = isinstance(value, int) and abs(value) > sys.float_info.max
    if in_range and not overflows and not (strict and value == lower):
        return float(value)
    if upper < math.inf:
        limits = f"in {'(' if strict else '['}{lower:g}, {upper:g}]"
    else:
        limits = f"a finite number {'above' if strict else 'of at least'} {lower:g}"
    raise ValueError(f"{name} must be {limits}, got {_format_value(value)}")


def check_boolean(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    return value


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise `ValueError` unless `value` is one of `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def _is_number(value: object) -> bool:
    return isinstance(value, int | numbers.Real) and not isinstance(value, bool)


def _format_value(value: object) -> str:
    return str(value) if _is_number(value) else repr(value)
