"""Custom agents: target selection, sampling, attributes and parameters."""

import pickle

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import rankgrowth as rg
from rankgrowth.agents.simulation.agent_rng import AgentGenerators


def run_model(*args, **kwargs):
    model = rg.RankModel(*args, **kwargs)
    model.run_model()
    return model


@pytest.fixture(params=["memory", "neo4j"])
def store(request):
    return rg.MemoryStore() if request.param == "memory" else request.getfixturevalue("neo4j_store")


class GroupCreator(rg.Creator):
    minority = 0.5

    def __init__(self, model):
        super().__init__(model)
        self.attributes["group"] = "a" if self.rng.random() < self.minority else "b"

    def pick(self):
        [first] = self.draw(1)
        target = self.model.agent_of(first)
        target.attributes["times_selected"] = target.attributes.get("times_selected", 0) + 1
        if target.attributes.get("group") != self.attributes["group"]:
            return [first]
        return [first, *self.draw(self.n_links - 1, rule=rg.Closure())]


def read_attributes(store):
    return {name: values.tolist() for name, values in store.attributes.items()}


def test_resume_restores_attributes_and_parameters(store):
    uninterrupted = run_model(60, agent_types=GroupCreator, minority=0.2, rng=1)
    run_model(35, agent_types=GroupCreator, minority=0.2, rng=1, store=store)
    resumed = rg.RankModel.resume(store, 60, agent_types=GroupCreator)
    resumed.run_model()
    assert np.array_equal(store.edges(), uninterrupted.store.edges())
    assert read_attributes(store) == read_attributes(uninterrupted.store)
    assert sum(filter(None, read_attributes(store)["times_selected"])) == 59

    def describe_agents(model):
        return [
            (a.unique_id, a.targets.tolist(), dict(a.attributes), a.degree, a.rank)
            for a in model.agents
        ]

    assert describe_agents(resumed) == describe_agents(uninterrupted)
    with pytest.raises(ValueError, match=r"stored run's \{'minority': 0.2\}"):
        rg.RankModel.resume(store, agent_types=GroupCreator, minority=0.3)


def test_failed_step_is_rolled_back():
    class FailingCreator(GroupCreator):
        failing_nodes = [20, 21]  # noqa: RUF012

        def pick(self):
            targets = super().pick()
            if self.node in self.failing_nodes:
                raise KeyError(self.failing_nodes.pop(0))
            return targets

    model = rg.RankModel(40, agent_types=FailingCreator, rng=1)
    for _ in range(2):
        with pytest.raises(KeyError):
            model.run_model()
    model.run_model()
    uninterrupted = run_model(40, agent_types=GroupCreator, rng=1)
    assert np.array_equal(model.store.edges(), uninterrupted.store.edges())
    assert read_attributes(model.store) == read_attributes(uninterrupted.store)
    assert [agent.unique_id for agent in model.agents] == list(range(1, 40))


def test_agent_properties_match_labelled_graph():
    initial = rg.read(nx.les_miserables_graph())
    model = run_model(120, initial=initial, agent_types=GroupCreator, rng=1)
    graph = model.store.to_networkx()
    for node in range(120):
        agent = model.agent_of(node)
        assert agent.degree == graph.degree(agent.label)
        assert agent.rank == 1 + sum(degree > agent.degree for _, degree in graph.degree)
        assert set(model.store.get_labels(agent.neighbours)) == set(graph[agent.label])
    assert len(model.agents) == 120 - 77
    with pytest.raises(ValueError, match="from 0 to 119"):
        model.agent_of(120)


def test_rank_is_integer_and_overridable_method():
    class ReverseRankMixin:
        def rank(self, view):
            return super().rank(view)[::-1]

    class ReversedCreator(ReverseRankMixin, rg.Creator):
        pass

    class TwiceReversedCreator(ReversedCreator):
        def rank(self, view):
            return ReversedCreator.rank(self, view)[::-1]

    for agent_type, expected_target in (ReversedCreator, 8), (TwiceReversedCreator, 0):
        model = run_model(10, 1, 60, rank_by="age", agent_types=agent_type, rng=1)
        assert model.newest.targets.tolist() == [expected_target]
        assert model.newest.rank == model.store.rank(9)
        assert type(pickle.loads(pickle.dumps(model.newest.rank))) is int


