"""Text edge lists parse to the expected graph, or raise an error that states the cause."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_layouts import get_labelled_edges, make_file_reader

import rankgrowth as rg
from rankgrowth.graphstore.files import delimited, limits
from rankgrowth.graphstore.files.delimited import DelimitedRegion

NAMED_EDGES = [("ann", "bob"), ("bob", "cy"), ("cy", "ann"), ("dee", "ann")]
NUMBERED_EDGES = [(10, 20), (20, 30), (30, 10), (45, 10)]


@pytest.fixture
def read_file(tmp_path):
    return make_file_reader(tmp_path)


@pytest.mark.parametrize("edges", [NAMED_EDGES, NUMBERED_EDGES], ids=["names", "numbers"])
@pytest.mark.parametrize("separator", [",", ";", "\t", " ", "   ", " , ", "|"])
@pytest.mark.parametrize(
    ("preamble", "row"),
    [
        ("", "{s}~{t}"),
        ("", '"{s}"~"{t}"'),
        ("", "{s}~{t}~"),
        ("", "  {s}~{t}~0.5~1700000000 "),
        ("\ufeff", "{s}~{t}\n"),
        ("# A comment, with; all\tsorts\n%\n", "{s}~{t}\n  \n# more"),
        ("SOURCE~target\n", "{s}~{t}"),
        ("Weight~Target~note~Source\n", "2~{t}~x~{s}"),
        ("My network of friends\n\nfrom~to\n", "{s}~{t}"),
        ("Exported~2024-05-01\nSource~Target\n", "{s}~{t}"),
        ("id_1~id_2\n", "{s}~{t}"),
        ("node~neighbour\n", "{s}~{t}"),
        ("weight~buyer~seller\n", "3~{s}~{t}"),
        ("# time~src~dst\n", "99~{s}~{t}"),
        ("#source~target\n", "{s}~{t}"),
    ],
)
def test_formatting_variants_parse_to_same_edges(read_file, edges, separator, preamble, row):
    lines = [row.format(s=source, t=target) for source, target in edges]
    line_endings = itertools.cycle(["\r\n", "\r", "\n"])
    text = (preamble + "\n".join(lines)).replace("~", separator)
    assert get_labelled_edges(read_file(text)) == edges
    assert (
        get_labelled_edges(
            read_file("".join(line + next(line_endings) for line in text.split("\n")))
        )
        == edges
    )


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("007,7\n7,NA\n", [("007", "7"), ("7", "NA")]),
        ("NA 7\n007 7\n", [("NA", "7"), ("007", "7")]),
        ("0 -0\n0x1 1\n+1 1\n", [("0", "-0"), ("0x1", "1"), ("+1", "1")]),
        ("-5 0\n9223372036854775807 -5\n", [(-5, 0), (2**63 - 1, -5)]),
        ("12345678901234567890 1\n", [("12345678901234567890", "1")]),
        ("C# F#\nF# a#b\n", [("C#", "F#"), ("F#", "a#b")]),
        ("#py,#js\n#js,go\n", [("#py", "#js"), ("#js", "go")]),
        ("source,target\n#py,go\n# note\ngo,%c\n", [("#py", "go"), ("go", "%c")]),
        ('"Doe, J" "a ""b"""\n" c " "Doe, J"\n', [("Doe, J", 'a "b"'), (" c ", "Doe, J")]),
        ('source,target\n"two\r\nlines",5" nail\n', [("two\r\nlines", '5" nail')]),
        ("Doe, J;Roe, K\nRoe, K;Poe, E\n", [("Doe, J", "Roe, K"), ("Roe, K", "Poe, E")]),
        ("New York\tOslo\nOslo\tLa Paz\n", [("New York", "Oslo"), ("Oslo", "La Paz")]),
        ("1 2 {}\n2 3 {'a': 1, 'b': 2}\n3 4 {'a': 1, 'b': 2}\n", [(1, 2), (2, 3), (3, 4)]),
        ("1 2\t5\n2 3\t6\n", [(1, 2), (2, 3)]),
        ("1\t2\n2 3\n3\t4\n", [(1, 2), (2, 3), (3, 4)]),
        ("1 2  # why\n2 3\n", [(1, 2), (2, 3)]),
        ("A title in five words\n1 2\n#3 4\n2 3\n", [(1, 2), (2, 3)]),
        ("ann\xa0,\xa0bob\nbob,cy\xa0\n", [("ann", "bob"), ("bob", "cy")]),
        ("1\xa02\n2 \xa03\n", [(1, 2), (2, 3)]),
        ("ann,bob,3\ncy,dee,1\ndee,cy,2\n", [("ann", "bob"), ("cy", "dee"), ("dee", "cy")]),
        ("voter,candidate,weight\nann,bob,1\n", [("ann", "bob")]),
        ("drug,target,source\nx,p,KEGG\np,q,KEGG\n", [("x", "p"), ("p", "q")]),
        ("sep=;\nann;bob\nbob;cy\n", [("ann", "bob"), ("bob", "cy")]),
        ("source,target\na,b\nsource,target\nb,c\n,\n", [("a", "b"), ("b", "c")]),
        (",source,target\n0,a,b\n1,b,c\n", [("a", "b"), ("b", "c")]),
        ("source,target,tags\na,b,x;y\nb,c,y;z\na,c,x;z\n", [("a", "b"), ("b", "c"), ("a", "c")]),
        ("GitHub, 2019\nid_1,id_2\n0,1\n", [(0, 1)]),
        ("buyer,seller\n1,2\nbuyer,seller\n2,3\n", [(1, 2), (2, 3)]),
        ("time,cost\ncost,risk\n", [("time", "cost"), ("cost", "risk")]),
        ("2019,source,target\n5,1,2\n", [(1, 2)]),
        ("u v\nv w\n", [("u", "v"), ("v", "w")]),
        ("a b\nleft right\nc d\n", [("a", "b"), ("left", "right"), ("c", "d")]),
        ("n1,n2\nn3,n4\nn4,n5\n", [("n1", "n2"), ("n3", "n4"), ("n4", "n5")]),
        ("ann,bob\ncy,dee\n", [("ann", "bob"), ("cy", "dee")]),
        ("hub,spoke\n1,2\n2,hub\n", [("hub", "spoke"), ("1", "2"), ("2", "hub")]),
        ("ann,bob,NA\ncy,dee,1\n", [("ann", "bob"), ("cy", "dee")]),
        ("0704.1 0704.2\n0704.2 0705.1\n", [("0704.1", "0704.2"), ("0704.2", "0705.1")]),
    ],
)
def test_parser_preserves_labels_and_skips_non_edge_rows(read_file, text, edges):
    assert get_labelled_edges(read_file(text)) == edges


