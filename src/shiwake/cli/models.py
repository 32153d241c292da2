"""`shiwake models` and `ui`."""

from pathlib import Path
from typing import Annotated

import typer

from shiwake.cli.terminal import say, show_table, showing_progress

Port = Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")]
app = typer.Typer(no_args_is_help=True, help="List, promote, roll back, export and delete registered models.")


@app.command("list")
def list_(name: Annotated[str | None, typer.Argument(help="Only this model.")] = None) -> None:
    """Show every version, with its aliases and held-out accuracy."""
    from shiwake.tasks.versions import list_versions

    rows = [
        (
            version.ref,
            ", ".join(version.aliases) or "(refused)" * version.tags.get("gate", "").startswith("refused"),
            f"{version.created:%Y-%m-%d %H:%M}",
            version.tags.get("encoder", "").rpartition("/")[2],
            *map(version.tags.get, ("method", "classes", "accuracy")),
        )
        for version in list_versions(name)
    ]
    if rows:
        show_table(("Version", "Aliases", "Made", "Encoder", "Method", "Classes", "Accuracy"), rows)
    else:
        say("There are no models yet. `shiwake train DATA --name NAME` makes one.")


@app.command()
def promote(
    ref: Annotated[str, typer.Argument(help="NAME/3, NAME@alias, or the id of a grid cell's run.")],
    name: Annotated[
        str | None,
        typer.Option(help="For a run: the model to make it a version of.", show_default="the grid's name"),
    ] = None,
) -> None:
    """Make a version or a cell's run the champion, whatever the gate says."""
    from shiwake.tasks import versions

    with showing_progress():
        promoted = versions.promote(ref, name)
    say(f"{promoted} is the champion.")


@app.command()
def rollback(name: Annotated[str, typer.Argument(help="The model.")]) -> None:
    """Restore the previous champion."""
    from shiwake.tasks.versions import roll_back

    say(f"{roll_back(name)} is the champion again.")


@app.command()
def delete(refs: Annotated[list[str], typer.Argument(help="One or more, as NAME/3.")]) -> None:
    """Delete versions that have no alias, with their files. Their runs stay."""
    from shiwake.tasks import versions

    say(f"Deleted {', '.join(versions.delete(refs))}.")


@app.command()
def export(
    ref: Annotated[str, typer.Argument(help="NAME, NAME@alias or NAME/3.")],
    out: Annotated[Path, typer.Option(help="A new folder.")],
) -> None:
    """Copy a version to a folder, which --model takes on any machine."""
    from shiwake.tasks.registry import export_model

    with showing_progress():
        export_model(ref, out)
    say(f"Wrote {out}. It holds the model's labelled texts: share it as you would share them.")


def ui(port: Port = 5000) -> None:
    """Serve the MLflow UI for the state folder, until Ctrl-C."""
    from shiwake.tasks.servers import mlflow_server
    from shiwake.tasks.services import running
    from shiwake.tasks.tracking import is_served, tracking_uri

    if is_served() or "mlflow" in running():
        say(f"The MLflow UI is at {tracking_uri() if is_served() else running()['mlflow'].address}")
        return
    with mlflow_server(port) as server:
        say(f"The MLflow UI is at http://127.0.0.1:{port} (choose Model training; Ctrl-C stops it).")
        try:
            raise typer.Exit(server.wait())
        except KeyboardInterrupt:
            return
