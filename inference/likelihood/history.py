"""A graph's edges in time order, and the subset that is scored."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.attributes import is_missing
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.protocols import is_directed
from rankgrowth.graphstore.timestamps import Times, check_time_is_unambiguous
from rankgrowth.growth.indexes.event_index import number_edges, number_events
from rankgrowth.growth.samplers.splitmix64 import GOLDEN_GAMMA, derive_key
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled
from rankgrowth.utils.memory_limits import check_memory

_REFINEMENT_ROUNDS = 3
_EDGE_BYTES = 70


class History:
    """The timed edges of a graph, sorted by time, then by the `node_keys` of source and target.

    A *time index* is an index into `unique_times`. A node exists after its time index in
    `arrivals`. A *choice* is an edge from a known source to an existing node. A *batch* is the
    choices of one source at one time. In a two-mode graph, the sources are on the first side. The
    source of an undirected edge is its new endpoint. Between two existing nodes it is unknown,
    because a source's activity and a target's popularity are not identifiable.

    With `repeats`, the *events* include each later time of an edge, and choices are events. They
    have `edge_numbers`, and the edges are their first occurrences. Otherwise the two are the same.

    The keys depend only on the timed structure, so labels and row order change no result.

    `hop_count` is the length of the paths from a source that scoring visits, all of them.
    """

    def __init__(self, graph: Graph, repeats: bool = False, hop_count: int = 1) -> None:
        self.hop_count = hop_count
        self.repeats, edge_count = repeats, len(graph.edges())
        check_memory(_EDGE_BYTES * edge_count, f"replaying a history of {edge_count:,} edges")
        times, births = graph.times(), graph.births()
        check_time_is_unambiguous(graph)
        if times is None or births is None:
            raise ValueError(
                "graph has no times, which infer requires: name the edge time column with time= "
                "(--time), or the node arrival times with nodes= and birth= (--nodes, --birth). "
                "For a network without times, see docs/tutorial.md#a-snapshot-without-times"
            )
        self.graph, self.directed = graph, is_directed(graph) or graph.is_two_mode
        has_time, has_birth = ~is_missing(times), ~is_missing(births)
        edges = graph.edges() if has_time.all() else graph.edges()[has_time]
        edges, times = graph.get_events() if repeats else (edges, times[has_time])
        self.unique_times: Times = _sort_unique(np.concatenate([times, births[has_birth]]))
        time_indices = self.unique_times.searchsorted(times).astype(np.int32)
        if repeats:
            rows = number_events(edges, time_indices, self.directed)[0]
            edges, time_indices = edges[rows], time_indices[rows]
        self.arrivals: Ints = np.full(graph.n_nodes, len(self.unique_times), np.int32)
        self.arrivals[has_birth] = self.unique_times.searchsorted(births[has_birth])
        sources, targets = np.ascontiguousarray(edges.T)
        side = graph.target_side
        self.is_candidate = np.ones(graph.n_nodes, bool) if side is None else side
        for endpoints in sources, targets:  # an edge can predate its endpoint's stated arrival
            np.minimum.at(self.arrivals, endpoints, time_indices)

        if side is not None:
            sources, targets = np.where(side[sources], (targets, sources), (sources, targets))
        hashes = self.arrivals.astype(np.uint64)
        for _ in range(_REFINEMENT_ROUNDS):
            hashes = _hash_neighbourhoods(sources, targets, time_indices, self.directed, hashes)
        nodes = np.argsort(self.arrivals.astype(np.uint64) << 32 | hashes >> 32).astype(np.int32)
        self.node_keys: Ints = np.empty_like(nodes)
        self.node_keys[nodes] = np.arange(len(nodes))
        self.arrival_order: Ints = nodes[self.is_candidate[nodes]]  # the candidates, earliest first
        if not self.directed:
            is_reversed = self.node_keys[sources] < self.node_keys[targets]
            sources, targets = np.where(is_reversed, (targets, sources), (sources, targets))
        order = self._argsort_edges(time_indices, sources, targets)
        self.sources: Ints = sources[order]
        self.targets: Ints = targets[order]
        self.time_indices: Ints = time_indices[order]
        del order, sources, targets
        self.event_sources, self.event_targets = self.sources, self.targets
        self.event_time_indices, self.edge_numbers = self.time_indices, np.empty(0, np.int32)
        if repeats:
            self.edge_numbers = number_edges(
                np.column_stack([self.sources, self.targets]), self.directed
            ).astype(np.int32, copy=False)
            is_first = _find_changes(np.maximum.accumulate(self.edge_numbers))
            self.sources, self.targets = self.sources[is_first], self.targets[is_first]
            self.time_indices = self.time_indices[is_first]

        is_choice = self.arrivals[self.event_targets] < self.event_time_indices
        self.to_new_count = int((~is_choice).sum())
        if not self.directed:
            is_choice &= self.arrivals[self.event_sources] == self.event_time_indices
        self.set_choices(np.flatnonzero(is_choice).astype(np.int32))

    def set_choices(self, choices: Ints) -> None:
        """Set the indices of the scored events. `batch_offsets` divides them into batches."""
        time_indices, sources = self.event_time_indices[choices], self.event_sources[choices]
        batch_starts = np.flatnonzero(_find_changes(time_indices) | _find_changes(sources))
        self.choices = choices
        self.batch_offsets: Ints = np.append(batch_starts, len(time_indices)).astype(np.int32)
        self.batch_time_indices: Ints = time_indices[batch_starts]
        self.batch_sources: Ints = sources[batch_starts]
        self.clear_adjacency()

    def _argsort_edges(self, time_indices: Ints, sources: Ints, targets: Ints) -> Ints:
        """Sort by one int64 key. The target's key is reduced to the range that remains."""
        n_nodes = np.int64(self.graph.n_nodes)
        stride = (2**63 - 1) // max(1, len(self.unique_times) * int(n_nodes))
        keys = (time_indices * n_nodes + self.node_keys[sources]) * stride
        return np.argsort(keys + self.node_keys[targets] % np.int64(stride))

    def count_candidates_before(self, time_indices: Ints) -> Ints:
        """Return the number of candidates that arrived before each of `time_indices`."""
        return self.arrivals[self.arrival_order].searchsorted(time_indices)

    def count_edges_before(self, time_indices: Ints) -> Ints:
        """Return the number of edges that are earlier than each of `time_indices`."""
        return self.time_indices.searchsorted(time_indices)

    @cached_property
    def earlier_degrees(self) -> tuple[Ints, Ints]:
        """The out-degree and the in-degree of each batch's source, before the batch."""
        limits = self.batch_sources * np.int64(len(self.time_indices))
        limits += self.count_edges_before(self.batch_time_indices)
        out_degrees, in_degrees = (
            (keys.searchsorted(limits) - offsets[self.batch_sources]).astype(np.int32)
            for keys, offsets in self._adjacency
        )
        return out_degrees, in_degrees

    @cached_property
    def walks_per_edge(self) -> Floats:
        """For each node, its walks of `hop_count` steps in the final graph, over its degree."""
        counts = [np.ones(node_count := len(self.arrivals))]
        for _ in range(self.hop_count):
            forward = np.bincount(self.sources, counts[-1][self.targets], node_count)
            counts.append(forward + np.bincount(self.targets, counts[-1][self.sources], node_count))
        return counts[-1] / np.maximum(counts[1], 1)

    def get_earlier_targets(self, batches: Ints) -> Ints:
        """Return the earlier targets of the source of each of `batches`, concatenated."""
        keys, offsets = self._adjacency[0]
        slots = concatenate_ranges(
            offsets[self.batch_sources[batches]], self.earlier_degrees[0][batches]
        )
        return self.targets[keys[slots] % len(self.time_indices)]

    def clear_adjacency(self) -> None:
        """Free the caches of `get_earlier_targets`, which are half of a history's memory."""
        for name in "earlier_degrees", "_adjacency":
            vars(self).pop(name, None)

    @cached_property
    def _adjacency(self) -> list[tuple[Ints, Ints]]:
        """Sorted (node, edge index) keys and each node's offset: by source, then by target."""
        edge_count = np.int64(len(self.time_indices))
        adjacency: list[tuple[Ints, Ints]] = []
        for endpoints in self.sources, self.targets:
            keys = endpoints * edge_count + np.arange(edge_count)
            keys.sort()
            offsets = compute_offsets(np.bincount(endpoints, minlength=len(self.arrivals)))
            adjacency.append((keys, offsets.astype(np.int32)))
        return adjacency


