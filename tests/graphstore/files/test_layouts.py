"""Each table layout parses correctly, by default or with the option that the error suggests."""

import csv

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from paths import TEST_DATA
from table_layouts import (
    AMBIGUOUS_LAYOUTS,
    UNAMBIGUOUS_LAYOUTS,
    generate_edges,
    get_labelled_edges,
    has_same_edges,
    make_file_reader,
    make_row_formatter,
    read_with_hinted_options,
)

import rankgrowth as rg

TABLES = TEST_DATA / "tables"
# The error cannot know a file's encoding.
ENCODINGS = {
    "excel_cp1252.csv": "cp1252",
    "excel_utf16.txt": "utf-16",
    "pajek_latin1.net": "latin-1",
}
TWO_LABEL_COLUMNS = "genus,species,p,q,r\nG,x,1,0,0\nG,y,0,0,2\nH,z,0,1,0\nH,w,1,0,0\n"
EXPECTED = list(csv.DictReader((TABLES / "expected.tsv").read_text().splitlines(), delimiter="\t"))


@pytest.fixture
def read_file(tmp_path):
    return make_file_reader(tmp_path)


@pytest.mark.parametrize("row", EXPECTED, ids=[row["file"] for row in EXPECTED])
def test_sample_file_has_expected_counts_and_times_after_following_hints(row):
    path, options = TABLES / row["file"], {}
    if path.name in ENCODINGS:
        with pytest.raises(ValueError, match="--encoding"):
            rg.read(path)
        options["encoding"] = ENCODINGS[path.name]
    graph, options = read_with_hinted_options(path, **options)
    assert not (options and row["with_no_options"] == "read")
    assert (graph.n_nodes, graph.n_edges) == (int(row["nodes"]), int(row["edges"]))
    if row["first_time"] == "none":
        assert graph.times() is None
    else:
        times = graph.get_events()[1]
        assert times[0] == np.array(row["first_time"]).astype(times.dtype)


@pytest.mark.parametrize("label_style", ["sequential", "sparse", "named"])
@pytest.mark.parametrize("layout", [*UNAMBIGUOUS_LAYOUTS, *AMBIGUOUS_LAYOUTS])
def test_layout_round_trips_with_hinted_options(tmp_path, layout, label_style):
    edges = generate_edges(1, 20, 50, label_style)
    (tmp_path / "a.txt").write_text({**UNAMBIGUOUS_LAYOUTS, **AMBIGUOUS_LAYOUTS}[layout](edges))
    graph, options = read_with_hinted_options(tmp_path / "a.txt", edges)
    assert has_same_edges(graph, edges)
    assert not (options and layout in UNAMBIGUOUS_LAYOUTS)


def test_table_error_includes_row_preview(read_file):
    with pytest.raises(ValueError, match="--columns 2,3") as error:
        read_file("140\t1157\t1232\n160\t1157\t1191\n500\t1232\t1191\n")
    assert str(error.value).splitlines()[1:3] == [
        "First rows, as parsed:",
        "  140 | 1157 | 1232",
    ]


def format_rows(table):
    return "".join(" ".join(map(str, row)) + "\n" for row in table)


def test_rating_column_is_not_an_endpoint_candidate(read_file):
    table = np.random.default_rng(1).integers([1, 100, 1], [60, 160, 6], (200, 3))
    assert get_labelled_edges(read_file(format_rows(table)))[0] == tuple(table[0, :2])
    with pytest.raises(ValueError, match="cannot detect"):  # cardinality like that of node ids
        read_file(format_rows(np.column_stack([table[:, :2], 1000 + np.arange(200) % 25])))


def test_low_column_overlap_raises_except_for_edges_suffix(read_file):
    table = np.random.default_rng(1).integers([0, 95, 5000], [100, 200, 5100], (500, 3))
    with pytest.raises(ValueError, match="share too few values"):
        read_file(format_rows(table))
    assert read_file(format_rows(table), "a.edges").n_edges > 400  # Network Repository's suffix


