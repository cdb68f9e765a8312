"""Growth and twins by a rule that defines only `log_weights`."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from exact_model import assert_counts_fit, assert_samples_fit
from exact_rules import ReferenceGraph, compute_growth_probabilities
from user_rules import Aging, Constant, Homophily, PlainPreferential

import rankgrowth as rg


def get_edge_set(graph, first_source=0):
    return frozenset(edge for edge in map(tuple, graph.edges().tolist()) if edge[0] >= first_source)


@pytest.mark.parametrize("is_mixture", [False, True])
def test_small_graphs_have_exact_probabilities(is_mixture):
    rule, reference = PlainPreferential(1.5), rg.Preferential(1.5)
    if is_mixture:
        rule, reference = (rg.Mixture({each: 1, rg.Closure(): 1}) for each in (rule, reference))
    samples = [get_edge_set(rg.grow(5, 2, rule=rule, rng=seed)) for seed in range(400)]
    assert_samples_fit(samples, compute_growth_probabilities(reference, [2] * 4))


@pytest.mark.parametrize("directed", [True, False])
def test_growth_from_initial_graph_has_exact_probabilities(directed):
    edges, births = [(0, 1, 5), (1, 2, 5), (2, 0, 7)], [5, 5, 3, 5]
    initial = rg.Graph(
        [edge[:2] for edge in edges],
        4,
        times=[edge[2] for edge in edges],
        births=births,
        metadata={"directed": directed},
    )
    graphs = (
        rg.grow(7, [2, 0, 1], rule=PlainPreferential(2), initial=initial, rng=seed)
        for seed in range(300)
    )
    exact_graph = ReferenceGraph(edges, enumerate(births), directed)
    expected = compute_growth_probabilities(rg.Preferential(2), [2, 0, 1], exact_graph)
    assert_samples_fit([get_edge_set(graph, 4) for graph in graphs], expected)


def test_two_mode_growth_follows_probabilities():
    edges = [("ann", "x"), ("bob", "x"), ("bob", "y"), ("cy", "x"), ("cy", "z")]
    initial, rule = rg.read(edges, two_mode=True), PlainPreferential(2)
    targets = [rg.grow(7, 1, rule=rule, initial=initial, rng=s).edges()[-1, 1] for s in range(400)]
    counts, expected = np.bincount(targets, minlength=6), 400 * rule.probabilities(initial)
    assert not counts[~initial.target_side].any()
    assert_counts_fit(counts[initial.target_side], expected[initial.target_side])


def test_bulk_streamed_and_resumed_runs_give_equal_edges(tmp_path):
    expected = rg.grow(200, rule=Aging(1), rng=3).edges()
    rg.grow_to_parquet(tmp_path / "graph.parquet", 200, rule=Aging(1), rng=3)
    assert np.array_equal(rg.read(tmp_path / "graph.parquet").edges(), expected)
    first_run = rg.RankModel(100, rule=Aging(1), rng=3)
    first_run.run_model()
    resumed_run = rg.RankModel.resume(first_run.store, 200)
    resumed_run.run_model()
    assert np.array_equal(resumed_run.store.edges(), expected)


def test_neo4j_run_equals_bulk_growth(neo4j_store):
    rg.RankModel(30, rule=Aging(1), store=neo4j_store, rng=3).run_model()
    assert get_edge_set(neo4j_store) == get_edge_set(rg.grow(30, rule=Aging(1), rng=3))


def test_rule_receives_new_source_attributes():
    graph = rg.Graph([(1, 0), (2, 0)], 3, attributes={"group": ["a", "b", "b"]})
    probabilities = Homophily(math.log(3)).probabilities(graph, source_attributes={"group": "a"})
    assert probabilities == pytest.approx([0.6, 0.2, 0.2])


def test_twin_passes_source_attributes_to_rule():
    graph = rg.grow(120, 2, rng=1)
    groups = np.arange(120) % 3
    graph = rg.Graph(
        graph.edges(), graph.n_nodes, times=graph.times(), attributes={"group": groups}
    )
    edges = rg.twin(graph, Homophily(50), rng=1).edges()[20:]
    assert np.array_equal(groups[edges[:, 0]], groups[edges[:, 1]])


def test_built_in_rule_subclass_uses_overridden_weights():
    @dataclass(frozen=True)
    class Newest(rg.Preferential):
        def log_weights(self, graph, source):
            return 1e3 * np.arange(graph.n_nodes)

    assert rg.grow(50, 1, rule=Newest(), rng=1).edges()[:, 1].tolist() == list(range(49))


def test_zero_total_weight_falls_back_to_uniform():
    samples = [get_edge_set(rg.grow(4, 1, rule=Constant(-np.inf), rng=s)) for s in range(200)]
    assert_samples_fit(samples, compute_growth_probabilities(rg.Uniform(), [1] * 3))


@pytest.mark.parametrize("result", [np.nan, np.inf, (0.0,) * 99, "text", None])
def test_invalid_log_weights_raise_value_error(result):
    with pytest.raises(ValueError, match=r"log_weights of Constant.* must return a number or -inf"):
        rg.grow(10, rule=Constant(result))


@pytest.mark.parametrize("error", [ZeroDivisionError("in the rule"), KeyError("group")])
def test_exception_in_log_weights_propagates(error):
    with pytest.raises(type(error)) as raised:
        rg.grow(10, rule=rg.Mixture({Constant(error): 1, rg.Uniform(): 1}), rng=1)
    assert raised.value is error


def test_missing_log_weights_raises_not_implemented_error():
    class Incomplete(rg.Rule): ...

    with pytest.raises(NotImplementedError, match="Incomplete must define log_weights"):
        rg.grow(10, rule=Incomplete())


def test_declared_bounds_are_validated():
    with pytest.raises(ValueError, match=r"decay must .* got 6"):
        Aging(6)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"default": 1, "bounds": (2, 1)}, "bounds must be a pair"),
        ({"default": 3, "bounds": (0, 1)}, "default must"),
        ({"default": 0, "transform": "log"}, "default must be above 0"),
        ({"default": 1, "transform": "logit"}, "transform must"),
    ],
)
def test_invalid_declaration_raises_value_error(keywords, message):
    with pytest.raises(ValueError, match=message):
        rg.parameter(**keywords)


def test_user_rule_round_trips_through_file(tmp_path):
    rule = rg.Mixture({PlainPreferential(1.25): 1, rg.Closure(): 3})
    rule.save(tmp_path / "rule.toml")
    assert rg.Rule.load(tmp_path / "rule.toml") == rule
