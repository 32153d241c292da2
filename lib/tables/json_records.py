"""JSON Lines and JSON arrays. The content decides which, since either is found under both names."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import IO, Any

from shiwake.lib.errors import UserError
from shiwake.lib.tables.columns import Request
from shiwake.lib.tables.decoding import TOO_LONG, read_lines
from shiwake.lib.tables.limits import BATCH_ROWS, MAX_RECORD_CHARS
from shiwake.lib.tables.records import Cells, Record, batched

PIECE_CHARS = 65_536
BETWEEN = re.compile(r"[\s,]*")
SURROGATE = re.compile("[\ud800-\udfff]")
# Numbers stay as they are spelled: 1e5 and 1.0 may be ids. NaN is how pandas spells a missing value.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)

Value = tuple[int, Any]


class Damaged(str):
    """A line that is not JSON."""


def read_json(stream: IO[bytes], request: Request) -> Iterator[Cells]:
    pieces = read_lines(stream, request, max_chars=PIECE_CHARS)
    first = next((piece.strip() for piece in pieces if piece.strip()), "")
    del pieces
    stream.seek(0)
    if first.startswith("[") or first == "{":
        # Counted as records, since a whole array is often on one line.
        values: Iterator[Value] = enumerate(
            _spread_values(read_lines(stream, request, max_chars=PIECE_CHARS), request), 1
        )
    else:
        values = _line_values(read_lines(stream, request))
    return batched(_records(values, request))


def _line_values(lines: Iterable[str]) -> Iterator[Value]:
    for number, line in enumerate(lines, 1):
        if not line.isspace():
            try:
                yield number, DECODER.decode(line.removeprefix("\ufeff"))
            except (ValueError, RecursionError):
                yield number, Damaged(line.rstrip("\r\n"))


def _spread_values(pieces: Iterator[str], request: Request) -> Iterator[Any]:
    """The items of an array, or objects that follow one another, holding little more than one at a time."""
    buffer, at, line, in_array = "", 0, 1, False

    def extend() -> bool:
        nonlocal buffer, at
        parts, n_chars = [buffer[at:]], 0
        for piece in pieces:
            parts.append(piece)
            n_chars += len(piece)
            if n_chars >= max(PIECE_CHARS, len(parts[0])):  # doubling keeps a long record linear
                break
        buffer, at = "".join(parts), 0
        return n_chars > 0

    while True:
        start = BETWEEN.match(buffer, at).end()  # type: ignore[union-attr]
        line, at = line + buffer.count("\n", at, start), start
        if at == len(buffer):
            if extend():
                continue
            if in_array:
                raise request.error(line, "the JSON array is never closed. Export the file again, whole.")
            return
        if buffer[at] == "[]"[in_array]:
            at, in_array = at + 1, not in_array
            continue
        try:
            value, end = DECODER.raw_decode(buffer, at)
        except (ValueError, RecursionError):
            if len(buffer) - at <= MAX_RECORD_CHARS and extend():
                continue
            raise request.error(line, f"this is not JSON, or {TOO_LONG} Repair the record.") from None
        if end - at > MAX_RECORD_CHARS:
            raise request.error(line, f"{TOO_LONG} Shorten it.")
        if end == len(buffer) and extend():  # a number may go on in the next piece
            continue
        yield value
        line, at = line + buffer.count("\n", at, end), end


def _records(values: Iterator[Value], request: Request) -> Iterator[Record]:
    names = list(request.flags)

    @lru_cache(maxsize=256)
    def spellings(keys: tuple[str, ...]) -> list[str | None]:
        return [None if (at := request.find(name, keys)) is None else keys[at] for name in names]

    def to_record(line: int, value: Any) -> Record:
        if isinstance(value, dict):
            found = [None if key is None else value[key] for key in spellings(tuple(value))]
            damaged = isinstance(found[0], dict | list)
        else:
            found = [value, *[None] * (len(names) - 1)]
            damaged = type(value) is not str and value is not None
        cells = [to_cell(cell) for cell in found]
        if any(cell and SURROGATE.search(cell) for cell in cells):  # half of an escaped pair
            return line, True, [cell and SURROGATE.sub("\ufffd", cell) for cell in cells]
        return line, damaged, cells

    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(only := first[0][1], dict):
        key = spellings(tuple(only))[0]
        if any(isinstance(cell, dict | list) for cell in ([only[key]] if key else only.values())):
            listed = ", ".join(map(repr, islice(only, 30)))
            raise UserError(
                f"{request.file} is one JSON object with no text under {names[0]!r}; its keys are "
                f"{listed}. Save the records as an array or one a line, "
                'as to_json(orient="records") does in pandas, and name their key with --text.',
                listed,
            )
    values = chain(first, values)

    # A record may leave a key out, so a column is missing only when none of the first records has it.
    head: list[Record] = []
    seen: dict[str, None] = {}
    missing = names
    for line, value in islice(values, BATCH_ROWS):
        head.append(to_record(line, value))
        keys = tuple(value if isinstance(value, dict) else names[:1] if type(value) is str else ())
        seen |= dict.fromkeys(keys)
        missing = [
            name for name, key in zip(names, spellings(keys), strict=True) if name in missing and not key
        ]
        if not missing:
            break
    if head and not seen:
        raise request.error(head[0][0], 'this is not a JSON object. Write each record as {"text": "…"}.')
    if head and missing:
        raise request.missing(missing, list(seen))
    return chain(head, (to_record(line, value) for line, value in values))


def to_cell(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
