"""Prefect events for what someone should hear of. deployments/automation.yaml passes them on."""

import re
from typing import Any

from shiwake.tasks.step import flow_run_id

_MAX_CHARACTERS = 2000


def alert(kind: str, subject: str, message: str, **figures: float) -> None:
    """Outside a flow run someone is watching, and there is no server to tell."""
    if flow_run_id():
        _emit(kind, subject, message, figures)


def alert_failure(flow: Any, flow_run: Any, state: Any) -> None:
    """A hook of a flow. After a crash it runs in the worker's process."""
    given = flow_run.parameters
    subject = given.get("name") or given.get("model") or given.get("dataset")
    # The details stay in Prefect.
    cause = re.split(r"[;\n]", state.message or "")[0].removeprefix("Flow run encountered an exception: ")
    message = f"{flow.name} of {subject} {state.type.value.lower()} in run {flow_run.name}: {cause}"
    _emit(f"{flow.name}-failed", subject, message, {})


def _emit(kind: str, subject: str, message: str, figures: dict[str, float]) -> None:
    from prefect.events import emit_event

    resource = {"prefect.resource.id": f"shiwake.{subject}", "prefect.resource.name": subject}
    emit_event(f"shiwake.alert.{kind}", resource, payload={"message": message[:_MAX_CHARACTERS], **figures})
