"""Mesa's observers, named agent reporters, agent ids, scenarios and network space."""

import pickle
import re
from pathlib import Path

import mesa
import pytest
from mesa.experimental.data_collection import DataRecorder
from mesa.experimental.mesa_signals import ALL

import rankgrowth as rg

MANUAL_PATH = Path(__file__).parents[2] / "docs" / "agents.md"


def test_data_recorder_records_node_count_at_each_time():
    model = rg.RankModel(60, rng=1)
    model.data_registry.track_model(model, "sizes", fields="store.n_nodes")
    recorder = DataRecorder(model, {"sizes": {}})
    model.run_model()
    table = recorder.get_table_dataframe("sizes")
    assert table["store.n_nodes"].tolist() == list(range(1, 60))
    assert table["time"].tolist() == list(range(59))


@pytest.mark.parametrize("observable", ["time", "agents"])
def test_observer_added_during_run_disables_batching(observable):
    sizes = []

    def record_size(_signal):
        sizes.append(model.store.n_nodes)

    def add_observer(model):
        if model.store.n_nodes == 31:
            model.observe(observable, ALL, record_size)

    model = rg.RankModel(60, model_reporters={"subscribe": add_observer}, collect_every=30)
    model.run_model()
    assert sizes == list(range(31, 60))


def test_overridden_register_agent_disables_batching():
    sizes = []

    class RecordingModel(rg.RankModel):
        def register_agent(self, agent):
            super().register_agent(agent)
            sizes.append(self.store.n_nodes)

    RecordingModel(60).run_model()
    assert sizes == list(range(1, 60))


def test_agents_hashed_by_unique_id_stay_registered():
    class HashedCreator(rg.Creator):
        def __hash__(self):
            return hash(self.unique_id)

    class HashedAgent(mesa.Agent):
        __hash__ = HashedCreator.__hash__

    def record_id(signal):
        signalled_ids.append(signal.additional_kwargs["args"][0].unique_id)

    model, signalled_ids = rg.RankModel(20, agent_types=HashedCreator), []
    model.observe("agents", ALL, record_id)
    other = HashedAgent(model)
    model.run_model()
    assert signalled_ids == [20, *range(1, 20)]
    assert all(agent in model.agents for agent in model.agents)
    other.remove()
    assert [agent.unique_id for agent in model.agents] == list(range(1, 20))


class LateCreator(rg.Creator):
    first_node = 15

    def pick(self):
        if self.node >= self.first_node:
            self.partner = self.model.agent_of(self.node - 1)
            self.attributes["prize"] = 5
        return super().pick()


def create_model(*names, **keywords):
    reporters = {name: name for name in names}
    return rg.RankModel(20, agent_types=LateCreator, agent_reporters=reporters, **keywords)


def test_dotted_and_late_values_are_reported():
    model = pickle.loads(pickle.dumps(create_model("partner.node", "prize", "external")))
    model.run_for(10)
    model.agent_of(3).attributes["external"] = 7
    model.run_model()
    table = model.datacollector.get_agent_vars_dataframe().loc[19]
    assert table["partner.node"].dropna().to_dict() == {node: node - 1 for node in range(15, 20)}
    assert table["prize"].dropna().to_dict() == dict.fromkeys(range(15, 20), 5)
    assert table["external"].dropna().to_dict() == {3: 7}


def test_declared_but_unset_value_is_reported_as_none():
    model = create_model("partner", "prize", first_node=99)
    model.run_model()
    assert model.datacollector.get_agent_vars_dataframe().isna().all(axis=None)


@pytest.mark.parametrize("name", ["degre", "prise", "model.tme", "partner.nod"])
def test_unknown_reporter_name_raises_and_preserves_data(name):
    model = create_model(name, "node")
    with pytest.raises(AttributeError, match=f"unknown attribute names: '{name}';"):
        model.run_model()
    assert model.datacollector.get_agent_vars_dataframe().loc[19, "node"].tolist() == [
        *range(1, 20)
    ]

    unfinished = create_model(name)
    unfinished.step()
    with pytest.raises(AttributeError, match=name):
        unfinished.datacollector.get_agent_vars_dataframe()


@pytest.mark.parametrize(("rng", "expected_seed"), [(None, 1), (5, 5)])
def test_model_accepts_scenario_of_running_model(rng, expected_seed):
    """`SolaraViz` resets a model in this way."""
    first = rg.RankModel(50, rng=1)
    scenario = type(first.scenario)(**dict(first.scenario), label="reset")
    second = rg.RankModel(50, rng=rng, scenario=scenario)
    second.run_model()
    assert (second.scenario.label, second.scenario.model) == ("reset", second)
    assert second.store.edges().tolist() == rg.grow(50, rng=expected_seed).edges().tolist()


def test_manual_network_space_matches_grow_before_and_after_reset():
    examples = re.findall(r"```python\n(.*?)```", MANUAL_PATH.read_text("utf-8"), re.DOTALL)
    (example,) = (text for text in examples if "class NetworkModel" in text)
    namespace = {"rg": rg}
    exec(example, namespace)
    first = namespace["model"]
    scenario = type(first.scenario)(**dict(first.scenario))  # as `SolaraViz` does on Reset
    second = type(first)(alpha=1.5, h=0.3, rng=7, scenario=scenario)
    second.run_model()
    for model, alpha in (first, 0.75), (second, 1.5):
        expected = rg.grow(100, alpha=alpha, h=0.3, rng=7)
        assert sorted(map(sorted, model.grid.G.edges)) == sorted(expected.edges()[:, ::-1].tolist())
        assert [agent.cell.coordinate for agent in model.agents] == list(range(1, 100))
        for agent in model.agents:
            neighbours = sorted(cell.coordinate for cell in agent.cell.neighborhood)
            assert neighbours == agent.neighbours.tolist()
