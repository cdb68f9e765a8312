"""Reads and writes graphs: files, other libraries' objects and stores.

Each format's module is imported lazily, because some of them import slow libraries.
"""

import inspect
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

lazy from pyarrow import parquet as arrow_parquet

from rankgrowth.graphstore.files import format_detection
from rankgrowth.graphstore.files.archives import (
    COMPRESSED_SUFFIXES,
    open_compressed_output,
    read_members,
    strip_compression_suffix,
)
from rankgrowth.graphstore.files.tables.options import TableError, TableOptions
from rankgrowth.graphstore.files.text import read_root_tag, validate_text
from rankgrowth.graphstore.graph import Graph, resolve_mode
from rankgrowth.graphstore.neo4j.names import resolve_store
from rankgrowth.graphstore.protocols import Loadable, Readable, is_directed
from rankgrowth.graphstore.snapshots import to_memory_graph
from rankgrowth.graphstore.timestamps import check_time_is_unambiguous
from rankgrowth.graphstore.transforms import apply_time_unit, drop_times, set_directed
from rankgrowth.utils.atomic import (
    atomic_directory,
    atomic_write,
    check_directory_writable,
    check_writable,
)
from rankgrowth.utils.validation import check_choice
lazy from rankgrowth.graphstore.convert import from_object
lazy from rankgrowth.graphstore.files import (
    edge_list,
    edge_list_writer,
    gexf,
    gml,
    graphml,
    graphml_writer,
    json_lines,
    matrix_market,
    metis,
    neo4j_admin,
    node_link,
    pajek,
    parquet,
    sif,
)
lazy from rankgrowth.graphstore.files.member_selection import MemberSelector
lazy from rankgrowth.graphstore.files.tables import dataframe_table
lazy from rankgrowth.graphstore.files.tables import nodes as node_tables
lazy from rankgrowth.graphstore.files.tables.table import Table

type Key = str | int | None  # a name or a number
type TimeKey = Key | Sequence[str | int] | bool
type ColumnPair = Sequence[str | int] | None

_EDGE_FORMATS = ("edgelist", "csv", "tsv")
_TABLE_FORMATS = (*_EDGE_FORMATS, "matrix", "adjlist")
_XML_FORMATS = ("graphml", "gexf")
_PARQUET_MAGIC = b"PAR1"
# Each lambda defers the lazy import of its module until the format is read.
_READER_GETTERS: dict[str, Callable[[], Callable[..., Graph]]] = {
    "gexf": lambda: gexf.read,
    "gml": lambda: gml.read,
    "graphml": lambda: graphml.read,
    "metis": lambda: metis.read,
    "mtx": lambda: matrix_market.read,
    "node-link": lambda: node_link.read,
    "pajek": lambda: pajek.read,
    "sif": lambda: sif.read,
}


