"""Reads a graph in Neo4j: counts, columns, neighbours and walks."""

import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore import validation
from rankgrowth.graphstore.attributes import Attributes
from rankgrowth.graphstore.base_graph import BaseGraph
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.labels import NO_NODE, LabelIndex, as_integers, parse_integer_label
from rankgrowth.graphstore.neo4j import catalogue
from rankgrowth.graphstore.neo4j.connection import Connection
from rankgrowth.graphstore.neo4j.cypher import read_queries as cypher
from rankgrowth.graphstore.neo4j.properties import as_column, as_time_column, to_attribute_name
from rankgrowth.graphstore.neo4j.reader import Reader, build_length_check
from rankgrowth.graphstore.neo4j.schema import EDGES_PER_PAGE, Header
from rankgrowth.graphstore.node_queries import compute_ranks_by_degree
from rankgrowth.graphstore.protocols import (
    MAX_NODES,
    Events,
    Nodes,
    Walkable,
    WalkKind,
    is_directed,
)
from rankgrowth.graphstore.snapshots import to_memory_graph
from rankgrowth.graphstore.timestamps import Times
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.validation import check_integer

_NODES_PER_QUERY = 50_000
_EDGE_PAGES_PER_QUERY = 1_000
_STEPS_PER_QUERY = 2_048
_STEPS_PER_BLOCK = 32


