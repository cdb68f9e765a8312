"""Seeded histories with a known rule, and the false positives and coverage of `infer` on them."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd

import rankgrowth as rg

GRAPH_TYPES = ("directed", "undirected", "two-mode")
RESOLUTIONS = ("fine", "coarse")
# The true rules, by the name of the default row whose model contains them.
RULES = {
    "uniform": rg.Uniform(),
    "preferential": rg.Preferential(power=1, offset=1),
    "age": rg.ByRank("age", alpha=0.8),
    "youth": rg.ByRank("youth", alpha=1.3, h=0.2),
    "degree": rg.ByRank("degree", alpha=0.9),
    "recent": rg.ByRank("recent", alpha=0.9, window=150),
    "latest": rg.ByRank("latest", alpha=0.9),
    "closure": rg.Mixture({rg.Closure(): 0.6, rg.Uniform(): 0.4}),
}
CASES = list(itertools.product(GRAPH_TYPES, RESOLUTIONS, RULES))
_EDGE_COUNT, _COARSE_STEP_COUNT = 2000, 25
_ARRIVAL_PROBABILITY, _NEW_ITEM_PROBABILITY = 0.2, 0.15
# The parameter values at which the other rows reduce to `Uniform`.
_NULL_VALUES = {"alpha": 0, "power": 0, "closure.share": 0}


class Outcome(NamedTuple):
    names_absent_mechanism: bool
    is_true_rule_best: bool
    covered_count: int
    interval_count: int


def create_uniform_table(graph_type: str, seed: int) -> pd.DataFrame:
    """Sources have Pareto activity, a new one makes 1 to 4 edges, and targets are uniform."""
    rng, is_two_mode = np.random.default_rng(seed), graph_type == "two-mode"
    cumulative_activity = np.cumsum(rng.pareto(1.2, _EDGE_COUNT) + 0.1)
    first_target = _EDGE_COUNT * is_two_mode
    rows, source_count, target_count = {(1, first_target): 0}, 2, 1 if is_two_mode else 2
    for time in itertools.count(1):
        is_new = source_count < 30 or rng.random() < _ARRIVAL_PROBABILITY
        point = rng.random() * cumulative_activity[source_count - 1]
        source = source_count if is_new else int(cumulative_activity.searchsorted(point))
        targets = rng.integers(target_count, size=rng.integers(1, 5) if is_new else 1).tolist()
        if is_two_mode and (target_count < 30 or rng.random() < _NEW_ITEM_PROBABILITY):
            targets[0], target_count = target_count, target_count + 1
        for target in targets:
            is_repeat = graph_type == "undirected" and (target, source) in rows
            if first_target + target != source and not is_repeat:
                rows.setdefault((source, first_target + target), time)
        source_count += is_new
        target_count += is_new and not is_two_mode
        if len(rows) >= _EDGE_COUNT:
            break
    return pd.DataFrame(rows.keys(), columns=["source", "target"]).assign(time=rows.values())


def create_history(graph_type: str, resolution: str, rule_name: str, seed: int) -> rg.Graph:
    """Coarse times are rounded after the uniform choices, and before any other rule's."""
    table = create_uniform_table(graph_type, seed)
    if resolution == "coarse":
        table["time"] = table["time"] * _COARSE_STEP_COUNT // (table["time"].max() + 1)
    graph = rg.read(table, directed=graph_type != "undirected")
    return graph if rule_name == "uniform" else rg.twin(graph, RULES[rule_name], rng=seed)


def list_mechanisms(rule: rg.Rule) -> set[str]:
    return {getattr(part, "ranking", part.kind) for part in rule.parts} - {"uniform"}


def get_true_parameters(rule: rg.Rule) -> dict[str, float]:
    if isinstance(rule, rg.Mixture):
        return {"closure.share": rule.shares[rg.Closure()]}
    names = "alpha", "h", "window", "power"
    return {name: value for name in names if (value := getattr(rule, name, None)) is not None}


def is_covered(fit: rg.RuleFit, name: str, true_value: float) -> bool:
    try:
        low, high = fit.interval(name)
    except ValueError:  # the variant with this parameter was rejected
        return False
    return low <= true_value <= high


def run_case(graph_type: str, resolution: str, rule_name: str, seed: int) -> Outcome:
    """A false positive is an absent mechanism in the best rule, with no tie to the true rule.

    The intervals are those of the true rule's row, and under `Uniform`, of every row.
    """
    result = rg.infer(create_history(graph_type, resolution, rule_name, seed), rng=seed)
    rule = RULES[rule_name]
    absent = list_mechanisms(result.best.rule) - list_mechanisms(rule)
    checks = [(result[rule_name], *item) for item in get_true_parameters(rule).items()]
    if rule_name == "uniform":
        is_false_positive = not result.verdict.startswith("No rule")
        rows = [fit for name, fit in result.items() if name != "mixture"]
        checks = [
            (f, *item) for f in rows for item in _NULL_VALUES.items() if item[0] in f.parameters
        ]
    else:
        is_false_positive = (
            bool(absent) and rule_name not in result.ties and "No rule" not in result.verdict
        )
    is_true_rule_best = list_mechanisms(result.best.rule) == list_mechanisms(rule)
    return Outcome(
        is_false_positive,
        is_true_rule_best,
        sum(is_covered(*check) for check in checks),
        len(checks),
    )
