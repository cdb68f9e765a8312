"""`infer` with a `Logit`, and with repeats."""

import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from paths import SHARED_DATA
from reference_logit import ReferenceHistory
from scipy import optimize
from scipy.special import logsumexp

import rankgrowth as rg
from rankgrowth.inference.likelihood import logit_replay
from rankgrowth.inference.likelihood.history import History
from rankgrowth.inference.likelihood.log_likelihood import LogLikelihood
from rankgrowth.inference.likelihood.sample import EdgeSample

HOMOPHILY = {"log1p(in_degree)": 0.8, "same(group)": 1.5}


def build_graph(rows, node_count, attributes=None, **options):
    """Every node exists from the start."""
    nodes = pd.DataFrame({"id": range(node_count), "born": -1, **(attributes or {})})
    return rg.read(rows, columns=(0, 1), time=2, nodes=nodes, birth="born", **options)


def draw_events(node_count, event_count, events_per_time=1, source_count=None):
    rng, rows = np.random.default_rng(1), []
    for time in range(event_count // events_per_time):
        source = int(rng.integers(source_count or node_count))
        candidates = [node for node in range(source_count or 0, node_count) if node != source]
        targets = rng.choice(candidates, events_per_time, replace=False).tolist()
        rows += [(source, target, time) for target in targets]
    return rows


def compute_batch_logs(graph, rule, repeats):
    sample = EdgeSample(History(graph, repeats), slice(None), math.inf, 1)
    uniform_logs = sample.sum_by_batch(np.log(sample.uniform_probabilities))
    return LogLikelihood(sample).compute_log_ratios(rule) + uniform_logs


@pytest.fixture(scope="module")
def homophily_graph():
    groups = np.random.default_rng(1).choice(["a", "b", "c"], 1500)
    attributes = {"group": groups, "noise": np.random.default_rng(2).normal(size=1500)}
    return rg.grow(1500, rule=rg.Logit(HOMOPHILY), attributes=attributes, rng=1)


@pytest.fixture(scope="module")
def homophily_result(homophily_graph):
    return rg.infer(homophily_graph, rg.Logit([*HOMOPHILY, "value(noise)"]), rng=1)


def test_exact_fit_equals_plain_maximum_likelihood():
    terms = ["log1p(in_degree)", "reciprocal", "two_paths", "log(since_activity)", "repeat_count"]
    rows, choices = draw_events(12, 80), []
    for source, target, time in rows:
        past = ReferenceHistory(rows[:time], dict.fromkeys(range(12), -1))
        nodes = [target, *(node for node in range(12) if node not in (source, target))]
        choices.append(
            [[past.compute_term(term, source, node) for term in terms] for node in nodes]
        )

    def compute_logs(point):
        logits = np.array(choices) @ point
        return logits[:, 0] - logsumexp(logits, axis=1)

    expected = optimize.minimize(lambda point: -compute_logs(point).sum(), np.zeros(5), tol=1e-8)
    result = rg.infer(build_graph(rows, 12), rg.Logit(terms), repeats=True, max_choices=None)
    fit = result.best
    assert list(fit.parameters.values()) == pytest.approx(expected.x, abs=1e-4)
    assert fit.log_likelihood == pytest.approx(-expected.fun)
    assert fit.aic == pytest.approx(10 + 2 * expected.fun)
    held_out_logs = compute_logs(list(fit.trained.terms.values()))[-result.counts.held_out :]
    assert fit.gain == pytest.approx(held_out_logs.mean() + math.log(11))


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="the public data files are absent")
def test_exact_fit_equals_goldfish():
    messages = pd.read_csv(
        SHARED_DATA / "temporal/CollegeMsg.txt.gz", sep=" ", header=None, nrows=2000
    )
    labels, numbers = np.unique(messages[[0, 1]], return_inverse=True)
    graph = build_graph(np.column_stack([numbers, np.arange(2000)]), len(labels))
    rule = rg.Logit(["in_degree", "reciprocal", "two_paths"])
    fit = rg.infer(graph, rule, repeats=True, max_choices=None).best
    assert list(fit.parameters.values()) == pytest.approx([0.181792, 4.220199, -0.333914], abs=1e-5)
    assert fit.log_likelihood == pytest.approx(-9841.4108, abs=1e-3)


@pytest.mark.parametrize(
    ("terms", "tolerance"),
    [
        ({"log1p(in_degree)": 1, "floor_log2(since_activity)": -0.5, "log1p(recent(9))": 1}, 1e-5),
        ({"in_degree": 40, "reciprocal": -30}, 1e-4),
        ({"common_neighbours(3)": 0.7, "log(age)": 1, "three_paths": 0.05}, 0.03),
    ],
)
def test_batch_likelihoods_match_mean_over_orders(terms, tolerance, monkeypatch):
    monkeypatch.setattr("rankgrowth.inference.likelihood.log_likelihood._ORDER_COUNT", 3000)
    rows, expected = draw_events(14, 60, 3), []
    for start in range(0, 60, 3):
        past = ReferenceHistory(rows[:start], dict.fromkeys(range(14), -1))
        source, targets = rows[start][0], [row[1] for row in rows[start : start + 3]]
        logs = [
            sum(
                math.log(past.compute_probabilities(terms, source, order[:i], True)[order[i]])
                for i in range(3)
            )
            for order in itertools.permutations(targets)
        ]
        expected.append(logsumexp(logs) - math.log(6))
    logs = compute_batch_logs(build_graph(rows, 14), rg.Logit(terms), repeats=True)
    assert logs == pytest.approx(expected, abs=tolerance)


