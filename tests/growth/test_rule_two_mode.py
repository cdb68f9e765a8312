"""Rules on two-mode graphs: probabilities, growth, agents and twins, against enumeration."""

import numpy as np
import pytest
from exact_model import assert_samples_fit
from exact_rules import ReferenceGraph, compute_growth_probabilities, compute_twin_probabilities

import rankgrowth as rg
from rankgrowth import ByRank, Closure, Mixture, Preferential, Uniform
from rankgrowth.growth.engines.parameters import Parameters
from rankgrowth.growth.engines.sequential_sampler import SequentialSampler
from rankgrowth.inference.surrogates import SurrogateGenerator

RULES = [
    Uniform(),
    Closure(),
    Preferential(2),
    ByRank("degree", 2, h=0.5),
    ByRank("age", 2),
    ByRank("youth", 2, beta=1.5),
    ByRank("recent", 2, window=2),
    ByRank("latest", 2),
    Mixture({Closure(): 2, ByRank("latest", 2, h=0.5): 1}),
]
SCORED_RULES = [ByRank("fitness"), ByRank("pagerank"), ByRank(lambda graph: graph.degrees() % 3)]
TARGETS, CHOOSERS = {0, 2, 3, 6}, {1, 4, 5}
EDGES = [(1, 2, 1), (4, 6, 1), (4, 2, 2), (5, 0, 2), (5, 6, 3), (4, 3, 3), (1, 0, 4)]
ARRIVAL_TIMES = {
    node: min(time for *endpoints, time in EDGES if node in endpoints) for node in range(7)
}
REFERENCE_GRAPH = ReferenceGraph(EDGES, ARRIVAL_TIMES, target_side=TARGETS)


def build_graph(directed):
    """If undirected, every other edge lists its target first."""
    return rg.Graph(
        [(a, b) if directed or row % 2 else (b, a) for row, (a, b, _) in enumerate(EDGES)],
        7,
        times=[time for *_, time in EDGES],
        attributes={"bipartite": [int(node in TARGETS) for node in range(7)]},
        metadata={"directed": directed, "two_mode": True},
    )


def run_model(model):
    model.run_model()
    return model.store


def assert_two_mode(graph):
    assert np.flatnonzero(graph.target_side).tolist() == sorted(TARGETS)
    assert (graph.target_side[graph.edges()].sum(axis=1) == 1).all()


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("source", [None, 1, 5, 3])
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_probabilities_match_enumeration(rule, source, directed):
    exact_graph = (
        ReferenceGraph(EDGES, ARRIVAL_TIMES, False, CHOOSERS)
        if source in TARGETS
        else REFERENCE_GRAPH
    )
    expected = exact_graph.compute_edge_probabilities(rule, 7 if source is None else source)
    actual = rule.probabilities(build_graph(directed), source)
    assert actual == pytest.approx([expected.get(node, 0) for node in range(7)], abs=1e-6)


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_growth_matches_enumeration(rule):
    initial = build_graph(directed=False)
    graphs = (rg.grow(9, 2, rule=rule, initial=initial, rng=seed) for seed in range(250))
    samples = [frozenset(map(tuple, graph.edges()[len(EDGES) :].tolist())) for graph in graphs]
    assert_samples_fit(samples, compute_growth_probabilities(rule, [2, 2], REFERENCE_GRAPH))


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_draw_with_excluded_nodes_matches_enumeration(rule):
    initial = build_graph(directed=True)
    sampler = SequentialSampler(Parameters.from_arguments(8, initial=initial, rng=1), initial)
    samples = [frozenset(sampler.draw_targets(2, rule, exclude=[1, 3])) for _ in range(2000)]
    assert_samples_fit(samples, REFERENCE_GRAPH.compute_set_probabilities(rule, 7, 2, excluded={3}))


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_twins_match_enumeration(rule):
    twins, times = SurrogateGenerator(build_graph(directed=False)), [time for *_, time in EDGES]
    edge_lists = (twins.draw(rule, seed).edges().T.tolist() for seed in range(400))
    samples = [frozenset(zip(*edges, times, strict=True)) for edges in edge_lists]
    assert_samples_fit(samples, compute_twin_probabilities(rule, EDGES, TARGETS))


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("rule", [*RULES, *SCORED_RULES], ids=str)
def test_models_and_twins_keep_sides_and_models_match_grow(rule, directed):
    arguments = {"m": 2, "rule": rule, "initial": build_graph(directed), "rng": 1}
    expected = rg.grow(40, **arguments)
    resumed = rg.RankModel.resume(rg.grow(20, **arguments), 40, rule=rule)
    while resumed.running:
        resumed.step()
    for graph in resumed.store, run_model(rg.RankModel(40, **arguments)):
        assert np.array_equal(graph.edges(), expected.edges())
        assert_two_mode(graph)
    assert_two_mode(expected)
    assert_two_mode(rg.twin(expected, rule, rng=1))


@pytest.mark.parametrize("rule", [Closure(), ByRank("degree"), ByRank("fitness")], ids=str)
def test_resumed_neo4j_run_matches_grow(rule, neo4j_store):
    arguments = {"m": 2, "rule": rule, "initial": build_graph(directed=True), "rng": 1}
    run_model(rg.RankModel(12, store=neo4j_store, **arguments))
    run_model(rg.RankModel.resume(neo4j_store, 20))
    assert np.array_equal(neo4j_store.edges(), rg.grow(20, **arguments).edges())
    assert_two_mode(neo4j_store)


@pytest.mark.parametrize("m", [9, {9: 1}], ids=str)
def test_out_degree_is_limited_to_the_target_count(m, tmp_path):
    arguments = {"m": m, "initial": build_graph(directed=True), "rng": 1}
    rg.grow_to_parquet(tmp_path / "graph.parquet", 30, **arguments)
    graph = rg.read(tmp_path / "graph.parquet")
    assert graph.degrees()[7:].tolist() == [len(TARGETS)] * 23
    assert np.array_equal(graph.edges(), rg.grow(30, **arguments).edges())
    assert_two_mode(graph)


@pytest.mark.parametrize("m", [2, 9])
@pytest.mark.parametrize("agent_type", [rg.LiteralCreator, rg.WalkingCreator])
def test_views_contain_only_targets(agent_type, m):
    model = rg.RankModel(30, m, h=0.3, initial=build_graph(False), agent_types=agent_type, rng=1)
    while model.running:
        model.step()
        assert set(model.newest_view.tolist()) <= TARGETS
        assert len(model.newest.targets) == min(m, len(TARGETS))


def test_same_side_edge_raises_value_error_and_adds_no_node():
    class SameSideCreator(rg.Creator):
        def pick(self):
            return [0, 4]

    model = rg.RankModel(9, initial=build_graph(directed=True), agent_types=SameSideCreator)
    with pytest.raises(ValueError, match="cannot link to node 4"):
        model.step()
    assert model.store.n_nodes == 7
