"""A dump into classes, or unknown."""

from prefect import flow

from shiwake.lib.sorter import Tally
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.registry import open_model
from shiwake.tasks.scoring import classify_dump


@flow
def classify(
    dump: str,
    model: str,
    out: str,
    options: ReadOptions | None = None,
    false_reject: float | None = None,
    threshold: str | None = None,
) -> Tally:
    return classify_dump(dump, open_model(model), out, options or ReadOptions(), false_reject, threshold)
