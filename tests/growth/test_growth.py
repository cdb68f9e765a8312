"""Bulk growth against exact probabilities, the paper's formulas and pinned checksums."""

import itertools
import math
import zlib
from collections import defaultdict

import networkx as nx
import numpy as np
import pytest
from exact_model import (
    assert_counts_fit,
    assert_samples_fit,
    compute_graph_probabilities,
    get_edge_set,
)

import rankgrowth as rg
from rankgrowth.experiments import formulas
from rankgrowth.growth.rules.pagerank import compute_pagerank

SMALL_CASES = [
    {"n": 6, "m": 2, "alpha": 1, "rank_by": "age"},
    {"n": 6, "m": 1, "alpha": 1.5, "rank_by": "degree"},
    {"n": 6, "m": 2, "alpha": 1.5, "rank_by": "degree", "h": 0.4},
    {"n": 6, "m": 3, "alpha": 2, "rank_by": "degree", "beta": 1.5},
    {"n": 5, "m": 1, "alpha": 2, "rank_by": "age", "beta": 1},
    {"n": 5, "m": 2, "alpha": 1, "rank_by": "age", "h": 1e-9},
    {"n": 5, "m": 2, "alpha": 1, "rank_by": "degree", "kernel": "exponential"},
    {"n": 6, "m": 3, "alpha": 1.5, "rank_by": [1, 2, 1, 1, 2, 0]},
    {"n": 5, "m": 2, "alpha": 2, "rank_by": [0, 3, 3, -1, 5], "h": 0.6},
]
VIEWS = [{}, {"h": 0.2}, {"beta": 1.1}]
RANKINGS = ["age", "degree", "fitness", "pagerank"]


def assert_well_formed(graph, n, m):
    sources, targets = graph.edges().T.astype(np.int64)
    assert graph.n_nodes == n
    assert sources.tolist() == np.repeat(range(n), np.minimum(m, np.arange(n))).tolist()
    assert ((targets >= 0) & (targets < sources)).all()
    assert len(set((sources * n + targets).tolist())) == len(sources) == graph.n_edges


@pytest.mark.parametrize("case", SMALL_CASES, ids=str)
def test_small_graphs_match_exact_probabilities(case):
    samples = [get_edge_set(rg.grow(**case, rng=seed)) for seed in range(3000)]
    assert_samples_fit(samples, compute_graph_probabilities(**case))


def test_fitness_ranking_matches_random_permutation():
    probabilities = defaultdict(float)
    for scores in itertools.permutations(range(4)):
        for graph, probability in compute_graph_probabilities(5, 1, 3, scores).items():
            probabilities[graph] += probability / 24
    samples = [get_edge_set(rg.grow(5, 1, 3, rank_by="fitness", rng=seed)) for seed in range(3000)]
    assert_samples_fit(samples, probabilities)


@pytest.mark.parametrize(
    ("fitness", "median"), [("uniform", 0.5), ("exponential", math.log(2)), ("pareto", 2**0.5)]
)
def test_fitness_has_expected_median_and_matches_explicit_scores(fitness, median):
    graph = rg.grow(50_000, rank_by="fitness", fitness=fitness, rng=1)
    assert np.median(graph.scores) == pytest.approx(median, rel=0.02)
    assert np.array_equal(graph.edges(), rg.grow(50_000, rank_by=graph.scores, rng=1).edges())


@pytest.mark.parametrize("rank_by", ["age", "degree", "fitness"])
@pytest.mark.parametrize("alpha", [0.5, 0.75, 1, 1.5, 2])
def test_fitted_exponent_is_within_five_percent_of_prediction(rank_by, alpha):
    fit = rg.fit_exponent(rg.grow(10**6, alpha=alpha, rank_by=rank_by, rng=1).in_degrees())
    assert fit.gamma == pytest.approx(1 + 1 / alpha, rel=0.05)


