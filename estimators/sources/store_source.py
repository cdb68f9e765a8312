"""Crawling a store, whose nodes are numbered and whose neighbour lists are complete."""

from collections.abc import Callable, Hashable, Iterator
from itertools import accumulate, pairwise
from typing import Any, Protocol, runtime_checkable

import numpy as np

from rankgrowth.estimators.sources.asymmetric_edges import find_asymmetric_edges
from rankgrowth.estimators.sources.crawl_log import CrawlLog
from rankgrowth.estimators.sources.node_id_map import NodeIdMap
from rankgrowth.estimators.sources.query_cache import QueryCache
from rankgrowth.graphstore.protocols import Nodes, Walkable, WalkKind
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.validation import check_choice, check_integer


@runtime_checkable
class HasNodeCount(Protocol):
    """A source with a known number of nodes."""

    n_nodes: int


@runtime_checkable
class HasLabels(Protocol):
    """A store that translates between labels and node numbers."""

    def node(self, label: Hashable) -> int: ...

    def label(self, node: int) -> Hashable: ...


class UserStoreAdapter:
    """Adapts a user's object whose `neighbours(nodes)` takes and returns node numbers."""

    def __init__(self, store: Any) -> None:
        self._store = store
        self.n_nodes = store.n_nodes if isinstance(store, HasNodeCount) else None

    def get_neighbour_numbers(self, nodes: Nodes) -> list[Ints]:
        return [np.asarray(neighbours, np.int64) for neighbours in self._store.neighbours(nodes)]

    def node(self, label: Hashable) -> int:
        if isinstance(self._store, HasLabels):
            return self._store.node(label)
        if isinstance(label, str):
            raise ValueError(
                f"source.neighbours(nodes) takes node numbers, got {label!r}; if it takes labels, "
                "pass the method itself as source, with batch=True"
            )
        return check_integer("start", label, 0)

    def get_labels(self, nodes: Ints) -> Any:
        if isinstance(self._store, HasLabels):
            return np.fromiter(map(self._store.label, nodes.tolist()), object)
        return nodes


class StoreSource:
    """A store as a `Source`. Its answers are not logged, since they can be queried again."""

    logs_answers = has_query_cost = False

    def __init__(self, store: Any) -> None:
        self.store = store

    @property
    def n_nodes(self) -> int | None:
        count: int | None = self.store.n_nodes
        return count

    def verify_log(self, log: CrawlLog) -> None:
        """Do nothing, since a store neither reads the log's answers nor adds to them."""

    def iter_caches(
        self, log: CrawlLog, random_node: Callable[[], Hashable] | None, rng: np.random.Generator
    ) -> Iterator[QueryCache]:
        """Yield a cache for the plan's start nodes, or caches for random start nodes.

        A random node may lie in a small component. Once a cache is exhausted, the next one starts
        in another component, for as long as a larger component may exist.
        """
        store, n_nodes, plan = self.store, self.n_nodes, log.plan
        if n_nodes == 0:
            raise ValueError("cannot crawl the source: the graph has no nodes")
        size, sample = plan.size, None
        if random_node or (plan.draws and n_nodes is None):
            labels = log.iter_random_labels(random_node)
            sample = lambda count: np.array([store.node(next(labels)) for _ in range(count)])  # noqa: E731
        elif n_nodes and (plan.draws or plan.method == "uniform"):
            sample = lambda count: rng.integers(n_nodes, size=count)  # noqa: E731
        if plan.method == "uniform":
            size = size or n_nodes
        cache_type = UserStoreQueryCache if isinstance(store, UserStoreAdapter) else StoreQueryCache
        if plan.starts or n_nodes is None:
            yield cache_type(
                store, [store.node(label) for label in plan.starts or [0]], size, sample
            )
            return
        covered: set[int] = set()
        largest = 0
        while largest < n_nodes - len(covered):
            if (node := int(rng.integers(n_nodes))) not in covered:
                cache = cache_type(store, [node], size, sample)
                yield cache
                covered |= cache.queried
                largest = max(largest, len(cache.queried))

    def get_labels(self, keys: list[Any]) -> list[Hashable]:
        return list(self.store.get_labels(np.array(keys)).tolist())

    def get_values(self, name: str, keys: list[Any], _log: CrawlLog) -> Any:
        store = self.store
        if isinstance(store, UserStoreAdapter):
            raise ValueError(
                f"cannot look up value={name!r}: the source has no node attributes; pass a "
                "function of the label"
            )
        attributes = store.attributes
        check_choice("value", name, ["degree", "in_degree", *attributes])
        return (attributes[name] if name in attributes else store.in_degrees())[keys]


