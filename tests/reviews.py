"""Results to review, and a person who fills workbooks in."""

from python_calamine import CalamineWorkbook

from shiwake.lib.tables.forms import Key, Sheet, cell_key, write_form
from shiwake.lib.tables.writing import add_sheet, new_workbook
from tests import tiny
from tests.commands import run
from tests.data import write_rows

AWKWARD = [
    "=1+1",
    "==至急==",
    "a\x0bb refund",
    "\x1b[31mlogin",
    "届かない\r\n至急",
    " 001 ",
    "1e5",
    "_x0041_",
    "'quoted",
]
AWKWARD += ["@SUM(A1)\t-", "<r>a & b</r>", "NA", "rain " * 7000 + "the end"]


def dump_of(**n_texts):
    """Each text's topic, the texts of the model's classes being fresh ones."""
    return {text: topic for topic, n in n_texts.items() for text in tiny.texts_about(topic, n, seed=1)}


def classified(folder, model, texts, out="sorted.parquet", *options):
    dump = write_rows(
        folder / "dump.csv", [(text, f"{i:03}") for i, text in enumerate(texts)], ["text", "id"]
    )
    run("classify", dump, "--model", model, "--out", f"{folder}/{out}", "--id", "id", *options)
    return folder / out


def sheets_of(path):
    with CalamineWorkbook.from_path(path) as book:
        return {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        }


def rows_of(path, sheet="Rows"):
    header, *rows = sheets_of(path)[sheet]
    return [dict(zip(header, row, strict=True)) for row in rows]


def edit(path, change, sheet="Rows"):
    """Saves the workbook again with change(rows) on that sheet, a row being a dict."""
    sheets, rows = sheets_of(path), change(rows_of(path, sheet))
    sheets[sheet] = [list(rows[0]), *(row.values() for row in rows)]
    with new_workbook(path) as book:
        for name, cells in sheets.items():
            written = add_sheet(book, name)
            for line, row in enumerate(cells):
                for column, cell in enumerate(row):
                    if cell != "":
                        (written.write_string if isinstance(cell, str) else written.write)(line, column, cell)
    return path


def fill(path, answer):
    return edit(path, lambda rows: [row | {"label": answer(row)} for row in rows])


def answered(path, answers, drawn=(), classes=("a", "b")):
    """A review of those texts, filled in. drawn has the random rows' texts and the labels given them."""
    key = Key(classes=classes, multi_label=False, sample=[(cell_key(text), given) for text, given in drawn])
    path.parent.mkdir(exist_ok=True)
    write_form(
        path, [Sheet("Rows", {"text": 9, "label": 9}, "label", [*answers.items()])], key, [*answers], []
    )
    return path
