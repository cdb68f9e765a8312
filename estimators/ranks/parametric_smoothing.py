"""Smoothing an estimated rank curve towards a degree law, as far as the sample agrees with one.

Each law is fitted to the log ranks at a few degrees by generalised least squares, once as it is,
and once free to bend, since a law that is only nearly right would pass its bias on. The fits and
the unsmoothed curve are then averaged, each with weight exp(-chi^2 / 2 - a penalty for freedom).
A law that the sample contradicts gets no weight, so none is ever assumed.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from rankgrowth.estimators.ranks import survival_functions as laws
from rankgrowth.estimators.ranks.rank_curve import RankCurve
from rankgrowth.estimators.ranks.weighted_sample import Histogram
from rankgrowth.utils.array_types import Floats, Ints

# Log weight lost for a law's second parameter, for bending, and for each knot of the raw curve.
_PARAMETER_PENALTY = 4
_BEND_PENALTY = 2
_KNOT_PENALTY = 1.5
# A bend is a Gaussian process of this height in log rank, and of this length in log degree.
_BEND_HEIGHT = 0.5
_BEND_LENGTH = 3
_PARAMETER_VARIANCE = 100  # as good as a flat prior
_BAND_GAIN = 0.9
# The least ratio of ranks between the first knots; its square between the later ones.
_KNOT_SPACING = 1.3
_LARGEST_KNOT_ERROR = 0.35
_FEWEST_KNOTS = 5
_NEWTON_STEPS = 8
_NUDGE = 1e-5
_SHARE_OF_A_DRAW = 0.3


class _Knots(NamedTuple):
    """Places on the curve, their log ranks, the covariance of those, and its inverse root."""

    places: list[int]
    observed: Floats
    covariance: Floats
    whiten: Floats


class _Fit(NamedTuple):
    """The number of nodes above each degree, its variance, and the fit's log weight."""

    above: Floats
    variance: Floats
    score: float


def smoothed(curve: RankCurve, sample: Histogram) -> RankCurve:
    """The curve, moved towards the laws that fit it."""
    # A count that rests on few draws, or on none, is more often too low than too high.
    fading = np.minimum(1, sample.counted.max(initial=1) / np.maximum(curve.values, 1))
    lifted = np.minimum(curve.above + _SHARE_OF_A_DRAW * fading * curve.unseen, curve.most)
    curve = replace(curve, above=np.minimum.accumulate(lifted))
    k_min = int(sample.counted.min(initial=sample.values[0]))
    variance = curve.variance + curve.unseen**2
    knots = _knots(curve, sample, variance, k_min)
    if len(knots.places) < _FEWEST_KNOTS or not k_min:
        return curve
    raw = _Fit(curve.above, variance, -_KNOT_PENALTY * (len(knots.places) - 2))
    with np.errstate(all="ignore"):  # a law that fits badly may overflow; it is left out
        fits = [raw, *_fits(curve, sample, knots, k_min)]
    aboves, variances, scores = map(np.array, zip(*fits, strict=True))
    # In the tail, hubs that were counted say more than any law. The law's variance is halved
    # because the two share much of their error.
    trusts = variance / (variance + variances / 2 + 1e-9)
    trusts[0] = 0
    weights, curves = special.softmax(scores), raw.above + trusts * (aboves - raw.above)
    mean = weights @ curves
    above = np.minimum.accumulate(np.clip(mean, curve.least, curve.most))
    estimated = np.maximum(above - curve.counted, 0)
    # The band takes only part of the gain, and no law knows the size better than the sample does.
    narrowing = 1 - _BAND_GAIN * (weights @ trusts) ** 2
    from_size = curve.variance[0] * (estimated / (estimated[0] + 1)) ** 2
    within = np.maximum(from_size, weights @ np.minimum(variances, variance))
    between = weights @ (curves - mean) ** 2
    return replace(
        curve,
        above=above,
        estimated=estimated,
        variance=np.clip(within, narrowing * curve.variance, curve.variance) + between,
        unseen=narrowing * curve.unseen,
    )


