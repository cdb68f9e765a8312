"""Crawling a function or a database, whose answers use labels and may be inconsistent."""

import math
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import filterfalse, islice
from typing import Any

import numpy as np

from rankgrowth.estimators.sources.asymmetric_edges import find_asymmetric_edges
from rankgrowth.estimators.sources.callback_executor import CallbackExecutor
from rankgrowth.estimators.sources.crawl_log import CrawlLog
from rankgrowth.estimators.sources.query_cache import START, QueryCache
from rankgrowth.estimators.sources.responses import ValidatedAnswer
from rankgrowth.estimators.sources.verification import verify_source
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.validation import check_choice
lazy from rankgrowth.graphstore.neo4j.user_graph import Neo4jGraph

# Lists are validated after this many queries and at each doubling, so that errors appear early.
_FIRST_CHECK_QUERIES = 64
# Tolerance for floating-point sums of fractional costs, such as 1/3.
_COST_TOLERANCE = 1e-6


class FunctionSource:
    """A function as a `Source`. If `function` is None, only the logged answers are available."""

    def __init__(self, function: Callable[[Any], Any] | None, database: Any = None) -> None:
        self.function, self.database = function, database
        self.logs_answers = True
        self.has_query_cost = function is not None and database is None

    @property
    def n_nodes(self) -> int | None:
        return None if self.database is None else int(self.database.count_nodes())

    def verify_log(self, log: CrawlLog) -> None:
        if self.function is None:
            return
        identity = None
        if (graph := self.database) is not None and isinstance(graph, Neo4jGraph):
            # Not the server's address, which changes when a database is moved or restored.
            types = "|".join(sorted(set(graph._type.removeprefix(":").split("|"))))
            identity = f"({graph._label})-[{types}]-({graph._label}) by {graph._key}"
        if log.needs_verification:
            verify_source(log, self._create_executor(log), identity)
            log.needs_verification = False
        log.update_plan(source=identity or log.plan.source)

    def _create_executor(self, log: CrawlLog) -> CallbackExecutor:
        assert self.function
        return CallbackExecutor(self.function, log, is_database=self.database is not None)

    def iter_caches(
        self, log: CrawlLog, random_node: Callable[[], Hashable] | None, _rng: np.random.Generator
    ) -> Iterator[QueryCache]:
        executor = None
        if self.function:
            executor = self._create_executor(log)
            random_node = random_node and partial(executor.call_with_retries, random_node)
        elif not log.answers:
            raise ValueError(
                "the crawl has no saved answers and source is None; load it with its source"
            )
        random_labels = log.iter_random_labels(random_node) if log.plan.draws else None
        if not log.plan.starts:
            if random_labels:
                start = next(log.iter_random_labels(random_node))
            elif log.answers:
                start = next(iter(log.answers))
            elif self.database is not None:
                start = self.database.get_any_label()
            else:
                raise ValueError(
                    "start is required for a function without random_node; pass start=LABEL"
                )
            log.update_plan(starts=(start,))
        yield FunctionQueryCache(log, executor, random_labels)

    def get_labels(self, keys: list[Any]) -> list[Hashable]:
        return keys

    def get_values(self, name: str, keys: list[Any], log: CrawlLog) -> Any:
        if self.database is not None:
            return self.database.get_node_values(name, keys)
        node_values = [log.answers[label].values for label in keys]
        check_choice("value", name, ["degree", *sorted(set().union(*node_values))])
        return [values.get(name) for values in node_values]


