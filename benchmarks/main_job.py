"""Train, evaluate and classify on TEXTOIR's BANKING, half of it known: python benchmarks/main_job.py

The model stays in benchmarks/results/main_job, and is trained only if it is not there.
"""

import argparse
import json
import random
from statistics import median
from tempfile import TemporaryDirectory

from common import DATA, RESULTS, machine, shiwake, write_csv

from shiwake.lib.protocols import find_protocol
from shiwake.tasks.catalogue import load_public

HOME = RESULTS / "main_job"
N_RUNS = 3


def accuracy():
    split = find_protocol("textoir-50").split(load_public("textoir-banking", DATA), seed=0)
    train, dev, test = (
        write_csv(HOME / f"{n}.csv", zip(*rows, strict=True)) for n, rows in split._asdict().items()
    )
    if not (HOME / "model").exists():
        seconds, said = shiwake(
            HOME, "train", train, "--dev", dev, "--name", "banking", "--false-reject", 0.1
        )
        print(f"{said}Training took {seconds:.0f} s.")
        shiwake(HOME, "models", "export", "banking", "--out", HOME / "model")
    figures = json.loads(shiwake(HOME, "evaluate", test, "--model", "banking", "--json")[1])
    for name in "macro_f1", "false_reject_rate", "auroc", "known_accuracy":
        print(f"{name}: {figures[name]:.1%}")


def speed():
    texts = list(dict.fromkeys(load_public("clinc150", DATA)["text"].to_pylist()))
    texts = random.Random(0).sample(texts, 1000)
    dump = write_csv(HOME / "dump.csv", zip(texts), ["text"])
    classify = "classify", dump, "--out", HOME / "out.csv", "--model"
    commands = {
        "--help": ["--help"],
        "1,000 rows, a registered model": [*classify, "banking"],
        "1,000 rows, a model's folder": [*classify, HOME / "model"],
    }
    for name, arguments in commands.items():
        print(f"{name}: {median(shiwake(HOME, *arguments)[0] for _ in range(N_RUNS)):.2f} s")


def demo():
    with TemporaryDirectory() as home:
        print(f"demo, in a new state folder: {shiwake(home, 'demo')[0]:.0f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, speed, demo)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    print(machine())
    for name in parser.parse_args().parts:
        parts[name]()
