"""`evaluate_links`: a backtest of link prediction on the last part of a history."""

from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from rankgrowth.graphstore.sources import as_graph
from rankgrowth.growth.rules.logit import Logit
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.likelihood.sample import BLOCK_COUNT
from rankgrowth.inference.prediction.link_fitting import build_history, fit_link_rule, needs_fit
from rankgrowth.inference.prediction.link_replay import BASELINES, LinkReplay
from rankgrowth.inference.rule_fit import RuleFit
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.progress import progress_bar
from rankgrowth.utils.seeds import Rng, resolve_seed
from rankgrowth.utils.validation import check_boolean, check_float, check_integer
lazy from rankgrowth.plots.figures import resolve_axes
lazy from rankgrowth.plots.links import draw_bars
lazy from rankgrowth.plots.rendering import render_template

_MIN_EVENTS, _MIN_SAMPLE_SIZE = 10, 1000
_WORK, _EVENT_WORK, _GENERIC_WORK = 1e9, 30_000, 10  # in visits of a node
_CRITICAL_VALUE = 2.1  # Student's t at 95%, for BLOCK_COUNT blocks


class LinkEvaluation(pd.DataFrame):
    """The table that `evaluate_links` returns."""

    _metadata = ["rule", "ranks", "verdict"]  # noqa: RUF012 (pandas' name for what it pickles)
    rule: Rule
    ranks: pd.DataFrame
    verdict: str

    def plot(self, ax: Axes | None = None) -> Axes:  # type: ignore[override]
        """Plot each predictor's MRR on `ax`; by default, on a new figure."""
        ax, margins = resolve_axes(ax), _CRITICAL_VALUE * self.mrr_error
        draw_bars(ax, self.index, self.mrr, "mean reciprocal rank, with 95% interval", margins)
        return ax

    def __repr__(self) -> str:
        return f"{self.to_string(float_format='{:.4f}'.format)}\n\n{self.verdict}"

    def _repr_html_(self) -> str:
        return render_template("link_evaluation.html", table=self.round(4), verdict=self.verdict)