PATH_GRAPH = "".join(f"{i} {i + 1}\n" for i in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("# nothing\n", "no edges"),
        ("source,target\n", "no edges"),
        ("1 2\n3\n4 5\n", "line 2: '3' is a short row"),
        ("5\n1 2\n4 5\n", "line 1: '5' is a short row"),
        ("1;2\n3 4\n4 5\n", "line 1: .* short row"),
        ("1 2 9\r2 3 9\r\n\n3 4\n", "line 4: .* short row, with 2 of 3"),
        ("source,target\na,b\n,c\n", "line 3: .* empty node id"),
        ("source,target\na,b\nc\n", "line 3: .* short row"),
        ("source,target,weight\na,1\nb,2\n", "line 2: .* short row"),
        ("source,target\na,b\nDoe, J,c\n", "line 3: .* has 3 columns"),
        ("1\n2\n3\n", "at least 2 columns"),
        ('source,target\na,"b\nc,d\n', "line 2: a quote is not closed"),
        ("a,b\nb,Jos\xe9\n".encode("latin-1"), "line 2: not UTF-8"),
        ("a,b\n".encode("utf-16-le"), "not UTF-8"),
        ("buyer,seller\nann,bob\nbob,cy\n", "line 1: .* header or an edge"),
        ("Friendship network\nann bob\nbob cy\n", "line 1: .* header or an edge"),
        ("Network 2024\n" + PATH_GRAPH, "line 1: .* header or an edge"),
        ("source target\n(id) (id)\n" + PATH_GRAPH, "line 2: .* text in numeric columns"),
        ("id_1,id_2\n-,-\n1,2\n2,3\n3,1\n", "line 2: .* text in numeric columns"),
        ("Friends, all\nnode,neighbour\nann,bob\n", "line 2: .* edges above it"),
        ("1 2\n#REF! 3\n", "line 2: .* spreadsheet error"),
        ("New York  Oslo\nLa Paz  Oslo\n", "contain spaces"),
        ("Season 1\nann bob\nbob cy\ncy ann\n", "line 1: .* header or an edge"),
        ("13 12\n" + PATH_GRAPH, "line 1: .* node and edge counts"),
        ("0,1\n11,12\n12,13\n13,11\n", "line 1: .* header or an edge"),
        ("1 ann\n2 bob\n3 cy\n4 dee\n5 eve\n", "describe nodes"),
        ("a 2\nb {}\nc {}\nb 0\n", "multiline adjacency list"),
        ("(1, 2)\n(2, 3)\n", "pairs in brackets"),
        ("1 ann\n2 bob\n#\n1 2\n", "nodes above the edges"),
        ("4 4\n2 3 4\n1 3\n1 2\n1\n", "--format metis"),
        ("1,2\nsource,target\n3,4\n", "line 2: .* edges above it"),
        (PATH_GRAPH + "Total 78\n", "line 13: .* a total"),
        ("ann bob\n#bob cy\nbob dee\n", "line 2: .* comment or an edge"),
        ("target,weight\na,1\n", "cannot detect the source"),
        ("p,q,r\n1,2,3\n", "cannot detect the source"),
        ("0.5 1 2\n0.25 2 3\n", "contains fractions.* --columns 2,3"),
        ("0,ann,bob\n1,bob,cy\n", "--columns 2,3"),
        ("Jon Snow  Arya Stark\nJon Snow  Ned Stark\n", "contain spaces"),
        ("a,b,x;y\nb,c,y;z\n", "two separators"),
        ("1,2.0\n2,3.0\n", "variants of one id"),
        ("source,target\nJos\u00e9,a\na,Jose\u0301\n", "variants of one id"),
        ("# Nodes: 3 Edges: 3\n0 1\n1 2\n", "declares 3 edges, but there are 2"),
        ("# Nodes: 3 Edges: 3\n", "declares 3 edges, but there are 0"),
        ("# Nodes: 3 Edges: 1\n0 1\n1 2\n", "declares 1 edges"),
        ("# Nodes: 2 Edges: 2\n0 1\n1 2\n", "declares 2 nodes"),
        ("# Nodes: 4 Edges: 2\n0 10\n10 20\n", "declares 4 nodes"),
        ("% sym\n% 3 3 3\n1 2\n2 3\n", "declares 3 edges"),
        ("# Nodes: 99999999999 Edges: 1\n0 1\n", "the limit is"),
        ("digraph G {\na -> b\n}", "DOT is not supported"),
        ('<?xml version="1.0"?>\n<svg a="b">', "XML other than GraphML"),
    ],
)
def test_ambiguous_or_malformed_table_raises_value_error(read_file, content, message):
    with pytest.raises(ValueError, match=rf"edges\.txt: .*{message}"):
        read_file(content)


