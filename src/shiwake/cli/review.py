"""`shiwake review`, `discover` and `report`."""

import json
from collections import Counter
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from shiwake.cli.terminal import errors, percent, plain, say, show_table, showing_progress

if TYPE_CHECKING:
    from shiwake.lib.tables.answers import Answers

N_TOPICS_SHOWN = 30

Source = Annotated[str, typer.Argument(help="What `shiwake classify` wrote: a file, folder or s3:// URI.")]
ModelRef = Annotated[
    str | None,
    typer.Option(
        "--model", help="NAME, NAME@alias, NAME/3 or a folder.", show_default="the one that decided"
    ),
]


def review(
    results: Source,
    out: Annotated[str, typer.Option(help="The .xlsx file to write.")],
    budget: Annotated[int, typer.Option(help="The number of rows to be answered.")] = 300,
    random: Annotated[
        int | None, typer.Option(help="How many of them are a random sample.", show_default="a fifth")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Another seed gives other rows.")] = 0,
    model: ModelRef = None,
) -> None:
    """Write a workbook of the rows most worth a person's time."""
    from shiwake.lib.review import choose_rows, write_review
    from shiwake.tasks.results import open_results, writing_file

    with showing_progress():
        opened = open_results(results, model)
        with writing_file(out, ".xlsx", opened) as path:
            chosen = choose_rows(opened.batches(), opened.model, budget, random, seed)
            write_review(path, chosen, opened.model)
    kinds = ", ".join(f"{n:,} {why}" for why, n in Counter(why for why, _ in chosen.asked).items())
    say(f"Wrote {len(chosen.asked):,} rows to {out}{': ' * bool(kinds)}{kinds}.")
    say(f"Fill in the column label, then run `shiwake ingest {out} --name DATASET`.")


def discover(
    results: Source,
    model: ModelRef = None,
    out: Annotated[str | None, typer.Option(help="An .xlsx file in which to name the topics.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="List every topic.")] = False,
) -> None:
    """Group the unknown rows into candidate classes."""
    from shiwake.lib import topics
    from shiwake.lib.words import shorten
    from shiwake.tasks.results import open_results, writing_file

    with showing_progress():
        opened = open_results(results, model)
        with writing_file(out, ".xlsx", opened) if out else nullcontext() as path:
            found = topics.discover(opened.batches(), opened.model)
            if path:
                topics.write_topics(path, found.topics, opened.model)
    if as_json:
        listed = [
            {"topic": t.number, "size": len(t.rows), "keywords": t.keywords, "typical": t.typical}
            | {"nearest_label": t.nearest_label, "rows": t.rows}
            for t in found.topics
        ]
        counts = {"n_unknown": found.n_unknown, "n_grouped": found.n_grouped, "n_noise": found.n_noise}
        typer.echo(json.dumps(counts | {"topics": listed}))
    else:
        say(f"Unknown rows: {found.n_grouped:,}. Topics: {len(found.topics):,}. In none: {found.n_noise:,}.")
        if shown := found.topics[: None if everything else N_TOPICS_SHOWN]:
            rows = (
                (
                    t.number,
                    f"{len(t.rows):,}",
                    ", ".join(t.keywords),
                    shorten(t.texts[0], 80),
                    t.nearest_label,
                )
                for t in shown
            )
            show_table(("Topic", "Rows", "Keywords", "Most typical text", "Nearest class"), rows)
        if len(shown) < len(found.topics):
            say(f"… {len(found.topics) - len(shown):,} more (--all)")
    if out:
        advice = f"Wrote {out}. Name its topics, then run `shiwake ingest {out} --name DATASET`."
        errors.print(plain(advice), soft_wrap=True)


def report(
    results: Source,
    out: Annotated[
        str | None, typer.Option(help="The .html file to write.", show_default="beside the results")
    ] = None,
    model: ModelRef = None,
) -> None:
    """Write one HTML page on a job's results, and attach it to the job's MLflow run."""
    from shiwake.tasks.reporting import write_report
    from shiwake.tasks.results import open_results

    with showing_progress():
        place, run_id = write_report(open_results(results, model), out)
    say(f"Wrote {place}{f', and attached it to the MLflow run {run_id}' * bool(run_id)}.")


def show_answers(answers: Answers) -> None:
    from shiwake.lib.error_rate import error_rates
    from shiwake.lib.rows import NO_CLASS

    say(f"{answers.file}: {len(answers.rows):,} rows answered, {answers.n_blank:,} blank.")
    known = {NO_CLASS, *answers.key.classes}
    if new := Counter(label for answer in answers.rows for label in answer.labels if label not in known):
        say("Not classes of that model: " + ", ".join(f"{label} ({n:,})" for label, n in new.most_common(20)))
    rates = error_rates(answers)
    for name, rate in ("Estimated error rate", rates.overall), ("Among rows called known", rates.known):
        if rate.n:
            low, high = map(percent, rate.interval)
            counts = f"{rate.n_wrong:,} of {rate.n:,} random rows"
            say(f"{name}: {percent(rate.n_wrong / rate.n)} ({counts}; 95% interval {low} to {high}).")
    if n_blank := rates.n_drawn - rates.overall.n:
        say(f"Random rows with no answer: {n_blank:,}. Skipping easy or hard ones skews the estimate.")
