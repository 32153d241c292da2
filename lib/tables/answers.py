"""Reads back a workbook that `review` or `discover` wrote. An answer belongs to the text beside it."""

import base64
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, NamedTuple

from python_calamine import CalamineWorkbook

from shiwake.lib.errors import UserError
from shiwake.lib.rows import NO_CLASS, PICKED, TRAFFIC
from shiwake.lib.tables.columns import MissingColumn, Request, fold
from shiwake.lib.tables.forms import KEY_SHEET, LABEL_SEP, ROWS_SHEET, TOPICS_SHEET, Key, cell_key
from shiwake.lib.tables.grid import read_grid
from shiwake.lib.tables.labels import parse_label
from shiwake.lib.tables.options import ReadOptions
from shiwake.lib.tables.workbook import choose_sheet, open_workbook, sheet_rows


class Answer(NamedTuple):
    line: int
    text: str
    labels: list[str]
    role: str
    is_by_topic: bool  # given by naming its topic, and so perhaps unread


@dataclass(frozen=True)
class Answers:
    file: str
    key: Key
    rows: list[Answer]  # only those that were answered
    n_blank: int


def read_answers(stream: IO[bytes], request: Request) -> Answers | None:
    """None for any other file, which is told without reading its cells."""
    if not request.file.lower().endswith(".xlsx") or not _has_key(stream):
        return None
    with open_workbook(stream, request) as book:
        key = _read_key(book, request)
        names = {}
        if key.has_topics:
            names = {topic: name for _, (topic, name) in _cells(book, request, TOPICS_SHEET, "topic", "name")}
        cells = list(_cells(book, request, ROWS_SHEET, "text", "label", *["topic"] * key.has_topics))
    drawn, parse = {found for found, _ in key.sample}, _parser(key)
    rows = []
    for line, (text, label, *topic) in cells:
        labels = parse(label.strip() or (names.get(topic[0], "").strip() if topic else ""))
        if labels is not None and text.strip():
            found = cell_key(text)
            role = TRAFFIC if found in drawn else PICKED
            rows.append(Answer(line, key.originals.get(found, text), labels, role, not label.strip()))
    return Answers(request.file, key, rows, len(cells) - len(rows))


def _has_key(stream: IO[bytes]) -> bool:
    try:
        with zipfile.ZipFile(stream) as archive, archive.open("xl/workbook.xml") as listing:
            return f'"{KEY_SHEET}"'.encode() in listing.read(1 << 20)
    except (zipfile.BadZipFile, zlib.error, KeyError):
        return False
    finally:
        stream.seek(0)


def _read_key(book: CalamineWorkbook, request: Request) -> Key:
    encoded = "".join(cell for row in sheet_rows(book, KEY_SHEET) for cell in row[1:2])
    try:
        return Key.model_validate_json(base64.b64decode(encoded))
    except ValueError:
        raise UserError(
            f"The hidden sheet {KEY_SHEET} of {request.file} was changed, or is from a later shiwake. "
            "Write the workbook again and paste the columns text and label into it, or upgrade shiwake."
        ) from None


def _cells(
    book: CalamineWorkbook, request: Request, sheet: str, *columns: str
) -> Iterator[tuple[int, Sequence[str]]]:
    """The columns are the form's own, whichever the command names for other files."""
    named = sheet if sheet in book.sheet_names else request.options.sheet
    wanted = Request(request.file, ReadOptions(text=columns[0], keep=columns[1:], sheet=named), False)
    try:
        for line, is_header, cells in read_grid(choose_sheet(book, wanted), wanted):
            if not is_header:
                yield line, [cell or "" for cell in cells]
    except MissingColumn:
        raise UserError(
            f"{request.file} needs the columns {', '.join(map(repr, columns))} on its sheet {sheet}. "
            "Give them those headers again."
        ) from None


def _parser(key: Key) -> Callable[[str], list[str] | None]:
    """A name that is a class but for case, width or spacing is that class."""
    names = {NO_CLASS, *key.classes}
    n_alike = Counter(map(fold, names))
    meant = {fold(NO_CLASS).strip("()"): NO_CLASS} | {fold(n): n for n in names if n_alike[fold(n)] == 1}

    def parse(cell: str) -> list[str] | None:
        if not cell:
            return None
        several = key.multi_label and cell not in names
        typed = parse_label(cell.replace("；", LABEL_SEP), LABEL_SEP) if several else [cell]
        return sorted({name if name in names else meant.get(fold(name), name) for name in typed or ()})

    return parse
