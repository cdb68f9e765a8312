"""Figures of predicted links."""

from typing import Any

from matplotlib.axes import Axes

from rankgrowth.plots.figures import COLOURS
from rankgrowth.plots.inference import escape_label


def draw_bars(axes: Axes, names: Any, values: Any, quantity: str, margins: Any = None) -> None:
    """Draw a bar for each of `names`, the first on top, with its value and margin of error."""
    rows = [-row for row in range(len(names))]
    bars = axes.barh(rows, values, 0.7, xerr=margins, color=COLOURS[0], error_kw={"linewidth": 1})
    axes.bar_label(bars, fmt="%.3g", padding=4, fontsize="small")
    axes.set_yticks(rows, [*map(escape_label, names)], fontsize="small")
    axes.set_xlabel(quantity)
    axes.margins(x=0.2)
    axes.grid(visible=False, axis="y")
