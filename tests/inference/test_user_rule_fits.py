"""`infer` with a rule that defines only `log_weights`."""

import numpy as np
import pytest
from user_rules import Aging, Homophily, PlainPreferential

import rankgrowth as rg


@pytest.fixture(scope="module")
def aging_result():
    graph = rg.grow(600, rule=Aging(1.0), rng=1)
    return rg.infer(graph, [Aging(), "preferential"], rng=1)


def add_groups(graph):
    groups = np.random.default_rng(1).choice(["a", "b", "c"], graph.n_nodes)
    return rg.Graph(graph.edges(), graph.n_nodes, times=graph.times(), attributes={"group": groups})


def test_interval_covers_declared_parameter(aging_result):
    low, high = aging_result.best.interval("decay")
    assert aging_result.best.name == "Aging"
    assert 0.8 < low < 1.0 < high < 1.2


def test_report_contains_rule_name(aging_result, tmp_path):
    aging_result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "best predicted by the rule Aging" in page
    assert f"rule = Aging(decay={aging_result.best.rule.decay:.4g})" in page


def test_fixed_parameter_keeps_its_value(aging_result):
    fit = rg.infer(aging_result.graph, Aging(0.25), fixed=["decay"], rng=1).best
    assert (fit.rule, fit.interval("decay")) == (Aging(0.25), (0.25, 0.25))


def test_generic_fit_matches_compiled_fit():
    graph = rg.grow(400, rule=rg.Preferential(0.7), rng=2)
    rules = {"plain": PlainPreferential(), "compiled": rg.Preferential()}
    result = rg.infer(graph, rules, fixed=["offset"], rng=1)
    plain, compiled = result["plain"], result["compiled"]
    assert plain.gain == pytest.approx(compiled.gain, abs=1e-3)
    assert plain.interval("power") == pytest.approx(compiled.interval("power"), abs=2e-3)


@pytest.mark.parametrize("log_odds", [0.0, 1.5])
def test_homophily_of_new_sources_is_estimated(log_odds):
    graph = rg.twin(add_groups(rg.grow(400, rng=1)), Homophily(log_odds), rng=2)
    low, high = rg.infer(graph, Homophily(), rng=1).best.interval("log_odds")
    assert log_odds - 0.35 < low < log_odds < high < log_odds + 0.35


def test_mixture_weight_and_parameter_are_fitted_jointly():
    graph = rg.grow(400, rule=rg.Mixture({Aging(2): 0.6, rg.Uniform(): 0.4}), rng=1)
    fit = rg.infer(graph, rg.Mixture({Aging(): 1, rg.Uniform(): 1}), rng=1).best
    for name, expected in {"Aging.decay": 2, "Aging.share": 0.6}.items():
        low, high = fit.interval(name)
        assert low < expected < high
