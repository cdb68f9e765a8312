"""Behaviour specific to Neo4jStore: shared databases, failures and stored releases."""

import json
import secrets
import subprocess
import sys
import zlib
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from neo4j_tools import (
    INJECTION_TEXT,
    MATCH_NODES,
    assert_store_matches,
    get_database_size,
    list_states,
    read_relationships,
    run_cli,
    wait_until,
)
from stored_examples import build_graphs, get_run_parameters

import rankgrowth as rg
from rankgrowth.graphstore.neo4j import bulk_load

pytestmark = pytest.mark.usefixtures("neo4j_env")


@pytest.mark.parametrize("ranking", ["degree", "fitness"])
def test_edges_are_stored_as_relationships_and_deleted_on_drop(neo4j_store, cypher, ranking):
    before = get_database_size(cypher)
    rg.grow(300, alpha=2, rank_by=ranking, rng=1, store=neo4j_store)
    rg.RankModel.resume(neo4j_store, n=310).run_model()
    assert read_relationships(cypher, neo4j_store) == sorted(neo4j_store.edges().tolist())
    assert run_cli("neo4j", "drop", neo4j_store.name).exit_code == 0
    assert not neo4j_store.exists()
    assert get_database_size(cypher) == before


def test_multi_batch_graph_loads_resumes_and_drops(neo4j_store, cypher):
    before = get_database_size(cypher)
    graph = rg.grow(11_000, m=2, alpha=1.5, rank_by="fitness", rng=1, store=neo4j_store)
    assert_store_matches(neo4j_store, graph)
    assert read_relationships(cypher, neo4j_store) == sorted(graph.edges().tolist())
    rg.RankModel.resume(neo4j_store, n=11_020).run_model()
    expected = rg.grow(11_020, m=2, alpha=1.5, rank_by="fitness", rng=1)
    assert np.array_equal(neo4j_store.edges(), expected.edges())
    neo4j_store.drop()
    assert get_database_size(cypher) == before


def test_replace_and_drop_preserve_other_graphs_and_user_data(neo4j_store, cypher):
    other = rg.Neo4jStore(neo4j_store.name + INJECTION_TEXT)
    other_graph = rg.grow(30, rng=1, store=other)
    rg.grow(30, rng=2, store=neo4j_store)
    user_node = "(:Note {name: $name, graph: g.graph, id: 3})"
    cypher(
        f"{MATCH_NODES} WHERE n.id = 3 CREATE {user_node}<-[:LINKS_TO]-(n)", name=neo4j_store.name
    )
    rg.grow(20, rng=3, store=neo4j_store, force=True)
    neo4j_store.drop()
    assert_store_matches(other, other_graph)
    query = "MATCH (:Note {name: $name})<-[:LINKS_TO]-(n) RETURN n.id, labels(n)"
    assert cypher(query, name=neo4j_store.name) == [[3, []]]


def load_fixture(file_name, neo4j_store, cypher):
    """Create the nodes and relationships that a release wrote, and return their stores by name."""

    def decode_time(value):
        return datetime.fromisoformat(value["localdatetime"]) if "localdatetime" in value else value

    stored = json.loads(Path(__file__).with_name(file_name).read_text(), object_hook=decode_time)
    rg.grow(2, store=neo4j_store)  # creates the indexes
    stores, numbers = {}, {}
    for header in stored["RankGraph"]:
        stores[header["name"]] = store = rg.Neo4jStore(f"{neo4j_store.name} {header['name']}")
        numbers[header["graph"]], header["name"] = -secrets.randbelow(10**9), store.name
    for label, rows in stored.items():
        rows = [row | {"graph": numbers[row["graph"]]} for row in rows]
        create = f"CREATE (n:{label}) SET n = row"
        if label == "LINKS_TO":
            create = """MATCH (a:RankNode {graph: row.graph, id: row.ends[0]})
                MATCH (b:RankNode {graph: row.graph, id: row.ends[1]})
                CREATE (a)-[:LINKS_TO {time: row.time}]->(b)"""
        cypher(f"UNWIND $rows AS row {create}", rows=rows)
    return stores