@pytest.mark.parametrize(
    ("text", "options", "edges"),
    [
        ("buyer,seller\nann,bob\n", {"header": True}, [("ann", "bob")]),
        ("source,target\nann,bob\n", {"header": False}, [("source", "target"), ("ann", "bob")]),
        ("0,1\n0,1\n1,2\n", {"header": True}, [(0, 1), (1, 2)]),
        ("#Drug\tGene\nx\tp\n", {"header": True}, [("x", "p")]),
        ("2\n3\n1 2\n", {"header": True}, [(1, 2)]),
        ("3 3 2\n0 1\n1 2\n", {"header": True}, [(0, 1), (1, 2)]),
        ("Title\np,q,r\n1,2,3\n", {"columns": ("R", "p")}, [(3, 1)]),
        ("# p q r\n1 2 3\n", {"columns": ("r", "p")}, [(3, 1)]),
        ("0.5 1 2\n0.25 2 3 x\n", {"columns": (1, 2)}, [(1, 2), (2, 3)]),
        ("1 2 0.5\n2 3\n", {"columns": (0, 1)}, [(1, 2), (2, 3)]),
        ("a,b,x;y\nb,c,y;z\n", {"separator": ","}, [("a", "b"), ("b", "c")]),
    ],
)
def test_explicit_options_resolve_ambiguity(read_file, text, options, edges):
    assert get_labelled_edges(read_file(text, **options)) == edges


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ("a", "nope")}, "no column 'nope'"),
        ({"columns": (0, 2)}, "only 2 columns"),
        ({"columns": (1, 1)}, "two different"),
        ({"columns": "ab"}, r"a \(source, target\) pair"),
        ({"format": "dot"}, "format must be one of"),
        ({"separator": ""}, "separator must be text"),
    ],
)
def test_invalid_option_raises_value_error(read_file, options, message):
    with pytest.raises(ValueError, match=message):
        read_file("a,b\n1,2\n", **options)


