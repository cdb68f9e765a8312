"""Detection of a file's format from its content or its name."""

import re
from pathlib import PurePosixPath

from rankgrowth.graphstore.files.archives import strip_compression_suffix
from rankgrowth.utils.validation import check_choice

READ_FORMATS = (
    *("edgelist", "csv", "tsv", "matrix", "adjlist", "mtx", "metis"),
    *("gml", "graphml", "gexf", "node-link", "jsonl", "pajek", "sif", "parquet"),
)
WRITE_FORMATS = ("edgelist", "csv", "tsv", "mtx", "graphml", "parquet", "neo4j-admin")

_SUFFIX_FORMATS = {
    **dict.fromkeys((".txt", ".edges", ".edgelist", ".el", ".ncol"), "edgelist"),
    **dict.fromkeys((".net", ".paj", ".pajek"), "pajek"),
    **dict.fromkeys((".graph", ".metis"), "metis"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **{f".{name}": name for name in ("csv", "tsv", "adjlist", "mtx", "neo4j-admin")},
    **{f".{name}": name for name in ("gml", "graphml", "gexf", "sif")},
}
_UNSUPPORTED_SUFFIXES = (".dl", ".dot", ".gdf", ".gv", ".tgf")
_PAJEK_IGNORED = rb"(?:\s++|%[^\r\n]*+)*+"
_SIGNATURES = {
    "mtx": rb"\s*%%? ?MatrixMarket\b",  # Network Repository starts the banner with one %
    "graphml": rb"(?:\s++|<[?!][^>]*+>)*+<(?:\w+:)?graphml\b",
    "gexf": rb"(?:\s++|<[?!][^>]*+>)*+<(?:\w+:)?gexf\b",
    "jsonl": rb"\s*+(?:\[\s*+\{|\{[^\r\n]*\}[ \t]*+[\r\n]\s*+\{)",
    "node-link": rb'\s*+\{\s*+"',
    # Up to 20 title lines, mixed with comments, may precede *Vertices.
    "pajek": rb"(?:%b[^\r\n]++){0,20}?%b\*vertices[ \t]++\d" % (_PAJEK_IGNORED, _PAJEK_IGNORED),
    "gml": rb'(?:\s++|#[^\r\n]*+|[a-z]\w*+[ \t]++(?:"[^"]*+"|[\d.]++)){0,99}+graph\s*\[',
}
_UNSUPPORTED_SIGNATURES = {
    "HTML, or XML other than GraphML and GEXF,": rb"\s*<(\?xml|!doctype|!--|html)",
    "JSON other than node-link data and records": rb"\s*\[\s*\[",
    "DOT": rb"\s*(strict\s++)?(di)?graph(\s++[^\s{]++)?\s*+\{\s*+[^}']",
    "UCINET's DL": rb'\s*"?dl[\s,]++(n[rcm]?|format) *+=',
    "DIMACS": rb"(c\b[^\n]*+\n\s*+)*+p \w+ \d+ \d+",
    "a Git LFS pointer, with no data,": rb"version https://git-lfs",
}


def match_signature(format: str, text: bytes) -> re.Match[bytes] | None:
    """Match the signature of `format` at the start of `text`."""
    return re.match(_SIGNATURES[format], text, re.IGNORECASE)


def detect_format_from_name(name: str) -> str | None:
    """Return the format for the suffix of `name`. KONECT's edge lists are named out.NAME."""
    default = "edgelist" if name[:4] == "out." else None
    return _SUFFIX_FORMATS.get(PurePosixPath(name).suffix, default)


def detect_format(name: str, text: bytes) -> str:
    if name.endswith((".jsonl", ".ndjson")):
        return "jsonl"
    for candidate in _SIGNATURES:
        if match_signature(candidate, text):
            return candidate
    if (format := detect_format_from_name(name)) not in (None, "edgelist", "csv", "tsv"):
        return str(format)
    if name.endswith(".json"):  # not in _FORMAT_BY_SUFFIX, which also selects archive members
        return "node-link"
    matches = [key for key, regex in _UNSUPPORTED_SIGNATURES.items() if re.match(regex, text, re.I)]
    matches += [f"the format {suffix}" for suffix in _UNSUPPORTED_SUFFIXES if name.endswith(suffix)]
    if matches:
        raise ValueError(f"{matches[0]} is not supported; valid formats: {', '.join(READ_FORMATS)}")
    return "edgelist"


def resolve_output_format(name: str, format: str | None) -> str:
    if format is None:
        format = _SUFFIX_FORMATS.get(PurePosixPath(strip_compression_suffix(name)).suffix)
        if format not in WRITE_FORMATS:
            suffixes = ", ".join(k for k, v in _SUFFIX_FORMATS.items() if v in WRITE_FORMATS)
            raise ValueError(f"unsupported output file name {name!r}: it must end in {suffixes}")
    check_choice("format", format, WRITE_FORMATS)
    return format
