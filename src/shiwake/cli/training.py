"""`shiwake train`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shiwake.cli.reading import LABELS, reads
from shiwake.cli.terminal import percent, say, show_table, showing_progress

if TYPE_CHECKING:
    from shiwake.lib.metrics import ClassFigures
    from shiwake.lib.routing import Routing
    from shiwake.lib.tables.options import ReadOptions
    from shiwake.tasks.versions import Registered

N_WEAKEST, N_NAMED = 5, 20


class Engine(StrEnum):
    auto = "auto"
    local = "local"
    ray = "ray"


class Preset(StrEnum):
    fast = "fast"
    best = "best"


@reads(*LABELS)
def train(
    options: ReadOptions,
    data: Annotated[str, typer.Argument(help="A file, folder, glob, s3:// URI or data set.")],
    name: Annotated[str, typer.Option(help="The model to make, or to add a version to.")],
    dev: Annotated[str | None, typer.Option(help="Labelled texts to hold out, in place of a share.")] = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            help="A Hugging Face name or folder, bigru, han, tfidf or fasttext.", show_default="by language"
        ),
    ] = None,
    preset: Annotated[
        Preset, typer.Option(help="best: a larger and far slower encoder, unless one is named.")
    ] = Preset.fast,
    method: Annotated[
        str | None,
        typer.Option(
            help="adacos, frozen, softmax, same-label, arcface, cosface or supcon.",
            show_default="adacos; softmax for multi-label",
        ),
    ] = None,
    false_reject: Annotated[
        float | None,
        typer.Option(help="The share of known texts that may be called unknown.", show_default="0.05"),
    ] = None,
    unknown_label: Annotated[
        str | None, typer.Option(help="The label of examples of what belongs to no class.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Another seed gives another model.", show_default="0")
    ] = None,
    unlabelled: Annotated[str | None, typer.Option(help="Texts for an unsupervised first stage.")] = None,
    config: Annotated[Path | None, typer.Option(help="A YAML file of further settings.")] = None,
    workers: Annotated[int, typer.Option(min=1, help="Ray Train workers, data-parallel.")] = 1,
    gpus: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="For each Ray worker.", show_default="1 if there are any"),
    ] = None,
    engine: Annotated[Engine, typer.Option(help="auto: Ray for a cluster or several workers.")] = Engine.auto,
) -> None:
    """Train a model and register it. It becomes the champion if it is the first, or passes the gate."""
    from shiwake.flows.run import run_flow
    from shiwake.flows.train import train as train_flow
    from shiwake.lib.config import Config
    from shiwake.lib.resources import Resources
    from shiwake.tasks.engine import trains_on_ray

    flags = {"encoder": encoder, "method": method, "false_reject": false_reject, "seed": seed}
    settings = Config.read(config, unknown_label=unknown_label, **flags)
    if preset is Preset.best and settings.encoder == "auto":
        settings = settings.model_copy(update={"encoder": "best"})
    resources = Resources(workers=workers, gpus=gpus)
    arguments = data, name, settings, options, dev, unlabelled, engine.value, resources
    with showing_progress():
        made = run_flow(train_flow, *arguments, orchestrate=trains_on_ray(engine.value, resources))
    show_training(made)
    show_verdict(made)


def show_training(made: Registered, verb: str = "Trained") -> None:
    config, summary, n_classes = made.manifest.config, made.manifest.summary, len(made.manifest.classes)
    say(f"{verb} {made.ref}: {n_classes:,} classes, {config.method} on {config.encoder}.")
    counts = {
        "fitted": summary.n_fit,
        "held out": summary.n_held_out,
        "of real traffic, which set the threshold": summary.n_traffic,
        "also scored by cross-fitting": summary.n_cross_fitted,
        "examples of unknown": summary.n_unknown_examples,
        "skipped for lack of a text or label": summary.n_skipped,
    }
    say(f"Rows: {', '.join(f'{n:,} {what}' for what, n in counts.items() if n)}.")
    figure = "Exact match" if made.manifest.multi_label else "Accuracy"
    say(f"{figure} on rows not trained on, before rejection: {percent(summary.accuracy)}.")
    rate = f"{percent(summary.rejected_share)} (asked: {config.false_reject:.1%})"
    say(f"Of {'the real texts of its classes' if summary.n_traffic else 'those'}, called unknown: {rate}.")
    most = made.manifest.paths.get("int8", made.manifest.paths["float32"]).highest_precision(
        config.false_reject
    )
    show_routing(summary.routing, "real texts" if summary.n_traffic else "known texts", most)
    if summary.int8_disagreement is not None:
        path = "int8" if "int8" in made.manifest.paths else "float32"
        path += ", with the shortcut," * made.manifest.has_shortcut
        say(f"Scores in {path} on a CPU; int8 changed {percent(summary.int8_disagreement)} of decisions.")
    show_weakest(summary.classes)
    if unmeasured := [c.label for c in summary.classes if c.f1 is None]:
        named = [f"{label} ({summary.class_sizes[label]})" for label in unmeasured[:N_NAMED]]
        more = f" and {len(unmeasured) - N_NAMED:,} more" * (len(unmeasured) > N_NAMED)
        say(f"Not measurable, with no row to spare (rows fitted): {', '.join(named)}{more}.")


def show_routing(routing: Routing, whole: str, most: float | None) -> None:
    answer = "not reachable" + (f" (these rows show {most:.0%} at most)" if most else "")
    if routing.share is not None:
        answer = (
            f"{routing.share:.1%} of {whole} (90% interval {percent(routing.low)} to {percent(routing.high)})"
        )
    say(f"Can be routed automatically at {routing.precision * 100:g}% precision: {answer}.")


def show_weakest(classes: list[ClassFigures], n: int | None = N_WEAKEST) -> None:
    weakest = sorted((c for c in classes if c.f1 is not None), key=lambda c: c.f1 or 0)[:n]
    rows = [(c.label, f"{c.n_rows:,}", *map(percent, (c.precision, c.recall, c.f1))) for c in weakest]
    if rows:
        show_table(("Weakest classes", "Rows", "Precision", "Recall", "F1"), rows)


def show_verdict(made: Registered) -> None:
    if made.verdict.passed:
        say(f"{made.ref} is the champion: {made.verdict.reason}.")
    else:
        say(f"{made.ref} is not the champion: {made.verdict.reason}.")
        say(f"To use it anyway: shiwake models promote {made.ref}")
