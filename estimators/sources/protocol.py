"""The `Source` protocol, and conversion of each supported argument type to it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from rankgrowth.estimators.sources.crawl_log import CrawlLog
from rankgrowth.estimators.sources.function_source import FunctionSource
from rankgrowth.estimators.sources.query_cache import QueryCache
from rankgrowth.estimators.sources.store_source import StoreSource, UserStoreAdapter
from rankgrowth.graphstore.protocols import Crawlable
lazy from rankgrowth.graphstore.read_write import as_store


class Source(Protocol):
    """A network that can be crawled."""

    # Whether answers are logged, and whether a new query may have a cost to the user.
    logs_answers: bool
    has_query_cost: bool

    @property
    def n_nodes(self) -> int | None:
        """The number of nodes, if known. It sets the default budget, and validates the size."""

    def verify_log(self, log: CrawlLog) -> None:
        """Raise `ValueError` if `log` is from another source; else record this source in it."""

    def iter_caches(
        self, log: CrawlLog, random_node: Callable[[], Hashable] | None, rng: np.random.Generator
    ) -> Iterator[QueryCache]:
        """Yield a cache for the log's plan, then more if its start may be in a small component."""

    def get_labels(self, keys: list[Any]) -> list[Hashable]:
        """Return the labels for `keys`, which come from `QueryCache.get_keys`."""

    def get_values(self, name: str, keys: list[Any], log: CrawlLog) -> Any:
        """Return the value called `name` for each queried node in `keys`."""


@runtime_checkable
class Database(Protocol):
    """A graph that is queried by label, in batches, such as `Neo4jGraph`."""

    def get_neighbour_labels(self, labels: Sequence[Hashable]) -> list[list[Hashable]]:
        """Return each node's neighbours."""

    def get_any_label(self) -> Hashable:
        """Return the label of a start node."""

    def count_nodes(self) -> int:
        """Return the number of nodes."""

    def get_node_values(self, name: str, labels: Sequence[Hashable]) -> list[Any]:
        """Return each node's property `name`, or its "in_degree"."""


@runtime_checkable
class HasNeighbours(Protocol):
    """A user's store of numbered nodes. It may also implement `HasNodeCount` and `HasLabels`."""

    def neighbours(self, nodes: Any) -> Any:
        """Return a list of neighbours' node numbers for each of `nodes`."""


def open_source(source: Any) -> Source:
    """Return a `Source` for a function, a database, a store, anything `read` accepts, or None."""
    if isinstance(source, Database):
        return FunctionSource(source.get_neighbour_labels, database=source)
    if source is None or callable(source):
        return FunctionSource(source)
    if issubclass(type(source), Crawlable):
        return StoreSource(source)
    if isinstance(source, HasNeighbours):
        return StoreSource(UserStoreAdapter(source))
    return StoreSource(as_store(source))
