"""A grid in MLflow: an experiment, a parent run, and a run for each cell. Only the flow's process writes."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import yaml
from mlflow import MlflowException
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NOTE

from shiwake.lib.cleaning import Cleaning
from shiwake.lib.grid.file import Cell, Grid
from shiwake.lib.grid.pictures import cell_pictures, information_picture
from shiwake.lib.grid.results import Figures, Tables, as_markdown, lines_of, tabulate
from shiwake.lib.information import measure_information
from shiwake.lib.language import detect_language
from shiwake.lib.methods import find_method
from shiwake.lib.model import Model
from shiwake.lib.progress import Advance, Epoch, Event, Milestone, Notice, tell
from shiwake.lib.rows import Labelled
from shiwake.tasks.cells import MODEL, TESTED, Order, attempt
from shiwake.tasks.grid_data import Ready
from shiwake.tasks.pyfunc import log_model
from shiwake.tasks.step import step
from shiwake.tasks.tracking import Run, client, every, experiment_id, experiment_name, start_run
from shiwake.tasks.training import Source, log_summary
from shiwake.tasks.work import on_this_machine, remove

_KEY, _ROLE, _TEST = "shiwake.cell_key", "shiwake.role", "test_"
_TAG_CHARACTERS = 5000  # what every MLflow store keeps


class Finished(NamedTuple):
    run_id: str
    figures: Figures


@step
def find_finished(grid: Grid, cells: Sequence[Cell], data: Mapping[str, Source]) -> dict[str, Finished]:
    """By cell name: the latest finished run with the cell's settings and data."""
    runs = {run.data.tags.get(_KEY): run for run in _runs(grid, "attributes.status = 'FINISHED'")}
    return {
        cell.name: Finished(
            run.info.run_id,
            {name.removeprefix(_TEST): x for name, x in run.data.metrics.items() if name.startswith(_TEST)},
        )
        for cell in cells
        if (run := runs.get(cell.key(data[cell.row.dataset].sha256)))
    }


