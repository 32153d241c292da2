"""CSV, TSV and plain lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

from shiwake.lib.tables.columns import MissingColumn, Request
from shiwake.lib.tables.decoding import TOO_LONG, read_lines
from shiwake.lib.tables.grid import Row, header_of, n_filled, read_column, read_grid
from shiwake.lib.tables.limits import MAX_HEADER_ROW, MAX_RECORD_CHARS
from shiwake.lib.tables.records import Cells, batched

HEADER_CHARS = 100_000


def read_csv(stream: IO[bytes], request: Request) -> Iterator[Cells]:
    return _read_delimited(read_lines(stream, request), request, ",;\t|")


def read_tsv(stream: IO[bytes], request: Request) -> Iterator[Cells]:
    return _read_delimited(read_lines(stream, request), request, "\t,;|")


def read_txt(stream: IO[bytes], request: Request) -> Iterator[Cells]:
    """One text a line, unless it is a table, as Excel's "Unicode Text" is."""
    lines = read_lines(stream, request)
    head = list(islice(lines, MAX_HEADER_ROW))
    rows = [line[:HEADER_CHARS].replace('"', "").split("\t") for line in head] or [[""]]
    # In prose, a space follows a comma.
    headers = [re.split("[,;|](?! )", rows[0][0]), *(row for row in rows if len(row) > 1)]
    # A quoted line break leaves lines without tabs, so most lines having them is enough.
    widths = [n_cells for row in rows if (n_cells := n_filled(row))]
    has_columns = sum(n_cells > 1 for n_cells in widths) > max(1, len(widths) / 2)
    if has_columns or any(map(request.n_found, headers)):
        return _read_delimited(chain(head, lines), request, "\t,;|")
    if others := list(request.flags)[1:]:
        raise MissingColumn(
            f"{request.file} is plain lines, with no column {others[0]!r}. Give it a header row that has one."
        )
    return batched(read_column(enumerate((line.rstrip("\r\n") or None for line in chain(head, lines)), 1)))


def _read_delimited(lines: Iterator[str], request: Request, delimiters: str) -> Iterator[Cells]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARS + 1))
    head = list(islice(lines, MAX_HEADER_ROW))
    if head and (declared := re.fullmatch(r'"?sep=([^\w"\s]|\t)"?\s*', head[0])):
        delimiters, head = declared[1], head[1:]  # Excel obeys this line and does not show it

    headers = {
        delimiter: header_of(
            [next(csv.reader([line[:HEADER_CHARS]], delimiter=delimiter)) for line in head], request
        )
        for delimiter in delimiters
    }
    delimiter = max(headers, key=lambda d: (request.n_found(headers[d]), len(headers[d]) > 1))
    after_first = headers[delimiter][1:]
    spaced = bool(after_first) and all(name.startswith(" ") for name in after_first)
    rows = _parse(chain(head, lines), request, delimiter, spaced=spaced)
    return batched(read_grid(rows, request, delimiter=delimiter))


def _parse(lines: Iterable[str], request: Request, delimiter: str, *, spaced: bool) -> Iterator[Row]:
    record: list[str] = []
    n_chars, number = 0, 1

    def feed() -> Iterator[str]:
        nonlocal n_chars
        for line in lines:
            record.append(line)
            n_chars += len(line)
            if n_chars > MAX_RECORD_CHARS:
                raise request.error(number, f"{TOO_LONG} Look for a quote that is never closed.")
            yield line

    # Strict, because a lenient parser lets one stray quote swallow the rows after it.
    reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    while True:
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if delimiter != "\t" or len(record) > 1:
                raise request.error(
                    number,
                    "a quote is not closed where its cell ends. "
                    'Put the whole cell in quotes and double each quote inside it ("").',
                ) from None
            # Many TSV files quote nothing, so a text may simply begin with a quotation.
            row = record[0].rstrip("\r\n").split("\t")
        if delimiter == "\t" and len(record) > 1 and _each_is_a_row(record, len(row)):
            raise request.error(
                number,
                f"a quote joins {len(record):,} lines that each look like a row. "
                "Remove the quote, or save the table as CSV.",
            )
        yield row
        record.clear()
        n_chars, number = 0, number + 1


def _each_is_a_row(lines: list[str], width: int) -> bool:
    return width > 1 and all(line.count("\t") == width - 1 for line in lines if line.strip("\r\n"))
