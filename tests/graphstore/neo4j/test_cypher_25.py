"""The queries with Cypher 25 as the default language. All other tests run under Cypher 5."""

from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest
from neo4j.exceptions import CypherSyntaxError
from neo4j_tools import INJECTION_TEXT, assert_store_matches, get_database_size, wait_until
from stored_examples import build_graphs

import rankgrowth as rg
from rankgrowth.graphstore.neo4j import browser
from rankgrowth.graphstore.neo4j.quoting import quote_name


@pytest.fixture(autouse=True)
def _use_cypher_25(neo4j_env, cypher):
    def is_cypher_25_accepted():
        try:
            return cypher("LET x = 1 RETURN x") == [[1]]
        except CypherSyntaxError:
            return False

    def set_language(version):
        cypher(f"ALTER DATABASE neo4j SET DEFAULT LANGUAGE CYPHER {version}")
        wait_until(lambda: is_cypher_25_accepted() == (version == 25))  # the change is asynchronous

    set_language(25)
    yield
    set_language(5)


def test_cypher_25_supports_replace_resume_and_drop(neo4j_store, cypher):
    initial_size = get_database_size(cypher)
    for ranking in "age", "degree", "fitness":
        rg.RankModel(20, rank_by=ranking, rng=1, store=neo4j_store, force=True).step()
        rg.RankModel.resume(neo4j_store).run_model()
        expected = rg.grow(20, rank_by=ranking, rng=1)
        assert_store_matches(neo4j_store, expected, metadata=False)
        assert neo4j_store.rank(7) == expected.rank(7)
        assert np.array_equal(neo4j_store.top(3), expected.top(3))
    neo4j_store.drop()
    assert get_database_size(cypher) == initial_size


def test_cypher_25_supports_timed_load_and_browser_queries(neo4j_store, cypher):
    store = rg.Neo4jStore(neo4j_store.name + INJECTION_TEXT)
    rg.write(expected := build_graphs()["dates"], store)
    source, target = expected.labels[:2]
    forecast = dict.fromkeys(["rank", "rank_low", "rank_high", "degree", "top_probability"], 1)
    table = pd.DataFrame({"source": [source], "target": [target], "probability": 1.0})
    store.write_predicted_links(table)
    store.write_forecast(table.assign(node=source, **forecast), "2021")
    assert_store_matches(store, expected)
    for title in browser.load_queries().keys() - {"style"}:
        url = store.browser_link(title, time="2020-02-03" if title == "before" else None)
        [query] = parse_qs(urlsplit(url).query)["arg"]
        assert cypher(query), title


def test_cypher_25_reads_user_graph_with_quoted_names(neo4j_store, cypher):
    name = neo4j_store.name + INJECTION_TEXT
    quoted = quote_name(name)
    cypher(f"CREATE (:{quoted} {{{quoted}: 1}})-[:{quoted}]->(:{quoted} {{{quoted}: 2}})")
    with rg.Neo4jGraph(name, name, key=name) as graph:
        assert graph.get_neighbour_labels([1, 2]) == [[2], [1]]
        copy = rg.read(graph)
    assert copy.labels[copy.edges()].tolist() == [[1, 2]]
