"""Events, compared with a plain list of rows, through every transform, format and store."""

import json
import pickle

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from neo4j_tools import get_database_size, run_cli
from paths import SHARED_DATA

import rankgrowth as rg
from rankgrowth.graphstore.graph_builder import build_from_numbers
from rankgrowth.graphstore.protocols import ReadNotes
from rankgrowth.graphstore.summary import format_summary, summarize_graph
from rankgrowth.graphstore.timestamps import check_time_is_unambiguous
from rankgrowth.graphstore.transforms import apply_time_unit, set_directed

# Unsorted, with equal times, repeats, a reciprocal pair, and a node that has only a self-loop.
ROWS = [("b", "a", 5), ("c", "a", 3), ("b", "a", 3), ("a", "b", 3), ("d", "d", 1), ("c", "b", 9)]
EVENTS = sorted(ROWS, key=lambda row: row[2])
START = 1_600_000_000


def read_rows(rows=ROWS, **options):
    return rg.read(pd.DataFrame(rows, columns=["source", "target", "time"]), **options)


def list_events(graph):
    return list(graph.events().itertuples(index=False, name=None))


def create_random_graph(dtype):
    """600 rows, which fill several Neo4j pages. Some float times and dates are missing."""
    rng = np.random.default_rng(0)
    rows, times = rng.integers(0, 12, (600, 2)), (rng.integers(0, 40, 600) + START).astype(dtype)
    if times.dtype.kind != "i":
        times[rows[:, 0] == 3] = None
    return build_from_numbers(rows, 12, times=times / 3 if dtype is float else times)


@pytest.fixture(params=["memory", "neo4j"])
def store(request):
    return rg.MemoryStore() if request.param == "memory" else request.getfixturevalue("neo4j_store")


@pytest.mark.parametrize("rows", [ROWS, sorted(ROWS)])
def test_events_are_all_rows_in_stable_time_order(rows):
    graph = read_rows(rows)
    assert list_events(graph) == sorted(rows, key=lambda row: row[2])
    arcs = zip(map(tuple, graph.labels[graph.edges()]), graph.times(), strict=True)
    assert dict(arcs) == {("b", "a"): 3, ("c", "a"): 3, ("a", "b"): 3, ("c", "b"): 9}
    assert repr(graph) == "<Graph: 4 nodes, 3 edges, 4 directed edges, 6 events>"
    assert graph.get_events().endpoints.dtype == np.int32


def test_graph_without_timed_repeats_stores_no_events():
    graph = read_rows([("a", "b", 2), ("a", "b", None), ("c", "c", None), ("b", "c", 1)])
    assert graph.explicit_events is None
    assert list_events(graph) == [("b", "c", 1), ("a", "b", 2)]
    assert list_events(rg.grow(3, m=1, alpha=9, rank_by="age", rng=0)) == [(1, 0, 1), (2, 0, 2)]


def test_untimed_graph_has_no_events():
    graph = rg.read(read_rows(), time=False)
    with pytest.raises(ValueError, match="no times"):
        graph.events()
    graph.read_notes = ReadNotes(time_candidates=("sent", "read"))
    for call in rg.Graph.events, check_time_is_unambiguous:
        with pytest.raises(ValueError, match=r"sent, read.*--time.*--no-time"):
            call(set_directed(graph, False))


@pytest.mark.parametrize("limit", [2, 4, 6, 10])
def test_before_keeps_earlier_events(limit):
    assert list_events(read_rows().before(limit)) == [row for row in EVENTS if row[2] < limit]


@pytest.mark.parametrize("labels", ["ab", "cd", "bc", "abcd"])
def test_subgraph_keeps_events_among_its_nodes(labels):
    expected = [row for row in EVENTS if set(row[:2]) <= set(labels)]
    assert list_events(read_rows().subgraph(set(labels))) == expected