def compute_offsets(lengths: Ints) -> Ints:
    """Return the offsets of consecutive segments of these `lengths`, followed by their total."""
    return np.concatenate([[0], np.cumsum(lengths)])


def concatenate_ranges(starts: Ints, lengths: Ints) -> Ints:
    """Concatenate ``range(start, start + length)`` for each of `starts` and `lengths`."""
    offsets = compute_offsets(lengths)
    indices: Ints = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
    return indices


def _find_changes(values: Times) -> NDArray[np.bool_]:
    """Return a mask of the values that differ from their predecessor. The first is True."""
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return changes


def _sort_unique(values: Times) -> Times:
    """Sort `values` in place and deduplicate. `np.unique` hashes, and is several times slower."""
    values.sort()
    return values[_find_changes(values)]


@compiled
def _hash_neighbourhoods(
    sources: Ints, targets: Ints, time_indices: Ints, directed: bool, hashes: NDArray[np.uint64]
) -> NDArray[np.uint64]:
    """One round of Weisfeiler-Lehman refinement, on edges coloured by their time."""
    refined = hashes.copy()
    for i in range(len(time_indices)):
        colour = np.uint64(time_indices[i]) * GOLDEN_GAMMA
        refined[sources[i]] += derive_key(hashes[targets[i]] + colour + np.uint64(directed))
        refined[targets[i]] += derive_key(hashes[sources[i]] + colour)
    return refined