def read(
    source: Any,
    *,
    time: TimeKey = None,
    time_unit: str | None = None,
    nodes: Any = None,
    birth: Key = None,
    date_order: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    columns: ColumnPair = None,
    header: bool | None = None,
    separator: str | None = None,
    nonzero: Key = None,
    two_mode: bool | None = None,
    directed: bool | None = None,
    network: Key = None,
    additions_only: bool = False,
    skip_incomplete: bool = False,
) -> Graph:
    """Read a graph into memory, from a file, a store or another library.

    Most sources need no options. If a table is ambiguous, the error shows its first rows and
    names the option that resolves it. Columns are given by name, or by zero-based index.

    Parameters
    ----------
    source : path, "neo4j:NAME", store, or object
        The object is a NetworkX or igraph graph, a SciPy sparse matrix, a DataFrame, an Arrow
        table, a NumPy array or a list of pairs.
    time : str, int, tuple or False, optional
        The column, or edge attribute, with the time of each edge: numbers or dates. A tuple names
        the parts of a date, as in ``("year", "month", "day")``. By default it is KONECT's fourth
        column, one named like ``time`` or ``date``, or the only one with dates or Unix times.
        False reads no times.
    time_unit : {"s", "ms", "us", "ns"}, optional
        The unit of Unix times, which are then converted to dates.
    nodes : path or DataFrame, optional
        A table with a row for each node. Its columns become attributes of the nodes.
    birth : str or int, optional
        The column of `nodes`, or else the node attribute, with the arrival time of each node.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year, if the dates are ambiguous.
    format : str, optional
        One of edgelist, csv, tsv, matrix, adjlist, mtx, metis, gml, graphml, gexf, node-link,
        jsonl, pajek, sif and parquet. By default it is detected from the content and file name.
    encoding : str, default "utf-8"
        The encoding of text files, such as ``"cp1252"`` or ``"utf-16"``.
    columns : pair of str or int, optional
        The source and the target.
    header : bool, optional
        Whether the table has a header.
    separator : str, optional
        The field delimiter, such as ``";"`` or ``"::"``. A space means any run of whitespace.
    nonzero : str or int, optional
        A column that is 0, false or empty in the rows that are not edges.
    two_mode : bool, optional
        Whether sources and targets, or a matrix's rows and columns, are two types of node. By
        default they are if the source declares it, or if sources and targets are disjoint in too
        many rows for that to be a coincidence.
    directed : bool, optional
        Whether edges are directed, overriding the source. With False, the two directions of a
        pair become one edge, at the earlier time.
    network : str or int, optional
        Which member of an archive, sheet of a workbook or network of a Pajek project to read: its
        name, or its number from 1. A pattern with ``*`` joins the members or sheets that match.
    additions_only : bool, default False
        Whether to skip the rows of a KONECT file that remove edges, and read every edge that was
        ever added, with its time. By default such a file gives its final state, without times.
    skip_incomplete : bool, default False
        Whether to skip and count the rows that lack a source or a target, which are otherwise an
        error.

    Returns
    -------
    Graph
        Self-loops and duplicate edges are counted in its `tally`, and are not among its edges. An
        edge has its earliest time, and `events()` has every timed row.

    Raises
    ------
    ValueError
        If the source is corrupt or ambiguous.

    See Also
    --------
    write

    Examples
    --------
    >>> import pandas as pd
    >>> import rankgrowth as rg
    >>> rg.read([("ann", "bob"), ("bob", "cy")])
    <Graph: 3 nodes, 2 edges>
    >>> mail = pd.DataFrame({"from": ["ann", "bob"], "to": ["bob", "cy"], "sent": [2019, 2021]})
    >>> people = pd.DataFrame({"name": ["ann", "bob", "cy"], "age": [31, 45, 27]})
    >>> g = rg.read(mail, time="sent", nodes=people)
    >>> g.times().tolist(), g.attributes["age"].tolist()
    ([2019, 2021], [31, 45, 27])
    """
    if format is not None:
        check_choice("format", format, format_detection.READ_FORMATS)
    options = TableOptions(format, columns, header, separator, time, date_order, nonzero, two_mode)
    options = replace(
        options, additions_only=additions_only or None, skip_incomplete=skip_incomplete or None
    )
    graph = _read_with_nodes(resolve_store(source), options, nodes, birth, encoding, network)
    if time_unit is not None:
        graph = apply_time_unit(graph, time_unit)
    edge_count, has_self_loops = len(graph.edges()), bool(graph.tally and graph.tally.loops)
    if directed is not None:
        graph = set_directed(graph, directed)
    return resolve_mode(graph, two_mode, has_self_loops or len(graph.edges()) < edge_count)


def _read_with_nodes(
    source: Any,
    options: TableOptions,
    nodes: Any,
    birth: Key,
    encoding: str | None,
    network: Key,
) -> Graph:
    if isinstance(source, str | os.PathLike):
        with _prefix_errors_with_path(source) as path:
            graph, declares_nodes, node_data = _read_file(path, encoding, options, network)
            if nodes is None and node_data is not None:
                node_text = validate_text(node_data, encoding)
                table = node_tables.parse_node_table(node_text, graph, birth)
                return node_tables.join_node_table(graph, table, birth, options, not declares_nodes)
    elif (
        nodes is None and hasattr(source, "to_graph") and _accepts_option(source.to_graph, "birth")
    ):
        return _call_reader(source.to_graph, "this store", options, network=network, birth=birth)
    else:
        graph, declares_nodes = _read_object(source, options, network)
    if nodes is None and birth is None:
        return graph
    if nodes is None:
        return node_tables.set_births_from_attribute(graph, birth, options.date_order)
    if not isinstance(nodes, str | os.PathLike):
        table = node_tables.convert_node_table(nodes)
        return node_tables.join_node_table(graph, table, birth, options, not declares_nodes)
    with _prefix_errors_with_path(nodes) as path:
        table = _read_node_table(path, encoding, graph, birth)
        return node_tables.join_node_table(graph, table, birth, options, not declares_nodes)


