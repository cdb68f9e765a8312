"""Seeded graphs with structures that bias a crawl."""

from functools import cache

import numpy as np

import rankgrowth as rg
from rankgrowth.experiments.accuracy import shuffle_giant_component


def create_simple_graph(sources, targets):
    """Return the largest component of these edges, without self-loops or duplicates."""
    low, high = np.minimum(sources, targets), np.maximum(sources, targets)
    n = int(high.max()) + 1
    keys = np.unique((low * n + high)[low != high])
    return shuffle_giant_component(rg.Graph(np.column_stack(np.divmod(keys, n)), n), rng=1)


def create_planted_partition(sizes, densities, mixing, tail_index):
    """Return communities with different mean degrees, and a fraction `mixing` of global edges."""
    rng, bounds = np.random.default_rng(1), np.cumsum([0, *sizes])
    community = np.repeat(np.arange(len(sizes)), sizes)
    weights = (1 + rng.pareto(tail_index, len(community))) * densities[community]
    cumulative = np.append(0, np.cumsum(weights))
    sources = np.repeat(np.arange(len(community)), rng.poisson(weights / 2))
    low, high = cumulative[bounds[community[sources]]], cumulative[bounds[community[sources] + 1]]
    is_external = rng.random(len(sources)) < mixing
    positions = rng.uniform(
        np.where(is_external, 0, low), np.where(is_external, cumulative[-1], high)
    )
    return create_simple_graph(sources, cumulative.searchsorted(positions) - 1)


@cache
def get_graph(graph_name):
    rng = np.random.default_rng(2)
    match graph_name:
        case "small communities":  # like a co-purchase network
            return create_planted_partition([40] * 600, np.full(600, 5), mixing=0.06, tail_index=3)
        case "uneven communities" | "remote communities":  # like a web graph
            sizes = np.minimum(30 * (1 + rng.pareto(1.2, 400)), 1500).astype(int)
            densities = 3 * np.minimum(1 + rng.pareto(1.5, 400), 15)
            return create_planted_partition(
                sizes, densities, 0.04 if "uneven" in graph_name else 0.01, tail_index=2.2
            )
        case "large communities":
            return create_planted_partition(
                [2_500] * 16, np.full(16, 10), mixing=0.02, tail_index=100
            )
        case "hubs":
            return shuffle_giant_component(rg.barabasi_albert(40_000, rng=1), rng=2)
        case "hubs with leaves":  # like an Internet topology
            return create_planted_partition([40_000], np.array([0.8]), mixing=0, tail_index=1.2)
        case "random":
            return create_simple_graph(*rng.integers(40_000, size=(2, 160_000)))
        case "bipartite":
            left_nodes = np.repeat(np.arange(30_000), np.minimum(1 + rng.zipf(2.2, 30_000), 100))
            right_weights = 1 + rng.pareto(1.5, 3_000)
            return create_simple_graph(
                left_nodes,
                30_000 + rng.choice(3_000, len(left_nodes), p=right_weights / right_weights.sum()),
            )
        case "lattice":
            nodes = np.arange(40_000).reshape(200, 200)
            return create_simple_graph(
                np.append(nodes[1:], nodes[:, 1:]), np.append(nodes[:-1], nodes[:, :-1])
            )
        case "tree":
            return shuffle_giant_component(rg.grow(3_000, m=1, rng=1), rng=2)
    raise KeyError(graph_name)
