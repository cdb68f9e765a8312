"""The values of a logit's terms for one source and any target."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.attributes import is_missing
from rankgrowth.growth.indexes import event_index
from rankgrowth.growth.indexes.event_index import IN, OUT, EventIndex, get_node_value
from rankgrowth.growth.indexes.registry import Capacity
from rankgrowth.growth.samplers.logit_terms import (
    MAX_FACTORS,
    TRANSFORMS,
    Factor,
    Scope,
    get_scope,
    parse_term,
)
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.intrinsics import count_leading_zeros
from rankgrowth.utils.jit import inlined
from rankgrowth.utils.structs import Int32s, Int64s, Struct

type AttributeGetter = Callable[[str], NDArray[Any]]

# The sets of terms. One follows for each of `neighbourhood_columns`.
TARGET_TERMS, ATTRIBUTE_TERMS, ALL_TERMS, FIRST_NEIGHBOURHOOD_TERMS = range(4)
# The columns of a neighbourhood row. Two for each type of path follow: the number of paths to the
# node, and the number of the source's edges that start paths at it.
IS_EXCLUDED, IS_PENDING, VISIT, RECIPROCAL, RECIPROCAL_COUNT, SINCE_RECIPROCAL = range(6)
RECIPROCAL_LAG, REPEAT_COUNT, SINCE_REPEAT, REPEAT_LAG, LATEST_TARGET, FIRST_PATH = range(6, 12)
PATH_WIDTH = 5  # the later hops' limit, the directions of three hops, and the first hop's limit

_ROW, _COLUMN, _SINCE, _AGE, _SOURCE_COLUMN, _SOURCE_SINCE, _RANK = range(7)
_VALUE, _MISSING, _SAME, _ABSDIFF, _EITHER_MISSING = range(7, 12)
_IDENTITY, _ANY, _LOG, _LOG1P, _FLOOR_LOG2 = range(len(TRANSFORMS))
_LOOKUPS = {
    "in_degree": (_COLUMN, event_index.IN_DEGREE),
    "out_degree": (_COLUMN, event_index.OUT_DEGREE),
    "degree_rank": (_RANK, event_index.IN_DEGREE),
    "age": (_AGE, event_index.OLDER_COUNT),
    "since_activity": (_SINCE, event_index.LAST_ACTIVE),
    "since_sent": (_SINCE, event_index.LAST_SENT),
    "since_received": (_SINCE, event_index.LAST_RECEIVED),
    "source_out_degree": (_SOURCE_COLUMN, event_index.OUT_DEGREE),
    "source_sent_count": (_SOURCE_COLUMN, event_index.SENT_COUNT),
    "source_since_sent": (_SOURCE_SINCE, event_index.LAST_SENT),
    "reciprocal": (_ROW, RECIPROCAL),
    "reciprocal_count": (_ROW, RECIPROCAL_COUNT),
    "since_reciprocal": (_ROW, SINCE_RECIPROCAL),
    "reciprocal_lag": (_ROW, RECIPROCAL_LAG),
    "repeat_count": (_ROW, REPEAT_COUNT),
    "since_repeat": (_ROW, SINCE_REPEAT),
    "repeat_lag": (_ROW, REPEAT_LAG),
    "latest_target": (_ROW, LATEST_TARGET),
}
_ATTRIBUTE_LOOKUPS = {
    "value": _VALUE,
    "missing": _MISSING,
    "same": _SAME,
    "absdiff": _ABSDIFF,
    "either_missing": _EITHER_MISSING,
}
_LOG_TABLE = np.log(np.arange(1, 4098))


class Features(Struct):
    """A table-driven program that computes terms.

    `factors` has the lookup, column and transform of each distinct factor. `terms` has the indices
    in `values` of each term's factors, and `values` ends with a constant 1. `scope_factors` and
    `scope_terms` list those of each set of terms, divided by their offsets. A set of neighbourhood
    terms is 0 wherever its column is, so it can be skipped.

    The source's neighbourhood is in `rows`, and `slots` gives each node's row. Row 0 has only
    zeros, and belongs to all other nodes.
    """

    graph: EventIndex
    source: int
    factors: Int64s
    terms: Int64s
    values: Floats
    scope_factors: Int64s
    factor_offsets: Int64s
    scope_terms: Int64s
    term_offsets: Int64s
    neighbourhood_columns: Int64s
    log_table: Floats
    attributes: Floats
    attribute_width: int
    slots: Int32s
    rows: Int32s
    row_width: int
    paths: Int64s
    direct_directions: int  # the lists of the source that some factor reads
    is_volatile: int  # whether every event changes the target terms of all nodes
    is_dense: int  # whether a term needs both nodes' attributes and the target's statistics

    def __init__(
        self, terms: Sequence[str], capacity: Capacity, older_counts: Ints, directed: bool
    ) -> None:
        products = [parse_term(term) for term in terms]
        factors = list(dict.fromkeys(factor for product in products for factor in product))
        windows: dict[int, int] = {}
        paths: dict[tuple[int, ...], int] = {}
        attributes: dict[tuple[str, bool], int] = {}

        def get_lookup(factor: Factor) -> tuple[int, int]:
            if hops := factor.definition.hops:
                hops = (*(hop if directed else OUT for hop in hops), 0)[:3]
                limits = [int(text or capacity.n_edges) for text in factor.argument.split(",")]
                path = limits[-1], *hops, limits[0]
                return _ROW, FIRST_PATH + 2 * paths.setdefault(path, len(paths))
            if factor.name == "recent":
                index = windows.setdefault(int(factor.argument), len(windows))
                return _COLUMN, event_index.FIRST_WINDOW + index
            if factor.name in _ATTRIBUTE_LOOKUPS:
                key = factor.argument, factor.name in ("value", "absdiff")
                return _ATTRIBUTE_LOOKUPS[factor.name], attributes.setdefault(key, len(attributes))
            return _LOOKUPS[factor.name]

        table = [(*get_lookup(factor), TRANSFORMS.index(factor.transform)) for factor in factors]
        indices = [[*map(factors.index, product)] for product in products]
        scopes = [*map(get_scope, terms)]
        scope_terms = [[i for i, s in enumerate(scopes) if s == scope] for scope in [*Scope][:2]]
        by_column: dict[int, list[int]] = {}
        for i, members in enumerate(indices):
            if row_columns := [table[f][1] for f in members if table[f][0] == _ROW]:
                by_column.setdefault(min(row_columns), []).append(i)
        scope_terms += [list(range(len(terms))), *by_column.values()]
        scope_factors = [
            sorted({f for i in members for f in indices[i]}) for members in scope_terms
        ]
        target_table = [table[i] for i in scope_factors[TARGET_TERMS]]
        timers = [row for row in target_table if row[0] in (_SINCE, _AGE)]
        columns = {column for lookup, column, _ in table if lookup == _ROW}
        directions = IN * bool(columns & {*range(RECIPROCAL, REPEAT_COUNT)})
        directions |= OUT * bool(columns & {*range(REPEAT_COUNT, FIRST_PATH)})
        timer_columns, row_width = sorted({row[1] for row in timers}), FIRST_PATH + 2 * len(paths)
        super().__init__(
            graph=EventIndex(capacity, older_counts, directed, [*windows], timer_columns),
            source=-1,
            factors=_flatten(table),
            terms=_flatten(
                [[*row, *[len(factors)] * MAX_FACTORS][:MAX_FACTORS] for row in indices]
            ),
            values=np.ones(len(factors) + 1),
            scope_factors=_flatten(scope_factors),
            factor_offsets=np.cumsum([0, *map(len, scope_factors)]),
            scope_terms=_flatten(scope_terms),
            term_offsets=np.cumsum([0, *map(len, scope_terms)]),
            neighbourhood_columns=_flatten([list(by_column)]),
            log_table=_LOG_TABLE,
            attribute_width=len(attributes),
            slots=np.zeros(capacity.n_nodes, np.int32),
            rows=np.zeros((capacity.n_nodes + 1) * row_width, np.int32),
            row_width=row_width,
            paths=_flatten(list(paths)),
            direct_directions=directions,
            is_volatile=any(row[0] == _RANK for row in target_table)
            or any(transform != _FLOOR_LOG2 for _, _, transform in timers),
            is_dense=any(
                factors[i].definition.scope == Scope.TARGET for i in scope_factors[ATTRIBUTE_TERMS]
            ),
        )
        pair_factors = [factors[i] for i in scope_factors[ATTRIBUTE_TERMS]]
        vars(self).update(_factors=factors, _columns=list(attributes), _pair_factors=pair_factors)

    def load_attributes(self, get_attribute: AttributeGetter) -> tuple[Ints, bool]:
        """Read the attributes, and group the nodes that have equal values in all pair terms.

        Return each node's group, in order of first appearance, and whether two groups differ only
        for a source in one of them.
        """
        state = vars(self)
        table = np.full((len(self.slots), len(state["_columns"])), np.nan)
        for column, (name, is_numeric) in enumerate(state["_columns"]):
            values = _encode_attribute(name, get_attribute(name), is_numeric)
            table[: len(values), column] = values
            for factor in state["_factors"] if is_numeric else ():
                floor = {"log": 0, "log1p": -1}.get(factor.transform, -np.inf)
                if factor[1:] == ("value", name) and (values <= floor).any():
                    raise ValueError(
                        f"{factor.transform}(value({name})) requires values above {floor}, "
                        f"got {np.nanmin(values):g}"
                    )
        self.attributes = table.ravel()
        pair_keys = {(f.argument, f.name == "absdiff") for f in state["_pair_factors"]}
        groups = np.zeros(len(table), np.int64)
        for column, key in enumerate(state["_columns"]):
            if key in pair_keys:
                codes = groups * len(table) + np.unique(table[:, column], return_inverse=True)[1]
                _, firsts, groups = np.unique(codes, return_index=True, return_inverse=True)
                groups = np.argsort(np.argsort(firsts))[groups]
        return groups, len(pair_keys) == 1 and not pair_keys.pop()[1]


def _flatten(rows: Sequence[Sequence[int]]) -> Int64s:
    return np.array([value for row in rows for value in row], np.int64)


def _encode_attribute(name: str, values: NDArray[Any], is_numeric: bool) -> Floats:
    """Return numbers, days, or else a code for each distinct value. NaN is a missing value."""
    is_known, result = ~is_missing(values), np.full(len(values), np.nan)
    known = values[is_known]
    if not is_numeric:
        codes = dict(zip(dict.fromkeys(items := known.tolist()), itertools.count()))
        result[is_known] = np.fromiter(map(codes.__getitem__, items), np.int64)
    elif known.dtype.kind == "M":
        result[is_known] = (known - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    elif len(known) and (isinstance(known[0], str) or np.isinf(known.astype(np.float64)).any()):
        raise ValueError(
            f"value({name}) and absdiff({name}) require finite numbers or dates, but the attribute "
            f"contains text or an infinity; for categories, use same({name})"
        )
    else:
        result[is_known] = known
    return result


@inlined
def _compute_attribute_statistic(features: Features, lookup: int, column: int, node: int) -> float:
    """Return NaN if a number that the statistic needs is missing."""
    value = features.attributes[np.uint64(node * features.attribute_width + column)]
    if lookup == _VALUE:
        return float(value)
    if lookup == _MISSING:
        return 1.0 * math.isnan(value)
    other = features.attributes[np.uint64(features.source * features.attribute_width + column)]
    if lookup == _ABSDIFF:
        return float(abs(value - other))
    return 1.0 * (value == other if lookup == _SAME else math.isnan(value + other))


@inlined
def _compute_count(features: Features, lookup: int, column: int, node: int) -> int:
    if lookup == _ROW:
        slot = np.int64(features.slots[np.uint64(node)])
        return int(features.rows[np.uint64(slot * features.row_width + column)])
    graph = features.graph
    value = get_node_value(graph, features.source if lookup > _AGE else node, column)
    if lookup in (_SINCE, _SOURCE_SINCE):
        return graph.event_count - value + 1
    return graph.n_nodes - value if lookup == _AGE else value


@inlined
def _compute_factor(features: Features, factor: int, node: int) -> float:
    table, offset = features.factors, np.uint64(3 * factor)
    lookup, column, transform = (
        table[offset],
        table[offset + np.uint64(1)],
        table[offset + np.uint64(2)],
    )
    if lookup < _RANK:
        count = _compute_count(features, lookup, column, node)
        if transform == _FLOOR_LOG2:
            return 63.0 - count_leading_zeros(count | 1)
        if transform >= _LOG and count < len(features.log_table):
            return float(features.log_table[np.uint64(count - (transform == _LOG))])
        value = 1.0 * count
    elif lookup == _RANK:  # the mean rank of the nodes that tie
        graph, degree = features.graph, get_node_value(features.graph, node, column)
        last_rank = graph.above_counts[degree - 1] if degree else graph.n_nodes
        value = (graph.above_counts[degree] + 1 + last_rank) / 2
    else:
        value = _compute_attribute_statistic(features, lookup, column, node)
        if math.isnan(value):
            return 0.0
    if transform <= _ANY:
        return value if transform == _IDENTITY else 1.0 * (value != 0)
    if transform == _FLOOR_LOG2:
        return float(np.floor(np.log2(max(value, 1.0))))
    return math.log(value + (transform == _LOG1P))


@inlined
def compute_factors(features: Features, scope: int, node: int) -> None:
    """Write the factors of the set of terms `scope` to `values`, for `get_term`."""
    for i in range(features.factor_offsets[scope], features.factor_offsets[scope + 1]):
        factor = features.scope_factors[np.uint64(i)]
        features.values[np.uint64(factor)] = _compute_factor(features, factor, node)


@inlined
def get_term(features: Features, term: int) -> float:
    product = 1.0
    for i in range(MAX_FACTORS):
        product *= features.values[np.uint64(features.terms[np.uint64(MAX_FACTORS * term + i)])]
    return product
