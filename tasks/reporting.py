"""A job's report: written beside its results, and attached to its MLflow run."""

import re
from pathlib import PurePath

from shiwake.lib.errors import UserError
from shiwake.lib.progress import Notice, tell
from shiwake.lib.report import as_page
from shiwake.tasks.results import Results, writing_file
from shiwake.tasks.storage import absolute, printable, store


def write_report(results: Results, out: str | None) -> tuple[str, str | None]:
    """Where the page is, and the run that has it too."""
    uri = absolute(results.source)
    if store(uri).stat(uri):
        beside = f"{uri.removesuffix(PurePath(uri).suffix)}.report.html"
    else:
        beside = "report.html" if re.search(r"[*?\[]", uri) else f"{uri}/_report.html"
    with writing_file(out or beside, ".html", results) as path:
        page = as_page(results.batches(), results.model, results.about, printable(results.source))
        path.write_text(page, encoding="utf-8")
    run_id = results.about.get("run_id")
    return out or beside, run_id if run_id and _attach(page, run_id) else None


def _attach(page: str, run_id: str) -> bool:
    from mlflow import MlflowException

    from shiwake.tasks.tracking import client

    try:
        client().log_text(run_id, page, "report.html")
    except (MlflowException, UserError) as error:
        tell(Notice(f"The page is not attached to the run {run_id}. Is this the job's MLflow? {error}"))
        return False
    return True
