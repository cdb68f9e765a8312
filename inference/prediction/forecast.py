"""`forecast_ranks`: each node's future degree and rank."""

from typing import Any

import numpy as np
import pandas as pd

from rankgrowth.graphstore.snapshots import orient_by_birth
from rankgrowth.graphstore.sources import as_graph
from rankgrowth.growth.rules.rule import Rule, validate_rule
from rankgrowth.inference.prediction import forecast_backtest as backtesting
from rankgrowth.inference.prediction.forecast_horizon import Horizon
from rankgrowth.inference.prediction.forecast_model import GainModel
from rankgrowth.inference.prediction.forecast_result import RankForecast
from rankgrowth.inference.prediction.forecast_timeline import Timeline
from rankgrowth.inference.rule_fit import RuleFit
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.memory_limits import check_memory
from rankgrowth.utils.progress import progress_bar
from rankgrowth.utils.seeds import Rng, resolve_seed
from rankgrowth.utils.validation import check_choice, check_integer

# The simulation count is limited so that each of the two arrays of samples has this many values.
_MAX_SIMULATION_COUNT, _SAMPLE_BUDGET = 1000, 20_000_000


@explain_keywords
def forecast_ranks(
    graph: Any,
    until: Any = None,
    *,
    new_edges: int | None = None,
    by: str = "in_degree",
    rule: Rule | RuleFit | None = None,
    rng: Rng = None,
    progress: bool | None = None,
    **reading: Any,
) -> RankForecast:
    """Forecast each node's degree and rank, at a time or after a number of edges.

    A future rank is 1 + the number of nodes, new ones included, with a greater degree. A regression
    on the graph's own history predicts each node's new edges. The same forecast is made from
    earlier origins, to calibrate the intervals and to measure the error. If the history is too
    short for that, a ValueError names the longest horizon that it supports.

    Parameters
    ----------
    graph : Graph, store, or anything that `read` takes
        A network whose edges have times, or whose nodes have arrival times (births).
    until : number, date or str, optional
        The last time that the forecast includes: of the graph's type, or a date for Unix times.
    new_edges : int, optional
        Instead of `until`, the number of further distinct edges.
    by : {"in_degree", "degree"}
        The value to rank by. In an undirected graph, both are the degree.
    rule : Rule or RuleFit, optional
        Its probabilities for a new node's edge become one more predictor in the regression.
    rng : int or Generator, optional
        The seed of the simulations.
    progress : bool, optional
        Whether to show a progress bar; by default, at a terminal.
    **reading
        Passed to `read`, such as ``time="sent"``.

    Returns
    -------
    RankForecast

    Examples
    --------
    >>> import rankgrowth as rg
    >>> g = rg.grow(500, rng=7)
    >>> rg.forecast_ranks(g, new_edges=500, rng=7).rank(g.top(1)[0])
    1
    """
    check_choice("by", by, ("in_degree", "degree"))
    if (until is None) == (new_edges is None):
        raise ValueError(f"pass exactly one of until and new_edges, got {until=} and {new_edges=}")
    new_edges = 0 if new_edges is None else check_integer("new_edges", new_edges, 1)
    if rule is not None:
        rule = rule.rule if isinstance(rule, RuleFit) else validate_rule(rule)
    seed, graph = resolve_seed(rng), orient_by_birth(as_graph(graph, **reading))
    timeline = Timeline(graph, by if graph.is_directed else "degree", rule)
    check_integer("the number of edges with a time", timeline.edge_count, 1)
    horizon, step_count = Horizon(timeline, until, new_edges), backtesting.SIMULATION_COUNT
    windows, origin, length = horizon.plan_backtests(), timeline.edge_count, horizon.length
    count = min(max(_SAMPLE_BUDGET // graph.n_nodes, step_count), _MAX_SIMULATION_COUNT)
    check_memory(8 * count * graph.n_nodes, f"a forecast of {graph.n_nodes:,} nodes")
    with progress_bar(len(windows) * step_count + count, "simulations", progress) as advance:
        backtests = [backtesting.Backtest(horizon, *window, seed, advance) for window in windows]
        model = GainModel(timeline, origin, horizon.predict_volume(origin, length), seed)
        volumes, nodes = horizon.draw_volumes(origin, length, seed, count), np.arange(graph.n_nodes)
        samples = backtesting.draw_samples(model, timeline.degrees, nodes, volumes, seed, advance)
    ranks, gains = backtesting.calibrate(samples, backtests)
    table = pd.DataFrame([backtest.summarise(backtests) for backtest in backtests])
    return RankForecast(table, seed, horizon, model, volumes, ranks, gains)
