"""`rankgrowth reproduce`."""

from pathlib import Path

import click

from rankgrowth.cli.options import (
    force_option,
    json_option,
    print_result,
    seed_option,
    workers_option,
)
lazy from rankgrowth.experiments.reproduction import reproduce
lazy from rankgrowth.experiments.reproduction.report import CLAIMS_FILE, PAGE_FILE


@click.command("reproduce")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Directory for the report, the figures and their data.",
)
@click.option("--quick", is_flag=True, help="Smaller networks and fewer replicates.")
@click.option("--only", multiple=True, metavar="NAME", help="Run this experiment; may be repeated.")
@workers_option
@seed_option
@force_option
@json_option
def command(
    out: Path,
    quick: bool,
    only: tuple[str, ...],
    workers: int | None,
    seed: int | None,
    force: bool,
    as_json: bool,
) -> None:
    """Test the claims of both papers, and write an HTML report.

    A disagreement is a result, not an error. The report gives its cause, if that is known.
    """
    table = reproduce(out, quick=quick, only=only or None, rng=seed, force=force, workers=workers)
    agree_count = int((table["verdict"] == "agrees").sum())
    counts = {"claims": len(table), "agree": agree_count, "disagree": len(table) - agree_count}
    files = {"report": str(out / PAGE_FILE), "table": str(out / CLAIMS_FILE)}
    print_result(counts | {"seed": table.attrs["seed"]} | files, as_json)
