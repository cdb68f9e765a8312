"""The model options and the summary that `grow` and `run` share."""

import functools
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
lazy import pandas

from rankgrowth.cli.options import COUNT, force_option, json_option, print_result, seed_option
from rankgrowth.cli.read_options import add_read_options
lazy from rankgrowth.graphstore.read_write import read
lazy from rankgrowth.growth.engines.parameters import Parameters
lazy from rankgrowth.growth.rules.rule import Rule

# The defaults are in the library, so that a resumed run can detect which options were set.
_MODEL_OPTIONS = {
    "n": ("--nodes", COUNT, "The final node count, such as 1e6."),
    "m": ("--links", COUNT, "Edges added by each new node.  [default: 3]"),
    "alpha": ("--alpha", float, "Rank r has weight r^-alpha.  [default: 0.75]"),
    "gamma": ("--gamma", float, "The target in-degree exponent, instead of --alpha."),
    "rank_by": (
        "--rank-by",
        str,
        "degree (the default), age, youth, recent, latest, fitness or pagerank.",
    ),
    "h": ("--h", float, "The probability that a node is visible.  [default: 1]"),
    "beta": ("--beta", float, "Instead of --h: sample each node's h with density ~ h^-beta."),
    "kernel": ("--kernel", str, "power or exponential.  [default: power]"),
    "fitness": ("--fitness", str, "uniform, exponential or pareto.  [default: uniform]"),
    "refresh": ("--refresh", float, "Relative growth between PageRank updates.  [default: 0.05]"),
    "window": ("--window", COUNT, "The edges that --rank-by recent counts.  [default: 10000]"),
    "rule": ("--rule", str, "A rule saved as TOML, instead of --alpha to --window."),
    "initial": ("--initial", str, "The initial graph, a file or neo4j:NAME; see --time and below."),
    "attributes": ("--attributes", str, "A CSV file: a header, then a row for each (new) node."),
}
_METAVARS = {"rule": "FILE", "initial": "SOURCE", "attributes": "FILE"}
_CSV_OPTIONS: dict[str, Any] = {
    "na_values": ["", "NA"],
    "keep_default_na": False,
    "skip_blank_lines": False,
    "dtype_backend": "numpy_nullable",
}


def add_growth_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the growth options. The model options that were set are passed as the dict `model`."""

    @functools.wraps(function)
    def collect_options(seed: int | None, read_keywords: dict[str, Any], **options: Any) -> None:
        model = {name: options.pop(name) for name in _MODEL_OPTIONS} | {"rng": seed}
        model_options: dict[str, Any] = {
            name: value for name, value in model.items() if value is not None
        }
        if "rule" in model_options:
            model_options["rule"] = Rule.load(model_options["rule"])
        if "attributes" in model_options:
            with Path(model_options["attributes"]).expanduser().open("rb") as file:
                model_options["attributes"] = pandas.read_csv(file, **_CSV_OPTIONS)
        if "initial" in model_options:
            model_options["initial"] = read(model_options["initial"], **read_keywords)
        elif read_keywords:
            raise click.UsageError("read options, such as --time, require --initial")
        function(model_options, **options)

    decorators: list[Callable[..., Any]] = [
        *(
            click.option(flag, name, type=option_type, help=text, metavar=_METAVARS.get(name))
            for name, (flag, option_type, text) in _MODEL_OPTIONS.items()
        ),
        seed_option,
        click.option("--out", metavar="TARGET", help="A file such as web.parquet, or neo4j:NAME."),
        force_option,
        json_option,
        functools.partial(add_read_options, nodes="--node-table"),
    ]
    return functools.reduce(lambda inner, add: add(inner), reversed(decorators), collect_options)


def require_nodes(model: dict[str, Any]) -> None:
    """Raise `UsageError` if --nodes is missing. Only a resumed run may omit it."""
    if "n" not in model:
        raise click.UsageError("Missing option '--nodes'.")


def print_run_summary(
    parameters: Parameters, start_time: float, output: str | None, as_json: bool
) -> None:
    """Print the parameters and the duration of a completed run."""
    metadata = parameters.build_metadata()
    for name in "model", "n", "rankgrowth", "first_creator", "directed", "initial":
        metadata.pop(name, None)
    if parameters.initial is not None:
        metadata["initial_nodes"] = parameters.first_node
    if "rank_by" in metadata:  # the rule's parameters are already listed
        del metadata["rule"]
    elif not as_json:
        metadata["rule"] = str(parameters.rule)
    predicted = parameters.predicted_exponent
    summary = {
        "nodes": parameters.n,
        "edges": parameters.count_edges_before(parameters.n),
        **metadata,
        "predicted_exponent": None if predicted == math.inf else predicted,
        "seconds": round(time.perf_counter() - start_time, 2),
        "saved_to": output,
    }
    print_result(summary, as_json)
    if output is None:
        click.echo("The graph was not saved: pass --out FILE or --out neo4j:NAME.", err=True)
