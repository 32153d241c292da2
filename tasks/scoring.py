"""Classifies a dump: splits it, scores the parts here or on Ray, and publishes them in order."""

import hashlib
import math
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from shiwake.lib.errors import UserError
from shiwake.lib.model import Model
from shiwake.lib.progress import Advance, Notice, tell, unheard
from shiwake.lib.sorter import Sorter
from shiwake.lib.tables.options import ReadOptions
from shiwake.lib.tally import Tally
from shiwake.tasks.datasets import identify, pin
from shiwake.tasks.engine import FEW_ROWS, Engine, scores_on_ray
from shiwake.tasks.home import home
from shiwake.tasks.outputs import check_output, check_size, open_output
from shiwake.tasks.parts import Parts, split
from shiwake.tasks.sources import count_rows, find_files, read_batches, read_one
from shiwake.tasks.step import flow_run_id, step
from shiwake.tasks.storage import File, absolute, key_of, make_private, printable, sha256_of, store
from shiwake.tasks.work import remove, work_root, writing


@dataclass(frozen=True)
class Dump:
    """The files or the data set's version, as they were when the job started."""

    source: str
    options: ReadOptions
    files: list[File]
    sha256: str
    n_expected: int | None

    def batches(self) -> Iterator[pa.Table]:
        if not self.files:
            yield from read_batches(self.source, self.options, labelled=False)
        for file in self.files:
            yield from read_one(file, self.options, labelled=False)
            if store(file.uri).stat(file.uri) != file:
                raise UserError(f"{file.uri} changed while it was read. Classify it when it is complete.")


def classify_dump(
    source: str,
    model: Model,
    out: str,
    options: ReadOptions,
    false_reject: float | None = None,
    threshold: str | None = None,
    engine: Engine = "auto",
    model_name: str = "",
    precision: float | None = None,
) -> Tally:
    started = time.perf_counter()
    check_output(out)
    dump = open_dump(source, options)
    if any(f"{absolute(file.uri)}/".startswith(f"{absolute(out)}/") for file in dump.files):
        raise UserError(f"{out} is part of the input {source}. Give --out a place outside it.")
    sorter = Sorter(model, false_reject, threshold, lambda: _quietly(dump), precision)
    about = {
        "input": printable(dump.source),
        "input_sha256": dump.sha256,
        "model": printable(model_name or str(model.folder)),
        "model_version": model.version,
        "model_sha256": model.sha256,
        "false_reject": sorter.false_reject,
        "threshold": threshold,
        "precision": precision,
    }
    key = key_of(about | {"model": None}, options.model_dump(), threshold and sorter.threshold, sorter.mix)
    is_local = not scores_on_ray(engine, dump.n_expected or math.inf)
    with ExitStack() as stack:
        folder = stack.enter_context(_job_folder(out, key, shared=not is_local))
        parts = split_dump(dump, folder, out)
        if flow_run_id() or parts.n_rows > FEW_ROWS:
            from shiwake.tasks.scoring_runs import log_tally, scoring_run

            run = stack.enter_context(scoring_run(about | {"out": printable(out)}))
        else:
            run = None
        n_scored = score_dump(parts, sorter, on_ray=not is_local and scores_on_ray(engine, parts.n_rows))
        tally = publish(parts, sorter, out, options, about | {"run_id": run and run.id})
        if run:
            log_tally(run, about, tally, n_scored, time.perf_counter() - started)
    return tally


@step
def open_dump(source: str, options: ReadOptions) -> Dump:
    if manifest := identify(source):
        pinned = pin(source, manifest)
        return Dump(pinned, options, [], manifest.sha256, count_rows(pinned, options))
    files, hashes = find_files(source), []
    for i, file in enumerate(files):
        tell(Advance("Hashing the input", i, len(files)))
        hashes.append(sha256_of(file.uri))
    tell(Advance("Hashing the input", len(files), len(files)))
    sha256 = hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
    return Dump(absolute(source), options, files, sha256, count_rows(source, options))


@step
def split_dump(dump: Dump, folder: str, out: str) -> Parts:
    def batches() -> Iterator[pa.Table]:
        n_rows = 0
        for batch in dump.batches():
            check_size(out, n_rows := n_rows + len(batch))
            yield batch

    try:
        return split(batches(), folder, dump.n_expected)
    except UserError, OSError:
        remove(folder.rpartition("/")[0])  # nothing in it is worth keeping yet
        raise


@step
def score_dump(parts: Parts, sorter: Sorter, *, on_ray: bool) -> int:
    """The number of rows that no earlier attempt had scored."""
    numbers = parts.unfinished()
    n_left = sum(map(parts.size, numbers))
    if n_done := parts.n_rows - n_left:
        tell(Notice(f"Keeping the {n_done:,} rows that an earlier attempt finished."))
    tell(Advance("Classifying", n_done, parts.n_rows))
    if on_ray and numbers:
        from shiwake.tasks.jobs import run_job
        from shiwake.tasks.ray_scoring import Job

        model, fixed = sorter.model, sorter.threshold if sorter.false_reject is None else None
        folder = _for_the_nodes(model, parts.folder)
        job = Job(parts, folder, model.version, sorter.false_reject, fixed, sorter.precision, sorter.mix)
        run_job("shiwake.tasks.ray_scoring:score_parts", job, numbers, n_done)
        return n_left
    for number in numbers:
        parts.score(number, sorter)
        tell(Advance("Classifying", n_done := n_done + parts.size(number), parts.n_rows))
    return n_left


@step
def publish(parts: Parts, sorter: Sorter, out: str, options: ReadOptions, about: dict[str, Any]) -> Tally:
    tally, thresholds = Tally(sorter.threshold, len(sorter.model.held_out)), {}
    with open_output(out, sorter.schema(dict.fromkeys(options.keep))) as output:
        for results in parts.results():
            output.write(results)
            tally.add(results)
            novelty = float(results.schema.metadata[b"threshold"])
            thresholds[results.schema.metadata[b"path"].decode()] = (
                novelty if math.isfinite(novelty) else None
            )
            tell(Advance("Writing", tally.n_rows, parts.n_rows))
        output.manifest.update(tally.summary() | about | {"unknown_above": thresholds})
    return tally


@contextmanager
def _job_folder(out: str, key: str, *, shared: bool) -> Iterator[str]:
    """Kept if the block fails, until the same job goes on with it or another is given the same output."""
    name = key_of(absolute(out))
    root = f"{work_root(shared=shared)}/classify-{name}"
    try:
        lock = FileLock(home("locks") / name, blocking=False).acquire()
    except Timeout:
        raise UserError(f"Another job is writing {out}. Wait for it, or give another --out.") from None
    with lock:
        if store(root).stat(f"{root}/{key}/starts.json") is None:
            remove(root)
        try:
            make_private(root)
            yield f"{root}/{key}"
        except OSError as error:
            raise UserError(
                f"{error}. Put that right and run the command again: it keeps its finished parts."
            ) from None
        remove(root)


def _for_the_nodes(model: Model, folder: str) -> str:
    if not os.environ.get("RAY_ADDRESS"):
        return str(model.folder)
    with writing(f"{folder}/model") as staged:
        shutil.copytree(model.folder, staged, dirs_exist_ok=True)
    return f"{folder}/model"


def _quietly(dump: Dump) -> Iterator[pa.Table]:
    """Splitting will give the same notices."""
    with unheard():
        yield from dump.batches()
