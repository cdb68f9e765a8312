"""Crawling and reading a graph that rankgrowth did not write."""

import secrets

import numpy as np
import pytest
from neo4j_tools import INJECTION_TEXT, get_database_size

import rankgrowth as rg
from rankgrowth.graphstore.neo4j.connection import Connection
from rankgrowth.graphstore.neo4j.quoting import quote_name

pytestmark = pytest.mark.usefixtures("neo4j_env")


@pytest.fixture
def people(cypher):
    """A label, a type and a key that need quoting, for a graph with self-loops and duplicates."""
    names = [f"{secrets.token_hex(4)} {INJECTION_TEXT}" for _ in range(3)]
    label, edge_type, key = map(quote_name, names)
    nodes = {"a": "'ann'", "b": "'bob'", "c": 7, "d": "'007'", "e": "'alone'"}
    [[labels, keys]] = cypher(
        f"""CREATE {", ".join(f"({n}:{label} {{{key}: {v}}})" for n, v in nodes.items())},
            (a)-[:{edge_type}]->(b), (a)-[:{edge_type}]->(b),
            (b)-[:{edge_type}]->(a), (a)-[:{edge_type}]->(a),
            (c)-[:{edge_type}]->(a), (a)-[:{edge_type}]->(d), (b)-[:OTHER]->(c),
            (b)-[:{edge_type}]->(:Pet {{{key}: 'rex'}})
        RETURN labels(a), keys(a)"""
    )
    assert labels + keys == names[::2]
    return names


def test_user_graph_reads_as_simple_graph_with_one_round_trip_per_batch(people, cypher):
    state = "RETURN COUNT { () }, COUNT { ()-->() }", "SHOW INDEXES YIELD name"
    before = list(map(cypher, state))
    with rg.Neo4jGraph(*people) as graph:
        assert graph.get_neighbour_labels(["ann", "alone"]) == [[7, "007", "bob"], []]
        assert graph.get_neighbour_labels([7, "bob", 7]) == [["ann"]] * 3
        assert graph.round_trips == 3  # the first checks the type
        assert graph.get_any_label() == "ann"
        assert graph.count_nodes() == 5
        assert graph.get_node_values("in_degree", ["ann", "alone"]) == [2, 0]
        assert graph.get_node_values(people[2], [7, "rex"]) == [7, None]
        assert [graph.find(text) for text in ("7", "007", "bob")] == [7, "007", "bob"]
    assert list(map(cypher, state)) == before


def test_label_and_relationship_type_are_optional(people):
    with rg.Neo4jGraph(key=people[2]) as graph:
        assert graph.get_neighbour_labels(["bob"]) == [[7, "ann", "rex"]]


def test_unknown_missing_and_duplicate_keys_raise_value_error(people, cypher):
    label, edge_type, key = map(quote_name, people)
    graph = rg.Neo4jGraph(*people)
    for unknown in "rex", "7", 2**70, ("a", "b"):
        with pytest.raises(ValueError, match="no node"):
            graph.get_neighbour_labels(["ann", unknown])
    with pytest.raises(ValueError, match="no node"):
        graph.find("rex")
    with pytest.raises(ValueError, match="check the label"):
        rg.Neo4jGraph(*people[:2], "misspelt").get_any_label()

    cypher(
        f"CREATE (:{label} {{{key}: 'bob'}}), (:{label} {{{key}: 'x'}})-[:{edge_type}]->(:{label})"
    )
    with pytest.raises(ValueError, match="several nodes"):
        rg.Neo4jGraph(*people).get_neighbour_labels(["bob"])
    with pytest.raises(ValueError, match="several nodes"):
        graph.find("bob")
    with pytest.raises(ValueError, match="got a missing value"):
        graph.get_neighbour_labels(["x"])


def test_read_transaction_rejects_write():
    with pytest.raises(OSError, match="read access mode"):
        Connection().read("CREATE (:Unexpected)")


def test_multiple_types_are_accepted_and_unknown_type_raises(people):
    label, edge_type, key = people
    for types in [edge_type, "OTHER"], (edge_type, "OTHER|OTHER"):
        assert rg.Neo4jGraph(label, types, key).get_neighbour_labels(["bob"]) == [[7, "ann"]]
    for invalid_type in "OTHRE", "OTHER|OTHRE":
        with pytest.raises(ValueError, match=r"type 'OTHRE' .* the available types are .*'OTHER'"):
            rg.estimate(rg.Neo4jGraph(label, invalid_type, key), start="bob")
    with pytest.raises(ValueError, match=r"check the label.* The available labels are"):
        rg.read(rg.Neo4jGraph("Misspelt"))


def test_recreated_node_is_resolved_by_key(people, cypher):
    label, edge_type, key = map(quote_name, people)
    graph = rg.Neo4jGraph(*people)
    assert graph.get_neighbour_labels(["bob"]) == [["ann"]]
    cypher(
        f"""MATCH (old:{label} {{{key}: 'ann'}}), (b:{label} {{{key}: 'bob'}})
        CREATE (b)-[:{edge_type}]->(:{label} {{{key}: 'ann'}}) DETACH DELETE old"""
    )
    assert graph.get_neighbour_labels(["bob"]) == [["ann"]]
    assert graph.get_neighbour_labels(["ann"]) == [["bob"]]


def test_timed_user_graph_supports_read_walk_and_infer(cypher):
    grown, label = rg.grow(150, rng=1), f"Paper{secrets.token_hex(4)}"
    cypher(
        f"""UNWIND range(149, 0, -1) AS id CREATE (n:{label} {{id: id, odd: id % 2 = 1}})
        WITH reverse(collect(n)) AS nodes UNWIND $edges AS pair
        WITH pair, nodes[pair[0]] AS a, nodes[pair[1]] AS b
        CREATE (a)-[edge:CITES]->(b)
        SET edge.{quote_name(INJECTION_TEXT)} = date('2000-01-01') + duration({{days: pair[0]}})""",
        edges=grown.edges().tolist(),
    )
    before = get_database_size(cypher)
    papers = rg.Neo4jGraph(label, "CITES", time=INJECTION_TEXT)
    graph = rg.read(papers)
    assert graph.edges().tolist() == sorted(grown.edges().tolist())
    assert np.array_equal(graph.times(), np.datetime64("2000-01-01") + graph.edges()[:, 0])
    assert graph.attributes["odd"].tolist() == [False, True] * 75
    assert np.array_equal(rg.walk(papers, 50, rng=1), rg.walk(grown, 50, rng=1))
    actual, expected = (rg.infer(source, ["age"], rng=1).table for source in (papers, graph))
    assert actual.equals(expected)
    with pytest.raises(ValueError, match=r"no relationship has .* 'year'.*; the properties are"):
        rg.read(papers, time="year")
    assert get_database_size(cypher) == before
