"""One cell as a Ray Train job. Every worker runs the training function that a local run calls."""

import contextvars
import math
import os
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray.train
from ray.train.torch import TorchTrainer
from ray.util.queue import Queue

from shiwake.lib.errors import UserError
from shiwake.lib.plan import Plan
from shiwake.lib.progress import listening, tell, throttled
from shiwake.lib.training import train_model
from shiwake.tasks.cluster import node_sizes
from shiwake.tasks.engine import Resources
from shiwake.tasks.hub import fetch_encoder
from shiwake.tasks.process_group import LoopbackOnOneMachine
from shiwake.tasks.storage import is_s3


def train_cell(plan: Plan, wanted: Resources, storage: str) -> str:
    """The URI of the model's folder, under storage."""
    cpus, gpus = share_of_cluster(wanted, node_sizes())
    with relayed_events() as events:
        trainer = TorchTrainer(
            _work,
            train_loop_config={"plan": ray.put(plan), "events": events, "cwd": Path.cwd()},
            torch_config=LoopbackOnOneMachine(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=wanted.workers,
                use_gpu=gpus > 0,
                resources_per_worker={"CPU": cpus, "GPU": gpus} if gpus else {"CPU": cpus},
            ),
            run_config=ray.train.RunConfig(name=uuid.uuid4().hex, storage_path=storage),
        )
        try:
            result = trainer.fit()
        except ray.train.WorkerGroupError as error:
            mistakes = [fault for fault in error.worker_failures.values() if isinstance(fault, UserError)]
            raise mistakes[0] if mistakes else error from None
    if result.checkpoint is None:
        raise RuntimeError("Training ended without a model.")
    return f"{'s3://' if is_s3(storage) else ''}{result.checkpoint.path}"


def share_of_cluster(wanted: Resources, nodes: list[tuple[float, float]]) -> tuple[float, float]:
    """Each worker's CPUs and GPUs. Ray would wait for ever for what the cluster can never supply."""
    gpus = wanted.gpus if wanted.gpus is not None else float(any(n_gpus for _, n_gpus in nodes))

    def n_places(cpus: float) -> float:
        return sum(min(n_cpus // cpus, n_gpus // gpus if gpus else math.inf) for n_cpus, n_gpus in nodes)

    largest = int(max(n_cpus for n_cpus, _ in nodes))
    for cpus in [wanted.cpus] if wanted.cpus else range(min(largest, 4) if gpus else largest, 0, -1):
        if n_places(cpus) >= wanted.workers:
            return cpus, gpus
    cpus = wanted.cpus or 1
    raise UserError(
        f"The cluster can hold {n_places(cpus):g} workers of {cpus:g} CPUs and {gpus:g} GPUs, and "
        f"{wanted.workers} were asked for. Ask for fewer or smaller workers, or add nodes."
    )


@contextmanager
def relayed_events() -> Iterator[Queue]:
    """A queue whose events are told in this process."""
    events = Queue(actor_options={"num_cpus": 0})
    context = contextvars.copy_context()

    def relay() -> None:
        while (event := events.get()) is not None:
            context.run(tell, event)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield events
    finally:
        events.put(None)
        thread.join()
        events.shutdown(force=True)


def _work(settings: dict[str, Any]) -> None:
    with suppress(OSError):  # the settings may hold relative paths
        os.chdir(settings["cwd"])
    is_first = ray.train.get_context().get_world_rank() == 0
    listener = throttled(settings["events"].put) if is_first else lambda event: None
    with tempfile.TemporaryDirectory() as folder, listening(listener):
        train_model(ray.get(settings["plan"]), Path(folder), fetch_encoder)
        ray.train.report({}, ray.train.Checkpoint.from_directory(folder) if is_first else None)
