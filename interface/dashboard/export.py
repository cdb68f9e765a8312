"""Export of the displayed graph to a file or to Neo4j."""

import tempfile
from pathlib import Path
from typing import Any

from rankgrowth.graphstore.graph import Graph, replace_fields
from rankgrowth.graphstore.read_write import write
from rankgrowth.utils.validation import check_choice
lazy from rankgrowth.graphstore.neo4j.store import Neo4jStore

FORMATS = {"csv": "CSV (Gephi)", "graphml": "GraphML", "parquet": "Parquet", "txt": "Edge list"}


def serialize_graph(graph: Graph, suffix: str) -> bytes:
    check_choice("format", suffix, FORMATS)
    if suffix in ("csv", "txt"):
        graph = replace_fields(graph, attributes={})  # the page reports that they are omitted
        if graph.n_edges == 0:
            raise ValueError(
                f"format {suffix!r} cannot store a graph with no edges; press Step, or use GraphML"
            )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, f"rankgrowth.{suffix}")
        write(graph, path)
        return path.read_bytes()


def send_to_neo4j(graph: Graph, name: str, replace: bool) -> dict[str, Any]:
    """Write `graph`. Return a status message, with the Browser URL or the conflicting name."""
    try:
        with Neo4jStore(name) as store:
            write(graph, store, force=replace)
            browser_url = store.browser_link()
    except FileExistsError:
        message = (
            f"A graph named {name!r} already exists in Neo4j. Use another name, or replace it."
        )
        return {"message": message, "existingName": name}
    counts = f"{_format_count(graph.n_nodes, 'node')} and {_format_count(graph.n_edges, 'edge')}"
    return {"message": f"Sent {counts} to Neo4j as {name!r}.", "browserUrl": browser_url}


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
