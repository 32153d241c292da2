"""Any source into a new version of a data set."""

from datetime import date
from pathlib import Path

from prefect import flow

from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.alerts import alert_failure
from shiwake.tasks.datasets import load_manifest
from shiwake.tasks.deliveries import open_delivery
from shiwake.tasks.following import follow, followed
from shiwake.tasks.ingestion import Ingested, commit_version, store_parts


@flow
def ingest(
    source: str,
    name: str,
    options: ReadOptions | None = None,
    since: date | None = None,
    until: date | None = None,
    data_dir: Path | None = None,
    replace: bool = False,
) -> Ingested:
    """With replace, the source is read afresh and what it brought before is left out of the new version."""
    latest = load_manifest(name)
    known = None if replace else latest
    delivery = open_delivery(
        source, options or ReadOptions(), known, since=since, until=until, data_dir=data_dir
    )
    parts = store_parts(name, delivery, known)
    ingested = commit_version(name, delivery, parts, replace=replace)
    if not until:
        follow(name, source, options or ReadOptions())
    return ingested


@flow(on_failure=[alert_failure], on_crashed=[alert_failure])
def refresh(dataset: str) -> list[Ingested]:
    """Ingest what is new in each source of a data set.

    Args:
        dataset: A name given to `shiwake ingest`.
    """
    name, sources = followed(dataset)
    return [ingest.fn(source.uri, name, source.options) for source in sources]
