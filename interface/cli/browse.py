"""`rankgrowth neo4j browse`."""

from contextlib import suppress
lazy import webbrowser

import click

from rankgrowth.cli.options import open_option, print_note
from rankgrowth.graphstore.neo4j.names import PREFIX
lazy from rankgrowth.graphstore.neo4j.connection import Connection
lazy from rankgrowth.graphstore.neo4j.store import Neo4jStore


@click.command("browse")
@click.argument("name")
@click.option(
    "--query",
    metavar="TITLE",
    help="first (the default), summary, hubs, core, degrees; of a node, rank, neighbourhood or "
    "walk; over time, age, newest, before or history; after --write, predictions, targets (of a "
    "node) or forecast; or style, for colours and captions.",
)
@click.option("--node", metavar="LABEL", help="The node; alone, it shows its neighbourhood.")
@click.option("--time", help="A number or a date such as 2020-01-31; alone, it shows `before`.")
@open_option
def command(name: str, query: str | None, node: str | None, time: str | None, launch: bool) -> None:
    """Open Neo4j Browser with a query on the graph NAME."""
    parsed_time: float | str | None = time
    for number_type in float, int:
        with suppress(ValueError):
            parsed_time = number_type(time or "")
    with Neo4jStore(name.removeprefix(PREFIX)) as store:
        url = store.browser_link(query, node=node, time=parsed_time)
    click.echo(url)
    connection = Connection()
    hint = "`rankgrowth neo4j env` prints" if connection.local_server else "is in NEO4J_PASSWORD"
    print_note(
        f"Log in as {connection.username}, with the password that {hint}, and run the query."
    )
    if not connection.local_server:
        print_note('Untick "Connect result nodes" in its settings, or it draws extra edges.')
    if launch:
        webbrowser.open(url)
