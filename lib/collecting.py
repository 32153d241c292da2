"""Python's garbage collector, in the processes that are shiwake's own."""

import atexit
import gc


def collect_seldom() -> None:
    """The libraries make a million lasting objects. Going through them can take a third of a short job."""
    gc.set_threshold(100_000, 10, 10)
    atexit.register(gc.freeze)  # or it is done once more at the end
