"""Selection of a mixture's components."""

import math
from collections.abc import Iterator, Mapping
from itertools import chain, repeat

import numpy as np

from rankgrowth.growth.rules.mixture import Mixture
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.growth.rules.uniform import Uniform
from rankgrowth.inference.fitting.optimizer import FitResult, fit_rule
from rankgrowth.inference.fitting.parameter_space import (
    get_parameter_values,
    iter_axes,
    replace_parameter,
)
from rankgrowth.inference.likelihood.history import concatenate_ranges
from rankgrowth.inference.likelihood.log_likelihood import LogLikelihood

_MIN_WEIGHT = 0.005
_EM_ITERATIONS = 30
_STEPS_BETWEEN_REMOVALS = 4


def select_components(
    candidates: list[Rule], fixed: frozenset[str], likelihood: LogLikelihood
) -> FitResult:
    """Start from all `candidates`, and eliminate components while the BIC score does not fall."""

    def fit_briefly(rule: Mixture) -> FitResult:
        return fit_rule(rule, fixed, likelihood, _STEPS_BETWEEN_REMOVALS)

    def compute_bic_score(rule: Mixture) -> float:
        penalty = len(get_parameter_values(rule)) * math.log(likelihood.sample.n_choices) / 2
        return likelihood.compute_total(rule) - penalty

    weights: Mapping[Rule, float] = dict.fromkeys(candidates, 1.0)
    likelihood.sample_orders(Mixture(weights))
    # Orders sampled under a mixture favour its components, so the search is then repeated.
    for is_repeat in chain([False], repeat(True)):
        start = Mixture(weights) if is_repeat else _estimate_weights(weights, likelihood)
        best = fit_briefly(start)
        while len(parts := best.rule.parts) > 1:
            simpler = (_estimate_weights(each, likelihood) for each in _iter_simplifications(parts))
            reduced = fit_briefly(max(simpler, key=compute_bic_score))
            if not reduced.bic_score >= best.bic_score:
                break
            best = reduced
        best = fit_rule(best.rule, fixed, likelihood)
        is_stable = is_repeat and len(best.rule.parts) == len(weights)
        if is_stable or len(weights := best.rule.parts) == 1 or not likelihood.sample.has_ties:
            break
    simplified = _simplify_components(best)
    return best if simplified == best.rule else fit_rule(simplified, fixed, likelihood)


def _iter_simplifications(weights: Mapping[Rule, float]) -> Iterator[dict[Rule, float]]:
    """Yield `weights` with each component removed, or replaced by `Uniform` if that is absent."""
    for removed, weight in weights.items():
        remaining = {part: weights[part] for part in weights if part != removed}
        yield remaining
        if Uniform() not in weights and removed.get_parameters():
            yield remaining | {Uniform(): weight}


def _estimate_weights(weights: Mapping[Rule, float], likelihood: LogLikelihood) -> Mixture:
    """Improve `weights` by expectation-maximisation, and drop those below `_MIN_WEIGHT`."""
    sample, orders = likelihood.sample, likelihood.orders
    # The first order of each batch is sufficient.
    rows = concatenate_ranges(orders.offsets[orders.batch_offsets[:-1]], sample.sizes)
    components = [*map(likelihood.get_likelihoods, weights)]
    ratios = np.array([component.ratios[rows] for component in components])
    support = np.array([each.support.take(rows, mode="clip") for each in components])
    choice_weights = np.repeat(sample.weights, sample.sizes)
    values = np.array(list(weights.values()))
    for _ in range(_EM_ITERATIONS if len(values) > 1 else 0):
        responsibilities = ratios @ (choice_weights / np.maximum(values @ ratios, 1e-100))
        exposures = support @ (choice_weights / np.maximum(values @ support, 1e-100))
        values *= responsibilities / np.maximum(exposures, 1e-9)
        values /= values.sum()
    estimates = dict(zip(weights, values.tolist(), strict=True))
    min_weight = _MIN_WEIGHT * values.sum()
    pruned = Mixture({part: weight for part, weight in estimates.items() if weight >= min_weight})
    # A component with a tiny weight may be the only one with support on some choices.
    unpruned = Mixture(estimates)
    pruned_total, unpruned_total = map(likelihood.compute_total, (pruned, unpruned))
    return pruned if pruned_total > unpruned_total - np.log(sample.n_choices) else unpruned


def _simplify_components(optimum: FitResult) -> Rule:
    """Set each parameter to its nested value, if that is the only bound in its interval."""
    rule = optimum.rule
    for axis in iter_axes(optimum.rule):
        value = axis.declaration.nested_value
        if value is not None and axis.label in optimum.uncertainties:
            interval = optimum.uncertainties[axis.label].compute_interval(0.95)
            if value in interval and interval != axis.declaration.bounds:
                rule = replace_parameter(rule, axis, value)
    return rule
