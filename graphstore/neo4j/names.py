"""Resolves the string `"neo4j:NAME"` to a store. Importing this module does not load the driver."""

from typing import Any

from rankgrowth.graphstore.neo4j.name_variants import PREFIX
lazy from rankgrowth.graphstore.neo4j.store import Neo4jStore

__all__ = ["PREFIX", "resolve_store"]


def resolve_store(source: Any) -> Any:
    """Return a `Neo4jStore` if `source` is a string `"neo4j:NAME"`, otherwise `source` unchanged.

    The store connects on first use, and disconnects when it is garbage-collected.
    """
    if not (isinstance(source, str) and source.startswith(PREFIX)):
        return source
    return Neo4jStore(source.removeprefix(PREFIX))
