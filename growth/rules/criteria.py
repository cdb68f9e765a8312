"""The ranking criteria of `ByRank`. Each is one class, and equal criteria give the same order."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.growable import StoreOrder
from rankgrowth.graphstore.labels import NO_NODE
from rankgrowth.graphstore.protocols import is_directed
from rankgrowth.growth.indexes.bitset_index import LatestIndex, create_score_index
from rankgrowth.growth.indexes.bucket_index import RecentIndex, create_degree_index
from rankgrowth.growth.indexes.rank_index import RankIndex
from rankgrowth.growth.indexes.registry import IndexRegistry
from rankgrowth.growth.rules import ranking_scores
from rankgrowth.growth.rules.pagerank import compute_pagerank
from rankgrowth.growth.rules.user_scores import UserScores
from rankgrowth.utils.array_types import Floats, Ints

type ScoreFunction = Callable[[Graph], Any]

_PARETO_INDEX = 2


class RunParameters(Protocol):
    """The parameters that a criterion needs to score a run's nodes in advance."""

    @property
    def n(self) -> int: ...

    @property
    def initial(self) -> Graph | None: ...

    @property
    def labels(self) -> NDArray[Any]: ...

    def draw_fitness_uniforms(self) -> Floats: ...


class Criterion(ABC):
    """A score for each node, higher first.

    Attributes
    ----------
    name
        The value of `rank_by`, or of `ByRank.ranking`.
    edge_update
        How a replay updates the scores: each edge adds to a "count", or sets a "time".
    store_priority
        A store maintains one order: that of the criterion with the highest priority above 0.
    node_bytes
        The memory that bulk growth needs for each node.
    is_persistent
        Whether high ranks persist, so that in-degrees follow a power law.
    """

    name: ClassVar[str]
    edge_update: ClassVar[Literal["count", "time"] | None] = None
    store_priority: ClassVar[int] = 0
    node_bytes: ClassVar[int] = 48
    is_persistent: ClassVar[bool] = True
    depends_on_time_order: ClassVar[bool] = False

    @abstractmethod
    def compute_scores(self, graph: Graph) -> NDArray[Any]:
        """Return the score of each node of a finished graph."""

    def compute_current_scores(self, graph: Graph) -> NDArray[Any]:
        """Return the scores of a graph that agents are still growing."""
        return self.compute_scores(graph)

    def plan_scores(self, run: RunParameters) -> Floats:
        """Return the scores of all `run.n` nodes, for a criterion under which they never change."""
        raise NotImplementedError

    def compute_twin_scores(self, graph: Graph, nodes: Ints, run: RunParameters) -> NDArray[Any]:
        """Return the scores of `nodes` in a twin of `graph`, where they do not depend on edges."""
        return self.compute_scores(graph)[nodes]

    def create_index(self, registry: IndexRegistry) -> RankIndex:
        return registry.get_index(create_score_index, self)

    def get_store_order(self, run: RunParameters) -> StoreOrder:
        return self.plan_scores(run)

    def matches_store(self, initial: Graph) -> bool:
        """Return whether a store's order is this one, in a run that starts from `initial`."""
        return True

    def get_description(self) -> str:
        """Complete the phrase "ranking by"."""
        return self.name

    def get_order_description(self) -> str:
        """Complete the phrase "the source sorts the nodes"."""
        return ""


@dataclass(frozen=True)
class Degree(Criterion):
    name, edge_update, store_priority, node_bytes = "degree", "count", 4, 12

    def compute_scores(self, graph: Graph) -> Ints:
        return ranking_scores.count_degrees(graph)

    def create_index(self, registry: IndexRegistry) -> RankIndex:
        return registry.get_index(create_degree_index)

    def get_store_order(self, run: RunParameters) -> StoreOrder:
        return "degree"

    def matches_store(self, initial: Graph) -> bool:
        return is_directed(initial)

    def get_order_description(self) -> str:
        return ", highest degree first"


@dataclass(frozen=True)
class Recent(Criterion):
    name, edge_update, is_persistent, depends_on_time_order = "recent", "count", False, True
    window: int

    def compute_scores(self, graph: Graph) -> Ints:
        return ranking_scores.count_recent_edges(graph, self.window)

    def create_index(self, registry: IndexRegistry) -> RankIndex:
        return registry.get_index(RecentIndex, self.window)

    def get_description(self) -> str:
        return "recent edges received"

    def get_order_description(self) -> str:
        return f" by edges received among the network's last {self.window:,}"


@dataclass(frozen=True)
class Latest(Criterion):
    name, edge_update, is_persistent, depends_on_time_order = "latest", "time", False, True

    def compute_scores(self, graph: Graph) -> Ints:
        return ranking_scores.get_last_edge_time_indices(graph)

    def create_index(self, registry: IndexRegistry) -> RankIndex:
        return registry.get_index(LatestIndex)

    def get_description(self) -> str:
        return "latest activity"

    def get_order_description(self) -> str:
        return ", starting with the node that last sent or received an edge"


