"""Tables of predictions in Neo4j: how Browser shows them, and that they never become data."""

import numpy as np
import pandas as pd
import pytest
from neo4j_tools import (
    INJECTION_TEXT,
    assert_store_matches,
    get_browser_query,
    get_database_size,
    run_cli,
)

import rankgrowth as rg
from rankgrowth.graphstore.neo4j import predictions

pytestmark = pytest.mark.usefixtures("neo4j_env")

LABELS = [INJECTION_TEXT, "bob", "007", "dee", "eve"]
GRAPH = rg.Graph([(1, 0), (2, 1), (3, 2)], 5, labels=LABELS, times=[1, 2, 3])
LINKS = pd.DataFrame(
    [("007", INJECTION_TEXT, 1, 0.6), ("bob", "dee", 1, 0.5), ("007", "eve", 2, 0.25)],
    columns=["source", "target", "rank", "probability"],
)
FORECAST = pd.DataFrame(
    [("dee", 1, 1, 3, 7.5, 0.9), (INJECTION_TEXT, 2, 1, 4, 3.0, 0.5), ("007", 3, 2, 5, 1.0, 0.0)],
    columns=["node", "rank", "rank_low", "rank_high", "degree", "top_probability"],
)


@pytest.fixture
def run_query(neo4j_store, cypher, monkeypatch):
    monkeypatch.setattr(predictions, "BATCH_ROWS", 2)
    rg.write(GRAPH, neo4j_store)
    return lambda *arguments: cypher(get_browser_query(neo4j_store.name, "--query", *arguments))


def test_browser_queries_show_written_tables(neo4j_store, run_query):
    for title, command in ("targets", "predict"), ("forecast", "forecast"):
        result = run_cli("neo4j", "browse", neo4j_store.name, "--query", title, "--no-open")
        assert f"`rankgrowth {command} --write`" in result.stderr
    neo4j_store.write_predicted_links(LINKS[::-1])
    neo4j_store.write_forecast(FORECAST[::-1].set_index("node"), INJECTION_TEXT)
    assert run_query("predictions") == LINKS.to_numpy().tolist()
    assert run_query("forecast") == [[*row, INJECTION_TEXT] for row in FORECAST.to_numpy()]
    first_row, (*last_row, (source, path, isolated)) = run_query("targets", "--node", "007")
    assert first_row == [1, INJECTION_TEXT, 0.6, ["007", "bob", INJECTION_TEXT], None]
    assert last_row == [2, "eve", 0.25, None]
    assert (source["label"], len(path), isolated["label"]) == ("007", 2, "eve")
    result = run_cli(
        "neo4j", "browse", neo4j_store.name, "--query=targets", "--node=dee", "--no-open"
    )
    assert "node 'dee' has none" in result.stderr


def test_probabilities_are_sorted_then_rounded_to_three_digits(neo4j_store, run_query):
    neo4j_store.write_predicted_links(LINKS.assign(probability=[1.23449e-7, 1.2341e-7, 0.0]))
    assert run_query("predictions") == [
        ["007", INJECTION_TEXT, 1, 1.23e-7],
        ["bob", "dee", 1, 1.23e-7],
        ["007", "eve", 2, 0.0],
    ]


def test_tables_are_replaced_dropped_and_never_read(neo4j_store, run_query, cypher):
    node_count, edge_count = get_database_size(cypher)[0]
    for stop in 3, 0, 1:
        neo4j_store.write_predicted_links(LINKS[:stop])
        neo4j_store.write_forecast(FORECAST[:stop], "soon")
        assert len(run_query("predictions")) == len(run_query("forecast")) == stop
    assert get_database_size(cypher) == [[node_count + 4, edge_count]]
    assert_store_matches(neo4j_store, GRAPH)
    np.testing.assert_array_equal(neo4j_store.rank(LABELS), GRAPH.rank(LABELS))
    rg.write(GRAPH, neo4j_store, force=True)
    assert get_database_size(cypher) == [[node_count, edge_count]]


def test_failed_write_keeps_earlier_table(neo4j_store, run_query, cypher):
    neo4j_store.write_forecast(FORECAST, "first")
    size = get_database_size(cypher)
    with pytest.raises(ValueError, match="no node labelled 'zed'"):
        neo4j_store.write_forecast(FORECAST.assign(node=["bob", "dee", "zed"]), "second")
    with pytest.raises(ValueError, match=r"lacks \['degree'\]"):
        neo4j_store.write_forecast(FORECAST.drop(columns="degree"), "second")
    with pytest.raises(OSError, match="Property values"):  # in the second batch
        neo4j_store.write_forecast(FORECAST.assign(degree=[1, 2, {}]), "second")
    assert [row[-1] for row in run_query("forecast")] == ["first"] * 3
    neo4j_store.write_forecast(FORECAST, "third")
    assert get_database_size(cypher) == size
