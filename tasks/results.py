"""What `classify` wrote, opened again: its rows, its manifest and the model that decided."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from shiwake.lib.errors import UserError
from shiwake.lib.model import Model
from shiwake.lib.progress import Advance, Notice, tell
from shiwake.lib.results import options_for, parse_results
from shiwake.lib.tables.columns import MissingColumn
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.outputs import MANIFEST
from shiwake.tasks.registry import REFERENCE, open_model
from shiwake.tasks.reviewing import answers_of
from shiwake.tasks.sources import find_files, read_one
from shiwake.tasks.storage import File, absolute, is_s3, read_bytes, staging, store


@dataclass(frozen=True)
class Results:
    source: str
    files: list[File]
    about: dict[str, Any]  # the manifest; empty if there is none
    model: Model

    def batches(self) -> Iterator[pa.Table]:
        n_rows, multi_label = 0, self.model.multi_label
        try:
            for file in self.files:
                for batch in read_one(file, options_for(multi_label), labelled=False):
                    yield parse_results(batch, multi_label)
                    tell(
                        Advance(
                            "Reading the results", n_rows := n_rows + len(batch), self.about.get("n_rows")
                        )
                    )
        except MissingColumn as error:
            cause = str(error).partition("; its columns")[0]
            raise UserError(f"{cause}. Give what `shiwake classify` wrote with this model.") from None


def open_results(source: str, model: str | None) -> Results:
    files, uri = find_files(source), absolute(source)
    parent, _, name = uri.rpartition("/")
    place = f"{parent}/_{name}.manifest.json" if store(uri).stat(uri) else f"{uri}/{MANIFEST}"
    try:
        about = dict(json.loads(read_bytes(place))) if store(place).stat(place) else {}
    except ValueError, TypeError:
        raise UserError(f"{place} is damaged. Delete it and name the model with --model.") from None
    return Results(source, files, about, open_model(model) if model else _model_of(source, about))


def _model_of(source: str, about: dict[str, Any]) -> Model:
    """The version that decided, wherever its alias points by now."""
    if not (ref := about.get("model")):
        raise UserError(
            f"{source} has no manifest beside it to name its model. "
            "Give what `shiwake classify` wrote, or name the model with --model."
        )
    named, version = REFERENCE.fullmatch(ref), about.get("model_version")
    for candidate in [f"{named['name']}/{version}", ref] if named and version else [ref]:
        with suppress(UserError):
            if (model := open_model(candidate)).sha256 == about.get("model_sha256"):
                return model
    raise UserError(
        f"The model that sorted {source}, {ref}{f' in version {version}' * bool(version)}, "
        "is gone or has changed. Name one with --model."
    )


@contextmanager
def writing_file(out: str, ending: str, results: Results) -> Iterator[Path]:
    """A local path to fill, which then becomes out. A bad place is refused before the block runs."""
    uri = absolute(out)
    if not out.lower().endswith(ending) or ("://" in out and not is_s3(out)) or Path(uri).is_dir():
        raise UserError(f"Cannot write {out}. Give --out a local or s3:// file whose name ends in {ending}.")
    if uri in (absolute(file.uri) for file in results.files):
        raise UserError(f"{out} holds the results themselves. Give --out another name.")
    parent, _, name = uri.rpartition("/")
    with staging(parent or "/") as folder:
        yield folder / "output"
        if (earlier := store(uri).stat(uri)) and _has_answers(earlier):
            (folder / "earlier").write_bytes(read_bytes(uri))
            (folder / "earlier").chmod(0o600)  # the workbook may have been private
            store(uri).put(folder / "earlier", kept := f"{parent}/_earlier.{name}")
            tell(Notice(f"{out} had answers in it. In case they were not ingested, they are now in {kept}."))
        store(uri).put(folder / "output", uri)


def _has_answers(file: File) -> bool:
    try:
        answers = answers_of(file, ReadOptions())
    except UserError:
        return True
    return bool(answers and answers.rows)
