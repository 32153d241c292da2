"""The format of a model's folder. model.json is written last and lists every other file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from safetensors.numpy import save_file

from shiwake.lib.calibration import Calibration
from shiwake.lib.config import Config
from shiwake.lib.encoders.graph import FLOAT32
from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.errors import UserError
from shiwake.lib.metrics import ClassFigures
from shiwake.lib.routing import Routing
from shiwake.lib.rows import Rows
from shiwake.lib.rule import Rule
from shiwake.lib.settings import Settings

FORMAT = 2
MANIFEST, ENCODER, INDEX, ROWS = "model.json", "encoder", "index.safetensors", "rows.parquet"
HELD_OUT = "held_out.safetensors"  # those rows' vectors on each scoring path, if the encoder has a graph
SHORTCUT = "shortcut.safetensors"
VERSION = "version.txt"  # added when the model is registered


class Summary(Settings):
    """How training went, on held-out or cross-fitted rows. None where it cannot be measured."""

    n_fit: int
    n_held_out: int
    n_cross_fitted: int
    n_traffic: int  # rows of real traffic, where those alone set the threshold
    n_unknown_examples: int
    n_skipped: int
    accuracy: float | None
    rejected_share: float | None
    routing: Routing
    int8_disagreement: float | None
    class_sizes: dict[str, int]
    classes: list[ClassFigures]


class Manifest(Settings):
    format: int
    config: Config
    classes: list[str]
    multi_label: bool
    paths: dict[str, Calibration]  # by scoring path: float32, and int8 where it passed its check
    summary: Summary
    file_sizes: dict[str, int]

    @property
    def has_shortcut(self) -> bool:
        return SHORTCUT in self.file_sizes


def save_model(
    folder: Path,
    rule: Rule,
    rows: Rows,
    vectors: Mapping[str, Vectors],
    *,
    config: Config,
    paths: Mapping[str, Calibration],
    summary: Summary,
) -> None:
    """All but the encoder, which is there already. vectors are those of rows.for_judging(), by path."""
    if any(map(len, vectors.values())) and (folder / ENCODER / FLOAT32).exists():
        save_file({"rows": rows.for_judging(), **vectors}, folder / HELD_OUT)
    rule.save(folder / INDEX)
    rows.save(folder / ROWS)
    content = {"config": config, "paths": paths, "summary": summary}
    seal(folder, classes=rows.classes, multi_label=rule.targets.multi_label, **content)


def seal(folder: Path, **content: Any) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / MANIFEST)
    sizes = {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}
    manifest = Manifest.model_validate(content | {"format": FORMAT, "file_sizes": sizes})
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    """Refuses a folder that is incomplete, damaged or from a later release."""

    def incomplete(name: str) -> UserError:
        return UserError(
            f"The model in {folder} is incomplete: {name} is missing or damaged. "
            "Export it again with `shiwake models export`, or train again."
        )

    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if content["format"] <= FORMAT:
            manifest = Manifest.model_validate(content)
    except (OSError, ValueError, KeyError, TypeError, ValidationError):
        raise incomplete(MANIFEST) from None
    if content["format"] > FORMAT:
        raise UserError(
            f"The model in {folder} has format {content['format']}, and this release reads up to {FORMAT}. "
            "Upgrade shiwake."
        )
    for name, size in manifest.file_sizes.items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            raise incomplete(name)
    return manifest
