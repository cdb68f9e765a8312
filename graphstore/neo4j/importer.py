"""Neo4j's offline importer, which fills an empty local database many times faster than Bolt."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from rankgrowth.graphstore.neo4j import catalogue, schema
from rankgrowth.graphstore.neo4j.connection import Connection
from rankgrowth.graphstore.neo4j.cypher.catalog_queries import ANY_NODE
from rankgrowth.graphstore.neo4j.import_tables import ImportTables
from rankgrowth.graphstore.neo4j.java import Java
from rankgrowth.graphstore.neo4j.properties import encode_times
from rankgrowth.graphstore.neo4j.server import STORE_CONFIGURATION, LocalServer

_DATABASE = Path("data", "databases", "neo4j")


def check_stopped(connection: Connection) -> None:
    """Raise unless `connection` points at the local server, and that server is stopped."""
    server = LocalServer()
    if not connection.points_at_server(server) or connection.database not in (None, _DATABASE.name):
        raise ValueError(
            "an offline import requires the local server and its default database: "
            "unset NEO4J_URI and NEO4J_DATABASE"
        )
    if server.find_process():
        raise OSError("an offline import requires a stopped server: run `rankgrowth neo4j down`")


def import_staged_graph(connection: Connection, name: str, tables: ImportTables) -> None:
    """Replace the empty database with one that contains the staged graph, and start the server."""
    server = LocalServer()
    with server.hold_lock():
        check_stopped(connection)
        for stale_directory in server.home.glob("import-*"):
            shutil.rmtree(stale_directory, ignore_errors=True)
        database_directory = server.home / _DATABASE
        if database_directory.exists() and not _is_empty(server):
            raise FileExistsError(
                "an offline import requires an empty database, but the local server has data: "
                "start it, and use `rankgrowth convert` (`write` in Python)"
            )
        with tempfile.TemporaryDirectory(prefix="import-", dir=server.home) as directory:
            staging = Path(directory)
            _build_database(staging, name, tables)
            database_directory.parent.mkdir(parents=True, exist_ok=True)
            if database_directory.exists():
                database_directory.rename(staging / "replaced")
            (staging / _DATABASE).rename(database_directory)
        connection.close()
        server.start()


def _is_empty(server: LocalServer) -> bool:
    with (
        server.run_temporarily() as uri,
        closing(Connection(uri, server.auth, _DATABASE.name)) as connection,
    ):
        has_no_user_indexes = catalogue.read_indexes(connection).keys() <= schema.INDEXES.keys()
        return has_no_user_indexes and not connection.read(ANY_NODE)


def _build_database(home: Path, name: str, tables: ImportTables) -> None:
    """Run the importer in `home`. Internal ids are sequential, so a RankNode's is its number."""
    fields = tables.header._asdict() | {"name": name, "state": "loading"}
    del fields["attributes"]  # the importer would split a name at a semicolon
    header = pa.Table.from_pylist([{k: v for k, v in fields.items() if v is not None}])
    inputs, first = [], 0
    for label, table in (tables.nodes | {"RankGraph": header}).items():
        columns = {":ID": np.arange(first, first + len(table))}
        columns["graph:long"] = np.full(len(table), tables.header.graph)
        columns |= dict(map(_format_column, table.column_names, table.columns, strict=True))
        csv.write_csv(pa.table(columns), home / f"{label}.csv")
        inputs.append(f"--nodes={label}=./{label}.csv")
        first += len(table)
    edges = pa.table({":START_ID": tables.edges[:, 0], ":END_ID": tables.edges[:, 1]})
    if tables.times is not None:
        type_name = {"M": "localdatetime", "f": "double", "i": "long"}[tables.times.dtype.kind]
        edges = edges.append_column(f"time:{type_name}", pa.array(encode_times(tables.times)))
    csv.write_csv(edges, home / "edges.csv")
    (home / "conf").mkdir()
    (home / "conf" / "neo4j.conf").write_text(STORE_CONFIGURATION)
    options = ["--id-type=actual", "--bad-tolerance=0"]
    if tables.header.labels == "text":  # this option disables parallel parsing
        options.append("--multiline-fields=true")
    inputs.append("--relationships=LINKS_TO=./edges.csv")
    Java().run_admin(home, "database", "import", "full", _DATABASE.name, *options, *inputs)


def _format_column(name: str, column: pa.ChunkedArray) -> tuple[str, pa.ChunkedArray]:
    """Return a column's CSV header and values, in the importer's format."""
    if pa.types.is_large_list(column.type):
        item_type = "double" if pa.types.is_floating(column.type.value_type) else "long"
        return f"{name}:{item_type}[]", pc.binary_join(column.cast(pa.large_list(pa.string())), ";")
    if pa.types.is_floating(column.type):
        return f"{name}:double", pc.replace_substring(column.cast(pa.string()), "inf", "Infinity")
    type_name = {pa.string(): "string", pa.bool_(): "boolean"}.get(column.type, "long")
    return f"{name}:{type_name}", column
