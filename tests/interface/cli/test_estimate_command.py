import json

import numpy as np
import pytest
from click.testing import CliRunner

import rankgrowth as rg
from rankgrowth.cli import main
from rankgrowth.plots.figures import create_subplots

GRAPH = rg.grow(4000, rng=1)


def run_estimate(*arguments):
    return CliRunner().invoke(main, ["estimate", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def edges(tmp_path):
    """An edge list with a large component, and a star whose hub's label is invalid TeX."""
    rows = [f"v{a} v{b}" for a, b in GRAPH.edges()] + ["$x^$ b", "$x^$ c", "$x^$ d"]
    (tmp_path / "edges.txt").write_text("\n".join(rows))
    return tmp_path / "edges.txt"


def test_node_option_reports_estimated_and_true_rank(edges):
    output = json.loads(
        run_estimate(edges, "--node", "v30", "--degree", 9, "--seed", 1, "--json").stdout
    )
    assert (output["degree"], output["true_rank"]) == (GRAPH.degrees()[30], GRAPH.rank(30))
    assert (output["true_size"], output["queries"], output["start"]) == (4000, 1000, "v30")
    assert output["estimated_rank"] == pytest.approx(output["true_rank"], rel=0.1)
    assert output["ranks"][0]["true_rank"] == 1 + (GRAPH.degrees() > 9).sum()


def test_node_in_small_component_is_ranked_within_component(edges, tmp_path):
    result = run_estimate(edges, "--node", "$x^$", "--plot", tmp_path / "ranks.png")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert {"among the component of node '$x^$'", "size 4", "estimated rank 1"} <= set(lines)
    assert "4 of the 4,004 nodes" in result.stderr
    assert (tmp_path / "ranks.png").read_bytes().startswith(b"\x89PNG")
    assert "--force" in run_estimate(edges, "--plot", tmp_path / "ranks.png").stderr


def test_default_output_is_degree_table(edges):
    table = (
        run_estimate(edges, "--seed", 1, "--method", "paper").stdout.split("\n\n")[1].splitlines()
    )
    assert table[0].split() == ["degree", "percentile", "estimated", "rank", "true", "rank"]
    assert table[-1].split()[-1] == "1"


def test_top_of_start_and_precision_options_apply(edges):
    options = "--start v30 --start b --top 0.01 --of in_degree --queries 5000 --json"
    output = json.loads(run_estimate(edges, *options.split()).stdout)
    assert (output["size"], output["true_size"], output["exact"]) == (4004, 4004, True)
    assert output["ranks"][0]["degree"] == np.sort(GRAPH.degrees())[-41]
    assert output["of"]["in_degree"]["mean"] == pytest.approx((GRAPH.n_edges + 3) / 4004)
    options = "--size 4004 --random-nodes --precision 0.3 --seed 1 --json"
    output = json.loads(run_estimate(edges, *options.split()).stdout)
    assert (output["among"], output["true_size"]) == ("the whole graph", 4004)
    assert output["queries"] < 2500


def test_saved_crawl_reports_missing_fraction_and_degree(tmp_path):
    def fetch(label):
        return [] if label % 10 == 9 else GRAPH.get_neighbour_numbers([label])[0]

    estimate = rg.estimate(fetch, start=30, queries=300, rng=1, save=tmp_path / "crawl.jsonl")
    text = " ".join(run_estimate(tmp_path / "crawl.jsonl", "--node", 30).stdout.split())
    assert f"unavailable {estimate.missing_share:.1%}" in text
    assert f"degree {GRAPH.degrees()[30]} " in text
    assert "pass its --degree" in run_estimate(tmp_path / "crawl.jsonl", "--node", "nobody").stderr


def test_unbounded_interval_is_null_with_warning(edges):
    result = run_estimate(edges, "--node", "v30", "--queries", 3, "--json")
    assert json.loads(result.stdout)["size_interval"][1] is None
    assert "try 100 queries" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--node", "nobody"], "no node labelled 'nobody'"),
        (["--method", "best"], "method must"),
        (["--degree", "-1"], "degrees must"),
        (["--label", "Person"], "--key"),
    ],
)
def test_invalid_option_exits_with_error_message(edges, arguments, message):
    result = run_estimate(edges, *arguments)
    assert result.exit_code == 1
    assert message in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("queries", [3, 500])
def test_plot_shows_estimate_band_and_true_ranks(queries):
    estimate = rg.estimate(GRAPH, queries=queries, rng=1)
    _, (axes,) = create_subplots()
    assert estimate.plot(axes, GRAPH.degree_histogram()) is axes
    truth, line = axes.lines
    assert truth.get_xydata()[-1].tolist() == [GRAPH.degrees().max(), 1]
    assert line.get_ydata().tolist() == estimate.rank(line.get_xdata()).tolist()
    assert np.isfinite(axes.collections[0].get_paths()[0].vertices).all()