def test_undirected_events_take_direction_of_first_edge():
    expected = [("b", "a", 3) if row == ("a", "b", 3) else row for row in EVENTS]
    assert list_events(read_rows(directed=False)) == expected
    assert list_events(read_rows(directed=True)) == EVENTS
    reciprocal = read_rows([("a", "b", 2), ("b", "a", 1)], directed=False)
    assert list_events(reciprocal) == [("a", "b", 1), ("a", "b", 2)]


def test_two_mode_reading_keeps_events():
    expected = [(f"left-{source}", f"right-{target}", time) for source, target, time in EVENTS]
    assert list_events(read_rows(two_mode=True)) == expected


def test_node_table_join_keeps_events_and_adds_inherited_times():
    nodes = pd.DataFrame({"id": ["e", "d", "c", "b", "a"], "born": [0, 0, 0, 0, 7]})
    graph = read_rows([*ROWS, ("a", "c", None)], nodes=nodes, birth="born")
    assert list_events(graph) == [*EVENTS[:-1], ("a", "c", 7), EVENTS[-1]]
    assert list_events(graph.before(8)) == list_events(graph)[:-1]


def test_self_loops_do_not_change_inferred_likelihood():
    grown, rule = rg.grow(60, rng=0), rg.ByRank(rank_by="pagerank")
    rows = np.column_stack([grown.edges(), grown.times()]).tolist()
    graphs = read_rows(rows), read_rows([*rows, (59, 59, 1)])
    assert len({rg.infer(graph, rule, rng=0).best.gain for graph in graphs}) == 1


def test_copies_keep_events():
    graph = read_rows()
    assert list_events(pickle.loads(pickle.dumps(graph))) == list_events(rg.read(graph)) == EVENTS


def test_growth_appends_events(store, tmp_path):
    options = {"m": 1, "initial": read_rows(), "rng": 0}
    rg.RankModel(6, store=store, **options).run_model()
    rg.grow_to_parquet(tmp_path / "a.parquet", 6, **options)
    new_edges = zip(store.labels[store.edges()[4:]], [10, 11], strict=True)
    expected = EVENTS + [(*edge, time) for edge, time in new_edges]
    for graph in store, rg.read(tmp_path / "a.parquet"), rg.grow(6, **options):
        assert list_events(graph) == expected
    assert list_events(rg.RankModel.resume(store, 7).store) == expected


@pytest.mark.parametrize("dtype", [int, float, "M8[s]", "M8[ns]"])
@pytest.mark.parametrize("suffix", ["parquet", "csv", "tsv", "txt", "graphml"])
def test_file_round_trip_keeps_events(tmp_path, suffix, dtype):
    graph = create_random_graph(dtype)
    rg.write(graph, path := tmp_path / f"a.{suffix}")
    copy = rg.read(path)
    pd.testing.assert_frame_equal(copy.events(), graph.events(), check_exact=True)
    assert sorted(copy.edges().tolist()) == sorted(graph.edges().tolist())


@pytest.mark.parametrize("dtype", [int, float, "M8[s]", "M8[ns]"])
def test_store_round_trip_keeps_events(store, dtype):
    rg.write(graph := create_random_graph(dtype), store)
    for copy in store, rg.read(store), store.subgraph(range(12)):
        pd.testing.assert_frame_equal(copy.events(), graph.events(), check_exact=True)


def test_only_repeats_need_parquet_version_2(tmp_path):
    for version, graph in (2, read_rows()), (1, read_rows().subgraph(["b", "c"])):
        rg.write(graph, path := tmp_path / f"{version}.parquet")
        assert (
            json.loads(pq.read_metadata(path).metadata[b"rankgrowth"])["format_version"] == version
        )
        assert len(pd.read_parquet(path)) == len(graph.edges())
    reversed_graph = rg.read(tmp_path / "2.parquet", columns=("target", "source"))
    assert list_events(reversed_graph) == [(b, a, time) for a, b, time in EVENTS]


def test_corrupt_parquet_event_table_raises_value_error(tmp_path):
    rg.write(read_rows(), path := tmp_path / "a.parquet")
    offset, _ = json.loads(pq.read_metadata(path).metadata[b"rankgrowth.events"])
    data = bytearray(path.read_bytes())
    data[offset + 60] ^= 1
    path.write_bytes(data)
    with pytest.raises(ValueError, match="corrupt"):
        rg.read(path)


