"""The result of `forecast_ranks`, with its text and HTML forms."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from rankgrowth.inference.prediction.forecast_backtest import Samples, draw_samples
from rankgrowth.inference.prediction.forecast_horizon import Horizon, format_time
from rankgrowth.inference.prediction.forecast_model import GainModel
from rankgrowth.inference.prediction.forecast_timeline import compute_ranks
from rankgrowth.utils.array_types import Floats
from rankgrowth.utils.atomic import atomic_write
from rankgrowth.utils.progress import progress_bar
from rankgrowth.utils.validation import check_float, check_html_path, check_integer
lazy from rankgrowth.plots.figures import create_subplots, resolve_axes
lazy from rankgrowth.plots.ranks import draw_fan_chart
lazy from rankgrowth.plots.rendering import render_template

_FAN_FRACTIONS, _FAN_SIMULATIONS = (0, 1 / 16, 1 / 4, 9 / 16, 1), 200
_PLOTTED_POSITIONS = (0, 4, 24, 124)


@dataclass(frozen=True, repr=False, eq=False)
class RankForecast:
    """The result of `forecast_ranks`. Its methods take one label, or a list of labels.

    Attributes
    ----------
    backtest : pandas.DataFrame
        A row for each forecast from an earlier origin, scored on the top 300 nodes of that time:
        the `coverage` of its 90% rank intervals, and its `error` beside two naive forecasts'.
    seed : int
        Pass it as `rng` to reproduce the result.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> rg.forecast_ranks(rg.grow(500, rng=7), until=600, rng=7).horizon
    'at time 600'
    """

    backtest: pd.DataFrame
    seed: int
    _horizon: Horizon
    _model: GainModel
    _volumes: Floats
    _ranks: Samples
    _gains: Samples

    def rank(self, labels: Any) -> Any:
        """Return the median future rank: a number for one label, and an array for a list."""
        return self._get_quantiles(labels, 0.9)[0]

    def interval(self, labels: Any, level: float = 0.9) -> tuple[Any, Any]:
        """Return the inclusive limits of a central prediction interval for the future rank."""
        return tuple(self._get_quantiles(labels, level)[1:])

    def top_probability(self, labels: Any, k: int = 100) -> Any:
        """Return the probability that the future rank is at most `k`."""
        nodes = self._horizon.timeline.graph.node(labels)
        result = self._ranks.compute_cdf(check_integer("k", k, 1), nodes)
        return result if np.ndim(nodes) else result.item()

    def _get_quantiles(self, labels: Any, level: float) -> Any:
        nodes = self._horizon.timeline.graph.node(labels)
        result = self._ranks.get_quantiles(check_float("level", level, 0, 0.99, strict=True), nodes)
        return result if np.ndim(nodes) else result.tolist()

    def to_pandas(self, level: float = 0.9, k: int = 100) -> pd.DataFrame:
        """Return each node's current and future rank and degree, with intervals, best first."""
        degrees, labels = self._horizon.timeline.degrees, self._horizon.timeline.graph.labels
        ranks = compute_ranks(degrees), *self._get_quantiles(labels, level)
        values = *ranks, degrees, *(self._gains.get_quantiles(level) - 1 + degrees)
        patterns = "current_{}", "{}", "{}_low", "{}_high"
        names = [pattern.format(name) for name in ("rank", "degree") for pattern in patterns]
        table = pd.DataFrame(dict(zip(names, values, strict=True)), pd.Index(labels, name="node"))
        table["top_probability"] = self.top_probability(labels, k)
        return table.sort_values(["rank", "current_rank", "node"])

    def plot(self, ax: Axes | None = None, *, labels: Any = None) -> Axes:
        """Draw a fan chart for `labels`; by default, today's 1st, 5th, 25th and 125th nodes."""
        horizon, timeline = self._horizon, self._horizon.timeline
        degrees, end = timeline.degrees, timeline.edge_count
        volumes = self._volumes[:_FAN_SIMULATIONS]
        positions = [i for i in _PLOTTED_POSITIONS if i < np.count_nonzero(degrees)]
        nodes = np.argsort(-degrees, kind="stable")[positions]
        nodes = nodes if labels is None else np.atleast_1d(timeline.graph.node(labels))
        factors = np.geomspace(1 + min(3, 3 * np.median(volumes) / end), 1, 40)
        origins = [*sorted({timeline.find_earlier_origin(end, f) for f in factors} - {0}), end]
        past = [compute_ranks(degrees - timeline.count_gains(i, end), nodes) for i in origins]
        steps, model = [past[-1][:, None]], self._model
        with progress_bar(len(_FAN_FRACTIONS[1:-1]) * len(volumes), "simulations", None) as advance:
            for f in _FAN_FRACTIONS[1:-1]:
                ranks, _ = draw_samples(model, degrees, nodes, volumes * f, self.seed, advance)
                steps += [ranks.values]
        steps += [self._ranks.values[nodes]]
        samples = [self._ranks._replace(values=values) for values in steps]
        fans = np.array([[each.get_quantiles(level) for each in samples] for level in (0.5, 0.9)])
        past_x, names = horizon.positions[np.array(origins) - 1], timeline.graph.labels[nodes]
        future_x = [past_x[-1] + (horizon.end - past_x[-1]) * f for f in _FAN_FRACTIONS]
        draw_fan_chart(axes := resolve_axes(ax), names, past_x, past, future_x, fans)
        axes.set(xlabel="time" if horizon.is_timed else "edges", ylabel=f"rank by {timeline.by}")
        return axes

    @property
    def horizon(self) -> str:
        """The horizon as text, such as "at time 2005-06-01" or "after 10,000 new edges"."""
        if self._horizon.is_timed:
            return f"at time {format_time(self._horizon.end)}"
        return f"after {self._horizon.length:,.0f} new edges"

    @property
    def summary(self) -> str:
        """The horizon and the result of the backtests, in a few lines."""
        timeline, means = self._horizon.timeline, self.backtest.mean(numeric_only=True)
        lines = [f"Ranks by {timeline.by} of {timeline.graph.n_nodes:,} nodes {self.horizon}."]
        if self._horizon.is_timed:
            volumes = np.quantile(self._volumes, [0.5, 0.05, 0.95])
            lines += [
                "About {:,.0f} new edges (90% interval: {:,.0f} to {:,.0f}).".format(*volumes)
            ]
        lines += [
            f"In {len(self.backtest)} backtests, 90% intervals covered {means.coverage:.0%} of the "
            f"top nodes' ranks.\nThe mean error in log rank was {means.error:.3f}, against "
            f'{means.error_ranks_stay:.3f} for "ranks stay" and {means.error_gains_continue:.3f} '
            'for "recent gains continue".'
        ]
        if min(means.error_ranks_stay, means.error_gains_continue) < means.error:
            lines += ["A naive forecast was more accurate."]
        return "\n".join(lines)

    def _format_top_rows(self, count: int) -> pd.DataFrame:
        rows = self.to_pandas(k=10).head(count)
        columns = {"rank now": rows.current_rank, "rank": rows["rank"]}
        columns["90% interval"] = rows.rank_low.astype(str) + " to " + rows.rank_high.astype(str)
        columns["in top 10"] = rows.top_probability.map("{:.0%}".format)
        return pd.DataFrame(columns | {"degree now": rows.current_degree, "degree": rows.degree})

    def report(
        self, path: str | os.PathLike[str], *, name: str = "the network", force: bool = False
    ) -> None:
        """Write one self-contained HTML page, with `name` in its title. `force` replaces a file."""
        check_html_path(Path(path))
        with atomic_write(Path(path).expanduser(), force=force) as temporary_path:
            title, table = f"Forecast ranks in {name}", self._format_top_rows(20)
            chart = self.plot(create_subplots()[1][0]).figure
            context = {"title": title, "table": table, "chart": chart, "format_time": format_time}
            page = render_template("forecast_report.html", forecast=self, **context)
            temporary_path.write_text(page, "utf-8")

    def __repr__(self) -> str:
        return f"{self.summary}\n\n{self._format_top_rows(10).to_string()}"

    def _repr_html_(self) -> str:
        table = self._format_top_rows(10)
        return render_template("forecast_summary.html", forecast=self, table=table)
