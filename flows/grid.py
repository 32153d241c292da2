"""Many cells, from a grid's file to its table."""

from dataclasses import dataclass

import yaml
from prefect import flow

from shiwake.lib.errors import UserError
from shiwake.lib.grid.file import Cell, Grid
from shiwake.lib.grid.results import Tables
from shiwake.tasks.engine import Engine, trains_on_ray
from shiwake.tasks.grid import run_cells
from shiwake.tasks.grid_data import order_cells, plan_cells, read_datasets, read_grid
from shiwake.tasks.grid_runs import find_finished, log_results, parent_run
from shiwake.tasks.jobs import hooks
from shiwake.tasks.work import scratch


@dataclass(frozen=True)
class Outcome:
    name: str
    run_id: str
    n_cells: int
    n_earlier: int  # finished before this start
    n_finished: int  # in this start
    tables: Tables


class CellsFailed(UserError):
    outcome: Outcome


@flow(**hooks())
def grid(file: str, engine: Engine = "auto", limit: int | None = None) -> Outcome:
    return _run(read_grid(file), file, engine, limit)


@flow(**hooks())
def compare(
    name: str,
    datasets: list[str],
    encoders: list[str] = ["auto"],  # noqa: B006  Prefect's form shows the defaults
    methods: list[str] = ["adacos", "frozen"],  # noqa: B006
    seeds: list[int] = [0],  # noqa: B006
    protocol: str = "default",
) -> Outcome:
    """Train and test every combination, and compare them in MLflow.

    Args:
        name: The MLflow experiment. Cells that have finished under this name are kept.
        datasets: Ingested data sets, s3:// URIs or names in the catalogue.
        encoders: auto, Hugging Face names, bigru, han, tfidf or fasttext.
        methods: adacos, frozen, softmax, same-label, arcface, cosface or supcon.
        seeds: Each combination is trained once for each.
        protocol: How rows are split, and classes hidden.
    """
    axes = {"datasets": datasets, "encoders": encoders, "methods": methods, "seeds": seeds}
    return _run(Grid.parse(yaml.safe_dump({"name": name, "protocol": protocol} | axes)), "", "auto", None)


def _run(wanted: Grid, file: str, engine: Engine, limit: int | None) -> Outcome:
    cells = wanted.cells()
    on_ray = any(trains_on_ray(engine, cell.resources) for cell in cells) or engine == "auto"
    data = read_datasets(wanted, cells, file)
    earlier = find_finished(wanted, cells, data)
    with scratch(shared=on_ray) as storage:
        ready = order_cells([cell for cell in cells if cell.name not in earlier][:limit], data, storage)
        with parent_run(wanted) as parent:
            failures = run_cells(wanted, parent, ready, data, on_ray=on_ray)
            tables = log_results(wanted, parent, cells, data)
            outcome = Outcome(
                wanted.name, parent.id, len(cells), len(earlier), len(ready) - len(failures), tables
            )
            if failures:
                raise _failure(failures, outcome)
    return outcome


def dry_run(file: str) -> list[tuple[Cell, str | None]]:
    """Checks what a start would check, the cluster aside. Each cell comes with its finished run's id."""
    wanted = read_grid(file)
    cells = wanted.cells()
    data = read_datasets(wanted, cells, file)
    earlier = find_finished(wanted, cells, data)
    for _ in plan_cells([cell for cell in cells if cell.name not in earlier], data):
        pass
    return [(cell, earlier[cell.name].run_id if cell.name in earlier else None) for cell in cells]


def _failure(failures: dict[str, str], outcome: Outcome) -> CellsFailed:
    opening = f"{len(failures)} of {outcome.n_cells} cells failed. Starting the grid again tries them again."
    error = CellsFailed("\n".join([opening, *(f"{name}: {reason}" for name, reason in failures.items())]))
    error.outcome = outcome
    return error
