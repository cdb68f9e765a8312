"""A graph's degrees, and the predictors of their growth, at any earlier point."""

from collections.abc import Iterator

import numpy as np

from rankgrowth.graphstore.attributes import is_missing
from rankgrowth.graphstore.graph import Graph
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.threads import get_thread_count, map_in_threads

# The decay lengths of the counts of gains and of events, as fractions of the history.
_GAIN_SCALES, _EVENT_SCALES = (np.inf, 0.1, 0.01, 0.03, 0.3), (0.003, 0.01, 0.1, 0.3)
_COUNT_OFFSET, _AGE_OFFSET = 0.2, 0.02  # added before taking logarithms
_MIN_THREADED_NODES = 20_000  # with fewer, threads mostly wait for the GIL


class Timeline:
    """The timed edges in time order. A *gain* adds 1 to a node's degree of the type `by`.

    An *origin* is a number of first edges. It is one of `boundaries`, so that it does not split
    simultaneous edges. Nothing computed at an origin depends on later edges, or on row order.
    """

    def __init__(self, graph: Graph, by: str, rule: Rule | None) -> None:
        self.graph, self.by, self.rule = graph, by, rule
        self.thread_count = get_thread_count() if graph.n_nodes >= _MIN_THREADED_NODES else 1
        self.degrees = graph.degrees() if by == "degree" else graph.in_degrees()
        self._events, event_times = graph.get_events()  # raises ValueError without times
        times, births = np.asarray(graph.times()), np.asarray(graph.births())
        order = np.argsort(times, kind="stable")[: np.count_nonzero(~is_missing(times))]
        edges, times = graph.edges()[order], times[order]
        self.times, self.edge_count, self._sources = times, len(edges), edges[:, 0]
        self.boundaries = np.append(np.unique(times, return_index=True)[1], len(edges))
        self._label_order = np.argsort(graph.labels)
        self._arrivals = np.where(is_missing(births), len(edges), times.searchsorted(births))
        np.minimum.at(self._arrivals, edges, times.searchsorted(times)[:, None])
        self._event_starts = times.searchsorted(event_times)
        # Simultaneous edges and events have the position of the middle edge of their time.
        self._positions, self._event_positions = (
            (times.searchsorted(t) + times.searchsorted(t, "right")) / 2
            for t in (times, event_times)
        )
        self._gain_nodes, self._gain_indices = edges[:, 1], np.arange(len(edges))
        if by == "degree":
            pair_keys = edges.min(axis=1).astype(np.int64) << 32 | edges.max(axis=1)
            first = np.sort(np.unique(pair_keys, return_index=True)[1])
            self._gain_nodes, self._gain_indices = edges[first].ravel(), first.repeat(2)
        self.can_gain, side = np.ones(graph.n_nodes, bool), graph.target_side
        if side is not None and side[self._gain_nodes].all():
            self.can_gain = side

    def find_earlier_origin(self, end: int, factor: float) -> int:
        """Return the origin before `end` that is nearest to ``end / factor``."""
        earlier = self.boundaries[: max(1, int(self.boundaries.searchsorted(end)))]
        return int(earlier[np.abs(earlier - end / factor).argmin()])

    def list_nodes(self, origin: int) -> Ints:
        """Return the nodes that exist at `origin`, sorted by label. At the last origin, all do."""
        exists = (self._arrivals < origin) | (origin == self.edge_count)
        return self._label_order[exists[self._label_order]]

    def count_gains(self, start: int, end: int) -> Ints:
        gains = slice(*self._gain_indices.searchsorted([start, end]))
        return np.bincount(self._gain_nodes[gains], minlength=self.graph.n_nodes)

    def iter_predictors(self, origins: list[int]) -> Iterator[Floats]:
        """Call `compute_predictors` for each origin. A rule never runs on two threads at once."""
        thread_count = self.thread_count if self.rule is None else 1
        return map_in_threads(self.compute_predictors, origins, thread_count)

    def compute_predictors(self, origin: int) -> Floats:
        """Return a row for each node. It starts with log age, idle time, degree and recent gain."""
        graph, node_count = self.graph, self.graph.n_nodes
        gainers = self._gain_nodes[: self._gain_indices.searchsorted(origin)]
        gain_ages = 1 - self._positions[self._gain_indices[: len(gainers)]] / origin
        actors = self._events[: self._event_starts.searchsorted(origin)].ravel()
        event_ages = 1 - self._event_positions[: len(actors) // 2] / origin
        ages = np.tile(np.maximum(1 - self._arrivals / origin, 0), (2, 1))
        np.minimum.at(ages[1], actors, event_ages.repeat(2))
        counts = [np.bincount(gainers, np.exp(-gain_ages / s), node_count) for s in _GAIN_SCALES]
        for scale in _EVENT_SCALES:
            counts.append(np.bincount(actors, np.exp(-event_ages / scale).repeat(2), node_count))
        if graph.is_directed:
            counts.append(np.bincount(self._sources[:origin], minlength=node_count).astype(float))
        if graph.target_side is not None:
            counts.append(graph.target_side.astype(float))
        if self.rule is not None:
            past = graph if origin == self.edge_count else graph.before(self.times[origin])
            weights = self.rule.probabilities(past) * past.n_nodes
            counts.append(np.bincount(graph.find_labels(past.labels), weights, node_count))
        return np.log(np.vstack([ages + _AGE_OFFSET, np.array(counts) + _COUNT_OFFSET])).T


def compute_ranks(degrees: Ints, nodes: Ints | slice = slice(None)) -> Ints:
    """Return 1 + the number of greater `degrees`, for each of `nodes`."""
    return (1 + len(degrees) - np.bincount(degrees).cumsum()).take(degrees[nodes])
