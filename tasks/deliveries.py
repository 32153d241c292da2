"""Any source of `shiwake ingest` as a delivery: named pieces of rows, read only when they are needed."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from shiwake.lib.catalogue import catalogue
from shiwake.lib.errors import UserError
from shiwake.lib.progress import Notice, tell
from shiwake.lib.tables.columns import MissingColumn
from shiwake.lib.tables.correcting import BY_TOPIC, ROLE
from shiwake.lib.tables.labels import MULTI
from shiwake.lib.tables.options import KEEP, SPLIT, ReadOptions
from shiwake.lib.tables.reading import answer_rows
from shiwake.tasks import arxiv
from shiwake.tasks.catalogue import public_rows
from shiwake.tasks.datasets import Manifest, identify, part_uri, read_part
from shiwake.tasks.reviewing import answers_of
from shiwake.tasks.sources import find_files, read_batches, read_one
from shiwake.tasks.step import step
from shiwake.tasks.storage import File, absolute, printable

ARXIV = "arxiv"
ARXIV_CREDIT = "arXiv metadata, labelled by its authors and moderators. Licence: CC0 1.0."
# A paper is listed only once it is announced, which may be weeks after it was submitted.
ARXIV_OVERLAP = timedelta(days=30)


@dataclass(frozen=True)
class Piece:
    file: str
    stamp: str | None
    """If it is the same as at the last ingestion, the piece need not be read."""
    read: Callable[[], Iterable[pa.Table]]
    """Batches of text, id, invalid and line, with label and kept columns if there are any."""


@dataclass(frozen=True)
class Delivery:
    source: str
    pieces: list[Piece]
    credit: str | None = None
    cursors: dict[str, tuple[date, date]] = field(default_factory=dict)
    """Filled while the pieces are read."""


@step
def open_delivery(
    source: str,
    options: ReadOptions,
    stored: Manifest | None,
    *,
    since: date | None = None,
    until: date | None = None,
    data_dir: Path | None = None,
) -> Delivery:
    if source.partition(":")[0] == ARXIV and not Path(source).exists():
        return _arxiv(source, stored, since, until or datetime.now(UTC).date())
    if since or until:
        raise UserError(
            "--since and --until are for arXiv. Leave them out, or name a source like arxiv:cs.CL."
        )
    if source.partition(":")[0] in catalogue() and (data_dir or not Path(source).exists()):
        return _public(source, data_dir)
    if manifest := identify(source):
        read = partial(_labelled_if_possible, partial(read_batches, source, options), options, source)
        return Delivery(manifest.name, [Piece(source, None, read)])
    return Delivery(printable(absolute(source)), [_file(file, options) for file in find_files(source)])


def _file(file: File, options: ReadOptions) -> Piece:
    stamp = hashlib.sha256(f"{file.stamp} {options.model_dump_json()}".encode()).hexdigest()[:32]

    def read() -> Iterable[pa.Table]:
        if answers := answers_of(file, options):
            roles = pa.array([answer.role for answer in answers.rows], pa.string())
            rows = answer_rows(answers).append_column(ROLE, roles)
            by_topic = pa.array([answer.is_by_topic for answer in answers.rows], pa.bool_())
            return [rows.append_column(BY_TOPIC, by_topic) if answers.key.has_topics else rows]
        return _labelled_if_possible(partial(read_one, file, options), options, printable(file.uri))

    return Piece(printable(absolute(file.uri)), stamp, read)


def _labelled_if_possible(
    read: Callable[..., Iterator[pa.Table]], options: ReadOptions, name: str
) -> Iterator[pa.Table]:
    """A dump has no labels. But a column that the user named must be there."""
    try:
        yield from read(labelled=True)
    except MissingColumn:
        if options.label != ReadOptions().label or options.label_sep:
            raise
        yield from read(labelled=False)
        tell(Notice(f"{name} has no column 'label', so its rows have no labels. --label names another."))


def _public(source: str, data_dir: Path | None) -> Delivery:
    name, _, wanted = source.partition(":")
    rows = public_rows(name, data_dir)
    splits = rows["split"].unique().to_pylist()
    if wanted and wanted not in splits:
        remedy = f"Name one of {', '.join(splits)}." if any(splits) else f"Leave out :{wanted}."
        raise UserError(f"{name} has no split {wanted!r}. {remedy}")
    rows = rows.rename_columns({name: KEEP + name for name in {"split", "group"} & set(rows.column_names)})
    rows = rows.append_column("invalid", pa.repeat(False, len(rows)))

    def read(split: str | None) -> list[pa.Table]:
        return [rows.filter(pc.equal(rows[SPLIT], split)) if split else rows]

    pieces = [
        Piece(f"{name}:{split}" if split else name, None, partial(read, split))
        for split in ([wanted] if wanted else splits)
    ]
    entry = catalogue()[name]
    return Delivery(name, pieces, f"{entry.credit}. Licence: {entry.licence}.")


def _arxiv(source: str, stored: Manifest | None, since: date | None, until: date) -> Delivery:
    categories = sorted({category.strip() for category in source.partition(":")[2].split(",")})
    if not all(arxiv.CATEGORY.fullmatch(re.sub(r"\.?\*$", "", category)) for category in categories):
        raise UserError(f"{source} does not name arXiv categories. Write them as in arxiv:cs.CL,cs.AI.")
    key = f"{ARXIV}:{','.join(categories)}"
    cursor = stored.cursors.get(key) if stored else None
    first = since or (cursor[0] if cursor else None)
    if first is None:
        raise UserError(f"The first ingestion of {key} needs a first day. Add --since YYYY-MM-DD.")
    if since and since > until:
        raise UserError(f"--since {since} is after {until}. Give an earlier day.")
    start = max(first, cursor[1] - ARXIV_OVERLAP) if cursor and cursor[0] <= first else first
    cursors: dict[str, tuple[date, date]] = {}

    def read() -> Iterator[pa.Table]:
        held = _held_papers(stored)
        papers = arxiv.fetch_papers(categories, start, until)
        n_rows = 0
        while page := list(islice(papers, arxiv.PAGE_SIZE)):
            cursors[key] = (first, page[-1].submitted.date())
            if new := [
                paper for paper in page if hash((paper.id, paper.text, *paper.categories)) not in held
            ]:
                yield _paper_rows(new, n_rows)
                n_rows += len(new)

    return Delivery(ARXIV, [Piece(ARXIV, None, read)], ARXIV_CREDIT, cursors)


def _held_papers(stored: Manifest | None) -> set[int]:
    uris = [part_uri(stored.name, part) for part in stored.parts if part.source == ARXIV] if stored else []
    batches = (batch for uri in uris for batch in read_part(uri, ["id", "text", "label"]))
    return {hash((row["id"], row["text"], *row["label"])) for batch in batches for row in batch.to_pylist()}


def _paper_rows(papers: list[arxiv.Paper], n_before: int) -> pa.Table:
    return pa.table(
        {
            "text": [paper.text for paper in papers],
            "id": [paper.id for paper in papers],
            "label": pa.array([paper.categories for paper in papers], MULTI),
            "invalid": [False] * len(papers),
            "line": list(range(n_before + 1, n_before + len(papers) + 1)),
            f"{KEEP}primary": [paper.primary for paper in papers],
            f"{KEEP}submitted": [paper.submitted.date().isoformat() for paper in papers],
        }
    )
