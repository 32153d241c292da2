"""A dump into classes, or unknown."""

from prefect import flow

from shiwake.lib.tables.options import ReadOptions
from shiwake.lib.tally import Tally
from shiwake.tasks.engine import Engine
from shiwake.tasks.jobs import STOP_JOBS
from shiwake.tasks.registry import open_model
from shiwake.tasks.scoring import classify_dump


@flow(**STOP_JOBS)
def classify(
    dump: str,
    model: str,
    out: str,
    options: ReadOptions | None = None,
    false_reject: float | None = None,
    threshold: str | None = None,
    engine: Engine = "auto",
) -> Tally:
    """The steps are listed in classify_dump, which a small job calls without importing Prefect."""
    opened = open_model(model)  # once, so that an alias that moves meanwhile changes nothing
    return classify_dump(dump, opened, out, options or ReadOptions(), false_reject, threshold, engine, model)
