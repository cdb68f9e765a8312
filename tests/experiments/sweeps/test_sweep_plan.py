"""Sweep plans: expansion, seeds and validation."""

import sys

import numpy as np
import pytest

import rankgrowth as rg
from rankgrowth.experiments.sweeps.plan import Plan


def compute_seeds(plan_seed=7, replicates=1, **grid):
    tasks = Plan.from_mapping({"grid": grid, "replicates": replicates}).create_tasks(plan_seed)
    return {(*task.point.settings.items(), task.replicate): task.seed for task in tasks}


def test_seeds_are_distinct_and_stable_under_grid_extension():
    small = compute_seeds(n=100, alpha=[1, 2], replicates=2)
    large = compute_seeds(
        rank_by=["age", "degree"], alpha=[2.0, 0.5, 1], m=3, n=[1e2, 9], replicates=3
    )
    assert small.items() <= large.items()
    assert len(set(large.values())) == 36
    assert not set(small.values()) & set(
        compute_seeds(8, n=100, alpha=[1, 2], replicates=2).values()
    )


def test_equivalent_points_are_deduplicated():
    grid = {"n": [50, 50.0], "rank_by": ["age", "fitness"], "fitness": ["uniform", "pareto"]}
    points = Plan.from_mapping(
        {"grid": [grid, {"n": 50, "rank_by": "age"}, {"n": 50, "beta": 1}]}
    ).points
    assert [tuple(map(p.settings.get, ("rank_by", "fitness", "beta"))) for p in points] == [
        ("age", None, None),
        ("fitness", "uniform", None),
        ("fitness", "pareto", None),
        ("degree", None, 1.0),
    ]


def test_grid_accepts_arrays_ranges_and_none():
    assert compute_seeds(
        n=np.int64(50), m=range(1, 3), alpha=np.array([1.0, 2]), beta=(None,)
    ) == compute_seeds(n=50, m=[1, 2], alpha=[1, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[grid]\nn = 9\nalpah = 1", "unknown key 'alpah' in .grid.; did you mean alpha"),
        ("[grid]\nNodes = 9", "did you mean n"),
        ("[grid]\nn = 9\nrank-by = 'age'", "did you mean rank_by"),
        ("replicate = 2\n[grid]\nn = 9", "did you mean replicates"),
        ("[zzz]\nn = 9", "valid keys are grid, replicates, seed, measure"),
        ("[grid]\nn = 9\nseed = 1", "misplaced key 'seed' in .grid.; move it above"),
        ("n = 9", "misplaced key 'n' in the plan; move it under"),
        ("", "must have a .grid. table with the key n"),
        ("grid = 3", "grid must be a table"),
        ("[grid]\nn = []", "n must have at least one value"),
        ("[grid]\nn = 9\nalpha = [1, -1]", "alpha must be .* got -1"),
        ("[grid]\nn = 9\nalpha = {from = 1}", "alpha must be"),
        ("[grid]\nn = 9\nh = [1, 0.5]\nbeta = 1", "not both"),
        ("[grid]\nn = 9\nrank_by = 'size'", "rank_by must be one of"),
        ("[grid]\nn = 9\nrule = {kind = 'closed'}", "kind must be one of"),
        ("[grid]\nn = 9\nagent_types = 'Mine'", "FILE.py:CLASS"),
        ("[grid]\nn = 9\nagent_types = 'walking'\nwalk_step = 3", "did you mean walk_steps"),
        ("replicates = 0\n[grid]\nn = 9", "replicates must be"),
        ("replicates = 1e15\n[grid]\nn = 9", "a plan must have at most 1,000,000 runs"),
        ("seed = true\n[grid]\nn = 9", "seed must be"),
        ("measure = 'density'\n[grid]\nn = 9", "FILE.py:FUNCTION"),
        ("measure = 3\n[grid]\nn = 9", "measure must be a function"),
        ("[grid]\nn = 9\nrank_by = age", "not valid TOML.*line 3"),
    ],
)
def test_invalid_plan_raises_value_error_before_writing_output(tmp_path, text, message):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(ValueError, match=f"plan.toml.*{message}"):
        rg.sweep(tmp_path / "plan.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_plan_file_accepts_utf8_bom_and_rejects_utf16(tmp_path):
    path, text = tmp_path / "plan.toml", "seed = 1\r\n[grid]\r\nn = 9\r\n"
    path.write_bytes(text.encode("utf-8-sig"))
    assert Plan.from_file(path) == Plan.from_mapping({"seed": 1, "grid": {"n": 9}})
    path.write_bytes(text.encode("utf-16"))
    with pytest.raises(ValueError, match="not UTF-8"):
        Plan.from_file(path)


def test_plan_loads_rule_and_agent_files_and_code_edit_changes_key(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    source = (
        "import rankgrowth as rg\n"
        "class Mine(rg.Creator):\n"
        "    extra = 0\n"
        "    def rank(self, view): return super().rank(view)[self.extra :]\n"
    )
    rg.Uniform().save(tmp_path / "uniform.toml")
    (tmp_path / "plan.toml").write_text(
        "[[grid]]\nn = 9\nrule = ['uniform.toml', {kind = 'preferential', power = 2}]\n"
        "[[grid]]\nn = 9\nagent_types = {'mine.py:Mine' = 1, fast = 3}\nextra = 1"
    )

    def create_tasks(text):
        (tmp_path / "mine.py").write_text(text)
        return Plan.from_file(tmp_path / "plan.toml").create_tasks(7)

    first, moved, edited = (
        create_tasks(source),
        create_tasks("\n\n" + source),
        create_tasks(source.replace(" :]", "::]+0")),
    )
    assert [task.point.settings.get("rule") for task in first] == [
        "Uniform()",
        "Preferential(power=2.0, offset=1.0)",
        None,
    ]
    assert first[2].point.settings["agent_types"] == "Mine: 1, Creator: 3"
    assert [task.key for task in moved] == [task.key for task in first]
    assert [task.seed for task in edited] == [task.seed for task in first]
    assert [a.key == b.key for a, b in zip(first, edited, strict=True)] == [True, True, False]
