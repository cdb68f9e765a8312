"""Label lookups, and queries for the degrees, ranks and neighbours of individual nodes."""

from collections.abc import Hashable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.labels import NO_NODE, LabelIndex, create_label_error
from rankgrowth.graphstore.protocols import MAX_NODES, Crawlable, Nodes, Readable, is_directed
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.validation import check_integer


class NodeQueries(Readable, Crawlable, Protocol):
    """Queries by label, implemented on top of `Readable` and `Crawlable`."""

    # A store overrides the next six if it can answer without reading every node.

    def find_labels(self, labels: NDArray[Any] | list[Any]) -> Ints:
        """Return the number of the node with each label, compared as text, or -1."""
        return LabelIndex(self.labels).find(labels)

    def get_labels(self, nodes: Nodes) -> NDArray[Any]:
        """Return the labels of the node numbers `nodes`."""
        return self.labels[np.asarray(nodes, np.int64)]

    def get_degrees(self, nodes: Nodes) -> Ints:
        """Return the degrees of the node numbers `nodes`."""
        return self.degrees()[np.asarray(nodes, np.int64)]

    def get_in_degrees(self, nodes: Nodes) -> Ints:
        """Return the in-degrees of the node numbers `nodes`."""
        return self.in_degrees()[np.asarray(nodes, np.int64)]

    def has_direction(self, source: int, target: int) -> bool:
        """Given two adjacent node numbers, whether an edge points from `source` to `target`."""
        return bool((self.edges() == (source, target)).all(axis=1).any())

    def get_top_numbers(self, k: int) -> Ints:
        """Return the result of `top(k)` as node numbers."""
        return np.argsort(-self.degrees(), kind="stable")[:k]

    def __len__(self) -> int:
        return self.n_nodes

    def __bool__(self) -> bool:
        return True  # otherwise an empty store is false, and testing a Neo4j store runs a query

    def __contains__(self, label: object) -> bool:
        return bool(self.find_labels([label])[0] != NO_NODE)

    def has_edge(self, source: Hashable, target: Hashable) -> bool:
        """Whether an edge points from `source` to `target`, or joins them if undirected.

        Parameters
        ----------
        source, target : label
            A label that the graph does not have gives False.

        Returns
        -------
        bool

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.has_edge("bob", "ann"), g.has_edge("ann", "bob")
        (True, False)
        """
        first, second = self.find_labels([source, target]).tolist()
        if NO_NODE in (first, second) or second not in self.get_neighbour_numbers([first])[0]:
            return False
        return not is_directed(self) or self.has_direction(first, second)

    def label(self, node: int) -> Hashable:
        """One node's label, without the cost of `labels`.

        Parameters
        ----------
        node : int
            A node number, as in `edges()`.

        Returns
        -------
        int or str
            The label.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.label(2)
        'cy'
        """
        number = check_integer("a node number", node, 0, self.n_nodes - 1)
        label: Hashable = self.get_labels([number]).item()
        return label

    def node(self, label: Any) -> Any:
        """A node's number: its index in `labels`, `degrees()` and other per-node arrays.

        Parameters
        ----------
        label : label or list of labels
            Labels are compared as text, so 7 and "7" are the same node.

        Returns
        -------
        int or numpy.ndarray
            An array for a list.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.node("cy")
        2
        """
        numbers, is_scalar = self._resolve_labels(label)
        return int(numbers[0]) if is_scalar else numbers

    def degree(self, label: Any) -> Any:
        """A node's number of neighbours.

        Parameters
        ----------
        label : label or list of labels
            Labels are compared as text, so 7 and "7" are the same node.

        Returns
        -------
        int or numpy.ndarray
            An array for a list.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.degree("ann"), g.degree(["bob", "cy"]).tolist()
        (2, [1, 1])
        """
        numbers, is_scalar = self._resolve_labels(label)
        degrees = self.get_degrees(numbers)
        return int(degrees[0]) if is_scalar else degrees

    def in_degree(self, label: Any) -> Any:
        """A node's number of incoming edges; in an undirected graph, its degree.

        Parameters
        ----------
        label : label or list of labels

        Returns
        -------
        int or numpy.ndarray
            An array for a list.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.in_degree("ann"), g.in_degree("bob")
        (2, 0)
        """
        numbers, is_scalar = self._resolve_labels(label)
        degrees = self.get_in_degrees(numbers)
        return int(degrees[0]) if is_scalar else degrees

    def rank(self, label: Any) -> Any:
        """A node's rank: 1 + the number of nodes with a greater degree.

        Parameters
        ----------
        label : label or list of labels
            Labels are compared as text, so 7 and "7" are the same node.

        Returns
        -------
        int or numpy.ndarray
            An array for a list.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.rank(g.top(3)).tolist()
        [1, 2, 2]
        """
        degrees = self.degree(label)
        ranks = compute_ranks_by_degree(self.degree_histogram())[degrees]
        return int(ranks) if isinstance(degrees, int) else ranks

    def top(self, k: int) -> NDArray[Any]:
        """The nodes of greatest degree.

        Parameters
        ----------
        k : int
            The maximum number of nodes.

        Returns
        -------
        numpy.ndarray
            Their labels, by descending degree. Equal degrees are in the order of `labels`.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.top(2).tolist()
        ['ann', 'bob']
        """
        return self.get_labels(self.get_top_numbers(min(check_integer("k", k, 0), MAX_NODES)))

    def neighbours(self, label: Any) -> Any:
        """The nodes adjacent to a node, by an edge in either direction.

        Parameters
        ----------
        label : label or list of labels
            Labels are compared as text, so 7 and "7" are the same node.

        Returns
        -------
        numpy.ndarray or list of numpy.ndarray
            Labels, in the order of `labels`; for a list, an array for each node.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.neighbours("ann").tolist()
        ['bob', 'cy']
        """
        numbers, is_scalar = self._resolve_labels(label)
        lists = self._to_label_lists(self.get_neighbour_numbers(numbers))
        return lists[0] if is_scalar else lists

    def neighbors(self, label: Any) -> Any:
        """The same as `neighbours`. Unlike in NetworkX, it includes a node's predecessors."""
        return self.neighbours(label)

    def _to_label_lists(self, lists: list[Ints]) -> list[NDArray[Any]]:
        if not lists:
            return []
        stops = np.cumsum([len(numbers) for numbers in lists])
        return np.split(self.get_labels(np.concatenate(lists)), stops[:-1])

    def _resolve_labels(self, label: Any) -> tuple[Ints, bool]:
        """Return the node numbers of a label or a list of labels, and whether it was one label."""
        is_scalar = isinstance(label, str | bytes) or not np.iterable(label)
        if isinstance(label, tuple):  # NetworkX's grid graphs have tuples as labels
            is_scalar = self.find_labels([label])[0] != NO_NODE
        is_1d_array = isinstance(label, np.ndarray) and label.ndim == 1
        labels = [label] if is_scalar else label if is_1d_array else list(label)
        numbers = self.find_labels(labels)
        if len(numbers) and numbers.min() == NO_NODE:
            raise create_label_error(labels[numbers.argmin()])
        return numbers, is_scalar


def compute_ranks_by_degree(histogram: Ints) -> Ints:
    """Return the rank of each degree, given the degree histogram."""
    ranks: Ints = 1 + histogram.sum() - np.cumsum(histogram)
    return ranks
