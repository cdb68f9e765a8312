"""The interface of an index of nodes by score, and its implementation by database queries."""

from rankgrowth.growth.indexes.registry import EdgeBatch, GraphIndex, IndexRegistry
from rankgrowth.growth.indexes.store_queries import StoreQueries
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import Method, call, call_python, method


class RankIndex(GraphIndex):
    """The nodes by descending score, at positions from 0, ordered as `Growable` specifies.

    ``get_node(order, position)`` returns a node. ``get_tie_bounds(order, position)`` returns
    ``start << 32 | stop`` of its tie class. ``get_position(order, node)`` inverts `get_node`; only
    twins call it, so `RemoteRankIndex` omits it.

    `demotion_count` increases by at least the number of nodes whose score decreases.
    If `can_prefetch`, ``prefetch_position(order, position)`` caches the memory around a position.
    """

    get_node: Method
    get_tie_bounds: Method
    get_position: Method
    demotion_count: int
    can_prefetch: int
    prefetch_position: Method


@inlined
def get_node_at(order: RankIndex, position: int) -> int:
    return call(order.get_node, order, position)


@inlined
def get_tie_class(order: RankIndex, position: int) -> tuple[int, int]:
    """Return the positions `start..stop-1` of the nodes that tie with the one at `position`."""
    bounds = call(order.get_tie_bounds, order, position)
    return bounds >> 32, bounds & 0xFFFF_FFFF


class RemoteRankIndex(RankIndex):
    """A rank index that queries a store to resolve positions."""

    store_queries: StoreQueries

    def __init__(self, registry: IndexRegistry) -> None:
        super().__init__(
            update=_skip_update,
            get_node=_query_node,
            get_tie_bounds=_query_tie_bounds,
            store_queries=registry.store_queries,
        )


@method
def _skip_update(order: RemoteRankIndex, batch: EdgeBatch) -> None:
    pass


@method
def _query_node(order: RemoteRankIndex, position: int) -> int:
    return call_python(order.store_queries.get_node, position)


@method
def _query_tie_bounds(order: RemoteRankIndex, position: int) -> int:
    return call_python(order.store_queries.get_tie_class, position)
