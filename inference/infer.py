"""`infer`: which rule best explains how a network grew."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.snapshots import orient_by_birth
from rankgrowth.graphstore.sources import as_graph
from rankgrowth.growth.rules.by_rank import ByRank
from rankgrowth.growth.rules.criteria import NAMED_CRITERIA
from rankgrowth.growth.rules.logit import Logit
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.inference.default_rules import (
    DEFAULT_PARAMETERS,
    DEFAULT_RULES,
    get_rule_name,
)
from rankgrowth.inference.fitting.model_ranking import CandidateResult
from rankgrowth.inference.fitting.model_selection import ModelSelector
from rankgrowth.inference.fitting.parameter_space import iter_axes
from rankgrowth.inference.formatting import disambiguate_names
from rankgrowth.inference.likelihood.component import get_likelihood_type
from rankgrowth.inference.likelihood.history import History
from rankgrowth.inference.results import Inference
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.progress import progress_bar
from rankgrowth.utils.seeds import Rng, resolve_seed
from rankgrowth.utils.validation import check_boolean, check_choice, check_integer
lazy from rankgrowth.inference.likelihood.logit_replay import precompile_logit

_MIN_CHOICE_BUDGET = 1000


@explain_keywords
def infer(
    graph: Any,
    rules: str | Rule | Iterable[str | Rule] | Mapping[str, str | Rule] | None = None,
    *,
    fixed: bool | str | Collection[str] = (),
    repeats: bool = False,
    max_choices: int | None = 500_000,
    rng: Rng = None,
    progress: bool | None = None,
    **reading: Any,
) -> Inference:
    """Find the rule that best predicts the targets of a network's edges.

    The network's history is replayed to compute each edge's probability under each rule. A choice
    is a scored edge: one from a known source to a node that already exists. Rules are fitted on the
    first 80% of the edges, compared on the rest, and then refitted on all.

    Parameters
    ----------
    graph : Graph, store, or anything that `read` takes
        A network whose edges have times, or whose nodes have arrival times (births).
    rules : list of names or rules, or a dict of them by name, optional
        By default "uniform", "preferential", "age", "youth", "degree", "recent", "latest",
        "closure", "logit" and "mixture". Other names are "pagerank", "fitness", or a node attribute
        to rank by. If a rule and an attribute share a name, write "rule:age" or "attribute:age". A
        rule's parameters are fitted, starting from its current values.
    fixed : list of str, or True
        Parameters that keep the values given: any of "alpha", "h", "beta", "window", "power",
        "offset" and "shares", and those that your rules declare. True fixes all parameters.
    repeats : bool, default False
        Whether to score every event, and let a source choose its earlier targets again. By default
        only the first event of each edge is scored.
    max_choices : int or None, default 500,000
        A larger network is replayed in full, but scored on a random sample of about this many
        choices; errors and intervals account for that. None scores all, and fits a `Logit` on all
        candidates.
    rng : int or Generator, optional
        The seed for that sample, and for the sampled orders of a source's simultaneous edges.
    progress : bool, optional
        Whether to show a progress bar; by default, at a terminal.
    **reading
        Passed to `read`, such as ``time="sent"``.

    Returns
    -------
    Inference

    Raises
    ------
    ValueError
        If the graph has no times, or too few edges to nodes that already existed.

    References
    ----------
    N. A. Arnold, R. J. Mondragón and R. G. Clegg, "Likelihood-based approach to discriminate
    mixtures of network models that vary in time", Scientific Reports 11, 5205 (2021).

    Examples
    --------
    >>> import rankgrowth as rg
    >>> g = rg.grow(5000, alpha=0.9, rank_by="age", rng=7)
    >>> result = rg.infer(g, ["uniform", "preferential", "age"], rng=7)
    >>> result.best.name
    'age'
    >>> low, high = result.best.interval("alpha")
    >>> low < 0.9 < high
    True
    """
    seed = resolve_seed(rng)
    check_boolean("repeats", repeats)
    budget = math.inf
    if max_choices is not None:
        budget = check_integer("max_choices", max_choices, _MIN_CHOICE_BUDGET)
    oriented_graph = orient_by_birth(as_graph(graph, **reading))
    defaults = [f"rule:{name}" for name in DEFAULT_RULES]
    requested = _parse_rules(defaults if rules is None else rules, oriented_graph)
    fixed_names = _parse_fixed(fixed, requested.values())
    if any(rule == "logit" or type(rule) is Logit for rule in requested.values()):
        precompile_logit(is_needed_now=len(requested) == 1)
    parts = (part for rule in requested.values() if isinstance(rule, Rule) for part in rule.parts)
    hop_count = max((get_likelihood_type(part).count_hops(part) for part in parts), default=1)
    selector = ModelSelector(History(oriented_graph, repeats, hop_count), fixed_names, budget, seed)
    initial_rules = {
        name: selector.default_rules[rule] if isinstance(rule, str) else rule
        for name, rule in requested.items()
        if rule != "mixture"
    }
    results: dict[str, CandidateResult] = {}
    with progress_bar(len(requested) + 1, "fits", progress) as advance:
        fits = selector.fit_candidates([*initial_rules.values()])
        for name, result in zip(initial_rules, fits, strict=True):
            results[name] = result
            advance(1)
        for name in [name for name in requested if name not in initial_rules]:
            results[name] = selector.search_mixtures([*initial_rules.values()])
            advance(1)
        results = selector.rank_results(results)
        advance(1)
    qualified_rules = [
        f"rule:{rule}" if rule in oriented_graph.attributes else rule for rule in requested.values()
    ]
    named_rules = dict(zip(requested, qualified_rules, strict=True))
    rules_argument = named_rules if isinstance(rules, Mapping) else qualified_rules
    arguments = f"rules={None if rules is None else rules_argument}, fixed={sorted(fixed_names)}"
    arguments += ", repeats=True" * repeats
    call = f"rg.infer(g, {arguments}, {max_choices=}, rng={seed})"
    return Inference._from_selector(selector, results, seed, call)


def _parse_fixed(
    fixed: bool | str | Collection[str], rules: Iterable[str | Rule]
) -> frozenset[str]:
    declared = [axis.name for rule in rules if isinstance(rule, Rule) for axis in iter_axes(rule)]
    valid_names = dict.fromkeys([*DEFAULT_PARAMETERS, *declared])
    if isinstance(fixed, bool):
        return frozenset(valid_names if fixed else ())
    if not isinstance(fixed, Iterable):
        raise ValueError(f"fixed must be a bool or a list of parameter names, got {fixed!r}")
    names = [fixed] if isinstance(fixed, str) else list(fixed)
    for name in names:
        check_choice("each name in fixed", name, valid_names)
    return frozenset(names)


def _parse_rules(rules: Any, graph: Graph) -> dict[str, str | Rule]:
    """Return the rules by unique name. Only the default rules remain strings."""
    is_collection = isinstance(rules, Iterable) and not isinstance(rules, str)
    values = rules.values() if isinstance(rules, Mapping) else rules
    rule_list = list(values) if is_collection else [rules]
    if not rule_list:
        raise ValueError(f"rules must contain at least one rule, got {rules!r}")
    parsed_rules = [_parse_rule(rule, graph) for rule in rule_list]
    names = [rule if isinstance(rule, str) else get_rule_name(rule) for rule in parsed_rules]
    names = list(map(str, rules)) if isinstance(rules, Mapping) else names
    return dict(zip(disambiguate_names(names), parsed_rules, strict=True))


def _parse_rule(rule: object, graph: Graph) -> str | Rule:
    if isinstance(rule, Rule):
        return rule
    if not isinstance(rule, str):
        raise ValueError(f"rules must contain names or Rule instances, like ByRank(); got {rule!r}")
    built_in = dict.fromkeys([*DEFAULT_RULES, *NAMED_CRITERIA])
    prefix, _, name = rule.partition(":")
    if prefix == "attribute" and name in graph.attributes:
        return ByRank(attribute=name)
    if not (prefix == "rule" and name in built_in):
        check_choice("each name in rules", name := rule, built_in | dict.fromkeys(graph.attributes))
        if name in graph.attributes and name in DEFAULT_RULES:
            raise ValueError(
                f"{name!r} in rules names both a built-in rule and a node attribute; "
                f"pass 'rule:{name}' or 'attribute:{name}'"
            )
        if name in graph.attributes:
            return ByRank(attribute=name)
    return name if name in DEFAULT_RULES else ByRank(name)
