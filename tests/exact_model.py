"""The model's probabilities by brute force, and a chi-square test against them."""

import itertools
import math
from collections import Counter, defaultdict
from functools import cache

import numpy as np
from scipy import integrate, stats


def compute_weight(rank, alpha, kernel):
    return rank**-alpha if kernel == "power" else math.exp(-alpha * rank)


@cache
def compute_view_probability(size, t, k, h, beta):
    """Return the probability of one particular view, given that views have at least k nodes."""

    def compute_conditional(h):
        return h**size * (1 - h) ** (t - size) / stats.binom.sf(k - 1, t, h)

    if beta is None or t == 1:
        return compute_conditional(h)
    total = integrate.quad(lambda h: h**-beta, 1 / t, 1)[0]
    return integrate.quad(lambda h: compute_conditional(h) * h**-beta, 1 / t, 1)[0] / total


def compute_rank_set_probabilities(size, k, alpha, kernel="power"):
    """Return the probability of each set of k local ranks, drawn without replacement."""
    weights = {rank: compute_weight(rank, alpha, kernel) for rank in range(1, size + 1)}
    probabilities = defaultdict(float)
    for draws in itertools.permutations(weights, k):
        probability = 1.0
        for i, rank in enumerate(draws):
            probability *= weights[rank] / sum(w for r, w in weights.items() if r not in draws[:i])
        probabilities[tuple(sorted(draws))] += probability
    return probabilities


@cache
def compute_target_probabilities(scores, m, alpha, kernel, h, beta):
    """Return the probability of each target set, summed over views, tie orders and draws."""
    t = len(scores)
    k = min(m, t)
    probabilities = defaultdict(float)
    for size in range(k, t + 1):
        for view in itertools.combinations(range(t), size):
            orders = [
                order
                for order in itertools.permutations(view)
                if all(scores[a] >= scores[b] for a, b in itertools.pairwise(order))
            ]
            p_order = compute_view_probability(size, t, k, h, beta) / len(orders)
            for ranks, p in compute_rank_set_probabilities(size, k, alpha, kernel).items():
                for order in orders:
                    probabilities[frozenset(order[rank - 1] for rank in ranks)] += p_order * p
    return {targets: p for targets, p in probabilities.items() if p > 0}


def compute_graph_probabilities(n, m, alpha, rank_by, kernel="power", h=1.0, beta=None):
    """Return the probability of each edge set. `rank_by` is "age", "degree" or a list of scores."""
    graphs = {frozenset(): 1.0}
    for t in range(1, n):
        extended = {}
        for edges, p in graphs.items():
            if rank_by == "age":
                scores = tuple(-node for node in range(t))
            elif rank_by == "degree":
                scores = tuple(sum(target == node for _, target in edges) for node in range(t))
            else:
                scores = tuple(rank_by[:t])
            for targets, p_step in compute_target_probabilities(
                scores, m, alpha, kernel, h, beta
            ).items():
                extended[edges | {(t, target) for target in targets}] = p * p_step
        graphs = extended
    return graphs


def get_edge_set(graph):
    return frozenset(map(tuple, graph.edges().tolist()))


def assert_counts_fit(observed, expected):
    """Chi-square, with neighbouring cells pooled until each expects 10."""
    observed, expected = np.asarray(observed, float), np.asarray(expected, float)
    assert math.isclose(observed.sum(), expected.sum(), rel_tol=1e-6)
    starts, pooled_count = [0], 0.0
    for cell, count in enumerate(expected):
        if pooled_count >= 10:
            starts.append(cell)
            pooled_count = 0.0
        pooled_count += count
    starts = starts if pooled_count >= 10 else starts[:-1]
    assert len(starts) > 1
    observed, expected = np.add.reduceat(observed, starts), np.add.reduceat(expected, starts)
    statistic = ((observed - expected) ** 2 / expected).sum()
    assert stats.chi2.sf(statistic, len(starts) - 1) > 1e-4


def assert_samples_fit(samples, probabilities):
    counts = Counter(samples)
    assert set(counts) <= set(probabilities)
    if len(probabilities) == 1:
        return
    outcomes = sorted(probabilities, key=probabilities.get)
    expected = [probabilities[outcome] * counts.total() for outcome in outcomes]
    assert_counts_fit([counts[outcome] for outcome in outcomes], expected)
