"""Crawls of a corpus of networks, reduced to their diagnostics, uncorrected curves and truth."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from crawl_corpus import CRAWLERS, SYNTHETIC_NETWORKS, get_default_budget

import rankgrowth as rg
from rankgrowth.estimators.ranks.rank_curve import RankCurve
from rankgrowth.experiments.accuracy import compute_true_ranks, shuffle_giant_component

FIRST_SEED = 5_000
MAX_QUERIES = 7_000
SMALL_NETWORK_SIZE = 10_000
# The crawler, the budget as a multiple of the default, and the crawls of a real network.
# A synthetic network gets half as many crawls, and at least 4; a small one always gets 20.
SETTINGS = [
    ("blind", 1, 100),
    ("blind", 0.4, 12),
    ("blind", 4, 8),
    ("blind", 16, 4),
    ("size", 1, 30),
    ("private", 1, 30),
    ("cut", 1, 30),
    ("random_node", 1, 12),
    ("reweighted", 1, 10),
    ("metropolis", 1, 6),
]


class Record(NamedTuple):
    """One crawl. `true_ranks` are those of `values`."""

    network: str
    setting: str
    diagnostics: dict[str, float]
    curve: RankCurve
    values: np.ndarray
    true_ranks: np.ndarray
    true_size: int
    true_mean: float


def load_graph(network: str | Path, cache_directory: Path) -> rg.Graph:
    """Return the shuffled largest component of a file or a synthetic network."""
    path = cache_directory / "graphs" / f"{get_network_name(network)}.npy"
    if not path.exists():
        graph = rg.read(network if isinstance(network, Path) else SYNTHETIC_NETWORKS[network]())
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, shuffle_giant_component(graph, FIRST_SEED).edges())
    edges = np.load(path)
    return rg.Graph(edges, int(edges.max()) + 1)


def get_network_name(network: str | Path) -> str:
    return network.name.split(".")[0] if isinstance(network, Path) else network


def iter_records(graph: rg.Graph, name: str, is_real: bool) -> Iterator[Record]:
    """Crawl `graph` in every setting. Setting "of" ranks the mean degree of a node's neighbours."""
    degrees, edges, n = graph.degrees(), graph.edges(), graph.n_nodes
    degree_truth = (*compute_true_ranks(graph.degree_histogram()), n, degrees.mean())
    values = np.bincount(edges.ravel(), degrees[edges[:, ::-1]].ravel()) / degrees
    quantiles = np.quantile(values, 1 - np.geomspace(0.9, 0.001, 20), method="lower")
    value_truth = quantiles, 1 + (values > quantiles[:, None]).sum(axis=1), n, values.mean()
    for crawler, multiple, count in SETTINGS:
        if (queries := int(multiple * get_default_budget(graph))) > min(MAX_QUERIES, n):
            continue
        setting = crawler if multiple == 1 else f"{crawler} x{multiple}"
        n_crawls = count if is_real else 20 if n < SMALL_NETWORK_SIZE else max(count // 2, 4)
        for seed in range(FIRST_SEED, FIRST_SEED + n_crawls):
            result = CRAWLERS[crawler](graph, queries=queries, rng=seed)
            estimates = result._estimates
            diagnostics = estimates.sample.diagnostics
            yield Record(name, setting, diagnostics, estimates.curve, *degree_truth)
            if setting == "blind" and seed % 2:
                curve = estimates.compute_curve(values[result._keys])
                yield Record(name, "of", diagnostics, curve, *value_truth)


def load_records(network: str | Path, cache_directory: Path) -> list[Record]:
    """Return the records of `network`, from `cache_directory` if they are there."""
    name = get_network_name(network)
    path = cache_directory / "records" / f"{name}.pickle"
    if not path.exists():
        graph = load_graph(network, cache_directory)
        records = list(iter_records(graph, name, isinstance(network, Path)))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(records))
    return pickle.loads(path.read_bytes())
