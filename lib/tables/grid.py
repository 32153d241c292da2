"""Rows of cells, from a delimited file or a sheet, into records: the header, empty and ragged rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from shiwake.lib.progress import Notice, tell
from shiwake.lib.tables.columns import MissingColumn, Request, fold
from shiwake.lib.tables.limits import MAX_HEADER_ROW
from shiwake.lib.tables.records import Record

Row = Sequence[str]


def n_filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(head: Sequence[Row], request: Request) -> int:
    """The first row with the most wanted names; with none anywhere, the first of the fullest rows."""
    ranks = []
    fullest = 0  # since the last empty row
    for row in head:
        n_found, n_cells = request.n_found(row), n_filled(row)
        # One name under a row that is just as full is a value which happens to be "text", not a header.
        if n_found == 1 and fullest >= n_cells:
            n_found = 0
        ranks.append((n_found, 0 if n_found else n_cells))
        fullest = max(fullest, n_cells) if n_cells else 0
    at = ranks.index(max(ranks))
    # A title may be the very name of a column.
    below = next((i for i in range(at + 1, len(head)) if n_filled(head[i])), at)
    is_title = n_filled(head[at]) == 1 < n_filled(head[below]) and ranks[below] == ranks[at]
    return below if is_title else at


def header_of(head: Sequence[Row], request: Request) -> Row:
    return head[find_header(head, request)] if head else ()


def read_grid(rows: Iterable[Row], request: Request, *, delimiter: str = "") -> Iterator[Record]:
    """rows starts at the spreadsheet's row 1."""
    rows = iter(rows)
    head = list(islice(rows, MAX_HEADER_ROW)) or [()]
    at = find_header(head, request)
    header, below = head[at], head[at + 1 :]
    try:
        positions = request.locate(header)
    except MissingColumn as error:
        if doubted := [i for i, row in enumerate(head, 1) if request.n_found(row) > request.n_found(header)]:
            raise MissingColumn(
                f"{error} If row {doubted[0]} is the header, put an empty row above it.", error.quoted
            ) from None
        raise
    if any(map(n_filled, head[:at])):
        tell(Notice(f"{request.file}: the header is row {at + 1}; the rows above it are not data."))
    numbered = enumerate(chain(below, rows), at + 2)
    if len(header) == 1:
        # A comma in the only column separates nothing.
        yield from read_column(
            ((line, delimiter.join(row) if row else None) for line, row in numbered), len(positions)
        )
        return

    width, needed = len(header), max(positions) + 1
    # Some programs end every row but the header with a separator.
    widest = max(width, min((len(row) for row in below if n_filled(row)), default=0))
    last = max((i for i, name in enumerate(header) if name), default=0)
    n_owed = 0  # cells that a row which broke off has yet to bring
    for line, row in numbered:
        if len(row) == width:
            n_owed = 0
            if any(row):
                # Files that were joined end to end repeat their header.
                again = row[last] == header[last] and _names(row) == _names(header)
                yield line, again, [row[i] for i in positions]
        elif n_filled(row):
            # After a line break that is not in quotes, the rest of the row stands in the wrong columns.
            is_rest = n_owed > 0 and len(row) <= n_owed + 1
            n_owed = n_owed + 1 - len(row) if is_rest else (width - len(row)) * (len(row) < needed)
            damaged = is_rest or not needed <= len(row) <= widest or n_filled(row[width:]) > 0
            cells = [row[i] if i < len(row) else None for i in positions]
            if damaged:
                # Which cell is the text cannot be known, so the text shows the whole record.
                cells[0] = delimiter.join(row)
            yield line, damaged, cells


def _names(row: Row) -> list[str]:
    return [fold(cell).strip('"') for cell in row]  # a byte-order mark hides the quotes from the parser


def read_column(cells: Iterable[tuple[int, str | None]], n_wanted: int = 1) -> Iterator[Record]:
    """Here a blank line (None) is an empty text, unless only blank lines follow it."""
    n_blank = 0
    for line, cell in cells:
        if cell is None:
            n_blank += 1
            continue
        for blank in range(line - n_blank, line):
            yield blank, False, [""] * n_wanted
        n_blank = 0
        yield line, False, [cell] * n_wanted
