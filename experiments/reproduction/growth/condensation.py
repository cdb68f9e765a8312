"""Condensation, and the exponential kernel."""

import numpy as np
from scipy.special import zeta

from rankgrowth.experiments.formulas import expected_links
from rankgrowth.experiments.reproduction.charts import DEGREE_AXIS_LABELS, Chart
from rankgrowth.experiments.reproduction.claims import Claim, expect_close
from rankgrowth.experiments.reproduction.context import OUT_DEGREE, Experiment, ExperimentContext
from rankgrowth.experiments.reproduction.log_histogram import LogHistogram, sum_by_bin
from rankgrowth.plots.degrees import compute_bin_edges

_ALPHAS = (0.5, 0.75, 1.5, 2)
_DECAY_RATES = (0.01, 0.001)


def run_experiment(context: ExperimentContext) -> tuple[Chart, list[Claim]]:
    chart, claims = Chart(), []
    hub_panel = chart.add_panel("Power kernel", "nodes n", "fraction of edges to the best node")
    sizes = [context.n // 1000, *context.sizes]
    for alpha in _ALPHAS:
        model = {"m": 1, "alpha": alpha, "rank_by": "age"}
        maxima = {n: context.grow_ensemble(n=n, **model).max_in_degree for n in sizes}
        measured = [maxima[n].multiply_by(1 / (n - 1)) for n in sizes]
        theory = [float(expected_links(n, alpha, ranks=1)) / (n - 1) for n in sizes]
        hub_panel.plot_means(f"α = {alpha}", sizes, measured)
        hub_panel.plot_theory("Eq. 2", sizes, theory)
        if alpha > 1:
            statement, expected = "keeps the share 1/ζ(α) of all edges", float(1 / zeta(alpha))
        else:
            statement, expected = "has only the vanishing share that Eq. 2 gives it", theory[-1]
        statement = f"At α = {alpha}, the best node {statement}"
        claims.append(Claim(statement, expect_close(expected), measured[-1]))

    tail_panel = chart.add_panel("Exponential kernel, exp(−αR)", *DEGREE_AXIS_LABELS)
    for alpha in _DECAY_RATES:
        ensemble = context.grow_ensemble(alpha=alpha, kernel="exponential", rank_by="age")
        pooled = ensemble.pooled_counts
        tail_panel.plot_distribution(f"α = {alpha}", pooled, gamma=1)
        # The distribution has a sharp cut-off at alpha m n, the top node's expected in-degree.
        edges = compute_bin_edges(1, int(alpha * OUT_DEGREE * context.n / 3))
        histogram = LogHistogram(edges, sum_by_bin(pooled[1:], edges), context.replicate_count)
        exponent = histogram.select_bins(10, np.inf).fit_decay_exponent()
        statement = f"Exponential kernel: γ at α = {alpha}"
        claims.append(Claim(statement, expect_close(1), exponent))
    return chart, claims


EXPERIMENT = Experiment(
    "Condensation above α = 1, and γ = 1 under an exponential kernel",
    "Nodes are ranked by age. The paper says that a few nodes take a finite share of the edges "
    "when α > 1; with one edge a node, Eq. 1 puts the best node's at 1/ζ(α). A law with γ = 1 "
    "cannot be normalised without an upper end, so here γ is the slope of the binned distribution "
    "from k = 10 to a third of the best node's expected in-degree.",
    run_experiment,
)
