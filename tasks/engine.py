"""Where a job runs. Ray takes seconds to start, so a job that would not gain stays in this process."""

import os
from typing import Literal

from shiwake.lib.errors import UserError
from shiwake.lib.resources import Resources

Engine = Literal["auto", "local", "ray"]
FEW_ROWS = 2000  # are not worth an MLflow run
SOME_ROWS = 20_000  # are not worth a flow run, or a running cluster
MANY_ROWS = 200_000  # are not worth starting Ray


def trains_on_ray(engine: Engine, resources: Resources) -> bool:
    needs_ray = resources.workers > 1 or resources.gpus is not None
    if engine == "local" and needs_ray:
        raise UserError("Several workers need Ray, as does a set share of GPUs. Leave out --engine local.")
    return engine == "ray" or (engine == "auto" and (needs_ray or bool(os.environ.get("RAY_ADDRESS"))))


def scores_on_ray(engine: Engine, n_rows: float) -> bool:
    most_here = SOME_ROWS if os.environ.get("RAY_ADDRESS") else MANY_ROWS
    return engine == "ray" or (engine == "auto" and n_rows > most_here)
