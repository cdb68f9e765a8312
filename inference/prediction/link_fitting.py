"""Fits the rule that predicts links."""

from typing import Any

import numpy as np

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.snapshots import orient_by_birth
from rankgrowth.graphstore.timestamps import check_time_is_unambiguous
from rankgrowth.growth.indexes.event_index import number_edges
from rankgrowth.growth.rules.logit import Logit
from rankgrowth.growth.rules.rule import Rule, validate_rule
from rankgrowth.inference.default_rules import create_default_rules
from rankgrowth.inference.fitting.logit_estimator import LogitEstimator, list_missing_indicators
from rankgrowth.inference.infer import infer
from rankgrowth.inference.likelihood.history import History
from rankgrowth.inference.likelihood.log_likelihood import LogLikelihood
from rankgrowth.inference.likelihood.logit_replay import precompile_logit
from rankgrowth.inference.likelihood.sample import EdgeSample
from rankgrowth.inference.repeat_terms import PAIR_TERMS
from rankgrowth.utils.progress import progress_bar

_MIN_CHOICES, _RECENT_CHOICES, _MAX_CHOICES, _DRAW_COUNT = 20, 4000, 20_000, 32
_MIN_EXISTING_FRACTION, _MIN_INTERACTION_CHOICES = 0.01, 2000
_MIN_SHRINKAGE_FACTOR = 0.01  # above 0, which would lose the order of the targets


def build_history(graph: Graph, repeats: bool) -> History:
    check_time_is_unambiguous(graph)
    if graph.times() is None:
        raise ValueError(
            "graph has no times, which a fit or a backtest requires: name them with time= (--time) "
            "or birth= (--birth), or predict by a given rule, such as Closure()"
        )
    return History(orient_by_birth(graph), repeats)


def needs_fit(rule: Any) -> bool:
    """Return whether `rule` is None, a name for `infer`, or a `Logit` without coefficients."""
    if rule is None or isinstance(rule, str):
        return True
    return type(validate_rule(rule)) is Logit and not any(rule.terms.values())


def fit_link_rule(graph: Graph, rule: Any, repeats: bool, seed: int, progress: bool | None) -> Rule:
    """Fit `rule` on all of `graph`. A logit has a weak prior, so any terms give a finite result."""
    if not (rule in (None, "logit") or type(rule) is Logit):
        return infer(graph, rule, repeats=repeats, rng=seed, progress=progress).best.rule
    precompile_logit(is_needed_now=True)
    history = build_history(graph, repeats)
    _select_choices(history, np.random.default_rng(seed))
    if len(history.choices) < _MIN_CHOICES:
        raise ValueError(
            f"fitting a logit requires {_MIN_CHOICES} timed edges to nodes that already existed, "
            f"got {len(history.choices)}; pass a rule that needs no fit, such as Closure()"
        )
    logit = rule if type(rule) is Logit else Logit(_list_terms(history))
    terms = [*logit.terms, *list_missing_indicators(logit, history)]
    estimator = LogitEstimator(Logit(terms, repeats), frozenset(), ())
    sample = EdgeSample(history, slice(None), np.inf, seed)
    with progress_bar(3, "steps of the fit", progress) as advance:
        estimator.fit_pilot(sample)
        advance(1)
        estimator.fit_penalised(sample, _DRAW_COUNT)
        advance(1)
        # Van Houwelingen and le Cessie's shrinkage removes the gain that noise would give.
        fitted, likelihood = estimator.rule, LogLikelihood(sample)
        total, null_total = (
            likelihood.compute_log_ratios(each).sum() for each in (fitted, Logit("in_degree"))
        )
        advance(1)
    factor = max(1 - len(terms) / max(2 * (total - null_total), 1), _MIN_SHRINKAGE_FACTOR)
    return fitted.with_values({term: factor * value for term, value in fitted.terms.items()})


def _list_terms(history: History) -> list[str]:
    """Return the default terms of `infer`, and interactions if existing nodes choose often."""
    terms = [*create_default_rules(history)["logit"].get_parameters()]
    terms += PAIR_TERMS * history.repeats
    degree, idle = "log1p(in_degree)", "floor_log2(since_activity)"
    paths, extras = "log1p(three_paths(4,30))", []
    if not history.graph.is_two_mode:
        paths = "log1p(common_neighbours(200,200))"
        extras = [f"{paths}^2", f"{paths}^3", *[f"{paths}*log1p(out_degree)"] * history.directed]
        extras += ["log1p(recent(10000))^2"]
    pair_terms = [paths, *["reciprocal"] * (history.directed and not history.graph.is_two_mode)]
    modifiers = [degree, idle, "log1p(source_out_degree)", "log(source_since_sent)"]
    if history.repeats:
        is_repeat, count, delay, _ = PAIR_TERMS
        total, recent = "log1p(recent(999999999))", "log1p(recent(100))"
        pair_terms += [is_repeat, count, delay, *["latest_target"] * history.directed]
        modifiers += [total, recent, "log1p(source_sent_count)"]
        extras += [total, f"{total}*{recent}", "log1p(recent(10))", f"log1p(recent(1000))*{idle}"]
        extras += [f"{count}^2", f"{delay}^2", f"{count}*{delay}", f"{paths}*{is_repeat}"]
    if _count_existing_sources(history) >= _MIN_INTERACTION_CHOICES:
        terms += pair_terms + extras + [f"{a}*{b}" for a in pair_terms for b in modifiers]
    return [*dict.fromkeys(terms)]


def _count_existing_sources(history: History) -> int:
    arrivals = history.arrivals[history.event_sources[history.choices]]
    return int(np.sum(arrivals < history.event_time_indices[history.choices]))


def _select_choices(history: History, rng: np.random.Generator) -> None:
    """Make the choices resemble the predictions: recent, and each from earlier times only."""
    edges, times = np.c_[history.event_sources, history.event_targets], history.event_time_indices
    if not history.directed:
        # A prediction needs the probability of one endpoint given the other, whichever one chose.
        is_reversed = (rng.random(len(times)) < 0.5) & (history.arrivals[edges[:, 0]] < times)
        edges[is_reversed] = edges[is_reversed, ::-1]
        edges = edges[np.lexsort((history.node_keys[edges[:, 0]], times))]
        history.event_sources, history.event_targets = edges.T
        history.edge_numbers = number_edges(edges, False).astype(np.int32)
        history.sources, history.targets = edges[np.unique(history.edge_numbers, True)[1]].T
    choices = np.flatnonzero(history.arrivals[edges[:, 1]] < times)
    history.set_choices(choices := choices[-max(len(choices) // 2, _RECENT_CHOICES) :])
    # If almost only new nodes link, only their simultaneous edges show the effect of paths.
    existing_count = _count_existing_sources(history)
    split_fraction = 1 if existing_count > _MIN_EXISTING_FRACTION * len(choices) else 0.5
    sizes = np.diff(history.batch_offsets)
    is_start = np.repeat(rng.random(len(sizes)) < split_fraction, sizes)
    is_start[history.batch_offsets[:-1]] = True
    is_sampled = (rng.random(is_start.sum()) * len(choices) < _MAX_CHOICES)[is_start.cumsum() - 1]
    history.choices, starts = choices[is_sampled], choices[is_start & is_sampled]
    history.batch_offsets = np.flatnonzero(np.append(is_start[is_sampled], True))
    history.batch_time_indices, history.batch_sources = times[starts], edges[starts, 0]
