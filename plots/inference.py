"""Plots of the fit of growth rules to a network."""

import math
from collections.abc import Collection, Mapping
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from numpy.typing import NDArray

from rankgrowth.plots.figures import COLOURS, MARKERS, THEORY_COLOUR
from rankgrowth.utils.array_types import Floats

_INFERIOR_RULE_COLOUR = "#b8b8b8"
_MAX_LABEL_WIDTH = 18  # in characters; a longer line would shrink the axes
_MAX_AXIS_VALUE = 1e300  # Matplotlib's transforms overflow near the largest float
_SECONDS_PER_YEAR = 365.2425 * 86_400
_UNIX_TIME_RANGE = (3e8, 4e9)  # the years 1979 to 2096
# Matplotlib's dates span the years 1 to 9999, and an axis has margins and ticks beyond its data.
_DATE_AXIS_RANGE = np.datetime64("1000"), np.datetime64("8000")


def escape_label(text: str) -> str:
    """Escape `text` for Matplotlib, which parses $ as mathtext and hides labels starting with _."""
    return " " * text.startswith("_") + text.replace("$", r"\$")


def draw_gains(
    axes: Axes, gains: Mapping[str, tuple[float, float]], best_rules: Collection[str]
) -> None:
    """Draw a bar for each rule's log-likelihood ratio and margin of error, the first on top."""
    values, margins = np.nan_to_num([*gains.values()], neginf=0).T
    colours = [COLOURS[0] if name in best_rules else _INFERIOR_RULE_COLOUR for name in gains]
    rows = -np.arange(len(gains))
    axes.barh(rows, values, 0.7, xerr=margins, color=colours, error_kw={"linewidth": 1})
    for row, end, (gain, _) in zip(rows, values + margins, gains.values(), strict=True):
        text = f"{gain:z.3f}" if math.isfinite(gain) else "probability 0 for some edges"
        text_position = {"xytext": (4, 0), "textcoords": "offset points", "va": "center"}
        axes.annotate(text, (max(end, 0), row), fontsize="small", **text_position)  # type: ignore[arg-type]
    axes.set_yticks(rows, [escape_label(fill(name, _MAX_LABEL_WIDTH)) for name in gains])
    axes.set_xlabel("held-out gain over uniform (nats a choice)")
    axes.margins(x=0.15)
    axes.grid(visible=False, axis="y")


def draw_probability_by_rank(
    axes: Axes,
    ranks: Floats,
    observed: Floats,
    fitted: Floats,
    ranking_name: str,
    plateau_width: float | None,
) -> None:
    """Draw `observed` and `fitted` probabilities by rank, and a line at `plateau_width`."""
    axes.plot(ranks, observed, "o", markersize=4, label="observed")
    axes.plot(ranks, fitted, label="fitted (in a twin)")
    if plateau_width is not None:
        label = f"1/h = {plateau_width:,.{int(plateau_width < 10)}f} ranks"
        axes.axvline(plateau_width, color=THEORY_COLOUR, linestyle=":", linewidth=1, label=label)
    axes.set(xscale="log", yscale="log", ylabel="probability of receiving an edge")
    axes.set_xlabel(f"rank by {escape_label(ranking_name)}")
    axes.legend(frameon=False, fontsize="small", loc="lower left")


def draw_over_time(
    axes: Axes, times: NDArray[Any], gains: Mapping[str, Floats], split_time: Any
) -> None:
    """Draw each rule's log-likelihood ratio in each time block, and a line at `split_time`."""
    axes.set(xlabel="time", ylabel="gain over uniform (nats a choice)")
    if times.dtype.kind != "M" and _UNIX_TIME_RANGE[0] < times[0] < times[-1] < _UNIX_TIME_RANGE[1]:
        times, split_time = (t.astype(int).astype("M8[s]") for t in (times, split_time))
        axes.set_xlabel("time, read as Unix seconds")
    elif times.dtype.kind == "M":
        years = np.append(times, split_time).astype("M8[Y]")
        if years.min() < _DATE_AXIS_RANGE[0] or years.max() > _DATE_AXIS_RANGE[1]:
            times, split_time = (
                1970 + t.astype("M8[s]").astype(np.int64) / _SECONDS_PER_YEAR
                for t in (times, split_time)
            )
            axes.set_xlabel("year")
    elif (max_magnitude := max(np.abs(times).max(), abs(split_time))) > _MAX_AXIS_VALUE:
        times, split_time = times / max_magnitude, split_time / max_magnitude
        axes.set_xlabel(f"time / {max_magnitude:.3g}")
    for (name, values), marker in zip(gains.items(), MARKERS, strict=False):
        label = escape_label(fill(name, _MAX_LABEL_WIDTH))
        axes.plot(times, values, marker=marker, markersize=3.5, linewidth=1.2, label=label)
    axes.axvline(
        split_time, color=THEORY_COLOUR, linestyle=":", linewidth=1, label="start of held-out edges"
    )
    if times.dtype.kind == "M":
        axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))  # type: ignore[no-untyped-call]
    axes.legend(
        frameon=False, fontsize="small", ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1)
    )


def draw_coefficients(axes: Axes, intervals: Mapping[str, tuple[float, float, float]]) -> None:
    """Draw a forest plot of each term's (value, low, high). Grey intervals include 0."""
    axes.axvline(0, color=THEORY_COLOUR, linewidth=1)
    for row, (value, low, high) in enumerate(intervals.values()):
        colour = _INFERIOR_RULE_COLOUR if low <= 0 <= high else COLOURS[0]
        axes.plot([low, high], [-row, -row], color=colour, linewidth=1.5)
        axes.plot(value, -row, "o", color=colour, markersize=4)
    labels = [*map(escape_label, intervals)]
    axes.set_yticks(-np.arange(len(labels)), labels, fontsize="small" if len(labels) > 8 else None)
    axes.set(xlabel="log odds ratio, with 95% interval", ylim=(0.4 - len(labels), 0.6))
    axes.grid(visible=False, axis="y")
