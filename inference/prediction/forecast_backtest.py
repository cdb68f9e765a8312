"""Forecasts from earlier origins, and the calibration of interval widths on them."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from rankgrowth.inference.prediction.forecast_horizon import Horizon
from rankgrowth.inference.prediction.forecast_model import GainModel
from rankgrowth.inference.prediction.forecast_timeline import compute_ranks
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.threads import map_in_threads

LEVEL, SIMULATION_COUNT = 0.9, 200
_TOP_COUNT, _RECENT_FRACTIONS = 300, (0.1, 0.3)
_WIDTHS, _BACKTEST_DISCOUNT = np.geomspace(1, 4, 29), 0.7
_SIMULATIONS_PER_JOB = 10

type _Advance = Callable[[int], object]  # of a progress bar


class Samples(NamedTuple):
    """A sorted row of simulated values from 1 to `max_value` for each node."""

    values: Ints
    max_value: int
    width: float = 1.0  # multiplies each value's distance from its row's median, on a log scale

    def get_quantiles(self, level: float = LEVEL, rows: Any = slice(None)) -> Any:
        """Return three arrays: the medians, and the limits of the central intervals."""
        values, count = self.values[rows], self.values.shape[1]
        tail = max(int((count + 1) * (1 - level) / 2) - 1, 0)
        quantiles = values[..., [count // 2, tail, count - 1 - tail]].T
        widened = quantiles[0] * (quantiles / quantiles[0]) ** self.width
        return np.rint(np.clip(widened, 1, self.max_value)).astype(np.int64)

    def compute_cdf(self, value: int, rows: Any = slice(None)) -> Any:
        values = self.values[rows]
        medians = values[..., values.shape[-1] // 2, None]
        limits = medians * ((value + 0.5) / medians) ** (1 / self.width)
        return np.maximum((values < limits).mean(axis=-1), value >= self.max_value)

    def compute_coverage(self, observed: Ints) -> float:
        _, low, high = self.get_quantiles()
        return float(np.mean((low <= observed) & (observed <= high)))


def draw_samples(
    model: GainModel, degrees: Ints, nodes: Ints, volumes: Floats, seed: int, advance: _Advance
) -> list[Samples]:
    """Return samples of the rank and of 1 + the gain of `nodes`, given all nodes' `degrees`."""
    order, values = np.argsort(model.nodes), np.empty((2, len(nodes), len(volumes)), np.int32)
    rows = order[model.nodes[order].searchsorted(nodes)]
    current, starts = degrees[model.nodes], range(0, len(volumes), _SIMULATIONS_PER_JOB)

    def simulate_block(start: int) -> int:
        rng = np.random.default_rng([seed, 1, start])
        columns = slice(start, start + _SIMULATIONS_PER_JOB)
        block = [model.simulate(current, rows, volume, rng) for volume in volumes[columns]]
        values[:, :, columns] = np.moveaxis(np.array(block, np.int32), 0, -1)
        return len(block)

    for count in map_in_threads(simulate_block, starts, model.thread_count):
        advance(count)
    values[1] += 1
    values.sort()
    return [Samples(each, max(len(order), int(each.max(initial=1)))) for each in values]


class Backtest:
    """A forecast from `start` to `end` for the top nodes at `start`, with the observed outcome."""

    def __init__(
        self, horizon: Horizon, start: int, end: int, seed: int, advance: _Advance
    ) -> None:
        timeline, length = horizon.timeline, horizon.measure_window(start, end)
        self.start, self.end, self._times = start, end, horizon.times
        model = GainModel(timeline, start, volume := horizon.predict_volume(start, length), seed)
        degrees, final = timeline.count_gains(0, start), timeline.count_gains(0, end)
        nodes = model.nodes[np.argsort(-degrees[model.nodes], kind="stable")]
        nodes = nodes[: min(_TOP_COUNT, np.count_nonzero(degrees))]
        volumes = horizon.draw_volumes(start, length, seed, SIMULATION_COUNT)
        self.samples = draw_samples(model, degrees, nodes, volumes, seed, advance)
        self.observed = compute_ranks(final, nodes), 1 + (final - degrees)[nodes]
        self.naive_ranks = [compute_ranks(degrees, nodes)]
        for fraction in _RECENT_FRACTIONS:
            since = timeline.find_earlier_origin(start, 1 / (1 - fraction))
            values = degrees + timeline.count_gains(since, start) * volume / (start - since)
            self.naive_ranks.append(compute_ranks(np.unique(values, return_inverse=True)[1], nodes))

    def summarise(self, backtests: list[Backtest]) -> dict[str, Any]:
        """Return the scores, after calibration on those of `backtests` that ended by `start`."""
        ranks, gains = calibrate(self.samples, [b for b in backtests if b.end <= self.start])
        predictions = np.array([ranks.get_quantiles()[0], *self.naive_ranks])
        errors = np.abs(np.log(predictions / self.observed[0])).mean(axis=1)
        return {
            "origin": self._times[self.start - 1],
            "edges": self.start,
            "new_edges": self.end - self.start,
            "coverage": ranks.compute_coverage(self.observed[0]),
            "degree_coverage": gains.compute_coverage(self.observed[1]),
            "error": errors[0],
            "error_ranks_stay": errors[1],
            "error_gains_continue": errors[2:].min(),
        }


def calibrate(samples: list[Samples], backtests: list[Backtest]) -> Iterable[Samples]:
    """Yield the ranks and the gains, with the least widths that reach `LEVEL` on `backtests`."""
    weights = _BACKTEST_DISCOUNT ** np.arange(len(backtests))[::-1]
    for i, uncalibrated in enumerate(samples):
        for width in _WIDTHS:
            trials = [(b.samples[i]._replace(width=width), b.observed[i]) for b in backtests]
            if weights @ [s.compute_coverage(o) for s, o in trials] >= LEVEL * weights.sum():
                break
        yield uncalibrated._replace(width=width)
