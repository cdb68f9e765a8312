"""A compiled parser for the most common rows: integer ids and an optional time.

It exists because Arrow's CSV parser takes 2.9 times as long on such rows.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rankgrowth.graphstore.files.arrow_conversion import Column, to_arrow
from rankgrowth.graphstore.graph_builder import as_labels
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.jit import compiled

_TAB, _LF, _CR, _SPACE, _QUOTE, _HASH, _PERCENT, _PAREN, _ZERO, _NINE = b'\t\n\r "#%(09'
_MAX_ASCII = 127
_MAX_DIGITS = 18  # any such number fits in int64
_SKIPPED, _TEXT = -1, -2  # values of `output_rows` for non-integer columns


def parse_block(
    block: bytes, separator: str, min_width: int, max_width: int, columns: Sequence[int]
) -> list[Column] | None:
    """Parse `columns` of `block` as canonical integers; the last of three or more may be text.

    Return None if a row does not have `min_width` to `max_width` fields, a field has another type,
    or the block contains quotes or comments.
    """
    if len(set(columns)) < len(columns):
        return None
    codes = np.frombuffer(block if block.endswith(b"\n") else block + b"\n", np.uint8)
    min_width = max(min_width, max(columns) + 1)
    # A row has at least one separator per field and one digit per id.
    max_rows = len(codes) // (min_width + min(len(columns), 2))
    numbers = np.empty((len(columns), max_rows + 2), np.int64)
    output_rows = np.full(max(columns) + 2, _SKIPPED)
    output_rows[list(columns)] = range(len(columns))
    characters = np.empty(len(codes), np.uint8)
    n_rows = _parse_rows(
        codes, ord(separator), min_width, max_width, output_rows, numbers, characters
    )
    if n_rows >= 0:
        return [to_arrow(column[:n_rows].copy()) for column in numbers]
    if len(columns) > 2:
        output_rows[columns[-1]] = _TEXT
        if (
            n_rows := _parse_rows(
                codes, ord(separator), min_width, max_width, output_rows, numbers, characters
            )
        ) >= 0:
            offsets = numbers[-1, : n_rows + 1].astype(np.int32)
            buffers = [None, pa.py_buffer(offsets), pa.py_buffer(characters[: offsets[-1]].copy())]
            text = as_labels(pa.Array.from_buffers(pa.string(), n_rows, buffers))
            return [*(to_arrow(column[:n_rows].copy()) for column in numbers[:-1]), text]
    return None


@compiled
def _parse_rows(
    codes: NDArray[np.uint8],
    separator: int,
    min_width: int,
    max_width: int,
    output_rows: Ints,
    numbers: Ints,
    characters: NDArray[np.uint8],
) -> int:
    """Return the row count, or -1 on failure. `codes` must end with LF, which stops inner loops.

    `output_rows` maps each column to its row of `numbers`. A text column is copied to `characters`,
    and its offsets to the last row of `numbers`.
    """
    splits_on_whitespace = separator == _SPACE
    second_separator = _TAB if splits_on_whitespace else separator
    one = np.uint64(1)  # numba omits the negative-index check for unsigned indices
    i, n_copied, n_rows, column = np.uint64(0), np.uint64(0), 0, 0
    numbers[-1, 0] = 0
    while i < len(codes):
        output_row = output_rows[min(column, len(output_rows) - 1)]
        start, value, code = i, np.int64(0), codes[i]
        if output_row >= 0:
            while _ZERO <= code <= _NINE:
                value = 10 * value + np.int64(code) - _ZERO
                i += one
                code = codes[i]
        n_digits = i - start
        while code not in (separator, second_separator, _LF, _CR):
            if output_row >= 0 or code > _MAX_ASCII or code in (_QUOTE, _HASH, _PERCENT, _PAREN):
                return -1
            characters[n_copied] = code
            n_copied += np.uint64(output_row == _TEXT)
            i += one
            code = codes[i]
        ends_line = code in (_LF, _CR)
        if i > start or not (splits_on_whitespace or (ends_line and column == 0)):
            if output_row >= 0:
                if (
                    n_digits == 0
                    or n_digits > _MAX_DIGITS
                    or (n_digits > 1 and codes[start] == _ZERO)
                ):
                    return -1
                numbers[output_row, n_rows] = value
            elif output_row == _TEXT:
                if i > start and min(codes[start], codes[i - one]) <= _SPACE:
                    return -1
                numbers[-1, n_rows + 1] = n_copied
            column += 1
        if ends_line and column > 0:
            if not min_width <= column <= max_width:
                return -1
            n_rows, column = n_rows + 1, 0
        i += one
    return n_rows
