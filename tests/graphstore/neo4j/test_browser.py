"""The result of every Browser query, compared with the same graph in memory."""

import itertools
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from neo4j_tools import INJECTION_TEXT, MATCH_NODES, get_browser_query, run_cli

import rankgrowth as rg
from rankgrowth.graphstore.neo4j import browser

pytestmark = pytest.mark.usefixtures("neo4j_env")

UNUSUAL_TEXT = INJECTION_TEXT + " $node"


def make_grown_case(_directory):
    return rg.grow(150, rank_by="fitness", rng=1), 17, 40


def make_one_based_case(directory):
    pairs = (f"{a + 1} {b + 1}\n" for a, b in nx.karate_club_graph().edges)
    (directory / "karate.txt").write_text("".join(pairs))
    return rg.read(directory / "karate.txt"), 10, None


def make_text_label_case(_directory):
    names = np.array([UNUSUAL_TEXT, *(f"person {i}" for i in range(39))], object)
    pairs = np.random.default_rng(1).integers(40, size=(150, 2))
    days = np.datetime64("2020-01-01") + np.random.default_rng(2).integers(60, size=150)
    table = pd.DataFrame({"source": names[pairs[:, 0]], "target": names[pairs[:, 1]], "time": days})
    return rg.read(table), UNUSUAL_TEXT, "2020-01-20"


def make_extended_case(directory):
    return (
        rg.grow(60, initial=make_text_label_case(directory)[0], rng=1),
        UNUSUAL_TEXT,
        "2020-03-01",
    )


def to_numpy_time(time):
    return np.datetime64(time.to_native()) if hasattr(time, "to_native") else time


@pytest.mark.parametrize(
    "make_case", [make_grown_case, make_one_based_case, make_text_label_case, make_extended_case]
)
def test_browser_queries_match_in_memory_graph(neo4j_store, cypher, tmp_path, make_case):
    graph, node, time = make_case(tmp_path)
    name = neo4j_store.name + UNUSUAL_TEXT
    titles = set(browser.load_queries()) - {"style", "predictions", "targets", "forecast"}
    if make_case is make_extended_case:
        model = rg.RankModel(
            60, initial=make_text_label_case(tmp_path)[0], rng=1, store=f"neo4j:{name}"
        )
        model.run_model()
        graph = rg.read(model.store)
    else:
        rg.write(graph, rg.Neo4jStore(name))
    labels, edges, births = graph.labels, graph.labels[graph.edges()].tolist(), graph.births()

    def run_query(title, *options):
        titles.remove(title)
        return cypher(get_browser_query(name, "--query", title, *options))

    def get_drawn_edges(title, *options):
        endpoints = (
            relationship.nodes
            for _, relationship, _ in run_query(title, *options)
            if relationship is not None
        )
        return {(source["label"], target["label"]) for source, target in endpoints}

    def get_induced_edges(edges, nodes):
        return {tuple(edge) for edge in edges if set(edge) <= set(nodes)}

    assert get_drawn_edges("first") == get_induced_edges(edges, labels[:100])
    assert get_drawn_edges("core") == get_induced_edges(edges, graph.top(20))
    assert get_drawn_edges("neighbourhood", "--node", node) == {
        tuple(edge) for edge in edges if node in edge
    }
    assert run_query("rank", "--node", node) == [[node, graph.degree(node), graph.rank(node)]]
    assert run_query("summary") == [
        [graph.n_nodes, graph.n_edges, True, json.dumps(graph.metadata)]
    ]
    hubs = graph.top(10)
    assert [[n, d, to_numpy_time(birth), *rest] for n, d, birth, *rest in run_query("hubs")] == [
        [n, graph.degree(n), None if births is None else births[i]]
        + ([] if graph.scores is None else [graph.scores[i]])
        for n, i in zip(hubs, graph.node(hubs), strict=True)
    ]
    counts = enumerate(graph.degree_histogram())
    assert run_query("degrees") == [
        [d, n, float(f"{n / graph.n_nodes:.3g}")] for d, n in counts if n
    ]
    walk = run_query("walk", "--node", node)
    assert ([step for step, *_ in walk], walk[0][2]["label"]) == (list(range(21)), node)
    for (_, _, current), (_, relationship, following) in itertools.pairwise(walk):
        assert set(relationship.nodes) == {current, following}

    if births is None:
        for title in titles:
            assert (
                "has no times"
                in run_cli("neo4j", "browse", name, "--query", title, "--no-open").stderr
            )
        return
    by_age = np.argsort(births, kind="stable")
    sampled = [by_age[2**k - 1] for k in range(8) if 2**k <= len(by_age)]
    assert [[n, to_numpy_time(birth), *rest] for n, birth, *rest in run_query("age")] == [
        [labels[i], births[i], graph.degree(labels[i]), graph.rank(labels[i])] for i in sampled
    ]
    assert get_drawn_edges("newest") == {
        tuple(edge) for edge in edges if set(edge) & set(labels[by_age[-10:]])
    }
    past = graph.before(time)
    assert get_drawn_edges("before", "--time", time) == set(
        map(tuple, past.labels[past.edges()].tolist())
    )
    history, times = run_query("history", "--node", node), graph.times()
    node_times = times[[node in edge for edge in edges]]
    assert (to_numpy_time(history[0][0]), to_numpy_time(history[-1][0]), len(history)) == (
        node_times.min(),
        times.max(),
        20,
    )
    for snapshot_time, degree, rank in history:
        snapshot = graph.before(
            to_numpy_time(snapshot_time)
            + (
                np.timedelta64(1, "us")
                if isinstance(to_numpy_time(snapshot_time), np.datetime64)
                else 1
            )
        )
        assert (degree, rank) == (snapshot.degree(node), snapshot.rank(node))
    assert not titles


