"""The newest node's target selection, as text and as a bar for each rank in its view."""

import math
from typing import NamedTuple

import numpy as np

from rankgrowth.agents.model import RankModel
from rankgrowth.dashboard.plots import Panel
from rankgrowth.dashboard.settings import RANKING_NAMES
from rankgrowth.growth.rules.by_rank import ByRank
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.plots.rendering import render_template
from rankgrowth.utils.array_types import Floats, Ints

_N_LEADING_RANKS = 12
_MAX_LIST_LENGTH = 6
_WIDTH, _MAX_BAR_HEIGHT, _LEFT = 520, 46, 80


class Selection(NamedTuple):
    """`view` has the nodes visible to `node` in rank order, and `scores` their ranking scores."""

    node: int
    targets: Ints
    view: Ints | None
    scores: Floats | None


def get_newest_selection(model: RankModel) -> Selection:
    targets = np.asarray(model.newest.targets if model.newest else (), np.int64)
    return Selection(model.store.n_nodes - 1, targets, model.newest_view, model.newest_prestige)


def render_selection_panel(selection: Selection, rule: Rule, agent: str) -> Panel:
    """Describe the newest node's targets, and draw its view if it sampled one."""
    node, targets, view, scores = selection
    if node == 0:
        return Panel("The network starts as node 0. Press Step to bring the first creator.")
    if view is None or scores is None or not isinstance(rule, ByRank):
        return Panel(
            f"Node {node} chose {_format_list('node', targets)}. "
            "It drew them straight from the rule, so there is no view to show."
        )
    ranking, target_ranks = str(rule.rank_by), np.flatnonzero(np.isin(view, targets)) + 1
    text = (
        f"Node {node} {'visited' if agent == 'walking' else 'saw'} {len(view):,} of {node:,}, "
        f"ranked them by {RANKING_NAMES[ranking]} and chose {_format_list('rank', target_ranks)}."
    )
    if ranking in ("age", "youth"):
        scores = node - view.astype(np.float64)
    elif ranking == "pagerank":  # relative to the mean, for shorter labels
        scores = scores * node
    score_name = {"youth": "age", "pagerank": "PageRank × n"}.get(ranking, RANKING_NAMES[ranking])
    return Panel(text, _render_bars(view, scores, score_name, target_ranks.tolist(), rule.alpha))


def _render_bars(
    view: Ints, scores: Floats, score_name: str, target_ranks: list[int], alpha: float
) -> str:
    """Draw the weights of the first ranks in `view`, the selected ranks and the last rank."""
    bars, ellipsis_xs, left, last = [], [], 0, 0
    for rank in sorted({*range(1, min(len(view), _N_LEADING_RANKS) + 1), *target_ranks, len(view)}):
        if rank > last + 1:
            ellipsis_xs.append(left + 5)
            left += 10
        texts = str(rank), str(view[rank - 1]), _format_score(scores[rank - 1])
        width = max(20, 7 * max(map(len, texts)) + 4)
        height = max(1.5, _MAX_BAR_HEIGHT * rank**-alpha)
        bars.append((left + width / 2, height, rank in target_ranks, texts))
        left, last = left + width, rank
    return render_template(
        "dashboard_selection.html",
        width=_WIDTH,
        left=_LEFT,
        x_scale=min(1, (_WIDTH - _LEFT) / left),  # shrinks the columns to fit
        score_name=score_name,
        ellipsis_xs=ellipsis_xs,
        bars=bars,
    )


def _format_score(value: float) -> str:
    if not math.isfinite(value):  # the node arrived after the last score update
        return "–"
    return f"{value:.0f}" if value.is_integer() or value >= 100 else f"{value:.3g}".lstrip("0")


def _format_list(noun: str, numbers: Ints) -> str:
    if len(numbers) > _MAX_LIST_LENGTH:
        return f"{len(numbers)} {noun}s"
    *others, last = map(str, numbers)
    return f"{noun}s {', '.join(others)} and {last}" if others else f"{noun} {last}"
