"""Fits a conditional logit on sampled candidates, which are drawn from the fit so far."""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from rankgrowth.graphstore.attributes import is_missing
from rankgrowth.growth.rules.logit import MAX_DESCRIBED_TERMS, Logit
from rankgrowth.growth.rules.ranking_scores import get_attribute
from rankgrowth.growth.samplers.logit_terms import STATISTICS, get_effect_name, parse_term
from rankgrowth.inference.fitting.covariance import compute_uncertainties, estimate_covariance
from rankgrowth.inference.fitting.logit_newton import Design, Mask
from rankgrowth.inference.fitting.optimizer import FitResult
from rankgrowth.inference.fitting.parameter_space import ParameterSpace
from rankgrowth.inference.likelihood.history import History
from rankgrowth.inference.likelihood.log_likelihood import LogLikelihood
from rankgrowth.inference.likelihood.logit_replay import DesignChunk, LogitReplay, map_parts
from rankgrowth.inference.likelihood.orders import list_orders, sample_orders
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.formatting import join_words
from rankgrowth.utils.structs import Int64s

# K candidates from the fitted model keep K / (K + 1) of a choice's information.
_MIN_DRAWS, _MAX_DRAWS, _DESIGN_VALUES, _MAX_ROWS = 8, 24, 4_000_000, 600_000
_MAX_STORED_VALUES = 100_000_000  # a larger exact design is recomputed at each step
_MAX_SWEEPS = 200
_PILOT_CHOICES_PER_TERM, _MAX_PILOT_CHOICES, _PILOT_EVENTS, _PILOT_DRAWS = 200, 2000, 200_000, 16
_MAX_PASSES, _ORDER_COUNT = 8, 2
_MIN_EVENTS = 3  # of information on an optional term, below which its estimate may be huge
_MIN_WALD_STATISTIC, _MAIN_EFFECT_FRACTION = 50, 0.2
_PRIOR_WIDTH = 2  # of the effect of a typical difference, in Laplace's method


