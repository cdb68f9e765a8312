"""The log-likelihood ratio of any rule against `Uniform`, on a sample."""

import importlib
import pkgutil
import weakref
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from rankgrowth.growth.rules.rule import Rule
from rankgrowth.growth.rules.uniform import Uniform
from rankgrowth.inference.likelihood import orders, rules
from rankgrowth.inference.likelihood.component import (
    ComponentLikelihood,
    GenericLikelihood,
    get_likelihood_type,
)
from rankgrowth.inference.likelihood.orders import MixtureWeights, Orders
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.inference.likelihood.weights import PairWeights, allocate_pair_weights
from rankgrowth.utils.array_types import Floats

# Enough for a step of Newton's method, on one rule or on a mixture of all the built-in ones.
_CACHED_COMPONENTS = 16
# Sampled orders add about 10% to an estimate's variance at 4 for each batch, and 20% at 2.
_ORDER_COUNT, _LARGE_ORDER_COUNT, _LARGE_CHOICE_COUNT = 4, 2, 100_000
_ANNEALING_STEPS = 4
_FALLBACK_WEIGHT = 1e-25  # of `Uniform`, for choices where all components have weight 0

for _module in pkgutil.iter_modules(rules.__path__):
    importlib.import_module(f"{rules.__name__}.{_module.name}")


class ComponentLikelihoods(NamedTuple):
    """A component's likelihood of each choice of each sampled order, given the earlier ones."""

    ratios: Floats  # its probability divided by the uniform probability
    support: Floats  # 0 where its total weight is 0, else 1; a single 1 if it is never 0


def is_compiled(rule: Rule) -> bool:
    """Return whether every component has a compiled likelihood. Others cost O(n) a batch."""
    return GenericLikelihood not in map(get_likelihood_type, rule.parts)


def needs_orders(rule: Rule) -> bool:
    """Return whether the rule's likelihood comes from sampled orders, and not from one integral."""
    part, *others = rule.parts
    return bool(others) or get_likelihood_type(part).depends_on_order(part)


