"""The Mesa model and its agents."""

import inspect
import pickle

import mesa
import numpy as np
import pytest
from exact_model import assert_samples_fit, compute_graph_probabilities, get_edge_set
from scipy import stats

import rankgrowth as rg


class LowestRankCreator(rg.LiteralCreator):
    def choose(self, ranked):
        return ranked[-self.n_links :]


def run_model(*args, **kwargs):
    model = rg.RankModel(*args, **kwargs)
    model.run_model()
    return model


def compute_degree_modulo(graph):
    return graph.degrees() % 5


RANKINGS = ["age", "degree", "fitness", "pagerank", compute_degree_modulo, np.arange(1500) % 7]


@pytest.mark.parametrize("view", [{}, {"h": 0.1}, {"beta": 1.1}], ids=str)
@pytest.mark.parametrize("rank_by", RANKINGS)
def test_model_edges_match_grow(rank_by, view):
    model = run_model(1500, 4, rank_by=rank_by, rng=np.int64(7), **view)
    graph = rg.grow(1500, 4, rank_by=rank_by, rng=7, **view)
    assert np.array_equal(model.store.edges(), graph.edges())
    assert np.array_equal(model.store.degrees(), graph.degrees())


@pytest.mark.parametrize(
    "case",
    [
        {"n": 5, "m": 2, "alpha": 1.5, "rank_by": "degree", "h": 0.3},
        {"n": 5, "m": 1, "alpha": 2, "rank_by": "age", "beta": 1.5},
        {"n": 5, "m": 2, "alpha": 1, "rank_by": [1, 2, 1, 1, 0], "kernel": "exponential"},
    ],
    ids=str,
)
def test_literal_and_mixed_agents_match_exact_probabilities(case):
    agent_types = {rg.LiteralCreator: 0.8, rg.Creator: 0.2}
    samples = [
        get_edge_set(run_model(**case, agent_types=agent_types, rng=seed).store)
        for seed in range(1500)
    ]
    assert_samples_fit(samples, compute_graph_probabilities(**case))


@pytest.mark.parametrize("case", [{"h": 0.2}, {"rank_by": "fitness", "beta": 0.5}], ids=str)
def test_grow_statistics_match_literal_creator(case):
    def compute_statistics(graph):
        in_degrees = graph.in_degrees()
        return in_degrees.max(), (in_degrees == 0).sum(), graph.edges()[:, 1].mean()

    agent_types = rg.LiteralCreator
    literal = [
        compute_statistics(run_model(200, agent_types=agent_types, rng=seed, **case).store)
        for seed in range(40)
    ]
    bulk = [compute_statistics(rg.grow(200, rng=seed, **case)) for seed in range(100, 500)]
    assert stats.ttest_ind(literal, bulk).pvalue.min() > 1e-3


@pytest.mark.parametrize("case", [{"alpha": 60}, {"h": 1e-9}, {"beta": 40}, {"beta": 1}], ids=str)
def test_literal_creator_terminates_with_extreme_parameters(case):
    assert run_model(100, 25, agent_types=rg.LiteralCreator, **case).store.n_edges == 2500 - 325


def test_step_adds_one_agent_and_one_data_row():
    model = rg.RankModel(40, 2, rng=1)
    assert isinstance(model, mesa.Model)
    model.step()
    assert [(agent.node, list(agent.targets)) for agent in model.agents] == [(1, [0])]
    model.run_model()
    model.step()
    assert not model.running
    assert len(model.agents) == 39
    targets = model.store.edges()[:, 1]
    rows = [[1, 0, 0]] + [
        [n, 2 * n - 3, np.bincount(targets[: 2 * n - 3]).max()] for n in range(2, 41)
    ]
    assert model.datacollector.get_model_vars_dataframe().to_numpy().tolist() == rows


def test_unpickled_model_preserves_agent_targets():
    model = rg.RankModel(60, rng=1)
    for _ in range(20):
        model.step()
    model = pickle.loads(pickle.dumps(model))
    model.run_model()
    edges = [[agent.node, target] for agent in model.agents for target in agent.targets]
    assert edges == rg.grow(60, rng=1).edges().tolist()


@pytest.mark.parametrize("base", [rg.Creator, rg.LiteralCreator])
def test_overridden_look_sets_view(base):
    class PreviousNodeCreator(base):
        def look(self):
            return [self.node - 1, self.node - 1]

    model = run_model(6, agent_types=PreviousNodeCreator)
    assert model.store.edges().tolist() == [[t, t - 1] for t in range(1, 6)]
    assert model.newest_view.tolist() == [4]


