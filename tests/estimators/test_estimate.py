import math

import networkx as nx
import numpy as np
import pytest

import rankgrowth as rg
from rankgrowth.estimators.methods import METHODS
from rankgrowth.estimators.ranks import parametric_ranks, survival_functions
from rankgrowth.estimators.ranks.collision_estimator import compute_overlaps
from rankgrowth.estimators.ranks.weighted_sample import assign_blocks
from rankgrowth.estimators.sources.node_id_map import NodeIdMap
from rankgrowth.experiments.accuracy import (
    compute_true_ranks,
    measure_accuracy,
    measure_mean_accuracy,
    shuffle_giant_component,
)
from rankgrowth.graphstore.components import label_components

CRAWLING_METHODS = [method for method in METHODS if method != "uniform"]


@pytest.fixture(scope="module")
def ba_graph():
    return shuffle_giant_component(rg.barabasi_albert(50_000, rng=1), rng=2)


def create_graph(sources, targets):
    edges = np.column_stack(np.broadcast_arrays(sources, targets))
    return rg.Graph(edges, edges.max() + 1)


def create_lattice(side):
    nodes = np.arange(side * side).reshape(side, side)
    return create_graph(np.append(nodes[1:], nodes[:, 1:]), np.append(nodes[:-1], nodes[:, :-1]))


def assert_consistent(result, budget):
    degrees = np.arange(2 * result.max_degree + 5)
    ranks, (low, high) = result.rank(degrees), result.interval(degrees)
    assert result.queries <= budget
    assert 1 <= ranks[-1] <= ranks[0] <= result.size < math.inf
    assert ((low >= 1) & (low <= ranks) & (ranks <= high)).all()
    for values in ranks, low, high, -result.percentile(degrees):
        assert (values[1:] <= values[:-1]).all()


def test_node_id_map_matches_dict_reference():
    rng, id_map, reference = np.random.default_rng(1), NodeIdMap(), {}
    for nodes in np.arange(3000), rng.integers(2**31, size=5000), rng.integers(9000, size=40_000):
        expected = [reference.setdefault(node, len(reference)) for node in nodes.tolist()]
        assert id_map.assign_ids(nodes).tolist() == expected
    assert id_map.get_nodes(list(reference.values())).tolist() == list(reference)


@pytest.mark.parametrize("masked", [False, True])
def test_overlaps_match_pairwise_reference(masked):
    walk = rg.Crawl(rg.grow(300, rng=1), method="reweighted", rng=1).run(90).sampler
    path, cache = np.array(walk.path), walk.cache
    weights, blocks = 1 / cache.get_degrees(walk.path), assign_blocks(len(path), 40)
    mask = np.arange(cache.n_seen) % 3 > 0 if masked else np.ones(cache.n_seen, bool)

    def compute_overlap(i, j):
        common = np.intersect1d(cache.adjacency[path[i]], cache.adjacency[path[j]])
        return 0 if masked and path[i] == path[j] else weights[i] * weights[j] * mask[common].sum()

    expected = [
        len(path)
        * np.mean([compute_overlap(i, j) for j in np.flatnonzero(abs(blocks - block) > 1)])
        for i, block in enumerate(blocks)
    ]
    result = compute_overlaps(cache, path, weights, 40, mask if masked else None)
    assert result == pytest.approx(expected)


def test_power_law_survival_matches_exact_values():
    # A mean of 20 above a minimum of 10 gives gamma = 3.
    survival = parametric_ranks.compute_power_law_survival(
        np.array([5, 10, 20, 100, 500]), 20, 10, 100
    )
    assert survival == pytest.approx([1, 1, (1 / 400 - 1e-4) / (1e-2 - 1e-4), 0, 0])


def test_poisson_survival_matches_exact_values():
    survival = parametric_ranks.compute_poisson_survival(np.array([-1, 0, 1]), 2)
    assert survival == pytest.approx([1, 1 - math.exp(-2), 1 - 3 * math.exp(-2)])


def test_yule_survival_matches_preferential_attachment():
    k = np.arange(9, 500)
    assert np.exp(survival_functions.compute_yule_log_sf(10, k, 2)) == pytest.approx(
        110 / ((k + 1) * (k + 2))
    )


