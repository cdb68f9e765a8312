"""Argument validation that all stores share, so that they raise the same errors."""

import numpy as np
from numpy.typing import ArrayLike

from rankgrowth.graphstore.adjacency import WALK_KINDS
from rankgrowth.graphstore.deduplication import deduplicate_edges
from rankgrowth.graphstore.protocols import MAX_NODES, Nodes, WalkKind
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.validation import check_choice, check_integer


def validate_node_numbers(nodes: Nodes, n_nodes: int = MAX_NODES) -> Ints:
    """Return `nodes` as an int64 array, after checking that they are in `range(n_nodes)`."""
    numbers = np.asarray(nodes)
    if numbers.ndim != 1 or (len(numbers) and numbers.dtype.kind not in "iu"):
        raise ValueError(f"nodes must be a list of node numbers, got {nodes!r}")
    if len(numbers) and not 0 <= int(numbers.min()) <= int(numbers.max()) < n_nodes:
        for extreme in numbers.min(), numbers.max():
            check_integer("a node number", extreme, 0, n_nodes - 1)
    return numbers.astype(np.int64, copy=False)


def validate_edges(raw_edges: ArrayLike, n_nodes: int) -> Ints:
    """Copy `raw_edges`, which must be pairs of node numbers without self-loops or duplicates."""
    pairs = np.asarray(raw_edges)
    if pairs.size == 0:
        return np.empty((0, 2), np.int32)
    if pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iu":
        raise ValueError(
            f"arcs must be pairs of node numbers, got {pairs.dtype} of shape {pairs.shape}; "
            "`read` takes pairs of labels"
        )
    validate_node_numbers(np.array([pairs.min(), pairs.max()]), n_nodes)
    edges = np.array(pairs, np.int32, order="C")
    if (distinct_count := deduplicate_edges(edges, n_nodes)[0]) < len(edges):
        raise ValueError(
            "arcs must not contain self-loops or duplicate edges, "
            f"got {len(edges) - distinct_count:,} of them; `read` drops them"
        )
    return edges


def validate_walk_uniforms(uniforms: Floats, kind: WalkKind) -> Floats:
    """Validate `kind` and `uniforms`, and return `uniforms` as an array."""
    check_choice("kind", kind, WALK_KINDS)
    uniforms = np.ascontiguousarray(uniforms, np.float64)
    if len(uniforms) and not 0 <= uniforms.min() <= uniforms.max() < 1:
        raise ValueError(f"uniforms must be in [0, 1), got {uniforms.min()} to {uniforms.max()}")
    return uniforms
