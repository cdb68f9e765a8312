"""`rankgrowth forecast`."""

import json
from pathlib import Path
from typing import Any

import click

from rankgrowth.cli import options
from rankgrowth.cli.read_options import add_read_options
from rankgrowth.cli.sources import NEO4J_PREFIX, open_location
lazy from rankgrowth.inference.prediction.forecast import forecast_ranks
lazy from rankgrowth.utils.atomic import check_writable
lazy from rankgrowth.utils.validation import check_html_path


@click.command("forecast")
@click.argument("source")
@click.option("--until", metavar="TIME", help="The last time of the forecast: a date or a number.")
@click.option("--new-edges", type=options.COUNT, help="Instead of --until, a number of edges.")
@click.option("--by", default="in_degree", help="Rank by in_degree (the default) or degree.")
@click.option("--out", type=click.Path(path_type=Path), help="Write a report, as one .html page.")
@click.option("--write", is_flag=True, help="Store the forecast with SOURCE, which is neo4j:NAME.")
@options.seed_option
@add_read_options
@options.force_option
@options.json_option
def command(source: str, out: Path | None, write: bool, force: bool, **values: Any) -> None:
    """Forecast each node's degree and rank. SOURCE is a file with times, or neo4j:NAME."""
    if write and not source.startswith(NEO4J_PREFIX):
        raise ValueError(f"--write needs a SOURCE of the form {NEO4J_PREFIX}NAME, got {source}")
    if out:
        check_html_path(out)
        if out.resolve() == Path(source).resolve():
            raise ValueError(f"--out must be an .html file other than SOURCE, got {out}")
        check_writable(out, force=force)
    as_json, seed, read_keywords = map(values.pop, ("as_json", "seed", "read_keywords"))
    with open_location(source) as location:
        forecast = forecast_ranks(location, rng=seed, **values, **read_keywords)
        if as_json:
            result = {name: getattr(forecast, name) for name in ("summary", "horizon", "seed")}
            tables = {"backtest": forecast.backtest, "nodes": forecast.to_pandas().reset_index()}
            for name, table in tables.items():
                result[name] = json.loads(table.to_json(orient="records", date_format="iso"))
            options.print_result(result, as_json)
        else:
            click.echo(forecast)
        if write and not isinstance(location, Path):
            location.write_forecast(forecast.to_pandas(), forecast.horizon)
            options.print_note(f"Stored the forecast in {source}")
    if out:
        forecast.report(out, name=Path(source).name, force=force)
        options.print_note(f"Saved {out}")
