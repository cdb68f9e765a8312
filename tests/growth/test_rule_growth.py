"""Growth by every rule, with and without an initial graph, against exact probabilities."""

import inspect
import json
import pickle
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from exact_model import assert_counts_fit, assert_samples_fit
from exact_rules import ReferenceGraph, compute_growth_probabilities
from scipy import stats

import rankgrowth as rg
from rankgrowth import ByRank, Closure, Mixture, Preferential, Uniform
from rankgrowth.growth.engines.parameters import Parameters
from rankgrowth.growth.engines.sequential_sampler import SequentialSampler

RULES = [
    Uniform(),
    Closure(),
    Preferential(1.5, 0.5),
    Preferential(1, 0),
    ByRank("degree", 2, h=0.5),
    ByRank("youth", 2, beta=1.5),
    ByRank("recent", 2, window=2),
    ByRank("latest", 1, kernel="exponential"),
    Mixture({Closure(): 2, Preferential(-1): 1, ByRank("age", 2, h=0.5): 1}),
]
SCORED_RULES = [ByRank("fitness"), Mixture({ByRank("pagerank"): 1, ByRank("fitness"): 1})]
CYCLE = [(0, 1, 5), (1, 2, 5), (2, 0, 7)]


def build_initial_graph(directed):
    edges = [*CYCLE, (1, 0, 8)] if directed else CYCLE
    arrival_times = [5, 5, 3, 5]
    graph = rg.Graph(
        [edge[:2] for edge in edges],
        4,
        labels=[10, 30, 20, 4],
        times=[edge[2] for edge in edges],
        births=arrival_times,
        metadata={"directed": directed},
    )
    return graph, ReferenceGraph(edges, enumerate(arrival_times), directed)


def get_new_edges(graph, first_source):
    return frozenset(edge for edge in map(tuple, graph.edges().tolist()) if edge[0] >= first_source)


def create_sampler(graph, rule, n=None):
    return SequentialSampler(
        Parameters.from_arguments(n or graph.n_nodes + 1, rule=rule, initial=graph, rng=1), graph
    )


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_small_graphs_match_exact_probabilities(rule):
    samples = [get_new_edges(rg.grow(5, 2, rule=rule, rng=seed), 1) for seed in range(400)]
    assert_samples_fit(samples, compute_growth_probabilities(rule, [2] * 4))


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("rule", RULES, ids=str)
def test_initial_graph_with_array_m_matches_exact_probabilities(rule, directed):
    (initial, exact_graph), counts = build_initial_graph(directed), [2, 0, 1]
    graphs = (rg.grow(7, counts, rule=rule, initial=initial, rng=seed) for seed in range(300))
    assert_samples_fit(
        [get_new_edges(g, 4) for g in graphs],
        compute_growth_probabilities(rule, counts, exact_graph),
    )


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_draw_with_excluded_nodes_matches_exact_probabilities(rule):
    initial = rg.grow(6, {1: 1, 2: 1}, rng=3)
    exact_graph = ReferenceGraph(
        [(a, b, a) for a, b in initial.edges().tolist()], enumerate(range(6))
    )
    sampler = create_sampler(initial, Uniform())
    samples = [frozenset(sampler.draw_targets(3, rule, exclude=[1])) for _ in range(5000)]
    assert_samples_fit(samples, exact_graph.compute_set_probabilities(rule, 6, 3, excluded={1}))


@pytest.mark.parametrize(
    "rule",
    [
        Preferential(0.8),
        Preferential(-3),
        Preferential(7, 20),
        Preferential(100, 0),
        ByRank("degree", 4),
        ByRank("degree", 5, h=0.6),
        ByRank("age", 6, h=0.3),
        ByRank("age", 2, h=0.7, kernel="exponential"),
        ByRank("age", 1, h=1e-9),
        ByRank("youth", 3, beta=0),
        ByRank("latest", 1, h=0.1),
        ByRank("recent", 1.2, window=100),
    ],
    ids=str,
)
@pytest.mark.parametrize("n_excluded", [0, 12])
def test_large_graph_draws_match_conditional_probabilities(rule, n_excluded):
    graph = rg.grow(1500, 5, alpha=0.3, rng=2)
    log_weights = rule.log_weights(graph, None)
    excluded = np.argsort(-log_weights)[:n_excluded].tolist()
    log_weights[excluded] = -np.inf
    weights, sampler, n_draws = (
        np.exp(log_weights - log_weights.max()),
        create_sampler(graph, Uniform()),
        8000,
    )
    drawn = np.bincount(
        [sampler.draw_targets(1, rule, excluded)[0] for _ in range(n_draws)], minlength=1500
    )
    order = np.argsort(weights)
    assert not drawn[excluded].any()
    if weights.max() > 0.99 * weights.sum():
        assert drawn[order[-1]] > 0.98 * n_draws
    else:
        assert_counts_fit(drawn[order], n_draws * weights[order] / weights.sum())


