"""Bulk growth: `grow` generates a complete network without agents."""

from collections import deque
from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.growable import StoreOrder
from rankgrowth.graphstore.neo4j.names import resolve_store
from rankgrowth.graphstore.protocols import Loadable
from rankgrowth.growth.engines.parameters import Parameters, RankKeywords, add_rank_keywords
from rankgrowth.growth.engines.score_schedule import ScoreSchedule
from rankgrowth.growth.engines.selection import Engine, select_engine
from rankgrowth.growth.engines.sequential import SequentialGrowth
from rankgrowth.growth.engines.threaded import ThreadedGrowth
from rankgrowth.growth.rules.criteria import PeriodicCriterion
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.memory_limits import check_memory
from rankgrowth.utils.progress import progress_bar
from rankgrowth.utils.seeds import Rng
from rankgrowth.utils.threads import get_thread_count
from rankgrowth.utils.validation import check_integer

_EDGE_BYTES = 8


@explain_keywords
@add_rank_keywords
def grow(
    n: int,
    m: Any = 3,
    alpha: float | None = None,
    *,
    rule: Rule | None = None,
    initial: Any = None,
    attributes: Any = None,
    rng: Rng = None,
    store: Loadable | str | None = None,
    force: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
    **ranking: Unpack[RankKeywords],
) -> Graph:
    """Grow a network, one node at a time, sampled exactly.

    By default each new node sorts the network by in-degree, and links to `m` nodes, drawn without
    replacement with weight ``rank ** -alpha``.

    Parameters
    ----------
    n : int
        The final number of nodes, including those of `initial`.
    m : int, array or distribution, default 3
        The out-degree of each new node, capped at the number of candidates. An array has a count
        for each node, or for each new node; an array as long as `initial` is sampled instead. A
        distribution is a dict from count to probability, or a discrete SciPy distribution. Their
        counts may be 0.
    alpha, gamma, kernel, h, beta, rank_by, fitness, refresh, window
        Shorthand for ``rule=ByRank(...)``; see `ByRank`.
    rule : Rule, optional
        How nodes select targets: `ByRank`, `Preferential`, `Logit`, a `Mixture` and so on.
    initial : Graph, or anything that `read` takes, optional
        The starting network, instead of a single node. Its labels, times and attributes are
        kept, and if it is undirected, so is the result. If it has two modes, new nodes join the
        choosing side and link to the target side.
    attributes : dict from str to sequence, or DataFrame, optional
        Node attributes, which the rule can read and the result keeps. Each has a value for each
        node, or for each node after `initial`, in order of arrival. None or NaN is a missing value.
    rng : int or numpy.random.Generator, optional
        The seed. It is recorded in the graph's `metadata`, also if it was generated.
    store : store or "neo4j:NAME", optional
        A store to which the graph is also written.
    force : bool, default False
        Replace a graph that the store already contains.
    threads : int, optional
        By default, one for each core. The result does not depend on it.
    progress : bool, optional
        Show a progress bar on long runs; by default, only at a terminal.

    Returns
    -------
    Graph
        Nodes are numbered in order of arrival, and each new edge points from the new node.

    References
    ----------
    S. Fortunato, A. Flammini and F. Menczer, "Scale-free network growth by ranking",
    Phys. Rev. Lett. 96, 218701 (2006).

    Examples
    --------
    >>> import rankgrowth as rg
    >>> g = grow(1000, m=3, gamma=2.5, rng=7)
    >>> g.n_edges
    2994
    >>> rule = rg.Mixture({rg.ByRank("recent", window=500): 0.6, rg.Closure(): 0.4})
    >>> grow(2000, m={1: 0.5, 4: 0.5}, rule=rule, initial=g, rng=7).n_nodes
    2000
    """
    parameters = Parameters.from_arguments(
        n, m, alpha, rule=rule, initial=initial, attributes=attributes, rng=rng, **ranking
    )
    target_store = resolve_store(store)
    if not (target_store is None or isinstance(target_store, Loadable)):
        raise ValueError(f'store must be a store or "neo4j:NAME", got {store!r}')
    graph = grow_graph(parameters, threads, progress)
    if target_store is not None:
        target_store.load(graph, replace=force)
    return graph


def grow_graph(
    parameters: Parameters, threads: int | None = None, progress: bool | None = None
) -> Graph:
    """Run `grow` with validated parameters."""
    growth = BulkGrowth(parameters, threads, keep_edges=True)
    deque(growth.iter_blocks(progress), maxlen=0)
    return parameters.build_graph(growth.edges, parameters.n, growth.scores)


class BulkGrowth:
    """One bulk run. Without `keep_edges`, it stores only the state that its rule needs."""

    def __init__(self, parameters: Parameters, threads: int | None, *, keep_edges: bool) -> None:
        params = self.parameters = parameters
        params.check_rule_attributes()
        self._threads = None if threads is None else check_integer("threads", threads, 1)
        self._keep_edges = keep_edges or any(part.reads_graph for part in params.rule.parts)
        self._engine, criterion = select_engine(params)
        n_edges = params.count_edges_before(params.n)
        n_kept = n_edges if self._keep_edges else 0
        node_bytes = criterion.node_bytes if criterion else 0
        description = f"a graph of {params.n:,} nodes and {n_edges:,} edges"
        check_memory(n_kept * _EDGE_BYTES + params.n * node_bytes, description)
        self._order: StoreOrder | ScoreSchedule = "age"
        if isinstance(criterion, PeriodicCriterion):
            self._order = ScoreSchedule(params, criterion)
        elif criterion:
            self._order = criterion.get_store_order(params)
        self.edges: Ints = np.empty((n_kept, 2), np.int32)
        self.scores = self._order if isinstance(self._order, np.ndarray) else None

    def iter_blocks(self, progress: bool | None = None) -> Iterator[Ints]:
        """Yield the graph's edges in order, in blocks."""
        params, edge_buffer = self.parameters, self.edges if self._keep_edges else None
        if params.initial is None and self._engine is Engine.STORE_RANKS:
            blocks = ThreadedGrowth(params, self._order, edge_buffer, self._threads).iter_blocks()
        else:
            threads = self._threads or get_thread_count()
            blocks = SequentialGrowth(params, edge_buffer).iter_blocks(threads)
        with progress_bar(params.count_edges_before(params.n), "edges", progress) as advance:
            for block in blocks:
                advance(len(block))
                yield block
