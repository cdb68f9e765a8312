"""Confidence intervals of fitted parameters, at any level."""

import math
from typing import NamedTuple, Protocol

lazy from scipy.special import stdtrit

from rankgrowth.growth.rules.declarations import Parameter
from rankgrowth.inference.fitting.parameter_space import WEIGHT_RATIO


def get_critical_value(level: float, n_blocks: int) -> float:
    """Return the two-sided Student's t quantile for a standard error from `n_blocks` blocks."""
    return float(stdtrit(max(n_blocks - 1, 1), (1 + level) / 2))


class Uncertainty(Protocol):
    def compute_interval(self, level: float) -> tuple[float, float]: ...

    @property
    def is_at_bound(self) -> bool:
        """Whether the optimiser stopped at a search limit, so that the value is no estimate."""


class WaldInterval(NamedTuple):
    """A Wald interval of a coordinate. An end beyond the search range is the parameter's bound."""

    declaration: Parameter
    coordinate: float
    error: float
    n_blocks: int

    @property
    def is_at_bound(self) -> bool:
        low, high = map(self.declaration.to_coordinate, (-math.inf, math.inf))
        return not low < self.coordinate < high

    def compute_interval(self, level: float) -> tuple[float, float]:
        declaration = self.declaration
        margin = get_critical_value(level, self.n_blocks) * self.error
        low, high = self.coordinate - margin, self.coordinate + margin
        return (
            declaration.from_coordinate(low)
            if low > declaration.to_coordinate(-math.inf)
            else float(declaration.bounds[0]),
            declaration.from_coordinate(high)
            if high < declaration.to_coordinate(math.inf)
            else float(declaration.bounds[1]),
        )


class LogitInterval(NamedTuple):
    """A Wald interval of the logit of a mixture weight.

    The logit scale excludes 0 and 1. The interval is extended to either if the Wald interval of the
    untransformed weight contains it.
    """

    weight: float
    error: float
    n_blocks: int

    @property
    def is_at_bound(self) -> bool:
        return min(self.weight, 1 - self.weight) < 1.01 * WEIGHT_RATIO.search_range[0]

    def compute_interval(self, level: float) -> tuple[float, float]:
        weight, complement = self.weight, 1 - self.weight
        log_factor = get_critical_value(level, self.n_blocks) * self.error
        factor, margin = math.exp(min(log_factor, 700)), log_factor * weight * complement
        low = max(weight / (weight + complement * factor), weight - 2 * margin)
        high = min(weight / (weight + complement / factor), weight + 2 * margin)
        return low if margin < weight else 0.0, high if margin < complement else 1.0


class GridProfileInterval(NamedTuple):
    """A profile interval. `z_scores` has each value's deficit from `best`, in standard errors."""

    best: float
    bounds: tuple[float, float]
    z_scores: dict[int, float]
    n_blocks: int

    @property
    def is_at_bound(self) -> bool:
        return False

    def compute_interval(self, level: float) -> tuple[float, float]:
        critical = get_critical_value(level, self.n_blocks)
        rejected = [value for value, score in self.z_scores.items() if score > critical]
        low = max((value for value in rejected if value < self.best), default=self.bounds[0])
        return low, min((value for value in rejected if value > self.best), default=self.bounds[1])
