"""Scores a dump in this process, a batch at a time."""

from shiwake.lib.evaluation import evaluate
from shiwake.lib.metrics import Evaluation
from shiwake.lib.model import Model
from shiwake.lib.progress import Advance, tell
from shiwake.lib.rows import Labelled
from shiwake.lib.sorter import Sorter, Tally, result_schema
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.outputs import open_output
from shiwake.tasks.sources import count_rows, read_batches, read_labelled
from shiwake.tasks.step import step

_STEP_ROWS = 8192  # between two moves of the progress bar


@step
def classify_dump(
    dump: str, model: Model, out: str, options: ReadOptions, false_reject: float | None, threshold: str | None
) -> Tally:
    is_workbook = out.lower().endswith(".xlsx")
    n_rows = count_rows(dump, options, exact=is_workbook)
    schema = result_schema(model.multi_label, dict.fromkeys(options.keep))
    with open_output(out, schema, n_rows=n_rows if is_workbook else None) as output:
        sorter = Sorter(model, false_reject, threshold, lambda: read_batches(dump, options, labelled=False))
        tally = Tally(sorter.threshold)
        for batch in read_batches(dump, options, labelled=False):
            for start in range(0, len(batch), _STEP_ROWS):
                tell(Advance("Classifying", tally.n_rows, n_rows and max(n_rows, tally.n_rows)))
                results = sorter.sort(batch.slice(start, _STEP_ROWS), tally.n_rows)
                output.write(results)
                tally.add(results)
    return tally


def evaluate_source(
    data: str, model: Model, options: ReadOptions, false_reject: float | None, threshold: str | None
) -> Evaluation:
    return evaluate(model, Labelled.of(read_labelled(data, options)), false_reject, threshold)
