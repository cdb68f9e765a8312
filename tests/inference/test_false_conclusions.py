"""`infer` reports no absent mechanism, for any graph type or table layout."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from null_histories import CASES, GRAPH_TYPES, RULES, create_history, create_uniform_table, run_case

import rankgrowth as rg
from rankgrowth.utils import memory_limits

CLOSURE = RULES["closure"]


@pytest.mark.parametrize(
    "case",
    [case for i, case in enumerate(CASES) if case[2] == "uniform" or i % 7 == 1],
    ids="-".join,
)
def test_null_history_has_no_false_positive(case):
    outcome = run_case(*case, seed=1)
    assert not outcome.names_absent_mechanism
    assert outcome.covered_count >= outcome.interval_count - 1


def test_two_mode_uniform_choices_have_power_zero():
    result = rg.infer(create_uniform_table("two-mode", seed=2), ["uniform", "preferential"], rng=1)
    assert result.best.name == "uniform"
    assert result["preferential"].rule.power == pytest.approx(0, abs=0.15)
    assert "two modes" in repr(result)


def test_undirected_edges_between_existing_nodes_are_not_scored():
    table = create_uniform_table("undirected", seed=2)
    result = rg.infer(table, ["uniform", "preferential"], directed=False, rng=1)
    is_on_arrival = table["time"] == table.groupby("source")["time"].transform("min")
    is_on_arrival &= table["source"] > 1
    assert result.counts.choices == is_on_arrival.sum()
    assert result.without_chooser == len(table) - is_on_arrival.sum() - 1
    assert result["preferential"].gain == pytest.approx(0, abs=0.01)
    assert "source of the other undirected edges is unknown" in result.verdict


def test_rounded_times_do_not_bias_preferential_power():
    graphs = (create_history("undirected", "coarse", "uniform", seed) for seed in range(12))
    fits = [rg.infer(graph, "preferential", fixed="offset", rng=1).best for graph in graphs]
    assert np.mean([fit.rule.power for fit in fits]) == pytest.approx(0, abs=0.04)


@pytest.mark.parametrize("m", [6, 14])
def test_closure_weight_is_recovered_without_extra_component(m):
    graph = rg.grow(9000 // m, m=m, rule=CLOSURE, rng=1)
    result = rg.infer(graph, ["closure", "mixture"], fixed="h", rng=1)
    low, high = result["closure"].interval("closure.share")
    assert 0.56 < low < 0.6 < high < 0.64
    assert result["mixture"].rule == result["closure"].rule


def test_redundant_mixture_reduces_to_single_rule():
    """With a large offset, preferential attachment is nearly a mixture of itself and uniform."""
    edges = rg.grow(30_000, rule=rg.Preferential(1, 5), rng=3).edges()
    graph = rg.Graph(edges, 30_000, times=edges[:, 0])
    result = rg.infer(graph, ["preferential", "mixture"], rng=3)
    assert result["mixture"].rule == result["preferential"].rule


def test_absent_closure_has_zero_lower_limit():
    low, high = rg.infer(rg.grow(1000, rule=rg.Uniform(), rng=1), "closure", rng=1).best.interval(
        "closure.share"
    )
    assert 0 == low < high < 0.02


@pytest.mark.parametrize("graph_type", GRAPH_TYPES)
def test_fit_is_invariant_to_labels_row_order_and_undirected_column_order(graph_type):
    rule = rg.Mixture({rg.ByRank("age", alpha=1.3, h=0.1): 1, rg.Closure(): 1})
    graph = rg.twin(create_history(graph_type, "coarse", "uniform", seed=3), rule, rng=1)
    rng, edges = np.random.default_rng(0), graph.edges()
    if graph_type == "undirected":
        edges = rng.permuted(edges, axis=1)
    tables = (
        pd.DataFrame(endpoints, columns=["source", "target"]).assign(time=graph.times())
        for endpoints in (
            graph.edges(),
            np.strings.add("n", rng.permutation(graph.n_nodes).astype(str))[edges],
        )
    )
    first, second = (
        rg.infer(
            table.sample(frac=1, random_state=seed),
            ["closure", "age"],
            directed=graph_type != "undirected",
            rng=5,
        )
        for seed, table in enumerate(tables)
    )
    for name in first:
        assert second[name].gain == pytest.approx(first[name].gain, abs=1e-9)
        assert second[name].parameters == pytest.approx(first[name].parameters, rel=1e-6)


def test_untimed_undirected_edge_inherits_later_arrival_time():
    edges = rg.grow(300, rng=1).edges()
    graphs = [
        rg.Graph(endpoints, 300, births=np.arange(300), metadata={"directed": False})
        for endpoints in (edges, edges[:, ::-1])
    ]
    first, second = (rg.infer(graph, "preferential", rng=1) for graph in graphs)
    assert first.counts == second.counts == (894, 0, 0, 894, 180)
    assert first.best.rule == second.best.rule
    first, second = (rg.twin(graph, rg.Uniform(), rng=1) for graph in graphs)
    assert np.array_equal(first.get_adjacent_pairs(), second.get_adjacent_pairs())


def test_attribute_with_rule_name_requires_prefix():
    values = np.random.default_rng(0).permutation(500)
    edges = rg.grow(500, m=2, rank_by=values, rng=1).edges()
    graph = rg.Graph(edges, 500, times=edges[:, 0], attributes={"age": values})
    with pytest.raises(ValueError, match="'rule:age' or 'attribute:age'"):
        rg.infer(graph, ["age"])
    result = rg.infer(graph, ["rule:age", "attribute:age"], fixed="h", rng=1)
    assert list(result) == ["attribute:age", "age"]
    assert (result.best.rule.attribute, result["age"].rule.ranking) == ("age", "age")
    assert 'ranking by the attribute "age"' in result.verdict


def test_offset_at_lower_search_limit_is_reported_as_zero():
    graph = rg.read(rg.grow(3000, rule=rg.Preferential(), rng=1), directed=False)
    graph = rg.twin(graph, rg.Preferential(power=1.1, offset=0), rng=3)
    fit = rg.infer(graph, rg.Preferential(), fixed="power", rng=1).best
    assert fit.parameters["offset"] == fit.interval("offset")[0] == 0


def test_offset_below_lower_search_limit_is_estimated():
    fit = rg.infer(
        rg.grow(20_000, m=1, rule=rg.Preferential(offset=0.004), rng=1),
        "preferential",
        fixed="power",
        rng=1,
    ).best
    low, high = fit.interval("offset")
    assert 0.002 < low < 0.004 < high < 0.008


def test_value_at_a_search_bound_is_not_printed_as_an_estimate():
    graph = rg.grow(600, m=1, rule=rg.Preferential(power=-9), rng=1)
    fit = rg.infer(graph, "preferential", fixed="offset", rng=1).best
    assert fit.summary()[0].startswith("power at its search limit (")
    assert fit.interval("power")[0] == -np.inf


def test_verdict_describes_negative_power_as_degree_avoidance():
    graph = rg.grow(1000, m=2, rule=rg.Preferential(power=-2), rng=1)
    verdict = rg.infer(graph, ["uniform", "preferential"], rng=1).verdict
    assert "best predicted by avoiding nodes of high degree" in verdict


def test_verdict_is_inconclusive_if_only_a_later_row_is_significant():
    result = rg.infer(rg.grow(500, rng=1), ["uniform", "degree"], fixed="h", rng=1)
    reordered = replace(result, _fits={name: result[name] for name in ("uniform", "degree")})
    assert reordered.verdict.startswith("The evidence is inconclusive")
    assert '"degree"' in reordered.verdict


@pytest.mark.parametrize(
    ("rank_by", "step", "is_expected"),
    [("age", 20, True), ("age", 1, False), ("degree", 20, False)],
)
def test_verdict_warns_of_time_ranking_on_rounded_times(rank_by, step, is_expected):
    edges = rg.grow(500, rank_by=rank_by, rng=1).edges()
    result = rg.infer(rg.Graph(edges, 500, times=edges[:, 0] // step), rank_by, fixed="h", rng=1)
    assert ("About 20 sources share each time" in result.verdict) == is_expected


@dataclass(frozen=True)
class Recency(rg.Rule):
    kind = "rec"
    power: float

    def log_weights(self, graph, source):
        return -self.power * np.log(np.arange(graph.n_nodes, 0, -1))


def test_verdict_uses_the_row_name():
    graph = rg.grow(200, m=2, rank_by="youth", alpha=1, rng=1)
    result = rg.infer(graph, {"rec1": Recency(1), "rec3": Recency(3)}, fixed=True, rng=1)
    assert 'best predicted by "rec1".' in result.verdict


def test_before_birth_counts_edges_earlier_than_target_arrival():
    edges, births = rg.grow(100, m=2, rng=1).edges(), np.arange(100)
    births[0] = 10
    result = rg.infer(rg.Graph(edges, 100, times=edges[:, 0], births=births), "uniform", rng=1)
    assert result.before_birth == np.count_nonzero((edges[:, 1] == 0) & (edges[:, 0] < 10)) > 0
    assert f"{result.before_birth} are dated before" in " ".join(repr(result).split())


def test_oversized_history_raises_memory_error(monkeypatch):
    graph = rg.grow(300_000, rng=1)
    monkeypatch.setattr(memory_limits, "_measure_available_bytes", lambda: iter([(10**6, "")]))
    with pytest.raises(MemoryError, match="replaying a history of 899,994 edges"):
        rg.infer(graph)
