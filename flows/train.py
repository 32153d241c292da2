"""One cell, from labelled texts to a registered version."""

from prefect import flow

from shiwake.lib.config import Config
from shiwake.lib.resources import Resources
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.engine import Engine, trains_on_ray
from shiwake.tasks.jobs import hooks
from shiwake.tasks.tracking import recording
from shiwake.tasks.training import check_data, log_plan, log_summary, plan_training, read_source, trained
from shiwake.tasks.versions import Registered, champion_of, register


@flow(**hooks())
def train(
    data: str,
    name: str,
    config: Config | None = None,
    options: ReadOptions | None = None,
    dev: str | None = None,
    unlabelled: str | None = None,
    engine: Engine = "auto",
    resources: Resources | None = None,
) -> Registered:
    config, options, resources = config or Config(), options or ReadOptions(), resources or Resources()
    rival = champion_of(name)
    on_ray = trains_on_ray(engine, resources)
    rows = read_source(data, options, for_fitting=True)
    dev_rows = read_source(dev, options) if dev else None
    check_data(rows, dev_rows, config)
    plan = plan_training(name, rows, dev_rows, unlabelled, options, config)
    with recording(name) as run:
        log_plan(run, plan, rows, dev_rows)
        with trained(plan, resources if on_ray else None) as folder:
            log_summary(run, folder)
            return register(name, folder, run, rival, rows.sha256, rows.dataset)
