"""Tables that resemble another layout are read correctly, or raise an error with a valid hint."""

import numpy as np
import pandas as pd
import pytest
from paths import TEST_DATA
from table_layouts import get_labelled_edges, make_file_reader

import rankgrowth as rg
from rankgrowth.graphstore.attributes import as_list

TABLES = TEST_DATA / "tables"
TWO_MODE_ROWS = np.random.default_rng(1).integers(1, [31, 13], (150, 2))


@pytest.fixture
def read_file(tmp_path):
    return make_file_reader(tmp_path)


@pytest.mark.parametrize(
    "names", [("clinic_id", "drug_id"), ("plant", "bee"), (":START_ID(A)", ":END_ID(B)"), (0, 1)]
)
@pytest.mark.parametrize("options", [{}, {"columns": (0, 1)}])
def test_separately_numbered_columns_require_mode_option(names, options):
    frame = pd.DataFrame(TWO_MODE_ROWS, columns=names)
    with pytest.raises(ValueError, match=r"--two-mode .* --one-mode"):
        rg.read(frame, **options)
    assert [rg.read(frame, two_mode=mode, **options).n_nodes for mode in (True, False)] == [42, 30]


@pytest.mark.parametrize(
    "names", [("from_id", "to_id"), ("user_id", "quoted_user_id"), ("Person1.id", "Person2.id")]
)
def test_columns_of_one_type_are_merged(names):
    assert rg.read(pd.DataFrame(TWO_MODE_ROWS, columns=names)).n_nodes == 30


def test_dense_graph_with_one_id_range_has_one_mode():
    rows = np.random.default_rng(1).integers(1, 31, (300, 2))
    assert rg.read(pd.DataFrame(rows, columns=["caller", "callee"])).n_nodes == 30
    without_loops = rows[rows[:, 0] != rows[:, 1]]
    assert rg.read(pd.DataFrame(without_loops, columns=["user_id", "friend_id"])).n_nodes == 30


@pytest.mark.parametrize("separator", ["::", "~~", ", ", " | ", "→", "^", "]"])
@pytest.mark.parametrize("label", ["b", '"b"', "7"])
def test_any_separator_is_accepted(read_file, separator, label):
    text = f"from/to/time\na:1/{label}/5\nfrom/to/time\n{label}/c/6\n".replace("/", separator)
    graph, label = read_file(text, separator=separator), label.strip('"')
    assert get_labelled_edges(graph) == [("a:1", label), (label, "c")]
    assert graph.times().tolist() == [5, 6]


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("ann::bob\nbob::cy\n", [("ann", "bob"), ("bob", "cy")]),
        ("1::2::a, b|c\n2::3::d, e|f\n", [(1, 2), (2, 3)]),
        ("std::a std::b\nstd::b std::c\n", [("std::a", "std::b"), ("std::b", "std::c")]),
        ("http://a,http://b\nhttp://b,c\n", [("http://a", "http://b"), ("http://b", "c")]),
        ("w,from,to\n1,a,b,x,y\n2,b,c,x,y\n", [("a", "b"), ("b", "c")]),
        ("1 2\n2 3\n3 1\n1 4\n0 0\n", [(1, 2), (2, 3), (3, 1), (1, 4)]),
        (
            ",a,b,c,n\na,0,1,1,2\nb,1,0,1,2\nc,1,0,0,1\nall,2,1,2,\n",
            [("a", "b"), ("a", "c"), ("b", "a"), ("b", "c"), ("c", "a")],
        ),
    ],
)
def test_layout_is_read_without_options(read_file, text, edges):
    graph = read_file(text)
    assert (get_labelled_edges(graph), graph.n_nodes) == (edges, len({*sum(edges, ())}))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("from to\n7 a b\n3 b c\n", {}, "cannot detect"),  # may have R's row names
        ("0,1\n1,2\n1,3\n2,3\n", {}, "header or an edge"),
        ("0,1\n3,2\n0,4\n2,0\n", {}, "header or an edge"),
        ("Jo Fox Al Day\nAl Day Jo Fox Ed Roe\n", {"format": "adjlist"}, "'Al Day' appears to be"),
        ((TABLES / "name_degree.csv").read_text(), {}, "describe nodes.*--nodes"),
        ("from,to\n,a\n", {"skip_incomplete": True}, "every row lacks an endpoint"),
        ("1 2 50\n3 60\n2 3 70\n", {"skip_incomplete": True}, "line 2: .* short row"),
    ],
)
def test_ambiguous_table_raises_value_error(read_file, text, options, message):
    with pytest.raises(ValueError, match=message):
        read_file(text, **options)


@pytest.mark.parametrize(
    "text", ["1 2\n9\n2 3\n8\n", "from,to,w\n,9,1\n1,2,1\n2,3,1\n8\n", "1,2\n9,\n,8\n2,3\n"]
)
def test_incomplete_rows_are_skipped_and_counted(read_file, text):
    with pytest.raises(ValueError, match="--skip-incomplete"):
        read_file(text)
    graph = read_file(text, skip_incomplete=True)
    assert (graph.labels.tolist(), graph.read_notes.skipped_rows) == ([1, 2, 3], 2)


@pytest.mark.parametrize(
    ("name", "attribute", "values"),
    [
        ("pipes_with_lists", "languages", ["en;fr", "en;es"]),
        ("comment_header", "year", [1990, 1991]),
        ("thousands_points", "followers", [2400, 35]),
        ("thousands_points", "score", [0.5, 1.5]),
        ("thousands_commas", "followers", [2400, 35]),
    ],
)
def test_sample_node_table_has_expected_attribute(name, attribute, values):
    graph = rg.read(TABLES / "nodetable_edges.csv", nodes=TABLES / f"nodetable_{name}.csv")
    assert (graph.n_nodes, as_list(graph.attributes[attribute])[:2]) == (6, values)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("id\tx\ty\n1\t2,400\t0,5\n2\t3\t1\n", [2.4, 3]),
        ("id\tx\ty\n1\t2,400\t0.5\n2\t3\t1\n", [2400, 3]),
        ("id;x\n1;2.400\n2;1.000.000\n", [2400, 10**6]),
        ("id,x\n1,2.400\n2,3\n", [2.4, 3]),
        ("# id x\n1 5\n2 6\n", [5, 6]),
        ("id;x\n1;2,400\n2;3\n", None),
    ],
)
def test_node_table_has_one_number_convention(tmp_path, text, values):
    (tmp_path / "nodes.csv").write_text(text)
    if values is None:
        with pytest.raises(ValueError, match="'2,400' has an ambiguous comma"):
            rg.read([(1, 2)], nodes=tmp_path / "nodes.csv")
    else:
        assert rg.read([(1, 2)], nodes=tmp_path / "nodes.csv").attributes["x"].tolist() == values