def test_likelihood_is_unchanged_by_splitting_the_replay(monkeypatch):
    graph = build_graph(draw_events(14, 60, 3), 14)
    rule = rg.Logit({"common_neighbours(3)": 0.7, "floor_log2(since_activity)": -0.5})
    expected = compute_batch_logs(graph, rule, repeats=True)
    monkeypatch.setattr(logit_replay, "_MIN_SPLIT_CHOICES", 0)
    assert compute_batch_logs(graph, rule, repeats=True) == pytest.approx(expected, abs=1e-9)


def test_split_fit_is_independent_of_thread_count(monkeypatch):
    graph, fits = build_graph(draw_events(40, 300, 3), 40), []
    monkeypatch.setattr(logit_replay, "_MIN_SPLIT_CHOICES", 0)
    for thread_count in 1, 2:
        monkeypatch.setattr(logit_replay, "get_thread_count", lambda count=thread_count: count)
        fits.append(rg.infer(graph, rg.Logit(["in_degree", "two_paths"]), rng=1).best.rule)
    assert fits[0] == fits[1]


def test_mixture_with_path_terms_matches_mean_over_orders(monkeypatch):
    monkeypatch.setattr("rankgrowth.inference.likelihood.log_likelihood._ORDER_COUNT", 3000)
    terms, rows, expected = (
        {"any(two_paths)": 2, "common_neighbours": -0.5},
        draw_events(14, 45, 3),
        [],
    )
    for start in range(0, 45, 3):
        past = ReferenceHistory(rows[:start], dict.fromkeys(range(14), -1))
        source, targets = rows[start][0], [row[1] for row in rows[start : start + 3]]
        likelihoods = [
            math.prod(
                0.7 * past.compute_probabilities(terms, source, order[:i], True)[order[i]]
                + 0.3 / (13 - i)
                for i in range(3)
            )
            for order in itertools.permutations(targets)
        ]
        expected.append(math.log(np.mean(likelihoods)))
    rule = rg.Mixture({rg.Logit(terms, True): 0.7, rg.Uniform(): 0.3})
    logs = compute_batch_logs(build_graph(rows, 14), rule, repeats=True)
    assert logs == pytest.approx(expected, abs=0.03)


def test_path_effect_is_unbiased_in_large_batches():
    terms = {"log1p(in_degree)": 0.5, "log1p(two_paths)": 1.5}
    graph = rg.grow(250, m=25, rule=rg.Logit(terms), rng=1)
    fit = rg.infer(graph, rg.Logit([*terms]), rng=1).best
    for term, value in terms.items():
        low, high = fit.interval(term)
        assert value - 0.5 < low < value < high < value + 0.5


def test_default_logit_is_best_only_if_significantly_better():
    replies = rg.Logit({"log1p(in_degree)": 1, "reciprocal": 5})
    template = build_graph(draw_events(150, 1200), 150)
    for rule, expected_name in (replies, "logit"), (rg.Preferential(), "preferential"):
        result = rg.infer(rg.twin(template, rule, rng=1), ["preferential", "logit"], rng=1)
        assert result.best.name == expected_name
        assert ("odds ratio" in repr(result)) == (expected_name == "logit")


@pytest.mark.parametrize("two_mode", [False, True])
@pytest.mark.parametrize(
    "rule",
    [
        rg.Preferential(0.7),
        rg.ByRank("latest"),
        rg.Mixture({rg.Closure(): 1, rg.Uniform(): 1}),
        rg.Mixture({rg.Logit({"repeat_count": 1}, True): 1, rg.ByRank("recent", window=9): 1}),
    ],
    ids=str,
)
def test_likelihood_with_repeats_matches_probabilities(rule, two_mode):
    graph = build_graph(draw_events(10, 60, source_count=5 * two_mode), 10)
    graph = rg.read(graph, two_mode=two_mode)
    expected = []
    for source, target, time in graph.events().itertuples(index=False):
        past = graph.before(time)
        expected.append(rule.probabilities(past, source, repeats=True)[past.node(target)])
    assert np.exp(compute_batch_logs(graph, rule, repeats=True)) == pytest.approx(
        expected, rel=1e-3
    )


def test_one_term_recovers_preferential_and_equation_1():
    graph = rg.grow(1500, rule=rg.Preferential(0.8), rng=1)
    rules = [rg.Logit("log1p(in_degree)"), rg.Preferential()]
    result = rg.infer(graph, rules, fixed="offset", rng=1)
    assert result["logit"].parameters["log1p(in_degree)"] == pytest.approx(
        result["preferential"].rule.power, abs=0.01
    )
    assert result["logit"].gain == pytest.approx(result["preferential"].gain, abs=0.005)
    fit = rg.infer(rg.grow(1000, alpha=0.9, rng=1), rg.Logit("log(degree_rank)"), rng=1).best
    low, high = fit.interval("log(degree_rank)")
    assert -1 < low < -0.9 < high < -0.8


