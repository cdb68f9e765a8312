"""The fully enumerated stratum of an `auto` crawl: likely hubs, and nodes visited by explorers.

An explorer is a randomised depth-first search. Members are selected from other members' neighbour
lists only, so the set is independent of the random walks.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from rankgrowth.estimators.sources.query_cache import QueryCache
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.jit import compiled

# The relative growth of the hub set per round.
_GROWTH_RATE = 0.15
# With fewer members than this, the hub scores are uninformative.
_MIN_EXPLORED_NODES = 24
# Hubs are queried while their yield of new nodes is at least this fraction of the explorers'.
_MIN_HUB_YIELD_RATIO = 0.8
# An explorer pushes this many of each list's new nodes on its stack, for backtracking.
_BRANCHING = 3


class HubSet:
    """The hub set. `members` is in selection order, and its last nodes may not be queried yet."""

    def __init__(self, cache: QueryCache, uniform: Callable[[], float], jump_weight: int) -> None:
        self._cache, self._uniform, self._jump_weight = cache, uniform, jump_weight
        self.members: list[int] = []
        self.member_set: set[int] = set()
        # Cumulative sums of degree + `jump_weight` over the members.
        self._cumulative = [0]
        # Listed nodes in discovery order, the offset of each member's discoveries, and scores.
        self._discovered = np.empty(0, np.int32)
        self._offsets = [0]
        self._hub_scores = np.zeros(0, np.float32)
        self._stacks: list[list[int]] = []
        # Moving averages of the number of new nodes per query.
        self._hub_yield, self._explorer_yield = np.inf, 0.0

    @property
    def next_size(self) -> int:
        """The size after one more round."""
        return 1 + int((1 + _GROWTH_RATE) * len(self.members))

    def sample_member(self) -> int:
        """Sample a member with probability proportional to degree + `jump_weight`."""
        offset = int(self._uniform() * self._cumulative[-1])
        return self.members[
            bisect_right(self._cumulative, offset, hi=len(self._cumulative) - 1) - 1
        ]

    def is_distant(self, node: int) -> bool:
        """Return whether `node` is neither a member nor listed by one."""
        return node >= len(self._hub_scores) or not self._hub_scores.item(node)

    def add_nodes(self, nodes: list[int]) -> Iterator[list[int]]:
        """Add `nodes`, yield them as a batch to query, then update the scores from their lists."""
        nodes = [node for node in dict.fromkeys(nodes) if node not in self.member_set]
        self.members += nodes
        self.member_set.update(nodes)
        yield nodes
        cache = self._cache
        if len(self._hub_scores) <= cache.n_seen:
            self._hub_scores = np.append(self._hub_scores, np.zeros(cache.n_seen, np.float32))
            self._discovered = np.append(self._discovered, np.empty(cache.n_seen, np.int32))
        for node in nodes:
            neighbours = (
                cache.adjacency[node][:0] if node in cache.missing else cache.adjacency[node]
            )
            count = _update_hub_scores(
                node, neighbours, self._hub_scores, self._discovered, self._offsets[-1]
            )
            self._offsets.append(count)
            weight = cache.truncated.get(node, len(neighbours)) + self._jump_weight
            self._cumulative.append(self._cumulative[-1] + weight)

    def run_round(self, n_explorers: int) -> Iterator[list[int]]:
        """Query likely hubs or run the explorers, whichever has the higher recent yield."""
        size = len(self.members)
        count = self.next_size - size
        prefer_hubs = self._hub_yield >= _MIN_HUB_YIELD_RATIO * max(self._explorer_yield, 1)
        if exploring := size < _MIN_EXPLORED_NODES or not prefer_hubs:
            yield from self._run_explorers(count, n_explorers)
        else:
            yield from self.add_nodes(self._select_likely_hubs(count))
        rate = (self._offsets[-1] - self._offsets[size]) / count
        if exploring:  # exploration also improves the hub scores
            self._explorer_yield = (self._explorer_yield + rate) / 2
            self._hub_yield *= 1 + _GROWTH_RATE
        else:
            self._hub_yield = rate if self._hub_yield == np.inf else (self._hub_yield + rate) / 2

    def _select_likely_hubs(self, count: int) -> list[int]:
        """Return the `count` highest-scoring nodes, with ties broken by order in `_discovered`."""
        nodes = self._discovered[: self._offsets[-1]]
        scores = self._hub_scores[nodes]
        cutoff = max(np.partition(scores, -count)[-count], 0) if len(nodes) > count else 0
        return [*nodes[scores > cutoff].tolist(), *nodes[scores == cutoff][:count].tolist()][:count]

    def _run_explorers(self, count: int, n_explorers: int) -> Iterator[list[int]]:
        """Add `count` members. Each explorer steps to a node that its last query discovered."""
        if not self._stacks:
            self._stacks = [self._sample_discoveries(start) for start in self._cache.starts]
        self._stacks += [[] for _ in range(n_explorers - len(self._stacks))]
        target_size = len(self.members) + count
        while (remaining := target_size - (size := len(self.members))) > 0:
            stacks = {self._select_next_node(stack): stack for stack in self._stacks[:remaining]}
            self._stacks = self._stacks[remaining:] + self._stacks[:remaining]
            yield from self.add_nodes(list(stacks))
            if len(self.members) == size:  # a random restart selected an existing member
                yield from self.add_nodes(self._select_likely_hubs(1))
                if len(self.members) == size:
                    return
            for index, node in enumerate(self.members[size:], size):
                stacks.get(node, self._stacks[0]).extend(self._sample_discoveries(index))

    def _sample_discoveries(self, index: int) -> list[int]:
        """Sample a few of the nodes that the member at `index` discovered."""
        first, stop = self._offsets[index : index + 2]
        return [self._sample_discovered(first, stop) for _ in range(_BRANCHING * (first < stop))]

    def _select_next_node(self, stack: list[int]) -> int:
        while stack:
            if (node := stack.pop()) not in self.member_set:
                return node
        if self._cache.can_sample:
            return self._cache.sample_nodes(1)[0]
        # Sample a list uniformly, since a long list often consists of a hub's leaves.
        index = int(self._uniform() * len(self.members))
        first, stop = self._offsets[index : index + 2]
        if first == stop:
            first, stop = 0, self._offsets[-1]
        return self._sample_discovered(first, stop) if stop else self.members[0]

    def _sample_discovered(self, first: int, stop: int) -> int:
        return int(self._discovered.item(first + int(self._uniform() * (stop - first))))


@compiled
def _update_hub_scores(
    node: int, neighbours: Ints, scores: NDArray[np.float32], nodes: Ints, count: int
) -> int:
    """Increase the `scores` of `neighbours`, append new ones to `nodes`, and return its length.

    The increment grows with the fraction of new nodes in the list. Otherwise the members of one
    dense community would keep raising each other's scores.
    """
    scores[node] = -np.inf
    n_before = count
    for neighbour in neighbours:
        nodes[count] = neighbour
        count += scores[neighbour] == 0
    increment = ((count - n_before + 1) / (len(neighbours) + 1)) ** 2
    for neighbour in neighbours:
        scores[neighbour] += increment
    return count
