"""The options of every command that reads a table."""

from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

_OPTIONS = {  # by field of ReadOptions: the type, the default and the help
    "text": (str, "text", "The column of texts."),
    "label": (str, "label", "The column of labels, or a,b,c when each column is a label."),
    "id": (str | None, None, "The column of ids."),
    "keep": (list[str] | None, None, "A further column to carry along. Repeat for more."),
    "label_sep": (str | None, None, "What stands between several labels in a cell."),
    "encoding": (str | None, None, "Needed unless the file is UTF-8, UTF-16 or cp932."),
    "sheet": (str | None, None, "The workbook's sheet, if several have the columns."),
}
LABELS, ROWS = ("label", "label_sep"), ("id", "keep")


def reads(*further: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command --text, --encoding, --sheet and the further flags, as its parameter `options`."""
    names = [name for name in _OPTIONS if name in ("text", "encoding", "sheet", *further)]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def call(**given: Any) -> None:
            from shiwake.lib.tables.options import ReadOptions

            chosen = {name: value for name in names if (value := given.pop(name)) is not None}
            command(options=ReadOptions(**chosen), **given)

        declared = signature(command, annotation_format=Format.FORWARDREF)  # ReadOptions is imported late
        own = [each for each in declared.parameters.values() if each.name != "options"]
        parameters = [*own, *map(_parameter, names)]
        vars(call)["__signature__"] = declared.replace(parameters=parameters)  # Typer reads both
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        return call

    return decorate


def _parameter(name: str) -> Parameter:
    kind, default, meaning = _OPTIONS[name]
    option = typer.Option(help=meaning, rich_help_panel="Reading")
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])
