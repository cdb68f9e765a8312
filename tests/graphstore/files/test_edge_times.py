"""Times and events in the formats and libraries whose edges have attributes or intervals."""

import json

import igraph
import networkx as nx
import pytest

import rankgrowth as rg

START = 1_614_585_600
EVENTS = [["ash", "elm", START], ["elm", "fir", START + 90], ["ash", "elm", START + 500]]
PAJEK = """*Vertices 3
1 "a [9]" [2-*]
2 "b" 0.1 0.2 [3-4,8-*]
3 "c" [1,5]
*Arcs
1 2 1 [3-4,8-*] l "[7]"
3 1 1 [5]
3 2 1
"""
GEXF = """<gexf><graph defaultedgetype="directed" mode="dynamic">
<attributes class="edge" mode="dynamic"><attribute id="w" type="float"/></attributes>
<nodes><node id="a" start="20"/><node id="b" start="1"/><node id="a" start="2" end="9"/></nodes>
<edges><edge source="a" target="b"><spells><spell start="21"/><spell start="3"/></spells></edge>
<edge source="b" target="a"><attvalues><attvalue for="w" value="1" start="4"/></attvalues></edge>
</edges></graph></gexf>"""


def get_events(graph):
    return graph.events().to_numpy().tolist()


@pytest.fixture(params=["networkx", "igraph", "graphml", "gml", "gexf", "json"])
def build_source(request, tmp_path):
    def build_source(get_attributes):
        graph = nx.MultiDiGraph([(u, v, get_attributes(time)) for u, v, time in EVENTS])
        path = tmp_path / f"a.{request.param}"
        if request.param == "networkx":
            return graph
        if request.param == "igraph":
            return igraph.Graph.from_networkx(graph)
        if request.param == "json":
            path.write_text(json.dumps(nx.node_link_data(graph)))
        else:
            getattr(nx, f"write_{request.param}")(graph, path)
        return path

    return build_source


def test_only_attribute_with_unix_times_is_the_time(build_source):
    graph = rg.read(build_source(lambda time: {"weight": 2, "seen": time}))
    assert get_events(graph) == EVENTS
    assert "weight" in graph.read_notes.unused_columns


def test_write_raises_if_several_attributes_could_be_the_time(build_source, tmp_path):
    source = build_source(lambda time: {"sent": time, "seen": time + 60})
    with pytest.raises(ValueError, match=r"several columns could be the time: se.., se..\."):
        rg.write(source, tmp_path / "copy.parquet")
    assert get_events(rg.read(source, time="sent")) == EVENTS
    assert rg.read(source, time=False).read_notes.time_candidates == ()


def test_pajek_time_sets_give_events_and_births(tmp_path):
    (path := tmp_path / "a.net").write_text(PAJEK)
    graph = rg.read(path)
    expected = [["a [9]", "b", 3], ["c", "b", 3], ["c", "a [9]", 5], ["a [9]", "b", 8]]
    assert (get_events(graph), graph.births().tolist()) == (expected, [2, 3, 1])
    assert rg.read(path, time=False).explicit_births is None


def test_gexf_spells_give_events_and_a_returning_node_keeps_its_first_start(tmp_path):
    (path := tmp_path / "a.gexf").write_text(GEXF)
    graph = rg.read(path)
    assert get_events(graph) == [["a", "b", 3], ["b", "a", 4], ["a", "b", 21]]
    assert graph.births().tolist() == [2, 1]
