"""`shiwake retrain`, `up`, `down` and `deploy`."""

import signal
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shiwake.cli.models import Port
from shiwake.cli.reading import ROWS, reads
from shiwake.cli.terminal import say, show_table, showing_progress
from shiwake.cli.training import Engine, show_training, show_verdict
from shiwake.lib.errors import UserError

if TYPE_CHECKING:
    from shiwake.lib.tables.options import ReadOptions

Dataset = Annotated[str, typer.Argument(help="A name given to `shiwake ingest`.")]
Name = Annotated[str, typer.Option(help="The model.")]
ConfigFile = Annotated[Path | None, typer.Option(help="A YAML file of changes to the champion's settings.")]


def retrain(
    dataset: Dataset,
    name: Name,
    config: ConfigFile = None,
    force: Annotated[bool, typer.Option("--force", help="Train even if nothing has changed.")] = False,
    engine: Annotated[Engine, typer.Option(help="auto: Ray if RAY_ADDRESS is set.")] = Engine.auto,
) -> None:
    """Ingest what is new for a data set, train on it, and promote the version if it passes the gate."""
    from shiwake.flows.retrain import retrain as retrain_flow
    from shiwake.flows.run import run_flow
    from shiwake.lib.config import Config

    settings = Config.read(config) if config else None
    with showing_progress():
        made = run_flow(retrain_flow, dataset, name, settings, force, engine.value)
    if isinstance(made, str):
        say(f"{made} --force trains all the same.")
    else:
        show_training(made)
        show_verdict(made)


def up(prefect_port: Port = 4200, mlflow_port: Port = 5000, ray_port: Port = 8265) -> None:
    """Start Prefect, a worker, MLflow and Ray on this machine, and leave them running."""
    from shiwake.tasks import services

    # A script's background job ignores SIGINT. The worker would inherit that, and it stops itself by SIGINT.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    with showing_progress():
        addresses = services.start_all({"prefect": prefect_port, "mlflow": mlflow_port, "ray": ray_port})
    ours = services.running()
    for key, name in {"prefect": "Prefect", "mlflow": "MLflow", "ray": "Ray"}.items():
        say(f"{name:8} {addresses[key]}" + f" (from {services.VARIABLES[key]})" * (key not in ours))
    if "prefect" in ours:
        say(f"Prefect's password is in {services.password_file()}")
    say(f"A worker takes runs from the pool {services.POOL}. `shiwake down` stops what was started here.")


def down() -> None:
    """Stop what `up` started, and nothing else."""
    from shiwake.tasks.services import stop_all

    stopped = stop_all()
    say(f"Stopped: {', '.join(stopped)}." if stopped else "Nothing that `shiwake up` started is running.")


@reads(*ROWS)
def deploy(
    options: ReadOptions,
    dataset: Dataset,
    name: Name,
    cron: Annotated[str | None, typer.Option(help="When to retrain.", show_default="0 3 * * MON")] = None,
    timezone: Annotated[str, typer.Option(help="Of every schedule, such as Asia/Tokyo.")] = "UTC",
    ingest_cron: Annotated[str | None, typer.Option(help="When to ingest.", show_default="0 2 * * *")] = None,
    dumps: Annotated[str | None, typer.Option(help="A folder or s3:// prefix where dumps arrive.")] = None,
    out: Annotated[str | None, typer.Option(help="The folder for those dumps' results.")] = None,
    dumps_cron: Annotated[
        str | None, typer.Option(help="When to classify them.", show_default="0 1 * * *")
    ] = None,
    webhook: Annotated[str | None, typer.Option(help="A URL to post alerts to.")] = None,
    config: ConfigFile = None,
    pool: Annotated[str, typer.Option(help="Prefect's work pool.")] = "shiwake",
) -> None:
    """Schedule ingestion, retraining and new dumps, in place of what this command scheduled before."""
    from shiwake.flows.run import running_server
    from shiwake.lib.config import Config
    from shiwake.tasks import deploying
    from shiwake.tasks.arrivals import check_places
    from shiwake.tasks.deploying import Wish
    from shiwake.tasks.following import followed
    from shiwake.tasks.names import check_name
    from shiwake.tasks.storage import absolute

    check_name(name)
    with showing_progress():
        stored, _ = followed(dataset)
    settings: dict[str, Any] = (
        {"config": Config.read(config).model_dump(exclude_unset=True)} if config else {}
    )
    scoring = {"model": name, "options": options.model_dump(mode="json", exclude_defaults=True)}
    wishes = {
        "refresh": Wish({"dataset": stored}, stored, ingest_cron),
        "retrain": Wish({"dataset": dataset, "name": name} | settings, name, cron),
        "compare": Wish({"datasets": [dataset]}),
        "classify": Wish(scoring),
    }
    if dumps and out:
        check_places(dumps, out)
        places = {"prefix": absolute(dumps), "out": absolute(out)}
        wishes["classify_new"] = Wish(scoring | places, name, dumps_cron)
    elif dumps or out or dumps_cron:
        raise UserError("Nightly classification needs both --dumps and --out. Give the two.")
    if (server := running_server()) is None:
        raise UserError("Schedules need a Prefect server. Run `shiwake up`, or set PREFECT_API_URL.")
    with server:
        deployed = deploying.deploy(wishes, timezone, pool, webhook)
    rows = [
        (d.name, d.cron, f"{at:%a %Y-%m-%d %H:%M} {timezone}", f"{at.astimezone(UTC):%a %H:%M}")
        if (at := d.next_run)
        else (d.name, "by hand", "", "")
        for d in deployed
    ]
    show_table(("Deployment", "Schedule", "Next run", "In UTC"), rows)
    if not webhook:
        say("To hear of a refused or failed run, run this whole command again with --webhook URL.")
