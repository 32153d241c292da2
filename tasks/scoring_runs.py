"""A classification job as an MLflow run, and how it compares with the jobs before it."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from statistics import median
from typing import Any

from shiwake.lib.progress import Notice, tell
from shiwake.lib.tally import Tally
from shiwake.tasks.alerts import alert
from shiwake.tasks.registry import REFERENCE
from shiwake.tasks.step import step
from shiwake.tasks.storage import key_of
from shiwake.tasks.tracking import Run, client, recording

EXPERIMENT = "classify"
LEAST_JUMP, N_EARLIER = 0.05, 7
_SERIES = "shiwake.series"  # equal for the jobs whose unknown shares can be compared


@contextmanager
def scoring_run(about: Mapping[str, Any]) -> Iterator[Run]:
    with recording(EXPERIMENT, about["input"].rpartition("/")[2], {_SERIES: _series(about)}) as run:
        run.log_params(about)
        run.log_input(about["input"], about["input"], about["input_sha256"], "classify")
        yield run


@step
def log_tally(run: Run, about: Mapping[str, Any], tally: Tally, n_scored: int, seconds: float) -> None:
    """n_scored rows were scored in this attempt."""
    statuses = {f"n_{status}": tally.statuses[status] for status in ("known", "unknown", "empty", "invalid")}
    run.log_metrics(tally.summary() | statuses | {"seconds": seconds, "rows_per_second": n_scored / seconds})
    mix = tally.classes.most_common()
    run.log_table("classes", [{"label": x, "n_rows": n, "share": n / tally.n_rows} for x, n in mix])

    query = f"tags.`{_SERIES}` = '{_series(about)}' AND status = 'FINISHED' AND metrics.unknown_share >= 0"
    earlier = [found.data.metrics for found in client().search_runs([run.experiment_id], query, 1, N_EARLIER)]
    if earlier and (share := tally.unknown_share):
        usual = median(metrics["unknown_share"] for metrics in earlier)
        n_usual = median(metrics["n_known"] + metrics["n_unknown"] for metrics in earlier)
        if has_jumped(usual, n_usual, share, statuses["n_known"] + statuses["n_unknown"]):
            message = f"{share:.1%} of {about['input']} is unknown to {about['model']}; {usual:.1%} is usual."
            tell(Notice(message))
            alert("unknown-share-jumped", about["model"], message, share=share, usual=usual)


def has_jumped(usual: float, n_usual: float, share: float, n: float) -> bool:
    """By five points, and by more than three standard errors, so that small dumps raise no false alarm."""
    pooled = (usual * n_usual + share * n) / (n_usual + n)
    return share - usual > max(LEAST_JUMP, 3 * math.sqrt(pooled * (1 - pooled) * (1 / n_usual + 1 / n)))


def _series(about: Mapping[str, Any]) -> str:
    """A series goes on across versions: one that suddenly rejects more is worth hearing of too."""
    named = REFERENCE.fullmatch(about["model"])
    return key_of(named["name"] if named else about["model"], about["false_reject"], about["threshold"])
