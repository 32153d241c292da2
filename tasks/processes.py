"""Ends processes that this one started, by their id, even if this one is killed outright."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_STOP_TIMEOUT_S = 15


def stop(pid: int) -> None:
    """The process and all that it started."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        family = [parent, *parent.children(recursive=True)]
        for end in psutil.Process.terminate, psutil.Process.kill:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    end(process)
            deadline = time.monotonic() + _STOP_TIMEOUT_S
            while (family := list(filter(is_alive, family))) and time.monotonic() < deadline:
                time.sleep(0.05)


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


@contextmanager
def not_outliving_us(pid: int) -> Iterator[None]:
    """If this process dies within the block, a watcher stops that one."""
    command = [sys.executable, "-m", __name__, str(pid)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watcher:
        try:
            yield
        finally:
            watcher.kill()


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):
        watched = psutil.Process(int(sys.argv[1]))
        sys.stdin.read()  # returns when the parent's end of the pipe closes
        if watched.is_running():  # and so the id has not passed to another process
            stop(watched.pid)
