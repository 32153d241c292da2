"""Runs a grid's cells, and has each recorded as it ends."""

from collections.abc import Mapping, Sequence
from contextvars import copy_context

from shiwake.lib.grid.file import Grid
from shiwake.lib.progress import listening, tell
from shiwake.tasks.cells import one_by_one
from shiwake.tasks.grid_data import Ready
from shiwake.tasks.grid_runs import Recorder
from shiwake.tasks.jobs import run_job
from shiwake.tasks.step import step
from shiwake.tasks.tracking import Run
from shiwake.tasks.training import Source


@step
def run_cells(
    grid: Grid, parent: Run, cells: Sequence[Ready], data: Mapping[str, Source], *, on_ray: bool
) -> dict[str, str]:
    """Why each failed cell failed, by its name."""
    recorder, orders = Recorder(grid, parent, cells, data), [ready.order for ready in cells]
    with listening(recorder.hear):
        if on_ray and orders:
            run_job("shiwake.tasks.ray_grid:side_by_side", orders, grid.max_parallel)
        else:
            outside = copy_context()
            one_by_one(orders, lambda event: outside.run(tell, event))
    return recorder.failures