class FunctionQueryCache(QueryCache):
    """A query cache that reads answers from a log, and fetches the others through an executor."""

    def __init__(
        self,
        log: CrawlLog,
        executor: CallbackExecutor | None,
        random_labels: Iterator[Hashable] | None,
    ) -> None:
        self._log, self._executor, self._random_labels = log, executor, random_labels
        self._labels: list[Hashable] = []
        self._id_by_label: dict[Hashable, int] = {}
        self._parents: list[int | None] = []
        self._unlisted: set[int] = set()  # start and sampled nodes that are in no list yet
        self._assign_ids(list(log.plan.starts))
        super().__init__(len(self._labels), log.plan.size, random_labels is not None)
        self._raw_lists: dict[int, Ints] = {}
        self._known_complete: set[int] = set()
        self._cost = self._max_cost = 0.0
        self._n_sampled = 0
        self._next_check = _FIRST_CHECK_QUERIES

    @property
    def n_seen(self) -> int:
        return len(self._labels)

    @property
    def requests(self) -> int:
        return math.ceil(self._cost - _COST_TOLERANCE)

    @property
    def used_budget(self) -> int:
        # An answer's cost is unknown until it arrives, so the end of the budget is reserved. The
        # reserve is capped, so that one expensive answer cannot block most of the budget.
        mean_cost = self._cost / max(len(self.adjacency), 1)
        reserve = min(self._max_cost, max(mean_cost, self.budget / 10))
        if self.log_exhausted or self._cost + reserve > self.budget + _COST_TOLERANCE:
            return max(self.budget, self.requests)
        return int(self._cost + _COST_TOLERANCE)

    def sample_nodes(self, count: int) -> list[int]:
        assert self._random_labels
        self._n_sampled += count
        if not self._executor and self._n_sampled > len(self._log.sampled_labels):
            self.log_exhausted = True
            return [START] * count
        return self._assign_ids(list(islice(self._random_labels, count)))

    def get_keys(self, nodes: list[int]) -> list[Any]:
        return [self._labels[node] for node in nodes]

    def replay_answers(self, count: int) -> None:
        for label in list(islice(self._log.answers, count)):
            self.query_nodes(self._assign_ids([label]))

    def _assign_ids(self, labels: list[Hashable], parent: int | None = None) -> list[int]:
        """Return each label's ID. New labels get consecutive IDs."""
        new_labels = dict.fromkeys(filterfalse(self._id_by_label.__contains__, labels))
        ids = range(len(self._labels), len(self._labels) + len(new_labels))
        self._id_by_label.update(zip(new_labels, ids, strict=True))
        self._labels += new_labels
        self._parents += [parent] * len(new_labels)
        if parent is None:
            self._unlisted.update(ids)
        return list(map(self._id_by_label.__getitem__, labels))

    def _fetch_nodes(self, nodes: list[int]) -> None:
        answers = self._log.answers
        for position, node in enumerate(nodes):
            if not self.remaining_budget:
                return
            if self._labels[node] not in answers:
                if not self._executor:
                    self.log_exhausted = True
                    return
                max_count = max(int(self.remaining_budget / (self._max_cost or 1)), 1)
                batch = nodes[
                    position : position + (1 if self._executor.is_sequential else max_count)
                ]
                self._executor.fetch_answers(
                    [label for label in self.get_keys(batch) if label not in answers]
                )
            self._add_answer(node, answers[self._labels[node]])
            if len(self.adjacency) == self._next_check:
                self._next_check *= 2
                self._find_asymmetric_edges()

    def _add_answer(self, node: int, answer: ValidatedAnswer) -> None:
        self._cost += answer.cost
        self._max_cost = max(self._max_cost, answer.cost)
        ids = self._assign_ids(answer.neighbours or [], parent=node)
        for other in self._unlisted.intersection(ids) if self._unlisted else ():
            self._unlisted.remove(other)
            self._parents[other] = node
            if other in self.adjacency and not len(self.adjacency[other]):  # not isolated after all
                self.adjacency[other] = np.array([node], np.int32)
                if other not in self.truncated:
                    self.missing.add(other)
        self._raw_lists[node] = neighbours = np.array(ids, np.int32)
        parent, degree = self._parents[node], answer.degree or 0
        if answer.neighbours is None or (parent is not None and not ids and not degree):
            self.missing.add(node)
        elif degree > len(ids):
            self.truncated[node] = degree
        elif answer.degree is not None:
            self._known_complete.add(node)
        if parent is not None and parent not in ids:
            self._validate_label_type(self._labels[parent], self._labels[node], answer)
            neighbours = np.append(neighbours, np.int32(parent))
            self.n_symmetrised_edges += node not in self.missing and node not in self.truncated
        self.adjacency[node] = neighbours
        self.seen_counts.append(max(self.seen_counts[-1], max([node, *ids]) + 1))

    def _validate_label_type(
        self, parent: Hashable, label: Hashable, answer: ValidatedAnswer
    ) -> None:
        for other in answer.neighbours or ():
            if type(other) is not type(parent) and str(other) == str(parent):
                raise ValueError(
                    f"{label!r} lists {other!r}, which differs in type from the label {parent!r}; "
                    "pass start with the type that the source uses"
                )

    def _find_asymmetric_edges(self) -> Ints:
        incomplete = [*self.missing, *self.truncated]
        return find_asymmetric_edges(
            self._raw_lists, incomplete, self._known_complete, self._labels.__getitem__
        )

    def validate_edges(self) -> None:
        if not self.adjacency:
            return
        edges = self._find_asymmetric_edges()
        if not self.exhausted:
            return
        if not self.can_sample and sum(len(ids) > 0 for ids in self._raw_lists.values()) < 2:
            start = self._labels[START]
            nodes = f"the nodes that {start!r} lists" if len(self.adjacency[START]) else repr(start)
            raise ValueError(
                f"the source returned no neighbours for {nodes}; if that is correct, pass "
                "another start; otherwise return each node's neighbours in both directions"
            )
        # Every node has been queried, so symmetrising the edges makes the degrees exact.
        for parent, node in edges.tolist():
            if parent not in self.adjacency[node]:
                self.adjacency[node] = np.append(self.adjacency[node], np.int32(parent))
                self.n_symmetrised_edges += 1
