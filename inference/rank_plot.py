"""The probability of receiving an edge, by the target's rank at the time of the edge."""

import numpy as np
lazy from matplotlib.axes import Axes

from rankgrowth.graphstore.graph import Graph
from rankgrowth.growth.rules.by_rank import ByRank
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.likelihood.history import History, concatenate_ranges
from rankgrowth.inference.likelihood.rank_replay import replay_tie_classes
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.utils.array_types import Floats, Ints
lazy from rankgrowth.plots.degrees import compute_bin_centres, compute_bin_edges
lazy from rankgrowth.plots.inference import draw_probability_by_rank

_MAX_CHOICES = 500_000


def _get_main_ranking(rule: Rule) -> ByRank:
    """Return the `ByRank` component with the largest weight, or else a ranking by degree."""
    rankings = [part for part in rule.parts if isinstance(part, ByRank)]
    return max(rankings, key=rule.parts.__getitem__, default=ByRank("degree"))


def draw_rank_comparison(axes: Axes, graph: Graph, twin: Graph, rule: Rule, seed: int) -> None:
    """Plot both graphs. The twin gives the fitted curve, since it too has ties and exclusions."""
    ranking, bin_edges = _get_main_ranking(rule), compute_bin_edges(1, graph.n_nodes)
    observed = _compute_probability_by_rank(History(graph), ranking, bin_edges, seed)
    fitted = _compute_probability_by_rank(History(twin), ranking, bin_edges, seed)
    plateau = 1 / ranking.h if ranking.h < 1 else None
    description = ranking.criterion.get_description()
    ranks = compute_bin_centres(bin_edges)
    draw_probability_by_rank(axes, ranks, observed, fitted, description, plateau)


def _compute_probability_by_rank(
    history: History, ranking: ByRank, bin_edges: Ints, seed: int
) -> Floats:
    """Return, for each bin, the choices of its ranks divided by the choices at which they existed.

    An edge to a tie class is distributed evenly over the class's ranks.
    """
    sample = EdgeSample(history, slice(None), _MAX_CHOICES, seed)
    targets = concatenate_ranges(sample.excluded_stops, sample.sizes)
    starts, stops = replay_tie_classes(sample, ranking.criterion)[targets].T
    weights, length = np.repeat(sample.weights, sample.sizes) / (stops - starts), bin_edges[-1]
    chosen = np.cumsum(np.bincount(starts, weights, length) - np.bincount(stops, weights, length))
    absent = np.cumsum(np.bincount(sample.candidate_counts, sample.weights * sample.sizes, length))
    counts = np.add.reduceat(chosen, bin_edges[:-1] - 1)
    exposures = np.add.reduceat(absent[-1] - absent, bin_edges[:-1] - 1)
    probabilities: Floats = np.where(counts > 1e-6, counts / np.maximum(exposures, 1e-6), np.nan)
    return probabilities
