"""Writer of edge lists in SNAP's layout, and of CSV and TSV tables in Gephi's layout."""

from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from rankgrowth.graphstore.exporters import get_export_rows
from rankgrowth.graphstore.files.arrow_conversion import Column, to_arrow
from rankgrowth.graphstore.files.text_writer import (
    BLOCK_ROWS,
    escape_formulas,
    quote_fields,
    validate_labels,
    warn_data_loss,
    write_columns,
)
from rankgrowth.graphstore.graph import Graph, resolve_mode
from rankgrowth.graphstore.labels import is_consecutive_range
from rankgrowth.graphstore.protocols import Readable, get_side_attribute, is_directed
from rankgrowth.graphstore.sides import orient_edges
from rankgrowth.graphstore.timestamps import Times

_NEEDS_QUOTES_PATTERN = r'[\s\v\xa0",;|]|^[#%(]'


def write(graph: Readable, file: IO[bytes], format: str) -> None:
    rows, times = get_export_rows(graph)
    edges, labels, n_nodes = orient_edges(graph, rows), graph.labels, graph.n_nodes
    edge_type = "Directed" if is_directed(graph) else "Undirected"
    # With labels 0..n-1, the node count in the SNAP header preserves isolated nodes.
    if not (format == "edgelist" and is_consecutive_range(labels)):
        is_listed = np.zeros(n_nodes, bool)
        is_listed[edges] = True
        if isolated_count := n_nodes - int(is_listed.sum()):
            warn_data_loss(f"an edge list cannot hold the isolated nodes ({isolated_count:,})")
        n_nodes -= isolated_count
    attributes = set(graph.attributes)
    if (sides := graph.target_side) is not None:
        attributes.remove(get_side_attribute(graph))
        simple = Graph.from_validated(orient_edges(graph), len(labels), labels=labels)
        detected = resolve_mode(simple, None, bool((rows[:, 0] == rows[:, 1]).any())).target_side
        if detected is None or (n_nodes == len(labels) and (detected != sides).any()):
            warn_data_loss("an edge list cannot hold the two sides of this bipartite graph")
    if attributes or graph.explicit_births is not None:
        warn_data_loss("an edge list cannot hold node attributes or arrival times (births)")
    separator = "," if format == "csv" else "\t"
    if format == "edgelist":
        counts = f"Nodes: {n_nodes} Edges: {len(edges)}"
        header = f"# {edge_type} graph\n# {counts}\n# FromNodeId\tToNodeId"
        type_field, missing_text = "", "NA"
    else:
        header = separator.join(["Source", "Target", "Type"])
        type_field, missing_text = separator + edge_type, ""
    suffixes = [type_field + "\n"] if times is None else [type_field + separator, "\n"]
    file.write(f"{header}{'' if times is None else separator + 'Time'}\n".encode())
    label_fields = _format_labels(labels, quote_all=format != "edgelist")
    for start in range(0, len(edges), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        columns = [label_fields.take(to_arrow(column)) for column in edges[block].T]
        if times is not None:
            columns.append(_format_times(times[block], missing_text))
        write_columns(file, ["", separator, *suffixes], columns)


def _format_times(times: Times, missing_text: str) -> Column:
    """Format numbers at full precision, and dates in ISO 8601 (date only if all are midnight)."""
    if times.dtype.kind == "M":
        valid = times[~np.isnat(times)]
        dtypes = [unit for unit in ("M8[D]", "M8[s]") if np.array_equal(valid, valid.astype(unit))]
        dates = pa.array(times.astype(dtypes[0]) if dtypes else times).cast(pa.string())
        return compute.replace_substring(dates, " ", "T").fill_null(missing_text)
    return pa.array(times, from_pandas=True).cast(pa.string()).fill_null(missing_text)


def _format_labels(labels: NDArray[Any], quote_all: bool) -> Column:
    if labels.dtype != object:
        return to_arrow(labels)
    fields = escape_formulas(validate_labels(labels, forbidden_pattern=r"^$|\x00"))
    if quote_all:
        return quote_fields(fields)
    needs_quotes = compute.match_substring_regex(fields, _NEEDS_QUOTES_PATTERN)
    return compute.if_else(needs_quotes, quote_fields(fields), fields)
