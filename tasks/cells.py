"""One cell's work, the same in this process, in a Ray task and in Ray Train's workers.

It reads its plan from a work folder and leaves its model there, so it needs no MLflow.
"""

import gc
import os
import pickle
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from shiwake.lib.errors import UserError
from shiwake.lib.progress import Epoch, Event, Listener, Milestone, Notice, listening, tell
from shiwake.lib.resources import Resources
from shiwake.tasks.storage import read_bytes, store
from shiwake.tasks.work import writing

if TYPE_CHECKING:
    from shiwake.lib.plan import Plan
    from shiwake.lib.rows import Labelled

MODEL, TESTED = "model", "tested"  # in an order's `made`


@dataclass(frozen=True)
class Order:
    name: str  # empty outside a grid
    folder: str
    resources: Resources
    needs_trainer: bool
    cwd: Path  # the settings may hold relative paths

    @property
    def made(self) -> str:
        return f"{self.folder}/made"


def place_order(
    folder: str, plan: Plan, resources: Resources, test: Labelled | None = None, name: str = ""
) -> Order:
    from shiwake.lib.encoders import BAGS
    from shiwake.lib.methods import find_method

    store(folder).create(f"{folder}/order", pickle.dumps((plan, test)))
    is_bag = plan.config.encoder in BAGS  # done before a Ray Train job would have started
    needs_trainer = bool(plan.unlabelled or find_method(plan.config.method).loss) and not is_bag
    if not needs_trainer:
        gpus = 0 if is_bag and resources.gpus is None else resources.gpus
        resources = resources.model_copy(update={"workers": 1, "gpus": gpus})
    return Order(name, folder, resources, needs_trainer, Path.cwd())


def carry_out(order: Order) -> None:
    """Of several workers, the first alone leaves anything."""
    from shiwake.lib.grid.testing import put_to_test
    from shiwake.lib.model import Model
    from shiwake.lib.training import train_model
    from shiwake.lib.workers import is_first_worker
    from shiwake.tasks.hub import fetch_encoder

    with suppress(OSError):  # another machine may have no such folder
        os.chdir(order.cwd)
    if order.name:
        tell(Milestone(order.name, "started"))
    plan, test = pickle.loads(read_bytes(f"{order.folder}/order"))
    with writing(order.made) as made:
        started = time.perf_counter()
        train_model(plan, made / MODEL, fetch_encoder)
        seconds = time.perf_counter() - started
        if test and is_first_worker():
            (made / TESTED).write_bytes(pickle.dumps((put_to_test(Model(made / MODEL), test), seconds)))


def signed(listener: Listener, name: str) -> Listener:
    """Passes on a cell's events with its name on them."""

    def hear(event: Event) -> None:
        if isinstance(event, Epoch):
            event = replace(event, cell=name)
        elif isinstance(event, Notice) and name:
            event = Notice(f"{name}: {event.message}")
        listener(event)

    return hear


def attempt(order: Order, work: Callable[[Order], None]) -> Milestone:
    """How the cell ended. Its failure does not stop the rest."""
    try:
        work(order)
    except UserError as error:
        return Milestone(order.name, "failed", str(error))
    except Exception:
        return Milestone(order.name, "failed", traceback.format_exc())
    return Milestone(order.name, "finished")


def one_by_one(orders: Sequence[Order], listener: Listener) -> None:
    for order in orders:
        with listening(signed(listener, order.name), alone=True):
            ending = attempt(order, carry_out)
        listener(ending)
        gc.collect()  # a cell's networks may lie in cycles
