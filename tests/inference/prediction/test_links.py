"""`predict_links` and `evaluate_links`, against `Rule.probabilities` and slow references."""

import math
import pickle
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal
from scipy.stats import rankdata

import rankgrowth as rg
from rankgrowth.inference.prediction.link_evaluation import _summarise_ranks

TERMS = {
    "log1p(in_degree)": 0.8,
    "floor_log2(since_activity)": -0.3,
    "reciprocal": 1.5,
    "log1p(common_neighbours)": -0.7,
    "log1p(three_paths(3))": 0.5,
    "log1p(repeat_count)": 1.0,
    "same(group)": 2.0,
}
KINDS = ["directed", "undirected", "two-mode"]


@dataclass(frozen=True)
class Homophily(rg.Rule):
    def log_weights(self, graph, source, source_attributes):
        return np.where(graph.attributes["group"] == source_attributes["group"], 0.0, -2.0)


RULES = {
    "uniform": rg.Uniform(),
    "zero weights": rg.Preferential(offset=0),
    "steep": rg.ByRank("age", alpha=30, kernel="exponential"),
    "closure": rg.Closure(),
    "mixture": rg.Mixture({rg.ByRank("latest", 2): 1, rg.ByRank(h=0.3): 1, rg.Closure(): 1}),
    "logit": rg.Logit(TERMS),
    "logit with repeats": rg.Logit(TERMS, repeats=True),
    "dense logit": rg.Logit({"same(group)*log1p(in_degree)": 1, "log(age)": -0.5}),
    "logit in mixture": rg.Mixture({rg.Logit(TERMS): 1, rg.Preferential(): 2}),
    "user's rule": Homophily(),
}


