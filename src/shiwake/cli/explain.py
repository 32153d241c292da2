"""`shiwake explain`."""

from pathlib import Path
from typing import Annotated

import typer

from shiwake.cli.scoring import FalseReject
from shiwake.cli.terminal import errors, plain, say, show_table, showing_progress
from shiwake.lib.errors import UserError

N_CHARACTERS_SHOWN = 200


def explain(
    text: Annotated[str, typer.Argument(help="The text itself.")],
    models: Annotated[
        list[str], typer.Option("--model", help="NAME, NAME@alias, NAME/3 or a folder. Repeat to compare.")
    ],
    out: Annotated[Path | None, typer.Option(help="An .html page with the models side by side.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object a line, one a model.")] = False,
    false_reject: FalseReject = None,
) -> None:
    """Show the decision on one text, its nearest training texts and the words that counted."""
    from shiwake.lib import explanation
    from shiwake.lib.words import shorten
    from shiwake.tasks.registry import open_model

    if out and out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out writes an HTML page, so its name must end in .html: {out}. Or use --json.")
    with showing_progress():
        found = [explanation.explain(open_model(ref), text, false_reject, name=ref) for ref in models]
    for one in found:
        if as_json:
            typer.echo(one.model_dump_json())
            continue
        say(f"{one.model} ({one.encoder}, {one.method})")
        say(one.verdict)
        say(one.figures)
        nearest = (
            (f"{n.distance:.3f}", ", ".join(n.labels) or "(none)", shorten(n.text, N_CHARACTERS_SHOWN))
            for n in one.neighbours
        )
        show_table(("Distance", "Label", "Nearest training texts"), nearest)
        if words := one.weightiest():
            say(f"Weight: {one.meaning}.")
            n = 3 if words[0].label else 2
            weights = ((f"{w.weight:+.3f}", shorten(w.text), w.label)[:n] for w in words)
            show_table(("Weight", "Word", "Label")[:n], weights)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(explanation.as_page(found), encoding="utf-8", errors="replace")
        errors.print(plain(f"Wrote {out}."), soft_wrap=True)
