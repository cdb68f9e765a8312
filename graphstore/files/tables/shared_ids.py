"""Detect two node types that are numbered separately, such as user 1 and movie 1."""

import numpy as np

from rankgrowth.graphstore.files.tables import column_names
from rankgrowth.graphstore.files.tables.table import Table
from rankgrowth.utils.array_types import Ints

_MIN_FRACTION = 0.9  # of a range of ids that is in use, and of the larger range
_MIN_IDS = 5  # fewer ids are often consecutive by coincidence
_MAX_EXPECTED_LOOPS = 3  # if chance gives more self-loops, their absence implies one mode


def check_one_mode(table: Table, endpoints: tuple[int, int], labels: Ints, rows: Ints) -> None:
    """Raise ValueError if the `endpoints` columns share ids but may have different node types."""
    names = [table.names[i] for i in endpoints] if table.names else []
    if not len(rows) or (names and column_names.are_same_type(*names)):
        return
    if labels.dtype != object:
        is_ambiguous = _are_numbered_separately(labels, rows, names)
    else:
        is_ambiguous = column_names.are_bipartite_names(names) and any(
            label.isdecimal() for label in labels[rows[np.isin(rows[:, 0], rows[:, 1]), 0]]
        )
    if is_ambiguous:
        source, target = map(table.describe_column, endpoints)
        raise ValueError(
            f"{source} and {target} share ids; pass --two-mode (two_mode=True) "
            "to read them as distinct nodes, or --one-mode (two_mode=False) to merge them"
        )


def _are_numbered_separately(labels: Ints, rows: Ints, names: list[str]) -> bool:
    """Test for different id ranges, consecutive ids and self-loops. `names` lower the threshold."""
    smaller, larger = sorted(int(labels[nodes.max()]) - int(labels[0]) + 1 for nodes in rows.T)
    has_different_ranges = smaller < _MIN_FRACTION * larger
    are_types = column_names.are_bipartite_names(names)
    if not (are_types or has_different_ranges):
        return False
    ids = [labels[np.flatnonzero(np.bincount(nodes))] for nodes in rows.T]
    has_loops = bool((rows[:, 0] == rows[:, 1]).any())
    avoids_loops = not has_loops and len(rows) >= _MAX_EXPECTED_LOOPS * larger
    if are_types:
        return (has_different_ranges or not avoids_loops) and bool(np.isin(ids[0], ids[1]).any())
    is_consecutive = all(
        i[0] == labels[0] in (0, 1) and len(i) > _MIN_FRACTION * (i[-1] - i[0]) for i in ids
    )
    if column_names.are_type_names(names):
        return is_consecutive or has_loops
    return is_consecutive and smaller >= _MIN_IDS and not avoids_loops
