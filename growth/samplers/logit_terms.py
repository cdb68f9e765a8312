"""The terms of a conditional logit. They are parsed from text, and never evaluated as code."""

import enum
import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from rankgrowth.growth.indexes.event_index import IN, OUT
from rankgrowth.utils.formatting import join_words

MAX_FACTORS = 3
MAX_TERMS = 200
_COUNT = r"[1-9][0-9]{0,8}"
_ARGUMENT_PATTERNS = {
    "": "",
    "ATTRIBUTE": ".+",
    "WINDOW": _COUNT,
    "LIMIT": rf"({_COUNT}( *, *{_COUNT})?)?",  # for all hops, or for the first and the others
}


class Scope(enum.IntEnum):
    """What a statistic depends on besides the target. A product has its factors' widest scope."""

    TARGET = 0
    ATTRIBUTES = 1  # of the source
    NEIGHBOURHOOD = 2  # of the source; the statistic is 0 for all other targets


class Definition(NamedTuple):
    """`hops` are the edge directions of a path from the source, for a count of paths."""

    scope: Scope
    argument: str = ""
    is_positive: bool = False
    hops: tuple[int, ...] = ()
    is_of_source: bool = False  # valid only in a product whose scope is NEIGHBOURHOOD


STATISTICS = {
    "in_degree": Definition(Scope.TARGET),
    "out_degree": Definition(Scope.TARGET),
    "degree_rank": Definition(Scope.TARGET, is_positive=True),
    "age": Definition(Scope.TARGET, is_positive=True),
    "since_activity": Definition(Scope.TARGET, is_positive=True),
    "since_sent": Definition(Scope.TARGET, is_positive=True),
    "since_received": Definition(Scope.TARGET, is_positive=True),
    "recent": Definition(Scope.TARGET, "WINDOW"),
    "value": Definition(Scope.TARGET, "ATTRIBUTE"),
    "missing": Definition(Scope.TARGET, "ATTRIBUTE"),
    "source_out_degree": Definition(Scope.TARGET, is_of_source=True),
    "source_sent_count": Definition(Scope.TARGET, is_of_source=True),
    "source_since_sent": Definition(Scope.TARGET, is_positive=True, is_of_source=True),
    "same": Definition(Scope.ATTRIBUTES, "ATTRIBUTE"),
    "absdiff": Definition(Scope.ATTRIBUTES, "ATTRIBUTE"),
    "either_missing": Definition(Scope.ATTRIBUTES, "ATTRIBUTE"),
    "reciprocal": Definition(Scope.NEIGHBOURHOOD),
    "reciprocal_count": Definition(Scope.NEIGHBOURHOOD),
    "since_reciprocal": Definition(Scope.NEIGHBOURHOOD),
    "reciprocal_lag": Definition(Scope.NEIGHBOURHOOD),
    "repeat_count": Definition(Scope.NEIGHBOURHOOD),
    "since_repeat": Definition(Scope.NEIGHBOURHOOD),
    "repeat_lag": Definition(Scope.NEIGHBOURHOOD),
    "latest_target": Definition(Scope.NEIGHBOURHOOD),
    "common_neighbours": Definition(Scope.NEIGHBOURHOOD, "LIMIT", hops=(IN | OUT, IN | OUT)),
    "two_paths": Definition(Scope.NEIGHBOURHOOD, "LIMIT", hops=(OUT, OUT)),
    "shared_targets": Definition(Scope.NEIGHBOURHOOD, "LIMIT", hops=(OUT, IN)),
    "three_paths": Definition(Scope.NEIGHBOURHOOD, "LIMIT", hops=(OUT, IN, OUT)),
}
TRANSFORMS = ("", "any", "log", "log1p", "floor_log2")

