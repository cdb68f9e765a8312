"""Maximisation of a rule's likelihood by Newton's method with a trust region."""

import itertools
import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from rankgrowth.growth.rules.declarations import DIFFERENCE_STEP as STEP
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.fitting.covariance import (
    MIN_CURVATURE,
    compute_uncertainties,
    estimate_covariance,
)
from rankgrowth.inference.fitting.intervals import Uncertainty
from rankgrowth.inference.fitting.parameter_space import ParameterSpace, iter_axes
from rankgrowth.inference.likelihood.log_likelihood import LogLikelihood, needs_orders
from rankgrowth.utils.array_types import Floats

_MAX_STEPS = 25
_MAX_RESAMPLINGS = 6
_CONVERGED_NATS = 3  # below this increase, resampling moves the fit by 1/3 standard error
_UNIT_RADIUS_STEPS = 8  # then the trust radius doubles at each step, for a distant start
_FORWARD_STEP = 1e-3
_LAST_STEP_NATS = 0.5  # one standard error; the remaining distance is much smaller
_PRIOR_WIDTH = 2  # of the prior in Laplace's method, in coordinate units


@dataclass(frozen=True)
class FitResult:
    """The maximum-likelihood fit of a rule on one sample."""

    rule: Rule
    log_ratios: Floats  # against Uniform, summed by block
    uncertainties: dict[str, Uncertainty]
    space: ParameterSpace
    point: Floats
    covariance: Floats
    dispersion: float  # the ratio of the covariance to that of independent choices
    bic_penalty: float  # for the number of free parameters
    laplace_penalty: float  # the Occam factor, which is smaller for a weakly identified parameter
    main_effects: tuple[str, ...] = ()  # in words, for a rule with many parameters

    @property
    def fixed(self) -> frozenset[str]:
        return self.space.fixed

    @property
    def total_log_ratio(self) -> float:
        return float(self.log_ratios.sum())

    @property
    def bic_score(self) -> float:
        return self.total_log_ratio - self.bic_penalty


def fit_rule(
    rule: Rule, fixed: Collection[str], likelihood: LogLikelihood, max_steps: int = _MAX_STEPS
) -> FitResult:
    """Fit the continuous parameters that are not `fixed`, starting from the values in `rule`.

    A full fit of a mixture resamples the orders of each batch until it converges (Monte Carlo
    maximum likelihood). With a smaller `max_steps`, `likelihood` keeps its orders, so that fits are
    comparable.
    """
    is_resampled = max_steps == _MAX_STEPS and needs_orders(rule) and likelihood.sample.has_ties
    for _ in range(_MAX_RESAMPLINGS):
        if is_resampled:
            likelihood.sample_orders(rule)
        space = ParameterSpace(rule, fixed)
        optimum = maximise_likelihood(space, space.start, likelihood, max_steps)
        margin = _CONVERGED_NATS * optimum.dispersion
        if not (is_resampled and optimum.total_log_ratio > likelihood.compute_total(rule) + margin):
            break
        rule = optimum.rule
    return optimum


def maximise_likelihood(
    space: ParameterSpace, point: Floats, likelihood: LogLikelihood, max_steps: int
) -> FitResult:
    """Take up to `max_steps` Newton steps from `point`."""
    objective, sample, fixed = _Objective(space, likelihood), likelihood.sample, space.fixed
    covariance = information = np.zeros((len(point), len(point)))
    log_ratios, dispersion = objective.evaluate(point), 1.0
    for iteration in range(max_steps if len(point) and np.isfinite(log_ratios).all() else 0):
        jacobian, information = objective.compute_derivatives(point, log_ratios)
        gradient = jacobian.sum(axis=1)
        covariance, dispersion = estimate_covariance(jacobian, information)
        is_free = ~np.where(gradient < 0, point <= space.lower_bounds, point >= space.upper_bounds)
        # At an active bound, the gradient alone limits the distance to the true value.
        scales = np.abs(gradient * ~is_free) * np.sqrt(np.diag(covariance)) / dispersion
        scales = np.maximum(scales, 1)
        covariance = covariance / np.outer(scales, scales)
        trust_radius, predicted = 2.0 ** max(0, iteration - _UNIT_RADIUS_STEPS), 0.0
        while trust_radius > STEP / 100 and is_free.any():
            step = np.zeros(len(point))
            free_information = information[np.ix_(is_free, is_free)]
            step[is_free] = _compute_damped_step(gradient[is_free], free_information, trust_radius)
            predicted = predicted or float(step @ gradient) / 2
            trial_point = np.clip(point + step, space.lower_bounds, space.upper_bounds)
            if (trial_ratios := objective.evaluate(trial_point)).sum() > log_ratios.sum():
                point, log_ratios = trial_point, trial_ratios
                break
            trust_radius = np.abs(step).max() / 4 if predicted > _LAST_STEP_NATS * dispersion else 0
        if predicted < _LAST_STEP_NATS * dispersion or trust_radius <= STEP / 100:
            break
    best = space.build_rule(point)
    integer_count = sum(
        a.declaration.transform == "integer" and a.name not in fixed for a in iter_axes(best)
    )
    unit_penalty = math.log(max(sample.n_choices, 2)) / 2
    laplace_penalty = np.log1p(np.abs(np.linalg.eigvalsh(information)) * _PRIOR_WIDTH**2).sum() / 2
    bic_penalty = (len(point) + integer_count) * unit_penalty
    penalties = bic_penalty, float(laplace_penalty) + integer_count * unit_penalty
    uncertainties = compute_uncertainties(space, point, covariance, len(log_ratios))
    return FitResult(
        best, log_ratios, uncertainties, space, point, covariance, dispersion, *penalties
    )


