"""Round trips preserve times and attributes in each format and library that supports them."""

import datetime

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import rankgrowth as rg
from rankgrowth.graphstore.attributes import as_list
from rankgrowth.graphstore.graph import extend_graph

EDGES = [[0, 1], [1, 0], [2, 0], [3, 1]]
ATTRIBUTES = {
    "group": ["a & <b>", "", None, "007", ' two\nlines "x" '],
    "count": [1, 2, 3, 4, 2**62 + 1],
    "id": [2**62 + 1, None, 3, 4, 5],
    "height": [0.1, np.nan, np.inf, -1e300, 2.0],
    "ok": [True, False, True, True, False],
    "maybe": [True, None, False, None, True],
    "joined": np.array(["1492-10-12", "NaT", "2020-01-01T10:11:12.5", "2021", "2022"], "M8[us]"),
    # These names collide with those that rankgrowth or igraph exports.
    "birth": [1950, 1960, 1970, 1980, 1990],
    "name": ["v", "w", "x", "y", "z"],
    "label": ["p", "q", "r", "s", "t"],
}
TIME_CASES = {
    "integers": ([5, 2**60 + 1, 7, 1], None),
    "some missing": ([1.5, None, None, 4], [None, 9, None, None, 0.25]),
    "dates": (["2020-01-02", "2020-01-01T10:00:00.25", None, "1969-07-20"], None),
    "nanoseconds": (np.array([1, 2, 3, 4], "M8[ns]"), None),
    "births only": (None, ["2001-01-01", None, "2003-01-01", "2004-01-01", "2005-01-01"]),
    "none": (None, None),
}


@pytest.fixture(params=["parquet", "graphml", "networkx", "igraph"])
def round_trip(request, tmp_path):
    def export_and_read(graph):
        if request.param in ("networkx", "igraph"):
            return rg.read(getattr(graph, f"to_{request.param}")())
        rg.write(graph, path := tmp_path / f"a.{request.param}")
        return rg.read(path)

    export_and_read.name = request.param
    return export_and_read


def to_typed_values(values):
    return None if values is None else [(value, type(value)) for value in as_list(values)]


def assert_graphs_equal(copy, graph):
    assert copy.labels.tolist() == graph.labels.tolist()
    assert copy.edges().tolist() == graph.edges().tolist()
    assert to_typed_values(copy.times()) == to_typed_values(graph.times())
    assert to_typed_values(copy.births()) == to_typed_values(graph.births())


@pytest.mark.parametrize("case", TIME_CASES)
def test_round_trip_preserves_times(round_trip, case):
    times, births = TIME_CASES[case]
    graph = rg.Graph(EDGES, 5, labels=[10, 11, 12, 13, 20], times=times, births=births)
    assert_graphs_equal(round_trip(graph), graph)


def test_round_trip_preserves_attribute_values_and_types(round_trip):
    labels = ["n0", "n1", "n2", "n3", "n4"]  # as igraph's ids, which a name would replace
    graph = rg.Graph(EDGES, 5, labels=labels, births=[1, 2, 3, 4, 5], attributes=ATTRIBUTES)
    copy = round_trip(graph)
    assert_graphs_equal(copy, graph)
    renamed = {"name": "name_"} if round_trip.name == "igraph" else {}
    expected = {
        renamed.get(k, k): to_typed_values(values) for k, values in graph.attributes.items()
    }
    assert {name: to_typed_values(values) for name, values in copy.attributes.items()} == expected


def test_round_trip_preserves_grown_graph_times(round_trip):
    graph = rg.grow(30, rng=1)
    assert_graphs_equal(round_trip(graph), graph)


def test_round_trip_preserves_extended_graph_times(round_trip):
    initial = rg.Graph(EDGES, 5, labels="abcde", times=[5, 6, 7, 8])
    graph = extend_graph(initial, np.array([*EDGES, [5, 0], [6, 5]]), 7, metadata={"model": "rank"})
    assert graph.times().tolist() == [5, 6, 7, 8, 9, 10]
    assert_graphs_equal(round_trip(graph), graph)


def test_exports_contain_times_and_attributes(tmp_path):
    dates = ["2020-01-02", "2020-01-01", None, "2020-01-04"]
    graph = rg.Graph(EDGES, 4, labels="abcd", times=dates, attributes={"age": [7, 8, None, 9]})
    first = datetime.datetime(2020, 1, 1)
    assert graph.to_networkx().edges["b", "a"] == {"time": first}
    assert graph.to_networkx(directed=False).edges["a", "b"] == {"time": first}
    assert dict(graph.to_networkx().nodes(data="age")) == {"a": 7, "b": 8, "c": None, "d": 9}
    assert graph.to_igraph(directed=False).es["time"][:2] == [first, None]
    table = graph.to_pandas()
    assert table.loc[1].tolist() == ["b", "a", first, 8, 7]
    assert list(table) == ["source", "target", "time", "source_age", "target_age"]
    rg.write(graph, tmp_path / "a.parquet")
    assert pd.read_parquet(tmp_path / "a.parquet")["time"].equals(table["time"])
    rg.write(graph, tmp_path / "a.graphml")
    networkx_graph = nx.read_graphml(tmp_path / "a.graphml")
    assert (networkx_graph.nodes["d"], networkx_graph.edges["b", "a"]) == (
        {"age": 9},
        {"time": first.isoformat()},
    )
    assert igraph.Graph.Read_GraphML(str(tmp_path / "a.graphml")).vs["age"][:2] == [7, 8]


WRITERS = {
    "a.graphml": nx.write_graphml,
    "a.gml": nx.write_gml,
    "a.gexf": nx.write_gexf,
    "a.json": lambda network, path: pd.Series(nx.node_link_data(network, edges="links")).to_json(
        path
    ),
}


@pytest.mark.parametrize("name", [*WRITERS, "networkx", "igraph"])
def test_read_parses_times_and_attributes_of_networkx_output(tmp_path, name):
    network = nx.MultiDiGraph()
    network.add_node("ann", age=30, town="Zürich")
    network.add_node("bob", height=1.5)
    network.add_edge("ann", "bob", Date="2020-03-01", sent="01/02/2020")
    network.add_edge("ann", "bob", Date="2020-02-01", sent="03/02/2020")
    network.add_edge("bob", "cy")
    source = {"networkx": network, "igraph": igraph.Graph.from_networkx(network)}.get(name)
    if source is None:
        WRITERS[name](network, source := tmp_path / name)
    graph = rg.read(source)
    assert graph.labels.tolist() == ["ann", "bob", "cy"]
    assert {name: as_list(values) for name, values in graph.attributes.items()} == {
        "age": [30, None, None],
        "town": ["Zürich", None, None],
        "height": [None, 1.5, None],
    }
    assert as_list(graph.times()) == [datetime.datetime(2020, 2, 1), None]
    assert rg.read(source, time=False).times() is None
    assert rg.read(source, time="sent", date_order="mdy").times()[0] == np.datetime64("2020-01-02")
    with pytest.raises(ValueError, match="date_order"):
        rg.read(source, time="sent")
    with pytest.raises(ValueError, match=r"no attribute 'when'; they have .*'sent'"):
        rg.read(source, time="when")
