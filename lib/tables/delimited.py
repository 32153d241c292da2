"""CSV, TSV and plain lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

from shiwake.lib.tables.columns import Request
from shiwake.lib.tables.decoding import TOO_LONG, read_lines
from shiwake.lib.tables.grid import Row, header_of, read_column, read_grid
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
    first = list(islice(lines, 1))
    if len(request.flags) > 1 or request.n_found("".join(first)[:HEADER_CHARS].split("\t")):
        return _read_delimited(chain(first, lines), request, "\t,;|")
    return batched(read_column(enumerate((line.rstrip("\r\n") or None for line in chain(first, lines)), 1)))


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
            yield next(reader)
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
            yield record[0].rstrip("\r\n").split("\t")
        record.clear()
        n_chars, number = 0, number + 1
