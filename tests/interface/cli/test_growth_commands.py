"""`grow`, `run` and `demo`, and growth that streams to disk."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

import rankgrowth as rg
from rankgrowth.cli import main
from rankgrowth.growth.engines import streamed


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_cli(line):
    return CliRunner().invoke(main, line, catch_exceptions=False)


@pytest.mark.parametrize("name", ["g.parquet", "g.csv", "g.txt.gz"])
@pytest.mark.parametrize("command", ["grow", "run"])
def test_command_output_matches_python_api(command, name):
    options = "--nodes 2e3 --links 4 --gamma 2.5 --rank-by fitness --h 0.1 --seed 7"
    summary = json.loads(run_cli(f"{command} {options} --out {name} --json").stdout)
    assert (summary["nodes"], summary["edges"], summary["seed"]) == (2000, 7990, 7)
    assert summary["predicted_exponent"] == pytest.approx(2.5)
    graph = rg.grow(2000, 4, gamma=2.5, rank_by="fitness", h=0.1, rng=7)
    assert np.array_equal(rg.read(name).edges(), graph.edges())


def test_generated_seed_is_printed_and_saved():
    seed = json.loads(run_cli("grow --nodes 99 --out g.parquet --json").stdout)["seed"]
    saved = rg.read("g.parquet")
    assert saved.metadata["seed"] == seed
    assert np.array_equal(saved.edges(), rg.grow(99, rng=seed).edges())


@pytest.mark.parametrize("name", ["g.parquet", "g.csv"])
@pytest.mark.parametrize("command", ["grow", "run"])
def test_overwriting_output_requires_force(command, name, tmp_path):
    (tmp_path / name).write_text("existing")
    assert "--force" in run_cli(f"{command} --nodes 9 --out {name}").stderr
    assert (tmp_path / name).read_text() == "existing"
    run_cli(f"{command} --nodes 9 --out {name} --force")
    assert rg.read(name).n_nodes == 9


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("grow", "--nodes"),
        ("grow --nodes 1.5", "must be an integer"),
        ("grow --nodes 9 --alpha nan", "got nan"),
        ("run --nodes 9 --h 0.5 --beta 1", "not both"),
        ("run --nodes 9 --agent lazy", "got 'lazy'"),
        ("run --nodes 9 --store g.parquet", "neo4j:NAME"),
        ("run --resume", "--store"),
        ("grow --nodes 9 --rank-by size", "got 'size'"),
        ("grow --nodes 9 --out nowhere/g.parquet", "no directory"),
        ("grow --nodes 9 --out g.csv --scheduler {scheduler}", "X.parquet"),
        ("grow --nodes 9 --out g.parquet --scheduler {scheduler}", "by age"),
        ("grow --nodes 2e9 --links 1e4", "GB of memory"),
        ("grow --nodes 2e9 --links 1e6 --out g.parquet", "GB of disk"),
    ],
)
def test_invalid_options_print_one_line_error_and_write_nothing(line, message, tmp_path):
    with socket.socket() as reserved_socket:  # bound but not listening
        reserved_socket.bind(("127.0.0.1", 0))
        port = reserved_socket.getsockname()[1]
        result = run_cli(line.format(scheduler=f"tcp://127.0.0.1:{port}"))
    assert result.exit_code != 0
    assert result.stderr.count("\n") == 1
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_grow_and_removes_temporary_files(signal_number, tmp_path):
    line = [sys.executable, "-m", "rankgrowth", "grow", "--nodes=1e8", "--out=g.parquet"]
    with subprocess.Popen(
        line,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while not any(path.stat().st_size > 1e6 for path in tmp_path.rglob("g.parquet")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal_number)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("rank_by", ["age", "degree", "fitness", "pagerank"])
def test_streamed_graph_equals_in_memory_graph(rank_by):
    metadata = rg.grow_to_parquet("g.parquet", 120_000, m=10, rank_by=rank_by, rng=3)
    saved, graph = rg.read("g.parquet"), rg.grow(120_000, 10, rank_by=rank_by, rng=3)
    assert np.array_equal(saved.edges(), graph.edges())
    assert np.array_equal(saved.scores, graph.scores)
    assert saved.metadata == graph.metadata == metadata


def test_dask_partitions_equal_in_memory_graph(monkeypatch, tmp_path):
    monkeypatch.setattr(streamed, "PART_EDGES", 70_000)
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        options = "--nodes 1e5 --rank-by age --beta 1.1 --seed 3 --out a.parquet"
        run_cli(f"grow {options} --scheduler {cluster.scheduler_address}")
        rg.grow_to_parquet("b.parquet", 1, rank_by="age", scheduler=client)
    assert len(list((tmp_path / "a.parquet").iterdir())) == 5
    graph = rg.grow(10**5, rank_by="age", beta=1.1, rng=3)
    assert np.array_equal(rg.read("a.parquet").edges(), graph.edges())
    assert rg.read("b.parquet").n_nodes == 1


def test_demo_matches_theory_and_preserves_existing_figure(tmp_path):
    (tmp_path / "demo.png").write_text("earlier")
    summary = json.loads(run_cli("demo --out . --seed 1 --json").stdout)
    assert summary["fitted_exponent"] == pytest.approx(7 / 3, rel=0.05)
    assert summary["inferred"]["alpha"] == pytest.approx(0.75, rel=0.03)
    assert summary["inferred"].get("h", 1) == 1
    assert len(summary["predictions"]) == 5
    for row in summary["predictions"]:  # within three Poisson standard deviations
        assert row["observed"] == pytest.approx(row["predicted"], abs=3 * row["predicted"] ** 0.5)
    for row in summary["ranks"]:
        assert row["rank"] == pytest.approx(row["true_rank"], rel=0.15)
    assert (tmp_path / "demo.png").read_text() == "earlier"
    assert (tmp_path / summary["figure"]).read_bytes().startswith(b"\x89PNG")


def test_help_does_not_import_heavy_libraries():
    script = (
        "import sys; from rankgrowth.cli import main; main(['--help'], standalone_mode=False);"
        "print('loaded', sorted({'numpy', 'numba', 'mesa', 'neo4j'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("[]\n")


@pytest.mark.parametrize("name", ["g.parquet", "g.graphml"])
@pytest.mark.parametrize("command", ["grow", "run"])
def test_commands_accept_rule_file_and_initial_graph(command, name, tmp_path):
    rule = rg.Mixture({rg.ByRank("recent", window=9): 0.6, rg.Closure(): 0.4})
    rule.save("rule.toml")
    (tmp_path / "start.csv").write_text("source,target\nann,bob\nbob,eve\neve,ann\n")
    line = f"{command} --nodes 50 --rule rule.toml --initial start.csv --seed 7"
    summary = json.loads(run_cli(f"{line} --out {name} --json").stdout)
    assert rg.Rule.from_dict(summary["rule"]) == rule
    graph, saved = rg.grow(50, rule=rule, initial="start.csv", rng=7), rg.read(name)
    assert saved.labels[saved.edges()].tolist() == graph.labels[graph.edges()].tolist()
    assert "give rule or alpha, not both" in run_cli(f"{line} --alpha 1").stderr


@pytest.mark.parametrize("command", ["grow", "run"])
def test_read_options_apply_to_initial_graph(command, tmp_path):
    (tmp_path / "start.csv").write_text("from,to,sent\nann,bob,9\nbob,eve,2\neve,ann,5\n")
    (tmp_path / "people.csv").write_text("name,town\nann,Oslo\n")
    line = f"{command} --nodes 20 --rank-by latest --seed 7 --time sent --node-table people.csv"
    run_cli(f"{line} --initial start.csv --out g.parquet")
    start = rg.read("start.csv", time="sent", nodes="people.csv")
    graph, saved = rg.grow(20, rank_by="latest", initial=start, rng=7), rg.read("g.parquet")
    assert saved.to_pandas().equals(graph.to_pandas())
    assert (saved.times()[0], saved.attributes["town"][0]) == (9, "Oslo")
    assert "require --initial" in run_cli(line).stderr
