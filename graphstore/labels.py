"""Node labels, the user's names for nodes. A graph's labels are all int64 or all `str` objects."""

import re
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.utils.array_types import Ints

NO_NODE = -1
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


def is_consecutive_range(labels: NDArray[Any], first: int = 0) -> bool:
    """Whether `labels` are consecutive integers that start at `first`."""
    return labels.dtype != object and np.array_equal(labels, np.arange(first, first + len(labels)))


def parse_integer_label(label: Hashable) -> int | None:
    """Return the int64 with the same text form as `label`, or None."""
    if type(label) is not int:
        if not _INTEGER.fullmatch(text := as_text(label)):
            return None
        label = int(text)
    return label if -(2**63) <= label < 2**63 else None


def as_text(label: Hashable) -> str:
    """Return the text form of `label`. 7.0 gives "7": pandas and igraph cast integers to floats."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def validate_labels(raw_labels: Iterable[Any]) -> NDArray[Any]:
    """Copy distinct labels to an array: int64 if all parse as integers, and otherwise text."""
    if isinstance(raw_labels, np.ndarray) and raw_labels.dtype.kind == "i" and raw_labels.ndim == 1:
        labels = raw_labels.astype(np.int64)
    else:
        names = [as_text(label) for label in raw_labels]
        integers = all(parse_integer_label(name) is not None for name in names)
        labels = np.array(names, object).astype(np.int64 if integers else object)
    seen = set()
    for label in labels.tolist():
        if label in seen:
            raise ValueError(f"two nodes have the same label, {label!r}")
        seen.add(label)
    return labels


def extend_labels(labels: NDArray[Any], n_nodes: int) -> NDArray[Any]:
    """Extend `labels` to `n_nodes` with integers greater than any integer label in use."""
    if n_nodes <= len(labels):
        return labels
    if labels.dtype != object:
        first = int(labels.max(initial=-1)) + 1
        if first + n_nodes >= 2**63:
            raise ValueError(
                f"labels of new nodes overflow int64: the largest label is {first - 1}"
            )
        return np.concatenate([labels, np.arange(n_nodes - len(labels)) + first])
    used = (int(name) for name in labels.tolist() if _INTEGER.fullmatch(name))
    first = max(len(labels), max(used, default=0) + 1)
    added = [str(number) for number in range(first, first + n_nodes - len(labels))]
    return np.concatenate([labels, np.array(added, object)])


def create_label_error(label: Hashable) -> ValueError:
    return ValueError(f"the graph has no node labelled {str(label)!r}")


class LabelIndex:
    """Looks up nodes by the text form of their labels, so that 7 and "7" are the same node."""

    def __init__(self, labels: NDArray[Any]) -> None:
        self._labels = labels

    def find(self, labels: NDArray[Any] | list[Any]) -> Ints:
        """Return the index of each label, or `NO_NODE`."""
        if self._labels.dtype == object:
            matches = (self._index_by_label.get(str(label), NO_NODE) for label in labels)
            return np.fromiter(matches, np.int64, len(labels))
        if not len(self._labels):
            return np.full(len(labels), NO_NODE)
        integers, is_integer = as_integers(labels)
        indexes: Ints = self._labels.searchsorted(integers, sorter=self._order)
        indexes = indexes.clip(max=len(self._labels) - 1)
        indexes = indexes if self._order is None else self._order[indexes]
        return np.where(is_integer & (self._labels[indexes] == integers), indexes, NO_NODE)

    def find_one(self, label: Hashable) -> int | None:
        """Return the index of `label`, or None."""
        if self._labels.dtype == object:
            return self._index_by_label.get(str(label))
        if (integer := parse_integer_label(label)) is None:
            return None
        index = int(self._labels.searchsorted(integer, sorter=self._order))
        if index < len(self._labels) and self._order is not None:
            index = self._order.item(index)
        return index if index < len(self._labels) and self._labels.item(index) == integer else None

    @cached_property
    def _order(self) -> Ints | None:
        ascending = (self._labels[1:] > self._labels[:-1]).all()
        return None if ascending else np.argsort(self._labels)

    @cached_property
    def _index_by_label(self) -> dict[str, int]:
        return {label: position for position, label in enumerate(self._labels.tolist())}


def as_integers(labels: NDArray[Any] | list[Any]) -> tuple[Ints, NDArray[np.bool_] | bool]:
    """Return `labels` as integers, and the mask of those that parse. The others become -1."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "iu" and labels.dtype != np.uint64:
        return labels.astype(np.int64, copy=False), True
    matches = [parse_integer_label(label) for label in labels]
    integers = np.array([-1 if integer is None else integer for integer in matches], np.int64)
    return integers, np.array([integer is not None for integer in matches], bool)
