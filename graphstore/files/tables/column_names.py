"""Infer the role of a column from its name."""

import re
from collections.abc import Iterator, Sequence

_ENDPOINT_PAIRS = (
    "source target, src dst, src dest, src tgt, src trg, source destination, source dest, from to, "
    "origin destination, origin dest, sender receiver, sender recipient, head tail, ego alter, "
    "subject object, follower followee, follower followed, follower following, citing cited, "
    "parent child, source sink, row col, row column, u v, i j, startnode endnode, startid endid"
)
# Weak evidence: the added pairs label times, sides or coordinates as often as nodes.
_WEAK_PAIRS = (
    f"{_ENDPOINT_PAIRS}, 1 2, a b, x y, one two, start end, left right, first second, home away, "
    "winner loser, orig dest, pre post, predator prey, resource consumer, regulator target"
)
_AFFIX = "(?:node|vertex|user|n?id|name|label)*"
_NODE = "(node|vertex|user|person|name|author|actor|character|gene|protein|id)s?(id|name)?"
_TIME = re.compile(r"(unix|event)?(time|date|datetime|timestamp)(utc|ms)?|ts?|year|createdat")
_ATTRIBUTE = re.compile(
    r"(edge|link|row)?(weight|value|count|score|rating|sign|type|kind|label|key|index|cost|length"
    r"|distance|capacity|amount|relation|relationship|interaction|notes?|comments?|w|)"
    r"|edgeid|unnamed\d*"
)
_TIME_SUFFIX = re.compile(r"(?i:[\W_](time|timestamp|date))$|[a-z](Time|Timestamp|Date)$")
_ID_SUFFIX = re.compile(".*id|no|number|code|phone")
_WORD = re.compile(r"\d+|[A-Z]+(?![a-z])|[^\W\d_][^\W\dA-Z_]*")
_PERSON = re.compile("(user|customer|author|actor|person|member|student)(id)?")
_ITEM = re.compile("(item|movie|product|book|song|track|artist|game|event|group|paper|tag)(id)?")


def normalize_name(name: str) -> str:
    return re.sub(r"(?<=.)\(.*\)|[\W_]", "", name.casefold())


def iter_endpoint_pairs(names: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield column pairs named like source and target, or node1 and node2, most reliable first."""
    normalized = [normalize_name(name) for name in names]
    for pair in _ENDPOINT_PAIRS.split(", "):
        if pair[1] == " " and {chr(ord(pair[0]) - k) for k in (1, 2)} <= {*normalized}:
            continue  # part of an alphabetical series, such as g, h, i, j
        for prefix, suffix in ("", ""), (_AFFIX, _AFFIX), ("", "[a-z]*" * ("target" in pair)):
            sources, targets = (
                [i for i, n in enumerate(normalized) if re.fullmatch(prefix + word + suffix, n)]
                for word in pair.split()
            )
            if len(sources) == len(targets) == 1:
                yield sources[0], targets[0]
    yield from (p for p in iter_weak_pairs(names) if re.fullmatch(f"{_NODE}[1a]", normalized[p[0]]))


def iter_weak_pairs(names: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield column pairs named like home_team and away_team, or a1 and a2, from left to right.

    A series with a third member, such as a3, is not a pair.
    """
    tokenized = [*map(_split_words, names)]
    positions = {"".join(words): i for i, words in reversed(list(enumerate(tokenized)))}
    pairs = [pair.split() for pair in _WEAK_PAIRS.split(", ")]
    for i, words in enumerate(tokenized):
        for first, second in (pair for pair in pairs if pair[0] in words):
            prefix, suffix = "".join(words[: (k := words.index(first))]), "".join(words[k + 1 :])
            partner, *siblings = (prefix + marker + suffix for marker in (second, *"03cz"))
            is_series = len(first) == 1 and any(name in positions for name in siblings)
            is_generic = is_attribute(suffix or prefix) if prefix or suffix else len(first) == 1
            if partner in positions and not (is_series or is_generic):
                yield i, positions[partner]


def _split_words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]


def is_id_or_quantity(name: str) -> bool:
    """Return whether `name` ends like post_id, phone or total_amount."""
    last = "".join(_split_words(name)[-1:])
    return bool(last and (_ATTRIBUTE.fullmatch(last) or _ID_SUFFIX.fullmatch(last)))


def is_time(name: str) -> bool:
    return bool(_TIME.fullmatch(normalize_name(name)))


def is_attribute(name: str) -> bool:
    """Return whether `name` is empty or is a typical name of an edge attribute."""
    return bool(
        _ATTRIBUTE.fullmatch(normalize_name(name))
        or _TIME_SUFFIX.search(name)
        or (is_time(name) and name != "t")
    )


def are_typical_names(names: Sequence[str]) -> bool:
    """Return whether `names` are typical column names of an edge list."""
    node = re.compile(f"({_NODE}|friend|neighbou?r)([0-9ab]|one|two)?")
    are_common = all(is_attribute(name) or node.fullmatch(normalize_name(name)) for name in names)
    return bool(are_common or any(iter_endpoint_pairs(names)) or any(iter_weak_pairs(names)))


def are_same_type(source: str, target: str) -> bool:
    """Return whether two names are a known pair, or one extends the other, as in user, to_user."""
    first, second = ({*_split_words(name)} - {"id"} for name in (source, target))
    is_extended = bool(first and second) and (first <= second or second <= first)
    names = [name.replace("(", " ") for name in (source, target)]  # as in :START_ID(User)
    return is_extended or any(iter_endpoint_pairs(names)) or any(iter_weak_pairs(names))


def are_type_names(names: Sequence[str]) -> bool:
    """Return whether `names` are different words, unlike p and q, or V1 and V2."""
    stems = {re.sub(r"\d|id$", "", normalize_name(name)) for name in names}
    return len(stems) == 2 and all(len(stem) > 1 for stem in stems)


def are_bipartite_names(names: Sequence[str]) -> bool:
    """Return whether two names are ids of different types, or are a person and an item."""
    normalized = [*map(normalize_name, names)]
    are_ids = any("id" in _split_words(name) for name in names) or all(
        name.endswith("id") for name in normalized
    )
    return (are_ids and are_type_names(names) and not are_same_type(*names)) or all(
        any(map(regex.fullmatch, normalized)) for regex in (_PERSON, _ITEM)
    )
