import io
import pickle
import re
import tempfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from fake_api import ADJACENCY, GRAPH, PLAN, FakeApi, summarize_estimate

import rankgrowth as rg

METHODS = ["auto", "paper", "reweighted", "metropolis", "poisson"]


@pytest.fixture(autouse=True)
def temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


class RecordingStore:
    """A user-defined store that exposes only `neighbours`, and records its calls."""

    def __init__(self, fetch=ADJACENCY.__getitem__):
        self.queried, self.call_count, self.fetch = [], 0, fetch

    def neighbours(self, nodes):
        self.call_count += 1
        self.queried += nodes.tolist()
        return list(map(self.fetch, nodes))


@pytest.mark.parametrize("method", METHODS)
def test_source_types_give_same_estimate_without_repeated_queries(method):
    plan = {"queries": 400, "method": method, "rng": 3}
    expected = pytest.approx(summarize_estimate(rg.estimate(GRAPH, start=7, **plan)))
    labelled_api = FakeApi(lambda label: {f"n{node:04}" for node in ADJACENCY[int(label[1:])]})
    for source, start in (labelled_api, "n0007"), (RecordingStore(), 7):
        result = rg.estimate(source, start=start, **plan)
        assert summarize_estimate(result) == expected
        assert len(source.queried) == len(set(source.queried)) == 400


def test_estimate_pickle_round_trip():
    for source in GRAPH, ADJACENCY.__getitem__:
        result = rg.estimate(source, **PLAN)
        assert repr(pickle.loads(pickle.dumps(result)).of(float)) == repr(result.of(float))


def test_auto_batches_queries():
    store = RecordingStore()
    rg.estimate(store, queries=3000, rng=1)
    assert store.call_count < 300


def test_any_iterable_is_accepted_without_self_loops_or_duplicates():
    for container in np.array, pd.Series, iter, tuple:
        result = rg.estimate(lambda k, f=container: f([k, (k + 1) % 5, (k - 1) % 5] * 2), start=0)
        assert (result.size, result.mean_degree, result.exact) == (5, 2, True)
    assert rg.estimate(nx.cycle_graph(5).__getitem__, start=0).size == 5


def create_private_fetch(mode):
    def fetch(label):
        if label % 10 != 9:
            return ADJACENCY[label]
        if mode == "raise":
            raise rg.Unavailable
        return []

    return fetch


@pytest.mark.parametrize("method", METHODS)
def test_private_nodes_are_treated_as_missing_data(method):
    plan = PLAN | {"queries": 1000, "method": method}
    result = rg.estimate(create_private_fetch("raise"), **plan)
    assert summarize_estimate(
        rg.estimate(create_private_fetch("empty"), **plan)
    ) == summarize_estimate(result)
    assert result.missing_share == pytest.approx(0.1, abs=0.04)
    assert f"unavailable {result.missing_share:.1%}" in repr(result)
    assert result.mended_links == 0
    low, high = result.size_interval(0.99)
    assert low < 5000 < high


def test_component_with_private_node_is_not_exact():
    lists = {"a": ["b", "private"], "b": ["a"], "private": []}
    result = rg.estimate(lists.get, start="a")
    assert (round(result.size), result.exact) == (3, False)


@pytest.mark.parametrize("limit", [20, 50, 100])
@pytest.mark.parametrize("method", ["auto", "reweighted"])
def test_truncated_lists_require_degree(limit, method):
    plan = PLAN | {"queries": 1000, "method": method}
    api = FakeApi(lambda label: ADJACENCY[label][:limit])
    with pytest.raises(ValueError, match=f"truncated at {limit}:"):
        rg.estimate(api, **plan)
    result = rg.estimate(
        lambda k: rg.Answer(ADJACENCY[k][:limit], degree=len(ADJACENCY[k])), **plan
    )
    assert result.max_degree == GRAPH.degrees().max()
    assert "truncated lists" in repr(result)
    assert result.mended_links == 0


def test_truncation_of_all_lists_is_detected():
    regular = nx.random_regular_graph(12, 1000, seed=1)
    with pytest.raises(ValueError, match="truncated at 11"):
        rg.estimate(lambda label: list(regular[label])[:11], **PLAN)


