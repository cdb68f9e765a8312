"""Eq. 2: the expected in-degree by age rank."""

import numpy as np

from rankgrowth.experiments.formulas import expected_links
from rankgrowth.experiments.reproduction.charts import Chart
from rankgrowth.experiments.reproduction.claims import (
    Claim,
    DiscrepancyCause,
    estimate_mean,
    expect_close,
    expect_exact,
)
from rankgrowth.experiments.reproduction.context import Experiment, ExperimentContext
from rankgrowth.experiments.reproduction.log_histogram import (
    LogHistogram,
    make_rank_grid,
    sum_by_bin,
)
from rankgrowth.plots.degrees import compute_bin_edges

_ALPHAS = (0.5, 1, 1.5)
_SMALL_N = 6
_SUM_LIMITS_TEXT = (
    "The paper sums over t = R+1…N, but the creators after node R find t = R…N−1 nodes. The "
    "difference is lost in a large network, and is plain in a small one."
)


def run_experiment(context: ExperimentContext) -> tuple[Chart, list[Claim]]:
    chart, claims = Chart(), []
    n, replicate_count = context.n, context.replicate_count
    panel = chart.add_panel(f"{n:,} nodes", "age rank R", "in-degree")
    edges, ranks = compute_bin_edges(1, n // 2), make_rank_grid(n // 2)
    for alpha in _ALPHAS:
        degrees = sum(
            context.sample_in_degrees(m=1, alpha=alpha, rank_by="age")
            for _ in range(replicate_count)
        )
        histogram = LogHistogram(edges, sum_by_bin(np.asarray(degrees), edges), replicate_count)
        expected = expected_links(n, alpha)
        panel.plot_points(f"α = {alpha}", *histogram.compute_rates())
        panel.plot_theory("Eq. 2, corrected", ranks, expected[ranks - 1], "-")
        claims.append(histogram.run_chi_square_test(f"Eq. 2, corrected, at α = {alpha}", expected))
        exponent = histogram.select_bins(1, n / 1000).fit_decay_exponent()
        statement = f"In-degree falls as R^−α while R ≤ N/1000: the exponent at α = {alpha}"
        claims.append(Claim(statement, expect_close(alpha), exponent))

    panel = chart.add_panel(f"{_SMALL_N} nodes, α = 1", "age rank R", "in-degree", log="")
    model = {"n": _SMALL_N, "m": 1, "alpha": 1, "rank_by": "age"}
    samples = np.array([context.sample_in_degrees(**model) for _ in range(100 * replicate_count)])
    measured, ranks = [estimate_mean(degrees) for degrees in samples.T], np.arange(1, _SMALL_N + 1)
    corrected = expected_links(_SMALL_N, 1)
    # The printed sum is the correct sum for n + 1 nodes, without its first term.
    printed = expected_links(_SMALL_N + 1, 1, ranks=ranks) - 1 / ranks / np.cumsum(1 / ranks)
    panel.plot_means("simulation", ranks, measured)
    accepted = expect_exact(corrected[0], measured[0].stderr)
    for name, expected, style in ("corrected", corrected, "-"), ("as printed", printed, ":"):
        panel.plot_theory(f"Eq. 2, {name}", ranks, expected, style)
        statement = f"Eq. 2, {name}: edges to the oldest of {_SMALL_N} nodes at α = 1"
        value = expected[0]
        cause = DiscrepancyCause(_SUM_LIMITS_TEXT, accepted.low / value, accepted.high / value)
        claims.append(Claim(statement, expect_exact(value, measured[0].stderr), measured[0], cause))
    return chart, claims


EXPERIMENT = Experiment(
    "Expected in-degree by age (Eq. 2)",
    "Nodes are ranked by age and make one edge each, for which Eq. 2 is exact once its sum runs "
    "over t = R…N−1. Nothing is fitted in the χ² tests.",
    run_experiment,
)
