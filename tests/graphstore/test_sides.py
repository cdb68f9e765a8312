"""Two-mode graphs: declared sides, detected sides, and their persistence."""

import json
import warnings

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse

import rankgrowth as rg
from rankgrowth.cli import info
from rankgrowth.graphstore.graph import extend_graph
from rankgrowth.graphstore.snapshots import to_memory_graph


def get_target_labels(graph):
    return set(graph.labels[graph.target_side].tolist()) if graph.is_two_mode else None


def test_derived_graphs_preserve_declared_sides():
    table = pd.DataFrame({"source": [7, 8, 8], "target": [1, 1, 2], "time": [1, 2, 3]})
    graph = rg.read(table, two_mode=True)
    assert graph.target_side.tolist() == [True, True, False, False]
    assert get_target_labels(graph.before(3)) == {1}
    grown = extend_graph(graph, np.vstack([graph.edges(), [(4, 0)]]), 5, metadata={})
    assert grown.attributes["bipartite"].tolist() == [1, 1, 0, 0, 0]
    store = rg.MemoryStore()
    store.load(graph)
    store.add_node([0])
    assert get_target_labels(store) == get_target_labels(to_memory_graph(store)) == {1, 2}
    assert rg.read(table).target_side is None


def make_ratings(row_count=300, item_count=20, user_count=100, seed=0):
    """Users with Zipf activity choose items uniformly."""
    rng = np.random.default_rng(seed)
    activity = 1 / np.arange(1, user_count + 1)
    users = rng.choice(user_count, row_count, p=activity / activity.sum())
    items = rng.integers(item_count, size=row_count)
    return pd.DataFrame(
        {
            "source": [f"u{user}" for user in users],
            "target": [f"i{item}" for item in items],
            "time": np.arange(row_count),
        }
    )


def make_unresolved_graph(table, **fields):
    """The graph of `table` as release 0.2.0 stored it, with no record of its mode."""
    graph = rg.read(table)
    return rg.Graph.from_validated(graph.edges(), graph.n_nodes, labels=graph.labels, **fields)


@pytest.mark.parametrize("item_count", [5, 20, 1000])
@pytest.mark.parametrize("directed", [None, False])
def test_rating_table_is_detected_as_two_mode(item_count, directed):
    for seed in range(5):
        table = make_ratings(item_count=item_count, seed=seed)
        graph = rg.read(table, directed=directed)
        assert get_target_labels(graph) == set(table["target"])
        rows = table[["source", "target"]].drop_duplicates().to_numpy().tolist()
        assert graph.labels[graph.edges()].tolist() == rows
        assert graph.metadata.get("directed") is directed


def test_degree_one_sources_are_detected_as_two_mode():
    edges = np.column_stack([np.arange(50, 550), np.arange(500) % 50])
    assert (
        get_target_labels(rg.read(edges)) == get_target_labels(rg.Graph(edges, 550)) == {*range(50)}
    )
    assert rg.Graph(edges, 550, two_mode=False).target_side is None


