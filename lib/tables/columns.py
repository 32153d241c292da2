"""Finding the columns that the user named, however the file spells them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from shiwake.lib.errors import UserError
from shiwake.lib.tables.options import ReadOptions


class MissingColumn(UserError):
    """A table lacks a column that was asked for."""


def fold(name: str) -> str:
    """name without its letter case, width, spaces, underscores and hyphens."""
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Request:
    """What is wanted of one file."""

    file: str
    options: ReadOptions
    labelled: bool

    @property
    def flags(self) -> dict[str, str]:
        """Each wanted column, the text's first, and the option that names it."""
        options = self.options
        flags = {options.text: "--text"}
        for flag, names in (
            ("--label", options.label_columns if self.labelled else ()),
            ("--id", [options.id] if options.id else ()),
            ("--keep", options.keep),
        ):
            flags |= {name: flag for name in names if name not in flags}
        return flags

    def n_found(self, header: Sequence[str]) -> int:
        folded = set(map(fold, header))
        return sum(fold(name) in folded for name in self.flags)

    def find(self, name: str, header: Sequence[str]) -> int | None:
        """The column's position. An exact spelling wins over a loose one."""
        found = [i for i, cell in enumerate(header) if cell == name]
        found = found or [i for i, cell in enumerate(header) if fold(cell) == fold(name)]
        if len(found) > 1:
            raise UserError(f"{self.file} has {len(found)} columns named {name!r}. Rename all but one.")
        return found[0] if found else None

    def locate(self, header: Sequence[str]) -> list[int]:
        """The position of every wanted column."""
        found = {name: self.find(name, header) for name in self.flags}
        if missing := [name for name, position in found.items() if position is None]:
            raise self.missing(missing, header)
        return [position for position in found.values() if position is not None]

    def missing(self, names: Sequence[str], header: Sequence[str]) -> MissingColumn:
        shown = [repr(cell.strip()[:40]) for cell in header if cell.strip()]
        listed = ", ".join(shown[:30]) + (", …" if len(shown) > 30 else "")
        has = f"its columns are {listed}" if shown else "it is empty"
        flags = " and ".join(dict.fromkeys(self.flags[name] for name in names))
        return MissingColumn(
            f"{self.file} has no column {' or '.join(map(repr, names))}; {has}. "
            f"Name the right one with {flags}.",
            listed,
        )

    def error(self, line: int, problem: str, quoted: str = "") -> UserError:
        return UserError(f"{self.file}, line {line}: {problem}", quoted)
