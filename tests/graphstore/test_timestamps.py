"""Extreme times, and edges that precede the births of their endpoints."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import rankgrowth as rg
from rankgrowth.graphstore.summary import summarize_graph
from rankgrowth.plots.inference import draw_over_time


def grow_from_time(last_time):
    initial = rg.Graph([(1, 0), (2, 0)], 3, times=[1, last_time])
    return rg.grow(50, m=1, initial=initial, rng=1)


@pytest.mark.parametrize("last_time", [1e33, 1e300, 2**62])
def test_births_increase_after_large_initial_time(last_time):
    births = grow_from_time(last_time).births()
    assert births[2] == last_time
    assert (np.diff(births[2:]) > 0).all()


def test_birth_overflow_raises_value_error():
    with pytest.raises(ValueError, match="overflow after the time"):
        grow_from_time(np.finfo(float).max).births()


@pytest.mark.parametrize(
    ("times", "label", "expected"),
    [
        (np.array(["2020-01-01", "9999-12-31"], "M8[us]"), "year", [2020, 10_000]),
        (np.array(["0001-01-01", "2020-01-01"], "M8[us]"), "year", [1, 2020]),
        (np.array([1, 1.7e308]), "time / 1.7e+308", [0, 1]),
    ],
)
def test_time_axis_shows_extreme_times(times, label, expected):
    figure = Figure()
    draw_over_time(axes := figure.subplots(), times, {"uniform": np.zeros(2)}, times[1])
    figure.savefig(io.BytesIO(), format="svg")
    assert axes.get_xlabel() == label
    assert axes.lines[0].get_xdata() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("directed", "expected"), [(True, 1), (False, 2)])
def test_edges_before_node_arrival_are_counted_and_kept(directed, expected):
    edges, metadata = [(0, 1), (2, 0), (3, 0)], {"directed": directed}
    graph = rg.Graph(edges, 4, times=[2, 3, 7], births=[1, 5, 6, 7], metadata=metadata)
    assert summarize_graph(graph, graph.degree_histogram())["arcs_to_unborn_nodes"] == expected
    snapshot = graph.before(3)
    assert (snapshot.edges().tolist(), snapshot.births().tolist()) == ([[0, 1]], [1, 5])
