"""A version of a data set, read as a file would be."""

from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from shiwake.lib.progress import Notice, tell
from shiwake.lib.tables.columns import MissingColumn, Request, fold
from shiwake.lib.tables.labels import as_lists, parse_labels
from shiwake.lib.tables.options import KEEP, SPLIT, ReadOptions
from shiwake.lib.tables.reading import row_schema
from shiwake.lib.tables.records import Cells
from shiwake.tasks.datasets import Manifest, part_uri, read_part, sources_of, split_of

Splits = Collection[str | None]
_NO_SPLIT = None, ""


def splits_meant(source: str, manifest: Manifest, *, for_fitting: bool) -> Splits | None:
    """None for all. A model is not fitted to test rows unasked, and takes the rows added without a split."""
    split = split_of(source, manifest)
    if split:
        return [split, *_NO_SPLIT] if for_fitting and fold(split) in ("train", "training") else [split]
    others = [name for name in manifest.splits if fold(name) != "test"]
    n_test = sum(n for name, n in manifest.splits.items() if name not in others)
    if for_fitting and 0 < n_test < manifest.n_rows:
        tell(Notice(f"Leaving out the test split of {source}."))
        return [*others, *_NO_SPLIT]
    if len(manifest.splits) > 1:
        names = ", ".join(manifest.splits)
        tell(Notice(f"Reading every split of {source} ({names}). {source}:SPLIT reads one."))
    return None


def read_version(
    manifest: Manifest, splits: Splits | None, options: ReadOptions, *, labelled: bool
) -> Iterator[pa.Table]:
    """Columns were chosen at ingestion, so --text, --label and --id matter only if they name kept ones."""
    stored = list(dict.fromkeys(column for part in manifest.parts for column in part.columns))
    request = Request(f"Data set {manifest.name}", options, labelled)
    header = [column.removeprefix(KEEP) for column in stored]
    sources = {}
    for name in options.keep:
        if (at := request.find(name, header)) is None:
            raise request.missing([name], header)
        sources[KEEP + name] = stored[at]
    for column, chosen in (("text", options.text), ("id", options.id or "id")):
        if kept := _kept(manifest.name, request, column, [chosen], stored):
            sources[column] = kept[0]
    labels = _kept(manifest.name, request, "label", options.label_columns, stored) if labelled else []
    if labelled and not labels and "label" not in stored:
        raise MissingColumn(f"Data set {manifest.name} has no labels. Ingest its source again with --label.")

    multi_label = any(part.multi_label for part in manifest.parts)
    names = row_schema(options.keep, pa.string() if labelled else None).names
    for part in manifest.parts:
        if splits and not any(split is None or split in part.splits for split in splits):
            continue
        for batch in read_part(part_uri(manifest.name, part)):
            wanted = pa.array(splits or [], pa.string())
            rows = batch.filter(pc.is_in(_column(batch, SPLIT), wanted)) if splits else batch
            if not len(rows):
                continue
            rows = rows.append_column("source", pa.repeat(part.file, len(rows)))
            columns = {name: _column(rows, sources.get(name, name)) for name in names}
            if labels:
                cells = Cells([_column(rows, name) for name in labels], columns["line"], columns["invalid"])
                columns["label"] = parse_labels(cells.columns, cells, request)
            elif labelled and multi_label:
                columns["label"] = as_lists(columns["label"])
            yield pa.table(columns)


def _kept(name: str, request: Request, column: str, names: list[str], stored: list[str]) -> list[str]:
    """The kept columns that an option names in place of the stored one, unless it repeats the ingestion."""
    if names == [column]:
        return []
    kept = [each.removeprefix(KEEP) for each in stored if each.startswith(KEEP)]
    found = [KEEP + kept[at] for each in names if (at := request.find(each, kept)) is not None]
    if len(found) == len(names):
        return found
    used = (getattr(source.options, column) or "" for source in sources_of(name))
    if fold(",".join(names)) in map(fold, used):
        return []
    raise MissingColumn(
        f"{request.file} has no column {','.join(names)!r}. Leave out --{column}, which was chosen at "
        f"ingestion, or name a kept column: {', '.join(kept) or 'there is none'}."
    )


def _column(rows: pa.Table, name: str) -> pa.Array:
    return rows[name].combine_chunks() if name in rows.column_names else pa.nulls(len(rows), pa.string())
