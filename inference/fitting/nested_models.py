"""Fits and compares the nested variants that a rule declares."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.fitting.optimizer import FitResult, fit_rule
from rankgrowth.inference.fitting.parameter_space import (
    Axis,
    get_parameter_values,
    replace_parameter,
)
from rankgrowth.inference.fitting.window_search import find_integer_axis, search_window
from rankgrowth.inference.likelihood.log_likelihood import LogLikelihood

# A variant with this log-likelihood deficit on a sample is not refitted on all choices.
_MAX_DEFICIT_NATS = 25
_NEGLIGIBLE_NATS = 1
_SAME_OPTIMUM_DISTANCE = 0.1  # in coordinates


def fit_variants(rule: Rule, fixed: frozenset[str], likelihood: LogLikelihood) -> list[FitResult]:
    """Fit the rule's simplest variant and each richer one. Return them by BIC, best first."""
    simplest = search_window(fit_rule(*rule.get_simplest_variant(fixed), likelihood), likelihood)
    simplest = _break_first_tie(simplest, likelihood)
    starts = simplest.rule.list_richer_variants(fixed)
    richer = [_refit_rule(simplest, start, fixed, likelihood) for start in starts]
    distinct: list[FitResult] = []
    for fit in _sort_by_bic([simplest, *richer]):
        if not any(_is_same_optimum(fit, other) for other in distinct):
            distinct.append(fit)
    return distinct


def refit_variants(
    variants: list[FitResult], likelihood: LogLikelihood, *, windows: bool
) -> list[FitResult]:
    """Fit the plausible variants on another sample; with `windows`, their integer parameter too."""
    first = _refit_rule(variants[0], variants[0].rule, variants[0].fixed, likelihood)
    first = search_window(first, likelihood) if windows else first
    axis, fits = find_integer_axis(first.rule), [first]
    for variant in variants[1:]:
        if variant.total_log_ratio > variants[0].total_log_ratio - _MAX_DEFICIT_NATS:
            rule = variant.rule
            if axis is not None:
                rule = replace_parameter(rule, axis, get_parameter_values(first.rule)[axis.label])
            fits.append(_refit_rule(first, rule, variant.fixed, likelihood))
    return _sort_by_bic(fits)


def snap_to_bounds(fit: FitResult, likelihood: LogLikelihood, *, linear_only: bool) -> FitResult:
    """Move each parameter at a search limit to its bound, if the likelihood loss is negligible.

    At the bound of a log scale, some weights can be 0. That is unsafe for a prediction, which
    therefore uses `linear_only`.
    """
    for axis, _, bound in _iter_axes_at_limit(fit):
        if axis.declaration.transform == "linear" or not linear_only:
            fit = _try_value(fit, axis, bound, likelihood) or fit
    return fit


def _iter_axes_at_limit(fit: FitResult) -> Iterator[tuple[Axis, float, float]]:
    """Yield each axis at a search limit, that limit, and the bound beyond it, if reachable."""
    space = fit.space
    for axis, coordinate, low, high in zip(
        space.axes, fit.point, space.lower_bounds, space.upper_bounds, strict=True
    ):
        declaration, side = axis.declaration, int(coordinate >= high)
        is_reachable = declaration.transform == "linear" or declaration.shift > 0
        if not low < coordinate < high and is_reachable and math.isfinite(declaration.bounds[side]):
            yield axis, declaration.search_range[side], declaration.bounds[side]


def _try_value(
    fit: FitResult, axis: Axis, value: float, likelihood: LogLikelihood
) -> FitResult | None:
    """Return the fit with one value replaced, unless that is invalid or less likely."""
    try:
        rule = replace_parameter(fit.rule, axis, value)
        log_ratios = likelihood.compute_block_totals(rule)
    except ValueError, ArithmeticError:
        return None
    is_acceptable = log_ratios.sum() > fit.total_log_ratio - _NEGLIGIBLE_NATS
    return replace(fit, rule=rule, log_ratios=log_ratios) if is_acceptable else None


def _break_first_tie(fit: FitResult, likelihood: LogLikelihood) -> FitResult:
    """Fit which endpoint of the first edge is older. They arrive together, so ranks tie."""
    history = likelihood.sample.history
    first_nodes = np.flatnonzero(history.arrivals == history.arrivals.min())
    if len(first_nodes) != 2:
        return fit
    rules = fit.rule.list_tie_breaks(history.graph.get_labels(first_nodes).tolist(), fit.fixed)
    best = max(rules, key=likelihood.compute_total, default=None)
    if best is None or likelihood.compute_total(best) <= fit.total_log_ratio + _NEGLIGIBLE_NATS:
        return fit
    return fit_rule(best, fit.fixed, likelihood)


def _refit_rule(
    previous_fit: FitResult, rule: Rule, fixed: frozenset[str], likelihood: LogLikelihood
) -> FitResult:
    """Fit `rule`, which has the integer parameter of `previous_fit`, and keep that interval."""
    fit = fit_rule(rule, fixed, likelihood)
    for axis, search_limit, bound in _iter_axes_at_limit(fit):
        # The optimum may lie between the two, where the rule can declare a finer scale.
        if axis.declaration.shift and not _try_value(fit, axis, bound, likelihood):
            start = replace_parameter(fit.rule, axis, (search_limit + bound) / 2)
            fit = fit_rule(start, fixed, likelihood)
            break
    label = getattr(find_integer_axis(rule), "label", None)
    inherited = {key: value for key, value in previous_fit.uncertainties.items() if key == label}
    return replace(fit, uncertainties=fit.uncertainties | inherited)


def _is_same_optimum(fit: FitResult, other: FitResult) -> bool:
    has_same_axes = fit.space.axes == other.space.axes
    return has_same_axes and bool(
        np.abs(fit.point - other.point).max(initial=0) < _SAME_OPTIMUM_DISTANCE
    )


def _sort_by_bic(variants: list[FitResult]) -> list[FitResult]:
    return sorted(variants, key=lambda variant: -variant.bic_score)
