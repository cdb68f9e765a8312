import numpy as np
import pytest

import rankgrowth as rg
from rankgrowth.estimators.crawling import walks

KINDS = ["simple", "metropolis", "non_backtracking"]
KITE = rg.Graph(np.array([[1, 0], [2, 0], [2, 1], [3, 0], [3, 2], [4, 0], [5, 4]]), 7)


def compute_reference_walk(graph, start, uniforms, kind):
    lists = [neighbours.tolist() for neighbours in graph.neighbours(np.arange(graph.n_nodes))]
    path = [start]
    for uniform in uniforms:
        candidates = lists[path[-1]]
        if kind == "non_backtracking" and len(path) > 1 and len(candidates) > 1:
            candidates = [node for node in candidates if node != path[-2]]
        slot, acceptance = divmod(uniform * len(candidates), 1)
        node = candidates[int(slot)]
        rejected = kind == "metropolis" and acceptance * len(lists[node]) >= len(candidates)
        path.append(path[-1] if rejected else node)
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_walk_matches_reference_across_chunks(kind, monkeypatch):
    monkeypatch.setattr(walks, "_CHUNK_STEPS", 97)
    graph = rg.grow(300, m=2, rng=1)
    expected = compute_reference_walk(graph, 5, np.random.default_rng(7).random(3000), kind)
    assert rg.walk(graph, steps=3000, start=5, kind=kind, rng=7).tolist() == expected


@pytest.mark.parametrize("kind", KINDS)
def test_visit_frequencies_match_stationary_distribution(kind):
    visits = np.bincount(rg.walk(KITE, 200_000, kind=kind, rng=2))
    weights = np.ones(6) if kind == "metropolis" else KITE.degrees()[:6]
    assert visits / visits.sum() == pytest.approx(weights / weights.sum(), abs=0.01)


def test_isolated_start_or_zero_steps_returns_only_start():
    assert rg.walk(KITE, 3, start=6).tolist() == [6, 6, 6, 6]
    assert rg.walk(KITE, 0, start=2).tolist() == [2]


def test_walk_accepts_file_path_and_string_label(tmp_path):
    (tmp_path / "pair.txt").write_text("ann bob\n")
    path = rg.walk(tmp_path / "pair.txt", 2, start="bob")
    assert path.tolist() == ["bob", "ann", "bob"]


@pytest.mark.parametrize(
    ("name", "value"), [("steps", -1), ("start", 7), ("start", 0.5), ("kind", "lazy"), ("rng", -1)]
)
def test_invalid_argument_error_names_parameter(name, value):
    with pytest.raises(ValueError, match=name):
        rg.walk(KITE, **{"steps": 5, name: value})
