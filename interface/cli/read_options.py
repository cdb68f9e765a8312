"""The options of commands that read a SOURCE."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

lazy from rankgrowth.graphstore.graph import Graph
lazy from rankgrowth.graphstore.neo4j.store import Neo4jStore
lazy from rankgrowth.graphstore.read_write import read

_SEPARATORS = {"tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "colon": ":"}
_FORMATS = (
    "edgelist, csv, tsv, matrix, adjlist, mtx, metis, gml, graphml, gexf, node-link, jsonl, "
    "pajek, sif or parquet"
)


def _parse_column(text: str) -> str | int:
    if not text.isdecimal():
        return text
    if int(text) == 0:
        raise ValueError("column numbers start at 1 on the command line, got 0")
    return int(text) - 1


def _parse_columns(text: str) -> list[str | int]:
    return [*map(_parse_column, text.split(","))]


# Each keyword of `read`: its metavar, its parser and its help text.
_OPTIONS: dict[str, tuple[str, Callable[[str], Any], str]] = {
    "time": (
        "COLUMN",
        lambda text: _parse_columns(text) if "," in text else _parse_column(text),
        "The edge times: a column's name or number from 1, or several, as in year,month,day.",
    ),
    "time_unit": ("UNIT", str, "s, ms, us or ns: convert Unix times in this unit to dates."),
    "nodes": ("FILE", str, "A table of the nodes' attributes."),
    "birth": ("COLUMN", _parse_column, "Node arrival times: a node column or attribute."),
    "date_order": ("ORDER", str, "dmy, mdy or ymd, if the dates are ambiguous."),
    "format": ("NAME", str, f"The source's format: {_FORMATS}."),
    "encoding": ("NAME", str, "The encoding of text, such as cp1252.  [default: utf-8]"),
    "columns": ("A,B", _parse_columns, "The source and target, by column name or number from 1."),
    "separator": (
        "NAME",
        lambda name: _SEPARATORS.get(name, name),
        "tab, space, comma, semicolon, colon, or the characters, such as | or ::.",
    ),
    "nonzero": ("COLUMN", _parse_column, "Skip the rows where this column is 0."),
    "network": (
        "NAME",
        lambda name: int(name) if name.isdecimal() else name,
        "Which archive member, sheet or Pajek network, by name or by number from 1.",
    ),
}
_FLAGS = (
    click.option("--header/--no-header", default=None, help="Whether the table has a header."),
    click.option(
        "--two-mode/--one-mode",
        default=None,
        help="Whether sources and targets are two node types (bipartite).",
    ),
    click.option("--directed/--undirected", default=None, help="Whether edges are directed."),
    click.option("--no-time", is_flag=True, help="Ignore any time column."),
    click.option(
        "--additions-only",
        is_flag=True,
        default=None,
        help="Skip the rows of a KONECT file that remove edges, and keep the times.",
    ),
    click.option(
        "--skip-incomplete", is_flag=True, default=None, help="Skip rows that lack an endpoint."
    ),
)


def add_read_options(command: Callable[..., None], nodes: str = "--nodes") -> Callable[..., None]:
    """Add the read options, and pass those set as `read_keywords`: keywords of `rankgrowth.read`.

    `nodes` is the flag for the node table, because some commands use `--nodes` for the node count.
    """

    @functools.wraps(command)
    def collect_options(no_time: bool, **arguments: Any) -> None:
        names = *_OPTIONS, "header", "two_mode", "directed", "additions_only", "skip_incomplete"
        read_keywords = {name: arguments.pop(name) for name in names}
        read_keywords = {name: value for name, value in read_keywords.items() if value is not None}
        read_keywords |= {
            name: _OPTIONS[name][1](read_keywords[name]) for name in read_keywords.keys() & _OPTIONS
        }
        if no_time and read_keywords.setdefault("time", False) is not False:
            raise ValueError("pass --time or --no-time, not both")
        command(read_keywords=read_keywords, **arguments)

    flags = {name: f"--{name.replace('_', '-')}" for name in _OPTIONS} | {"nodes": nodes}
    options = [
        click.option(flags[name], name, metavar=metavar, help=text)
        for name, (metavar, _, text) in _OPTIONS.items()
    ]
    for option in reversed([*options, *_FLAGS]):
        collect_options = option(collect_options)
    return collect_options


def open_graph(source: Path | Neo4jStore, read_keywords: dict[str, Any]) -> Graph | Neo4jStore:
    """Read the graph in `source`. A store is returned unread if `read_keywords` is empty."""
    return read(source, **read_keywords) if isinstance(source, Path) or read_keywords else source