def make_events(kind, count=150, seed=1):
    """Return events with repeats, self-loops, tied times and late arrivals."""
    rng = np.random.default_rng(seed)
    pairs = (rng.random((count, 2)) ** 2 * np.linspace(8, 30, count)[:, None]).astype(int)
    prefix = "item" if kind == "two-mode" else "user"
    sources, targets = [f"user{i}" for i in pairs[:, 0]], [f"{prefix}{i}" for i in pairs[:, 1]]
    return pd.DataFrame({"source": sources, "target": targets, "time": np.arange(count) // 5})


def read_events(events, kind):
    labels = sorted({*events.source, *events.target})
    nodes = pd.DataFrame({"id": labels, "group": [int(label[4:]) % 3 for label in labels]})
    return rg.read(events, nodes=nodes, directed=kind != "undirected", two_mode=kind == "two-mode")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", RULES)
def test_predictions_are_the_greatest_probabilities(name, kind):
    graph, rule = read_events(make_events(kind), kind), RULES[name]
    sources = graph.labels[::5]
    for repeats, k in (False, 2), (True, 3), (False, 1000):
        table = rg.predict_links(graph, sources, k, rule, repeats)
        for source in sources:
            rows = table[table.source == source]
            expected = rule.probabilities(graph, source, repeats=repeats)
            best = np.sort(expected[expected > 0])[::-1][:k]
            np.testing.assert_allclose(rows.probability, best, 1e-9, 1e-300)
            np.testing.assert_allclose(expected[graph.node(rows.target)], best, 1e-9, 1e-300)
            assert rows["rank"].tolist() == [*range(1, len(best) + 1)]
            assert rows.target.is_unique


def test_default_sources_are_all_choosers_and_saturated_source_has_no_rows():
    pairs = [("ann", "tea"), ("ann", "jam"), ("bob", "tea")]
    table = rg.predict_links(pairs, rule=rg.Uniform(), two_mode=True)
    assert table.to_numpy().tolist() == [["bob", "jam", 1, 1.0]]
    assert rg.predict_links(pairs, [], rule=rg.Uniform()).shape == (0, 4)


def test_contributions_sum_to_log_weight():
    graph = read_events(make_events("directed"), "directed")
    table = rg.predict_links(graph, "user3", 100, rg.Logit(TERMS), explain=True)
    weights = np.exp(table[[*TERMS]].sum(axis=1))
    np.testing.assert_allclose(weights / weights.sum(), table.probability)
    expected = 0.8 * np.log1p(graph.in_degree(table.target))
    np.testing.assert_allclose(table["log1p(in_degree)"], expected)


def compute_reference_ranks(graph, rule, source, target, time, repeats):
    """Return the ranks under the rule and each baseline, from the graph before `time`."""
    past, events = graph.before(time), graph.events() if repeats else None
    if not repeats:
        events = pd.DataFrame(graph.labels[graph.edges()], columns=["source", "target"])
        events["time"] = graph.times()
    rows = [row for row in events.to_numpy().tolist() if row[0] != row[1]]
    if not graph.is_directed and not graph.is_two_mode:
        rows += [[b, a, t] for a, b, t in rows]
    earlier = {(a, b): t for a, b, t in sorted(rows, key=lambda row: row[2]) if t < time}
    excluded = {b for a, b, t in rows if a == source and (t == time or (t < time and not repeats))}
    nodes = [n for n in past.labels if n[:4] == target[:4] and n not in {source, *excluded}]
    nodes, simple = [target, *nodes], nx.Graph([*earlier])
    simple.add_nodes_from([source, *nodes])
    attributes = {"group": int(source[4:]) % 3}
    probabilities = rule.probabilities(
        past, source if source in past else None, source_attributes=attributes, repeats=repeats
    )
    adamic_adar, length = dict.fromkeys(nodes, 0.0), 3 + graph.is_two_mode
    paths = [[source]]
    for _ in range(length - 1):
        paths = [[*path, n] for path in paths for n in simple[path[-1]] if n != source]
    for _, *middle, end in paths:
        weight = math.prod(1 / math.log(max(simple.degree[n], 2)) for n in middle)
        adamic_adar[end] = adamic_adar.get(end, 0) + weight
    activity = {n: max([t for pair, t in earlier.items() if n in pair], default=-1) for n in nodes}
    scores = [
        np.log(probabilities[past.node(nodes)]),
        [activity[n] for n in nodes],
        [sum(b == n for _, b in earlier) for n in nodes],
        [adamic_adar[n] for n in nodes],
        [1000 + earlier[n, source] if (n, source) in earlier else activity[n] for n in nodes],
        [1000 + earlier[source, n] if (source, n) in earlier else activity[n] for n in nodes],
    ]
    return [rankdata(-np.round(each, 9))[0] for each in scores[: 5 + repeats]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("name", ["logit", "logit with repeats", "mixture", "user's rule"])
def test_ranks_match_reference(name, repeats, kind):
    graph, rule = read_events(make_events(kind), kind), RULES[name]
    table = rg.evaluate_links(graph, rule, 0.3, repeats, k=3)
    for source, target, time, *ranks in table.ranks.to_numpy()[::3]:
        assert ranks == compute_reference_ranks(graph, rule, source, target, time, repeats)
    ranks = table.ranks.iloc[:, 3:]
    np.testing.assert_allclose(table.mrr, (1 / ranks).mean())
    np.testing.assert_allclose(table["hits@3"], (ranks <= 3).mean())
    assert (table.mrr_error >= (1 / ranks).sem()).all()


@pytest.mark.parametrize("kind", KINDS)
def test_scrambling_later_edges_changes_no_fit_or_prediction(kind):
    events = make_events(kind, 300).assign(time=np.arange(300)).query("source != target")
    scrambled, is_late = events.copy(), events.time >= 270
    scrambled.loc[is_late, "target"] = np.random.default_rng(1).permutation(events.target[is_late])
    scrambled = scrambled.mask(scrambled.source == scrambled.target, events, axis=0)
    graphs = [read_events(each, kind) for each in (events, scrambled)]
    first, second = (rg.evaluate_links(graph, None, 0.3, True, rng=1) for graph in graphs)
    assert first.rule == second.rule
    assert_frame_equal(first.ranks.query("time < 270"), second.ranks.query("time < 270"))
    assert not first.ranks.equals(second.ranks)
    train_graph = graphs[1].before(first.ranks.time.min())
    assert rg.predict_links(train_graph, repeats=True, rng=1).rule == first.rule


def test_fit_is_refitted_on_training_period():
    graph = rg.grow(300, rule=rg.Preferential(), rng=1)
    fit = rg.infer(graph, "preferential", rng=1).best
    assert rg.predict_links(graph, 5, rule=fit).rule == fit.rule
    table = rg.evaluate_links(graph, fit, 0.1, rng=1)
    expected = rg.infer(graph.before(table.ranks.time.min()), fit.rule, rng=1).best.rule
    assert table.rule == expected != fit.rule


def test_default_logit_learns_closure_from_new_nodes():
    rule = rg.Mixture({rg.Closure(): 0.8, rg.Uniform(): 0.2})
    graph = rg.grow(500, m=3, rule=rule, rng=1)
    table = rg.predict_links(graph, 400, k=5, rng=1)
    assert rg.Closure().probabilities(graph, 400)[table.target].all()


@pytest.mark.parametrize("directed", [True, False])
def test_uniform_choices_give_nearly_uniform_probabilities(directed):
    graph = rg.read(rg.grow(200, rule=rg.Uniform(), rng=1), directed=directed)
    assert rg.predict_links(graph, k=1, rng=1).probability.max() < 2 / 200


def test_verdict_reports_exact_tie():
    ranks = pd.DataFrame({"rule": [1.0, 2.0] * 20, "worse": 9.0, "equal": [2.0, 1.0] * 20})
    verdict = _summarise_ranks(ranks, 10).verdict
    assert verdict == 'The rule and the best baseline "equal" have the same MRR.'


def test_results_name_winning_baseline_and_have_views():
    graph = rg.grow(300, alpha=1.5, rng=1)
    table = rg.evaluate_links(graph, rg.Uniform(), sample_size=100, rng=1)
    assert 100 <= len(table.ranks) <= 103
    for text in repr(table), table._repr_html_(), pickle.loads(pickle.dumps(table)).verdict:
        assert "most popular" in text.partition("The baseline")[2].partition("beats the rule")[0]
    links = rg.predict_links(graph, 100, rule=rg.Preferential())
    for result, values in (table, table.mrr), (links, links.probability):
        bars = result.plot(Figure().subplots()).patches
        assert [bar.get_width() for bar in bars] == values.tolist()


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (rg.predict_links, {}, "requires 20 timed edges"),
        (rg.predict_links, {"time": False}, "has no times"),
        (rg.predict_links, {"repeats": "no"}, "repeats must be"),
        (rg.predict_links, {"k": 0}, "k must be"),
        (rg.predict_links, {"sources": "zed"}, "no node labelled 'zed'"),
        (rg.predict_links, {"rule": 3}, "rule must be a rule"),
        (rg.predict_links, {"rule": rg.Closure(), "explain": True}, "requires a Logit"),
        (rg.evaluate_links, {}, "10 held-out edges"),
        (rg.evaluate_links, {"test_fraction": 20}, "test_fraction must be"),
    ],
)
def test_invalid_input_raises_value_error(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(make_events("directed", 15), **arguments)
