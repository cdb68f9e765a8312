"""Reading the format variants that Gephi, Cytoscape, yEd, igraph, D3 and Pajek write."""

import json

import igraph
import networkx as nx
import pytest
from paths import SHARED_DATA

import rankgrowth as rg
from rankgrowth.graphstore.attributes import as_list


@pytest.fixture
def read_file(tmp_path):
    def read_file(name, content, **options):
        (tmp_path / name).write_text(content, "utf-8")
        return rg.read(tmp_path / name, **options)

    return read_file


def get_labelled_edges(graph):
    return graph.labels[graph.edges()].tolist()


def get_attributes(graph):
    return {name: as_list(values) for name, values in graph.attributes.items()}


def format_graphml(keys, ids, *data):
    nodes = "".join(f'<node id="{id}">{inner}</node>' for id, inner in zip(ids, data, strict=True))
    edge = f'<edge source="{ids[0]}" target="{ids[1]}"/>'
    return f'<graphml xmlns:y="urn:y">{keys}<graph>{nodes}{edge}</graph></graphml>'


def format_named_graphml(key, ids, names=("ash", "elm")):
    data = [f'<data key="{key}">{name}</data>' for name in names]
    return format_graphml(f'<key id="{key}" for="node" attr.name="name"/>', ids, *data)


def test_cytoscape_names_become_labels_and_ids_become_attribute(read_file):
    graph = read_file("a.graphml", format_named_graphml("name", ["71", "64"]))
    assert (get_labelled_edges(graph), get_attributes(graph)) == (
        [["ash", "elm"]],
        {"id": ["71", "64"]},
    )


@pytest.mark.parametrize(("key", "names"), [("d0", ["ash", "elm"]), ("name", ["ash", "ash"])])
def test_non_cytoscape_or_duplicate_names_become_attribute(read_file, key, names):
    graph = read_file("a.graphml", format_named_graphml(key, ["1", "2"], names))
    assert (get_labelled_edges(graph), get_attributes(graph)) == ([[1, 2]], {"name": names})


def test_yed_node_label_elements_become_labels(read_file):
    node_graphics = (
        '<data key="d6">\n<y:ShapeNode><y:Fill color="#FC0"/><y:NodeLabel hasText="false"/>'
        "<y:NodeLabel>{}<y:LabelModel><y:Smart/></y:LabelModel> </y:NodeLabel></y:ShapeNode></data>"
    )
    key = '<key for="node" id="d6" yfiles.type="nodegraphics"/>'
    graph = read_file(
        "a.graphml",
        format_graphml(key, ["n0", "n5"], node_graphics.format("ash"), node_graphics.format("elm")),
    )
    assert (get_labelled_edges(graph), get_attributes(graph)) == (
        [["ash", "elm"]],
        {"id": ["n0", "n5"]},
    )


def test_graphml_applies_defaults_and_reads_na_as_missing(read_file):
    keys = (
        '<key id="a" attr.name="size" attr.type="int"><default>3</default></key>'
        '<key id="b" for="node" attr.name="age" attr.type="double"/>'
    )
    text = format_graphml(
        keys, "xy", '<data key="a">5</data><data key="b">NA</data>', '<data key="b">2</data>'
    )
    assert get_attributes(read_file("a.graphml", text)) == {"size": [5, 3], "age": [None, 2]}


@pytest.mark.parametrize("endpoints", [["ash", "elm"], [30, 70]])
def test_igraph_from_networkx_preserves_labels(tmp_path, endpoints):
    network = igraph.Graph.from_networkx(nx.DiGraph([endpoints]))
    network.write_graphml(str(tmp_path / "a.graphml"))
    assert (
        get_labelled_edges(rg.read(network))
        == get_labelled_edges(rg.read(tmp_path / "a.graphml"))
        == [endpoints]
    )


def test_birth_attribute_is_renamed_and_sets_no_times():
    network = nx.path_graph(2)
    nx.set_node_attributes(network, 1950, "birth")
    graph = rg.read(network)
    assert (graph.times(), graph.nodes()["birth_"].tolist()) == (None, [1950, 1950])


GEXF = """<?xml version="1.0" encoding="UTF-8"?>
<gexf xmlns="http://gexf.net/1.3" version="1.3"><graph mode="dynamic">
<attributes class="node"><attribute id="0" title="size" type="short"><default>1</default>
</attribute></attributes>
<nodes><node id="0" label="ash" start="2"/><node id="1" label="elm">
<attvalues><attvalue for="0" value="4"/></attvalues></node><node id="2" label="fir"/></nodes>
<edges><edge id="0" source="0" target="1" type="directed">
<spells><spell start="10" end="12"/><spell start="9"/></spells></edge>
<edge id="0" source="1" target="2" type="mutual" timestamps="&lt;[30.0, 20.0]&gt;"/></edges>
</graph></gexf>"""


def test_gexf_reads_times_attributes_and_mutual_edges(read_file):
    graph = read_file("a.gexf", GEXF)
    assert get_labelled_edges(graph) == [["ash", "elm"], ["elm", "fir"], ["fir", "elm"]]
    assert (graph.times().tolist(), graph.births().tolist()) == ([9, 20, 20], [2, 9, 20])
    assert get_attributes(graph) == {"size": [1, 4, 1]}
    graph = read_file("a.gexf", GEXF.replace('value="4"', 'value="NA"'))
    assert get_attributes(graph) == {"size": [1, None, 1]}