def test_only_repeats_need_neo4j_version_2(neo4j_store, cypher):
    size = get_database_size(cypher)
    query = "MATCH (g:RankGraph {name: $name}) RETURN g.version, g.events"
    for expected, graph in ([2, 6], read_rows()), ([1, None], read_rows(ROWS[:2])):
        rg.write(graph, neo4j_store, force=True)
        assert cypher(query, name=neo4j_store.name) == [expected]
    neo4j_store.drop()
    assert get_database_size(cypher) == size


def test_admin_export_has_all_events_and_matrix_market_warns(tmp_path):
    rg.write(create_random_graph(int), tmp_path / "a", format="neo4j-admin")
    assert len(pd.read_csv(tmp_path / "a" / "relationships.csv")) == 600
    with pytest.warns(UserWarning, match="cannot hold edge times"):
        rg.write(read_rows([(1, 2, 5), (1, 2, 6)]), tmp_path / "a.mtx")


def test_summary_counts_edges_events_and_unused_input():
    graph = read_rows()
    graph.read_notes = ReadNotes(("weight", "column 5"), (), 2)
    summary = summarize_graph(graph, graph.degree_histogram())
    assert [summary[name] for name in ("nodes", "edges", "arcs", "events")] == [4, 3, 4, 6]
    assert (summary["repeats_dropped"], summary["skipped_rows"]) == (1, 2)
    formatted = format_summary(summary)
    assert formatted["unused_columns"] == "weight, column 5"
    names = "edges", "directed_edges", "untimed_edges", "repeats_not_in_edges"
    assert [formatted[name] for name in names] == [3, 4, summary["untimed_arcs"], 1]
    assert not [name for name in formatted if "arcs" in name]


@pytest.mark.parametrize(("unit", "ticks"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_unix_times_compare_with_and_convert_to_dates(unit, ticks):
    graph = read_rows([(a, b, (START + time) * ticks + 1) for a, b, time in ROWS])
    dates = apply_time_unit(graph, unit)
    expected = pd.to_datetime(graph.events()["time"], unit=unit)
    assert dates.events()["time"].tolist() == expected.tolist()
    for limit, count in (expected[4], 4), ("2020-09-13T12:26:47", 5), ("2021-01-01", 6):
        assert len(graph.before(limit).events()) == len(dates.before(limit).events()) == count


def test_time_unit_converts_births_fractions_and_missing_times():
    graph = apply_time_unit(rg.Graph([(1, 0), (2, 0)], 3, times=[1.5, None], births=[0, 1, 2]), "s")
    assert graph.times().view(np.int64).tolist() == [1_500_000, 2_000_000]
    assert graph.births().dtype == "M8[us]"


def test_invalid_unix_times_raise_value_error():
    with pytest.raises(ValueError, match="times are numbers"):
        read_rows().before("2020-01-01")
    with pytest.raises(ValueError, match="outside the years 1 to 9999"):
        apply_time_unit(read_rows([("a", "b", START * 1000)]), "s")
    with pytest.raises(ValueError, match="no times were read"):
        apply_time_unit(rg.read([(1, 2)]), "s")


def test_browse_accepts_date_on_unix_times(neo4j_store, neo4j_env):
    rg.write(create_random_graph(int), neo4j_store)
    result = run_cli(
        "neo4j", "browse", neo4j_store.name, "--no-open", "--time", "2020-09-13T12:26:47"
    )
    with rg.Neo4jStore(neo4j_store.name) as store:  # configured by NEO4J_*, as the command's is
        assert result.stdout.strip() == store.browser_link(time=START + 7)


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="no shared data")
def test_college_messages_are_all_kept():
    path = SHARED_DATA / "temporal" / "CollegeMsg.txt.gz"
    expected = pd.read_csv(path, sep=" ", header=None).sort_values(2, kind="stable")
    assert np.array_equal(rg.read(path, time=2).events(), expected)