def _read_node_table(path: Path, encoding: str | None, graph: Graph, birth: Key) -> Table:
    if format_detection.detect_format_from_name(path.name) == "parquet":
        return node_tables.convert_node_table(arrow_parquet.read_table(path))
    members = read_members(path, lambda member: True)
    names, selector = list(members), MemberSelector(members, encoding)
    name = selector.find_node_table(names, graph) if len(names) > 1 else names[0]
    if name is None:
        raise ValueError(f"no member lists the graph's nodes: {', '.join(map(repr, names))}")
    text = validate_text(members[name], encoding)
    if format_detection.match_signature("jsonl", text):
        return json_lines.to_table(json_lines.parse_records(text))
    return node_tables.parse_node_table(text, graph, birth)


@contextmanager
def _prefix_errors_with_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    try:
        yield Path(path).expanduser()
    except ValueError as error:
        error_type = TableError if isinstance(error, TableError) else ValueError
        raise error_type(f"{path}: {error}") from None


def _read_file(
    path: Path, encoding: str | None, options: TableOptions, network: Key
) -> tuple[Graph, bool, bytes | None]:
    """Return the graph, whether the file declares its nodes, and any node table that it has."""
    format = options.format
    if path.is_dir() or (
        path.is_file()
        and (format or format_detection.detect_format_from_name(path.name)) == "parquet"
    ):
        return _read_parquet(path, options), False, None
    members = read_members(
        path, lambda member: format_detection.detect_format_from_name(member) is not None
    )
    if len(members) == 1:
        return *_read_content(*members.popitem(), encoding, options, network), None
    selector = MemberSelector(members, encoding)
    names = selector.select_edges(network)
    with _prefix_errors_with_path(
        " + ".join(names if len(names) < 3 else [names[0], "...", names[-1]])
    ):
        data, codec = members[names[0]], encoding
        if len(names) > 1:
            data, codec = selector.join_parts(names, options), None
        graph, declares_nodes = _read_content(names[0], data, codec, options, None)
    others = [name for name in members if name not in names]
    node_name = selector.find_node_table(others, graph)
    if unread := [name for name in others if name != node_name]:
        logging.getLogger(__name__).info(f"Members that were not read: {', '.join(unread[:10])}")
    return graph, declares_nodes, None if node_name is None else members[node_name]


def _read_content(
    name: str, data: bytes, encoding: str | None, options: TableOptions, network: Key
) -> tuple[Graph, bool]:
    name, format = strip_compression_suffix(name), options.format
    if format == "parquet" or (data.startswith(_PARQUET_MAGIC) and b"\0" in data):
        return _read_parquet(data, options), False
    if not encoding and (root := read_root_tag(data)) in _XML_FORMATS and format in (None, root):
        reader = partial(_READER_GETTERS[root](), data, codec=None)
        return _call_reader(reader, f"the format {root}", options, network=network), True
    text = validate_text(data, encoding)
    format = format or format_detection.detect_format(name, text)
    if format == "jsonl":
        if not json_lines.is_apoc_export(records := json_lines.parse_records(text)):
            table = json_lines.to_table(records)
            return dataframe_table.read_graph(table, replace(options, format=None)), False
        reader = partial(json_lines.build_apoc_graph, records)
        return _call_reader(reader, "APOC's export", options, network=network), True
    if format not in _TABLE_FORMATS:
        reader = partial(_READER_GETTERS[format](), text)
        return _call_reader(
            reader, f"the format {format}", options, network=network
        ), format != "sif"
    if format == "adjlist":
        options = replace(options, format=format)
    # The file name conventions of Network Repository and KONECT.
    has_conventional_name = name.endswith(".edges") or name.startswith("out.")
    return edge_list.read(text, options, has_conventional_name), edge_list.declares_nodes(text)


def _read_parquet(source: Path | bytes, options: TableOptions) -> Graph:
    def read_table(table: Any) -> Graph:
        return _read_object(table, replace(options, format=None), None)[0]

    as_table = options.columns is not None or options.nonzero is not None or options.two_mode
    graph = parquet.read_graph(source, read_table, as_table=bool(as_table))
    return drop_times(graph) if options.time is False else graph


def _read_object(source: Any, options: TableOptions, network: Key) -> tuple[Graph, bool]:
    if type(source) is Graph:
        return _call_reader(lambda: source, "a graph", options, network=network), True
    if hasattr(source, "to_graph"):
        return _call_reader(source.to_graph, "this store", options, network=network), True
    if isinstance(source, Readable):
        return _call_reader(
            partial(to_memory_graph, source), "a store", options, network=network
        ), True
    if (table := dataframe_table.as_table(source)) is not None:
        return dataframe_table.read_graph(table, options), False
    return _call_reader(
        partial(from_object, source), type(source).__name__, options, network=network
    ), True


