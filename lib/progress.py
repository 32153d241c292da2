"""How long work tells whoever is watching. The CLI draws bars; by default nobody listens."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Advance:
    stage: str
    done: int
    total: int | None = None


@dataclass(frozen=True)
class Notice:
    message: str
    quotes_texts: bool = False  # and so is for the user's own terminal, and for no log


@dataclass(frozen=True)
class Epoch:
    number: int
    metrics: dict[str, float]
    cell: str = ""  # its name, in a grid


@dataclass(frozen=True)
class Milestone:
    cell: str
    state: Literal["started", "finished", "failed"]
    reason: str = ""


Event = Advance | Notice | Epoch | Milestone
Listener = Callable[[Event], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


def tell(event: Event) -> None:
    for listener in _listeners.get():
        listener(event)


def throttled(listener: Listener, interval_s: float = 0.5) -> Listener:
    """For a listener in another process: passes on a stage's first and last step, and a few between."""
    last: dict[str, float] = {}

    def hear(event: Event) -> None:
        if isinstance(event, Advance) and event.done != event.total:
            if event.stage in last and time.monotonic() - last[event.stage] < interval_s:
                return
            last[event.stage] = time.monotonic()
        listener(event)

    return hear


def unheard() -> AbstractContextManager[None]:
    """Nobody hears the block's events."""
    return listening(lambda _: None, alone=True)


@contextmanager
def listening(listener: Listener, *, alone: bool = False) -> Iterator[None]:
    """Send the block's events to listener, and to those already listening unless alone."""
    token = _listeners.set((listener,) if alone else tuple(dict.fromkeys([*_listeners.get(), listener])))
    try:
        yield
    finally:
        _listeners.reset(token)
