"""Searching for an integer parameter, such as the window of a ranking by recent edges."""

import math
from dataclasses import replace

from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.fitting.intervals import GridProfileInterval
from rankgrowth.inference.fitting.optimizer import FitResult, fit_rule
from rankgrowth.inference.fitting.parameter_space import (
    Axis,
    get_parameter_values,
    iter_axes,
    replace_parameter,
)
from rankgrowth.inference.likelihood.log_likelihood import LogLikelihood
from rankgrowth.inference.likelihood.sample import compute_mean_and_error

_CRITICAL_Z_SCORE = 3  # standard errors
_INITIAL_RATIO, _MIN_RATIO = 4.0, 1.02


def search_window(start: FitResult, likelihood: LogLikelihood) -> FitResult:
    """Refine a geometric grid of windows, until the best one's neighbours are not rejected.

    Newton's method is unsuitable: each window costs a replay, and the likelihood is not
    differentiable at the true one. In a mixture, only the first window is searched.
    """
    axis = find_integer_axis(start.rule)
    if axis is None or axis.name in start.fixed:
        return start
    name, bounds, sample = axis.label, axis.declaration.bounds, likelihood.sample
    # A longer window would contain all earlier edges for most choices, which is ranking by degree.
    low, high = int(bounds[0]), int(min(bounds[1], max(1, sample.earlier_edge_counts[-1] // 2)))
    sizes = sample.sum_by_block(sample.sizes)
    best = int(get_parameter_values(start.rule)[name])
    fits = {best: start}

    def compute_z_score(window: int) -> float:
        """Return the deficit of `window` from the best window, in standard errors."""
        mean, error = compute_mean_and_error(fits[best].log_ratios - fits[window].log_ratios, sizes)
        return mean / error if error > 0 else 0

    ratio = _INITIAL_RATIO
    while ratio > _MIN_RATIO:
        for factor in 1 / ratio, ratio:
            current = best
            while (window := min(max(round(current * factor), low), max(high, current))) != current:
                if window not in fits:
                    rule = replace_parameter(fits[current].rule, axis, window)
                    fits[window] = fit_rule(rule, start.fixed, likelihood, max_steps=1)
                best, current = max(best, window, key=lambda w: fits[w].total_log_ratio), window
                # The first pass brackets the interval. Later passes stop at the first decrease.
                is_past_optimum = ratio < _INITIAL_RATIO and window != best
                if compute_z_score(window) > _CRITICAL_Z_SCORE or is_past_optimum:
                    break
        neighbours = [window for window in fits if 0.99 / ratio < window / best < 1.01 * ratio]
        if max(map(compute_z_score, neighbours)) <= _CRITICAL_Z_SCORE:
            break
        ratio = math.sqrt(ratio)
    fit = fits[best] if fits[best] is start else fit_rule(fits[best].rule, start.fixed, likelihood)
    z_scores = {window: compute_z_score(window) for window in fits}
    interval = GridProfileInterval(best, bounds, z_scores, len(sizes))
    return replace(fit, uncertainties=fit.uncertainties | {name: interval})


def find_integer_axis(rule: Rule) -> Axis | None:
    """Return the rule's first integer parameter, if it has one."""
    return next((axis for axis in iter_axes(rule) if axis.declaration.transform == "integer"), None)
