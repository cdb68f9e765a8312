"""Eq. 11: target probabilities with a random h, exactly and for large t."""

from functools import partial

from rankgrowth.experiments.formulas import mixed_link_probability
from rankgrowth.experiments.reproduction.charts import Chart
from rankgrowth.experiments.reproduction.claims import (
    EXPONENT_TOLERANCE,
    Claim,
    DiscrepancyCause,
    expect_close,
    expect_within,
)
from rankgrowth.experiments.reproduction.context import Experiment, ExperimentContext
from rankgrowth.experiments.reproduction.growth.regions import REGION_POINTS
from rankgrowth.experiments.reproduction.log_histogram import interpolate_pmf, make_rank_grid
from rankgrowth.growth.rules.exponent import predicted_exponent
from rankgrowth.plots.degrees import compute_bin_edges

_LARGE_T = 2 * 10**9
_AXIS_LABELS = ("global rank R", "edge probability")
_FINITE_SIZE_CAUSE = DiscrepancyCause(
    "For α below 1, the total weight of a view of s nodes is s^(1−α)/(1−α) less a constant that "
    "the paper drops. In region c the views that matter hold about t/R nodes, so that is an error "
    "of order (R/t)^0.2: about a tenth, even here. It flattens the slope.",
    low=0.85,
    high=1,
)


def run_experiment(context: ExperimentContext) -> tuple[Chart, list[Claim]]:
    chart, exact_claims, asymptotic_claims = Chart(), [], []
    t = context.select_by_mode(10**5, 10**4)
    sample_count = context.select_by_mode(2 * 10**6, 4 * 10**4)
    panel = chart.add_panel(f"t = {t:,}", *_AXIS_LABELS)
    bin_edges, ranks = compute_bin_edges(1, t // 2), make_rank_grid(t // 2)
    for region, (alpha, beta) in REGION_POINTS.items():
        histogram = context.sample_ranks(t, sample_count, bin_edges, alpha=alpha, beta=beta)
        exact = interpolate_pmf(partial(mixed_link_probability, t, alpha, beta), t // 2)
        panel.plot_points(f"region {region}", *histogram.compute_rates())
        panel.plot_theory("Eq. 11, exact", ranks, exact[ranks - 1], "-")
        exact_claims.append(histogram.run_chi_square_test(f"Eq. 11 in region {region}", exact))

    panel = chart.add_panel(f"t = {_LARGE_T:,}", *_AXIS_LABELS)
    bin_edges = compute_bin_edges(1, _LARGE_T // 2)
    sample_count = context.select_by_mode(5 * 10**7, 2 * 10**6)
    for region, (alpha, beta) in REGION_POINTS.items():
        histogram = context.sample_ranks(_LARGE_T, sample_count, bin_edges, alpha=alpha, beta=beta)
        middle = histogram.select_bins(_LARGE_T ** (1 / 3), _LARGE_T ** (2 / 3))
        exponent = 1 / (predicted_exponent(alpha, beta) - 1)
        panel.plot_points(f"region {region}", *histogram.compute_rates())
        centres, rates, _ = middle.compute_rates()
        panel.plot_theory(
            "predicted slope", centres, rates[-1] * (centres / centres[-1]) ** -exponent
        )
        statement = f"Region {region}: the chance falls as R^−a with a = 1/(γ−1), for vast t"
        acceptance = expect_close(exponent) if exponent else expect_within(0, EXPONENT_TOLERANCE)
        cause = _FINITE_SIZE_CAUSE if region == "c" else None
        asymptotic_claims.append(Claim(statement, acceptance, middle.fit_decay_exponent(), cause))
    return chart, exact_claims + asymptotic_claims


EXPERIMENT = Experiment(
    "The probability of an edge under views of every size (Eqs. 11 and 12)",
    "The four regions' exponents come from the way this chance falls with rank. A creator's pick "
    "does not depend on the graph, so it can be drawn for a network too large to build, where "
    "the limit is near. The slope is fitted between ranks t^(1/3) and t^(2/3), clear of both ends.",
    run_experiment,
)