def test_endpoint_detection_reads_all_rows_of_sorted_table(read_file):
    rng = np.random.default_rng(1)
    table = np.column_stack([np.arange(40_000) // 4, 9999 - np.arange(40_000) // 4])
    assert (
        read_file(format_rows(np.column_stack([table, rng.integers(1, 50, 40_000)]))).n_nodes
        == 10_000
    )


def test_overlapping_user_and_movie_ids_require_two_mode_option(read_file):
    text = "userId,movieId,rating\n1,1,4.5\n1,2,3\n2,1,5\n"
    with pytest.raises(ValueError, match="--two-mode"):
        read_file(text)
    assert get_labelled_edges(read_file(text, two_mode=True))[0] == ("left-1", "right-1")
    assert read_file(text, two_mode=False).n_nodes == 2


@pytest.mark.parametrize(
    ("text", "options", "edges"),
    [
        ("0 2 0\n0 0 0\n7 0 0\n", {"format": "matrix"}, [(0, 1), (2, 0)]),
        ("0,1,0,\n0,0,0,\n1,0,0,\n", {}, [(0, 1), (2, 0)]),
        (",b,a\na,1,0\nb,0,0\n", {}, [("a", "b")]),
        ("Title\n,a,b,c,\na,-,1,NA,\nb,,-,,\nc,1,0,-,\n", {}, [("a", "b"), ("c", "a")]),
        ("0 5 7 9\n5 0 1 0\n7 0 0 0\n9 1 0 0\n", {}, [(5, 7), (9, 5)]),
        (",p,q,r\nx,1,0,0\ny,0,0,2\n", {}, [("x", "p"), ("y", "r")]),
        (",fox,hare,owl\ngrass,0,1,0\nhare,1,0,0\n", {}, [("grass", "hare"), ("hare", "fox")]),
        ("1 0 0\n0 0 1\n", {"format": "matrix"}, [("left-0", "right-0"), ("left-1", "right-2")]),
        (",p,q,r\nx,0,1,0\ny,0,0,0\nz,0,0,0\n", {"two_mode": True}, [("x", "q")]),
        (",p,q,r\nx,0,1,0\ny,0,0,0\nz,0,0,0\n", {"two_mode": False}, [("x", "y")]),
        (",p,q,r\nann,x,,\nbob,,,x\n", {}, [("ann", "p"), ("bob", "r")]),
        ("id,p,q\na,1,0\nb,0,0\nc,0,1\n", {"two_mode": True}, [("a", "p"), ("c", "q")]),
        (",a,b,c\na,0,2.5,inf\nb,inf,0,inf\nc,7,Inf,0\n", {}, [("a", "b"), ("c", "a")]),
        (
            "0,1,2,3,4\ninf,2.0,inf,inf,inf\n"
            + "inf,inf,inf,inf,inf\n" * 3
            + "1.0,inf,inf,inf,inf\n",
            {},
            [(0, 1), (4, 0)],
        ),
        ("A,B,C\n0,1,0\n0,0,0\n1,0,0\n", {}, [("A", "B"), ("C", "A")]),
        (",id,a,b,c\n0,a,0,1,0\n1,b,0,0,0\n2,c,1,0,0\n", {}, [("a", "b"), ("c", "a")]),
        (TWO_LABEL_COLUMNS, {"format": "matrix"}, [("x", "p"), ("y", "r"), ("z", "q"), ("w", "p")]),
        ("1 2 3\n2 3 1\n3 1 2\n", {}, [(1, 2), (2, 3), (3, 1)]),
    ],
)
def test_matrix_parses_to_expected_edges(read_file, text, options, edges):
    assert get_labelled_edges(read_file(text, **options)) == edges


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("0 2 0\n0 0 0\n7 0 0\n", {}, "--format matrix"),
        ("1 0 0\n0 0 1\n0 1 1\n1 0 0\n1 0 1\n0 1 0\n", {}, "--format matrix"),
        ("bee,p,q\nx,0,4\ny,0,0\nz,3,0\n", {}, "--format matrix"),
        (",p,q,r\nx,0,1,0\ny,0,0,0\nz,0,0,0\n", {}, "--two-mode .* --one-mode"),
        (",a,b,Total\na,0,1,1\nb,1,0,1\nTotal,1,1,2\n", {}, "'Total' appears to be a total"),
        ("-1 5 -1\n-1 -1 -1\n7 -1 -1\n", {"format": "matrix"}, "-1 appears to mean no edge"),
        (",a,b,c\na,0,2,999\nb,999,0,999\nc,7,999,0\n", {}, "999 appears to mean no edge"),
        (TWO_LABEL_COLUMNS, {}, "--format matrix"),
        ("".join(f"n{i}{' 0' * i} 1\n" for i in range(5)), {}, "pad its rows with 0\n"),
        (
            ",a,b,c,d\na,0,1,0,0\nb,O,0,0,0\nc,1,0,0,0\nd,1,0,0,0\n",
            {"format": "matrix"},
            "'O' is not",
        ),
        (",a,a,b\nx,0,1,0\ny,1,0,0\n", {}, "unique and non-empty, got 'a'"),
        ("0 1 0\n1 q 0\n0 0 1\n", {"format": "matrix"}, "line 2: 'q' is not a number"),
        ("0 1 0\n1 0 0\n", {"format": "matrix", "two_mode": False}, "must be square"),
    ],
)
def test_ambiguous_or_invalid_matrix_raises_value_error(read_file, text, options, message):
    with pytest.raises(ValueError, match=message):
        read_file(text, **options)


