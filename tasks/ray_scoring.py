"""A dump's parts on Ray Data. Each actor loads the model and its index once, and is handed parts' numbers."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from shiwake.lib.errors import UserError
from shiwake.lib.progress import Advance, tell
from shiwake.lib.resources import Resources, size_of
from shiwake.lib.routing import Mix
from shiwake.lib.thresholds import Threshold
from shiwake.tasks.cluster import node_sizes, reservation
from shiwake.tasks.parts import Parts
from shiwake.tasks.work import on_this_machine

_N_RETRIES = 3  # of a part whose actor died. Ray's default would repeat a crash for ever.


@dataclass(frozen=True)
class Job:
    parts: Parts
    model: str  # a folder that every node can reach
    version: str | None
    false_reject: float | None  # each actor turns it into the threshold of its own scoring path
    threshold: Threshold | None
    precision: float | None
    mix: Mix | None


class _Actor:
    def __init__(self, job: Job, has_gpu: bool) -> None:
        if not has_gpu:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        from shiwake.lib.model import Model
        from shiwake.lib.sorter import Sorter

        with on_this_machine(job.model) as folder:
            model = Model(folder)
            model.version = job.version
            self.sorter = Sorter(model, job.false_reject, job.threshold, precision=job.precision, mix=job.mix)
            self.sorter.scorer.load()  # while the files are here
        self.parts = job.parts

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, list[Any]]:
        n_rows, fault = 0, ""
        try:
            for number in batch["item"].tolist():
                self.parts.score(number, self.sorter)
                n_rows += self.parts.size(number)
        except (UserError, OSError) as error:
            fault = str(error)
        return {"n_rows": [n_rows], "fault": [fault]}


def score_parts(job: Job, numbers: Sequence[int], n_done: int) -> None:
    import ray.data

    nodes = node_sizes("scoring")
    size = size_of(Resources(), nodes, len(numbers))
    n_actors = min(len(numbers), sum(map(size.places, nodes)))
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    # The numbers need no task to read them, so the actors may hold every CPU.
    scored = ray.data.from_items(list(numbers), override_num_blocks=len(numbers)).map_batches(
        _Actor,
        fn_constructor_args=(job, size.gpus > 0),
        compute=ray.data.ActorPoolStrategy(size=n_actors, max_tasks_in_flight_per_actor=1),
        num_cpus=size.cpus,
        num_gpus=size.gpus,
        resources=reservation("scoring"),
        max_task_retries=_N_RETRIES,
    )
    for batch in scored.iter_batches(batch_size=None, prefetch_batches=0):
        if fault := max(batch["fault"]):
            raise UserError(str(fault))
        n_done += int(batch["n_rows"].sum())
        tell(Advance("Classifying", n_done, job.parts.n_rows))
