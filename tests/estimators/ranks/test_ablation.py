"""Ablation tests: disabling any component of `auto` worsens a metric on some graph."""

from functools import cache

import numpy as np
import pytest
from crawled_graphs import get_graph

import rankgrowth as rg
from rankgrowth.estimators.crawling import hub_set, hubs_first
from rankgrowth.estimators.ranks import calibrated_weights, parametric_smoothing
from rankgrowth.estimators.ranks.error_model import ERROR_MODEL
from rankgrowth.estimators.result import Estimate
from rankgrowth.experiments.accuracy import measure_accuracy, pool_accuracies

SEEDS = range(16)


def run_crawls(graph_name):
    crawls = [rg.Crawl(get_graph(graph_name), rng=seed) for seed in SEEDS]
    return [(crawl, crawl.run(600)) for crawl in crawls]


def score_crawls(graph_name, runs):
    histogram = get_graph(graph_name).degree_histogram()
    return pool_accuracies([measure_accuracy(Estimate(*run), histogram) for run in runs])


get_baseline_crawls = cache(run_crawls)


@cache
def get_baseline_scores(graph_name):
    return score_crawls(graph_name, get_baseline_crawls(graph_name))


def compute_zero_overlaps(_cache, path, *_, **__):
    return np.zeros(len(path))


LARGE, REMOTE = "large communities", "remote communities"


def assert_worse(ablated, graph_name, metric, min_ratio):
    """Assert that an error or width rises, or a coverage falls, by more than `min_ratio`."""
    ratio = getattr(ablated, metric) / getattr(get_baseline_scores(graph_name), metric)
    assert (1 / ratio if "coverage" in metric else ratio) > min_ratio


@pytest.mark.parametrize(
    ("module", "name", "ablated_value", "graph_name", "metric", "min_ratio"),
    [
        (hub_set, "_MIN_HUB_YIELD_RATIO", np.inf, "hubs", "log_error", 1.5),
        (hub_set, "_MIN_HUB_YIELD_RATIO", 0, LARGE, "log_error", 1.1),
        (hub_set, "_MIN_EXPLORED_NODES", 1, LARGE, "log_error", 1.1),
        (hubs_first, "_MIN_HUB_SET_SIZE", 1, REMOTE, "size_error", 1.1),
        (hubs_first, "_MAX_EXCURSION_FRACTION", np.inf, LARGE, "log_error", 1.2),
    ],
)
def test_sampler_ablation_worsens_metric(
    monkeypatch, module, name, ablated_value, graph_name, metric, min_ratio
):
    get_baseline_scores(graph_name)
    monkeypatch.setattr(module, name, ablated_value)
    assert_worse(score_crawls(graph_name, run_crawls(graph_name)), graph_name, metric, min_ratio)


@pytest.mark.parametrize(
    ("module", "name", "ablated_value", "graph_name", "metric", "min_ratio"),
    [
        (calibrated_weights, "_RIDGE", 1e9, "hubs", "size_error", 1.5),
        (calibrated_weights, "_RIDGE", 0, "hubs", "size_error", 1.2),
        (calibrated_weights, "_MAX_GROUPS", 1, "bipartite", "log_error", 1.1),
        (calibrated_weights, "_WINDOW", 1, "bipartite", "half_width", 1.05),
        (calibrated_weights, "compute_overlaps", compute_zero_overlaps, LARGE, "size_error", 2),
        (parametric_smoothing, "_MIN_KNOTS", np.inf, "hubs", "log_error", 1.3),
        (parametric_smoothing, "_MIN_KNOTS", np.inf, "hubs", "half_width", 1.2),
        (parametric_smoothing, "_PSEUDOCOUNT", 0, "small communities", "log_error", 1.05),
    ],
)
def test_estimator_ablation_worsens_metric(
    monkeypatch, module, name, ablated_value, graph_name, metric, min_ratio
):
    get_baseline_scores(graph_name)
    monkeypatch.setattr(module, name, ablated_value)
    assert_worse(
        score_crawls(graph_name, get_baseline_crawls(graph_name)), graph_name, metric, min_ratio
    )


@pytest.mark.parametrize(
    ("predictor", "graph_name", "metric", "min_ratio"),
    [
        ("bias", REMOTE, "log_error", 1.1),
        ("deviation", REMOTE, "coverage", 1.1),
        ("deviation", REMOTE, "size_coverage", 1.1),
        ("deviation", REMOTE, "mean_coverage", 1.1),
    ],
)
def test_error_model_ablation_worsens_metric(monkeypatch, predictor, graph_name, metric, min_ratio):
    get_baseline_scores(graph_name)
    monkeypatch.setitem(getattr(ERROR_MODEL, predictor), "intercept", -99)
    assert_worse(
        score_crawls(graph_name, get_baseline_crawls(graph_name)), graph_name, metric, min_ratio
    )