def test_graphs_of_release_0_2_0_load_and_resume(neo4j_store, cypher):
    stores = load_fixture("graphs-0.2.0.json", neo4j_store, cypher)
    mixture, expected_graphs = stores.pop("mixture"), build_graphs()
    assert stores.keys() == expected_graphs.keys()
    for name, expected in expected_graphs.items():
        assert list_states(stores[name].name) == ["complete"]
        assert_store_matches(stores[name], expected, metadata=False)
        version = {"rankgrowth": "0.2.0"} if name == "grown" else {}
        assert stores[name].metadata == expected.metadata | version

    assert (list_states(mixture.name), mixture.n_nodes) == (["unfinished run"], 15)
    rg.RankModel.resume(mixture).run_model()
    assert list_states(mixture.name) == ["complete"]
    assert_store_matches(mixture, rg.grow(**get_run_parameters()), metadata=False)
    assert zlib.crc32(mixture.edges().astype("<i8").tobytes()) == 4203251660  # computed by 0.2.0


def test_graphs_of_release_0_1_0_load_and_resume(neo4j_store, cypher):
    """The file contains every node and relationship that version 0.1.0 wrote for three graphs."""
    stores = load_fixture("graphs-v1.json", neo4j_store, cypher)
    star = stores.pop("star")
    assert_store_matches(star, rg.read([(f"leaf {i}", "hub") for i in range(66)]), metadata=False)
    assert (star.times(), star.attributes, star.rank("leaf 3")) == (None, {}, 2)
    for ranking, store in stores.items():
        assert list_states(store.name) == ["unfinished run"]
        rg.RankModel.resume(store).run_model()
        assert_store_matches(store, rg.grow(60, rank_by=ranking, rng=1), metadata=False)
        assert store.query("MATCH (g:RankGraph {graph: $graph}) RETURN g.finished").iat[0, 0]

    star.query("MATCH (g:RankGraph {graph: $graph}) SET g.version = 3", write=True)
    assert list_states(star.name) == ["from a newer rankgrowth"]
    for call in star.edges, star.drop, lambda: star.begin({}, replace=True):
        with pytest.raises(ValueError, match="upgrade rankgrowth"):
            call()
    cypher("MATCH (g:RankGraph {name: $name}) SET g.version = 1", name=star.name)
    star.drop()


def test_name_is_normalised_unless_stored_verbatim(neo4j_store, cypher):
    name = neo4j_store.name
    normalised = rg.grow(20, rng=1, store=rg.Neo4jStore(f" neo4j:{name} "))
    assert list_states(name) == ["complete"]
    assert_store_matches(rg.read(f"neo4j:{name}"), normalised)
    for variant in f"neo4j:{name}", f"{name} ":
        older = rg.grow(30, rng=2, store=rg.Neo4jStore(f"{name}-old"))
        cypher("MATCH (g:RankGraph {name: $a}) SET g.name = $b", a=f"{name}-old", b=variant)
        assert_store_matches(rg.Neo4jStore(variant), older)
        assert_store_matches(rg.read(f"neo4j:{variant}"), older)
        if variant.startswith("neo4j:"):
            assert "there are graphs named" in run_cli("neo4j", "drop", variant).stderr
        assert run_cli("neo4j", "drop", f"neo4j:{variant}").exit_code == 0
        assert (list_states(variant), list_states(name)) == ([], ["complete"])
    assert run_cli("neo4j", "drop", f"neo4j:{name}").exit_code == 0
    assert list_states(name) == []


def test_query_returns_dataframe_and_is_read_only_by_default(neo4j_store):
    graph, nodes = rg.grow(50, rng=1, store=neo4j_store), "MATCH (n:RankNode {graph: $graph})"
    query = f"{nodes} WHERE n.id < $stop RETURN n.id AS id, n.degree AS degree ORDER BY id"
    table = neo4j_store.query(query, stop=3)
    assert table.to_dict("list") == {"id": [0, 1, 2], "degree": graph.degrees()[:3].tolist()}
    assert list(neo4j_store.query(query, stop=0)) == ["id", "degree"]
    with pytest.raises(PermissionError, match="write=True"):
        neo4j_store.query(f"{nodes} SET n.seen = true")
    with pytest.raises(ValueError, match="MATSH"):
        neo4j_store.query("MATSH (n) RETURN n")
    assert neo4j_store.attributes == {}
    neo4j_store.query(f"{nodes} SET n.seen = true", write=True)
    assert neo4j_store.attributes["seen"].all()


