"""The public data sets: what catalogue.yaml says of each, and how their files become rows."""

import csv
import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import yaml
from pydantic import Field

from shiwake.lib.errors import UserError
from shiwake.lib.settings import Settings
from shiwake.lib.tables.columns import Request
from shiwake.lib.tables.options import KEEP, ReadOptions
from shiwake.lib.tables.reading import read_file


class PublicFile(Settings):
    name: str
    sha256: str
    split: str | None = None
    label: str | None = None
    """The class of all its rows, where they name none. The default is the file's name."""


class PublicSet(Settings):
    licence: str
    credit: str
    folder: str
    """Where its files lie in a local folder of public data."""
    url: str
    """Where they lie on the web."""
    files: tuple[PublicFile, ...]
    format: Literal["table", "lines", "pairs", "first_cell", "squad", "papers"] = "table"
    encoding: str = "utf-8-sig"
    columns: ReadOptions = ReadOptions()
    """table: read as a user's file is. A kept column holds the split."""
    labels_from: str | None = None
    """table: the set that holds the label and split of each id."""
    pattern: str = "(?P<text>.*)"
    """lines: what a line looks like."""
    n_header_lines: int = 0
    splits: dict[str, str] = Field(default_factory=dict)
    """pairs: the split for each key of a JSON object whose values are lists of [text, label]."""


@cache
def catalogue() -> Mapping[str, PublicSet]:
    entries = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    return {name: PublicSet(**entry) for name, entry in entries.items()}


def public_set(name: str) -> PublicSet:
    if name not in catalogue():
        raise UserError(f"There is no public data set {name!r}. Name one of {', '.join(catalogue())}.")
    return catalogue()[name]


def parse_set(name: str, fetch: Callable[[PublicSet, PublicFile], bytes]) -> pa.Table:
    """text, label, split (null if the set has none), id, and the line within the row's file.

    A set may add group, which is equal for rows that belong on one side of a split.
    """
    entry = public_set(name)
    rows = pa.concat_tables(_PARSERS[entry.format](fetch(entry, file), entry, file) for file in entry.files)
    if entry.format == "papers":  # a paper is listed again on each day that it changes
        rows = rows.take(sorted({id_: i for i, id_ in enumerate(rows["id"].to_pylist())}.values()))
    if entry.labels_from:
        other = parse_set(entry.labels_from, fetch)
        other = other.take(pc.index_in(rows["id"], other["id"].combine_chunks()))
        rows = rows.set_column(1, "label", other["label"]).set_column(2, "split", other["split"])
    return rows


def _table(content: bytes, entry: PublicSet, file: PublicFile) -> pa.Table:
    request = Request(file.name, entry.columns, labelled=not entry.labels_from)
    rows = pa.concat_tables(read_file(io.BytesIO(content), request))
    constant = pa.repeat(pa.scalar(file.split, pa.string()), len(rows))
    return pa.table(
        {
            "text": rows["text"],
            "label": rows["label"] if request.labelled else pa.nulls(len(rows)),
            "split": rows[KEEP + entry.columns.keep[0]] if entry.columns.keep else constant,
            "id": rows["id"],
            "line": rows["line"],
        }
    )


def _lines(content: bytes, entry: PublicSet, file: PublicFile) -> pa.Table:
    lines = re.split(r"\r?\n", content.decode(entry.encoding).removesuffix("\n").removesuffix("\r"))
    pattern = re.compile(entry.pattern)
    rows = []
    for number, line in list(enumerate(lines, 1))[entry.n_header_lines :]:
        if (found := pattern.fullmatch(line)) is None:
            raise ValueError(f"{file.name}, line {number} does not match {entry.pattern}")
        rows.append((found["text"], found.groupdict().get("label"), file.split, number))
    return _assemble(rows, file)


def _pairs(content: bytes, entry: PublicSet, file: PublicFile) -> pa.Table:
    lists = json.loads(content)
    pairs = [(text, label, split) for key, split in entry.splits.items() for text, label in lists[key]]
    return _assemble([(*pair, number) for number, pair in enumerate(pairs, 1)], file)


def _first_cell(content: bytes, entry: PublicSet, file: PublicFile) -> pa.Table:
    rows = csv.reader(io.StringIO(content.decode(entry.encoding), newline=""))
    return _assemble([(row[0], None, file.split, number) for number, row in enumerate(rows, 1) if row], file)


def _squad(content: bytes, entry: PublicSet, file: PublicFile) -> pa.Table:
    asked = [
        (question["question"], article["title"], f"{article['title']} {i}")
        for article in json.loads(content)["data"]
        for i, paragraph in enumerate(article["paragraphs"])
        for question in paragraph["qas"]
    ]
    rows = _assemble([(text, title, None, number) for number, (text, title, _) in enumerate(asked, 1)], file)
    return rows.append_column("group", pa.array([paragraph for _, _, paragraph in asked]))


def _papers(content: bytes, entry: PublicSet, file: PublicFile) -> pa.Table:
    """Abstracts with their computer science categories, as in Paper A."""
    papers = [json.loads(line) for line in content.splitlines()]
    return pa.table(
        {
            "text": [paper["summary"] for paper in papers],
            "label": [sorted(c for c in paper["categories"] if c.startswith("cs.")) for paper in papers],
            "split": pa.nulls(len(papers), pa.string()),
            "id": [paper["id"] for paper in papers],
            "line": range(1, len(papers) + 1),
        }
    )


def _assemble(rows: Sequence[tuple[str, str | None, str | None, int]], file: PublicFile) -> pa.Table:
    texts, labels, splits, lines = zip(*rows, strict=True)
    return pa.table(
        {
            "text": texts,
            "label": pa.array(labels, pa.string()).fill_null(file.label or Path(file.name).stem),
            "split": pa.array(splits, pa.string()),
            "id": pa.nulls(len(rows), pa.string()),
            "line": lines,
        }
    )


_PARSERS = {"table": _table, "lines": _lines, "pairs": _pairs, "first_cell": _first_cell}
_PARSERS |= {"squad": _squad, "papers": _papers}
