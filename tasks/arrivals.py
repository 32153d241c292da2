"""Dumps that arrive under a prefix, and the ledger of those that have been classified.

The ledger lies beside the results, so results may be moved away and any worker can go on.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from shiwake.lib.errors import UserError
from shiwake.tasks.sources import NoFiles, find_files
from shiwake.tasks.step import step
from shiwake.tasks.storage import absolute, is_s3, read_bytes, sha256_of, store, write_bytes

LEDGER = "_classified.json"


@dataclass(frozen=True)
class Arrival:
    uri: str
    out: str
    ledger: str
    name: str
    stamp: str
    sha256: str


def check_places(prefix: str, out: str) -> None:
    if not is_s3(prefix) and not Path(prefix).expanduser().is_dir():
        raise UserError(f"There is no folder {prefix}. Give the folder or s3:// prefix where dumps arrive.")
    inner, outer = sorted((f"{absolute(prefix)}/", f"{absolute(out)}/"), key=len, reverse=True)
    if inner.startswith(outer):
        raise UserError(f"{out} and {prefix} overlap, so results would be taken for dumps. Keep them apart.")


@step
def find_arrivals(prefix: str, out: str) -> list[Arrival]:
    """The files that are new, or whose content has changed, in the order of their names."""
    check_places(prefix, out)
    prefix, out = absolute(prefix), absolute(out)
    try:
        files = find_files(f"{prefix}/")
    except NoFiles:
        return []
    uri = f"{out}/{LEDGER}"
    ledger, arrivals = _read(uri), []
    for file in files:
        name = file.uri.removeprefix(f"{prefix}/")
        stamp, sha256 = ledger.get(name, (None, None))
        if stamp != file.stamp:
            arrival = Arrival(file.uri, f"{out}/{name}.parquet", uri, name, file.stamp, sha256_of(file.uri))
            if arrival.sha256 == sha256:  # touched, or restored from a backup
                ledger[name] = [file.stamp, sha256]
            else:
                arrivals.append(arrival)
    if ledger != _read(uri):
        write_bytes(uri, json.dumps(ledger).encode())
    return arrivals


def tick_off(arrival: Arrival) -> None:
    ledger = _read(arrival.ledger) | {arrival.name: [arrival.stamp, arrival.sha256]}
    write_bytes(arrival.ledger, json.dumps(ledger).encode())


def _read(uri: str) -> dict[str, list[str]]:
    """Each dump's name under the prefix, with its stamp and hash."""
    return dict(json.loads(read_bytes(uri))) if store(uri).stat(uri) else {}
