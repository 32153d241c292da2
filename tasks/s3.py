"""The Store for s3:// URIs. The usual AWS_* variables and files configure it."""

import io
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import IO, Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    IncompleteReadError,
    ReadTimeoutError,
    ResponseStreamingError,
)

from shiwake.lib.errors import UserError
from shiwake.tasks.storage import File

BLOCK_BYTES = 8 << 20
N_TRIES = 5


@cache
def _client(environment: tuple[tuple[str, str], ...], process: int) -> Any:
    try:
        return boto3.Session().client("s3", config=Config(connect_timeout=10, retries={"mode": "standard"}))
    except ValueError as error:
        raise UserError(f"Cannot use S3: {error}. Start AWS_ENDPOINT_URL with http:// or https://.") from None


@contextmanager
def _calling(uri: str) -> Iterator[tuple[Any, dict[str, str]]]:
    """The client, and the arguments that name uri."""
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    environment = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
    try:
        yield _client(environment, os.getpid()), {"Bucket": bucket, "Key": key}
    except (BotoCoreError, ClientError, Boto3Error) as error:
        is_denied = isinstance(error, ClientError) and _status(error) == 403
        raise UserError(
            f"S3 failed for {uri}: {error}. Check the bucket's name, the credentials and AWS_ENDPOINT_URL, "
            "then run the command again."
            + " Without s3:ListBucket on the bucket, a missing file or a folder gives 403 too."
            * is_denied
        ) from error


def _status(error: ClientError) -> int:
    return int(error.response["ResponseMetadata"]["HTTPStatusCode"])


class S3:
    def stat(self, uri: str) -> File | None:
        with _calling(uri) as (client, where):
            if not where["Key"] or uri.endswith("/"):
                return None
            try:
                head = client.head_object(**where)
            except ClientError as error:
                if _status(error) == 404:
                    return None
                raise
        return File(uri, head["ContentLength"], head["ETag"])

    def walk(self, folder: str) -> list[File]:
        return self._list(folder.rstrip("/") + "/")

    def match(self, pattern: str) -> list[File]:
        fixed = re.split(r"[*?\[]", pattern)[0]
        if fixed == pattern:
            return []
        return [file for file in self._list(fixed) if _matches(file.uri.split("/"), pattern.split("/"))]

    def _list(self, prefix: str) -> list[File]:
        with _calling(prefix) as (client, where):
            pages = client.get_paginator("list_objects_v2").paginate(
                Bucket=where["Bucket"], Prefix=where["Key"]
            )
            files = [
                File(f"s3://{where['Bucket']}/{item['Key']}", item["Size"], item["ETag"])
                for page in pages
                for item in page.get("Contents", ())
                if not item["Key"].endswith("/")
            ]
        return sorted(files, key=lambda file: file.uri)

    def open(self, uri: str) -> IO[bytes]:
        if (file := self.stat(uri)) is None:
            raise FileNotFoundError(f"There is no file {uri}.")
        return io.BufferedReader(_Ranges(file), min(BLOCK_BYTES, file.n_bytes + 1))

    def prepare(self, folder: str) -> None:
        # Starting an upload proves the bucket and the right to write, and shows nothing to readers.
        with _calling(folder) as (client, where):
            where["Key"] = f"{where['Key']}/.shiwake-probe".lstrip("/")
            client.abort_multipart_upload(
                **where, UploadId=client.create_multipart_upload(**where)["UploadId"]
            )

    def put(self, staged: Path, uri: str) -> None:
        with _calling(uri) as (client, where):
            client.upload_file(str(staged), **where)
        staged.unlink()

    def create(self, uri: str, content: bytes) -> bool:
        mark = {"writer": uuid.uuid4().hex}
        with _calling(uri) as (client, where):
            for n_left in reversed(range(N_TRIES)):
                try:
                    client.put_object(**where, Body=content, IfNoneMatch="*", Metadata=mark)
                    break
                except ClientError as error:
                    if _status(error) == 412:
                        # It may be our own write, sent again after its answer was lost.
                        return mark["writer"] in client.head_object(**where)["Metadata"].values()
                    if _status(error) != 409 or not n_left:
                        raise
        return True

    def delete(self, uri: str) -> None:
        with _calling(uri) as (client, where):
            client.delete_object(**where)


def _matches(names: list[str], patterns: list[str]) -> bool:
    """As on disk: * stays within a folder, and ** crosses any number of them."""
    if not names or not patterns:
        return not names and not patterns
    if patterns[0] == "**":
        return len(patterns) == 1 or _matches(names, patterns[1:]) or _matches(names[1:], patterns)
    return fnmatchcase(names[0], patterns[0]) and _matches(names[1:], patterns[1:])


class _Ranges(io.RawIOBase):
    """An object read by ranges, so that no connection idles while a slow job works through a block."""

    def __init__(self, file: File) -> None:
        self._file, self._at = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._file.n_bytes)[whence])
        return self._at

    def readall(self) -> bytes:
        return self._fetch(self._file.n_bytes)

    def readinto(self, buffer: Any) -> int:
        block = self._fetch(len(buffer))
        buffer[: len(block)] = block
        return len(block)

    def _fetch(self, n_bytes: int) -> bytes:
        end = min(self._at + n_bytes, self._file.n_bytes)
        if end <= self._at:
            return b""
        with _calling(self._file.uri) as (client, where):
            # IfMatch: an object that is replaced meanwhile fails, rather than reading as half of each.
            wanted = where | {"Range": f"bytes={self._at}-{end - 1}", "IfMatch": self._file.stamp}
            for n_left in reversed(range(N_TRIES)):  # botocore's own retries end where the body begins
                body = client.get_object(**wanted)["Body"]
                try:
                    block: bytes = body.read()
                    break
                except ReadTimeoutError, ResponseStreamingError, IncompleteReadError:
                    if not n_left:
                        raise
        self._at += len(block)
        return block
