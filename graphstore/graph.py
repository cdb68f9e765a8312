"""An immutable graph in compact arrays."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rankgrowth.graphstore import adjacency, timestamps, validation
from rankgrowth.graphstore.attributes import Attributes, as_attribute, pad_values
from rankgrowth.graphstore.base_graph import BaseGraph, format_edge_counts
from rankgrowth.graphstore.labels import (
    LabelIndex,
    as_integers,
    extend_labels,
    parse_integer_label,
    validate_labels,
)
from rankgrowth.graphstore.labels import is_consecutive_range as is_consecutive_range
from rankgrowth.graphstore.node_queries import compute_ranks_by_degree
from rankgrowth.graphstore.protocols import (
    MAX_NODES,
    NO_NODE,
    Events,
    InMemory,
    Nodes,
    Readable,
    ReadNotes,
    Tally,
    Walkable,
    WalkKind,
    count_sides,
    get_side_attribute,
    get_structure_metadata,
    is_directed,
)
from rankgrowth.graphstore.sides import ModeUpdate, Sides, create_mode_update, detect_mode
from rankgrowth.graphstore.timestamps import Times
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.validation import check_integer


def as_read_only[Array: NDArray[Any]](array: Array) -> Array:
    """Return a read-only view. Compiled functions do not check these arrays' values."""
    view = array.view()
    view.flags.writeable = False
    return view


