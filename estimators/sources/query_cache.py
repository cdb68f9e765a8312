"""The cached neighbour lists and the remaining budget of one run of a crawl.

Nodes get IDs in discovery order, from 0 for the start node. Samplers and estimators therefore
cannot depend on labels, or allocate memory in proportion to the graph's size.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from rankgrowth.graphstore.protocols import WalkKind
from rankgrowth.utils.array_types import Floats, Ints

START = 0


class QueryCache(ABC):
    """Neighbour lists, each charged once to `budget`, which counts requests.

    Every queried node has a list, which includes the node that discovered it. A walk that reaches a
    `missing` node, whose neighbours are unavailable, can therefore step back.
    """

    def __init__(self, n_starts: int, size: int | None, can_sample: bool) -> None:
        self.budget = 0
        self.starts = list(range(n_starts))
        # The number of nodes, if the user passed `size`.
        self.size = size
        # Whether `sample_nodes` may be called.
        self.can_sample = can_sample
        self.adjacency: dict[int, Ints] = {}
        self.missing: set[int] = set()
        # The reported degree of each node whose list is truncated.
        self.truncated: dict[int, int] = {}
        self.n_symmetrised_edges = 0
        # Whether a crawl without a source has used all its saved answers.
        self.log_exhausted = False
        # The number of discovered nodes after 0, 1, ... queries.
        self.seen_counts = [n_starts]

    @property
    @abstractmethod
    def n_seen(self) -> int:
        """The number of discovered nodes: queried, listed or sampled."""

    @abstractmethod
    def sample_nodes(self, count: int) -> list[int]:
        """Sample `count` nodes uniformly, with replacement, without querying them."""

    @abstractmethod
    def get_keys(self, nodes: list[int]) -> list[Any]:
        """Return the source's node numbers or labels for `nodes`. Samplers must not use them."""

    @abstractmethod
    def _fetch_nodes(self, nodes: list[int]) -> None:
        """Query uncached `nodes` and store their lists, in order, until the budget is spent."""

    def replay_answers(self, count: int) -> None:  # noqa: B027
        """Load the first `count` saved answers, even if the sampler would not select them."""

    def validate_edges(self) -> None:  # noqa: B027
        """Raise `ValueError` if the lists are not those of an undirected graph."""

    @property
    def requests(self) -> int:
        """The total cost of the answers."""
        return len(self.adjacency)

    @property
    def used_budget(self) -> int:
        """The number of requests, or the full budget if the remainder is too small to use."""
        return self.requests

    @property
    def remaining_budget(self) -> int:
        return max(self.budget - self.used_budget, 0)

    @property
    def exhausted(self) -> bool:
        """Whether every discovered node has been queried."""
        return len(self.adjacency) == self.n_seen and not self.log_exhausted

    def query_nodes(self, nodes: Iterable[int]) -> None:
        """Cache the neighbour lists of `nodes`, in order, until the budget is spent."""
        new_nodes = [node for node in dict.fromkeys(nodes) if node not in self.adjacency]
        if new_nodes and self.remaining_budget:
            self._fetch_nodes(new_nodes)

    def query_remaining_nodes(self) -> None:
        """Query nodes breadth-first, while all discovered nodes fit in the budget."""
        n_done = 0
        while n_done < self.n_seen <= len(self.adjacency) + self.remaining_budget:
            n_done, frontier = self.n_seen, range(n_done, self.n_seen)
            self.query_nodes(frontier)

    def get_degrees(self, nodes: Iterable[int]) -> Ints:
        """Return each node's reported degree, or else the length of its list."""
        if self.truncated:
            return np.array(
                [self.truncated.get(x) or len(self.adjacency[x]) for x in nodes], np.int64
            )
        return np.fromiter(map(len, map(self.adjacency.__getitem__, nodes)), np.int64)

    def concatenate_lists(self, nodes: Iterable[int]) -> tuple[Ints, Ints]:
        """Return the concatenated neighbour lists of `nodes`, and their offsets."""
        lists = [self.adjacency[node] for node in nodes]
        return np.concatenate(lists), np.cumsum([0, *map(len, lists)])

    def walk_from(self, node: int, uniforms: Floats, kind: WalkKind) -> list[int]:
        """Like `Walkable.walk_from`, for simple and Metropolis walks. It stops at the budget."""
        path = []
        for uniform in uniforms.tolist():
            degree = len(self.adjacency[node])
            slot, acceptance = divmod(uniform * degree, 1)
            proposed = self.adjacency[node].item(int(slot)) if degree else node
            self.query_nodes([proposed])
            if proposed not in self.adjacency:
                break
            if kind != "metropolis" or acceptance * len(self.adjacency[proposed]) < degree:
                node = proposed
            path.append(node)
        return path
