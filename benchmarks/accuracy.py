"""The defaults on TEXTOIR, CLINC150 and Paper B's regimes: python benchmarks/accuracy.py [PATTERN ...]

A pattern picks cells by name, as in 'textoir-*-50/0'. Finished cells stay in benchmarks/results/accuracy, and
several copies of this command share the work.
"""

import argparse
import json
import shutil
from collections import defaultdict
from contextlib import suppress
from fnmatch import fnmatch

import numpy as np
from common import DATA, RESULTS, machine
from filelock import FileLock, Timeout

from shiwake.lib import saved
from shiwake.lib.config import Config
from shiwake.lib.evaluation import evaluate
from shiwake.lib.model import Model
from shiwake.lib.plan import make_plan
from shiwake.lib.protocols import find_protocol
from shiwake.lib.training import train_model
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.hub import fetch_encoder

HOME, SETS = RESULTS / "accuracy", ("banking", "oos", "stackoverflow")
REGIMES = [
    ("jmmlu", 1, 0),
    ("jmmlu", 1, 1),
    ("jmmlu", 1, 2),
    ("jmmlu", 2, 0),
    ("massive-ja", 3, 0),
    ("jaquad", 4, 0),
]
# Each is a data set, a protocol, a seed and an encoder.
CELLS = (
    {
        f"textoir-{data}-{share}/{seed}": (f"textoir-{data}", f"textoir-{share}", seed, "auto")
        for seed in range(3)
        for share in (50, 25, 75)
        for data in SETS
    }
    | {f"best-{data}-50/0": (f"textoir-{data}", "textoir-50", 0, "best") for data in SETS}
    | {"clinc150/0": ("clinc150", "fixed", 0, "auto")}
    | {f"paper-b-{n}/{seed}": (data, f"paper-b-{n}", seed, "auto") for data, n, seed in REGIMES}
)
FIGURES = "macro_f1", "false_reject_rate", "auroc", "known_accuracy", "oracle_accuracy", "calibration_error"


def split_of(cell):
    data, protocol, seed, _ = CELLS[cell]
    return find_protocol(protocol).split(load_public(data, DATA), seed)


def trained(folder, data, dev=None, **settings):
    """The model in that folder, trained first if it is not there."""
    if not (folder / saved.MANIFEST).exists():
        shutil.rmtree(folder, ignore_errors=True)
        train_model(make_plan(data, Config(**settings), fetch_encoder, dev=dev), folder, fetch_encoder)
    return Model(folder)


def model_of(cell):
    (train, dev, _), (*_, seed, encoder) = split_of(cell), CELLS[cell]
    return trained(HOME / cell, train, dev, seed=seed, encoder=encoder, false_reject=0.1)


def measure(cell):
    model, test = model_of(cell), split_of(cell).test
    figures = evaluate(model, test).model_dump(include=set(FIGURES))
    if cell.startswith(("textoir", "clinc")):
        fitted = evaluate(model, test, threshold="auto")  # which takes no shortcut
        figures |= {
            "macro_f1 by --threshold auto": fitted.macro_f1,
            "auroc without the shortcut": fitted.auroc,
        }
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--report", action="store_true", help="run nothing")
    arguments, rows = parser.parse_args(), defaultdict(list)
    print(machine())
    for cell in dict.fromkeys(c for pattern in arguments.patterns for c in CELLS if fnmatch(c, pattern)):
        path = HOME / f"{cell}.json"
        with suppress(Timeout), FileLock(path.with_suffix(".lock"), blocking=False):
            if not path.exists() and not arguments.report:
                path.write_text(json.dumps(measure(cell)))
        if path.exists():
            rows[cell.partition("/")[0]].append(json.loads(path.read_bytes()))
    for name, runs in sorted(rows.items()):
        means = ", ".join(f"{key} {np.mean([run[key] for run in runs]):.1%}" for key in runs[0])
        print(f"{name}, {len(runs)} seeds: {means}")
