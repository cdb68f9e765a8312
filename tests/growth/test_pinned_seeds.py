"""Stored runs resume from their seed, so the edges of a seed never change.

The expected checksums were recorded with release 0.2.0. Add cases, but never change a checksum.
"""

import itertools
import json
import zlib
from functools import partial

import numpy as np
import pytest
from paths import TEST_DATA
from scipy import stats

import rankgrowth as rg

NODE_COUNT = 1500
RANKINGS = {
    "age": {"rank_by": "age"},
    "youth": {"rank_by": "youth"},
    "degree": {"rank_by": "degree"},
    "recent": {"rank_by": "recent", "window": 200},
    "latest": {"rank_by": "latest"},
    "fitness": {"rank_by": "fitness", "fitness": "exponential"},
    "pagerank": {"rank_by": "pagerank", "refresh": 0.2},
    "scores": {"rank_by": np.arange(NODE_COUNT) % 37},
    "function": {"rank_by": lambda graph: graph.degrees() % 5, "refresh": 0.2},
}
VIEWS = {
    "full": {},
    "h": {"h": 0.05, "alpha": 1.2},
    "beta": {"beta": 1.1, "alpha": 1.6},
    "exponential": {"kernel": "exponential", "alpha": 0.1, "h": 0.5},
}
RULES = {
    f"{ranking}-{view}": rg.ByRank(**RANKINGS[ranking], **VIEWS[view])
    for ranking, view in itertools.product(RANKINGS, VIEWS)
} | {
    "preferential": rg.Preferential(),
    "preferential-sublinear": rg.Preferential(0.6, offset=0),
    "preferential-steep": rg.Preferential(5, offset=2),
    "preferential-negative": rg.Preferential(-1.5),
    "closure": rg.Closure(),
    "uniform": rg.Uniform(),
    "mixture-closure": rg.Mixture({rg.Uniform(): 0.4, rg.Closure(): 0.6}),
    "mixture-all": rg.Mixture(
        {
            rg.Preferential(1.2): 2,
            rg.ByRank("recent", h=0.1, window=300): 3,
            rg.ByRank("degree", alpha=1.1): 1,
            rg.ByRank("age", alpha=0.5, beta=1.2): 1,
            rg.ByRank("fitness"): 1,
            rg.Closure(): 2,
            rg.Uniform(): 1,
        }
    ),
}
HISTORY_RULES = RULES | {
    "attribute": rg.ByRank(attribute="quality"),
    "oldest": rg.ByRank("age", alpha=1.3, oldest="node 1"),
}
OUT_DEGREES = {
    "array": np.arange(NODE_COUNT) % 6,
    "table": {0: 0.1, 1: 0.5, 7: 0.4},
    "poisson": stats.poisson(3),
}


def build_history(directed=True):
    """A graph with text labels, tied times, an attribute, and edges between existing nodes."""
    node_count, rows = 300, {}
    for index in range(1500):
        existing_count = 2 + index * (node_count - 1) // 1500
        source = existing_count - 1 if index % 3 else index * 7919 % existing_count
        target = (index * index * 31 + 5) % 1009 % existing_count
        if source != target and (directed or (target, source) not in rows):
            rows.setdefault((source, target), index // 4)
    return rg.Graph(
        list(rows),
        node_count,
        labels=[f"node {node}" for node in range(node_count)],
        times=list(rows.values()),
        attributes={"quality": np.arange(node_count) * 17 % 23},
        metadata={} if directed else {"directed": False},
    )


def grow_graph(rule, m=3, directed=None):
    initial = None if directed is None else build_history(directed)
    return rg.grow(NODE_COUNT, m, rule=rule, initial=initial, rng=7)


def draw_twin(rule):
    return rg.twin(build_history(), rule, rng=7)


def draw_twin_of_grown_graph(rule):
    return rg.twin(grow_graph(rg.ByRank("fitness"), m=4), rule, rng=7)


def run_model(rule, agent_types=rg.Creator):
    model = rg.RankModel(200, rule=rule, agent_types=agent_types, rng=7)
    model.run_model()
    return model.store


CASES = {f"grow/{name}": partial(grow_graph, rule) for name, rule in RULES.items()}
for name, rule in HISTORY_RULES.items():
    CASES[f"initial/{name}"] = partial(grow_graph, rule, directed=True)
    CASES[f"undirected-initial/{name}"] = partial(grow_graph, rule, directed=False)
    CASES[f"twin/{name}"] = partial(draw_twin, rule)
for name in "degree-full", "age-h", "fitness-beta", "preferential", "closure", "mixture-all":
    CASES[f"twin-of-grown/{name}"] = partial(draw_twin_of_grown_graph, RULES[name])
    CASES[f"model/{name}"] = partial(run_model, RULES[name])
    for form, m in OUT_DEGREES.items():
        CASES[f"m-{form}/{name}"] = partial(grow_graph, RULES[name], m)
for agent_type in rg.LiteralCreator, rg.WalkingCreator:
    CASES[f"model/{agent_type.__name__}"] = partial(run_model, RULES["degree-h"], agent_type)
CASES["barabasi_albert"] = partial(rg.barabasi_albert, NODE_COUNT, 3, rng=7)


def compute_checksum(graph):
    return zlib.crc32(graph.edges().astype("<i4"))


@pytest.fixture(scope="module")
def checksums():
    return json.loads((TEST_DATA / "release-0.2.0" / "checksums.json").read_text())


def test_checksum_keys_match_cases(checksums):
    assert checksums.keys() == CASES.keys()


@pytest.mark.parametrize("case", CASES)
def test_seeded_edges_match_released_checksum(case, checksums):
    assert compute_checksum(CASES[case]()) == checksums[case]
