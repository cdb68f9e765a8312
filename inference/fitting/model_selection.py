"""Fits each rule on the early choices, scores it on the late ones, and refits it on all."""

import importlib
import math
import pkgutil
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.default_rules import create_default_rules, get_rule_name
from rankgrowth.inference.fitting import rules as rule_fitters
from rankgrowth.inference.fitting.fitters import FITTERS, FitTask
from rankgrowth.inference.fitting.indirect_inference import correct_bias, is_biased
from rankgrowth.inference.fitting.mixtures import select_components
from rankgrowth.inference.fitting.model_ranking import (
    CandidateResult,
    compute_difference,
    is_significant,
    rank_candidates,
)
from rankgrowth.inference.fitting.nested_models import fit_variants, refit_variants, snap_to_bounds
from rankgrowth.inference.fitting.optimizer import FitResult
from rankgrowth.inference.fitting.parameter_space import ParameterSpace, iter_axes
from rankgrowth.inference.fitting.reversed_edges import sample_reversed_choices
from rankgrowth.inference.fitting.window_search import search_window
from rankgrowth.inference.likelihood.component import count_safe_threads
from rankgrowth.inference.likelihood.history import History
from rankgrowth.inference.likelihood.log_likelihood import LogLikelihood, is_compiled, needs_orders
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.threads import map_in_threads

_TEST_FRACTION = 0.2
_MIN_CHOICES, _MIN_BATCHES = 10, 5  # on either side of the split
# Training on this many choices loses about 1e-4 nats per choice of held-out gain.
_MAX_TRAIN_CHOICES = 40_000
_TEST_ANNEALING_STEPS = 10
# Choices times graph size, for a rule without a compiled likelihood: about a second an evaluation.
_GENERIC_WORK, _MIN_GENERIC_CHOICES = 2e8, 2000
_MIN_THREADED_CHOICES, _MAX_THREADS = 10_000, 2  # a third of the work holds the GIL

for _module in pkgutil.iter_modules(rule_fitters.__path__):
    importlib.import_module(f"{rule_fitters.__name__}.{_module.name}")


class _Samples(NamedTuple):
    """`warm_start` is a small sample of all times. From its fit, `full` needs about one step."""

    train: EdgeSample
    warm_start: EdgeSample
    full: EdgeSample


