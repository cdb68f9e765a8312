"""Graph building for formats that declare nodes by id, before or after their edges."""

from array import array
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rankgrowth.graphstore.attribute_records import (
    build_from_records,
    parse_number,
    records_to_columns,
)
from rankgrowth.graphstore.graph import Graph

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("byte", "short", "int", "integer", "long", "biginteger"), parse_number),
    **dict.fromkeys(("float", "double", "bigdecimal"), float),
    "boolean": lambda text: _BOOLEANS[text.strip().lower()],
    "iso date": np.datetime64,
}


def parse_typed_value(text: str, declared_type: str) -> Any:
    """Parse `text` as `declared_type`. On failure, return `text`, or None for a null marker."""
    if declared_type not in _PARSERS:
        return text
    try:
        return _PARSERS[declared_type](text)
    except KeyError, ValueError:
        return None if text.strip() in ("", "NA", "null", "None") else text


class DeclaredGraphBuilder:
    """Collects nodes and edges. `make_error(location, message)` creates the exception to raise."""

    def __init__(self, make_error: Callable[[int, str], ValueError]) -> None:
        self._make_error = make_error
        self._number_by_id: dict[str, int] = {}
        self._endpoints = array("i")
        self._forward_references: list[tuple[int, str, int]] = []
        self._node_records: dict[int, dict[str, Any]] = {}

    @property
    def ids(self) -> list[str]:
        return list(self._number_by_id)

    def add_node(self, node_id: str | None, location: int) -> None:
        if node_id is None:
            raise self._make_error(location, "a node declaration has no id")
        if node_id in self._number_by_id:
            raise self._make_error(location, f"node {node_id!r} is declared twice")
        self._number_by_id[node_id] = len(self._number_by_id)

    def add_edge(self, source: str | None, target: str | None, location: int) -> None:
        for node_id in source, target:
            if node_id is None:
                raise self._make_error(location, "an edge has no source or no target")
            if (number := self._number_by_id.get(node_id, -1)) < 0:
                self._forward_references.append((len(self._endpoints), node_id, location))
            self._endpoints.append(number)

    def set_node_attribute(self, name: str, value: Any) -> None:
        """Set the attribute `name` of the last added node, unless it is already set."""
        self._node_records.setdefault(len(self._number_by_id) - 1, {}).setdefault(name, value)

    @property
    def n_edges(self) -> int:
        return len(self._endpoints) // 2

    def build_graph(self, defaults: Mapping[str, Any], **options: Any) -> Graph:
        """Call `build_from_records` with `options`. `defaults` fills missing node attributes."""
        for index, node_id, location in self._forward_references:
            if node_id not in self._number_by_id:
                cause = f"an edge references node {node_id!r}, which is not declared"
                raise self._make_error(location, cause)
            self._endpoints[index] = self._number_by_id[node_id]
        ids, node_columns = self.ids, {}
        if self._node_records or defaults:
            records = [{**defaults, **self._node_records.get(node, {})} for node in range(len(ids))]
            node_columns = records_to_columns(records)
        return build_from_records(ids, np.array(self._endpoints), node_columns, **options)