class Graph(BaseGraph, InMemory, Walkable):
    """An immutable graph in memory. Degrees and adjacency lists are built on first use.

    `grow` and `read` return this class. The constructor validates and copies its arguments.

    Parameters
    ----------
    arcs : array_like of shape (n, 2)
        The directed edges, as (source, target) node numbers, without self-loops or duplicates.
        `read` accepts any pairs.
    n_nodes : int
        The nodes are numbered from 0 to `n_nodes - 1`.
    labels : sequence, optional
        A distinct name for each node: integers if all parse as integers, and otherwise text.
    times : sequence, optional
        For each edge a number, a date, ISO 8601 text, or None.
    births : sequence, optional
        Each node's arrival time, of the same types as `times`.
    attributes : mapping of str to sequence, optional
        Values for each node: numbers, booleans, dates or text, with None for missing values.
    scores : array_like, optional
        Each node's fitness.
    metadata : mapping, optional
        JSON values to keep with the graph. `{"directed": False}` makes it undirected.
    two_mode : bool, optional
        Whether sources and targets are two types of node. By default it is detected as in `read`.

    Attributes
    ----------
    tally : Tally or None
        The number of rows that `read` parsed, and of the self-loops and duplicates among them.
    read_notes : ReadNotes
        The `unused_columns`, `time_candidates` and `skipped_rows` of the table that `read` parsed.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"], times=[1999, 2004])
    >>> g.degree("ann"), g.before(2000).degree("ann")
    (2, 1)
    """

    tally: Tally | None = None
    read_notes = ReadNotes()
    _events: Events | None = None
    _attributes: dict[str, NDArray[Any]]
    _metadata: dict[str, Any]

    def __init__(
        self,
        arcs: ArrayLike,
        n_nodes: int,
        *,
        labels: Iterable[Any] | None = None,
        times: Iterable[Any] | None = None,
        births: Iterable[Any] | None = None,
        attributes: Mapping[str, Iterable[Any]] | None = None,
        scores: ArrayLike | None = None,
        metadata: Mapping[str, Any] | None = None,
        two_mode: bool | None = None,
    ) -> None:
        n_nodes = check_integer("n_nodes", n_nodes, 0, MAX_NODES)
        arcs = validation.validate_edges(arcs, n_nodes)
        for name, mapping in ("attributes", attributes), ("metadata", metadata):
            if mapping is not None and not hasattr(mapping, "items"):
                raise ValueError(
                    f"{name} must be a dict with names as keys, got {type(mapping).__name__}"
                )

        def convert_field(name: str, raw_values: Any, convert: Any, element: str = "node") -> Any:
            values = None if raw_values is None else convert(raw_values)
            count = n_nodes if element == "node" else len(arcs)
            if values is not None and values.shape != (count,):
                raise ValueError(
                    f"{name} must have a value for each of the {count:,} {element}s, "
                    f"got {values.size:,}"
                )
            return values

        self._set_fields(
            arcs,
            n_nodes,
            labels=convert_field("labels", labels, validate_labels),
            times=convert_field("times", times, lambda t: timestamps.as_times(t).copy(), "edge"),
            births=convert_field(
                "births", births, lambda t: timestamps.as_times(t, "births").copy()
            ),
            attributes={
                str(name): convert_field(f"the attribute {name!r}", values, as_attribute)
                for name, values in ({} if attributes is None else attributes).items()
            },
            scores=convert_field("scores", scores, lambda values: np.array(values, np.float64)),
            metadata=metadata,
        )
        resolved = resolve_mode(self, two_mode)
        self._attributes, self._metadata = resolved._attributes, resolved._metadata

    @staticmethod
    def from_validated(edges: Ints, n_nodes: int, **fields: Any) -> Graph:
        """Construct a graph without validation or copies, from arrays that this package built.

        Labels, times, births and attributes may omit the nodes and edges that growth added.
        """
        graph = Graph.__new__(Graph)
        graph._set_fields(edges, n_nodes, **fields)
        return graph

    def _set_fields(
        self,
        edges: Ints,
        n_nodes: int,
        *,
        labels: NDArray[Any] | None = None,
        times: Times | None = None,
        births: Times | None = None,
        events: Events | None = None,
        attributes: Attributes | None = None,
        scores: Floats | None = None,
        metadata: Mapping[str, Any] | None = None,
        tally: Tally | None = None,
    ) -> None:
        self._edges: Ints = np.ascontiguousarray(edges, np.int32).reshape(-1, 2)
        self._n_nodes = int(n_nodes)
        has_default_labels = labels is None or is_consecutive_range(labels)
        self._labels = (
            None if labels is None or has_default_labels else extend_labels(labels, n_nodes)
        )
        self._times, self._births = timestamps.unify_time_dtypes(times, births)
        self._events = events
        self._attributes = dict(attributes or {})
        self._scores = scores
        self._metadata = dict(metadata or {})
        self.tally = tally

    def __repr__(self) -> str:
        sizes = count_sides(self)
        mode = "" if sizes is None else " (two-mode: {:,} + {:,})".format(*sizes)
        return f"<{type(self).__name__}: {self.n_nodes:,} nodes{mode}, {format_edge_counts(self)}>"

    @property
    def n_nodes(self) -> int:
        return self._n_nodes

    @property
    def n_edges(self) -> int:
        return len(self._pairs)

    @property
    def metadata(self) -> Mapping[str, Any]:
        return self._metadata

    @property
    def labels(self) -> NDArray[Any]:
        return as_read_only(np.arange(self.n_nodes) if self._labels is None else self._labels)

    @property
    def is_labelled(self) -> bool:
        return self._labels is not None

    @property
    def scores(self) -> Floats | None:
        return None if self._scores is None else as_read_only(self._scores)

    @property
    def attributes(self) -> Attributes:
        columns = dict(self._attributes)
        if self.is_two_mode and (name := get_side_attribute(self)) in columns:
            # Nodes that growth added are on the first side.
            columns[name] = np.pad(columns[name], (0, max(self.n_nodes - len(columns[name]), 0)))
        return {
            name: as_read_only(pad_values(values, self.n_nodes)) for name, values in columns.items()
        }

    @property
    def explicit_times(self) -> Times | None:
        if self._times is None:
            return None
        return as_read_only(timestamps.pad_times(self._times, len(self.edges())))

    @property
    def explicit_births(self) -> Times | None:
        if self._births is None:
            return None
        return as_read_only(timestamps.pad_times(self._births, self.n_nodes))

    @property
    def explicit_events(self) -> Events | None:
        return None if self._events is None else Events(*map(as_read_only, self._events))

    def edges(self) -> Ints:
        return as_read_only(self._edges)

    def get_adjacent_pairs(self) -> Ints:
        """Return each adjacent pair once, as (greater, lesser) number, sorted by the greater."""
        return as_read_only(self._pairs)

    def degrees(self) -> Ints:
        return self._degrees.copy()

    def in_degrees(self) -> Ints:
        return self._in_degrees.copy()

    def degree_histogram(self) -> Ints:
        return self._histogram.copy()

    def label(self, node: int) -> Hashable:
        number = check_integer("a node number", node, 0, self.n_nodes - 1)
        return number if self._labels is None else self._labels.item(number)

    def node(self, label: Any) -> Any:
        number = None  # a scalar lookup is ten times as fast without arrays
        if isinstance(label, int | str | np.integer):
            index = None if self._labels is None else self._label_index
            number = parse_integer_label(label) if index is None else index.find_one(label)
        is_valid = number is not None and 0 <= number < self._n_nodes
        return number if is_valid else super().node(label)

    def degree(self, label: Any) -> Any:
        numbers = self.node(label)
        return (
            self._degrees.item(numbers) if isinstance(numbers, int) else self.get_degrees(numbers)
        )

    def rank(self, label: Any) -> Any:
        degrees = self.degree(label)
        if isinstance(degrees, int):
            return 1 + int(self._histogram[degrees + 1 :].sum())
        return compute_ranks_by_degree(self._histogram)[degrees]

    def find_labels(self, labels: NDArray[Any] | list[Any]) -> Ints:
        numbers = as_integers(labels)[0] if self._labels is None else self._label_index.find(labels)
        return np.where((numbers >= 0) & (numbers < self.n_nodes), numbers, NO_NODE)

    def get_labels(self, nodes: Nodes) -> NDArray[Any]:
        numbers = validation.validate_node_numbers(nodes, self.n_nodes)
        return numbers if self._labels is None else self._labels[numbers]

    def _to_label_lists(self, lists: list[Ints]) -> list[NDArray[Any]]:
        return lists if self._labels is None else [self._labels[numbers] for numbers in lists]

    def get_degrees(self, nodes: Nodes) -> Ints:
        return self._degrees[validation.validate_node_numbers(nodes, self.n_nodes)]

    def get_in_degrees(self, nodes: Nodes) -> Ints:
        return self._in_degrees[validation.validate_node_numbers(nodes, self.n_nodes)].astype(int)

    def has_direction(self, source: int, target: int) -> bool:
        node_count, keys = self._edge_keys
        if max(source, target) >= node_count:  # added by growth: it points to the older node
            return source > target
        key = source << 32 | target
        return bool(keys.take(keys.searchsorted(key), mode="clip") == key)

    def get_top_numbers(self, k: int) -> Ints:
        cumulative_counts = np.cumsum(self._histogram[::-1])[::-1]
        min_degree = np.count_nonzero(cumulative_counts >= k) - 1
        candidates = np.flatnonzero(self._degrees >= min_degree)
        return candidates[np.argsort(-self._degrees[candidates], kind="stable")[:k]]

    def neighbours(self, label: Any) -> Any:
        numbers = self.node(label)
        if isinstance(numbers, int):
            starts, stops, entries = self._adjacency
            return self._to_label_lists([as_read_only(entries[starts[numbers] : stops[numbers]])])[
                0
            ]
        return self._to_label_lists(self.get_neighbour_numbers(numbers))

    def get_neighbour_numbers(self, nodes: Nodes) -> list[Ints]:
        starts, stops, entries = self._adjacency
        entries = as_read_only(entries)
        numbers = validation.validate_node_numbers(nodes, self.n_nodes)
        spans = zip(starts[numbers].tolist(), stops[numbers].tolist(), strict=True)
        return [entries[start:stop] for start, stop in spans]

    def walk_from(
        self, start: int, uniforms: Floats, kind: WalkKind = "simple", previous: int = NO_NODE
    ) -> Ints:
        start = check_integer("start", start, 0, self.n_nodes - 1)
        uniforms = validation.validate_walk_uniforms(uniforms, kind)
        return adjacency.run_walk(self._adjacency, start, uniforms, kind, int(previous))

    def before(self, time: Any) -> Graph:
        times, births = self.times(), self.births()
        if times is None or births is None:
            timestamps.check_time_is_unambiguous(self)
            raise ValueError(
                "before() needs times, but the graph has no times; read it with time= or birth="
            )
        limit = timestamps.parse_time_limit(time, times)
        edge_mask, node_mask, events = times < limit, births < limit, self.explicit_events
        node_mask[self.edges()[edge_mask]] = True  # an edge can precede the birth of an endpoint
        if events is not None:
            events = Events(*(values[events.times < limit] for values in events))
            node_mask[events.endpoints] = True
        if timestamps.get_first_grown_node(self) == 0:
            metadata = {**self.metadata, "n": int(node_mask.sum())}
            return self._select(node_mask, edge_mask, None, None, None, metadata)
        births = None if self.explicit_births is None else births
        metadata = get_structure_metadata(self)
        return self._select(node_mask, edge_mask, times, births, events, metadata)

    def subgraph(self, labels: Any) -> Graph:
        node_mask, events = np.zeros(self.n_nodes, bool), self.explicit_events
        node_mask[self.node(labels)] = True
        if events is not None:
            events = Events(*(values[node_mask[events.endpoints].all(axis=1)] for values in events))
        edge_mask = node_mask[self.edges()].all(axis=1)
        births = timestamps.compute_assigned_births(self)
        removals = {k: v for k, v in self.metadata.items() if k == timestamps.REMOVAL_COUNT}
        metadata = get_structure_metadata(self) | removals
        return self._select(node_mask, edge_mask, self.explicit_times, births, events, metadata)

    def _select(
        self,
        node_mask: NDArray[np.bool_],
        edge_mask: NDArray[np.bool_],
        times: Times | None,
        births: Times | None,
        events: Events | None,
        metadata: Mapping[str, Any],
    ) -> Graph:
        """Return the masked nodes and edges, renumbered. `events` must already be filtered."""
        numbers, scores = np.cumsum(node_mask, dtype=np.int32) - 1, self.scores
        edges = self.edges()[edge_mask]
        if events is not None and (not len(events.times) or np.array_equal(events[0], edges)):
            events = None
        selection = Graph.from_validated(
            edges if node_mask[: node_mask.sum()].all() else numbers[edges],
            int(node_mask.sum()),
            labels=self.labels[node_mask],
            times=None if times is None else times[edge_mask],
            births=None if births is None else births[node_mask],
            events=events and Events(numbers[events.endpoints], events.times),
            attributes={name: values[node_mask] for name, values in self.attributes.items()},
            scores=None if scores is None else scores[node_mask],
            metadata=metadata,
        )
        return selection if self.is_two_mode else resolve_mode(selection, False)

    @cached_property
    def _edge_keys(self) -> tuple[int, Ints]:
        """The node count when first used, and the edges at that time as sorted integers."""
        sources, targets = self.edges().T
        return self.n_nodes, np.sort(sources.astype(np.int64) << 32 | targets)

    @cached_property
    def _in_degrees(self) -> Ints:
        if not is_directed(self):
            return self._degrees
        return adjacency.count_endpoints(self.edges(), self.n_nodes, both=False)

    @cached_property
    def _pairs(self) -> Ints:
        return as_read_only(adjacency.find_adjacent_pairs(self.edges()))

    @cached_property
    def _degrees(self) -> Ints:
        return adjacency.count_endpoints(self._pairs, self.n_nodes, both=True)

    @cached_property
    def _histogram(self) -> Ints:
        return np.bincount(self._degrees)

    @cached_property
    def _adjacency(self) -> adjacency.Adjacency:
        return adjacency.build_adjacency(self._pairs, self._degrees)

    @cached_property
    def _label_index(self) -> LabelIndex:
        return LabelIndex(self.labels)