_EFFECTS = {
    "source_": "the source's activity",
    "reciprocal": "reciprocity (returning an edge)",
    "repeat|latest_target": "repeating an earlier edge",
    "since_|recent": "the target's recent activity",
    "out_degree": "the target's out-degree",
    "degree": "popularity",
    "age": "age",
}
_STATISTIC = r"(?P<name>\w+)\s*(?:\(\s*(?P<argument>(?:[^()]|\([^()]*\))+?)\s*\))?"
_FACTOR_PATTERN = re.compile(
    rf"\s*(?:(?P<transform>{'|'.join(TRANSFORMS[1:])})\s*\(\s*)?{_STATISTIC}"
    r"(?(transform)\s*\))\s*(?:\^\s*(?P<power>[23])\s*)?(?:\*(?=.)|\Z)"
)


class Factor(NamedTuple):
    """A transformed statistic. `argument` is an attribute's name, a count, or "" for none."""

    transform: str
    name: str
    argument: str

    @property
    def definition(self) -> Definition:
        return STATISTICS[self.name]


@functools.lru_cache(4 * MAX_TERMS)
def parse_term(text: str) -> tuple[Factor, ...]:
    """Return the factors whose product is the term, such as ``"same(group)*log1p(in_degree)"``."""
    factors: list[Factor] = []
    position = 0
    while position < len(text) or not factors:
        match = _FACTOR_PATTERN.match(text, position) if len(text) <= 1000 else None
        name = match and match["name"].replace("neighbors", "neighbours")
        if not match or name not in STATISTICS:
            forms = [
                f"{n}({d.argument})" if d.argument and not d.hops else n
                for n, d in STATISTICS.items()
            ]
            raise ValueError(
                f"invalid term {text!r:.100}: expected one of {', '.join(forms)}, optionally "
                f"inside {join_words([f'{name}()' for name in TRANSFORMS[1:]], 'or')}"
            )
        factor = Factor(match["transform"] or "", name, match["argument"] or "")
        _validate_factor(text, factor)
        factors += [factor] * int(match["power"] or 1)
        position = match.end()
    if len(factors) > MAX_FACTORS:
        raise ValueError(f"invalid term {text!r}: a product has at most {MAX_FACTORS} factors")
    definitions = [factor.definition for factor in factors]
    is_local = any(each.scope == Scope.NEIGHBOURHOOD for each in definitions)
    if not is_local and any(each.is_of_source for each in definitions):
        raise ValueError(
            f"invalid term {text!r}: a statistic of the source must be multiplied by one of its "
            "neighbourhood, such as reciprocal, repeat_count or common_neighbours"
        )
    return tuple(factors)


def _validate_factor(text: str, factor: Factor) -> None:
    definition, argument = factor.definition, factor.argument
    if not re.fullmatch(_ARGUMENT_PATTERNS[definition.argument], argument):
        expected = (
            "an attribute's name" if definition.argument == "ATTRIBUTE" else "an integer from 1"
        )
        raise ValueError(
            f"invalid term {text!r}: {factor.name} takes "
            + (expected if definition.argument else "no argument")
        )
    if factor.transform == "log" and not (definition.is_positive or factor.name == "value"):
        raise ValueError(f"invalid term {text!r}: {factor.name} can be 0, so use log1p, not log")


def get_scope(term: str) -> Scope:
    return max(factor.definition.scope for factor in parse_term(term))


def list_attributes(terms: Iterable[str]) -> list[str]:
    """Return the names of the node attributes that `terms` read."""
    factors = (factor for term in terms for factor in parse_term(term))
    return [*dict.fromkeys(f.argument for f in factors if f.definition.argument == "ATTRIBUTE")]


def get_effect_name(factor: Factor) -> str:
    """Return the mechanism that a factor measures, in words."""
    if factor.definition.argument == "ATTRIBUTE":
        return f"the attribute {factor.argument}"
    if factor.definition.hops:
        return "shared neighbours"
    return next(effect for pattern, effect in _EFFECTS.items() if re.search(pattern, factor.name))