class StoredGraph(BaseGraph, Walkable):
    """The read methods of `Neo4jStore`."""

    _connection: Connection
    _reader: Reader

    def _get_latest_header(self) -> Header:
        return self._reader.read_header()

    @property
    def n_nodes(self) -> int:
        return self._get_latest_header().nodes

    @property
    def n_edges(self) -> int:
        return self._get_latest_header().edges

    @property
    def n_arcs(self) -> int:
        return self._get_latest_header().arcs

    @property
    def metadata(self) -> Mapping[str, Any]:
        return dict(json.loads(self._get_latest_header().metadata))

    @property
    def labels(self) -> NDArray[Any]:
        header = self._reader.read_header()
        if header.labels == "numbers":
            return np.arange(header.nodes)
        return self._read_column(header, "label", _get_label_dtype(header))

    @property
    def scores(self) -> Floats | None:
        header = self._reader.read_header()
        return self._read_column(header, "fitness", np.float64, -np.inf) if header.scored else None

    @property
    def attributes(self) -> Attributes:
        header = self._reader.read_header()
        columns: dict[str, tuple[list[int], list[Any]]] = {
            to_attribute_name(key): ([], []) for key in header.attributes
        }
        rows = self._read_sparse(
            cypher.ATTRIBUTES, header, managed_keys=header.get_managed_properties()
        )
        for key, nodes, values in sorted(rows, key=lambda row: row[0]):
            column = columns.setdefault(to_attribute_name(key), ([], []))
            column[0].extend(nodes)
            column[1].extend(values)
        return {key: as_column(header.nodes, *column, repr(key)) for key, column in columns.items()}

    @property
    def explicit_births(self) -> Times | None:
        header = self._reader.read_header()
        rows = list(self._read_sparse(cypher.BIRTHS, header))
        if first := json.loads(header.metadata).get("first_creator"):
            # Skip births derived from the growth order: they are stored only for Cypher queries.
            rows = [
                (n, birth)
                for n, birth in rows
                if n < first and (header.timed or birth != first - 1)
            ]
        nodes, births = [row[0] for row in rows], [row[1] for row in rows]
        if rows and header.grown:  # the user edited some; the others equal the node number
            edited_births = dict(rows)
            nodes = list(range(header.nodes))
            births = [edited_births.get(node, node) for node in nodes]
        return as_time_column(header.nodes, nodes, births, "the nodes' births")

    @property
    def explicit_times(self) -> Times | None:
        header = self._reader.read_header()
        if not self._connection.read(cypher.ANY_TIME):
            return None
        if not (rows := list(self._read_sparse(cypher.TIMES, header))):
            return None
        sources, targets, times = zip(*rows, strict=True)
        edges = self._read_edges(header).astype(np.int64)
        keys = np.array(sources) << 32 | np.array(targets)
        positions = LabelIndex(edges[:, 0] << 32 | edges[:, 1]).find(keys)
        is_stored = positions != NO_NODE  # the other relationships were added by the user
        stored_times = itertools.compress(times, is_stored)
        return as_time_column(len(edges), positions[is_stored], stored_times, "the edges' times")

    @property
    def explicit_events(self) -> Events | None:
        if not (header := self._reader.read_header()).events:
            return None
        n_pages = -(-header.events // EDGES_PER_PAGE)
        pages = self._reader.read_in_batches(
            cypher.EVENT_PAGES, header, n_pages, _EDGE_PAGES_PER_QUERY, True
        )
        endpoints, times = map(np.concatenate, zip(*pages, strict=True))
        return Events(endpoints.astype(np.int32).reshape(-1, 2), times.astype(header.event_type))

    def edges(self) -> Ints:
        return self._read_edges(self._reader.read_header())

    def degrees(self) -> Ints:
        return self._read_column(self._reader.read_header(), "degree", np.int64)

    def in_degrees(self) -> Ints:
        name = "in_degree" if is_directed(self) else "degree"
        return self._read_column(self._reader.read_header(), name, np.int64)

    def degree_histogram(self) -> Ints:
        counts = dict(self._reader.read(cypher.HISTOGRAM)[1])
        histogram = np.zeros(max(counts, default=-1) + 1, np.int64)
        histogram[list(counts)] = list(counts.values())
        return histogram

    def find_labels(self, labels: NDArray[Any] | list[Any]) -> Ints:
        header = self._get_latest_header()
        if header.labels == "numbers":
            numbers = as_integers(labels)[0]
            return np.where((numbers >= 0) & (numbers < header.nodes), numbers, NO_NODE)
        stored_labels = list(map(str if header.labels == "text" else parse_integer_label, labels))
        batches = _split_into_batches(stored_labels, _NODES_PER_QUERY)
        number_batches = (
            self._reader.read(cypher.NODE_NUMBERS, header, labels=batch)[1] for batch in batches
        )
        return np.fromiter(itertools.chain.from_iterable(number_batches), np.int64)

    def get_labels(self, nodes: Nodes) -> NDArray[Any]:
        header = self._get_latest_header()
        if header.labels == "numbers":
            return validation.validate_node_numbers(nodes, header.nodes)
        distinct, inverse = np.unique(validation.validate_node_numbers(nodes), return_inverse=True)
        labels = self._read_per_node(cypher.PROPERTY, distinct, property="label")
        return np.array(labels, _get_label_dtype(header))[inverse]

    def get_degrees(self, nodes: Nodes) -> Ints:
        return np.array(self._read_per_node(cypher.PROPERTY, nodes, property="degree"), np.int64)

    def get_in_degrees(self, nodes: Nodes) -> Ints:
        name = "in_degree" if is_directed(self) else "degree"
        return np.array(self._read_per_node(cypher.PROPERTY, nodes, property=name), np.int64)

    def has_direction(self, source: int, target: int) -> bool:
        return bool(self._read_per_node(cypher.HAS_EDGE_TO, [source], target=target)[0])

    def rank(self, label: Any) -> Any:
        """1 + the number of nodes with a greater degree, or an array for a list of labels."""
        if isinstance(degree := self.degree(label), int):  # a hub's rank needs no histogram
            return 1 + self._reader.read(cypher.COUNT_GREATER_DEGREES, degree=degree)[1]
        return compute_ranks_by_degree(self.degree_histogram())[degree]

    def get_top_numbers(self, k: int) -> Ints:
        return np.array(self._reader.read(cypher.TOP, k=k)[1], np.int64)

    def get_neighbour_numbers(self, nodes: Nodes) -> list[Ints]:
        return [
            np.fromiter(itertools.chain.from_iterable(pages), np.int32)
            for pages in self._read_per_node(cypher.NEIGHBOUR_PAGES, nodes)
        ]

    def before(self, time: Any) -> Graph:
        return to_memory_graph(self).before(time)

    def subgraph(self, labels: Any) -> Graph:
        return to_memory_graph(self).subgraph(labels)

    def walk_from(
        self, start: int, uniforms: Floats, kind: WalkKind = "simple", previous: int = NO_NODE
    ) -> Ints:
        uniforms = validation.validate_walk_uniforms(uniforms, kind)
        path = [int(previous), check_integer("start", start, 0, MAX_NODES)]
        header = None
        for first in range(0, max(1, len(uniforms)), _STEPS_PER_QUERY):
            batch_uniforms = uniforms[first : first + _STEPS_PER_QUERY].tolist()
            blocks = list(_split_into_batches(batch_uniforms, _STEPS_PER_BLOCK))
            header, path_blocks = self._reader.read(
                cypher.WALKS[kind], header, previous=path[-2], start=path[-1], blocks=blocks
            )
            check_integer("start", start, 0, header.nodes - 1)
            path += [node for block in path_blocks for node in block[2:]]
            if len(path) != 2 + first + len(batch_uniforms):
                raise catalogue.build_corruption_error(self._reader.name)
        return np.fromiter(path[2:], np.int64, len(uniforms))

    def _read_edges(self, header: Header) -> Ints:
        n_pages = -(-header.arcs // EDGES_PER_PAGE)
        pages = self._reader.read_in_batches(
            cypher.EDGE_PAGES, header, n_pages, _EDGE_PAGES_PER_QUERY, True
        )
        endpoints = itertools.chain.from_iterable(pages)
        return np.fromiter(endpoints, np.int32, 2 * header.arcs).reshape(-1, 2)

    def _read_column(
        self, header: Header, name: str, dtype: type, default: Any = None
    ) -> NDArray[Any]:
        values = self._reader.read_in_batches(
            cypher.NODE_COLUMN,
            header,
            header.nodes,
            _NODES_PER_QUERY,
            dense=True,
            property=name,
            default=default,
        )
        return np.fromiter(values, dtype, header.nodes)

    def _read_sparse(self, query: str, header: Header, **parameters: Any) -> Iterator[Any]:
        """Yield a query's rows over all nodes. A node may have no row."""
        return self._reader.read_in_batches(
            query, header, header.nodes, _NODES_PER_QUERY, dense=False, **parameters
        )

    def _read_per_node(self, query: str, nodes: Nodes, **parameters: Any) -> list[Any]:
        header, results = None, []
        for batch in _split_into_batches(
            validation.validate_node_numbers(nodes).tolist(), _NODES_PER_QUERY
        ):
            header, batch_results = self._reader.read(query, header, nodes=batch, **parameters)
            validation.validate_node_numbers(batch, header.nodes)
            if len(batch_results) != len(batch):
                is_complete = build_length_check(len(batch))
                batch_results = self._reader.read_complete(
                    query, header, is_complete, nodes=batch, **parameters
                )
            results += batch_results
        return results


def _get_label_dtype(header: Header) -> type:
    return object if header.labels == "text" else np.int64


def _split_into_batches(values: list[Any], size: int) -> Iterator[list[Any]]:
    return (values[first : first + size] for first in range(0, len(values), size))
