"""Files by URI: a local path or s3://bucket/key. A file appears whole or not at all."""

import errno
import glob
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol


@dataclass(frozen=True)
class File:
    uri: str
    n_bytes: int
    stamp: str
    """Changes whenever the content does."""


class Store(Protocol):
    def stat(self, uri: str) -> File | None:
        """None unless uri is a file."""

    def walk(self, folder: str) -> list[File]:
        """Every file under folder, at any depth."""

    def match(self, pattern: str) -> list[File]: ...

    def open(self, uri: str) -> IO[bytes]:
        """A seekable stream."""

    def prepare(self, folder: str) -> Path | None:
        """Fail unless folder can be written to. Gives the place to stage files for it, if it has one."""

    def put(self, staged: Path, uri: str) -> None:
        """Publish a local file, which is used up."""

    def create(self, uri: str, content: bytes) -> bool:
        """Write uri only if there is none. Of two writers, exactly one gets True."""

    def delete(self, uri: str) -> None: ...


class Disk:
    def stat(self, uri: str) -> File | None:
        if not os.path.isfile(uri):  # noqa: PTH113  Path.is_file raises on a name that is too long
            return None
        status = Path(uri).stat()
        return File(uri, status.st_size, f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}")

    def walk(self, folder: str) -> list[File]:
        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                raise error

        tree = os.walk(folder, onerror=fail, followlinks=True)
        return self._files([Path(parent, name).as_posix() for parent, _, names in tree for name in names])

    def match(self, pattern: str) -> list[File]:
        return self._files([Path(path).as_posix() for path in glob.glob(pattern, recursive=True)])  # noqa: PTH207

    def _files(self, paths: list[str]) -> list[File]:
        return [file for path in sorted(set(paths)) if (file := self.stat(path))]

    def open(self, uri: str) -> IO[bytes]:
        return Path(uri).open("rb")

    def prepare(self, folder: str) -> Path:
        nearest = next(path for path in (Path(folder), *Path(folder).parents) if path.exists())
        if not nearest.is_dir():
            raise NotADirectoryError(errno.ENOTDIR, "This is a file, not a folder", str(nearest))
        return nearest

    def put(self, staged: Path, uri: str) -> None:
        target = Path(uri).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with staged.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, staged)  # a private file stays private
        staged.replace(target)

    def create(self, uri: str, content: bytes) -> bool:
        with staging(uri.rpartition("/")[0]) as folder:
            staged = folder / "new"
            with staged.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            Path(uri).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(staged, uri)
            except FileExistsError:
                return False
        return True

    def delete(self, uri: str) -> None:
        Path(uri).unlink(missing_ok=True)


def is_s3(uri: str) -> bool:
    return uri.startswith("s3://")


def store(uri: str) -> Store:
    if not is_s3(uri):
        return Disk()
    from shiwake.tasks.s3 import S3

    return S3()


def absolute(uri: str) -> str:
    """One spelling for each place, with no slash at the end."""
    return uri.rstrip("/") if is_s3(uri) else Path(uri).expanduser().resolve().as_posix()


def make_private(folder: str) -> None:
    """Makes a local folder that only its owner can open. One that exists keeps the rights that it has."""
    if not is_s3(folder):
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)


def printable(uri: str) -> str:
    """uri as text that can be stored. A name on disk may be any bytes: cp932, out of a Windows archive."""
    return uri.encode(errors="surrogateescape").decode(errors="backslashreplace")


def read_bytes(uri: str) -> bytes:
    with store(uri).open(uri) as stream:
        return stream.read()


def key_of(*content: object) -> str:
    """A name for the content that any store takes."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


def sha256_of(uri: str) -> str:
    with store(uri).open(uri) as stream:
        return str(hashlib.file_digest(stream, "sha256").hexdigest())  # type: ignore[call-overload]


def write_bytes(uri: str, content: bytes) -> None:
    with staging(uri.rpartition("/")[0]) as folder:
        (folder / "new").write_bytes(content)
        store(uri).put(folder / "new", uri)


@contextmanager
def staging(folder: str) -> Iterator[Path]:
    """A hidden local folder from which files can be put into folder. It is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix=".shiwake-", dir=store(folder).prepare(folder)) as staged:
        yield Path(staged)
