"""The likelihood of `ByRank`."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from rankgrowth.growth.rules import criteria
from rankgrowth.growth.rules.by_rank import ByRank
from rankgrowth.inference.likelihood.component import ComponentLikelihood, register_likelihood
from rankgrowth.inference.likelihood.plackett_luce import compute_unordered_log_probabilities
from rankgrowth.inference.likelihood.rank_weights import RankWeights
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.inference.likelihood.weights import StaticWeights
from rankgrowth.utils.array_types import Floats

# Enough for a step of Newton's method, on one rule or on a mixture of all the built-in ones.
_CACHED_REPLAYS, _CACHED_VIEWS = 6, 3


@register_likelihood(ByRank)
class RankLikelihood(ComponentLikelihood):
    """Replays each criterion once."""

    def __init__(self, sample: EdgeSample) -> None:
        super().__init__(sample)
        self._get_replay = get_replay = lru_cache(_CACHED_REPLAYS)(partial(RankWeights, sample))

        @lru_cache(_CACHED_VIEWS)
        def compute_views(rule: ByRank) -> tuple[Floats, Floats, Floats]:
            """Return the eligible weight, the maximum log-likelihood over h, and ratios to it."""
            chosen, unchosen = get_replay(rule.criterion).compute_batch_weights(rule, one_view=True)
            score = partial(compute_unordered_log_probabilities, sample)
            logs = np.array([*map(score, chosen, unchosen, strict=True)])
            max_logs = logs.max(axis=0)
            return unchosen + sample.sum_by_batch(chosen), max_logs, np.exp(logs - max_logs)

        self._compute_views = compute_views

    def compute_weights(self, rule: ByRank) -> StaticWeights:
        """In a mixture, each edge has its own view."""
        replay = self._get_replay(rule.criterion)
        chosen, unchosen = replay.compute_batch_weights(rule, one_view=False)
        if rule.beta is None:
            return StaticWeights(chosen[0], unchosen[0])
        h_weights = replay.compute_h_weights(rule.beta)
        chosen *= np.repeat(h_weights, self.sample.sizes, axis=1)
        return StaticWeights(chosen.sum(axis=0), (unchosen * h_weights).sum(axis=0))

    def compute_log_likelihoods(self, rule: ByRank) -> Floats:
        """Outside a mixture, the edges of a batch share one view."""
        replay = self._get_replay(rule.criterion)
        if rule.beta is None:
            chosen, unchosen = replay.compute_batch_weights(rule, one_view=True)
            return compute_unordered_log_probabilities(self.sample, chosen[0], unchosen[0])
        eligible, max_logs, likelihoods = self._compute_views(replace(rule, beta=1))
        h_weights = replay.compute_h_weights(rule.beta) * eligible
        means = (h_weights * likelihoods).sum(axis=0) / h_weights.sum(axis=0)
        logs: Floats = max_logs + np.log(means)
        return logs

    @staticmethod
    def is_approximate(rule: ByRank) -> bool:
        return not rule.full_view

    @staticmethod
    def runs_user_code(rule: ByRank) -> bool:
        return isinstance(rule.criterion, criteria.Function)
