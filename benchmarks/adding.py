"""`add` with ten examples of a class: python benchmarks/adding.py

It uses accuracy.py's model of half of BANKING's classes, and adds every third class that this lacks, one at a
time. A text counts as right if it is accepted with its own class.
"""

import random
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from accuracy import model_of
from common import DATA, machine

from shiwake.lib.amending import amend
from shiwake.lib.encoders.tokens import Remembering
from shiwake.lib.model import Model
from shiwake.lib.revising import with_rows
from shiwake.lib.rows import Labelled
from shiwake.tasks.catalogue import load_public

ROWS = load_public("textoir-banking", DATA).to_pylist()
BASE = model_of("textoir-banking-50/0")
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


if __name__ == "__main__":
    print(machine())
    recall()
