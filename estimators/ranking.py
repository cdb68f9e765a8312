"""Estimated ranks of the degree or another node value."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas
lazy from matplotlib.axes import Axes

from rankgrowth.estimators.ranks.rank_curve import RankCurve
from rankgrowth.utils.array_types import Floats
lazy from rankgrowth.plots.figures import resolve_axes
lazy from rankgrowth.plots.ranks import draw_rank_curve
lazy from rankgrowth.plots.rendering import render_template

_TYPICAL_TOP_FRACTIONS = (0.5, 0.1, 0.01, 0.001)
# The axis is logarithmic if the maximum value exceeds this multiple of the median.
_LOG_AXIS_RATIO = 5


class Ranking:
    """The estimated ranks and mean of a node value, as returned by `Estimate.of`.

    Attributes
    ----------
    name : str
        The name of the value.
    scope : str
        A description of the set of nodes that is ranked.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> in_degree = rg.estimate(rg.grow(50, rng=1)).of("in_degree")
    >>> in_degree.rank(1_000), round(in_degree.mean, 2)
    (1.0, 2.88)
    """

    def __init__(self, name: str, curve: RankCurve, observed: ArrayLike, scope: str) -> None:
        self.name, self.scope = name, scope
        self._curve = curve
        self._observed = np.unique(observed)

    @property
    def size(self) -> float:
        """The number of nodes."""
        return float(self._curve.above[0])

    @property
    def mean(self) -> float:
        """The mean over the nodes."""
        return float(self._curve.mean)

    @property
    def bounded(self) -> bool:
        """False if the sample is too small to bound the size; upper limits are then infinite."""
        return bool(self._curve.bounded)

    @property
    def caution(self) -> str | None:
        """A warning if the estimates may be unreliable, and otherwise None."""
        return None if self._curve.representative else "the crawl is too short to bound the ranks"

    def rank(self, values: ArrayLike) -> Any:
        """Return 1 + the number of nodes with a greater value.

        Parameters
        ----------
        values : number or array

        Returns
        -------
        float or array
            From 1 to `size`, and non-increasing in the value.
        """
        return self._look_up_ranks(self._curve.above, values)

    def interval(self, values: ArrayLike, level: float = 0.95) -> tuple[Any, Any]:
        """Return the confidence interval for the rank of each value.

        Parameters
        ----------
        values : number or array
        level : float
            The confidence level.

        Returns
        -------
        low, high : float or array
        """
        low, high = self._curve.compute_band(level)
        return self._look_up_ranks(low, values), self._look_up_ranks(high, values)

    def percentile(self, values: ArrayLike) -> Any:
        """Return the percentage of nodes whose value is at most `values`, a number or an array."""
        return 100 * (1 - self._evaluate_curve(self._curve.above, values) / self.size)

    def value_at(self, top: ArrayLike) -> Any:
        """Return the threshold value for the `top` fraction of the nodes.

        Parameters
        ----------
        top : float or array
            A fraction in (0, 1], such as 0.01 for the top 1%.

        Returns
        -------
        number or array
            The largest value that at least this fraction of the nodes reach. It never exceeds the
            largest observed value.
        """
        fractions = np.asarray(top)
        if fractions.dtype.kind not in "iuf" or not ((fractions > 0) & (fractions <= 1)).all():
            raise ValueError(f"top must be a fraction in (0, 1], such as 0.01, got {top!r}")
        curve = self._curve
        index = np.searchsorted(-curve.above, -fractions * self.size * (1 - 1e-12), "right")
        value = np.minimum(
            curve.values[np.minimum(index, len(curve.above) - 1)], self._observed[-1]
        )
        return value if fractions.ndim else value.item()

    def mean_interval(self, level: float = 0.95) -> tuple[float, float]:
        """Return the confidence interval for the mean."""
        low, high = self._curve.compute_mean_interval(level)
        return float(low), float(high)

    def to_pandas(self, level: float = 0.95) -> pandas.DataFrame:
        """Return a row per observed value: the value, `rank`, `low`, `high` and `percentile`."""
        low, high = self.interval(self._observed, level)
        ranks = {"rank": self.rank(self._observed), "low": low, "high": high}
        table = pandas.DataFrame(ranks | {"percentile": self.percentile(self._observed)})
        table.insert(0, "value" if self.name in table else self.name, self._observed)
        return table

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot rank against the value, with its 95% confidence band, on `ax` or new axes."""
        observed = self._observed
        logarithmic = observed[0] >= 0 and observed[-1] > _LOG_AXIS_RATIO * np.median(observed)
        values = observed[observed > 0] if logarithmic else observed
        return self._draw_curve(
            ax, values, label="estimate", quantity=self.name, logarithmic=logarithmic
        )

    def _draw_curve(self, ax: Axes | None, values: Floats, **style: Any) -> Axes:
        axes = resolve_axes(ax)
        draw_rank_curve(axes, values, self.rank(values), *self.interval(values), **style)
        return axes

    def _look_up_ranks(self, above: Floats, values: ArrayLike) -> Any:
        return self._evaluate_curve(np.minimum(1 + above, above[0]), values)

    def _evaluate_curve(self, counts: Floats, values: ArrayLike) -> Any:
        array = self._validate_values(values)
        result = counts[np.maximum(np.searchsorted(self._curve.values, array, "right") - 1, 0)]
        return result if array.ndim else float(result)

    def _validate_values(self, values: ArrayLike) -> Any:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf" or np.isnan(array).any():
            raise ValueError(f"values must be numbers, got {values!r}")
        return array

    def get_typical_values(self) -> list[Any]:
        """Return a few observed quantiles, from the median to the top 0.1%."""
        return sorted(set(self.value_at(_TYPICAL_TOP_FRACTIONS).tolist()))

    def _format_title(self) -> str:
        return f"Ranking by {self.name} in {self.scope}"

    def _format_summary(self) -> dict[str, str]:
        return {
            "mean": format_with_interval(
                self.mean, *self.mean_interval(), count_decimal_places(self.mean)
            )
        }

    def __repr__(self) -> str:
        summary = "; ".join(f"{name} {value}" for name, value in self._format_summary().items())
        return f"<{self._format_title()}: {summary}{f'; {self.caution}' if self.caution else ''}>"

    def _repr_html_(self) -> str:
        rows = self._format_summary() | {
            f"rank at {self.name} {x:,.10g}": format_with_interval(self.rank(x), *self.interval(x))
            for x in self.get_typical_values()
        }
        if self.caution:
            rows["caution"] = self.caution
        return render_template("ranking.html", title=self._format_title(), rows=rows)


def count_decimal_places(value: float) -> int:
    """Return the number of decimal places for three significant digits, and at least two."""
    return max(2, 2 - math.floor(math.log10(abs(value) or 1)))


def format_with_interval(value: float, low: float, high: float, digits: int = 0) -> str:
    """Format an estimate with its 95% confidence interval."""
    value_text, low_text, high_text = (f"{x:,.{digits}f}" for x in (value, low, high))
    if low_text == high_text:
        return value_text
    if low == -math.inf:
        return f"{value_text} (no interval)"
    return f"{value_text} (95%: {low_text} {'or more' if high == math.inf else f'to {high_text}'})"
