"""Fig. 2: the degree distribution in four regions of alpha and beta."""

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
from rankgrowth.experiments.reproduction.context import OUT_DEGREE, Experiment, ExperimentContext
from rankgrowth.growth.rules.exponent import predicted_exponent

# One (alpha, beta) in each of the paper's regions.
REGION_POINTS = {"a": (1.5, 1.3), "b": (0.6, 0.5), "c": (0.8, 1.3), "d": (0.5, 2.5)}
SLOW_CONVERGENCE_CAUSE = DiscrepancyCause(
    "The prediction keeps only the leading power of R in Eq. 11. With β above 1 the next terms "
    "are smaller just by a low power of R or of R/t, so at this n they still bend the "
    "distribution where it is fitted. The experiment on Eq. 11 confirms the exact law, and "
    "measures its slope in a far larger network.",
    low=1,
    high=1.3,
)
_RANKING_CAUSE = DiscrepancyCause(
    "The rankings share a limit, but not the way there. By age or degree the best nodes are the "
    "old ones. By fitness they may be born at any time, so the distribution bends differently at "
    "the low in-degrees where the fit starts.",
    low=1,
    high=1.2,
)
_RANKINGS = ("age", "degree", "fitness")


def run_experiment(context: ExperimentContext) -> tuple[Chart, list[Claim]]:
    chart, claims = Chart(2, 2), []
    for region, (alpha, beta) in REGION_POINTS.items():
        title = f"Region {region} (α = {alpha}, β = {beta})"
        evaluate = _evaluate_exponential if region == "d" else _evaluate_power_law
        claims += evaluate(context, chart, title, alpha, beta)
    return chart, claims


def _evaluate_power_law(
    context: ExperimentContext, chart: Chart, title: str, alpha: float, beta: float
) -> list[Claim]:
    panel = chart.add_panel(title, *DEGREE_AXIS_LABELS)
    gamma = predicted_exponent(alpha, beta)
    claims = []
    for ranking in _RANKINGS:
        ensemble = context.grow_ensemble(alpha=alpha, beta=beta, rank_by=ranking)
        line_gamma = gamma if ranking == "age" else np.inf
        panel.plot_distribution(ranking, ensemble.pooled_counts, line_gamma)
        acceptance = expect_close(gamma)
        cause = SLOW_CONVERGENCE_CAUSE if beta > 1 else None
        claims.append(Claim(f"{title}: γ by {ranking}", acceptance, ensemble.gamma, cause))
    lowest, *_, highest = sorted(claim.measurement for claim in claims)
    statement = f"{title}: the rankings are alike; highest γ over lowest"
    return [*claims, Claim(statement, expect_close(1), highest.divide_by(lowest), _RANKING_CAUSE)]


def _evaluate_exponential(
    context: ExperimentContext, chart: Chart, title: str, alpha: float, beta: float
) -> list[Claim]:
    panel, claims = chart.add_panel(title, *DEGREE_AXIS_LABELS, log="y"), []
    for ranking in _RANKINGS:
        small, large = (
            context.grow_ensemble(n=n, alpha=alpha, beta=beta, rank_by=ranking)
            for n in context.sizes[::2]
        )
        counts = large.pooled_counts
        degrees = np.flatnonzero(counts)
        panel.plot_points(ranking, degrees, counts[degrees] / counts.sum())
        statement = f"{title}: no hubs by {ranking}; the largest in-degree's power of n"
        size_ratio = context.n / context.sizes[0]
        exponent = estimate_scaling_exponent(small.max_in_degree, large.max_in_degree, size_ratio)
        claims.append(Claim(statement, expect_at_most(MAX_LOG_EXPONENT, 0), exponent))
    geometric_pmf = (OUT_DEGREE / (OUT_DEGREE + 1)) ** degrees / (OUT_DEGREE + 1)
    panel.plot_theory("targets chosen uniformly", degrees, geometric_pmf)
    return claims


EXPERIMENT = Experiment(
    "Views of every size: the four regions (Fig. 2)",
    "Each creator draws its own h from a density h^−β. The paper predicts γ = 1 + 1/(2−β) in "
    "region a, 1 + 1/α in b, 1 + 1/(1+α−β) in c, and an exponential distribution in d. The points "
    "are our choice, one well inside each region.",
    run_experiment,
)
