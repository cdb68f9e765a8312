"""Complete runs: every rule on both stores, batched commits, data collection and `batch_run`."""

import copy
import gc
import itertools
import pickle
import weakref

import mesa
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rankgrowth as rg

MIXTURE = rg.Mixture({rg.ByRank("degree", h=0.5): 2, rg.ByRank("recent"): 1, rg.Closure(): 2})
LABELLED_GRAPH = nx.relabel_nodes(nx.gnp_random_graph(8, 0.4, 1, directed=True), "node {}".format)
CASES = {
    "youth": {"rank_by": "youth", "h": 0.3},
    "recent": {"rule": rg.ByRank("recent", window=20, beta=1.1)},
    "latest": {"rank_by": "latest"},
    "preferential": {"rule": rg.Preferential(0.8), "m": stats.poisson(2)},
    "closure": {"rule": rg.Closure()},
    "uniform": {"rule": rg.Uniform()},
    "mixture": {"rule": MIXTURE},
    "counts": {"rank_by": "fitness", "m": np.arange(45) % 4},
    "cycles": {"rank_by": "pagerank", "initial": LABELLED_GRAPH},
    "directed": {"initial": LABELLED_GRAPH},
    "undirected": {"initial": nx.karate_club_graph()},
    "aged": {"rank_by": "age", "initial": LABELLED_GRAPH},
    "all": {"rule": MIXTURE, "initial": nx.karate_club_graph(), "m": {0: 1, 4: 3}},
}


class DrawingCreator(rg.Creator):
    def pick(self):
        return self.draw(self.n_links)


@pytest.fixture(params=["memory", "neo4j"])
def store(request):
    return rg.MemoryStore() if request.param == "memory" else request.getfixturevalue("neo4j_store")


def run_steps(model, steps=None):
    for _ in itertools.islice(iter(lambda: model.running, False), steps):
        model.step()
    return model


def get_model_data(model):
    return model.datacollector.get_model_vars_dataframe()


@pytest.mark.parametrize("case", CASES)
def test_run_resumed_after_steps_matches_grow(store, case):
    run_steps(rg.RankModel(45, rng=7, store=store, **CASES[case]), 5)
    rg.RankModel.resume(store).run_model()
    graph = rg.grow(45, rng=7, **CASES[case])
    assert np.array_equal(store.edges(), graph.edges())
    pd.testing.assert_frame_equal(store.nodes()[graph.nodes().columns], graph.nodes())


@pytest.mark.parametrize("case", CASES)
def test_mixed_drawing_and_default_agents_match_grow(case):
    model = rg.RankModel(45, rng=7, agent_types={rg.Creator: 3, DrawingCreator: 1}, **CASES[case])
    model.run_model()
    assert np.array_equal(model.store.edges(), rg.grow(45, rng=7, **CASES[case]).edges())


class CommitCountingStore(rg.MemoryStore):
    commits = 0

    def add_node(self, *arguments):
        self.commits += 1
        super().add_node(*arguments)

    def _commit(self, *arguments):
        self.commits += 1
        super()._commit(*arguments)


@pytest.mark.parametrize("rule", [rg.ByRank(), rg.Preferential()], ids=repr)
@pytest.mark.parametrize("reporters", [None, {"stored": lambda model: model.store.n_edges}])
def test_run_model_batches_commits_and_matches_stepwise_data(rule, reporters):
    settings = {"rule": rule, "rng": 1, "model_reporters": reporters, "collect_every": 70}
    single, batched = (
        rg.RankModel(3000, store=CommitCountingStore(), **settings) for _ in range(2)
    )
    run_steps(single)
    batched.run_model()
    assert single.store.commits == 2999
    assert batched.store.commits < 2999 / 2
    pd.testing.assert_frame_equal(get_model_data(batched), get_model_data(single))
    assert get_model_data(batched).index.tolist() == [*range(0, 2999, 70), 2999]
    assert [list(a.targets) for a in batched.agents] == [list(a.targets) for a in single.agents]
    assert batched.steps == single.steps


def test_slow_store_reduces_batch_size(monkeypatch):
    store = CommitCountingStore()
    monkeypatch.setattr(
        "rankgrowth.agents.simulation.batches.perf_counter", lambda: store.n_nodes / 100
    )
    rg.RankModel(1000, store=store).run_model()
    assert 40 <= store.commits <= 43  # 25 nodes take a quarter of a second


