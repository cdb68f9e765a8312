"""A slow reference likelihood: the rule's `probabilities` on the graph before each edge."""

import itertools
import math

import numpy as np

import rankgrowth as rg


def find_batches(graph):
    """Return {(time, source): targets} for the edges to existing nodes of a directed graph."""
    batches = {}
    for (source, target), time in zip(graph.edges().tolist(), graph.times().tolist(), strict=True):
        if time == time and target in graph.before(time).labels:
            batches.setdefault((time, source), []).append(target)
    return batches


def compute_next_probabilities(rule, past, source, earlier_targets):
    """Return each label's probability under a single rule, given the batch's `earlier_targets`.

    Return None if the total weight is 0.
    """
    labels = past.labels.tolist()
    if isinstance(rule, rg.Closure):  # the only rule that depends on those edges
        labels += [source] * (source not in labels)
        new_edges = [(labels.index(source), labels.index(target)) for target in earlier_targets]
        edges = np.array([*past.edges().tolist(), *new_edges], int).reshape(-1, 2)
        sides = {
            name: np.r_[side, 0][: len(labels)]
            for name, side in past.attributes.items()
            if past.is_two_mode
        }
        past = rg.Graph(edges, len(labels), labels=labels, attributes=sides, metadata=past.metadata)
    source_label = source if source in labels else None
    allowed = (rg.Uniform().probabilities(past, source_label) > 0) & ~np.isin(
        labels, earlier_targets
    )
    weights = rule.log_weights(past, None if source_label is None else labels.index(source))
    if not (weights[allowed] > -np.inf).any():
        return None
    probabilities = rule.probabilities(past, source_label) * allowed
    return dict(zip(labels, probabilities / probabilities.sum(), strict=True))


def compute_order_probability(rule, past, source, targets):
    product = 1
    for i, target in enumerate(targets):
        components = [
            (compute_next_probabilities(p, past, source, targets[:i]), s)
            for p, s in rule.parts.items()
        ]
        components = [
            (probabilities, weight) for probabilities, weight in components if probabilities
        ]
        components = components or [
            (compute_next_probabilities(rg.Uniform(), past, source, targets[:i]), 1)
        ]
        mixed = sum(weight * probabilities[target] for probabilities, weight in components)
        product *= mixed / sum(weight for _, weight in components)
    return product


def compute_batch_log_ratio(rule, graph, time, source, targets):
    """Return the log-likelihood ratio against uniform, marginalised over orders of `targets`."""
    past = graph.before(time)
    orders = map(list, itertools.permutations(targets))
    probability = np.mean(
        [compute_order_probability(rule, past, source, order) for order in orders]
    )
    uniform = compute_order_probability(rg.Uniform(), past, source, targets)
    return math.log(probability / uniform) if probability else -math.inf
