"""A grid's file and data sets, and each cell's plan."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from inspect import unwrap
from pathlib import Path

import pyarrow as pa

from shiwake.lib.catalogue import catalogue
from shiwake.lib.config import Config
from shiwake.lib.errors import UserError
from shiwake.lib.grid.file import Cell, Dataset, Grid
from shiwake.lib.plan import Plan, make_plan
from shiwake.lib.progress import Advance, tell
from shiwake.lib.protocols import Split
from shiwake.lib.rows import Labelled
from shiwake.lib.tables.columns import MissingColumn
from shiwake.lib.tables.options import KEEP, ReadOptions
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.cells import Order, place_order
from shiwake.tasks.datasets import identify
from shiwake.tasks.hub import fetch_encoder
from shiwake.tasks.step import step
from shiwake.tasks.storage import is_s3, read_bytes, store
from shiwake.tasks.training import Source, read_source

_N_NAMED = 3


@dataclass(frozen=True)
class Ready:
    cell: Cell
    config: Config  # with nothing left as "auto"
    order: Order


@step
def read_grid(file: str) -> Grid:
    path = file if is_s3(file) else Path(file).expanduser().as_posix()
    if store(path).stat(path) is None:
        raise UserError(
            f"There is no grid file {file}. Check the path; docs/grids.md shows how to write one."
        )
    return Grid.parse(read_bytes(path), file)


@step
def read_datasets(grid: Grid, cells: Sequence[Cell], file: str) -> dict[str, Source]:
    """By name. The hash covers all that a protocol reads: texts, labels, splits and groups."""
    used, sources = {cell.row.dataset for cell in cells}, {}
    for dataset in grid.datasets:
        if dataset.name in used:
            source = _read(dataset, Path(file).expanduser().parent)
            sha256 = hashlib.sha256(json.dumps(source.rows.to_pydict()).encode()).hexdigest()
            sources[dataset.name] = replace(source, sha256=sha256)
    return sources


@step
def order_cells(cells: Sequence[Cell], data: dict[str, Source], storage: str) -> list[Ready]:
    ready = {
        cell.name: Ready(
            cell, plan.config, place_order(f"{storage}/{i}", plan, cell.resources, test, cell.name)
        )
        for i, (cell, plan, test) in enumerate(plan_cells(cells, data))
    }
    return [ready[cell.name] for cell in cells]


def plan_cells(cells: Sequence[Cell], data: dict[str, Source]) -> Iterator[tuple[Cell, Plan, Labelled]]:
    """Each with its test rows. At the end it refuses together all the cells that cannot run."""
    faults: dict[str, list[str]] = defaultdict(list)
    splits: dict[tuple[str, int], Split] = {}
    for i, cell in enumerate(sorted(cells, key=lambda cell: (cell.row.dataset, cell.config.seed))):
        tell(Advance("Checking cells", i + 1, len(cells)))
        try:
            if (key := (cell.row.dataset, cell.config.seed)) not in splits:
                splits = {key: cell.protocol.split(data[key[0]].rows, key[1])}
            plan = make_plan(splits[key].train, cell.config, fetch_encoder, dev=splits[key].dev)
        except UserError as error:
            faults[str(error)].append(cell.name)
        else:
            yield cell, plan, splits[key].test
    if faults:
        lines = [f"{some_of(names)}: {fault}" for fault, names in faults.items()]
        raise UserError(
            "\n".join(["Nothing has run. Correct these cells, or list them under exclude:", *lines])
        )


def some_of(names: Sequence[str]) -> str:
    return "; ".join(names[:_N_NAMED]) + f" and {len(names) - _N_NAMED} more" * (len(names) > _N_NAMED)


def _read(dataset: Dataset, beside: Path) -> Source:
    """A file beside the grid's comes first, then what `train` would read, then the catalogue."""
    use, columns = dataset.use, dataset.columns
    if (beside / use).is_file() or ((beside / use).is_dir() and use not in catalogue()):
        use = str(beside / use)
    elif use in catalogue() and not Path(use).is_file() and not identify(use):
        return Source(load_public(use), use, catalogue()[use].url, "", None)

    def read(**kept: str | None) -> Source:
        wanted = {name: column for name, column in kept.items() if column}
        options = columns.model_dump(exclude={"split", "group"}) | {"keep": tuple(wanted.values())}
        # No step of its own, or a missing split column would show as a failed task.
        source: Source = unwrap(read_source)(use, ReadOptions.model_validate(options))
        rows = dict(
            zip(("text", "label"), (Labelled.of(source.rows).texts, source.rows["label"]), strict=True)
        )
        rows |= {name: source.rows[KEEP + column] for name, column in wanted.items()}
        return replace(source, rows=pa.table(rows))

    try:
        try:
            return read(split=columns.split or "split", group=columns.group)
        except MissingColumn:
            return read(split=columns.split, group=columns.group)
    except MissingColumn as error:
        remedy = f"In a grid, write the data set as {{use: {dataset.use}, columns: {{text: …, label: …}}}}."
        raise UserError(
            f"{error.message.partition(' Name the right one')[0]} {remedy}", error.quoted
        ) from None
