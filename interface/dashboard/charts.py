"""Log-log charts as SVG. One Matplotlib figure would use most of a frame's time budget."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rankgrowth.plots.rendering import render_template
from rankgrowth.utils.array_types import Floats

_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 510, 8, 136
_MAX_TICKS = 6
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Series:
    """Positive values to plot. `colour` is a CSS class. A band's points are its outline."""

    label: str
    x: ArrayLike
    y: ArrayLike
    colour: str
    style: Literal["points", "line", "dashes", "band"] = "line"


def render_chart(
    series: list[Series], x_label: str, y_label: str, y_range: tuple[float, float]
) -> tuple[str, str]:
    """Return the chart's SVG and its legend's HTML. `y_range` is (bottom, top)."""
    xs = np.concatenate([np.ravel(item.x) for item in series])
    x_range = xs.min() / 1.15, max(xs.max(), 2 * xs.min()) * 1.15
    paths, legend_entries = [], []
    for item in series:
        points = zip(
            _scale_to_pixels(item.x, x_range, 0, _RIGHT - _LEFT),
            _scale_to_pixels(item.y, y_range, _BOTTOM - _TOP, 0),
            strict=True,
        )
        segment_format = "M{:.1f} {:.1f}h0" if item.style == "points" else "L{:.1f} {:.1f}"
        css_class = f"{item.style} {item.colour}"
        paths.append((css_class, "".join(segment_format.format(*point) for point in points)))
        legend_entries.append((css_class, item.label))
    svg = render_template(
        "dashboard_chart.html",
        left=_LEFT,
        right=_RIGHT,
        top=_TOP,
        bottom=_BOTTOM,
        x_ticks=[
            (_scale_to_pixels(tick, x_range, _LEFT, _RIGHT), _format_tick(tick))
            for tick in _compute_ticks(*x_range)
        ],
        y_ticks=[
            (_scale_to_pixels(tick, y_range, _BOTTOM, _TOP), _format_tick(tick))
            for tick in _compute_ticks(*sorted(y_range))
        ],
        x_label=x_label,
        y_label=y_label,
        paths=paths,
    )
    return svg, render_template("dashboard_legend.html", entries=legend_entries)


def _scale_to_pixels(
    values: ArrayLike, limits: tuple[float, float], start: float, end: float
) -> Floats:
    logs = np.log(np.clip(values, 1e-30, 1e30) / limits[0]) / math.log(limits[1] / limits[0])
    pixels: Floats = start + (end - start) * logs
    return pixels


def _compute_ticks(low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    steps = (1, 2, 5) if high < 100 * low else (1,)
    ticks = [
        tick for power in powers for step in steps if low <= (tick := step * 10.0**power) <= high
    ]
    return ticks[:: math.ceil(len(ticks) / _MAX_TICKS) or 1]


def _format_tick(value: float) -> str:
    power = round(math.log10(value))
    if abs(power) < 4 or not math.isclose(value, 10.0**power):
        return f"{value:,g}"
    return "10" + str(power).translate(_SUPERSCRIPTS)