def test_homophily_and_zero_effect_are_covered_when_only_new_nodes_link(homophily_result):
    for term, value in (HOMOPHILY | {"value(noise)": 0}).items():
        low, high = homophily_result.best.interval(term)
        assert value - 0.15 < low < value < high < value + 0.15


def test_paths_through_simultaneous_edges_are_estimated_without_bias():
    terms = {"log1p(in_degree)": 0.5, "log1p(common_neighbours)": 3}
    fit = rg.infer(rg.grow(500, 4, rule=rg.Logit(terms), rng=1), rg.Logit([*terms]), rng=1).best
    for term, value in terms.items():
        low, high = fit.interval(term, 0.99)
        assert value - 0.5 < low < value < high < value + 0.5


def test_missing_values_get_an_indicator_and_cause_no_bias(homophily_graph):
    groups = homophily_graph.attributes["group"].copy()
    groups[np.random.default_rng(1).random(len(groups)) < 0.3] = None
    edges = homophily_graph.edges()
    graph = rg.Graph(edges, len(groups), times=edges[:, 0], attributes={"group": groups})
    fit = rg.infer(graph, rg.Logit([*HOMOPHILY]), rng=1).best
    assert list(fit.parameters) == [*HOMOPHILY, "either_missing(group)"]
    low, high = fit.interval("same(group)")
    assert low < 1.5 < high


def test_fixed_term_keeps_its_coefficient(homophily_graph):
    fit = rg.infer(homophily_graph, rg.Logit(HOMOPHILY), fixed=["same(group)"], rng=1).best
    assert fit.interval("same(group)") == (1.5, 1.5)
    assert fit.parameters["log1p(in_degree)"] != 0.8
    assert rg.infer(homophily_graph, rg.Logit(HOMOPHILY), fixed=True).best.rule.terms == HOMOPHILY


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (["age", "value(x)", "value(double)"], r"'value\(x\)' and 'value\(double\)' are collinear"),
        (["value(x)", "repeat_count"], "'repeat_count' is equal for all.*repeats=True"),
        (["value(x)", "same(side)"], r"perfect separation by 'same\(side\)'"),
    ],
)
def test_unidentified_terms_are_named(terms, message):
    rows = [row for row in draw_events(60, 600) if (row[0] - row[1]) % 2 == 0]
    values = np.random.default_rng(1).normal(size=60)
    attributes = {"x": values, "double": 2 * values + 1, "side": np.arange(60) % 2}
    graph = rg.read(
        rows, columns=(0, 1), time=2, nodes=pd.DataFrame({"id": range(60), **attributes})
    )
    with pytest.raises(ValueError, match=message):
        rg.infer(graph, rg.Logit(terms), rng=1)


def test_coefficient_table_is_consistent(homophily_result):
    fit = homophily_result.best
    table = fit.to_pandas()
    assert table["odds_ratio"].tolist() == pytest.approx(np.exp(table["value"]).tolist())
    assert ((table["high"] - table["value"]) / table["std_error"]).tolist() == pytest.approx(
        [2.093] * 3, abs=1e-3
    )
    assert (table["p_value"] < 0.05).tolist() == [True, True, False]
    without = rg.infer(fit._graph, rg.Logit(["log1p(in_degree)", "value(noise)"]), rng=1).best
    assert table["added_gain"]["same(group)"] == pytest.approx(fit.gain - without.gain, abs=0.005)
    assert abs(table["added_gain"]["value(noise)"]) < 0.005


def test_text_json_report_and_plot_show_the_terms(homophily_result, tmp_path):
    fit = homophily_result.best
    assert "odds ratio  added gain" in repr(homophily_result)
    assert "<td>same(group)" in fit._repr_html_()
    record = json.loads(json.dumps(homophily_result.to_dict(), allow_nan=False))["rules"][0]
    assert record["aic"] == fit.aic
    assert record["parameters"]["same(group)"]["added_gain"] == fit.to_pandas().iloc[1, -1]
    homophily_result.report(tmp_path / "report.html")
    assert "<td>value(noise)" in (tmp_path / "report.html").read_text("utf-8")
    labels = fit.plot(Figure().subplots()).get_yticklabels()
    assert [label.get_text() for label in labels] == list(fit.parameters)


def test_result_states_what_it_left_out():
    rows = pd.DataFrame([*draw_events(10, 200), (1, 1, 5)], columns=["source", "target", "time"])
    graph = rg.read(rows.assign(weight=2))
    repeat_count = 200 - len(graph.edges())
    result = rg.infer(graph, "uniform")
    assert (result.left_out.repeats, result.left_out.self_loops) == (repeat_count, 1)
    assert f"Left out: {repeat_count} repeats of an edge" in " ".join(repr(result).split())
    assert "weight" in result.left_out.columns[0]
    result = rg.infer(graph, "uniform", repeats=True)
    assert (result.counts.arcs, result.left_out.repeats) == (200, 0)
