"""The coefficient table of a rule whose parameters are log odds ratios."""

import math
from collections.abc import Mapping

import numpy as np
lazy import pandas as pd
lazy from scipy.special import stdtr

from rankgrowth.inference.fitting.intervals import Uncertainty, WaldInterval
from rankgrowth.utils.formatting import format_number

_MIN_PRINTED_P_VALUE = 0.001


def add_statistics(
    table: pd.DataFrame, uncertainties: Mapping[str, list[Uncertainty]]
) -> pd.DataFrame:
    """Add `std_error`, `p_value` and `odds_ratio` to a table of `value`, `low` and `high`."""
    errors, p_values = np.full((2, len(table)), np.nan)  # for a fixed term
    for row, (name, value) in enumerate(table["value"].items()):
        if isinstance(wald := uncertainties.get(str(name), [None])[0], WaldInterval):
            errors[row] = wald.error
            p_values[row] = 2 * stdtr(max(wald.n_blocks - 1, 1), -abs(value) / wald.error)
    with np.errstate(over="ignore"):
        return table.assign(std_error=errors, p_value=p_values, odds_ratio=np.exp(table["value"]))


def format_rows(table: pd.DataFrame) -> list[list[str]]:
    """Return the header and the rows as text. `added_gain` is shown if `table` has it."""
    has_gains = "added_gain" in table
    rows = [["term", "estimate", "std. error", "95% interval", "p", "odds ratio"]]
    rows[0] += ["added gain"] * has_gains
    for name, row in table.iterrows():
        error, p_value = row["std_error"], row["p_value"]
        statistics = [format_number(row["value"]), "fixed", "", ""]
        if not math.isnan(error):
            digits = max(0, 1 - math.floor(math.log10(error)))
            value, error, low, high = (
                f"{row[column]:z.{digits}f}" for column in ("value", "std_error", "low", "high")
            )
            p_text = f"{p_value:.3f}" if p_value >= _MIN_PRINTED_P_VALUE else "<0.001"
            statistics = [value, error, f"{low} to {high}", p_text]
        odds_ratio = row["odds_ratio"]
        odds_text = format_number(odds_ratio) if 1e-4 < odds_ratio < 1e6 else f"{odds_ratio:.2g}"
        rows.append([str(name), *statistics, odds_text])
        rows[-1] += [f"{row['added_gain']:z.3f}"] if has_gains else []
    return rows


def align_rows(rows: list[list[str]]) -> list[str]:
    """Return a line for each row, with the first column aligned left and the others right."""
    first_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = (
        [name.ljust(first_width), *map(str.rjust, rest, widths, strict=True)]
        for name, *rest in rows
    )
    return [*map("  ".join, lines)]
