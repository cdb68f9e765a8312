import json
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from fake_api import ADJACENCY, GRAPH, PLAN, FakeApi, summarize_estimate

import rankgrowth as rg

METHODS = ["auto", "paper", "reweighted", "metropolis", "poisson"]
VERIFICATION_QUERIES = 8
# Written by 0.1.0, from `rg.grow(2000, m=2, rng=1)`, with `start=700` and `rng=3`.
VERSION_1 = Path(__file__).with_name("version_1")


@pytest.fixture(autouse=True)
def temporary_directory(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


def capture_error(source, error=PermissionError, **plan):
    with pytest.raises(error) as caught:
        rg.estimate(source, **plan)
    return caught.value


@pytest.mark.parametrize("method", ["auto", "metropolis"])
@pytest.mark.parametrize("error_type", [PermissionError, KeyboardInterrupt])
def test_failed_crawl_resumes_without_losing_answers(method, error_type, temporary_directory):
    api = FakeApi(fail_at=250, error=error_type)
    error = capture_error(api, error_type, method=method, **PLAN)
    (copy,) = temporary_directory.iterdir()
    assert copy.name in error.__notes__[0]
    assert copy.stat().st_mode & 0o077 == 0

    expected, new_api = summarize_estimate(rg.estimate(GRAPH, method=method, **PLAN)), FakeApi()
    assert summarize_estimate(rg.estimate(rg.Crawl.load(copy, new_api))) == expected
    assert len(new_api.queried) == VERIFICATION_QUERIES + 150
    assert not copy.exists()
    assert summarize_estimate(rg.estimate(error.crawl)) == expected
    assert len(api.queried) == len(set(api.queried)) == 400


def test_recovery_file_is_deleted_only_when_superseded(temporary_directory):
    for calls in 50, 100, 150:
        capture_error(FakeApi(fail_at=calls), **PLAN)
    (copy,) = temporary_directory.iterdir()
    assert rg.estimate(copy).queries == 150
    assert rg.estimate(rg.Crawl.load(copy, FakeApi()), queries=20).queries == 20
    rg.estimate(lambda label: [x for x in range(9) if x != label], **PLAN)
    assert list(temporary_directory.iterdir()) == [copy]
    rg.estimate(FakeApi(), **PLAN)
    assert not list(temporary_directory.iterdir())


@pytest.mark.parametrize("method", ["auto", "paper", "metropolis"])
def test_resumed_crawl_matches_fresh_crawl_and_reuses_answers(method, tmp_path):
    api, path = FakeApi(), tmp_path / "crawl.json"
    result = rg.estimate(api, start=7, queries=200, method=method, rng=3)
    for load_count, budget in enumerate([230, 1000], 1):
        result.crawl.save(path, force=True)
        result = rg.estimate(rg.Crawl.load(path, api), queries=budget)
        assert result.queries == len(set(api.queried)) == budget
        assert len(api.queried) == budget + load_count * VERIFICATION_QUERIES
    result.crawl.save(path, force=True)
    for budget in 300, 1000:
        fresh = rg.estimate(GRAPH, start=7, queries=budget, method=method, rng=3)
        assert summarize_estimate(
            rg.estimate(rg.Crawl.load(path), queries=budget)
        ) == summarize_estimate(fresh)
    with pytest.raises(ValueError, match="answers cover only 1,000 of the 1,200"):
        rg.estimate(path, queries=1200)
    with pytest.raises(ValueError, match="it was started with method="):
        rg.estimate(result.crawl, method="poisson")
    with pytest.raises(FileExistsError):
        result.crawl.save(path)


SIGKILL_SCRIPT = """
import os, signal, sys, rankgrowth as rg
from fake_api import ADJACENCY, PLAN
queried = []
def fetch(label):
    if len(queried) == 137:
        os.kill(os.getpid(), signal.SIGKILL)
    queried.append(label)
    return ADJACENCY[label]
rg.estimate(fetch, save=sys.argv[1], **PLAN)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_sigkill_loses_no_answer(tmp_path):
    path = tmp_path / "crawl.jsonl"
    killed = subprocess.run(
        [sys.executable, "-c", SIGKILL_SCRIPT, path], cwd=Path(__file__).parents[2]
    )
    assert killed.returncode == -signal.SIGKILL
    assert summarize_estimate(rg.estimate(path)) == summarize_estimate(
        rg.estimate(GRAPH, **PLAN | {"queries": 137})
    )

    with path.open("a") as file:
        file.write('{"node": 12, "neighb')
    api = FakeApi(fail_at=100)
    assert str(path) in capture_error(rg.Crawl.load(path, api)).__notes__[0]
    result = rg.estimate(api, start=7, save=path)
    assert len(api.queried) == 400 - 137 + 2 * VERIFICATION_QUERIES
    assert (
        summarize_estimate(result)
        == summarize_estimate(rg.estimate(path))
        == summarize_estimate(rg.estimate(GRAPH, **PLAN))
    )


def test_saved_crawl_round_trips_all_answer_fields(tmp_path):
    def fetch(label):
        if (number := label[1]) % 11 == 5:
            raise rg.Unavailable
        neighbours = [("user", other) for other in ADJACENCY[number]]
        return rg.Answer(
            neighbours[:30], degree=len(neighbours), cost=1 + number % 2, values={"x": number}
        )

    rng, path = np.random.default_rng(1), tmp_path / "crawl.jsonl"
    live = rg.estimate(
        fetch,
        start=[("user", 7), ("user", 9)],
        random_node=lambda: ("user", int(rng.integers(5000))),
        queries=600,
        save=path,
    )
    reloaded = rg.estimate(path)
    assert repr(reloaded) == repr(live)
    assert repr(reloaded.of("x")) == repr(live.of("x"))
    with pytest.raises(ValueError, match="pass the same random_node"):
        rg.estimate(rg.Crawl.load(path, fetch), queries=3000)


def test_missing_log_entry_is_reported_or_refetched(tmp_path):
    path, api = tmp_path / "crawl.jsonl", FakeApi()
    expected = rg.estimate(FakeApi(), save=path, **PLAN)
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:301] + lines[302:]))
    assert "99 saved answers follow a gap" in rg.estimate(path).caution
    assert repr(rg.estimate(api, save=path)) == repr(expected)
    assert len(api.queried) == VERIFICATION_QUERIES + 1


def test_save_does_not_overwrite_unrelated_file(tmp_path):
    notes, crawl, api = tmp_path / "notes.txt", tmp_path / "crawl.jsonl", FakeApi()
    notes.write_text("mine")
    other = rg.estimate(FakeApi(), start=8, queries=10).crawl
    rg.estimate(FakeApi(), save=crawl, start=7, queries=10)
    before = crawl.read_bytes()
    capture_error(api, FileExistsError, save=notes, **PLAN)
    capture_error(other, FileExistsError, save=crawl)
    assert "it was started with start=[7]" in str(
        capture_error(api, ValueError, save=crawl, start=8)
    )
    assert "no answers to save" in str(capture_error(GRAPH, ValueError, save=tmp_path / "new"))
    assert (notes.read_text(), crawl.read_bytes(), api.queried) == ("mine", before, [])


@pytest.mark.parametrize("method", METHODS)
def test_version_1_file_loads_and_resumes(method, tmp_path):
    graph, path = rg.grow(2000, m=2, rng=1), VERSION_1 / f"{method}.json"
    saved = dict(json.loads(path.read_text())["answers"])
    offline = rg.estimate(rg.Crawl.load(path))
    assert offline.crawl.answers == saved
    assert offline.queries == len(saved)
    assert offline.mean_degree == pytest.approx(4, rel=0.25)

    api = FakeApi(lambda label: graph.get_neighbour_numbers([label])[0])
    copy = Path(shutil.copy(path, tmp_path))
    result = rg.estimate(api, queries=700, save=copy)
    assert len(api.queried) == VERIFICATION_QUERIES + 700 - len(saved)
    assert not saved.keys() & api.queried[VERIFICATION_QUERIES:]
    assert result.size == pytest.approx(2000, rel=0.3)
    assert summarize_estimate(rg.estimate(copy)) == summarize_estimate(result)
    fresh = rg.estimate(graph, start=700, queries=100, method=method, rng=3)
    assert summarize_estimate(rg.estimate(result.crawl, queries=100)) == summarize_estimate(fresh)


def test_version_1_store_crawl_requires_source():
    path = VERSION_1 / "uniform.json"
    result = rg.estimate(rg.Crawl.load(path, rg.grow(2000, m=2, rng=1)))
    assert (result.start, result.queries) == (1623, 120)
    assert "with its source" in str(capture_error(path, ValueError))


VERSION_1_TEXT = """{"format": "rankgrowth crawl", "version": 1, "start": [1, 2], "method": "auto",
"seed": 5, "budgets": [10], "answers": [[[1, 2], ["a"]], ["a", [7, [1, 2], null]], [7, ["a"]]]}"""


def test_version_1_restores_tuples_and_drops_none(tmp_path):
    (tmp_path / "old.json").write_text(VERSION_1_TEXT)
    api = FakeApi({(1, 2): ["a"], "a": [7, (1, 2)], 7: ["a"]}.__getitem__)
    result = rg.estimate(rg.Crawl.load(tmp_path / "old.json", api))
    assert len(api.queried) == 3  # each node once, to verify the source
    assert (result.start, result.size, result.rank(1), result.exact) == ((1, 2), 3, 2, True)
    assert (tmp_path / "old.json").read_text() == VERSION_1_TEXT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERSION_1_TEXT.replace('"version": 1', '"version": 3'), "newer rankgrowth"),
        (VERSION_1_TEXT[:-20], "as a saved crawl"),
        ("[1, 2]", "as a saved crawl"),
        (VERSION_1_TEXT.replace("\n", "") + '\n{"node": 3\n{"drawn": 1}\n', r"\(line 2\)"),
    ],
)
def test_invalid_crawl_file_raises_value_error(tmp_path, text, message):
    (tmp_path / "crawl.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        rg.Crawl.load(tmp_path / "crawl.json", FakeApi())
