"""Time columns and node tables."""

import csv

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from paths import SHARED_DATA
from table_layouts import get_labelled_edges, make_file_reader

import rankgrowth as rg
from rankgrowth.graphstore.attributes import as_list
from rankgrowth.graphstore.files import delimited

EDGES = "source,target\nann,bob\nbob,cy\n"


@pytest.fixture
def read_file(tmp_path):
    return make_file_reader(tmp_path)


@pytest.fixture
def read_with_nodes(read_file, tmp_path):
    def read_with_nodes(nodes, edges=EDGES, **options):
        (tmp_path / "nodes.csv").write_text(nodes, "utf-8")
        return read_file(edges, nodes=tmp_path / "nodes.csv", **options)

    return read_with_nodes


def format_values(times):
    return (
        None if times is None else [str(time).removesuffix(" 00:00:00") for time in as_list(times)]
    )


@pytest.mark.parametrize(
    ("text", "options", "times"),
    [
        ("1 2 30\n2 3 10\n1 2 20\n", {"time": 2}, ["20", "10"]),
        ("1 2 30\n2 3\n", {"time": 2}, ["30.0", "None"]),
        ("30 1 2\n10 2 3\n", {"time": 0}, ["30", "10"]),
        ("1 2 30\n2 3 10\n", {}, None),
        ("p,q,Sent\n1,2,0.5\n2,3,\n", {"time": "sent"}, ["0.5", "None"]),
        ("DATE;from;to\n13.1.2020;a;b\n1.2.2020;b;c\n", {}, ["2020-01-13", "2020-02-01"]),
        ("from,to,date\na,b,1/2/2020\n", {"date_order": "mdy"}, ["2020-01-02"]),
        ("from,to,date\na,b,1/2/2020\n", {"time": False}, None),
        ("from,to,date,time\na,b,2020-01-02,9:30\n", {}, ["2020-01-02 09:30:00"]),
        ("from,to,year,date\na,b,2020,2020-01-02\n", {}, ["2020-01-02"]),
        ("1 2 2020-01-02 09:30:00\n", {"time": 2}, ["2020-01-02 09:30:00"]),
        ("from,to,time\na,b,morning\n", {}, None),
        ("% asym positive\n1 2 1 7\n2 3 1 0\n", {}, ["7", "0"]),
        ("% sym unweighted\n1 2 1 1000000000\n2 3 1 0\n", {}, ["1000000000.0", "None"]),
        ("% asym positive\n1 2 1 7\n", {"time": False}, None),
    ],
)
def test_time_column_parses_to_expected_times(read_file, text, options, times):
    assert format_values(read_file(text, **options).times()) == times


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("from,to,date\na,b,1/1/2020\nb,c,1/2/2020\n", {}, "line 3: '1/2/2020' .* --date-order"),
        ("from,to,date\na,b,2020-01-02\nb,c,soon\n", {}, "line 3: 'soon' .* --no-time"),
        ("from,to\na,b\n", {"time": "sent"}, "no column 'sent'"),
        ("1 2\n", {"time": 2}, "only 2 columns"),
        ("1 2\n", {"time": True}, "name or position"),
    ],
)
def test_ambiguous_or_invalid_time_column_raises_value_error(read_file, text, options, message):
    with pytest.raises(ValueError, match=message):
        read_file(text, **options)


@pytest.mark.parametrize("dtype", [np.int64, np.float64, "datetime64[s]"])
def test_duplicate_edge_keeps_earliest_time(read_file, monkeypatch, dtype):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    rng = np.random.default_rng(1)
    rows, times = (
        rng.integers(0, 20, (1000, 2)).tolist(),
        rng.integers(0, 10**9, 1000).astype(dtype),
    )
    earliest = {}
    for (source, target), time in zip(rows, times, strict=True):
        if source != target:
            earliest[source, target] = min(time, earliest.get((source, target), time))
    graph = read_file(
        "".join(f"{s},{t},{time}\n" for (s, t), time in zip(rows, times, strict=True)), time=2
    )
    assert dict(zip(get_labelled_edges(graph), graph.times(), strict=True)) == earliest


@pytest.mark.parametrize("suffix", ["csv", "tsv", "txt"])
@pytest.mark.parametrize(
    "times",
    [
        np.array([2**60 + 1, -3]),
        np.array([np.nan, 0.1 + 0.2]),
        np.array(["2020-01-02", "NaT"], "datetime64[us]"),
        np.array(["1666-09-02T01:02:03", "2020-01-02T00:00:00.000001"], "datetime64[us]"),
        np.array(["2020-01-02T00:00:00.000000001", "2020-01-03"], "datetime64[ns]"),
    ],
)
def test_times_round_trip_through_text_formats(tmp_path, suffix, times):
    graph = rg.Graph([[0, 1], [1, 2]], 3, labels=["a b", "Directed", "(c)"], times=times)
    rg.write(graph, tmp_path / f"a.{suffix}")
    copy = rg.read(tmp_path / f"a.{suffix}")
    assert get_labelled_edges(copy) == get_labelled_edges(graph)
    np.testing.assert_array_equal(copy.times(), times)


@pytest.mark.parametrize("suffix", ["csv", "mtx"])
def test_write_warns_about_dropped_attributes(tmp_path, suffix):
    graph = rg.Graph([[0, 1]], 2, labels=[1, 2], attributes={"age": [3, 4]})
    with pytest.warns(UserWarning, match="attributes"):
        rg.write(graph, tmp_path / f"a.{suffix}")


