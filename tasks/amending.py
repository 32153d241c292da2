"""The steps of `add` and `calibrate`. They are small jobs, and start neither Prefect nor Ray."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from shiwake.lib.amending import amend
from shiwake.lib.config import Config
from shiwake.lib.errors import UserError
from shiwake.lib.model import Model
from shiwake.lib.progress import Notice, tell
from shiwake.lib.revising import with_rows
from shiwake.lib.rows import NO_CLASS, PICKED, TRAFFIC, Labelled, Rows
from shiwake.lib.tables.options import ReadOptions
from shiwake.lib.thresholds import rows_needed
from shiwake.tasks.keeping import keep_all, keep_reviewed
from shiwake.tasks.registry import REFERENCE, find_version, open_version
from shiwake.tasks.tracking import recording
from shiwake.tasks.training import Source, log_summary, read_source
from shiwake.tasks.versions import DATASET, Registered, champion_of, register
from shiwake.tasks.work import scratch


@dataclass(frozen=True)
class Base:
    name: str
    model: Model
    dataset: str  # empty for a model that was trained on a file
    champion: str | None


def add(source: str, ref: str, options: ReadOptions) -> tuple[Model, Registered]:
    """The version that was added to, and the new one."""
    base, data = _open(ref), read_source(source, options, for_fitting=True)
    rows = with_rows(base.model, Labelled.of(data.rows), data.roles)
    if rows.labels == base.model.rows.labels:
        raise UserError(f"{ref} already has every row of {source}, with the same label. Give it new ones.")
    return base.model, _register(base, rows, base.model.config, data)


def calibrate(source: str, ref: str, options: ReadOptions) -> tuple[Model, Registered]:
    """Of reviewed rows only the random sample is used: the others were picked for being odd."""
    base, data = _open(ref), read_source(source, options)
    old, config = base.model.rows, base.model.config
    pairs = [(text, label) for text, label in zip(*Labelled.of(data.rows), strict=True) if text]
    if data.dataset == base.dataset or {PICKED, TRAFFIC} & set(data.roles.values()):
        pairs = [(text, label) for text, label in pairs if data.roles.get(text) == TRAFFIC]
    fitted = base.model.fitted_texts()
    pairs = [(text, label) for text, label in pairs if config.cleaning.apply(text) not in fitted]
    rows = (
        with_rows(base.model, Labelled(*zip(*pairs, strict=True)), {text: TRAFFIC for text, _ in pairs})
        if pairs
        else old
    )
    n_known, needed = rows.traffic()[rows.for_calibration()].sum(), max(1, rows_needed(config.false_reject))
    if not pairs or n_known < needed:
        raise UserError(
            f"A false-reject rate of {config.false_reject} takes {needed} randomly drawn texts of the "
            f"model's classes that it was not trained on, and there are {n_known * bool(pairs)}. "
            "Label a larger sample."
        )
    labels = Counter(label for i in rows.unknown_examples() for label in rows.labels[i] if label != NO_CLASS)
    if labels:
        named = ", ".join(f"{label} ({n:,})" for label, n in labels.most_common(20))
        tell(Notice(f"These labels are no class of the model, so their rows count as unknown: {named}."))
    return base.model, _register(base, rows, config.model_copy(update={"on_traffic": True}), data)


def _open(ref: str) -> Base:
    if not (named := REFERENCE.fullmatch(ref)):
        raise UserError(f"This makes a new version, so it needs NAME, NAME@alias or NAME/3, and not {ref}.")
    champion, version = champion_of(named["name"]), find_version(ref)
    return Base(version.name, open_version(version), version.tags.get(DATASET, ""), champion)


def _register(base: Base, rows: Rows, config: Config, data: Source) -> Registered:
    dataset, model = base.dataset or base.name, base.model
    with scratch(shared=False) as work, recording(base.name) as run:
        run.log_params(config.model_dump() | {"dataset": data.name, "base": f"{base.name}/{model.version}"})
        run.log_input(data.name, data.uri, data.sha256, "training")
        amend(model, rows, config, Path(work))
        log_summary(run, Path(work))
        if not base.dataset:
            keep_all(dataset, base.name, model)
            tell(Notice(f"The model's rows are now in the data set {dataset}, for `shiwake retrain`."))
        if data.dataset != dataset:
            keep_reviewed(dataset, base.name, Model(Path(work)), since=model.rows)
        return register(base.name, Path(work), run, base.champion, dataset=dataset)
