"""Reading formats other than edge lists, compressed files, and published data sets."""

import bz2
import csv
import gzip
import io
import lzma
import tarfile
from compression import zstd

import pytest
from paths import SHARED_DATA
from zip_archives import build_zip

import rankgrowth as rg
from rankgrowth.graphstore.files import limits

DATA = SHARED_DATA
requires_shared_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="the data sets are not at ../shared"
)

MTX = "%%MatrixMarket matrix coordinate pattern general\n% a note\n4 4 2\n2 1\n2 3\n"
GML = """Creator "me" # a note
graph [ directed 1
  edge [ source 2 target 1 graphics [ source 9 ] ]
  node [ id 1 source "x [y]" ] node [ id 2 ] node [ id 4 ] node [ id 3 ]
  edge [ target 3 source 2 ] edge [ source 2 target 1 ]
]
"""
GRAPHML = """<?xml version="1.0"?><!-- a note -->
<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph edgedefault="directed">
<edge source="2" target="1"/><node id="1"><data key="k"><node id="9"/></data></node>
<node id="2"/><node id="3"/><node id="4"/>
<edge source="2" target="3"/></graph></graphml>
"""
PAJEK = "% a note\n*Network x\n*Vertices 4\n*Arcs\n2 1 0.5 c Red\n\n2 3\n"
SAMPLES = {
    "a.mtx": MTX,
    "one-percent.mtx": MTX[1:],
    "weights.mtx": "%%MatrixMarket matrix coordinate real general\n 4 4 2\n 2  1 .5\n 2  3 1e3\n",
    "a.gml": GML,
    "a.graphml": GRAPHML,
    "a.net": PAJEK,
    "list.net": "*vertices 4\n*arcslist\n2 1 3\n*Partition p\n*Vertices 4\n1\n1\n2\n2\n",
    "matrix.net": "*Vertices 4\n*Matrix\n0 0 0 0\n1 0 2.5 0\n0 0 0 0\n0 0 0 0\n",
    "same-labels.net": '*Vertices 4\n1 "x"\n2 "x"\n*Arcs\n2 1\n2 3\n',
    "out.a": "% asym unweighted\n% 2 4 4\n2 1\n2 3\n",
}


def build_tar(name, content):
    buffer, member = io.BytesIO(), tarfile.TarInfo(name)
    member.size = len(content)
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read_content(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return rg.read(tmp_path / name, **options)

    return read_content


@pytest.mark.parametrize("name", SAMPLES)
def test_format_is_read_uncompressed_and_compressed(read, name):
    data = SAMPLES[name].encode()
    other_members = {"readme.html": "hello", f"__MACOSX/._{name}": "x", "a.node_labels": "1"}
    for file_name, content in {
        name: data,
        name.upper(): b"\xef\xbb\xbf" + data.replace(b"\n", b"\r"),
        "no-suffix": data.replace(b"\n", b"\r\n").rstrip(),
        f"{name}.gz": gzip.compress(data),
        f"{name}.bz2": bz2.compress(data),
        f"{name}.xz": lzma.compress(data),
        f"{name}.zst": zstd.compress(data),
        "a.zip": build_zip({**other_members, f"directory/{name}": data}),
        "a.tar.bz2": build_tar(f"directory/{name}", data),
    }.items():
        graph = read(file_name, content)
        assert graph.labels.tolist() == [1, 2, 3, 4], file_name
        assert graph.edges().tolist() == [[1, 0], [1, 2]], file_name


@pytest.mark.parametrize(
    "text",
    [
        "% a note\n4 2\n2\n1 3\n% another\n2\n\n",
        "4 2 1\r\n2 7\r\n1 7  3 9\r\n2 9\r\n\r\n\r\n",
        "4 2 011 2\n5 5 2 7\n5 5 1 7 3 9\n5 5 2 9\n5 5",
        "4 2 100\n8 2\n8 1 3\n8 2\n8\n",
    ],
)
def test_metis_reader_skips_sizes_and_weights(read, text):
    for graph in read("a.graph", text), read("a.txt", text, format="metis"):
        assert graph.edges().tolist() == [[0, 1], [1, 0], [1, 2], [2, 1]]
        assert graph.labels.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.gml", 'graph [ node [ id 5 label "A &amp; B" ] node [ id 3 label "007" ] ]'),
        ("a.net", '*Vertices 2\n1 "A & B" 0.1 0.2\n2 007\n*Edges\n'),
        (
            "a.graphml",
            '<graphml><key id="k" for="node" attr.name="name"/><graph edgedefault="undirected">'
            '<node id="n0"><data key="k">A &amp; B</data></node>'
            '<node id="n1"><data key="k">007</data></node></graph></graphml>',
        ),
    ],
)
def test_distinct_names_become_labels(read, name, text):
    graph = read(name, text)
    assert graph.labels.tolist() == ["A & B", "007"]
    assert graph.metadata == {"directed": False}