class _Objective:
    """The log-likelihood over a rule's coordinates."""

    def __init__(self, space: ParameterSpace, likelihood: LogLikelihood) -> None:
        self.space, self._likelihood = space, likelihood
        # Second differences cost O(d^2) evaluations for d coordinates, and a mixture has many.
        self._uses_outer_products = len(space.rule.parts) > 1

    def evaluate(self, point: Floats) -> Floats:
        log_ratios = self._likelihood.compute_log_ratios(self.space.build_rule(point))
        return self._likelihood.sample.sum_by_block(log_ratios)

    def compute_derivatives(self, point: Floats, log_ratios: Floats) -> tuple[Floats, Floats]:
        """Return the gradient of each block, and the information matrix (the negative Hessian)."""
        if self._uses_outer_products:
            return self._compute_outer_products(point)
        steps = STEP * np.eye(len(point))
        forward, backward = (
            np.array([self.evaluate(point + s) for s in offsets]) for offsets in (steps, -steps)
        )
        diagonal = 2 * log_ratios.sum() - (forward + backward).sum(axis=1)  # second differences
        information = np.diag(diagonal)
        for i, j in itertools.combinations(range(len(point)), 2):
            step = steps[i] + steps[j]
            pair_sum = (self.evaluate(point + step) + self.evaluate(point - step)).sum()
            difference = 2 * log_ratios.sum() - pair_sum
            information[i, j] = information[j, i] = (difference - diagonal[i] - diagonal[j]) / 2
        return (forward - backward) / (2 * STEP), information / STEP**2

    def _compute_outer_products(self, point: Floats) -> tuple[Floats, Floats]:
        """Estimate the information matrix by the outer products of the choices' gradients.

        The missing information of each batch's unknown order is subtracted (Louis's identity).
        """
        likelihood, sample = self._likelihood, self._likelihood.sample
        rule = self.space.build_rule(point)
        parts, mixture_weights = self.space.build_components(point)
        posterior, orders = likelihood.compute_posteriors(rule)[1], likelihood.orders
        inverse_ratios, inverse_support = (
            1 / np.maximum(total, 1e-300) for total in likelihood.mix_likelihoods(rule)
        )
        jacobian = np.empty((len(point), len(inverse_ratios)))
        for axis, (i, name, _, declaration) in enumerate(self.space.axes):
            ratios, support = likelihood.get_likelihoods(parts[i])
            if name == "shares":
                jacobian[axis] = ratios * inverse_ratios - support * inverse_support
                jacobian[axis] *= mixture_weights[i] * declaration.unit
            else:
                value = declaration.from_coordinate(point[axis] + _FORWARD_STEP)
                perturbed = likelihood.get_likelihoods(parts[i].with_values({name: value}))
                jacobian[axis] = (perturbed.ratios - ratios) * inverse_ratios
                jacobian[axis] *= mixture_weights[i] / _FORWARD_STEP
        by_order = np.add.reduceat(jacobian, orders.offsets[:-1], axis=1)
        by_batch = np.add.reduceat(by_order * posterior, orders.batch_offsets[:-1], axis=1)
        weights, counts = sample.weights[orders.batches] * posterior, np.diff(orders.batch_offsets)
        deviations = by_order - by_batch[:, orders.batches]
        deviations *= np.sqrt(weights * counts.max() / max(counts.max() - 1, 1))
        jacobian *= np.sqrt(np.repeat(weights, np.diff(orders.offsets)))
        by_block = np.array([*map(sample.sum_by_block, by_batch)])
        return by_block, jacobian @ jacobian.T - deviations @ deviations.T


def _compute_damped_step(gradient: Floats, information: Floats, trust_radius: float) -> Floats:
    """Return a Newton step, damped to stay within `trust_radius`. It ascends even at a saddle."""
    eigenvalues, eigenvectors = np.linalg.eigh(information)
    damping = MIN_CURVATURE
    while True:
        step: Floats = eigenvectors @ (gradient @ eigenvectors / (np.abs(eigenvalues) + damping))
        if not np.abs(step).max() > trust_radius:
            return step
        damping *= 1.5
