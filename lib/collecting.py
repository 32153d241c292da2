"""Keeps Python's garbage collector from going through the libraries' million lasting objects."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_seldom() -> None:
    """For the processes that are shiwake's own, where collecting can take a third of a short job."""
    gc.set_threshold(100_000, 10, 10)
    atexit.register(gc.freeze)  # or it is done once more at the end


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
