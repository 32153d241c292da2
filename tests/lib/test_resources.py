import threading
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiwake.lib.errors import UserError
from shiwake.lib.resources import Resources, Room, Size, size_of
from shiwake.tasks.ray_grid import pack


@pytest.mark.parametrize(
    ("wanted", "nodes", "n_cells", "size"),
    [
        ({}, [(8, 0)], 1, (1, 8, 0)),
        ({}, [(8, 0)], 4, (1, 2, 0)),
        ({}, [(8, 0)], 100, (1, 1, 0)),
        ({}, [(2, 0), (16, 2)], 9, (1, 4, 1)),
        ({"gpus": 0.25}, [(8, 1)], 9, (1, 2, 0.25)),
        ({"workers": 2}, [(4, 0), (4, 0)], 1, (2, 4, 0)),
    ],
)
def test_a_cell_gets_a_fair_share(wanted, nodes, n_cells, size):
    assert size_of(Resources(**wanted), nodes, n_cells) == size


@pytest.mark.parametrize("wanted", [{"cpus": 5}, {"workers": 9}, {"gpus": 0.6, "workers": 2}])
def test_what_the_cluster_can_never_supply_is_refused(wanted):
    with pytest.raises(UserError, match="Ask for"):
        size_of(Resources(**wanted), [(4, 1), (4, 0)])


@given(st.sampled_from([(0.1, 10), (0.25, 4), (0.3, 3), (0.5, 2), (0.6, 1), (1, 1)]), st.integers(1, 4))
def test_shares_of_a_gpu_pack_without_spilling_over(share, n_gpus):
    room, size = Room([(100, n_gpus)]), Size(1, 1, share[0])
    taken = list(iter(lambda: room.take(size), None))
    assert len(taken) == share[1] * n_gpus
    room.give_back(size, taken[0])
    assert [room.take(size), room.take(size)] == [[0], None]


def test_as_many_cells_run_at_once_as_fit():
    running, most, together = [], [], threading.Barrier(3, timeout=60)

    def run(order, size):
        running.append(order)
        together.wait()
        time.sleep(0.01)
        most.append(len(running))
        running.remove(order)

    pack([SimpleNamespace(name=i, resources=Resources(cpus=2)) for i in range(9)], [(5, 0), (2, 0)], 64, run)
    assert (len(most), max(most)) == (9, 3)
