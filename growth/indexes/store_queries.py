"""The queries that a compiled sampler sends to a database."""

from functools import cache
from typing import Any

import numpy as np

from rankgrowth.utils.structs import Callback, Struct


class StoreQueries(Struct):
    """Each field calls the store, once for each distinct argument until `clear_cache`.

    `get_tie_class(position)` returns ``start << 32 | stop``. The others are `get_node(position)`,
    `get_degree(node)` and `get_neighbour(node, index)`.
    """

    get_tie_class: Callback
    get_node: Callback
    get_degree: Callback
    get_neighbour: Callback

    def __init__(self, store: Any) -> None:
        def get_tie_class(position: int) -> int:
            start, stop = store.get_tie_class(position)
            return int(start) << 32 | int(stop)

        def get_degree(node: int) -> int:
            return int(store.get_degrees([node])[0])

        def get_neighbour(node: int, index: int) -> int:
            uniform = (index + 0.5) / self.get_degree.function(node)
            return int(store.walk_from(node, np.array([uniform]))[0])

        super().__init__(
            get_tie_class=Callback(cache(get_tie_class)),
            get_node=Callback(cache(store.get_node_at)),
            get_degree=Callback(cache(get_degree)),
            get_neighbour=Callback(cache(get_neighbour)),
        )

    def clear_cache(self) -> None:
        """Discard the cached results, which the store's next node makes stale."""
        for name in self._fields:
            getattr(self, name).function.cache_clear()
