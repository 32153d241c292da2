"""Finds the processes that a test's commands started, by the state folder in their environment."""

import os
import socket
import time
from contextlib import ExitStack

import psutil


def started_with(state_folder):
    found = []
    for process in psutil.process_iter(["environ", "cmdline", "status"]):
        environment = process.info["environ"] or {}
        is_ours = environment.get("SHIWAKE_HOME") == str(state_folder) and process.pid != os.getpid()
        if is_ours and process.info["status"] != psutil.STATUS_ZOMBIE:
            found.append(process)
    return found


def until(condition, timeout_s=180):
    """The condition's value, once it is true."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return value


def free_ports(n):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(n)
        ]
