"""A negative binomial regression of the nodes' future gains, and simulation from it."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, gammaln, softmax

from rankgrowth.growth.samplers.negative_binomial import draw_negative_binomials
from rankgrowth.inference.prediction.forecast_timeline import Timeline, compute_ranks
from rankgrowth.utils.array_types import Floats, Ints

MIN_HISTORY_EDGES = 50
_WINDOW_WEIGHTS = 0.5 ** np.arange(4)  # of the training windows, latest first
# However short the horizon, a training window has this many edges, or adds this fraction.
_MIN_WINDOW_EDGES, _MIN_WINDOW_RATIO = 2000, 0.25
_ROWS_PER_WINDOW, _SHAPE_COLUMNS, _RIDGE_PENALTY, _INTERCEPT_PENALTY = 1500, 5, 10.0, 0.1
# In a simulation, all existing nodes share one log-normal factor, and all new nodes another.
_GAIN_SIGMA, _NEW_DEGREE_SIGMA = 0.15, 0.2


def list_training_windows(timeline: Timeline, origin: int, volume: float) -> list[tuple[int, int]]:
    """Return half-overlapping (start, end) that grow by about the factor that `volume` edges do."""
    factor = 1 + max(volume / origin, min(_MIN_WINDOW_EDGES / origin, _MIN_WINDOW_RATIO))
    ends = [origin]
    while len(ends) < len(_WINDOW_WEIGHTS):
        ends.append(timeline.find_earlier_origin(ends[-1], factor**0.5))
    windows = [(timeline.find_earlier_origin(end, factor), end) for end in ends]
    return [window for window in windows if window[0] >= MIN_HISTORY_EDGES]


class GainModel:
    """The distribution of the gains after `origin`, for a horizon of about `volume` edges.

    It is a mixture of one fit for each training window, so it includes their disagreement.
    """

    def __init__(self, timeline: Timeline, origin: int, volume: float, seed: int) -> None:
        self.nodes, self.thread_count = timeline.list_nodes(origin), timeline.thread_count
        windows = list_training_windows(timeline, origin, volume)
        predictors = timeline.iter_predictors([origin, *(start for start, _ in windows)])
        current, rng, self._fits = next(predictors)[self.nodes], np.random.default_rng(seed), []
        for (start, end), past in zip(windows, predictors, strict=True):
            nodes, gains = timeline.list_nodes(start), timeline.count_gains(start, end)
            # Sampling by degree does not bias the regression, and favours the top ranks.
            rows = nodes[timeline.can_gain[nodes]]
            keys = rng.exponential((timeline.count_gains(0, start)[rows] + 0.5) ** -2)
            rows = rows[np.argsort(keys)[:_ROWS_PER_WINDOW]]
            log_means, shapes = regress_counts(past[rows], gains[rows], current)
            rates = softmax(np.where(timeline.can_gain[self.nodes], log_means, -np.inf))
            rates *= gains[nodes].sum() / (end - start)
            # New nodes scale in number with the node count, and in degree with the mean degree.
            new_gains, growth = np.delete(gains, nodes), len(self.nodes) / len(nodes)
            new_degrees = np.sort(new_gains[new_gains > 0]) * float(origin / start / growth)
            length = origin * (end / start - 1)
            self._fits.append((rates, shapes, length, len(new_degrees) * growth, new_degrees))

    def simulate(
        self, degrees: Ints, rows: Ints, volume: float, rng: np.random.Generator
    ) -> tuple[Ints, Ints]:
        """Return the ranks and gains of ``nodes[rows]`` after `volume` new edges."""
        weights = _WINDOW_WEIGHTS[: len(self._fits)]
        index = rng.choice(len(weights), p=weights / weights.sum())
        rates, shapes, length, new_count, new_degrees = self._fits[index]
        means = rates * (volume * rng.lognormal(0, _GAIN_SIGMA))
        gains = draw_negative_binomials(means, shapes, rng)
        new = rng.choice(new_degrees, rng.poisson(new_count * volume / length))
        new *= (volume / length) ** 0.5 * rng.lognormal(0, _NEW_DEGREE_SIGMA)
        future = np.concatenate([degrees + gains, (new + rng.random(len(new))).astype(int)])
        np.minimum(future, len(future) - 1, out=future)
        return compute_ranks(future, rows), future[rows] - degrees[rows]


def regress_counts(predictors: Floats, counts: Ints, queries: Floats) -> tuple[Floats, Floats]:
    """Return the negative binomial's log mean and shape at each row of `queries`.

    Both are log-linear, with ridge-penalised slopes. The shape uses only the first predictors.
    """
    centre = predictors.mean(axis=0)
    design, queries = (np.insert(rows - centre, 0, 1, axis=1) for rows in (predictors, queries))
    split, shape_design = design.shape[1], design[:, :_SHAPE_COLUMNS]
    penalties = np.full(split + shape_design.shape[1], _RIDGE_PENALTY)
    penalties[[0, split]] = _INTERCEPT_PENALTY

    def compute_loss(values: Floats) -> tuple[float, Floats]:
        log_means, log_shapes = design @ values[:split], shape_design @ values[split:]
        shapes, log_totals = np.exp(log_shapes.clip(-20, 20)), np.logaddexp(log_means, log_shapes)
        log_p, log_q = log_shapes - log_totals, log_means - log_totals
        logs = gammaln(counts + shapes) - gammaln(shapes) + shapes * log_p + counts * log_q
        scores = counts * np.exp(log_p) - shapes * np.exp(log_q)
        shape_scores = shapes * (digamma(counts + shapes) - digamma(shapes) + log_p) - scores
        gradient = np.append(scores @ design, shape_scores @ shape_design)
        return float(penalties @ values**2 / 2 - logs.sum()), penalties * values - gradient

    values = minimize(compute_loss, np.zeros(len(penalties)), jac=True, method="L-BFGS-B").x
    return queries @ values[:split], np.exp(queries[:, :_SHAPE_COLUMNS] @ values[split:])
