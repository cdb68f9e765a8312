"""The `rankgrowth` command.

Command modules import their libraries lazily, so that `--help` is fast.
"""

import importlib
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
lazy import logging

import click

from rankgrowth import __version__
from rankgrowth.cli.options import print_note

# Each is the function `command` in the module of its name.
_COMMANDS = (
    "demo", "grow", "run", "info", "infer", "predict", "forecast", "compare", "estimate",
    "convert", "reproduce", "sweep", "neo4j", "dashboard",
)  # fmt: skip


class _LazyCommandGroup(click.Group):
    """Imports commands on demand, and reports user errors in one line, without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise click.UsageError(error.format_message()) from error
        except BrokenPipeError:
            raise
        except (ValueError, OSError, MemoryError, ImportError) as error:
            is_multiline = getattr(error, "keeps_lines", False)
            message = str(error) if is_multiline else " ".join(str(error).split())
            raise click.ClickException(message or repr(error)) from error


@click.group(cls=_LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
@click.pass_context
def main(context: click.Context) -> None:
    """Grow networks by rule, infer how yours grew, and estimate ranks from a short crawl."""
    context.with_resource(_configure_process())


@contextmanager
def _configure_process() -> Iterator[None]:
    """Print logs and warnings to stderr, and make SIGTERM exit through cleanup handlers."""
    logger, handler = logging.getLogger("rankgrowth"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_args, **_kwargs: print_note(
                f"Warning: {message}"
            )
            yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
        logger.removeHandler(handler)
