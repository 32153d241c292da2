"""Where a job runs. Ray takes seconds to start, so a job that would not gain stays in this process."""

import os
from typing import Literal

from shiwake.lib.errors import UserError
from shiwake.lib.resources import Resources

__all__ = ["Engine", "Resources", "trains_on_ray"]

Engine = Literal["auto", "local", "ray"]


def trains_on_ray(engine: Engine, workers: int) -> bool:
    if engine == "local" and workers > 1:
        raise UserError("Several workers need Ray. Leave out --engine local, or ask for one worker.")
    return engine == "ray" or (engine == "auto" and (workers > 1 or bool(os.environ.get("RAY_ADDRESS"))))
