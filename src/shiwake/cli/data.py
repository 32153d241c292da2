"""`shiwake check`, `ingest` and `catalogue`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shiwake.cli.reading import LABELS, ROWS, reads
from shiwake.cli.review import show_answers
from shiwake.cli.terminal import percent, say, show_table, showing_progress

if TYPE_CHECKING:
    from shiwake.lib.tables.options import ReadOptions

N_CLASSES_SHOWN = 30
N_CASES_SHOWN = 10
N_MISLABELLED_SHOWN = 100
N_ROWS_SHOWN = 20
LANGUAGES = {"en": "English", "ja": "Japanese", "zh": "Chinese", "other": "other or mixed"}
DAY = ["%Y-%m-%d"]


@reads(*LABELS)
def check(
    options: ReadOptions,
    data: Annotated[str, typer.Argument(help="A file, folder, glob, s3:// URI or data set.")],
    dev: Annotated[str | None, typer.Option(help="Held-out data, to be checked for overlap too.")] = None,
    encoder: Annotated[str, typer.Option(help="The encoder for the length limit and --deep.")] = "auto",
    deep: Annotated[bool, typer.Option("--deep", help="Encode the texts to find wrong labels.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="List every class, case and row.")] = False,
) -> None:
    """Show class sizes and the rows that need attention before training."""
    from shiwake.tasks.checking import check_source

    with showing_progress():
        report, information = check_source(data, dev, options, encoder, deep=deep)

    kind = "labels, any number a row" if report.multi_label else "classes"
    say(f"{report.n_rows:,} rows, {report.n_usable:,} usable; {len(report.classes):,} {kind}.")
    say(f"Language: {LANGUAGES[report.language]}. Texts cut by the encoder: {percent(report.cut_share)}.")
    say(f"Expected mutual information of a word and the label: {information.expected:.4f} nats.")
    tied = {name: ", ".join(found.word for found in words) for name, words in information.words.items()}
    classes = [
        (name, f"{n:,}", percent(n / report.n_usable), tied.get(name, ""))
        for name, n in report.classes.items()
    ]
    if len(classes) > N_CLASSES_SHOWN and not everything:
        half = N_CLASSES_SHOWN // 2
        classes[half:-half] = [(f"… {len(classes) - 2 * half:,} more (--all)", "", "", "")]
    show_table(("Class", "Rows", "Share", "Words most tied to it"), classes)
    for finding in report.findings:
        say(f"{finding.summary}. {finding.remedy}")
        n_shown = N_MISLABELLED_SHOWN if finding.kind == "mislabelled" else N_CASES_SHOWN
        cases = finding.cases if everything else finding.cases[:n_shown]
        for case in cases:
            say(f"  {case.describe(None if everything else N_ROWS_SHOWN)}")
        if len(cases) < len(finding.cases):
            say(f"  … {len(finding.cases) - len(cases):,} more (--all)")
        say("")
    if not report.findings:
        say("Nothing needs attention.")


@reads(*LABELS, *ROWS)
def ingest(
    options: ReadOptions,
    source: Annotated[
        str,
        typer.Argument(help="A file, folder, glob, s3:// URI, arxiv:cs.CL,cs.AI or a name in the catalogue."),
    ],
    name: Annotated[str, typer.Option(help="The data set to make or add to.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Leave out of the new version what this source brought before.")
    ] = False,
    since: Annotated[datetime | None, typer.Option(formats=DAY, help="arXiv: the first day.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=DAY, help="arXiv: the last day.")] = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="Read a public data set from this folder instead of downloading it.")
    ] = None,
) -> None:
    """Store a source's rows as a new version of a data set."""
    from shiwake.flows.ingest import ingest as ingest_flow
    from shiwake.flows.run import run_flow
    from shiwake.lib.rows import NO_CLASS
    from shiwake.tasks.reviewing import answers_in

    first, last = (day.date() if day else None for day in (since, until))
    with showing_progress():
        result = run_flow(ingest_flow, source, name, options, first, last, data_dir, replace)

    manifest = result.manifest
    change = (
        f"{result.n_added:,} rows read, {result.n_removed:,} replaced" if result.is_new else "nothing new"
    )
    n_classes = len(manifest.classes.keys() - {NO_CLASS})
    say(f"{name}/{manifest.version}: {manifest.n_rows:,} rows, {n_classes:,} classes ({change}).")
    if manifest.splits:
        say("Splits: " + ", ".join(f"{name}:{split} ({n:,})" for split, n in manifest.splits.most_common(10)))
    if n_invalid := sum(part.n_invalid for part in manifest.parts):
        say(f"Damaged rows, marked invalid: {n_invalid:,}. `shiwake check {name}` lists them.")
    if result.n_lingering:
        say(
            f"Rows kept although their file no longer has them: {result.n_lingering:,}. --replace drops them."
        )
    for credit in manifest.credits.values():
        say(f"Credit: {credit}")
    for answers in answers_in(source, options):
        show_answers(answers)


def catalogue() -> None:
    """List the public data sets that `ingest` knows by name."""
    from shiwake.lib import catalogue as public

    entries = public.catalogue().items()
    show_table(
        ("Name", "Licence", "Credit"), ((name, entry.licence, entry.credit) for name, entry in entries)
    )
