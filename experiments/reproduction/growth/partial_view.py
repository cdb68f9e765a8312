"""Eqs. 9 and 10: target probabilities with a constant h."""

from functools import partial

import numpy as np

from rankgrowth.experiments.formulas import approximate_link_probability, link_probability
from rankgrowth.experiments.reproduction.charts import Chart
from rankgrowth.experiments.reproduction.claims import (
    APPROXIMATION_TOLERANCE,
    Claim,
    DiscrepancyCause,
    expect_close,
)
from rankgrowth.experiments.reproduction.context import Experiment, ExperimentContext
from rankgrowth.experiments.reproduction.log_histogram import (
    LogHistogram,
    interpolate_pmf,
    make_rank_grid,
)
from rankgrowth.plots.degrees import compute_bin_edges
from rankgrowth.utils.array_types import Floats

_ALPHAS = (0.75, 1.6)
_H_VALUES = (0.1, 0.01, 0.001)
_EQUATION_10_H = 0.01
_CORNER_CAUSE = DiscrepancyCause(
    "Eq. 10 puts a corner where Eq. 9 bends gradually. A node of rank 1/h has a better node in "
    "view 63% of the time, so its chance is already well below the best node's. The simulation "
    "follows Eq. 9, and the two asymptotes do meet at 1/h.",
    low=0.65,
    high=1,
)


def run_experiment(context: ExperimentContext) -> tuple[Chart, list[Claim]]:
    chart, exact_claims, approximate_claims = Chart(), [], []
    t, sample_count = context.n, context.select_by_mode(10**7, 5 * 10**5)
    bin_edges, ranks = compute_bin_edges(1, t // 2), make_rank_grid(t // 2)
    for alpha in _ALPHAS:
        panel = chart.add_panel(f"α = {alpha}, t = {t:,}", "global rank R", "edge probability")
        for h in _H_VALUES:
            histogram = context.sample_ranks(t, sample_count, bin_edges, alpha=alpha, h=h)
            exact = interpolate_pmf(partial(link_probability, t, alpha, h), t // 2)
            approximate = approximate_link_probability(t, alpha, h)
            panel.plot_points(f"h = {h}", *histogram.compute_rates())
            panel.plot_theory("Eq. 9, exact", ranks, exact[ranks - 1], "-")
            panel.plot_theory("Eq. 10", ranks, approximate[ranks - 1], ":")
            statement = f"Eq. 9 at α = {alpha}, h = {h}"
            exact_claims.append(histogram.run_chi_square_test(statement, exact))
            if h == _EQUATION_10_H:
                approximate_claims += _evaluate_equation_10(histogram, approximate, alpha, h)
    return chart, exact_claims + approximate_claims


def _evaluate_equation_10(
    histogram: LogHistogram, expected: Floats, alpha: float, h: float
) -> list[Claim]:
    plateau, tail = histogram.select_bins(1, 0.1 / h), histogram.select_bins(30 / h, np.inf)
    plateau_ratio = plateau.compute_ratio(expected)
    corner_ratio = histogram.select_bins(0.7 / h, 1 / h).compute_ratio(expected)
    tail_ratio = tail.compute_ratio(expected)
    # Raising the tail of Eq. 10 by a factor moves its corner by that factor to the power 1/alpha.
    tail_scale = tail_ratio.divide_by(plateau_ratio)
    width = tail_scale.multiply_by(tail_scale.value ** (1 / alpha - 1) / h)
    width = width._replace(stderr=width.stderr / alpha)
    ratio_range = expect_close(1, APPROXIMATION_TOLERANCE)
    width_range = expect_close(1 / h, APPROXIMATION_TOLERANCE)
    prefix = f"Eq. 10 at α = {alpha}, h = {h}:"
    ratio_prefix = f"{prefix} simulation over formula,"
    return [
        Claim(f"{prefix} the tail's exponent is α", expect_close(alpha), tail.fit_decay_exponent()),
        Claim(f"{prefix} plateau and tail meet at rank 1/h", width_range, width),
        Claim(f"{ratio_prefix} on the plateau", ratio_range, plateau_ratio),
        Claim(f"{ratio_prefix} at its edge", ratio_range, corner_ratio, _CORNER_CAUSE),
        Claim(f"{ratio_prefix} in the tail", ratio_range, tail_ratio),
    ]


EXPERIMENT = Experiment(
    "The probability of an edge under a partial view (Eqs. 9 and 10)",
    "Creators see each of t nodes with probability h and make one edge. Eq. 9 is divided by "
    "1 − (1−h)^t, since a creator always sees someone. The plateau is measured on ranks up to "
    "0.1/h, its edge from 0.7/h to 1/h, and the tail from 30/h.",
    run_experiment,
)