def test_agent_type_frequencies_match_weights():
    model = run_model(
        2000, 1, rank_by="age", agent_types={LowestRankCreator: 1, rg.Creator: 4}, rng=1
    )
    agents = model.agents_by_type[LowestRankCreator]
    assert stats.binomtest(len(agents), 1999, 0.2).pvalue > 1e-3
    assert all(list(agent.targets) == [agent.node - 1] for agent in agents)


def test_duplicate_targets_raise_and_add_no_node():
    class DuplicateTargetCreator(rg.LiteralCreator):
        def choose(self, ranked):
            return [ranked[0], ranked[0]]

    model = rg.RankModel(5, agent_types=DuplicateTargetCreator)
    with pytest.raises(ValueError, match="distinct"):
        model.step()
    assert (model.store.n_nodes, model.store.n_edges, len(model.agents)) == (1, 0, 0)


@pytest.mark.parametrize("agent_types", [{}, {int: 1}, {rg.Creator: -1}, {rg.Creator: 0}, "fast"])
def test_invalid_agent_types_raise_value_error(agent_types):
    with pytest.raises(ValueError, match="must"):
        rg.RankModel(5, agent_types=agent_types)


def test_walking_creator_view_has_no_isolated_nodes():
    model = rg.RankModel(300, agent_types=rg.WalkingCreator, rng=1)
    while model.running:
        model.step()
        view = set(model.newest_view.tolist())
        assert set(model.newest.targets) <= view
        assert len(view) <= 21
        for neighbours in model.store.neighbours(sorted(view)):
            assert len(view) == 1 or view & set(neighbours.tolist())
    assert model.store.n_edges == 894


@pytest.mark.parametrize("rank_by", RANKINGS)
def test_resumed_run_matches_uninterrupted_run(rank_by):
    agent_types = {rg.Creator: 7, LowestRankCreator: 1, rg.WalkingCreator: 2}
    uninterrupted = run_model(1500, rank_by=rank_by, h=0.5, agent_types=agent_types, rng=3)
    initial_ranking = rank_by[:900] if isinstance(rank_by, np.ndarray) else rank_by
    stopped = rg.RankModel(900, rank_by=initial_ranking, h=0.5, agent_types=agent_types, rng=3)
    for _ in range(777):
        stopped.step()
    resumed = rg.RankModel.resume(stopped.store, 1500, rank_by=rank_by, agent_types=agent_types)
    resumed.run_model()
    assert np.array_equal(resumed.store.edges(), uninterrupted.store.edges())


@pytest.mark.parametrize("rank_by", ["degree", "fitness", "pagerank"])
def test_resume_extends_graph_from_grow(rank_by):
    model = rg.RankModel.resume(rg.grow(500, gamma=2.5, rank_by=rank_by, rng=1), n=800)
    model.run_model()
    uninterrupted = rg.grow(800, gamma=2.5, rank_by=rank_by, rng=1)
    assert np.array_equal(model.store.edges(), uninterrupted.edges())


def test_resume_rejects_mismatched_arguments():
    scored = run_model(10, rank_by=np.arange(10)).store
    for store, arguments, message in [
        (scored, {}, "pass rank_by again"),
        (scored, {"rank_by": "age"}, "ranks by scores, got age"),
        (scored, {"rank_by": -np.arange(10)}, "must begin with the scores"),
        (run_model(10, agent_types=LowestRankCreator).store, {}, "pass agent_types again"),
        (rg.grow(10), {"agent_types": LowestRankCreator}, "agent_types must match the stored run"),
        (rg.grow(10), {"n": 5}, "at least the 10 nodes"),
        (rg.barabasi_albert(20), {}, "grown by rank"),
    ]:
        with pytest.raises(ValueError, match=message):
            rg.RankModel.resume(store, **arguments)


def test_nonempty_store_is_replaced_only_with_force():
    store = run_model(10).store
    with pytest.raises(FileExistsError):
        rg.RankModel(5, store=store)
    assert store.n_nodes == 10
    assert run_model(5, store=store, force=True).store.n_nodes == 5


@pytest.mark.parametrize("rank_by", ["degree", "fitness"])
def test_unpickled_model_edges_match_grow(rank_by):
    model = rg.RankModel(200, rank_by=rank_by, rng=1)
    for _ in range(100):
        model.step()
    copy = pickle.loads(pickle.dumps(model))
    copy.run_model()
    assert np.array_equal(copy.store.edges(), rg.grow(200, rank_by=rank_by, rng=1).edges())


def test_model_defaults_match_grow_signature():
    model_parameters, grow_parameters = (
        inspect.signature(function).parameters for function in (rg.RankModel, rg.grow)
    )
    for name in grow_parameters.keys() - {"threads", "progress"}:
        assert model_parameters[name].default == grow_parameters[name].default
