"""Tables that list all node pairs, with an indicator column that is nonzero for edges."""

import re

import numpy as np
from numpy.typing import NDArray

from rankgrowth.graphstore.files.arrow_conversion import to_numpy
from rankgrowth.graphstore.files.field_types import are_entries, parse_entry
from rankgrowth.graphstore.files.tables import hints
from rankgrowth.graphstore.files.tables.column_names import normalize_name
from rankgrowth.graphstore.files.tables.table import Chunks, Table, as_text
from rankgrowth.utils.array_types import Ints

_INDICATOR_NAME = re.compile(
    r".*ties?|(is|has)?(link|edge|friend|adjacen|connect)(ed|t|cy|s|ship)?"
)
_MIN_PAIRS = 6  # a complete graph on three nodes is common
_MIN_COVERAGE = 0.9


def are_nonzero(chunks: Chunks) -> NDArray[np.bool_]:
    encoded = as_text(chunks).combine_chunks().dictionary_encode(null_encoding="encode")
    values = [parse_entry(field or "") != 0 for field in encoded.dictionary.to_pylist()]
    return np.array(values, bool).take(to_numpy(encoded.indices))


def check_no_indicator_column(
    table: Table, endpoints: tuple[int, int], others: list[int], rows: Ints
) -> None:
    """Raise ValueError if a column in `others` appears to be an edge indicator.

    Such a column has zeros, and either has a name like is_edge or accompanies nearly all pairs.
    """
    for position in others:
        fields = [row[position] for row in table.head if row[position:] and row[position]]
        n_zeros = sum(parse_entry(field) == 0 for field in fields) if are_entries(fields) else 0
        is_named = table.names and _INDICATOR_NAME.fullmatch(normalize_name(table.names[position]))
        if n_zeros and (is_named or (n_zeros > 1 and _covers_all_pairs(rows))):
            raise ValueError(
                f"{table.describe_column(position)} appears to be 0 for pairs without an edge; "
                f"to skip those rows, pass --nonzero {position + 1} (nonzero={position}); "
                f"to keep them, {hints.format_columns(table, endpoints)}"
            )


def _covers_all_pairs(rows: Ints) -> bool:
    n_nodes = int(rows.max()) + 1
    sources, targets = (np.bincount(column, minlength=n_nodes) > 0 for column in rows.T)
    n_shared = int((sources & targets).sum())
    n_pairs = int(sources.sum()) * int(targets.sum()) - n_shared * (n_shared + 1) // 2
    if not _MIN_PAIRS <= n_pairs <= len(rows) / _MIN_COVERAGE or n_pairs < n_nodes:
        return False
    low, high = np.sort(rows[rows[:, 0] != rows[:, 1]]).astype(np.int64).T
    return len(np.unique(low * n_nodes + high)) >= _MIN_COVERAGE * n_pairs
