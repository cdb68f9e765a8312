"""METIS reader. A header of node and edge counts precedes one adjacency list per line."""

import re

import numpy as np
import pyarrow as pa
from pyarrow import compute

from rankgrowth.graphstore.files.arrow_conversion import to_arrow_text, to_numpy
from rankgrowth.graphstore.files.delimited import parse_node_number
from rankgrowth.graphstore.files.text import (
    check_count,
    format_excerpt,
    iter_lines,
    make_line_error,
)
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.graph_builder import build_from_numbers

_HEADER_PATTERN = re.compile(rb"\s*(\d{1,18})\s+(\d{1,18})(?:\s+([01]{1,3})(?:\s+(\d{1,4}))?)?\s*")


def read(text: bytes) -> Graph:
    data_lines = (line[:2] for line in iter_lines(text) if not line[1].lstrip().startswith(b"%"))
    start, line = next((line for line in data_lines if line[1].strip()), (0, b""))
    if not (header := _HEADER_PATTERN.fullmatch(line)):
        cause = (
            f"expected the METIS header 'nodes edges [format]', got {format_excerpt(text, start)}"
        )
        raise make_line_error(text, start, cause)
    n_nodes, n_edges = int(header[1]), int(header[2])
    has_sizes, has_weights, has_edge_weights = map(int, (header[3] or b"").decode().zfill(3))
    prefix_length, stride = has_sizes + has_weights * int(header[4] or 1), 1 + has_edge_weights

    line_offsets: list[int] = []
    degrees, neighbours = [], []
    for start, line in data_lines:
        fields = line.split()
        if len(line_offsets) >= n_nodes and not fields:
            continue
        if len(fields) < prefix_length or (len(fields) - prefix_length) % stride:
            raise make_line_error(
                text, start, f"a weight is missing in {format_excerpt(text, start)}"
            )
        line_offsets.append(start)
        degrees.append((len(fields) - prefix_length) // stride)
        neighbours.append(b" ".join(fields[prefix_length::stride]).decode())
    if len(line_offsets) != n_nodes:
        raise ValueError(
            f"the METIS header declares {n_nodes:,} nodes, but {len(line_offsets):,} lines follow: "
            "the file is truncated, or is an edge list (pass --format edgelist)"
        )
    try:
        strings = to_arrow_text(filter(None, neighbours))
        targets = to_numpy(compute.ascii_split_whitespace(strings).flatten().cast(pa.int32())) - 1
        is_valid = np.all((targets >= 0) & (targets < n_nodes))
    except pa.ArrowInvalid:
        is_valid = np.False_
    if not is_valid:
        for start, numbers in zip(line_offsets, neighbours, strict=True):
            for field in filter(None, numbers.split(" ")):
                parse_node_number(text, start, field, n_nodes)

    rows = np.column_stack([np.repeat(np.arange(n_nodes, dtype=np.int32), degrees), targets])
    graph = build_from_numbers(rows, n_nodes, labels=np.arange(1, n_nodes + 1), directed=False)
    assert graph.tally
    if n_edges != (len(rows) + graph.tally.loops) / 2:  # a self-loop may be listed once
        check_count("adjacency entries (2 per edge)", 2 * n_edges, len(rows))
    in_degrees = np.bincount(graph.edges()[:, 1], minlength=n_nodes)
    if len(asymmetric_nodes := np.flatnonzero(graph.degrees() != in_degrees)):
        node = asymmetric_nodes[0]
        cause = f"asymmetric adjacency list for node {node + 1}; list each edge at both endpoints"
        raise make_line_error(text, line_offsets[node], cause)
    return graph
