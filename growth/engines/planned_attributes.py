"""Validates `attributes=`: node attributes whose values are known before the nodes arrive."""

from collections.abc import Mapping, Set, Sized
from typing import Any

from rankgrowth.graphstore.attributes import Attributes, as_attribute, as_list


def complete_attributes(
    attributes: Any, n: int, existing: Attributes, first_nodes: set[int], fixed_count: int = 0
) -> Attributes:
    """Return a column of `n` values for each of `attributes`, which must agree with `existing`.

    A given column starts at one of `first_nodes`. Earlier nodes keep their `existing` values.
    The first `fixed_count` nodes cannot gain an attribute.
    """
    if attributes is not None and not hasattr(attributes, "keys"):
        raise ValueError(f"attributes must be a dict or a DataFrame, got {attributes!r:.80}")
    columns = {}
    for name, values in () if attributes is None else attributes.items():
        is_column = isinstance(values, Sized) and getattr(values, "ndim", 1) == 1
        if not (isinstance(name, str) and is_column) or isinstance(values, str | Mapping | Set):
            raise ValueError(
                f"attributes must map each name to a list or an array, got {name!r}: {values!r:.80}"
            )
        if (first := n - len(values)) not in first_nodes:
            counts = "".join(f", or of the {n - i:,} new ones" for i in sorted(first_nodes)[1:])
            raise ValueError(
                f"attributes[{name!r}] must have a value for each of the {n:,} nodes{counts}, "
                f"got {len(values):,}"
            )
        old_values = as_list(existing[name]) if name in existing else [None] * fixed_count
        column = as_attribute(values)
        if first:
            column = as_attribute([*(old_values + [None] * first)[:first], *as_list(column)])
        if as_list(column[: len(old_values)]) != old_values:
            raise ValueError(
                f"attributes[{name!r}] must keep the values and the type that the "
                f"{len(old_values):,} existing nodes have"
            )
        columns[name] = column
    return columns
