"""Options and output that several commands share."""

import json
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation

import click

_MAX_EXPONENT = 30


class _CountParamType(click.ParamType[int]):
    """An integer, which may also be written as 1e6 or 1_000_000."""

    name = "count"

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> int:
        try:
            number = Decimal(str(value))
            if number.adjusted() <= _MAX_EXPONENT and number == int(number):
                return int(number)
        except InvalidOperation, ValueError, OverflowError:
            pass
        self.fail(f"must be an integer such as 5000 or 1e6, got {value!r}", param, ctx)


COUNT = _CountParamType()

seed_option = click.option("--seed", type=int, help="Random seed; generated if omitted.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
force_option = click.option("--force", is_flag=True, help="Replace the output if it exists.")
workers_option = click.option("--workers", type=int, help="Process count.  [default: CPU count]")
open_option = click.option(
    "--open/--no-open", "launch", default=True, help="Open the URL, or only print it."
)


def print_note(message: str) -> None:
    """Print a message that is not part of the result to stderr."""
    click.echo(message, err=True)


def print_result(result: Mapping[str, object], as_json: bool) -> None:
    """Print `result` as JSON, or as one aligned line for each key."""
    if as_json:
        click.echo(json.dumps(result, indent=2, allow_nan=False))
        return
    width = max(map(len, result))
    for name, value in result.items():
        if value is not None:
            click.echo(f"{name.replace('_', ' '):<{width}}  {_format_value(name, value)}")


def _format_value(name: str, value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.6g}"
    # A seed has no separators, so that it can be passed to --seed.
    if type(value) is int and name != "seed":
        return f"{value:,}"
    return str(value)
