"""Detect the source and target columns, and raise ValueError if they are ambiguous.

Names such as source and target decide. Otherwise the first two columns that can contain nodes are
proposed. They must be the only such columns, or overlap clearly more than any other pair.
"""

import itertools
from collections.abc import Collection

from rankgrowth.graphstore.files.field_types import (
    are_measurements,
    are_numbers,
    are_ratings,
    are_scalars,
    are_sequential,
    are_times,
    are_unix_times,
    parse_entry,
)
from rankgrowth.graphstore.files.tables import column_names, hints
from rankgrowth.graphstore.files.tables.column_overlap import ColumnOverlap, Pair
from rankgrowth.graphstore.files.tables.matrices import (
    MAX_EDGE_COLUMNS,
    find_first_entry_column,
    find_sparse_columns,
)
from rankgrowth.graphstore.files.tables.table import Table
from rankgrowth.graphstore.files.tables.time_columns import suggest_time_columns

_MAX_COMPARED_COLUMNS = 12  # the comparison is quadratic in the column count
_ERROR_PREFIX = "cannot detect the source and target columns"
_MIN_ROWS = 5  # with fewer rows, overlap and uniqueness are often coincidental
_MAX_RATINGS = 20  # a column with at most this many values may be a rating or a sign
_MIN_SHARED_FRACTION = 0.1  # of the smaller set of values; less may be coincidental
_JACCARD_MARGIN = 1.25


def detect_endpoints(table: Table, reserved: Collection[int], prefer_first: bool = False) -> Pair:
    """Return the source and target columns, excluding the `reserved` ones.

    `prefer_first` lowers the evidence required for the first two columns.
    """
    names, allowed = table.names or [], [i for i in range(table.width) if i not in reserved]
    usable = [i for i in allowed if not (any(names[i:]) and column_names.is_attribute(names[i]))]
    values = {i: table.get_values(i) for i in allowed}
    discrete = [i for i in allowed if values[i] and not are_measurements(values[i])]
    eligible = [
        i
        for i in usable
        if i in discrete and names and column_names.normalize_name(names[i]) != "id"
    ]
    for pair in column_names.iter_endpoint_pairs(names):
        # From and to may be years, and a source may be a database: "drug, target, source".
        is_period = are_times(table.get_values(pair[0])) and len({*eligible} - {*pair}) > 1
        if (
            {*pair} <= {*allowed}
            and not is_period
            and not (eligible and eligible[0] < pair[1] < pair[0])
        ):
            _check_source_is_not_provenance(table, pair, eligible)
            return pair
    if len(eligible := eligible if len(eligible) > 1 else usable) < 2:
        raise ValueError(f"{_ERROR_PREFIX}; {hints.format_columns(table, [*allowed, 0, 1][:2])}")
    weak_pairs = column_names.iter_weak_pairs(names)
    weak = next((p for p in weak_pairs if p not in column_names.iter_endpoint_pairs(names)), None)
    is_leading = weak and {*weak} <= {*eligible} and min(weak) <= eligible[1]
    pair = weak if weak and is_leading else (eligible[0], eligible[1])
    others = [i for i in discrete if i not in pair and _may_contain_nodes(table, i, pair, usable)]
    for all_rows in False, True:  # a sample usually suffices, but may have too little overlap
        overlap = ColumnOverlap(table, [*pair, *others][:_MAX_COMPARED_COLUMNS], all_rows)
        if not (ambiguity := _find_ambiguity(table, overlap, usable, prefer_first)):
            return pair
    raise ValueError(f"{_ERROR_PREFIX}: {ambiguity}; {_format_hints(table, overlap)}")


def _check_source_is_not_provenance(table: Table, pair: Pair, eligible: list[int]) -> None:
    """Raise ValueError if a few sources, none a target, precede a column with more labels."""
    for other in (i for i in eligible if pair[0] < i < pair[1]):
        sources, targets, labels = ({*table.get_sampled_values(i)} for i in (*pair, other))
        is_category = len(sources) <= _MAX_RATINGS and sources.isdisjoint(targets)
        if (
            is_category
            and len(labels) > len(sources)
            and not any(map(are_scalars, (sources, labels)))
        ):
            raise ValueError(
                f"{_ERROR_PREFIX}: {table.describe_column(pair[0])} may name the origin of the "
                f"data; {hints.format_columns(table, (other, pair[1]))}; "
                f"if it contains nodes, {hints.format_columns(table, pair)}"
            )


