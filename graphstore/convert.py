"""Graphs from NetworkX, igraph and SciPy objects."""

import itertools
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from rankgrowth.graphstore.attribute_records import (
    TimeName,
    build_from_records,
    records_to_columns,
    validate_distinct_ids,
)
from rankgrowth.graphstore.files.bipartite import build_two_mode_graph
from rankgrowth.graphstore.files.limits import check_declared_nodes
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.graph_builder import build_from_numbers
from rankgrowth.graphstore.timestamps import BIRTH_KEY


def from_object(
    source: Any,
    time: TimeName = None,
    date_order: str | None = None,
    two_mode: bool | None = None,
) -> Graph:
    if _is_instance(source, "networkx", "Graph"):
        return from_networkx(source, time, date_order)
    if _is_instance(source, "igraph", "Graph"):
        return _from_igraph(source, time, date_order)
    if _is_instance(source, "scipy.sparse", "sparray") or _is_instance(
        source, "scipy.sparse", "spmatrix"
    ):
        return _from_scipy(source, two_mode)
    raise ValueError(
        "source must be a path, a store, a NetworkX or igraph graph, a SciPy sparse matrix, a "
        f"DataFrame, an array or a list of pairs, got {type(source).__name__}"
    )


def _is_instance(value: object, module: str, name: str) -> bool:
    """Test the class without importing `module`: if it is not imported, it has no instances."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def from_networkx(
    source: Any, time: TimeName, date_order: str | None, names: Iterable[str] = ()
) -> Graph:
    """Convert a NetworkX graph. `names` lists label attributes, as in `build_from_records`."""
    number_by_node = {node: number for number, node in enumerate(source)}
    edges = list(itertools.chain.from_iterable(source.edges(data=True)))
    values = edges[2::3]
    del edges[2::3]
    return build_from_records(
        validate_distinct_ids(source),
        np.fromiter(map(number_by_node.__getitem__, edges), np.int32),
        records_to_columns([data for _, data in source.nodes(data=True)]),
        records_to_columns(values),
        directed=source.is_directed(),
        time=time,
        date_order=date_order,
        birth=source.graph.get(BIRTH_KEY),
        names=names,
    )


def _from_igraph(source: Any, time: TimeName, date_order: str | None) -> Graph:
    return build_from_records(
        [str(number) for number in range(source.vcount())],
        source.get_edgelist(),
        {str(attribute): source.vs[attribute] for attribute in source.vertex_attributes()},
        {str(attribute): source.es[attribute] for attribute in source.edge_attributes()},
        directed=source.is_directed(),
        time=time,
        date_order=date_order,
        birth=source[BIRTH_KEY] if BIRTH_KEY in source.attributes() else None,
        names=("name", "_nx_name"),
    )


def _from_scipy(matrix: Any, two_mode: bool | None) -> Graph:
    is_square = matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1]
    if matrix.ndim == 2 and (not is_square if two_mode is None else two_mode):
        check_declared_nodes(sum(matrix.shape))
        rows, columns = map(np.arange, matrix.shape)
        return build_two_mode_graph(rows, columns, np.column_stack(matrix.tocsr().nonzero()))
    if not is_square:
        raise ValueError(f"an adjacency matrix must be square, got the shape {matrix.shape}")
    check_declared_nodes(matrix.shape[0])
    return build_from_numbers(np.column_stack(matrix.tocsr().nonzero()), matrix.shape[0])
