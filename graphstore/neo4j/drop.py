"""Deletes a graph and keeps user data. It removes the header's state first, then the data."""

import json
import logging
import time

from rankgrowth.graphstore.neo4j import catalogue, schema
from rankgrowth.graphstore.neo4j.connection import Connection
from rankgrowth.graphstore.neo4j.cypher import catalog_queries as cypher
from rankgrowth.graphstore.neo4j.schema import EDGES_PER_PAGE, Header
from rankgrowth.utils.progress import progress_bar

_BATCH_ROWS = 10_000
_POLL_SECONDS = 0.05

_log = logging.getLogger("rankgrowth")


def drop_graphs(connection: Connection, name: str, *states: str) -> None:
    """Delete the graphs with `name` that are in `states`, and finish any interrupted drop."""
    headers = connection.read(cypher.HEADERS, name=name)
    for properties in [properties for properties in headers if properties.get("state") in states]:
        graph = catalogue.parse_header(properties).graph
        connection.write(cypher.DISCARD, graph=graph, state=properties["state"])
    for properties in connection.read(cypher.HEADERS, name=name):
        if "state" not in properties and (
            kept_count := _delete_in_batches(connection, name, catalogue.parse_header(properties))
        ):
            _log.warning(
                "Kept %s of its nodes, which have user-added labels, properties or relationships. "
                "They are marked {dropped_from: %r}.",
                f"{kept_count:,}",
                name,
            )


def _delete_in_batches(connection: Connection, name: str, header: Header) -> int:
    """Return the count of nodes kept. Edges are deleted first, to bound a hub's transaction."""
    catalogue.ensure_indexes(connection)  # an interrupted import has no indexes
    graph, kept_count = header.graph, 0
    # A server lists only its own transactions, so in a cluster this must go to the writer.
    while connection.write_idempotent(cypher.COUNT_ACTIVE_WRITES, number=graph) != [0]:
        time.sleep(_POLL_SECONDS)

    def run_delete(query: str, **parameters: object) -> int:
        return int(connection.write(query, graph=graph, **parameters)[0])

    keys, marker = header.get_managed_properties(), {"dropped_from": name, "graph": None}
    changes = marker | {key: None for key in ("neighbours", "place") if key in keys}
    keys, edge_keys = [*keys, *header.attributes], ["time"] if header.timed else []
    if not (header.timed or header.grown or "first_creator" in json.loads(header.metadata)):
        keys.remove("birth")
    with progress_bar(header.arcs + header.nodes, "deleted", None) as advance:
        page_count = _BATCH_ROWS // EDGES_PER_PAGE
        for first in range(0, -(-header.arcs // EDGES_PER_PAGE), page_count):
            stop = first + page_count
            advance(run_delete(cypher.DELETE_EDGES, first=first, stop=stop, managed_keys=edge_keys))
        for first in range(0, header.nodes, _BATCH_ROWS):
            stop = min(first + _BATCH_ROWS, header.nodes)
            kept_count += run_delete(
                cypher.DELETE_NODES, first=first, stop=stop, managed_keys=keys, changes=changes
            )
            advance(stop - first)
    for label in [label for label in schema.KEYS if label != "RankNode"]:
        while run_delete(cypher.build_auxiliary_delete(label), limit=_BATCH_ROWS) == _BATCH_ROWS:
            pass
    header_keys = ["name", *Header._fields]
    return kept_count + run_delete(cypher.DELETE_HEADER, managed_keys=header_keys, changes=marker)
