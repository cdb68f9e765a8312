"""The options for reading a table, and the error that reading raises."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rankgrowth.utils.validation import check_choice

type ColumnKey = str | int

SEPARATORS = ("\t", ";", ",", "|", " ")  # in the order they are tried
DATE_ORDERS = ("dmy", "mdy", "ymd")
_MAX_TIME_COLUMNS = 6


class TableError(ValueError):
    """A table error whose message includes a preview of the first rows."""

    keeps_lines = True  # the command line prints the message with its line breaks


@dataclass(frozen=True)
class TableOptions:
    """The keywords of `read` that apply to an edge table. None means automatic detection."""

    format: str | None = None
    columns: Sequence[ColumnKey] | None = None
    header: bool | None = None
    separator: str | None = None
    time: ColumnKey | Sequence[ColumnKey] | bool | None = None
    date_order: str | None = None
    nonzero: ColumnKey | None = None
    two_mode: bool | None = None
    additions_only: bool | None = None
    skip_incomplete: bool | None = None

    def __post_init__(self) -> None:
        if self.separator is not None and not re.fullmatch(r'[^"\r\n]+', str(self.separator)):
            raise ValueError(
                f"separator must be text without quotes or line breaks, got {self.separator!r}"
            )
        if self.date_order is not None:
            check_choice("date_order", self.date_order, DATE_ORDERS)
        if self.columns is not None and (isinstance(self.columns, str) or len(self.columns) != 2):
            raise ValueError(f"columns must be a (source, target) pair, got {self.columns!r}")
        if self.time is True or len(self.time_columns) > _MAX_TIME_COLUMNS:
            raise ValueError(
                "time must be a column name or position, the columns from the year to at most "
                f"the second, or False, got {self.time!r}"
            )

    @property
    def time_columns(self) -> tuple[ColumnKey, ...]:
        if isinstance(self.time, Sequence) and not isinstance(self.time, str):
            return tuple(self.time)
        return () if self.time is None or self.time is False else (self.time,)

    @property
    def keys(self) -> list[ColumnKey]:
        """All columns that the user specified, by name or by position."""
        keys = (*(() if self.columns is None else self.columns), *self.time_columns, self.nonzero)
        return [key for key in keys if key is not None]
