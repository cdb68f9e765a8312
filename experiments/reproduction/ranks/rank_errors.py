"""Fig. 1 and Table 1: the errors of estimated degree ranks."""

from collections import defaultdict
from statistics import fmean

import numpy as np

from rankgrowth.estimators.estimation import estimate
from rankgrowth.experiments.accuracy import compute_true_ranks, measure_accuracy
from rankgrowth.experiments.reproduction.charts import Chart, Panel
from rankgrowth.experiments.reproduction.claims import (
    TABLE_TOLERANCE,
    Claim,
    DiscrepancyCause,
    estimate_mean,
    expect_at_most,
    expect_close,
)
from rankgrowth.experiments.reproduction.context import Experiment, ExperimentContext
from rankgrowth.experiments.reproduction.ranks.crawls import BUDGET, METHODS, generate_network
from rankgrowth.graphstore.graph import Graph

TABLE_1 = {
    100_000: {"mean error": 335.02, "standard deviation": 1833.64},
    200_000: {"mean error": 389.63, "standard deviation": 2128.77},
    300_000: {"mean error": 447.87, "standard deviation": 2580.50},
    400_000: {"mean error": 600.52, "standard deviation": 4531.16},
    500_000: {"mean error": 631.58, "standard deviation": 5057.44},
}
_PUBLISHED_PERCENT = 0.16
_SINGLE_CRAWL_CAUSE = DiscrepancyCause(
    "The paper gives no uncertainty, and does not say that it averaged over crawls. Single crawls "
    "scatter widely, with the error of their size estimate.",
    low=0.5,
    high=2,
)
_CONTINUITY_CAUSE = DiscrepancyCause(
    "The formula treats degrees as continuous, which puts the lowest degree at rank n + 1. A "
    "sixth of the nodes share that degree. This bias is most of the method's mean error.",
    low=1.1,
    high=1.3,
)


def run_experiment(context: ExperimentContext) -> tuple[Chart, list[Claim]]:
    sizes = context.select_by_mode(list(TABLE_1), list(TABLE_1)[:2])
    chart, crawl_count = Chart(3, context.select_by_mode(2, 1)), context.select_by_mode(5, 3)
    samples: dict[tuple[int, str, str], list[float]] = defaultdict(list)
    for n in sizes:
        for _ in range(context.replicate_count):
            network = generate_network(context, n)
            for method in METHODS:
                crawls = [_measure_errors(context, network, method) for _ in range(crawl_count)]
                for name in crawls[0]:
                    samples[n, method, name].append(fmean(crawl[name] for crawl in crawls))
        panel = chart.add_panel(f"{n:,} nodes, one crawl", "degree k", "rank")
        _plot_ranks(context, network, panel)
    measured = {key: estimate_mean(values) for key, values in samples.items()}

    panel = chart.add_panel("Table 1", "nodes, in thousands", "mean error in rank", log="")
    thousands = np.array(sizes) / 1000
    panel.plot_theory("published", thousands, [TABLE_1[n]["mean error"] for n in sizes], "x--")
    for method in METHODS:
        panel.plot_means(method, thousands, [measured[n, method, "mean error"] for n in sizes])
    panel.axes.set(ylim=(0, None), xticks=thousands)

    claims = []
    for name in "mean error", "standard deviation":
        for n in sizes:
            published, prefix = TABLE_1[n][name], f"Table 1, {n:,} nodes:"
            acceptance = expect_close(published, TABLE_TOLERANCE)
            error = measured[n, "paper", name]
            claims.append(Claim(f"{prefix} {name}", acceptance, error, _SINGLE_CRAWL_CAUSE))
            statement = f"{prefix} auto halves the {name}"
            halved = expect_at_most(published / 2, published)
            claims.append(Claim(statement, halved, measured[n, "auto", name]))
    if len(sizes) == len(TABLE_1):
        totals = np.sum([samples[n, "paper", "mean error"] for n in sizes], axis=0)
        statement = "Total error over total size, in % (the table's own rows span 0.34 to 0.13)"
        acceptance = expect_close(_PUBLISHED_PERCENT, TABLE_TOLERANCE)
        claims.append(Claim(statement, acceptance, estimate_mean(100 * totals / sum(sizes))))
    statement = "Higher degrees are ranked better: absolute error, upper half over lower"
    ratio = measured[sizes[-1], "paper", "upper over lower"]
    claims.append(Claim(statement, expect_at_most(1), ratio))
    statement = "Fig. 1: estimated over true rank of the lowest degree"
    lowest = measured[sizes[-1], "paper", "lowest over true"]
    claims.append(Claim(statement, expect_close(1), lowest, _CONTINUITY_CAUSE))
    return chart, claims


def _measure_errors(context: ExperimentContext, network: Graph, method: str) -> dict[str, float]:
    estimated = estimate(network, fraction=BUDGET, method=method, rng=context.rng)
    accuracy = measure_accuracy(estimated, network.degree_histogram())
    degrees, true_ranks = compute_true_ranks(network.degree_histogram())
    ranks = estimated.rank(degrees)
    lower, upper = np.array_split(np.abs(ranks - true_ranks), 2)
    return {
        "mean error": accuracy.error,
        "standard deviation": accuracy.deviation,
        "upper over lower": upper.mean() / lower.mean(),
        "lowest over true": ranks[0] / true_ranks[0],
    }


def _plot_ranks(context: ExperimentContext, network: Graph, panel: Panel) -> None:
    degrees, true_ranks = compute_true_ranks(network.degree_histogram())
    panel.plot_theory("true rank", degrees, true_ranks, "-")
    plotted = np.unique(np.rint(np.geomspace(degrees[0], degrees[-1], 30)))
    for method in METHODS:
        estimated = estimate(network, fraction=BUDGET, method=method, rng=context.rng)
        panel.plot_points(method, plotted, estimated.rank(plotted))


EXPERIMENT = Experiment(
    "Degree ranks from a crawl of 1% (Fig. 1 and Table 1)",
    "Errors are taken over the distinct degrees of Barabási–Albert networks with 10 edges a node, "
    "and averaged over several crawls of each network. The method named paper is the published "
    "one, and auto is rankgrowth's default, on the same budget. Two misprints are not followed: "
    "the sign of b in a·k^(1−γ) + b, and a stray factor k_max·k_min in the mean degree.",
    run_experiment,
)