EDGE_LIST = "".join(f"{i} {i * i % 1009}\n" for i in range(2000)).encode()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mtx", MTX[:-4], "declares 2 entries, but there are 1"),
        ("a.mtx", MTX + "3 4\n", "declares 2 entries, but there are 3"),
        ("a.mtx", MTX[:-3], "line 5: .* short row"),
        ("a.mtx", MTX.replace("2 3", "2 5"), "line 5: '5' is not a node number"),
        ("a.mtx", MTX.replace("2 1", "0 1"), "line 4: '0' is not a node number"),
        ("a.mtx", MTX.replace("2 1", "2 1.5"), "line 4: '1.5' is not a node number"),
        ("a.mtx", MTX.replace("pattern", "real"), "line 4: .* short row"),
        ("a.mtx", MTX.replace("4 4 2\n", ""), "line 3: expected 'rows columns entries', got '2 1'"),
        ("a.mtx", MTX.replace("coordinate", "array"), "line 1: only coordinate"),
        ("a.mtx", "3 3 1\n1 2\n", "line 1: no %%MatrixMarket banner"),
        ("a.gml", GML[:-3], "line 2: unclosed '.'"),
        ("a.gml", GML + "]", "line 7: invalid GML syntax at ']'"),
        ("a.gml", GML + "graph [ ]", "expected 1 graph in the GML file, found 2"),
        ("a.gml", GML.replace("id 4", "id 3"), "line 4: .* declared twice"),
        ("a.gml", GML.replace("target 3", "target 7"), "line 5: .* '7', which is not declared"),
        ("a.gml", GML.replace("target 3", "target 3 target 4"), "line 5: duplicate key 'target'"),
        ("a.gml", GML.replace("target 3", ""), "line 5: an edge has no source or no target"),
        ("a.gml", GML.replace("id 4", "id 4 graph [ ]"), "line 4: nested graphs"),
        ("a.graphml", GRAPHML[:-12], "line 5: truncated or corrupt XML"),
        ("a.graphml", GRAPHML.replace('<node id="4"/>', "<hyperedge/>"), "line 4: <hyperedge>"),
        ("a.graphml", GRAPHML.replace('"4"/>', '"4"><graph/></node>'), "line 4: nested graphs"),
        ("a.graphml", GRAPHML.replace('<node id="3"/>', ""), "line 5: .* not declared"),
        ("a.graphml", GRAPHML.replace(' id="3"', ""), "line 4: a node declaration has no id"),
        ("a.graphml", '<!DOCTYPE g [<!ENTITY a "b">]><graphml/>', "XML entities"),
        ("a.graphml", "<graphml/>", "no GraphML <graph>"),
        ("a.net", PAJEK + "1 9\n", "line 8: '9' is not a node number"),
        ("a.net", PAJEK + "1\n", "line 8: .* short row"),
        ("a.net", PAJEK + "*Events\n", "line 8: .*Events.* not supported"),
        ("a.net", PAJEK + "*Vertices 2\n", "line 8: .* not supported"),
        ("a.net", '*Vertices 2\n1 "a\n*Arcs\n', "line 2: unclosed quote"),
        ("a.net", '*Vertices 2\n1 "a"\n', "truncated"),
        ("a.net", "*Vertices 2\n*Matrix\n0 1\n1\n", "4 entries for a 2 x 2 matrix"),
        ("a.net", "1 2\n", "--format edgelist"),
        ("a.graph", "3 2\n2\n1 3\n", "declares 3 nodes, but 2 lines"),
        ("a.graph", "3 3\n2\n1 3\n2\n", "declares 6 adjacency entries"),
        ("a.graph", "3 2\n2\n1 x\n2\n", "line 3: 'x' is not a node number"),
        ("a.graph", "3 2\n2\n1 3\n1\n", "line 3: asymmetric adjacency list for node 2"),
        ("a.graph", "2 1 1\n2 5\n1\n", "line 3: a weight is missing in '1'"),
        ("metis.txt", "4 4\n2 3\n1 3\n1 2 4\n3\n", "line 4: "),
        ("a.tgf", "1 2 3\n", "not supported"),
        ("a.gz", gzip.compress(EDGE_LIST)[:-20], "truncated"),
        ("a.gz", gzip.compress(EDGE_LIST)[:-8] + bytes(8), "corrupt"),
        ("a.gz", gzip.compress(b""), "is empty"),
        ("a.bz2", bz2.compress(EDGE_LIST)[:-20], "truncated"),
        ("a.zip", build_zip({"a.txt": EDGE_LIST})[:-30], "truncated"),
        ("a.zip", build_zip({"a.csv": EDGE_LIST, "b.gml": GML}), r"\(1 'a.csv', 2 'b.gml'\)"),
        ("a.zip", build_zip({}), "found 0"),
        ("a.xlsx", build_zip({"[Content_Types].xml": ""}), "cannot read the file as a workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_malformed_file_raises_descriptive_value_error(read, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(name, content)


def test_archive_reader_ignores_gml_description_file(read):
    assert read("a.zip", build_zip({"karate.gml": GML, "karate.txt": "About it"})).n_nodes == 4


def test_excessive_compression_ratio_raises_value_error(read, monkeypatch):
    monkeypatch.setattr(limits, "RATIO_CHECK_THRESHOLD_BYTES", 1 << 20)
    assert read("a.gz", gzip.compress(EDGE_LIST) * 70).n_nodes == 2000
    rows = b"1 2\n" * (1 << 19)
    for compressed in gzip.compress(rows), build_zip({"a.txt": rows}):
        with pytest.raises(
            ValueError, match="exceeds both 1 MiB and 150 times the compressed size"
        ):
            read("a.compressed", compressed)


def test_header_option_for_matrix_market_raises_value_error(read):
    with pytest.raises(ValueError, match="for edge lists"):
        read("a.mtx", MTX, header=True)


def load_dataset_manifest():
    if not DATA.is_dir():
        return []
    return list(csv.DictReader((DATA / "graphs.tsv").read_text().splitlines(), delimiter="\t"))


@requires_shared_data
@pytest.mark.parametrize("expected", load_dataset_manifest(), ids=lambda expected: expected["file"])
def test_dataset_counts_match_manifest(expected):
    graph = rg.read(DATA / "graphs" / expected["file"])
    degrees = graph.degrees()
    actual = {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "max_degree": degrees.max(),
        "isolated_nodes": (degrees == 0).sum(),
        "raw_edge_rows": graph.tally.rows,
        "self_loop_rows": graph.tally.loops,
    }
    assert actual == {name: int(expected[name]) for name in actual}


@requires_shared_data
def test_truncated_download_raises_and_caida_file_is_read():
    with pytest.raises(ValueError, match="truncated"):
        rg.read(DATA / "damaged" / "soc-Epinions1.TRUNCATED.txt.gz")
    graph = rg.read(DATA / "damaged" / "as-caida20071105.txt")
    assert (graph.n_nodes, graph.n_edges) == (26_475, 53_381)