@pytest.mark.parametrize(
    ("nodes", "endpoints"),
    [
        ([{"id": "ash"}, {"id": "elm"}], ["elm", "ash"]),
        ([{"id": "ash"}, {"id": "elm"}], [1, 0]),
        ([{"name": "ash"}, {"name": "elm"}], [1, 0]),
        ([{"name": "ash"}, {"name": "elm"}], ["elm", "ash"]),
        (["ash", "elm"], [{"id": "elm", "x": 1}, {"id": "ash", "x": 2}]),
    ],
)
def test_node_link_endpoints_resolve_by_id_name_or_index(read_file, nodes, endpoints):
    links = [{"source": endpoints[0], "target": endpoints[1]}]
    graph = read_file("a.json", json.dumps({"nodes": nodes, "links": links}))
    assert (graph.n_nodes, get_labelled_edges(graph)) == (2, [["elm", "ash"]])


@pytest.mark.parametrize(
    ("text", "first"),
    [("a pp b c\nd\n\nb  pd a\n", "a"), ("a a\tpp\tb\tc\nd\t\nb\tp d\ta a", "a a")],
)
def test_sif_reads_multiple_targets_and_isolated_nodes(read_file, text, first):
    graph = read_file("a.sif", text)
    assert (graph.n_nodes, get_labelled_edges(graph)) == (
        4,
        [[first, "b"], [first, "c"], ["b", first]],
    )


@pytest.mark.parametrize("header", ["", "Source Type Target\n", "NODE_A INTERACTION_TYPE NODE_B\n"])
def test_sif_ignores_header_and_trailing_tab(read_file, header):
    assert read_file("a.sif", f"{header}a interaction b\t\n").labels.tolist() == ["a", "b"]


def test_non_temporal_time_attribute_is_ignored_unless_requested():
    network = nx.DiGraph([(0, 1, {"time": "morning"}), (1, 2, {"time": "noon"})])
    assert rg.read(network).times() is None
    with pytest.raises(ValueError, match="'morning'"):
        rg.read(network, time="time")
    network.edges[0, 1]["time"], network.edges[1, 2]["time"] = "2020-01-01", "2020-01-o2"
    with pytest.raises(ValueError, match=r"'2020-01-o2'.*time=False"):
        rg.read(network)


def test_pajek_reads_wrapped_bipartite_matrix_after_title(read_file):
    graph = read_file("a.txt", "Who went *where*\n\n*Vertices 5 2\n*Matrix\n1 0\n1\n0 2.5\n0\n")
    assert get_labelled_edges(graph) == [[1, 3], [1, 5], [2, 4]]


PROJECT = """*Partition kinds.clu\n*Vertices 3\n1\n1\n2
*Network one\n*Vertices 3\n1 "30"\n2 "20"\n3 "10"\n*Arcs\n1 2
*Network two\n*Vertices 2\n*Edges\n2 1
*Vector size.vec\n*Vertices 3\n0.5\n1\n2\n"""


def test_pajek_project_selects_network_by_number_or_name(read_file):
    with pytest.raises(ValueError, match=r"1 'one', 2 'two'.*--network 1"):
        read_file("a.paj", PROJECT)
    graph = read_file("a.paj", PROJECT, network=1)
    assert (graph.labels.tolist(), get_labelled_edges(graph)) == ([10, 20, 30], [[30, 20]])
    assert get_attributes(graph) == {"kinds": [2, 1, 1], "size": [2, 1, 0.5]}
    graph = read_file("a.paj", PROJECT, network="two")
    assert (get_labelled_edges(graph), get_attributes(graph)) == ([[2, 1]], {})
    reordered = PROJECT + '*Network three\n*Vertices 3\n1 "10"\n2 "20"\n3 "30"\n*Arcs\n'
    assert get_attributes(read_file("a.paj", reordered, network=1)) == {}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.gexf", GEXF[:-9], "truncated or corrupt XML .*line 10"),
        ("a.gexf", GEXF.replace('target="2"', 'target="7"'), "'7', which is not declared"),
        ("a.gexf", GEXF.replace('node id="2"', 'node id="1"'), "declared twice"),
        ("a.gexf", GEXF.replace('for="0"', 'for="9"'), "not valid GEXF .*for=9"),
        ("a.json", '{"nodes": [', "truncated or corrupt JSON"),
        ("a.json", '{"a": ["b"]}', "must be node-link data"),
        ("a.json", '{"nodes": [1], "links": [[1, 1]]}', "each edge must be an object"),
        ("a.json", '{"nodes": [1], "links": [{"source": 1, "target": 5}]}', "5, which is not"),
        ("a.json", "1 2", "truncated or corrupt JSON"),
        ("a.sif", "from type to weight\na pp b 1\n", "line 1: .*--columns 1,3"),
        ("a.sif", "a pp b\na b\n", "line 2: .*--format edgelist"),
        ("a.net", "*Vertices 2\n*Matrix\n0 1\n1 x\n", "line 4: expected numbers"),
    ],
    ids=lambda value: value if len(value) < 10 else "",
)
def test_malformed_file_raises_value_error(read_file, name, text, message):
    with pytest.raises(ValueError, match=message):
        read_file(name, text)


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the real files are not at ../shared")
def test_polblogs_gml_preserves_value_attribute():
    nodes = rg.read(SHARED_DATA / "graphs" / "polblogs.gml.zip").nodes()
    assert nodes["value"].value_counts().to_dict() == {0: 758, 1: 732}
