"""The storage schema of a graph in Neo4j.

    (:RankGraph {name, state, finished, graph, version, metadata, nodes, edges, ...})   the header
    (:RankNode {id, degree, in_degree, birth, fitness, label, ...})-[:LINKS_TO {time}]->(:RankNode)

Every node has `graph`, a random number for each load. A replacement is therefore built beside the
old graph, and takes its name in one transaction. A header's `state` is "loading", "replacing" (a
run that takes the name when it finishes) or "ready". A header that awaits deletion has no state.

These auxiliary structures make the cost of each operation independent of the graph's size:

    RankNode.neighbours                         the first page of its neighbours, ascending
    (:RankNeighbours {node, page, neighbours})  the further pages
    (:RankArcs {page, ends})                    the edges' endpoints, in order of creation
    RankNode.place                              its sort key in the ranking of a growing graph
    (:RankClass {in_degree, start})             by degree: the first position of each tie class
    (:RankTally {level, page, bounds})          by scores: a prefix-sum tree of tie class sizes

A graph with timed repeats or self-loops also has `(:RankEvents {page, ends, times})`: every timed
row, in input order. A date in `times` is an integer, in the unit of the header's `event_type`.

Predictions are no part of the graph. Each `(:RankTable {table, kind, state, horizon})` has a
`(:RankPrediction {table, node, ...})` for each of its nodes, and `table` is a random number.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

VERSION = 2  # a graph without RankEvents is written as version 1

NEIGHBOURS_PER_PAGE = 64
EDGES_PER_PAGE = 256
COUNT_TREE_FANOUT = 32
CLASS_STRIDE = 2**31  # by scores, `place` is tie class * CLASS_STRIDE + index in the class

# Each label's key within one graph.
KEYS = {
    "RankNode": ("id",),
    "RankNeighbours": ("node", "page"),
    "RankArcs": ("page",),
    "RankEvents": ("page",),
    "RankClass": ("in_degree",),
    "RankTally": ("level", "page"),
    "RankTable": ("table",),
    "RankPrediction": ("table", "node"),
}
_INDEXED = [*KEYS.items(), *(("RankNode", (key,)) for key in ("degree", "place", "label"))]

# The statement that creates each index, keyed by its label and properties.
INDEXES = {
    ("RankGraph", "name", "state"): """CREATE CONSTRAINT rankgrowth_name IF NOT EXISTS
        FOR (g:RankGraph) REQUIRE (g.name, g.state) IS UNIQUE""",
    ("RankGraph", "graph"): """CREATE CONSTRAINT rankgrowth_graph IF NOT EXISTS
        FOR (g:RankGraph) REQUIRE g.graph IS UNIQUE""",
} | {
    (label, "graph", *key): f"""CREATE INDEX rankgrowth_{label}_{key[0]} IF NOT EXISTS
        FOR (n:{label}) ON (n.graph, n.{", n.".join(key)})"""
    for label, key in _INDEXED
}

NODE_PROPERTIES = (
    "graph", "id", "degree", "in_degree", "birth", "neighbours", "label", "fitness", "place",
)  # fmt: skip


class Header(NamedTuple):
    """The properties of a RankGraph node, except `name`, `state` and `writer`."""

    graph: int
    version: int
    metadata: str  # JSON
    nodes: int
    edges: int
    arcs: int
    max_in_degree: int
    labels: Literal["numbers", "integers", "text"]
    scored: bool
    grown: bool  # each node's birth is its number
    ranking: Literal["age", "degree", "scores", "changing"]
    # A header may lack these.
    timed: bool = False  # the graph was loaded with times or births
    attributes: Sequence[str] = ()  # the property names of the stored attributes
    planned: int = 0  # the node count at which the run finishes
    finished: bool = True
    events: int | None = None  # the number of rows in RankEvents
    event_type: str | None = None  # the NumPy dtype of their times

    def get_managed_properties(self) -> list[str]:
        """Return the node properties that the store manages. Any other is an attribute."""
        unused = {
            "label": self.labels == "numbers",
            "fitness": not self.scored and self.ranking != "changing",
            "place": self.ranking == "age",
        }
        return [name for name in NODE_PROPERTIES if not unused.get(name)]


def get_planned_node_count(metadata: Mapping[str, Any]) -> int:
    """Return the node count at which the graph's run finishes, or 0 if it was not grown."""
    planned = metadata.get("n")
    return planned if isinstance(planned, int) else 0
