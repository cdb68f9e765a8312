"""`rankgrowth predict`."""

from pathlib import Path
from typing import Any

import click
lazy import pyarrow as pa
lazy from pyarrow import csv

from rankgrowth.cli.options import COUNT, force_option, print_note, seed_option
from rankgrowth.cli.read_options import add_read_options
from rankgrowth.cli.sources import NEO4J_PREFIX, open_location
lazy from rankgrowth.graphstore.files.text_writer import escape_formulas
lazy from rankgrowth.graphstore.sources import as_graph
lazy from rankgrowth.growth.rules.rule import Rule
lazy from rankgrowth.inference.prediction.link_evaluation import evaluate_links
lazy from rankgrowth.inference.prediction.links import predict_links
lazy from rankgrowth.utils.atomic import atomic_write, check_writable

_PRINTED_ROWS = 100


@click.command("predict")
@click.argument("source")
@click.option("--node", metavar="LABEL", multiple=True, help="A source; repeatable. [default: all]")
@click.option("--top", type=COUNT, default=10, show_default=True, help="Targets for each node.")
@click.option("--rule", help="A .toml file, or a name to fit, as for infer.  [default: logit]")
@click.option("--repeats", is_flag=True, help="Also predict edges to earlier targets.")
@click.option("--explain", is_flag=True, help="Add each logit term's contribution.")
@click.option("--evaluate", is_flag=True, help="Backtest on the last 20% of the edges.")
@click.option("--out", type=click.Path(path_type=Path), help="Write the predictions as CSV.")
@click.option("--write", is_flag=True, help="Store the predictions in neo4j:NAME, for Browser.")
@seed_option
@add_read_options
@force_option
def command(
    source: str,
    node: tuple[str, ...],
    top: int,
    rule: str | None,
    repeats: bool,
    explain: bool,
    evaluate: bool,
    out: Path | None,
    write: bool,
    seed: int | None,
    read_keywords: dict[str, Any],
    force: bool,
) -> None:
    """Predict each node's next edges. SOURCE is a file with times, or neo4j:NAME.

    With --evaluate alone, only the backtest is printed.
    """
    if write and not source.startswith(NEO4J_PREFIX):
        raise ValueError(f"--write requires a SOURCE of the form neo4j:NAME, got {source!r}")
    if out:
        inputs = [Path(name).resolve() for name in (source, read_keywords.get("nodes")) if name]
        if out.resolve() in inputs or out.suffix.lower() != ".csv":
            raise ValueError(f"--out must be a .csv file that is not an input, got {out}")
        check_writable(out, force=force)
    used = Rule.load(rule) if rule and rule.endswith(".toml") else rule
    options: dict[str, Any] = {"k": top, "rule": used, "repeats": repeats, "rng": seed}
    graph = as_graph(source, **read_keywords)
    if evaluate:
        click.echo(evaluate_links(graph, **options))
        if not (node or out or write or explain):
            return
    table = predict_links(graph, list(node) or None, explain=explain, **options)
    if out:
        columns = {name: pa.array(values) for name, values in table.items()}
        if graph.labels.dtype == object and len(table):
            columns |= {name: escape_formulas(columns[name]) for name in ("source", "target")}
        with atomic_write(out, force=force) as path:
            csv.write_csv(pa.table(columns), path)
        print_note(f"Saved {out}")
    if write:
        with open_location(source) as store:
            assert not isinstance(store, Path)
            store.write_predicted_links(table)
        print_note("Stored; `rankgrowth neo4j browse NAME --query predictions` shows them.")
    if not (out or write):
        click.echo(
            "\n" * evaluate + table[: None if node else _PRINTED_ROWS].to_string(index=False)
        )
        if not node and len(table) > _PRINTED_ROWS:
            print_note(f"These are {_PRINTED_ROWS} of {len(table):,} rows; --out writes them all.")
