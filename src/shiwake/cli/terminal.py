"""Results on standard output; bars and notices on standard error. Users' text is never markup."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Column, Table

from shiwake.lib.progress import Advance, Event, Notice, listening

results = Console(markup=False, emoji=False, highlight=False)
errors = Console(markup=False, emoji=False, highlight=False, stderr=True)


def plain(value: object) -> str:
    """value as text that cannot steer the terminal: control characters become spaces."""
    return "".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in str(value))


def say(line: str) -> None:
    results.print(plain(line), soft_wrap=True)


def percent(share: float | None) -> str:
    return "not measurable" if share is None else f"{share:.1%}"


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], whole: str | None = None) -> None:
    """whole: a column that is there to be copied, and so is never folded."""
    columns = (Column(name, overflow="fold", no_wrap=name == whole) for name in header)
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*("" if cell is None else plain(cell) for cell in row))
    results.print(table)


@contextmanager
def showing_progress() -> Iterator[None]:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    bars = Progress(
        *columns,
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        console=errors,
        transient=True,
        redirect_stdout=False,
        disable=not errors.is_terminal,
    )
    stages: dict[str, TaskID] = {}

    last = None

    def draw(event: Event) -> None:
        nonlocal last
        if isinstance(event, Notice) and event != last:
            last = event
            errors.print(plain(event.message), style="yellow", soft_wrap=True)
        elif isinstance(event, Advance):
            if event.stage not in stages:
                stages[event.stage] = bars.add_task(event.stage, total=event.total, completed=event.done)
            bars.update(stages[event.stage], completed=event.done, total=event.total)

    with bars, listening(draw):
        yield
