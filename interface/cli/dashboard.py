"""`rankgrowth dashboard`."""

import contextlib
import sys

import click

from rankgrowth.cli.options import open_option, print_note
lazy from rankgrowth.dashboard.server import serve_dashboard


@click.command("dashboard")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8765,
    show_default=True,
    help="Port on 127.0.0.1; 0 selects any free port.",
)
@open_option
def command(port: int, launch: bool) -> None:
    """Watch the model run, in your browser."""

    def show_url(url: str) -> None:
        click.echo(url)
        print_note("The dashboard is running. Press Ctrl-C to stop it.")
        if sys.stdout.isatty() and launch:
            click.launch(url)

    with contextlib.suppress(KeyboardInterrupt):
        serve_dashboard(port, show_url)
