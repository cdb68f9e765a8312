"""Runs in Neo4j: commits, interruptions and replacement of existing graphs."""

import networkx as nx
import numpy as np
import pytest
from neo4j_tools import (
    assert_store_matches,
    get_database_size,
    list_states,
    read_relationships,
    run_cli,
)

import rankgrowth as rg
from rankgrowth.graphstore.neo4j.connection import Connection

pytestmark = pytest.mark.usefixtures("neo4j_env")

PROGRESS_QUERY = (
    "MATCH (g:RankGraph {name: $name}) RETURN g.state, g.finished, g.nodes ORDER BY g.state"
)


def test_step_uses_one_round_trip_and_reads_are_batched(neo4j_store):
    model = rg.RankModel(30, store=neo4j_store, rng=1)
    before = neo4j_store.round_trips
    for _ in range(20):
        model.step()
    assert neo4j_store.round_trips == before + 20
    neo4j_store.walk_from(0, np.zeros(4000))
    neo4j_store.get_neighbour_numbers(range(20))
    assert neo4j_store.round_trips <= before + 24  # allows for one recount


@pytest.mark.parametrize("ranking", ["age", "degree", "fitness"])
def test_run_model_batches_commits(neo4j_store, cypher, ranking):
    model = rg.RankModel(700, alpha=1.5, rank_by=ranking, store=neo4j_store, rng=1)
    before = neo4j_store.round_trips
    model.run_model()
    assert neo4j_store.round_trips - before < 350
    graph = rg.grow(700, alpha=1.5, rank_by=ranking, rng=1)
    assert_store_matches(neo4j_store, graph, metadata=False)
    assert read_relationships(cypher, neo4j_store) == sorted(graph.edges().tolist())
    for actual, expected in zip(
        *(g.get_neighbour_numbers(range(700)) for g in (neo4j_store, graph)), strict=True
    ):
        assert np.array_equal(actual, expected)


def test_header_records_run_progress(neo4j_store, cypher):
    model = rg.RankModel(10, store=neo4j_store, rng=1)
    model.step()
    assert cypher(PROGRESS_QUERY, name=neo4j_store.name) == [["ready", False, 2]]
    model.run_model()
    assert cypher(PROGRESS_QUERY, name=neo4j_store.name) == [["ready", True, 10]]
    rg.RankModel.resume(neo4j_store, n=12)
    assert cypher(PROGRESS_QUERY, name=neo4j_store.name) == [["ready", False, 10]]


def test_forced_run_keeps_old_graph_until_finished(neo4j_store, cypher):
    name, before = neo4j_store.name, get_database_size(cypher)
    old, reader = rg.grow(30, rng=1, store=neo4j_store), rg.Neo4jStore(name)
    model = rg.RankModel(20, store=neo4j_store, rng=2, force=True)
    for _ in range(5):
        model.step()
    assert neo4j_store.n_nodes == 6
    assert_store_matches(reader, old)
    assert list_states(name) == ["complete", "unfinished replacement"]

    assert run_cli("run", "--resume", "--store", f"neo4j:{name}").exit_code == 0
    for store in reader, neo4j_store:
        assert np.array_equal(store.edges(), rg.grow(20, rng=2).edges())
    assert cypher(PROGRESS_QUERY, name=name) == [["ready", True, 20]]
    reader.drop()
    assert get_database_size(cypher) == before


def test_forced_run_can_be_dropped_restarted_or_shortened(neo4j_store):
    name, old = neo4j_store.name, rg.grow(30, rng=1, store=neo4j_store)
    rg.RankModel(20, store=neo4j_store, rng=2, force=True).step()
    assert run_cli("neo4j", "drop", name, "--unfinished").exit_code == 0
    assert list_states(name) == ["complete"]
    assert_store_matches(rg.Neo4jStore(name), old)

    for seed in 3, 4:
        rg.RankModel(20, store=neo4j_store, rng=seed, force=True).step()
    assert list_states(name) == ["complete", "unfinished replacement"]
    rg.RankModel.resume(rg.Neo4jStore(name), n=2)
    assert list_states(name) == ["complete"]
    assert rg.Neo4jStore(name).metadata["seed"] == 4


def test_second_writer_invalidates_first_writer(neo4j_store):
    first = rg.RankModel(20, store=neo4j_store, rng=1)
    first.step()
    assert list_states(neo4j_store.name) == ["unfinished run"]
    second = rg.RankModel.resume(rg.Neo4jStore(neo4j_store.name))
    for _ in range(2):
        with pytest.raises(OSError, match="another writer"):
            first.step()
        second.step()
    second.run_model()
    assert np.array_equal(neo4j_store.edges(), rg.grow(20, rng=1).edges())
    assert list_states(neo4j_store.name) == ["complete"]


def test_lost_response_does_not_duplicate_write(neo4j_store, monkeypatch):
    model, write = rg.RankModel(20, store=neo4j_store, rng=1), Connection.write_idempotent

    def write_and_lose_response(*arguments, **parameters):
        monkeypatch.setattr(Connection, "write_idempotent", write)
        assert write(*arguments, **parameters)
        raise ConnectionError

    monkeypatch.setattr(Connection, "write_idempotent", write_and_lose_response)
    with pytest.raises(ConnectionError):
        model.step()
    model.run_model()
    assert np.array_equal(neo4j_store.edges(), rg.grow(20, rng=1).edges())


def make_rules():
    by_rank = [rg.ByRank(by, h=0.5) for by in ("degree", "fitness", "youth", "latest")]
    recent = rg.ByRank("recent", window=20)
    mixtures = [rg.Mixture({rule: 0.6, rg.Closure(): 0.4}) for rule in (*by_rank[:2], recent)]
    return [*by_rank, recent, rg.Preferential(0.8), rg.Uniform(), rg.Closure(), *mixtures]


@pytest.mark.parametrize("start", ["cycles", "undirected"])
def test_resumed_run_from_initial_graph_matches_grow_for_every_rule(neo4j_store, start):
    pairs = [("a", "b"), ("b", "c"), ("c", "a"), ("d", "a"), ("a", "d"), ("7", "d")]
    initial = rg.read(pairs if start == "cycles" else nx.Graph(pairs))
    m = np.resize([2, 0, 3, 1], 19)
    for rule in make_rules():
        model = rg.RankModel(
            24, m, rule=rule, initial=initial, rng=1, store=neo4j_store, force=True
        )
        for _ in range(7):
            model.step()
        rg.RankModel.resume(f"neo4j:{neo4j_store.name}").run_model()
        graph = rg.grow(24, m, rule=rule, initial=initial, rng=1)
        assert np.array_equal(neo4j_store.edges(), graph.edges()), rule
    assert_store_matches(neo4j_store, graph, metadata=False)


def test_agent_attributes_are_stored_as_properties_across_resume(neo4j_store):
    class Grouped(rg.Creator):
        def pick(self):
            self.attributes["group"] = "ab"[self.node % 2]
            return self.draw(1)

    model = rg.RankModel(8, agent_types=Grouped, rng=1, store=neo4j_store)
    for _ in range(3):
        model.step()
    rg.RankModel.resume(rg.Neo4jStore(neo4j_store.name), agent_types=Grouped).run_model()
    groups = "MATCH (n:RankNode {graph: $graph}) WHERE n.id > 0 RETURN n.group ORDER BY n.id"
    assert list(neo4j_store.query(groups)["n.group"]) == list("bababab")
    assert list(neo4j_store.attributes["group"]) == [None, *"bababab"]
