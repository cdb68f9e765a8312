"""`rankgrowth grow`."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from rankgrowth.cli.growth_options import add_growth_options, print_run_summary, require_nodes
from rankgrowth.cli.sources import check_target_writable, open_location
lazy from rankgrowth.graphstore.files.format_detection import detect_format_from_name
lazy from rankgrowth.graphstore.read_write import write
lazy from rankgrowth.growth.engines.bulk import grow_graph
lazy from rankgrowth.growth.engines.parameters import Parameters
lazy from rankgrowth.growth.engines.streamed import stream_to_parquet


@click.command("grow")
@add_growth_options
@click.option("--threads", type=int, help="Does not affect the result.  [default: all cores]")
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="A Dask scheduler, whose workers write the parts of --out X.parquet. By age only.",
)
def command(
    model: dict[str, Any],
    out: str | None,
    force: bool,
    as_json: bool,
    threads: int | None,
    scheduler: str | None,
) -> None:
    """Grow a network by rank, or by any saved rule, at full speed.

    Parquet output is streamed, so the graph may be larger than memory.
    """
    require_nodes(model)
    parameters, start_time = Parameters.from_arguments(**model), time.perf_counter()
    with nullcontext() if out is None else open_location(out) as target:
        if isinstance(target, Path) and detect_format_from_name(target.name) == "parquet":
            stream_to_parquet(target, parameters, force, scheduler, threads)
        elif scheduler is not None:
            raise click.UsageError("--scheduler requires --out X.parquet")
        else:
            if target is not None:
                check_target_writable(target, force)
            graph = grow_graph(parameters, threads)
            if target is not None:
                write(graph, target, force=force)
    print_run_summary(parameters, start_time, out, as_json)
