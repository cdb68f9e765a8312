"""The edges of a seed never change for two-mode graphs and undirected twins.

Add cases, but never change a checksum.
"""

import json
import zlib
from functools import partial

import numpy as np
import pytest
from paths import TEST_DATA

import rankgrowth as rg

RULES = {
    "uniform": rg.Uniform(),
    "closure": rg.Closure(),
    "preferential": rg.Preferential(1.5),
    "age": rg.ByRank("age", 2),
    "youth": rg.ByRank("youth", 1.6, beta=1.1),
    "degree": rg.ByRank("degree", 1.2, h=0.1),
    "recent": rg.ByRank("recent", window=100),
    "latest": rg.ByRank("latest", 3),
    "fitness": rg.ByRank("fitness"),
    "pagerank": rg.ByRank("pagerank", refresh=0.2),
    "mixture": rg.Mixture({rg.Closure(): 2, rg.Preferential(): 1, rg.ByRank("latest"): 1}),
}


def build_history(directed, two_mode):
    """A graph with text labels and tied times. In two modes, odd nodes are the target side."""
    node_count, rows = 200, {}
    for index in range(1000):
        existing_count = 2 + index * (node_count - 1) // 1000
        source = existing_count - 1 if index % 3 else index * 7919 % existing_count
        target = (index * index * 31 + 5) % 1009 % existing_count
        if two_mode:
            source, target = source & ~1, target | 1
        if source != target and (target, source) not in rows:
            rows.setdefault((source, target), index // 4)
    return rg.Graph(
        list(rows),
        node_count,
        labels=[f"node {node}" for node in range(node_count)],
        times=list(rows.values()),
        attributes={"bipartite": np.arange(node_count) % 2} if two_mode else None,
        metadata={"directed": directed} | ({"two_mode": True} if two_mode else {}),
    )


def draw_twin(rule, directed, two_mode):
    return rg.twin(build_history(directed, two_mode), rule, rng=7)


def grow_graph(rule, directed):
    return rg.grow(600, rule=rule, initial=build_history(directed, two_mode=True), rng=7)


def run_model(agent_type):
    initial = build_history(directed=True, two_mode=True)
    model = rg.RankModel(260, h=0.1, initial=initial, agent_types=agent_type, rng=7)
    model.run_model()
    return model.store


CASES = {}
for name, rule in RULES.items():
    CASES[f"undirected-twin/{name}"] = partial(draw_twin, rule, directed=False, two_mode=False)
    for prefix, directed in ("directed", True), ("undirected", False):
        CASES[f"{prefix}-two-mode-twin/{name}"] = partial(draw_twin, rule, directed, two_mode=True)
        CASES[f"{prefix}-two-mode-initial/{name}"] = partial(grow_graph, rule, directed)
for agent_type in rg.LiteralCreator, rg.WalkingCreator:
    CASES[f"two-mode-model/{agent_type.__name__}"] = partial(run_model, agent_type)


def compute_checksum(case):
    return zlib.crc32(CASES[case]().edges().astype("<i4"))


@pytest.mark.parametrize("case", CASES)
def test_seeded_edges_match_pinned_checksum(case):
    checksums = json.loads((TEST_DATA / "side_checksums.json").read_text())
    assert checksums.keys() == CASES.keys()
    assert compute_checksum(case) == checksums[case]
