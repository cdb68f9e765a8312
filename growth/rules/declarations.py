"""How a rule declares the parameters that `infer` fits."""

import dataclasses
import math
from typing import Any, Literal, NamedTuple

from rankgrowth.utils.validation import check_choice, check_float

type Transform = Literal["linear", "log", "integer"]

DIFFERENCE_STEP = 0.02  # of the optimizer's finite differences, in coordinates
_LOG_UNIT = 1.5
_MAX_LOG_FACTOR, _MAX_LINEAR_UNITS = 1e9, 1e4  # how far an unbounded parameter is searched


class Parameter(NamedTuple):
    """A parameter's range, and its coordinate for the optimizer.

    Attributes
    ----------
    bounds
        The limits of the parameter itself.
    search_range
        The values that are tried. They lie at least a `DIFFERENCE_STEP` inside `bounds`.
    unit
        A large change of the transformed value. It is 1 in coordinates.
    transform
        An "integer" has no coordinate, and is searched on a geometric grid.
    shift
        Added before a log is taken, so that 0 has a finite coordinate.
    nested_value
        The value at which the rule becomes a simpler variant.
    """

    bounds: tuple[float, float]
    search_range: tuple[float, float]
    unit: float = _LOG_UNIT
    transform: Transform = "log"
    shift: float = 0
    nested_value: float | None = None

    def to_coordinate(self, value: float) -> float:
        """Return the coordinate of the nearest value in `search_range`."""
        value = min(max(value, self.search_range[0]), self.search_range[1])
        return (math.log(value + self.shift) if self.transform == "log" else value) / self.unit

    def from_coordinate(self, coordinate: float) -> float:
        scaled = float(coordinate * self.unit)
        return math.exp(scaled) - self.shift if self.transform == "log" else scaled


def parameter(
    default: float,
    *,
    bounds: tuple[float, float] = (-math.inf, math.inf),
    transform: Transform = "linear",
) -> Any:
    """Declare a field of a `Rule` that `infer` fits.

    Parameters
    ----------
    default : float
        The field's default. Unless it is 0, it should be of the same order of magnitude as the
        values that you expect.
    bounds : pair of float, optional
        The lowest and highest valid value. Either may be infinite.
    transform : {"linear", "log", "integer"}, default "linear"
        The scale of the search and of the interval. "log" suits a positive number of unknown
        magnitude, and "integer" a count of 1 or more.

    Returns
    -------
    dataclasses.Field

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> import numpy as np
    >>> import rankgrowth as rg
    >>> @dataclass(frozen=True)
    ... class Recency(rg.Rule):
    ...     decay: float = rg.parameter(0.5, bounds=(0, 5))
    ...
    ...     def log_weights(self, graph, source):
    ...         return -self.decay * np.log(np.arange(graph.n_nodes, 0, -1))
    >>> graph = rg.grow(300, rule=Recency(1.0), rng=1)
    >>> low, high = rg.infer(graph, Recency()).best.interval("decay")
    >>> low < 1.0 < high
    True
    """
    check_choice("transform", transform, ("linear", "log", "integer"))
    if not (isinstance(bounds, tuple | list) and len(bounds) == 2 and bounds[0] < bounds[1]):
        raise ValueError(f"bounds must be a pair (low, high) with low < high, got {bounds!r}")
    low, high = map(float, bounds)
    if transform != "linear":
        low = max(low, transform == "integer")
    value = check_float("default", default, low, high)
    if transform == "log" and value == 0:
        raise ValueError(f"default must be above 0 with transform='log', got {default!r}")
    unit, search_range = _LOG_UNIT, (low, high)
    if transform == "log":
        factor = math.exp(1.01 * DIFFERENCE_STEP * unit)
        min_value, max_value = value / _MAX_LOG_FACTOR, value * _MAX_LOG_FACTOR
        search_range = max(low * factor, min_value), min(high / factor, max_value)
    elif transform == "linear":
        unit = min((high - low) / 10, abs(value) or 0.5)
        margin, radius = 1.01 * DIFFERENCE_STEP * unit, _MAX_LINEAR_UNITS * unit
        search_range = max(low + margin, value - radius), min(high - margin, value + radius)
    if search_range[0] >= search_range[1]:
        raise ValueError(f"bounds={bounds!r} are too narrow for transform={transform!r}")
    declaration = Parameter((low, high), search_range, unit, transform)
    return dataclasses.field(default=default, metadata={"parameter": declaration})
