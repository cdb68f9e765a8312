"""Utilities shared by the writers of text formats."""

import re
import warnings
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from rankgrowth.graphstore.files.arrow_conversion import Column, to_arrow, to_arrow_text

# The start of a field that a spreadsheet evaluates as a formula, after any leading apostrophes.
FORMULA_PREFIX_PATTERN = r"'*[=+\-@\t\r]"
BLOCK_ROWS = 1 << 16


def warn_data_loss(message: str) -> None:
    warnings.warn(f"{message}; use Parquet or GraphML to preserve them", stacklevel=4)


def validate_labels(labels: NDArray[Any], forbidden_pattern: str) -> Column:
    """Return `labels` as Arrow strings. Raise ValueError if any matches `forbidden_pattern`."""
    names = to_arrow(labels).cast(pa.large_string())
    invalid = names.filter(compute.match_substring_regex(names, forbidden_pattern))
    if len(invalid):
        raise ValueError(f"label {invalid[0].as_py()!r} is invalid in this format; use Parquet")
    return names


def escape_formulas(fields: Column) -> Column:
    """Put an apostrophe before each text field that a spreadsheet would evaluate."""
    pattern = f"^({FORMULA_PREFIX_PATTERN})"
    return compute.replace_substring_regex(fields, pattern, r"'\1", max_replacements=1)


def unescape_formula_labels(labels: NDArray[Any]) -> NDArray[Any]:
    """Strip the apostrophes that escape formulas, unless that would create duplicate labels."""
    names, escape_pattern = labels.tolist(), re.compile(f"'{FORMULA_PREFIX_PATTERN}")
    stripped = [name[1:] if escape_pattern.match(name) else name for name in names]
    return np.array(stripped, object) if len(set(stripped)) == len(set(names)) else labels


def quote_fields(fields: Column) -> Column:
    return _join_columns(('"', '"'), [compute.replace_substring(fields, '"', '""')])


def write_rows(file: IO[bytes], delimiters: Sequence[str], rows: NDArray[Any]) -> None:
    """Write each row's node numbers, interleaved with `delimiters`."""
    for start in range(0, len(rows), BLOCK_ROWS):
        columns = [to_arrow(column) for column in rows[start : start + BLOCK_ROWS].T]
        write_columns(file, delimiters, columns)


def write_columns(file: IO[bytes], delimiters: Sequence[str], columns: Sequence[Column]) -> None:
    lines = _join_columns(delimiters, columns)
    if len(lines):
        _, offsets, characters = lines.buffers()
        file.write(characters[: int(np.frombuffer(offsets, np.int64)[len(lines)])])


def _join_columns(delimiters: Sequence[str], columns: Sequence[Column]) -> Column:
    empty, prefix, *suffixes = to_arrow_text(["", *delimiters])
    pieces = [prefix]
    for column, suffix in zip(columns, suffixes, strict=True):
        pieces += column.cast(pa.large_string()), suffix
    return compute.binary_join_element_wise(*pieces, empty)
