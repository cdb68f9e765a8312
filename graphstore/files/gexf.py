"""GEXF reader. It normalizes the Gephi constructs that NetworkX rejects, then calls NetworkX."""

import io
import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from rankgrowth.graphstore.attribute_records import TimeName
from rankgrowth.graphstore.convert import from_networkx
from rankgrowth.graphstore.files.node_declarations import parse_typed_value
from rankgrowth.graphstore.files.text import describe_xml_error
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.optional_libraries import import_optional
from rankgrowth.graphstore.timestamps import BIRTH_KEY

_NAMESPACE = "http://www.gexf.net/1.2draft"


def read(
    text: bytes, time: TimeName = None, date_order: str | None = None, codec: str | None = "utf-8"
) -> Graph:
    """Parse GEXF. If `codec` is None, the XML declaration determines the encoding."""
    networkx = import_optional("networkx")
    if b"<!ENTITY" in text.replace(b"\0", b""):  # UTF-16 pads ASCII with zero bytes
        raise ValueError("XML entities are not supported")
    try:
        root = ElementTree.fromstring(text, ElementTree.XMLParser(encoding=codec))
    except ElementTree.ParseError as error:
        raise ValueError(describe_xml_error(str(error))) from None
    for element in root.iter():  # each version has its own namespace
        element.tag = element.tag.rpartition("}")[2]
    root.attrib = {"xmlns": _NAMESPACE}
    if (graph := root.find("graph")) is None:
        raise ValueError("the file contains no GEXF <graph> element")
    _check_node_ids(graph)
    declared_types = {
        attribute.get("title", attribute.get("id")): attribute.get("type", "").lower()
        for attribute in graph.iterfind("attributes[@class='node']/attribute")
    }
    if time in (None, "start") and _split_edges_at_starts(graph):
        time = "start"
    _normalize_graph(graph)
    try:
        networkx_graph = networkx.read_gexf(io.BytesIO(ElementTree.tostring(root, "utf-8")))
    except (networkx.NetworkXError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"a value or an attribute is not valid GEXF ({error})") from None
    defaults = networkx_graph.graph.get("node_default", {})
    for data in networkx_graph.nodes.values():
        for name, declared_type in declared_types.items():
            if isinstance(value := data.get(name, defaults.get(name)), str):
                data[name] = parse_typed_value(value, declared_type)
    if graph.find(".//node[@start]") is not None:
        networkx_graph.graph[BIRTH_KEY] = "start"
    return from_networkx(networkx_graph, time, date_order, names=["label"])


def _check_node_ids(graph: Element) -> None:
    """Reject conflicting and undeclared node ids, which NetworkX would silently merge or create."""
    nodes: dict[str, Element] = {}
    for node in graph.iter("node"):
        if (id := node.get("id")) is None:
            raise ValueError("a <node> has no id")
        first = nodes.setdefault(id, node)
        # A dynamic graph may declare a node again when it returns. Its birth is the first start.
        if first is not node and (first.get("label") != node.get("label") or not _get_starts(node)):
            raise ValueError(f"node {id!r} is declared twice")
    for edge in graph.iter("edge"):
        for endpoint in edge.get("source"), edge.get("target"):
            if endpoint is None or endpoint not in nodes:
                raise ValueError(f"an edge references node {endpoint!r}, which is not declared")


def _normalize_graph(graph: Element) -> None:
    default = graph.get("defaultedgetype", "undirected")
    edge_types = {edge.get("type", default) for edge in graph.iter("edge")} or {default}
    graph.set("defaultedgetype", "undirected" if edge_types == {"undirected"} else "directed")
    graph.set("timeformat", "string")  # NetworkX supports few types, so read all values as text
    for edge in graph.iter("edge"):
        edge.attrib.pop("id", None)  # NetworkX would merge edges with the same id
        if edge.attrib.pop("type", default) == "mutual":
            edge.set("type", "mutual")
    for attribute in graph.iter("attribute"):
        attribute.set("type", "string")
        attribute[:] = [default for default in attribute.iterfind("default") if default.text]
        attribute.attrib.setdefault("title", attribute.get("id", ""))
    for values in graph.iter("attvalues"):
        values[:] = [value for value in values if "value" in value.attrib]
        for value in values:
            value.attrib.setdefault("for", value.get("id", ""))  # GEXF 1.0 uses "id" instead
    starts_by_id: dict[str | None, list[str]] = {}
    for node in graph.iter("node"):
        starts_by_id.setdefault(node.get("id"), []).extend(_get_starts(node))
    for node in graph.iter("node"):
        node.attrib.pop("start", None)
        if starts := starts_by_id[node.get("id")]:
            node.set("start", _sort_times(starts)[0])
        node[:] = [child for child in node if child.tag in ("attvalues", "nodes", "parents")]
    for edge in [*graph.iter("edge")]:
        edge[:] = edge.findall("attvalues")


def _split_edges_at_starts(graph: Element) -> bool:
    """Repeat each edge for each start, its own or else its attributes'. Return whether any has."""
    starts = {
        edge: _get_starts(edge) or [t for v in edge.iterfind("attvalues/*") for t in _get_starts(v)]
        for edge in graph.iter("edge")
    }
    if not any(starts.values()):
        return False
    for edges in graph.findall(".//edges"):
        originals, edges[:] = edges.findall("edge"), []
        for edge in originals:
            edge.attrib.pop("start", None)
            timings = [{"start": start} for start in _sort_times(starts[edge])] or [{}]
            edges.extend(Element("edge", edge.attrib | timing) for timing in timings)
    return True


def _get_starts(element: Element) -> list[str]:
    """Return the finite starts in the element's spells, slices and time attributes."""
    starts: list[str | None] = []
    for interval in element, *element.iterfind("spells/*"), *element.iterfind("slices/*"):
        starts += (interval.get(name) for name in ("start", "startopen", "timestamp"))
    starts += re.findall(r"[^<>\[\]\s,;]+", element.get("timestamps", ""))
    starts += re.findall(r"[\[(]\s*([^\s,]+)", element.get("intervals", ""))
    return [start for start in starts if start and "inf" not in start.lower()]


def _sort_times(times: list[str]) -> list[str]:
    """Return the distinct `times` in ascending order."""
    try:
        return sorted(set(times), key=float)
    except ValueError:  # dates are ISO 8601, which sorts as text
        return sorted(set(times))
