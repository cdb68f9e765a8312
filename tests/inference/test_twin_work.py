"""Twins of a graph in which one source has many edges: the same edges for bounded work."""

import json
import zlib
from contextlib import nullcontext

import numpy as np
import pytest
from paths import TEST_DATA

import rankgrowth as rg
from rankgrowth.inference import surrogates

RULES = {
    "latest": rg.ByRank("latest", 3),
    "degree": rg.ByRank("degree", 3),
    "age": rg.ByRank("age", 3),
    "youth": rg.ByRank("youth", 3),
    "recent": rg.ByRank("recent", 3, window=300),
    "pagerank": rg.ByRank("pagerank", 3, refresh=0.3),
    "preferential": rg.Preferential(5),
    "mixture": rg.Mixture({rg.ByRank("latest", 3): 1, rg.Preferential(5): 1, rg.Closure(): 1}),
}
SCHEDULES = ["alone", "interleaved", "simultaneous"]


def build_graph(out_degree, schedule):
    """A path, then a source with `out_degree` edges. If interleaved, new nodes keep arriving."""
    hub, steps = 2 * out_degree, np.arange(out_degree)
    rows = [(node, node - 1, node) for node in range(1, hub)]
    rows += [(hub, 2 * step, hub + (schedule != "simultaneous") * 2 * step) for step in steps]
    if schedule == "interleaved":
        rows += [(hub + 1 + step, step, hub + 1 + 8 * step) for step in steps[: out_degree // 4]]
    table = np.array(rows)
    return rg.Graph(table[:, :2], table[:, :2].max() + 1, times=table[:, 2])


@pytest.fixture
def block_sizes(monkeypatch):
    """The number of rows in each kernel call. Ctrl-C is handled between calls."""
    sizes = []
    monkeypatch.setattr(surrogates, "progress_bar", lambda *_: nullcontext(sizes.append))
    return sizes


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("name", RULES)
def test_seeded_edges_match_release_checksums(name, schedule):
    checksums = json.loads((TEST_DATA / "release-0.2.0" / "hub_twin_checksums.json").read_text())
    twin = rg.twin(build_graph(1000, schedule), RULES[name], rng=1)
    assert zlib.crc32(twin.edges().astype("<i4")) == checksums[f"{name}/{schedule}"]


@pytest.mark.parametrize("schedule", SCHEDULES[:2])
@pytest.mark.parametrize("name", RULES)
def test_work_is_linear_in_out_degree(name, schedule, block_sizes, monkeypatch):
    monkeypatch.setattr(surrogates, "_MAX_BLOCK_WORK", 2000)
    rg.twin(build_graph(500, schedule), RULES[name], rng=1)
    small_block_count = len(block_sizes)
    rg.twin(build_graph(4000, schedule), RULES[name], rng=1)
    assert len(block_sizes) - small_block_count < 11 * small_block_count


def test_blocks_have_fewer_rows_where_draws_are_expensive(block_sizes):
    graph = build_graph(1500, "alone")
    rg.twin(graph, rg.ByRank("age", 3, h=0.5), rng=1)
    assert sum(block_sizes) == graph.n_edges
    assert max(block_sizes[1:]) < 1000 < block_sizes[0]


@pytest.mark.parametrize("directed", [True, False])
def test_block_size_does_not_change_the_edges(directed, monkeypatch):
    original = rg.grow(300, rng=1)
    graph = rg.Graph(
        original.edges(), 300, times=original.times() // 7, metadata={"directed": directed}
    )
    expected = rg.twin(graph, RULES["pagerank"], rng=1).edges()
    monkeypatch.setattr(surrogates, "_MAX_BLOCK_WORK", 1)
    assert np.array_equal(rg.twin(graph, RULES["pagerank"], rng=1).edges(), expected)
