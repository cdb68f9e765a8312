"""The error model's formulas and diagnostics, against exact values and plain references."""

import math
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest
from crawled_graphs import get_graph
from scipy import stats

import rankgrowth as rg
from rankgrowth.estimators.methods import METHODS
from rankgrowth.estimators.ranks.error_model import ErrorModel, ErrorScales, MixingError
from rankgrowth.estimators.ranks.rank_curve import RankCurve

MODEL = ErrorModel({"intercept": 1, "gap": -2}, {"gap": 4}, ErrorScales(truncation=3))
DIAGNOSTICS = {"intercept": 1, "gap": 0.5, "truncation": 0.1, "correction": 0.8}


def create_curve():
    """Return a curve of 10 counted and 89 estimated nodes, with a relative error of 0.1."""
    counts = np.array([1.0, 1.0])
    return RankCurve(
        values=np.array([-1, 0]), above=99 * counts, counted=10 * counts, estimated=89 * counts,
        variance=8.9**2 * counts, unseen_weight=0 * counts, lower_bound=10 * counts,
        upper_bound=np.inf * counts, mean=5, mean_error=0.15, mean_deviation=2, representative=True,
    )  # fmt: skip


def run_crawl(graph_name, method="auto", **options):
    sampler = rg.Crawl(get_graph(graph_name), rng=1, method=method, **options).run(400).sampler
    sample = METHODS[method].compute_estimates(sampler).sample
    return SimpleNamespace(cache=sampler.cache, sample=sample)


@pytest.mark.parametrize("corrects_bias", [False, True])
def test_prediction_follows_formula(corrects_bias):
    error = MODEL.predict_error(DIAGNOSTICS | {"corrects_bias": corrects_bias})
    assert error.bias == pytest.approx(corrects_bias * 0.8 * math.log(1 + math.log(2)))
    mixing_deviation = 0.8 * math.log(1 + math.log(1 + math.exp(2)))
    assert error.deviation == pytest.approx(math.hypot(mixing_deviation, 0.3))


def test_sample_without_diagnostics_has_no_mixing_error():
    assert MODEL.predict_error({}) == MixingError(0, 0, ErrorScales())


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_limits_combine_sampling_error_and_deviation(level):
    scales = ErrorScales(1.5, 1.25, sampling_mean=2, lower=0.25, size=3, mean=0.5)
    curve = create_curve().apply_mixing_error(MixingError(0.2, 0.4, scales))
    t, rank = stats.t.ppf((1 + level) / 2, 19), 1 + 99 * math.exp(0.2)
    down, up = (math.log((11 + 89 * math.exp(sign * t * 0.1)) / 100) for sign in (-1, 1))
    low, high = curve.compute_limits(level)
    assert curve.above == pytest.approx(rank - 1)
    assert low + 1 == pytest.approx(rank / math.exp(math.hypot(1.5 * down, t * 0.1)), rel=0.02)
    expected = [rank * math.exp(math.hypot(1.25 * up, t * deviation)) for deviation in (1.2, 0.4)]
    assert high + 1 == pytest.approx(expected, rel=0.02)
    assert curve.mean_error == pytest.approx(0.5)


def test_diagnostics_match_reference():
    crawl = run_crawl("uneven communities")
    cache, sample = crawl.cache, crawl.sample
    path = sample.draws[0].nodes.tolist()
    near_hubs = {*sample.counted, *(x for hub in sample.counted for x in cache.adjacency[hub])}
    contacts = [np.mean([x in near_hubs for x in cache.adjacency[node]]) for node in path]
    excursions = [len(list(run)) for has_contact, run in groupby(contacts, bool) if not has_contact]
    seen, discoveries = set(cache.starts), []
    for neighbours in cache.adjacency.values():
        discoveries.append(len(set(neighbours.tolist()) - seen))
        seen.update(neighbours.tolist())
    late = discoveries[200:]
    degrees = [len(cache.adjacency[node]) for node in path]
    expected = {
        "excursions": math.log(math.hypot(1, *excursions) / len(path)),
        "revisit_rate": 1 - len(set(path)) / len(path),
        "degree_repeats": np.mean([a == b > 5 for a, b in zip(degrees, degrees[2:], strict=False)]),
        "discovery_rate": math.log(sum(late) / len(seen) + 0.01),
        "discovery_bursts": math.log(math.hypot(1, *late) / (1 + sum(late))),
        "correction": 1.01 - (400 / len(seen)) ** 2,
    }
    assert sample.contacts == pytest.approx(contacts)
    assert {name: sample.diagnostics[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, True), ({"random_node": True}, False), ({"method": "reweighted"}, False)],
)
def test_only_blind_auto_crawls_are_bias_corrected(options, expected):
    assert run_crawl("hubs", **options).sample.diagnostics["corrects_bias"] == expected


def test_known_size_reveals_slow_mixing():
    graphs = {name: get_graph(name) for name in ("hubs", "remote communities")}
    fast, slow = (
        rg.estimate(graph, queries=300, size=graph.n_nodes, rng=1)._estimates.sample.diagnostics
        for graph in graphs.values()
    )
    assert fast["size_shortfall"] < 0.2 < 0.7 < slow["size_shortfall"]
