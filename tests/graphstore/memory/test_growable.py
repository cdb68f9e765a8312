"""Batch growth of a store, with attributes, from an arbitrary initial graph."""

import numpy as np
import pytest
from reference_store import ReferenceStore

import rankgrowth as rg

RING = [[0, 1], [1, 2], [2, 3], [3, 0], [1, 0], [0, 2]]
RANKINGS = {"age": "age", "degree": "degree", "scores": np.arange(30.0) % 4}


@pytest.fixture(params=["memory", "neo4j"])
def store(request):
    return rg.MemoryStore() if request.param == "memory" else request.getfixturevalue("neo4j_store")


@pytest.mark.parametrize("ranking", RANKINGS)
def test_batch_growth_from_cyclic_graph_matches_reference(store, ranking):
    store.begin({"n": 200}, initial=rg.Graph(RING, 5))
    reference, rng = ReferenceStore(5, RING), np.random.default_rng(1)
    store.rank_by(RANKINGS[ranking])
    reference.ranking = RANKINGS[ranking]
    for batch, size in enumerate([1, 7, 12, 0, 20, 3]):
        counts = rng.integers(0, 5, size)
        position_lists = [
            np.sort(rng.choice(store.n_nodes + i, k, False)) for i, k in enumerate(counts)
        ]
        flat = np.concatenate([np.empty(0, int), *position_lists])
        tie_breakers, targets, maxima = rng.random(len(flat)), [], []
        for positions in position_lists:
            if batch % 2:
                reference.add_node(positions.tolist())
                targets += positions.tolist()
            else:
                node_tie_breakers = tie_breakers[len(targets) :][: len(positions)]
                targets += reference.add_by_rank(positions + 1, node_tie_breakers)
            maxima.append(max(reference.in_degrees()))
        if batch % 2:
            added = store.add_nodes(counts, flat)
        else:
            added = store.add_nodes_by_rank(counts, flat + 1, tie_breakers)
        assert (added.targets.tolist(), added.max_in_degrees.tolist()) == (targets, maxima)
        nodes, degrees = range(store.n_nodes), reference.degrees()
        lists = [neighbours.tolist() for neighbours in store.get_neighbour_numbers(nodes)]
        assert lists == [reference.neighbours(node) for node in nodes]
        assert store.rank(nodes).tolist() == [1 + sum(e > d for e in degrees) for d in degrees]
    assert store.edges().tolist() == [list(edge) for edge in reference.edges]
    assert store.n_edges == len(reference.edges) - 1


def test_undirected_growth_keeps_labels_and_counts_both_endpoints(store):
    fields = {"labels": ["ann", "7", "cy"], "attributes": {"size": [1, 2, 3]}}
    initial = rg.Graph([[0, 1], [1, 2]], 3, metadata={"directed": False}, **fields)
    store.begin({"n": 9}, initial=initial)
    assert store.add_nodes(np.array([3, 0]), [0, 1, 2]).max_in_degrees.tolist() == [3, 3]
    store.add_node([0, 2, 3, 4], {5: {"size": 6, "team": "a"}, 0: {"size": None}})
    store.add_nodes(np.empty(0, int), [], {1: {"team": "b"}})
    assert store.labels.tolist() == ["ann", "7", "cy", "8", "9", "10"]
    assert store.in_degrees().tolist() == [3, 3, 3, 4, 1, 4]
    assert (store.max_in_degree, store.degree("9"), store.rank("cy")) == (4, 1, 3)
    assert {name: values.tolist() for name, values in store.attributes.items()} == {
        "size": [None, 2, 3, None, None, 6],
        "team": [None, "b", None, None, None, "a"],
    }
    assert initial.attributes["size"].tolist() == [1, 2, 3]


def test_invalid_node_rejects_entire_batch(store):
    store.begin({"n": 500})
    store.add_nodes(np.zeros(299, int), [])
    counts = np.array([1, 2])
    for call, arguments in [
        (store.add_nodes, (counts, [0, 1, 1])),
        (store.add_nodes, (counts, [0, 1, 301])),
        (store.add_nodes, (counts, [0, 1])),
        (store.add_node, ([*range(280), 5],)),
        (store.add_nodes_by_rank, (counts, np.array([1, 2, 2]), np.zeros(3))),
        (store.add_nodes_by_rank, (counts, np.array([301, 1, 2]), np.zeros(3))),
    ]:
        with pytest.raises(ValueError, match="must"):
            call(*arguments)
    assert (store.n_nodes, store.n_edges) == (300, 0)