def test_adjacency_lists_keep_isolated_nodes(read_file):
    graph = read_file("#grow.py a b\n# GMT\n#\nann bob cy\nbob\ndee\n", "a.adjlist")
    assert (get_labelled_edges(graph), graph.n_nodes) == ([("ann", "bob"), ("ann", "cy")], 4)
    assert get_labelled_edges(read_file("1,2,3\n2,0,0\n3,1,0\n", format="adjlist")) == [
        (1, 2),
        (1, 3),
        (3, 1),
    ]
    text = "source,target,weight\na,b,1\nc,,\n"
    with pytest.raises(ValueError, match="--format adjlist --columns 1,2"):
        read_file(text)
    assert read_file(text, format="adjlist", columns=(0, 1)).labels.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("source", "edges"),
    [
        ([(1, 2), (2, 3)], [(1, 2), (2, 3)]),
        (iter([("a", 1), (1, (0, 0))]), [("a", "1"), ("1", "(0, 0)")]),
        ([("a", "b", 0.5), ("b", "c", 1)], [("a", "b"), ("b", "c")]),
        ([(1, 2, {"w": 1}), (3, 4, {})], [(1, 2), (3, 4)]),
        ([{"to": 1, "from": 2}], [(2, 1)]),
        ([], []),
        (
            pa.table({"p": [1, 2], "q": [2, 3], "r": [[1], [2]], "s": [b"\xff", b""]}),
            [(1, 2), (2, 3)],
        ),
        (np.array([[5, 7], [7, 9]], np.uint8), [(5, 7), (7, 9)]),
        (np.array([[5.0, 7, 0.5], [7, 9, 0.1]] * 2), [(5, 7), (7, 9)]),
        (np.array([["a", "b"]]), [("a", "b")]),
        (np.array([(1, 2)], [("target", int), ("source", int)]), [(2, 1)]),
        (np.where(np.eye(5, k=4), 2.5, np.inf), [(0, 4)]),
        (np.eye(3, k=1, dtype=bool), [(0, 1), (1, 2)]),
        (pd.DataFrame(np.eye(3, k=1)), [(0, 1), (1, 2)]),
        (pd.DataFrame(np.eye(3, k=1), [7, 8, 9], [7, 8, 9]), [(7, 8), (8, 9)]),
        (pd.DataFrame(np.eye(2, k=1), ["a", "b"], ["a", "b"]), [("a", "b")]),
        (pd.DataFrame(np.eye(2, 3), ["a", "b"], ["p", "q", "r"]), [("a", "p"), ("b", "q")]),
        (pd.DataFrame({"p": [1, 2], "q": [2, 3]}, ["x", "y"]), [(1, 2), (2, 3)]),
    ],
)
def test_in_memory_table_parses_to_expected_edges(source, edges):
    assert get_labelled_edges(rg.read(source)) == edges


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([(1, 2), (3,)], r"row 1 is \(3,\)"),
        (["ab", "bc"], "row 0 is 'ab'"),
        ([(1, None)], "missing node id in row 0"),
        (np.arange(4), "2-dimensional, got shape"),
        (np.array([[0, 1, 2], [1, 2, 3]]), "transpose"),
        (pd.DataFrame({"a": [1], "b": [0.5]}), "fractions"),
    ],
)
def test_invalid_in_memory_table_raises_value_error(source, message):
    with pytest.raises(ValueError, match=message):
        rg.read(source)


def test_endpoint_detection_applies_to_dataframe_array_and_parquet(tmp_path):
    edges = generate_edges(1, 20, 50, "sparse")
    frame = pd.DataFrame([(20 * i, *edge) for i, edge in enumerate(edges)], columns=[*"pqr"])
    frame.to_parquet(tmp_path / "a.parquet")
    for source in frame, frame.to_numpy(int), tmp_path / "a.parquet":
        with pytest.raises(ValueError, match="--columns 2,3"):
            rg.read(source)
        assert has_same_edges(rg.read(source, time=0), edges)


@pytest.mark.parametrize(
    "row", ["{w} {s} {t}", "{s} {w} {t}", "{i} {s} {t}", "{gs} {gt} {s} {t}", "{i} {i} {s} {t}"]
)
def test_coincidental_overlap_in_bipartite_table_requires_columns(read_file, row):
    edges = np.random.default_rng(1).integers([1, 1001], [40, 1013], (120, 2)).tolist()
    with pytest.raises(ValueError, match="--columns"):
        read_file(make_row_formatter("", row)(edges))


def test_overlap_within_jaccard_margin_raises_value_error(read_file):
    triangles = [(i, (i + 1) % 10, (i + 2) % 10 if i != 5 else 8) for i in range(10)] * 2
    with pytest.raises(ValueError, match="other columns may also"):
        read_file(format_rows(triangles))


