"""The values of the dashboard's controls, and the presets."""

import tomllib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.agents.simulation.agent_types import BUILTIN_AGENT_TYPES
from rankgrowth.growth.rules.by_rank import ByRank
from rankgrowth.growth.rules.closure import Closure
from rankgrowth.growth.rules.logit import Logit
from rankgrowth.growth.rules.mixture import Mixture
from rankgrowth.growth.rules.preferential import Preferential
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.growth.rules.uniform import Uniform
from rankgrowth.utils.validation import check_choice, check_float, check_integer

MAX_NODES = 100_000
MAX_OUT_DEGREE = 20
RANKING_NAMES = {
    "degree": "in-degree",
    "age": "age",
    "fitness": "fitness",
    "pagerank": "PageRank",
    "youth": "youth",
    "recent": "recent edges",
    "latest": "latest edge",
}
RULE_NAMES = {ranking: f"rank by {name}" for ranking, name in RANKING_NAMES.items()} | {
    "preferential": "preferential attachment",
    "homophily": "homophily (Logit)",
    "uniform": "uniform choice",
    "file": "a rule file",
}


@dataclass(frozen=True)
class Settings:
    """The settings of one run, as unparsed text.

    `view` selects `h` or `beta`; the other retains its value. `file` and `toml` are the name and
    the content of the rule file, if `rule` is "file".
    """

    rule: str = "degree"
    alpha: str = "0.75"
    view: str = "h"
    h: str = "0.3"
    beta: str = "1.1"
    window: str = "100"
    power: str = "1"
    homophily: str = "2"
    minority: str = "0.2"
    file: str = ""
    toml: str = ""
    closure: str = "0"
    m: str = "3"
    agent: str = "literal"
    seed: str = "7"
    start: str = "60"

    @property
    def effective_agent(self) -> str:
        """`agent` for a `ByRank` rule without closure, and "fast" for rules that have no view."""
        by_rank = self.rule in RANKING_NAMES and _parse_number(self.closure) == 0
        return self.agent if by_rank else "fast"

    @property
    def unused(self) -> list[str]:
        """The names of the settings that have no effect, given the others."""
        by_rank = self.rule in RANKING_NAMES
        has_view = by_rank and self.effective_agent != "walking"
        used = {
            "alpha": by_rank,
            "view": has_view,
            "h": has_view and self.view == "h",
            "beta": has_view and self.view == "beta",
            "window": self.rule == "recent",
            "power": self.rule in ("preferential", "homophily"),
            "homophily": self.rule == "homophily",
            "minority": self.rule == "homophily",
            "file": self.rule == "file",
            "closure": self.rule != "file",
            "agent": by_rank and _parse_number(self.closure) == 0,
        }
        return [name for name in used if not used[name]]

    def to_model_arguments(self) -> dict[str, Any]:
        """Validate the settings and return the keyword arguments of `RankModel`."""
        check_choice("agent", self.agent, BUILTIN_AGENT_TYPES)
        rule, seed = self._create_rule(), check_integer("seed", _parse_number(self.seed), 0)
        closure = 0 if "closure" in self.unused else _parse_number(self.closure)
        if check_float("closure", closure, 0, 1):
            rule = Mixture({rule: 1 - closure, Closure(): closure})
        return {
            "n": MAX_NODES,
            "m": check_integer("m", _parse_number(self.m), 1, MAX_OUT_DEGREE),
            "rule": rule,
            "attributes": {"group": self._draw_groups(seed)} if self.rule == "homophily" else None,
            "agent_types": BUILTIN_AGENT_TYPES[self.effective_agent],
            "rng": seed,
        }

    def _create_rule(self) -> Rule:
        check_choice("rule", self.rule, RULE_NAMES)
        if self.rule == "file":
            return self._parse_rule_file()
        names = {"alpha", "h", "beta", "window", "power", "homophily"}.difference(self.unused)
        numbers = {name: _parse_number(getattr(self, name)) for name in names}
        if self.rule in RANKING_NAMES:
            return ByRank(self.rule, **numbers)
        if self.rule == "homophily":
            terms = {"log1p(in_degree)": "power", "same(group)": "homophily"}
            return Logit({t: check_float(n, numbers[n], -100, 100) for t, n in terms.items()})
        return Preferential(**numbers) if self.rule == "preferential" else Uniform()

    def _parse_rule_file(self) -> Rule:
        if not (self.file or self.toml):
            raise ValueError("no rule file is selected; rankgrowth infer --save-rule writes one")
        try:
            rule = Rule.from_dict(tomllib.loads(self.toml))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise ValueError(f"the rule file is not valid TOML ({error})") from None
        if names := [name for part in rule.parts for name in part.list_attributes()]:
            raise ValueError(
                f"the rule requires the node attribute {names[0]!r}, which the dashboard cannot "
                "supply; use rankgrowth grow with --rule and --attributes"
            )
        return rule

    def _draw_groups(self, seed: int) -> NDArray[np.str_]:
        """Assign each node to the minority independently, with probability `minority`."""
        fraction = check_float("minority", _parse_number(self.minority), 0, 1)
        is_minority = np.random.default_rng(seed).random(MAX_NODES) < fraction
        return np.where(is_minority, "minority", "majority")


def _create_degree_preset(alpha: float, view: str, value: float) -> dict[str, str]:
    return {"rule": "degree", "alpha": str(alpha), "view": view, view: str(value), "closure": "0"}


# The regions and the parameters of the Web are from Fortunato, Flammini and Menczer (2006).
PRESETS = {
    "Partial view": _create_degree_preset(0.75, "h", 0.3),
    "Full view": _create_degree_preset(0.75, "h", 1),
    "The Web": _create_degree_preset(1.6, "beta", 1.1),
    "Region a: β sets the exponent": _create_degree_preset(1.4, "beta", 1.25),
    "Region b: α sets the exponent": _create_degree_preset(0.6, "beta", 0.5),
    "Region c: both set it": _create_degree_preset(0.8, "beta", 1.3),
    "Region d: no power law": _create_degree_preset(0.5, "beta", 2.5),
    "Fashion and friends": _create_degree_preset(0.9, "h", 0.3)
    | {"rule": "recent", "window": "100", "closure": "0.4"},
    "Homophily": {"rule": "homophily", "power": "1", "homophily": "2", "minority": "0.2"}
    | {"closure": "0"},
}


def _parse_number(text: str) -> Any:
    """Parse an int or a float. Invalid text is returned unchanged, for validation to report."""
    for number_type in int, float:
        try:
            return number_type(text)
        except ValueError:
            continue
    return text
