"""The direction, encoding and zero entries that a file declares."""

import json

import networkx as nx
import pandas as pd
import pytest
import scipy.io
from table_layouts import get_labelled_edges, make_file_reader

import rankgrowth as rg
from rankgrowth.graphstore.protocols import is_directed

XML_BODIES = {
    "graphml": '<graphml><graph><node id="{}"/><node id="b"/></graph></graphml>',
    "gexf": '<gexf><graph><nodes><node id="{}"/><node id="b"/></nodes><edges/></graph></gexf>',
}


@pytest.fixture
def read(tmp_path):
    return make_file_reader(tmp_path)


@pytest.fixture(params=[[(0, 1), (2, 1)], [(0, 1), (1, 0), (2, 1)]], ids=["once", "both_orders"])
def undirected_graph(request):
    return rg.Graph(request.param, 3, labels=[1, 2, 3], metadata={"directed": False})


@pytest.mark.parametrize("suffix", ["mtx", "graphml", "csv", "tsv", "txt", "parquet"])
def test_round_trip_preserves_undirected_degrees(tmp_path, undirected_graph, suffix):
    rg.write(undirected_graph, path := tmp_path / f"a.{suffix}")
    copy = rg.read(path)
    assert not is_directed(copy)
    assert copy.in_degrees().tolist() == [1, 2, 1]


def test_export_writes_each_undirected_edge_once(tmp_path, undirected_graph):
    for suffix in "mtx", "graphml", "neo4j-admin":
        rg.write(undirected_graph, tmp_path / f"a.{suffix}")
    matrix = scipy.io.mmread(tmp_path / "a.mtx", spmatrix=False)
    assert matrix.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert type(nx.read_graphml(tmp_path / "a.graphml")) is nx.Graph
    assert len(pd.read_csv(tmp_path / "a.neo4j-admin" / "relationships.csv")) == 2


@pytest.mark.parametrize(
    ("field", "zero", "nonzero"),
    [
        ("integer", "0", "10"),
        ("real", "-0.000e+00", "0.01"),
        ("real", ".0", "1e-30"),
        ("complex", "0 0.0", "0 1"),
    ],
)
def test_matrix_market_explicit_zeros_are_skipped(tmp_path, field, zero, nonzero):
    path = tmp_path / "a.mtx"
    banner = f"%%MatrixMarket matrix coordinate {field} general"
    path.write_text(f"{banner}\n3 3 2\n1 2 {zero}\n2 3 {nonzero}\n")
    from_scipy = rg.read(scipy.io.mmread(path, spmatrix=False))
    assert rg.read(path).edges().tolist() == from_scipy.edges().tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("default", "attribute", "expected"),
    [
        ("undirected", 'directed="1"', True),
        ("undirected", 'directed="true"', True),
        ("undirected", "", False),
        ("directed", 'directed="0"', False),
        ("directed", 'directed="false"', False),
        ("directed", "", True),
    ],
)
def test_graphml_edge_overrides_default_direction(read, default, attribute, expected):
    content = f'<node id="a"/><node id="b"/><edge source="a" target="b" {attribute}/>'
    text = f'<graphml><graph edgedefault="{default}">{content}</graph></graphml>'
    assert is_directed(read(text, "a.graphml")) == expected


@pytest.mark.parametrize("format", XML_BODIES)
@pytest.mark.parametrize(
    ("declared", "actual", "option", "label"),
    [
        ("ISO-8859-1", "latin-1", None, "Zoë"),
        ("ISO-8859-1", "latin-1", None, "Ã©"),  # these bytes are also valid UTF-8
        ("windows-1252", "cp1252", None, "€"),
        ("UTF-16", "utf-16", None, "Zoë"),
        ("UTF-16", "utf-8", None, "Zoë"),  # as .NET's StringWriter declares it
        ("utf8", "utf-8", None, "Zoë"),
        ("ISO-8859-1", "utf-8", "utf-8", "Zoë"),
        ("Shift_JIS", "shift_jis", "shift_jis", "東京"),
    ],
)
def test_xml_is_decoded_by_declaration_or_encoding_option(
    tmp_path, format, declared, actual, option, label
):
    text = f'<?xml version="1.0" encoding="{declared}"?>' + XML_BODIES[format].format(label)
    (path := tmp_path / "a.xml").write_bytes(text.encode(actual))
    assert rg.read(path, encoding=option).labels.tolist() == [label, "b"]


@pytest.mark.parametrize("format", XML_BODIES)
def test_xml_invalid_encoding_or_entity_raises_value_error(tmp_path, format):
    (path := tmp_path / "a.xml").write_bytes(XML_BODIES[format].format("Zoë").encode("latin-1"))
    with pytest.raises(ValueError, match="--encoding"):
        rg.read(path)
    text = '<!DOCTYPE a [<!ENTITY b "c">]>' + XML_BODIES[format].format("&b;")
    path.write_bytes(text.encode("utf-16"))
    with pytest.raises(ValueError, match="XML entities"):
        rg.read(path)


@pytest.mark.parametrize("declaration", [{}, {"directed": True}, {"directed": False}])
def test_node_link_direction_matches_networkx(read, declaration):
    data = {"nodes": [{"id": 1}, {"id": 2}], "edges": [{"source": 2, "target": 1}], **declaration}
    graph = read(json.dumps(data), "a.json")
    assert is_directed(graph) == nx.node_link_graph(data).is_directed()
    assert get_labelled_edges(graph) == [(2, 1)]


def test_node_link_non_boolean_direction_raises_value_error(read):
    with pytest.raises(ValueError, match="must be true or false, got 'false'"):
        read('{"directed": "false", "nodes": [], "edges": []}', "a.json")
