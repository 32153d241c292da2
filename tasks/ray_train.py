"""One cell on Ray: as a Ray Train job or, with nothing to train, as a plain task.

The driver and Ray Train's controller import this module. It leaves torch to the workers, which saves each of
them seconds.
"""

import contextvars
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import ray
from ray.util.queue import Queue

from shiwake.lib.collecting import collect_seldom
from shiwake.lib.errors import UserError
from shiwake.lib.progress import Advance, Event, Listener, Notice, listening, tell, throttled
from shiwake.lib.resources import Size, size_of
from shiwake.tasks.cells import Order, carry_out, signed
from shiwake.tasks.cluster import node_sizes, reservation

_N_ATTEMPTS = 3
_TUNING = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",  # a job's end is noticed only at the next check
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # one more process a cell, whose warning nothing here reads
}


def train_cell(order: Order) -> None:
    size = size_of(order.resources, node_sizes("training"))
    with relayed_events() as events:
        run_cell(order, size, events)


def run_cell(order: Order, size: Size, events: Queue) -> None:
    # Left alone, a worker that reserved no GPU would still see its node's.
    environment = {"env_vars": {} if size.gpus else {"CUDA_VISIBLE_DEVICES": ""}}
    if order.needs_trainer:
        _fit(order, size, events, environment)
        return
    task = _plain_task.options(
        num_cpus=size.cpus, num_gpus=size.gpus, resources=reservation("training"), runtime_env=environment
    )
    try:
        ray.get(task.remote(order, events))
    except ray.exceptions.RayTaskError as error:
        raise error.cause if isinstance(error.cause, UserError) else error from None


@contextmanager
def relayed_events() -> Iterator[Queue]:
    """A queue whose events are told in this process."""
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}  # other nodes may go away
    events = Queue(actor_options={"num_cpus": 0, "label_selector": here})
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


def _fit(order: Order, size: Size, events: Queue, environment: dict[str, Any]) -> None:
    """A run of the same name and place goes on from its last checkpoint.

    Ray Train's own retries would repeat a user's mistake, and not outlive the loss of its controller.
    """
    from ray import train

    from shiwake.tasks.trainer import trainer_for

    for name, value in _TUNING.items():
        os.environ.setdefault(name, value)
    for attempt in range(1, _N_ATTEMPTS + 1):
        settings = {"order": order, "events": events}
        trainer = trainer_for(_train_worker, settings, size, order.folder, environment)
        try:
            trainer.fit()
            return
        except (train.WorkerGroupError, ray.exceptions.RayActorError) as error:
            for fault in getattr(error, "worker_failures", {}).values():
                if isinstance(fault, UserError):
                    raise fault from None
            if attempt == _N_ATTEMPTS:
                raise
            _sender(order, events)(Notice("A worker failed. Starting again, from any checkpoint."))


def _sender(order: Order, events: Queue) -> Listener:
    def send(event: Event) -> None:
        if not (order.name and isinstance(event, Advance)):  # a grid has one bar for all its cells
            events.put(event)

    return throttled(signed(send, order.name))


@ray.remote
def _plain_task(order: Order, events: Queue) -> None:
    collect_seldom()
    with listening(_sender(order, events)):
        carry_out(order)


def _train_worker(settings: dict[str, Any]) -> None:
    collect_seldom()
    from ray import train

    from shiwake.lib.checkpoints import checkpointing

    def keep(folder: Path | None) -> None:
        train.report({}, train.Checkpoint.from_directory(folder) if folder else None)

    order, earlier = settings["order"], train.get_checkpoint()
    with ExitStack() as stack:
        if train.get_context().get_world_rank() == 0:
            stack.enter_context(listening(_sender(order, settings["events"])))
        with earlier.as_directory() if earlier else nullcontext() as folder:
            every_s = order.resources.checkpoint_every_s
            stack.enter_context(checkpointing(keep, every_s, Path(folder) if folder else None))
        carry_out(order)
