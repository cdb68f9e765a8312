"""Estimates and output of `infer` on graphs whose rule is known."""

import json
import math
import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from paths import SHARED_DATA
from reference_likelihood import compute_batch_log_ratio, find_batches

import rankgrowth as rg
from rankgrowth.growth.rules.rule import Rule

CANDIDATE_RULES = ["uniform", "preferential", "age", "degree"]


def grow_shuffled_graph(n, m, rule, seed=1):
    """Return only the edges and times of a grown graph, with shuffled node numbers and rows."""
    rng = np.random.default_rng(seed)
    edges = rng.permutation(rg.grow(n, m=m, rule=rule, rng=seed).edges())
    return rg.Graph(rng.permutation(n)[edges], n, times=edges[:, 0])


def is_covered(fit, **expected):
    return all(
        fit.interval(k, 0.99)[0] <= v <= fit.interval(k, 0.99)[1] for k, v in expected.items()
    )


@pytest.fixture(scope="module")
def degree_result():
    return rg.infer(grow_shuffled_graph(2500, 2, rg.ByRank("degree", alpha=0.9)), rng=1)


def test_true_rule_is_best_and_mixture_reduces_to_it(degree_result):
    best = degree_result.best
    assert (best.name, best.rule.full_view, len(degree_result)) == ("degree", True, 10)
    assert is_covered(best, alpha=0.9, h=1)
    assert degree_result["mixture"].rule == best.rule
    assert degree_result["youth"].rule.alpha == 0
    assert degree_result.told_apart("degree", "age")
    assert degree_result.table.index[0] == "degree"
    assert degree_result.table.loc["degree", "alpha"] == best.rule.alpha


