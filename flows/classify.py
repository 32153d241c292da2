"""A dump into classes, or unknown."""

from functools import partial

from prefect import flow

from shiwake.lib.errors import UserError
from shiwake.lib.tables.options import ReadOptions
from shiwake.lib.tally import Tally
from shiwake.tasks.alerts import alert_failure
from shiwake.tasks.arrivals import find_arrivals
from shiwake.tasks.engine import Engine
from shiwake.tasks.jobs import hooks
from shiwake.tasks.registry import open_model
from shiwake.tasks.scoring import classify_dump


@flow(**hooks())
def classify(
    dump: str,
    model: str,
    out: str,
    options: ReadOptions | None = None,
    false_reject: float | None = None,
    threshold: str | None = None,
    engine: Engine = "auto",
    precision: float | None = None,
) -> Tally:
    """Give each row of a dump a class, or unknown.

    Args:
        dump: A file, folder, glob, s3:// URI or data set.
        model: NAME, NAME@alias or NAME/3.
        out: A .parquet, .jsonl, .csv, .tsv or .xlsx file, or a folder.
        options: Which columns to read.
        false_reject: The share of known texts that may be called unknown. By default the model's.
        threshold: In place of false_reject: auto, valley or a novelty.
        engine: auto takes Ray for a large dump.
        precision: Adds the column auto, true for the rows that can be routed at this precision, such as 0.95.
    """
    # The steps are listed in classify_dump, which a small job calls without importing Prefect.
    opened = open_model(model)  # once, so that an alias that moves meanwhile changes nothing
    options = options or ReadOptions()
    return classify_dump(dump, opened, out, options, false_reject, threshold, engine, model, precision)


@flow(**hooks(alert_failure))
def classify_new(prefix: str, model: str, out: str, options: ReadOptions | None = None) -> list[str]:
    """Classify each dump that has arrived since the last run, once.

    Args:
        prefix: The folder or s3:// prefix under which dumps arrive.
        model: NAME, NAME@alias or NAME/3.
        out: The folder for the results: a Parquet file for each dump, under the dump's name.
        options: Which columns to read.
    """
    arrivals, written, faults = find_arrivals(prefix, model, out), [], []
    if not arrivals.files:
        return []
    opened, options = open_model(model), options or ReadOptions()
    for file in arrivals.files:
        try:
            job = partial(classify_dump, file.uri, opened, options=options, model_name=model)
            written.append(arrivals.take(file, job))
        except Exception as error:  # one bad dump must not hold up those behind it, night after night
            faults.append(f"{file.uri}: {error}")
    if faults:
        opening = f"{len(faults)} of {len(arrivals.files)} dumps failed. The next run tries them again."
        raise UserError("\n".join([opening, *faults]))
    return list(filter(None, written))
