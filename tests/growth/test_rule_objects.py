"""Rules as values: probabilities, validation and serialisation."""

import copy
import dataclasses
import json
import math
import pickle
import weakref

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from exact_rules import ReferenceGraph
from scipy import stats

import rankgrowth as rg
from rankgrowth import ByRank, Closure, Mixture, Preferential, Uniform
from rankgrowth.growth.rules.pagerank import compute_pagerank
from rankgrowth.growth.rules.rank_probabilities import compute_rank_probabilities

RULES = [
    Uniform(),
    Closure(),
    Preferential(0.8),
    Preferential(-1, 0.5),
    Preferential(2, 0),
    ByRank("degree", 1.5, h=0.4),
    ByRank("age", 1, kernel="exponential", h=0.7),
    ByRank("youth", 2, beta=1.5),
    ByRank("recent", 1, window=3),
    ByRank("latest", 1),
    ByRank([1, 2, 2, -math.inf, 0], 1),
    Mixture({Closure(): 1, ByRank("latest", h=0.2): 1.1, Preferential(1, 0): 0.7}),
]
EDGES = [(1, 0, 1), (2, 0, 1), (1, 2, 2), (3, 1, 4), (3, 2, 4), (4, 3, 5)]
ARRIVAL_TIMES = {0: 1, 1: 1, 2: 1, 3: 4, 4: 5}


def build_timed_graph(directed=True, **keywords):
    pairs, times = [edge[:2] for edge in EDGES], [edge[2] for edge in EDGES]
    return rg.Graph(pairs, 5, times=times, metadata={"directed": directed}, **keywords)


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_probabilities_match_enumeration(rule, directed):
    graph, exact_graph = (
        build_timed_graph(directed, labels="vwxyz"),
        ReferenceGraph(EDGES, ARRIVAL_TIMES, directed),
    )
    for label, source in [(None, 5), *zip("vwxyz", range(5), strict=True)]:
        expected = exact_graph.compute_edge_probabilities(rule, source)
        assert rule.probabilities(graph, label) == pytest.approx(
            [expected.get(node, 0) for node in range(5)], rel=1e-7
        )


@pytest.mark.parametrize(("alpha", "h"), [(0.75, 0.02), (1.6, 0.5), (3, 0.1), (1, 1e-4)])
def test_interpolated_rank_probabilities_match_exact_sum(alpha, h):
    n = 1500
    weights, probabilities = (
        np.arange(1.0, n + 1) ** -alpha,
        compute_rank_probabilities(n, alpha, h),
    )
    for rank in 1, 141, 700, n - 1:
        better, worse = np.arange(rank), np.arange(n - rank + 1)
        fractions = weights[better, None] / np.cumsum(weights)[better[:, None] + worse]
        mean = (
            stats.binom.pmf(better, rank - 1, h) @ fractions @ stats.binom.pmf(worse, n - rank, h)
        )
        assert probabilities[rank - 1] == pytest.approx(h * mean / (1 - (1 - h) ** n), rel=1e-9)
    assert compute_rank_probabilities(20_000, alpha, beta=10 * h).sum() == pytest.approx(
        1, abs=1e-9
    )


def test_large_alpha_selects_top_eligible_node():
    assert ByRank("age", 5000).probabilities(rg.grow(5, 1, rank_by="age", alpha=50), 1)[2] == 1


def test_source_without_eligible_target_raises_value_error():
    with pytest.raises(ValueError, match="no eligible target for source=2"):
        Uniform().probabilities(rg.grow(3), 2)


def test_attribute_ranking_orders_missing_values_last():
    graph = build_timed_graph(attributes={"cites": [3, None, 9, 3, -1], "name": list("abcde")})
    expected = ByRank([3, -9, 9, 3, -1]).probabilities(graph)
    assert ByRank(attribute="cites").probabilities(graph) == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"no attribute 'cite' .* they have 'cites', 'name'"):
        rg.grow(9, rule=ByRank(attribute="cite"), initial=graph)
    with pytest.raises(ValueError, match="'name' contains text"):
        ByRank(attribute="name").probabilities(graph)


def test_series_and_mapping_scores_align_by_label():
    def score_by_position(graph):
        return graph.in_degrees()

    def score_by_label(graph):
        return pd.Series(graph.in_degrees(), graph.labels).sort_values()

    scores = pd.Series(np.random.default_rng(1).random(200))
    for first, second in [
        (score_by_position, score_by_label),
        (scores.to_numpy(), scores.sort_values()),
        (scores.to_numpy(), scores[::-1].to_dict()),
    ]:
        one, other = (rg.grow(200, rank_by=rank_by, rng=1) for rank_by in (first, second))
        assert np.array_equal(one.edges(), other.edges())
    with pytest.raises(ValueError, match="by label; got none for node 0"):
        rg.grow(200, rank_by=scores.set_axis(range(1, 201)))


@pytest.mark.parametrize("graph_type", [nx.DiGraph, nx.Graph])
@pytest.mark.parametrize("n", [60, 200])
def test_pagerank_matches_networkx_with_cyclic_initial_graph(graph_type, n):
    initial = rg.read(graph_type(nx.gnp_random_graph(60, 0.04, seed=1, directed=True)))
    graph = rg.grow(n, {0: 1, 2: 3}, initial=initial, rng=1)
    reference = nx.pagerank(graph.to_networkx(), tol=1e-15, max_iter=1000)
    assert compute_pagerank(graph) == pytest.approx([reference[v] for v in graph.labels], rel=1e-9)