@pytest.mark.parametrize(
    ("ranking", "m", "expected"),
    [
        ("degree", 10, {"alpha": 1.6, "h": 1}),  # a random order would give h near 0.4
        ("degree", 10, {"alpha": 1.6, "h": 0.1}),  # without saturation, preferential is best
        ("age", 4, {"alpha": 1.4, "h": 0.05}),  # without twins, h is 13% low
        ("age", 3, {"alpha": 1.6, "beta": 1.1}),
        ("age", 2, {"alpha": 1.6, "h": 1}),  # degree is best if the first two nodes tie
    ],
    ids=str,
)
def test_multi_edge_batches_give_unbiased_estimates(ranking, m, expected):
    graph = grow_shuffled_graph(30_000 // m, m, rg.ByRank(ranking, **expected))
    fit = rg.infer(graph, {"preferential", "degree", ranking}, rng=1).best
    assert fit.name == ranking
    assert is_covered(fit, **expected)
    assert fit.parameters == pytest.approx({k: v for k, v in expected.items() if v != 1}, rel=0.08)


@pytest.mark.parametrize("offset", [1, 4])
def test_preferential_rule_is_selected_over_rank_rules(offset):
    fit = rg.infer(
        grow_shuffled_graph(6000, 3, rg.Preferential(1, offset)), CANDIDATE_RULES, rng=1
    ).best
    assert fit.name == "preferential"
    assert is_covered(fit, power=1, offset=offset)


def test_uniform_graph_has_zero_gain():
    result = rg.infer(
        grow_shuffled_graph(1500, 2, rg.Uniform()), [*CANDIDATE_RULES, "closure"], rng=1
    )
    assert (result.best.name, result.best.gain) == ("uniform", 0)
    assert result.table["gain"].abs().max() < 0.01
    assert "No rule" in result.verdict


def test_interval_covers_true_window():
    graph = grow_shuffled_graph(3000, 2, rg.ByRank("recent", alpha=0.8, window=100))
    fit = rg.infer(graph, "recent", fixed="h", rng=1).best
    assert is_covered(fit, window=100, alpha=0.8)
    assert 50 < fit.interval("window")[0] < fit.interval("window")[1] < 200


def test_mixture_weights_are_unbiased_by_unknown_edge_order():
    graph = grow_shuffled_graph(2500, 5, rg.Mixture({rg.Preferential(): 0.3, rg.Closure(): 0.7}))
    start = rg.Mixture({rg.Preferential(): 1, rg.Closure(): 1})
    fit = rg.infer(graph, start, fixed="offset", rng=1).best
    assert is_covered(fit, **{"closure.share": 0.7, "preferential.power": 1})
    assert fit.trained.shares[rg.Closure()] == pytest.approx(0.7, abs=0.02)


def test_unknown_edge_order_adds_no_mixture_component():
    recent = rg.ByRank("recent", alpha=0.9, h=0.05, window=2000)
    graph = rg.grow(6000, m=4, rule=rg.Mixture({recent: 0.6, rg.Closure(): 0.4}), rng=1)
    result = rg.infer(graph, "mixture", rng=1)
    assert len(result.best.rule.parts) == len(result.best.trained.parts) == 2
    assert is_covered(
        result.best, **{"closure.share": 0.4, "recent.h": 0.05, "recent.window": 2000}
    )


def test_beta_fit_finds_global_optimum():
    graph = rg.grow(10_000, m=1, rank_by="age", alpha=1.6, beta=1.1, rng=1)
    assert is_covered(rg.infer(graph, "age", rng=1).best, alpha=1.6, beta=1.1)


def test_mixture_search_selects_component_without_individual_gain():
    rule = rg.Mixture({rg.ByRank("youth", alpha=1): 0.3, rg.ByRank("age", alpha=1.1): 0.7})
    fit = rg.infer(grow_shuffled_graph(4000, 1, rule), "mixture", fixed="h", rng=1).best
    assert {part.ranking for part in fit.rule.parts} == {"youth", "age"}
    assert is_covered(fit, **{"youth.share": 0.3, "youth.alpha": 1, "age.alpha": 1.1})


def test_ties_lists_rules_without_significant_difference():
    graph = grow_shuffled_graph(300, 1, rg.ByRank("degree", alpha=0.8))
    result = rg.infer(graph, ["uniform", "preferential", "degree"], rng=1)
    assert {result.best.name, *result.ties} == {"preferential", "degree"}
    assert "It ties with" in result.verdict


def test_gain_matches_reference_on_held_out_edges():
    graph = rg.grow(100, m=2, rng=1)
    result = rg.infer(graph, "degree", fixed="h", rng=1)
    test_batches = {key: targets for key, targets in find_batches(graph).items() if key[0] >= 80}
    log_ratios = [
        compute_batch_log_ratio(result.best.trained, graph, *key, targets)
        for key, targets in test_batches.items()
    ]
    assert result.counts == (197, 0, 0, 197, 40)
    assert result.best.gain == pytest.approx(sum(log_ratios) / 40, abs=1e-4)


def test_trained_rule_is_independent_of_held_out_edges():
    graph = rg.grow(600, m=1, rng=1)
    edges = graph.edges().copy()
    edges[500:, 1] = edges[500:, 0] - 1
    changed = rg.Graph(edges, 600, times=graph.times(), births=graph.births())
    first, second = (rg.infer(g, ["degree", "latest"], rng=1) for g in (graph, changed))
    assert all(first[name].trained == second[name].trained for name in first)
    assert first["latest"].rule != second["latest"].rule


@dataclass(frozen=True, repr=False)
class EvenFirst(Rule):
    def log_weights(self, graph, source):
        return -(graph.labels % 2).astype(float)


def test_infer_accepts_attribute_callable_and_custom_rules():
    size = np.random.default_rng(1).random(400)
    edges = rg.grow(400, m=2, rank_by=size, alpha=1, rng=1).edges()
    edge_table = pd.DataFrame({"from": edges[:, 0], "to": edges[:, 1], "sent": edges[:, 0]})
    nodes = pd.DataFrame({"id": range(400), "size": size})
    rules = {"size": "size", "mine": EvenFirst(), "hubs": rg.ByRank(lambda g: g.degrees())}
    result = rg.infer(edge_table, rules, fixed="h", time="sent", nodes=nodes, rng=1)
    assert list(result) == ["size", "hubs", "mine"]
    assert result.best.rule.attribute == "size"
    assert is_covered(result.best, alpha=1)


def test_fixed_true_keeps_all_parameter_values():
    rules = [rg.ByRank("age", alpha=0.5, h=0.2), rg.ByRank("age", alpha=3), rg.Closure()]
    result = rg.infer(rg.grow(300, rank_by="age", rng=1), rules, fixed=True, rng=1)
    assert [result[name].rule for name in ("age", "age 2", "closure")] == rules
    assert result["age"].interval("h") == (0.2, 0.2)
    assert result["closure"].gain == -math.inf
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["rules"][-1]["gain"] is None


def test_undirected_edge_source_is_the_new_endpoint():
    edges = np.sort(rg.grow(2000, rank_by="age", alpha=0.8, rng=1).edges())
    graph = rg.Graph(edges, 2000, times=edges[:, 1], metadata={"directed": False})
    assert is_covered(rg.infer(graph, "age", rng=1).best, alpha=0.8)


def test_max_choices_widens_interval():
    graph = rg.grow(8000, rank_by="age", rng=1)
    full, sampled = (rg.infer(graph, "age", fixed="h", max_choices=n, rng=1) for n in (None, 1500))
    assert (full.sampled, sampled.sampled) == (False, True)
    assert is_covered(sampled.best, alpha=0.75)
    assert np.ptp(sampled.best.interval("alpha")) > 2.5 * np.ptp(full.best.interval("alpha"))


def test_result_supports_repr_plot_and_pickle(degree_result):
    from rankgrowth.plots.figures import create_subplots

    assert "best predicted by ranking by degree" in repr(degree_result)
    assert repr(pickle.loads(pickle.dumps(degree_result))) == repr(degree_result)
    assert "alpha" in degree_result.best._repr_html_()
    _, (left, right) = create_subplots(2)
    assert [bar.get_width() for bar in degree_result.plot(left).patches] == [
        *degree_result.table["gain"]
    ]
    observed, fitted = (line.get_ydata()[:15] for line in degree_result.best.plot(right).lines)
    assert observed == pytest.approx(fitted, rel=0.3)


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (rg.Graph([(0, 1)], 2), {}, "no times"),
        (rg.Graph([(1, 0), (2, 0)], 3, times=[1, 2]), {}, "too few choices"),
        (rg.Graph([(i, 0) for i in range(1, 99)], 99, times=[5] * 98), {}, "and 0 of those"),
        (None, {"rules": "degre"}, "one of 'uniform'"),
        (None, {"rules": []}, "at least one"),
        (None, {"rules": [rg.Closure]}, "names or Rule instances"),
        (None, {"rules": "fitness"}, "has none"),
        (None, {"fixed": "gamma"}, "each name in fixed"),
        (None, {"max_choices": 5}, "max_choices"),
    ],
)
def test_invalid_arguments_raise_value_error(graph, options, message):
    with pytest.raises(ValueError, match=message):
        rg.infer(graph or rg.grow(50, rng=1), **options)


def test_latest_rule_has_highest_gain_on_bitcoin_otc():
    path = SHARED_DATA / "temporal" / "soc-sign-bitcoinotc.csv.gz"
    if not path.exists():
        pytest.skip("the shared data set is not installed")
    result = rg.infer(path, ["preferential", "latest"], fixed="h", rng=1)
    assert result.best.gain > 3.4 > 3 * result["preferential"].gain
