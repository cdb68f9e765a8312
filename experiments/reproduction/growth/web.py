"""The paper's prediction of the Web's in-degree exponent."""

import numpy as np

from rankgrowth.experiments.reproduction.charts import DEGREE_AXIS_LABELS, Chart
from rankgrowth.experiments.reproduction.claims import Claim, DiscrepancyCause, expect_close
from rankgrowth.experiments.reproduction.context import Experiment, ExperimentContext
from rankgrowth.growth.rules.exponent import predicted_exponent

_ALPHA, _BETA, _PUBLISHED_GAMMA = 1.6, 1.1, 2.1
_RANKINGS = ("age", "degree", "fitness", "pagerank")
_K_MIN_CAUSE = DiscrepancyCause(
    "The prediction is for the far tail. The automatic fit starts at a low in-degree, where the "
    "distribution is steeper; the right panel shows γ as the fit starts further out.",
    low=1,
    high=1.15,
)


def run_experiment(context: ExperimentContext) -> tuple[Chart, list[Claim]]:
    chart, claims = Chart(), []
    tail_panel = chart.add_panel(f"α = {_ALPHA}, β = {_BETA}", *DEGREE_AXIS_LABELS)
    k_min_panel = chart.add_panel(
        "The fit, further into the tail", "least in-degree fitted", "γ", log="x"
    )
    gamma = predicted_exponent(_ALPHA, _BETA)
    k_mins = 2 ** np.arange(3, context.select_by_mode(10, 7))
    for ranking in _RANKINGS:
        ensemble = context.grow_ensemble(alpha=_ALPHA, beta=_BETA, rank_by=ranking)
        line_gamma = gamma if ranking == "age" else np.inf
        tail_panel.plot_distribution(ranking, ensemble.pooled_counts, line_gamma)
        k_min_panel.plot_means(ranking, k_mins, [ensemble.fit_gamma(k) for k in k_mins.tolist()])
        acceptance = expect_close(_PUBLISHED_GAMMA)
        claims.append(Claim(f"The Web's γ, by {ranking}", acceptance, ensemble.gamma, _K_MIN_CAUSE))
    k_min_panel.plot_theory("1 + 1/(2−β)", k_mins, np.full(len(k_mins), gamma))
    return chart, claims


EXPERIMENT = Experiment(
    "The Web",
    "The paper takes α = 1.6 from clicks on search results and β = 1.1 from the sizes of result "
    "lists, and predicts the Web's measured in-degree exponent of 2.1. It argues from PageRank "
    "without simulating it; that ranking is added here. A fit that starts low includes the steep "
    "shoulder of the distribution, and one that starts high feels its finite end.",
    run_experiment,
)
