"""Convergence of the size estimate as the query budget grows."""

import numpy as np

from rankgrowth.estimators.estimation import estimate
from rankgrowth.experiments.reproduction.charts import Chart
from rankgrowth.experiments.reproduction.claims import (
    EXPONENT_TOLERANCE,
    Claim,
    estimate_mean,
    expect_at_most,
    expect_close,
)
from rankgrowth.experiments.reproduction.context import Experiment, ExperimentContext
from rankgrowth.experiments.reproduction.ranks.crawls import BUDGET, METHODS, generate_network

_FRACTIONS = (0.001, 0.002, 0.005, BUDGET, 0.02)
_MAX_PERCENT = 10


def run_experiment(context: ExperimentContext) -> tuple[Chart, list[Claim]]:
    chart, claims = Chart(), []
    x_label, percents = "nodes queried, in % of n", 100 * np.array(_FRACTIONS)
    mean_panel = chart.add_panel(
        "The mean over crawls", x_label, "estimated over true size", log="x"
    )
    error_panel = chart.add_panel("The error of one crawl", x_label, "mean error, in % of n")
    mean_panel.plot_theory("true size", percents, np.ones(len(percents)))
    crawls, budget_index = range(context.select_by_mode(50, 10)), _FRACTIONS.index(BUDGET)
    for n in context.select_by_mode((100_000, 500_000), (100_000,)):
        network = generate_network(context, n)
        for method in METHODS:
            sizes = [
                [estimate(network, fraction=f, method=method, rng=context.rng).size for _ in crawls]
                for f in _FRACTIONS
            ]
            ratios, label = np.array(sizes) / n, f"{method}, {n:,} nodes"
            means = [estimate_mean(row) for row in ratios]
            errors = [estimate_mean(100 * np.abs(row - 1)) for row in ratios]
            mean_panel.plot_means(label, percents, means)
            error_panel.plot_means(label, percents, errors)
            statement = f"At 1%, estimated over true size ({label})"
            claims.append(Claim(statement, expect_close(1), means[budget_index]))
            statement = f"At 1%, the error of one crawl, in % of n ({label})"
            claims.append(Claim(statement, expect_at_most(_MAX_PERCENT), errors[budget_index]))
    threshold = np.full(len(percents), _MAX_PERCENT)
    error_panel.plot_theory("taken as converged", percents, threshold, ":")
    for panel in mean_panel, error_panel:
        panel.axes.set_xticks(percents, [f"{percent:g}" for percent in percents])
    return chart, claims


EXPERIMENT = Experiment(
    "The size estimate converges near 1%",
    "The paper says that its size estimate converges once about 1% of the nodes are sampled, and "
    f"gives no criterion. Ours is a mean within {EXPONENT_TOLERANCE:.0%} of the truth, and an "
    f"error of at most {_MAX_PERCENT}% for a single crawl.",
    run_experiment,
)