class LogitEstimator:
    """Improves `rule` on successive samples.

    A term in `optional` is removed if the data do not identify it. Any other raises an error.
    """

    def __init__(
        self, rule: Logit, fixed: frozenset[str], optional: Collection[str], is_exact: bool = False
    ) -> None:
        self.rule, self._fixed, self._optional, self._is_exact = rule, fixed, optional, is_exact
        self._is_free: Mask = np.array([term not in fixed for term in rule.terms])
        self._seeds = itertools.count(1)

    @property
    def _point(self) -> Floats:
        return np.array(list(self.rule.terms.values()))

    def _set_point(self, point: Floats) -> None:
        self.rule = self.rule.with_values(dict(zip(self.rule.terms, point.tolist(), strict=True)))

    def fit_pilot(self, sample: EdgeSample) -> None:
        """Find a starting point on a few early choices, where a replay is short."""
        stop = max(
            int(sample.earlier_edge_counts.searchsorted(_PILOT_EVENTS)), min(100, len(sample.sizes))
        )
        choice_count = min(_PILOT_CHOICES_PER_TERM * len(self.rule.terms), _MAX_PILOT_CHOICES)
        self._iterate(sample.thin(choice_count, stop), _PILOT_DRAWS)

    def fit_penalised(self, sample: EdgeSample, draw_count: int = _MIN_DRAWS) -> None:
        """Fit for prediction: with a weak prior, so that the coefficients are always finite."""
        self._iterate(sample, draw_count)
        if self._is_exact:
            design = self._draw_design(sample, len(sample.history.arrivals), is_posterior=True)
            self._set_point(design.maximise(self._point, self._is_free, penalised=True)[0])

    def fit_maximum_likelihood(self, sample: EdgeSample, scored: EdgeSample) -> FitResult:
        """Return the unpenalised fit on `sample`, with its exact log-likelihood on `scored`."""
        design, origin = self._iterate(sample, is_posterior=True)
        start, is_free, terms = self._point, self._is_free.copy(), [*self.rule.terms]
        if self._is_exact:
            design = self._draw_design(sample, len(sample.history.arrivals), is_posterior=True)
            origin = start.copy()
        is_indicator = np.array(["missing(" in term for term in terms])
        is_optional = np.isin(terms, [*self._optional])
        event_counts = np.diag(design.compute_moments(start).information) / design.scales**2
        is_kept = (event_counts >= _MIN_EVENTS) | is_indicator | ~is_optional
        is_free, start = is_free & is_kept, start * is_kept
        while True:
            if (is_invalid := design.find_collinear_terms(is_free)).any():
                problem = "is collinear" if is_invalid.sum() > 1 else "is constant"
            else:
                point, moments, is_invalid = design.maximise(start, is_free, penalised=False)
                problem = "separates"
            if not is_invalid.any():
                break
            if not len(removable := np.flatnonzero(is_invalid & is_optional)):
                invalid_terms = list(itertools.compress(terms, is_invalid))
                raise ValueError(_describe_problem(problem, invalid_terms, sample.history))
            for i in removable[len(removable) // 2 if problem == "separates" else -1 :]:
                # Without its indicator, nodes with a missing value would bias the other terms.
                is_kept[i] = is_indicator[i] and problem == "separates"
                is_free[i], start[i] = False, start[i] * is_kept[i]
        point += moments.compute_remaining_step(point - origin, is_free)
        coefficients = dict(itertools.compress(zip(terms, point.tolist(), strict=True), is_kept))
        rule = replace(self.rule, terms=coefficients or {terms[0]: 0.0})
        scales = design.scales[is_free]
        information = moments.compute_observed_information(is_free) / np.outer(scales, scales)
        block_scores = moments.block_scores[is_free] / scales[:, None]
        covariance, dispersion = information, 1.0
        if is_free.any():
            covariance, dispersion = estimate_covariance(block_scores, information)
        covariance = covariance / np.outer(scales, scales)
        space = ParameterSpace(rule, list(itertools.compress(terms, ~is_free)))
        return FitResult(
            rule,
            LogLikelihood(scored).compute_block_totals(rule),
            compute_uncertainties(space, space.start, covariance, block_scores.shape[1]),
            space,
            space.start,
            covariance,
            dispersion,
            len(scales) * math.log(max(scored.n_choices, 2)) / 2,
            float(np.log1p(np.abs(np.linalg.eigvalsh(information)) * _PRIOR_WIDTH**2).sum() / 2),
            _find_main_effects(
                list(itertools.compress(terms, is_free)), point[is_free] * scales, information
            ),
        )

    def _iterate(
        self, sample: EdgeSample, draw_count: int = 0, *, is_posterior: bool = False
    ) -> tuple[Design, Floats]:
        """Alternate between drawing a design and maximising its likelihood (stochastic EM).

        Return the last design, and the coefficients under which it was drawn.
        """
        choice_count, is_free = len(sample.targets) * (1 + sample.has_ties), self._is_free
        row_count = min(_DESIGN_VALUES // len(is_free), _MAX_ROWS)
        draw_count = draw_count or min(max(row_count // choice_count, _MIN_DRAWS), _MAX_DRAWS)
        for _ in range(_MAX_PASSES):
            design, start = self._draw_design(sample, draw_count, is_posterior), self._point
            point, moments, _ = design.maximise(start, is_free, penalised=True)
            # Candidates need only a rough fit, but orders bias the next fit towards the last one.
            step, remainder, lag = point - start, np.zeros(len(point)), 0.0
            is_near = step @ moments.information @ step < 0.1 * sample.n_choices + 4 * is_free.sum()
            if is_near and is_posterior:
                remainder = moments.compute_remaining_step(step, is_free)
                observed = moments.compute_observed_information(is_free)
                lag = float(remainder[is_free] @ observed @ remainder[is_free])
            self._set_point(point + remainder)
            if is_near and lag < 4 + 2 * is_free.sum():
                break
        return design, start

    def _draw_design(self, sample: EdgeSample, draw_count: int, is_posterior: bool) -> Design:
        """Unless `is_posterior`, the orders come from an approximation that serves prediction."""
        rule, seed, orders = self.rule, next(self._seeds), list_orders(sample)
        if sample.has_ties:
            weights = LogLikelihood(sample).collect_weights(rule)
            orders = sample_orders(sample, weights, _ORDER_COUNT, annealing_steps=1)[0]
        order_counts = np.diff(orders.batch_offsets)
        sweep_counts = count_sweeps(rule, sample)[orders.batches] * is_posterior

        def iter_chunks(part: slice) -> Iterator[DesignChunk]:
            replay = LogitReplay(rule, sample, orders, part, seed)
            return replay.iter_design(orders.batches[part], draw_count, sweep_counts[part])

        row_count = order_counts * sample.sizes @ np.minimum(sample.candidate_counts, draw_count)
        order_weights = sample.weights / order_counts
        if self._is_exact and row_count * len(rule.terms) > _MAX_STORED_VALUES:
            return Design(lambda: iter_chunks(slice(0, len(orders.batches))), sample, order_weights)
        chunks = itertools.chain(*map_parts(lambda part: list(iter_chunks(part)), orders))
        return Design(list(chunks).copy, sample, order_weights)


def count_sweeps(rule: Logit, sample: EdgeSample) -> Int64s:
    """Return how many Metropolis sweeps make each batch's order a draw from its posterior."""
    counts = np.minimum(3 * sample.sizes, sample.sizes + 20).clip(max=_MAX_SWEEPS)
    return np.where((sample.sizes > 1) & rule.uses_new_edges, counts, 0).astype(np.int64)


def _find_main_effects(terms: list[str], point: Floats, information: Floats) -> tuple[str, ...]:
    """For many terms, return the mechanisms with the largest joint Wald statistics."""
    effects = [{*map(get_effect_name, parse_term(term))} for term in terms]
    covariance, statistics = np.linalg.pinv(information, hermitian=True), {}
    for name in sorted(set().union(*effects)) if len(terms) > MAX_DESCRIBED_TERMS else ():
        mask = np.array([name in each for each in effects])
        statistics[name] = (
            point[mask] @ np.linalg.pinv(covariance[np.ix_(mask, mask)]) @ point[mask]
        )
    threshold = max(
        _MIN_WALD_STATISTIC, _MAIN_EFFECT_FRACTION * max(statistics.values(), default=0)
    )
    names = sorted(statistics, key=statistics.__getitem__, reverse=True)
    return tuple(name for name in names[:3] if statistics[name] >= threshold)


def list_missing_indicators(rule: Logit, history: History) -> list[str]:
    """Return the terms that keep missing attribute values from biasing the terms of `rule`."""
    factors = [factor for term in rule.terms for factor in parse_term(term)]
    present = {(factor.name, factor.argument) for factor in factors}
    indicators = {"value": "missing", "same": "either_missing", "absdiff": "either_missing"}
    terms = []
    for _, name, attribute in factors:
        is_absent = name in indicators and (indicators[name], attribute) not in present
        if is_absent and is_missing(get_attribute(history.graph.attributes, attribute)).any():
            terms.append(f"{indicators[name]}({attribute})")
    return list(dict.fromkeys(terms))


def _describe_problem(problem: str, terms: list[str], history: History) -> str:
    names = join_words([*map(repr, terms)])
    if problem == "is collinear":
        return f"the terms {names} are collinear, so their effects cannot be separated; remove one"
    if problem == "separates":
        return (
            f"the likelihood has no maximum, because of perfect separation by {names}: every "
            "choice agrees with it, so the coefficient would be infinite; remove the term"
        )
    statistics = {factor.name for factor in parse_term(terms[0])}
    hint = "remove it"
    if not history.repeats and statistics & {"repeat_count", "since_repeat", "repeat_lag"}:
        hint = "pass repeats=True (--repeats), or remove it"
    elif history.graph.is_two_mode and any(STATISTICS[name].hops for name in statistics):
        hint = "in a two-mode graph, use three_paths"
    return f"the term {names} is equal for all candidates, so it has no effect to estimate; {hint}"
