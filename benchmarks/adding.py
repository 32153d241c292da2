"""`add` with ten examples of a class: python benchmarks/adding.py [--parts ...]

It uses the model that main_job.py trains, and adds every third of the BANKING classes that it lacks, one at a
time. A text counts as right if it is accepted with its own class.
"""

import argparse
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import DATA, RESULTS, machine, shiwake, write_csv

from shiwake.lib.amending import amend
from shiwake.lib.encoders.tokens import Remembering
from shiwake.lib.model import Model
from shiwake.lib.revising import with_rows
from shiwake.lib.rows import Labelled
from shiwake.tasks.catalogue import load_public

HOME = RESULTS / "main_job"
ROWS = load_public("textoir-banking", DATA).to_pylist()
BASE = Model(HOME / "model")
LACKED = sorted({row["label"] for row in ROWS} - set(BASE.classes))[::3]


def examples(label):
    texts = [row["text"] for row in ROWS if (row["label"], row["split"]) == (label, "train")]
    return Labelled(random.Random(0).sample(texts, 10), [label] * 10)


def recall():
    test = [row for row in ROWS if row["split"] == "test"]
    truth = np.array([row["label"] for row in test])
    texts = [BASE.config.cleaning.apply(row["text"]) for row in test]
    # The encoder is the same throughout, so the test rows are encoded once.
    embedders = [
        Remembering(each, dict(zip(texts, each.embed(texts).vectors, strict=True)))
        for each in (BASE.embedder, BASE.early)
    ]
    is_old = np.isin(truth, BASE.classes)

    def figures(model, label):
        model.embedder, model.early = embedders
        found = model.predict(texts, false_reject=0.05)
        accepted, right = found["status"] == "known", (found["label"] == truth).fillna(False)
        return (
            right[truth == label].mean(),
            right[is_old].mean(),
            1 - accepted[~is_old & (truth != label)].mean(),
        )

    changes = []
    for label in LACKED:
        with TemporaryDirectory() as folder:
            amend(BASE, with_rows(BASE, examples(label), {}), BASE.config, Path(folder))
            changes.append(100 * np.subtract(figures(Model(Path(folder)), label), figures(BASE, label)))
    for name, column in zip(
        ("New class", "Old classes", "Other unknown texts"), np.transpose(changes), strict=True
    ):
        print(f"{name}: {column.mean():+.1f} points on average, {column.min():+.1f} at worst")


def speed():
    data = write_csv(HOME / "new.csv", zip(*examples(LACKED[0]), strict=True))
    print(f"The whole command: {shiwake(HOME, 'add', data, '--model', 'banking/1')[0]:.1f} s")
    shiwake(HOME, "models", "promote", "banking/1")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recall, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    print(machine())
    for name in parser.parse_args().parts:
        parts[name]()
