"""The command line. A command parses, calls one flow or step and prints; it imports what it runs."""

import logging
import os
import sys
import warnings
from typing import Annotated

import typer

from shiwake.cli import amending, data, demo, explain, grid, models, operating, review, scoring, training
from shiwake.cli.terminal import errors
from shiwake.lib.errors import UserError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, add_completion=False)
app.command()(demo.demo)
app.command()(training.train)
app.command()(scoring.classify)
app.command()(scoring.evaluate)
app.command()(amending.add)
app.command()(amending.calibrate)
app.command()(explain.explain)
app.command()(review.review)
app.command()(review.discover)
app.command()(review.report)
app.command()(grid.grid)
app.add_typer(models.app, name="models")
app.command()(models.ui)
app.command()(operating.retrain)
app.command()(operating.up)
app.command()(operating.down)
app.command()(operating.deploy)
app.command()(data.check)
app.command()(data.ingest)
app.command()(data.catalogue)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"shiwake {version('shiwake')}")
        raise typer.Exit


@app.callback()
def options(
    verbose: Annotated[bool, typer.Option("--verbose", help="Show the libraries' own log lines.")] = False,
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Sort texts into your classes, and say unknown at an error rate that you set."""
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
    if verbose:
        logging.basicConfig()
        logging.getLogger("shiwake").setLevel(logging.INFO)
    else:
        logging.disable(logging.CRITICAL)
        warnings.simplefilter("ignore")
        os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")


def run(arguments: list[str]) -> None:
    try:
        app(sorted(arguments, key=lambda each: each != "--verbose"), "shiwake")  # which may stand anywhere
    except (UserError, OSError) as error:
        errors.print(f"Error: {getattr(error, 'message', error)}", style="red", soft_wrap=True)
        sys.exit(1)
