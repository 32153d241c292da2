"""The steps of training one cell."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from shiwake.lib import saved
from shiwake.lib.check import check_rows
from shiwake.lib.config import Config
from shiwake.lib.plan import MAX_UNLABELLED, Plan, make_plan
from shiwake.lib.progress import Notice, tell
from shiwake.lib.resources import Resources
from shiwake.lib.rows import HELD_OUT, TRAFFIC, Labelled
from shiwake.lib.sampling import sample_texts
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.cells import MODEL, Order, carry_out, place_order
from shiwake.tasks.datasets import identify, pin, store_roles, stored_roles
from shiwake.tasks.hub import fetch_encoder
from shiwake.tasks.inheritance import earlier_roles, is_on_traffic
from shiwake.tasks.jobs import run_job
from shiwake.tasks.reviewing import roles_in
from shiwake.tasks.sources import read_batches, read_labelled
from shiwake.tasks.step import step
from shiwake.tasks.storage import absolute, printable
from shiwake.tasks.tracking import Run
from shiwake.tasks.work import on_this_machine, scratch


@dataclass(frozen=True)
class Source:
    """Labelled rows, and what a run records of where they came from."""

    rows: pa.Table
    name: str
    uri: str
    sha256: str
    dataset: str | None
    roles: Mapping[str, str] = field(default_factory=dict)  # those that a data set or a review gave its texts


@step
def read_source(source: str, options: ReadOptions, *, for_fitting: bool = False) -> Source:
    if manifest := identify(source):  # by number from here on: an ingest may add a version meanwhile
        pinned = pin(source, manifest)
        rows = read_labelled(pinned, options, for_fitting=for_fitting)
        roles = stored_roles(manifest.name).to_pydict().values()
        return Source(
            rows, pinned, manifest.uri, manifest.sha256, manifest.name, dict(zip(*roles, strict=True))
        )
    rows = read_labelled(source, options)
    sha256 = hashlib.sha256(json.dumps(Labelled.of(rows)).encode()).hexdigest()
    name, uri = printable(Path(source).name or source), printable(absolute(source))
    return Source(rows, name, uri, sha256, None, roles_in(source, options))


@step
def check_data(data: Source, dev: Source | None, config: Config) -> None:
    if len(data.rows):
        for line in check_rows(data.rows, dev.rows if dev else None, cleaning=config.cleaning).warnings():
            tell(Notice(line, quotes_texts=True))


@step
def plan_training(
    name: str, data: Source, dev: Source | None, unlabelled: str | None, options: ReadOptions, config: Config
) -> Plan:
    """A text keeps the role that the data set, or an earlier version of the model, gave it."""
    earlier = earlier_roles(name)
    roles = earlier | dict(data.roles) | {text: role for text, role in earlier.items() if role == TRAFFIC}
    if config.on_traffic is None:
        config = config.model_copy(update={"on_traffic": is_on_traffic(name)})
    texts = []
    if unlabelled:
        texts = sample_texts(read_batches(unlabelled, options, labelled=False), 2 * MAX_UNLABELLED) or [None]
    plan = make_plan(
        Labelled.of(data.rows),
        config,
        fetch_encoder,
        dev=Labelled.of(dev.rows) if dev else None,
        unlabelled=texts,
        stored_roles=roles,
    )
    roles = plan.rows.roles
    were_dealt = any(roles[plan.rows.texts[i]] == HELD_OUT for i in plan.rows.for_calibration())
    if data.dataset and not dev and were_dealt:
        store_roles(data.dataset, pa.table({"text": list(roles), "role": list(roles.values())}))
    return plan


@step
def log_plan(run: Run, plan: Plan, data: Source, dev: Source | None) -> None:
    run.log_params(plan.config.model_dump() | {"dataset": data.name})
    for source, context in (data, "training"), (dev, "validation"):
        if source:
            run.log_input(source.name, source.uri, source.sha256, context)


@contextmanager
def trained(plan: Plan, resources: Resources | None) -> Iterator[Path]:
    """The model's folder, for the length of the block. Given resources, Ray Train makes it."""
    with scratch(shared=resources is not None) as storage:
        order = place_order(storage, plan, resources or Resources())
        (train_on_ray if resources else train_here)(order)
        with on_this_machine(f"{order.made}/{MODEL}") as local:
            yield local


@step
def train_here(order: Order) -> None:
    carry_out(order)


@step
def train_on_ray(order: Order) -> None:
    run_job("shiwake.tasks.ray_train:train_cell", order)


@step
def log_summary(run: Run, folder: Path) -> None:
    summary = saved.read_manifest(folder).summary
    run.log_metrics(summary.model_dump())
    run.log_table("classes", [figures.model_dump() for figures in summary.classes])
