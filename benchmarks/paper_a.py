"""Paper A's BiGRU with and without the same-label term, with no rejection.

python benchmarks/paper_a.py           trains the cells that have no result yet, and prints the table
python benchmarks/paper_a.py --time    times an epoch of each way to draw candidates
"""

import argparse
import json
import os
import tempfile
from functools import cache
from itertools import product
from pathlib import Path
from statistics import mean, median, stdev

from shiwake.lib.evaluation import evaluate
from shiwake.lib.model import Model
from shiwake.lib.plan import make_plan
from shiwake.lib.progress import Epoch, listening
from shiwake.lib.protocols import find_protocol
from shiwake.lib.training import train_model
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.hub import fetch_encoder

RESULTS = Path(__file__).parent / "results" / "paper_a"
DATA = Path(os.environ.get("SHIWAKE_DATA", Path(__file__).parents[2] / "shared" / "data"))
PRINTED = {"trec": (86.8, 87.4), "medweb": (83.0, 83.6)}  # without and with the term
WAYS = {
    "plain": {"method": "softmax"},
    "batch": {"method": "same-label", "loss": {"candidates": "batch"}},
    "paper": {"method": "same-label", "loss": {"candidates": "paper"}},
}
PROTOCOL = find_protocol("fixed")


@cache
def split(name: str, seed: int):
    return PROTOCOL.split(load_public(name, DATA), seed)


def run(name: str, way: str, seed: int, **settings) -> dict:
    train, dev, test = split(name, seed)
    config = PROTOCOL.config(WAYS[way] | settings, encoder="bigru", seed=seed, false_reject=0)
    events = []
    with tempfile.TemporaryDirectory() as folder, listening(events.append):
        train_model(make_plan(train, config, fetch_encoder, dev=dev), Path(folder), fetch_encoder)
        model = Model(Path(folder))
        figures = evaluate(model, test)
    return {
        "dev": model.manifest.summary.accuracy,
        "test": figures.exact_match if model.multi_label else figures.known_accuracy,
        "epoch_seconds": [event.metrics["epoch_seconds"] for event in events if isinstance(event, Epoch)],
    }


def print_accuracy(n_seeds: int, most_cells: int | None) -> None:
    RESULTS.mkdir(parents=True, exist_ok=True)
    cells = product(PRINTED, WAYS, range(n_seeds))
    paths = {cell: RESULTS / "{}-{}-{}.json".format(*cell) for cell in cells}
    for cell in [cell for cell, path in paths.items() if not path.exists()][:most_cells]:
        partial = paths[cell].with_suffix(".part")
        partial.write_text(json.dumps(run(*cell)))
        partial.replace(paths[cell])
    print("| Data | Candidates | Seeds | Dev | Test | Paper |\n|---|---|---|---|---|---|")
    for name, way in product(PRINTED, WAYS):
        done = [json.loads(p.read_text()) for c, p in paths.items() if c[:2] == (name, way) and p.exists()]
        if len(done) > 1:
            sides = ([100 * result[side] for result in done] for side in ("dev", "test"))
            figures = " | ".join(f"{mean(scores):.1f} ± {stdev(scores):.1f}" for scores in sides)
            print(f"| {name} | {way} | {len(done)} | {figures} | {PRINTED[name][way != 'plain']} |")


def print_cost() -> None:
    print("| Data | Candidates | Median epoch, s | Against plain |\n|---|---|---|---|")
    for name in PRINTED:
        seconds = {way: median(run(name, way, 0, tuning={"epochs": 5})["epoch_seconds"]) for way in WAYS}
        for way, taken in seconds.items():
            print(f"| {name} | {way} | {taken:.2f} | {taken / seconds['plain']:.2f}× |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cells", type=int, help="stop after training this many")
    parser.add_argument("--time", action="store_true")
    arguments = parser.parse_args()
    if arguments.time:
        print_cost()
    else:
        print_accuracy(arguments.seeds, arguments.cells)
