"""XLSX."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from shiwake.lib.errors import UserError
from shiwake.lib.tables.columns import Request, fold
from shiwake.lib.tables.grid import Row, header_of, n_filled, read_grid
from shiwake.lib.tables.limits import MAX_HEADER_ROW, MAX_WORKBOOK_BYTES
from shiwake.lib.tables.records import Cells, batched, number_text


def read_xlsx(stream: IO[bytes], request: Request) -> Iterator[Cells]:
    with open_workbook(stream, request) as book:
        rows = choose_sheet(book, request)
    return batched(read_grid(rows, request))


@contextmanager
def open_workbook(stream: IO[bytes], request: Request) -> Iterator[CalamineWorkbook]:
    try:
        _check_size(stream, request)
        stream.seek(0)
        with CalamineWorkbook.from_filelike(stream) as book:
            yield book
    except (zipfile.BadZipFile, CalamineError) as error:
        raise UserError(
            f"{request.file} cannot be opened as a workbook ({error}). "
            "Save it again as .xlsx, with no password and no stray cell far from the table."
        ) from None


def _check_size(stream: IO[bytes], request: Request) -> None:
    with zipfile.ZipFile(stream) as archive:
        n_bytes = sum(member.file_size for member in archive.infolist())
    if n_bytes > MAX_WORKBOOK_BYTES:
        raise UserError(
            f"{request.file} unpacks to {n_bytes:,} bytes; the limit for a workbook is "
            f"{MAX_WORKBOOK_BYTES:,}. Save the sheet as CSV."
        )


def choose_sheet(book: CalamineWorkbook, request: Request) -> Iterator[Row]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if (wanted := request.options.sheet) is None:
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        names = [sheet.name for sheet in sheets if sheet.name == wanted]
        names = names or [sheet.name for sheet in sheets if fold(sheet.name) == fold(wanted)]
    if not names:
        listed = ", ".join(repr(sheet.name) for sheet in sheets)
        raise UserError(f"{request.file} has no such sheet; its sheets are {listed}. Name one with --sheet.")

    ranks, contents = {}, {}
    for name in names:
        rows = sheet_rows(book, name)
        head = list(islice(rows, MAX_HEADER_ROW))
        header = header_of(head, request)
        ranks[name], contents[name] = (request.n_found(header), n_filled(header)), chain(head, rows)
    fitting = [name for name in names if ranks[name][0] == len(request.flags)]
    if len(fitting) > 1:
        raise UserError(
            f"{request.file} has the columns on several sheets: {', '.join(map(repr, fitting))}. "
            "Name one with --sheet."
        )
    return contents[max(names, key=ranks.__getitem__)]


def sheet_rows(book: CalamineWorkbook, name: str) -> Iterator[Row]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = sheet.iter_rows(preserve_errors=True) if sheet.start else iter(())
    return ([_to_text(cell) for cell in row] if any(cell != "" for cell in row) else () for row in rows)


def _to_text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, bool):
        return str(cell).upper()
    return (number_text(cell) or "") if isinstance(cell, float) else str(cell)
