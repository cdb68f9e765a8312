"""Plots of rank against degree, or against another node value."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rankgrowth.plots.figures import COLOURS, THEORY_COLOUR
from rankgrowth.utils.array_types import Floats, Ints


def draw_true_ranks(axes: Axes, degree_histogram: Ints) -> None:
    """Draw the true rank of each positive degree in `degree_histogram`."""
    degrees = np.flatnonzero(degree_histogram[1:]) + 1
    ranks = 1 + degree_histogram.sum() - np.cumsum(degree_histogram)[degrees]
    axes.plot(degrees, ranks, ".", color=THEORY_COLOUR, markersize=3, label="true rank")


def draw_rank_curve(
    axes: Axes,
    values: Floats,
    ranks: Floats,
    low: Floats,
    high: Floats,
    *,
    label: str,
    quantity: str = "degree k",
    logarithmic: bool = True,
) -> None:
    """Draw `ranks` and their 95% confidence band. Each curve on `axes` uses a new colour."""
    colour = COLOURS[(1 + len(axes.collections)) % len(COLOURS)]
    axes.plot(values, ranks, color=colour, label=label)
    is_unbounded = np.isinf(high).any()
    max_rank = max(np.asarray(line.get_ydata()).max(initial=1) for line in axes.lines)
    y_max = max_rank * (10 if is_unbounded else 2)
    axes.fill_between(
        values,
        low,
        np.minimum(high, y_max),
        color=colour,
        alpha=0.2,
        linewidth=0,
        label="95% interval, open above" if is_unbounded else "95% interval",
    )
    axes.set(xscale="log" if logarithmic else "linear", yscale="log", ylim=(0.7, y_max))
    axes.set_xlabel(quantity, parse_math=False)
    axes.set_ylabel("rank")
    axes.legend(frameon=False, fontsize="small", loc="lower left")


def draw_fan_chart(axes: Axes, names: Any, past_x: Any, past: Any, x: Any, fans: Ints) -> None:
    """Draw `past[past_x, node]`, then `fans[level, x, (median, low, high), node]`."""
    lines = axes.plot(past_x, past)
    for line, fan in zip(lines, fans.transpose(3, 0, 2, 1), strict=True):
        axes.plot(x, fan[0, 0], "--", color=line.get_color())
        for _, low, high in fan:
            axes.fill_between(x, low, high, color=line.get_color(), alpha=0.17, linewidth=0)
    axes.set(yscale="log", ylim=(max(10, 4 * fans.max(initial=1)), 0.85))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_minor_formatter("")
    axes.tick_params("x", labelrotation=30, labelrotation_mode="xtick")
    texts = [str(name)[:30].replace("$", r"\$") for name in names]
    axes.legend(lines, texts, frameon=False, fontsize="small", ncols=2)