UNIX_SECONDS = np.array([1_082_040_961, 1_083_369_600, 1_098_777_120])
UNIX_DATES = ["2004-04-15T14:56:01+00:00", "2004-05-01T00:00:00+00:00", "2004-10-26T07:52:00+00:00"]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (UNIX_SECONDS, UNIX_DATES),
        (UNIX_SECONDS + 0.25, UNIX_DATES),
        (UNIX_SECONDS * 10**9, UNIX_DATES),
        ([1999.0, 2000.5, 2003.0], ["1999", "2000.5", "2003"]),
        ([60, 10**8, 10**9], ["60", "100000000", "1000000000"]),  # seconds since the start
    ],
    ids=["seconds", "fractional-seconds", "nanoseconds", "years", "elapsed"],
)
def test_tables_show_unix_times_as_dates_and_years_as_integers(
    neo4j_store, cypher, times, expected
):
    rg.write(rg.Graph([[1, 0], [2, 0], [3, 0]], 5, times=times), neo4j_store)

    def get_column(index, *options):
        values = [row[index] for row in cypher(get_browser_query(neo4j_store.name, *options))]
        return [v.to_native().isoformat() if hasattr(v, "to_native") else str(v) for v in values]

    assert get_column(0, "--query", "history", "--node", 0) == expected
    assert get_column(1, "--query", "age") == [expected[0], expected[0], expected[2]]
    assert get_column(2, "--query", "hubs") == [expected[0], *expected, "None"]
    isolated = run_cli(
        "neo4j", "browse", neo4j_store.name, "--query=history", "--node=4", "--no-open"
    )
    assert "node 4 has no edges" in isolated.stderr


@pytest.mark.parametrize(
    ("times", "first", "middle", "last", "late"),
    [
        (UNIX_SECONDS, "2004-04-15T14:56:01Z", "2004-06-01", "2004-10-26T07:52:00Z", "2005-01-01"),
        ([1999.0, 2000.5, 2003.0], "1999", "2001", "2003", "20010101"),
        (
            UNIX_SECONDS.astype("datetime64[s]"),
            "2004-04-15T14:56:01",
            "2004-06-01",
            "2004-10-26T07:52:00",
            "2005-01-01",
        ),
    ],
    ids=["unix", "years", "dates"],
)
def test_time_outside_edge_times_reports_their_range(neo4j_store, times, first, middle, last, late):
    rg.write(rg.Graph([[1, 0], [2, 0], [3, 0]], 4, times=times), neo4j_store)
    results = [
        run_cli("neo4j", "browse", neo4j_store.name, "--no-open", "--time", time)
        for time in (first, middle, last, late)
    ]
    hint = f"the graph's edges have times from {first} to {last}"
    assert [result.exit_code for result in results] == [1, 0, 0, 0]
    assert [hint in result.stderr for result in results] == [True, False, False, True]


def test_browse_adds_labels_and_removes_spurious_births_of_release_0_1_0(neo4j_store, cypher):
    rg.write(rg.Graph([[1, 0], [2, 0]], 3), neo4j_store)
    downgrade = "SET g.grown = true, g.timed = null, n.birth = n.id, n.label = null"
    cypher(f"{MATCH_NODES} {downgrade}", name=neo4j_store.name)
    hubs = cypher(get_browser_query(neo4j_store.name, "--query", "hubs"))
    assert hubs == [[0, 2, None], [1, 1, None], [2, 1, None]]
    assert (neo4j_store.attributes, neo4j_store.times()) == ({}, None)


def test_browse_options_select_query_and_are_validated(neo4j_store):
    name = neo4j_store.name
    rg.grow(20, store=neo4j_store)
    assert get_browser_query(name, "--node", 3).startswith("// neighbourhood")
    assert get_browser_query(name, "--time", 3).startswith("// before")
    assert "label: 10}" in get_browser_query(name, "--query", "rank")
    assert "caption: '{label}'" in get_browser_query(name, "--query", "style")
    for options, message in [
        (["--node", "ann"], "no node labelled 'ann'"),
        (["--query", "core", "--node", 3], "'core' does not accept node"),
        (["--query", "before"], "--time"),
        (["--time", "2020-01-01"], "times are numbers"),
    ]:
        assert message in run_cli("neo4j", "browse", name, "--no-open", *options).stderr
    assert all(
        title in run_cli("neo4j", "browse", "--help").stdout for title in browser.load_queries()
    )