@dataclass(frozen=True)
class Age(Criterion):
    name, store_priority, node_bytes, depends_on_time_order = "age", 3, 0, True
    oldest: int | str | None

    def compute_scores(self, graph: Graph) -> Ints:
        scores = -ranking_scores.get_arrival_time_indices(graph)
        if self.oldest is not None:
            nodes = graph.find_labels([self.oldest])
            scores[nodes[nodes != NO_NODE]] = 1
        return scores

    def plan_scores(self, run: RunParameters) -> Floats:
        initial = self.compute_scores(run.initial or SINGLE_NODE)
        return np.concatenate(
            [initial, initial.min() - np.arange(len(initial), run.n)], dtype=float
        )

    def get_store_order(self, run: RunParameters) -> StoreOrder:
        return "age"

    def matches_store(self, initial: Graph) -> bool:
        """Return whether the order of arrival is that of the node numbers, as a store assumes."""
        return all(
            x is None for x in (initial.explicit_times, initial.explicit_births, self.oldest)
        )

    def get_order_description(self) -> str:
        return ", oldest first"


@dataclass(frozen=True)
class Youth(Criterion):
    name, is_persistent, depends_on_time_order = "youth", False, True

    def compute_scores(self, graph: Graph) -> Ints:
        return ranking_scores.get_arrival_time_indices(graph)

    def plan_scores(self, run: RunParameters) -> Floats:
        initial = self.compute_scores(run.initial or SINGLE_NODE)
        return np.concatenate(
            [initial, initial.max() + np.arange(len(initial), run.n)], dtype=float
        )

    def get_order_description(self) -> str:
        return ", newest first"


@dataclass(frozen=True)
class Fitness(Criterion):
    name, store_priority = "fitness", 6
    fitness: str

    def compute_scores(self, graph: Graph) -> Floats:
        if (scores := graph.scores) is None:
            raise ValueError("rank_by='fitness' requires node scores, but the graph has none")
        return scores

    def plan_scores(self, run: RunParameters) -> Floats:
        """Draw the scores. Initial nodes keep theirs, if those have the same distribution."""
        scores, initial = run.draw_fitness_uniforms(), run.initial
        if self.fitness == "exponential":
            scores = -np.log1p(-scores)
        if self.fitness == "pareto":
            scores = (1 - scores) ** (-1 / _PARETO_INDEX)
        if (
            initial
            and initial.metadata.get("fitness") == self.fitness
            and initial.scores is not None
        ):
            scores[: initial.n_nodes] = initial.scores
        return scores

    def compute_twin_scores(self, graph: Graph, nodes: Ints, run: RunParameters) -> Floats:
        return self.plan_scores(run)[: len(nodes)] if graph.scores is None else graph.scores[nodes]


@dataclass(frozen=True)
class Scores(Criterion):
    name, store_priority = "scores", 5
    rank_by: UserScores

    def compute_scores(self, graph: Graph) -> Floats:
        return self.rank_by.get_aligned(graph.labels, allow_extra=True)

    def plan_scores(self, run: RunParameters) -> Floats:
        return self.rank_by.get_aligned(run.labels)

    def get_description(self) -> str:
        return "your scores"


@dataclass(frozen=True)
class PeriodicCriterion(Criterion):
    """Scores that are computed from the whole graph, each time that it has grown by `refresh`."""

    depends_on_edges: ClassVar[bool] = True
    refresh: float


@dataclass(frozen=True)
class PageRank(PeriodicCriterion):
    name, store_priority = "pagerank", 2

    def compute_scores(self, graph: Graph) -> Floats:
        return compute_pagerank(graph)

    def get_description(self) -> str:
        return "PageRank"


@dataclass(frozen=True)
class Function(PeriodicCriterion):
    name, store_priority = "function", 1
    rank_by: ScoreFunction

    def compute_scores(self, graph: Graph) -> Floats:
        scores = UserScores(self.rank_by(graph), "the rank_by function must return")
        return scores.get_aligned(graph.labels)

    def get_description(self) -> str:
        return "your function"


@dataclass(frozen=True)
class Attribute(PeriodicCriterion):
    name, depends_on_edges = "attribute", False
    attribute: str

    def compute_scores(self, graph: Graph) -> Floats:
        return ranking_scores.rank_attribute(graph, self.attribute)

    def compute_current_scores(self, graph: Graph) -> Floats:
        """Return the scores, which are all equal until an agent sets the attribute."""
        is_set = self.attribute in graph.attributes
        return self.compute_scores(graph) if is_set else np.zeros(graph.n_nodes)

    def get_description(self) -> str:
        return f'the attribute "{self.attribute}"'


SINGLE_NODE = Graph.from_validated(np.empty((0, 2), np.int32), 1)
# The criteria that `rank_by` can name.
NAMED_CRITERIA: dict[str, type[Criterion]] = {
    cls.name: cls for cls in (Age, Degree, Fitness, PageRank, Youth, Recent, Latest)
}
