"""The figure of a sweep: each measure against the parameter with the most distinct values."""

import itertools
import math
import textwrap
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rankgrowth.experiments.sweeps.runs import RESERVED_COLUMNS
from rankgrowth.plots.figures import COLOURS, MARKERS, THEORY_COLOUR, create_subplots

_MEASURE_LABELS = {
    "fitted_gamma": r"fitted exponent $\gamma$",
    "max_in_degree": "largest in-degree",
}
_MAX_PANELS = 9
_MAX_SERIES = 18
_TICK_LABEL_WIDTH = 16
_LEGEND_LABEL_WIDTH = 40
_LOG_SCALE_RATIO = 50


def create_sweep_figure(table: pd.DataFrame) -> Figure:
    """Plot replicate means and standard errors, one series per combination of other parameters."""
    varied = _find_varied_parameters(table)
    candidates = [name for name in varied if table[name].notna().all()]
    x_name = max(candidates, key=partial(_score_x_parameter, table), default="n")
    series = _group_series(table, [name for name in varied if name != x_name])
    user_measures = [name for name in table.loc[:, "seed":].columns if name not in RESERVED_COLUMNS]
    measures = [*_MEASURE_LABELS, *user_measures][:_MAX_PANELS]
    column_count = 2 if len(measures) in (2, 4) else 3
    figure, all_axes = create_subplots(column_count, math.ceil(len(measures) / column_count))
    for axes, measure in itertools.zip_longest(all_axes, measures):
        if measure is None:
            axes.remove()
        else:
            _draw_measure(axes, series[:_MAX_SERIES], x_name, measure)
    handles, labels = all_axes[0].get_legend_handles_labels()
    title = f"{_MAX_SERIES} of {len(series):,} lines" if len(series) > _MAX_SERIES else None
    figure.legend(
        handles, labels, title=title, loc="outside right upper", frameon=False, fontsize="small"
    )
    return figure


def _find_varied_parameters(table: pd.DataFrame) -> list[str]:
    """Return the parameters that distinguish the points, except those that others determine."""
    names = list(table.loc[:, :"replicate"].columns)[:-1]
    points = table[names].drop_duplicates()
    is_all_by_rank = "rank_by" in table and table["rank_by"].notna().all()
    for name in ("rule" if is_all_by_rank else "", "alpha", "refresh", "fitness", *reversed(names)):
        others = [other for other in names if other != name]
        if others and not points.duplicated(others).any():
            names = others
    return names


def _score_x_parameter(table: pd.DataFrame, name: str) -> tuple[bool, int]:
    """Return a sort key for the x axis: numeric parameters first, then the most distinct values."""
    values = table[name]
    return values.dtype.kind in "if", values.nunique()


def _group_series(table: pd.DataFrame, names: list[str]) -> list[tuple[str, pd.DataFrame]]:
    if not names:
        return [("mean of the replicates", table)]
    groups = table.groupby(names, dropna=False, sort=False)
    return [(_format_label(rows[names].iloc[0].dropna()) or "others", rows) for _, rows in groups]


def _format_label(settings: pd.Series) -> str:
    text = ", ".join(
        f"{name} = {value if isinstance(value, str) else format(value, 'g')}"
        for name, value in settings.items()
    )
    return textwrap.fill(text, _LEGEND_LABEL_WIDTH).replace("$", r"\$")


def _draw_measure(
    axes: Axes, series: list[tuple[str, pd.DataFrame]], x_name: str, measure: str
) -> None:
    plotted = pd.concat([rows for _, rows in series])
    is_numeric = plotted[x_name].dtype.kind in "if"
    for index, (label, rows) in enumerate(series):
        values = rows[measure].astype(float).replace([np.inf, -np.inf], np.nan)
        by_point = values.groupby(rows[x_name], sort=is_numeric)
        means, cycle = by_point.mean(), index // len(COLOURS)
        axes.errorbar(
            means.index, means, by_point.sem().fillna(0), label=label, linewidth=1, capsize=2,
            color=COLOURS[index % len(COLOURS)], marker=MARKERS[(index + cycle) % len(MARKERS)],
            markersize=4.5, linestyle="-" if is_numeric else "none",
        )  # fmt: skip
        if measure == "fitted_gamma" and plotted["predicted_gamma"].notna().any():
            theory = rows["predicted_gamma"].groupby(rows[x_name], sort=is_numeric).first()
            axes.plot(
                theory.index, theory, "_--" if is_numeric else "_", color=THEORY_COLOUR,
                linewidth=1, label=None if index else "predicted for large n",
            )  # fmt: skip
    axes.set(xlabel=x_name, ylabel=_MEASURE_LABELS.get(measure, measure))
    if not is_numeric:
        names = [
            textwrap.fill(tick.get_text(), _TICK_LABEL_WIDTH) for tick in axes.get_xticklabels()
        ]
        axes.set_xticks(axes.get_xticks(), names, fontsize="small", parse_math=False)
    if is_numeric and _needs_log_scale(plotted[x_name]):
        axes.set_xscale("log")
    if _needs_log_scale(plotted[measure]):
        axes.set_yscale("log")


def _needs_log_scale(column: pd.Series) -> bool:
    values = column.astype(float)
    return bool(0 < _LOG_SCALE_RATIO * values.min() <= values.max() < math.inf)
