"""The likelihood of one class of rule: by its `log_weights`, unless a faster one is registered."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.special import gammaln

from rankgrowth.growth.rules.rule import Rule, get_node_attributes
from rankgrowth.inference.likelihood.orders import Orders
from rankgrowth.inference.likelihood.plackett_luce import compute_unordered_log_probabilities
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.inference.likelihood.weights import PairWeights, StaticWeights
from rankgrowth.inference.past_graphs import PastGraphs
from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.threads import get_thread_count


class ComponentLikelihood:
    """Scores the rules of one class on one sample, and caches their common data."""

    def __init__(self, sample: EdgeSample) -> None:
        self.sample = sample

    def compute_weights(self, rule: Any) -> StaticWeights | PairWeights:
        """Return the weights of `rule` as a component of a mixture."""
        raise NotImplementedError

    def compute_log_likelihoods(self, rule: Any) -> Floats:
        """Return each batch's log-likelihood under `rule` alone, averaged over its orders."""
        sample, weights = self.sample, self.compute_weights(rule)
        assert isinstance(weights, StaticWeights)
        logs = compute_unordered_log_probabilities(sample, *weights)
        if weights.chosen.all():
            return logs
        # A node of weight 0 is drawn only after all nodes of positive weight, and then uniformly.
        zeros, unchosen = sample.sum_by_batch((weights.chosen == 0) * 1.0), sample.unchosen_counts
        log_sets = gammaln(zeros + unchosen + 1) - gammaln(zeros + 1) - gammaln(unchosen + 1)
        exhausted = np.where(weights.unchosen > 0, -np.inf, -log_sets - gammaln(sample.sizes + 1))
        return np.where(zeros > 0, exhausted, logs)

    def compute_exact_probabilities(self, rule: Any, orders: Orders) -> Floats | None:
        """Return the probability of each choice of `orders`, if the weights only approximate it."""
        return None

    @staticmethod
    def depends_on_order(rule: Any) -> bool:
        """Return whether a choice can change the weights for the later ones of its batch."""
        return False

    @staticmethod
    def count_hops(rule: Any) -> int:
        """Return the length of the paths from each source that scoring visits without a limit."""
        return 1

    @staticmethod
    def is_approximate(rule: Any) -> bool:
        """Return whether `compute_log_likelihoods` is biased for batches of several edges."""
        return False

    @staticmethod
    def runs_user_code(rule: Any) -> bool:
        return False


class GenericLikelihood(ComponentLikelihood):
    """Calls `log_weights` on the graph as it was before each batch, in O(n) a batch."""

    @staticmethod
    def runs_user_code(rule: Rule) -> bool:
        return True

    def compute_weights(self, rule: Rule) -> StaticWeights:
        sample, history, past = self.sample, self.sample.history, self._past_graphs
        edges = past.numbers[np.column_stack([history.sources, history.targets])]
        times, nodes = history.unique_times[history.time_indices], past.numbers[sample.nodes]
        node_counts = np.sort(history.arrivals).searchsorted(sample.time_indices).tolist()
        offsets = np.empty(len(past.numbers))  # -inf for the nodes that are never candidates
        offsets[past.numbers] = np.where(history.is_candidate, 0, -np.inf)
        chosen, unchosen = np.zeros(len(sample.targets)), np.zeros(len(sample.sizes))
        for batch, source in enumerate(past.numbers[sample.sources].tolist()):
            node_count, edge_count = node_counts[batch], sample.earlier_edge_counts[batch]
            if batch == 0 or sample.time_indices[batch] != sample.time_indices[batch - 1]:
                graph = past.build_graph(node_count, edges[:edge_count], times[:edge_count])
            attributes = get_node_attributes(past.attributes, source)
            logs = rule.compute_log_weights(
                graph, source if source < node_count else None, attributes
            )
            logs = logs + offsets[:node_count]
            logs[nodes[sample.node_offsets[batch] : sample.excluded_stops[batch]]] = -np.inf
            if (max_log := logs.max()) > -np.inf:
                weights = np.exp(logs - max_log)
                targets = nodes[sample.excluded_stops[batch] : sample.node_offsets[batch + 1]]
                chosen[slice(*sample.target_offsets[batch : batch + 2])] = weights[targets]
                weights[targets] = 0
                unchosen[batch] = weights.sum()
        return StaticWeights(chosen, unchosen)

    @cached_property
    def _past_graphs(self) -> PastGraphs:
        history = self.sample.history
        return PastGraphs(history.graph, np.argsort(history.arrivals, kind="stable"))


_REGISTRY: dict[type[Rule], type[ComponentLikelihood]] = {}


def register_likelihood[Likelihood: type[ComponentLikelihood]](
    rule_type: type[Rule],
) -> Callable[[Likelihood], Likelihood]:
    """Use the decorated class for exactly `rule_type`. A subclass may have other weights."""

    def register(likelihood_type: Likelihood) -> Likelihood:
        _REGISTRY[rule_type] = likelihood_type
        return likelihood_type

    return register


def get_likelihood_type(rule: Rule) -> type[ComponentLikelihood]:
    return _REGISTRY.get(type(rule), GenericLikelihood)


def count_safe_threads(*rules: Rule) -> int:
    """Return how many threads may use `rules`. User code never runs on two threads at once."""
    parts = (part for rule in rules for part in rule.parts)
    is_serial = any(get_likelihood_type(part).runs_user_code(part) for part in parts)
    return 1 if is_serial else get_thread_count()
