"""Runs a flow under Prefect when the job calls for it, and as a plain function when it does not."""

import os
from typing import Any, TypeVar

from prefect import Flow
from prefect.context import FlowRunContext

R = TypeVar("R")


def run_flow(flow: Flow[..., R], *args: Any, orchestrate: bool = False, **kwargs: Any) -> R:
    if os.environ.get("PREFECT_API_URL") or FlowRunContext.get():
        return flow(*args, **kwargs)
    if not orchestrate:
        return flow.fn(*args, **kwargs)
    from shiwake.tasks.orchestrator import embedded_prefect

    with embedded_prefect():
        return flow(*args, **kwargs)
