"""The named graphs in a database: their headers, and the indexes that they share."""

import json
from typing import Any

from rankgrowth.graphstore.neo4j import schema
from rankgrowth.graphstore.neo4j.connection import Connection
from rankgrowth.graphstore.neo4j.cypher import catalog_queries as cypher
from rankgrowth.graphstore.neo4j.schema import Header


def parse_header(properties: dict[str, Any]) -> Header:
    if properties["version"] > schema.VERSION:
        raise ValueError(
            f"the graph {properties['name']!r} has schema version {properties['version']}, and "
            f"the maximum supported version is {schema.VERSION}: upgrade rankgrowth"
        )
    return Header(**{field: properties[field] for field in Header._fields if field in properties})


def build_write_conflict_error(name: str) -> OSError:
    return OSError(f"the graph {name!r} was modified, replaced or dropped by another writer")


def build_corruption_error(name: str) -> OSError:
    return OSError(
        f"the graph {name!r} is corrupt: nodes or edges have been deleted in Neo4j. "
        "Store it again, or read the remaining data with Neo4jGraph"
    )


def read_states(connection: Connection, name: str) -> set[str | None]:
    """Return the state of each header that has `name`."""
    return {properties.get("state") for properties in connection.read(cypher.HEADERS, name=name)}


def list_graphs(connection: Connection) -> list[dict[str, Any]]:
    """Return each graph's name, state, size and metadata."""
    return [_summarise_header(header) for header in connection.read(cypher.HEADERS, name=None)]


def _summarise_header(header: dict[str, Any]) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": header["name"], "nodes": None, "edges": None, "metadata": {}}
    if header["version"] > schema.VERSION:
        return entry | {"state": "from a newer rankgrowth"}
    if header.get("state") not in ("ready", "replacing"):
        return entry | {"state": "unfinished load" if "state" in header else "unfinished drop"}
    metadata, nodes = json.loads(header["metadata"]), header["nodes"]
    state = "unfinished run" if schema.get_planned_node_count(metadata) > nodes else "complete"
    state = "unfinished replacement" if header["state"] == "replacing" else state
    return entry | {"nodes": nodes, "edges": header["edges"], "metadata": metadata, "state": state}


def read_indexes(connection: Connection) -> dict[tuple[str, ...], dict[str, Any]]:
    """Return each index's name and state, keyed by label and properties: any name is accepted."""
    indexes = connection.read(cypher.INDEXES)
    default_type = ["RANGE", "NODE"]
    return {tuple(i["key"][2:] if i["key"][:2] == default_type else i["key"]): i for i in indexes}


def ensure_indexes(connection: Connection) -> None:
    indexes = read_indexes(connection)
    if statements := [create for key, create in schema.INDEXES.items() if key not in indexes]:
        connection.write_in_transaction(statements)  # one transaction needs only one scan
        indexes = read_indexes(connection)
    for key in schema.INDEXES:
        if key not in indexes:
            raise OSError(
                f"cannot create the index on {key}: rename the index or constraint with its name"
            )
        if indexes[key]["state"] != "ONLINE":
            connection.read(cypher.AWAIT_INDEX, name=indexes[key]["name"])
