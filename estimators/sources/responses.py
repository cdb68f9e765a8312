"""The response types of a source, and their validation."""

import io
import reprlib
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from rankgrowth.utils.validation import check_float, check_integer


class Unavailable(Exception):
    """Raised by a source for a node that exists, but whose neighbours cannot be retrieved.

    A private or suspended account is missing data: it counts towards the network's size, and it is
    never queried again.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> def get_friends(number):
    ...     if number == 3:
    ...         raise rg.Unavailable
    ...     return [other for other in range(4) if other != number]
    >>> rg.estimate(get_friends, start=0).missing_share
    0.25
    """


@dataclass(frozen=True)
class Answer:
    """A source's response: a node's neighbours, with optional metadata. A plain list also works.

    Parameters
    ----------
    neighbours : iterable of labels
        The nodes adjacent to this one, in either direction.
    degree : int, optional
        The number of neighbours. Required if the list may be truncated.
    cost : float, default 1
        The number of requests that this answer used, which is charged to the budget.
    values : mapping of str to number, optional
        Values of this node, for `Estimate.of`. None is a missing value.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> def fetch(number):
    ...     ring = [(number - 1) % 5, (number + 1) % 5]
    ...     return rg.Answer(ring, cost=2, values={"followers": 10 * number})
    >>> est = rg.estimate(fetch, start=0)
    >>> est.requests, est.of("followers").mean
    (10, 20.0)
    """

    neighbours: Iterable[Hashable]
    _: KW_ONLY
    degree: int | None = None
    cost: float = 1
    values: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class ValidatedAnswer:
    """An answer without self-loops or duplicates. `neighbours` is None for an unavailable node."""

    neighbours: list[Hashable] | None
    degree: int | None = None
    cost: float = 1
    values: dict[str, Any] = field(default_factory=dict)


def validate_answer(label: Hashable, reply: object) -> ValidatedAnswer:
    """Normalise the source's `reply` for `label`, or raise `ValueError` if it is invalid."""
    if reply is Unavailable or isinstance(reply, Unavailable):
        return ValidatedAnswer(None)
    if isinstance(reply, Exception):  # as `asyncio.gather` can return
        raise ValueError(f"the source returned an exception for {label!r}: {reply!r}") from reply
    if not isinstance(reply, Answer):
        return ValidatedAnswer(_validate_neighbours(label, reply))
    degree = reply.degree
    return ValidatedAnswer(
        _validate_neighbours(label, reply.neighbours),
        None if degree is None else check_integer(f"the degree of {label!r}", degree, 0, 2**53),
        check_float(f"the cost of {label!r}", reply.cost, 0),
        _validate_values(label, {} if reply.values is None else reply.values),
    )


def to_python_scalar(value: Any) -> Any:
    """Convert a NumPy scalar to the equal Python value. Return other values unchanged."""
    return value.item() if isinstance(value, np.generic) else value


def is_label(value: object) -> bool:
    """Return whether `value` is hashable, and is not None, NaN, pandas' NA or an exception."""
    if isinstance(value, int | str):
        return True
    if value is None or isinstance(value, BaseException) or not isinstance(value, Hashable):
        return False
    return to_python_scalar(value == value) is True


def _validate_neighbours(label: Hashable, reply: Any) -> list[Hashable]:
    """Return the labels in `reply` without self-loops or duplicates, in a reproducible order."""
    if (advice := _diagnose_non_list(reply)) is not None:
        raise ValueError(
            f"the neighbours of {label!r} must be a list of labels, "
            f"got {_format_value(reply)}{advice}"
        )
    labels = reply.tolist() if isinstance(reply, np.ndarray) else list(reply)
    if not set(map(type, labels)) <= {int, str}:
        labels = list(map(to_python_scalar, labels))
        for other in labels:
            if not is_label(other):
                raise ValueError(
                    f"the neighbours of {label!r} must be labels such as numbers or strings, "
                    f"got {_format_value(other)} in the list"
                )
    distinct = set(labels) - {label}
    try:
        return sorted(distinct)
    except TypeError:
        return sorted(distinct, key=repr)


def _diagnose_non_list(reply: object) -> str | None:
    """Return None if `reply` is a valid neighbour iterable, and otherwise a hint for the error."""
    if reply is None:
        return ": raise rg.Unavailable for a node whose neighbours cannot be retrieved"
    # NetworkX's `G[node]` is a mapping whose keys are the neighbours.
    if isinstance(reply, Mapping) and not type(reply).__module__.startswith("networkx"):
        return ": return the mapping's neighbour list or keys, and raise an exception on failure"
    members = dir(type(reply)) if type(reply) not in (list, set, np.ndarray) else []
    if "columns" in members:
        return ": return only the column of neighbour labels"
    if "raise_for_status" in members or isinstance(reply, io.IOBase):
        return ": return the labels parsed from the response"
    if isinstance(reply, str | bytes | bytearray) or not isinstance(reply, Iterable):
        return ""
    return None


def _validate_values(label: Hashable, values: object) -> dict[str, Any]:
    if isinstance(values, Mapping):
        converted = {name: to_python_scalar(value) for name, value in values.items()}
        if all(
            isinstance(name, str) and isinstance(value, int | float | str | None)
            for name, value in converted.items()
        ):
            return converted
    raise ValueError(f"the values of {label!r} must map names to numbers, got {values!r}")


def _format_value(value: object) -> str:
    if isinstance(value, str | bytes | dict | list | tuple | int | float | None):
        return reprlib.repr(value)
    return repr(value) if isinstance(value, Exception) else f"a {type(value).__name__}"
