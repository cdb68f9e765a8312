"""The degree distribution for a constant h, and for h proportional to 1/n."""

import numpy as np

from rankgrowth.experiments.reproduction.charts import DEGREE_AXIS_LABELS, Chart
from rankgrowth.experiments.reproduction.claims import (
    MAX_LOG_EXPONENT,
    Claim,
    DiscrepancyCause,
    estimate_scaling_exponent,
    expect_at_most,
    expect_close,
)
from rankgrowth.experiments.reproduction.context import Ensemble, Experiment, ExperimentContext
from rankgrowth.growth.rules.exponent import predicted_exponent

_ALPHA = 0.75
_H_VALUES = (1, 0.1, 0.01, 0.001)
_MEAN_VIEW_SIZE = 10
_WIDE_PLATEAU_CAUSE = DiscrepancyCause(
    "The claim is a limit for large n at fixed h. Here the 1/h nodes of the plateau are a large "
    "part of the fitted tail, and they end it early.",
    low=1,
    high=5,
)
_SMALL_VIEW_CAUSE = DiscrepancyCause(
    "The total weight of a view of s nodes grows as s^(1−α) only once that power is far above 1. "
    "In the smaller networks it is not, which gives their best nodes more than the limit does.",
    low=0.8,
    high=1,
)


def run_experiment(context: ExperimentContext) -> tuple[Chart, list[Claim]]:
    chart, claims = Chart(), []
    panel = chart.add_panel(f"α = {_ALPHA}, ranked by age", *DEGREE_AXIS_LABELS)
    hub_panel = chart.add_panel("Hubs grow only under a constant h", "nodes n", "largest in-degree")
    gamma = predicted_exponent(_ALPHA)
    sizes = context.sizes
    size_ratio = context.n / context.sizes[0]

    def grow_ensemble(h: float, n: int = context.n) -> Ensemble:
        return context.grow_ensemble(n=n, alpha=_ALPHA, h=h, rank_by="age")

    for h in _H_VALUES:
        ensemble = grow_ensemble(h)
        panel.plot_distribution(f"h = {h}", ensemble.pooled_counts, gamma if h == 1 else np.inf)
        cause = _WIDE_PLATEAU_CAUSE if h * context.n <= 1000 else None
        claims.append(Claim(f"γ with h = {h}", expect_close(gamma), ensemble.gamma, cause))

    constant_maxima = [grow_ensemble(_H_VALUES[1], n).max_in_degree for n in sizes]
    hub_panel.plot_means(f"h = {_H_VALUES[1]}", sizes, constant_maxima)
    predicted = constant_maxima[-1].value * (np.array(sizes) / context.n) ** _ALPHA
    hub_panel.plot_theory("slope α", sizes, predicted)
    statement = f"With h = {_H_VALUES[1]}, the largest in-degree grows as n^α: the power"
    exponent = estimate_scaling_exponent(constant_maxima[0], constant_maxima[-1], size_ratio)
    claims.append(Claim(statement, expect_close(_ALPHA), exponent, _SMALL_VIEW_CAUSE))

    shrinking = [grow_ensemble(_MEAN_VIEW_SIZE / n, n) for n in sizes]
    label = f"h = {_MEAN_VIEW_SIZE}/n"
    panel.plot_distribution(label, shrinking[-1].pooled_counts)
    max_degrees = [ensemble.max_in_degree for ensemble in shrinking]
    hub_panel.plot_means(label, sizes, max_degrees)
    statement = f"With {label}, a cut-off stops the largest in-degree: the power of n it grows with"
    exponent = estimate_scaling_exponent(max_degrees[0], max_degrees[-1], size_ratio)
    claims.append(Claim(statement, expect_at_most(MAX_LOG_EXPONENT, 0), exponent))
    return chart, claims


EXPERIMENT = Experiment(
    "A constant view keeps γ; a view of fixed size cuts the tail off",
    "A power law shows in hubs that grow as a power of n, and an exponential cut-off in hubs that "
    "grow only as log n. The powers are measured over a hundredfold range of n.",
    run_experiment,
)
