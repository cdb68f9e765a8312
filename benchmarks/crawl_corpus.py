"""Synthetic networks and simulated sources, for calibrating and measuring rank estimates."""

import random
from collections.abc import Callable
from functools import partial
from itertools import combinations

import igraph
import networkit
import networkx
import numpy as np

import rankgrowth as rg

SEED = 1
MIN_QUERIES = 200

type Crawler = Callable[..., rg.Estimate]


def create_simple_graph(sources: np.ndarray, targets: np.ndarray) -> rg.Graph:
    low, high = np.minimum(sources, targets), np.maximum(sources, targets)
    n = int(high.max()) + 1
    return rg.Graph(np.column_stack(np.divmod(np.unique((low * n + high)[low != high]), n)), n)


def generate_lfr(n: int, mixing: float, seed: int = SEED) -> rg.Graph:
    networkit.setNumberOfThreads(1)
    networkit.setSeed(seed, False)
    generator = networkit.generators.LFRGenerator(n)
    generator.generatePowerlawDegreeSequence(15, 300, -2.5)
    generator.generatePowerlawCommunitySizeSequence(30, 600, -1.5)
    generator.setMu(mixing)
    return rg.Graph(np.array(list(generator.generate().iterEdges())), n)


def sample_members(
    rng: np.random.Generator, weights: np.ndarray, bounds: np.ndarray, communities: np.ndarray,
    mixing: float,
) -> np.ndarray:  # fmt: skip
    """Sample a node by weight in each of `communities`, or with probability `mixing` anywhere."""
    cumulative = np.append(0, np.cumsum(weights))
    is_local = rng.random(len(communities)) >= mixing
    low = cumulative[bounds[communities]] * is_local
    high = np.where(is_local, cumulative[bounds[communities + 1]], cumulative[-1])
    return cumulative.searchsorted(rng.uniform(low, high)) - 1


def generate_communities(
    count: int, size: int, degree: float, mixing: float, tail_index: float, uneven: bool = False
) -> rg.Graph:
    """Generate a degree-corrected block model. If `uneven`, sizes and densities are Pareto."""
    rng = np.random.default_rng(SEED)
    sizes = (size * np.minimum(1 + uneven * rng.pareto(1.2, count), 60)).astype(int)
    densities = degree * np.minimum(1 + uneven * rng.pareto(1.5, count), 15)
    community, bounds = np.repeat(np.arange(count), sizes), np.cumsum([0, *sizes])
    weights = (1 + rng.pareto(tail_index, len(community))) * densities[community]
    sources = np.repeat(np.arange(len(community)), rng.poisson(weights / 2))
    targets = sample_members(rng, weights, bounds, community[sources], mixing)
    return create_simple_graph(sources, targets)


def generate_cliques(
    n: int, n_cliques: int, mean_size: float, n_communities: int, mixing: float
) -> rg.Graph:
    """Generate overlapping cliques, like the casts of films, with lognormal sizes and activity."""
    rng = np.random.default_rng(SEED)
    sizes = 2 + (mean_size * rng.lognormal(-0.6, 0.8, n_cliques)).astype(int)
    communities = np.repeat(rng.integers(n_communities, size=n_cliques), sizes)
    bounds = np.linspace(0, n, n_communities + 1).astype(int)
    members = sample_members(rng, rng.lognormal(0, 1.3, n), bounds, communities, mixing)
    cliques = np.split(members, np.cumsum(sizes)[:-1])
    edges = [edge for clique in cliques for edge in combinations(clique.tolist(), 2)]
    return create_simple_graph(*np.transpose(edges))


