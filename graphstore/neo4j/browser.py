"""Builds URLs that open Neo4j Browser with a query filled in."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import numpy as np

from rankgrowth.graphstore.neo4j.connection import Connection
from rankgrowth.graphstore.neo4j.cypher import catalog_queries as cypher
from rankgrowth.graphstore.neo4j.cypher.prediction_queries import HAS_TABLE
from rankgrowth.graphstore.neo4j.import_tables import BATCH_ROWS
from rankgrowth.graphstore.neo4j.quoting import quote_string
from rankgrowth.graphstore.neo4j.schema import Header
from rankgrowth.graphstore.node_queries import NodeQueries
from rankgrowth.graphstore.timestamps import Times, parse_time_limit
from rankgrowth.utils.validation import check_choice

_QUERY_FILE = Path(__file__).with_name("browser.cypher")
_STYLE_FILE = Path(__file__).with_name("browser.grass")
_DEFAULT_NODE_LABEL = 10
_NUMBER_TYPES = ("INTEGER", "FLOAT")
_TEMPORAL_QUERIES = ("age", "newest", "before", "history")
_FRACTION_FORMAT = "round({0}, 3 + toInteger(-log10({0} + 1e-300)))"  # three significant digits
# The kind of table that a query shows, and the command that writes it.
_TABLE_QUERIES = dict.fromkeys(["predictions", "targets"], ("links", "predict"))
_TABLE_QUERIES["forecast"] = "forecast", "forecast"

_log = logging.getLogger("rankgrowth")


def load_queries() -> dict[str, str]:
    """Return the built-in queries by title, with `style`, which sets colours and captions."""
    texts = _QUERY_FILE.read_text().split("\n\n")[1:]
    by_title = {text[len("// ") : text.index(":")]: text.strip() for text in texts}
    # A Browser command must be on one line.
    return by_title | {"style": " ".join([":style", *_STYLE_FILE.read_text().split()])}


def render_query(
    connection: Connection,
    name: str,
    header: Header,
    graph: NodeQueries,
    title: str,
    node: Any,
    time: Any,
) -> str:
    """Return the query `title`, with literals for the graph name, `node` and `time`."""
    check_choice("query", title, queries := load_queries())
    query = queries[title]
    for option, value in ("node", node), ("time", time):
        if value is not None and f"${option}" not in query:
            titles = ", ".join(title for title in queries if f"${option}" in queries[title])
            raise ValueError(f"query {title!r} does not accept {option}; use one of: {titles}")
    _add_missing_labels(connection, header, "model" in graph.metadata)
    values, number = {"name": _format_literal(name)}, None
    if "$node" in query:
        default = max(graph.find_labels([_DEFAULT_NODE_LABEL])[0], 0)  # node 0 if it is absent
        number = int(default if node is None else graph.node(node))
        values["node"] = _format_literal(label := graph.label(number))
        if title == "history" and graph.degree(label) == 0:
            raise ValueError(f"node {values['node']} has no edges, and so no history")
    if title in _TABLE_QUERIES:
        kind, command = _TABLE_QUERIES[title]
        if not connection.read(HAS_TABLE, graph=header.graph, kind=kind, node=number):
            subject = f"the graph {name!r}" if number is None else f"node {values['node']}"
            raise ValueError(
                f"query {title!r} requires the result of `rankgrowth {command} --write`, "
                f"but {subject} has none"
            )
    time_type, time_range = "", np.empty(0)
    if title in _TEMPORAL_QUERIES or (header.timed and "/* time */" in query):
        time_type, time_range = _read_time_type_and_range(connection, header)
    if title in _TEMPORAL_QUERIES and not time_type:
        raise ValueError(
            f"the graph {name!r} has no times, which query {title!r} requires: "
            "store it with --time or --birth"
        )
    formats = {"time": _select_time_format(time_type, time_range), "fraction": _FRACTION_FORMAT}
    if "$time" in query:
        values["time"] = _format_time_literal(time, time_type, time_range)
        _check_time_range(connection, header, time, values["time"], formats["time"])
    if "fitness" not in header.get_managed_properties():
        query = query.replace(", n.fitness AS fitness", "")
    query = re.sub(r"/\* (\w+) \*/ (\S+)", lambda match: formats[match[1]].format(match[2]), query)
    return re.sub(r"\$(name|node|time)\b", lambda match: values[match[1]], query)


def build_url(connection: Connection, query: str) -> str:
    """Return the Browser URL, with the server, the user name and `query` filled in."""
    # The local server's content security policy allows only one host name.
    uri = connection.local_server.uri if connection.local_server else connection.uri
    dbms = uri.replace("://", f"://{quote(connection.username, safe='')}@", 1)
    arguments = {"dbms": dbms, "cmd": "edit", "arg": query}
    if connection.database:
        arguments["db"] = connection.database
    return f"{connection.browser_url}?{urlencode(arguments, quote_via=quote)}"


def _add_missing_labels(connection: Connection, header: Header, was_grown: bool) -> None:
    """Set `label`, Browser's caption. Version 0.1.0 omitted it where it equals the node number."""
    if header.labels == "numbers" and connection.read(cypher.LACKS_LABELS, graph=header.graph):
        # Version 0.1.0 wrote births for any graph that only looked grown.
        spurious_births = header.grown and not was_grown
        for first in reversed(range(0, header.nodes, BATCH_ROWS)):  # node 0 marks completion
            bounds = {"first": first, "stop": first + BATCH_ROWS}
            connection.write(
                cypher.ADD_LABELS, graph=header.graph, spurious_births=spurious_births, **bounds
            )


