"""The protocol of a store during growth, including how it resolves ranks to nodes."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from rankgrowth.graphstore import validation
from rankgrowth.graphstore.base_graph import BaseGraph
from rankgrowth.graphstore.graph import Graph, extend_graph
from rankgrowth.graphstore.protocols import Nodes, Readable, Walkable
from rankgrowth.utils.array_types import Floats, Ints

type StoreOrder = Literal["age", "degree"] | Floats
type AttributeValue = bool | int | float | str | None
# For each node number, the attributes to set. None removes one.
type AttributeChanges = Mapping[int, Mapping[str, AttributeValue]]


class AddNodesResult(NamedTuple):
    """The targets of the new nodes, and the graph's maximum in-degree after each new node."""

    targets: Ints
    max_in_degrees: Ints


@runtime_checkable
class Growable(Protocol):
    """A graph that accepts new nodes with their edges. Each call is atomic.

    The nodes are ordered by descending ranking score; the node of rank R is at position R - 1.
    Nodes with equal scores form a tie class, which occupies a contiguous range of positions.

    - By age, a node's position is its number.
    - By scores, higher scores come first, and equal ones by node number.
    - By degree, higher in-degrees come first. A new node is appended last. A node that receives
      an edge is swapped with the first node of its class, and becomes the last of the class above.
      A new node's edges are applied in the order of its targets. The order is thus a function of
      `edges()`, and replaying the edges restores it.
    """

    @property
    def n_nodes(self) -> int:
        """The current number of nodes, which is also the number of the next node."""

    @property
    def n_edges(self) -> int:
        """The current number of edges."""

    @property
    def max_in_degree(self) -> int:
        """The maximum in-degree, in constant time. In an undirected graph, the maximum degree."""

    def begin(
        self, metadata: Mapping[str, Any], *, initial: Readable | None = None, replace: bool = False
    ) -> None:
        """Start a run from `create_initial_graph(metadata, initial)`, ranked by age.

        The run is finished at `metadata["n"]` nodes. Raises `FileExistsError` if the store already
        contains a graph, unless `replace` is true. This object then reads the new run. Other
        clients of the store read the old graph until the run is finished.
        """

    def find_run(self) -> None:
        """Switch to the unfinished run that will replace the stored graph, if there is one."""

    def reopen(self, metadata: Mapping[str, Any]) -> None:
        """Resume the growth of the stored graph, with new `metadata`. Call `rank_by` next."""

    def rank_by(self, prestige: StoreOrder) -> None:
        """Set the ranking: by age, by in-degree, or by scores indexed by node number.

        Scores may include future nodes. Nodes past the end of the array score minus infinity.
        Ranking by degree requires a directed graph.
        """

    def prestige(self, nodes: Nodes) -> Floats:
        """The ranking scores of `nodes`, higher first: minus the number, in-degree or score."""

    def add_nodes(
        self, counts: Ints, targets: Nodes, attributes: AttributeChanges | None = None
    ) -> AddNodesResult:
        """Add a node for each of `counts`, with edges to that many distinct `targets`.

        `attributes` may refer to new or existing nodes, and is applied even if `counts` is empty.
        """

    def add_nodes_by_rank(
        self,
        counts: Ints,
        ranks: Ints,
        tie_breakers: Floats,
        attributes: AttributeChanges | None = None,
    ) -> AddNodesResult:
        """Add a node for each of `counts`, with edges to that many ascending `ranks`.

        A node's ranks are resolved in order, by a partial shuffle of each tie class. Let rank `i`
        and `c` earlier ranks be in the class at positions `lo..hi-1`, and let `front = lo + c`. The
        target is the node at position `front + floor(tie_breakers[i] * (hi - front))`, which is
        then swapped with the node at `front`. By degree, that is the swap that the new edge causes.
        By scores, the swaps are undone before the next new node.
        """

    def add_node(self, targets: Nodes, attributes: AttributeChanges | None = None) -> None:
        """Call `add_nodes` for one node."""
        self.add_nodes(np.array([len(targets)]), targets, attributes)

    def add_by_rank(
        self, ranks: Ints, tie_breakers: Floats, attributes: AttributeChanges | None = None
    ) -> Ints:
        """Call `add_nodes_by_rank` for one node, and return its targets."""
        return self.add_nodes_by_rank(
            np.array([len(ranks)]), ranks, tie_breakers, attributes
        ).targets


class Store(BaseGraph, Growable, Walkable, Protocol):
    """All the operations that a model and its agents require of a store."""


@runtime_checkable
class RankQueryable(Protocol):
    """A database that answers queries on the order of `Growable`, so that samplers need no copy."""

    def get_tie_class(self, position: int) -> tuple[int, int]:
        """Return `(lo, hi)`: the tie class of the node at `position` is at `lo..hi-1`."""

    def get_node_at(self, position: int) -> int:
        """Return the node at `position`."""


def create_initial_graph(metadata: Mapping[str, Any], initial: Readable | None) -> Graph:
    """Return the starting graph of a run: `initial` with all its data, or else node 0 alone."""
    if initial is None:
        return Graph.from_validated(np.empty((0, 2), np.int32), 1, metadata=metadata)
    return extend_graph(initial, initial.edges(), initial.n_nodes, metadata=metadata)


def check_targets(counts: Ints, targets: Nodes, n_nodes: int) -> tuple[Ints, Ints]:
    """Validate and return the arguments of `add_nodes`, for a graph with `n_nodes` nodes."""
    numbers = validation.validate_node_numbers(targets)
    counts, sources = _expand_counts(counts, len(numbers), n_nodes)
    has_duplicates = len(np.unique(sources << 32 | numbers)) < len(numbers)
    if has_duplicates or (numbers >= sources).any():
        raise create_targets_error(numbers.tolist(), n_nodes)
    return counts, numbers


def check_ranks(
    counts: Ints, ranks: Ints, tie_breakers: Floats, n_nodes: int
) -> tuple[Ints, Ints, Floats]:
    """Validate and return the arguments of `add_nodes_by_rank`, for a graph of `n_nodes` nodes."""
    numbers = validation.validate_node_numbers(ranks)
    uniforms = np.asarray(tie_breakers, np.float64)
    counts, sources = _expand_counts(counts, len(numbers), n_nodes)
    if not (
        uniforms.shape == numbers.shape
        and ((numbers >= 1) & (numbers <= sources) & (uniforms >= 0) & (uniforms < 1)).all()
        and (np.diff(sources << 32 | numbers) > 0).all()
    ):
        raise create_ranks_error(ranks, tie_breakers, n_nodes)
    return counts, numbers, uniforms


def create_targets_error(targets: object, n_nodes: int) -> ValueError:
    return ValueError(
        f"the targets of node {n_nodes:,} must be distinct node numbers from 0 to "
        f"{n_nodes - 1:,}, got {targets!r}"
    )


def create_ranks_error(ranks: Ints, tie_breakers: Floats, n_nodes: int) -> ValueError:
    return ValueError(
        f"ranks must be strictly increasing from 1 to {n_nodes:,}, each with a tie-breaker in "
        f"[0, 1), got ranks={ranks} and tie_breakers={tie_breakers}"
    )


def _expand_counts(counts: Ints, edge_count: int, n_nodes: int) -> tuple[Ints, Ints]:
    """Return `counts` as a validated array, and the source node of each edge."""
    counts = validation.validate_node_numbers(counts)
    if counts.sum() != edge_count:
        raise ValueError(f"counts must sum to the edge count {edge_count:,}, got {counts.sum():,}")
    return counts, np.repeat(np.arange(n_nodes, n_nodes + len(counts)), counts)
