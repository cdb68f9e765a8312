"""Conversion of any supported source to a `Graph`."""

from typing import Any

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.protocols import Readable
from rankgrowth.graphstore.snapshots import to_memory_graph
lazy from rankgrowth.graphstore.read_write import read


def as_graph(source: Any, **read_keywords: Any) -> Graph:
    """Return `source` as a graph in memory. The readers are slow to import, so they load lazily."""
    if isinstance(source, Readable) and not read_keywords:
        return to_memory_graph(source)
    return read(source, **read_keywords)