@pytest.mark.parametrize(
    "pairs",
    [
        [(leaf, 0) for leaf in range(1, 20_000)],
        [(0, leaf) for leaf in range(1, 20_000)],
        [(leaf, leaf % 5) for leaf in range(5, 5000)],
        [(2 * pair, 2 * pair + 1) for pair in range(5000)],
        [(source, target) for source in range(4) for target in range(4, 8)],
        [(leaf // 3, 10_000 + leaf) for leaf in range(3000)],
        [*((node, 50_000 + node % 50) for node in range(40_000)), (50_000, 0)],
    ],
    ids=["in-star", "out-star", "hubs", "matching", "small", "sparse sample", "late overlap"],
)
def test_weak_evidence_gives_one_mode(pairs):
    graph = rg.read(np.array(pairs))
    assert (graph.is_two_mode, graph.metadata, graph.attributes) == (False, {}, {})


@pytest.mark.parametrize("m", [1, 2, 3])
def test_high_alpha_edge_table_is_one_mode(m):
    for alpha in 3, 5, 9:
        assert not rg.read(rg.grow(2000, m=m, alpha=alpha, rng=alpha).edges()).is_two_mode


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("suffix", [None, "graphml", "gml", "gexf", "json"])
def test_networkx_bipartite_attribute_declares_sides(tmp_path, directed, suffix):
    source = nx.DiGraph() if directed else nx.Graph()
    source.add_nodes_from(["x", "unrated"], bipartite=1)
    source.add_nodes_from(["ann", "bob", "idle"], bipartite=0)
    source.add_node("y", bipartite=1)
    source.add_edges_from([("ann", "x"), ("bob", "x"), ("bob", "y")])
    path = tmp_path / f"graph.{suffix}"
    if suffix == "json":
        path.write_text(json.dumps(nx.node_link_data(source)))
    elif suffix:
        getattr(nx, f"write_{suffix}")(source, path)
    assert get_target_labels(rg.read(path if suffix else source)) == {"x", "y", "unrated"}
    assert not rg.read(path if suffix else source, two_mode=False).is_two_mode


def test_igraph_pajek_konect_and_matrices_declare_sides(tmp_path):
    source = igraph.Graph.Bipartite([False, True, False, True], [(0, 1), (1, 2)])
    assert get_target_labels(rg.read(source)) == {1, 3}
    matrix = sparse.csr_array([[1, 0, 0], [0, 1, 0]])
    expected = {"right-0", "right-1", "right-2"}
    assert get_target_labels(rg.read(matrix)) == expected
    assert get_target_labels(rg.read(matrix[:, :2], two_mode=True)) == expected - {"right-2"}
    for name, text, expected in [
        ("a.net", "*Vertices 5 2\n*Edges\n1 3\n4 2\n", {3, 4, 5}),
        ("out.a", "% bip unweighted\n% 2 2 2\n1 1\n2 1\n", {"right-1", "right-2"}),
    ]:
        (tmp_path / name).write_text(text)
        assert get_target_labels(rg.read(tmp_path / name)) == expected


def test_symmetric_matrix_assigns_lower_indexes_to_first_side(tmp_path):
    entries = [f"{item} {user}\n" for user in range(1, 31) for item in (31, 32)]
    path = tmp_path / "graph.mtx"
    path.write_text(
        "%%MatrixMarket matrix coordinate pattern symmetric\n32 32 60\n" + "".join(entries)
    )
    assert get_target_labels(rg.read(path)) == {31, 32}


def test_edge_direction_determines_sides_and_mode():
    attributes = {"bipartite": [1, 0, 1, 0]}
    graph = rg.Graph([(0, 1), (2, 1)], 4, attributes=attributes)
    assert get_target_labels(graph) == {1, 3}
    assert graph.attributes["bipartite"].tolist() == [1, 0, 1, 0]
    mixed = rg.Graph([(0, 1), (1, 2)], 4, attributes=attributes)
    assert not mixed.is_two_mode
    undirected = rg.read(mixed, directed=False)
    assert get_target_labels(undirected) == {0, 2}
    assert not rg.read(undirected, directed=True).is_two_mode
    with pytest.raises(ValueError, match="both a source and a target"):
        rg.read(mixed, two_mode=True)


@pytest.mark.parametrize("two_mode", [None, True])
def test_node_table_declares_sides_of_isolated_nodes(two_mode):
    nodes = pd.DataFrame(
        {"id": ["ann", "idle", "x", "unrated"], "type": [True, True, False, False]}
    )
    graph = rg.read([("ann", "x")], nodes=nodes, two_mode=two_mode)
    assert get_target_labels(graph) == {"x", "unrated"}


@pytest.mark.parametrize("two_mode", [None, True])
@pytest.mark.parametrize("suffix", ["parquet", "graphml"])
def test_unrelated_bipartite_attribute_is_preserved(tmp_path, two_mode, suffix):
    table = make_ratings()
    nodes = pd.DataFrame({"id": ["u0", "i0"], "bipartite": ["yes", "no"]})
    rg.write(rg.read(table, nodes=nodes, two_mode=two_mode), tmp_path / f"graph.{suffix}")
    graph = rg.read(tmp_path / f"graph.{suffix}")
    assert graph.attributes["bipartite"][graph.node(["u0", "i0"])].tolist() == ["yes", "no"]
    assert get_target_labels(graph) == set(table["target"])


def make_one_mode_graph(cause):
    """A one-mode graph whose own edges would be detected as two-mode."""
    table = make_ratings()
    if cause == "forced":
        return rg.read(table, two_mode=False)
    source, target, _ = table.iloc[0]
    table.loc[len(table)] = target, target if cause == "loop" else source, 1000
    return rg.read(table).before(1000) if cause == "snapshot" else rg.read(table, directed=False)


@pytest.mark.parametrize("cause", ["forced", "loop", "merged", "snapshot"])
def test_parquet_round_trip_preserves_one_mode(tmp_path, cause):
    graph = make_one_mode_graph(cause)
    rg.write(graph, tmp_path / "graph.parquet")
    assert not graph.is_two_mode
    assert not rg.read(tmp_path / "graph.parquet").is_two_mode
    assert rg.read(graph.edges()).is_two_mode


def test_parquet_keeps_and_detects_sides(tmp_path):
    table, path = make_ratings(), tmp_path / "graph.parquet"
    for graph, expected in [
        (rg.read(table).before(2), set(table["target"][:2])),
        (make_unresolved_graph(table), set(table["target"])),
        (make_unresolved_graph(table, metadata={"model": "twin"}), None),
    ]:
        rg.write(graph, path, force=True)
        assert get_target_labels(rg.read(path)) == expected


def test_neo4j_keeps_and_detects_sides(neo4j_store):
    table = make_ratings()
    neo4j_store.load(make_unresolved_graph(table))
    assert get_target_labels(rg.read(neo4j_store)) == set(table["target"])
    neo4j_store.begin({}, initial=rg.read([(7, 1)], two_mode=True), replace=True)
    neo4j_store.add_node([0])
    assert neo4j_store.target_side.tolist() == [True, False, False]
    assert get_target_labels(rg.read(neo4j_store)) == {1}


@pytest.mark.parametrize("suffix", ["csv", "txt"])
def test_edge_lists_keep_sides_or_warn(tmp_path, suffix):
    path = tmp_path / f"graph.{suffix}"
    mixed_order = [(a, b) for a in range(25) for b in range(a + 1, 25, 2)]
    for graph in [
        rg.read(make_ratings()),
        rg.Graph(
            mixed_order,
            25,
            attributes={"bipartite": np.arange(25) % 2},
            metadata={"directed": False},
        ),
        rg.read([(1, 1), (2, 1)], two_mode=True),
    ]:
        with warnings.catch_warnings(action="error"):
            rg.write(graph, path, force=True)
        assert get_target_labels(rg.read(path)) == get_target_labels(graph) is not None
    with pytest.warns(UserWarning, match="two sides"):
        rg.write(rg.read([(1, 2)], two_mode=True), path, force=True)


def test_summaries_report_side_sizes(tmp_path):
    graph = rg.read([(7, 1), (8, 1)], two_mode=True)
    assert repr(graph) == "<Graph: 3 nodes (two-mode: 2 + 1), 2 edges>"
    assert "2 source nodes, 1 target nodes" in graph._repr_html_()
    rg.write(graph, path := tmp_path / "graph.parquet")
    assert "2 source nodes, 1 target nodes" in CliRunner().invoke(info.command, [str(path)]).output
    summary = json.loads(CliRunner().invoke(info.command, [str(path), "--json"]).stdout)
    assert summary["two_mode"] == {"source_nodes": 2, "target_nodes": 1}


def test_pandas_round_trip_preserves_sides():
    for item_count in 5, 20:
        graph = rg.read(make_ratings(item_count=item_count))
        assert get_target_labels(rg.read(graph.to_pandas())) == get_target_labels(graph)