def _knots(curve: RankCurve, sample: Histogram, variance: Floats, k_min: int) -> _Knots:
    """Where to compare: well-measured ranks, far enough apart to tell something new."""
    above, places = curve.above, [0]
    usable = (curve.values >= k_min) & (variance + above < (_LARGEST_KNOT_ERROR * above) ** 2)
    for i in np.flatnonzero(usable).tolist():
        if above[i] * _KNOT_SPACING ** (1 if len(places) < 3 else 2) <= above[places[-1]]:
            places.append(i)
    ranks = above[places]
    errors = sample.sum_above(sample.errors, curve.values[places]) / ranks
    # Even a graph grown by the law departs from it, by the noise of counting.
    covariance = errors.T @ errors + 1 / np.maximum.outer(ranks, ranks)
    return _Knots(places, np.log(ranks), covariance, np.linalg.inv(np.linalg.cholesky(covariance)))


def _fits(curve: RankCurve, sample: Histogram, knots: _Knots, k_min: int) -> Iterator[_Fit]:
    k_max = int(sample.counted.max(initial=sample.values[-1]))
    median = int(curve.values[np.argmax(curve.above < curve.above[0] / 2)])
    degrees = np.maximum(curve.values, k_min - 1)
    for law in laws.candidates(k_min, median, k_max):
        for fit in _straight_and_bent(*_least_squares(law, degrees, knots), degrees, knots):
            if np.isfinite([fit.score, *fit.above, *fit.variance]).all():
                yield fit._replace(score=fit.score - _PARAMETER_PENALTY * (len(law.guess) - 1))


def _least_squares(law: laws.Law, degrees: Ints, knots: _Knots) -> tuple[Floats, Floats]:
    """The law's log ranks, and their slopes in the logs of the size and of its parameters."""

    def log_ranks(logs: Floats, k: Ints) -> Floats:
        return np.asarray(logs[0] + law.log_share_above(k, *np.exp(logs[1:])))

    def slopes(logs: Floats, k: Ints) -> Floats:
        nudged = [log_ranks(logs + nudge, k) for nudge in _NUDGE * np.eye(len(logs))]
        return np.asarray((np.array(nudged) - log_ranks(logs, k)).T / _NUDGE)

    logs = np.array([knots.observed[0], *np.log(law.guess)])
    for _ in range(_NEWTON_STEPS):
        design = knots.whiten @ slopes(logs, degrees[knots.places])
        misfit = knots.whiten @ (knots.observed - log_ranks(logs, degrees[knots.places]))
        step = np.linalg.solve(design.T @ design + 1e-6 * np.eye(len(logs)), design.T @ misfit)
        logs = logs + step / max(1, np.abs(step).max())
    return log_ranks(logs, degrees), np.nan_to_num(slopes(logs, degrees))


def _straight_and_bent(
    log_ranks: Floats, slopes: Floats, degrees: Ints, knots: _Knots
) -> Iterator[_Fit]:
    """Kriging from the knots, with the law as the trend."""
    places, misfit = knots.places, knots.observed - log_ranks[knots.places]
    trend = _PARAMETER_VARIANCE * slopes @ slopes[places].T
    trend_variance = _PARAMETER_VARIANCE * (slopes**2).sum(axis=1)
    apart = np.log((degrees[:, None] + 1) / (degrees[places] + 1)) / _BEND_LENGTH
    straight_volume = np.linalg.slogdet(trend[places] + knots.covariance).logabsdet
    for height, penalty in (0, 0), (_BEND_HEIGHT, _BEND_PENALTY):
        prior = trend + height**2 * np.exp(-(apart**2) / 2)
        total = prior[places] + knots.covariance
        gains = np.linalg.solve(total, prior.T).T
        above = np.exp(log_ranks + gains @ misfit)
        log_variance = np.maximum(trend_variance + height**2 - (gains * prior).sum(axis=1), 0)
        chi_square = misfit @ np.linalg.solve(total, misfit)
        volume = np.linalg.slogdet(total).logabsdet - straight_volume
        yield _Fit(above, above + above**2 * log_variance, -(chi_square + volume) / 2 - penalty)