class StoreQueryCache(QueryCache):
    """A query cache for a store. It delegates walks to the store if that is `Walkable`."""

    def __init__(
        self, store: Any, starts: list[int], size: int | None, sample: Callable[[int], Ints] | None
    ) -> None:
        self.store, self._sample_ids = store, sample
        self._is_walkable = isinstance(store, Walkable)
        self.queried: set[int] = set()
        self.id_map = NodeIdMap()
        self.id_map.assign_ids(np.array(starts))
        super().__init__(len(self.id_map), size, sample is not None)

    @property
    def n_seen(self) -> int:
        return len(self.id_map)

    def sample_nodes(self, count: int) -> list[int]:
        assert self._sample_ids
        return list(self.id_map.assign_ids(self._sample_ids(count)).tolist())

    def get_keys(self, nodes: list[int]) -> list[Any]:
        return list(self.id_map.get_nodes(nodes).tolist())

    def _fetch_nodes(self, nodes: list[int]) -> None:
        self._fetch_from_store(self.id_map.get_nodes(nodes[: self.remaining_budget]))

    def _fetch_from_store(self, store_nodes: Ints) -> None:
        self.queried.update(store_nodes.tolist())
        lists = self.store.get_neighbour_numbers(store_nodes)
        # Lists come first, so that IDs follow a crawler's discovery order.
        ids = self.id_map.assign_ids(np.concatenate([*lists, store_nodes]))
        offsets = list(accumulate(map(len, lists), initial=0))
        nodes = ids[offsets[-1] :].tolist()
        max_ids = np.maximum.reduceat(ids, offsets).tolist()
        n_seen = self.seen_counts[-1]
        for node, (first, stop), max_id in zip(nodes, pairwise(offsets), max_ids, strict=False):
            self.adjacency[node] = ids[first:stop]
            if node >= n_seen:
                n_seen = node + 1
            if max_id >= n_seen and first < stop:
                n_seen = max_id + 1
            self.seen_counts.append(n_seen)

    def walk_from(self, node: int, uniforms: Floats, kind: WalkKind) -> list[int]:
        if not self._is_walkable:
            return super().walk_from(node, uniforms, kind)
        first = self.id_map.get_nodes([node]).item()
        steps = self.store.walk_from(first, uniforms, kind)
        visited = steps.tolist()
        if kind == "metropolis":  # a crawler queries every proposal, even a rejected one
            origins = [first, *visited[:-1]]
            distinct = list(dict.fromkeys(origins))
            lists = dict(zip(distinct, self.store.get_neighbour_numbers(distinct), strict=True))
            visited = [
                row.item(int(uniform * len(row))) if len(row := lists[origin]) else origin
                for origin, uniform in zip(origins, uniforms.tolist(), strict=True)
            ]
        if new_nodes := [other for other in dict.fromkeys(visited) if other not in self.queried]:
            self._fetch_from_store(np.array(new_nodes))
        return list(self.id_map.assign_ids(steps).tolist())


class UserStoreQueryCache(StoreQueryCache):
    """A query cache that validates the neighbour lists of a user's store."""

    def _fetch_nodes(self, nodes: list[int]) -> None:
        super()._fetch_nodes(nodes)
        # Only a start node or a sampled node can be isolated.
        for node in [] if self.can_sample else nodes:
            if (
                node >= len(self.starts)
                and node in self.adjacency
                and not len(self.adjacency[node])
            ):
                raise ValueError(
                    f"node {self.get_keys([node])[0]} is listed, but has no neighbours; return "
                    "neighbours in both directions, or, if the node is private, pass the "
                    "neighbours method as source, with batch=True"
                )

    def validate_edges(self) -> None:
        find_asymmetric_edges(self.adjacency, (), (), lambda node: self.get_keys([node])[0])
