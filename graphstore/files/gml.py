"""GML reader. NetworkX's parser rejects duplicate edges, which real files have; igraph's is GPL."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from rankgrowth.graphstore.attribute_records import TimeName, parse_number
from rankgrowth.graphstore.files.node_declarations import DeclaredGraphBuilder
from rankgrowth.graphstore.files.text import format_excerpt, make_line_error
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.timestamps import BIRTH_KEY

_IGNORED = rb"(?:\s++|#[^\r\n]*+)*+"
_TOKEN_PATTERN = re.compile(
    _IGNORED + rb"(?:([A-Za-z_][\w.-]*+)" + _IGNORED + rb'(\[|"[^"]*+"|[^\s\[\]"]++)|(\]))'
)
_UNIQUE_KEY_PATHS = {
    (b"graph", b"node", b"id"),
    (b"graph", b"edge", b"source"),
    (b"graph", b"edge", b"target"),
}
_LABEL_KEYS = (b"label", b"name")
_EMPTY_VALUES: dict[bytes, bytes] = {}  # shared by the edges that have no values
_ENTITY_PATTERN = re.compile(r"&#?\w+;")


class _GmlList(NamedTuple):
    """A bracketed list: its key path, its start offset and its scalar values."""

    path: tuple[bytes, ...]
    start: int
    values: dict[bytes, bytes]


def read(text: bytes, time: TimeName = None, date_order: str | None = None) -> Graph:
    builder = DeclaredGraphBuilder(lambda offset, message: make_line_error(text, offset, message))
    graphs = []
    edge_keys: dict[bytes, bytes] = {}
    edges: list[dict[bytes, bytes]] = []
    for item in _iter_lists(text):
        if item.path == (b"graph", b"edge"):
            builder.add_edge(_pop_string(item, b"source"), _pop_string(item, b"target"), item.start)
            edge_keys |= item.values
            edges.append(item.values or _EMPTY_VALUES)
        elif item.path == (b"graph", b"node"):
            builder.add_node(_pop_string(item, b"id"), item.start)
            for key, value in item.values.items():
                parse = _decode_text if key in _LABEL_KEYS else _parse_value
                builder.set_node_attribute(key.decode(), parse(value))
        elif item.path == (b"graph",):
            graphs.append(item)
        elif item.path[-1] == b"graph":
            raise make_line_error(text, item.start, "nested graphs are not supported")
    if len(graphs) != 1:
        raise ValueError(f"expected 1 graph in the GML file, found {len(graphs)}")
    return builder.build_graph(
        {},
        edges={
            key.decode(): [_parse_value(edge[key]) if key in edge else None for edge in edges]
            for key in edge_keys
        },
        directed=_pop_string(graphs[0], b"directed") == "1",
        time=time,
        date_order=date_order,
        birth=_pop_string(graphs[0], BIRTH_KEY.encode()),
        names=map(bytes.decode, _LABEL_KEYS),
    )


def _iter_lists(text: bytes) -> Iterator[_GmlList]:
    """Yield each list when its closing bracket is parsed."""
    open_lists, offset = [_GmlList((), 0, {})], 0
    while match := _TOKEN_PATTERN.match(text, offset):
        key, value, closing_bracket = match.groups()
        if value == b"[":
            open_lists.append(_GmlList((*open_lists[-1].path[-2:], key), match.start(1), {}))
        elif not closing_bracket:
            if key in open_lists[-1].values and (*open_lists[-1].path, key) in _UNIQUE_KEY_PATHS:
                raise make_line_error(text, match.start(1), f"duplicate key {key.decode()!r}")
            open_lists[-1].values[key] = value
        elif len(open_lists) > 1:
            yield open_lists.pop()
        else:
            break
        offset = match.end()
    ignored = re.compile(_IGNORED).match(text, offset)
    assert ignored
    if len(open_lists) > 1 and b"]" not in text[ignored.end() :]:
        raise make_line_error(text, open_lists[-1].start, "unclosed '[': the file may be truncated")
    if ignored.end() < len(text):
        raise make_line_error(
            text, ignored.end(), f"invalid GML syntax at {format_excerpt(text, ignored.end())}"
        )


def _pop_string(item: _GmlList, key: bytes) -> str | None:
    return _decode_text(item.values.pop(key)) if key in item.values else None


def _decode_text(token: bytes) -> str:
    text = token.strip(b'"').decode()
    return _ENTITY_PATTERN.sub(lambda match: html.unescape(match[0]), text) if "&" in text else text


def _parse_value(token: bytes) -> str | float:
    try:
        return parse_number(token.decode())
    except ValueError:
        return _decode_text(token)
