"""A graph in memory: its constructor, times, node table and plot."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import rankgrowth as rg
from rankgrowth.graphstore.attributes import as_attribute, as_list
from rankgrowth.graphstore.graph import extend_graph
from rankgrowth.graphstore.graph_builder import build_from_numbers
from rankgrowth.graphstore.node_table_join import join_node_columns

EDGES = [[1, 0], [2, 0], [2, 1]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"arcs": [[1, 0], [7, 0]]}, "from 0 to 2, got 7"),
        ({"arcs": [[1, -1]]}, "got -1"),
        ({"arcs": [[2**32 + 1, 0]]}, "from 0 to 2"),
        ({"arcs": [[0.5, 1]]}, "pairs of node numbers"),
        ({"arcs": [[0, 1, 2], [1, 2, 0]]}, "pairs of node numbers"),
        ({"arcs": [[1, 1]]}, "self-loops or duplicate edges"),
        ({"arcs": [[1, 0], [0, 2], [1, 0]]}, "self-loops or duplicate edges"),
        ({"labels": "ab"}, "each of the 3 nodes, got 2"),
        ({"labels": [1, "1", 2]}, "same label"),
        ({"times": [1]}, "each of the 3 edges"),
        ({"times": [1, 2, np.inf]}, "finite"),
        ({"times": ["2020-01-01", "01/02/2020", None]}, "'01/02/2020'"),
        ({"times": [1, 2, 3], "births": ["2020-01-01"] * 3}, "both be dates or both numbers"),
        ({"attributes": {"age": [1]}}, "'age' must have a value"),
        ({"attributes": [1, 2, 3]}, "attributes must be a dict"),
        ({"metadata": 5}, "metadata must be a dict"),
        ({"scores": [1]}, "scores must"),
    ],
)
def test_constructor_rejects_invalid_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        rg.Graph(**{"arcs": EDGES, "n_nodes": 3, **arguments})


def test_arrays_are_read_only_copies_after_pickling():
    edges, values = np.array(EDGES, np.int32), np.array([4, 5, 6])
    graph = rg.Graph(edges, 3, labels=values, times=values, births=values, attributes={"a": values})
    graph.neighbours(4)
    edges[:] = values[:] = 99
    for g in graph, pickle.loads(pickle.dumps(graph)):
        for array in (
            g.edges(),
            g.get_adjacent_pairs(),
            g.labels,
            g.explicit_times,
            g.attributes["a"],
        ):
            assert array.max() < 99
            assert not array.flags.writeable


@pytest.mark.parametrize("sort", [False, True])
@pytest.mark.parametrize("dtype", ["int64", "float64", "datetime64[us]"])
def test_duplicate_edge_keeps_earliest_time(sort, dtype):
    rng = np.random.default_rng(1)
    rows, times = rng.integers(0, 12, (300, 2)), rng.integers(-50, 50, 300).astype(dtype)
    rows = rows[np.argsort(rows[:, 0])] if sort else rows
    if dtype != "int64":
        times[rng.random(300) < 0.4] = None
    times_by_edge = {}
    for edge, time in zip(map(tuple, rows.tolist()), as_list(times), strict=True):
        if edge[0] != edge[1]:
            times_by_edge.setdefault(edge, []).extend([] if time is None else [time])
    graph = build_from_numbers(rows, 13, times=times)
    assert list(map(tuple, graph.edges().tolist())) == list(times_by_edge)
    assert as_list(graph.times()) == [min(known, default=None) for known in times_by_edge.values()]
    assert graph.times().dtype == dtype
    assert as_list(graph.births()) == [
        min(
            (t for edge, known in times_by_edge.items() if node in edge for t in known),
            default=None,
        )
        for node in range(13)
    ]


def test_untimed_edge_inherits_source_birth():
    graph = rg.Graph([*EDGES, [0, 2]], 4, times=[None, 7, None, None], births=[None, 5, None, 1])
    assert as_list(graph.times()) == [5, 7, None, None]
    assert as_list(graph.births()) == [5, 5, 7, 1]


def test_before_returns_strictly_earlier_subgraph():
    graph = rg.Graph(
        [[0, 1], [3, 1], [1, 3], [4, 0]],
        5,
        labels="abcde",
        times=["2020-03-01", "2020-01-01", "2020-02-01", None],
        births=[None, "2021-01-01", "2019-01-01", None, None],
        attributes={"age": [1, 2, 3, 4, 5]},
    )
    utc_plus_two = datetime.timezone(datetime.timedelta(hours=2))
    for time in (
        "2020-02-01",
        datetime.date(2020, 2, 1),
        datetime.datetime(2020, 2, 1, 2, tzinfo=utc_plus_two),
        pd.Timestamp("2020-02-01T02:00+02:00"),
        np.datetime64("2020-02"),
    ):
        snapshot = graph.before(time)
        assert snapshot.labels[snapshot.edges()].tolist() == [["d", "b"]]
        assert snapshot.nodes()["age"].to_dict() == {"b": 2, "c": 3, "d": 4}
    assert graph.before("1900-01-01").n_nodes == 0
    with pytest.raises(ValueError, match="times are dates"):
        graph.before(2020)
    with pytest.raises(ValueError, match="no times"):
        rg.Graph(EDGES, 3).before(1)


def test_grown_graph_times_equal_source_numbers():
    graph = rg.grow(50, rng=1)
    assert (graph.explicit_times, graph.explicit_births) == (None, None)
    assert np.array_equal(graph.times(), graph.edges()[:, 0])
    assert graph.births().tolist() == list(range(50))
    snapshot, small = graph.before(20), rg.grow(20, rng=1)
    assert (snapshot.edges().tolist(), snapshot.metadata) == (
        small.edges().tolist(),
        small.metadata,
    )


@pytest.mark.parametrize(
    ("times", "expected_times"),
    [
        (None, [3, 4]),
        ([7, 9, 8], [10, 11]),
        ([2**60] * 3, [2**60 + 512, 2**60 + 1024]),
        (["2020-01-01"] * 3, [datetime.datetime(2020, 1, 1, 0, 0, second) for second in (1, 2)]),
    ],
)
def test_extend_graph_assigns_births_after_initial_times(times, expected_times):
    graph = rg.Graph(EDGES, 3, labels=["a", "4", "b"], times=times, attributes={"x": [1, 2, 3]})
    for node in 3, 4:
        graph = extend_graph(
            graph, [*graph.edges(), [node, 0]], node + 1, metadata={"model": "rank"}
        )
    assert as_list(graph.times())[3:] == as_list(graph.births())[3:] == expected_times
    assert graph.labels.tolist() == ["a", "4", "b", "5", "6"]
    assert as_list(graph.attributes["x"]) == [1, 2, 3, None, None]
    assert graph.before(expected_times[0]).edges().tolist() == EDGES


def test_node_table_has_expected_columns():
    graph = rg.Graph(EDGES[:2], 3, labels="abc", times=[3, 4], attributes={"rank": "xyz"})
    assert graph.nodes().reset_index().to_dict("list") == {
        "label": ["a", "b", "c"],
        "birth": [3, 3, 4],
        "degree": [2, 1, 1],
        "in_degree": [2, 0, 0],
        "rank": [1, 2, 2],
        "rank_": ["x", "y", "z"],
    }


@pytest.mark.parametrize(
    ("raw_values", "dtype_kind", "expected"),
    [
        ([1, np.int8(2)], "i", [1, 2]),
        (pd.Series([2**62 + 1, None], dtype="Int64"), "O", [2**62 + 1, None]),
        ([1, 0.5, None], "f", [1, 0.5, None]),
        (pd.Series(["a", None], dtype="category"), "O", ["a", None]),
        ([1, "a", (0.5, 1)], "O", ["1", "a", "[0.5, 1]"]),
        ([2**70, 1], "O", [str(2**70), "1"]),
        ([2**62 + 1, 0.5], "O", [str(2**62 + 1), "0.5"]),
        ([datetime.date(1500, 1, 1), pd.NaT], "M", [datetime.datetime(1500, 1, 1), None]),
    ],
)
def test_as_attribute_converts_to_single_dtype(raw_values, dtype_kind, expected):
    values = as_attribute(raw_values)
    assert (values.dtype.kind, as_list(values)) == (dtype_kind, expected)


def test_join_node_columns_matches_rows_by_label():
    graph = rg.Graph(EDGES, 3, labels=[10, 20, 30])
    rows = np.array(["30", "15", "30", "10"], object), {"x": ["a", "b", None, "c"]}, [9, 1, 8, 2]
    joined = join_node_columns(graph, *rows)
    assert (as_list(joined.attributes["x"]), as_list(joined.times())) == (
        ["c", None, "a"],
        [None, 8, 8],
    )
    assert joined.metadata == {"node_rows_unmatched": 1}
    extended = join_node_columns(graph, *rows, add_missing=True)
    assert extended.nodes()["birth"].to_dict() == {10: 2, 15: 1, 20: 8, 30: 8}
    assert extended.labels[extended.edges()].tolist() == graph.labels[EDGES].tolist()
    with pytest.raises(ValueError, match="'10' more than one 'x'"):
        join_node_columns(graph, np.array([10, 10]), {"x": [1, 2]})
    with pytest.raises(ValueError, match="names none of the graph's"):
        join_node_columns(graph, np.array([1]), {"x": [1]})


def test_plot_reuses_axes_argument():
    axes = Figure().subplots()
    assert rg.Graph(EDGES[:2], 4).plot(axes) is rg.Graph(EDGES, 3).plot(axes, label="ring") is axes
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[1, 0.75], [2, 0.25]], [[2, 1]]]