def test_concurrent_load_invalidates_first_load(neo4j_store, cypher, monkeypatch):
    competing_graph, create_edges = rg.grow(20, rng=1), bulk_load._StagingLoad._create_edges
    rg.write(competing_graph, neo4j_store)
    before = get_database_size(cypher)

    def load_competing_graph(load, *edges):
        monkeypatch.setattr(bulk_load._StagingLoad, "_create_edges", create_edges)
        assert_store_matches(
            neo4j_store, competing_graph
        )  # the graph being replaced is still complete
        rg.write(competing_graph, rg.Neo4jStore(neo4j_store.name), force=True)
        return create_edges(load, *edges)

    monkeypatch.setattr(bulk_load._StagingLoad, "_create_edges", load_competing_graph)
    with pytest.raises(OSError, match="another writer"):
        rg.grow(30, rng=2, store=neo4j_store, force=True)
    assert_store_matches(neo4j_store, competing_graph)
    assert get_database_size(cypher) == before


def test_killed_load_is_unreadable_and_can_be_repeated(neo4j_store, cypher):
    [[nodes, edges]] = get_database_size(cypher)
    command = ["grow", "--nodes", "20000", "--seed", "1", "--out", f"neo4j:{neo4j_store.name}"]
    with subprocess.Popen([sys.executable, "-m", "rankgrowth", *command]) as client:
        wait_until(lambda: get_database_size(cypher)[0][0] > nodes + 1)
        client.kill()
    assert list_states(neo4j_store.name) == ["unfinished load"]
    assert not neo4j_store.exists()
    assert "unfinished" in run_cli("info", command[-1]).stderr
    assert run_cli(*command).exit_code == 0
    assert_store_matches(neo4j_store, graph := rg.grow(20_000, rng=1))
    assert list_states(neo4j_store.name) == ["complete"]
    assert get_database_size(cypher)[0][1] == edges + graph.n_edges


def test_cli_results_match_between_neo4j_and_parquet(neo4j_store, tmp_path):
    store_name, file, copy = (
        f"neo4j:{neo4j_store.name}",
        tmp_path / "a.parquet",
        tmp_path / "b.parquet",
    )
    settings = ["--rank-by", "fitness", "--seed", 3]
    assert run_cli("grow", "--nodes", 300, *settings, "--out", file).exit_code == 0
    assert run_cli("convert", file, store_name).exit_code == 0
    assert "--force" in run_cli("convert", file, store_name).stderr
    assert run_cli("run", "--store", store_name, "--resume", "--nodes", 320).exit_code == 0
    assert run_cli("convert", store_name, copy).exit_code == 0
    assert np.array_equal(rg.read(copy).edges(), rg.grow(320, rank_by="fitness", rng=3).edges())
    actual, expected = (
        json.loads(run_cli("info", source, "--json").stdout) for source in (store_name, copy)
    )
    assert all(actual[key] == expected[key] for key in ("nodes", "edges", "max_degree"))
    assert f"{neo4j_store.name}" in run_cli("neo4j", "list").stdout


def test_missing_graph_raises_file_not_found_error(neo4j_store):
    for call in neo4j_store.edges, neo4j_store.drop, lambda: rg.RankModel.resume(neo4j_store):
        with pytest.raises(FileNotFoundError, match=f"no graph named '{neo4j_store.name}'"):
            call()


@pytest.mark.parametrize("name", ["", " ", "neo4j: ", "two\nlines", "x" * 201, 7])
def test_invalid_name_raises_value_error(name):
    with pytest.raises(ValueError, match="name"):
        rg.Neo4jStore(name)


def test_oversized_label_is_rejected_before_writing(neo4j_store):
    graph = rg.Graph([[0, 1]], 2, labels=np.array(["a", "é" * 4001], object))
    with pytest.raises(ValueError, match="8,000 bytes"):
        rg.write(graph, neo4j_store)
    assert list_states(neo4j_store.name) == []
