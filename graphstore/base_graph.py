"""The public methods that `Graph` and the stores share: times, exports and plots."""

from typing import Any, Protocol

import numpy as np
lazy import pandas
lazy from matplotlib.axes import Axes

from rankgrowth.graphstore import timestamps
from rankgrowth.graphstore.node_queries import NodeQueries
from rankgrowth.graphstore.protocols import Events, is_directed
from rankgrowth.graphstore.timestamps import Times
from rankgrowth.utils.array_types import Ints
lazy from rankgrowth.graphstore import exporters, summary
lazy from rankgrowth.plots.degrees import draw_cumulative
lazy from rankgrowth.plots.figures import resolve_axes


class CallableBool(int):
    """A truth value that returns itself when called, since NetworkX has `is_directed()`."""

    def __call__(self) -> bool:
        return bool(self)

    def __repr__(self) -> str:
        return repr(bool(self))


class BaseGraph(NodeQueries, Protocol):
    """The base class of graphs and stores. A subclass implements data access and subgraphs."""

    @property
    def is_directed(self) -> CallableBool:
        """False if the source declared the graph undirected. `is_directed()` gives the same."""
        return CallableBool(is_directed(self))

    def out_degrees(self) -> Ints:
        """Each node's number of outgoing edges; in an undirected graph, its degree.

        Returns
        -------
        numpy.ndarray
            In the order of `labels`.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.out_degrees().tolist()
        [0, 1, 1]
        """
        if not is_directed(self):
            return self.degrees()
        return np.bincount(self.edges()[:, 0], minlength=self.n_nodes)

    def times(self) -> Times | None:
        return timestamps.compute_edge_times(self)

    def births(self) -> Times | None:
        return timestamps.compute_births(self)

    def get_events(self) -> Events:
        """Return `events()` as arrays: int32 node numbers of shape (n, 2), and times."""
        return timestamps.compute_events(self)

    def events(self) -> pandas.DataFrame:
        """A table of every timed row, including repeats of an edge and self-loops.

        Returns
        -------
        pandas.DataFrame
            The labels of each event's `source` and `target`, and its `time`, sorted by time.
            Equal times keep their input order.

        Raises
        ------
        ValueError
            If the graph has no times.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.read([("ann", "bob", 2004), ("ann", "bob", 1999)], time=2)
        >>> g.events()["time"].tolist(), g.times().tolist()
        ([1999, 2004], [1999])
        """
        return exporters.build_edge_table(self, *self.get_events())

    def before(self, time: Any) -> BaseGraph:
        """The subgraph of the edges and nodes that are strictly earlier than `time`.

        Parameters
        ----------
        time : number, date or str
            Of the same type as `times()`, or a date if they are Unix times. Text is an ISO 8601
            date, such as "2020-01-31".

        Returns
        -------
        Graph
            The earlier edges and events, their endpoints, and the other nodes with earlier births,
            with their labels and attributes. Edges and other nodes without a time are omitted.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, times=[1999, 2004])
        >>> g.before(2004)
        <Graph: 2 nodes, 1 edges>
        """

    def subgraph(self, labels: Any) -> BaseGraph:
        """A copy of some nodes, with the edges and events among them.

        Parameters
        ----------
        labels : iterable of labels
            A label that the graph does not have raises `ValueError`.

        Returns
        -------
        Graph
            Its nodes keep their order, labels, births and attributes.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.subgraph(["ann", "cy"])
        <Graph: 2 nodes, 1 edges>
        """

    def nodes(self) -> pandas.DataFrame:
        """A table of the nodes.

        Returns
        -------
        pandas.DataFrame
            By label: `birth`, `degree`, `in_degree`, `rank`, any `score`, and the attributes. An
            attribute with one of those names gets a trailing underscore.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.nodes()["rank"].to_dict()
        {'ann': 1, 'bob': 2, 'cy': 2}
        """
        return exporters.build_node_table(self)

    def to_networkx(self, *, directed: bool | None = None) -> Any:
        """Copy the graph to NetworkX.

        Parameters
        ----------
        directed : bool, optional
            By default true, unless the graph's source declared it undirected.

        Returns
        -------
        networkx.DiGraph or networkx.Graph
            The labels are the nodes. They have their attributes, and any `score` and `birth`;
            edges have any `time`.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> list(g.to_networkx().edges)
        [('bob', 'ann'), ('cy', 'ann')]
        """
        return exporters.to_networkx(self, directed)

    def to_igraph(self, *, directed: bool | None = None) -> Any:
        """Copy the graph to igraph.

        Parameters
        ----------
        directed : bool, optional
            By default true, unless the graph's source declared it undirected.

        Returns
        -------
        igraph.Graph
            With the same node numbers, the labels as `name`, and other attributes as for
            `to_networkx`.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.to_igraph().vs["name"]
        ['ann', 'bob', 'cy']
        """
        return exporters.to_igraph(self, directed)

    def to_scipy(self, *, directed: bool | None = None) -> Any:
        """The adjacency matrix.

        Parameters
        ----------
        directed : bool, optional
            By default true, unless the graph's source declared it undirected.

        Returns
        -------
        scipy.sparse.csr_array
            A 1 at (source, target) for each edge, by node number; symmetric if undirected.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, labels=["ann", "bob", "cy"])
        >>> g.to_scipy().toarray().tolist()
        [[0, 0, 0], [1, 0, 0], [1, 0, 0]]
        """
        return exporters.to_scipy(self, directed)

    def to_pandas(self) -> Any:
        """A table of the edges. `nodes` returns the table of the nodes.

        Returns
        -------
        pandas.DataFrame
            The labels of each edge's `source` and `target`, its `time` if the graph has explicit
            times, and `source_NAME` and `target_NAME` for each attribute.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> g = rg.Graph([(1, 0), (2, 0)], 3, times=[1999, 2004])
        >>> g.to_pandas().loc[1].to_dict()
        {'source': 2, 'target': 0, 'time': 2004}
        """
        return exporters.to_pandas(self)

    def plot(self, ax: Axes | None = None, *, label: str = "nodes") -> Axes:
        """Plot the fraction of nodes with at least each degree, on logarithmic axes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on, which are not cleared. By default, those of a new figure.
        label : str
            The entry in the legend.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> ax = rg.grow(1000, alpha=0.5, rng=7).plot(label="0.5")
        >>> ax = rg.grow(1000, alpha=1.0, rng=7).plot(ax, label="1.0")
        """
        axes = resolve_axes(ax)
        draw_cumulative(axes, self.degree_histogram(), label=label)
        return axes

    def _repr_html_(self) -> str:
        return summary.render_html(self)


def format_edge_counts(graph: BaseGraph) -> str:
    """Format the edge count, and the counts of directed edges and events if they differ."""
    counts = {"edges": graph.n_edges}
    if graph.n_arcs != counts["edges"]:
        counts["directed edges"] = graph.n_arcs
    if graph.explicit_events is not None:
        counts["events"] = timestamps.count_events(graph)
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
