"""Sampling strategies.

No sampler uses the budget to select a node. A short crawl is therefore a prefix of a longer one,
and a sampler resumes when the budget is increased.
"""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator

import numpy as np

from rankgrowth.estimators.sources.query_cache import START, QueryCache
from rankgrowth.graphstore.protocols import WalkKind

# Revisits cost no query, so a step limit must stop a walk that discovers nothing. A Metropolis walk
# stays at a hub's leaf for about as many steps as the hub has neighbours.
_MAX_STEPS_PER_QUERY = {"simple": 20, "metropolis": 200}
_MAX_CHUNK_STEPS = 10_000
# After this many repeated draws per known node, one more node is missed with probability e^-10.
_MAX_DRAWS_PER_NODE = 10


class Sampler(ABC):
    """Selects the nodes to query."""

    def __init__(self, cache: QueryCache, rng: np.random.Generator) -> None:
        self.cache, self.rng = cache, rng
        # Whether uniform sampling has stopped discovering new nodes.
        self.sampled_all_nodes = False

    @property
    def complete(self) -> bool:
        """Whether every node in the ranked population is known to have been queried."""
        cache = self.cache
        if cache.size is not None:
            return len(cache.adjacency) == cache.size
        return cache.exhausted and not cache.can_sample

    @abstractmethod
    def spend_budget(self) -> None:
        """Query nodes until the cache's budget is spent or there is nothing more to query."""


class BatchSampler(Sampler):
    """A sampler defined by a generator of batches, which resumes once each batch is queried."""

    def __init__(self, cache: QueryCache, rng: np.random.Generator) -> None:
        super().__init__(cache, rng)
        self._batch_iterator = self._iter_batches()
        self._batch: list[int] | None = []

    def spend_budget(self) -> None:
        cache = self.cache
        while self._batch is not None:
            cache.query_nodes(self._batch)
            if self.complete or not all(map(cache.adjacency.__contains__, self._batch)):
                return
            self._batch = next(self._batch_iterator, None)

    @abstractmethod
    def _iter_batches(self) -> Iterator[list[int]]: ...

    def _sample_new_node(self, excluded: Container[int]) -> list[int]:
        """Return a list of one random node outside `excluded`; empty if none is found."""
        for _ in range(_MAX_DRAWS_PER_NODE * self.cache.n_seen * self.cache.can_sample):
            if (node := self.cache.sample_nodes(1)[0]) not in excluded:
                return [node]
        self.sampled_all_nodes = self.cache.can_sample and self.cache.exhausted
        return []


class UniformSampler(BatchSampler):
    """Samples nodes uniformly from the whole graph, without replacement."""

    def __init__(self, cache: QueryCache, rng: np.random.Generator) -> None:
        if not (cache.can_sample and cache.size):
            raise ValueError(
                "method='uniform' requires a source that can sample nodes: a graph, or a function "
                "with random_node= and size="
            )
        super().__init__(cache, rng)

    def _iter_batches(self) -> Iterator[list[int]]:
        cache, batch = self.cache, self.cache.starts
        while batch:
            yield batch
            # Sampling a node may cost a request, so a batch is a small fraction of the queries.
            sampled = cache.sample_nodes(1 + len(cache.adjacency) // 16)
            batch = [node for node in sampled if node not in cache.adjacency]
            batch = batch or self._sample_new_node(cache.adjacency)


class WalkSampler(Sampler):
    """One walk from the first start. `proposals[i]` is the neighbour proposed at `path[i]`."""

    def __init__(
        self, cache: QueryCache, rng: np.random.Generator, kind: WalkKind = "simple"
    ) -> None:
        super().__init__(cache, rng)
        self.kind = kind
        self.path = [START]
        self.proposals: list[int] = []
        self._uniforms = np.empty(0)

    def spend_budget(self) -> None:
        cache = self.cache
        cache.query_nodes(cache.starts)
        while cache.remaining_budget and not cache.exhausted:
            max_steps = _MAX_STEPS_PER_QUERY[self.kind] * (len(cache.adjacency) + 10) - len(
                self.path
            )
            if max_steps <= 0:
                cache.query_remaining_nodes()
                return
            if not len(self._uniforms):
                self._uniforms = self.rng.random(
                    min(cache.remaining_budget, max_steps, _MAX_CHUNK_STEPS)
                )
            steps = proposals = cache.walk_from(self.path[-1], self._uniforms, self.kind)
            # Some uniforms remain unused if expensive answers have exhausted the budget.
            used, self._uniforms = np.split(self._uniforms, [len(steps)])
            if self.kind == "metropolis":  # a rejected proposal also costs a query
                proposals = [
                    neighbours.item(int(u * len(neighbours)))
                    if len(neighbours := cache.adjacency[node])
                    else node
                    for node, u in zip([self.path[-1], *steps][:-1], used, strict=True)
                ]
                cache.query_nodes(proposals)
            self.path += steps
            self.proposals += proposals
