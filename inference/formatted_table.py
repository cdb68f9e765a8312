"""A DataFrame that prints rounded numbers, and stores exact ones."""

from typing import Any, ClassVar

import pandas as pd

from rankgrowth.utils.formatting import format_number
lazy from rankgrowth.plots.rendering import render_template


class FormattedTable(pd.DataFrame):
    """Formats each value separately, because one column can have both counts and fractions."""

    # A gain of 0 has floating-point noise, so these have fixed decimals.
    _gain_columns: ClassVar[tuple[str, ...]] = "gain", "error", "added_gain"

    def __repr__(self) -> str:
        return self._format_values().to_string()

    def _repr_html_(self) -> str:
        return render_template("labelled_table.html", table=self._format_values())

    def _format_values(self) -> pd.DataFrame:
        table = pd.DataFrame(self).map(_format_value)
        gains = (name for name in self._gain_columns if name in self)
        return table.assign(**{name: self[name].map("{:z.4f}".format) for name in gains})


def _format_value(value: Any) -> Any:
    return format_number(value) if isinstance(value, float) else value
