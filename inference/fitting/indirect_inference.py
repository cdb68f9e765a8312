"""Bias correction by indirect inference on twins of the fitted rule.

If a source draws several edges from one partial view, the likelihood is approximate, and `h` is
underestimated by up to 15%. A twin's fit has the same bias. The corrected parameters are therefore
those whose twins have the same fit as the network.
"""

import math
from dataclasses import replace

import numpy as np

from rankgrowth.inference.fitting.covariance import compute_uncertainties
from rankgrowth.inference.fitting.optimizer import FitResult, maximise_likelihood
from rankgrowth.inference.likelihood.component import get_likelihood_type
from rankgrowth.inference.likelihood.history import History
from rankgrowth.inference.likelihood.log_likelihood import LogLikelihood
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.utils.array_types import Floats
lazy from rankgrowth.inference.surrogates import SurrogateGenerator

_MIN_BATCHED_FRACTION = 0.1  # of the choices; with fewer, the bias is within the errors
_MAX_ITERATIONS = 4
_MAX_TWIN_EDGES = 4_000_000  # more would double the memory that `infer` needs
_CHOICES_PER_ITERATION, _MAX_TWINS_PER_ITERATION = 250_000, 4
_MAX_SLOPE = 3  # of the true parameters against their estimates


def is_biased(optimum: FitResult, sample: EdgeSample) -> bool:
    """Return whether `optimum`, fitted on `sample`, requires `correct_bias`."""
    rule, *others = optimum.rule.parts
    if others or not get_likelihood_type(rule).is_approximate(rule) or not optimum.space.axes:
        return False
    return float(sample.weights @ (sample.sizes - 1)) > _MIN_BATCHED_FRACTION * sample.n_choices


def correct_bias(optimum: FitResult, sample: EdgeSample) -> FitResult:
    """Return `optimum` with a corrected rule, and intervals that include the simulation error."""
    space, fit_twins = optimum.space, _TwinFitter(optimum, sample)
    point, residuals = optimum.point, []
    for _ in range(_MAX_ITERATIONS):
        fitted, mean_covariance = fit_twins(point)
        residuals.append(residual := optimum.point - fitted)
        # A residual within the simulation error is ignored, so as not to add that error.
        with np.errstate(divide="ignore", invalid="ignore"):
            step = np.clip(residual * np.fmax(1 - np.diag(mean_covariance) / residual**2, 0), -1, 1)
        point = np.clip(point + step, space.lower_bounds, space.upper_bounds)
        if (step**2 < 4 * np.diag(optimum.covariance + mean_covariance)).all():
            break
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = np.fmin(np.fmax((point - optimum.point) / residuals[0], 1), _MAX_SLOPE)
    # A further iteration would move by a fraction of the last step.
    covariance = (optimum.covariance + mean_covariance) * np.outer(slopes, slopes)
    covariance += np.diag((step / 4) ** 2)
    corrected = compute_uncertainties(space, point, covariance, len(optimum.log_ratios))
    uncertainties = optimum.uncertainties | corrected
    return replace(optimum, rule=space.build_rule(point), uncertainties=uncertainties)


class _TwinFitter:
    """Returns the mean estimate over a few twins of the rule at a point, and its covariance."""

    def __init__(self, optimum: FitResult, sample: EdgeSample) -> None:
        self._optimum, self._sample = optimum, sample
        self._rng = np.random.default_rng(sample.seed)
        history = _truncate_history(sample.history)
        self._generator = SurrogateGenerator(history.graph, history.node_keys)
        required_count = math.ceil(_CHOICES_PER_ITERATION / len(sample.history.choices))
        self._twin_count = min(required_count, _MAX_TWINS_PER_ITERATION)

    def __call__(self, point: Floats) -> tuple[Floats, Floats]:
        fits = [self._fit_twin(point) for _ in range(self._twin_count)]
        mean_covariance = np.mean([fit.covariance for fit in fits], axis=0) / self._twin_count
        return np.mean([fit.point for fit in fits], axis=0), mean_covariance

    def _fit_twin(self, point: Floats) -> FitResult:
        space = self._optimum.space
        history = History(self._generator.draw(space.build_rule(point), self._rng))
        sample = EdgeSample(history, slice(None), self._sample.cost, self._sample.seed)
        likelihood = LogLikelihood(sample)
        history.clear_adjacency()
        return maximise_likelihood(space, self._optimum.point, likelihood, max_steps=3)


def _truncate_history(history: History) -> History:
    """Return `history`, or a prefix of a very long one, by which the bias has converged."""
    times = history.time_indices
    if len(times) <= _MAX_TWIN_EDGES or times[_MAX_TWIN_EDGES] <= times[_MAX_TWIN_EDGES // 2]:
        return history
    return History(history.graph.before(history.unique_times[times[_MAX_TWIN_EDGES]]))
