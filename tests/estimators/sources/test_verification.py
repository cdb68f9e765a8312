"""A saved crawl can be resumed only with the network that it was made from."""

import asyncio
import shutil
from pathlib import Path

import numpy as np
import pytest
from fake_api import ADJACENCY, GRAPH, PLAN, FakeApi, summarize_estimate

import rankgrowth as rg

OTHER_GRAPH = rg.grow(5000, rng=2)  # the same labels and degree distribution as GRAPH


@pytest.fixture
def path(tmp_path):
    rg.estimate(FakeApi(), save=tmp_path / "crawl.jsonl", **PLAN)
    return tmp_path / "crawl.jsonl"


def assert_rejected(path, source, **arguments):
    content = path.read_bytes()
    with pytest.raises(ValueError, match="crawl of another source"):
        rg.estimate(source, save=path, **arguments)
    crawl = rg.Crawl.load(path, source)
    for _ in range(2):
        with pytest.raises(ValueError, match="crawl of another source"):
            rg.estimate(crawl, queries=900, **arguments)
    assert path.read_bytes() == content


def raise_unavailable(_label):
    raise rg.Unavailable


@pytest.mark.parametrize(
    "fetch",
    [OTHER_GRAPH.neighbours, rg.grow(50_000, rng=1).neighbours, {}.__getitem__, raise_unavailable],
    ids=["same labels", "supergraph", "other labels", "unavailable"],
)
def test_different_network_raises_value_error(path, fetch):
    assert_rejected(path, fetch)


def test_version_1_file_of_different_network_raises_value_error(tmp_path):
    original = Path(__file__).with_name("version_1") / "auto.json"
    assert_rejected(Path(shutil.copy(original, tmp_path)), OTHER_GRAPH.neighbours)


@pytest.mark.parametrize("batch", [False, 50])
def test_async_and_batch_functions_are_verified(path, batch):
    def create_fetch(graph):
        async def fetch(labels):
            return graph.neighbours(labels)

        return fetch

    assert_rejected(path, create_fetch(OTHER_GRAPH), batch=batch)
    continued = rg.estimate_async(create_fetch(GRAPH), save=path, queries=500, batch=batch)
    assert summarize_estimate(asyncio.run(continued)) == summarize_estimate(
        rg.estimate(GRAPH, **PLAN | {"queries": 500})
    )


def test_slightly_changed_network_resumes_with_saved_answers(path):
    saved, grown_graph = rg.Crawl.load(path).answers, rg.grow(5250, rng=1)

    def fetch(label):
        if label in saved and label == api.queried[0]:  # a deleted node
            raise KeyError(label)
        return grown_graph.neighbours(label)

    api = FakeApi(fetch)
    result = rg.estimate(api, save=path, queries=600)
    assert len(api.queried) == 24 + 200
    assert result.queries == 600
    assert saved.items() <= rg.Crawl.load(path).answers.items()


def test_randomly_truncated_lists_are_verified(tmp_path):
    rng, path = np.random.default_rng(1), tmp_path / "crawl.jsonl"

    def create_fetch(graph):
        def fetch(label):
            neighbours = graph.neighbours(label)
            return rg.Answer(rng.permutation(neighbours)[:15], degree=len(neighbours))

        return fetch

    graph, other_graph = (rg.grow(3000, m=20, rule=rg.Uniform(), rng=seed) for seed in (1, 2))
    rg.estimate(create_fetch(graph), save=path, **PLAN)
    assert_rejected(path, create_fetch(other_graph))
    assert rg.estimate(create_fetch(graph), save=path, queries=450).queries == 450


def test_timeout_during_verification_propagates_and_can_be_resumed(path):
    content, api = path.read_bytes(), FakeApi(ADJACENCY.__getitem__, fail_at=3)
    with pytest.raises(PermissionError) as caught:
        rg.estimate(api, save=path, queries=500)
    assert path.read_bytes() == content
    assert rg.estimate(caught.value.crawl).queries == rg.estimate(path).queries == 500
    assert len(api.queried) == 3 + 8 + 100
