"""Puts a model's rows into a data set, so that the next retrain has them."""

import pyarrow as pa

from shiwake.lib.model import Model
from shiwake.lib.rows import Rows
from shiwake.lib.tables.correcting import ROLE
from shiwake.lib.tables.labels import MULTI
from shiwake.tasks.datasets import load_manifest, part_uri, read_part
from shiwake.tasks.deliveries import Delivery, Piece
from shiwake.tasks.ingestion import commit_version, store_parts
from shiwake.tasks.storage import key_of


def keep_all(dataset: str, name: str, model: Model) -> None:
    """Those that the data set lacks."""
    manifest = load_manifest(dataset)
    uris = [part_uri(dataset, part) for part in manifest.parts] if manifest else []
    had = {text for uri in uris for batch in read_part(uri, ["text"]) for text in batch["text"].to_pylist()}
    _deliver(dataset, name, _table(model, [i for i, text in enumerate(model.rows.texts) if text not in had]))


def keep_reviewed(dataset: str, name: str, model: Model, since: Rows | None = None) -> None:
    """Those from `add` and `calibrate`. Like a review's answers, they replace older labels of their texts."""
    rows = model.rows
    before = (
        {(t, x, since.reviewed.get(t)) for t, x in zip(since.texts, since.labels, strict=True)}
        if since
        else set()
    )
    roles = {
        i: role
        for i, text in enumerate(rows.texts)
        if (role := rows.reviewed.get(text)) and (text, rows.labels[i], role) not in before
    }
    table = _table(model, list(roles))
    _deliver(dataset, name, table.append_column(ROLE, pa.array(roles.values(), pa.string())))


def _table(model: Model, positions: list[int]) -> pa.Table:
    labels, n = [model.rows.labels[i] for i in positions], len(positions)
    columns = {
        "text": pa.array([model.rows.texts[i] for i in positions], pa.string()),
        "id": pa.nulls(n, pa.string()),
        "label": pa.array(labels, MULTI)
        if model.multi_label
        else pa.array([x for (x,) in labels], pa.string()),
        "invalid": pa.repeat(False, n),
        "line": pa.array(range(1, n + 1), pa.int64()),
    }
    return pa.table(columns)


def _deliver(dataset: str, name: str, rows: pa.Table) -> None:
    if len(rows):
        source = f"{name} (rows {key_of(rows.to_pydict())[:8]})"
        delivery = Delivery(source, [Piece(source, None, lambda: [rows])])
        commit_version(
            dataset, delivery, store_parts(dataset, delivery, load_manifest(dataset)), replace=False
        )
