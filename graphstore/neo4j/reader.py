"""Runs the read queries of one graph, and detects deleted nodes and edges."""

import math
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import tenacity

from rankgrowth.graphstore.neo4j import catalogue
from rankgrowth.graphstore.neo4j.connection import Connection
from rankgrowth.graphstore.neo4j.cypher import read_queries as cypher
from rankgrowth.graphstore.neo4j.name_variants import list_name_variants
from rankgrowth.graphstore.neo4j.retry import build_retrying
from rankgrowth.graphstore.neo4j.schema import Header
from rankgrowth.utils.threads import map_in_threads

# A commit's header can become visible before its nodes, so an incomplete result is retried.
_RETRY_SECONDS = (0.02, 0.2, 0.8)
# The fraction of time spent on recounts while a load or drop keeps changing the database's counts.
_RECOUNT_FRACTION = 0.1
_SESSION_COUNT = 2  # Neo4j Community runs a query on one thread


class Reader:
    """Reads a named graph: the "ready" one, or its replacement if `state` is "replacing".

    Each result includes the difference between the database's node and edge counts and the headers'
    totals. A deletion changes that difference, which triggers a recount of this graph.
    """

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        *self._name_variants, self.normalised_name = list_name_variants(name)
        self.state = "ready"
        self._verified_mismatches = {(0, 0)}
        self._next_recount_time = 0.0

    @cached_property
    def name(self) -> str:
        """The stored name: the least normalised variant that exists, else the normalised name."""
        stored_names = (
            name for name in self._name_variants if catalogue.read_states(self._connection, name)
        )
        return next(stored_names, self.normalised_name)

    def read_header(self) -> Header:
        return self.read(cypher.HEADER)[0]

    def read(
        self, query: str, expected_header: Header | None = None, /, **parameters: Any
    ) -> tuple[Header, Any]:
        """Return the header and the result. Raise if the graph is not that of `expected_header`."""
        header, (nodes, edges, is_busy), result = self.read_unchecked(
            query, expected_header, **parameters
        )
        can_defer = (
            is_busy and query != cypher.HEADER and time.monotonic() < self._next_recount_time
        )
        if (nodes, edges) not in self._verified_mismatches and not can_defer:
            self.check_complete(header)
            self._verified_mismatches.add((nodes, edges))
        return header, result

    def read_unchecked(
        self, query: str, expected_header: Header | None = None, /, **parameters: Any
    ) -> tuple[Header, list[Any], Any]:
        # Another process may have finished the run.
        for state in dict.fromkeys([self.state, "ready"]):
            if rows := self._connection.read(query, name=self.name, state=state, **parameters):
                break
        else:
            raise self.build_missing_error()
        (properties, count_mismatch, result), self.state = rows[0], state
        header = catalogue.parse_header(properties)
        if expected_header and expected_header.graph != header.graph:
            raise catalogue.build_write_conflict_error(self.name)
        return header, count_mismatch, result

    def read_complete(
        self, query: str, header: Header, is_complete: Callable[[Any], bool], /, **parameters: Any
    ) -> Any:
        """Return the query's result, retrying until `is_complete` accepts it."""
        read = self.read_unchecked if query == cypher.RECOUNT else self.read
        retrying = build_retrying(_RETRY_SECONDS, tenacity.retry_if_not_result(is_complete))
        try:
            return retrying(lambda: read(query, header, **parameters)[-1])
        except tenacity.RetryError:
            raise catalogue.build_corruption_error(self.name) from None

    def read_in_batches(
        self, query: str, header: Header, count: int, step: int, /, dense: bool, **parameters: Any
    ) -> Iterator[Any]:
        """Yield the results for 0..count-1 in batches. A `dense` query has one result per index."""
        # Split a single batch between the sessions, unless it is small.
        step = min(step, max(step // 4, math.ceil(count / _SESSION_COUNT)))

        def read_batch(first: int) -> Any:
            size = min(step, count - first)
            is_complete = build_length_check(size) if dense else lambda _: True
            bounds = {"first": first, "stop": first + size}
            return self.read_complete(query, header, is_complete, **bounds, **parameters)

        for batch in map_in_threads(read_batch, range(0, count, step), _SESSION_COUNT):
            yield from batch

    def check_complete(self, header: Header) -> None:
        """Count the graph's nodes and edges, and raise if they do not match `header`."""
        start_time = time.monotonic()

        def is_complete(counts: list[list[int]]) -> bool:
            [[nodes, edges]] = counts or [[0, 0]]
            return nodes == header.nodes and edges >= header.arcs

        self.read_complete(cypher.RECOUNT, header, is_complete, first=0, stop=header.nodes)
        self._next_recount_time = start_time + (time.monotonic() - start_time) / _RECOUNT_FRACTION

    def build_missing_error(self) -> FileNotFoundError:
        if "loading" in catalogue.read_states(self._connection, self.name):
            return FileNotFoundError(
                f"the load of the graph {self.name!r} is unfinished: wait for it, or run it again"
            )
        return FileNotFoundError(
            f"Neo4j has no graph named {self.name!r}; see `rankgrowth neo4j list` for the names"
        )


def build_length_check(length: int) -> Callable[[Any], bool]:
    return lambda result: len(result) == length