def test_high_cardinality_column_is_not_a_rating(read_file):
    table = np.random.default_rng(1).integers([1000, 5000, 1], [1200, 5200, 60], (600, 3))
    with pytest.raises(ValueError, match="share too few values"):
        read_file(format_rows(table))


def test_attribute_table_is_not_detected_as_bipartite_matrix(read_file):
    with pytest.raises(ValueError, match="cannot detect"):
        read_file(",age,height,mass\nann,31,170,60\nbob,45,182,90\n")


def test_indicator_column_requires_nonzero_above_three_nodes(read_file):
    pairs = [(s, t, (s + t) % 2) for s in range(10, 18) for t in range(10, s)]
    del pairs[8]
    with pytest.raises(ValueError, match="--nonzero 3"):
        read_file(format_rows(pairs))
    assert read_file(format_rows(pairs), nonzero=2).n_edges == sum(
        indicator for *_, indicator in pairs
    )
    assert read_file("a b 0\nb c 0\nc a 1\n").n_edges == 3


def test_edges_suffix_accepts_weights_and_rejects_layer_column(read_file):
    weighted = "1 2 1\n1 3 2\n2 3 3\n2 4 4\n3 5 2\n4 5 4\n"
    assert read_file(weighted, "a.edges").n_edges == 6
    layered = [(layer, i, i % 8 + 1, 1) for layer in range(1, 9) for i in range(1, 9)]
    with pytest.raises(ValueError, match="--columns"):
        read_file(format_rows(layered), "a.edges")


def test_upper_triangular_pairs_are_detected_as_endpoints(read_file):
    table = [(1, 3, 4), (1, 5, 18), (2, 3, 5), (2, 5, 27), (2, 6, 12), (3, 4, 23), (3, 6, 26)]
    assert get_labelled_edges(read_file(format_rows(table))) == [row[:2] for row in table]
    # A duplicate pair, a pair outside the triangle, and unsorted rows.
    for other in [*table, (3, 6, 5)], [*table, (3, 1, 2)], table[::-1]:
        with pytest.raises(ValueError, match="--columns"):
            read_file(format_rows(other))
    with pytest.raises(ValueError, match="--columns"):  # early times are less than any node
        read_file(format_rows([(1, 7, 8), (1, 8, 9), (2, 7, 9), (2, 9, 8), (3, 8, 7), (3, 9, 7)]))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Line,From Station,To Station\n", "{gs},{s},{t}"),
        ("Entity A Type,Entity A,Entity B Type,Entity B\n", "{gs},{s},{gt},{t}"),
        ("taxon_resource,taxon_consumer\n", "{s},{t}"),
        ("", "{s},{t},P{s},P{t}"),
    ],
)
def test_endpoints_are_detected_with_paired_names_or_alias_columns(read_file, header, row):
    edges = generate_edges(1, 40, 130, "named")
    assert has_same_edges(read_file(make_row_formatter(header, row)(edges)), edges)


@pytest.mark.parametrize("row", ["{s},{t}", '"n{s}","n{t}"'])
def test_unquoted_na_target_requires_explicit_option(read_file, row):
    text = make_row_formatter("from,to\n", row)(generate_edges(1, 20, 50, "sequential")) + "77,NA\n"
    with pytest.raises(ValueError, match=r"line 52: 'NA' .* --format adjlist --columns 1,2"):
        read_file(text)
    assert "NA" not in read_file(text, format="adjlist", columns=(0, 1)).labels
    assert "NA" in read_file(text, columns=(0, 1)).labels
    assert read_file(text, skip_incomplete=True).read_notes.skipped_rows == 1
    assert "NA" in read_file(text.replace("NA", '"NA"')).labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "| from | to |\n|---|---|\n| a | b |\n| b | c |\n",
            "line 2: '---' appears to be a horizontal rule",
        ),
        ('from,to\nann,"bob, cy"\nbob,cy\n', "appears to contain lists"),
        ("a->b 1\nb->c 2\n", "a->b, which is not supported"),
        ("DL N=2\nDATA:\n0 1\n1 0\n", "UCINET"),
    ],
)
def test_unsupported_notation_raises_value_error(read_file, text, message):
    with pytest.raises(ValueError, match=message):
        read_file(text)


@pytest.mark.parametrize("extra_line", ["```", "Source: a survey", "(2 rows)"])
def test_spurious_node_table_row_raises_value_error(read_file, tmp_path, extra_line):
    nodes = tmp_path / "nodes.csv"
    nodes.write_text("name,age\nann,31\nO'Neil,\n(bob),45\n")
    assert read_file("from,to\nann,cy\n", nodes=nodes).n_nodes == 4
    nodes.write_text(f"name,age\nann,31\n{extra_line}\n")
    with pytest.raises(ValueError, match="atypical label and no values"):
        read_file("from,to\nann,cy\n", nodes=nodes)
