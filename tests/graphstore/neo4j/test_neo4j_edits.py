"""How the store handles data that a user reads, adds or deletes with Cypher."""

import datetime

import numpy as np
import pytest
from neo4j_tools import (
    INJECTION_TEXT,
    MATCH_NODES,
    assert_store_matches,
    get_database_size,
    run_cli,
)

import rankgrowth as rg

pytestmark = pytest.mark.usefixtures("neo4j_env")

MATCH_GRAPH_NODES = "MATCH (n:RankNode {graph: $graph})"


def build_node_match(name, number):
    return f"MATCH ({name}:RankNode {{graph: $graph, id: {number}}})"


def make_dates(*texts, unit="us"):
    return np.array(texts, f"datetime64[{unit}]")


@pytest.mark.parametrize(
    ("times", "births"),
    [
        ([2**60 + 1, 5, 3], None),
        ([1.5, None, 3], [0, None, 1, 7]),
        (None, [0, 1, 2, 3]),
        (
            make_dates("1890-01-02", "NaT", "2020-05-06T07:08:09.5"),
            make_dates("1880", "NaT", "NaT", "2001"),
        ),
        (make_dates(*["2020-01-01T00:00:00.000000001"] * 3, unit="ns"), None),
    ],
)
def test_times_and_attributes_round_trip_and_are_deleted_on_drop(
    neo4j_store, cypher, times, births
):
    attributes = {
        INJECTION_TEXT: [INJECTION_TEXT, None, "", "7"],
        "age": [2**60 + 1, None, 3, 4],
        "height": [1.0, np.nan, np.inf, 2.5],
        "member": [True, False, None, True],
        "joined": make_dates("2020-01-01T00:00:00.000000001", "NaT", "1900", "2000", unit="ns"),
        "empty": [None] * 4,
    } | {name: list("abcd") for name in ("degree", "attribute_degree", "graph", "id", "label", "")}
    edges = [[1, 0], [2, 0], [2, 1]]
    graph = rg.Graph(
        edges, 4, labels=list("wxyz"), times=times, births=births, attributes=attributes
    )
    initial_size = get_database_size(cypher)
    rg.write(graph, neo4j_store)
    assert_store_matches(neo4j_store, graph)
    query = (
        f"{MATCH_NODES} WHERE n.label = 'y' RETURN n.age, n.member, n.degree, n.attribute_degree"
    )
    assert cypher(query, name=neo4j_store.name) == [[3, None, 2, "c"]]
    neo4j_store.drop()
    assert get_database_size(cypher) == initial_size


def test_properties_set_in_cypher_are_read(neo4j_store):
    rg.write(rg.Graph([[1, 0], [2, 0]], 3), neo4j_store)
    assert neo4j_store.times() is None
    neo4j_store.query(
        f"""{build_node_match("a", 1)} MATCH (a)-[edge]->(b) {build_node_match("c", 2)}
        SET a.tags = ['x', 'y'], a.since = date('2020-02-03'), a.label = 'one', b.score = 0.5,
            edge.time = datetime('2020-01-01T12:00[Europe/Paris]'), b.birth = date('2019-01-01')
        CREATE (a)-[:LINKS_TO {{time: datetime()}}]->(c)""",
        write=True,
    )
    graph = rg.read(neo4j_store)
    assert {
        name: values.tolist() for name, values in graph.attributes.items() if name != "score"
    } == {
        "label": [None, "one", None],
        "since": [None, datetime.datetime(2020, 2, 3), None],
        "tags": [None, '["x", "y"]', None],
    }
    np.testing.assert_array_equal(graph.attributes["score"], [0.5, np.nan, np.nan])
    np.testing.assert_array_equal(graph.times(), make_dates("2020-01-01T11:00", "NaT"))
    np.testing.assert_array_equal(
        graph.births(), make_dates("2019-01-01", "2020-01-01T11:00", "NaT")
    )
    assert neo4j_store.label(1) == 1


def test_resume_preserves_user_properties(neo4j_store):
    rg.grow(10, rng=1, store=neo4j_store)
    neo4j_store.query(f"{MATCH_GRAPH_NODES} SET n.place = 'Paris', n.fitness = 'good'", write=True)
    rg.RankModel.resume(neo4j_store, n=12).run_model()
    assert {name: list(values) for name, values in neo4j_store.attributes.items()} == {
        "fitness": ["good"] * 10 + [None] * 2,
        "place": ["Paris"] * 10 + [None] * 2,
    }


