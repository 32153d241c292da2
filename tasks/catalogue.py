"""The public data sets' files, from a local folder or downloaded once, always checked against their hash."""

import hashlib
import os
from functools import partial
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import pyarrow as pa

from shiwake.lib.catalogue import PublicFile, PublicSet, parse_set
from shiwake.lib.errors import UserError
from shiwake.tasks.home import home
from shiwake.tasks.storage import Disk

TIMEOUT_S = 60
MAX_DOWNLOAD_BYTES = 100_000_000


def load_public(name: str, folder: Path | None = None) -> pa.Table:
    """text, label, split and any group. With neither a folder nor SHIWAKE_DATA, the files are downloaded."""
    return public_rows(name, folder).drop_columns(["id", "line"])


def public_rows(name: str, folder: Path | None) -> pa.Table:
    local = folder or os.environ.get("SHIWAKE_DATA")
    return parse_set(name, partial(_from_folder, Path(local).expanduser()) if local else _from_web)


def _from_folder(folder: Path, entry: PublicSet, file: PublicFile) -> bytes:
    path = folder / entry.folder / file.name
    if not path.is_file():
        raise UserError(
            f"There is no file {path}. Put {entry.url}/{file.name} there, "
            "or leave out --data-dir and SHIWAKE_DATA to have it downloaded."
        )
    return _verified(path.read_bytes(), file, str(path))


def _from_web(entry: PublicSet, file: PublicFile) -> bytes:
    cached, url = home("downloads") / file.sha256, f"{entry.url}/{file.name}"
    if cached.is_file():
        return _verified(cached.read_bytes(), file, str(cached))
    try:
        with urlopen(url, timeout=TIMEOUT_S) as reply:
            content: bytes = reply.read(MAX_DOWNLOAD_BYTES)
    except (OSError, HTTPException) as error:
        raise UserError(
            f"{url} could not be downloaded ({error}). Try again, or put the file in "
            f"FOLDER/{entry.folder} and give --data-dir FOLDER."
        ) from None
    Disk().create(cached.as_posix(), _verified(content, file, url))
    return content


def _verified(content: bytes, file: PublicFile, where: str) -> bytes:
    if hashlib.sha256(content).hexdigest() != file.sha256:
        raise UserError(
            f"{where} is not the published {file.name}: its SHA-256 should be {file.sha256}. "
            "Fetch it again, or ingest the file by its path to use it as it is."
        )
    return content
