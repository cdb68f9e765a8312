"""Reader of Cytoscape's SIF. Each line is `source interaction target...`, or a single node."""

import re

from rankgrowth.graphstore.files.text import format_excerpt, iter_lines, make_line_error
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.graph_builder import build_from_names

# SIF has no header, but tables that are saved as SIF often have one.
_HEADER_PATTERN = re.compile(
    r"(source|from|(?P<stem>[^\t]{2,})[a1])\t[^\t]*(interaction|relation|type)[^\t]*\t"
    r"(target|to|(?P=stem)[b2])(\t|$)",
    re.IGNORECASE,
)


def read(text: bytes) -> Graph:
    # Names can contain spaces only if the separator is a tab.
    separator = "\t" if re.search(rb"\S *\t[ \t]*\S", text) else None
    numbers: dict[str, int] = {}
    endpoints: list[int] = []
    for offset, line, _ in iter_lines(text):
        fields = [field for field in map(str.strip, line.decode().split(separator)) if field]
        if not fields or fields[0].startswith("#"):
            continue
        if not numbers and _HEADER_PATTERN.match("\t".join(fields)):
            if len(fields) > 3:
                advice = "pass --format edgelist --columns 1,3 --header"
                raise make_line_error(
                    text, offset, f"found a table header instead of SIF data; {advice}"
                )
            continue
        if len(fields) == 2:
            raise make_line_error(
                text,
                offset,
                f"expected 'source interaction target...', got {format_excerpt(text, offset)}; "
                "for pairs of nodes, pass --format edgelist",
            )
        source, *targets = (numbers.setdefault(n, len(numbers)) for n in fields[:1] + fields[2:])
        for target in targets:
            endpoints += source, target
    return build_from_names(list(numbers), endpoints, directed=True)
