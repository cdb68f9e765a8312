"""Reader of Pajek networks and projects (.paj). Partitions and vectors become node attributes."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.attribute_records import TimeName
from rankgrowth.graphstore.attributes import find_unused_name
from rankgrowth.graphstore.files.delimited import make_numeric_region, parse_node_number
from rankgrowth.graphstore.files.limits import check_declared_nodes
from rankgrowth.graphstore.files.text import (
    check_count,
    find_next_line,
    format_excerpt,
    iter_lines,
    make_line_error,
)
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.graph_builder import are_distinct, build_from_names, build_from_numbers
from rankgrowth.graphstore.protocols import SIDE_ATTRIBUTE
from rankgrowth.utils.array_types import Floats, Ints

_HEADING_PATTERN = re.compile(rb"\*(?<![^\r\n \t]\*)([A-Za-z]+)[ \t]*([^\r\n]*+)")
_COUNTS_PATTERN = re.compile(rb"(\d{1,18})(?:[ \t]+(\d{1,18}))?")
_VERTEX_PATTERN = re.compile(
    rb'\s*+(\S++)\s*+(?:"((?:\\"|[^"])*)"(?!\S)|(?=\[\d+[-,])|([^"\s]\S*)|$)'
)
# A time set, such as [1-3,7-*], lists the intervals in which a vertex or an edge is active.
_TIME_SET_PATTERN = re.compile(rb'"[^"]*+"|\[([-\d,*\s]++)\]')
_OBJECT_KEYWORDS = ("network", "partition", "vector", "permutation", "cluster", "hierarchy")
_EDGE_KEYWORDS = ("arcs", "edges", "arcslist", "edgeslist", "matrix")


class _Section(NamedTuple):
    """A heading, such as `*Vertices 6`, and the byte offsets of its rows."""

    keyword: str
    arguments: bytes
    offset: int
    start: int
    stop: int


@dataclass
class _ProjectObject:
    """A network, partition or other part of a project."""

    keyword: str
    name: str
    sections: list[_Section] = field(default_factory=list)


def read(text: bytes, network: str | int | None = None, time: TimeName = None) -> Graph:
    """Parse a network. In a project, `network` selects one by name or by 1-based index."""
    if time:
        raise ValueError(f"Pajek's times are its time sets, so time cannot be {time!r}")
    objects = _parse_objects(text)
    networks = [item for item in objects if item.keyword == "network"]
    vertices, *sections = _select_network(networks, network)
    if vertices.keyword != "vertices" or not (counts := _COUNTS_PATTERN.match(vertices.arguments)):
        raise make_line_error(text, vertices.offset, "expected '*Vertices <count>'")
    check_declared_nodes(n_nodes := int(counts[1]))
    labels = _parse_labels(text, vertices, n_nodes)
    blocks = [_parse_edges(text, section, n_nodes, int(counts[2] or 0)) for section in sections]
    if not blocks:
        raise ValueError("missing *Arcs or *Edges section: the file may be truncated")
    rows = np.concatenate(blocks)
    fields: dict[str, Any] = {}
    if time is None and b"[" in text:
        rows, fields = _parse_times(text, vertices, zip(sections, blocks, strict=True), n_nodes)
    directed = any(
        len(block) and section.keyword[:5] != "edges"
        for section, block in zip(sections, blocks, strict=True)
    )
    # A partition does not identify its network. Use it only if all networks of this size have
    # the same labels in the same order.
    others = [item.sections[0] for item in networks if item.sections[0] is not vertices]
    candidates = [other for other in others if other.arguments.split()[:1] == [counts[1]]]
    is_unambiguous = all(_parse_labels(text, other, n_nodes) == labels for other in candidates)
    attributes = _parse_attributes(text, objects, n_nodes) if is_unambiguous else {}
    if 0 < (first_side_size := int(counts[2] or 0)) < n_nodes:
        sides = np.repeat([0, 1], [first_side_size, n_nodes - first_side_size])
        attributes[find_unused_name(SIDE_ATTRIBUTE, attributes)] = sides
    names = [labels.get(node, str(node + 1)) for node in range(n_nodes)] if labels else []
    if names and are_distinct(names):
        return build_from_names(names, rows, directed=directed, attributes=attributes, **fields)
    if names:
        attributes[find_unused_name("label", attributes)] = np.array(names, object)
    node_numbers = np.arange(1, n_nodes + 1)
    return build_from_numbers(
        rows, n_nodes, labels=node_numbers, directed=directed, attributes=attributes, **fields
    )


def _parse_objects(text: bytes) -> list[_ProjectObject]:
    headings = [
        heading
        for heading in _HEADING_PATTERN.finditer(text)
        if re.search(rb"(^|[\r\n])[ \t]*\Z", text[max(0, heading.start() - 80) : heading.start()])
    ]
    objects: list[_ProjectObject] = []
    stops = [heading.start() for heading in headings[1:]] + [len(text)]
    for heading, stop in zip(headings, stops, strict=False):
        keyword, arguments = heading[1].decode().lower(), heading[2].strip()
        if keyword in _OBJECT_KEYWORDS:
            objects.append(_ProjectObject(keyword, arguments.decode().strip('"')))
        elif objects or keyword == "vertices" or keyword in _EDGE_KEYWORDS:  # else a title
            objects = objects or [_ProjectObject("network", "")]
            start = find_next_line(text, heading.start())
            objects[-1].sections.append(_Section(keyword, arguments, heading.start(), start, stop))
    return [item for item in objects if item.sections]


def _select_network(networks: list[_ProjectObject], requested: str | int | None) -> list[_Section]:
    if not networks:
        raise ValueError("no *Vertices section; for an edge list, pass --format edgelist")
    networks_by_number = {str(number): item for number, item in enumerate(networks, 1)}
    matches = [item for item in networks if requested in (None, item.name)]
    if selected := matches[0] if len(matches) == 1 else networks_by_number.get(str(requested)):
        return selected.sections
    choices = ", ".join(f"{number} {item.name!r}" for number, item in networks_by_number.items())
    raise ValueError(
        f"the file contains the networks {choices}; select one by number or name, "
        "as in --network 1 (network=1)"
    )


def _iter_data_lines(text: bytes, section: _Section) -> Iterator[tuple[int, bytes]]:
    for offset, line, end in iter_lines(text, section.start):
        if end > section.stop:
            return
        if line.strip()[:1] not in (b"", b"%"):
            yield offset, line


def _parse_labels(text: bytes, section: _Section, n_nodes: int) -> dict[int, str]:
    labels: dict[int, str] = {}
    for offset, line in _iter_data_lines(text, section):
        if not (vertex := _VERTEX_PATTERN.match(line)):
            raise make_line_error(text, offset, f"unclosed quote in {format_excerpt(text, offset)}")
        node = parse_node_number(text, offset, vertex[1].decode(), n_nodes)
        if node in labels:
            raise make_line_error(text, offset, f"vertex {node + 1} is declared twice")
        labels[node] = (vertex[2] or vertex[3] or vertex[1]).replace(b'\\"', b'"').decode()
    return labels


def _parse_times(
    text: bytes, vertices: _Section, blocks: Iterable[tuple[_Section, Ints]], n_nodes: int
) -> tuple[Ints, dict[str, Any]]:
    """Return a row for each interval of each edge, and the times and births that there are."""
    births, rows = np.full(n_nodes, np.nan), []
    times: list[float] = []
    for _, line in _iter_data_lines(text, vertices):
        if (vertex := _VERTEX_PATTERN.match(line)) and (
            starts := _parse_starts(line[vertex.end() :])
        ):
            births[int(vertex[1]) - 1] = min(starts)
    for section, block in blocks:
        lines = (line for _, line in _iter_data_lines(text, section))
        has_sets = (
            section.keyword in ("arcs", "edges") and b"[" in text[section.start : section.stop]
        )
        defaults = np.fmax(*births[block.T])  # without a time set, an edge lasts as its nodes do
        start_lists = [
            _parse_starts(next(lines) if has_sets else b"") or [t] for t in defaults.tolist()
        ]
        rows.append(block.repeat([*map(len, start_lists)], axis=0))
        times += itertools.chain.from_iterable(start_lists)
    fields = {"times": np.array(times), "births": births}
    fields = {k: v if np.isnan(v).any() else v.astype(np.int64) for k, v in fields.items()}
    return np.concatenate(rows), fields


def _parse_starts(line: bytes) -> list[float]:
    time_set = b"".join(_TIME_SET_PATTERN.findall(line))
    return [*map(float, re.findall(rb"(?:^|,)\s*(\d{1,15})", time_set))]


def _parse_attributes(
    text: bytes, objects: list[_ProjectObject], n_nodes: int
) -> dict[str, NDArray[Any]]:
    """Parse the partitions and vectors of length `n_nodes`. The rest belong to other networks."""
    attributes: dict[str, NDArray[Any]] = {}
    for item in objects:
        if item.keyword in ("partition", "vector"):
            values = np.concatenate([[], *_iter_numeric_rows(text, item.sections[0])])
            if len(values) == n_nodes:
                name = re.sub(r"\.(clu|vec)$", "", item.name) or item.keyword
                is_integer = item.keyword == "partition" and (values == values.round()).all()
                dtype = np.int64 if is_integer else np.float64
                attributes[find_unused_name(name, attributes)] = values.astype(dtype)
    return attributes


def _parse_edges(text: bytes, section: _Section, n_nodes: int, first_side_size: int) -> Ints:
    if section.keyword not in _EDGE_KEYWORDS:
        heading = format_excerpt(text, section.offset)
        raise make_line_error(
            text, section.offset, f"section {heading} is not supported in a network"
        )
    if section.keyword == "matrix":
        return _parse_matrix(text, section, n_nodes, first_side_size)
    if section.keyword in ("arcs", "edges"):
        return make_numeric_region(
            text, section.start, section.stop, min_width=2
        ).read_node_numbers(n_nodes)
    edges: list[tuple[int, int]] = []
    for offset, line in _iter_data_lines(text, section):
        source, *targets = (
            parse_node_number(text, offset, id, n_nodes) for id in line.decode().split()
        )
        edges += ((source, target) for target in targets)
    return np.array(edges, np.int32).reshape(-1, 2)


def _iter_numeric_rows(text: bytes, section: _Section) -> Iterator[Floats]:
    for offset, line in _iter_data_lines(text, section):
        try:
            yield np.array(line.split(), float)
        except ValueError:
            raise make_line_error(
                text, offset, f"expected numbers, got {format_excerpt(text, offset)}"
            ) from None


def _parse_matrix(text: bytes, section: _Section, n_nodes: int, first_side_size: int) -> Ints:
    """Parse a matrix whose rows may span lines. If bipartite, rows and columns are the sides."""
    row_masks = (row != 0 for row in _iter_numeric_rows(text, section))
    mask = np.concatenate([np.empty(0, bool), *row_masks])
    if not 0 < first_side_size < n_nodes or len(mask) == n_nodes**2:
        first_side_size = 0
    shape = first_side_size or n_nodes, n_nodes - first_side_size
    check_count(f"entries for a {shape[0]} x {shape[1]} matrix", shape[0] * shape[1], len(mask))
    edges: Ints = np.argwhere(mask.reshape(shape)) + np.array([0, first_side_size])
    return edges
