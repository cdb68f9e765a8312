"""Dates that Neo4j supports and its driver does not."""

import numpy as np
import pytest
from neo4j_tools import get_database_size

import rankgrowth as rg

pytestmark = pytest.mark.usefixtures("neo4j_env")


def make_graph(field, date):
    dates = np.array([date, "1066-10-14", "NaT"], "M8[us]")
    values = {"joined": dates} if field == "attributes" else dates
    return rg.Graph([(1, 0), (2, 0), (2, 1)], 3, **{field: values})


@pytest.mark.parametrize("field", ["times", "births", "attributes"])
@pytest.mark.parametrize("date", ["0000-12-31", "10000-01-01"])
def test_date_out_of_range_is_rejected_before_writing(neo4j_store, cypher, field, date):
    size = get_database_size(cypher)
    with pytest.raises(ValueError, match=f"years 1 to 9999, but .* has the date {date}"):
        neo4j_store.load(make_graph(field, date))
    assert get_database_size(cypher) == size


def test_min_and_max_dates_round_trip(neo4j_store):
    dates = np.array(["0001-01-01", "9999-12-31T23:59:59.999999"], "M8[us]")
    neo4j_store.load(rg.Graph([(0, 1), (1, 0)], 2, times=dates, attributes={"joined": dates}))
    graph = rg.read(neo4j_store)
    assert graph.times().tolist() == graph.attributes["joined"].tolist() == dates.tolist()


def test_undecodable_date_raises_value_error(neo4j_store):
    neo4j_store.load(rg.Graph([(1, 0)], 2))
    match = "MATCH (n:RankNode {graph: $graph, id: 0})"
    for value, cause in [
        ("localdatetime('9999-12-31T23:59:59.999999999')", "nanoseconds"),
        ("[date('+10000-01-01')]", "cannot decode"),
        ("date('-0043-03-15')", "cannot decode"),
    ]:
        neo4j_store.query(f"{match} SET n.joined = {value}", write=True)
        with pytest.raises(ValueError, match=f"cannot read 'joined' from Neo4j: .*{cause}"):
            rg.read(neo4j_store)
    with pytest.raises(ValueError, match="cannot decode"):
        neo4j_store.query(f"{match} RETURN n.joined")
    neo4j_store.query(f"{match} REMOVE n.joined", write=True)


def test_undecodable_date_in_user_graph_raises_value_error(cypher):
    cypher(
        "CREATE (:Consul {name: 'a', died: date('-0043-03-15')})-[:KNOWS]->(:Consul {name: 'b'})"
    )
    try:
        with (
            rg.Neo4jGraph("Consul", key="name") as graph,
            pytest.raises(ValueError, match="cannot read 'died' from Neo4j"),
        ):
            rg.read(graph)
    finally:
        cypher("MATCH (n:Consul) DETACH DELETE n")