@pytest.mark.parametrize("replace_first", [False, True])
def test_drop_preserves_user_data(neo4j_store, cypher, caplog, replace_first):
    [[nodes, edges]] = get_database_size(cypher)
    rg.write(rg.Graph([[i + 1, i] for i in range(11)], 12), neo4j_store)
    for change in [
        f"{build_node_match('a', 0)} SET a:Starred",
        f"{build_node_match('a', 10)} SET a.birth = 1990",
        f"{build_node_match('a', 1)} SET a.note = 'mine'",
        f"{build_node_match('a', 2)} {build_node_match('b', 4)} CREATE (a)-[:LINKS_TO]->(b)",
        # This one is parallel to a stored edge.
        f"{build_node_match('a', 6)} {build_node_match('b', 5)} CREATE (a)-[:LINKS_TO]->(b)",
        f"{build_node_match('a', 8)} MATCH (a)-[edge]->() SET edge.weight = 2",
    ]:
        neo4j_store.query(change, write=True)
    if replace_first:
        rg.write(rg.Graph([], 1), neo4j_store, force=True)
    neo4j_store.drop()
    assert "Kept 9 of its nodes" in caplog.text
    assert get_database_size(cypher) == [[nodes + 9, edges + 3]]
    kept_query = """MATCH (n {dropped_from: $name})
        RETURN n.id, labels(n), n.note, [(n)-[edge]->(to) | [to.id, edge.weight]] ORDER BY n.id"""
    assert cypher(kept_query, name=neo4j_store.name) == [
        [0, ["Starred"], None, []],
        [1, [], "mine", []],
        [2, [], None, [[4, None]]],
        [4, [], None, []],
        [5, [], None, []],
        [6, [], None, [[5, None]]],
        [7, [], None, []],
        [8, [], None, [[7, 2]]],
        [10, [], None, []],
    ]


@pytest.mark.parametrize(
    "deletion", ["DETACH DELETE n", "MATCH (n)-[edge]->() WITH edge LIMIT 1 DELETE edge"]
)
def test_deleted_node_or_edge_raises_os_error(neo4j_store, cypher, monkeypatch, deletion):
    monkeypatch.setattr("rankgrowth.graphstore.neo4j.reader._RETRY_SECONDS", ())
    initial_size = get_database_size(cypher)
    assert_store_matches(neo4j_store, rg.grow(30, rng=1, store=neo4j_store))
    neo4j_store.query(f"{build_node_match('n', 7)} {deletion}", write=True)
    for call in [
        rg.read,
        lambda store: store.neighbours([6, 8]),
        lambda store: store.rank(0),
        lambda store: rg.walk(store, 5, rng=1),
        lambda store: rg.RankModel.resume(store, n=40),
    ]:
        for store in neo4j_store, rg.Neo4jStore(neo4j_store.name):
            with pytest.raises(OSError, match="have been deleted"):
                call(store)
    assert run_cli("neo4j", "drop", neo4j_store.name).exit_code == 0
    assert get_database_size(cypher) == initial_size


def test_step_with_deleted_target_rolls_back(neo4j_store, cypher):
    model = rg.RankModel(10, store=neo4j_store, rng=1)
    model.step()
    neo4j_store.query(f"{build_node_match('n', 1)} DETACH DELETE n", write=True)
    initial_size = get_database_size(cypher)
    with pytest.raises(OSError, match="have been deleted"):
        model.step()
    assert get_database_size(cypher) == initial_size
    neo4j_store.drop()


def test_equivalent_index_with_other_name_is_accepted(neo4j_store, cypher):
    rg.grow(10, rng=1, store=neo4j_store)
    cypher("DROP INDEX rankgrowth_RankArcs_page")
    cypher("CREATE INDEX mine FOR (n:RankArcs) ON (n.graph, n.page)")
    try:
        assert_store_matches(neo4j_store, rg.grow(20, rng=2, store=neo4j_store, force=True))
        neo4j_store.drop()
    finally:
        cypher("DROP INDEX mine")
        rg.grow(10, rng=1, store=neo4j_store, force=True)  # recreates the store's index


def test_properties_are_read_across_batches_and_key_sets(neo4j_store, monkeypatch):
    monkeypatch.setattr("rankgrowth.graphstore.neo4j.stored_graph._NODES_PER_QUERY", 7)
    graph = rg.grow(30, rng=1, store=neo4j_store)
    neo4j_store.query(
        """MATCH (n:RankNode {graph: $graph})
        SET n.even = CASE WHEN n.id % 2 = 0 THEN n.id END,
            n.late = CASE WHEN n.id > 24 THEN 1 END""",
        write=True,
    )
    copy, nodes = rg.read(neo4j_store), np.arange(30)
    np.testing.assert_array_equal(copy.edges(), graph.edges())
    expected = {"even": np.where(nodes % 2, None, nodes), "late": np.where(nodes > 24, 1, None)}
    np.testing.assert_equal(dict(copy.attributes), expected)