def _call_reader(
    reader: Callable[..., Graph], source_type: str, options: TableOptions, **extra_options: Any
) -> Graph:
    """Call `reader` with the options that are not None. Reject those that it does not accept."""
    merged = {**vars(options), **extra_options}
    specified = {name: value for name, value in merged.items() if value is not None}
    accepted = {name: value for name, value in specified.items() if _accepts_option(reader, name)}
    for name in specified.keys() - {*accepted, "format", "date_order", "two_mode"}:
        if not (name == "time" and options.time is False):
            valid_sources = "archives and Pajek projects" if name == "network" else "edge lists"
            raise ValueError(
                f"the option {name} is valid only for {valid_sources}, not for {source_type}"
            )
    graph = reader(**accepted)
    return drop_times(graph) if options.time is False else graph


def _accepts_option(reader: Callable[..., Graph], option: str) -> bool:
    return option in inspect.signature(reader).parameters


def as_store(source: Any) -> Any:
    """Return a graph or a store unchanged, open `neo4j:NAME`, and `read` any other source."""
    source = resolve_store(source)
    return source if hasattr(source, "get_neighbour_numbers") else read(source)


def write(
    graph: Any,
    target: str | os.PathLike[str] | Loadable,
    *,
    format: str | None = None,
    force: bool = False,
) -> None:
    """Write a graph to a file or a store.

    Files are written atomically. A warning is issued if the format cannot store the graph's labels,
    isolated nodes, times or attributes; Parquet and GraphML store them all.

    Parameters
    ----------
    graph : Graph, or anything that `read` takes
    target : path, "neo4j:NAME" or store
        A name that ends in ``.gz``, ``.bz2``, ``.xz``, ``.zst`` or ``.zip`` compresses a text
        format.
    format : {"parquet", "graphml", "edgelist", "csv", "tsv", "mtx", "neo4j-admin"}, optional
        By default it is detected from the file extension.
    force : bool, default False
        Whether to replace a file or a stored graph that exists.

    Raises
    ------
    FileExistsError
        If the target exists, and `force` is false.

    See Also
    --------
    read

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import rankgrowth as rg
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "friends.csv")
    ...     rg.write([(1, 2), (2, 3)], path)
    ...     print(path.read_text(), end="")
    Source,Target,Type
    1,2,Directed
    2,3,Directed
    """
    target = resolve_store(target)
    if not isinstance(target, str | os.PathLike):
        if not isinstance(target, Loadable):
            raise ValueError(f"target must be a path or a store, got {type(target).__name__}")
        target.load(_read_for_writing(graph), replace=force)
        return
    path = Path(target).expanduser()
    format = check_target(path, format=format, force=force)
    graph = _read_for_writing(graph)
    is_edge_list = format in (*_EDGE_FORMATS, "parquet")  # these keep reciprocal edges
    if not (is_edge_list or is_directed(graph)) and len(graph.edges()) > graph.n_edges:
        graph = set_directed(graph, False)
    if format == "neo4j-admin":
        with atomic_directory(path, neo4j_admin.FILE_NAME_PATTERN, force=force) as temporary_path:
            neo4j_admin.write(graph, temporary_path)
        return
    with atomic_write(path, force=force) as temporary_path:
        if format == "parquet":
            parquet.write(graph, temporary_path)
            return
        with open_compressed_output(temporary_path) as file:
            if format in _EDGE_FORMATS:
                edge_list_writer.write(graph, file, format)
            elif format == "graphml":
                graphml_writer.write(graph, file)
            else:
                matrix_market.write(graph, file)


def _read_for_writing(source: Any) -> Graph:
    if isinstance(source, Graph):
        return source
    check_time_is_unambiguous(graph := read(source))
    return graph


def check_target(path: Path, *, format: str | None = None, force: bool) -> str:
    """Validate `path` as `write` does, so that a long run fails early. Return its format."""
    format = format_detection.resolve_output_format(path.name, format)
    if format in ("parquet", "neo4j-admin") and path.suffix.lower() in COMPRESSED_SUFFIXES:
        raise ValueError(
            f"the format {format} is not written compressed; remove {path.suffix} from {path.name}"
        )
    if format == "neo4j-admin":
        check_directory_writable(path, neo4j_admin.FILE_NAME_PATTERN, force=force)
    else:
        check_writable(path, force=force)
    return format
