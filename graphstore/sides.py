"""Detects whether a graph has two modes, and which side each node is on.

Every edge of a two-mode graph joins the two sides, and a directed edge points from the first side
to the second. `metadata["two_mode"]` records the result. A one-mode graph records False only if
`detect_mode` would otherwise find sides in it.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore import timestamps
from rankgrowth.graphstore.attributes import Attributes, is_missing
from rankgrowth.graphstore.protocols import SIDE_ATTRIBUTE, InMemory, Readable, is_directed
from rankgrowth.utils.array_types import Ints

type Sides = NDArray[np.bool_]  # by node number, True on the second side

LABEL_PREFIXES = ("left-", "right-")
_SIDE_ATTRIBUTES = (SIDE_ATTRIBUTE, "type")  # of NetworkX and of igraph
_MIN_EVIDENCE_BITS = 20  # a probability of about 1e-6
_BLOCK_ROWS = 1 << 14


class ModeUpdate(NamedTuple):
    """The new value of `metadata["two_mode"]`, and the node attributes to add."""

    two_mode: bool | str
    attributes: Attributes


def detect_mode(
    graph: InMemory, two_mode: bool | None = None, has_overlap: bool = False
) -> ModeUpdate | None:
    """Return the update that records the graph's mode, or None if no change is needed.

    The mode is `two_mode` if given, and otherwise the declared or the detected one.

    `has_overlap` means that a node was both a source and a target in rows that `graph` no longer
    has: self-loops, and edges that were merged with their reverse.
    """
    if two_mode not in (None, True, False):
        raise ValueError(f"two_mode must be True, False or None, got {two_mode!r}")
    recorded = graph.metadata.get("two_mode")
    is_grown = timestamps.get_first_grown_node(graph) is not None
    if not (two_mode or recorded) and (recorded is False or is_grown):
        return None
    sides = find_declared_sides(graph, graph.attributes)
    if sides is None and (targets := _find_column_sides(graph)) is not None:
        if two_mode or recorded or _count_evidence_bits(graph.edges()) >= _MIN_EVIDENCE_BITS:
            sides = targets
        if has_overlap and not two_mode:
            two_mode = False
    if sides is None and two_mode:
        raise ValueError(
            "two_mode=True, but a node is both a source and a target, and no node attribute "
            "'bipartite' or 'type' of 0 and 1 differs across every edge"
        )
    if sides is not None and two_mode in (None, True):
        return create_mode_update(graph, sides)
    return None if sides is None and not recorded else ModeUpdate(False, {})


def create_mode_update(graph: Readable, sides: Sides) -> ModeUpdate | None:
    """Return the update that records `sides`, or None. It overwrites no existing attribute."""
    attributes, name = graph.attributes, SIDE_ATTRIBUTE
    while name in attributes and not np.all(_parse_sides(attributes[name]) == sides):
        name += "_"
    two_mode = name == SIDE_ATTRIBUTE or name
    if name not in attributes:
        return ModeUpdate(two_mode, {name: sides.astype(np.int64)})
    return None if graph.metadata.get("two_mode") == two_mode else ModeUpdate(two_mode, {})


def find_declared_sides(graph: InMemory, names: Iterable[str]) -> Sides | None:
    """Return the sides declared by an attribute in `names` or by labels, if all edges agree."""
    for sides in _iter_declared_sides(graph, names):
        source_sides, target_sides = sides[graph.edges().T]
        if (source_sides == target_sides).any():
            continue
        if not (is_directed(graph) and source_sides.any()):
            return sides
        if source_sides.all():
            return ~sides
    return None


def orient_edges(graph: Readable, edges: Ints | None = None) -> Ints:
    """Orient `edges`, by default the graph's, from the first side to the second if it has two."""
    edges, sides = graph.edges() if edges is None else edges, graph.target_side
    return edges if sides is None else np.where(sides[edges[:, :1]], edges[:, ::-1], edges)


def _iter_declared_sides(graph: InMemory, names: Iterable[str]) -> Iterator[Sides]:
    if not (len(graph.edges()) or graph.is_two_mode):
        return
    # `create_mode_update` appends underscores to a name in use, so try the longest name first.
    candidates = [name for name in names if name.rstrip("_") in _SIDE_ATTRIBUTES]
    for name in sorted(candidates, key=len, reverse=True):
        if (sides := _parse_sides(graph.attributes[name])) is not None:
            yield sides
    if graph.is_labelled and all(str(label).startswith(LABEL_PREFIXES) for label in graph.labels):
        yield np.array([label.startswith(LABEL_PREFIXES[1]) for label in graph.labels], np.bool_)


def _parse_sides(values: NDArray[np.generic]) -> Sides | None:
    """Return the mask `values == 1`, or None unless all other values are 0 or missing."""
    if values.dtype.kind == "M":
        return None
    sides: Sides = values == 1
    return sides if (sides | (values == 0) | is_missing(values)).all() else None


def _find_column_sides(graph: Readable) -> Sides | None:
    """Return the mask of targets, or None if one is also a source. Blocks allow an early exit."""
    edges = graph.edges()
    is_source, is_target = np.zeros((2, graph.n_nodes), bool)
    for start in range(0, len(edges), _BLOCK_ROWS):
        sources, targets = edges[start : start + _BLOCK_ROWS].T
        is_source[sources] = is_target[targets] = True
        if is_target[sources].any() or is_source[targets].any():
            return None
    return np.asarray(is_target)


def _count_evidence_bits(edges: Ints) -> int:
    """The evidence, in bits, that sources and targets are not disjoint by chance.

    Under the null hypothesis of one mode, a node with several edges is both a source and a target
    with probability at least 1/2. Each such node gives one bit, whatever its degree, so a hub is
    weak evidence and a leaf is none. Only edges to targets with several sources count: in a sparse
    sample of a large graph the other targets occur once, and cannot show a second role.
    """
    is_shared = np.bincount(edges[:, 1]) > 1
    shared_counts = np.bincount(edges[is_shared[edges[:, 1]], 0])
    return int(np.count_nonzero(is_shared) + np.count_nonzero(shared_counts > 1))