def test_dataframe_timestamps_convert_to_utc():
    sent = pd.to_datetime(["2020-01-01 01:00", None]).tz_localize("Europe/Oslo")
    graph = rg.read(pd.DataFrame({"timestamp": sent, "p": [1, 2], "q": [2, 3]}))
    assert format_values(graph.times()) == ["2020-01-01", "None"]


def test_node_attribute_types_are_inferred(read_with_nodes):
    graph = read_with_nodes(
        "age;Name;zip;mass;member;seen;note\n"
        "31;bob;0150;1,5;TRUE;2020-01-02;NA\n"
        ";ann;9000;1.200,5;false;;x\n"
    )
    assert {name: format_values(values) for name, values in graph.attributes.items()} == {
        "age": ["None", "31", "None"],
        "zip": ["9000", "0150", "None"],
        "mass": ["1200.5", "1.5", "None"],
        "member": ["False", "True", "None"],
        "seen": ["None", "2020-01-02", "None"],
        "note": ["x", "NA", "None"],
    }
    assert graph.times() is None


def test_edge_time_defaults_to_earliest_source_birth(read_with_nodes):
    graph = read_with_nodes("People\nid,joined\nbob,7\nann,9\nann,8\n", birth="joined")
    assert (format_values(graph.times()), graph.attributes) == (["8.0", "7.0"], {})


def test_unmatched_row_adds_isolated_node_unless_count_is_declared(read_with_nodes):
    nodes = "# no header\n0001\t2020-01-02\n0009\t2020-01-03\n"
    assert read_with_nodes(nodes, "1 2\n").labels.tolist() == [1, 2, 9]
    declared = read_with_nodes(nodes, "# Nodes: 2 Edges: 1\n1 2\n")
    assert (declared.n_nodes, format_values(declared.times())) == (2, ["2020-01-02"])


@pytest.mark.parametrize(
    ("nodes", "edges"),
    [
        ('"","id","age"\n"1",2,40\n"2",1,30\n', "1 2\n"),
        (",Properties\nVertex,age\nbob,40\nann,30\n", "source,target\nann,bob\n"),
        (",Properties,\nVertex,age,c\nbob,40,x\nann,30,y\n", "source,target\nann,bob\n"),
        ("age,id\n40,2.0\n30,1.0\n", "1 2\n"),
        ("person,age\nBOB,40\nAnn\xa0Li,30\n", "source,target\nAnn Li,bob\n"),
        ("Id,Label,age\nn2,bob,40\nn1,ann,30\n", "source,target\nann,bob\n"),
    ],
)
def test_node_table_key_column_is_detected(read_with_nodes, nodes, edges):
    assert read_with_nodes(nodes, edges).attributes["age"].tolist() == [30, 40]


@pytest.mark.parametrize(
    ("nodes", "options", "message"),
    [
        ("id,age\nx,1\n", {}, "names none of the graph's"),
        ("id,age\nann,1\nann,2\n", {}, "more than one 'age'"),
        ("id,age\nann,1\n", {"birth": "born"}, "no column 'born'"),
        ("id,born\nann,1/2/2020\n", {"birth": "born"}, "line 2: .* --date-order"),
        ("id,age\nann,1\nTotal,1\n", {}, "a total"),
        ("id,age,age\nann,1,2\n", {}, "duplicate column names"),
    ],
)
def test_node_table_error_includes_file_name(read_with_nodes, nodes, options, message):
    with pytest.raises(ValueError, match=rf"nodes\.csv: .*{message}"):
        read_with_nodes(nodes, **options)


def test_births_load_from_dataframe_parquet_or_attribute(tmp_path):
    frame = pd.DataFrame({"since": [5, 3], "team": pd.Categorical([*"xy"])}, index=["b", "a"])
    frame.to_parquet(tmp_path / "nodes.parquet")
    for nodes in frame, tmp_path / "nodes.parquet":
        graph = rg.read([("a", "b")], nodes=nodes, birth="since")
        assert (graph.births().tolist(), graph.attributes["team"].tolist()) == ([3, 5], ["y", "x"])
    network = nx.DiGraph([("a", "b")])
    nx.set_node_attributes(network, {"a": "13/1/2020"}, "joined")
    assert format_values(rg.read(network, birth="joined").times()) == ["2020-01-13"]
    with pytest.raises(ValueError, match="'born' is not a node attribute; available: 'joined'"):
        rg.read(network, birth="born")


TEMPORAL = SHARED_DATA / "temporal"


@pytest.mark.skipif(not TEMPORAL.exists(), reason="needs the public networks")
@pytest.mark.parametrize(
    ("name", "options", "first_day"),
    [
        ("CollegeMsg.txt.gz", {"time": 2}, "2004-04-15"),
        ("sx-mathoverflow-a2q.txt.gz", {"time": 2}, "2009-09-29"),
        ("soc-sign-bitcoinotc.csv.gz", {}, "2010-11-08"),
        ("out.chess.gz", {}, "1998-01-24"),
        ("pafit-coauthor.tsv", {"time": 2}, "1970-01-01"),
        ("cit-HepPh.txt.gz", {"nodes": TEMPORAL / "cit-HepPh-dates.txt.gz"}, "1992-03-15"),
    ],
)
def test_public_dataset_has_expected_counts_and_first_date(name, options, first_day):
    index_rows = csv.DictReader(
        TEMPORAL.with_suffix(".tsv").read_text().splitlines(), delimiter="\t"
    )
    row = next(row for row in index_rows if row["file"] == name)
    graph = rg.read(TEMPORAL / name, **options)
    assert (graph.n_nodes, graph.tally.rows) == (int(row["nodes"]), int(row["rows"]))
    first = np.nanmin(graph.times())
    assert str(first if "nodes" in options else np.datetime64(int(first), "s"))[:10] == first_day
