"""Runs a flow under Prefect when the job calls for it, and as a plain function when it does not."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from prefect import Flow
from prefect.context import FlowRunContext

R = TypeVar("R")


def run_flow(flow: Flow[..., R], *args: Any, orchestrate: bool = False) -> R:
    if not (orchestrate or _has_server()):
        return flow.fn(*args)
    with orchestrated():
        return flow(*args)


def orchestrated() -> AbstractContextManager[None]:
    """Flows called in the block report to the server in PREFECT_API_URL, or to one that lasts as long."""
    if _has_server():
        return nullcontext()
    from shiwake.tasks.orchestrator import embedded_prefect

    return embedded_prefect()


def _has_server() -> bool:
    return bool(os.environ.get("PREFECT_API_URL") or FlowRunContext.get())
