"""Node attributes, as arrays of the few types that every store and format supports.

An attribute is bool, int64, float64 (NaN where missing), datetime64 (NaT), or an array of objects:
all `str`, all `int` or all `bool`, with None where missing.
"""

import datetime
import json
from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas

type Attributes = Mapping[str, NDArray[Any]]
type Times = NDArray[Any]  # see `timestamps` for the dtypes


def as_attribute(raw_values: Iterable[Any]) -> NDArray[Any]:
    """Copy values to an attribute array. Mixed or other types become text, and lists JSON."""
    if isinstance(getattr(raw_values, "dtype", None), np.dtype):
        array = np.asarray(raw_values)
        if array.ndim == 1 and array.dtype.kind == "M":
            return _to_microseconds(array)
        if array.ndim == 1 and array.dtype.kind == "U":
            return array.astype(object)
        for dtype in np.bool_, np.int64, np.float64:
            if array.ndim == 1 and np.can_cast(array.dtype, dtype) and array.dtype != np.uint64:
                return array.astype(dtype)
    values = [_normalize_value(value) for value in raw_values]
    types = set(map(type, values)) - {type(None)}
    if types == {str}:
        return np.array(values, object)
    if types in ({bool}, {int}) and all(-(2**63) <= (value or 0) < 2**63 for value in values):
        return np.array(values, object if None in values else None)
    is_exact_as_float = all(abs(value) <= 2**53 for value in values if type(value) is int)
    if float in types and types <= {int, float} and is_exact_as_float:
        return np.array(values, np.float64)
    if types == {np.datetime64}:
        return _to_microseconds(np.array(values, "datetime64"))
    return np.array([_format_value(value) for value in values], object)


def _normalize_value(value: Any) -> Any:
    """Convert `value` to None, a datetime64 in UTC, or the equivalent built-in type."""
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value).__name__ in ("NAType", "NaTType"):  # by name, to avoid importing pandas
        return None
    if hasattr(value, "to_datetime64"):
        return value.to_datetime64()
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, datetime.date | np.datetime64):
        return None if value != value else np.datetime64(value)
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    return None if isinstance(value, float) and value != value else value


def _format_value(value: Any) -> str | None:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return None if value is None else str(value)


def _to_microseconds(dates: NDArray[Any]) -> NDArray[Any]:
    """Convert to microseconds, which have a wider range, unless that would lose nanoseconds."""
    microseconds = dates.astype("datetime64[us]")
    needs_nanoseconds = np.datetime_data(dates.dtype)[0] == "ns" and (microseconds < dates).any()
    return dates.copy() if needs_nanoseconds else microseconds


def is_missing(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Return the mask of missing values in an attribute or in times."""
    missing: NDArray[np.bool_] = values == None if values.dtype == object else values != values  # noqa: E711
    return missing


def get_dtype_kind(values: NDArray[Any]) -> str:
    """Return the NumPy kind code of the non-missing values, also in an object array. U is text."""
    if values.dtype != object:
        return values.dtype.kind
    first = next((value for value in values if value is not None), "")
    return {bool: "b", int: "i"}.get(type(first), "U")


def take_or_missing(values: NDArray[Any], positions: NDArray[Any]) -> NDArray[Any]:
    """Return `values[positions]`, with a missing value where a position is -1."""
    if len(positions) and positions.min() < 0:
        values = pad_values(values, len(values) + 1)
    selected: NDArray[Any] = values[positions]
    return selected


def pad_values(values: NDArray[Any], length: int) -> NDArray[Any]:
    """Truncate `values` to `length`, or pad it with missing values."""
    if length <= len(values):
        return values[:length]
    result = np.full(length, None, values.dtype if values.dtype.kind in "fM" else object)
    result[: len(values)] = values
    return result


def as_list(values: NDArray[Any]) -> list[Any]:
    """Convert to a list of built-in values, with None for missing values."""
    if values.dtype == "datetime64[ns]":  # `datetime` has no nanoseconds
        objects = pandas.DatetimeIndex(values).to_numpy(object, copy=True)
    else:
        objects = values.astype(object)
    objects[is_missing(values)] = None
    return list(objects)


def find_unused_name(name: str, in_use: Container[str]) -> str:
    """Append underscores to `name` until it is not in `in_use`."""
    while name in in_use:
        name += "_"
    return name
