"""Conversion to and from other libraries, and the notebook view."""

import sys

import igraph
import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import rankgrowth as rg

EDGES = [[0, 1], [1, 0], [2, 0]]


@pytest.fixture
def graph():
    labels = np.array(["007", "NA", "<b>", "alone"], object)
    return rg.Graph(np.array(EDGES), 4, labels=labels, scores=np.arange(4.0))


def get_labelled_edges(graph):
    return graph.labels[graph.edges()].tolist()


@pytest.mark.parametrize("method", ["to_networkx", "to_igraph"])
def test_round_trip_preserves_labels_direction_and_isolated_nodes(graph, method):
    copy = rg.read(getattr(graph, method)())
    assert (copy.labels.tolist(), copy.edges().tolist()) == (graph.labels.tolist(), EDGES)


def test_undirected_exports_preserve_degrees(graph):
    degrees = graph.degrees().tolist()
    assert [degree for _, degree in graph.to_networkx(directed=False).degree] == degrees
    assert graph.to_igraph(directed=False).degree() == degrees
    assert graph.to_scipy(directed=False).sum(axis=0).tolist() == degrees


def test_scores_are_exported_as_node_attributes(graph):
    assert graph.to_networkx().nodes["<b>"] == {"score": 2}
    assert graph.to_igraph().vs["score"] == [0, 1, 2, 3]


def test_round_trip_preserves_undirected_flag():
    karate = nx.karate_club_graph()
    assert nx.utils.edges_equal(rg.read(karate).to_networkx().edges, karate.edges)
    assert not rg.read(igraph.Graph.Ring(5)).to_igraph().is_directed()
    assert (rg.read(karate).to_scipy() != nx.to_scipy_sparse_array(karate, weight=None)).nnz == 0


def test_read_accepts_networkx_multigraphs_and_tuple_nodes():
    multigraph = rg.read(nx.MultiDiGraph([(2, 0), (2, 0), (1, 1)]))
    assert (multigraph.edges().tolist(), multigraph.tally) == ([[2, 0]], (3, 1, 1))
    assert rg.read(nx.grid_2d_graph(3, 3)).rank((1, 1)) == 1
    assert rg.read(nx.Graph()).n_nodes == 0
    with pytest.raises(ValueError, match="1 and '1' have the same label"):
        rg.read(nx.Graph([(1, "1")]))


@pytest.mark.parametrize("matrix_type", [sparse.csr_array, sparse.csc_matrix, sparse.lil_array])
def test_scipy_round_trip_preserves_edges(graph, matrix_type):
    copy = rg.read(matrix_type(graph.to_scipy()))
    assert (copy.n_nodes, sorted(copy.edges().tolist())) == (4, EDGES)


def test_explicit_sparse_zero_is_ignored():
    assert rg.read(sparse.coo_array(([0, 2], ([0, 1], [1, 2])), (3, 3))).n_edges == 1


def test_pandas_round_trip_preserves_edges(graph):
    frame = graph.to_pandas()
    assert frame.to_dict("list") == {"source": ["007", "NA", "<b>"], "target": ["NA", "007", "007"]}
    assert get_labelled_edges(rg.read(frame)) == get_labelled_edges(graph)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (sparse.coo_array([1, 0, 1]), "must be square"),
        (7, "got int"),
    ],
)
def test_unsupported_source_raises_value_error(source, message):
    with pytest.raises(ValueError, match=message):
        rg.read(source)


def test_missing_library_raises_import_error(graph, monkeypatch):
    monkeypatch.setitem(sys.modules, "igraph", None)
    with pytest.raises(ImportError, match="pip install igraph"):
        graph.to_igraph()


def test_repr_html_escapes_labels(graph):
    summary = graph._repr_html_()
    assert "<th>edges</th><td>2</td>" in summary
    assert "007 (2), NA (1), &lt;b&gt; (1)" in summary
