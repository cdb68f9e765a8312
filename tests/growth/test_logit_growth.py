"""Growth and twins by `Logit` against the reference, and `attributes=` in every engine."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from exact_model import assert_samples_fit
from neo4j_tools import assert_store_matches
from reference_logit import ReferenceHistory

import rankgrowth as rg
from rankgrowth.cli import main
from rankgrowth.growth.engines.parameters import Parameters
from rankgrowth.growth.engines.sequential_sampler import SequentialSampler
from rankgrowth.growth.samplers.logit_sampler import _create_weights

MODES = ["directed", "undirected", "two-mode"]
TERM_SETS = {
    "homophily": {"log1p(in_degree)": 1, "same(group)": 2},
    "two groups": {"same(group)": 1, "same(team)": -1.5, "missing(team)": 1},
    "numbers": {"absdiff(size)": -0.7, "log(value(size))": 1, "either_missing(size)": -1},
    "product": {"same(group)*log1p(in_degree)": 1.5},
    "paths": {"common_neighbours": 1, "three_paths": 0.4, "same(group)": 1},
    "limited paths": {"common_neighbours(2)": 1.5, "two_paths(3)": 1, "three_paths(3)": 1},
    "timers": {"floor_log2(age)": -0.7, "floor_log2(since_activity)": 0.5, "recent(7)": 0.6},
    "volatile": {"log(age)": -1, "log(degree_rank)": -1, "same(group)": 1},
    "overflow": {"value(size)": 900, "same(group)": -800, "any(common_neighbours)": 1},
    "underflow": {"any(in_degree)": -2000, "same(group)": 1},
}
HOMOPHILY = rg.Logit(TERM_SETS["homophily"])
MIXED_TERMS = {"log1p(in_degree)": 1, "same(group)": 1.5, "common_neighbours": 1, "three_paths": 1}


def build_attributes(node_count):
    columns = {
        "group": ["a", "b", None, "a", "c", "b", "a"],
        "team": [1, 2, 2, None, 1],
        "size": [1.5, 3.0, None, 0.5, 3.0, 2.0],
    }
    return {name: (values * node_count)[:node_count] for name, values in columns.items()}


def build_graph(mode):
    """In two modes, the even nodes are the target side."""
    rows = [(1, 0, 2), (3, 0, 2), (3, 2, 3), (5, 2, 4), (5, 4, 4), (1, 6, 4)]
    return rg.Graph(
        [row[:2] for row in rows],
        7,
        times=[row[2] for row in rows],
        births=[1, 0, 0, 1, 0, 1, 1],
        attributes=build_attributes(7),
        metadata={"directed": mode != "undirected"},
        two_mode=mode == "two-mode",
    )


def build_reference(graph, edges, time):
    """Return the history before `time` of `graph`, with `edges` in place of its own."""
    is_candidate = graph.target_side if graph.is_two_mode else [True] * graph.n_nodes
    births = {i: t for i, t in enumerate(graph.births().tolist()) if t < time and is_candidate[i]}
    events = [
        (*edge, t) for edge, t in zip(edges, graph.times().tolist(), strict=False) if t < time
    ]
    directed = graph.metadata.get("directed", True)
    return ReferenceHistory(events, births, build_attributes(graph.n_nodes), directed)


def compute_sequence_probabilities(graph, rule, rows):
    """Return the probability of each tuple of targets for the last `rows` edges of `graph`."""
    edges, times, sequences = graph.edges().tolist(), graph.times().tolist(), {(): 1.0}
    first = len(edges) - rows
    for row in range(first, len(edges)):
        source, extended = edges[row][0], {}
        for targets, probability in sequences.items():
            drawn = [(edges[i][0], target) for i, target in enumerate(targets, first)]
            reference = build_reference(graph, edges[:first] + drawn, times[row])
            linked = [
                b for i, (a, b) in enumerate(drawn, first) if (a, times[i]) == (source, times[row])
            ]
            for part, share in rule.parts.items():
                for node, p in reference.compute_probabilities(part.terms, source, linked).items():
                    key = (*targets, node)
                    extended[key] = extended.get(key, 0) + probability * share * p
        sequences = {targets: p for targets, p in extended.items() if p > 0}
    return sequences


def get_last_targets(graph, count):
    return tuple(graph.edges()[-count:, 1].tolist())


def grow_by_sampler(rule, initial, m, node_count):
    """Return a sampler whose state has followed each new node, and the graph with one more node."""
    arguments = {"rule": rule, "initial": initial, "attributes": build_attributes(node_count + 1)}
    parameters, store = (
        Parameters.from_arguments(node_count + 1, m, rng=1, **arguments),
        rg.MemoryStore(),
    )
    store.begin(parameters.build_metadata(), initial=initial)
    sampler = SequentialSampler(parameters, store)
    while store.n_nodes < node_count:
        store.add_node(targets := sampler.draw_targets(m))
        sampler.add_node(targets)
    graph = rg.grow(node_count + 1, m, rng=1, **arguments)
    assert np.array_equal(graph.edges()[:-m], store.edges())
    return sampler, graph


def run_model(model):
    model.run_model()
    return model.store


def assert_graphs_equal(actual, expected):
    assert np.array_equal(actual.edges(), expected.edges())
    pd.testing.assert_frame_equal(actual.nodes(), expected.nodes(), check_exact=True)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", [*TERM_SETS, "mixture"])
def test_draws_after_growth_match_reference(name, mode):
    mixture = rg.Mixture({rg.Logit(TERM_SETS["paths"]): 2, rg.Logit({"same(team)": 3}): 1})
    rule = mixture if name == "mixture" else rg.Logit(TERM_SETS[name])
    sampler, graph = grow_by_sampler(rule, build_graph(mode), 2, 14)
    samples = [tuple(sampler.draw_targets(2)) for _ in range(3000)]
    assert_samples_fit(samples, compute_sequence_probabilities(graph, rule, 2))


@pytest.mark.parametrize("mode", [*MODES, None])
def test_grow_matches_reference(mode):
    rule, initial = rg.Logit(MIXED_TERMS), mode and build_graph(mode)
    n, m = (9, [2, 1]) if mode else (5, [0, 1, 1, 2, 1])
    arguments = {"rule": rule, "initial": initial, "attributes": build_attributes(n)}
    graphs = [rg.grow(n, m, rng=seed, **arguments) for seed in range(250)]
    samples = [get_last_targets(graph, sum(m)) for graph in graphs]
    assert_samples_fit(samples, compute_sequence_probabilities(graphs[0], rule, sum(m)))


@pytest.mark.parametrize("mode", MODES)
def test_twin_matches_reference(mode):
    """Only the last rows are redrawn. Unless the graph is undirected, one source is not new."""
    rows = [(1, 0, 0), (1, 2, 0), (3, 4, 0), (3, 6, 0), (7, 2, 0), (7, 4, 0), (5, 0, 1), (5, 6, 1)]
    rows.append((8, 0, 2) if mode == "undirected" else (3, 2, 2))
    graph = rg.Graph(
        [row[:2] for row in rows],
        node_count := 8 + (mode == "undirected"),
        times=[row[2] for row in rows],
        attributes=build_attributes(node_count),
        metadata={"directed": mode != "undirected"},
        two_mode=mode == "two-mode",
    )
    rule = rg.Logit(MIXED_TERMS | {"reciprocal": 2, "floor_log2(since_activity)": -0.5})
    samples = [get_last_targets(rg.twin(graph, rule, rng=seed), 3) for seed in range(250)]
    assert_samples_fit(samples, compute_sequence_probabilities(graph, rule, 3))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", TERM_SETS)
def test_incremental_weights_equal_rebuilt_weights(name, mode):
    rule = rg.Logit(TERM_SETS[name])
    sampler, graph = grow_by_sampler(rule, build_graph(mode), 3, 150)
    weights = sampler._state.get_index(_create_weights, tuple(rule.terms.items()))
    past = graph.before(graph.times()[-1])
    source_attributes = {name: values[150] for name, values in build_attributes(151).items()}
    expected = rule.log_weights(past, None, source_attributes)
    expected = expected[past.target_side] if past.is_two_mode else expected
    assert weights.compute_logs(150) == pytest.approx(expected)


@pytest.mark.parametrize("coefficient", [-1e12, -800, 800, 1e12])
def test_extreme_coefficients_exhaust_all_eligible_nodes(coefficient):
    rule = rg.Logit(dict.fromkeys(["value(size)", "same(group)", "two_paths"], coefficient))
    graph = rg.grow(12, 12, rule=rule, attributes=build_attributes(12), rng=1)
    assert graph.n_edges == len(graph.edges()) == 66
    assert rg.twin(graph, rule, rng=1).n_edges == 66
    ranked = rg.grow(9, 8, rule=rg.Logit({"age": coefficient}), rng=1)
    assert get_last_targets(ranked, 8) == tuple(sorted(range(8), reverse=coefficient < 0))


def test_draw_with_exclude_and_linked_matches_reference():
    class Sampler(rg.Creator):
        def pick(self):
            self.attributes["group"] = build_attributes(9)["group"][self.node]
            if self.node == 8:
                samples.extend(self.draw(1, rule, [0], linked=[3])[0] for _ in range(600))
            return [3, 4]

    rule, samples = rg.Logit(MIXED_TERMS), []
    graph = run_model(rg.RankModel(9, initial=build_graph("directed"), agent_types=Sampler, rng=1))
    reference = build_reference(graph, graph.edges().tolist(), graph.times()[-1])
    expected = reference.compute_probabilities(rule.terms, 8, [3], candidates=range(1, 8))
    assert_samples_fit(samples, expected)


@pytest.mark.parametrize("mode", [*MODES, None])
def test_attributes_set_by_agents_give_edges_of_planned_attributes(mode):
    class Member(rg.Creator):
        def pick(self):
            self.attributes.update({name: values[self.node] for name, values in planned.items()})
            return self.draw(self.n_links, rule)

    rule, initial = rg.Logit(MIXED_TERMS | TERM_SETS["numbers"]), mode and build_graph(mode)
    planned = {
        name: values if mode else [None, *values[1:]]
        for name, values in build_attributes(40).items()
    }
    store = run_model(rg.RankModel(40, initial=initial, agent_types=Member, rng=1))
    assert np.array_equal(
        store.edges(), rg.grow(40, rule=rule, initial=initial, attributes=planned, rng=1).edges()
    )


@dataclass(frozen=True)
class SameGroup(rg.Rule):
    def log_weights(self, graph, source, source_attributes):
        return 3.0 * (graph.attributes["group"] == source_attributes["group"])


@pytest.mark.parametrize(
    ("rule", "mode"),
    [
        *((rg.Logit(MIXED_TERMS | TERM_SETS["timers"]), mode) for mode in [*MODES, None]),
        (rg.Logit(TERM_SETS["overflow"]), None),
        (rg.Mixture({HOMOPHILY: 1, rg.Closure(): 1}), None),
        (SameGroup(), None),
        (rg.ByRank(attribute="size"), "directed"),
        (rg.ByRank(), None),
    ],
)
def test_all_engines_give_equal_edges_and_attributes(rule, mode, tmp_path):
    columns = build_attributes(90) | {"arrival": range(90), "is_new": [None, True, False] * 30}
    frame = pd.DataFrame(
        columns | {"day": pd.date_range("2020-01-01", periods=90)}
    ).convert_dtypes()
    arguments = {"rule": rule, "initial": mode and build_graph(mode), "rng": 1}
    expected = rg.grow(90, attributes=frame, **arguments)
    assert expected.attributes["group"].tolist() == columns["group"]
    rg.grow_to_parquet(tmp_path / "g.parquet", 90, attributes=frame, **arguments)
    assert_graphs_equal(streamed := rg.read(tmp_path / "g.parquet"), expected)
    assert streamed.metadata == expected.metadata
    assert_graphs_equal(run_model(rg.RankModel(90, attributes=frame, **arguments)), expected)
    stepped = rg.RankModel(90, attributes=frame, **arguments)
    while stepped.store.n_nodes < 30:
        stepped.step()
    assert stepped.newest.attributes["arrival"] == 29
    partial = rg.grow(40, attributes=frame[:40], **arguments)
    for store, attributes in (stepped.store, frame), (partial, frame[40:]):
        assert_graphs_equal(
            run_model(rg.RankModel.resume(store, 90, attributes=attributes)), expected
        )


@pytest.mark.parametrize("term", ["value(arrival)", "in_degree"])
def test_resume_gives_equal_edges_as_weights_outgrow_float_range(term):
    columns = {"group": np.arange(1500) % 4, "arrival": np.arange(1500)}
    frame, rule = pd.DataFrame(columns), rg.Logit({term: 1, "same(group)": 1})
    partial = rg.grow(200, rule=rule, attributes=frame[:200], rng=1)
    resumed = run_model(rg.RankModel.resume(partial, 1500, attributes=frame))
    assert_graphs_equal(resumed, rg.grow(1500, rule=rule, attributes=frame, rng=1))


def test_neo4j_run_resumes_with_equal_edges_and_attributes(neo4j_store):
    columns = {"is_new": [None, True] * 15, "day": pd.date_range("2020-01-01", periods=30)}
    attributes = build_attributes(30) | columns
    first_attributes = {name: values[:20] for name, values in attributes.items()}
    model = rg.RankModel(20, rule=HOMOPHILY, attributes=first_attributes, store=neo4j_store, rng=1)
    model.step()
    model.run_model()
    rg.RankModel.resume(neo4j_store, 30, attributes=attributes).run_model()
    assert_store_matches(
        neo4j_store, rg.grow(30, rule=HOMOPHILY, attributes=attributes, rng=1), metadata=False
    )


def test_attributes_of_new_nodes_extend_those_of_initial():
    initial = rg.Graph([(1, 0)], 2, attributes={"group": ["a", None]})
    graph = rg.grow(4, initial=initial, attributes={"group": ["b", "a"], "size": [1, None]})
    assert graph.attributes["group"].tolist() == ["a", None, "b", "a"]
    assert graph.attributes["size"].tolist() == [None, None, 1, None]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        (["a"] * 9, "must be a dict or a DataFrame"),
        (pd.Series(["a"] * 9), "must map each name to a list"),
        ({"x": "ab"}, "must map each name to a list"),
        ({"x": 1}, "must map each name to a list"),
        ({"x": {7: "a", 8: "b"}}, "must map each name to a list"),
        ({"x": np.zeros((9, 2))}, "must map each name to a list"),
        ({"x": [1] * 3}, "each of the 9 nodes, or of the 2 new ones, got 3"),
        ({"group": ["z"] * 9}, "must keep the values"),
        ({"team": ["a", "b"]}, "must keep the values and the type"),
        ({"bipartite": [1, 1]}, "new nodes join the choosing side"),
        (
            {"size": [1, 2]},
            "the new nodes have no attribute 'group' for the rule; they have 'size'",
        ),
    ],
)
def test_invalid_attributes_raise_value_error(attributes, message):
    with pytest.raises(ValueError, match=message):
        rg.grow(9, rule=HOMOPHILY, initial=build_graph("two-mode"), attributes=attributes)


@pytest.mark.parametrize("function", [rg.grow, rg.RankModel])
@pytest.mark.parametrize(
    "rule", [HOMOPHILY, rg.Logit({"value(group)": 1}), rg.ByRank(attribute="group")]
)
def test_unsupplied_attribute_raises_value_error(function, rule):
    with pytest.raises(ValueError, match="no attribute 'group'"):
        function(9, rule=rg.Mixture({rule: 1, rg.Closure(): 1}))


def test_resume_requires_matching_attributes():
    graph = rg.grow(4, rule=HOMOPHILY, attributes={"group": ["a", "b"] * 2})
    assert not rg.RankModel.resume(graph).running
    with pytest.raises(ValueError, match=r"pass attributes again, with \['group'\]"):
        rg.RankModel.resume(graph, 6)
    with pytest.raises(ValueError, match="must keep the values"):
        rg.RankModel.resume(graph, 6, attributes={"group": ["a"] * 6})


def test_planned_attribute_is_read_only():
    model = rg.RankModel(2, attributes={"group": ["a", "b"]})
    with pytest.raises(ValueError, match="cannot change attribute 'group'"):
        model.agent_of(0).attributes["group"] = "b"


@pytest.mark.parametrize("command", ["grow", "run"])
def test_attributes_option_reads_csv(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    HOMOPHILY.save("rule.toml")
    (tmp_path / "nodes.csv").write_text("group,size\n" + "None,1\n,2\nb,NA\n" * 5)
    line = f"{command} --nodes 15 --rule rule.toml --attributes nodes.csv --seed 1 --out g.parquet"
    assert CliRunner().invoke(main, line, catch_exceptions=False).exit_code == 0
    attributes = {"group": ["None", None, "b"] * 5, "size": [1, 2, None] * 5}
    assert_graphs_equal(
        rg.read("g.parquet"), rg.grow(15, rule=HOMOPHILY, attributes=attributes, rng=1)
    )


@pytest.mark.parametrize(
    ("name", "checksums"),
    [
        ("homophily", [241230669, 543115610]),
        ("limited paths", [3977156832, 3711083815]),
        ("timers", [3623013942, 2755920486]),
        ("volatile", [4062341473, 1715590479]),
    ],
)
def test_seeded_edges_do_not_change(name, checksums):
    rule = rg.Logit(TERM_SETS[name])
    graph = rg.grow(500, rule=rule, attributes=build_attributes(500), rng=7)
    graphs = graph, rg.twin(graph, rule, rng=7)
    assert [zlib.crc32(each.edges().astype("<i4").tobytes()) for each in graphs] == checksums
