"""`rankgrowth infer`."""

import re
import shlex
from pathlib import Path
from typing import Any

import click

from rankgrowth.cli.options import (
    COUNT,
    force_option,
    json_option,
    print_note,
    print_result,
    seed_option,
)
from rankgrowth.cli.read_options import add_read_options
lazy from rankgrowth.growth.rules.logit import Logit
lazy from rankgrowth.growth.rules.rule import Rule
lazy from rankgrowth.inference.infer import infer
lazy from rankgrowth.utils.atomic import check_writable
lazy from rankgrowth.utils.validation import check_html_path

# Outputs are omitted from the report's command, because their files exist when it is rerun.
_OMITTED_OPTIONS = ("source", "seed", "force", "as_json", "out", "save_rule")


@click.command("infer")
@click.argument("source")
@click.option("--out", type=click.Path(path_type=Path), help="Write a report, as one HTML page.")
@click.option(
    "--save-rule",
    type=click.Path(path_type=Path),
    help="Write the best rule as TOML, for `grow --rule`.",
)
@click.option(
    "--rules",
    metavar="A,B",
    help="Candidate rules: names, node attributes to rank by, or .toml files.  [default: uniform,"
    " preferential, age, youth, degree, recent, latest, closure, logit, mixture]",
)
@click.option(
    "--terms",
    metavar="A,B",
    help='Fit a conditional logit with these terms, such as "log1p(in_degree),reciprocal". It is'
    " the only rule unless --rules names others.",
)
@click.option("--repeats", is_flag=True, help="Score every event, not only the first of each edge.")
@click.option(
    "--fixed",
    metavar="A,B",
    help="Parameters not to fit: alpha, h, beta, window, power, offset, shares, or all.",
)
@click.option(
    "--max-choices", type=COUNT, help="Approximate number of edges to score.  [default: 500000]"
)
@seed_option
@add_read_options
@force_option
@json_option
def command(
    source: str,
    out: Path | None,
    save_rule: Path | None,
    rules: str | None,
    terms: str | None,
    repeats: bool,
    fixed: str | None,
    max_choices: int | None,
    seed: int | None,
    read_keywords: dict[str, Any],
    force: bool,
    as_json: bool,
) -> None:
    """Infer the rule by which SOURCE grew. SOURCE is a file with times, or neo4j:NAME."""
    outputs = [path for path in (out, save_rule) if path]
    inputs = [Path(name) for name in (source, read_keywords.get("nodes")) if name]
    for path in outputs:
        if sum(path.resolve() == other.resolve() for other in inputs + outputs) > 1:
            raise ValueError(
                f"output path {path} is used twice; --out, --save-rule and the inputs must differ"
            )
        check_writable(path, force=force)
    if out:
        check_html_path(out)
    options: dict[str, Any] = {} if max_choices is None else {"max_choices": max_choices}
    if rules is not None:
        options["rules"] = [
            Rule.load(name) if name.endswith(".toml") else name for name in _split_commas(rules)
        ]
    if terms is not None:
        options["rules"] = [Logit(_split_commas(terms)), *options.get("rules", [])]
    if fixed is not None:
        options["fixed"] = fixed == "all" or _split_commas(fixed)
    result = infer(source, repeats=repeats, rng=seed, **options, **read_keywords)
    if as_json:
        print_result(result.to_dict(), as_json)
    else:
        click.echo(result)
    if save_rule:
        result.best.rule.save(save_rule, force=force)
        print_note(f"Saved {save_rule}")
    if out:
        result.report(
            out, name=Path(source).name, command=_format_command(source, result.seed), force=force
        )
        print_note(f"Saved {out}")


def _split_commas(text: str) -> list[str]:
    return [word.strip() for word in re.split(r",(?![^()]*\))", text)]


def _format_command(source: str, seed: int) -> str:
    """Return a shell command that reproduces this invocation with `seed`."""
    context = click.get_current_context()
    arguments = ["rankgrowth", "infer", "./" * source.startswith("-") + source]
    for option in context.command.params:
        value = context.params[str(option.name)]
        if option.name in _OMITTED_OPTIONS or value is None:
            continue
        if isinstance(value, bool):
            arguments += (option.opts if value else option.secondary_opts)[:1]
        else:
            arguments += [option.opts[0], str(value)]
    return shlex.join([*arguments, "--seed", str(seed)])
