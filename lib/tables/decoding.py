"""Bytes into lines of text."""

import codecs
import io
from collections.abc import Iterator
from functools import partial
from typing import IO

import chardet

from shiwake.lib.errors import UserError
from shiwake.lib.tables.columns import Request
from shiwake.lib.tables.limits import MAX_RECORD_CHARS

SAMPLE_BYTES = 200_000
READ_UNASKED = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp932", "iso2022_jp_2")
# These are too easily taken for one another to be trusted, but must not be taken for cp932.
READ_IF_NAMED = ("cp1252", "cp1251", "gb18030", "big5hkscs", "cp949", "euc_jis_2004")

# No decoder gives a lone surrogate, so one can stand for bad bytes until their line is known.
BAD = "\udcff"
codecs.register_error("shiwake.mark", lambda error: (BAD, error.end))

TOO_LONG = f"one record is longer than the limit of {MAX_RECORD_CHARS:,} characters."


def read_lines(stream: IO[bytes], request: Request, *, max_chars: int | None = None) -> Iterator[str]:
    """Lines with their endings. With max_chars, a longer line comes in pieces and is never refused."""
    guess = chardet.detect(
        stream.read(SAMPLE_BYTES),
        include_encodings=READ_UNASKED + READ_IF_NAMED,
        compat_names=False,
        no_match_encoding=None,
    )["encoding"]
    encoding = request.options.encoding or (guess if guess in READ_UNASKED else "utf-8")
    stream.seek(0)
    try:
        text = io.TextIOWrapper(stream, encoding, errors="shiwake.mark", newline="")
    except LookupError:
        raise UserError(f"--encoding {encoding} is not an encoding. Try utf-8, cp932 or utf-16.") from None

    number = 1
    try:
        for line in iter(partial(text.readline, max_chars or MAX_RECORD_CHARS + 1), ""):
            if BAD in line:
                raise UnicodeError
            if len(line) > MAX_RECORD_CHARS:
                raise request.error(number, f"{TOO_LONG} Shorten it.")
            yield line.removeprefix("\ufeff") if number == 1 else line
            number += line[-1] in "\r\n"
    except UnicodeError:
        raise request.error(
            number,
            f"these bytes are not {encoding}. Repair the line, or name the file's encoding, "
            "as in --encoding cp932 (Japanese Windows) or --encoding cp1252 (Western).",
        ) from None
    finally:
        if not stream.closed:
            text.detach()  # the stream is the caller's to close
