"""Reject well-formed rows that are probably not edges."""

import itertools
import re

import numpy as np

from rankgrowth.graphstore.files.field_types import MISSING_LABELS, TOTAL_PATTERN
from rankgrowth.graphstore.files.tables import hints
from rankgrowth.graphstore.files.tables.edges import EdgeRows
from rankgrowth.graphstore.files.tables.table import HEAD_ROWS
from rankgrowth.graphstore.files.tables.text_table import TextTable
from rankgrowth.utils.array_types import Ints

_UNSUPPORTED_NOTATIONS = {
    "a multiline adjacency list": re.compile(rb"[^{\n]+ \d+\r?\n[^\s{]+ \{[}']"),
    "pairs in brackets": re.compile(rb"[(\[][^()\[\]\n]+,[^()\[\]\n]+[)\]],?\r?\n"),
    "edges written as a->b": re.compile(rb"(?:\w+->\w+[\s,;]+[\d.]+\r?\n){2}"),
    "a list of nodes above the edges": re.compile(rb"(?:\d+ [^\d\s].*\n)++#\s*\n\d+ \d"),
}


def check_notation(table: TextTable) -> None:
    """Raise ValueError if the text parses as a table but uses an unsupported notation."""
    for notation, pattern in _UNSUPPORTED_NOTATIONS.items():
        if pattern.match(table.region.text, table.rows[0].start):
            raise table.make_row_error(0, f"starts {notation}, which is not supported")


def check_separator(table: TextTable) -> None:
    """Raise ValueError if all labels contain another separator that no space follows."""
    first = table.rows[0]
    is_quoted = b'"' in table.region.text[first.start : first.stop]
    for names in () if is_quoted else map(table.get_values, (0, 1)):
        for other in ",;|":
            if len(names) > 1 and all(other in name.replace(f"{other} ", "") for name in names):
                raise table.make_row_error(0, "has two separators; specify one with --separator")


def check_spurious_nodes(table: TextTable, edges: EdgeRows) -> None:
    """Reject a horizontal rule, a total, and an unquoted NA among numeric or quoted labels."""
    labels = edges.labels.tolist()
    columns_hint = hints.format_columns(table, edges.endpoints)
    for node, role, pattern in (
        (edges.rows[0, 0], "horizontal rule", "[-=:]{3,}"),
        (edges.rows[-1, 0], "total", TOTAL_PATTERN),
    ):
        if re.fullmatch(pattern, labels[node], re.I) and np.sum((edges.rows == node).any(1)) == 1:
            cause = f"{labels[node]!r} appears to be a {role}; remove it, or {columns_hint}"
            raise ValueError(table.format_location(labels[node]) + cause)
    markers = MISSING_LABELS.intersection(labels)
    for label in sorted(markers and markers & table.find_missing_labels(edges.endpoints)):
        hint = hints.SKIP_INCOMPLETE
        if edges.times is None and labels.index(label) not in edges.rows[:, 0]:
            hint += f"; {hints.format_adjlist(edges.endpoints)}"
        raise ValueError(
            f"{table.format_location(label)}{label!r} appears to be a missing value; {hint}; "
            f"if it is a node, {columns_hint}"
        )


def drop_terminator(edges: EdgeRows) -> EdgeRows:
    """Skip a last row such as -1 -1 or 0 0, if its id is the smallest and is in no other row."""
    labels, rows, times = edges.labels, edges.rows, edges.times
    if len(rows) <= 3 or labels[0] > 0 or rows[-1].any() or not rows[:-1].all() or labels[1] < 0:
        return edges
    return edges._replace(
        labels=labels[1:],
        rows=rows[:-1] - 1,
        times=None if times is None else times[:-1],
        is_edge=None if edges.is_edge is None else edges.is_edge[:-1],
        notes=edges.notes._replace(skipped_rows=edges.notes.skipped_rows + 1),
    )


def check_first_row(table: TextTable, labels: Ints, rows: Ints) -> None:
    """Raise ValueError if the first row may be node and edge counts, or pandas' header 0,1."""
    numbers = [int(field) for field in table.head[0][:3] if field.isdecimal() and len(field) < 19]
    for n_edges, n_nodes in itertools.permutations(numbers if len(rows) > 3 else (), 2):
        if len(rows) - 1 in (n_edges, 2 * n_edges) or (len(rows) - 1 == n_edges / 2 > n_nodes):
            other_nodes = np.flatnonzero(np.bincount(rows[1:].ravel()))
            if n_nodes == len(other_nodes) or n_nodes >= labels[other_nodes[-1]]:
                raise table.make_row_error(0, f"may be node and edge counts; {hints.HEADER}")
    if numbers[:2] == [0, 1] and len(rows) > 3 and _may_be_default_header(table, labels, rows):
        raise table.make_row_error(0, f"could be a header or an edge; {hints.HEADER}")


def _may_be_default_header(table: TextTable, labels: Ints, rows: Ints) -> bool:
    """Return whether a first row that starts with 0, 1 may be the header that pandas writes.

    As an edge, it would come first because the rows are sorted, or the ids are in order of first
    appearance, and node 0 would usually have other edges.
    """
    smallest = labels[rows[1:].min()]
    if table.region.separator != "," or table.head[0] != [*map(str, range(table.width))]:
        return bool(smallest > 2)
    head = rows[:HEAD_ROWS]
    is_sorted = (np.diff(head, axis=0) >= 0).all(0).any() or 0 in head[1]
    is_in_order = np.diff(np.maximum.accumulate(head.ravel())).max() == 1
    return bool(smallest > 0 or (head[0] == head[1]).all() or not (is_sorted or is_in_order))
