"""`infer` on a store gives the result that it gives on the same graph in memory."""

import pytest
from pandas.testing import assert_frame_equal

import rankgrowth as rg

RULES = ["age", "preferential"]


@pytest.fixture(params=["memory", "neo4j"])
def store(request):
    return rg.MemoryStore() if request.param == "memory" else request.getfixturevalue("neo4j_store")


def assert_inference_matches(source, graph):
    actual, expected = (rg.infer(each, RULES, rng=1) for each in (source, graph))
    assert_frame_equal(actual.table, expected.table, check_exact=True)
    assert actual.best.rule == expected.best.rule
    return actual


def test_infer_recovers_rule_of_run_in_store(store):
    rg.RankModel(400, alpha=1.0, rank_by="age", rng=1, store=store).run_model()
    inference = assert_inference_matches(store, rg.grow(400, alpha=1.0, rank_by="age", rng=1))
    assert inference.best is inference["age"]
    low, high = inference.best.interval("alpha")
    assert low < 1.0 < high


def test_infer_reads_labels_and_edge_times_of_named_store(neo4j_store):
    grown = rg.grow(200, rng=2)
    labels, times = [f"paper {i}" for i in range(200)], 1990 + grown.times()[::-1] // 10
    graph = rg.Graph(grown.edges()[::-1], 200, labels=labels, times=times)
    rg.write(graph, neo4j_store)
    assert_inference_matches(f"neo4j:{neo4j_store.name}", graph)
