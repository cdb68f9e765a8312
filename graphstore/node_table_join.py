"""Joins the columns of a node table to a graph's nodes, by label."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.attributes import as_attribute, is_missing, take_or_missing
from rankgrowth.graphstore.graph import Graph, record_sides, replace_fields
from rankgrowth.graphstore.labels import NO_NODE, validate_labels
from rankgrowth.graphstore.protocols import get_side_attribute, get_structure_metadata
from rankgrowth.graphstore.sides import find_declared_sides
from rankgrowth.graphstore.timestamps import (
    REMOVAL_COUNT,
    Times,
    as_times,
    compute_group_minima,
    pad_times,
)
from rankgrowth.utils.array_types import Ints


def join_node_columns(
    graph: Graph,
    labels: NDArray[Any],
    attributes: Mapping[str, Iterable[Any]],
    births: Times | None = None,
    *,
    add_missing: bool = False,
) -> Graph:
    """Return `graph` with `attributes` and `births`, whose rows are matched by `labels`.

    A node with several rows gets the earliest birth, and its other values must be equal. Unmatched
    rows become isolated nodes if `add_missing` is true, and are otherwise counted in the metadata.
    """
    numbers = graph.find_labels(labels)
    is_matched = numbers != NO_NODE
    if len(labels) and graph.n_nodes and not is_matched.any():
        raise ValueError(
            "the node table names none of the graph's nodes: it has labels such as "
            f"{str(labels[0])!r}, but the graph has labels such as "
            + ", ".join(map(repr, graph.labels[:2].tolist()))
        )
    if add_missing and not is_matched.all():
        return join_node_columns(
            _add_isolated_nodes(graph, labels[~is_matched]), labels, attributes, births
        )
    numbers, columns = numbers[is_matched], dict(graph.attributes)
    sides = graph.target_side
    if sides is not None:  # recorded again below, since the table may use the same name
        del columns[get_side_attribute(graph)]
    for name, values in attributes.items():
        columns[str(name)] = _align_to_nodes(
            graph, numbers, str(name), as_attribute(values)[is_matched]
        )
    if births is not None:
        births = compute_group_minima(
            as_times(births, "births")[is_matched], numbers, graph.n_nodes
        )
    unmatched = {} if is_matched.all() else {"node_rows_unmatched": len(labels) - len(numbers)}
    annotated = replace_fields(
        graph,
        births=graph.explicit_births if births is None else births,
        attributes=columns,
        metadata={**graph.metadata, **unmatched},
    )
    if sides is None:
        return annotated
    if (declared := find_declared_sides(annotated, attributes)) is not None:
        # The table gives the sides of the isolated nodes. It may number the two sides in reverse.
        endpoint = graph.edges()[:1, 0]
        sides = declared ^ (declared[endpoint] != sides[endpoint]).any()
    return record_sides(annotated, sides)


def _align_to_nodes(graph: Graph, numbers: Ints, name: str, values: NDArray[Any]) -> NDArray[Any]:
    rows = np.flatnonzero(~is_missing(values))
    row_by_node = np.full(graph.n_nodes, -1)
    row_by_node[numbers[rows]] = rows
    if len(conflicts := rows[values[rows] != values[row_by_node[numbers[rows]]]]):
        label = str(graph.label(numbers[conflicts[0]]))
        raise ValueError(f"the node table gives node {label!r} more than one {name!r} value")
    return take_or_missing(values, row_by_node)


def _add_isolated_nodes(graph: Graph, new_labels: NDArray[Any]) -> Graph:
    labels = validate_labels(
        [*graph.labels.tolist(), *dict.fromkeys(map(str, new_labels.tolist()))]
    )
    n_nodes, births, scores = len(labels), graph.explicit_births, graph.scores
    order = np.arange(n_nodes) if labels.dtype == object else np.argsort(labels)
    old_number = np.where(order < graph.n_nodes, order, -1)
    # Drop the model parameters from the metadata: they do not describe the enlarged graph.
    removals = {key: value for key, value in graph.metadata.items() if key == REMOVAL_COUNT}
    metadata = {**get_structure_metadata(graph), **removals}
    new_number, events = np.argsort(order).astype(np.int32), graph.explicit_events
    return replace_fields(
        graph,
        edges=new_number[graph.edges()],
        n_nodes=n_nodes,
        labels=labels[order],
        events=events and events._replace(endpoints=new_number[events.endpoints]),
        births=None if births is None else pad_times(births, n_nodes)[order],
        attributes={
            name: take_or_missing(values, old_number) for name, values in graph.attributes.items()
        },
        scores=None if scores is None else np.append(scores, -np.inf)[old_number],
        metadata=metadata,
    )
