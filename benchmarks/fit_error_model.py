"""Fit the coefficients of estimators/ranks/error_model.py, and cross-validate them by network.

Delete CACHE/records after any change to the sampler, the weights, the smoothing or the diagnostics.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from pprint import pprint

import numpy as np
from crawl_corpus import SYNTHETIC_NETWORKS
from crawl_records import Record, get_network_name, load_records
from scipy import optimize

from rankgrowth.estimators.ranking import Ranking
from rankgrowth.estimators.ranks.error_model import (
    ERROR_MODEL,
    ErrorModel,
    ErrorScales,
)

LEVEL = 0.95
# The limit on each group's smoothed miss rate. The average over the groups is then below 1 - LEVEL.
MAX_MISS_RATE = 0.08
# The limit on a group's half-width, as a multiple of its mean error: for blind crawls of a real
# network, and for other groups. It is 2.5 if errors are normal.
MAX_WIDTH_RATIOS = 3, 4.5
# Weights in the objective, for ranks, size and mean. The penalties apply to a squared excess.
QUANTITY_WEIGHTS = np.array([1, 0.4, 0.4])
WIDTH_COST, WIDTH_PENALTY, MISS_PENALTY = 0.3, 20, 800
# The weight of a crawl of a synthetic network, relative to one of a real network.
SYNTHETIC_WEIGHT = 0.4
RIDGE = 3e-3
POINT_COUNT = 12
DIFF_STEP = 1e-5
CURVE_ARRAYS = [
    "above", "counted", "estimated", "variance", "unseen_weight", "lower_bound", "upper_bound",
]  # fmt: skip
COLUMNS = [
    "Network", "Nodes", "Crawls", "Log error", "Rank coverage", "Size coverage", "Mean coverage",
    "Bounded", "Half-width",
]  # fmt: skip
CURVE_SCALARS = ["mean", "mean_error", "mean_deviation", "representative"]


class Corpus:
    """Records as arrays with a column per crawl. Row 0 of a curve is the size, the rest ranks.

    A group is the crawls of one network in one setting.
    """

    def __init__(self, records: list[Record]) -> None:
        self.networks = np.array([record.network for record in records])
        _, self.groups = np.unique([f"{r.network} {r.setting}" for r in records], return_inverse=1)
        self.diagnostics = {
            name: np.array([record.diagnostics[name] for record in records], float)
            for name in records[0].diagnostics
        }
        columns = []
        for record in records:
            points = ((np.arange(POINT_COUNT) + 0.5) * len(record.values) / POINT_COUNT).astype(int)
            rows = record.curve.values.searchsorted(record.values[points], "right") - 1
            arrays = [getattr(record.curve, name)[[0, *rows.clip(0)]] for name in CURVE_ARRAYS]
            columns.append([*arrays, np.append(record.true_size, record.true_ranks[points])])
        *arrays, self.true_ranks = np.transpose(columns, (1, 2, 0)).copy()
        scalars = {x: np.array([getattr(r.curve, x) for r in records]) for x in CURVE_SCALARS}
        self.curve = replace(
            records[0].curve, **dict(zip(CURVE_ARRAYS, arrays, strict=True)), **scalars
        )
        self.true_mean = np.array([record.true_mean for record in records])
        is_real = ~np.isin(self.networks, list(SYNTHETIC_NETWORKS))
        is_blind = np.array([record.setting == "blind" for record in records])
        self.max_width_ratios = np.where(is_real & is_blind, *MAX_WIDTH_RATIOS)
        self.weights = np.where(is_real, 1, SYNTHETIC_WEIGHT)

    def average_by_group(self, values: np.ndarray) -> np.ndarray:
        """Replace each value in the rows of `values` by the mean of its group."""
        sums = np.array([np.bincount(self.groups, row) for row in values])
        return (sums / np.bincount(self.groups))[:, self.groups]

    def compute_log_errors(self, counts: np.ndarray) -> np.ndarray:
        """Return log(rank / true rank), if `counts` are the numbers of nodes above."""
        counts = np.clip(counts, self.curve.lower_bound, self.curve.upper_bound)
        return np.log(np.minimum(1 + counts, counts[0]) / self.true_ranks)


def minimize_loss(
    corpus: Corpus, weights: np.ndarray, terms: list[str], scale_count: int,
    compute_metrics: Callable, costs: np.ndarray, penalties: np.ndarray,
) -> tuple[dict[str, float], list[float]]:  # fmt: skip
    """Fit a predictor on `terms`, and positive scale factors. Return both.

    `compute_metrics(diagnostics, scales)` reads `diagnostics["predictor"]`, and returns a row per
    metric and a column per crawl. A group's loss is `costs @ means + penalties @ max(means, 0)**2`.
    A crawl's metrics depend only on its own predictor, so one finite difference gives the gradient
    in all coefficients.
    """
    weights = weights / weights.sum()
    design = np.column_stack([corpus.diagnostics[name] for name in terms])
    gram_matrix = design.T @ (design * weights[:, None])
    whitening = np.linalg.inv(np.linalg.cholesky(gram_matrix)).T
    ridge = RIDGE * (np.diag(gram_matrix) - (weights @ design) ** 2)

    def evaluate_metrics(predictor: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
        return compute_metrics(corpus.diagnostics | {"predictor": predictor}, np.exp(log_scales))

    def compute_objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients, log_scales = whitening @ parameters[: len(terms)], parameters[len(terms) :]
        predictor = design @ coefficients
        metrics = evaluate_metrics(predictor, log_scales)
        excess = np.maximum(corpus.average_by_group(metrics), 0)
        slopes = (costs[:, None] + 2 * penalties[:, None] * excess) * weights
        changes = [
            (slopes * (evaluate_metrics(predictor + step[0], log_scales + step[1:]) - metrics))
            for step in DIFF_STEP * np.eye(1 + scale_count)
        ]
        derivatives = np.sum(changes, axis=1) / DIFF_STEP
        gradient = (derivatives[0] @ design + 2 * ridge * coefficients) @ whitening
        loss = (costs @ metrics + penalties @ excess**2) @ weights + ridge @ coefficients**2
        return loss, np.append(gradient, derivatives[1:].sum(axis=1))

    # The first term is the intercept. Its initial value makes the prediction small.
    start = -2 * np.eye(len(terms) + scale_count)[0]
    bounds = [(-9, 9)] * len(terms) + [(-4, 2)] * scale_count
    result = optimize.minimize(compute_objective, start, jac=True, bounds=bounds, tol=1e-7)
    coefficients = np.round(whitening @ result.x[: len(terms)], 2).tolist()
    scales = np.exp(result.x[len(terms) :]).round(2).tolist()
    return dict(zip(terms, coefficients, strict=True)), scales


def fit_model(corpus: Corpus, excluded_network: str | None = None) -> ErrorModel:
    """Fit the bias by least absolute log error, and then the narrowest intervals that cover."""
    weights, curve = corpus.weights * (corpus.networks != excluded_network), corpus.curve
    fitted_term = {"predictor": 1}

    def compute_errors(bias: np.ndarray) -> np.ndarray:
        return corpus.compute_log_errors(curve.above * np.exp(bias))

    def average_by_quantity(ranks: np.ndarray, means: np.ndarray) -> np.ndarray:
        return np.array([ranks[1:].mean(axis=0), ranks[0], means])

    def compute_absolute_errors(bias: np.ndarray) -> np.ndarray:
        return np.hypot(compute_errors(bias), 0.01).mean(axis=0, keepdims=True)

    def compute_relative_errors(diagnostics: dict, _scales: np.ndarray) -> np.ndarray:
        bias = ERROR_MODEL._replace(bias=fitted_term).predict_error(diagnostics).bias
        return compute_absolute_errors(bias) / baseline

    baseline = corpus.average_by_group(compute_absolute_errors(0))
    bias_coefficients, _ = minimize_loss(
        corpus, weights * corpus.diagnostics["corrects_bias"], list(ERROR_MODEL.bias), 0,
        compute_relative_errors, np.ones(1), np.zeros(1),
    )  # fmt: skip
    bias = ERROR_MODEL._replace(bias=bias_coefficients).predict_error(corpus.diagnostics).bias
    errors, mean_errors = compute_errors(bias), np.log(curve.mean / corpus.true_mean)
    absolute_errors = average_by_quantity(np.abs(errors), np.abs(mean_errors))
    max_widths = corpus.max_width_ratios * corpus.average_by_group(absolute_errors) + 0.01

    def compute_interval_metrics(diagnostics: dict, scales: np.ndarray) -> np.ndarray:
        """Return the log widths and the smoothed miss rates, each minus its limit."""
        model = ErrorModel(bias_coefficients, fitted_term, ErrorScales(*scales))
        widened = curve.apply_mixing_error(model.predict_error(diagnostics))
        low, high = map(corpus.compute_log_errors, widened.compute_limits(LEVEL))
        margin = 2.08 * widened.mean_error / curve.mean
        widths = average_by_quantity(np.log((high - low) / 2 + 0.01), np.log(margin + 0.01))
        distances = errors / (np.where(errors > 0, errors - low, high - errors).clip(0) + 1e-3)
        misses = average_by_quantity(*map(smooth_miss, (distances, mean_errors / (margin + 1e-3))))
        is_open = ~curve.representative
        return np.vstack([
            np.where(is_open, 0, widths - np.log(max_widths)),
            np.where(is_open, 0, misses) - MAX_MISS_RATE,
        ])  # fmt: skip

    deviation_coefficients, scales = minimize_loss(
        corpus, weights, list(ERROR_MODEL.deviation), len(ErrorScales._fields),
        compute_interval_metrics, np.kron([WIDTH_COST, 0], QUANTITY_WEIGHTS),
        np.kron([WIDTH_PENALTY, MISS_PENALTY], QUANTITY_WEIGHTS),
    )  # fmt: skip
    return ErrorModel(bias_coefficients, deviation_coefficients, ErrorScales(*scales))


def smooth_miss(distances: np.ndarray) -> np.ndarray:
    """Approximate `abs(distances) > 1` by a differentiable function."""
    return 1 - 1 / (1 + np.square(np.square(np.square(distances))))


def score_record(record: Record, model: ErrorModel) -> list[float]:
    """Return the log error, three coverages, whether the crawl is bounded, and the half-width."""
    curve = record.curve.apply_mixing_error(model.predict_error(record.diagnostics))
    ranking, truth = Ranking("value", curve, record.values, ""), record.true_ranks
    low, high = ranking.interval(record.values)
    size_low, size_high = (limits[0] for limits in curve.compute_band(LEVEL))
    mean_low, mean_high = ranking.mean_interval()
    return [
        np.abs(np.log(ranking.rank(record.values) / truth)).mean(),
        ((low <= truth) & (truth <= high)).mean(),
        size_low <= record.true_size <= size_high,
        mean_low <= record.true_mean <= mean_high,
        curve.bounded,
        np.median(np.log(high / low)) / 2,
    ]


def print_scores(records: list[Record], models: dict[str, ErrorModel]) -> None:
    """Print a table per setting. `models` has the model to use for each network."""
    for setting in dict.fromkeys(record.setting for record in records):
        print(f"\n## {setting}\n\n| {' | '.join(COLUMNS)} |\n|---" + "|--:" * 8 + "|")
        for network, model in models.items():
            if group := [r for r in records if (r.network, r.setting) == (network, setting)]:
                scores = np.array([score_record(record, model) for record in group])
                error, *fractions, _ = scores.mean(axis=0)
                fields = [network, f"{group[0].true_size:,}", str(len(group)), f"{error:.3f}"]
                fields += [*(f"{x:.0%}" for x in fractions), f"{np.median(scores[:, -1]):.2f}"]
                print(f"| {' | '.join(fields)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, nargs="+", metavar="FILE", help="real networks")
    parser.add_argument("--cache", type=Path, required=True, help="a directory for the crawls")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--validate", action="store_true", help="leave out each real network")
    action.add_argument("--test", action="store_true", help="score the shipped coefficients")
    options = parser.parse_args()
    networks = options.real if options.test else [*options.real, *SYNTHETIC_NETWORKS]
    records = [record for network in networks for record in load_records(network, options.cache)]
    corpus = Corpus([record for record in records if record.diagnostics])
    names = map(get_network_name, options.real)
    if options.test:
        print_scores(records, dict.fromkeys(names, ERROR_MODEL))
    elif options.validate:
        print_scores(records, {name: fit_model(corpus, name) for name in names})
    else:
        pprint(fit_model(corpus)._asdict(), sort_dicts=False)


if __name__ == "__main__":
    main()
