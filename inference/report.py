"""The page that `Inference.report` writes."""

import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rankgrowth import __version__
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.protocols import is_directed
from rankgrowth.inference import coefficient_table, summary
from rankgrowth.inference.comparison import compare
from rankgrowth.inference.likelihood.component import count_safe_threads
from rankgrowth.inference.rank_plot import draw_rank_comparison
from rankgrowth.inference.ranked_fits import RankedFits
from rankgrowth.inference.rule_fit import RuleFit
from rankgrowth.inference.surrogates import SurrogateGenerator
from rankgrowth.plots.figures import create_subplots
from rankgrowth.plots.inference import draw_over_time
from rankgrowth.plots.rendering import render_template
from rankgrowth.utils.atomic import atomic_write, check_writable
from rankgrowth.utils.formatting import format_number, join_words
from rankgrowth.utils.progress import progress_bar
from rankgrowth.utils.threads import map_in_threads
from rankgrowth.utils.validation import check_html_path

_MAX_TWIN_COUNT, _MAX_TOTAL_TWIN_EDGES = 5, 2_000_000
_MAX_PLOTTED_RULES = 4
# A statistic is a misfit if it lies this far outside the twins' range. The absolute tolerance is
# for correlations, which can have either sign.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 0.15, 0.05
_CORRELATIONS = ("assortativity", "rank against age")


class _StatisticRow(NamedTuple):
    name: str
    observed: str
    twin_range: str
    misfit: str  # "too high", "too low", "undefined", "defined" or ""


def write_report(
    result: RankedFits, path: Path, name: str, command: str | None, force: bool
) -> None:
    """Write the page for the network `name`. `command` replaces the call of `infer` on it."""
    check_html_path(path)
    check_writable(path, force=force)
    graph, rule = result.graph, result.best.rule
    twin_count = max(1, min(_MAX_TWIN_COUNT, _MAX_TOTAL_TWIN_EDGES // result.counts.arcs))
    draw_twin, twins = partial(SurrogateGenerator(graph).draw, rule), []
    seeds = range(result.seed, result.seed + twin_count)
    with progress_bar(twin_count, "twins", None) as advance:
        for twin in map_in_threads(draw_twin, seeds, count_safe_threads(rule)):
            twins.append(twin)
            advance(1)
    draw_rank_comparison(rank_axes := _create_axes(), graph, twins[0], rule, result.seed)
    comparison = compare(graph, twins[0], names=["network", "twin"])
    shown = [fit for fit in result.values() if not fit._is_default or fit is result.best]
    labels = [*result, *(name for fit in shown for name in (fit.rule.get_name(), *fit.parameters))]
    page = render_template(
        "inference_report.html",
        **summary.get_template_context(result),
        title=f"How {name} grew",
        result=result,
        is_directed=is_directed(graph),
        version=__version__,
        components=sorted(rule.parts, key=rule.parts.__getitem__, reverse=True),
        gain_figure=result.plot(_create_axes()).figure,
        time_figure=_plot_gains_over_time(result).figure,
        rank_figure=rank_axes.figure,
        degree_figure=comparison.plot(_create_axes()).figure,
        identifiers=set(re.findall(r"\w+", " ".join(labels))),
        effects=[
            (fit, coefficient_table.format_rows(fit.to_pandas()), _plot_coefficients(fit))
            for fit in result._fits_with_tables
        ],
        twin_count=twin_count,
        statistics=list(_compare_statistics(graph, twins)),
        join_words=join_words,
        tolerances=(_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE),
        command=command,
        call=result._call,
    )
    with atomic_write(path, force=force) as temporary_path:
        temporary_path.write_text(page, "utf-8")


def _create_axes() -> Axes:
    """Return the axes of a new figure. Each panel is its own image, so that a phone stacks them."""
    return create_subplots()[1][0]


def _plot_gains_over_time(result: RankedFits) -> Axes:
    times, gains, split_time = result.over_time
    first_names = {result[name].rule: name for name in reversed(gains) if name != "uniform"}
    names = [name for name in gains if name in first_names.values()][:_MAX_PLOTTED_RULES]
    names += ["preferential"] * ("preferential" in gains and "preferential" not in names)
    draw_over_time(axes := _create_axes(), times, {name: gains[name] for name in names}, split_time)
    return axes


def _plot_coefficients(fit: RuleFit) -> Figure:
    figure, (axes,) = create_subplots()
    figure.set_figheight(1 + 0.33 * len(fit.parameters))
    labels = fit.plot(axes).get_yticklabels()
    axes.set_yticklabels([label.get_text().replace("*", "\n× ", 1) for label in labels])
    return figure


def _compare_statistics(graph: Graph, twins: list[Graph]) -> Iterator[_StatisticRow]:
    # k_min is a threshold of the tail fit. It varies too much between twins to be compared.
    for name, row in compare(graph, *twins).drop("tail k_min").dropna(how="all").iterrows():
        observed, low, high = row.iloc[0], row.iloc[1:].min(), row.iloc[1:].max()
        tolerance = _ABSOLUTE_TOLERANCE if name in _CORRELATIONS else _RELATIVE_TOLERANCE * observed
        misfit = ""
        if max(low - observed, observed - high) > tolerance:
            misfit = "too high" if low > observed else "too low"
        elif math.isnan(low) or (math.isnan(observed) and row.iloc[1:].notna().all()):
            misfit = "undefined" if math.isnan(low) else "defined"
        observed_text, *limits = map(format_number, (observed, low, high))
        yield _StatisticRow(str(name), observed_text, " to ".join(dict.fromkeys(limits)), misfit)
