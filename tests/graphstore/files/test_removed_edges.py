"""A KONECT file with edge removals is read as its final state or as its additions only."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner
from table_layouts import get_labelled_edges

import rankgrowth as rg
from rankgrowth.cli import main

ROWS = "1 2 +1 10\n2 3 +1 20\n1 2 -1 30\n3 4 +1 40\n"
OPTION_PATTERN = r"--additions-only \(additions_only=True\)"


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "out.links"
    path.write_text(f"% asym dynamic\n{ROWS}")
    return path


@pytest.mark.parametrize("network_type", ["asym", "sym", "bip"])
@pytest.mark.parametrize("more_rows", ["", "1 2 +1 50\n"], ids=["removed", "added_again"])
def test_temporal_operations_on_final_state_raise_value_error(path, network_type, more_rows):
    path.write_text(f"% {network_type} dynamic\n{ROWS}{more_rows}")
    graph = rg.read(path)
    assert graph.n_edges == 2 + bool(more_rows)
    with pytest.raises(ValueError, match=OPTION_PATTERN):
        graph.before(25)
    with pytest.raises(ValueError, match=OPTION_PATTERN):
        rg.infer(graph)
    with pytest.raises(ValueError, match=OPTION_PATTERN):
        rg.twin(graph, rg.Uniform())
    assert rg.read(path, additions_only=True).before(25).n_edges == 2


def test_additions_only_keeps_every_edge_with_its_time(path):
    graph = rg.read(path, additions_only=True)
    assert get_labelled_edges(graph) == [(1, 2), (2, 3), (3, 4)]
    assert graph.times().tolist() == [10, 20, 40]


def test_final_state_supports_untimed_operations(path):
    graph = rg.read(path)
    assert graph.nodes()["degree"].tolist() == [0, 1, 2, 1]
    assert rg.grow(6, m=1, initial=graph, rng=1).n_edges == 4
    assert rg.read(path, time=False).times() is None


def test_births_and_export_do_not_restore_edge_times(path, tmp_path):
    nodes = pd.DataFrame({"id": [1, 2, 3, 4, 5], "birth": [1, 2, 3, 4, 5]})
    graph = rg.read(path, nodes=nodes, birth="birth", directed=False)
    rg.write(graph, tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=OPTION_PATTERN):
        rg.read(tmp_path / "a.parquet").before(25)
    with pytest.warns(UserWarning, match="cannot hold"):
        rg.write(graph, tmp_path / "a.csv")
    assert rg.read(tmp_path / "a.csv").times() is None


def test_cli_reports_removal_count_and_accepts_additions_only(path):
    def run_info(*options):
        return json.loads(CliRunner().invoke(main, ["info", str(path), "--json", *options]).stdout)

    final, additions = run_info(), run_info("--additions-only")
    assert (final["edges"], final["metadata"]) == (2, {"removal_count": 1})
    assert (additions["edges"], additions["first_time"]) == (3, 10)
    assert "--additions-only" in CliRunner().invoke(main, ["infer", str(path)]).stderr
