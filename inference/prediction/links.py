"""`predict_links`: each source's most probable next targets."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
lazy from matplotlib.axes import Axes

from rankgrowth.graphstore.protocols import is_directed
from rankgrowth.graphstore.sources import as_graph
from rankgrowth.growth.rules.logit import Logit
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.prediction.link_fitting import fit_link_rule, needs_fit
from rankgrowth.inference.prediction.link_search import TargetSearch
from rankgrowth.inference.rule_fit import RuleFit
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.memory_limits import check_memory
from rankgrowth.utils.progress import progress_bar
from rankgrowth.utils.seeds import Rng, resolve_seed
from rankgrowth.utils.validation import check_boolean, check_integer
lazy from rankgrowth.plots.figures import resolve_axes
lazy from rankgrowth.plots.links import draw_bars

_PLOTTED_ROWS = 20


class LinkPredictions(pd.DataFrame):
    """The table that `predict_links` returns."""

    _metadata = ["rule"]  # noqa: RUF012 (pandas' name for what it pickles)
    rule: Rule

    def plot(self, ax: Axes | None = None) -> Axes:  # type: ignore[override]
        """Plot the twenty most probable links on `ax`; by default, on a new figure."""
        top, ax = self.nlargest(_PLOTTED_ROWS, "probability"), resolve_axes(ax)
        names = [f"{s!s:.25} → {t!s:.25}" for s, t in zip(top.source, top.target, strict=True)]
        draw_bars(ax, names, top.probability, "probability of being the source's next target")
        return ax


@explain_keywords
def predict_links(
    graph: Any,
    sources: Any = None,
    k: int = 10,
    rule: Rule | RuleFit | str | None = None,
    repeats: bool = False,
    *,
    explain: bool = False,
    rng: Rng = None,
    progress: bool | None = None,
    **reading: Any,
) -> LinkPredictions:
    """Predict each source's most probable next targets.

    Parameters
    ----------
    graph : Graph, store, or anything that `read` takes
    sources : label or list of labels, optional
        By default all nodes, or the choosing side of a two-mode graph.
    k : int, default 10
        The number of targets for each source. Those with probability 0 are omitted.
    rule : Rule, RuleFit or str, optional
        By default, a logit is fitted to the graph's history. A `Logit` without coefficients, or a
        name that `infer` takes, is fitted too.
    repeats : bool, default False
        Whether a source's earlier targets are eligible.
    explain : bool, default False
        For a `Logit`: add a column for each term, with its contribution to the log weight.
    rng : int or Generator, optional
        The seed of the fit.
    progress : bool, optional
        Whether to show a progress bar; by default, at a terminal.
    **reading
        Passed to `read`.

    Returns
    -------
    DataFrame
        `source`, `target`, `rank` and `probability`, which equals that of `rule.probabilities`.
        Its attribute `rule` is the rule used, and ``plot(ax=None)`` draws the most probable links.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> g = rg.read([("ann", "bob"), ("bob", "cy"), ("dee", "cy")])
    >>> predict_links(g, "ann", rule=rg.Preferential())
      source target  rank  probability
    0    ann     cy     1         0.75
    1    ann    dee     2         0.25
    """
    k, seed, graph = check_integer("k", k, 1), resolve_seed(rng), as_graph(graph, **reading)
    repeats = check_boolean("repeats", repeats)
    is_target = graph.target_side if graph.is_two_mode else np.zeros(graph.n_nodes, bool)
    numbers = np.flatnonzero(~is_target) if sources is None else np.ravel(graph.node(sources))
    numbers, k = pd.unique(numbers), min(k, graph.n_nodes)
    used: Any = rule.rule if isinstance(rule, RuleFit) else rule
    if needs_fit(used):
        used = fit_link_rule(graph, used, repeats, seed, progress)
    if explain and type(used) is not Logit:
        raise ValueError(f"explain=True requires a Logit, got rule={used!r}")
    terms = [*used.terms] if explain else []
    check_memory(16 * len(numbers) * k * (4 + len(terms)), f"{k=} targets for each source")
    edges = graph.edges()[: 0 if repeats else None]
    if graph.is_two_mode or not is_directed(graph):
        edges = np.concatenate([edges, edges[:, ::-1]])
    linked = csr_array((np.ones(len(edges), bool), tuple(edges.T)), (graph.n_nodes,) * 2)
    targets, values = np.full((len(numbers), k), -1), np.empty((len(numbers), k, 1 + len(terms)))
    searches: dict[Any, TargetSearch] = {}
    with progress_bar(len(numbers), "sources", progress) as advance:
        for row, source in enumerate(numbers.tolist()):
            if (search := searches.get(is_target[source])) is None:
                search = searches[is_target[source]] = TargetSearch(used, graph, source)
            linked_nodes = linked.indices[linked.indptr[source] : linked.indptr[source + 1]]
            nodes, probabilities = search.find_targets(source, linked_nodes, k)
            targets[row, : len(nodes)], values[row, : len(nodes), 0] = nodes, probabilities
            for rank, node in enumerate(nodes if explain else ()):
                values[row, rank, 1:] = search.components[0].compute_contributions(node)
            advance(1)
    rows, ranks = np.nonzero(targets >= 0)
    table = LinkPredictions(
        {"source": graph.labels[numbers[rows]], "target": graph.labels[targets[rows, ranks]]}
        | {"rank": ranks + 1}
        | dict(zip(["probability", *terms], values[rows, ranks].T, strict=True))
    )
    table.rule = used
    return table
