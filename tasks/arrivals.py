"""Dumps that arrive under a prefix, and the ledger of those that have been classified.

The ledger lies beside the results, so results may be moved away and any worker can go on.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from shiwake.lib.errors import UserError
from shiwake.lib.tables.reading import READERS, format_of
from shiwake.tasks.alerts import alert
from shiwake.tasks.registry import REFERENCE
from shiwake.tasks.sources import HIDDEN, NoFiles, find_files
from shiwake.tasks.step import step
from shiwake.tasks.storage import File, absolute, is_s3, printable, read_bytes, sha256_of, store, write_bytes

LEDGER = "_classified.json"


class Ledger(BaseModel):
    prefix: str
    model: str
    dumps: dict[str, tuple[str, str]] = {}  # by its name under the prefix, a file's stamp and hash
    passed_over: dict[str, str] = {}  # likewise the stamp of each that is no table, and has had its alert


@dataclass(frozen=True)
class Arrivals:
    out: str
    ledger: Ledger
    files: list[File]  # new, or with another stamp than in the ledger; in the order of their names

    def take(self, file: File, classify: Callable[[str], object]) -> str | None:
        """Where classify was told to write; None for a file that was only touched, or restored."""
        name, sha256 = file.uri.removeprefix(f"{self.ledger.prefix}/"), sha256_of(file.uri)
        out = None if sha256 in self.ledger.dumps.get(name, ()) else f"{self.out}/{name}.parquet"
        if out:
            classify(out)
        self.ledger.dumps[name] = file.stamp, sha256
        _write(self.out, self.ledger)
        return out


def check_places(prefix: str, out: str) -> None:
    if not is_s3(prefix) and not Path(prefix).expanduser().is_dir():
        raise UserError(f"There is no folder {prefix}. Give the folder or s3:// prefix where dumps arrive.")
    inner, outer = sorted((f"{absolute(prefix)}/", f"{absolute(out)}/"), key=len, reverse=True)
    if inner.startswith(outer):
        raise UserError(f"{out} and {prefix} overlap, so results would be taken for dumps. Keep them apart.")


@step
def find_arrivals(prefix: str, model: str, out: str) -> Arrivals:
    check_places(prefix, out)
    out, named = absolute(out), REFERENCE.fullmatch(model)
    ledger = wanted = Ledger(prefix=absolute(prefix), model=named["name"] if named else model)
    if store(uri := f"{out}/{LEDGER}").stat(uri):
        try:
            ledger = Ledger.model_validate(json.loads(read_bytes(uri)))
        except ValueError:
            raise UserError(
                f"{uri} is damaged. Restore it, or delete it to classify every dump again."
            ) from None
    if (ledger.prefix, ledger.model) != (wanted.prefix, wanted.model):
        raise UserError(
            f"{out} is for {ledger.prefix}, as {ledger.model} sorts it. Give another folder for these."
        )
    _alert_passed_over(ledger, out)
    try:
        files = find_files(f"{ledger.prefix}/")
    except NoFiles:
        files = []
    stamps = {f"{ledger.prefix}/{name}": stamp for name, (stamp, _) in ledger.dumps.items()}
    return Arrivals(out, ledger, [file for file in files if stamps.get(file.uri) != file.stamp])


def _alert_passed_over(ledger: Ledger, out: str) -> None:
    """A dump that arrives as .xls or .zip would otherwise never be missed."""
    prefix = ledger.prefix
    stamps = {file.uri.removeprefix(f"{prefix}/"): file.stamp for file in store(prefix).walk(prefix)}
    others = {x: stamp for x, stamp in stamps.items() if format_of(x) not in READERS and not HIDDEN.search(x)}
    if new := [name for name, stamp in others.items() if ledger.passed_over.get(name) != stamp]:
        message = (
            f"Files under {prefix} that are no tables, and not classified: {len(new):,}, such as {new[0]}."
        )
        alert("dump-passed-over", ledger.model, printable(message))
        ledger.passed_over = others
        _write(out, ledger)


def _write(out: str, ledger: Ledger) -> None:
    write_bytes(f"{out}/{LEDGER}", json.dumps(ledger.model_dump()).encode())
