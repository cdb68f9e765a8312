"""Sweeps on local processes: results, resuming, failures and the command."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from scipy import stats

import rankgrowth as rg
from rankgrowth.cli import main
from rankgrowth.experiments.sweeps import journal, results
from rankgrowth.experiments.sweeps.plan import Plan
from rankgrowth.experiments.sweeps.plot import create_sweep_figure
from rankgrowth.experiments.sweeps.runs import execute_task

VERSION_1_JOURNAL = (
    '{"rankgrowth_sweep": 1, "seed": 7}\n'
    '{"key": "72e376c0bf0b22792173ec5ea6bb91c3", "settings": {"n": 100000, "m": 3, "alpha": 0.5, '
    '"kernel": "power", "h": 1.0, "rank_by": "age"}, "replicate": 2, "seed": 126321275485963, '
    '"outcome": {"measures": {"edges": 299994, "max_in_degree": 981}, "error": null, '
    '"version": "0.1.0"}}\n'
)


def make_plan(**overrides):
    grid = {"n": 3000, "alpha": [0.6, 1.2], "rank_by": ["age", "degree"]}
    return {"seed": 7, "replicates": 2, "grid": grid} | overrides


@pytest.fixture
def stub_plot(monkeypatch):
    """Skip the plot, which takes longer than these sweeps."""
    monkeypatch.setattr(results, "create_sweep_figure", lambda table: None)
    monkeypatch.setattr(results, "save_figure", lambda figure, path: path.write_text("a plot"))


@pytest.fixture(scope="module")
def completed_sweep(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sweep") / "new" / "out"
    return rg.sweep(make_plan(), directory, workers=2), directory


def test_row_matches_graph_grown_from_its_seed(completed_sweep):
    table, _ = completed_sweep
    assert len(table) == table["seed"].nunique() == 8
    assert table["error"].isna().all()
    for row in table.itertuples():
        degrees = rg.grow(row.n, row.m, row.alpha, rank_by=row.rank_by, rng=row.seed).in_degrees()
        assert (row.edges, row.max_in_degree) == (degrees.sum(), degrees.max())
        assert row.fitted_gamma == rg.fit_exponent(degrees).gamma
        assert row.predicted_gamma == 1 + 1 / row.alpha


def test_output_files_match_returned_table(completed_sweep):
    table, directory = completed_sweep
    stored = pd.read_parquet(directory / "results.parquet")
    pd.testing.assert_frame_equal(stored, table)
    assert stored.attrs == {"rankgrowth_sweep": 1, "seed": 7}
    text = pd.read_csv(directory / "results.csv", dtype=table.dtypes.to_dict())
    pd.testing.assert_frame_equal(text, table)
    assert (directory / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_plot_shows_means_against_varied_parameter(completed_sweep):
    table, _ = completed_sweep
    axes = create_sweep_figure(table).axes[0]
    assert axes.get_xlabel() == "alpha"
    lines = {bars.get_label(): bars.lines[0].get_ydata().astype(float) for bars in axes.containers}
    means = table.groupby(["rank_by", "alpha"])["fitted_gamma"].mean()
    assert list(lines) == ["rank_by = age", "rank_by = degree"]
    np.testing.assert_allclose(lines["rank_by = degree"], means["degree"])


def test_extended_plan_executes_only_missing_runs(tmp_path, stub_plot):
    first = rg.sweep(make_plan(seed=None, replicates=1), tmp_path, workers=1)
    extended = rg.sweep(make_plan(seed=None), tmp_path, workers=1)
    assert extended.attrs == {"seed": first.attrs["seed"], "reused": 4, "repeated": 0}
    pd.testing.assert_frame_equal(
        extended[extended["replicate"] == 0].reset_index(drop=True), first
    )
    with journal.open_journal(tmp_path, None) as stored:

        def count_reused(plan, seed=stored.seed):
            return sum(map(stored.has_succeeded, Plan.from_mapping(plan).create_tasks(seed)))

        assert count_reused(make_plan()) == 8
        assert count_reused(make_plan(), stored.seed + 1) == 0
        assert count_reused(make_plan(measure=lambda graph: {})) == 0
        for change in {"m": 2}, {"n": 3001}, {"h": 0.5}, {"beta": 0}, {"kernel": "exponential"}:
            assert count_reused(make_plan(grid=make_plan()["grid"] | change)) == 0


def test_failed_runs_are_recorded_isolated_and_retried(tmp_path, stub_plot, caplog):
    fixed_marker = tmp_path / "fixed"

    def measure(graph):
        if graph.n_nodes == 11 and not fixed_marker.exists():
            os.kill(os.getpid(), signal.SIGKILL)
        if graph.n_nodes == 12 and not fixed_marker.exists():
            raise KeyError("no such thing")
        return {"nodes": np.int32(graph.n_nodes)}

    plan = make_plan(grid={"n": [10, 11, 12, 13, 14]}, replicates=1, measure=measure)
    table = rg.sweep(plan, tmp_path, workers=2).set_index("n")
    assert table["nodes"].dropna().to_dict() == {10: 10, 13: 13, 14: 14}
    assert table["error"].dropna().to_dict() == {
        11: "RuntimeError: the worker process terminated unexpectedly, possibly out of memory",
        12: "KeyError: 'no such thing'",
    }
    assert table["fitted_gamma"].isna().all()
    assert "2 of 5 runs failed" in caplog.text
    fixed_marker.touch()
    rerun = rg.sweep(plan, tmp_path, workers=1)
    assert rerun.attrs["reused"] == 3
    assert "repeating 2 of 5 runs: the previous attempt failed" in caplog.text
    assert rerun["nodes"].tolist() == [10, 11, 12, 13, 14]


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda graph: 3, "must return a dictionary"),
        (lambda graph: {"seed": 1}, "identifiers and not existing columns"),
        (lambda graph: {"=A1": 1}, "identifiers and not existing columns"),
        (lambda graph: {"name": "=A1"}, "must be a number"),
        (lambda graph: sys.exit(3), "SystemExit"),
    ],
)
def test_invalid_measure_produces_error_result(measure, message):
    [task] = Plan.from_mapping({"grid": {"n": 9}, "measure": measure}).create_tasks(7)
    assert message in execute_task(task).error


def test_killed_sweep_terminates_workers_and_resumes(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, time, rankgrowth as rg\n"
        "print('started')\n"
        "def measure(graph):\n"
        "    if graph.n_nodes == 30 and not os.path.exists('blocked'):\n"
        "        open('blocked', 'w').close()\n"
        "        time.sleep(100)\n"
        "    return {'nodes': graph.n_nodes}\n"
        "table = rg.sweep({'grid': {'n': [10, 20, 30, 40]}, 'measure': measure}, 'o', workers=1)\n"
        "print(table.attrs['reused'], table['nodes'].tolist())\n"
    )
    command = [sys.executable, "script.py"]
    with psutil.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as script:
        while not (tmp_path / "blocked").exists():
            assert script.poll() is None
            time.sleep(0.05)
        workers = script.children()
        script.kill()
    deadline = time.monotonic() + 30
    while any(map(is_alive, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    with (tmp_path / "o" / "runs.jsonl").open("a") as file:
        file.write('{"key": "cut sho')
    rerun = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (rerun.stdout, rerun.stderr) == ("started\n2 [10, 20, 30, 40]\n", "")
    assert len(pd.read_json(tmp_path / "o" / "runs.jsonl", lines=True)) == 5


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_journal_format_version_1_is_readable(tmp_path):
    (tmp_path / "runs.jsonl").write_text(VERSION_1_JOURNAL)
    plan = Plan.from_mapping({"replicates": 3, "grid": {"n": 1e5, "alpha": 0.5, "rank_by": "age"}})
    with journal.open_journal(tmp_path, None) as stored:
        tasks = plan.create_tasks(stored.seed)
        assert [stored.has_succeeded(task) for task in tasks] == [False, False, True]
        assert tasks[2].seed == 126321275485963
        assert stored.get_result(tasks[2]).measures["max_in_degree"] == 981


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("runs.jsonl", '{"rankgrowth_sweep": 2}\n', "format version 2.*upgrade"),
        ("runs.jsonl", '{"mine": 1}', "no valid sweep journal header"),
        ("runs.jsonl", VERSION_1_JOURNAL.replace("outcome", "outc\n"), "line 2 .* is corrupt"),
        ("results.csv", "my own", "exists without the journal runs.jsonl"),
    ],
)
def test_unrecognized_file_raises_and_is_not_modified(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises((ValueError, FileExistsError), match=message):
        rg.sweep(make_plan(), tmp_path)
    assert (tmp_path / name).read_text() == text


def test_concurrent_sweep_in_same_directory_raises_os_error(tmp_path):
    with (
        journal.open_journal(tmp_path, 1),
        pytest.raises(OSError, match="locked by another running sweep"),
    ):
        rg.sweep(make_plan(), tmp_path)


def test_command_loads_measure_and_reports_failures(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "helper_module.py").write_text("def inverse(x): return 1 / x")
    (tmp_path / "study.py").write_text(
        "from helper_module import inverse\ndef f(g): return {'inverse': inverse(g.n_nodes - 20)}"
    )
    (tmp_path / "plan.toml").write_text(
        "seed = 5\nmeasure = 'study.py:f'\n[[grid]]\nn = [20, 22]\n[[grid]]\nn = 24\ngamma = 3"
    )
    arguments = ["sweep", str(tmp_path / "plan.toml"), "--out", str(tmp_path), "--workers", "1"]
    result = CliRunner().invoke(main, [*arguments, "--json"])
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["runs"], summary["failed"], summary["seed"]) == (1, 3, 1, 5)
    table = pd.read_csv(summary["csv"])
    np.testing.assert_equal(table["inverse"].to_numpy(), [np.nan, 0.5, 0.25])
    np.testing.assert_equal(table["gamma"].to_numpy(), [np.nan, np.nan, 3])
    conflict = CliRunner().invoke(main, [*arguments, "--scheduler", "tcp://127.0.0.1:1"])
    assert "workers and scheduler are mutually exclusive" in conflict.stderr


def test_measure_outside_int64_range_is_stored_as_float(tmp_path):
    def measure(graph):
        return {"count": {10: 2**70, 11: -(10**5000), 12: 3}[graph.n_nodes]}

    rg.sweep({"grid": {"n": [10, 11, 12]}, "measure": measure}, tmp_path, workers=1)
    assert pd.read_parquet(tmp_path / "results.parquet")["count"].tolist() == [2.0**70, -np.inf, 3]


def copy_released_output(directory):
    """Copy the output of release 0.1.0 into `directory`, and return its plan."""
    shutil.copytree(Path(__file__).parent / "released", directory, dirs_exist_ok=True)
    (directory / "plot.png").write_text("the old plot")
    return {"replicates": 2, "grid": {"n": 300, "gamma": 2.5, "rank_by": ["age", "fitness"]}}


def test_release_0_1_0_output_resumes_and_backs_up_plot(tmp_path, stub_plot):
    plan = copy_released_output(tmp_path)
    before = pd.read_parquet(tmp_path / "results.parquet")
    table = rg.sweep(plan, tmp_path)
    assert table.attrs["reused"] == 4
    pd.testing.assert_frame_equal(table, before, check_dtype=False)
    assert (tmp_path / "plot-earlier.png").read_text() == "the old plot"


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize("change", ["results.csv", "results.parquet", "symlink"])
def test_overwriting_modified_output_requires_force(tmp_path, stub_plot, change, is_released):
    plan, user_file = copy_released_output(tmp_path), tmp_path / change
    if not is_released:
        rg.sweep(plan, tmp_path)
    if change == "symlink":
        (tmp_path / "results.csv").rename(user_file).write_text("elsewhere")
        (tmp_path / "results.csv").symlink_to(user_file)
    elif change == "results.csv":
        user_file.write_text(user_file.read_text() + "# my note\n")
    else:
        pd.read_parquet(user_file).assign(checked=True).to_parquet(user_file)
    edited = user_file.read_bytes()
    with pytest.raises(
        FileExistsError, match=r"results\..* (was modified|is a symbolic link).*--force"
    ):
        rg.sweep(plan, tmp_path)
    assert user_file.read_bytes() == edited
    rg.sweep(plan, tmp_path, force=True)
    assert (user_file.read_bytes() == edited) == (change == "symlink")
    assert rg.sweep(plan, tmp_path).attrs["reused"] == 4


def test_swept_rules_functions_and_agents_match_rank_model(tmp_path):
    class IsolatedCreator(rg.Creator):
        skip_probability = 0.0

        def pick(self):
            self.attributes["skipped"] = self.rng.random() < self.skip_probability
            return [] if self.attributes["skipped"] else super().pick()

    def measure(graph):
        skipped = graph.attributes.get("skipped", [])
        return {
            "checksum": int(graph.edges().prod(axis=1).sum()),
            "skipped": sum(map(bool, skipped)),
        }

    mixture = rg.Mixture({rg.Preferential(): 1, rg.Closure(): 1})
    functions = [lambda g: g.degrees() % 3, lambda g: -g.degrees()]
    ring, distribution = [(1, 2), (2, 3), (3, 1)], stats.poisson(2)
    grids = [
        {"n": 200, "rule": [mixture, rg.ByRank("recent", window=50)]},
        {"n": 200, "rank_by": functions},
        {"n": 200, "agent_types": [rg.Creator, IsolatedCreator], "skip_probability": [0.25, 1]},
        {"n": 200, "initial": [ring], "m": distribution},
    ]
    table = rg.sweep({"seed": 1, "grid": grids, "measure": measure}, tmp_path, workers=1)
    arguments = [{"rule": rule} for rule in grids[0]["rule"]] + [{"rank_by": f} for f in functions]
    arguments += [
        {},
        *({"agent_types": IsolatedCreator, "skip_probability": value} for value in (0.25, 1)),
    ]
    arguments += [{"initial": ring, "m": distribution}]
    for options, row in zip(arguments, table.itertuples(), strict=True):
        model = rg.RankModel(200, rng=row.seed, **options)
        model.run_model()
        assert {"checksum": row.checksum, "skipped": row.skipped} == measure(model.store)
    assert table["skipped"][6] == 199
    assert table["rule"].dropna().tolist() == list(map(repr, grids[0]["rule"]))
    assert table["rank_by"][2:4].tolist() == ["<lambda>", "<lambda> (2)"]
    assert table["agent_types"].dropna().tolist() == [
        "Creator",
        "IsolatedCreator",
        "IsolatedCreator",
    ]
    assert pd.read_parquet(tmp_path / "results.parquet")["m"].tolist() == ["3"] * 7 + ["poisson(2)"]


def test_initial_file_label_is_its_name_and_is_escaped_in_csv(tmp_path, stub_plot):
    files = [tmp_path / "=1+1.txt", tmp_path / "star.txt"]
    files[0].write_text("1 2\n2 3\n")
    files[1].write_text("2 1\n3 1\n")
    plan = {"seed": 1, "grid": {"n": 9, "initial": files}, "measure": lambda graph: {"x": -1}}
    assert rg.sweep(plan, tmp_path, workers=1)["initial"].tolist() == ["=1+1.txt", "star.txt"]
    columns = pd.read_csv(tmp_path / "results.csv")[["initial", "x"]]
    assert columns.to_numpy().tolist() == [["'=1+1.txt", -1], ["star.txt", -1]]
    files.reverse()
    assert rg.sweep(plan, tmp_path, workers=1).attrs["reused"] == 2
