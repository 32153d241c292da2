"""The command line, in this process or as a user runs it."""

import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from shiwake.cli import app
from tests.data import write_rows

SHIWAKE = str(Path(sys.executable).with_name("shiwake"))


def run(*arguments, width=200):
    """Standard output. A mistake is raised as the UserError that it is."""
    runner = CliRunner(env={"COLUMNS": str(width)})
    result = runner.invoke(app, ["--verbose", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def shell(*arguments, **options):
    return subprocess.run([SHIWAKE, *map(str, arguments)], capture_output=True, text=True, **options)


def write_labelled(path, data):
    return write_rows(path, zip(data.texts, data.labels, strict=True))
