"""A data set's new rows into a challenger, which is promoted or refused."""

from prefect import flow

from shiwake.flows.ingest import refresh
from shiwake.flows.train import train
from shiwake.lib.config import Config
from shiwake.lib.resources import Resources
from shiwake.tasks.alerts import alert_failure
from shiwake.tasks.engine import Engine
from shiwake.tasks.jobs import hooks
from shiwake.tasks.retraining import announce, carry_over, latest_data, made_from, settings_of
from shiwake.tasks.versions import Registered


@flow(**hooks(alert_failure))
def retrain(
    dataset: str,
    name: str,
    config: Config | None = None,
    force: bool = False,
    engine: Engine = "auto",
    resources: Resources | None = None,
) -> Registered | str:
    """Ingest what is new, train a challenger, and promote it if it passes the gate.

    Args:
        dataset: A name given to `shiwake ingest`.
        name: The model.
        config: Changes to the champion's settings.
        force: Train even if nothing has changed.
        engine: auto takes Ray if RAY_ADDRESS is set.
        resources: The workers to train on.
    """
    refresh.fn(dataset)
    carry_over(name, dataset)
    (pinned, sha256), changes = latest_data(dataset), config.model_dump(exclude_unset=True) if config else {}
    if not force and (same := made_from(name, sha256, changes)):
        return f"Nothing has changed since {same} was trained."
    made = train.fn(pinned, name, settings_of(name, changes), engine=engine, resources=resources)
    announce(made, pinned)
    return made
