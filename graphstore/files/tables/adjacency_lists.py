"""Read adjacency lists: a node per row, then its neighbours in one or several fields."""

import itertools
import re

import numpy as np

from rankgrowth.graphstore.files.field_types import MISSING_LABELS, is_number
from rankgrowth.graphstore.files.tables import hints
from rankgrowth.graphstore.files.tables.options import TableOptions
from rankgrowth.graphstore.files.tables.table import Table
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.graph_builder import build_from_names


def read_graph(table: Table, options: TableOptions) -> Graph:
    if options.time_columns or options.nonzero is not None or options.two_mode:
        raise ValueError("time, nonzero and two_mode are for edge lists, not for adjacency lists")
    rows = list(table.iter_rows())
    if (
        options.header is None
        and len(rows[0]) < 4
        and rows[0][0] == str(len(rows) - 1)
        and len(rows) > 3
    ):
        raise ValueError(f"the first row {rows[0]} may be a node count; {hints.HEADER}")
    if selected := _select_columns(table, options):
        rows = [[row[i] if i < len(row) else "" for i in selected] for row in rows]
    if max(map(len, rows)) == 2 and (
        sep := _detect_list_delimiter(table, selected or [0, 1], explicit=True)
    ):
        rows = [[row[0], *_split_list("".join(row[1:]), sep)] for row in rows]
    elif table.splits_on_whitespace:  # as in "1: [2, 3]" and "1 -> 2 3"
        rows = [[r[0], *(c.strip("[],") for c in r[1:] if c not in (":", "->"))] for r in rows]
    if table.splits_on_whitespace:
        _check_labels_are_not_split(rows)
    # Short rows may be padded with NA or 0, unless that is a node's label.
    padding_values = MISSING_LABELS | {"0" for row in rows if row[-2:] == ["0", "0"]}
    padding_values = padding_values - {row[0] for row in rows} | {""}
    node_ids: dict[str, int] = {}
    endpoints: list[int] = []
    for node, *neighbours in rows:
        if not node:
            raise ValueError(f"empty node id in the row with neighbours {neighbours[:3]}")
        source = node_ids.setdefault(node.removesuffix(":") or node, len(node_ids))
        for name in neighbours:
            if name not in padding_values:
                endpoints += source, node_ids.setdefault(name, len(node_ids))
    return build_from_names(list(node_ids), np.array(endpoints, np.int32), directed=True)


def _check_labels_are_not_split(rows: list[list[str]]) -> None:
    """Raise ValueError if rows start with two words that recur only together, like a full name."""
    sources = {row[0] for row in rows}
    names = {(row[0], row[1]) for row in rows if row[1:] and row[1] not in sources}
    if 4 * len(names) < len(rows) or any(is_number(first) for first, _ in names):
        return
    pairs = {pair for row in rows for pair in itertools.pairwise([*row[1:], ""])}
    separable = {first for first, _ in pairs - names}
    if len(split := sorted(name for name in pairs & names if name[0] not in separable)) > 1:
        raise ValueError(
            f"{' '.join(split[0])!r} appears to be one label; quote labels with spaces"
        )


def _select_columns(table: Table, options: TableOptions) -> list[int]:
    """Return `options.columns`, or the node column and a numbered series such as pick1, pick2."""
    if options.columns is not None:
        return [*map(table.get_position, options.columns)]
    stems = [re.sub(r"\d+$", "", name) for name in table.names or ()]
    series = [i for i, stem in enumerate(stems) if i and stem and stems[1:].count(stem) > 1]
    return [int(stems[0] == "" and series[0] > 1), *series] if series else []


def check_targets_are_not_lists(table: Table, endpoints: tuple[int, int]) -> None:
    """Raise ValueError if the targets are lists of nodes, such as "2,3,5", rather than labels."""
    has_colons = all(name.endswith(":") for name in table.get_values(endpoints[0]) or [""])
    if has_colons or _detect_list_delimiter(table, [*endpoints], explicit=False):
        hint = hints.format_adjlist(endpoints if table.width > 2 else None)
        raise ValueError(
            f"{table.describe_column(endpoints[1])} appears to contain lists of nodes; "
            f"{hint}; or {hints.format_columns(table, endpoints)}"
        )


def _detect_list_delimiter(table: Table, columns: list[int], explicit: bool) -> str | None:
    """Return the list delimiter of the second of `columns`, or None if it contains no lists.

    A label may contain a space, or a comma and a space. These count as delimiters only if the parts
    are known sources or numbers.
    """
    sources, fields = set(table.get_values(columns[0])), table.get_values(columns[1])
    for sep in (s for s in ",;| " if not any(s in name for name in sources)):
        lists = {field: parts for field in fields if len(parts := _split_list(field, sep)) > 1}
        unspaced = [field for field in lists if sep != " " and (explicit or f"{sep} " not in field)]
        node_lists = [
            c
            for c, p in lists.items()
            if c[0] == "["
            or c.count("@") > 1
            or "".join(p).isdecimal()
            or len(sources & {*p}) > (sep == " ")
        ]
        if 2 * len(node_lists) > len(lists) or len(unspaced) > (
            0 if explicit else 1 + len(fields) // 5
        ):
            return sep
    return None


def _split_list(field: str, sep: str) -> list[str]:
    return [name for part in field.strip("[]{}").split(sep) if (name := part.strip(" '"))]
