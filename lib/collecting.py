"""Keeps Python's garbage collector from going through the libraries' million lasting objects."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


def collect_seldom() -> None:
    """For the processes that are shiwake's own, where collecting can take a third of a short job."""
    gc.set_threshold(100_000, 10, 10)
    atexit.register(_leave_uncollected)


def _leave_uncollected() -> None:
    """Saves seconds at the very end, when Triton, which torch imports, would list what is left as leaks."""
    gc.freeze()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


@contextmanager
def uncollected() -> Iterator[None]:
    """For a short step in any process, which makes many lists and no cycles."""
    if was_on := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
