"""Lets the training loop go on where an earlier attempt stopped. By default nothing is kept."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from shiwake.lib.workers import from_all_workers, is_first_worker

State = dict[str, Any]
Keep = Callable[[Path | None], None]  # every worker calls it together; the first gives a folder to copy

_FILE = "state.pt"
_MOST_TIME = 0.05  # the share of training that saving may take


@dataclass
class Checkpoints:
    keep: Keep
    every_s: float
    earlier: State | None
    n_loops: int = 0  # a cell may run several: cross-fitting, unlabelled texts, and then its own
    due: float = 0

    def start_loop(self) -> State | None:
        """The state to go on from, if it is this loop's. The loops before it simply run again."""
        self.n_loops += 1
        self.due = time.monotonic() + self.every_s
        if self.earlier is None or self.earlier["loop"] != self.n_loops:
            return None
        state, self.earlier = self.earlier, None
        return state

    def offer(self, state: Callable[[], State], device: torch.device) -> None:
        """Saves if it is time. The first worker's clock counts for all."""
        started = time.monotonic()
        if self.earlier or not from_all_workers(torch.tensor([float(started >= self.due)], device=device))[0]:
            return
        with TemporaryDirectory() as folder:
            if is_first_worker():
                torch.save(state() | {"loop": self.n_loops}, Path(folder, _FILE))
            self.keep(Path(folder) if is_first_worker() else None)
        now = time.monotonic()
        self.due = now + (self.every_s and max(self.every_s, (now - started) / _MOST_TIME))


current: ContextVar[Checkpoints | None] = ContextVar("checkpoints", default=None)


@contextmanager
def checkpointing(keep: Keep, every_s: float, earlier: Path | None = None) -> Iterator[None]:
    """For one cell. earlier is a copy of the last folder that keep was given."""
    token = current.set(
        Checkpoints(keep, every_s, torch.load(earlier / _FILE, "cpu", weights_only=True) if earlier else None)
    )
    try:
        yield
    finally:
        current.reset(token)
