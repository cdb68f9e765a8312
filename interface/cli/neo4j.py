"""`rankgrowth neo4j`: the local server, and the graphs in any server."""

import json
from contextlib import closing
from typing import Any

import click

from rankgrowth.cli import browse
from rankgrowth.cli.options import json_option, print_note, print_result
from rankgrowth.cli.read_options import add_read_options
from rankgrowth.graphstore.neo4j.names import PREFIX
lazy from rankgrowth.graphstore.base_graph import format_edge_counts
lazy from rankgrowth.graphstore.neo4j.catalogue import list_graphs
lazy from rankgrowth.graphstore.neo4j.connection import Connection
lazy from rankgrowth.graphstore.neo4j.importer import check_stopped
lazy from rankgrowth.graphstore.neo4j.java import VERSION, get_cache_directory
lazy from rankgrowth.graphstore.neo4j.server import LocalServer
lazy from rankgrowth.graphstore.neo4j.store import Neo4jStore
lazy from rankgrowth.graphstore.read_write import read
lazy from rankgrowth.graphstore.timestamps import check_time_is_unambiguous

_PORT_RANGE = click.IntRange(0, 65535)


@click.group()
def command() -> None:
    """Run a local Neo4j server, and manage the graphs in Neo4j."""


@command.command()
@click.option(
    "--bolt-port", type=_PORT_RANGE, help="Default: the previous port, or 7687, or a free one."
)
@click.option(
    "--http-port", type=_PORT_RANGE, help="Default: the previous port, or 7474, or a free one."
)
@click.option("--heap", metavar="SIZE", help="Maximum Java heap size; initially 2g.")
@json_option
def up(bolt_port: int | None, http_port: int | None, heap: str | None, as_json: bool) -> None:
    """Start the local server, and wait until it is ready."""
    server = LocalServer()
    if server.find_process() is None:
        download_note = "" if get_cache_directory().exists() else ", after fetching it (170 MB)"
        print_note(f"Starting Neo4j {VERSION}{download_note}...")
    if not server.start(bolt_port, http_port, heap):
        print_note("The server was running already.")
    _report_status(server, as_json)


@command.command()
def down() -> None:
    """Stop the local server. Its data is kept."""
    print_note("The server has stopped." if LocalServer().stop() else "The server was not running.")


@command.command()
@json_option
def status(as_json: bool) -> None:
    """Show whether the local server is running, and its addresses."""
    _report_status(LocalServer(), as_json)


@command.command()
def env() -> None:
    """Print the local server's address, user name and password, as NAME=value lines."""
    server = LocalServer()
    if not server.find_process():
        raise ConnectionError(
            "the local server is not running: start it with `rankgrowth neo4j up`"
        )
    for name, value in server.get_client_environment().items():
        click.echo(f"{name}={value}")


@command.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the graphs in Neo4j."""
    with closing(Connection()) as connection:
        graphs = list_graphs(connection)
    if as_json:
        click.echo(json.dumps(graphs, indent=2))
    elif not graphs:
        print_note("Neo4j has no rankgrowth graphs.")
    else:
        width = max(len("name"), *(len(graph["name"]) for graph in graphs))
        click.echo(f"{'name':<{width}}  {'nodes':>11}  {'edges':>11}  state")
        for graph in graphs:
            nodes, edges = ("" if graph[k] is None else f"{graph[k]:,}" for k in ("nodes", "edges"))
            click.echo(f"{graph['name']:<{width}}  {nodes:>11}  {edges:>11}  {graph['state']}")


@command.command("import")
@click.argument("source")
@click.argument("name")
@add_read_options
def import_(source: str, name: str, read_keywords: dict[str, Any]) -> None:
    """Store the file SOURCE as NAME with Neo4j's offline importer, and start the local server.

    For millions of edges this is faster than `convert`. The server must be stopped and empty.
    """
    check_stopped(Connection())
    with Neo4jStore(name) as store:
        check_time_is_unambiguous(graph := read(source, **read_keywords))
        store.load(graph, offline=True)
        if skipped_count := graph.read_notes.skipped_rows:
            print_note(f"Skipped {skipped_count:,} rows that lack a source or a target")
        print_note(
            f"Wrote {graph.n_nodes:,} nodes and {format_edge_counts(graph)} to {PREFIX}{store.name}"
        )


@command.command()
@click.argument("name")
@click.option(
    "--unfinished",
    is_flag=True,
    help="Keep the graph, and delete only an unfinished load, replacement or drop.",
)
def drop(name: str, unfinished: bool) -> None:
    """Delete the graph NAME from Neo4j. Data that you added to it is kept."""
    with Neo4jStore(name) as literal_store, Neo4jStore(name.removeprefix(PREFIX)) as stripped_store:
        if literal_store.name != stripped_store.name and stripped_store.exists():
            raise ValueError(
                f"NAME {name!r} is ambiguous: "
                f"there are graphs named {stripped_store.name!r} and {literal_store.name!r}: "
                f"drop the first as {stripped_store.name!r}, or the second as {PREFIX + name!r}"
            )
        literal_store.drop(unfinished=unfinished)
        print_note(
            f"Dropped {'the unfinished data of ' if unfinished else ''}{literal_store.name}."
        )


command.add_command(browse.command)


def _report_status(server: LocalServer, as_json: bool) -> None:
    summary: dict[str, object] = {"running": False}
    if process := server.find_process():
        summary = {"running": True, "uri": server.uri, "browser": server.browser_url}
        summary["pid"] = process.pid if as_json else str(process.pid)
    if not as_json:
        summary["running"] = "yes" if process else "no"
    print_result(summary | {"folder": str(server.home)}, as_json)
