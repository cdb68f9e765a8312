"""The members that NetworkX users expect, compared with NetworkX."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import rankgrowth as rg


@pytest.fixture(params=["graph", "memory", "neo4j"])
def load(request):
    def load_graph(graph):
        if request.param == "graph":
            return graph
        is_memory = request.param == "memory"
        store = rg.MemoryStore() if is_memory else request.getfixturevalue("neo4j_store")
        rg.write(graph, store)
        return store

    return load_graph


@pytest.mark.parametrize("graph_type", [nx.DiGraph, nx.Graph])
def test_members_match_networkx(load, graph_type):
    expected = graph_type(["ab", "ba", "ca", "bd"])
    expected.add_node("e")
    graph, labels = load(rg.read(expected)), list(expected)
    assert len(graph) == len(expected)
    assert ("a" in graph, "z" in graph, 0 in graph) == (True, False, False)
    assert graph.is_directed == bool(graph.is_directed) == expected.is_directed()
    assert graph.is_directed() is expected.is_directed()
    assert str(graph.is_directed) == str(expected.is_directed())
    for pair in "ab", "ba", "ca", "ac", "db", "aa", "ae", "az", "za":
        assert graph.has_edge(*pair) is expected.has_edge(*pair)
    assert set(graph.neighbors("a")) == set(nx.all_neighbors(expected, "a"))
    directed = expected.to_directed()
    assert graph.in_degree("a") == directed.in_degree("a")
    assert graph.in_degree(labels).tolist() == [directed.in_degree(node) for node in labels]
    assert graph.out_degrees().tolist() == [directed.out_degree(node) for node in labels]
    subgraph = graph.subgraph({"e", "c", "a"}).to_networkx()
    assert nx.utils.graphs_equal(subgraph, expected.subgraph("eca"))
    with pytest.raises(ValueError, match="no node labelled 'z'"):
        graph.subgraph(["a", "z"])


def test_subgraph_of_grown_graph_keeps_births():
    subgraph = rg.grow(10, m=9, rng=0).subgraph([7, 2, 5])
    assert subgraph.labels.tolist() == subgraph.births().tolist() == [2, 5, 7]
    assert subgraph.times().tolist() == [5, 7, 7]


def test_growing_memory_store_answers_for_new_edges():
    store = rg.MemoryStore()
    store.begin({}, initial=rg.Graph([(0, 1)], 2))
    assert (store.has_edge(0, 1), store.in_degree(1)) == (True, 1)
    store.add_node([1])
    assert (store.has_edge(2, 1), store.has_edge(1, 2), store.has_edge(2, 0)) == (
        True,
        False,
        False,
    )
    assert (store.in_degree(1), len(store), 2 in store) == (2, 3, True)


def test_graph_is_true_and_scalar_despite_its_length():
    assert rg.MemoryStore()
    assert rg.Neo4jStore("absent")
    graph = rg.Graph([(0, 1)], 2)
    assert np.array([graph, graph]).shape == (2,)
    assert pd.DataFrame({"seed": [1, 2], "graph": graph})["graph"].tolist() == [graph, graph]