def test_read_preserves_direction_and_counts_loops_and_duplicates(read_file):
    graph = read_file("2 0\n0 2\n2 0\n3 3\n1 0\n2 0\n")
    assert graph.edges().tolist() == [[2, 0], [0, 2], [1, 0]]
    assert (graph.n_nodes, graph.n_edges, graph.tally) == (4, 2, (6, 1, 2))
    assert graph.in_degrees().tolist() == [2, 0, 1, 0]
    assert (graph.label(2), graph.rank(3)) == (2, 4)


@pytest.mark.parametrize("id_step", [1, 3, 10**15])
@pytest.mark.parametrize("by_source", [False, True])
def test_multi_block_deduplication_matches_dict_reference(
    read_file, monkeypatch, id_step, by_source
):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    rows = np.random.default_rng(1).integers(0, 60, (3000, 2)) * id_step
    rows = (rows[np.argsort(rows[:, 0])] if by_source else rows).tolist()
    graph = read_file("".join(f"{source} {target}\n" for source, target in rows))
    assert get_labelled_edges(graph) == list(dict.fromkeys((s, t) for s, t in rows if s != t))
    assert graph.labels.tolist() == list(range(0, 60 * id_step, id_step))


@pytest.mark.parametrize("labels", [[-3, 5, 2**63 - 1], [9, -3, 5], ["5", "007", "x"]])
def test_node_lookup_accepts_label_or_its_string(labels):
    array = np.array(labels, object if "x" in labels else np.int64)
    graph = rg.Graph(np.array([[0, 1]]), 3, labels=array)
    assert [graph.node(label) for label in (*labels, *map(str, labels))] == [0, 1, 2] * 2
    for absent in 7, "05", 10**30:
        with pytest.raises(ValueError, match="no node labelled"):
            graph.node(absent)


def test_string_id_in_last_block_converts_all_labels_to_strings(read_file, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 10)
    assert set(read_file(PATH_GRAPH + "12 007\n").labels) == {*map(str, range(13)), "007"}


def test_declared_node_count_adds_isolated_nodes(read_file):
    assert read_file("# Nodes: 5 Edges: 2\n0 1\n1 3\n").degrees().tolist() == [1, 2, 0, 1, 0]
    assert read_file("# Nodes: 3 Edges: 2\n0 1\n1 0\n1 2\n2 1\n").n_edges == 2
    assert read_file("% sym unweighted\n% 1 3 3\n1 3\n", "out.x").labels.tolist() == [1, 2, 3]


def test_konect_bipartite_ids_get_left_and_right_prefixes(read_file):
    graph = read_file("% bip unweighted\r\n% 2 2 2\r\n1 1\r\n2 1\r\n", "out.x")
    assert get_labelled_edges(graph) == [("left-1", "right-1"), ("left-2", "right-1")]
    assert graph.n_nodes == 4


def test_line_length_limit_is_inclusive(read_file):
    name = "x" * (limits.MAX_LINE_BYTES - 2)
    assert read_file(f"a b\rb {name}\nb c\n").n_nodes == 4
    with pytest.raises(ValueError, match="line 2: longer than the limit"):
        read_file(f"a b\rb {name}x\nb c\n")


