"""The sampler of `auto`: an enumerated hub set, and random walks that sample the other nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, takewhile, zip_longest
from math import isqrt

import numpy as np

from rankgrowth.estimators.crawling.hub_set import HubSet
from rankgrowth.estimators.crawling.strategies import BatchSampler
from rankgrowth.estimators.sources.query_cache import QueryCache
from rankgrowth.graphstore.protocols import NO_NODE

_HUB_SET_FRACTION = 0.35
# Walks begin at this size of the hub set, so that they need not begin at the start node.
_MIN_HUB_SET_SIZE = 50
# If nodes can be sampled, a walker at a node of degree d jumps with probability 2 / (d + 2).
_JUMP_WEIGHT = 2
# One walker per this many queries. The second value applies once the current excursions from the
# hub set's neighbours exceed `_MAX_EXCURSION_FRACTION` of all steps.
_QUERIES_PER_WALKER = 100
_QUERIES_PER_SLOW_WALKER = 1_000
_BATCHES_PER_UPDATE = 8
_MAX_WALKERS = 200
_MAX_EXCURSION_FRACTION = 0.03
# Revisits cost no query, so a step limit must stop walks that discover nothing.
_MAX_STEPS_PER_QUERY = 10


@dataclass
class _Walker:
    """The state of one walk: `node` is the next node to visit, and `previous` the last one."""

    node: int
    previous: int = NO_NODE
    path: list[int] = field(default_factory=list)


class HubsFirstSampler(BatchSampler):
    """Grows the hub set and advances the walkers in rounds, with their queries in shared batches.

    The walks are non-backtracking, and treat the hub set as a single node: a walk that enters it
    leaves by a random edge. Other nodes are visited in proportion to degree + `jump_weight`.
    """

    def __init__(self, cache: QueryCache, rng: np.random.Generator) -> None:
        super().__init__(cache, rng)
        self.jump_weight = _JUMP_WEIGHT if cache.can_sample else 0
        self._uniform = chain.from_iterable(iter(lambda: rng.random(512).tolist(), None)).__next__
        self._hub_set = HubSet(cache, self._uniform, self.jump_weight)
        self._walkers: list[_Walker] = []
        self._paths: list[list[int]] = []
        self._inherited = list(cache.adjacency)

    def get_queried_hubs(self) -> list[int]:
        """Return the members of the hub set that have been queried."""
        return list(takewhile(self.cache.adjacency.__contains__, self._hub_set.members))

    def get_visits(self) -> list[int]:
        """Concatenate the paths, without their first nodes, which were not sampled by degree."""
        return [node for path in self._paths for node in path[1:]]

    def _iter_batches(self) -> Iterator[list[int]]:
        hubs, n_hubs = self._hub_set, len(self._inherited) // 3
        yield from hubs.add_nodes(self.cache.starts + self._inherited[:n_hubs])
        self._reconstruct_walks(self._inherited[n_hubs:])
        while True:
            size = len(hubs.members)
            hub_batches = hubs.run_round(n_explorers=max(len(self._walkers), 1))
            walk_batches = self._run_walkers(hubs.next_size) if size >= _MIN_HUB_SET_SIZE else []
            for hub_batch, walk_batch in zip_longest(hub_batches, walk_batches):
                yield (hub_batch or []) + (walk_batch or [])
            if len(hubs.members) == size:
                if not (new_nodes := self._sample_new_node(hubs.member_set)):
                    return
                yield from hubs.add_nodes(new_nodes)

    def _reconstruct_walks(self, nodes: list[int]) -> None:
        """Assign the later queries of a version-1 crawl to walkers, which ran round-robin."""
        count = min(1 + len(self._inherited) // 150, 200) if nodes else 0
        queue = [_Walker(self._hub_set.members[0]) for _ in range(count)]
        for node in nodes:
            neighbours = set(self.cache.adjacency[node].tolist())
            index = next((i for i, walker in enumerate(queue) if walker.node in neighbours), 0)
            queue.append(walker := queue.pop(index))
            walker.node = node
            walker.path.append(node)
        for walker in queue:
            del walker.path[-1:]  # the last node is visited by `_advance_walker`
            self._advance_walker(walker)
        self._walkers, self._paths = queue, [walker.path for walker in queue]

    def _update_walker_count(self) -> None:
        """Add walkers while excursions from the hub set are short, and otherwise remove some.

        More walkers need fewer batches, but each starts next to the hub set, which biases the
        sample unless it returns often. Only walkers next to the hub set are removed, since a walk
        that ends where it began is unbiased.
        """
        hubs, walkers, n_queries = self._hub_set, self._walkers, len(self.cache.adjacency)
        n_distant = sum(1 for w in walkers for _ in takewhile(hubs.is_distant, reversed(w.path)))
        count = 1 + n_queries // _QUERIES_PER_SLOW_WALKER
        if n_distant <= _MAX_EXCURSION_FRACTION * sum(map(len, self._paths)):
            # The square root avoids many batches of one or two nodes in a short crawl.
            max_count = max(n_queries // _QUERIES_PER_WALKER, isqrt(n_queries) // 3)
            count = max(count, 1 + min(max_count, len(walkers) * 3 // 2))
        else:
            walkers.sort(key=lambda walker: not hubs.is_distant(walker.node))
            walkers[count:] = [walker for walker in walkers[count:] if hubs.is_distant(walker.node)]
        for _ in range(min(count, _MAX_WALKERS) - len(walkers)):
            walkers.append(_Walker(hubs.members[0]))
            self._paths.append(walkers[-1].path)

    def _run_walkers(self, n_hubs: int) -> Iterator[list[int]]:
        """Advance the walkers until `n_hubs` is `_HUB_SET_FRACTION` of the queries."""
        adjacency, walkers, target = (
            self.cache.adjacency,
            self._walkers,
            int(n_hubs / _HUB_SET_FRACTION),
        )
        remaining_steps = _MAX_STEPS_PER_QUERY * (target - len(adjacency))
        for batch in range(remaining_steps):
            if len(adjacency) >= target or remaining_steps <= 0 or self.cache.exhausted:
                return
            if batch % _BATCHES_PER_UPDATE == 0:
                self._update_walker_count()
            remaining_steps -= sum(map(self._advance_walker, walkers))
            yield [walker.node for walker in walkers]

    def _advance_walker(self, walker: _Walker) -> int:
        """Advance `walker` until its next node needs a query. Return the number of steps."""
        cache, hubs, uniform, jump = self.cache, self._hub_set, self._uniform, self.jump_weight
        adjacency, node, previous = cache.adjacency, walker.node, walker.previous
        steps = 0
        while node in adjacency and steps < _MAX_STEPS_PER_QUERY:
            steps += 1
            if node in cache.missing and previous != NO_NODE:
                node, previous = previous, node
                continue
            if node in hubs.member_set or node in cache.missing:
                node, previous = hubs.sample_member(), NO_NODE
            else:
                walker.path.append(node)
            neighbours = adjacency[node]
            if jump and uniform() * (cache.truncated.get(node, len(neighbours)) + jump) < jump:
                node, previous = cache.sample_nodes(1)[0], NO_NODE
            elif len(neighbours):
                choice = neighbours.item(int(uniform() * (len(neighbours) - (previous != NO_NODE))))
                node, previous = neighbours.item(-1) if choice == previous else choice, node
        walker.node, walker.previous = node, previous
        return steps
