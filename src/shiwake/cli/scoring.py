"""`shiwake classify` and `evaluate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from shiwake.cli.reading import LABELS, ROWS, reads
from shiwake.cli.terminal import percent, say, show_table, showing_progress
from shiwake.cli.training import N_WEAKEST, Engine, show_routing, show_weakest

if TYPE_CHECKING:
    from shiwake.lib.tables.options import ReadOptions
    from shiwake.lib.tally import Tally

N_CLASSES_SHOWN = 10

ModelRef = Annotated[str, typer.Option("--model", help="NAME, NAME@alias, NAME/3 or a model's folder.")]
FalseReject = Annotated[
    float | None,
    typer.Option(help="The share of known texts that may be called unknown.", show_default="the model's"),
]
Threshold = Annotated[
    str | None, typer.Option(help="auto or valley, which are fitted to these texts, or a novelty.")
]


@reads(*ROWS)
def classify(
    options: ReadOptions,
    dump: Annotated[str, typer.Argument(help="A file, folder, glob, s3:// URI or data set.")],
    model: ModelRef,
    out: Annotated[str, typer.Option(help="A .parquet, .jsonl, .csv, .tsv or .xlsx file, or a folder.")],
    false_reject: FalseReject = None,
    threshold: Threshold = None,
    precision: Annotated[
        float | None, typer.Option(help="Add the column auto: the rows that can be routed at this precision.")
    ] = None,
    engine: Annotated[Engine, typer.Option(help="auto: Ray for a large dump.")] = Engine.auto,
) -> None:
    """Give each row of a dump a class, or unknown."""
    from shiwake.tasks.engine import SOME_ROWS, scores_on_ray
    from shiwake.tasks.registry import open_model
    from shiwake.tasks.scoring import classify_dump
    from shiwake.tasks.sources import count_rows

    settings = out, options, false_reject, threshold
    with showing_progress():
        n_rows = count_rows(dump, options) or 0
        if (on_ray := scores_on_ray(engine.value, n_rows)) or n_rows > SOME_ROWS:
            from shiwake.flows.classify import classify as classify_flow
            from shiwake.flows.run import run_flow

            tally = run_flow(
                classify_flow, dump, model, *settings, engine.value, precision, orchestrate=on_ray
            )
        else:
            tally = classify_dump(dump, open_model(model), *settings, engine.value, model, precision)
    show_tally(tally, out)


def show_tally(tally: Tally, out: str) -> None:
    n = tally.n_rows
    statuses = ", ".join(
        f"{count:,} {status} ({count / n:.1%})" for status, count in tally.statuses.most_common()
    )
    say(f"Wrote {n:,} rows to {out}{': ' * bool(n)}{statuses}.")
    if tally.n_auto is not None:
        say(f"Marked auto: {tally.n_auto:,} ({tally.n_auto / n:.1%}).")
    if tally.n_truncated:
        say(f"Too long to be read to the end, and marked truncated: {tally.n_truncated:,}.")
    if (share := tally.threshold.unknown_share) is not None:
        say(f"An estimated {percent(share)} of this dump belongs to no class.")
    if commonest := tally.classes.most_common(N_CLASSES_SHOWN):
        rows = [(label, f"{count:,}", percent(count / n)) for label, count in commonest]
        show_table(("Commonest classes", "Rows", "Share"), rows)


@reads(*LABELS)
def evaluate(
    options: ReadOptions,
    data: Annotated[
        str, typer.Argument(help="Labelled texts. A label that the model lacks counts as unknown.")
    ],
    model: ModelRef,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="List every class.")] = False,
    false_reject: FalseReject = None,
    threshold: Threshold = None,
    precision: Annotated[float, typer.Option(help="For the share that can be routed automatically.")] = 0.95,
) -> None:
    """Measure a model on labelled texts."""
    from shiwake.lib import evaluation
    from shiwake.lib.rows import Labelled
    from shiwake.tasks.registry import open_model
    from shiwake.tasks.sources import read_labelled

    with showing_progress():
        opened = open_model(model)
        found = evaluation.evaluate(
            opened, Labelled.of(read_labelled(data, options)), false_reject, threshold, precision
        )
    if as_json:
        typer.echo(found.model_dump_json())
        return
    skipped = f", {found.n_skipped:,} skipped for lack of a text or label" * bool(found.n_skipped)
    say(f"Rows: {found.n_known:,} of the model's classes, {found.n_unknown:,} of others{skipped}.")
    if found.n_fitted:
        say(f"The model was trained on {found.n_fitted:,} of them. Only the others show how it will do.")
    closed = "Accuracy" if found.exact_match is None else "Exact match"
    figures = {
        "Accuracy, unknown being a class": found.accuracy,
        "Macro-F1, unknown being a class": found.macro_f1,
        "Micro-F1, unknown being a class": found.micro_f1,
        f"{closed} without rejection": found.known_accuracy,
        "Known texts called unknown": found.false_reject_rate,
        "Unknown texts called unknown": found.unknown_recall,
        "AUROC of known against unknown": found.auroc,
        "Calibration error of the confidence": found.calibration_error,
    }
    show_table(("Figure", "Value"), ((name, percent(value)) for name, value in figures.items()))
    show_routing(found.routing, "these rows", found.highest_precision)
    show_weakest(found.classes, None if everything else N_WEAKEST)