def test_tail_ranks_match_probabilities_with_partial_view_and_small_alpha():
    graph, rule = rg.grow(200, rng=1), ByRank("age", 0.9, h=0.5)
    weights, sampler = rule.probabilities(graph)[190:], create_sampler(graph, Uniform())
    drawn = [sampler.draw_targets(1, rule, range(190))[0] - 190 for _ in range(2000)]
    assert_counts_fit(np.bincount(drawn), 2000 * weights / weights.sum())


@pytest.mark.parametrize("rule", RULES + SCORED_RULES, ids=str)
@pytest.mark.parametrize("m", [4, {0: 1, 1: 2, 9: 1}], ids=str)
@pytest.mark.parametrize("directed", [None, False])
def test_stepwise_growth_with_pickling_matches_bulk_growth(rule, m, directed):
    arguments = {
        "rule": rule,
        "rng": 5,
        "initial": None if directed is None else build_initial_graph(directed)[0],
    }
    expected, params = (
        rg.grow(900, m, **arguments).edges(),
        Parameters.from_arguments(300, m, **arguments),
    )
    store = rg.MemoryStore()
    store.begin(params.build_metadata(), initial=params.initial)
    sampler = SequentialSampler(params, store)
    for t in range(params.first_node, params.n):
        if t % 97 == 0:
            sampler, store = pickle.loads(pickle.dumps((sampler, store)))
        targets = sampler.draw_targets(int(params.get_out_degrees(t, t + 1)[0]))
        store.add_node(targets)
        sampler.add_node(targets)
    assert np.array_equal(store.edges(), expected[: len(store.edges())])


@pytest.mark.parametrize("rule", [*RULES, ByRank("age"), ByRank("fitness"), ByRank()], ids=str)
def test_initial_graph_with_same_seed_continues_run(rule):
    initial = rg.grow(70, rule=rule, rng=1)
    expected, continued = (rg.grow(30_000, rule=rule, initial=g, rng=1) for g in (None, initial))
    assert np.array_equal(expected.edges(), continued.edges())


def test_sampler_accepts_more_edges_than_planned():
    params, store = Parameters.from_arguments(150, 1, rule=Closure(), rng=1), rg.MemoryStore()
    store.begin(params.build_metadata())
    sampler = SequentialSampler(params, store)
    for _ in range(149):
        targets = sampler.draw_targets(10**6)
        store.add_node(targets)
        sampler.add_node(targets)
    assert store.n_edges == 150 * 149 // 2


def test_draw_returns_eligible_nodes_and_rejects_invalid_nodes():
    sampler = create_sampler(rg.grow(5), Uniform())
    for rule in RULES:
        assert sorted(sampler.draw_targets(4, rule, exclude={0, 2, 9}, linked=np.array([4]))) == [
            1,
            3,
        ]
    for invalid in {"exclude": [1.5]}, {"exclude": [-1]}, {"exclude": 3}, {"linked": [5]}:
        with pytest.raises(ValueError, match="must list node numbers"):
            sampler.draw_targets(1, **invalid)


@pytest.mark.parametrize(
    "rule",
    [
        Preferential(100, 0),
        Preferential(-100, 1e-300),
        Preferential(3, 1e300),
        Mixture({ByRank("degree", 1e300): 1, Closure(): 1}),
        Mixture({ByRank("age", 800, kernel="exponential", h=h): 1 for h in (1e-300, 0.9, 1)}),
        Mixture({ByRank("latest", 60, h=1 - 1e-16): 1, ByRank("youth", 60, beta=0): 1}),
        ByRank("recent", 60, window=10**30),
    ],
    ids=str,
)
def test_extreme_rules_give_well_formed_graph(rule):
    graph = rg.grow(1000, 12, rule=rule, rng=1)
    assert graph.n_edges == len(np.unique(graph.edges().view(np.int64))) == 12 * 1000 - 78
    assert (graph.edges()[:, 1] < graph.edges()[:, 0]).all()