def _format_literal(value: object) -> str:
    if not isinstance(value, str):
        return str(value)
    # Browser truncates a URL's query at # and &, even if they are percent-encoded.
    return quote_string(value).replace("#", r"\u0023").replace("&", r"\u0026")


def _read_time_type_and_range(connection: Connection, header: Header) -> tuple[str, Times]:
    """Return the Cypher type of the times, or "", and their range if they may be Unix times."""
    time_types = connection.read(cypher.TYPE_OF_TIME, graph=header.graph)
    time_type = time_types[0].removesuffix(" NOT NULL") if time_types else ""
    if time_type not in _NUMBER_TYPES or header.grown:
        return time_type, np.empty(0)
    [bounds] = connection.read(cypher.POSITIVE_TIME_RANGE, graph=header.graph)
    return time_type, np.array([bound or 0 for bound in bounds])


def _select_time_format(time_type: str, time_range: Times) -> str:
    """Return a template of the Cypher expression that displays the time `{0}`."""
    with suppress(ValueError):  # raised unless both bounds are Unix times, in the same unit
        [ticks_per_second] = {
            parse_time_limit("1970-01-01T00:00:01", bound) for bound in time_range[:, None]
        }
        date = "datetime({{epochSeconds: toInteger({0} / " + str(ticks_per_second) + ")}})"
        return "CASE WHEN {0} IS NOT NULL THEN " + date + " END"
    if time_type == "FLOAT":
        return "CASE WHEN {0} % 1 = 0 AND abs({0}) < 1e15 THEN toInteger({0}) ELSE {0} END"
    return "{0}"


def _check_time_range(
    connection: Connection, header: Header, time: Any, literal: str, time_format: str
) -> None:
    """Raise ValueError if no edge is before `time`, and log a warning if all edges are."""
    query = cypher.build_time_range_check(literal, time_format)
    (first, is_first_before), (last, is_last_before) = connection.read(query, graph=header.graph)
    hint = f"the graph's edges have times from {first} to {last}"
    if is_first_before is False:
        raise ValueError(f"no edge is before the time {time}: {hint}; pass a time in that range")
    if is_last_before:
        _log.warning("All edges are before the time %s: %s.", time, hint)


def _format_time_literal(time: Any, time_type: str, time_range: Times) -> str:
    """Format `time` as a literal of `time_type`: Cypher compares only dates of one type."""
    if time is None:
        raise ValueError("this query requires --time (time= in Python)")
    if time_type in _NUMBER_TYPES:
        number = parse_time_limit(time, time_range)  # this converts a date to a Unix time
        return str(number).replace("e+", "e").replace("inf", "Infinity")
    limit = parse_time_limit(time, np.empty(0, "datetime64[us]"))
    if time_type == "DATE":
        days = np.array([limit + np.timedelta64(1, "D") - np.timedelta64(1, "us")], "datetime64[D]")
        return f"date('{days[0]}')"
    return f"localdatetime('{limit}')" if time_type == "LOCAL DATETIME" else f"datetime('{limit}Z')"
