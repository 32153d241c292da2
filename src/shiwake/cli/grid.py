"""`shiwake grid`."""

from typing import TYPE_CHECKING, Annotated

import typer

from shiwake.cli.terminal import say, show_table, showing_progress
from shiwake.cli.training import Engine

if TYPE_CHECKING:
    from shiwake.flows.grid import Outcome


def grid(
    file: Annotated[str, typer.Argument(help="A YAML file of data sets, encoders, methods and seeds.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and list the cells; run none.")] = False,
    limit: Annotated[int | None, typer.Option(min=0, help="Run at most this many cells now.")] = None,
    engine: Annotated[Engine, typer.Option(help="local: one cell after another, without Ray.")] = Engine.auto,
) -> None:
    """Train and test every combination, and compare them. Cells that have finished before are kept."""
    from shiwake.flows import grid as flows
    from shiwake.flows.run import run_flow

    if dry_run:
        with showing_progress():
            cells = flows.dry_run(file)
        rows = [(*cell.row, cell.config.seed, run_id) for cell, run_id in cells]
        show_table(("Data set", "Encoder", "Method", "Seed", "Finished run"), rows, whole="Finished run")
        say(f"{len(cells):,} cells, {sum(run_id is None for _, run_id in cells):,} to run.")
        return
    try:
        with showing_progress():
            outcome = run_flow(flows.grid, file, engine.value, limit, orchestrate=engine != Engine.local)
    except flows.CellsFailed as error:
        show_outcome(error.outcome)
        raise
    show_outcome(outcome)


def show_outcome(outcome: Outcome) -> None:
    from shiwake.lib.grid.results import header

    for metric, lines in outcome.tables.items():
        show_table(header(metric), [line.printed() for line in lines])
    n_finished = outcome.n_earlier + outcome.n_finished
    say(f"{n_finished:,} of {outcome.n_cells:,} cells are finished, {outcome.n_earlier:,} of them earlier.")
    say(f"`shiwake ui` shows them in the experiment {outcome.name}.")
    say("To use a cell's model: shiwake models promote RUN_ID --name MODEL")
