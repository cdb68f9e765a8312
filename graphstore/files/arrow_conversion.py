"""Conversion between NumPy and Arrow arrays. PyArrow's converters import pandas, which is slow."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
lazy from pyarrow import compute

type Column = Any  # an Arrow array; pyarrow has no type annotations


def to_arrow(values: NDArray[Any], *, with_nulls: bool = False) -> Column:
    """Convert labels, times or an attribute. NaN becomes null only if `with_nulls` is true."""
    if values.dtype == object and set(map(type, values)) <= {str}:
        return to_arrow_text(values.tolist())
    if values.dtype.kind in "Ob":
        return pa.array(values)
    validity_bitmap = None
    if values.dtype.kind == "M" or (with_nulls and values.dtype.kind == "f"):
        validity_bitmap = pa.py_buffer(np.packbits(values == values, bitorder="little"))
    buffers = [validity_bitmap, pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_arrow_text(strings: Iterable[str]) -> Column:
    encoded = list(map(str.encode, strings))
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


def format_as_text(values: NDArray[Any]) -> Column:
    """Format `values` as strings that Java and Python both parse. Missing values become null."""
    text = to_arrow(values, with_nulls=True).cast(pa.large_string())
    if values.dtype.kind == "M":
        return compute.replace_substring_regex(text, r" (.{8})(?:\.0+$)?", r"T\1")
    return compute.replace_substring(text, "inf", "Infinity") if values.dtype.kind == "f" else text


def to_numpy(column: Column) -> NDArray[Any]:
    """Convert text to `str` objects and keep other types. Nulls become NaN, NaT or None."""
    dtype = column.type
    if pa.types.is_timestamp(dtype) and not column.null_count:
        return to_numpy(column.cast(pa.int64())).view(f"datetime64[{dtype.unit}]")
    if not column.null_count and (pa.types.is_integer(dtype) or pa.types.is_floating(dtype)):
        if isinstance(column, pa.ChunkedArray):
            column = pa.concat_arrays([pa.nulls(0, dtype), *column.chunks])
        return np.from_dlpack(column)
    if pa.types.is_floating(dtype) or pa.types.is_timestamp(dtype):
        return np.asarray(column)
    return np.array(
        column.to_pylist(), bool if dtype == pa.bool_() and not column.null_count else "O"
    )
