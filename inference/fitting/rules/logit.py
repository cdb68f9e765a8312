"""The fitter of `Logit`."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from rankgrowth.growth.rules.logit import Logit
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.growth.rules.uniform import Uniform
from rankgrowth.inference.fitting.fitters import FITTERS, FitTask
from rankgrowth.inference.fitting.model_ranking import CandidateResult
from rankgrowth.inference.likelihood.log_likelihood import LogLikelihood
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.utils.threads import get_thread_count, map_in_threads
lazy from rankgrowth.inference.fitting.logit_estimator import (
    LogitEstimator,
    count_sweeps,
    list_missing_indicators,
)

_DEFAULT_CHOICES = 10_000  # loses about 0.002 nats a choice of held-out gain
_DEFAULT_SWAPS, _MAX_SWAPS = 60_000, 1_000_000  # to sample one order of every batch
# The refits for all terms together take about as long as one fit of this many choices.
_ABLATION_CHOICES, _MIN_ABLATION_CHOICES = 40_000, 2000


def fit_logit(rule: Logit, task: FitTask) -> CandidateResult:
    """The default rule is fitted on a small sample, and drops terms that are not identified."""
    history, has_free_term = task.full.history, not task.fixed >= rule.terms.keys()
    indicators = list_missing_indicators(rule, history) if has_free_term else []
    rule = replace(rule.with_values(dict.fromkeys(indicators, 0)), repeats=history.repeats)
    optional = rule.terms if task.is_default_rule else indicators
    train, scored, is_exact = task.train, task.full, task.is_exact and not task.is_default_rule
    if task.is_default_rule:
        stop = max(int(scored.time_indices.searchsorted(task.train.time_indices[-1], "right")), 1)
        train = scored.thin(_DEFAULT_CHOICES, stop).weight_by_recency()
        scored = scored.thin(_DEFAULT_CHOICES)
    sample, swap_count = scored, int(count_sweeps(rule, scored) @ scored.sizes)
    max_swap_count = _DEFAULT_SWAPS if task.is_default_rule else _MAX_SWAPS
    if swap_count > max_swap_count and not is_exact:
        sample = scored.thin(len(scored.targets) * max_swap_count // swap_count)
    estimator = LogitEstimator(rule, task.fixed, optional, is_exact)
    estimator.fit_pilot(train)
    estimator.fit_penalised(train)
    trained = estimator.rule
    jobs: list[Callable[[], Any]] = [
        partial(estimator.fit_maximum_likelihood, sample, scored),
        lambda: LogLikelihood(task.test).compute_block_totals(trained),
    ]
    fit, test_log_ratios = map_in_threads(operator.call, jobs, get_thread_count())
    added_gains = partial(_compute_added_gains, trained, task.fixed, task.train, task.test)
    return CandidateResult(
        trained,
        test_log_ratios,
        [fit],
        scored,
        loses_ties=task.is_default_rule,
        compute_added_gains=added_gains,
    )


FITTERS[Logit] = fit_logit


def _compute_added_gains(
    rule: Logit, fixed: frozenset[str], train: EdgeSample, test: EdgeSample
) -> dict[str, float]:
    """Return how much held-out gain is lost if each term is removed and the others are refitted."""
    budget = max(_ABLATION_CHOICES // len(rule.terms), _MIN_ABLATION_CHOICES)
    train, test = train.thin(budget), test.thin(budget)

    def compute_gain(omitted: str | None) -> float:
        terms = {term: value for term, value in rule.terms.items() if term != omitted}
        reduced: Rule = Uniform()
        if terms:
            estimator = LogitEstimator(replace(rule, terms=terms), fixed, ())
            estimator.fit_penalised(train)
            reduced = estimator.rule
        return LogLikelihood(test).compute_total(reduced) / test.n_choices

    full_gain, *gains = map_in_threads(compute_gain, [None, *rule.terms], get_thread_count())
    return {term: full_gain - gain for term, gain in zip(rule.terms, gains, strict=True)}
