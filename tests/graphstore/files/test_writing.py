"""Round trips, and file compatibility with other libraries."""

import csv
import warnings

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

import rankgrowth as rg

EDGE_CASE_LABELS = [
    *("007", "7", "7.0", "1e+01", "10", "NA", "#a", "# a", "% b", "a,b", "a;b", "a b", " a", "a\t"),
    *("=1+1", "'=1+1", "@x", "-5", "'", '"', "a\r\nb", "<&>", "Source", "Target", "Total", "{}"),
    *("\u00e9", "e\u0301", "\ufeffa", "FromNodeId", "Directed", "Undirected", "1 2", "0.5"),
]
TEXT_STRATEGY = st.text(
    st.characters(categories=["L", "M", "N", "P", "S", "Z"]), min_size=1, max_size=4
)
STRING_LABELS_STRATEGY = st.lists(
    st.sampled_from(EDGE_CASE_LABELS) | TEXT_STRATEGY, min_size=2, max_size=6, unique=True
)
INTEGER_LABELS_STRATEGY = st.lists(
    st.integers(-(2**63), 2**63 - 1), min_size=2, max_size=6, unique=True
)


@st.composite
def generate_graphs(draw):
    labels = draw(
        STRING_LABELS_STRATEGY.map(lambda names: np.array(names, object))
        | INTEGER_LABELS_STRATEGY.map(np.array)
        | st.integers(2, 6).map(np.arange)
    )
    pairs = st.permutations(range(len(labels))).map(lambda order: tuple(order[:2]))
    edges = draw(st.lists(pairs, min_size=1, max_size=8, unique=True))
    return rg.Graph(np.array(edges), len(labels), labels=labels)


def get_labels_and_edges(graph):
    labels = [str(label) for label in graph.labels.tolist()]
    return set(labels), [(labels[source], labels[target]) for source, target in graph.edges()]


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.tsv", "a.graphml", "a.parquet", "a.mtx"])
@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(graph=generate_graphs())
def test_round_trip_preserves_graph_or_warns(tmp_path_factory, name, graph):
    path = tmp_path_factory.getbasetemp() / name
    with warnings.catch_warnings(record=True, action="always") as loss_warnings:
        rg.write(graph, path, force=True)
    copy = rg.read(path)
    assert bool(loss_warnings) == (get_labels_and_edges(copy) != get_labels_and_edges(graph))
    if name == "a.mtx":
        assert (copy.n_nodes, copy.edges().tolist()) == (graph.n_nodes, graph.edges().tolist())
    else:
        assert get_labels_and_edges(copy)[1] == get_labels_and_edges(graph)[1]
    if name in ("a.graphml", "a.parquet"):
        assert not loss_warnings


@pytest.fixture(scope="module")
def grown_graph():
    return rg.grow(300, rank_by="fitness", rng=1)


@pytest.fixture(scope="module")
def labelled_graph():
    labels = np.array(["Doe, J", "=SUM(A1)", "Zoë & co", "alone"], object)
    return rg.Graph(np.array([[0, 1], [2, 0], [0, 2]]), 4, labels=labels)


@pytest.mark.parametrize(
    "name", ["a.txt.gz", "a.CSV.bz2", "a.graphml.zip", "a.edges.xz", "a.tsv.zst"]
)
def test_compressed_round_trip_preserves_edges(tmp_path, grown_graph, name):
    rg.write(grown_graph, tmp_path / name)
    assert b"1\t0" not in (tmp_path / name).read_bytes()
    assert np.array_equal(rg.read(tmp_path / name).edges(), grown_graph.edges())


@pytest.mark.parametrize("name", ["a.txt", "a.graphml", "a.parquet"])
@pytest.mark.parametrize("n_nodes", [0, 3])
def test_edgeless_round_trip_preserves_node_count(tmp_path, name, n_nodes):
    rg.write(rg.Graph(np.empty((0, 2)), n_nodes), tmp_path / name)
    graph = rg.read(tmp_path / name)
    assert (graph.n_nodes, graph.n_edges) == (n_nodes, 0)


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.graphml", "a.parquet", "a.mtx"])
def test_round_trip_preserves_undirected_flag(tmp_path, name):
    edges, labels = np.array([[1, 0], [2, 1]]), np.arange(1, 4)
    rg.write(rg.Graph(edges, 3, labels=labels, metadata={"directed": False}), tmp_path / name)
    assert not rg.read(tmp_path / name).to_networkx().is_directed()


def test_networkx_reads_written_edge_list(tmp_path, grown_graph):
    rg.write(grown_graph, tmp_path / "a.txt")
    external_graph = nx.read_edgelist(tmp_path / "a.txt", nodetype=int, create_using=nx.DiGraph)
    assert sorted(map(list, external_graph.edges)) == sorted(grown_graph.edges().tolist())


def test_scipy_reads_written_matrix_market(tmp_path, grown_graph):
    with pytest.warns(UserWarning, match="cannot hold node labels"):
        rg.write(grown_graph, tmp_path / "a.mtx")
    assert (scipy.io.mmread(tmp_path / "a.mtx", spmatrix=False) != grown_graph.to_scipy()).nnz == 0


