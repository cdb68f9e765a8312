import networkx as nx
import numpy as np
import pytest
from fake_api import ADJACENCY, GRAPH, PLAN, FakeApi, summarize_estimate

import rankgrowth as rg
from rankgrowth.plots.figures import create_subplots


@pytest.fixture(scope="module")
def complete_crawl():
    """A graph with attributes, and a crawl of all of it."""
    graph = rg.grow(300, rng=2)
    heights = np.random.default_rng(1).normal(size=300).round(1)
    graph = rg.Graph(
        graph.edges(),
        300,
        labels=[f"n{node}" for node in range(300)],
        attributes={"<height>": heights, "town": ["x"] * 300},
    )
    return graph, rg.estimate(graph, rng=1)


def test_complete_crawl_ranks_node_values_exactly(complete_crawl):
    graph, result = complete_crawl
    heights = graph.attributes["<height>"]
    by_label = dict(zip(graph.labels, heights, strict=True))
    for value, values in [
        ("degree", graph.degrees()),
        ("in_degree", graph.in_degrees()),
        ("<height>", heights),
        (by_label.get, heights),
        (by_label, heights),
    ]:
        ranking, table = result.of(value), result.of(value).to_pandas()
        assert ranking.mean == pytest.approx(values.mean())
        assert table.iloc[:, 0].tolist() == sorted(set(values))
        truth = [1 + (values > x).sum() for x in sorted(set(values))]
        assert table["rank"].tolist() == table["low"].tolist() == table["high"].tolist() == truth
        descending = np.sort(values)[::-1]
        assert (
            ranking.value_at([1e-9, 0.01, 0.1, 1]).tolist() == descending[[0, 2, 29, -1]].tolist()
        )
    assert result.degree_at(top=0.1) == np.sort(graph.degrees())[-30]
    assert "<height>" not in result.of("<height>")._repr_html_()


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda result: result.of("hieght"), "'in_degree', '<height>'"),
        (lambda result: result.of("town"), "must be a number, got 'x' for node 'n"),
        (lambda result: result.of(lambda _: None), "not missing for every queried node"),
        (lambda result: result.of(3), "name, or a function"),
        (lambda result: result.degree_at(top=10), "top must"),
        (lambda result: result.of("in_degree").rank("ten"), "must be numbers"),
    ],
)
def test_invalid_result_argument_raises_value_error(complete_crawl, operation, message):
    with pytest.raises(ValueError, match=message):
        operation(complete_crawl[1])


def test_answer_values_match_graph_values():
    followers = GRAPH.in_degrees()
    result = rg.estimate(
        lambda k: rg.Answer(ADJACENCY[k], values={"followers": followers[k]}), **PLAN
    )
    ranking, expected = result.of("followers"), rg.estimate(GRAPH, **PLAN).of("in_degree")
    assert ranking.interval(20) == expected.interval(20)
    low, high = ranking.interval(20, 0.99)
    assert low <= 1 + (followers > 20).sum() <= high
    low, high = ranking.mean_interval(0.99)
    assert low < followers.mean() < high


def test_precision_stops_at_first_sufficient_checkpoint():
    api = FakeApi()
    result = rg.estimate(api, start=7, precision=0.25, rng=3)
    low, high = result.size_interval()
    assert 0.75 * result.size <= low < high <= 1.25 * result.size
    assert result.caution is None
    assert len(api.queried) == result.queries < 2500
    assert summarize_estimate(rg.estimate(result.crawl)) == summarize_estimate(result)
    assert summarize_estimate(
        rg.estimate(GRAPH, **PLAN | {"queries": result.queries})
    ) == summarize_estimate(result)
    short = rg.estimate(result.crawl, queries=int(result.queries / 1.5), precision=0.25)
    assert "not 0.25" in short.caution


def test_multiple_starts_and_random_node_extend_scope():
    graph = rg.read(nx.disjoint_union_all(map(nx.cycle_graph, [10, 20, 70])))
    both = rg.estimate(graph, start=[0, 15, 0])
    assert (both.size, both.exact, both.scope) == (30, True, "the components of nodes 0, 15")
    assert "the source has 100 nodes" in both.caution
    assert rg.estimate(graph, start=np.array([15, 50])).caution is None
    full_graph = rg.estimate(graph, start=0, random_node=True, rng=1)
    assert (full_graph.size, full_graph.scope) == (100, "the whole graph")


def test_known_size_is_exact_and_enables_uniform_method():
    assert rg.estimate(FakeApi(), size=5000, **PLAN).size_interval() == pytest.approx((5000, 5000))
    rng = np.random.default_rng(1)
    result = rg.estimate(
        FakeApi(), size=5000, random_node=lambda: rng.integers(5000), fraction=0.1, method="uniform"
    )
    assert (result.queries, round(result.size)) == (500, 5000)


def test_small_sample_warns_despite_known_size():
    result = rg.estimate(FakeApi(), size=5000, **PLAN | {"queries": 8})
    assert "only deterministic bounds" in result.caution


def test_plot_draws_on_supplied_axes(complete_crawl):
    _, (axes, other) = create_subplots(2)
    for queries in 100, 400:
        rg.estimate(GRAPH, queries=queries, rng=1).plot(axes)
    assert len({line.get_color() for line in axes.lines}) == 2
    heights = complete_crawl[1].of("<height>")
    (line,) = heights.plot(ax=other).lines
    assert (other.get_xscale(), line.get_xdata().min() < 0) == ("linear", True)
    assert line.get_ydata().tolist() == heights.rank(line.get_xdata()).tolist()
