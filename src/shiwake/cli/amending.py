"""`shiwake add` and `calibrate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from shiwake.cli.reading import LABELS, reads
from shiwake.cli.terminal import percent, say, show_table, showing_progress
from shiwake.cli.training import N_NAMED, N_WEAKEST, show_training, show_verdict

if TYPE_CHECKING:
    from shiwake.lib.saved import Summary
    from shiwake.lib.tables.options import ReadOptions

Ref = Annotated[str, typer.Option("--model", help="NAME, NAME@alias or NAME/3.")]


@reads(*LABELS)
def add(
    options: ReadOptions,
    data: Annotated[
        str, typer.Argument(help="Labelled texts: new classes, further examples or corrections.")
    ],
    model: Ref,
) -> None:
    """Make a new version that knows these rows too, without training the encoder."""
    from shiwake.tasks import amending

    with showing_progress():
        base, made = amending.add(data, model, options)
    before, after = base.manifest.summary, made.manifest.summary
    new = [f"{name} ({n})" for name, n in after.class_sizes.items() if name not in base.classes]
    more = f" and {len(new) - N_NAMED:,} more" * (len(new) > N_NAMED)
    say(f"Made {made.ref} from version {base.version}, with {after.n_fit - before.n_fit:,} more texts.")
    if new:
        say(f"New classes (texts): {', '.join(new[:N_NAMED])}{more}.")
    if after.n_unknown_examples != before.n_unknown_examples:
        say(f"Examples of unknown: {after.n_unknown_examples:,}.")
    show_change(before, after)
    show_verdict(made)


@reads(*LABELS)
def calibrate(
    options: ReadOptions,
    data: Annotated[
        str, typer.Argument(help="A random sample of real texts, labelled; or a review workbook.")
    ],
    model: Ref,
) -> None:
    """Make a new version whose threshold and confidence are set on real traffic."""
    from shiwake.tasks import amending

    with showing_progress():
        base, made = amending.calibrate(data, model, options)
    show_training(made, f"Calibrated version {base.version} as")
    show_verdict(made)


def show_change(before: Summary, after: Summary) -> None:
    if after.n_cross_fitted:
        say("The effect on the old classes is not measurable: this model holds out too few rows.")
        return
    n_rows = {c.label: c.n_rows for c in before.classes}
    was = {c.label: c.recall for c in before.classes if c.recall is not None}
    changes = sorted(
        (c.recall - was[c.label], c.label, c.n_rows, c.recall)
        for c in after.classes
        if c.label in was and c.recall is not None and c.recall != was[c.label]
    )
    say(f"Old classes whose recall on held-out rows changed: {len(changes):,} of {len(was):,}.")
    if changes:
        rows = [
            (name, f"{percent(was[name])} of {n_rows[name]:,}", f"{percent(now)} of {n:,}")
            for _, name, n, now in changes[: 2 * N_WEAKEST]
        ]
        show_table(("Those that lost most", "Before", "After"), rows)
