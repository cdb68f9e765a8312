"""The Barabási-Albert model, on which the degree-rank paper tests its estimators."""

import numpy as np

from rankgrowth import __version__
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.protocols import MAX_NODES
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.intrinsics import prefetch
from rankgrowth.utils.jit import compiled
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.memory_limits import check_memory
from rankgrowth.utils.progress import progress_bar
from rankgrowth.utils.seeds import Rng, resolve_seed
from rankgrowth.utils.validation import check_integer

_BLOCK_EDGES = 1 << 16
_LOOKAHEAD = 64


@explain_keywords
def barabasi_albert(n: int, m: int = 10, *, rng: Rng = None, progress: bool | None = None) -> Graph:
    """Grow a Barabási-Albert network, as Saxena and others (2015) do.

    It starts from `m` isolated nodes, and node `m` links to them all. Each later node draws `m`
    distinct targets, one after another, in proportion to their degree.

    Parameters
    ----------
    n : int
        The number of nodes; more than `m`.
    m : int, default 10
        The number of edges of each new node.
    rng : int or numpy.random.Generator, optional
        The seed. It is recorded in the graph's `metadata`, also if it was generated.
    progress : bool, optional
        Show a progress bar on long runs; by default, only at a terminal.

    Returns
    -------
    Graph
        With ``m * (n - m)`` edges. For other powers and offsets, use `Preferential`.

    References
    ----------
    A.-L. Barabási and R. Albert, "Emergence of scaling in random networks", Science 286, 509
    (1999).

    Examples
    --------
    >>> barabasi_albert(1000, m=10, rng=7).n_edges
    9900
    """
    m = check_integer("m", m, 1, MAX_NODES - 1)
    n = check_integer("n", n, m + 1, MAX_NODES)
    seed, n_edges = resolve_seed(rng), m * (n - m)
    check_memory(8 * n_edges, f"a graph of {n:,} nodes and {n_edges:,} edges")
    generator = np.random.default_rng(seed)
    edges = np.empty((n_edges, 2), np.int32)
    edges[:m, 0], edges[:m, 1] = m, np.arange(m)
    last_sources = np.zeros(max(4096, 32 << m.bit_length()), np.int32)
    block_size = max(1, _BLOCK_EDGES // m) * m
    with progress_bar(n_edges - m, "edges", progress) as advance:
        for row in range(m, n_edges, block_size):
            uniforms = generator.random(min(block_size, n_edges - row))
            _attach_nodes(edges.reshape(-1), row, m, uniforms, last_sources, generator)
            advance(len(uniforms))
    metadata = {"model": "barabasi_albert", "n": n, "m": m, "seed": seed, "rankgrowth": __version__}
    return Graph.from_validated(edges, n, metadata=metadata)


@compiled
def _attach_nodes(
    endpoints: Ints,
    row: int,
    m: int,
    uniforms: Floats,
    last_sources: Ints,
    generator: np.random.Generator,
) -> None:
    """Add edges from `row` on. A uniform endpoint of an earlier edge is a node drawn by degree.

    `last_sources` has the last source for each target's hash, and avoids most duplicate checks.
    """
    source, lookahead, mask = m + row // m, (_LOOKAHEAD // m + 1) * m, len(last_sources) - 1
    for offset in range(0, len(uniforms), m):
        n_endpoints = 2 * (row + offset)
        for edge in range(m):
            if offset + lookahead < len(uniforms):
                uniform = uniforms[offset + edge + lookahead]
                prefetch(endpoints, int(uniform * (n_endpoints + 2 * lookahead)))
            target = endpoints[np.uint64(uniforms[offset + edge] * n_endpoints)]
            n_checked = 0
            while n_checked < edge and last_sources[np.uint32(target & mask)] == source:
                if endpoints[n_endpoints + 2 * n_checked + 1] == target:
                    target, n_checked = endpoints[int(generator.random() * n_endpoints)], 0
                else:
                    n_checked += 1
            last_sources[np.uint32(target & mask)] = source
            endpoints[n_endpoints + 2 * edge] = source
            endpoints[n_endpoints + 2 * edge + 1] = target
        source += 1
