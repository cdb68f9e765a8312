"""Copies of a graph with its times or its direction changed, as the options of `read` ask."""

import numpy as np

from rankgrowth.graphstore import timestamps
from rankgrowth.graphstore.graph import Graph, replace_fields
from rankgrowth.graphstore.graph_builder import build_from_numbers
from rankgrowth.graphstore.protocols import Events
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.validation import check_choice


def drop_times(graph: Graph) -> Graph:
    if graph.explicit_times is None and graph.explicit_events is None:
        return graph
    return replace_fields(graph, times=None, events=None)


def apply_time_unit(graph: Graph, unit: str) -> Graph:
    """Convert times, events and births from Unix times in `unit` to dates. Dates are unchanged."""
    check_choice("time_unit", unit, tuple(timestamps.TICKS_PER_SECOND))
    events = graph.explicit_events
    fields = graph.explicit_times, graph.explicit_births, events and events.times
    if all(values is None for values in fields):
        timestamps.check_time_is_unambiguous(graph)
        raise ValueError(f"time_unit is {unit!r}, but no times were read; pass --time (time=)")
    times, births, event_times = (
        None if values is None else timestamps.convert_unix_times(values, unit) for values in fields
    )
    events = None if events is None or event_times is None else Events(events[0], event_times)
    return replace_fields(graph, times=times, births=births, events=events)


def set_directed(graph: Graph, directed: bool) -> Graph:
    """If not `directed`, each pair's edges and events take the direction of its first edge."""
    metadata = {key: value for key, value in graph.metadata.items() if key != "directed"}
    graph = replace_fields(graph, metadata=metadata | ({} if directed else {"directed": False}))
    if directed or not (merged_count := len(graph.edges()) - graph.n_edges):
        return graph
    edges = graph.edges()
    keys, first, pair_indexes = np.unique(
        _encode_pairs(edges), return_index=True, return_inverse=True
    )
    times = graph.times() if timestamps.has_explicit_times(graph) else None
    merged = build_from_numbers(edges[first[pair_indexes]], graph.n_nodes, times=times)
    events = merged.explicit_events
    if graph.explicit_events is not None:
        rows, row_times = graph.get_events()
        oriented = edges[first.take(keys.searchsorted(_encode_pairs(rows)), mode="clip")]
        events = Events(np.where(rows[:, :1] == rows[:, 1:], rows, oriented), row_times)
    tally = graph.tally and graph.tally._replace(repeats=graph.tally.repeats + merged_count)
    return replace_fields(
        graph, edges=merged.edges(), times=merged.explicit_times, events=events, tally=tally
    )


def _encode_pairs(rows: Ints) -> Ints:
    """Return an int64 key for each row that is the same for both directions."""
    keys: Ints = np.minimum(*rows.T).astype(np.int64) << 32 | np.maximum(*rows.T)
    return keys
