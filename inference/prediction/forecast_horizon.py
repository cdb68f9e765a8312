"""A forecast's horizon: its backtest windows, and its number of new edges (its *volume*)."""

import bisect
from contextlib import suppress
from typing import Any

import numpy as np

from rankgrowth.graphstore.timestamps import TICKS_PER_SECOND, convert_unix_times, parse_time_limit
from rankgrowth.inference.prediction.forecast_model import MIN_HISTORY_EDGES, list_training_windows
from rankgrowth.inference.prediction.forecast_timeline import Timeline
from rankgrowth.utils.array_types import Floats

_MIN_BACKTESTS, _MAX_BACKTESTS, _MIN_BACKTEST_SPACING = 2, 6, 1.04
_MAX_RATIO = 2  # of the horizon to the history, in edges and in time
_VOLUME_WEIGHTS, _DEGREES_OF_FREEDOM, _MAX_LOG_ERROR = 0.8 ** np.arange(12), 5, 3


class Horizon:
    """A `length` on a clock that counts edges or, if `is_timed`, time up to and including `end`."""

    def __init__(self, timeline: Timeline, until: Any, new_edges: int) -> None:
        self.timeline, self.is_timed, self.times = timeline, until is not None, timeline.times
        self.positions: Any = np.arange(1, timeline.edge_count + 1)  # of each edge, on the clock
        self.end, zero = timeline.edge_count + new_edges, 0
        if self.is_timed:
            self.times, self.end = _parse_until(until, self.times)
            # The clock starts at the first percentile, so that a few stray times do not count.
            self.positions, zero = self.times, self.times[len(self.times) // 100]
        self._unit: Any = np.timedelta64(1, "s") if self.positions.dtype.kind == "M" else 1
        self._clock = np.append(-np.inf, (self.positions - zero) / self._unit)  # by origin
        self.length = float((self.end - self.positions[-1]) / self._unit)
        if not 0 < self.length < np.inf:
            raise ValueError(
                f"until must be after the last edge's time, {format_time(self.times[-1])}, got "
                f"{until!r}; to forecast from an earlier time, pass graph.before(time)"
            )

    def _find_start(self, end: int, origin: int, length: float) -> int:
        """Return the start of a window up to `end`, as long relatively as `length` at `origin`."""
        earlier = self.timeline.boundaries[: self.timeline.boundaries.searchsorted(end)]
        clock = self._clock[end] * self._clock[origin] / (self._clock[origin] + length)
        return int(earlier[np.abs(self._clock[earlier] - clock).argmin()])

    def measure_window(self, start: int, end: int) -> float:
        return float(self._clock[end] - self._clock[start])

    def predict_volume(self, origin: int, length: float) -> float:
        """Extrapolate the rate of the last ``length / 2``, within 2% to 50% of the history."""
        now, origins = self._clock[origin], self.timeline.boundaries[1:]
        period = max(min(length, now) / 2, now / 50) if now > 0 else length
        count = origin - np.interp(now - period, self._clock[origins], origins, left=0)
        return float(count * length / period) if self.is_timed else length

    def draw_volumes(self, origin: int, length: float, seed: int, size: int) -> Floats:
        """Draw log-t errors, with the scale of `predict_volume`'s errors before `origin`."""
        errors, end = list[float](), origin
        while self.is_timed and len(errors) < len(_VOLUME_WEIGHTS) and end > MIN_HISTORY_EDGES:
            if (start := self._find_start(end, origin, length)) < MIN_HISTORY_EDGES:
                break
            predicted = self.predict_volume(start, self.measure_window(start, end))
            errors.append(np.log((end - start) / predicted) ** 2)
            end = self.timeline.find_earlier_origin(end, (end / start) ** 0.25)
        weights = _VOLUME_WEIGHTS[: len(errors)]
        scale = np.average(errors, weights=weights) ** 0.5 if errors else float(self.is_timed)
        draws = scale * np.random.default_rng([seed, 2]).standard_t(_DEGREES_OF_FREEDOM, size)
        factors = np.exp(draws.clip(-_MAX_LOG_ERROR, _MAX_LOG_ERROR))
        return self.predict_volume(origin, length) * factors

    def _can_train(self, origin: int, length: float) -> bool:
        volume = self.predict_volume(origin, length)
        return bool(list_training_windows(self.timeline, origin, volume))

    def _list_backtests(self, length: float) -> list[tuple[int, int]]:
        end = last = self.timeline.edge_count
        is_too_long = length > _MAX_RATIO * self._clock[last]
        if is_too_long or self.predict_volume(last, length) > _MAX_RATIO * last:
            return []
        windows = []
        for _ in range(_MAX_BACKTESTS if self._can_train(last, length) else 0):
            if (start := self._find_start(end, last, length)) < MIN_HISTORY_EDGES:
                break
            if self._can_train(start, self.measure_window(start, end)):
                windows.append((start, end))
            spacing = max((end / start) ** 0.5, _MIN_BACKTEST_SPACING)
            end = self.timeline.find_earlier_origin(end, spacing)
        return windows[::-1] if len(windows) >= _MIN_BACKTESTS else []

    def plan_backtests(self) -> list[tuple[int, int]]:
        """Return each backtest's (start, end), earliest first. Raise ValueError if too few fit."""
        if windows := self._list_backtests(self.length):
            return windows
        lengths = np.linspace(0, min(self.length, _MAX_RATIO * self._clock[-1]), 10_000, False)
        lengths = np.unique(lengths if (self._clock[1:] % 1).any() else lengths.astype(int))[1:]
        count = bisect.bisect(lengths, False, key=lambda length: not self._list_backtests(length))
        advice = "it supports none: backtests need about 150 edges and 4 distinct times"
        if count:
            until = format_time(self.positions[-1] + lengths[count - 1] * self._unit)
            value = f"until={until}" if self.is_timed else f"new_edges={lengths[count - 1]}"
            advice = f"the longest horizon that it supports is {value}"
        raise ValueError(f"the history is too short to backtest this horizon; {advice}")


def _parse_until(until: Any, times: Any) -> tuple[Any, Any]:
    """Return `times` and `until` in one type. A date for `until` converts Unix times to dates."""
    if times.dtype.kind != "M":
        with suppress(ValueError):
            until = float(until) if isinstance(until, str) else until
        parse_time_limit(until, times)  # raises ValueError for a date, unless times are Unix times
        if not isinstance(until, int | float | np.number):
            ticks = parse_time_limit("1970-01-01T00:00:01", times)
            times = convert_unix_times(times, {n: u for u, n in TICKS_PER_SECOND.items()}[ticks])
    if times.dtype.kind == "M":
        times = times.astype("datetime64[us]")  # nanoseconds would overflow in 2262
    return times, parse_time_limit(until, times)


def format_time(time: Any) -> str:
    """Format a number in full, or a date to the second, without trailing zero fields."""
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time.astype("datetime64[s]"), "auto"))
    return np.format_float_positional(time, trim="-")
