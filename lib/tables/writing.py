"""Writers of results, one for each format. Each fills a local file."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shiwake.lib.errors import UserError
from shiwake.lib.progress import Notice, tell
from shiwake.lib.tables.limits import BATCH_ROWS, MAX_CELL_UNITS, MAX_SHEET_ROWS

Write = Callable[[pa.Table], None]

# What a spreadsheet takes for the start of a formula, in either width. A plain number is harmless.
FORMULA = re.compile(r"(?![-+]?[0-9]+(\.[0-9]+)?\Z)(\s*[-=+@－＝＋＠]|[\t\r])")
NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f])")
CUT = "…[cut]"


@contextmanager
def write_parquet(path: Path, schema: pa.Schema) -> Iterator[Write]:
    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        yield writer.write_table


@contextmanager
def write_jsonl(path: Path, schema: pa.Schema) -> Iterator[Write]:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    # JSON allows these in a string, but many readers end a line at them.
    breaks = re.compile("[\x85\u2028\u2029]")

    def write(table: pa.Table) -> None:
        for row in _rows(table):
            line = encode(dict(zip(names, row, strict=True)))
            file.write(breaks.sub(lambda found: f"\\u{ord(found[0]):04x}", line) + "\n")

    names = schema.names
    with path.open("w", encoding="utf-8", newline="") as file:
        yield write


@contextmanager
def write_csv(path: Path, schema: pa.Schema, delimiter: str = ",") -> Iterator[Write]:
    def cell(value: Any) -> Any:
        value = _flat(value)
        return "'" + value if isinstance(value, str) and FORMULA.match(value) else value

    # Japanese Excel reads a file as cp932 unless it starts with a byte-order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        # Every text is quoted, so that a spreadsheet which splits at semicolons starts no cell inside one.
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(cell, schema.names))
        yield lambda table: writer.writerows(map(cell, row) for row in _rows(table))


def write_tsv(path: Path, schema: pa.Schema) -> AbstractContextManager[Write]:
    return write_csv(path, schema, "\t")


def new_workbook(path: Path) -> Any:
    """Each of its sheets must be written from the top down."""
    import xlsxwriter

    return xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True})


def add_sheet(book: Any, name: str | None = None) -> Any:
    sheet = book.add_worksheet(name)
    # XlsxWriter's own escaping garbles a text in which escapes overlap, such as _x005F_x0041_.
    sheet._escape_control_characters = lambda value: NOT_XML.sub(
        lambda found: f"_x{ord(found[0]):04X}_", str(value)
    )
    return sheet


@contextmanager
def write_xlsx(path: Path, schema: pa.Schema) -> Iterator[Write]:
    book = new_workbook(path)
    sheet = add_sheet(book)
    sheet.freeze_panes(1, 0)
    for column, name in enumerate(schema.names):
        sheet.set_column(column, column, 60 if name == "text" else 24 if "label" in name else 13)
    n_written = n_cut = 0

    def write_row(row: Sequence[Any]) -> None:
        nonlocal n_written, n_cut
        for column, value in enumerate(map(_flat, row)):
            if isinstance(value, str):
                fitted = fit_cell(value)
                n_cut += fitted != value
                sheet.write_string(n_written, column, fitted)
            elif value is not None:
                sheet.write(n_written, column, value)
        n_written += 1

    def write(table: pa.Table) -> None:
        check_sheet_rows(n_written - 1 + len(table))
        for row in _rows(table):
            write_row(row)

    write_row(schema.names)
    with book:
        yield write
    if n_cut:
        tell(
            Notice(
                f"{n_cut:,} cells were too long for a workbook and end in {CUT}. Parquet keeps them whole."
            )
        )


def check_sheet_rows(n_rows: int) -> None:
    if n_rows >= MAX_SHEET_ROWS:
        raise UserError(
            f"A sheet holds {MAX_SHEET_ROWS - 1:,} rows under its header, and there are more. "
            "Give --out a name that ends in .parquet, .jsonl or .csv."
        )


def fit_cell(text: str) -> str:
    units = text.encode("utf-16-le")
    if len(units) <= 2 * MAX_CELL_UNITS:
        return text
    return units[: 2 * (MAX_CELL_UNITS - len(CUT))].decode("utf-16-le", "ignore") + CUT


def _flat(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


def _rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    for batch in table.to_batches(BATCH_ROWS):
        yield from zip(*map(_values, batch.columns), strict=True)


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_floating(column.type):
        # Neither JSON nor a workbook has NaN. Through text, a float32 0.1 stays 0.1.
        column = pc.if_else(pc.is_finite(column), column, None).cast(pa.string()).cast(pa.float64())
    return list(column.to_pylist())


WRITERS: dict[str, Callable[[Path, pa.Schema], AbstractContextManager[Write]]] = {
    ".parquet": write_parquet,
    ".jsonl": write_jsonl,
    ".csv": write_csv,
    ".tsv": write_tsv,
    ".xlsx": write_xlsx,
}
