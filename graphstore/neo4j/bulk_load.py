"""Loads a complete graph. It is staged, and invisible to readers, until the last transaction."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.neo4j import catalogue, drop, importer
from rankgrowth.graphstore.neo4j.connection import Connection
from rankgrowth.graphstore.neo4j.cypher import load_queries as cypher
from rankgrowth.graphstore.neo4j.cypher.catalog_queries import DISCARD, HEADERS, PUBLISH
from rankgrowth.graphstore.neo4j.import_tables import (
    BATCH_ROWS,
    ImportTables,
    build_import_tables,
    split_table,
)
from rankgrowth.graphstore.neo4j.properties import build_property_rows, encode_times
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.progress import progress_bar

_SESSION_COUNT = 2  # more sessions would mostly wait for locks on hub nodes


def load_graph(
    connection: Connection, name: str, graph: Graph, replace: bool, defer_replace: bool
) -> str:
    """Store `graph` and return its state. With `defer_replace`, an existing graph stays visible."""
    exists = _check_name_conflict(connection, name, replace)
    staging = _StagingLoad(connection, name, build_import_tables(graph))
    catalogue.ensure_indexes(connection)
    drop.drop_graphs(connection, name, "loading")
    staging.write_graph()
    staging.publish(state := "replacing" if defer_replace and exists else "ready", replace)
    return state


def load_offline(connection: Connection, name: str, graph: Graph) -> None:
    """Import `graph` into the stopped, empty local server, and start the server."""
    tables = build_import_tables(graph)
    importer.import_staged_graph(connection, name, tables)
    catalogue.ensure_indexes(connection)
    _StagingLoad(connection, name, tables).publish("ready", replace=False)


def _check_name_conflict(connection: Connection, name: str, replace: bool) -> bool:
    """Return whether a graph has `name`. If so, raise FileExistsError unless `replace` is true."""
    headers = connection.read(HEADERS, name=name)
    for properties in headers:
        catalogue.parse_header(properties)  # raises for a newer schema, which cannot be deleted
    exists = any(properties.get("state") == "ready" for properties in headers)
    if exists and not replace:
        raise FileExistsError(
            f"Neo4j graph {name!r} already exists; replace it with --force (force=True in Python)"
        )
    return exists


class _StagingLoad:
    """A load in progress. Edges match their endpoints by internal id, which avoids index seeks."""

    def __init__(self, connection: Connection, name: str, tables: ImportTables) -> None:
        self._connection, self._name, self._tables = connection, name, tables

    def write_graph(self) -> None:
        header, by_label, edges, *_ = self._tables
        graph_numbers = self._connection.write(
            cypher.CREATE_STAGING_HEADER, name=self._name, header=header._asdict()
        )
        if graph_numbers != [header.graph]:
            raise catalogue.build_write_conflict_error(self._name)
        total = len(edges) + sum(map(len, by_label.values()))
        with (
            progress_bar(total, "written", None) as advance,
            ThreadPoolExecutor(_SESSION_COUNT) as pool,
        ):
            ids = {}
            for label, table in by_label.items():
                chunks: list[Ints] = [np.empty(0, np.int64)]
                for chunk in pool.map(partial(self._create_nodes, label), split_table(table)):
                    chunks.append(chunk)
                    advance(len(chunk))
                ids[label] = np.concatenate(chunks)
            # Sorted by target, a batch updates few nodes and rarely shares one with the next.
            order = np.argsort(edges[:, 1], kind="stable")
            chunks = [order[i : i + BATCH_ROWS] for i in range(0, len(order), BATCH_ROWS)]
            for count in pool.map(partial(self._create_edges, ids["RankNode"]), chunks):
                advance(count)

    def publish(self, state: str, replace: bool) -> None:
        """Write the births and attributes, and make the graph visible under its name."""
        header, node_properties = self._tables.header, self._tables.node_properties
        batch_size = 1 + BATCH_ROWS // max(1, len(node_properties))
        for first in range(0, header.nodes if node_properties else 0, batch_size):
            rows = build_property_rows(node_properties, first, first + batch_size)
            self._write(cypher.SET_NODE_PROPERTIES, properties=rows, attributes=header.attributes)
        published = self._connection.write(
            PUBLISH,
            graph=header.graph,
            new_state=state,
            replaced_states=[state, "replacing"],
            replace=replace,
        )
        if not published:
            self._connection.write(DISCARD, graph=header.graph, state="loading")
        drop.drop_graphs(self._connection, self._name)
        if not published:
            raise catalogue.build_write_conflict_error(self._name)

    def _create_nodes(self, label: str, batch: pa.RecordBatch) -> Ints:
        query = cypher.build_create_nodes(cypher.LOADING_GUARD, label, batch.column_names)
        return np.array(self._write(query, rows=len(batch), **batch.to_pydict()))

    def _create_edges(self, ids: Ints, edge_indices: Ints) -> int:
        sources, targets = ids[self._tables.edges[edge_indices]].T.tolist()
        time_type, times = None, None
        if self._tables.times is not None:
            time_type = "dates" if self._tables.times.dtype.kind == "M" else "numbers"
            times = encode_times(self._tables.times[edge_indices])
        query = cypher.build_create_edges(time_type)
        return int(self._write(query, sources=sources, targets=targets, times=times))

    def _write(self, query: str, **parameters: Any) -> Any:
        result = self._connection.write(query, graph=self._tables.header.graph, **parameters)
        if not result:
            raise catalogue.build_write_conflict_error(self._name)
        return result[0]