@pytest.mark.parametrize("method", METHODS)
def test_method_estimates_size_and_mean_degree(ba_graph, method):
    runs = [rg.estimate(ba_graph, queries=1500, method=method, rng=seed) for seed in range(5)]
    assert np.mean([run.size for run in runs]) == pytest.approx(50_000, rel=0.1)
    assert np.mean([run.mean_degree for run in runs]) == pytest.approx(20, rel=0.08)
    for run in runs:
        assert_consistent(run, 1500)
        assert run.queries == 1500
        assert run.bounded
        assert not run.exact


def test_auto_has_lowest_error_and_adequate_coverage(ba_graph):
    scores = {
        method: measure_mean_accuracy(ba_graph, method, range(15), 0.02) for method in METHODS
    }
    auto = scores.pop("auto")
    assert auto.error < scores["paper"].error / 3
    assert auto.error < min(score.error for score in scores.values()) / 1.5
    assert min(score.coverage for score in [auto, *scores.values()]) > 0.85
    assert auto.half_width < 6 * auto.log_error


def test_approximate_model_does_not_bias_ranks():
    graph = rg.grow(1_000_000, rng=1)
    degrees, truth = compute_true_ranks(graph.degree_histogram())
    middle = (truth > 5_000) & (truth < 100_000)
    runs = [rg.estimate(graph, fraction=0.01, rng=seed) for seed in range(15)]
    ranks = np.mean([run.rank(degrees[middle]) for run in runs], axis=0)
    low, high = np.stack([run.interval(degrees[middle]) for run in runs], axis=1)
    assert ranks == pytest.approx(truth[middle], rel=0.04)
    assert ((low <= truth[middle]) & (truth[middle] <= high)).mean() > 0.85


