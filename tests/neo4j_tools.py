"""Helpers for the Neo4j tests."""

import json
import time
from urllib.parse import parse_qs, urlsplit

import numpy as np
from click.testing import CliRunner
from pandas.testing import assert_frame_equal

import rankgrowth as rg
from rankgrowth.cli import main

INJECTION_TEXT = "a'b\"c`d \\u0060\\u0027 $name {x}) DETACH DELETE n // #&é\\"
MATCH_NODES = "MATCH (g:RankGraph {name: $name}) MATCH (n:RankNode {graph: g.graph})"


def run_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def get_browser_query(name, *options):
    result = run_cli("neo4j", "browse", name, "--no-open", *options)
    assert result.exit_code == 0, result.output
    assert "Log in as neo4j" in result.stderr
    [query] = parse_qs(urlsplit(result.stdout.strip()).query)["arg"]
    assert not set("#&") & set(query)
    return query


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def get_database_size(cypher):
    return cypher("RETURN COUNT { () }, COUNT { ()-->() }")


def list_states(name):
    graphs = json.loads(run_cli("neo4j", "list", "--json").stdout)
    return [graph["state"] for graph in graphs if graph["name"] == name]


def read_relationships(cypher, store):
    query = f"{MATCH_NODES} MATCH (n)-[:LINKS_TO]->(target) RETURN n.id, target.id"
    return sorted(cypher(query, name=store.name))


def assert_store_matches(store, graph, metadata=True):
    copy = rg.read(store)
    assert np.array_equal(copy.edges(), graph.edges())
    assert copy.metadata == graph.metadata or not metadata
    np.testing.assert_array_equal(copy.times(), graph.times(), strict=True)
    np.testing.assert_equal(copy.explicit_events, graph.explicit_events)
    assert_frame_equal(copy.nodes(), graph.nodes(), check_exact=True)
    assert np.array_equal(store.degrees(), graph.degrees())
    assert np.array_equal(store.in_degrees(), graph.in_degrees())
    for start in graph.labels[[0, -1]]:
        assert np.array_equal(
            *(rg.walk(source, 200, start=start, rng=1) for source in (store, graph))
        )