def generate_web(n_sites: int, min_size: int, external_rate: float) -> rg.Graph:
    """Generate sites that are preferential trees, some with a menu that every page links to."""
    rng, edges = np.random.default_rng(SEED), []
    sizes = (min_size * np.minimum(1 + rng.pareto(1.0, n_sites), 150)).astype(int)
    homes = np.cumsum(sizes) - sizes
    for home, size in zip(homes, sizes, strict=True):
        pages = np.arange(1, size)
        parents = (pages * rng.random(size - 1) ** rng.uniform(1, 8)).astype(int)
        edges.append(home + np.array([pages, parents]))
        if rng.random() < 0.3:
            menu = np.arange(min(int(rng.lognormal(1.5, 1)) + 1, size // 3))
            linking = pages[pages < rng.uniform(0.1, 1) * size]
            edges.append(home + np.reshape(np.meshgrid(linking, menu), (2, -1)))
    # The first site is a portal, which links to every other.
    edges.append(np.array([rng.integers(sizes[0], size=n_sites), homes]))
    sources = rng.integers(sizes.sum(), size=int(external_rate * sizes.sum()))
    popularity = 1 + rng.pareto(1.0, n_sites)
    targets = rng.choice(homes, len(sources), p=popularity / popularity.sum())
    return create_simple_graph(*np.hstack([*edges, [sources, targets]]))


def generate_periphery(core: rg.Graph, n_sites: int, min_size: int, clique_rate: float) -> rg.Graph:
    """Attach sites to `core` by one edge each. A site is a tree, and may contain a clique."""
    rng, edges, home = np.random.default_rng(SEED), [core.edges().T], core.n_nodes
    for size in (min_size * np.minimum(1 + rng.pareto(1.0, n_sites), 400)).astype(int):
        pages = np.arange(1, size)
        parents = (pages * rng.random(size - 1) ** rng.uniform(1, 8)).astype(int)
        edges += [home + np.array([pages, parents]), [[home], [rng.integers(home)]]]
        if rng.random() < clique_rate:
            clique_size = min(int(size * rng.uniform(0.1, 0.6)), int(rng.uniform(50, 250)))
            edges.append(home + np.array(np.triu_indices(clique_size, 1)))
        home += size
    return create_simple_graph(*np.hstack(edges))


def generate_igraph(generator: Callable[..., igraph.Graph], *args: object, **options: object):
    random.seed(SEED)
    return generator(*args, **options)


def generate_small_world(side: int, rewiring: float) -> igraph.Graph:
    return generate_igraph(igraph.Graph.Watts_Strogatz, 2, side, 1, rewiring)


SYNTHETIC_NETWORKS: dict[str, Callable[[], object]] = {
    "small communities": partial(generate_communities, 1_000, 40, 5, 0.08, 3),
    "large communities": partial(generate_communities, 20, 2_000, 10, 0.02, 20),
    "uneven communities": partial(generate_communities, 400, 30, 3, 0.05, 2.2, uneven=True),
    "remote communities": partial(generate_communities, 500, 25, 3, 0.01, 2, uneven=True),
    "LFR 0.3": partial(generate_lfr, 40_000, 0.3),
    "LFR 0.1": partial(generate_lfr, 40_000, 0.1),
    "small cliques": partial(generate_cliques, 80_000, 30_000, 2.5, 400, 0.15),
    "large cliques": partial(generate_cliques, 80_000, 6_000, 12, 1, 0),
    "cliques in communities": partial(generate_cliques, 80_000, 8_000, 9, 30, 0.03),
    "hubs with leaves": partial(generate_communities, 1, 60_000, 0.8, 0, 1.2),
    "local hubs with leaves": partial(generate_communities, 150, 120, 0.6, 0.1, 1.3, uneven=True),
    "web of small sites": partial(generate_web, 1_200, 20, 0.05),
    "web of large sites": partial(generate_web, 250, 150, 0.01),
    "web with a periphery": lambda: generate_periphery(generate_web(600, 8, 0.4), 1_500, 8, 0.2),
    "hubs with a periphery": lambda: generate_periphery(
        generate_communities(150, 40, 0.8, 0.1, 1.3, uneven=True), 2_000, 5, 0.1
    ),
    "dense core with a periphery": lambda: generate_periphery(
        generate_communities(1, 15_000, 3, 0, 1.1), 150, 3, 0.1
    ),
    "periphery without a core": lambda: generate_periphery(generate_web(5, 50, 0.4), 150, 25, 0.7),
    "Barabási-Albert": partial(rg.barabasi_albert, 60_000, rng=SEED),
    "Holme-Kim": partial(networkx.powerlaw_cluster_graph, 40_000, 3, 0.7, SEED),
    "random": partial(generate_igraph, igraph.Graph.Erdos_Renyi, 40_000, m=160_000),
    "bipartite": partial(generate_igraph, igraph.Graph.Random_Bipartite, 36_000, 4_000, m=100_000),
    "tree": partial(rg.grow, 30_000, m=1, rng=SEED),
    "lattice": partial(generate_small_world, 200, 0),
    "rewired lattice": partial(generate_small_world, 200, 0.03),
    # A crawl queries a large fraction of these.
    "1,200 nodes, grown": partial(rg.grow, 1_200, rng=SEED),
    "4,000 nodes, grown": partial(rg.grow, 4_000, rng=SEED),
    "1,200 nodes in communities": partial(generate_communities, 30, 40, 5, 0.08, 3),
    "5,000 nodes in communities": partial(generate_communities, 50, 30, 3, 0.05, 2.2, uneven=True),
    "2,000 nodes, hubs with leaves": partial(generate_communities, 1, 2_600, 0.8, 0, 1.2),
    "5,000 nodes in cliques": partial(generate_cliques, 10_000, 4_000, 2.5, 50, 0.15),
}


def get_default_budget(graph: rg.Graph) -> int:
    """Return 1% of the nodes, and at least `MIN_QUERIES`."""
    return max(graph.n_nodes // 100, MIN_QUERIES)


def crawl_with_size(graph: rg.Graph, **options: object) -> rg.Estimate:
    return rg.estimate(graph, size=graph.n_nodes, **options)


def crawl_api(
    graph: rg.Graph, queries: int, rng: int, private_fraction: float = 0,
    max_length: int | None = None,
) -> rg.Estimate:  # fmt: skip
    """Simulate an API with random private nodes, and lists truncated to their lowest labels."""
    generator = np.random.default_rng([rng, 1])
    is_private = generator.random(graph.n_nodes) < private_fraction

    def fetch(nodes: list[int]) -> list[object]:
        return [
            rg.Unavailable()
            if is_private[node]
            else rg.Answer(neighbours[:max_length].tolist(), degree=len(neighbours))
            for node, neighbours in zip(
                nodes, graph.get_neighbour_numbers(np.array(nodes)), strict=True
            )
        ]

    # A start node with only private neighbours raises an error, so select another.
    starts = (int(start) for start in generator.permutation(np.flatnonzero(~is_private)))
    start = next(
        start
        for start in starts
        if not is_private[graph.get_neighbour_numbers(np.array([start]))[0][:max_length]].all()
    )
    return rg.estimate(fetch, start=start, queries=queries, batch=True, rng=rng)


# Each takes a graph, `queries` and `rng`.
CRAWLERS: dict[str, Crawler] = {
    "blind": rg.estimate,
    "size": crawl_with_size,
    "private": partial(crawl_api, private_fraction=0.1),
    "cut": partial(crawl_api, max_length=100),
    "random_node": partial(rg.estimate, random_node=True),
    "reweighted": partial(rg.estimate, method="reweighted"),
    "metropolis": partial(rg.estimate, method="metropolis"),
}