class LogLikelihood:
    """Scores rules on one sample, and caches component weights for similar rules.

    A mixture is scored by importance sampling, on the orders of the last `sample_orders` call. That
    is smooth in the parameters, and accurate near the mixture under which the orders were drawn.
    """

    orders: Orders

    def __init__(self, sample: EdgeSample) -> None:
        self.sample = sample
        self._uniform_logs = sample.sum_by_batch(np.log(sample.uniform_probabilities))
        self._components: dict[type[ComponentLikelihood], ComponentLikelihood] = {}
        proxy = weakref.proxy(self)  # a cycle would keep the arrays until the next collection
        cache = lru_cache(_CACHED_COMPONENTS)
        self._get_weights = cache(partial(LogLikelihood._compute_weights, proxy))
        self._get_proposals = cache(partial(LogLikelihood._compute_proposals, proxy))
        self.get_likelihoods = cache(partial(LogLikelihood._compute_likelihoods, proxy))
        self._log_importance_weights = np.empty(0)

    def compute_total(self, rule: Rule) -> float:
        """Return the weighted sum of `compute_log_ratios`."""
        return float(self.sample.weights @ self.compute_log_ratios(rule))

    def compute_block_totals(self, rule: Rule) -> Floats:
        """Return the weighted sum of `compute_log_ratios` in each time block."""
        return self.sample.sum_by_block(self.compute_log_ratios(rule))

    def compute_log_ratios(self, rule: Rule) -> Floats:
        """Return each batch's log-likelihood ratio against `Uniform`, marginalised over orders."""
        if needs_orders(rule):
            return self.compute_posteriors(rule)[0]
        (rule,) = rule.parts
        return self._get_component(rule).compute_log_likelihoods(rule) - self._uniform_logs

    def sample_orders(self, rule: Rule, annealing_steps: int = _ANNEALING_STEPS) -> None:
        """Draw the orders of each batch from their posterior under `rule`."""
        sample = self.sample
        if len(self._log_importance_weights) and not sample.has_ties:
            return
        count = _ORDER_COUNT if len(sample.targets) < _LARGE_CHOICE_COUNT else _LARGE_ORDER_COUNT
        self.orders, log_likelihoods = orders.sample_orders(
            sample, self.collect_weights(rule), count, annealing_steps
        )
        self._uniform_probabilities = orders.compute_probabilities(
            self.orders, *self._get_weights(Uniform())
        )
        self.get_likelihoods.cache_clear()
        self._get_proposals.cache_clear()
        batches, order_logs = self.orders.batches, self._compute_order_log_ratios(rule, True)
        is_weighted = (sample.sizes[batches] > 1) & np.isfinite(order_logs)
        batch_logs = log_likelihoods - self._uniform_logs
        corrections = np.where(is_weighted, batch_logs[batches] - order_logs, 0)
        self._log_importance_weights = corrections - np.log(np.bincount(batches))[batches]

    def collect_weights(self, rule: Rule) -> MixtureWeights:
        """Return the weights of all the rule's components."""
        mixture_weights, static_weights = [_FALLBACK_WEIGHT], [self._get_weights(Uniform())]
        pair_mixture_weight, pair_weights = 0.0, None
        for part, mixture_weight in rule.parts.items():
            if isinstance(weights := self._get_weights(part), PairWeights):
                if pair_weights is not None:
                    raise ValueError(
                        f"cannot fit {rule}: two components count paths, and some sources make "
                        "several edges at one time; keep one of the two"
                    )
                pair_mixture_weight, pair_weights = mixture_weight, weights
            elif part == Uniform():
                mixture_weights[0] = mixture_weight
            else:
                mixture_weights.append(mixture_weight)
                static_weights.append(weights)
        chosen, unchosen = map(np.array, zip(*static_weights, strict=True))
        pair_weights = pair_weights or allocate_pair_weights(self.sample)
        return MixtureWeights(
            np.array([*mixture_weights, pair_mixture_weight]), chosen, unchosen, pair_weights
        )

    def compute_posteriors(self, rule: Rule) -> tuple[Floats, Floats]:
        """Return `compute_log_ratios`, and each order's posterior probability in its batch."""
        if not len(self._log_importance_weights):
            self.sample_orders(rule)
        logs = self._compute_order_log_ratios(rule) + self._log_importance_weights
        if not self.sample.has_ties:
            return logs, np.ones(len(logs))
        starts, batches = self.orders.batch_offsets[:-1], self.orders.batches
        max_logs = np.maximum(np.maximum.reduceat(logs, starts), -1e300)
        weights = np.exp(logs - max_logs[batches])
        sums = np.add.reduceat(weights, starts)
        with np.errstate(divide="ignore", invalid="ignore"):
            return max_logs + np.log(sums), weights / sums[batches]

    def compute_choice_probabilities(self, rule: Rule) -> Floats:
        """Return each choice's probability, in one order that is drawn under `rule`."""
        self.sample_orders(rule)
        ratios, support = self.mix_likelihoods(rule)
        ratios = np.divide(ratios, support, out=np.ones(len(ratios)), where=support > 0)
        probabilities = np.empty(len(self.sample.targets))
        probabilities[self.orders.choices] = ratios * self._uniform_probabilities
        return probabilities

    def mix_likelihoods(self, rule: Rule, is_proposal: bool = False) -> ComponentLikelihoods:
        """Return the sum of the components' likelihoods, weighted by their mixture weights."""
        ratios, support = np.zeros(len(self.orders.choices)), np.zeros(1)
        for part, mixture_weight in rule.parts.items():
            likelihoods = (self._get_proposals if is_proposal else self.get_likelihoods)(part)
            ratios += mixture_weight * likelihoods.ratios
            support = support + mixture_weight * likelihoods.support
        return ComponentLikelihoods(ratios, support)

    def _compute_order_log_ratios(self, rule: Rule, is_proposal: bool = False) -> Floats:
        ratios, support = self.mix_likelihoods(rule, is_proposal)
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(np.where(support > 0, ratios / support, 1))
        return np.add.reduceat(logs, self.orders.offsets[:-1])

    def _compute_likelihoods(self, part: Rule) -> ComponentLikelihoods:
        proposals = self._get_proposals(part)
        probabilities = self._get_component(part).compute_exact_probabilities(part, self.orders)
        return proposals if probabilities is None else self._to_likelihoods(probabilities)

    def _compute_proposals(self, part: Rule) -> ComponentLikelihoods:
        """Return the likelihoods by the weights from which the orders are drawn."""
        if isinstance(weights := self._get_weights(part), PairWeights):
            probabilities = orders.compute_closure_probabilities(self.orders, weights)
        else:
            probabilities = orders.compute_probabilities(self.orders, *weights)
        return self._to_likelihoods(probabilities)

    def _to_likelihoods(self, probabilities: Floats) -> ComponentLikelihoods:
        ratios, support = probabilities / self._uniform_probabilities, ~np.isnan(probabilities)
        if support.all():
            return ComponentLikelihoods(ratios, np.ones(1))
        return ComponentLikelihoods(np.fmax(ratios, 0), support.astype(np.float64))

    def _compute_weights(self, part: Rule) -> Any:
        return self._get_component(part).compute_weights(part)

    def _get_component(self, part: Rule) -> ComponentLikelihood:
        if (likelihood_type := get_likelihood_type(part)) not in self._components:
            self._components[likelihood_type] = likelihood_type(self.sample)
        return self._components[likelihood_type]
