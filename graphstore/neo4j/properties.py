"""Converts attributes and times to and from Neo4j properties."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from neo4j import time as neo4j_time
from numpy.typing import NDArray

from rankgrowth.graphstore.attributes import as_attribute, as_list, is_missing, take_or_missing
from rankgrowth.graphstore.neo4j.schema import NODE_PROPERTIES
from rankgrowth.graphstore.timestamps import Times, as_times

_ESCAPE_PREFIX = "attribute_"


def to_property_name(attribute: str) -> str:
    """Return the property name for `attribute`. A reserved name gets the prefix `attribute_`."""
    if "\0" in attribute:
        raise ValueError(
            f"a Neo4j property name cannot contain NUL: rename attribute {attribute!r}"
        )
    return _ESCAPE_PREFIX + attribute if _is_reserved(attribute) else attribute


def to_attribute_name(property: str) -> str:
    return property.removeprefix(_ESCAPE_PREFIX) if _is_reserved(property) else property


def _is_reserved(name: str) -> bool:
    while name.startswith(_ESCAPE_PREFIX):
        name = name.removeprefix(_ESCAPE_PREFIX)
    return name in (*NODE_PROPERTIES, "")


def build_property_rows(
    columns: Mapping[str, NDArray[Any]], first: int, stop: int
) -> list[list[Any]]:
    """Return [number, properties] for nodes first..stop-1. A missing value sets no property."""
    value_lists = [to_property_values(column[first:stop]) for column in columns.values()]
    rows = (dict(zip(columns, values, strict=True)) for values in zip(*value_lists, strict=True))
    return [[node, row] for node, row in enumerate(rows, first)]


def check_date_range(name: str, values: NDArray[Any] | None) -> None:
    """Reject dates that the driver can neither encode nor decode."""
    if values is not None and values.dtype.kind == "M":
        years = values.astype("datetime64[Y]")
        out_of_range = values[(years < np.datetime64("0001")) | (years > np.datetime64("9999"))]
        if len(out_of_range):
            raise ValueError(
                f"the Neo4j driver supports the years 1 to 9999, but {name} has the date "
                f"{np.datetime_as_string(out_of_range[0], 'auto')}; use Parquet instead"
            )


def to_property_values(column: NDArray[Any]) -> list[Any]:
    """Convert for the driver, which casts NumPy dates to nanoseconds, a range of only 584 years."""
    check_date_range("a new node", column)
    return list(column) if column.dtype == "datetime64[ns]" else as_list(column)


def encode_times(times: Times) -> list[Any]:
    """Return numbers, or dates as text, which the driver encodes far faster. Missing is None."""
    values = (np.datetime_as_string(times) if times.dtype.kind == "M" else times).astype(object)
    values[is_missing(times)] = None
    return list(values)


def as_column(
    length: int, positions: Sequence[int], values: Iterable[Any], name: str
) -> NDArray[Any]:
    """Build an attribute column with `values` at `positions`, and missing values elsewhere."""
    rows = np.full(length, -1)
    rows[positions] = np.arange(len(positions))
    try:
        return take_or_missing(as_attribute([_to_native(value, name) for value in values]), rows)
    except OverflowError:
        raise ValueError(
            f"cannot read {name} from Neo4j: dates with nanoseconds require all dates to lie in "
            "the years 1678 to 2261; truncate them to microseconds"
        ) from None


def describe_decoding_error(name: str, cause: object) -> str:
    return (
        f"cannot read {name} from Neo4j: the driver cannot decode a value ({cause}). It supports "
        "dates of the years 1 to 9999, in known time zones"
    )


def as_time_column(length: int, positions: Any, values: Iterable[Any], name: str) -> Times | None:
    """Like `as_column`, for times. Return None if `positions` is empty."""
    return as_times(as_column(length, positions, values, name), name) if len(positions) else None


def _to_native(value: Any, name: str) -> Any:
    for item in value if isinstance(value, list) else [value]:
        # The driver raises for this private placeholder only where it is a whole field of a record.
        if type(item).__name__ == "BrokenHydrationObject":
            raise ValueError(describe_decoding_error(name, item.error))
    if isinstance(value, neo4j_time.DateTime):
        if nanoseconds := value.nanosecond % 1000:
            return as_attribute([value.to_native()])[0] + np.timedelta64(nanoseconds, "ns")
        return value.to_native()
    if isinstance(value, neo4j_time.Date):
        return value.to_native()
    return str(value) if isinstance(value, neo4j_time.Duration) else value
