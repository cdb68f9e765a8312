"""Node attributes that agents read and write."""

from collections.abc import Iterator, MutableMapping
from functools import cached_property
from typing import Any

import numpy as np

from rankgrowth.graphstore.attributes import Attributes, as_list
from rankgrowth.graphstore.growable import AttributeValue, Store

_EMPTY_ARRAY = np.empty(0, np.int64)
_TYPE_NAMES = {bool: "bools", int: "numbers", float: "numbers", str: "strings"}


class AttributeBuffer:
    """Caches all node attributes. Writes during a step are committed with that step's node."""

    def __init__(self, store: Store, planned: Attributes) -> None:
        self._store = store
        self._planned = {name: as_list(values) for name, values in planned.items()}
        self.unsaved: dict[int, dict[str, AttributeValue]] = {}
        self.in_step = self.frozen = False

    @cached_property
    def columns(self) -> dict[str, dict[int, Any]]:
        """For each attribute name, the values by node number."""
        stored = {name: as_list(values) for name, values in self._store.attributes.items()}
        return {
            name: {node: value for node, value in enumerate(values) if value is not None}
            for name, values in (stored | self._planned).items()
        }

    def get_changes(self, nodes: range) -> dict[int, dict[str, AttributeValue]]:
        """Return the unsaved changes, with the planned values of `nodes`."""
        if not self._planned:
            return self.unsaved
        return self.unsaved | {
            node: {name: values[node] for name, values in self._planned.items()}
            | self.unsaved.get(node, {})
            for node in nodes
        }

    def set_value(self, node: int, name: str, raw_value: Any) -> None:
        """Set the attribute `name` of `node`, or remove it if `raw_value` is None."""
        if self.frozen:
            return
        if name in self._planned:
            raise ValueError(f"cannot change attribute {name!r}: the model's attributes= sets it")
        value = _validate_value(name, raw_value)
        column = self.columns.setdefault(name, {})
        if value is None:
            column.pop(node, None)
        else:
            _check_column_type(name, value, next(iter(column.values()), value))
            column[node] = value
        self.unsaved.setdefault(node, {})[name] = value
        if not self.in_step and node < self._store.n_nodes:
            self.flush()

    def flush(self) -> None:
        """Write the changes that were not committed with a new node."""
        try:
            self._store.add_nodes(_EMPTY_ARRAY, _EMPTY_ARRAY, self.unsaved)
        except BaseException:
            self.invalidate()
            raise
        self.unsaved = {}

    def invalidate(self) -> None:
        """Discard unsaved changes and cached columns, so that the next read uses the store."""
        self.unsaved = {}
        vars(self).pop("columns", None)


class NodeAttributes(MutableMapping[str, Any]):
    """One node's attributes, as a dictionary."""

    __slots__ = ("_buffer", "_node")

    def __init__(self, buffer: AttributeBuffer, node: int) -> None:
        self._buffer, self._node = buffer, node

    def __getitem__(self, name: str) -> Any:
        try:
            return self._buffer.columns[name][self._node]
        except KeyError:
            raise KeyError(f"node {self._node} has no attribute {name!r}") from None

    def __setitem__(self, name: str, value: Any) -> None:
        self._buffer.set_value(self._node, name, value)

    def __delitem__(self, name: str) -> None:
        self[name]
        self[name] = None

    def __iter__(self) -> Iterator[str]:
        return iter([name for name, column in self._buffer.columns.items() if self._node in column])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


def _validate_value(name: object, raw_value: Any) -> AttributeValue:
    """Validate `raw_value`, and convert it to the Python value that every store returns."""
    if not isinstance(name, str):
        raise ValueError(f"an attribute name must be a string, got {name!r}")
    value = raw_value.item() if isinstance(raw_value, np.number | np.bool_ | np.str_) else raw_value
    if value is None or (isinstance(value, float) and value != value):
        return None
    if type(value) not in _TYPE_NAMES or (type(value) is int and not -(2**63) <= value < 2**63):
        raise ValueError(
            f"attribute {name!r} must be a string, a bool, a float or a 64-bit integer, "
            f"got {raw_value!r}"
        )
    return value


def _check_column_type(name: str, value: AttributeValue, existing_value: Any) -> None:
    """Reject mixed types, because a store would convert the attribute's column to strings."""
    if (column_type := _TYPE_NAMES.get(type(existing_value), "dates")) != _TYPE_NAMES[type(value)]:
        raise ValueError(f"attribute {name!r} must contain only {column_type}, got {value!r}")