def _may_contain_nodes(table: Table, other: int, pair: Pair, usable: list[int]) -> bool:
    values = table.get_values(other)
    is_time = are_unix_times(values) and not are_times(table.get_values(pair[0]))
    return not (is_time or values[0][0] == "{" or (other not in usable and are_numbers(values)))


def _find_ambiguity(
    table: Table, overlap: ColumnOverlap, usable: list[int], prefer_first: bool
) -> str | None:
    """Return the reason why the first two columns of `overlap` may not be endpoints, or None."""
    source, target, *others = n_unique = overlap.n_unique
    pair, min_unique = (source, target), min(n_unique[source], n_unique[target])
    overlaps = overlap.count_shared(pair) >= _MIN_SHARED_FRACTION * min_unique
    is_large = overlap.n_rows >= _MIN_ROWS
    # A first column with unique values may be a row index, or the key of a node table.
    has_key = (
        is_large
        and n_unique[min(n_unique)] == overlap.n_rows
        and min_unique > 1
        and not prefer_first
    )
    has_key = has_key and (min(n_unique) == source or table.has_ragged_rows)
    if any(are_measurements(table.get_values(i)) for i in pair) and (
        table.width > 2 or not overlaps
    ):
        return "a candidate column contains fractions or dates"
    if (sparse := find_sparse_columns(table)) & {*pair} or (
        len(sparse) > 2 and not (overlaps or prefer_first)
    ):
        return "the columns appear to contain matrix entries"
    if has_key and not overlaps and (table.width > 2 or len(overlap.numeric) == 1):
        hint = "; pass a node table with --nodes, beside an edge table" * (table.width == 2)
        return f"the rows appear to describe nodes, not edges{hint}"
    if not (is_large or prefer_first or table.names) and _may_start_with_times(table, overlap):
        return "the first column may contain times"
    if others and not has_key and overlap.is_simple_graph(pair, as_triangle=not prefer_first):
        return None

    ratings = {i for i in others if are_ratings(table.get_values(i))}
    if is_large:
        levels = 1 if has_key else max(1, min(_MAX_RATINGS, min_unique // 2))
        others = [i for i in others if n_unique[i] > (levels if i in ratings else 1)]
    elif overlaps:
        others = [i for i in others if i not in overlap.numeric]
    other_pairs = itertools.islice(itertools.combinations([*pair, *others], 2), 1, None)
    if any(_is_comparable(overlap, other, pair, has_key, prefer_first) for other in other_pairs):
        return "other columns may also contain node ids"
    names = [table.names[i] for i in pair] if table.names else []
    if (
        prefer_first
        or column_names.are_bipartite_names(names)
        or not (others := [i for i in others if i in usable])
    ):
        return None

    # Layers, classes and row numbers overlap with any column by coincidence.
    n_larger = (
        sum(n_unique[i] >= 2 * min_unique for i in others) if min_unique <= _MAX_RATINGS else 0
    )
    is_coincidence = (
        n_larger > (1 if overlap.get_jaccard(pair) > 0.5 else 0)
        or (
            has_key
            and n_unique[target] < n_unique[source]
            and {*others} & overlap.numeric - ratings
        )
        or table.get_values(source) == table.get_values(target)
    )
    are_weights = {*others} <= overlap.numeric and (
        overlap.numeric.isdisjoint(pair) or not (is_large or table.names)
    )
    is_confirmed = not is_coincidence if overlaps else are_weights
    return None if is_confirmed else "the candidate columns share too few values"


def _may_start_with_times(table: Table, overlap: ColumnOverlap) -> bool:
    """Return whether column 0 of a short table ascends, and columns 1 and 2 may be the edges."""
    if not {0, 1, 2} <= overlap.numeric or overlap.count_loops((1, 2)):
        return False
    times = [*map(parse_entry, table.get_values(0))]
    is_ascending = times == sorted(times) and (
        len({*times}) == len(times) > 2 or overlap.count_loops((0, 1)) > 0
    )
    return is_ascending and overlap.count_shared((1, 2)) > 0 and overlap.get_jaccard((0, 1)) < 1


def _is_comparable(
    overlap: ColumnOverlap, other: Pair, pair: Pair, has_key: bool, prefer_first: bool
) -> bool:
    """Return whether the `other` columns overlap about as much as the proposed `pair`."""
    if not (n_shared := overlap.count_shared(other)):
        return False
    # Equal values in a row suggest a weight column, because self-loops are rare.
    penalty = prefer_first + bool(overlap.count_loops(other)) - bool(overlap.count_loops(pair))
    if penalty > 1:
        return False
    is_penalized = penalty > 0
    if other[0] not in pair:
        # Columns with alias ids for the same nodes have identical counts.
        counts = {
            (overlap.count_shared(p), *(overlap.n_unique[i] for i in p)) for p in (pair, other)
        }
        is_alias = len(counts) == 1 and n_shared > _MAX_RATINGS
        return n_shared >= min(overlap.count_shared(pair), _MAX_RATINGS) and not (
            is_penalized or is_alias
        )
    has_labels = other[1] not in overlap.numeric and 2 * n_shared >= overlap.n_unique[other[1]]
    threshold = overlap.get_jaccard(pair) * _JACCARD_MARGIN ** (2 * penalty - 1)
    return has_labels or (has_key and not is_penalized) or overlap.get_jaccard(other) >= threshold


def _suggest_endpoints(table: Table, overlap: ColumnOverlap) -> Pair | None:
    """Return the only two candidate columns, or the two with the largest overlap, or None."""
    values = {i: table.get_values(i) for i in sorted(overlap.n_unique) if overlap.n_unique[i] > 1}
    columns = [i for i in values if not (are_times(values[i]) or are_sequential(values[i]))]
    # Exclude two ascending columns (start and end times), and two mostly equal columns.
    ascending = {
        i for i in columns if values[i] == sorted(values[i], key=lambda text: (len(text), text))
    }
    pairs = [
        pair
        for pair in itertools.combinations(columns, 2)
        if len(columns) == 2
        or not ({*pair} <= ascending or 2 * overlap.count_loops(pair) > overlap.n_rows)
    ]
    if pairs and len(columns) > 2:
        best = max(
            pairs,
            key=lambda p: (
                overlap.count_shared(p)
                * overlap.get_jaccard(p)
                / (1 + bool(overlap.count_loops(p)))
            ),
        )
        max_unique = max(min(overlap.n_unique[i] for i in pair) for pair in pairs)
        pairs = [best] if 3 * overlap.count_shared(best) > max_unique else []
    return pairs[0] if pairs else None


def _format_hints(table: Table, overlap: ColumnOverlap) -> str:
    """List the options that may resolve the ambiguity, the most likely first."""
    pairs = list(itertools.combinations(sorted(overlap.n_unique), 2))
    pair = _suggest_endpoints(table, overlap)
    options = [f"if each row is one edge, {hints.format_columns(table, pair)}"]
    is_large = overlap.n_rows >= _MIN_ROWS
    if overlap.n_unique.get(0) == overlap.n_rows and all(map(overlap.count_shared, pairs[:2])):
        is_preferred = table.has_ragged_rows or (
            max(pairs, key=overlap.get_jaccard)[0] == 0 and is_large and not table.names
        )
        options.insert(0 if is_preferred else 1, hints.format_adjlist())
    is_numeric = find_first_entry_column(table)
    is_sparse = 2 * len(find_sparse_columns(table)) >= min(table.width, _MAX_COMPARED_COLUMNS)
    has_times = pair and suggest_time_columns(table, pair)
    if is_numeric and (is_sparse or (table.width > MAX_EDGE_COLUMNS and not has_times)):
        options.insert(0 if is_sparse else 2, hints.MATRIX)
    elif not is_numeric and table.width > 2 and table.splits_on_whitespace:
        is_preferred = not any(map(overlap.count_shared, pairs))
        options.insert(0 if is_preferred else 2, "if labels contain spaces, quote them")
    return "; ".join(options)