@explain_keywords
def evaluate_links(
    graph: Any,
    rule: Rule | RuleFit | str | None = None,
    test_fraction: float = 0.2,
    repeats: bool = False,
    *,
    k: int = 10,
    sample_size: int | None = None,
    rng: Rng = None,
    progress: bool | None = None,
    **reading: Any,
) -> LinkEvaluation:
    """Measure how well a rule predicts the last edges of a network, beside untrained baselines.

    Each held-out edge's target is ranked among all eligible nodes, from strictly earlier times
    only. Tied ranks are averaged.

    Parameters
    ----------
    graph : Graph, store, or anything that `read` takes
    rule : Rule, RuleFit or str, optional
        As for `predict_links`, but any fit uses only the earlier edges. A `RuleFit` has seen the
        held-out edges, so it is fitted again; its `rule` would be used as it is.
    test_fraction : float, default 0.2
        The fraction of the edges that is held out.
    repeats : bool, default False
        Whether to score every event, and not only the first of each edge.
    k : int, default 10
        The cut-off for hits, besides 1.
    sample_size : int, optional
        Score a random sample of about this many edges. The default is from 1,000 to 33,000, by the
        cost of each.
    rng, progress, **reading
        As for `predict_links`.

    Returns
    -------
    DataFrame
        A row for the rule and each baseline: `mrr` (mean reciprocal rank), `hits@1`, `hits@10` and
        their standard errors. It has ``plot(ax=None)`` and the attributes `rule`, `verdict` (a
        summary) and `ranks` (a row for each scored edge).

    Examples
    --------
    >>> import rankgrowth as rg
    >>> table = evaluate_links(rg.grow(1000, rank_by="youth", alpha=1.5, rng=7), rng=7)
    >>> table["mrr"].idxmax()
    'logit'
    """
    k, seed = check_integer("k", k, 1), resolve_seed(rng)
    test_fraction = check_float("test_fraction", test_fraction, 0, 0.9, strict=True)
    if sample_size is not None:
        check_integer("sample_size", sample_size, 100)
    history = build_history(as_graph(graph, **reading), check_boolean("repeats", repeats))
    graph, replay = history.graph, LinkReplay(history)
    starts = np.flatnonzero(np.diff(replay.times, prepend=-1))
    distances = np.abs(starts - (1 - test_fraction) * len(replay.times))
    first = starts[distances.argmin()] if len(starts) else 0
    events = np.c_[replay.times, replay.events][first:]
    if not history.directed:
        events = np.r_[events, events[:, [0, 2, 1]]]
    test_count, events = len(events), events[replay.arrivals[events[:, 2]] < events[:, 0]]
    if len(events) < _MIN_EVENTS or not first:
        raise ValueError(
            f"a backtest requires earlier edges, and {_MIN_EVENTS} held-out edges to existing "
            f"nodes; {test_fraction=} gives {first:,} and {len(events):,}, at {len(starts):,} times"
        )
    used: Any = rule.rule if isinstance(rule, RuleFit) else rule
    if isinstance(rule, RuleFit) or needs_fit(used):
        train_graph = graph.before(history.unique_times[replay.times[first]])
        used = fit_link_rule(train_graph, used, repeats, seed, progress)

    events = events[np.lexsort((events[:, 1], events[:, 0]))]
    offsets = np.flatnonzero(np.r_[True, np.diff(events[:, :2], axis=0).any(axis=1), True])
    work = _GENERIC_WORK * len(replay.times) * (type(used) is not Logit) + graph.n_nodes
    fraction = (sample_size or max(_WORK / (work + _EVENT_WORK), _MIN_SAMPLE_SIZE)) / len(events)
    batch_count = len(offsets) - 1
    is_sampled = np.random.default_rng(seed).permutation(batch_count) < fraction * batch_count
    spans = zip(offsets[:-1][is_sampled], offsets[1:][is_sampled], strict=True)
    batches = [(*events[start, :2].tolist(), events[start:stop, 2]) for start, stop in spans]
    scored, rows = events[np.repeat(is_sampled, np.diff(offsets))], []
    with progress_bar(len(scored), "edges", progress) as advance:
        for row in replay.iter_ranks(used, batches):
            rows.append(row)
            advance(1)
    ranks = pd.DataFrame(rows, columns=[used.get_name(), *BASELINES[: len(rows[0]) - 1]])
    table = _summarise_ranks(ranks, k)
    table.verdict += f"\nScored {len(scored):,} of {test_count:,} held-out edges"
    table.verdict += " (each from both ends)" * (not history.directed)
    table.verdict += f"; {test_count - len(events):,} lead to a new node, and cannot be predicted."
    sources, targets = graph.labels[replay.nodes[scored[:, 1:].T]]
    edges = {"source": sources, "target": targets, "time": history.unique_times[scored[:, 0]]}
    table.rule, table.ranks = used, pd.concat([pd.DataFrame(edges), ranks], axis=1)
    return table


def _compute_errors(values: pd.DataFrame) -> pd.Series[float]:
    """Return the standard errors over blocks of time, or of independent rows if that is more."""
    blocks = np.arange(len(values)) * BLOCK_COUNT // len(values)
    return pd.concat([values.groupby(blocks).mean().sem(), values.sem()], axis=1).max(axis=1)


def _summarise_ranks(ranks: pd.DataFrame, k: int) -> LinkEvaluation:
    metrics = {"mrr": 1 / ranks} | {f"hits@{n}": 1.0 * (ranks <= n) for n in (1, k)}
    means = {name: values.mean() for name, values in metrics.items()}
    errors = {f"{name}_error": _compute_errors(values) for name, values in metrics.items()}
    table = LinkEvaluation(pd.DataFrame(means | errors).rename_axis("predictor"))
    best = 1 + int(table.mrr.iloc[1:].argmax())
    differences = (1 / ranks.iloc[:, 0] - 1 / ranks.iloc[:, best]).to_frame()
    lead, error = differences.mean().item(), _compute_errors(differences).item()
    name = f'baseline "{table.index[best]}"'
    text = f"The rule beats the best {name}" if lead > 0 else f"The {name} beats the rule"
    text += f" by {abs(lead):.4f} ± {error:.4f} in MRR"
    text += "." if abs(lead) > _CRITICAL_VALUE * error else ", which is not significant."
    table.verdict = text if lead else f"The rule and the best {name} have the same MRR."
    return table
