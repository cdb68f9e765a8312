"""Accuracy metrics of rank estimates, against the true ranks."""

from typing import NamedTuple

import numpy as np

from rankgrowth.estimators.estimation import estimate
from rankgrowth.estimators.result import Estimate
from rankgrowth.graphstore.components import label_components
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.protocols import Readable
from rankgrowth.utils.array_types import Ints
from rankgrowth.utils.seeds import Rng, resolve_seed


class Accuracy(NamedTuple):
    """Error metrics of one estimate, or their means, over the graph's distinct degrees."""

    error: float  # mean |estimated - true rank|, the paper's metric
    deviation: float  # the standard deviation of that error, as in the paper's Table 1
    log_error: float  # mean |log(estimated / true rank)|, which is sensitive to hubs
    coverage: float  # the fraction of true ranks inside their 95% intervals
    half_width: float  # the median half-width of those intervals, in log rank
    size_error: float  # |estimated / true size - 1|
    size_coverage: float  # whether the size's 95% interval covers the true size
    mean_coverage: float  # the same, for the mean degree
    bounded: float  # whether the intervals are finite


def compute_true_ranks(degree_histogram: Ints) -> tuple[Ints, Ints]:
    """Return the distinct degrees in `degree_histogram`, and the rank of each."""
    degrees = np.flatnonzero(degree_histogram)
    return degrees, 1 + degree_histogram.sum() - np.cumsum(degree_histogram)[degrees]


def measure_accuracy(estimated: Estimate, degree_histogram: Ints) -> Accuracy:
    """Compare `estimated` with the true `degree_histogram` of the crawled component."""
    degrees, true_ranks = compute_true_ranks(degree_histogram)
    ranks = estimated.rank(degrees)
    low, high = estimated.interval(degrees)
    size = degree_histogram.sum()
    mean = degrees @ degree_histogram[degrees] / size
    size_bounds, mean_bounds = estimated.size_interval(), estimated.mean_degree_interval()
    return Accuracy(
        error=float(np.abs(ranks - true_ranks).mean()),
        deviation=float(np.abs(ranks - true_ranks).std()),
        log_error=float(np.abs(np.log(ranks / true_ranks)).mean()),
        coverage=float(((low <= true_ranks) & (true_ranks <= high)).mean()),
        half_width=float(np.median(np.log(high / low)) / 2),
        size_error=float(abs(estimated.size / size - 1)),
        size_coverage=float(size_bounds[0] <= size <= size_bounds[1]),
        mean_coverage=float(mean_bounds[0] <= mean <= mean_bounds[1]),
        bounded=float(estimated.bounded),
    )


def measure_mean_accuracy(
    graph: Graph, method: str, seeds: range, fraction: float = 0.01
) -> Accuracy:
    """Return the mean accuracy of one crawl per seed, from random nodes of a connected `graph`."""
    histogram = graph.degree_histogram()
    accuracies = [
        measure_accuracy(estimate(graph, fraction=fraction, method=method, rng=seed), histogram)
        for seed in seeds
    ]
    return pool_accuracies(accuracies)


def pool_accuracies(accuracies: list[Accuracy]) -> Accuracy:
    """Average the metrics. `half_width` uses the median: it is infinite for unbounded intervals."""
    means = Accuracy(*np.mean(accuracies, axis=0).tolist())
    return means._replace(
        half_width=float(np.median([accuracy.half_width for accuracy in accuracies]))
    )


def shuffle_giant_component(graph: Readable, rng: Rng = None) -> Graph:
    """Return the largest component with random node ids, since sequential ids reveal node age."""
    components = label_components(graph)
    nodes = np.flatnonzero(components == np.bincount(components).argmax())
    new_ids = np.full(graph.n_nodes, -1, np.int32)
    new_ids[nodes] = np.random.default_rng(resolve_seed(rng)).permutation(len(nodes))
    edges = new_ids[graph.edges()]
    return Graph(edges[edges[:, 0] >= 0], len(nodes))
