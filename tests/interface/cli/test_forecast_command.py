"""`rankgrowth forecast`."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import rankgrowth as rg
from rankgrowth.cli import main


def run_forecast(*arguments):
    return CliRunner().invoke(main, ["forecast", *arguments, "--seed", "1"])


@pytest.fixture(autouse=True)
def _write_edge_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"n{s},n{t},{1_500_000_000 + s * 86_400}\n" for s, t in rg.grow(100, rng=1).edges()]
    Path("edges.csv").write_text("from,to,time\n" + "".join(rows))


def test_json_and_report_match_library():
    result = run_forecast("edges.csv", "--until", "2017-12-01", "--json", "--out", "page.html")
    expected = rg.forecast_ranks("edges.csv", "2017-12-01", rng=1)
    output = json.loads(result.stdout)
    ranks = {row["node"]: row["rank"] for row in output["nodes"]}
    assert ranks == expected.to_pandas()["rank"].to_dict()
    assert [row["error"] for row in output["backtest"]] == pytest.approx(
        list(expected.backtest.error)
    )
    assert "at time 2017-12-01" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--new-edges", "50", "--out", "page.pdf"], "must end in .html"),
        (["--new-edges", "50", "--write"], "neo4j:NAME"),
        (["--new-edges", "1e9"], "the longest horizon that it supports is new_edges="),
    ],
)
def test_invalid_options_write_nothing(options, message):
    result = run_forecast("edges.csv", *options)
    assert result.exit_code == 1
    assert message in result.stderr
    assert [path.name for path in Path().iterdir()] == ["edges.csv"]


def test_write_stores_forecast_in_neo4j(neo4j_env, neo4j_store, cypher):
    rg.write(rg.read("edges.csv"), neo4j_store)
    result = run_forecast(f"neo4j:{neo4j_store.name}", "--new-edges", "77", "--write")
    expected = rg.forecast_ranks("edges.csv", new_edges=77, rng=1)
    assert result.stdout == f"{expected}\n"
    rows = cypher(
        "MATCH (t:RankTable {horizon: $horizon}), (p:RankPrediction {table: t.table})"
        " RETURN p.node, p.rank",
        horizon=expected.horizon,
    )
    assert {neo4j_store.label(node): rank for node, rank in rows} == expected.to_pandas()[
        "rank"
    ].to_dict()