class ModelSelector:
    """Fits each candidate rule on the same samples, and scores it on `test_sample`."""

    def __init__(self, history: History, fixed: frozenset[str], budget: float, seed: int) -> None:
        self.history, self._fixed, self._budget, self._seed = history, fixed, budget, seed
        self.default_rules = create_default_rules(history)
        self._mixable_defaults = [r for r in self.default_rules.values() if type(r) not in FITTERS]
        is_reversed = sample_reversed_choices(history, self._mixable_defaults, seed)
        if is_reversed.any():
            history.set_choices(history.choices[~is_reversed])
        self.split = _find_split_batch(history)
        self.test_sample = EdgeSample(history, slice(self.split, None), budget, seed)
        self.samples = self._draw_samples(budget)
        self._training_fits: dict[Rule, tuple[list[FitResult], Rule]] = {}
        self._results: dict[Rule, CandidateResult] = {}

    def _draw_samples(self, budget: float) -> _Samples:
        history, seed = self.history, self._seed
        train = EdgeSample(history, slice(self.split), min(budget, _MAX_TRAIN_CHOICES), seed)
        full = warm_start = EdgeSample(history, slice(None), budget, seed)
        if full.cost > 2 * _MAX_TRAIN_CHOICES:
            warm_start = EdgeSample(history, slice(None), _MAX_TRAIN_CHOICES, seed)
        history.clear_adjacency()
        return _Samples(train, warm_start, full)

    @cached_property
    def _generic_samples(self) -> _Samples:
        """Smaller samples, for a rule whose cost per batch is linear in the graph's size."""
        graph_size = len(self.history.arrivals) + len(self.history.time_indices)
        budget = max(_MIN_GENERIC_CHOICES, _GENERIC_WORK / graph_size)
        is_within_budget = self.samples.full.cost <= budget or self._budget == math.inf
        return self.samples if is_within_budget else self._draw_samples(budget)

    def _get_samples(self, rule: Rule) -> _Samples:
        return self.samples if is_compiled(rule) else self._generic_samples

    def fit_candidates(self, rules: list[Rule]) -> Iterator[CandidateResult]:
        max_threads = _MAX_THREADS if len(self.history.choices) >= _MIN_THREADED_CHOICES else 1
        thread_count = min(count_safe_threads(*rules), max_threads)
        return map_in_threads(self.fit_candidate, rules, thread_count)

    def fit_candidate(self, rule: Rule) -> CandidateResult:
        if rule in self._results:
            return self._results[rule]
        has_free_parameter = any(axis.name not in self._fixed for axis in iter_axes(rule))
        if fitter := FITTERS.get(type(rule)):
            flags = self._budget == math.inf, rule in self.default_rules.values()
            train, _, full = self.samples
            result = fitter(rule, FitTask(train, full, self.test_sample, self._fixed, *flags))
        elif is_compiled(rule) or has_free_parameter or ParameterSpace(rule, self._fixed).axes:
            result = self._fit_full_sample(*self._fit_training_sample(rule))
        else:  # there is nothing to fit, so only the held-out choices are scored
            result = CandidateResult(rule, self._score_test_sample(rule), [], self.samples.full)
        return self._results.setdefault(rule, result)

    def search_mixtures(self, others: list[Rule]) -> CandidateResult:
        """Search the mixtures of the default rules, and of `others` with compiled likelihoods."""
        defaults, others = self._mixable_defaults, [r for r in others if type(r) not in FITTERS]
        single_rules = [r for r in (*defaults, *others) if [*r.parts] == [r] and is_compiled(r)]
        by_name = {get_rule_name(part): part for rule in defaults for part in rule.parts}
        by_name |= {get_rule_name(rule): rule for rule in single_rules}
        candidates = [self._fit_initial_component(rule) for rule in by_name.values()]
        likelihood = LogLikelihood(self.samples.train)
        selected = select_components(candidates, self._fixed - {"shares"}, likelihood)
        for rule in defaults if "shares" not in self._fixed else ():
            if len(rule.parts) > 1 and rule.parts.keys() == selected.rule.parts.keys():
                return self.fit_candidate(rule)
        single_results = [self._results[rule] for rule in single_rules if rule in self._results]
        if len(selected.rule.parts) == 1:
            rule = by_name[get_rule_name(*selected.rule.parts)]
            single_results.insert(0, self.fit_candidate(rule))
        else:
            # The selected mixture can be equivalent to one rule with fewer parameters.
            selected = search_window(selected, likelihood)
            mixture = self._fit_full_sample([selected], selected.rule)
            bic_score = mixture.variants[0].bic_score
            if all(bic_score > single.variants[0].bic_score for single in single_results):
                return mixture
        return max(single_results, key=lambda result: result.log_evidence)

    def _fit_initial_component(self, rule: Rule) -> Rule:
        """Return the rule's likeliest fitted variant that can be a component of a mixture."""
        if not rule.get_parameters():
            return rule
        variants = sorted(self._fit_training_sample(rule)[0], key=lambda fit: -fit.total_log_ratio)
        return next(filter(None, (fit.rule.as_component(self._fixed) for fit in variants)))

    def rank_results(self, results: dict[str, CandidateResult]) -> dict[str, CandidateResult]:
        """Return `results`, best first. Correct the bias of each one that is not rejected."""
        sizes = self.test_sample.sum_by_block(self.test_sample.sizes)
        names = rank_candidates(results, sizes)
        best, corrected = results[names[0]], {}
        for result in dict.fromkeys(results.values()):
            deficit, error = compute_difference(best.test_log_ratios, result.test_log_ratios, sizes)
            is_rejected = deficit > 0 and is_significant(deficit, error, len(sizes), len(results))
            is_correctable = result.variants and not (is_rejected or self.history.repeats)
            if is_correctable and is_biased(result.variants[0], result.sample):
                variants = [correct_bias(result.variants[0], result.sample), *result.variants[1:]]
                corrected[result] = replace(result, variants=variants, corrected=True)
        return {name: corrected.get(results[name], results[name]) for name in names}

    def _fit_training_sample(self, rule: Rule) -> tuple[list[FitResult], Rule]:
        """Return the variants fitted on the training sample, and the rule to be tested."""
        if rule not in self._training_fits:
            likelihood = LogLikelihood(self._get_samples(rule).train)
            variants = fit_variants(rule, self._fixed, likelihood)
            trained = snap_to_bounds(variants[0], likelihood, linear_only=True).rule
            self._training_fits[rule] = variants, trained
        return self._training_fits[rule]

    def _fit_full_sample(self, variants: list[FitResult], trained: Rule) -> CandidateResult:
        _, warm_start, full = self._get_samples(trained)
        variants = refit_variants(variants, likelihood := LogLikelihood(warm_start), windows=True)
        if warm_start is not full:
            variants = refit_variants(variants, likelihood := LogLikelihood(full), windows=False)
        variants = [snap_to_bounds(variant, likelihood, linear_only=False) for variant in variants]
        return CandidateResult(trained, self._score_test_sample(trained), variants, full)

    def _score_test_sample(self, rule: Rule) -> Floats:
        likelihood = LogLikelihood(self.test_sample)
        if needs_orders(rule):
            likelihood.sample_orders(rule, _TEST_ANNEALING_STEPS)
        return likelihood.compute_block_totals(rule)


def _find_split_batch(history: History) -> int:
    """Return the first test batch: the start of the time step that best fits `_TEST_FRACTION`."""
    choice_count = len(history.choices)
    splits = np.flatnonzero(np.diff(history.batch_time_indices, prepend=-1))
    train_counts = history.batch_offsets[splits]
    has_enough_choices = np.minimum(train_counts, choice_count - train_counts) >= _MIN_CHOICES
    batch_counts = np.minimum(splits, len(history.batch_time_indices) - splits)
    splits = splits[has_enough_choices & (batch_counts >= _MIN_BATCHES)]
    if not len(splits):
        edge_count = len(history.graph.edges())
        time_count = len(np.unique(history.batch_time_indices))
        raise ValueError(
            f"graph has too few choices to fit a rule: the training and test periods each require "
            f"{_MIN_CHOICES} choices in {_MIN_BATCHES} batches (pairs of source and time). "
            f"Of its {edge_count:,} edges, {len(history.time_indices):,} have a time, and "
            f"{choice_count:,} of those, at {time_count:,} distinct times, lead to an existing node"
            + " from a new node (other undirected edges have no known source)"
            * (not history.directed)
        )
    # Few of an undirected graph's late edges may be choices, so there the choices are counted.
    fractions = history.batch_offsets[splits] / choice_count
    if history.directed:
        event_counts = history.event_time_indices.searchsorted(history.batch_time_indices[splits])
        fractions = event_counts / len(history.event_time_indices)
    return int(splits[np.abs(fractions - (1 - _TEST_FRACTION)).argmin()])
