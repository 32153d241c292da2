"""The sources that a data set follows: each file, folder, prefix or arXiv query, and how it was read."""

from datetime import UTC, datetime

from shiwake.lib.catalogue import catalogue
from shiwake.lib.errors import UserError
from shiwake.lib.progress import Notice, tell, unheard
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.datasets import REFERENCE, Followed, folder_of, identify, load_manifest, sources_of
from shiwake.tasks.deliveries import ARXIV
from shiwake.tasks.sources import NoFiles, find_files
from shiwake.tasks.step import step
from shiwake.tasks.storage import absolute, key_of, printable, write_bytes


@step
def follow(name: str, source: str, options: ReadOptions) -> None:
    """Kept beside the versions, since a folder that brings nothing new today makes no version."""
    is_query = source.startswith(f"{ARXIV}:")
    is_fixed = source.partition(":")[0] in catalogue() or identify(source)
    if is_query or not is_fixed or _has_files(source):
        uri = source if is_query else printable(absolute(source))
        if not any((known.uri, known.options) == (uri, options) for known in sources_of(name)):
            entry = Followed(uri=uri, options=options, since=datetime.now(UTC))
            write_bytes(f"{folder_of(name)}/sources/{key_of(uri)}.json", entry.model_dump_json().encode())


@step
def followed(dataset: str) -> tuple[str, list[Followed]]:
    """The data set's name, and those of its sources that are within reach, the oldest first."""
    named = REFERENCE.fullmatch(dataset)
    if named is None or load_manifest(named["name"]) is None:
        raise UserError(
            f"There is no data set {dataset!r}. Make it with `shiwake ingest SOURCE --name NAME`."
        )
    sources = []
    for source in sources_of(named["name"]):
        if source.uri.startswith(f"{ARXIV}:") or _has_files(source.uri):
            sources.append(source)
        else:
            tell(Notice(f"{source.uri} is gone, or on another machine. The rows that it brought stay."))
    return named["name"], sources


def _has_files(source: str) -> bool:
    try:
        with unheard():
            return bool(find_files(source))
    except NoFiles:
        return False
