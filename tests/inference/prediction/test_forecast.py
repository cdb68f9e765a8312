"""`forecast_ranks`: its parts against references, its calibration, and its result."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import rankdata

import rankgrowth as rg
from rankgrowth.inference.prediction import forecast as forecast_module
from rankgrowth.inference.prediction import forecast_timeline
from rankgrowth.inference.prediction.forecast_backtest import Backtest, Samples, calibrate
from rankgrowth.inference.prediction.forecast_horizon import Horizon
from rankgrowth.inference.prediction.forecast_model import regress_counts
from rankgrowth.inference.prediction.forecast_timeline import Timeline

MARKUP_LABEL = "_<b>$x^$"


@pytest.fixture(autouse=True)
def _limit_simulations(monkeypatch):
    monkeypatch.setattr(forecast_module, "_MAX_SIMULATION_COUNT", 200)


def create_table(times=None, row_count=600, seed=0):
    """Return edges between 80 nodes, with uniformly chosen endpoints."""
    labels = np.array([MARKUP_LABEL, *(f"n{i}" for i in range(79))])
    sources, targets = np.random.default_rng(seed).choice(labels, (2, row_count))
    times = np.arange(row_count) if times is None else times
    return pd.DataFrame({"source": sources, "target": targets, "time": times})


@pytest.fixture(scope="module")
def forecast():
    return rg.forecast_ranks(create_table(), new_edges=200, rng=1)


@pytest.mark.parametrize("by", ["in_degree", "degree"])
def test_timeline_degrees_equal_past_graph_degrees(by):
    graph = rg.read(create_table(np.arange(600) // 50).query("source != target"))
    timeline = Timeline(graph, by, None)
    for origin in timeline.boundaries[1:-1]:
        past = graph.before(timeline.times[origin])
        expected = past.degrees() if by == "degree" else past.in_degrees()
        assert sorted(timeline.list_nodes(origin)) == sorted(graph.node(past.labels))
        assert timeline.count_gains(0, origin)[graph.node(past.labels)].tolist() == list(expected)


def test_result_is_independent_of_thread_count(monkeypatch):
    serial = rg.forecast_ranks(create_table(), new_edges=200, rng=1)
    monkeypatch.setattr(forecast_timeline, "_MIN_THREADED_NODES", 0)
    monkeypatch.setattr(forecast_timeline, "get_thread_count", lambda: 3)
    threaded = rg.forecast_ranks(create_table(), new_edges=200, rng=1)
    pd.testing.assert_frame_equal(threaded.to_pandas(), serial.to_pandas())
    pd.testing.assert_frame_equal(threaded.backtest, serial.backtest)


def test_regression_recovers_mean_and_shape():
    rng = np.random.default_rng(0)
    predictors = rng.normal(size=(10_000, 2))
    means, shapes = np.exp(1 + predictors @ [0.7, -0.3]), np.exp(0.5 + 0.4 * predictors[:, 0])
    counts = rng.negative_binomial(shapes, shapes / (shapes + means))
    log_means, fitted_shapes = regress_counts(predictors, counts, predictors[:20])
    assert np.exp(log_means) == pytest.approx(means[:20], rel=0.1)
    assert fitted_shapes == pytest.approx(shapes[:20], rel=0.15)


@pytest.mark.parametrize(("until", "new_edges"), [(None, 300), (130, 0)])
def test_scrambling_later_edges_changes_no_forecast(until, new_edges):
    table = create_table(np.arange(1000) // 10, 1000)
    is_later = table.time >= 70
    scrambled = table.mask(is_later, create_table(table.time, 1000, seed=1)).sample(
        frac=1, random_state=0
    )
    graphs = [rg.read(each, two_mode=False) for each in (table, scrambled)]
    origin = graphs[0].before(70).n_arcs
    backtests, results = [], []
    for graph in graphs:
        horizon = Horizon(Timeline(graph, "in_degree", rg.Preferential()), until, new_edges)
        end = int(horizon.timeline.boundaries[-1] if until else origin + new_edges // 2)
        backtests.append(Backtest(horizon, origin, end, 1, int))
        results.append(rg.forecast_ranks(graph.before(70), until=75, rng=1))
    assert not np.array_equal(*(backtest.observed[0] for backtest in backtests))
    np.testing.assert_array_equal(*(backtest.naive_ranks for backtest in backtests))
    np.testing.assert_array_equal(*([s.values for s in each.samples] for each in backtests))
    pd.testing.assert_frame_equal(*(result.to_pandas() for result in results))
    pd.testing.assert_frame_equal(*(result.backtest for result in results))


def test_backtest_scores_do_not_depend_on_edges_after_their_end():
    table = create_table(row_count=1500)
    scrambled = table.assign(time=np.r_[:1300, 1499:1299:-1])
    first, second = (
        rg.forecast_ranks(t, new_edges=300, rng=1).backtest for t in (table, scrambled)
    )
    is_complete = first.edges + first.new_edges <= rg.read(table).before(1300).n_arcs
    assert is_complete.sum() >= 3
    pd.testing.assert_frame_equal(first[is_complete], second[is_complete])
    assert not first.equals(second)


@pytest.mark.parametrize("rule", [rg.Uniform(), rg.Preferential()], ids=str)
def test_intervals_cover_future_ranks_and_degrees(rule):
    graph = rg.grow(1500, rule=rule, rng=2)
    table = rg.forecast_ranks(graph.before(1000), until=1499, rng=1).to_pandas()
    table = table[table.current_rank <= 300]
    degrees = graph.in_degrees()
    ranks = pd.Series(rankdata(-degrees, "min"))[table.index]
    assert 0.85 <= ranks.between(table.rank_low, table.rank_high).mean() <= 0.99
    assert (
        pd.Series(degrees)[table.index].between(table.degree_low, table.degree_high).mean() > 0.85
    )
    assert (
        np.log(table["rank"] / ranks).abs().mean() < np.log(table.current_rank / ranks).abs().mean()
    )


def test_new_nodes_take_ranks():
    graph = rg.grow(600, rank_by="youth", alpha=1.2, rng=1)
    table = rg.forecast_ranks(graph, until=1199, rng=1).to_pandas()
    table = table[table.current_rank.between(20, 100)]
    assert (table["rank"] / table.current_rank).median() == pytest.approx(2, rel=0.25)


def test_rule_with_attribute_reduces_error():
    rule, quality = rg.Logit({"value(q)": 1.5}), np.random.default_rng(0).normal(size=400)
    graph = rg.grow(400, m=2, rule=rule, attributes={"q": quality}, rng=1)
    plain, informed = (rg.forecast_ranks(graph, 1000, rule=r, rng=1) for r in (None, rule))
    assert informed.backtest.error.mean() < 0.95 * plain.backtest.error.mean()


def test_calibration_widens_narrow_samples_to_nominal_coverage():
    @dataclass
    class Outcome:
        samples: list
        observed: list

    rng = np.random.default_rng(0)
    narrow = Samples(np.sort(rng.lognormal(7, 0.1, (500, 400))).astype(int), 10**6)
    observed = rng.lognormal(7, 0.2, 500)
    (calibrated,) = calibrate([narrow], [Outcome([narrow], [observed])])
    assert calibrated.width == pytest.approx(2, rel=0.12)
    assert 0.9 <= calibrated.compute_coverage(observed) < 0.93
    high = calibrated.get_quantiles(0.9, 0)[2]
    assert calibrated.compute_cdf(high, 0) == pytest.approx(0.95, abs=0.01)


def test_volume_uncertainty_follows_irregularity_of_history():
    gaps = np.random.default_rng(0).lognormal(0, 1, 20).repeat(100)
    spreads = []
    for times in np.arange(2000.0), gaps.cumsum() / gaps.mean():
        graph = rg.Graph([(i + 1, i // 2) for i in range(2000)], 2001, times=times)
        horizon = Horizon(Timeline(graph, "in_degree", None), times[-1] + 400, 0)
        spreads.append(np.quantile(horizon.draw_volumes(2000, 400, 1, 500), [0.05, 0.95]))
    assert spreads[0] == pytest.approx([400, 400])
    assert spreads[1][1] > 2 * spreads[1][0]


def test_date_on_unix_times_equals_date_on_dates():
    seconds = 1_600_000_000 + 3600 * np.arange(600)
    tables = create_table(seconds), create_table(seconds.astype("datetime64[s]"))
    first, second = (rg.forecast_ranks(table, "2020-10-15", rng=1) for table in tables)
    assert first.horizon == "at time 2020-10-15"
    pd.testing.assert_frame_equal(first.to_pandas(), second.to_pandas())


def test_sources_of_two_mode_graph_gain_no_in_degree():
    table = create_table().assign(source=lambda rows: "user " + rows.source)
    result = rg.forecast_ranks(
        table, new_edges=200, two_mode=True, directed=True, rng=1
    ).to_pandas()
    is_source = result.index.str.startswith("user ")
    assert (result.degree_high[is_source] == 0).all()
    assert (result.degree_high > result.current_degree)[~is_source].all()


def test_undirected_graph_with_years_and_missing_times_uses_full_degrees():
    years = np.where(np.arange(600) % 20, 2000 + np.arange(600) // 100, np.nan)
    graph = rg.read(create_table(years), directed=False)
    result = rg.forecast_ranks(graph, until="2006", rng=1).to_pandas().loc[graph.labels]
    assert result.current_degree.tolist() == graph.degrees().tolist()
    assert result.current_rank.tolist() == graph.rank(graph.labels).tolist()
    gains = result.degree - result.current_degree
    assert gains.sum() == pytest.approx(2 * (graph.times() == 2005).sum(), rel=0.35)


@pytest.mark.parametrize(("name", "too_far"), [("new_edges", 10**9), ("until", "2300-01-01")])
def test_error_names_longest_supported_horizon(name, too_far):
    table = create_table(pd.date_range("2020-01-01", periods=250, unit="ns"), 250)
    with pytest.raises(ValueError, match="too short") as error:
        rg.forecast_ranks(table, **{name: too_far})
    text = re.search(rf"{name}=(\S+)$", str(error.value))[1]
    longest = int(text) if name == "new_edges" else pd.Timestamp(text)
    assert len(rg.forecast_ranks(table, **{name: longest}, rng=1).backtest) >= 2
    with pytest.raises(ValueError, match="too short"):
        rg.forecast_ranks(
            table, **{name: longest + (1 if name == "new_edges" else pd.Timedelta(days=1))}
        )


@pytest.mark.parametrize(
    ("times", "keywords", "message"),
    [
        (None, {}, "exactly one of until and new_edges"),
        (None, {"until": 700, "new_edges": 5}, "exactly one of until and new_edges"),
        (None, {"new_edges": 0}, "new_edges must be an integer"),
        (None, {"until": 100}, "until must be after the last edge's time"),
        (None, {"until": "2030-01-01"}, "the graph's times are numbers"),
        (None, {"until": 700, "by": "age"}, "by must be one of"),
        (None, {"until": 700, "rule": "age"}, "rule must be a rule"),
        (None, {"until": 700, "time": False}, "has no times"),
        (np.arange(600) // 200, {"until": 3}, "it supports none"),
    ],
)
def test_invalid_arguments_raise_value_error(times, keywords, message):
    with pytest.raises(ValueError, match=message):
        rg.forecast_ranks(create_table(times), **keywords)


def test_methods_agree_with_table(forecast):
    table = forecast.to_pandas(level=0.8, k=20)
    low, high = forecast.interval(table.index, level=0.8)
    assert table["rank"].is_monotonic_increasing
    assert [list(low), list(high)] == [list(table.rank_low), list(table.rank_high)]
    row = table.loc["n3"]
    assert (forecast.rank("n3"), forecast.interval("n3", 0.8)) == (
        row["rank"],
        (row.rank_low, row.rank_high),
    )
    assert forecast.top_probability("n3", k=20) == row.top_probability
    assert (table.top_probability[table["rank"] <= 20] >= 0.5).all()
    assert (table.top_probability[table.rank_low > 20] <= 0.1).all()
    assert (table.degree_low >= table.current_degree).all()


def test_fan_chart_runs_from_current_rank_to_forecast(forecast):
    axes = forecast.plot(Figure().subplots(), labels=MARKUP_LABEL)
    axes.figure.draw_without_rendering()
    past, future = (line.get_ydata() for line in axes.lines)
    row = forecast.to_pandas().loc[MARKUP_LABEL]
    assert (past[-1], future[0], future[-1]) == (row.current_rank, row.current_rank, row["rank"])


def test_report_and_notebook_view_escape_labels(tmp_path):
    table = create_table()
    table.loc[::5, "target"] = MARKUP_LABEL
    result = rg.forecast_ranks(table, new_edges=200, rng=1)
    result.report(tmp_path / "page.html", name="<i>")
    for page in (tmp_path / "page.html").read_text("utf-8"), result._repr_html_():
        assert "_&lt;b&gt;$x^$" in page
        assert MARKUP_LABEL not in page
        assert "<i>" not in page
    with pytest.raises(FileExistsError):
        result.report(tmp_path / "page.html")
    with pytest.raises(ValueError, match=r"\.html"):
        result.report(tmp_path / "page.pdf")
