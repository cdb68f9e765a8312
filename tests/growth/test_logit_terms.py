"""`Logit`: its terms against their definitions, its validation and its files."""

import math

import numpy as np
import pandas as pd
import pytest
from reference_logit import ReferenceHistory

import rankgrowth as rg

TERMS = [
    "in_degree",
    "log1p(out_degree)",
    "log(degree_rank)",
    "log(age)",
    "floor_log2(age)^2",
    "log(since_activity)",
    "floor_log2(since_sent)",
    "since_received",
    "recent(7)",
    "log(value(size))",
    "missing(size)",
    "same(group)",
    "absdiff(size)",
    "either_missing(group)",
    "reciprocal",
    "reciprocal_count",
    "log1p(since_reciprocal)",
    "reciprocal_lag",
    "repeat_count",
    "log1p(since_repeat)",
    "repeat_lag",
    "latest_target",
    "common_neighbours",
    "any(common_neighbours(2))",
    "two_paths",
    "shared_targets(2,4)",
    "three_paths",
    "three_paths(2)",
    "same(group)*log1p(in_degree)",
    "any(two_paths)*source_out_degree",
    "repeat_count*log1p(source_sent_count)",
    "reciprocal*log(source_since_sent)",
    "reciprocal*log(since_activity)*same(group)",
]
NODE_COUNT = 12
ATTRIBUTES = {
    "group": ["a", "b", None, "c"] * 3,
    "size": [1.5, 2, 3, None, 1, 2, 4, 0.5, None, 2, 1, 3],
}


def build_history(directed, repeats):
    rng = np.random.default_rng(1)
    rows = {(*rng.choice(NODE_COUNT, 2, replace=False).tolist(), 3 + i // 3) for i in range(60)}
    rows = sorted(rows, key=lambda row: (row[2], row))
    rows = rows if directed else list(dict.fromkeys((*sorted(row[:2]), row[2]) for row in rows))
    births = dict(enumerate(rng.integers(0, 4, NODE_COUNT).tolist()))
    nodes = {"id": list(births), "born": list(births.values()), **ATTRIBUTES}
    options = {"columns": (0, 1), "time": 2, "directed": directed, "birth": "born"}
    graph = rg.read(rows, nodes=pd.DataFrame(nodes), **options)
    if not repeats:
        rows = [
            (*edge, time) for edge, time in zip(graph.edges().tolist(), graph.times(), strict=True)
        ]
    return graph, ReferenceHistory(rows, births, ATTRIBUTES, directed)


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("directed", [True, False])
def test_probabilities_match_term_definitions(directed, repeats):
    graph, reference = build_history(directed, repeats)
    for terms in [*({term: 0.3} for term in TERMS), dict.fromkeys(TERMS, -0.05)]:
        for source in 0, 2, 7:
            expected = reference.compute_probabilities(terms, source, repeats=repeats)
            assert rg.Logit(terms, repeats).probabilities(graph, source) == pytest.approx(
                [expected.get(node, 0) for node in range(NODE_COUNT)]
            ), terms


def test_log1p_in_degree_equals_preferential():
    graph = rg.grow(300, rng=1)
    expected = rg.Preferential(0.7).probabilities(graph, 50)
    assert rg.Logit({"log1p(in_degree)": 0.7}).probabilities(graph, 50) == pytest.approx(expected)


def test_log_degree_rank_equals_equation_1_without_ties():
    graph = rg.grow(6, m=5, rng=1)
    expected = rg.ByRank("degree", 1.3).probabilities(graph)
    assert rg.Logit({"log(degree_rank)": -1.3}).probabilities(graph) == pytest.approx(expected)


def test_new_source_uses_source_attributes():
    graph = rg.Graph([(1, 0), (2, 0)], 3, attributes={"group": ["a", "b", "b"]})
    rule = rg.Logit({"same(group)": math.log(3)})
    assert rule.probabilities(graph, source_attributes={"group": "a"}) == pytest.approx(
        [0.6, 0.2, 0.2]
    )
    assert rule.probabilities(graph) == pytest.approx([1 / 3] * 3)


def test_two_mode_paths_lead_to_the_target_side():
    edges = [("ann", "x"), ("bob", "x"), ("bob", "y"), ("cy", "z")]
    graph = rg.read(edges, two_mode=True)
    probabilities = rg.Logit({"three_paths": math.log(4)}).probabilities(graph, "ann")
    assert probabilities[graph.node(["x", "y", "z"])] == pytest.approx([0, 0.8, 0.2])


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (["popularity"], "invalid term 'popularity': expected one of in_degree"),
        (["__import__('os').system('true')"], "invalid term"),
        (["log(in_degree)"], "in_degree can be 0, so use log1p"),
        (["recent"], "recent takes an integer from 1"),
        (["same"], "same takes an attribute's name"),
        (["age(3)"], "age takes no argument"),
        (["age*source_out_degree"], "must be multiplied by one of its neighbourhood"),
        (["age*"], "invalid term"),
        (["age^3*age"], "at most 3 factors"),
        (["age*reciprocal", "reciprocal * age"], "are equal"),
        ([], "terms must be a list of 1 to 200 strings"),
        ({"age": math.nan}, "the coefficient of age"),
    ],
)
def test_invalid_terms_raise_value_error(terms, message):
    with pytest.raises(ValueError, match=message):
        rg.Logit(terms)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("same(colour)", "no attribute 'colour'; they have 'group', 'size'"),
        ("value(group)", r"contains text.*use same\(group\)"),
        ("log(value(size))", "requires values above 0, got 0"),
    ],
)
def test_unsuitable_attribute_raises_value_error(term, message):
    graph = rg.Graph([(1, 0)], 2, attributes={"group": ["a", "b"], "size": [0, 1]})
    with pytest.raises(ValueError, match=message):
        rg.Logit({term: 1}).probabilities(graph)


def test_rule_file_round_trip(tmp_path):
    logit = rg.Logit({"log1p(in_degree)": 1, 'same(size "x" (kg))': -2.5}, repeats=True)
    for rule in logit, rg.Mixture({logit: 1, rg.Closure(): 1}):
        rule.save(tmp_path / "rule.toml", force=True)
        assert rg.Rule.load(tmp_path / "rule.toml") == rule
    (tmp_path / "terms.toml").write_text('kind = "logit"\nterms = ["reciprocal"]')
    assert rg.Rule.load(tmp_path / "terms.toml") == rg.Logit({"reciprocal": 0})


def test_limited_paths_ignore_the_column_order_of_undirected_edges():
    edges = rg.grow(40, m=3, rng=1).edges()
    rows = np.column_stack([edges, np.arange(len(edges))])
    swapped_rows = np.where(rows[:, 2:] % 2, rows[:, [1, 0, 2]], rows)
    rule, results = rg.Logit({"common_neighbours(2,3)": 1, "three_paths(2)": 0.5}), []
    for table in rows, swapped_rows:
        graph = rg.read(table, columns=(0, 1), time=2, directed=False)
        results.append(rule.probabilities(graph, 5)[graph.node(list(range(40)))])
    assert results[0] == pytest.approx(results[1])
    assert len(set(results[0].round(9))) > 2
