"""The weights that `Closure` gives to the targets of each batch, in any order of the batch."""

import itertools
from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from rankgrowth.graphstore import adjacency
from rankgrowth.growth.rules.closure import Closure
from rankgrowth.inference.likelihood.component import ComponentLikelihood, register_likelihood
from rankgrowth.inference.likelihood.history import compute_offsets
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.inference.likelihood.weights import PairWeights, allocate_pair_weights
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.jit import compiled, inlined

_SCANS_PER_SEARCH = 16  # entries that can be scanned in the time of one binary search
_BATCHES_PER_CALL = 2048  # so that Ctrl-C is prompt
_EXCLUDED = -1


_CACHE: WeakKeyDictionary[EdgeSample, PairWeights] = WeakKeyDictionary()


@register_likelihood(Closure)
class ClosureLikelihood(ComponentLikelihood):
    """A node's weight is the probability that the walk ends on it, times the source's degree."""

    @staticmethod
    def depends_on_order(rule: Closure) -> bool:
        return True

    def compute_weights(self, rule: Closure) -> PairWeights:
        sample = self.sample
        if sample not in _CACHE:  # several rows of one run have closure as a component
            replay = _replay_three_steps if sample.history.graph.is_two_mode else _replay_two_steps
            weights = replay(sample)
            pair_count = weights.pair_offsets[-1]
            pair_weights = weights.pair_weights[:pair_count].copy()
            _CACHE[sample] = weights._replace(
                pair_choices=weights.pair_choices[:pair_count].copy(),
                pair_weights=pair_weights,
                reverse_weights=pair_weights,
            )
        return _CACHE[sample]


def _get_past_edges(sample: EdgeSample) -> Ints:
    history, edge_count = sample.history, sample.earlier_edge_counts[-1]
    return np.column_stack([history.sources[:edge_count], history.targets[:edge_count]])


def _iter_blocks(sample: EdgeSample) -> Iterator[tuple[int, int]]:
    return itertools.pairwise([*range(0, len(sample.sizes), _BATCHES_PER_CALL), len(sample.sizes)])


def _replay_two_steps(sample: EdgeSample) -> PairWeights:
    edges, node_count = _get_past_edges(sample), len(sample.history.arrivals)
    pairs = adjacency.find_adjacent_pairs(edges)
    degrees = adjacency.count_endpoints(pairs, node_count, both=True)
    entries = adjacency.build_adjacency(pairs, degrees).entries
    del pairs
    other_choices = np.repeat(sample.sizes - 1, sample.sizes)
    max_pair_count = int(np.minimum(degrees[sample.targets], other_choices).sum())
    weights = allocate_pair_weights(sample, max_pair_count)
    adjacency_lists = (
        compute_offsets(degrees),
        entries,
        np.zeros(len(entries), np.uint8),
        np.zeros_like(degrees),
    )
    batches = (
        sample.sources,
        sample.earlier_edge_counts,
        sample.node_offsets,
        sample.target_offsets,
        sample.nodes,
    )
    scratch = np.zeros(node_count), np.zeros(node_count, np.int32), np.empty(node_count, np.int32)
    for start, stop in _iter_blocks(sample):
        _fill_two_steps(edges, adjacency_lists, batches, scratch, start, stop, weights)
    return weights


@inlined
def _find_slot(bounds: Ints, entries: Ints, node: int, neighbour: int) -> int:
    """Return the index of `neighbour` in the sorted list of `node`, or -1."""
    low, high = bounds[node], bounds[node + 1]
    while low < high:
        middle = (low + high) >> 1
        if entries[middle] < neighbour:
            low = middle + 1
        else:
            high = middle
    return int(low if low < bounds[node + 1] and entries[low] == neighbour else -1)


@compiled
def _fill_two_steps(
    edges: Ints,
    adjacency_lists: tuple[Ints, Ints, Ints, Ints],
    batches: tuple[Ints, Ints, Ints, Ints, Ints],
    scratch: tuple[Floats, Ints, Ints],
    start: int,
    stop: int,
    weights: PairWeights,
) -> None:
    """Fill `weights` for the batches from `start` to `stop`, for walks of two steps.

    `adjacency_lists` are those of the final graph, and an entry is marked present when its edge is
    added. In `scratch`, the source's neighbours have their inverse degree, and a node's role is
    _EXCLUDED or 1 + its choice's index. `members` lists the neighbours and the chosen nodes. Walks
    are also counted as integers, so that a total weight of 0 is exact.
    """
    bounds, entries, present, degrees = adjacency_lists
    sources, edge_counts, node_offsets, target_offsets, nodes = batches
    inverse_degrees, roles, members = scratch
    added = edge_counts[start - 1] if start else 0
    pair_count = weights.pair_offsets[target_offsets[start]]
    for batch in range(start, stop):
        while added < edge_counts[batch]:
            for end in range(2):
                slot = _find_slot(bounds, entries, edges[added, end], edges[added, 1 - end])
                degrees[edges[added, end]] += not present[slot]
                present[slot] = 1
            added += 1
        source, member_count, walk_count = sources[batch], 0, 0
        for slot in range(bounds[source], bounds[source + 1]):
            if present[slot]:
                node = members[member_count] = entries[slot]
                inverse_degrees[node] = 1 / degrees[node]
                member_count, walk_count = member_count + 1, walk_count + degrees[node]
        unchosen = float(member_count)
        choice_offset = target_offsets[batch + 1] - node_offsets[batch + 1]
        for i in range(node_offsets[batch], node_offsets[batch + 1]):
            node, choice = nodes[i], i + choice_offset
            roles[node] = 1 + choice if choice >= target_offsets[batch] else _EXCLUDED
            if roles[node] > 0 and inverse_degrees[node] == 0:
                members[member_count] = node
                member_count += 1
        for i in range(node_offsets[batch], node_offsets[batch + 1]):
            node, weight, blocked_count = nodes[i], 0.0, 0
            use_scan = bounds[node + 1] - bounds[node] < _SCANS_PER_SEARCH * member_count
            for j in range(bounds[node + 1] - bounds[node] if use_scan else member_count):
                slot = (
                    bounds[node] + j if use_scan else _find_slot(bounds, entries, node, members[j])
                )
                if slot >= 0 and present[slot]:
                    other = entries[slot]
                    weight += inverse_degrees[other]
                    walk_count -= inverse_degrees[other] > 0
                    blocked_count += roles[other] != 0
                    if roles[other] > 0 and roles[node] > 0:
                        weights.pair_choices[pair_count] = roles[other] - 1
                        weights.pair_weights[pair_count] = 1
                        pair_count += 1
            unchosen -= weight
            if roles[node] > 0:
                choice = i + choice_offset
                # A new neighbour's degree counts the new edge. An earlier one adds no walk.
                scale = (inverse_degrees[node] == 0) / (degrees[node] + 1)
                weights.initial[choice], weights.scales[choice] = weight, scale
                weights.unchosen_increments[choice] = scale * (degrees[node] - blocked_count)
                weights.pair_offsets[choice + 1] = pair_count
        weights.unchosen[batch] = unchosen if walk_count else 0
        for i in range(member_count):
            inverse_degrees[members[i]] = roles[members[i]] = 0
        roles[source] = 0


