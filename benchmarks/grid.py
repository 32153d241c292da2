"""A grid of 12 cells through Prefect, Ray Train and MLflow, beside a plain loop: python benchmarks/grid.py

The loop trains and tests the same cells in one process with all the cores, and records nothing.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from common import DATA, machine, shiwake, write_csv

from shiwake.lib.grid.file import Grid
from shiwake.lib.grid.testing import put_to_test
from shiwake.lib.model import Model
from shiwake.lib.plan import make_plan
from shiwake.lib.training import train_model
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.hub import fetch_encoder

GRID = """
name: overhead
datasets: [intents.csv]
encoders: [sentence-transformers/all-MiniLM-L6-v2]
methods: [adacos, softmax]
seeds: [0, 1, 2, 3, 4, 5]
settings: {shortcut: false, decision: {local: false}, tuning: {typos: 0}}
"""
N_ROWS = 1300


def plain_loop(rows):
    start = time.perf_counter()
    for cell in Grid.parse(GRID).cells():
        train, dev, test = cell.protocol.split(rows, cell.config.seed)
        with TemporaryDirectory() as folder:
            train_model(make_plan(train, cell.config, fetch_encoder, dev=dev), Path(folder), fetch_encoder)
            put_to_test(Model(Path(folder)), test)
    return time.perf_counter() - start


if __name__ == "__main__":
    rows = load_public("clinc150", DATA).select(["text", "label"])[:N_ROWS]
    print(machine())
    with TemporaryDirectory() as home:
        write_csv(Path(home, "intents.csv"), zip(*rows.to_pydict().values(), strict=True))
        Path(home, "grid.yaml").write_text(GRID)
        as_grid, _ = shiwake(home, "grid", Path(home, "grid.yaml"))
    print(f"Grid, in a new state folder: {as_grid:.0f} s", flush=True)
    as_loop = plain_loop(rows)
    print(f"Plain loop: {as_loop:.0f} s, {as_loop / 12:.0f} s a cell. Ratio: {as_grid / as_loop:.2f}")
