"""A classification job as an MLflow run."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from shiwake.lib.tally import Tally
from shiwake.tasks.tracking import recording

EXPERIMENT = "classify"


@contextmanager
def scoring_run(about: Mapping[str, Any]) -> Iterator[Callable[[Tally, int, float], None]]:
    """Gives the call that records the results, the rows scored in this attempt, and its seconds."""

    def record(tally: Tally, n_scored: int, seconds: float) -> None:
        statuses = {
            f"n_{status}": tally.statuses[status] for status in ("known", "unknown", "empty", "invalid")
        }
        run.log_metrics(
            tally.summary() | statuses | {"seconds": seconds, "rows_per_second": n_scored / seconds}
        )
        mix = tally.classes.most_common()
        run.log_table("classes", [{"label": x, "n_rows": n, "share": n / tally.n_rows} for x, n in mix])

    with recording(EXPERIMENT, about["input"].rpartition("/")[2]) as run:
        run.log_params(about)
        run.log_input(about["input"], about["input"], about["input_sha256"], "classify")
        yield record
