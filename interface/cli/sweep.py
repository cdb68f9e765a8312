"""`rankgrowth sweep`."""

from pathlib import Path

import click

from rankgrowth.cli.options import json_option, print_result, workers_option
lazy from rankgrowth.experiments.sweeps import results, sweep


@click.command("sweep")
@click.argument("plan", type=click.Path(path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Directory for the tables, the plot and the finished runs.",
)
@workers_option
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option("--force", is_flag=True, help="Replace tables or a plot that you have changed.")
@json_option
def command(
    plan: Path, out: Path, workers: int | None, scheduler: str | None, force: bool, as_json: bool
) -> None:
    """Grow and measure networks over a grid of parameters.

    Runs stored in --out are reused; if one must be repeated, the reason is printed.
    The exit status is 1 if any run failed. PLAN is a TOML file whose grid takes the arguments of
    rankgrowth.grow, and agent_types:

    \b
        seed = 7
        replicates = 5
        [grid]
        n = 1e5
        alpha = [0.5, 0.75, 1]
        rank_by = ["age", "degree"]
    """
    table = sweep(plan, out, workers=workers, scheduler=scheduler, force=force)
    failure_count = int(table["error"].notna().sum())
    counts = {name: table.attrs[name] for name in ("reused", "repeated")}
    summary = {"runs": len(table), **counts, "failed": failure_count}
    files = {"parquet": results.PARQUET_FILE, "csv": results.CSV_FILE, "plot": results.PLOT_FILE}
    paths = {key: str(out / name) for key, name in files.items()}
    print_result(summary | {"seed": table.attrs["seed"]} | paths, as_json)
    if failure_count:
        raise click.exceptions.Exit(1)
