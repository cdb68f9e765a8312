"""The likelihood of `Logit`, with exact denominators.

If its terms count paths, a choice changes the weights for the rest of its batch. The orders are
then drawn as if those changes were additive, and importance weights correct for that.
"""

import numpy as np
lazy from scipy import sparse

from rankgrowth.growth.rules.logit import Logit
from rankgrowth.growth.samplers.logit_terms import parse_term
from rankgrowth.inference.likelihood.component import ComponentLikelihood, register_likelihood
from rankgrowth.inference.likelihood.history import compute_offsets
from rankgrowth.inference.likelihood.orders import Orders, list_orders
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.inference.likelihood.weights import PairWeights, StaticWeights
from rankgrowth.utils.array_types import Floats, Ints
lazy from rankgrowth.inference.likelihood.logit_replay import FirstChoices, LogitReplay, map_parts

_MIN_LOG_PROBABILITY = -600.0  # so that it stays above 0
_MIN_WEIGHT, _MAX_INCREMENT = 1e-15, 1e6  # of the additive weights, whose initial total is 1
_MAX_DECREASE = 0.95  # of a weight, by all choices together


@register_likelihood(Logit)
class LogitLikelihood(ComponentLikelihood):
    def __init__(self, sample: EdgeSample) -> None:
        super().__init__(sample)
        self._first_logs: dict[Logit, Floats] = {}

    @staticmethod
    def depends_on_order(rule: Logit) -> bool:
        return rule.uses_new_edges

    @staticmethod
    def count_hops(rule: Logit) -> int:
        factors = (factor for term in rule.terms for factor in parse_term(term))
        return max([1, *(len(each.definition.hops) for each in factors if not each.argument)])

    def compute_weights(self, rule: Logit) -> StaticWeights | PairWeights:
        sample, has_pairs = self.sample, rule.uses_new_edges and self.sample.has_ties
        orders = list_orders(sample)

        def score_part(part: slice) -> FirstChoices:
            replay = LogitReplay(rule, sample, orders, part)
            return replay.score_first_choices(with_increments=has_pairs)

        first = FirstChoices(*map(np.concatenate, zip(*map_parts(score_part, orders), strict=True)))
        chosen = np.exp(np.maximum(first.chosen_logs, _MIN_LOG_PROBABILITY))
        unchosen = np.exp(first.unchosen_logs)
        if not has_pairs:
            return StaticWeights(chosen, unchosen)
        self._first_logs[rule], chosen = first.chosen_logs, np.maximum(chosen, _MIN_WEIGHT)
        batches = np.repeat(np.arange(len(sample.sizes)), sample.sizes)
        others, offsets = first.pair_choices, compute_offsets(first.pair_counts)
        increments = _limit_increments(first.pair_weights, others, chosen)
        matrix = sparse.csr_array((increments, others, offsets), (len(chosen),) * 2)
        pairs = (matrix + 1j * matrix.T).tocsr()  # both directions, on one pattern
        return PairWeights(
            chosen,
            unchosen,
            _limit_increments(first.unchosen_increments, batches, unchosen),
            np.ones(len(chosen)),
            pairs.indptr.astype(np.int64),
            pairs.indices.astype(np.int32),
            pairs.data.real.copy(),
            pairs.data.imag.copy(),
        )

    def compute_exact_probabilities(self, rule: Logit, orders: Orders) -> Floats | None:
        if rule not in self._first_logs:
            return None
        logs = self._first_logs[rule][orders.choices]

        def fill_part(part: slice) -> None:
            LogitReplay(rule, self.sample, orders, part).fill_ordered_logs(logs)

        list(map_parts(fill_part, orders))
        return np.exp(np.maximum(logs, _MIN_LOG_PROBABILITY))


def _limit_increments(increments: Floats, indices: Ints, weights: Floats) -> Floats:
    """Return finite increments of ``weights[indices]`` that leave each weight positive."""
    increments = np.nan_to_num(increments).clip(-1, _MAX_INCREMENT)
    decreases = np.bincount(indices, np.maximum(-increments, 0), len(weights))
    factors = np.minimum(1, _MAX_DECREASE * weights / np.maximum(decreases, 1e-300))
    return np.where(increments < 0, increments * factors[indices], increments)
