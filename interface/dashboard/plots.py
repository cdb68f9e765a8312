"""The three plots beside the network."""

import math
from typing import NamedTuple

import numpy as np

from rankgrowth.dashboard.charts import Series, render_chart
from rankgrowth.estimators.estimation import estimate
from rankgrowth.estimators.result import format_with_interval
from rankgrowth.experiments.accuracy import compute_true_ranks
from rankgrowth.graphstore.graph import Graph
from rankgrowth.inference.degree_distributions.fit import fit_exponent
from rankgrowth.plots.degrees import compute_log_histogram
from rankgrowth.utils.array_types import Ints

_CRAWL_FRACTION = 1 / 2
_MAX_QUERIES = 300
_N_PLOTTED_HUBS = 5
_N_CURVE_POINTS = 40


class Panel(NamedTuple):
    """A plain-text caption, an SVG figure and an HTML legend."""

    text: str
    svg: str = ""
    legend: str = ""


def render_degree_distribution(in_degrees: Ints, predicted: float | None) -> Panel:
    """Plot the log-binned in-degrees, with the fit and the predicted slope if they exist."""
    histogram = np.bincount(in_degrees)
    degrees, fractions = compute_log_histogram(histogram)
    series = [Series("nodes, in log bins", degrees, fractions, "blue", "points")]
    try:
        fit = fit_exponent(histogram=histogram)
    except ValueError:
        fit_text = "too few nodes to fit"
    else:
        tail = np.unique(np.rint(np.geomspace(fit.k_min, len(histogram) - 1, _N_CURVE_POINTS)))
        probabilities = (fit.survival(tail) - fit.survival(tail + 1)) * fit.n_tail / len(in_degrees)
        series.append(Series("fit", tail, probabilities, "orange"))
        fit_text = f"fitted {fit.gamma:.2f}"
    if predicted is None:
        prediction_text = "No predicted exponent"
    elif predicted == math.inf:
        prediction_text = "Predicted: no power law"
    else:
        prediction_text, first = f"Predicted exponent {predicted:.2f}", len(degrees) // 3
        slope_degrees = degrees[first:]
        heights = 6 * fractions[first] * (slope_degrees / slope_degrees[0]) ** -predicted
        series.append(Series("predicted slope", slope_degrees, heights, "foreground", "dashes"))
    chart = render_chart(series, "in-degree", "fraction of nodes", (fractions.min() / 3, 2))
    return Panel(f"{prediction_text}; {fit_text}.", *chart)


def render_hub_ranks(graph: Graph, in_degrees: Ints) -> Panel:
    """Plot the in-degree rank of the current largest hubs against the network's size."""
    hubs = np.argsort(-in_degrees, kind="stable")[:_N_PLOTTED_HUBS]
    sizes = np.unique(np.rint(np.geomspace(2, graph.n_nodes, _N_CURVE_POINTS)).astype(int))
    sources, targets = graph.edges().T
    running_degrees, start, ranks = np.zeros_like(in_degrees), 0, []
    for size, stop in zip(sizes, sources.searchsorted(sizes), strict=True):
        running_degrees[:size] += np.bincount(targets[start:stop], minlength=size)
        ranks.append(1 + (running_degrees[:size] > running_degrees[hubs, None]).sum(axis=1))
        start = stop
    colours = "blue", "orange", "green", "pink", "yellow"
    series = [
        Series(f"node {hub}", sizes[sizes > hub], history[sizes > hub], colour)
        for hub, history, colour in zip(hubs, np.transpose(ranks), colours, strict=True)
    ]
    max_rank = max(np.asarray(item.y).max() for item in series)
    chart = render_chart(series, "nodes so far", "rank", (1.3 * max(max_rank, 5), 0.8))
    return Panel("The five nodes of greatest in-degree now.", *chart)


def render_rank_estimates(graph: Graph, seed: int) -> Panel:
    """Plot the true degree ranks and their estimates from a crawl."""
    queries = min(math.ceil(_CRAWL_FRACTION * graph.n_nodes), _MAX_QUERIES)
    result = estimate(graph, queries=queries, rng=seed)
    degrees, true_ranks = compute_true_ranks(graph.degree_histogram())
    low, high = result.interval(degrees)
    band = np.r_[degrees, degrees[::-1]], np.r_[low, high[::-1]]
    series = [
        Series("95% interval", *band, "orange", "band"),
        Series("estimate", degrees, result.rank(degrees), "orange"),
        Series("true rank", degrees, true_ranks, "foreground", "points"),
    ]
    size = f"estimated size {format_with_interval(result.size, *result.size_interval())}"
    summary = size if result.bounded else "they cannot tell the network's size"
    chart = render_chart(series, "degree", "rank", (0.7, 3 * graph.n_nodes))
    return Panel(f"{result.queries:,} nodes crawled; {summary}.", *chart)
