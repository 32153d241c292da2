"""Registers deployments/prefect.yaml and automation.yaml, with the user's own names and schedules."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from pkgutil import resolve_name
from typing import Any, cast
from uuid import UUID
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import httpx
import yaml
from prefect import get_client
from prefect.automations import Automation
from prefect.blocks.webhook import Webhook
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.schedules import Cron
from prefect.server.schemas.schedules import CronSchedule
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from shiwake.lib.errors import UserError


@dataclass(frozen=True)
class Wish:
    """What the user has to say about one of the file's deployments."""

    parameters: dict[str, Any]
    name: str | None = None
    cron: str | None = None


@dataclass(frozen=True)
class Deployed:
    name: str
    cron: str | None
    next_run: datetime | None  # in the schedule's zone


def deploy(wishes: Mapping[str, Wish], timezone: str, pool: str, webhook: str | None) -> list[Deployed]:
    """wishes is by the flow's function. Nothing is registered unless all of it is sound."""
    try:
        zone = ZoneInfo(timezone)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise UserError(f"There is no time zone {timezone!r}. Give one such as Asia/Tokyo or UTC.") from None
    if webhook is not None and not webhook.startswith(("http://", "https://")):
        raise UserError("--webhook is no http:// or https:// URL. Give the whole address.")
    deployments, deployed = [], []
    for entry in _shipped("prefect.yaml")["deployments"]:
        if wish := wishes.get(entry["entrypoint"].rpartition(".")[2]):
            cron = wish.cron or entry.get("schedules", [{}])[0].get("cron")
            next_run = _next_run(cron, timezone).astimezone(zone) if cron else None
            deployment = RunnerDeployment.from_flow(
                resolve_name(entry["entrypoint"]),
                wish.name or entry["name"],
                schedules=[Cron(cron, timezone=timezone)] if cron else [],
                concurrency_limit=ConcurrencyLimitConfig(**entry["concurrency_limit"]),
                parameters=wish.parameters,
                work_pool_name=pool,
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            deployments.append(deployment)
            deployed.append(Deployed(deployment.full_name, cron, next_run))
    with _calling(), get_client(sync_client=True) as client:
        with suppress(ObjectAlreadyExists):
            template = ProcessWorker.get_default_base_job_template()
            client.create_work_pool(WorkPoolCreate(name=pool, type="process", base_job_template=template))
        ids = [cast(UUID, deployment.apply()) for deployment in deployments]
        if webhook:
            _automate(webhook)
        for deployment_id in ids:
            _drop_stale_runs(client, deployment_id)
    return deployed


def _shipped(name: str) -> Any:
    return yaml.safe_load((files("shiwake") / "deployments" / name).read_bytes())


def _next_run(cron: str, timezone: str) -> datetime:
    """By the scheduler's own reckoning."""
    try:
        return next(iter(CronSchedule(cron=cron, timezone=timezone)._get_dates_generator(n=1)))
    except ValueError, StopIteration:
        raise UserError(
            f'{cron!r} is no schedule. Give five fields: "0 3 * * MON" is Monday 03:00.'
        ) from None


def _drop_stale_runs(client: SyncPrefectClient, deployment_id: UUID) -> None:
    """Prefect drops an old schedule's runs itself, but a scheduler in mid-pass then adds them again."""
    current = {schedule.id for schedule in client.read_deployment_schedules(deployment_id)}
    wanted = {
        "deployment_id": {"any_": [deployment_id]},
        "expected_start_time": {"after_": datetime.now(UTC)},
    }
    for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(wanted)):
        is_waiting = run.auto_scheduled and run.state and run.state.is_scheduled()
        if is_waiting and run.created_by and run.created_by.id not in current:
            with suppress(ObjectNotFound):
                client.delete_flow_run(run.id)


def _automate(url: str) -> None:
    content = _shipped("automation.yaml")
    block = Webhook.model_validate({"url": url, "headers": {"Content-Type": "application/json"}})
    content["actions"][0]["block_document_id"] = block.save(content["name"], overwrite=True)
    with suppress(ValueError):  # there is none yet
        content["id"] = cast(Automation, Automation.read(name=content["name"])).id
    automation = Automation(**content)
    automation.update() if automation.id else automation.create()


@contextmanager
def _calling() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError as error:
        raise UserError(
            f"Prefect did not take it: {str(error).splitlines()[0]} "
            "Check PREFECT_API_URL and PREFECT_API_AUTH_STRING."
        ) from None