FIELDS = st.sampled_from([
    "1", "0", "23", "07", "-4", "", " ", " 5", "a", "b c", "#", "#d", "% ", '"e"', '" f"', '"g',
    '"h\ni"', '""', 'j"', '"k""l"', '"m"n', "9" * 19, "\ufeffo", "\t", ",", "\v", "#N/A",
    "(1", "2)", "\xa0", "p\xa0", "1.5",
])  # fmt: skip
ROWS = st.lists(st.sampled_from(["1", "23", "0"]) | FIELDS, min_size=2, max_size=3)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(ROWS, max_size=4),
    separator=st.sampled_from(",\t "),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    width=st.integers(2, 3),
    ragged=st.booleans(),
    prefixed_row_type=st.sampled_from(["comment", "name", "ambiguous"]),
    block_bytes=st.sampled_from([1, 1000]),
    with_times=st.booleans(),
)
def test_block_parsers_match_row_parser(
    rows, separator, line_end, width, ragged, prefixed_row_type, block_bytes, with_times
):
    text = line_end.join(map(separator.join, rows)).encode()
    columns, min_width = ((1, 0, 2), 2) if with_times and width == 3 else ((width - 1, 0), width)
    region = DelimitedRegion(
        text, 0, len(text), separator, width, min_width, columns, ragged, prefixed_row_type
    )

    def get_result_or_error(function):
        try:
            return function()
        except ValueError as error:
            return str(error)

    def read_blocks():
        return [
            [str(id) for chunk in column for id in chunk.to_pylist()]
            for column in region.read_columns()
        ]

    def read_rows():
        return [
            [[*row.fields, ""][c] for row in region.iter_rows(0, len(text))] for c in region.columns
        ]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_BYTES", block_bytes)
        assert get_result_or_error(read_blocks) == get_result_or_error(read_rows)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_non_utf8_file_requires_encoding_option(read_file, encoding):
    content = "source,target\nJos\xe9,ann\n".encode(encoding)
    assert get_labelled_edges(read_file(content, encoding=encoding)) == [("Jos\xe9", "ann")]
    if encoding != "utf-8-sig":
        with pytest.raises(ValueError, match=r"not UTF-8 .* --encoding \(encoding=\)"):
            read_file(content)
    with pytest.raises(ValueError, match="'klingon' is not a known encoding"):
        read_file(content, encoding="klingon")


def test_labels_differing_in_case_stay_distinct_and_log_warning(read_file, caplog):
    assert read_file("source,target\nann,bob\nBob,cy\n").n_nodes == 4
    assert "'Bob' and 'bob' appear to be variants of one id" in caplog.text


def test_gephi_direction_depends_only_on_type_column(read_file):
    rows = "Source,Target,Type\nDirected,a,Undirected\na,b,"
    assert read_file(rows + "Undirected\n").metadata == {"directed": False}
    assert read_file(rows.replace("Directed", "Undirected") + "Mixed\n").metadata == {}


EVENTS = (
    "1 2 +1 10\n2 3 +1 20\n1 3 -1 60\n1 2 -1 30\n3 2 -1 40\n1 3 +1 50\n1 4 1 5\n1 4 -1 6\n1 4 1 7\n"
)


@pytest.mark.parametrize(
    ("network_type", "edges"),
    [
        ("asym dynamic", [(2, 3), (1, 4)]),
        ("asym unweighted", [(2, 3), (1, 4)]),
        ("sym dynamic", [(1, 4)]),
        ("bip dynamic", [("left-2", "right-3"), ("left-1", "right-4")]),
        ("asym multisigned", [(1, 2), (2, 3), (1, 3), (3, 2), (1, 4)]),
        ("asym weighted", [(1, 2), (2, 3), (1, 3), (3, 2), (1, 4)]),
    ],
)
def test_konect_minus_one_removes_edge_unless_weighted_or_signed(read_file, network_type, edges):
    graph = read_file(f"% {network_type}\n{EVENTS}", "out.x")
    assert get_labelled_edges(graph) == edges
    assert graph.metadata.get("removal_count") == (None if len(edges) == 5 else 4)
