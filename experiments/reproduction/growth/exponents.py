"""Fig. 1 and its inset: the degree exponent under five rankings."""

import numpy as np

from rankgrowth.experiments.formulas import expected_links
from rankgrowth.experiments.reproduction.charts import DEGREE_AXIS_LABELS, Chart
from rankgrowth.experiments.reproduction.claims import Claim, DiscrepancyCause, expect_close
from rankgrowth.experiments.reproduction.context import (
    OUT_DEGREE,
    Ensemble,
    Experiment,
    ExperimentContext,
)
from rankgrowth.growth.rules.exponent import predicted_exponent

_ALPHAS = (0.3, 0.4, 0.5, 0.75, 1, 1.5, 2)
_PLOTTED_ALPHAS = (0.3, 0.5, 0.75, 1)
_RANKINGS = {
    "age": {"rank_by": "age"},
    "degree": {"rank_by": "degree"},
    "uniform fitness": {"rank_by": "fitness", "fitness": "uniform"},
    "exponential fitness": {"rank_by": "fitness", "fitness": "exponential"},
    "power-law fitness": {"rank_by": "fitness", "fitness": "pareto"},
}
_SHORT_TAIL_CAUSE = DiscrepancyCause(
    "Eq. 4 is a limit for large n. With α below 0.5 the tail spans little more than a decade, "
    "and has not reached its final slope where the fit starts. The last rows test this: Eq. 2 at "
    "the same n, with Poisson scatter and no network, is fitted the same way.",
    low=0.8,
    high=1,
)


def run_experiment(context: ExperimentContext) -> tuple[Chart, list[Claim]]:
    chart, claims = Chart(), []
    tail_panel = chart.add_panel(
        "Ranked by degree, each curve 100 times below the last", *DEGREE_AXIS_LABELS
    )
    gamma_panel = chart.add_panel(
        f"Five rankings, {context.n:,} nodes", "rank exponent α", "fitted γ", log=""
    )
    alphas = np.linspace(0.27, 2.1, 100)
    gamma_panel.plot_theory("Eq. 4: γ = 1 + 1/α", alphas, 1 + 1 / alphas)
    results = {
        (name, alpha): context.grow_ensemble(alpha=alpha, **ranking)
        for alpha in _ALPHAS
        for name, ranking in _RANKINGS.items()
    }
    for name in _RANKINGS:
        gamma_panel.plot_means(name, _ALPHAS, [results[name, alpha].gamma for alpha in _ALPHAS])
    for index, alpha in enumerate(reversed(_PLOTTED_ALPHAS)):
        pooled = results["degree", alpha].pooled_counts
        tail_panel.plot_distribution(f"α = {alpha}", pooled, predicted_exponent(alpha), 0.01**index)
    for (name, alpha), ensemble in results.items():
        acceptance = expect_close(predicted_exponent(alpha))
        cause = _SHORT_TAIL_CAUSE if alpha < 0.5 else None
        statement = f"Eq. 4: γ at α = {alpha}, by {name}"
        claims.append(Claim(statement, acceptance, ensemble.gamma, cause))
    for alpha in _ALPHAS[:2]:
        means = expected_links(context.n, alpha, OUT_DEGREE)
        samples = (context.rng.poisson(means) for _ in range(context.replicate_count))
        theory = Ensemble(list(map(np.bincount, samples)))
        statement = f"γ at α = {alpha}, by age, against the same fit to Eq. 2 at this n"
        measured = results["age", alpha].gamma
        claims.append(Claim(statement, expect_close(theory.gamma.value), measured))
    return chart, claims


EXPERIMENT = Experiment(
    "The exponent is 1 + 1/α under any ranking (Fig. 1)",
    "Each exponent is the mean of maximum-likelihood fits to the in-degrees of independent "
    "networks. Only the order of the fitnesses matters, so the three fitness laws are one model, "
    "run here with different seeds.",
    run_experiment,
)
