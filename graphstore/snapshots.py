"""In-memory copies of a graph or a store."""

import numpy as np

from rankgrowth.graphstore import timestamps
from rankgrowth.graphstore.attributes import is_missing
from rankgrowth.graphstore.graph import Graph, replace_fields, resolve_mode
from rankgrowth.graphstore.protocols import Events, Readable, is_directed
from rankgrowth.utils.array_types import Ints


def to_memory_graph(store: Readable) -> Graph:
    """Return a `Graph` unchanged, or a snapshot of a store's current state."""
    if type(store) is Graph:
        return store
    labels, edges = store.labels, store.edges()
    n_nodes, scores = len(labels), store.scores
    copy = Graph.from_validated(
        edges[np.maximum(*edges.T) < n_nodes],  # another process may be growing the store
        n_nodes,
        labels=labels,
        times=store.explicit_times,
        births=store.explicit_births,
        events=store.explicit_events,
        attributes={name: values.copy() for name, values in store.attributes.items()},
        scores=None if scores is None else scores[:n_nodes].copy(),
        metadata=store.metadata,
    )
    return resolve_mode(copy)


def orient_by_birth(graph: Graph) -> Graph:
    """Make the source of each undirected edge its endpoint with the later or missing birth.

    An edge without a time then inherits that endpoint's birth, whatever the order of the columns.
    """
    births, times = timestamps.compute_assigned_births(graph), graph.explicit_times
    if is_directed(graph) or births is None or (times is not None and not is_missing(times).any()):
        return graph

    def orient_rows(rows: Ints) -> Ints:
        first, second = births[rows.T]
        is_reversed = (first < second) | (is_missing(second) & ~is_missing(first))
        return np.where(is_reversed[:, None], rows[:, ::-1], rows)

    events = graph.explicit_events
    events = events and Events(orient_rows(events.endpoints), events.times)
    return replace_fields(graph, edges=orient_rows(graph.edges()), events=events)
