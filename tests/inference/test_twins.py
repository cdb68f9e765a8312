"""Twins against exact probabilities, and the properties that they preserve."""

import numpy as np
import pytest
from exact_model import assert_samples_fit
from exact_rules import compute_twin_probabilities, compute_undirected_twin_probabilities

import rankgrowth as rg
from rankgrowth import ByRank, Closure, Mixture, Preferential, Uniform
from rankgrowth.inference.surrogates import SurrogateGenerator

RULES = [
    Uniform(),
    Closure(),
    Preferential(2),
    ByRank("degree", 2, h=0.5),
    ByRank("age", 2),
    ByRank("youth", 2),
    ByRank("recent", 2, window=2),
    ByRank("latest", 2),
    Mixture({Closure(): 2, ByRank("latest", 2, beta=1): 1}),
]
# Existing sources, a new source, a new target, a reciprocal pair, and unsorted rows.
EDGES = [(4, 1, 9), (4, 2, 9), (4, 3, 1), (3, 4, 1), (2, 3, 1), (0, 4, 2), (0, 1, 2), (3, 2, 2)]


def get_timed_edges(graph):
    return frozenset(zip(*graph.edges().T.tolist(), graph.times().tolist(), strict=True))


def create_message_graph(directed, n=60, edge_count=900):
    """Return a dense graph with few distinct dates, some of them missing."""
    rng = np.random.default_rng(1)
    pairs = np.argwhere(~np.eye(n, dtype=bool) if directed else np.tri(n, k=-1))
    pairs = rng.permutation(pairs)[:edge_count]
    days = np.datetime64("2020-01-01", "us") + rng.integers(40, size=edge_count).astype("m8[D]")
    days[::50] = np.datetime64("NaT", "D")
    return rg.Graph(
        pairs,
        n + 1,
        labels=[f"user {node}" for node in range(n + 1)],
        times=days,
        attributes={"karma": rng.random(n + 1)},
        metadata={"directed": directed},
    )


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_directed_twins_match_exact_probabilities(rule):
    generator = SurrogateGenerator(
        rg.Graph([edge[:2] for edge in EDGES], 5, times=[edge[2] for edge in EDGES])
    )
    samples = [get_timed_edges(generator.draw(rule, seed)) for seed in range(500)]
    assert_samples_fit(samples, compute_twin_probabilities(rule, EDGES))


@pytest.mark.parametrize(
    "rule", [*RULES, ByRank("pagerank"), ByRank("fitness"), ByRank(attribute="karma")], ids=str
)
def test_twin_changes_only_redrawn_targets(rule):
    graph = create_message_graph(directed=True)
    twin = rg.twin(graph, rule, rng=1)
    (sources, targets), times, births = twin.edges().T, graph.times(), graph.births()
    is_redrawn = births[graph.edges()[:, 1]] < times
    assert np.array_equal(sources, graph.edges()[:, 0])
    assert np.array_equal(targets[~is_redrawn], graph.edges()[~is_redrawn, 1])
    assert (births[targets] < times)[is_redrawn].all()
    assert np.array_equal(twin.times(), times, equal_nan=True)
    assert np.array_equal(twin.births(), births, equal_nan=True)
    assert len({(a, b) for a, b in twin.edges().tolist() if a != b}) == len(sources)
    assert twin.labels.tolist() == graph.labels.tolist()
    assert np.array_equal(twin.attributes["karma"], graph.attributes["karma"])
    assert np.array_equal(twin.edges(), rg.twin(graph, rule, rng=twin.metadata["seed"]).edges())


@pytest.mark.parametrize("rule", [Closure(), Preferential(3), ByRank("degree", 3)], ids=str)
def test_undirected_twin_has_no_duplicate_edges_when_candidates_are_exhausted(rule):
    twin = rg.twin(create_message_graph(directed=False), rule, rng=1)
    assert 600 < twin.n_edges == len(twin.edges()) == len(twin.times()) <= 900
    assert (twin.edges()[:, 0] != twin.edges()[:, 1]).all()
    assert twin.metadata["directed"] is False


