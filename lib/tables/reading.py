"""One file, in any format, into rows."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from pkgutil import resolve_name
from typing import IO, cast

import pyarrow as pa
import pyarrow.compute as pc

from shiwake.lib.errors import UserError
from shiwake.lib.tables.answers import Answers, read_answers
from shiwake.lib.tables.columns import Request
from shiwake.lib.tables.labels import MULTI, parse_labels
from shiwake.lib.tables.limits import MAX_TEXT_CHARS
from shiwake.lib.tables.options import KEEP
from shiwake.lib.tables.records import Cells

READERS = {
    ".csv": "shiwake.lib.tables.delimited:read_csv",
    ".tsv": "shiwake.lib.tables.delimited:read_tsv",
    ".txt": "shiwake.lib.tables.delimited:read_txt",
    ".jsonl": "shiwake.lib.tables.json_records:read_json",
    ".ndjson": "shiwake.lib.tables.json_records:read_json",
    ".json": "shiwake.lib.tables.json_records:read_json",
    ".parquet": "shiwake.lib.tables.parquet:read_parquet",
    ".xlsx": "shiwake.lib.tables.workbook:read_xlsx",
}


def format_of(name: str) -> str:
    """The ending that tells the format: .csv for A.CSV.gz."""
    return PurePath(name.lower().removesuffix(".gz")).suffix


def row_schema(keep: Sequence[str], label_type: pa.DataType | None) -> pa.Schema:
    return pa.schema(
        [
            ("text", pa.string()),
            ("id", pa.string()),
            *([] if label_type is None else [("label", label_type)]),
            ("invalid", pa.bool_()),
            ("source", pa.string()),
            ("line", pa.int64()),
            *((KEEP + name, pa.string()) for name in dict.fromkeys(keep)),
        ]
    )


def read_file(stream: IO[bytes], request: Request) -> Iterator[pa.Table]:
    """Batches of row_schema, none of them empty. stream is seekable."""
    if (reader := READERS.get(format_of(request.file))) is None:
        raise UserError(
            f"The format of {request.file} is not one that shiwake reads. Save it as one of "
            f"{', '.join(READERS)}, with that ending."
        )
    if request.file.lower().endswith(".gz"):
        stream = cast(IO[bytes], gzip.GzipFile(fileobj=stream))
    try:
        if request.labelled and (answers := read_answers(stream, request)):
            yield from filter(len, [answer_rows(answers, request.options.keep)])
            return
        for cells in resolve_name(reader)(stream, request):
            yield _to_rows(cells, request)
    except (OSError, zlib.error, EOFError, pa.ArrowInvalid) as error:
        raise UserError(
            f"{request.file} is damaged, or not what its ending says ({error}). Export it again."
        ) from None


def answer_rows(answers: Answers, keep: Sequence[str] = ()) -> pa.Table:
    """In row_schema. Ids and kept columns are null."""
    multi_label = answers.key.multi_label
    rows = [
        {"text": text, "label": labels if multi_label else labels[0], "line": line}
        | {"invalid": False, "source": answers.file}
        for line, text, labels, *_ in answers.rows
    ]
    return pa.Table.from_pylist(rows, row_schema(keep, MULTI if multi_label else pa.string()))


def _to_rows(cells: Cells, request: Request) -> pa.Table:
    options, n_rows = request.options, len(cells.line)
    columns = dict(zip(request.flags, cells.columns, strict=True))
    lengths = pc.utf8_length(columns[options.text])
    if (at := pc.index(pc.greater(lengths, MAX_TEXT_CHARS), True).as_py()) >= 0:
        raise request.error(
            cells.line[at].as_py(),
            f"the text has {lengths[at].as_py():,} characters; the limit is {MAX_TEXT_CHARS:,}. Shorten it.",
        )
    rows = {"text": columns[options.text], "id": pa.nulls(n_rows, pa.string())}
    if options.id:
        rows["id"] = columns[options.id]
    if request.labelled:
        rows["label"] = parse_labels([columns[name] for name in options.label_columns], cells, request)
    rows |= {"invalid": cells.invalid, "source": pa.repeat(request.file, n_rows), "line": cells.line}
    return pa.table(rows | {KEEP + name: columns[name] for name in options.keep})
