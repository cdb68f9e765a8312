import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import rankgrowth as rg
from rankgrowth.cli import main
from rankgrowth.estimators.methods import METHODS

GRAPH = rg.grow(2500, rng=1)


def run_estimate(*arguments):
    result = CliRunner().invoke(main, ["estimate", *arguments, "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def summarize_estimate(result):
    return [result.start, result.size, result.mean_degree, *result.rank(np.arange(100))]


def test_neo4j_store_matches_in_memory_walks_and_estimates(neo4j_store, neo4j_env):
    rg.write(GRAPH, neo4j_store)
    for kind in "simple", "metropolis", "non_backtracking":
        stored, in_memory = (
            rg.walk(g, 500, start=9, kind=kind, rng=2) for g in (neo4j_store, GRAPH)
        )
        assert stored.tolist() == in_memory.tolist()
    for method in METHODS:
        before = neo4j_store.round_trips
        result = rg.estimate(neo4j_store, queries=900, method=method, rng=3)
        assert neo4j_store.round_trips - before < (200 if method == "auto" else 100), method
        assert summarize_estimate(result) == summarize_estimate(
            rg.estimate(GRAPH, queries=900, method=method, rng=3)
        )
    by_name = rg.estimate(f"neo4j:{neo4j_store.name}", queries=300, rng=3)
    in_memory = rg.estimate(GRAPH, queries=300, rng=3)
    assert repr(by_name.of("in_degree")) == repr(in_memory.of("in_degree"))
    output = run_estimate(f"neo4j:{neo4j_store.name}", "--node", "30", "--queries", "300")
    assert output["true_rank"] == GRAPH.rank(30)


def test_user_neo4j_graph_is_crawled_as_simple_graph(cypher, neo4j_env, tmp_path):
    graph = rg.grow(1500, rng=2)
    edges = graph.edges().tolist()
    cypher(
        """UNWIND range(0, 1499) AS number CREATE (n:Crawled {number: number})
        WITH collect(n) AS nodes UNWIND $edges AS edge
        WITH nodes[edge[0]] AS a, nodes[edge[1]] AS b CREATE (a)-[:KNOWS]->(b)""",
        edges=[*edges, *edges[:500], [0, 0], [9, 9]],
    )
    cypher("MATCH (a:Crawled {number: 1499})-[r]->(b) DELETE r CREATE (a)-[:LIKES]->(b)")
    try:
        expected = rg.estimate(graph, start=30, queries=600, rng=3)
        with rg.Neo4jGraph("Crawled", ["KNOWS", "LIKES"], key="number") as user_graph:
            assert summarize_estimate(
                rg.estimate(user_graph, start=30, queries=600, rng=3)
            ) == summarize_estimate(expected)
            assert user_graph.round_trips < 200
            assert rg.estimate(user_graph, fraction=0.2, rng=3).size == pytest.approx(1500, rel=0.3)
            assert rg.estimate(user_graph, queries=1500).of("number").mean == pytest.approx(749.5)
        with rg.Neo4jGraph("Crawled", "LIKES", key="number") as sparse_graph:
            assert "the source has 1,500 nodes" in rg.estimate(sparse_graph).caution
        options = "--label Crawled --relationship KNOWS --relationship LIKES --key number --seed 3"
        saved = str(tmp_path / "crawl.jsonl")
        output = run_estimate(
            "neo4j:", "--node", "30", "--queries", "600", "--save", saved, *options.split()
        )
        assert run_estimate(saved, "--node", "30") == output
        assert output["estimated_rank"] == expected.rank(graph.degrees()[30])
        assert output["true_rank"] is None
        content = Path(saved).read_bytes()
        nearly_equal = rg.Neo4jGraph("Crawled", "KNOWS", key="number")
        with nearly_equal, pytest.raises(ValueError, match=r"the saved source is .*LIKES.*, got"):
            rg.estimate(nearly_equal, queries=700, save=saved)
        with rg.Neo4jGraph("Crawled", "LIKES|KNOWS", key="number") as same:
            assert summarize_estimate(
                rg.estimate(rg.Crawl.load(saved, same))
            ) == summarize_estimate(expected)
            cypher("MATCH (n:Crawled) SET n.number = 1499 - n.number")
            with pytest.raises(ValueError, match="saved nodes have kept"):
                rg.estimate(same, queries=700, save=saved)
        assert Path(saved).read_bytes() == content
        invalid_arguments = [
            "estimate",
            "neo4j:",
            "--node",
            "30",
            *options.replace("KNOWS", "KNOW").split(),
        ]
        result = CliRunner().invoke(main, invalid_arguments)
        assert (result.exit_code, "KNOWS" in result.stderr) == (1, True)
    finally:
        cypher("MATCH (n:Crawled) DETACH DELETE n")
