"""`rankgrowth info` and `rankgrowth convert`."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import rankgrowth as rg
from rankgrowth.cli import main


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("source,target\na,b\nb,a\na,b\nb,c\nd,d\n")


def run_cli(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_info_reports_read_and_dropped_row_counts():
    assert json.loads(run_cli("info a.csv --json").stdout) == {
        "nodes": 4,
        "edges": 2,
        "arcs": 3,
        "max_degree": 2,
        "mean_degree": 1,
        "isolated_nodes": 1,
        "rows_read": 5,
        "loops_dropped": 1,
        "repeats_dropped": 1,
        "verdict": "no power law is fitted: the tail is too thin to fit: it needs 50 values of 1 "
        "or more, 3 of them distinct, and has 3, 2 distinct",
        "metadata": {},
    }


def test_column_numbers_are_one_based():
    Path("b.txt").write_text("p;q;r\n0;7;8\n0;8;9\n")
    for columns in "2,3", "Q,r":
        result = run_cli(f"info b.txt --json --header --separator semicolon --columns {columns}")
        assert json.loads(result.stdout)["max_degree"] == 2


@pytest.mark.parametrize(
    "span", [(1999, 2004), (0.5, 1289241911.72836), ("1999-12-31", "2004-04-15T14:56:01")], ids=str
)
def test_info_reports_time_span_and_untimed_edge_count(span):
    edges, times = [(0, 1), (1, 2), (2, 0)], [span[1], None, span[0]]
    rg.write(rg.Graph(edges, 3, times=times, attributes={"a": "xyz", "b": "xyz"}), "a.parquet")
    summary = json.loads(run_cli("info a.parquet --json").stdout)
    assert (summary["first_time"], summary["last_time"], summary["untimed_arcs"]) == (*span, 1)
    output = " ".join(run_cli("info a.parquet").stdout.split())
    assert f"first time {span[0]} last time {span[1]} attributes a, b" in output


def test_info_reports_unfinished_run():
    rg.write(rg.Graph(np.array([[1, 0]]), 2, metadata={"n": 1000, "seed": 12345}), "a.parquet")
    output = run_cli("info a.parquet").stdout
    assert "the run stopped at 2 of 1,000 nodes" in output
    assert "12345" in output
    assert "unfinished" in run_cli("convert a.parquet b.csv").stderr


@pytest.mark.usefixtures("neo4j_env")
def test_convert_round_trips_through_neo4j(neo4j_store):
    store = f"neo4j:{neo4j_store.name}"
    assert run_cli(f"convert a.csv {store}").exit_code == 0
    assert f"{store} exists" in run_cli(f"convert missing.csv {store}").stderr
    summary = json.loads(run_cli(f"info {store} --json").stdout)
    assert (summary["nodes"], summary["edges"], summary["max_degree"]) == (4, 2, 2)
    assert run_cli(f"convert {store} b.parquet").exit_code == 0
    assert rg.read("b.parquet").to_networkx().adj == rg.read("a.csv").to_networkx().adj


def test_info_fits_in_degrees_of_grown_graph():
    graph = rg.grow(20_000, rng=1)
    rg.write(graph, "a.parquet")
    summary = json.loads(run_cli("info a.parquet --plot a.png --json").stdout)
    assert summary["fitted_gamma"] == pytest.approx(rg.fit_exponent(graph.in_degrees()).gamma)
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_info_reports_poor_power_law_fit():
    rg.write(rg.read(np.random.default_rng(1).integers(5000, size=(25_000, 2))), "a.parquet")
    fit = rg.fit_exponent(rg.read("a.parquet"))
    assert fit.verdict in run_cli("info a.parquet").stdout
    assert "no rival" not in fit.verdict
    summary = json.loads(run_cli("info a.parquet --test --seed 3 --json").stdout)
    assert (summary["p_value"], *summary["gamma_interval"]) == (fit.p_value(rng=3), *fit.interval())
    assert summary["rivals"]["poisson"]["ratio"] == fit.compare().ratio["poisson"] < 0


def test_info_plots_without_fit_when_tail_is_too_small():
    assert "too thin" in run_cli("info a.csv --plot a.svg").stdout
    assert "<svg" in Path("a.svg").read_text("utf-8")


@pytest.mark.filterwarnings("always::UserWarning")
def test_convert_warns_about_dropped_isolated_nodes():
    result = run_cli("convert a.csv b.out --to tsv")
    assert "cannot hold the isolated nodes (1)" in result.stderr
    assert (result.stdout, rg.read("b.out").n_edges) == ("", 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("info missing.csv", "No such file"),
        ("info missing.parquet", "No such file"),
        ("info .", "no Parquet graph parts"),
        ("info a.csv --columns 0,1", "start at 1"),
        ("info missing.csv --plot a.csv", "a.csv exists"),
        ("convert missing.csv a.csv", "a.csv exists"),
        ("convert missing.csv a.gexf", "must end in"),
    ],
)
def test_invalid_arguments_print_one_line_error_before_reading(line, message):
    result = run_cli(line)
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr
