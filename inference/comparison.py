"""`compare`: a table of statistics for several networks."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.neo4j.names import PREFIX
from rankgrowth.graphstore.protocols import Readable, is_directed
from rankgrowth.graphstore.sources import as_graph
from rankgrowth.inference import formatting, graph_statistics
from rankgrowth.inference.degree_distributions.fit import fit_exponent
from rankgrowth.inference.formatted_table import FormattedTable
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.keywords import explain_keywords
lazy from rankgrowth.plots.degrees import draw_cumulative
lazy from rankgrowth.plots.figures import resolve_axes
lazy from rankgrowth.plots.inference import escape_label


class Comparison(FormattedTable):
    """The table that `compare` returns, whose `plot` draws the graphs' degree distributions."""

    _metadata = ["_histograms", "_quantity"]  # noqa: RUF012 (pandas' name for what it pickles)
    _gain_columns = ()
    _histograms: dict[str, Ints]
    _quantity: str

    def plot(self, ax: Axes | None = None) -> Axes:  # type: ignore[override]
        """Plot the survival function of each graph's in-degrees, or degrees.

        Parameters
        ----------
        ax : Axes, optional
            The axes to add the plot to; by default, those of a new figure.

        Returns
        -------
        Axes
        """
        ax = resolve_axes(ax)
        for name, histogram in self._histograms.items():
            draw_cumulative(ax, histogram, quantity=self._quantity, label=escape_label(name))
        return ax


@explain_keywords
def compare(*graphs: Any, names: Sequence[str] | None = None, **reading: Any) -> Comparison:
    """Compare the statistics of networks, such as an observed network and its `twin`.

    Parameters
    ----------
    *graphs : Graph, store, or anything that `read` takes
    names : list of str, optional
        The column names. By default, a file's column has the file's name.
    **reading
        Passed to `read`. If source types are mixed, graphs, stores and Parquet files ignore them.

    Returns
    -------
    DataFrame
        A column for each graph and a row for each statistic, NaN where it is undefined. Its
        ``plot(ax=None)`` overlays the in-degree distributions. Clustering, transitivity and
        assortativity ignore direction. If any graph is undirected, degree replaces in-degree for
        every graph, in the table and the plot, and "max in-degree" is named "max degree".

        - nodes, edges, mean degree, max in-degree
        - tail exponent, tail k_min: of `fit_exponent` on the in-degrees
        - top 1% share: the fraction of the total in-degree in the top 1% of nodes
        - reciprocity: the fraction of directed edges whose reverse edge exists
        - clustering: the mean local coefficient, over nodes with two neighbours or more
        - transitivity: the fraction of two-edge paths that a third edge closes
        - assortativity: the correlation of the degrees of an edge's endpoints
        - rank against age: Spearman's correlation of in-degree with age

    Examples
    --------
    >>> import rankgrowth as rg
    >>> g = rg.grow(2000, rng=1)
    >>> table = rg.compare(g, rg.twin(g, rg.Uniform(), rng=2))
    >>> list(table), table.loc["edges"].tolist()
    (['graph', 'twin'], [5994.0, 5994.0])
    """
    if not graphs:
        raise ValueError("compare() requires at least one graph, got none")
    if names is not None and (isinstance(names, str) or len(names) != len(graphs)):
        raise ValueError(
            f"names must be a list of {len(graphs)} strings, one for each graph, got {names!r}"
        )
    loaded, titles = [], []
    for source in graphs:
        skip_options = _is_stored_graph(source) and not all(map(_is_stored_graph, graphs))
        loaded.append(as_graph(source, **({} if skip_options else reading)))
        titles.append(_get_default_name(source, loaded[-1]))
    quantity = "in-degree" if all(map(is_directed, loaded)) else "degree"
    columns, histograms = [], []
    while loaded:  # release each graph, and the arrays cached on it, once it is measured
        graph = loaded.pop(0)
        degrees = graph.in_degrees() if quantity == "in-degree" else graph.degrees()
        histograms.append(np.bincount(degrees))
        columns.append(_measure_graph(graph, degrees, quantity))
    titles = formatting.disambiguate_names(titles if names is None else list(map(str, names)))
    table = Comparison(dict(zip(titles, columns, strict=True)), dtype=np.float64)
    table._histograms = dict(zip(titles, histograms, strict=True))
    table._quantity = quantity
    return table


def _is_stored_graph(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return str(source).startswith(PREFIX) or Path(source).suffix == ".parquet"
    return isinstance(source, Readable)


def _get_default_name(source: Any, graph: Graph) -> str:
    if isinstance(source, str | os.PathLike):
        return Path(source).name
    return "twin" if graph.metadata.get("model") == "twin" else "graph"


def _measure_graph(graph: Graph, degrees: Ints, quantity: str) -> dict[str, float]:
    triangles = graph_statistics.count_triangles(graph)
    try:
        tail = fit_exponent(degrees)
    except ValueError:  # too few values to fit
        tail = None
    return {
        "nodes": graph.n_nodes,
        "edges": graph.n_edges,
        "mean degree": 2 * graph.n_edges / graph.n_nodes if graph.n_nodes else math.nan,
        f"max {quantity}": int(degrees.max(initial=0)),
        "tail exponent": math.nan if tail is None else tail.gamma,
        "tail k_min": math.nan if tail is None else tail.k_min,
        "top 1% share": graph_statistics.compute_top_fraction(degrees),
        "reciprocity": graph_statistics.compute_reciprocity(graph),
        "clustering": graph_statistics.compute_clustering(graph, triangles),
        "transitivity": graph_statistics.compute_transitivity(graph, triangles),
        "assortativity": graph_statistics.compute_assortativity(graph),
        "rank against age": graph_statistics.compute_age_correlation(graph, degrees),
    }
