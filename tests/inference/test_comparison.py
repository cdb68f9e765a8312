"""`compare` and its statistics, against igraph and SciPy."""

import math
import pickle

import igraph
import numpy as np
import pytest
from scipy.stats import spearmanr

import rankgrowth as rg
from rankgrowth.plots.figures import create_subplots


def test_statistics_match_igraph_and_scipy():
    closure_edges = rg.grow(1500, rule=rg.Mixture({rg.ByRank(): 1, rg.Closure(): 1}), rng=1).edges()
    directed_edges = np.concatenate([closure_edges, closure_edges[:500, ::-1]])
    graph = rg.Graph(directed_edges, 1502, births=np.arange(1502) // 3)
    directed = igraph.Graph(1502, directed_edges.tolist(), directed=True)
    reference, in_degrees = directed.as_undirected(), np.array(directed.indegree())
    assert rg.compare(graph)["graph"].to_dict() == pytest.approx(
        {
            "nodes": 1502,
            "edges": reference.ecount(),
            "mean degree": np.mean(reference.degree()),
            "max in-degree": in_degrees.max(),
            "tail exponent": rg.fit_exponent(in_degrees).gamma,
            "tail k_min": rg.fit_exponent(in_degrees).k_min,
            "top 1% share": sum(sorted(in_degrees)[-16:]) / len(directed_edges),
            "reciprocity": directed.reciprocity(),
            "clustering": reference.transitivity_avglocal_undirected(),
            "transitivity": reference.transitivity_undirected(),
            "assortativity": reference.assortativity_degree(),
            "rank against age": spearmanr(in_degrees, -graph.births()).statistic,
        }
    )


@pytest.mark.parametrize("order", [1, -1])
def test_undirected_graph_switches_all_columns_to_degree(order):
    edges, arrival_times = rg.grow(2000, rng=1).edges(), np.arange(2000)
    directed_edges = np.concatenate([edges, edges[:500, ::-1]])
    directed = rg.Graph(directed_edges, 2000, births=arrival_times)
    undirected = rg.Graph(edges, 2000, births=arrival_times, metadata={"directed": False})
    table, degrees = rg.compare(*[directed, undirected][::order]), np.bincount(edges.ravel())
    expected = {
        "max degree": degrees.max(),
        "tail exponent": rg.fit_exponent(degrees).gamma,
        "top 1% share": sum(sorted(degrees)[-20:]) / degrees.sum(),
        "rank against age": spearmanr(degrees, -arrival_times).statistic,
    }
    assert table["graph"][list(expected)].to_dict() == pytest.approx(expected)
    assert table["graph"].drop("reciprocity").equals(table["graph 2"].drop("reciprocity"))
    axes = table.plot(create_subplots()[1][0])
    assert "in-degree" not in axes.get_xlabel()
    np.testing.assert_array_equal(*(line.get_xydata() for line in axes.lines))


def test_undefined_statistic_is_nan():
    table = rg.compare(rg.Graph([], 0), rg.Graph([(0, 1), (1, 2), (2, 0)], 3))
    assert table["graph"].dropna().to_dict() == {"nodes": 0, "edges": 0, "max in-degree": 0}
    assert table.loc["clustering", "graph 2"] == 1
    assert math.isnan(table.loc["assortativity", "graph 2"])


def test_comparison_renders_text_html_and_plot():
    table = rg.compare(rg.grow(2000, rng=1), rg.grow(20, rng=2), names=["_a $", "<b>"])
    assert "2,000" in repr(table)
    assert "<th>&lt;b&gt;</th>" in table._repr_html_()
    assert "<tr><th>nodes</th><td>2,000</td><td>20</td></tr>" in table._repr_html_()
    figure, (axes,) = create_subplots()
    assert len(pickle.loads(pickle.dumps(table)).plot(axes).get_legend().texts) == 2
    figure.draw_without_rendering()


def test_names_length_mismatch_raises_value_error():
    with pytest.raises(ValueError, match="one for each graph"):
        rg.compare(rg.grow(9), names=["a", "b"])