@pytest.mark.parametrize("base", [rg.Creator, rg.LiteralCreator, rg.WalkingCreator])
@pytest.mark.parametrize("n_links", [5, property(lambda agent: 5)])
def test_n_links_override_sets_out_degree(base, n_links):
    model = run_model(30, 2, agent_types=type("CustomCreator", (base,), {"n_links": n_links}))
    assert [len(agent.targets) for agent in model.agents] == [min(t, 5) for t in range(1, 30)]


def test_draw_with_exclude_matches_rule_probabilities():
    initial, rule, drawn = rg.grow(6, 2, rng=1), rg.ByRank("degree", alpha=1.5), []

    class SamplingCreator(rg.Creator):
        def pick(self):
            drawn.extend(self.draw(1, rule, exclude=[2])[0] for _ in range(4000))
            return []

    run_model(7, initial=initial, rule=rg.Uniform(), agent_types=SamplingCreator, rng=1)
    probabilities, counts = np.delete(rule.probabilities(initial), 2), np.bincount(drawn)
    assert counts[2] == 0
    assert (
        stats.chisquare(np.delete(counts, 2), 4000 * probabilities / probabilities.sum()).pvalue
        > 1e-3
    )


def test_closure_draws_neighbour_of_previous_target():
    class TriangleCreator(rg.Creator):
        def pick(self):
            return self.draw(1) + self.draw(1, rg.Closure())

    model = run_model(300, agent_types=TriangleCreator, rng=1)
    assert all(b in model.agent_of(a).neighbours for a, b in (x.targets for x in model.agents[1:]))


def test_rule_ranks_by_agent_attribute():
    class ScoringCreator(rg.Creator):
        def pick(self):
            self.attributes["score"] = self.node % 10
            return super().pick()

    rule = rg.ByRank(attribute="score", alpha=60, refresh=0)
    model = run_model(19, 1, rule=rule, agent_types=ScoringCreator, rng=1)
    assert model.store.edges()[:, 1].tolist() == [*range(10), *[9] * 8]


@pytest.mark.parametrize("rank_by", ["youth", "recent", "latest", "degree"])
def test_literal_creator_sorts_view_by_rule_scores(rank_by):
    model = rg.RankModel(50, rank_by=rank_by, initial=nx.karate_club_graph(), rng=1,
                         agent_types=rg.LiteralCreator)  # fmt: skip
    while model.running:
        prestige = model.parameters.rule.prestige(model.store)
        model.step()
        assert prestige[model.newest_view].tolist() == sorted(prestige, reverse=True)
        assert model.newest_prestige.tolist() == sorted(prestige, reverse=True)


def test_invalid_agent_usage_raises_descriptive_errors():
    with pytest.raises(TypeError, match="'minorty'; did you mean minority"):
        rg.RankModel(5, agent_types=GroupCreator, minorty=1)
    with pytest.raises(TypeError, match="add a class attribute: threshold = "):
        rg.RankModel(5, threshold=1)
    with pytest.raises(ValueError, match="requires a ByRank rule"):
        run_model(5, rule=rg.Uniform(), agent_types=rg.LiteralCreator)
    for targets, message in (None, "list of nodes"), (0, "list of nodes"), ([1], "from 0 to 0"):
        with pytest.raises(ValueError, match=message):
            run_model(
                5,
                agent_types=type("CustomCreator", (rg.Creator,), {"pick": lambda _, x=targets: x}),
            )
    agent = run_model(5, agent_types=GroupCreator).agent_of(2)
    with pytest.raises(RuntimeError, match="only the new node"):
        agent.draw(1)
    for name, value in ("group", 1), ("list", [1]), ("large", 2**70), (3, 1):
        with pytest.raises(ValueError, match="attribute"):
            agent.attributes[name] = value


def test_attribute_change_between_steps_is_stored_immediately(store):
    model = rg.RankModel(3, store=store)
    model.agent_of(0).attributes = {"size": np.float32(1.5), "deleted": True}
    del model.agent_of(0).attributes["deleted"]
    assert read_attributes(store)["size"] == [1.5]
    assert dict(rg.RankModel.resume(store).agent_of(0).attributes) == {"size": 1.5}


@pytest.mark.parametrize("key", [0, 2**32 - 1, 2**32, 2**64 - 1, 0x1234_5678_9ABC_DEF0])
def test_agent_generator_matches_default_rng(key):
    generators = AgentGenerators(key)
    for node in 1, 2, 1025, 7, 2**31 - 2:
        actual, expected = generators.get_generator(node), np.random.default_rng([key, node])
        assert actual.bit_generator.state == expected.bit_generator.state
        assert actual.spawn(1)[0].random() == expected.spawn(1)[0].random()
