"""Where a job runs. Ray takes seconds to start, so a job that would not gain stays in this process."""

import os
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from shiwake.lib.errors import UserError
from shiwake.lib.settings import Settings

Engine = Literal["auto", "local", "ray"]


class Resources(Settings):
    """By default, each worker has a GPU if the cluster has any, and a fair share of the CPUs."""

    workers: PositiveInt = 1
    cpus: PositiveFloat | None = None
    gpus: NonNegativeFloat | None = None


def trains_on_ray(engine: Engine, workers: int) -> bool:
    if engine == "local" and workers > 1:
        raise UserError("Several workers need Ray. Leave out --engine local, or --workers.")
    return engine == "ray" or (engine == "auto" and (workers > 1 or bool(os.environ.get("RAY_ADDRESS"))))
