"""Reusing and repeating stored runs, in an output directory written by release 0.2.0."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import rankgrowth as rg
from rankgrowth.cli import main
from rankgrowth.experiments.sweeps import journal
from rankgrowth.experiments.sweeps.plan import Plan
from rankgrowth.experiments.sweeps.runs import TaskResult

# Release 0.2.0 swept VARYING_M, measure.toml and plan.toml into `output`, in that order.
FIXTURE = Path(__file__).parent / "release_0_2_0"
VARYING_M = {"seed": 7, "grid": {"n": 200, "m": [stats.poisson(2), {1: 1, 4: 1}]}}
UNVERIFIABLE = (
    "an earlier release (0.2.0) stored them, and its fingerprint of {} cannot be verified"
)


@pytest.fixture
def directory(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return shutil.copytree(FIXTURE, tmp_path / "study")


def get_repeat_reasons(plan, output_directory):
    with journal.open_journal(output_directory, plan.seed) as stored:
        tasks = plan.create_tasks(stored.seed)
        return [
            "reused" if stored.has_succeeded(task) else stored.get_repeat_reason(task)
            for task in tasks
        ]


def test_only_unverifiable_runs_are_repeated_once(directory, caplog):
    output = directory / "output"
    expected = pd.read_parquet(output / "results.parquet").drop(columns="rankgrowth")
    table = rg.sweep(directory / "plan.toml", output, workers=1)
    assert table.attrs == {"seed": 7, "reused": 3, "repeated": 1}
    assert caplog.messages == [f"repeating 1 of 4 runs: {UNVERIFIABLE.format('agent_types')}"]
    pd.testing.assert_frame_equal(table.drop(columns="rankgrowth"), expected)
    old_journal = (FIXTURE / "output" / "runs.jsonl").read_bytes()
    assert (output / "runs.jsonl").read_bytes().startswith(old_journal)
    assert get_repeat_reasons(Plan.from_file(directory / "plan.toml"), output) == ["reused"] * 4


def test_runs_with_varying_m_are_reused(directory):
    assert get_repeat_reasons(Plan.from_mapping(VARYING_M), directory / "output") == ["reused"] * 2


def test_repeated_runs_are_reported_and_keep_seeds_and_results(directory):
    output = directory / "output"
    arguments = ["sweep", str(directory / "measure.toml"), "--out", str(output), "--workers", "1"]
    result = CliRunner().invoke(main, [*arguments, "--json"])
    assert json.loads(result.stdout)["repeated"] == 4
    assert f"repeating 2 of 4 runs: {UNVERIFIABLE.format('measure')}" in result.stderr
    records = list(map(json.loads, (output / "runs.jsonl").read_text().splitlines()))
    old, new = (
        {record["seed"]: record["outcome"]["measures"]["leaf_count"] for record in part}
        for part in (records[3:7], records[11:])
    )
    assert len(old) == 4
    assert new == old


def test_repeat_reason_names_changed_parameter(directory):
    path, output = directory / "measure.toml", directory / "new"
    with journal.open_journal(output, 8) as stored:
        for task in Plan.from_file(path).create_tasks(8):
            stored.add_result(task, TaskResult())
    source = (directory / "study.py").read_text()

    def get_reasons(edited_source):
        (directory / "study.py").write_text(edited_source)
        return get_repeat_reasons(Plan.from_file(path), output)

    agent_edited = source.replace("n_links = 1", "n_links = 2")
    assert get_reasons(agent_edited) == ["reused"] * 3 + ["agent_types changed"]
    assert get_reasons(agent_edited.replace("== 0", "== 1")) == [
        *["measure changed"] * 3,
        "measure and agent_types changed",
    ]
    assert get_reasons(source) == ["reused"] * 4


def test_repeat_reason_is_set_for_added_measure_and_none_for_new_run(directory):
    plan = Plan.from_mapping(
        {"seed": 7, "grid": {"n": [200, 201], "alpha": 1}, "measure": lambda graph: {}}
    )
    assert get_repeat_reasons(plan, directory / "output") == ["measure changed", None]
