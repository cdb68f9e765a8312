"""Plots of a degree distribution and its power-law fit."""

import math
from typing import Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rankgrowth.plots.figures import COLOURS, THEORY_COLOUR, create_subplots
from rankgrowth.utils.array_types import Floats, Ints

_BINS_PER_DECADE = 8


class PowerLawFit(Protocol):
    """A power law fitted to the `n_tail` values that are at least `k_min`."""

    @property
    def gamma(self) -> float: ...
    @property
    def k_min(self) -> int: ...
    @property
    def n_tail(self) -> int: ...
    def survival(self, values: Ints) -> Floats: ...


def compute_bin_edges(min_value: int, max_value: int) -> Ints:
    """Return the integer edges of logarithmic bins that cover `min_value` to `max_value`."""
    count = math.ceil(_BINS_PER_DECADE * math.log10((max_value + 1) / min_value)) + 1
    return np.unique(np.rint(np.geomspace(min_value, max_value + 1, count)).astype(np.int64))


def compute_bin_centres(edges: Ints) -> Floats:
    """Return the geometric mean of each bin's first and last degree."""
    centres: Floats = np.sqrt(edges[:-1] * (edges[1:] - 1.0))
    return centres


def compute_log_histogram(histogram: Ints) -> tuple[Floats, Floats]:
    """Return the centre and the mean fraction of nodes per degree of each non-empty bin above 0."""
    edges = compute_bin_edges(1, max(1, len(histogram) - 1))
    counts = np.add.reduceat(np.append(histogram, 0), edges[:-1])
    fractions = counts / np.diff(edges) / histogram.sum()
    return compute_bin_centres(edges)[counts > 0], fractions[counts > 0]


def draw_distribution(
    axes: Axes,
    histogram: Ints,
    fit: PowerLawFit | None = None,
    quantity: str = "degree",
    predicted_gamma: float = math.inf,
) -> None:
    """Draw the log-binned `histogram`, the `fit`, and a line with exponent `predicted_gamma`."""
    degrees, fractions = compute_log_histogram(histogram)
    axes.plot(degrees, fractions, "o", color=COLOURS[0], markersize=4.5, label="nodes, in log bins")
    if fit is not None:
        edges = compute_bin_edges(fit.k_min, len(histogram) - 1)
        fitted = -np.diff(fit.survival(edges)) / np.diff(edges) * fit.n_tail / histogram.sum()
        axes.plot(compute_bin_centres(edges), fitted, color=COLOURS[1], label=_format_fit(fit))
    if predicted_gamma < math.inf and len(degrees) > 2:
        line_x = degrees[len(degrees) // 3 :]
        line_y = 6 * fractions[len(degrees) // 3] * (line_x / line_x[0]) ** -predicted_gamma
        label = rf"predicted slope: $\gamma$ = {predicted_gamma:.2f}"
        axes.plot(line_x, line_y, "--", color=THEORY_COLOUR, linewidth=1, label=label)
    _configure_axes(axes, quantity, f"fraction of nodes with {quantity} k", fractions)


def draw_cumulative(
    axes: Axes,
    histogram: Ints,
    fit: PowerLawFit | None = None,
    quantity: str = "degree",
    label: str = "nodes",
) -> None:
    """Draw the survival function of `histogram`, and the `fit`. Calls can use the same `axes`."""
    degrees = np.flatnonzero(histogram)
    draw_survival(axes, degrees, histogram[degrees], fit, quantity, label)


def draw_survival(
    axes: Axes, values: Ints, counts: Ints, fit: PowerLawFit | None, quantity: str, label: str
) -> None:
    """Draw the survival function of distinct, ascending `values` that occur `counts` times."""
    fractions = (np.cumsum(counts[::-1])[::-1] / counts.sum())[values > 0]
    values = values[values > 0]
    axes.plot(values, fractions, ".", markersize=4, label=label)
    if fit is not None:
        tail = values[values >= fit.k_min]
        axes.plot(tail, fit.survival(tail) * fit.n_tail / counts.sum(), label=_format_fit(fit))
    points = [np.asarray(line.get_ydata()) for line in axes.lines if line.get_marker() == "."]
    _configure_axes(
        axes, quantity, f"fraction of nodes with {quantity} k or more", np.concatenate(points)
    )


def create_degree_figure(
    histogram: Ints, fit: PowerLawFit | None = None, quantity: str = "degree"
) -> Figure:
    """Return a figure of the log-binned and the cumulative distribution, side by side."""
    figure, (left, right) = create_subplots(2)
    draw_distribution(left, histogram, fit, quantity)
    draw_cumulative(right, histogram, fit, quantity)
    return figure


def _format_fit(fit: PowerLawFit) -> str:
    return rf"fit: $\gamma$ = {fit.gamma:.2f}, k $\geq$ {fit.k_min:,}"


def _configure_axes(axes: Axes, quantity: str, y_label: str, fractions: Floats) -> None:
    # Set the limits from the data alone, so a steep line cannot compress it. It may be empty.
    axes.set_ylim(fractions.min(initial=1) / 5, 2)
    if not len(fractions):
        axes.set_xlim(1, 10)
    axes.set(xscale="log", yscale="log", xlabel=f"{quantity} k", ylabel=y_label)
    axes.legend(frameon=False, fontsize="small", loc="lower left")
