"""Random walks on a graph or a store."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.adjacency import WALK_KINDS
from rankgrowth.graphstore.labels import create_label_error
from rankgrowth.graphstore.protocols import NO_NODE, WalkKind
from rankgrowth.graphstore.read_write import as_store
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.seeds import Rng, resolve_seed
from rankgrowth.utils.validation import check_choice, check_integer

# Small enough for the uniforms to fit in the CPU cache, and for Ctrl-C to be handled promptly.
_CHUNK_STEPS = 1 << 15


@explain_keywords
def walk(
    graph: Any, steps: int, *, start: Hashable = None, kind: WalkKind = "simple", rng: Rng = None
) -> NDArray[Any]:
    """Take a random walk on the simple undirected graph.

    Parameters
    ----------
    graph : Graph, store, or anything that `read` accepts
        A store runs the walk itself, and is not loaded into memory.
    steps : int
        The number of steps. The walk stays at an isolated node.
    start : label, optional
        By default, the first of `graph.labels`.
    kind : {"simple", "non_backtracking", "metropolis"}
        The first two visit nodes in proportion to their degree, and the last visits them uniformly.
    rng : int or numpy.random.Generator, optional
        The seed. It gives the same walk on every store.

    Returns
    -------
    numpy.ndarray
        The `steps + 1` labels of the nodes visited, `start` first.

    References
    ----------
    C.-H. Lee, X. Xu and D. Y. Eun, "Beyond random walk and Metropolis-Hastings samplers",
    SIGMETRICS (2012).

    Examples
    --------
    >>> import rankgrowth as rg
    >>> pair = rg.Graph([(0, 1)], 2, labels=["ann", "bob"])
    >>> rg.walk(pair, 2, start="bob").tolist()
    ['bob', 'ann', 'bob']
    """
    check_choice("kind", kind, WALK_KINDS)
    path = np.empty(check_integer("steps", steps, 0) + 1, np.int64)
    generator = np.random.default_rng(resolve_seed(rng))
    store = as_store(graph)
    if not isinstance(start, Hashable):
        raise ValueError(f"start must be one label, got {start!r}")
    if store.n_nodes == 0:
        raise ValueError("cannot take a walk: graph has no nodes")
    path[0] = 0 if start is None else store.find_labels([start])[0]
    if path[0] == NO_NODE:
        raise ValueError(f"start: {create_label_error(start)}")
    for offset in range(0, len(path) - 1, _CHUNK_STEPS):
        chunk = path[offset + 1 : offset + 1 + _CHUNK_STEPS]
        previous = int(path[offset - 1]) if offset else NO_NODE
        chunk[:] = store.walk_from(int(path[offset]), generator.random(len(chunk)), kind, previous)
    labels: NDArray[Any] = store.get_labels(path)
    return labels
