"""Scratch folders that a job's workers can reach: in the state folder, or under SHIWAKE_WORK."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shiwake.lib.errors import UserError
from shiwake.tasks.home import home
from shiwake.tasks.storage import absolute, is_s3, make_private, staging, store


def work_root(*, shared: bool) -> str:
    """One that is not shared is for this machine alone."""
    return absolute((shared and os.environ.get("SHIWAKE_WORK")) or str(home("work")))


@contextmanager
def scratch(*, shared: bool = True) -> Iterator[str]:
    uri = f"{work_root(shared=shared)}/{uuid.uuid4().hex}"
    make_private(uri)
    try:
        yield uri
    finally:
        with suppress(UserError, OSError):
            remove(uri)


def remove(folder: str) -> None:
    if not is_s3(folder):
        shutil.rmtree(folder, ignore_errors=True)
        return
    for file in store(folder).walk(folder):
        store(folder).delete(file.uri)


@contextmanager
def writing(folder: str) -> Iterator[Path]:
    """A local folder whose files go to folder if the block ends well."""
    with staging(folder) as staged:
        yield staged
        for path in [path for path in staged.rglob("*") if path.is_file()]:
            store(folder).put(path, f"{folder}/{path.relative_to(staged).as_posix()}")


@contextmanager
def on_this_machine(folder: str) -> Iterator[Path]:
    """The folder itself, or a copy of it for the length of the block."""
    if not is_s3(folder):
        yield Path(folder)
        return
    with staging(str(home("work"))) as copy:
        for file in store(folder).walk(folder):
            path = copy / file.uri.removeprefix(f"{folder}/")
            path.parent.mkdir(parents=True, exist_ok=True)
            with store(folder).open(file.uri) as source, path.open("wb") as target:
                shutil.copyfileobj(source, target, 8 << 20)
        yield copy