def resolve_mode(graph: Graph, two_mode: bool | None = None, has_overlap: bool = False) -> Graph:
    """Return `graph` with its mode recorded. The parameters are those of `detect_mode`."""
    return _apply_mode_update(graph, detect_mode(graph, two_mode, has_overlap))


def record_sides(graph: Graph, sides: Sides) -> Graph:
    """Return `graph` as a two-mode graph with `sides`. No existing attribute changes."""
    return _apply_mode_update(graph, create_mode_update(graph, sides))


def _apply_mode_update(graph: Graph, update: ModeUpdate | None) -> Graph:
    if update is None:
        return graph
    return replace_fields(
        graph,
        attributes={**graph.attributes, **update.attributes},
        metadata={**graph.metadata, "two_mode": update.two_mode},
    )


def replace_fields(graph: Graph, **changes: Any) -> Graph:
    """Return a shallow copy of `graph`, with `changes` to the arguments of `from_validated`."""
    fields = {
        "edges": graph.edges(),
        "n_nodes": graph.n_nodes,
        "labels": graph.labels if graph.is_labelled else None,
        "times": graph.explicit_times,
        "births": graph.explicit_births,
        "events": graph.explicit_events,
        **{name: getattr(graph, name) for name in ("attributes", "scores", "metadata", "tally")},
    }
    copy = Graph.from_validated(**fields | changes)
    copy.read_notes = graph.read_notes
    return copy


def extend_graph(
    initial: Readable,
    edges: Ints,
    n_nodes: int,
    *,
    metadata: Mapping[str, Any],
    scores: Floats | None = None,
) -> Graph:
    """Return `initial` extended to `n_nodes` and `edges`, which must start with its edges."""
    first = timestamps.get_first_grown_node(initial)
    inherited = {"first_creator": initial.n_nodes if first is None else first}
    return Graph.from_validated(
        edges,
        n_nodes,
        labels=initial.labels,
        times=initial.explicit_times,
        births=initial.explicit_births,
        events=initial.explicit_events,
        attributes=initial.attributes,
        scores=scores,
        metadata={**metadata, **inherited, **get_structure_metadata(initial)},
    )