def test_auto_estimates_multimodal_degree_distribution():
    degrees = np.repeat([4, 12, 40, 200], [12_000, 5_000, 2_500, 500])
    stubs = np.random.default_rng(1).permutation(np.repeat(np.arange(len(degrees)), degrees))
    pairs = np.unique(np.sort(stubs.reshape(-1, 2)), axis=0)
    graph = create_graph(*pairs[pairs[:, 0] != pairs[:, 1]].T)
    result = rg.estimate(graph, queries=2000, rng=1)
    assert result.rank([6, 11, 20, 30, 100]) == pytest.approx(
        [8000, 8000, 3000, 3000, 500], rel=0.1
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("extra_queries", [0, 10**12])
@pytest.mark.parametrize(
    "shape",
    [nx.star_graph(40), nx.path_graph(150), nx.complete_graph(9), nx.lollipop_graph(20, 60)],
    ids=["star", "path", "clique", "lollipop"],
)
def test_budget_covering_component_gives_exact_ranks(shape, extra_queries, method):
    graph = create_graph(*np.array(shape.edges).T)
    result = rg.estimate(graph, queries=graph.n_nodes + extra_queries, method=method, rng=1)
    degrees, truth = compute_true_ranks(graph.degree_histogram())
    assert result.exact
    assert result.queries == result.size == graph.n_nodes
    assert result.mean_degree_interval() == (graph.degrees().mean(),) * 2
    for ranks in result.rank(degrees), *result.interval(degrees):
        assert ranks.tolist() == truth.tolist()


DEGENERATE_GRAPHS = {
    "star": lambda: create_graph(np.arange(1, 20_000), 0),
    "path": lambda: create_graph(np.arange(1, 20_000), np.arange(19_999)),
    "clique": lambda: create_graph(*np.tril_indices(500, -1)),
    "bipartite": lambda: create_graph(np.arange(5, 5005).repeat(5), np.tile(np.arange(5), 5000)),
    "lattice": lambda: create_lattice(200),
    "tree": lambda: rg.grow(30_000, m=1, h=0.3, rng=1),
}


@pytest.mark.parametrize("shape", DEGENERATE_GRAPHS)
def test_size_interval_covers_true_size_on_degenerate_graphs(shape):
    graph = DEGENERATE_GRAPHS[shape]()
    for method in CRAWLING_METHODS:
        for budget in 1, 2, 12, 300:
            result = rg.estimate(graph, queries=budget, method=method, rng=budget)
            assert_consistent(result, budget)
            low, high = result.size_interval(0.999)
            assert low <= graph.n_nodes <= high, result


def test_small_sample_is_unbounded_and_suggests_budget(ba_graph):
    result = rg.estimate(ba_graph, queries=8, rng=1)
    assert not result.bounded
    assert result.interval(20)[1] == result.size_interval()[1] == math.inf
    assert "try 100 queries" in repr(result)


def test_default_start_skips_small_components():
    giant = rg.grow(3000, rng=1).edges()
    pairs = np.arange(3000, 9000).reshape(-1, 2)
    graph = rg.Graph(np.vstack([giant, pairs]), 12_000)
    for seed in range(5):
        result = rg.estimate(graph, rng=seed)
        assert result.start < 3000
        assert result.queries == 1000
        assert result.size == pytest.approx(3000, rel=0.1)
    assert rg.estimate(graph, start=4000).size == 2
    isolated = rg.estimate(graph, start=11_000)
    assert (isolated.size, isolated.mean_degree, isolated.rank(0), isolated.queries) == (1, 0, 1, 1)
    assert "component of node 11000" in repr(isolated)


def test_fragmented_graph_returns_largest_component():
    graph = rg.Graph(np.array([[1, 0], [3, 2], [4, 3]]), 30)
    result = rg.estimate(graph, queries=10**12, rng=1)
    assert result.size == 3
    assert result.queries <= 30


def test_rank_and_interval_broadcast_and_validate_arguments(ba_graph):
    result = rg.estimate(ba_graph, rng=1)
    assert type(result.rank(30)) is type(result.interval(30)[0]) is float
    assert result.rank([[30, 40]]).tolist() == [[result.rank(30.5), result.rank(40)]]
    assert result.percentile(30) == pytest.approx(100 * (1 - (result.rank(30) - 1) / result.size))
    assert result.interval(30, 0.99)[0] < result.interval(30, level=0.5)[0]
    for degrees in -1, math.nan, "ten":
        with pytest.raises(ValueError, match="degrees"):
            result.rank(degrees)
    for level in 0, 1, 95:
        with pytest.raises(ValueError, match="level"):
            result.interval(30, level)


def test_generated_seed_reproduces_estimate(ba_graph):
    first = rg.estimate(ba_graph, fraction=0.007)
    assert first.queries == 350
    assert repr(rg.estimate(ba_graph, queries=350, rng=first.seed)) == repr(first)


def test_repr_html_escapes_labels():
    result = rg.estimate(nx.Graph([("<script>", "b")]), start="<script>")
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"queries": 0}, "queries must"),
        ({"fraction": 1.5}, "fraction must"),
        ({"queries": 5, "fraction": 0.1}, "not both"),
        ({"method": "best"}, "method must"),
        ({"start": "nobody"}, "no node labelled"),
    ],
)
def test_invalid_argument_raises_value_error(ba_graph, arguments, message):
    with pytest.raises(ValueError, match=message):
        rg.estimate(ba_graph, **arguments)


def test_accuracy_metrics_match_exact_values():
    star = rg.estimate(nx.star_graph(3))  # ranks 2 at degree 1, and 1 at degree 3
    scores = measure_accuracy(star, np.array([0, 4, 0, 4]))  # true ranks 5 and 1
    assert scores == pytest.approx((1.5, 1.5, math.log(2.5) / 2, 0.5, 0, 0.5, 0, 0, 1))


def test_component_labels_match_networkx():
    sparse = nx.gnm_random_graph(2000, 1100, seed=1)
    min_node = {
        node: min(component) for component in nx.connected_components(sparse) for node in component
    }
    edges = np.random.default_rng(1).permutation(list(sparse.edges))
    assert label_components(rg.Graph(edges, 2000)).tolist() == [min_node[v] for v in range(2000)]


def test_shuffle_giant_component_keeps_only_largest_component():
    graph = rg.Graph(np.array([[1, 0], [3, 2], [4, 3], [5, 3]]), 7)
    assert sorted(shuffle_giant_component(graph, rng=1).degrees()) == [1, 1, 1, 3]
