"""The store protocols for reading, loading and crawling, and their constants.

Stores generate no random numbers. Tie-breakers and walk steps are passed as uniforms in [0, 1). The
protocols specify how these map to nodes, so that every store gives the same result.

Stores number their nodes 0..n-1, and users refer to nodes by label. Edges keep their direction.
Degrees, ranks, neighbours and walks are those of the simple undirected graph.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.attributes import Attributes, Times
from rankgrowth.graphstore.labels import NO_NODE as NO_NODE
from rankgrowth.utils.array_types import Floats, Ints

type Nodes = Ints | Sequence[int]
type WalkKind = Literal["simple", "metropolis", "non_backtracking"]

MAX_NODES = 2**31 - 1
SIDE_ATTRIBUTE = "bipartite"  # as in NetworkX


class Tally(NamedTuple):
    """Read statistics: the number of input rows, and of dropped self-loops and duplicate edges."""

    rows: int
    loops: int
    repeats: int


class ReadNotes(NamedTuple):
    """The parts of a table that `read` did not use. A column without a name is "column 3"."""

    unused_columns: tuple[str, ...] = ()
    time_candidates: tuple[str, ...] = ()  # several columns could be the time, so none was read
    skipped_rows: int = 0


class Events(NamedTuple):
    """Timed rows, including repeats and self-loops: (source, target) node numbers, and times."""

    endpoints: Ints
    times: Times


@runtime_checkable
class Readable(Protocol):
    """The nodes, edges, degrees, times and attributes of a graph."""

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""

    @property
    def n_edges(self) -> int:
        """The number of adjacent node pairs: a pair with edges in both directions counts once."""

    @property
    def n_arcs(self) -> int:
        """The number of rows of `edges()`: a pair with edges in both directions counts twice."""
        return len(self.edges())

    @property
    def metadata(self) -> Mapping[str, Any]:
        """The graph's provenance, as JSON values: for a grown graph, its parameters and seed."""

    @property
    def labels(self) -> NDArray[Any]:
        """Each node's name: all int64, or all `str` objects. By default, its number."""

    @property
    def scores(self) -> Floats | None:
        """Each node's fitness or other score, if the graph was ranked by one."""

    @property
    def attributes(self) -> Attributes:
        """The user's node attributes by name, each in the order of `labels`."""
        return {}

    @property
    def explicit_times(self) -> Times | None:
        """The edge times from the input. A copy keeps these, not the derived `times()`."""
        return None

    @property
    def explicit_births(self) -> Times | None:
        """The node arrival times from the input. A copy keeps these, not the derived `births()`."""
        return None

    @property
    def explicit_events(self) -> Events | None:
        """The input's timed rows, in input order. None if `explicit_times` has all of them."""
        return None

    @property
    def is_two_mode(self) -> bool:
        """Whether there are two node types, such as users and items, and each edge joins both."""
        return bool(self.metadata.get("two_mode"))

    @property
    def target_side(self) -> NDArray[np.bool_] | None:
        """By node number, True on the second side, which has the targets. None for one mode."""
        if not self.is_two_mode:
            return None
        return np.asarray(self.attributes[get_side_attribute(self)] == 1)

    def edges(self) -> Ints:
        """The distinct directed edges, as node numbers, in order of creation or first listing.

        Returns
        -------
        numpy.ndarray
            Read-only, with a row for each edge: the source, then the target.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.labels[g.edges()].tolist()
        [['bob', 'ann'], ['cy', 'ann']]
        """

    def degrees(self) -> Ints:
        """Each node's number of neighbours.

        Returns
        -------
        numpy.ndarray
            In the order of `labels`.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.degrees().tolist()
        [2, 1, 1]
        """

    def in_degrees(self) -> Ints:
        """Each node's number of incoming edges; in an undirected graph, its degree.

        Returns
        -------
        numpy.ndarray
            In the order of `labels`.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.in_degrees().tolist()
        [2, 0, 0]
        """

    def degree_histogram(self) -> Ints:
        """Count the nodes of each degree.

        Returns
        -------
        numpy.ndarray
            The counts for degree 0, 1, ... up to the largest.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.degree_histogram().tolist()
        [0, 2, 1]
        """

    def times(self) -> Times | None:
        """The time at which each edge first appeared.

        An edge without an explicit time inherits the explicit birth of its source. In a grown
        graph, the time is the number of the source node.

        Returns
        -------
        numpy.ndarray or None
            Numbers or datetime64, in the order of `edges()`, with NaN or NaT where missing.
            None if the graph has no times.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, times=[1999, 2004])
        >>> g.times().tolist()
        [1999, 2004]
        """

    def births(self) -> Times | None:
        """Each node's arrival time: its explicit birth, or else the time of its first edge.

        Returns
        -------
        numpy.ndarray or None
            As for `times`, in the order of `labels`.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, times=[1999, 2004])
        >>> g.births().tolist()
        [1999, 1999, 2004]
        """


@runtime_checkable
class InMemory(Readable, Protocol):
    """A graph whose arrays are in memory, so that reading all of them is cheap."""

    tally: Tally | None
    read_notes: ReadNotes

    @property
    def is_labelled(self) -> bool:
        """Whether the labels differ from the node numbers. Cheaper than reading `labels`."""


def is_directed(graph: Readable) -> bool:
    """False if the source declared the graph undirected. Its edges keep their input order."""
    return graph.metadata.get("directed") is not False


def get_side_attribute(graph: Readable) -> str:
    """The name of the attribute that is 1 on the second side of a two-mode graph.

    If `bipartite` contains other user data, `metadata["two_mode"]` is this name instead of True.
    """
    name = graph.metadata.get("two_mode")
    return name if isinstance(name, str) else SIDE_ATTRIBUTE


def count_sides(graph: Readable) -> tuple[int, int] | None:
    """Return the node counts of the first and the second side, or None for one mode."""
    sides = graph.target_side
    return None if sides is None else (int((~sides).sum()), int(sides.sum()))


def get_structure_metadata(graph: Readable) -> dict[str, Any]:
    """Return the metadata that a derived graph inherits: its directedness and its mode."""
    return {key: value for key, value in graph.metadata.items() if key in ("directed", "two_mode")}


@runtime_checkable
class Loadable(Protocol):
    """A store that loads a complete graph in one call."""

    def load(self, graph: Readable, *, replace: bool = False) -> None:
        """Store a copy of `graph`. Raises `FileExistsError` if one exists, unless `replace`."""


@runtime_checkable
class Crawlable(Protocol):
    """A graph that answers neighbour queries."""

    def get_neighbour_numbers(self, nodes: Nodes) -> list[Ints]:
        """Each node's neighbours, by number, in ascending order."""


@runtime_checkable
class Walkable(Crawlable, Protocol):
    """A graph that can take many steps of a random walk in one call."""

    def walk_from(
        self, start: int, uniforms: Floats, kind: WalkKind = "simple", previous: int = NO_NODE
    ) -> Ints:
        """Return the node reached after each step. Each step uses one uniform `u`.

        At a node with `d` neighbours, ascending, in double precision:

        - With `d = 0` the walk stays.
        - simple: go to neighbour `floor(u * d)`.
        - metropolis: with `x = u * d`, propose neighbour `floor(x)`, of degree `e`. Go there if
          `(x - floor(x)) * e < d`, and otherwise stay.
        - non_backtracking: with `i = floor(u * (d - 1))`, go to neighbour `i` if its number is
          less than the previous node's, and otherwise to neighbour `i + 1`. With `d = 1`, or with
          no previous node, take a simple step. `previous` is the node visited before `start`.
        """
