"""A delivery into a new version of a data set: store its parts, then commit a manifest that lists them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from shiwake.lib.errors import UserError
from shiwake.lib.progress import Advance, Notice, tell
from shiwake.lib.tables.correcting import ROLE, find_corrected
from shiwake.lib.tables.labels import check_classes, count_values, each_label, is_multi, with_label_lists
from shiwake.lib.tables.options import SPLIT
from shiwake.lib.tables.replacing import find_replaced
from shiwake.lib.tables.writing import write_parquet
from shiwake.tasks.datasets import (
    Manifest,
    Part,
    Seen,
    folder_of,
    load_manifest,
    part_uri,
    read_part,
    store_roles,
)
from shiwake.tasks.deliveries import Delivery
from shiwake.tasks.step import step
from shiwake.tasks.storage import make_private, sha256_of, staging, store


@dataclass(frozen=True)
class Ingested:
    manifest: Manifest
    is_new: bool
    n_added: int = 0
    n_removed: int = 0
    """Rows that newer ones replaced."""
    n_lingering: int = 0
    """Rows that a changed file no longer has, and the data set still does."""


class _LabelsBecameLists(Exception):
    pass


@step
def store_parts(name: str, delivery: Delivery, stored: Manifest | None) -> list[tuple[Part, Seen]]:
    """A part for each piece that has rows and may have changed since stored. No version lists it yet."""
    n_read = 0

    def counted(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        nonlocal n_read
        for batch in batches:
            n_read += len(batch)
            tell(Advance("Reading rows", n_read))
            yield batch

    parts = []
    make_private(folder_of(name).rpartition("/")[0])
    with staging(folder_of(name)) as folder:
        for piece in delivery.pieces:
            before = stored.seen.get(piece.file) if stored else None
            if before and before.stamp == piece.stamp:
                continue
            # A file stays in the source that first brought it, however it is named later.
            source = before.source if before else delivery.source
            try:
                part = _store_part(name, source, piece.file, counted(piece.read()), folder)
            except _LabelsBecameLists:
                part = _store_part(name, source, piece.file, map(with_label_lists, piece.read()), folder)
            if part:
                parts.append((part, Seen(source=source, stamp=piece.stamp or "", sha256=part.sha256)))
    return parts


@step
def commit_version(
    name: str, delivery: Delivery, parts: list[tuple[Part, Seen]], *, replace: bool
) -> Ingested:
    """Whoever creates the next manifest first wins; the other merges again on top of it."""
    for part, _ in parts:  # first, so that no version has an answer without its role
        if ROLE in part.columns:
            roles = pa.concat_tables(read_part(part_uri(name, part), ["text", ROLE]))
            store_roles(name, roles.rename_columns(["text", "role"]))
    while True:
        result = _merge(name, load_manifest(name), delivery, parts, replace)
        uri = result.manifest.uri
        if not result.is_new or store(uri).create(uri, result.manifest.model_dump_json(indent=1).encode()):
            return result


def _merge(
    name: str, stored: Manifest | None, delivery: Delivery, arrived: list[tuple[Part, Seen]], replace: bool
) -> Ingested:
    base = stored or Manifest(name=name, version=0, created=datetime.now(UTC), parts=[], seen={})
    old, seen, hashes, cursors = base.parts, base.seen, set(base.hashes), base.cursors
    if replace:
        files = {piece.file for piece in delivery.pieces}
        gone = {file for file, was in seen.items() if was.source == delivery.source or file in files}
        old = [part for part in old if part.file not in gone]
        seen = {file: was for file, was in seen.items() if file not in gone}
        hashes = {was.sha256 for was in seen.values()}
        cursors = {key: days for key, days in cursors.items() if key.partition(":")[0] != delivery.source}
    arrived = _unseen(arrived, seen, hashes)
    new = list(filter(None, (_not_overruled(name, part, seen.get(part.file), old) for part, _ in arrived)))

    both = old + sorted(new, key=lambda part: ROLE in part.columns)  # answers correct what comes with them
    masks = find_replaced(
        both, len(old), lambda i: read_part(part_uri(name, both[i]), ["id", "text", "invalid"])
    )
    losing = {both[i].source for i in masks if i < len(old) and both[i].n_labelled}
    if bare := [part.file for part in new if "label" not in part.columns and part.source in losing]:
        raise UserError(
            f"{bare[0]} has no column 'label', and would replace rows that have labels. "
            "Name the column with --label, or add --replace."
        )
    corrected = find_corrected(
        both,
        len(old),
        lambda sha256: read_part(part_uri(name, both[0].model_copy(update={"sha256": sha256}))),
        {file: was.sha256 for file, was in seen.items()},
        base.hashes,
    )
    masks |= {i: mask | masks.get(i, False) for i, mask in corrected.items()}
    left = [_without(name, part, masks[i]) if i in masks else part for i, part in enumerate(both)]
    parts = [part for part in left if part]
    if not parts:
        raise UserError(f"{delivery.source} has no rows, so there is nothing to store. Check the source.")
    if sorted(part.sha256 for part in parts) == sorted(part.sha256 for part in base.parts):
        return Ingested(base, is_new=False)

    manifest = Manifest(
        name=name,
        version=base.version + 1,
        created=datetime.now(UTC),
        parts=parts,
        seen=seen | {part.file: now for part, now in arrived},
        hashes=sorted(hashes | {now.sha256 for _, now in arrived}),
        cursors=cursors | {key: _join(cursors.get(key), days) for key, days in delivery.cursors.items()},
        credits=base.credits | ({delivery.source: delivery.credit} if delivery.credit else {}),
    )
    check_classes(len(manifest.classes), f"With {delivery.source}, data set {name}")
    n_added = sum(part.n_rows for part in new)
    changed = {part.file for part, now in arrived if now.stamp and ROLE not in part.columns}
    n_lingering = sum(part.n_rows for part in left[: len(old)] if part and part.file in changed)
    return Ingested(manifest, True, n_added, base.n_rows + n_added - manifest.n_rows, n_lingering)


def _unseen(
    arrived: list[tuple[Part, Seen]], seen: dict[str, Seen], hashes: set[str]
) -> list[tuple[Part, Seen]]:
    """The files that have changed, and the new ones that are no copy of another."""
    unseen, copies, held = [], [], set(hashes)
    for part, now in arrived:
        before = seen.get(part.file)
        if before is None and now.sha256 in held:
            copies.append(part.file)
        elif before is None or before.sha256 != now.sha256:
            unseen.append((part, now))
            held.add(now.sha256)
    if copies:
        tell(Notice(f"Files passed over as copies of earlier ones: {len(copies):,}, such as {copies[0]}."))
    return unseen


def _not_overruled(name: str, part: Part, before: Seen | None, old: list[Part]) -> Part | None:
    """An edited file, without its unedited rows that another file has corrected since."""
    others = [p for p in old if p.source == part.source and p.file != part.file and p.n_ids]
    if before is None or not part.n_ids or not others:
        return part
    columns = (batch["id"] for other in others for batch in read_part(part_uri(name, other), ["id"]))
    taken = pc.utf8_trim_whitespace(
        pa.concat_arrays([column.combine_chunks() for column in columns])
    ).drop_null()

    def contested(version: Part) -> Iterator[tuple[int, str]]:
        ids = pa.concat_tables(read_part(part_uri(name, version), ["id"]))["id"]
        is_taken, start = pc.is_in(pc.utf8_trim_whitespace(ids), taken).to_numpy(), 0
        for batch in read_part(part_uri(name, version)):
            places = np.flatnonzero(is_taken[start : start + len(batch)])
            yield from zip(
                start + places, map(str, batch.drop_columns("line").take(places).to_pylist()), strict=True
            )
            start += len(batch)

    earlier = {row for _, row in contested(part.model_copy(update={"sha256": before.sha256}))}
    overruled = np.zeros(part.n_rows, dtype=bool)
    overruled[[place for place, row in contested(part) if row in earlier]] = True
    return _without(name, part, overruled) if overruled.any() else part


def _join(before: tuple[date, date] | None, now: tuple[date, date]) -> tuple[date, date]:
    """Two ranges of days as one, or the later if there is a gap between them."""
    earlier, later = sorted([before or now, now])
    return later if later[0] > earlier[1] else (earlier[0], max(earlier[1], later[1]))


def _without(name: str, part: Part, replaced: NDArray[np.bool_]) -> Part | None:
    def batches() -> Iterator[pa.Table]:
        start = 0
        for batch in read_part(part_uri(name, part)):
            yield batch.filter(~replaced[start : start + len(batch)])
            start += len(batch)

    if replaced.all():
        return None
    with staging(folder_of(name)) as folder:
        return _store_part(name, part.source, part.file, batches(), folder)


def _store_part(name: str, source: str, file: str, batches: Iterable[pa.Table], folder: Path) -> Part | None:
    batches = filter(len, batches)
    if (first := next(batches, None)) is None:
        return None
    columns = [column for column in first.column_names if column != "source"]
    labelled = "label" in columns
    multi_label = labelled and is_multi(first["label"])
    classes: Counter[str] = Counter()
    splits: Counter[str] = Counter()
    counts = Counter(n_rows=0, n_ids=0, n_invalid=0, n_labelled=0)
    path = folder / "part"
    with write_parquet(path, first.select(columns).schema) as write:
        for batch in chain([first], batches):
            if labelled:
                if is_multi(batch["label"]) and not multi_label:
                    raise _LabelsBecameLists
                classes.update(count_values(each_label(batch["label"])))
                check_classes(len(classes), file)
            if SPLIT in columns:
                splits.update(count_values(batch[SPLIT]))
            counts.update(
                n_rows=len(batch),
                n_ids=pc.count(batch["id"]).as_py(),
                n_invalid=pc.sum(batch["invalid"]).as_py(),
                n_labelled=pc.count(batch["label"]).as_py() if labelled else 0,
            )
            write((with_label_lists(batch) if multi_label else batch).select(columns))
    part = Part(
        sha256=sha256_of(str(path)),
        source=source,
        file=file,
        columns=columns,
        multi_label=multi_label,
        classes=classes,
        splits=splits,
        **counts,
    )
    uri = part_uri(name, part)
    if store(uri).stat(uri) is None:
        store(uri).put(path, uri)
    return part
