"""Ranks the true targets of held-out events, under a rule and under baselines."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rankgrowth.growth.indexes.event_index import number_edges
from rankgrowth.growth.indexes.registry import replay_steps
from rankgrowth.growth.rules.logit import Logit
from rankgrowth.growth.rules.rule import Rule, get_node_attributes
from rankgrowth.inference.likelihood.history import History, concatenate_ranges
from rankgrowth.utils.array_types import Floats, Ints

BASELINES = "recently active", "most popular", "Adamic-Adar", "reply first", "repeat first"
_TIE_TOLERANCE = 1e-12  # relative; sums in a different order must still tie


class _TimedLists:
    """Each node's list of (other endpoint, time index), for queries about any earlier time."""

    def __init__(self, pairs: Ints, time_indices: Ints, is_symmetric: bool) -> None:
        if is_symmetric:
            pairs, time_indices = np.r_[pairs, pairs[:, ::-1]], np.tile(time_indices, 2)
        order = np.argsort(keys := pairs[:, 0] << 32 | time_indices)
        self._keys, self._others = keys[order], pairs[order, 1]

    def get_entries(self, nodes: Ints, time_index: int) -> tuple[Ints, Ints, Ints]:
        """Return the concatenated entries before `time_index`, and each node's count of them."""
        starts = self._keys.searchsorted(nodes << 32)
        counts = self._keys.searchsorted(nodes << 32 | time_index) - starts
        rows = concatenate_ranges(starts, counts)
        return self._others[rows], self._keys[rows] & 0xFFFFFFFF, counts


class LinkReplay:
    """Numbers the candidates by arrival, so that those of any time are a prefix of the nodes."""

    def __init__(self, history: History) -> None:
        self.history, self.times = history, history.event_time_indices
        self.nodes = np.r_[history.arrival_order, np.flatnonzero(~history.is_candidate)]
        self._numbers, self.arrivals = np.argsort(self.nodes), history.arrivals[self.nodes]
        self.events = self._numbers[np.c_[history.event_sources, history.event_targets]]

    def iter_ranks(self, rule: Rule, batches: list[tuple[int, int, Ints]]) -> Iterator[Floats]:
        """Yield a row for each target of each (time index, source, targets), in time order.

        It has the rank under `rule` and under each baseline. A batch's other targets do not count.
        """
        history, is_symmetric = self.history, not self.history.directed
        sent = _TimedLists(self.events, self.times, is_symmetric)
        received = _TimedLists(self.events[:, ::-1], self.times, is_symmetric)
        firsts = np.unique(number_edges(self.events, False), return_index=True)[1]
        adjacent = _TimedLists(self.events[firsts], self.times[firsts], True)
        edges = self._numbers[np.c_[history.sources, history.targets]][:, 1 - is_symmetric :]
        last_times, degrees = np.full(len(self.nodes), -1), np.zeros(len(self.nodes), np.int64)
        counts = history.count_candidates_before(np.array([batch[0] for batch in batches]))
        iter_scores = self._iter_logit_scores if type(rule) is Logit else self._iter_probabilities
        previous, rule_scores = 0, iter_scores(rule, batches, counts)
        for (time, source, targets), count in zip(batches, counts.tolist(), strict=True):
            limits = np.array([previous, previous := time], np.int32)
            rows = slice(*self.times.searchsorted(limits))
            np.maximum.at(last_times, self.events[rows], self.times[rows, None])
            np.add.at(degrees, edges[slice(*history.time_indices.searchsorted(limits))], 1)
            scores = np.empty((len(BASELINES) + history.repeats, count))
            scores[0], scores[1:] = next(rule_scores), last_times[:count]
            scores[2] = degrees[:count]
            nodes = adjacent.get_entries(np.array([source]), time)[0]
            weights = np.ones(len(nodes))
            for _ in range(1 + history.graph.is_two_mode):
                nodes, _, sizes = adjacent.get_entries(nodes, time)
                weights = np.repeat(weights / np.log(np.maximum(sizes, 2)), sizes)[nodes != source]
                nodes, inverse = np.unique(nodes[nodes != source], return_inverse=True)
                weights = np.bincount(inverse, weights)
            scores[3] = np.bincount(nodes, weights, count)
            for row, lists in enumerate([received, sent], 4):
                nodes, times, _ = lists.get_entries(np.array([source]), time)
                if row < len(scores):
                    np.maximum.at(scores[row], nodes, time + times + 0.0)
            values = scores[:, targets].T[:, :, None]
            # After the loop, `nodes` are the source's earlier targets.
            excluded = np.concatenate([[source], targets, nodes[: 0 if history.repeats else None]])
            scores[:, excluded[excluded < count]] = np.nan
            for value, margin in zip(values, _TIE_TOLERANCE * np.abs(values), strict=True):
                bounds = zip(scores, value - margin, value + margin, strict=True)
                sums = [np.count_nonzero(s >= a) + np.count_nonzero(s > b) for s, a, b in bounds]
                yield 1 + np.array(sums) / 2

    def _iter_logit_scores(
        self, rule: Any, batches: list[tuple[int, int, Ints]], counts: Ints
    ) -> Iterator[Floats]:
        history, start = self.history, 0
        arrivals = history.arrivals[history.arrival_order]
        weights, events, times, unique_times = rule._create_weights(
            history.graph, self.nodes, arrivals.searchsorted(arrivals), timed_only=True
        )
        limits = unique_times.searchsorted(history.unique_times[[batch[0] for batch in batches]])
        stops = times.searchsorted(limits + 1)
        for (_, source, _), count, stop in zip(batches, counts, stops, strict=True):
            replay_steps(weights, events[start:stop], times[start:stop], count)
            start = stop
            yield weights.compute_logs(source)

    def _iter_probabilities(
        self, rule: Rule, batches: list[tuple[int, int, Ints]], counts: Ints
    ) -> Iterator[Floats]:
        history, graph, previous = self.history, self.history.graph, -1
        for (time, source, _), count in zip(batches, counts, strict=True):
            if time != previous:
                past, previous = graph.before(history.unique_times[time]), time
                numbers = past.node(graph.labels[self.nodes[:count]])
            node = self.nodes[source]
            yield rule.probabilities(
                past,
                graph.labels[node] if self.arrivals[source] < time else None,
                source_attributes=get_node_attributes(graph.attributes, node),
                repeats=history.repeats,
            )[numbers]