@pytest.mark.parametrize(
    "rule", [*RULES, ByRank(attribute='a "b" é'), ByRank({"x": 1, "y": 2})], ids=str
)
def test_rule_is_immutable_and_round_trips(rule, tmp_path):
    rule.save(tmp_path / "rule.toml")
    loaded = rg.Rule.load(tmp_path / "rule.toml")
    assert len({rule, loaded, copy.deepcopy(rule), pickle.loads(pickle.dumps(rule))}) == 1
    assert sum(rule == other for other in RULES) <= 1
    if "scores" not in repr(rule):
        assert eval(repr(rule)) == rg.Rule.from_dict(json.loads(json.dumps(rule.to_dict()))) == rule
    with pytest.raises(dataclasses.FrozenInstanceError):
        rule.alpha = 1
    with pytest.raises(FileExistsError):
        rule.save(tmp_path / "rule.toml")


def test_mixture_is_flattened_and_order_independent():
    inner = Mixture({Closure(): 1, Uniform(): 1})
    nested = Mixture({inner: 2, Uniform(): 2, Preferential(): 0})
    flat = Mixture({Uniform(): 0.75, Closure(): 0.25})
    assert nested == flat
    assert np.array_equal(*(rg.grow(99, rule=rule, rng=1).edges() for rule in (nested, flat)))


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: Preferential(power=math.nan), "power must be .* got nan"),
        (lambda: Preferential(offset=-1), "offset must be .* got -1"),
        (lambda: Preferential(-1, 0), "offset must be above 0 for a negative power"),
        (lambda: ByRank("recent", window=0), "window must be .* got 0"),
        (lambda: ByRank("age", window=5), "window requires rank_by='recent'"),
        (lambda: ByRank("age", attribute="x"), "rank_by or attribute, not both"),
        (lambda: Mixture({}), "a share above 0"),
        (lambda: Mixture({Closure(): -1}), r"share of Closure\(\) must be .* got -1"),
        (lambda: Mixture({Closure: 1}), "each part of a mixture must be a rule"),
        (lambda: Mixture([Closure()]), "a dict from rule to share"),
        (lambda: ByRank(len).to_toml(), "cannot save .* rank_by is a user-defined function"),
        (lambda: rg.grow(9, rule="closure"), "rule must be a rule .* got 'closure'"),
        (lambda: rg.grow(9, rule=Closure(), h=1), "give rule or h, not both"),
    ],
)
def test_invalid_rule_raises_value_error(factory, message):
    with pytest.raises(ValueError, match=message):
        factory()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "kind must be one of .*'by_rank', .* got None"),
        ("kind = closure", "line 1"),
        pytest.param("parts = " + "[" * 5000 + "]" * 5000, "nested too deeply", id="nested"),
        ('kind = "by_rank"\nalfa = 1', "'alfa'"),
        ('kind = "by_rank"\nrank_by = "function"', "user-defined function"),
        ('kind = "mixture"\n[[parts]]\nkind = "closure"', "share of Closure.. .* got None"),
    ],
)
def test_invalid_rule_file_error_includes_path(text, message, tmp_path):
    (tmp_path / "rule.toml").write_text(text)
    with pytest.raises(ValueError, match=f"rule.toml is not a valid rule file: .*{message}"):
        rg.Rule.load(tmp_path / "rule.toml")


def test_control_characters_in_attribute_name_round_trip(tmp_path):
    rule = ByRank(attribute="".join(map(chr, range(256))))
    rule.save(tmp_path / "rule.toml")
    assert rg.Rule.load(tmp_path / "rule.toml") == rule


def test_oldest_breaks_age_tie():
    graph = build_timed_graph(labels="vwxyz")
    rule = ByRank("age", 99, oldest="x")
    assert rule.probabilities(graph)[2] == pytest.approx(1)
    assert ByRank("age", 99, oldest=7).probabilities(graph)[2] == pytest.approx(1 / 3)
    assert set(rg.grow(20, 1, rule=rule, initial=graph).edges()[6:, 1]) == {2}
    assert rg.twin(graph, rule).edges()[-1].tolist() == [4, 2]
    assert rg.Rule.from_dict(rule.to_dict()) == rule
    with pytest.raises(ValueError, match="oldest requires rank_by='age'"):
        ByRank(oldest=1)


def test_cached_rank_weights_do_not_change_results_or_keep_the_graph():
    graph, rule = rg.grow(50, rng=1), ByRank(h=0.5)
    expected = rule.probabilities(graph)
    rule.log_weights(graph, None)[:] = 0
    assert np.array_equal(rule.probabilities(graph), expected)
    reference = weakref.ref(graph)
    del graph
    assert reference() is None


def test_rank_weights_follow_a_growing_store_and_a_changing_function():
    model, rule = rg.RankModel(20, rng=1), ByRank(h=0.5)
    for node_count in range(2, 6):
        model.step()
        assert len(rule.log_weights(model.store, None)) == node_count
    graph, scores = rg.grow(3, rng=1), np.arange(3.0)
    rule = ByRank(lambda graph: scores)
    ascending = rule.probabilities(graph)
    scores *= -1
    assert rule.probabilities(graph) == pytest.approx(ascending[::-1])
