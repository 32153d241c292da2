"""The steps of `add` and `calibrate`. They are small jobs, and start neither Prefect nor Ray."""

from pathlib import Path

import pyarrow as pa

from shiwake.lib.amending import amend, with_rows
from shiwake.lib.config import Config
from shiwake.lib.errors import UserError
from shiwake.lib.model import Model
from shiwake.lib.progress import Notice, tell
from shiwake.lib.rows import PICKED, TRAFFIC, Labelled, Rows
from shiwake.lib.tables.labels import MULTI
from shiwake.lib.tables.options import ReadOptions
from shiwake.lib.thresholds import rows_needed
from shiwake.tasks.datasets import load_manifest, store_roles
from shiwake.tasks.deliveries import Delivery, Piece, open_delivery
from shiwake.tasks.following import follow
from shiwake.tasks.ingestion import commit_version, store_parts
from shiwake.tasks.registry import REFERENCE, find_version, open_version
from shiwake.tasks.tracking import recording
from shiwake.tasks.training import Source, log_summary, read_source
from shiwake.tasks.versions import DATASET, Registered, champion_of, register
from shiwake.tasks.work import scratch


def add(source: str, ref: str, options: ReadOptions) -> tuple[Model, Registered]:
    """The version that was added to, and the new one."""
    base, data = _open(ref), read_source(source, options)
    rows = with_rows(base, Labelled.of(data.rows), data.roles)
    if rows.labels == base.rows.labels:
        raise UserError(f"{ref} already has every row of {source}, with the same label. Give it new ones.")
    return base, _register(ref, base, rows, base.config, source, data, options)


def calibrate(source: str, ref: str, options: ReadOptions) -> tuple[Model, Registered]:
    """Of reviewed rows only the random sample is used: the others were picked for being odd."""
    base, data = _open(ref), read_source(source, options)
    labelled = Labelled.of(data.rows)
    is_reviewed = data.dataset == _dataset_of(ref) or {PICKED, TRAFFIC} & set(data.roles.values())
    pairs = [
        row
        for row in zip(*labelled, strict=True)
        if not is_reviewed or data.roles.get(row[0] or "") == TRAFFIC
    ]
    if not pairs:
        raise UserError(
            f"{source} has no answered row of a review's random sample. Answer some, or give a sample."
        )
    sample = Labelled(*zip(*pairs, strict=True))
    rows = with_rows(base, sample, {text: TRAFFIC for text in sample.texts if text})
    n_known, needed = int(rows.traffic()[rows.for_calibration()].sum()), rows_needed(base.config.false_reject)
    if n_known < max(1, needed):
        raise UserError(
            f"A false-reject rate of {base.config.false_reject} takes {max(1, needed)} real texts of the "
            f"model's classes that it was not trained on, and there are {n_known}. Label a larger sample."
        )
    config = base.config.model_copy(update={"on_traffic": True})
    return base, _register(ref, base, rows, config, source, data, options)


def _open(ref: str) -> Model:
    if not REFERENCE.fullmatch(ref):
        raise UserError(f"This makes a new version, so it needs NAME, NAME@alias or NAME/3, and not {ref}.")
    return open_version(find_version(ref))


def _dataset_of(ref: str) -> str:
    version = find_version(ref)
    return str(version.tags.get(DATASET) or version.name)


def _register(
    ref: str, base: Model, rows: Rows, config: Config, source: str, data: Source, options: ReadOptions
) -> Registered:
    name, dataset = find_version(ref).name, _dataset_of(ref)
    rival = champion_of(name)
    with scratch(shared=False) as work, recording(name) as run:
        run.log_params(config.model_dump() | {"dataset": data.name, "base": f"{name}/{base.version}"})
        run.log_input(data.name, data.uri, data.sha256, "training")
        amend(base, rows, config, Path(work))
        log_summary(run, Path(work))
        if load_manifest(dataset) is None:
            _deliver(dataset, _own_rows(base, f"{name}/{base.version}"))
            tell(
                Notice(
                    f"Made the data set {dataset} of the model's rows. Retrain on it to keep the new ones."
                )
            )
        if data.dataset != dataset:
            _deliver(dataset, open_delivery(source, options, load_manifest(dataset)))
            follow(dataset, source, options)
        store_roles(dataset, pa.table({"text": list(rows.roles), "role": list(rows.roles.values())}))
        return register(name, Path(work), run, rival, dataset=dataset)


def _deliver(dataset: str, delivery: Delivery) -> None:
    commit_version(dataset, delivery, store_parts(dataset, delivery, load_manifest(dataset)), replace=False)


def _own_rows(model: Model, ref: str) -> Delivery:
    texts, labels, n = model.rows.texts, model.rows.labels, len(model.rows.texts)
    columns = {
        "text": pa.array(texts, pa.string()),
        "id": pa.nulls(n, pa.string()),
        "label": pa.array(labels, MULTI) if model.multi_label else [label for (label,) in labels],
        "invalid": pa.repeat(False, n),
        "line": list(range(1, n + 1)),
    }
    return Delivery(ref, [Piece(ref, None, lambda: [pa.table(columns)])])
