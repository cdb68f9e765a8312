"""`rankgrowth run`: a user's agent, and interrupting and resuming with a Neo4j store."""

import runpy
import shlex
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import rankgrowth as rg
from rankgrowth.cli import main


def run_cli(line):
    return CliRunner().invoke(main, line, catch_exceptions=False)


def test_resume_command_printed_on_interrupt_completes_run(
    neo4j_store, neo4j_env, tmp_path, monkeypatch
):
    def interrupt_after_one_step(model):
        model.step()
        raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    old, rule = rg.grow(10, rng=1, store=neo4j_store), rg.Preferential(0.5)
    rule.save("my rule.toml")
    (tmp_path / "start.csv").write_text("ann,bob\nbob,cy\ncy,ann\n")
    (tmp_path / "other.csv").write_text("ann,bob\nbob,cy\nann,cy\n")
    line = "run --nodes 40 --links 2 --rule 'my rule.toml' --initial start.csv --seed 0 --force"
    line += " --no-header"
    with monkeypatch.context() as patch:
        patch.setattr(rg.RankModel, "run_model", interrupt_after_one_step)
        stopped = run_cli(f"{line} --store neo4j:{neo4j_store.name} --out g.parquet --json")
    assert np.array_equal(neo4j_store.edges(), old.edges())
    hint = stopped.stderr.partition("Continue with: rankgrowth ")[2].splitlines()[0]
    assert set(shlex.split(line)) < set(shlex.split(hint))
    for change, message in (
        ("--initial other.csv", "--initial differs"),
        ("--h 0.5", "cannot resume with h=0.5"),
    ):
        assert message in run_cli(f"{hint} {change}").stderr
    assert run_cli(hint).stdout.startswith("{")
    expected = rg.grow(40, 2, rule=rule, initial="start.csv", rng=0)
    for graph in neo4j_store, rg.read("g.parquet"):
        assert graph.to_pandas().equals(expected.to_pandas())


AGENT_CODE = """\
import rankgrowth as rg

class Triangles(rg.Creator):
    def pick(self):
        first = self.draw(1)
        return first + self.draw(self.n_links - 1, rule=rg.Closure())

class Failing(rg.Creator):
    def pick(self):
        return [int("first")]

class Unrelated: ...
"""


@pytest.fixture
def agent_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "mine.py").write_text(AGENT_CODE)
    return tmp_path / "mine.py"


def test_user_agent_runs_and_resumes_with_edges_of_python_run(agent_file, neo4j_store):
    expected = rg.RankModel(30, agent_types=runpy.run_path(agent_file)["Triangles"], rng=1)
    expected.run_model()
    line = f"run --store neo4j:{neo4j_store.name}"
    assert run_cli(f"{line} --agent mine.py:Triangles --nodes 20 --seed 1").exit_code == 0
    assert "pass --agent FILE.py:Triangles" in run_cli(f"{line} --resume --nodes 30").stderr
    assert run_cli(f"{line} --agent mine.py:Triangles --resume --nodes 30").exit_code == 0
    assert np.array_equal(neo4j_store.edges(), expected.store.edges())
    assert not np.array_equal(neo4j_store.edges(), rg.grow(30, rng=1).edges())


def test_agent_path_may_have_drive_letter(agent_file):
    if not agent_file.drive:  # on POSIX, this is a valid file name
        agent_file = agent_file.rename(r"C:\study\mine.py")
    result = run_cli(
        ["run", "--nodes", "9", "--agent", f"{agent_file}:Triangles", "--out", "g.parquet"]
    )
    assert result.exit_code == 0, result.output
    assert rg.read("g.parquet").metadata["agents"] == [["class Triangles", 1.0]]


@pytest.mark.parametrize(
    ("agent", "expected_message"),
    [
        ("slow", "must be fast, literal, walking or FILE.py:CLASS, got 'slow'"),
        ("mine.py", "or FILE.py:CLASS, got 'mine.py'"),
        (r"C:\study\mine.py", "or FILE.py:CLASS"),
        (r"C:\missing\mine.py:Triangles", r"the file C:\missing\mine.py does not exist"),
        ("mine.py:Squares", "mine.py does not define 'Squares'"),
        ("mine.py:Unrelated", "must be a subclass of rankgrowth.Creator"),
        ("mine.py:rg", "must be a subclass of rankgrowth.Creator"),
    ],
)
def test_invalid_agent_gives_one_line_error(agent_file, agent, expected_message):
    result = run_cli(["run", "--nodes", "9", "--agent", agent])
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert expected_message in result.stderr


# `traceback` emits this hidden DeprecationWarning for any frame from `runpy.run_path`.
@pytest.mark.filterwarnings("ignore:Module globals is missing a __spec__.loader")
@pytest.mark.parametrize(
    ("extra_code", "line_number", "exception"),
    [
        ("", 10, "ValueError: invalid literal"),
        ("import missing_library", 13, "ModuleNotFoundError"),
        ("1 / 0", 13, "ZeroDivisionError"),
        ("class Broken(", 13, "SyntaxError"),
    ],
)
def test_exception_in_agent_file_shows_user_traceback(
    agent_file, extra_code, line_number, exception
):
    agent_file.write_text(AGENT_CODE + extra_code)
    result = run_cli("run --nodes 9 --agent mine.py:Failing --out g.csv")
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: mine.py raised an exception\n")
    assert f'File "{agent_file}", line {line_number}' in result.stderr
    assert result.stderr.count('File "') == 1
    assert result.stderr.splitlines()[-1].startswith(exception)
    assert not agent_file.with_name("g.csv").exists()