def test_truncation_of_few_lists_is_detected():
    ring = {k: [(k - 1) % 60, (k + 1) % 60] for k in range(60)}
    for k in 10, 20, 30:
        ring[k] += [k + 5, k + 28]
        ring[k + 5].append(k)
        ring[k + 28].append(k)
    for graph, limit in (ring, 3), (nx.wheel_graph(60), 50):
        with pytest.raises(ValueError, match=f"truncated at {limit}:"):
            rg.estimate(lambda k, g=graph, n=limit: list(g[k])[:n], start=1)


def drop_list_entries(graph, fraction, seed):
    """Return the graph's neighbour lists, with a random `fraction` of the entries removed."""
    rng = np.random.default_rng(seed)
    return {node: [x for x in graph[node] if rng.random() >= fraction] for node in graph}


@pytest.mark.parametrize(
    "graph",
    [nx.random_regular_graph(50, 400, seed=1), nx.wheel_graph(600), nx.complete_graph(101)],
    ids=["regular", "wheel", "clique"],
)
@pytest.mark.parametrize("fraction", [0, 0.02])
def test_untruncated_lists_pass_validation(graph, fraction):
    for seed in range(3):
        assert (
            rg.estimate(
                drop_list_entries(graph, fraction, seed).get, start=1, queries=300, rng=seed
            ).size
            > 100
        )


def test_asymmetric_edges_are_symmetrised_and_reported():
    lists = {node: list(neighbours) for node, neighbours in nx.karate_club_graph().adj.items()}
    for node, other in (0, 31), (33, 8), (5, 16):
        lists[node].remove(other)
    result = rg.estimate(lists.get, start=0)
    assert (result.mended_links, result.mean_degree) == (3, 2 * 78 / 34)
    assert "symmetrised edges 3" in repr(result)


@pytest.mark.parametrize("start", [0, 1, 2, 5, 40, 4999])
def test_out_edges_only_raises_value_error(start):
    with pytest.raises(ValueError, match="both directions"):
        rg.estimate(lambda k: [x for x in ADJACENCY[k] if x < k], start=start)


def test_asymmetric_source_fails_within_64_queries():
    api = FakeApi(lambda k: [2 * k, 2 * k + 1])
    with pytest.raises(ValueError, match="both directions"):
        rg.estimate(api, start=1, queries=5000)
    assert len(api.queried) <= 64


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("bob", "list of labels, got 'bob'"),
        (None, "got None: raise rg.Unavailable"),
        ({"error": "rate limit"}, "got {'error': 'rate limit'}"),
        ({}, "got {}"),
        (pd.DataFrame({"friend": ["bob"]}), "got a DataFrame"),
        (io.BytesIO(b"bob"), "response"),
        (OSError("down"), "returned an exception for 'ann'"),
        ([{"id": 1}], "numbers or strings"),
        (["bob", None], "got None in the list"),
        ([1.0, np.nan], "got nan in the list"),
        (pd.array(["bob", None], "string"), "numbers or strings"),
        (rg.Answer({"error": 1}), "list of labels"),
        (rg.Answer(["bob"], degree=-1), "degree of 'ann'"),
        (rg.Answer(["bob"], cost="3"), "cost of 'ann'"),
        (rg.Answer(["bob"], values=[3]), "values of 'ann'"),
        (rg.Unavailable(), "no neighbours for 'ann'"),
    ],
)
def test_invalid_reply_raises_value_error(reply, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        rg.estimate(lambda _: reply, start="ann")


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        (FakeApi(), {}, "start=LABEL"),
        (FakeApi(), {"start": []}, "start must"),
        (FakeApi(), {"start": 1, "fraction": 0.1}, "size is unknown"),
        (FakeApi(), {"start": 1, "method": "uniform"}, "can sample nodes"),
        (FakeApi(), {"start": 1, "random_node": 5}, "random_node must"),
        (FakeApi(), {"start": 1, "retries": -1}, "retries must"),
        (FakeApi(), {"start": 1, "precision": 5}, "precision must"),
        (FakeApi(), {"start": 1, "size": 10}, "size=10 is less than"),
        (
            lambda k: map(str, ADJACENCY[int(k)]),
            {"start": 1},
            "'1', which differs in type from the label 1",
        ),
        (RecordingStore(), {"start": "ann"}, "batch=True"),
        (
            RecordingStore(create_private_fetch("empty")),
            {"rng": 1},
            "is listed, but has no neighbours",
        ),
        (RecordingStore(lambda k: ADJACENCY[k][:50]), {"rng": 1}, "truncated at 50"),
    ],
)
def test_invalid_source_or_argument_raises_value_error(source, arguments, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        rg.estimate(source, **arguments)