@pytest.mark.parametrize("view", VIEWS, ids=str)
@pytest.mark.parametrize("rank_by", RANKINGS)
def test_edges_are_independent_of_thread_count_and_n(rank_by, view):
    single_threaded, multi_threaded = (
        rg.grow(100_000, 7, rank_by=rank_by, rng=5, threads=k, **view) for k in (1, 5)
    )
    assert np.array_equal(single_threaded.edges(), multi_threaded.edges())
    small = rg.grow(700, 7, rank_by=rank_by, rng=5, **view)
    assert np.array_equal(small.edges(), single_threaded.edges()[: small.n_edges])
    assert_well_formed(small, 700, 7)


@pytest.mark.parametrize("rank_by", ["age", "degree", "fitness"])
@pytest.mark.parametrize(
    "case",
    [
        {"n": 1, "m": 3},
        {"n": 2, "m": 1},
        {"n": 30, "m": 10**9},
        {"n": 3000, "m": 25, "alpha": 60},
        {"n": 1000, "m": 400, "alpha": 3, "h": 0.5},
        {"n": 3000, "m": 5, "alpha": 1e300},
        {"n": 3000, "m": 25, "alpha": 800, "kernel": "exponential"},
        {"n": 3000, "m": 25, "alpha": 1e-300, "kernel": "exponential"},
        {"n": 3000, "m": 25, "h": 1e-9},
        {"n": 3000, "m": 3, "h": 5e-324},
        {"n": 3000, "m": 3, "h": 1 - 1e-16},
        {"n": 3000, "m": 25, "beta": 40},
        {"n": 3000, "m": 3, "beta": 1e300},
    ],
    ids=str,
)
def test_extreme_parameters_give_well_formed_graph(case, rank_by):
    assert_well_formed(rg.grow(**case, rank_by=rank_by, rng=1), case["n"], case["m"])


def test_score_function_is_called_at_each_refresh():
    calls = []

    def score_newest_first(graph):
        calls.append((graph.n_nodes, graph.n_edges))
        return np.arange(graph.n_nodes)

    graph = rg.grow(20, 1, 500, rank_by=score_newest_first, refresh=0.5, rng=1)
    assert calls == [(n, n - 1) for n in (1, 2, 3, 5, 8, 12, 18)]
    # Nodes added since a refresh tie for last, so all link to the newest scored node.
    assert graph.edges()[:, 1].tolist() == [0, 1, 2, 2, 4, 4, 4] + [7] * 4 + [11] * 6 + [17] * 2


def test_in_degree_function_with_zero_refresh_matches_degree_ranking():
    def grow_graph(seed):
        return rg.grow(5, 1, 2, rank_by=lambda g: g.in_degrees(), refresh=0, rng=seed)

    samples = [get_edge_set(grow_graph(seed)) for seed in range(1500)]
    assert_samples_fit(samples, compute_graph_probabilities(5, 1, 2, "degree"))


def test_pagerank_matches_networkx():
    graph = rg.grow(300, rng=1)
    reference = nx.pagerank(nx.DiGraph(graph.edges().tolist()), tol=1e-14, max_iter=1000)
    assert compute_pagerank(graph) == pytest.approx(
        [reference[node] for node in range(300)], rel=1e-9
    )


def test_recorded_seed_reproduces_unseeded_run():
    graph = rg.grow(500)
    assert np.array_equal(graph.edges(), rg.grow(500, rng=graph.metadata["seed"]).edges())
    assert not np.array_equal(graph.edges(), rg.grow(500).edges())


def test_generator_seed_is_reproducible_and_advances():
    generator = np.random.default_rng(1)
    first, second = rg.grow(500, rng=generator), rg.grow(500, rng=generator)
    assert np.array_equal(first.edges(), rg.grow(500, rng=np.random.default_rng(1)).edges())
    assert not np.array_equal(first.edges(), second.edges())