def test_networkx_and_igraph_read_written_graphml(tmp_path, labelled_graph):
    rg.write(labelled_graph, tmp_path / "a.graphml")
    assert nx.read_graphml(tmp_path / "a.graphml").adj == labelled_graph.to_networkx().adj
    assert igraph.read(str(tmp_path / "a.graphml")).get_edgelist() == [(0, 1), (2, 0), (0, 2)]


def test_csv_writer_escapes_formula_labels(tmp_path, labelled_graph):
    with pytest.warns(UserWarning, match=r"isolated nodes \(1\)"):
        rg.write(labelled_graph, tmp_path / "a.csv")
    first_row = pd.read_csv(tmp_path / "a.csv").iloc[0].to_dict()
    assert first_row == {"Source": "Doe, J", "Target": "'=SUM(A1)", "Type": "Directed"}


def test_neo4j_admin_export_contains_labels_and_edges(tmp_path, labelled_graph):
    output_directory = tmp_path / "import"
    with pytest.warns(UserWarning, match="spreadsheet"):
        rg.write(labelled_graph, output_directory, format="neo4j-admin")
    nodes, relationships = (
        list(csv.DictReader((output_directory / name).read_text("utf-8").splitlines()))
        for name in ("nodes.csv", "relationships.csv")
    )
    assert [node["label:string"] for node in nodes] == labelled_graph.labels.tolist()
    assert [[int(row[":START_ID"]), int(row[":END_ID"])] for row in relationships] == [
        [0, 1], [2, 0], [0, 2],
    ]  # fmt: skip


def test_neo4j_admin_export_contains_times_and_attributes(tmp_path):
    attributes = {"id": [7, None], "a:b": ['x,"y"', None], "ok": [True, False]}
    graph = rg.Graph([[1, 0]], 2, times=["2020-01-02"], attributes=attributes)
    rg.write(graph, output_directory := tmp_path / "a.neo4j-admin")
    assert (output_directory / "nodes.csv").read_text().splitlines() == [
        ":ID,id:long,label:long,id_:long,a_b:string,ok:boolean,:LABEL",
        '0,0,0,7,"x,""y""",true,Node',
        "1,1,1,,,false,Node",
    ]
    assert (output_directory / "relationships.csv").read_text().splitlines() == [
        ":START_ID,:END_ID,time:localdatetime,:TYPE",
        "1,0,2020-01-02T00:00:00,LINKS_TO",
    ]


def test_force_rejects_directory_with_unrelated_files(tmp_path, grown_graph):
    output_directory = tmp_path / "a.neo4j-admin"
    rg.write(grown_graph, output_directory)
    rg.write(grown_graph, output_directory, force=True)
    (output_directory / "thesis.tex").write_text("mine")
    with pytest.raises(FileExistsError, match=r"thesis\.tex"):
        rg.write(grown_graph, output_directory, force=True)
    assert len(list(output_directory.iterdir())) == 3


@pytest.mark.parametrize("write", [nx.write_gml, nx.write_graphml, nx.write_pajek])
def test_networkx_output_is_read_with_equal_degrees(tmp_path, write):
    external_graph = nx.relabel_nodes(nx.les_miserables_graph(), {"Myriel": "Évêque & co"})
    external_graph.add_node("alone")
    write(external_graph, tmp_path / "theirs")
    graph = rg.read(tmp_path / "theirs")
    assert dict(zip(graph.labels, graph.degrees(), strict=True)) == dict(external_graph.degree)


@pytest.mark.parametrize("format", ["gml", "graphml", "pajek", "ncol"])
def test_igraph_output_is_read_with_equal_degrees(tmp_path, format):
    external_graph = igraph.Graph.Formula("ann-bob:cy, bob-cy-dee")
    external_graph.write(
        str(tmp_path / "theirs"), format, **({"weights": None} if format == "ncol" else {})
    )
    assert rg.read(tmp_path / "theirs").degrees().tolist() == external_graph.degree()


def test_failed_write_leaves_directory_unchanged(tmp_path, grown_graph):
    path = tmp_path / "a.graphml"
    path.write_text("mine")
    with pytest.raises(FileExistsError):
        rg.write(grown_graph, path)
    control_character_graph = rg.Graph(np.array([[0, 1]]), 2, labels=np.array(["a", "\a"], object))
    with pytest.raises(ValueError, match="has a character invalid in XML"):
        rg.write(control_character_graph, path, force=True)
    for name in "a.gml", "a", "a.parquet.gz":
        with pytest.raises(ValueError, match=r"must end in|not written compressed"):
            rg.write(grown_graph, tmp_path / name)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.graphml", "mine")]


def test_memory_store_round_trip_preserves_graph(grown_graph):
    store = rg.MemoryStore()
    rg.write(grown_graph, store)
    with pytest.raises(FileExistsError):
        rg.write(grown_graph, store)
    copy = rg.read(store)
    assert type(copy) is rg.Graph
    assert (get_labels_and_edges(copy), copy.metadata) == (
        get_labels_and_edges(grown_graph),
        grown_graph.metadata,
    )
    assert np.array_equal(copy.scores, grown_graph.scores)
