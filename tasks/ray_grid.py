"""A grid's driver: as many cells side by side as the cluster holds."""

import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue

from shiwake.lib.errors import UserError
from shiwake.lib.resources import Node, Room, Size, size_of
from shiwake.tasks.cells import Order, attempt


def side_by_side(orders: Sequence[Order], max_parallel: int) -> None:
    from shiwake.tasks.cluster import node_sizes
    from shiwake.tasks.ray_train import relayed_events, run_cell

    with relayed_events() as events:

        def run(order: Order, size: Size) -> None:
            # By the same queue as the cell's epochs, so that it comes after them.
            events.put(attempt(order, lambda _: run_cell(order, size, events)))

        pack(orders, node_sizes("training"), max_parallel, run)


def pack(
    orders: Sequence[Order], nodes: Sequence[Node], max_parallel: int, run: Callable[[Order, Size], None]
) -> None:
    """Starts each cell when there is room: a Ray Train job takes memory even while it waits."""
    waiting = []
    for order in orders:
        try:
            waiting.append((order, size_of(order.resources, nodes, min(len(orders), max_parallel))))
        except UserError as error:
            raise UserError(f"Nothing has run. {order.name}: {error}") from None
    room, n_running = Room(nodes), 0
    ended: SimpleQueue[tuple[Size, list[int]]] = SimpleQueue()

    def run_and_leave(order: Order, size: Size, taken: list[int]) -> None:
        try:
            run(order, size)
        finally:
            ended.put((size, taken))

    while waiting or n_running:
        for order, size in list(waiting):
            if n_running < max_parallel and (taken := room.take(size)):
                waiting.remove((order, size))
                n_running += 1
                threading.Thread(target=run_and_leave, args=(order, size, taken), daemon=True).start()
        room.give_back(*ended.get())
        n_running -= 1