@contextmanager
def parent_run(grid: Grid) -> Iterator[Run]:
    """One for every start of the grid, so that all its cells stay together. It ends as the block does."""
    if earlier := _runs(grid, f"tags.`{_ROLE}` = 'grid'"):
        parent = Run(earlier[-1].info.run_id, experiment_id(grid.name))
        client().update_run(parent.id, "RUNNING")
    else:
        parent = start_run(grid.name, grid.name, {_ROLE: "grid"})

    def end_unfinished() -> None:
        for run in _runs(grid, f"attributes.status = 'RUNNING' and tags.`{_ROLE}` = 'cell'"):
            client().set_terminated(run.info.run_id, "KILLED")

    end_unfinished()  # left by a start that was killed outright
    content = grid.model_dump(mode="json", exclude_defaults=True)
    client().log_text(parent.id, yaml.safe_dump(content, allow_unicode=True, sort_keys=False), "grid.yaml")
    try:
        yield parent
    except BaseException as error:
        with suppress(MlflowException):
            end_unfinished()
            client().set_terminated(parent.id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    client().set_terminated(parent.id)


class Recorder:
    """Hears the cells and writes their runs. A run is finished only when all of it is there."""

    def __init__(self, grid: Grid, parent: Run, cells: Sequence[Ready], data: Mapping[str, Source]) -> None:
        self.grid, self.parent, self.data = grid, parent, data
        self.cells = {ready.cell.name: ready for ready in cells}
        self.runs: dict[str, Run] = {}
        self.failures: dict[str, str] = {}
        self.n_ended = 0

    def hear(self, event: Event) -> None:
        if isinstance(event, Epoch):
            self._run(event.cell).hear(event)
        elif isinstance(event, Milestone):
            run, order = self._run(event.cell), self.cells[event.cell].order
            if event.state == "finished":
                event = attempt(order, lambda _: record_cell(run, order))
            if event.state == "finished":
                tell(Notice(f"{event.cell} finished as run {run.id}."))
            elif event.state == "failed":
                self.failures[event.cell] = event.reason.strip().splitlines()[-1]
                client().set_tag(run.id, "error", event.reason[-_TAG_CHARACTERS:])
                run.end("FAILED")
                tell(Notice(f"{event.cell} failed: {self.failures[event.cell]}"))
            if event.state != "started":
                self.n_ended += 1
                remove(order.folder)
            tell(Advance("Cells", self.n_ended, len(self.cells)))

    def _run(self, name: str) -> Run:
        if name not in self.runs:
            cell, config = self.cells[name].cell, self.cells[name].config
            source = self.data[cell.row.dataset]
            tags = {MLFLOW_PARENT_RUN_ID: self.parent.id, _ROLE: "cell", _KEY: cell.key(source.sha256)}
            run = self.runs[name] = start_run(self.grid.name, name, tags)
            protocol = cell.protocol.model_dump(exclude={"settings"})
            about = {"dataset": cell.row.dataset, "dataset_sha256": source.sha256, "protocol": protocol}
            run.log_params(config.model_dump() | about)
            run.log_input(source.name, source.uri, source.sha256, "training")
        return self.runs[name]


@step
def record_cell(run: Run, order: Order) -> None:
    with on_this_machine(order.made) as made:
        tested, seconds = pickle.loads((made / TESTED).read_bytes())
        log_summary(run, made / MODEL)
        log_model(run, Model(made / MODEL))
    figures = tested.evaluation.model_dump()
    run.log_metrics({_TEST + name: value for name, value in figures.items()} | {"train_seconds": seconds})
    run.log_table("test_classes", figures["classes"])
    _log_files(run, cell_pictures(tested))
    run.end()


@step
def log_results(grid: Grid, parent: Run, cells: Sequence[Cell], data: Mapping[str, Source]) -> Tables:
    """Of every finished cell, whichever start of the grid ran it."""
    runs = find_finished(grid, cells, data)
    finished = [(cell, runs[cell.name].figures) for cell in cells if cell.name in runs]
    tables = tabulate(grid, finished)
    page = as_markdown(tables)
    note = (
        page if len(page) <= _TAG_CHARACTERS else f"{page[:4900].rpartition(chr(10))[0]}\n\nSee results.md."
    )
    client().set_tag(parent.id, MLFLOW_RUN_NOTE, note)
    parent.log_metrics({"n_cells": len(cells), "n_finished": len(finished)})
    files = {"results.md": page.encode()}
    lines = [{"metric": m} | x.row._asdict() | asdict(x) for m, table in tables.items() for x in table]
    summary: dict[str, Any] = {"lines": [{k: v for k, v in line.items() if k != "row"} for line in lines]}

    paper_a = {c.row for c in cells if c.config.method != "auto" and find_method(c.config.method).same_label}
    gains = [
        x for x in lines_of(grid, finished, "known_accuracy") if x.row in paper_a and x.difference is not None
    ]
    if gains:
        information = {name: _information(data[name]) for name in dict.fromkeys(x.row.dataset for x in gains)}
        summary["information"] = information
        files["information.png"] = information_picture(gains, information)
    client().log_dict(parent.id, summary, "results.json")
    _log_files(parent, files)
    return tables


def _information(source: Source) -> float:
    _, texts, labels = Labelled.of(source.rows).usable(Cleaning())
    return max(measure_information(texts, labels, detect_language(texts)).expected, 1e-9)  # for a log axis


def _log_files(run: Run, files: Mapping[str, bytes]) -> None:
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        client().log_artifacts(run.id, folder)


def _runs(grid: Grid, condition: str) -> list[Any]:
    """Oldest first."""
    if (experiment := client().get_experiment_by_name(experiment_name(grid.name))) is None:
        return []
    return every(
        client().search_runs, [experiment.experiment_id], condition, order_by=["attributes.start_time"]
    )
