"""Workbooks for a person to fill in. A hidden sheet holds what is needed to read the answers back."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from shiwake.lib.cleaning import Cleaning
from shiwake.lib.rows import NO_CLASS
from shiwake.lib.settings import Settings
from shiwake.lib.tables.limits import MAX_CELL_UNITS
from shiwake.lib.tables.writing import add_sheet, fit_cell, new_workbook

KEY_SHEET, ROWS_SHEET, TOPICS_SHEET = "shiwake_key", "Rows", "Topics"
LABEL_SEP = ";"
_SPELLING = Cleaning(entities=False, tags=False, urls=False, paths=False)


def text_key(text: str | None) -> str:
    """Equal for texts that differ only in width, spacing and control characters."""
    return _SPELLING.apply(text)


def cell_key(text: str) -> str:
    """Tells a text by its cell, wherever the row has moved to and whichever program saved it."""
    return hashlib.sha256(text_key(fit_cell(text)).encode()).hexdigest()[:24]


class Key(Settings):
    format: Literal[1] = 1
    classes: list[str]
    multi_label: bool
    has_topics: bool = False
    sample: list[tuple[str, list[str] | None]] = []  # noqa: RUF012  pydantic copies it
    """For each row that was drawn at random, its cell_key and the labels given to it; None if unknown."""
    originals: dict[str, str] = {}  # noqa: RUF012
    """By cell_key, the texts that a cell may not keep exactly."""


class Sheet(NamedTuple):
    name: str
    widths: dict[str, int]  # each column's header, and its width in characters
    answer: str  # the column to fill in
    rows: Sequence[Sequence[str | float | None]]


def write_form(path: Path, sheets: Sequence[Sheet], key: Key, texts: Sequence[str], guide: list[str]) -> None:
    """texts are those in the column `text`. guide is what the person is told, a paragraph an item."""
    choices = [NO_CLASS, *key.classes]
    if key.multi_label:
        guide = [*guide, f"Put {LABEL_SEP} between several labels. [] is a usual text to which none applies."]
    with new_workbook(path) as book:
        wrapped = {"text_wrap": True, "valign": "top", "bottom": 1, "bottom_color": "#D8DCE2"}
        header = book.add_format(wrapped | {"bold": True, "bg_color": "#E8EAEE"})
        # With these two, a spreadsheet also keeps as text what a person edits or types: =1+1, 001, 3/4.
        shown = book.add_format(wrapped | {"quote_prefix": True})
        typed = book.add_format(wrapped | {"num_format": "@", "bg_color": "#FFF8DC"})
        number = book.add_format(wrapped | {"align": "left"})
        for name, widths, answer, rows in sheets:
            sheet, at = add_sheet(book, name), list(widths).index(answer)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(rows), len(widths) - 1)
            sheet.ignore_errors({"number_stored_as_text": "A1:Z1048576"})
            source = f"={KEY_SHEET}!$A$1:$A${len(choices)}"
            menu = {"validate": "list", "source": source, "show_error": False}  # a new name is welcome
            sheet.data_validation(1, at, max(1, len(rows)), at, menu)
            for column, (title, width) in enumerate(widths.items()):
                sheet.set_column(column, column, width)
                sheet.write_string(0, column, title, header)
            for line, row in enumerate(rows, 1):
                for column, value in enumerate(row):
                    if isinstance(value, str):
                        sheet.write_string(line, column, fit_cell(value), shown)
                    else:
                        sheet.write(line, column, value, typed if column == at else number)
        sheet = add_sheet(book, "Guide")
        sheet.set_column(0, 0, 110)
        for line, paragraph in enumerate(guide):
            sheet.write_string(line, 0, paragraph, shown)
        fragile = (t for t in texts if not t.isprintable() or "_x" in t or fit_cell(t) != t)
        _write_key(book, choices, key.model_copy(update={"originals": {cell_key(t): t for t in fragile}}))


def _write_key(book: Any, choices: list[str], key: Key) -> None:
    """The drop-down's list in the first column, and the key in the second, in a form that nothing alters."""
    sheet, room = add_sheet(book, KEY_SHEET), MAX_CELL_UNITS - 1
    sheet.hide()
    encoded = base64.b64encode(key.model_dump_json().encode()).decode()
    for line in range(max(len(choices), -(-len(encoded) // room))):
        for column, cell in enumerate(("".join(choices[line : line + 1]), encoded[line * room :][:room])):
            if cell:
                sheet.write_string(line, column, cell)
