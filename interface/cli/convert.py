"""`rankgrowth convert`."""

from typing import Any

import click

from rankgrowth.cli.options import force_option, print_note
from rankgrowth.cli.read_options import add_read_options
from rankgrowth.cli.sources import check_target_writable, open_location
lazy from rankgrowth.graphstore.read_write import read, write
lazy from rankgrowth.graphstore.summary import describe_unfinished_run
lazy from rankgrowth.graphstore.timestamps import check_time_is_unambiguous


@click.command("convert")
@click.argument("source")
@click.argument("target")
@click.option(
    "--to",
    metavar="NAME",
    help="The target's format, if its extension does not identify it: "
    "edgelist, csv, tsv, mtx, graphml, parquet or neo4j-admin.",
)
@add_read_options
@force_option
def command(
    source: str, target: str, to: str | None, read_keywords: dict[str, Any], force: bool
) -> None:
    """Copy a graph from SOURCE to TARGET, each a file or neo4j:NAME."""
    with open_location(source) as origin, open_location(target) as destination:
        check_target_writable(destination, force, to)
        graph = read(origin, **read_keywords)
        check_time_is_unambiguous(graph)
        write(graph, destination, format=to, force=force)
    if description := describe_unfinished_run(graph.metadata, graph.n_nodes):
        print_note(f"{source} is unfinished: {description}")
    if skipped_rows := graph.read_notes.skipped_rows:
        print_note(f"Skipped {skipped_rows:,} rows that lack an endpoint")
    if unused_columns := graph.read_notes.unused_columns:
        print_note(f"Columns that were not copied: {', '.join(unused_columns[:10])}")
    if graph.tally and graph.explicit_events is None and (graph.tally.loops or graph.tally.repeats):
        print_note(
            f"Dropped {graph.tally.loops:,} self-loops and {graph.tally.repeats:,} duplicates"
        )
    events = graph.explicit_events
    event_note = "" if events is None else f", from {len(events.times):,} events,"
    print_note(f"Wrote {graph.n_nodes:,} nodes and {graph.n_edges:,} edges{event_note} to {target}")
