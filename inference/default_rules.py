"""The rows that `infer` fits by default, and the names of rows."""

from rankgrowth.growth.rules.by_rank import ByRank
from rankgrowth.growth.rules.closure import Closure
from rankgrowth.growth.rules.logit import Logit
from rankgrowth.growth.rules.mixture import Mixture
from rankgrowth.growth.rules.preferential import Preferential
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.growth.rules.uniform import Uniform
from rankgrowth.inference.likelihood.history import History
from rankgrowth.inference.repeat_terms import list_repeat_terms

SINGLE_RULES = ("uniform", "preferential", "age", "youth", "degree", "recent", "latest")
DEFAULT_RULES = (*SINGLE_RULES, "closure", "logit", "mixture")
DEFAULT_PARAMETERS = ("alpha", "h", "beta", "window", "power", "offset", "shares")
_INITIAL_WINDOW_FRACTION = 0.05
_WINDOWS = 100, 10_000


def create_default_rules(history: History) -> dict[str, Rule]:
    """Return the initial rule of each default row but "mixture", which has its own search."""
    edge_count = len(history.time_indices)
    return {
        "uniform": Uniform(),
        "preferential": Preferential(),
        **{name: ByRank(name) for name in ("age", "youth", "degree")},
        "recent": ByRank("recent", window=max(1, round(_INITIAL_WINDOW_FRACTION * edge_count))),
        "latest": ByRank("latest"),
        # Alone, closure gives probability 0 to an edge that closes no triangle.
        "closure": Mixture({Closure(): 0.5, Uniform(): 0.5}),
        "logit": Logit(_list_default_terms(history)),
    }


def _list_default_terms(history: History) -> list[str]:
    """Return terms that suit the type of graph. All have a bounded cost for each event.

    They were selected on five public networks, by their gain within the first 80% of each.
    """
    age, idle, since_sent = (
        "floor_log2(age)",
        "floor_log2(since_activity)",
        "floor_log2(since_sent)",
    )
    inward, outward, delay = "log1p(in_degree)", "log1p(out_degree)", "log1p(since_reciprocal)"
    shared, paths = "common_neighbours(20,64)", "three_paths(8)"
    windows = [window for window in _WINDOWS if 2 * window < len(history.event_time_indices)]
    terms = [inward, age, f"{age}^2", idle, f"{idle}^2", f"{idle}^3", f"{inward}*{idle}"]
    terms += [f"log1p(recent({window}))" for window in windows]
    if not history.graph.is_two_mode:
        terms += [f"any({shared})", f"log1p({shared})", f"log1p({shared})*{age}"]
        terms += ["log1p(common_neighbours(3,20))"]
    if history.directed:
        terms += [f"any({paths})", f"log1p({paths})", f"log1p({paths})*{inward}"]
    if history.directed and not history.graph.is_two_mode:
        terms += [
            outward,
            f"{outward}^2",
            since_sent,
            f"{since_sent}^2",
            "floor_log2(since_received)",
        ]
        terms += [f"any({shared})*{outward}", "any(two_paths(20,64))"]
        lag = "log1p(reciprocal_lag)"
        terms += ["reciprocal", delay, f"{delay}^2", lag, f"{lag}^2", f"{lag}*{delay}"]
        terms += [f"reciprocal*{term}" for term in (outward, age, idle, f"any({shared})")]
    return terms + list_repeat_terms(history)


def get_rule_name(rule: Rule) -> str:
    """Return the name of a rule's row, which for an attribute never equals a default row's."""
    is_ambiguous = isinstance(rule, ByRank) and rule.attribute in DEFAULT_RULES
    return "attribute:" * is_ambiguous + rule.get_name()
