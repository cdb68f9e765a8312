"""Figures that record their plotted data, so that each CSV file matches its figure."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from rankgrowth.experiments.reproduction.claims import Measurement
from rankgrowth.plots.degrees import compute_log_histogram
from rankgrowth.plots.figures import COLOURS, MARKERS, THEORY_COLOUR, create_subplots, save_figure
from rankgrowth.utils.array_types import Floats, Ints

CSV_COLUMNS = ("panel", "series", "x_name", "x", "y_name", "y", "value", "stderr")
DEGREE_AXIS_LABELS = ("in-degree k", "share of nodes with in-degree k")


class Panel:
    """One subplot. Each measured series uses the next colour and marker."""

    def __init__(self, axes: Axes, rows: list[dict[str, Any]]) -> None:
        self.axes = axes
        self._rows = rows
        self._series_index = -1

    def plot_points(
        self, label: str, x: ArrayLike, y: ArrayLike, stderr: ArrayLike = math.nan
    ) -> None:
        """Plot a measured series as markers."""
        self._series_index += 1
        self.record_series(label, x=x, y=y, stderr=stderr)
        self.axes.errorbar(
            x, y, stderr, label=label, linestyle="none", linewidth=0.9, markerfacecolor="none",
            color=COLOURS[self._series_index], marker=MARKERS[self._series_index], markersize=4.5,
        )  # fmt: skip

    def plot_means(self, label: str, x: ArrayLike, measurements: Sequence[Measurement]) -> None:
        """Plot `measurements` with their standard errors."""
        self.plot_points(label, x, *np.transpose(measurements))

    def plot_theory(self, label: str, x: ArrayLike, y: ArrayLike, style: str = "--") -> None:
        """Plot a theoretical curve. Curves with the same `label` have one legend entry."""
        self.record_series(label, x=x, y=y)
        is_in_legend = label in self.axes.get_legend_handles_labels()[1]
        self.axes.plot(
            x, y, style, color=THEORY_COLOUR, linewidth=0.9, label=None if is_in_legend else label
        )

    def plot_distribution(
        self, label: str, histogram: Ints, gamma: float = math.inf, scale: float = 1
    ) -> None:
        """Plot the log-binned `histogram` times `scale`, and a tail line with exponent `gamma`."""
        degrees, fractions = compute_log_histogram(histogram)
        self.plot_points(label, degrees, scale * fractions)
        if gamma < math.inf:
            tail, middle = degrees[len(degrees) // 4 :], len(degrees) // 2
            line: Floats = scale * fractions[middle] * (tail / degrees[middle]) ** -gamma
            self.plot_theory("predicted slope", tail, line)

    def record_series(self, series: str, **columns: ArrayLike) -> None:
        """Append plotted values to the rows of the CSV file."""
        names = {"x_name": self.axes.get_xlabel(), "y_name": self.axes.get_ylabel()}
        names |= {"panel": self.axes.get_title("left"), "series": series}
        for values in np.broadcast(*columns.values()):
            numbers = zip(columns, map(float, values), strict=True)
            self._rows.append(names | {name: x for name, x in numbers if not math.isnan(x)})


class Chart:
    """An experiment's figure."""

    def __init__(self, column_count: int = 2, row_count: int = 1) -> None:
        self.figure, self._axes = create_subplots(column_count, row_count)
        self._panel_count = 0
        self._rows: list[dict[str, Any]] = []

    def add_panel(self, title: str, x_label: str, y_label: str, log: str = "xy") -> Panel:
        """Return the next unused panel. `log` lists its logarithmic axes."""
        axes = self._axes[self._panel_count]
        self._panel_count += 1
        axes.set_title(title, loc="left", fontsize="medium")
        axes.set(xlabel=x_label, ylabel=y_label, **{f"{axis}scale": "log" for axis in log})
        return Panel(axes, self._rows)

    def save(self, base_path: Path) -> None:
        """Write the PNG, the PDF and the CSV file."""
        for axes in self._axes:
            if axes.get_legend_handles_labels()[0]:
                axes.legend(frameon=False, fontsize="small")
        save_figure(self.figure, base_path.with_suffix(".png"))
        self.figure.set_layout_engine("none")  # a second layout would double the rendering time
        with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals reject Type 3 fonts
            save_figure(self.figure, base_path.with_suffix(".pdf"))
        with base_path.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, CSV_COLUMNS)
            writer.writeheader()
            writer.writerows(self._rows)
