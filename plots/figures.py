"""Creating and saving figures in a common style."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
lazy from matplotlib import pyplot

from rankgrowth.utils.atomic import atomic_write

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = ("o", "s", "^", "D", "v", "P")
THEORY_COLOUR = "#222222"
_PANEL_INCHES = (5.2, 4.0)
_DOTS_PER_INCH = 150


def create_subplots(column_count: int = 1, row_count: int = 1) -> tuple[Figure, list[Axes]]:
    """Return a figure and its axes in row-major order, without a display or pyplot's state."""
    width, height = _PANEL_INCHES
    figure = Figure(figsize=(width * column_count, height * row_count), layout="constrained")
    figure.subplots(row_count, column_count)
    return figure, [_apply_style(axes) for axes in figure.axes]


def resolve_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure, which a notebook or `plt.show` displays."""
    if ax is not None:
        return ax
    return _apply_style(pyplot.subplots(figsize=_PANEL_INCHES, layout="constrained")[1])


def _apply_style(axes: Axes) -> Axes:
    axes.set_prop_cycle(color=list(COLOURS))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e8e8", linewidth=0.6)
    axes.set_axisbelow(True)
    return axes


def save_figure(figure: Figure, path: Path, *, force: bool = False) -> None:
    """Write `figure` in the format of the suffix of `path`; PNG if it has none."""
    with atomic_write(path, force=force) as temporary_path:
        figure.savefig(
            temporary_path, format=path.suffix.removeprefix(".") or "png", dpi=_DOTS_PER_INCH
        )
