"""Files that release 0.2.0 wrote open with all their content."""

import json
import shutil

import numpy as np
import pytest
from paths import TEST_DATA

import rankgrowth as rg

DIRECTORY = TEST_DATA / "release-0.2.0"
MIXTURE = rg.Mixture(
    {
        rg.ByRank("recent", alpha=0.9, h=0.1, window=50): 0.4,
        rg.ByRank("fitness", beta=1.1, fitness="pareto"): 0.1,
        rg.Preferential(0.8, offset=2): 0.2,
        rg.Closure(): 0.2,
        rg.Uniform(): 0.1,
    }
)
RULES = {
    "mixture": MIXTURE,
    "oldest": rg.ByRank("age", alpha=0.2, kernel="exponential", oldest='Zoë "Z"'),
    "attribute": rg.ByRank(attribute="quality", refresh=0.5),
    "scores": rg.ByRank([0.5, -np.inf, 3]),
    "labelled-scores": rg.ByRank({"ann": 1, "bob": 2.5}),
}
CRAWL_METHODS = ("auto", "reweighted")


def build_labelled_graph():
    return rg.Graph(
        [(1, 0), (2, 0), (3, 2)],
        5,
        labels=["Zoë", "007", "NA", "=1+1", "isolated"],
        times=["2004-04-15T10:30:00", None, "2005-01-01"],
        births=["2004-01-01", "2004-04-15", None, "2005-01-01", "2006-01-01"],
        attributes={
            "group": ["a", "b", None, "a", ""],
            "count": [1, 2, None, 4, 2**40],
            "quality": [0.5, None, -1.0, 2.0, 3.0],
            "active": [True, False, True, None, False],
            "joined": np.array(["2001-01-01", "NaT", "2002-02-02", "2003", "2004"], "M8[s]"),
        },
        metadata={"directed": False, "title": "friends"},
    )


def grow_run(n):
    initial = rg.Graph([(1, 0), (2, 1)], 3, labels=["ann", "bob", "cy"], times=[1999, 2001])
    return rg.grow(n, m={1: 0.5, 3: 0.5}, rule=MIXTURE, initial=initial, rng=7)


def create_fetch(queried):
    graph = rg.grow(2000, m=2, rng=1)

    def fetch(label):
        queried.append(label)
        node = int(label.removeprefix("user"))
        if node % 10 == 9:
            raise rg.Unavailable
        labels = [f"user{neighbour}" for neighbour in graph.neighbours(node)]
        return rg.Answer(labels[:30], degree=len(labels), values={"parity": node % 2})

    return fetch


def assert_graphs_equal(actual, expected):
    np.testing.assert_array_equal(actual.edges(), expected.edges(), strict=True)
    np.testing.assert_array_equal(actual.times(), expected.times(), strict=True)
    if expected.scores is None:
        assert actual.scores is None
    else:  # the last bit of a power varies by CPU
        assert actual.scores == pytest.approx(expected.scores, rel=1e-14)
    tables = [graph.nodes().drop(columns="score", errors="ignore") for graph in (actual, expected)]
    assert tables[0].equals(tables[1])


def test_parquet_graph_keeps_labels_times_and_attributes():
    graph = rg.read(DIRECTORY / "labelled.parquet")
    assert_graphs_equal(graph, build_labelled_graph())
    assert graph.metadata == {"directed": False, "title": "friends"}


def test_parquet_run_resumes():
    assert_graphs_equal(rg.read(DIRECTORY / "run.parquet"), grow_run(40))
    model = rg.RankModel.resume(DIRECTORY / "run.parquet", n=80)
    model.run_model()
    assert_graphs_equal(rg.read(model.store), grow_run(80))


def test_streamed_parquet_equals_the_grown_graph():
    graph = rg.read(DIRECTORY / "streamed.parquet")
    assert_graphs_equal(graph, rg.grow(50, rule=rg.Preferential(), rng=7))
    assert rg.Rule.from_dict(graph.metadata["rule"]) == rg.Preferential()


@pytest.mark.parametrize("name", RULES)
def test_rule_file_loads(name):
    assert rg.Rule.load(DIRECTORY / f"rule-{name}.toml") == RULES[name]


@pytest.mark.parametrize("method", CRAWL_METHODS)
def test_saved_crawl_keeps_its_responses_and_continues(method, tmp_path):
    path = shutil.copy(DIRECTORY / f"crawl-{method}.jsonl", tmp_path)
    with (DIRECTORY / f"crawl-{method}.jsonl").open() as file:
        saved = {record["node"] for record in map(json.loads, file) if "node" in record}
    offline = rg.estimate(path)
    assert offline.crawl.answers.keys() == saved
    assert offline.of("parity").mean == pytest.approx(0.5, abs=0.25)

    queried = []
    continued = rg.estimate(create_fetch(queried), queries=300, save=path)
    assert continued.crawl.answers.keys() == saved | set(queried)
    assert continued.queries == 300
    assert saved.isdisjoint(queried[8:])  # the first 8 queries verify the source
