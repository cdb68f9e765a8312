"""`rankgrowth predict`."""

import pandas as pd
import pytest
from neo4j_tools import get_browser_query, run_cli
from pandas.testing import assert_frame_equal

import rankgrowth as rg


@pytest.fixture
def graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grown, labels = rg.grow(80, rng=1), ["=1+1", 'a,"b"', *(f"n{i}" for i in range(78))]
    rg.write(rg.Graph(grown.edges(), 80, labels=labels, times=grown.times()), "edges.csv")
    return rg.read("edges.csv")


def test_csv_equals_python_result_and_escapes_formulas(graph):
    assert run_cli("predict", "edges.csv", "--seed", 1, "--out", "links.csv").exit_code == 0
    expected = pd.DataFrame(rg.predict_links(graph, rng=1))
    assert {"=1+1", 'a,"b"'} <= set(expected.target)
    assert_frame_equal(pd.read_csv("links.csv"), expected.replace("=1+1", "'=1+1"))
    assert "--force" in run_cli("predict", "edges.csv", "--out", "links.csv").stderr


def test_evaluation_and_lists_are_printed(graph):
    rg.Preferential().save("rule.toml")
    output = run_cli("predict", "edges.csv", "--evaluate", "--seed", 1).stdout
    assert output == f"{rg.evaluate_links(graph, rng=1)}\n"
    options = "--rule", "rule.toml", "--node", "n9", "--node", "n8", "--top", 2
    expected = rg.predict_links(graph, ["n9", "n8"], 2, rg.Preferential()).to_string(index=False)
    assert run_cli("predict", "edges.csv", *options).stdout == f"{expected}\n"
    assert "100 of 800 rows" in run_cli("predict", "edges.csv", *options[:2]).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--write"], "neo4j:NAME"), (["--out", "edges.csv", "--force"], "not an input")],
)
def test_invalid_output_is_rejected(graph, options, message):
    assert message in run_cli("predict", "edges.csv", *options).stderr


@pytest.mark.usefixtures("neo4j_env")
def test_write_stores_predictions(graph, neo4j_store, cypher):
    rg.write(graph, neo4j_store)
    run_cli("predict", f"neo4j:{neo4j_store.name}", "--node", "n9", "--seed", 1, "--write")
    rows = rg.predict_links(neo4j_store, "n9", rng=1).to_numpy()
    expected = [[*row, float(f"{probability:.3g}")] for *row, probability in rows]
    assert cypher(get_browser_query(neo4j_store.name, "--query", "predictions")) == expected
