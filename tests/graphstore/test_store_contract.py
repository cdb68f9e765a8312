"""The contract of every store, tested by equality with `ReferenceStore`."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from reference_store import ReferenceStore

import rankgrowth as rg

WALK_KINDS = ("simple", "metropolis", "non_backtracking")
INF = np.inf
RANKINGS = {
    "age": "age",
    "degree": "degree",
    "distinct": np.random.default_rng(0).normal(size=1500),
    "tied": np.random.default_rng(1).choice([-INF, -1, -0.0, 0.0, 2.5, INF], 60),
    "short": np.array([1.0, -INF, 3.0, 1.0, 7.0]),
}


@pytest.fixture(params=["memory", "neo4j"])
def store(request):
    return rg.MemoryStore() if request.param == "memory" else request.getfixturevalue("neo4j_store")


def build_irregular_graph():
    """Shuffled edges, some reciprocal, with hubs of degree 64, 65 and 200, and isolated nodes."""
    rng = np.random.default_rng(2)
    edges = {(a, b) for a, b in rng.integers(3, 210, (300, 2)).tolist() if a != b}
    edges |= {(b, a) for a, b in sorted(edges)[::7]}
    for hub, degree in enumerate([64, 65, 200]):
        edges |= {(hub, leaf) if leaf % 2 else (leaf, hub) for leaf in range(10, 10 + degree)}
    return 215, rng.permutation(sorted(edges | {(212, 213)}))


def assert_matches_reference(store, reference):
    n, degrees = reference.n_nodes, reference.degrees()
    assert (store.n_nodes, store.n_edges) == (n, sum(degrees) // 2)
    assert store.edges().tolist() == [list(edge) for edge in reference.edges]
    assert store.degrees().tolist() == degrees
    assert store.in_degrees().tolist() == reference.in_degrees()
    assert store.max_in_degree == max(reference.in_degrees())
    assert store.degree_histogram().tolist() == np.bincount(degrees).tolist()
    queried = [*range(n - 1, -1, -1), 0]
    assert [list(neighbours) for neighbours in store.neighbours(queried)] == [
        *map(reference.neighbours, queried)
    ]
    for k in 0, 1, 20, n + 5:
        assert store.top(k).tolist() == sorted(range(n), key=lambda node: -degrees[node])[:k]
    for node in 0, n // 2, n - 1:
        assert store.rank(store.label(node)) == 1 + sum(d > degrees[node] for d in degrees)


def grow_store_and_reference(store, reference, steps, rng):
    for step in range(steps):
        n = reference.n_nodes
        chosen = rng.choice(n, min(n, rng.integers(0, 7)), replace=False)
        if step % 5 == 4:
            store.add_node(chosen)
            reference.add_node(chosen.tolist())
        else:
            ranks, tie_breakers = np.sort(chosen) + 1, rng.random(len(chosen))
            assert store.add_by_rank(ranks, tie_breakers).tolist() == reference.add_by_rank(
                ranks, tie_breakers
            )
    assert store.prestige(range(reference.n_nodes)).tolist() == reference.get_scores()


def test_loaded_graph_matches_reference(store):
    n, edges = build_irregular_graph()
    store.load(rg.Graph(edges, n))
    assert_matches_reference(store, ReferenceStore(n, edges.tolist()))
    assert store.labels.tolist() == list(range(n))
    assert (store.scores, store.metadata) == (None, {})


@pytest.mark.parametrize(
    "labels",
    [
        np.array([7, -(2**63), 2**63 - 1, 0]),
        np.array(["007", "7", "", '\'}) `x` \\u0060 "é"\n😀'], object),
    ],
    ids=["integers", "text"],
)
def test_load_preserves_labels_scores_and_metadata(store, labels):
    scores, metadata = np.array([0.1, -INF, INF, 5e-324]), {"seed": 2**100, "a": [None, "é", 0.1]}
    store.load(rg.Graph([[0, 1], [2, 1]], 4, labels=labels, scores=scores, metadata=metadata))
    copy = rg.read(store)
    assert (copy.labels.tolist(), copy.labels.dtype) == (labels.tolist(), labels.dtype)
    assert (copy.scores.tolist(), copy.metadata) == (scores.tolist(), metadata)
    assert [store.label(node) for node in range(4)] == labels.tolist()
    assert [store.node(str(label)) for label in labels] == [0, 1, 2, 3]
    assert [store.rank(label) for label in labels] == [2, 1, 2, 4]
    for unknown in "07", 1, 2**70:
        with pytest.raises(ValueError, match="no node labelled"):
            store.node(unknown)


@pytest.mark.parametrize("labels", [[1, 2, 3, 4, 5], [40, 3, 0, 2, 1], list("edcba")], ids=str)
def test_node_queries_accept_labels(store, labels):
    store.load(rg.Graph([[0, 3], [1, 3], [3, 2], [2, 1]], 5, labels=labels))
    first, second, third, hub, isolated = labels
    assert store.top(3).tolist() == [hub, second, third]
    assert store.rank(store.top(1)[0]) == 1
    assert store.rank(store.top(5)).tolist() == [1, 2, 2, 4, 5]
    assert (store.degree(hub), store.degree(str(isolated))) == (3, 0)
    assert store.degree(labels).tolist() == store.degrees().tolist()
    assert store.node((hub, first, hub)).tolist() == [3, 0, 3]
    assert store.neighbours(hub).tolist() == [first, second, third]
    assert [neighbours.tolist() for neighbours in store.neighbours([isolated, first])] == [
        [],
        [hub],
    ]
    assert rg.walk(store, 1).tolist() == rg.walk(store, 1, start=first).tolist() == [first, hub]
    for call in store.degree, store.rank, store.neighbours:
        assert len(call([])) == 0
        with pytest.raises(ValueError, match="no node labelled '6'"):
            call([hub, 6])


def test_undirected_in_degree_equals_degree(store):
    store.load(rg.read(nx.star_graph(3)))
    assert store.in_degrees().tolist() == rg.read(store).in_degrees().tolist() == [3, 1, 1, 1]


@pytest.mark.parametrize(
    ("times", "births"),
    [
        ([5, 3, 4], None),
        ([5.5, None, None], [None, 1, None, 9]),
        (["2020-01-02T03:04:05.5", None, "1066-10-14"], [None, "2019-01-01", None, None]),
    ],
    ids=["integers", "floats", "dates"],
)
def test_load_preserves_times_and_attributes(store, times, births):
    attributes = {
        "group": ["a", None, "", "é"],
        "size": [1, 2, None, 2**62 + 1],
        "degree": [0.5, 1, None, 2],
        "ok": [True, False, True, True],
        "joined": np.array(["2020-01-01", "NaT", "1900-01-01", "2021-01-01"], "datetime64[D]"),
    }
    edges = [[0, 1], [1, 2], [2, 0]]
    graph = rg.Graph(edges, 4, labels="abcd", times=times, births=births, attributes=attributes)
    store.load(graph)
    for copy in store, rg.read(store):
        np.testing.assert_array_equal(copy.times(), graph.times(), strict=True)
        pd.testing.assert_frame_equal(copy.nodes(), graph.nodes(), check_like=True)
        assert copy.before(times[0]).to_pandas().shape == graph.before(times[0]).to_pandas().shape


@pytest.mark.parametrize("n", [0, 3])
def test_edgeless_graph_supports_queries(store, n):
    store.load(rg.Graph(np.empty((0, 2), int), n))
    assert (store.n_nodes, store.n_edges, store.edges().shape) == (n, 0, (0, 2))
    assert store.degree_histogram().tolist() == [n][:n]
    assert store.top(5).tolist() == list(range(n))
    assert store.neighbours([]) == []


@pytest.mark.parametrize("kind", WALK_KINDS)
def test_walk_matches_reference(store, kind):
    n, edges = build_irregular_graph()
    store.load(rg.Graph(edges, n))
    reference = ReferenceStore(n, edges.tolist())
    uniforms = np.random.default_rng(3).random(4200)
    uniforms[::50], uniforms[1::50] = 0, np.nextafter(1, 0)
    for start, previous, steps in (
        (2, -1, 4200),
        (2, 73, 33),
        (212, -1, 5),
        (214, -1, 3),
        (5, -1, 0),
    ):
        expected = reference.walk_from(start, uniforms[:steps], kind, previous)
        assert store.walk_from(start, uniforms[:steps], kind, previous).tolist() == expected


@pytest.mark.parametrize("ranking", RANKINGS)
def test_rank_resolution_matches_reference(store, ranking):
    reference = ReferenceStore()
    store.begin({"n": 61})
    store.rank_by(RANKINGS[ranking])
    reference.ranking = RANKINGS[ranking]
    grow_store_and_reference(store, reference, 60, np.random.default_rng(4))
    assert_matches_reference(store, reference)
    scores = store.scores
    assert scores is None if ranking in ("age", "degree") else [*scores] == reference.get_scores()


def test_growth_matches_reference_after_ranking_changes(store):
    graph = rg.grow(40, m=2, rank_by="fitness", rng=5)
    store.load(graph)
    reference, rng = ReferenceStore(40, graph.edges().tolist()), np.random.default_rng(5)
    for ranking in "degree", "distinct", "tied", "age", "degree", "degree", "short":
        store.reopen({"n": 200})
        store.rank_by(RANKINGS[ranking])
        reference.ranking = RANKINGS[ranking]
        grow_store_and_reference(store, reference, 8, rng)
    assert_matches_reference(store, reference)
    assert store.metadata == {"n": 200}


def test_high_degree_adjacency_matches_reference_during_growth(store):
    reference = ReferenceStore(60, [(leaf, 0) for leaf in range(1, 60)])
    store.load(rg.Graph(reference.edges, 60))
    store.reopen({"n": 200})
    store.rank_by("degree")
    for targets in [[0]] * 75 + [list(range(k, 0, -1)) for k in (64, 65, 130)] + [[135, 136, 137]]:
        store.add_node(targets)
        reference.add_node(targets)
    assert_matches_reference(store, reference)
    uniforms = np.random.default_rng(6).random(300)
    for kind in WALK_KINDS:
        assert store.walk_from(0, uniforms, kind).tolist() == reference.walk_from(0, uniforms, kind)


def test_invalid_arguments_leave_store_unchanged(store):
    store.begin({"n": 5})
    store.add_node([0])
    for call, arguments in [
        (store.add_node, ([0, 0],)),
        (store.add_node, ([0, 2],)),
        (store.add_node, ([-1],)),
        (store.add_node, ([0.5],)),
        (store.add_by_rank, (np.array([2, 1]), np.zeros(2))),
        (store.add_by_rank, (np.array([3]), np.zeros(1))),
        (store.add_by_rank, (np.array([1]), np.ones(1))),
        (store.add_by_rank, (np.array([1]), np.zeros(2))),
        (store.get_neighbour_numbers, ([2],)),
        (store.prestige, ([-1],)),
        (store.label, (2,)),
        (store.top, (-1,)),
        (store.walk_from, (2, np.zeros(3))),
        (store.walk_from, (0, np.ones(3))),
        (store.walk_from, (0, np.zeros(3), "lazy")),
    ]:
        with pytest.raises(ValueError, match="must"):
            call(*arguments)
    assert_matches_reference(store, ReferenceStore(2, [(1, 0)]))


def test_overwrite_requires_replace_flag(store):
    store.load(rg.Graph([[0, 1]], 2))
    with pytest.raises(FileExistsError):
        store.load(rg.Graph([[2, 1]], 3))
    with pytest.raises(FileExistsError):
        store.begin({"n": 5})
    assert_matches_reference(store, ReferenceStore(2, [(0, 1)]))
    store.load(rg.Graph([[2, 1]], 3), replace=True)
    assert_matches_reference(store, ReferenceStore(3, [(2, 1)]))


@pytest.mark.parametrize(
    "settings",
    [
        {"rank_by": "age", "h": 0.3},
        {"rank_by": "degree", "alpha": 1.6, "beta": 1.1},
        {"rank_by": "fitness", "fitness": "pareto"},
        {"rank_by": "pagerank", "refresh": 0.5},
    ],
    ids=lambda settings: settings["rank_by"],
)
def test_resumed_bulk_run_equals_uninterrupted_run(store, settings):
    rg.grow(40, rng=7, store=store, **settings)
    model = rg.RankModel.resume(store, n=80)
    for _ in range(15):
        model.step()
    assert (store.metadata["n"], store.n_nodes) == (80, 55)
    rg.RankModel.resume(store).run_model()
    assert np.array_equal(store.edges(), rg.grow(80, rng=7, **settings).edges())


def test_graph_reading_agents_match_memory_store(store):
    settings = {
        "rng": 8,
        "agent_types": {rg.Creator: 1, rg.LiteralCreator: 1, rg.WalkingCreator: 1},
    }
    models = [rg.RankModel(50, store=store, **settings), rg.RankModel(50, **settings)]
    for model in models:
        model.run_model()
    assert np.array_equal(*(model.store.edges() for model in models))


@pytest.mark.parametrize(
    ("ranking", "targets", "path"),
    [
        (
            "age",
            [0, 0, 1, 0, 1, 1, 3, 0, 3, 0, 1, 1, 4, 3, 7, 0, 2, 2, 4, 0, 4],
            [[6, 0, 11], [6, 6, 6], [6, 0, 11]],
        ),
        (
            "degree",
            [0, 0, 1, 0, 1, 1, 3, 1, 2, 1, 0, 0, 5, 3, 4, 1, 3, 3, 5, 1, 2],
            [[6, 0, 7], [6, 6, 6], [6, 1, 11]],
        ),
        (
            "fitness",
            [0, 1, 0, 2, 1, 3, 0, 4, 1, 4, 2, 4, 5, 3, 7, 6, 8, 4, 2, 10, 8],
            [[4, 3, 8], [4, 3, 8], [2, 3, 8]],
        ),
    ],
)
def test_seeded_edges_and_walks_match_pinned_values(store, ranking, targets, path):
    rg.RankModel(12, m=2, rank_by=ranking, rng=7, store=store).run_model()
    assert store.edges()[:, 1].tolist() == targets
    uniforms = np.arange(1, 9) * 0.618 % 1
    assert [store.walk_from(0, uniforms, kind)[-3:].tolist() for kind in WALK_KINDS] == path
