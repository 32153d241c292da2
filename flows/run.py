"""Runs a flow under Prefect when the job calls for it, and as a plain function when it does not."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from prefect import Flow
from prefect.context import FlowRunContext

from shiwake.lib.errors import UserError


def run_flow[R](flow: Flow[..., R], *args: Any, orchestrate: bool = False) -> R:
    if not (orchestrate or _has_server()):
        return flow.fn(*args)
    with orchestrated():
        try:
            return flow(*args)
        except RuntimeError as error:
            if str(error).startswith("Failed to reach API"):  # Prefect has no type for it
                raise UserError(f"{error}. Check PREFECT_API_URL, or unset it.") from None
            raise


def orchestrated() -> AbstractContextManager[None]:
    """Flows called in the block report to PREFECT_API_URL, to `up`'s server, or to one that lasts as long."""
    from shiwake.tasks.orchestrator import embedded_prefect

    return running_server() or embedded_prefect()


def running_server() -> AbstractContextManager[None] | None:
    if _has_server():
        return nullcontext()
    from shiwake.tasks.orchestrator import reporting_to
    from shiwake.tasks.services import prefect_password, running

    prefect = running().get("prefect")
    return reporting_to(f"{prefect.address}/api", prefect_password()) if prefect else None


def _has_server() -> bool:
    return bool(os.environ.get("PREFECT_API_URL") or FlowRunContext.get())
