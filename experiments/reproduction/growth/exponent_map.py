"""The inset of Fig. 2: fitted and predicted exponents on a grid of alpha and beta."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patheffects import withStroke

from rankgrowth.experiments.reproduction.charts import Chart
from rankgrowth.experiments.reproduction.claims import (
    EXPONENT_TOLERANCE,
    Claim,
    DiscrepancyCause,
    estimate_mean,
    expect_at_least,
    expect_at_most,
)
from rankgrowth.experiments.reproduction.context import Experiment, ExperimentContext
from rankgrowth.experiments.reproduction.growth.regions import REGION_POINTS, SLOW_CONVERGENCE_CAUSE
from rankgrowth.growth.rules.exponent import predicted_exponent
from rankgrowth.plots.figures import THEORY_COLOUR
from rankgrowth.utils.array_types import Floats

_REPLICATES_PER_CELL = 2
_MAX_GAMMA = 6  # a larger exponent counts as no heavy tail
_REGION_BOUNDARIES = ([(0, 1), (1, 1), (2, 0)], [(0, 1), (1, 2), (2, 2)], [(1, 1), (1, 2)])
_GAMMA_TICKS = (1.5, 2, 3, 4, _MAX_GAMMA)
_AXIS_LABELS = ("rank exponent α", "view exponent β")
_SHORT_TAIL_TEXT = "Where the predicted γ is high, the tail is too short to reach its final slope."


def run_experiment(context: ExperimentContext) -> tuple[Chart, list[Claim]]:
    step = context.select_by_mode(0.2, 1 / 3)
    # The offsets keep every cell's centre off the region boundaries.
    alpha, beta = np.meshgrid(np.arange(step / 2, 2, step), np.arange(step / 4, 2.7, step))
    cells = [
        context.grow_ensemble(_REPLICATES_PER_CELL, alpha=a, beta=b, rank_by="age").gamma
        for a, b in zip(alpha.flat, beta.flat, strict=True)
    ]
    fitted, stderr = np.transpose(cells).reshape(2, *alpha.shape)
    predicted = np.vectorize(predicted_exponent)(alpha, beta)
    percent_error = np.where(predicted < np.inf, 100 * (fitted / predicted - 1), np.nan)

    chart, gamma_norm = Chart(3), LogNorm(_GAMMA_TICKS[0], _MAX_GAMMA)
    for title, values, errors, norm in (
        ("Predicted γ", predicted, np.nan, gamma_norm),
        ("Fitted γ, ranked by age", fitted, stderr, gamma_norm),
        ("Fitted less predicted, in % of predicted", percent_error, np.nan, Normalize(-30, 30)),
    ):
        panel = chart.add_panel(title, *_AXIS_LABELS, log="")
        panel.record_series(title, x=alpha, y=beta, value=values, stderr=errors)
        _draw_heatmap(panel.axes, alpha, beta, values, norm)

    claims, regions = [], np.vectorize(classify_region)(alpha, beta)
    for region in "abc":
        deviations = np.abs(percent_error[(regions == region) & (predicted < _MAX_GAMMA)])
        statement = (
            f"Region {region}: mean distance from the predicted γ in {len(deviations)} cells, in %"
        )
        prefix = "" if region == "b" else f"{SLOW_CONVERGENCE_CAUSE.text} "
        cause = DiscrepancyCause(prefix + _SHORT_TAIL_TEXT, low=0, high=15)
        acceptance = expect_at_most(100 * EXPONENT_TOLERANCE, 0)
        claims.append(Claim(statement, acceptance, estimate_mean(deviations), cause))
    mean_gamma = estimate_mean(fitted[regions == "d"])
    statement = "Region d: no heavy tail; mean fitted γ"
    claims.append(Claim(statement, expect_at_least(_MAX_GAMMA), mean_gamma))
    return chart, claims


def classify_region(alpha: float, beta: float) -> str:
    """Return the letter of the paper's region that contains (`alpha`, `beta`)."""
    gamma = predicted_exponent(alpha, beta)
    if gamma == np.inf:
        return "d"
    if math.isclose(gamma, predicted_exponent(alpha)):
        return "b"
    return "a" if alpha > 1 else "c"


def _draw_heatmap(axes: Axes, alpha: Floats, beta: Floats, values: Floats, norm: Normalize) -> None:
    is_gamma = isinstance(norm, LogNorm)
    clipped = np.minimum(values, 1e3)  # an infinite cell would be left blank
    mesh = axes.pcolormesh(
        alpha, beta, clipped, norm=norm, cmap="viridis" if is_gamma else "RdBu_r"
    )
    colorbar = axes.figure.colorbar(mesh, extend="max" if is_gamma else "both")
    if is_gamma:
        colorbar.set_ticks(_GAMMA_TICKS, labels=[f"{tick:g}" for tick in _GAMMA_TICKS])
        colorbar.minorticks_off()
    outline_style: dict[str, Any] = {
        "color": THEORY_COLOUR,
        "path_effects": [withStroke(linewidth=2.5, foreground="white")],
    }
    for boundary in _REGION_BOUNDARIES:
        axes.plot(*np.transpose(boundary), linewidth=1, **outline_style)
    for region, point in REGION_POINTS.items():
        axes.plot(*point, "o", markersize=3, **outline_style)
        axes.annotate(region, point, (5, 3), textcoords="offset points", **outline_style)
    axes.set(xlim=(0, 2), ylim=(0, None))
    axes.grid(visible=False)


EXPERIMENT = Experiment(
    "A map of γ over α and β",
    "Two networks are grown for each cell. Lines mark the regions, and dots the points of the "
    f"experiment on Fig. 2. Cells whose predicted γ is {_MAX_GAMMA} or more have too short a tail "
    "to fit, and are left out of the means for regions a to c. The uncertainty is that of the mean "
    "over cells.",
    run_experiment,
)