def test_initial_graph_keeps_labels_and_attributes():
    club = nx.relabel_nodes(nx.karate_club_graph(), lambda node: node + 1)
    initial = rg.read(club)
    graph = rg.grow(100, 2, rule=Closure(), initial=club, rng=1)
    assert graph.labels.tolist() == list(range(1, 101))
    assert np.array_equal(graph.edges()[:78], initial.edges())
    assert graph.attributes["club"][:34].tolist() == initial.attributes["club"].tolist()
    assert not graph.to_networkx().is_directed()
    with pytest.raises(ValueError, match="must be at least 34, got 20"):
        rg.grow(20, initial=club)


def count_out_degrees(graph):
    return np.bincount(graph.edges()[:, 0], minlength=graph.n_nodes)


def test_array_m_is_interpreted_by_length():
    initial = rg.grow(3)
    assert count_out_degrees(rg.grow(6, [9, 9, 0, 1, 2.0, 9])).tolist() == [0, 1, 0, 1, 2, 5]
    assert count_out_degrees(rg.grow(5, [0, 3], initial=initial)).tolist() == [0, 1, 2, 0, 3]
    assert set(count_out_degrees(rg.grow(99, [0, 3, 3], initial=initial, rng=1))[3:]) == {0, 3}


@pytest.mark.parametrize("distribution", [stats.poisson(2), stats.zipf(2.5), stats.randint(0, 3)])
def test_out_degrees_follow_distribution_m(distribution):
    counts = Counter(
        count_out_degrees(rg.grow(20_100, distribution, rule=Uniform(), rng=1))[100:].clip(max=9)
    )
    probabilities = [*distribution.pmf(range(9)), distribution.sf(8)]
    assert_counts_fit([counts[k] for k in range(10)], 20_000 * np.array(probabilities))


@pytest.mark.parametrize(
    ("m", "message"),
    [
        ([1, 2], "a count for each of the 10 nodes, or of the 9 new ones, got 2"),
        ([1] * 9 + [-1], "each count in m must be .* got -1"),
        ([1] * 9 + [np.nan], "each count in m must be .* got nan"),
        ({1: 0}, "a probability above 0"),
        ({1.5: 1}, "each count in m must be .* got 1.5"),
        (stats.norm(3), "must be discrete"),
        (stats.poisson, "has no parameters"),
        (stats.poisson(3, loc=-1), "minimum .* got -1"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_invalid_m_raises_value_error(m, message):
    with pytest.raises(ValueError, match=message):
        rg.grow(10, m)


@pytest.mark.parametrize("rule", [RULES[-1], *SCORED_RULES], ids=str)
@pytest.mark.parametrize(
    "m", [3, stats.poisson(2), {0: 1, 5: 2}, np.arange(500) % 4], ids=lambda m: type(m).__name__
)
def test_streamed_run_matches_grow_and_resumes_from_metadata(rule, m, tmp_path):
    arguments = {"rule": rule, "initial": build_initial_graph(False)[0], "rng": 1}
    rg.grow_to_parquet(tmp_path / "g.parquet", 500, m, **arguments)
    streamed, expected = rg.read(tmp_path / "g.parquet"), rg.grow(500, m, **arguments)
    assert np.array_equal(streamed.edges(), expected.edges())
    assert np.array_equal(streamed.labels, expected.labels)
    assert np.array_equal(streamed.times(), expected.times())
    assert rg.Rule.from_dict(streamed.metadata["rule"]) == rule

    params = Parameters.from_arguments(500, m, **arguments)
    partial_graph = params.build_graph(expected.edges()[: params.count_edges_before(200)], 200)
    partial_graph.metadata.update(json.loads(json.dumps(params.build_metadata(resumable=True))))
    remaining_edges = SequentialSampler(
        Parameters.from_store(partial_graph), partial_graph
    ).grow_block(range(200, 500))
    assert np.array_equal(remaining_edges, expected.edges()[params.count_edges_before(200) :])


def test_grow_signature_lists_rank_keywords():
    assert "*, gamma=None, kernel='power', h=1.0," in str(inspect.signature(rg.grow))
    with pytest.raises(TypeError, match="unexpected keyword argument 'alfa'"):
        rg.grow(10, alfa=1)


def test_store_and_initial_accept_neo4j_names(neo4j_store, neo4j_env):
    name, rule = f"neo4j:{neo4j_store.name}", RULES[-1]
    stored = rg.grow(30, rule=rule, store=name, rng=1)
    assert np.array_equal(neo4j_store.edges(), stored.edges())
    continued = rg.grow(60, rule=rule, initial=name, rng=1)
    assert np.array_equal(continued.edges(), rg.grow(60, rule=rule, rng=1).edges())