def test_overridden_step_and_scheduled_event_disable_batching():
    class CheckingModel(rg.RankModel):
        def step(self):
            super().step()
            assert self.store.n_nodes == self.newest.node + 1

    CheckingModel(100).run_model()
    model, sizes = rg.RankModel(100), []

    def record_size():
        sizes.append(model.store.n_nodes)

    model.schedule_event(record_size, at=7.5)
    model.run_model()
    assert sizes == [8]


def test_interrupted_batch_creates_agent_for_each_node(monkeypatch):
    model = rg.RankModel(100, rng=1)
    collect = model.datacollector.collect

    def collect_and_interrupt(model, counts=None):
        collect(model, counts)
        if model.newest.node == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(model.datacollector, "collect", collect_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.run_model()
    assert len(model.agents) == model.store.n_nodes - 1
    model.run_model()
    pd.testing.assert_frame_equal(
        get_model_data(model), get_model_data(run_steps(rg.RankModel(100, rng=1)))
    )


def test_step_without_new_node_raises_runtime_error():
    class NoOpModel(rg.RankModel):
        def step(self):
            assert self.steps < 100

    with pytest.raises(RuntimeError, match="added no node"):
        NoOpModel(10).run_model()


def test_agent_reporters_read_degrees_ranks_and_attributes():
    class ParityCreator(rg.Creator):
        def pick(self):
            self.attributes["even"] = self.node % 2 == 0
            return super().pick()

    reporters = {name: name for name in ("degree", "rank", "even")}
    model = rg.RankModel(
        30, agent_types=ParityCreator, agent_reporters=reporters, collect_every=20, rng=1
    )
    model.run_model()
    table = model.datacollector.get_agent_vars_dataframe()
    assert table.groupby("Step").size().to_dict() == {20: 20, 29: 29}
    nodes = model.store.nodes().loc[1:, list(reporters)]
    assert table.loc[29].to_dict() == nodes.to_dict()


@pytest.mark.parametrize("collect_every", [1, 700])
def test_batch_run_reports_complete_graph(collect_every):
    grid = {"n": [10, 1001, 1002, 2500], "m": 1, "collect_every": collect_every}
    rows = mesa.batch_run(rg.RankModel, grid, display_progress=False)
    assert [(row["nodes"], row["edges"], row["Step"]) for row in rows] == [
        (n, n - 1, n - 1) for n in grid["n"]
    ]
    grid = {"n": 1200, "collect_every": 600, "agent_reporters": [{"degree": "degree"}]}
    assert len(mesa.batch_run(rg.RankModel, grid, display_progress=False)) == 1199
    [truncated] = mesa.batch_run(rg.RankModel, {"n": 100}, max_steps=20, display_progress=False)
    assert truncated["nodes"] == 21


@pytest.mark.parametrize("copy_model", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copied_model_runs_independently_with_distinct_ids(copy_model):
    original = rg.RankModel(45, rule=MIXTURE, agent_types=DrawingCreator, rng=7)
    mesa.Agent(original)
    model = copy_model(run_steps(original, 20))
    mesa.Agent(model)
    model.run_model()
    assert sorted(agent.unique_id for agent in model.agents) == list(range(1, 47))
    assert np.array_equal(model.store.edges(), rg.grow(45, rule=MIXTURE, rng=7).edges())
    assert original.store.n_nodes == 21


def test_model_is_garbage_collected():
    model = weakref.ref(run_steps(rg.RankModel(10)))
    gc.collect()
    assert model() is None


def test_store_argument_accepts_neo4j_name(neo4j_store, neo4j_env):
    name = f"neo4j:{neo4j_store.name}"
    run_steps(rg.RankModel(30, rng=1, store=name), 10)
    rg.RankModel.resume(name).run_model()
    assert np.array_equal(neo4j_store.edges(), rg.grow(30, rng=1).edges())


@pytest.mark.parametrize("start_time", [0, 2.5])
def test_run_model_matches_step_loop_with_events_that_agents_schedule(start_time):
    def run_and_log(run):
        log = []

        def log_event():
            log.append(("event", model.time, model.steps))

        class Scheduler(rg.Creator):
            def pick(self):
                log.append((self.node, model.time, model.steps))
                if self.node in (5, 50, 60, 99):
                    model.schedule_event(log_event, after={50: 1, 60: 3.5}.get(self.node, 0))
                return self.draw(1)

        model = rg.RankModel(100, agent_types=Scheduler, rng=7)
        if start_time:
            model.run_for(start_time)
        run(model)
        model.step()
        return log, model.time, model.steps

    def step_until_complete(model):
        while model.running:
            model.step()

    assert run_and_log(rg.RankModel.run_model) == run_and_log(step_until_complete)
