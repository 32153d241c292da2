"""What a cell asks of a cluster, and how many cells the cluster holds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from shiwake.lib.errors import UserError
from shiwake.lib.settings import Settings

Node = tuple[float, float]  # its CPUs and GPUs
_CPUS_A_GPU = 4  # more would only idle
_SLACK = 1e-6  # ten tenths make a whole


class Resources(Settings):
    """By default, each worker has a GPU if the cluster has any, and a fair share of the CPUs."""

    workers: PositiveInt = 1
    cpus: PositiveFloat | None = None
    gpus: float | None = Field(default=None, ge=0, le=1)  # for more, take more workers
    checkpoint_every_s: NonNegativeFloat = 60


class Size(NamedTuple):
    workers: int
    cpus: float  # for each worker
    gpus: float

    @property
    def gpus_taken(self) -> float:
        """A worker's share lies on one GPU, so 0.6 leaves no room for a second 0.6."""
        return self.gpus and 1 / math.floor(1 / self.gpus + _SLACK)

    def places(self, node: Sequence[float]) -> int:
        """How many such workers the node holds."""
        by_gpu = node[1] / self.gpus_taken if self.gpus else math.inf
        return math.floor(min(node[0] / self.cpus, by_gpu) + _SLACK)


def size_of(wanted: Resources, nodes: Sequence[Node], n_cells: int = 1) -> Size:
    """Refuses what the cluster can never supply, for which Ray would wait for ever."""
    gpus = wanted.gpus if wanted.gpus is not None else float(any(n_gpus for _, n_gpus in nodes))

    def places(size: Size) -> int:
        return sum(map(size.places, nodes))

    least = Size(wanted.workers, wanted.cpus or 1, gpus)
    if places(least) < wanted.workers:
        raise UserError(
            f"The cluster can hold {places(least)} workers of {least.cpus:g} CPUs and {gpus:g} GPUs, and "
            f"{wanted.workers} were asked for. Ask for fewer or smaller workers, or add nodes."
        )
    # Cells side by side get more from the cores than threads do, so a cell takes only those left over.
    most = 1 if wanted.cpus else _CPUS_A_GPU if gpus else int(max(n_cpus for n_cpus, _ in nodes))
    larger = (least._replace(cpus=cpus) for cpus in range(most, 1, -1))
    needed = min(places(least), n_cells * wanted.workers)
    return next((size for size in larger if places(size) >= needed), least)


class Room:
    """What is free on each node. It only tells when to start a cell; Ray does the placing."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._free = [list(node) for node in sorted(nodes, key=lambda node: node[1])]

    def take(self, size: Size) -> list[int] | None:
        """A node for each worker, or None if they do not all fit now."""
        taken = [i for i, node in enumerate(self._free) for _ in range(min(size.places(node), size.workers))]
        if len(taken) < size.workers:
            return None
        self._add(size, taken[: size.workers], -1)
        return taken[: size.workers]

    def give_back(self, size: Size, taken: list[int]) -> None:
        self._add(size, taken, 1)

    def _add(self, size: Size, taken: list[int], sign: int) -> None:
        for i in taken:
            self._free[i][0] += sign * size.cpus
            self._free[i][1] += sign * size.gpus_taken