def test_undirected_twin_uses_new_node_as_source():
    path = rg.Graph([(0, 1), (1, 2), (2, 3)], 4, times=[1, 2, 3], metadata={"directed": False})
    twin = rg.twin(path, ByRank([3, 2, 1, 0], alpha=99), rng=1)
    assert get_timed_edges(twin) == {(1, 0, 1), (2, 0, 2), (3, 0, 3)}


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_undirected_twins_match_exact_probabilities(rule):
    # The last edge joins two existing nodes, and is a duplicate if node 4 chose node 0.
    edges = [(0, 1, 1), (1, 2, 1), (2, 3, 2), (4, 1, 3), (3, 4, 3), (0, 2, 3), (0, 4, 4)]
    pairs, times = [edge[:2] for edge in edges], [edge[2] for edge in edges]
    generator = SurrogateGenerator(rg.Graph(pairs, 5, times=times, metadata={"directed": False}))
    samples = [get_timed_edges(generator.draw(rule, seed)) for seed in range(500)]
    assert_samples_fit(samples, compute_undirected_twin_probabilities(rule, edges))


def permute_graph(graph, swap_columns):
    """The same labelled graph with other node numbers and another row order."""
    rng = np.random.default_rng(2)
    nodes, rows = rng.permutation(graph.n_nodes), rng.permutation(len(graph.edges()))
    edges = np.argsort(nodes)[graph.edges()[rows]]
    return nodes, rg.Graph(
        rng.permuted(edges, axis=1) if swap_columns else edges,
        graph.n_nodes,
        labels=graph.labels[nodes],
        times=graph.times()[rows],
        metadata=graph.metadata,
    )


def list_labelled_edges(graph):
    return sorted(zip(graph.labels[graph.edges()].tolist(), map(str, graph.times()), strict=True))


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_undirected_twin_is_independent_of_column_and_row_order(rule):
    graph = create_message_graph(directed=False)
    _, permuted = permute_graph(graph, swap_columns=True)
    expected = list_labelled_edges(rg.twin(graph, rule, rng=1))
    assert list_labelled_edges(rg.twin(permuted, rule, rng=1)) == expected


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_node_keys_make_directed_twins_independent_of_numbering(rule):
    graph = create_message_graph(directed=True)
    nodes, permuted = permute_graph(graph, swap_columns=False)
    expected = list_labelled_edges(
        SurrogateGenerator(graph, np.arange(graph.n_nodes)).draw(rule, 1)
    )
    assert list_labelled_edges(SurrogateGenerator(permuted, nodes).draw(rule, 1)) == expected


def test_undirected_twin_without_a_known_source_raises_value_error():
    graph = rg.Graph([(0, 1), (2, 3), (1, 2)], 4, times=[1, 2, 3], metadata={"directed": False})
    with pytest.raises(ValueError, match="none of the 3 edges joins a new node"):
        rg.twin(graph, Uniform())


def test_score_function_receives_only_earlier_twin_edges():
    def get_checked_births(past):
        assert past.n_nodes == 1 or past.times().max() == past.n_nodes - 1
        assert past.in_degrees().max() <= 1
        return past.births()

    twin = rg.twin(rg.grow(30, 1, rng=1), ByRank(get_checked_births, alpha=500, refresh=0), rng=1)
    assert twin.edges().tolist() == [[node + 1, node] for node in range(29)]


def test_graph_without_times_raises_value_error():
    with pytest.raises(ValueError, match="requires a graph with times"):
        rg.twin([(1, 2), (2, 3)], Uniform())


def test_twin_of_extended_initial_graph_preserves_times():
    path = rg.Graph([(0, 1), (1, 2), (2, 3)], 4, times=[1, 2, 3], metadata={"directed": False})
    graph = rg.grow(9, 1, initial=path, rng=1)
    twin = rg.twin(graph, Uniform(), rng=1)
    assert np.array_equal(twin.times(), graph.times())
    assert np.array_equal(twin.births(), graph.births())
