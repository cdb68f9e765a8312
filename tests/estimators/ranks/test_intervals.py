"""Coverage and width of the confidence intervals, for each type of graph and source."""

import networkx as nx
import numpy as np
import pytest
from crawled_graphs import get_graph

import rankgrowth as rg
from rankgrowth.experiments.accuracy import (
    measure_accuracy,
    pool_accuracies,
    shuffle_giant_component,
)

SEEDS = range(12)


def score_estimates(graph, source=None, queries=800, **options):
    runs = [rg.estimate(source or graph, queries=queries, rng=seed, **options) for seed in SEEDS]
    return pool_accuracies([measure_accuracy(run, graph.degree_histogram()) for run in runs])


def compute_coverage(interval, truth):
    return np.mean((interval[0] <= truth) & (truth <= interval[1]))


@pytest.mark.parametrize(
    ("graph_name", "max_error"),
    [
        ("large communities", 1),
        ("small communities", 0.9),
        ("uneven communities", 0.6),
        ("bipartite", 0.2),
        ("random", 0.3),
    ],
)
def test_default_crawl_meets_coverage_and_error_bounds(graph_name, max_error):
    result = score_estimates(get_graph(graph_name))
    assert min(result.coverage, result.size_coverage, result.bounded) > 0.8
    assert result.log_error < max_error
    assert result.half_width < 10 * result.log_error


@pytest.mark.parametrize("queries", [120, 1200])
@pytest.mark.parametrize("graph_name", ["tree", "lattice"])
def test_size_is_unbounded_on_trees_and_lattices(graph_name, queries):
    result = score_estimates(get_graph(graph_name), queries=queries)
    assert result.bounded < 0.2
    assert result.size_coverage > 0.9


@pytest.mark.parametrize("graph_name", ["tree", "small communities"])
def test_random_node_bounds_size_on_slowly_mixing_graphs(graph_name):
    result = score_estimates(get_graph(graph_name), random_node=True)
    assert min(result.coverage, result.size_coverage, result.bounded) > 0.8
    assert result.size_error < 0.3


def test_known_size_is_exact_and_reduces_rank_error():
    graph = get_graph("small communities")
    assert rg.estimate(graph, size=graph.n_nodes, rng=1).size_interval() == (graph.n_nodes,) * 2
    result = score_estimates(graph, size=graph.n_nodes)
    assert result.coverage > 0.9
    assert result.log_error < 0.45


def test_multiple_starts_cover_union_of_components():
    edges = rg.grow(10_000, m=4, rng=1).edges()
    graph = rg.Graph(np.vstack([edges, edges + 10_000]), 20_000)
    result = score_estimates(graph, queries=1000, start=[9_000, 19_000])
    assert result.size_coverage > 0.8


@pytest.mark.parametrize(
    ("private", "limit"), [(0.2, None), (0, 100)], ids=["private", "truncated"]
)
def test_coverage_with_private_nodes_or_truncated_lists(private, limit):
    graph = get_graph("hubs with leaves")
    start = int(graph.degrees().argmax())
    is_private = np.random.default_rng(1).random(graph.n_nodes) < private

    def fetch(node):
        if is_private[node] and node != start:
            raise rg.Unavailable
        neighbours = graph.get_neighbour_numbers(np.array([node]))[0]
        return rg.Answer(neighbours[:limit].tolist(), degree=len(neighbours))

    result = score_estimates(graph, fetch, start=start)
    assert min(result.coverage, result.size_coverage) > 0.8
    assert result.size_error < 0.2


def test_size_includes_leaves_of_private_hubs():
    graph, rng = nx.random_regular_graph(8, 300, seed=1), np.random.default_rng(1)
    graph.add_edges_from((hub, f"{hub}.{leaf}") for hub in range(300) for leaf in range(5))
    private = {node for node in graph if rng.random() < 0.25} - {0}
    result = rg.estimate(
        lambda node: [] if node in private else graph[node].keys(), start=0, queries=2000
    )
    assert result.queries < 0.85 * len(graph)
    assert result.size == pytest.approx(len(graph), rel=0.08)


def test_private_boundary_gives_unbounded_size():
    lists = {"a": ["b", "c"], "b": ["a", "c", "private"], "c": ["a", "b"], "private": []}
    assert rg.estimate(lists.get, start="a").size_interval() == (4, np.inf)


def test_uniform_intervals_account_for_unsampled_hubs():
    graph = shuffle_giant_component(rg.grow(50_000, alpha=1.6, rng=1), rng=1)
    result = score_estimates(graph, method="uniform")
    assert min(result.coverage, result.mean_coverage) > 0.8


def test_node_value_intervals_cover_true_ranks_and_mean():
    graph, rng = get_graph("hubs"), np.random.default_rng(1)
    runs = [rg.estimate(graph, queries=500, rng=seed) for seed in SEEDS]
    unrelated = rng.normal(size=graph.n_nodes)
    followers = graph.degrees() * rng.lognormal(size=graph.n_nodes)
    half_missing = np.where(rng.random(graph.n_nodes) < 0.5, np.nan, unrelated)
    for values, truth in (unrelated, unrelated), (followers, followers), (half_missing, unrelated):
        result = [run.of(values.item) for run in runs]
        quantiles = np.quantile(truth, [0.1, 0.5, 0.9, 0.99, 0.999])
        ranks = 1 + (truth > quantiles[:, None]).sum(axis=1)
        assert (
            np.mean([compute_coverage(ranking.interval(quantiles), ranks) for ranking in result])
            > 0.85
        )
        assert (
            np.mean([compute_coverage(ranking.mean_interval(), truth.mean()) for ranking in result])
            > 0.8
        )
        mean_ranks = np.mean([ranking.rank(quantiles[:3]) for ranking in result], axis=0)
        assert mean_ranks == pytest.approx(ranks[:3], rel=0.12)


def test_mean_interval_accounts_for_unsampled_rare_values():
    result = rg.estimate(get_graph("hubs"), queries=300, rng=1).of(lambda label: 0)
    assert result.mean == result.mean_interval()[0] == 0
    assert 1 / 300 < result.mean_interval()[1] < 10 / 300


def test_precision_stopping_preserves_coverage():
    result = score_estimates(get_graph("bipartite"), queries=5_000, precision=0.4)
    assert min(result.coverage, result.size_coverage) > 0.8