@pytest.mark.parametrize(
    ("alpha", "beta", "gamma"),
    [(0.5, None, 3), (1.6, 1.1, 19 / 9), (0.6, 0.5, 8 / 3), (0.8, 1.3, 3), (1.2, 0.5, 11 / 6),
     (0.5, 2.5, math.inf), (0, None, math.inf)],
)  # fmt: skip
def test_predicted_exponent_matches_theory_and_inverts_gamma(alpha, beta, gamma):
    assert rg.predicted_exponent(alpha, beta) == pytest.approx(gamma)
    if gamma < math.inf:
        solved_alpha = rg.grow(5, gamma=gamma, beta=beta).metadata["alpha"]
        assert rg.predicted_exponent(solved_alpha, beta) == pytest.approx(gamma)


@pytest.mark.parametrize("factory", [rg.grow, rg.RankModel])
@pytest.mark.parametrize(
    ("invalid", "message"),
    [
        ({"alpha": -1}, "alpha must be .* at least 0, got -1"),
        ({"alpha": math.nan}, "alpha must be .* got nan"),
        ({"alpha": math.inf}, "alpha must be a finite .* got inf"),
        ({"alpha": "1"}, "alpha must be .* got '1'"),
        ({"h": 0}, r"h must be in \(0, 1\], got 0"),
        ({"h": 1.5}, r"h must be in \(0, 1\], got 1.5"),
        ({"m": 0}, "m must be an integer from 1 .* got 0"),
        ({"m": 2.5}, "m must be an integer .* got 2.5"),
        ({"n": 0}, "n must be .* got 0"),
        ({"n": 10**12}, "n must be .* to 2,147,483,647"),
        ({"h": 0.5, "beta": 1}, "not both: got h=0.5 and beta=1"),
        ({"beta": -1}, "beta must be .* got -1"),
        ({"alpha": 1, "gamma": 2}, "alpha or gamma, not both"),
        ({"gamma": 1}, "gamma must be .* above 1, got 1"),
        ({"gamma": 2, "beta": 1.5}, "gamma must be at least 3, got 2"),
        ({"gamma": 9, "beta": 2}, "beta must be below 2"),
        ({"gamma": 2, "kernel": "exponential"}, "gamma requires kernel='power'"),
        ({"rank_by": "degre"}, "rank_by must be one of 'age', .* got 'degre'"),
        ({"kernel": "linear"}, "kernel must be one of .* got 'linear'"),
        ({"fitness": "normal"}, "fitness must be one of .* got 'normal'"),
        ({"refresh": -0.1}, "refresh must be .* got -0.1"),
        ({"rng": -1}, "seed .* got -1"),
        ({"rank_by": [1, 2]}, "one number for each of the 10 nodes"),
        ({"rank_by": [0] * 9 + [math.nan]}, "no NaN, got one for node 9"),
        ({"rank_by": 2**60 + np.arange(10)}, "distinct as float64"),
        ({"n": 2 * 10**9, "m": 1000}, "GB of memory"),
    ],
)
def test_invalid_parameter_raises_value_error(factory, invalid, message):
    with pytest.raises(ValueError, match=message):
        factory(**{"n": 10} | invalid)


def test_score_function_with_invalid_length_raises_value_error():
    with pytest.raises(ValueError, match="rank_by function must return one number for each"):
        rg.grow(10, rank_by=lambda graph: [1.0])


def test_barabasi_albert_matches_exact_probabilities():
    probabilities = {frozenset({(2, 0), (2, 1)}): 1.0}
    for t in 3, 4, 5:
        extended = defaultdict(float)
        for edges, probability in probabilities.items():
            degrees, total = np.bincount(np.ravel(list(edges))), 2 * len(edges)
            for a, b in itertools.permutations(range(t), 2):
                step_probability = degrees[a] / total * degrees[b] / (total - degrees[a])
                extended[edges | {(t, a), (t, b)}] += probability * step_probability
        probabilities = extended
    samples = [get_edge_set(rg.barabasi_albert(6, 2, rng=seed)) for seed in range(6000)]
    assert_samples_fit(samples, probabilities)