def _replay_three_steps(sample: EdgeSample) -> PairWeights:
    edges, node_count = _get_past_edges(sample), len(sample.history.arrivals)
    weights = allocate_pair_weights(sample, int(sample.sizes @ (sample.sizes - 1.0)))
    bounds = compute_offsets(np.bincount(edges.ravel(), minlength=node_count))
    adjacency_lists = bounds, np.empty(edges.size, np.int32), bounds[:-1].copy()
    batches = sample.sources, sample.earlier_edge_counts, sample.target_offsets, sample.targets
    scratch = np.zeros(node_count), np.zeros((3, node_count), np.int32)
    chains = np.empty((len(edges) + 1, 2), np.int32)
    for start, stop in _iter_blocks(sample):
        arguments = edges, adjacency_lists, batches, scratch, chains, sample.history.repeats
        _fill_three_steps(*arguments, start, stop, weights)
    return weights


@compiled
def _fill_three_steps(
    edges: Ints,
    adjacency_lists: tuple[Ints, Ints, Ints],
    batches: tuple[Ints, Ints, Ints, Ints],
    scratch: tuple[Floats, Ints],
    chains: Ints,
    repeats: bool,
    start: int,
    stop: int,
    weights: PairWeights,
) -> None:
    """The walk goes to a target of the source, to a peer that chose it too, and to a new target.

    For each peer, `peer_weights` is the weight of the walks to it, and `blocked_counts` counts its
    excluded or chosen targets. `heads` starts a linked list in `chains` of the chosen ones.
    """
    starts, entries, stops = adjacency_lists
    sources, edge_counts, target_offsets, targets = batches
    peer_weights, tables = scratch
    blocked_counts, heads, peers = tables[0], tables[1], tables[2]
    added = edge_counts[start - 1] if start else 0
    pair_count = weights.pair_offsets[target_offsets[start]]
    for batch in range(start, stop):
        while added < edge_counts[batch]:
            for end in range(2):
                entries[stops[edges[added, end]]] = edges[added, 1 - end]
                stops[edges[added, end]] += 1
            added += 1
        source, first = sources[batch], target_offsets[batch]
        size = target_offsets[batch + 1] - first
        peer_count = chain_count = 0
        for i in range(starts[source] - stops[source], size):
            node = entries[stops[source] + i] if i < 0 else targets[first + i]
            inverse_degree = 1 / max(1, stops[node] - starts[node])
            for slot in range(starts[node], stops[node]):
                peer = entries[slot]
                if peer == source:
                    continue
                if blocked_counts[peer] == 0 and peer_weights[peer] == 0:
                    peers[peer_count] = peer
                    peer_count += 1
                blocked_counts[peer] += i >= 0 or not repeats
                if i < 0:
                    peer_weights[peer] += inverse_degree
                else:
                    chain_count += 1
                    chains[chain_count, 0], chains[chain_count, 1] = i, heads[peer]
                    heads[peer] = chain_count
        shared = np.zeros(size)
        for i in range(size):
            node, choice = targets[first + i], first + i
            is_new = not (repeats and source in entries[starts[node] : stops[node]])
            scale = weights.scales[choice] = is_new / (stops[node] - starts[node] + 1)
            for slot in range(starts[node], stops[node]):
                peer = entries[slot]
                if peer == source:
                    continue
                degree, chain = stops[peer] - starts[peer], heads[peer]
                weights.initial[choice] += peer_weights[peer] / degree
                weights.unchosen_increments[choice] += scale * (1 - blocked_counts[peer] / degree)
                while chain:
                    shared[chains[chain, 0]] += 1 / degree
                    chain = chains[chain, 1]
            for j in range(size):
                if shared[j] > 0 and j != i:
                    weights.pair_choices[pair_count] = first + j
                    weights.pair_weights[pair_count] = shared[j]
                    pair_count += 1
                shared[j] = 0
            weights.pair_offsets[choice + 1] = pair_count
        for peer in peers[:peer_count]:
            eligible_fraction = 1 - blocked_counts[peer] / (stops[peer] - starts[peer])
            weights.unchosen[batch] += peer_weights[peer] * eligible_fraction
            peer_weights[peer] = blocked_counts[peer] = heads[peer] = 0
