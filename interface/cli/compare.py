"""`rankgrowth compare`."""

import math
from pathlib import Path
from typing import Any

import click

from rankgrowth.cli.options import force_option, json_option, print_note, print_result
from rankgrowth.cli.read_options import add_read_options
lazy from rankgrowth.inference.comparison import compare
lazy from rankgrowth.plots.figures import create_subplots, save_figure
lazy from rankgrowth.utils.atomic import check_writable


@click.command("compare")
@click.argument("sources", metavar="SOURCE SOURCE...", nargs=-1, required=True)
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    help="Plot the degree distributions on one set of axes, as .png, .pdf or .svg.",
)
@add_read_options
@force_option
@json_option
def command(
    sources: tuple[str, ...],
    plot: Path | None,
    read_keywords: dict[str, Any],
    force: bool,
    as_json: bool,
) -> None:
    """Compare the statistics of graphs. Each SOURCE is a file, or neo4j:NAME.

    If any graph is undirected, all are measured by degree, and otherwise by in-degree.
    With mixed sources, the read options do not apply to Parquet files or neo4j:NAME.
    """
    if plot:
        check_writable(plot, force=force)
    table = compare(*sources, **read_keywords)
    if as_json:
        columns = {
            str(name): {row: None if math.isnan(value) else value for row, value in column.items()}
            for name, column in table.items()
        }
        print_result(columns, as_json)
    else:
        click.echo(table)
    if plot:
        figure, (axes,) = create_subplots()
        table.plot(axes)
        save_figure(figure, plot, force=force)
        print_note(f"Saved {plot}")
