"""Selects the edges and the node table among an archive's files or a workbook's sheets."""

import fnmatch
import itertools
import re
from collections.abc import Mapping

from rankgrowth.graphstore.files import format_detection
from rankgrowth.graphstore.files.archives import strip_compression_suffix
from rankgrowth.graphstore.files.tables.column_names import iter_endpoint_pairs
from rankgrowth.graphstore.files.tables.header_detection import parse_table
from rankgrowth.graphstore.files.tables.options import TableOptions
from rankgrowth.graphstore.files.tables.text_table import TextTable
from rankgrowth.graphstore.files.text import validate_text
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.labels import NO_NODE

_MAX_LISTED_NAMES = 10
_HEADER_ROWS = 5  # titles may precede the header


class MemberSelector:
    """Classifies `members`, which maps names to contents, by the structure of each."""

    def __init__(self, members: Mapping[str, bytes], encoding: str | None) -> None:
        self._members, self._encoding = members, encoding

    def select_edges(self, network: str | int | None) -> list[str]:
        """Return the members that `network` matches, or else those with one graph's edges."""
        names = list(self._members)
        if exact := [name for number, name in enumerate(names, 1) if network in (number, name)]:
            return exact[:1]
        matches = fnmatch.filter(names, "*" if network is None else str(network))
        selected = [n for n in matches if _may_have_edges(self._parse_member(n))] or matches
        # Numbered or dated members are parts. Other names may stand for different networks.
        patterns = set(map(_mask_digits, selected))
        if selected and (len(patterns) == 1 or network is not None):
            if _names_endpoints(self._parse_member(selected[0])):
                return selected
            # Without endpoint names, a part whose sources are distinct resembles a node table.
            return [n for n in matches if network is not None or _mask_digits(n) in patterns]
        choices = [f"{number} {name!r}" for number, name in enumerate(names[:_MAX_LISTED_NAMES], 1)]
        example = (selected or names)[0]
        raise ValueError(
            f"the file contains {len(names)} members ({', '.join(choices)}); select the edges by "
            f"number or name, as in --network {example!r} (network={example!r}), or join parts "
            "with the same columns by a pattern, as in --network '*'"
        )

    def join_parts(self, names: list[str], options: TableOptions) -> bytes:
        """Concatenate JSON Lines, or tables with the same columns under the first one's header."""
        texts = [validate_text(self._members[name], self._encoding) for name in names]
        if format_detection.match_signature("jsonl", joined := b"\n".join(texts)):
            return joined
        parts, layouts = [], []
        for name, text in zip(names, texts, strict=True):
            if is_table := self._parse_member(name) is not None:
                table = parse_table(text, options.separator, options.header)
                header = [*map(str.casefold, table.header or ())]
                layouts.append((table.region.separator, header or table.width))
                parts.append(text[table.region.start if layouts[1:] else 0 :].rstrip(b"\r\n"))
            if not is_table or layouts[-1] != layouts[0]:
                raise ValueError(
                    f"{name!r} is not a table with the columns of the other parts; select one "
                    f"member, as in --network {names[0]!r} (network={names[0]!r})"
                )
        return b"\n".join([*parts, b""])

    def find_node_table(self, names: list[str], graph: Graph) -> str | None:
        """Return the first of `names` with a key, and a column with most of the graph's labels."""
        for name in names:
            table = self._parse_member(name)
            if table is not None and not _names_endpoints(table) and _has_unique_keys(table):
                for column in itertools.zip_longest(*table.iter_rows(), fillvalue=""):
                    if 2 * (graph.find_labels([*set(column)]) != NO_NODE).sum() > graph.n_nodes:
                        return name
        return None

    def _parse_member(self, name: str) -> TextTable | None:
        """Return the member as a table with any header among its rows, or None if it is not one."""
        data = self._members[name]
        try:  # invalid UTF-8 is reported when the member is read
            data = data if self._encoding else data.decode(errors="replace").encode()
            text = validate_text(data, self._encoding)
            format = format_detection.detect_format(strip_compression_suffix(name), text)
            return parse_table(text, None, False) if format == "edgelist" else None
        except ValueError:
            return None


def _mask_digits(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _may_have_edges(table: TextTable | None) -> bool:
    """Return false for a table of nodes or properties: it has a header, and a key in column 0."""
    if table is None or _names_endpoints(table) or re.match(rb"\s*-?\d", table.region.text):
        return True
    return not _has_unique_keys(table)


def _names_endpoints(table: TextTable | None) -> bool:
    rows = [] if table is None else [table.header or [], *table.head[:_HEADER_ROWS]]
    return any(any(iter_endpoint_pairs(row)) for row in rows)


def _has_unique_keys(table: TextTable) -> bool:
    keys = set()
    for row_count, row in enumerate(table.iter_rows(), 1):
        keys.add(row[0])
        if len(keys) < row_count:
            return False
    return True
