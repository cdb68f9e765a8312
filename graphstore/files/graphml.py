"""GraphML reader. It uses Expat directly, which is faster than NetworkX's reader."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from xml.parsers import expat

from rankgrowth.graphstore.attribute_records import TimeName, are_sequential_ids
from rankgrowth.graphstore.files.node_declarations import DeclaredGraphBuilder, parse_typed_value
from rankgrowth.graphstore.files.text import describe_xml_error
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.timestamps import BIRTH_KEY

NATIVE_GRAPH_ID = "rankgrowth"
DATE_DESCRIPTION = "ISO 8601 date"  # GraphML has no type for dates
_EXTENSION_PARENT_TAGS = {"data", "default", "markup", "NodeLabel"}  # application-specific XML
_YED_ID_PATTERN = re.compile(r"n\d+")


@dataclass
class _AttributeKey:
    """A <key> element, which declares an attribute."""

    name: str
    domain: str = "all"
    type: str = "string"
    default: Any = None

    def parse_value(self, text: str) -> Any:
        return parse_typed_value(text, self.type)


def read(
    text: bytes, time: TimeName = None, date_order: str | None = None, codec: str | None = "utf-8"
) -> Graph:
    """Parse GraphML. If `codec` is None, the XML declaration determines the encoding."""
    return _GraphMLReader(codec).read(text, time, date_order)


class _GraphMLReader:
    def __init__(self, codec: str | None) -> None:
        self._parser = expat.ParserCreate(codec, namespace_separator=" ")
        self._builder = DeclaredGraphBuilder(
            lambda line, cause: ValueError(f"line {line}: {cause}")
        )
        self._tag_stack = [""]
        self._graph_attrs: dict[str, str] | None = None
        self._has_yed_labels = False
        self._edge_directions: set[str | None] = set()  # the values of <edge directed=>
        self._keys: dict[str, _AttributeKey] = {}
        self._current_key = _AttributeKey("")
        self._edge_values: dict[str, dict[int, Any]] = defaultdict(dict)
        self._birth_attribute: str | None = None
        self._text_chunks: list[str] | None = None  # None unless element text is being collected

    def read(self, text: bytes, time: TimeName, date_order: str | None) -> Graph:
        self._parser.StartElementHandler = self._start_element
        self._parser.EndElementHandler = self._end_element
        self._parser.EntityDeclHandler = lambda *_: self._raise_unsupported("XML entities")
        try:
            self._parser.Parse(text, True)
        except expat.ExpatError as error:
            cause = expat.errors.messages[error.code]
            raise ValueError(f"line {error.lineno}: {describe_xml_error(cause)}") from None
        if self._graph_attrs is None:
            raise ValueError("the file contains no GraphML <graph> element")
        keys, edge_numbers = self._get_keys("node"), range(self._builder.n_edges)
        edges = {
            key.name: [self._edge_values[key.name].get(edge, key.default) for edge in edge_numbers]
            for key in self._get_keys("edge")
        }
        default = "false" if self._graph_attrs.get("edgedefault") == "undirected" else "true"
        directions = {(value or default).strip().lower() for value in self._edge_directions or [""]}
        is_native = self._graph_attrs.get("id") == NATIVE_GRAPH_ID
        return self._builder.build_graph(
            {key.name: key.default for key in keys if key.default not in (None, "")},
            directed=not directions <= {"false", "0"},
            edges=edges,
            time=time,
            date_order=date_order,
            birth=self._birth_attribute,
            names=[] if is_native else self._get_label_attributes(),
        )

    def _get_keys(self, domain: str) -> list[_AttributeKey]:
        return [key for key in self._keys.values() if key.domain in (domain, "all")]

    def _get_label_attributes(self) -> list[str]:
        """Return the attributes to use as labels if the exporting program generated the ids."""
        ids = self._builder.ids
        if are_sequential_ids(ids, ["n"]) or (
            self._has_yed_labels and all(map(_YED_ID_PATTERN.fullmatch, ids))
        ):
            return ["name", "_nx_name", *["label"] * self._has_yed_labels]
        is_from_cytoscape = "name" in self._keys and all(map(str.isdecimal, ids))
        return ["name"] if is_from_cytoscape else []

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        tag, parent = name.rpartition(" ")[2], self._tag_stack[-1]
        if self._text_chunks is not None:
            self._consume_text(is_leaf=False)
        if parent in _EXTENSION_PARENT_TAGS:
            is_label = tag == "NodeLabel" and "node" in self._tag_stack[:4]
            self._tag_stack.append("NodeLabel" if is_label else "markup")
            if is_label:
                self._collect_text()
            return
        self._tag_stack.append(tag)
        if tag == "edge":
            line = self._parser.CurrentLineNumber
            self._builder.add_edge(attributes.get("source"), attributes.get("target"), line)
            self._edge_directions.add(attributes.get("directed"))
        elif tag == "data":
            id = attributes.get("key", "")
            self._current_key = self._keys.get(id) or _AttributeKey(id)
            self._collect_text()
        elif tag == "node":
            self._builder.add_node(attributes.get("id"), self._parser.CurrentLineNumber)
        elif tag == "key":
            id = attributes.get("id", "")
            self._current_key = self._keys[id] = _AttributeKey(
                attributes.get("attr.name", id),
                attributes.get("for", "all"),
                attributes.get("attr.type", "string"),
            )
        elif tag in ("default", "desc") and parent == "key":
            self._collect_text()
        elif tag == "graph":
            self._start_graph(parent, attributes)
        elif tag in ("hyperedge", "locator"):
            self._raise_unsupported(f"<{tag}> elements")

    def _start_graph(self, parent: str, attributes: dict[str, str]) -> None:
        if self._graph_attrs is not None or parent != "graphml":
            self._raise_unsupported("nested graphs, multiple graphs and XML other than GraphML")
        self._graph_attrs = attributes

    def _end_element(self, _name: str) -> None:
        if self._text_chunks is not None:
            self._consume_text(is_leaf=True)
        self._tag_stack.pop()

    def _collect_text(self) -> None:
        self._text_chunks = []
        self._parser.CharacterDataHandler = self._text_chunks.append

    def _consume_text(self, *, is_leaf: bool) -> None:
        """Store the open element's text. `is_leaf` is false if the element has children."""
        text, key = "".join(self._text_chunks or ()), self._current_key
        parent, tag = self._tag_stack[-2:]
        self._text_chunks = self._parser.CharacterDataHandler = None
        if tag == "NodeLabel" and text.strip():
            self._has_yed_labels = True
            self._builder.set_node_attribute("label", text.strip())
        elif not is_leaf or tag == "NodeLabel":
            return
        elif parent == "node":
            self._builder.set_node_attribute(key.name, key.parse_value(text))
        elif parent == "edge":
            self._edge_values[key.name][self._builder.n_edges - 1] = key.parse_value(text)
        elif tag == "default":
            key.default = key.parse_value(text)
        elif tag == "desc" and text == DATE_DESCRIPTION:
            key.type = "iso date"
        elif key.name == BIRTH_KEY:
            self._birth_attribute = text

    def _raise_unsupported(self, features: str) -> None:
        raise ValueError(f"line {self._parser.CurrentLineNumber}: {features} are not supported")