def test_barabasi_albert_matches_limiting_degree_distribution():
    n, m = 200_000, 10
    graph = rg.barabasi_albert(n, rng=1)
    assert graph.n_edges == m * (n - m) == len(np.unique(graph.edges().view(np.int64)))
    k = np.arange(m, m + 8)
    fractions = 2 * m * (m + 1) / (k * (k + 1) * (k + 2))
    assert graph.degree_histogram()[k] / n == pytest.approx(fractions, rel=0.04)
    with pytest.raises(ValueError, match=r"n must be an integer from 11 .* got 10"):
        rg.barabasi_albert(10)


def test_in_degrees_by_age_follow_equation_2():
    n, n_runs = 300, 2000
    total = sum(rg.grow(n, 1, rank_by="age", rng=seed).in_degrees() for seed in range(n_runs))
    assert_counts_fit(total, n_runs * formulas.expected_links(n, 0.75))


@pytest.mark.parametrize(("alpha", "h"), [(0.75, 0.1), (1.6, 0.02), (0.5, 0.7)])
def test_partial_view_targets_follow_equation_9(alpha, h):
    n, n_runs = 120, 1500
    graphs = (rg.grow(n, 1, alpha, rank_by="age", h=h, rng=seed) for seed in range(n_runs))
    expected = np.zeros(n)
    for t in range(1, n):
        expected[:t] += n_runs * formulas.link_probability(t, alpha, h)
    assert_counts_fit(sum(graph.in_degrees() for graph in graphs), expected)


@pytest.mark.parametrize(
    ("parameters", "checksum"),
    [
        ({"rank_by": "age"}, 3953126835),
        ({"rank_by": "degree"}, 1916793166),
        ({"rank_by": "fitness", "h": 0.1}, 1067487313),
        ({"rank_by": "pagerank", "alpha": 1.6, "beta": 1.1}, 436658108),
        ({"rank_by": "degree", "kernel": "exponential", "alpha": 3}, 3008151783),
    ],
    ids=str,
)
def test_seeded_edges_match_pinned_checksum(parameters, checksum):
    """Stored runs are resumed from their seed, so optimisations must not change its edges."""
    assert zlib.crc32(rg.grow(5000, 5, rng=7, **parameters).edges().astype("<i4")) == checksum


MODES = [
    {"m": 1},
    {"m": 12, "alpha": 2.5},
    {"h": 0.03, "gamma": 2.2},
    {"beta": 1.1, "alpha": 1.6, "refresh": 0.3},
    {"kernel": "exponential", "alpha": 0.2, "h": 0.5, "fitness": "pareto"},
]


@pytest.mark.parametrize(
    ("rank_by", "checksums"),
    [
        ("age", [3673646748, 1528252286, 1938142118, 1605737516, 3892471320]),
        ("degree", [3899228645, 2766324802, 433564825, 4173896990, 1600989560]),
        ("fitness", [530071032, 3890622909, 564261814, 4278915098, 1703755304]),
        ("pagerank", [1974291510, 4018277144, 300245387, 1140696656, 2654132907]),
        (np.arange(20_000) % 37, [650566042, 431806302, 2669318803, 1313374141, 622152773]),
        (
            lambda graph: graph.degrees() % 5,
            [1087931600, 3727616351, 978024377, 2852435245, 3173800273],
        ),
    ],
)
def test_keywords_and_rule_match_version_0_1_checksums(rank_by, checksums):
    for mode, checksum in zip(MODES, checksums, strict=True):
        keywords = {"rank_by": rank_by, **mode}
        m = keywords.pop("m", 3)
        for arguments in keywords, {"rule": rg.ByRank(**keywords)}:
            assert (
                zlib.crc32(rg.grow(20_000, m, rng=11, **arguments).edges().astype("<i4"))
                == checksum
            )
