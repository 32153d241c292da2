"""Training beside the peers: python benchmarks/training.py --setfit PYTHON --autointent PYTHON

few: ten texts for each of ten classes, against SetFit and AutoIntent on the same encoder.
many: 10,000 texts, against a sentence-transformers fine-tune, which runs in SetFit's environment.
shiwake's time is the whole command's, in a used state folder. A peer's is from its imports to its model.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from common import DATA, machine, quality, run_peer, shiwake, write_csv

from shiwake.lib.model import Model
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.hub import fetch_encoder

N_TEST = 600  # known texts at most, and as many unknown ones


def draw(data, n_classes, n_each):
    rows, rng, pools = load_public(data, DATA).to_pylist(), random.Random(0), defaultdict(list)
    rng.shuffle(rows)
    for row in rows:
        if row["split"] == "train":
            pools[row["label"]].append((row["text"], row["label"]))
    classes = rng.sample(sorted(label for label, pool in pools.items() if len(pool) >= 100), n_classes)
    test = [(row["text"], row["label"]) for row in rows if row["split"] == "test"]
    sides = (
        [pair for pair in test if (pair[1] in classes) == is_known][:N_TEST] for is_known in (True, False)
    )
    return [pair for label in classes for pair in pools[label][:n_each]], [
        pair for side in sides for pair in side
    ]


def compare(data, n_classes, n_each, peers):
    """peers: each one's name, Python and further settings."""
    train, test = draw(data, n_classes, n_each)
    (texts, labels), (dump, truth) = zip(*train, strict=True), zip(*test, strict=True)
    with TemporaryDirectory() as folder:
        home = Path(folder)
        file = write_csv(home / "train.csv", train)
        shiwake(home, "train", file, "--name", "first", "--encoder", "tfidf", "--method", "frozen")
        seconds, _ = shiwake(home, "train", file, "--name", "m")
        shiwake(home, "models", "export", "m", "--out", home / "m")
        model = Model(home / "m")
        found = model.predict(dump)
    figures = quality(truth, model.classes, found["nearest_label"], {"distance": found["novelty"]})
    print(f"{data}, {len(train):,} texts\n  shiwake: {seconds:.0f} s, {figures}", flush=True)
    job = {
        "encoder": str(fetch_encoder(model.config.encoder)),
        "texts": texts,
        "labels": labels,
        "dump": dump,
    }
    for name, python, settings in peers:
        peer = run_peer(python, name, **job, **settings)
        figures = quality(truth, model.classes, peer["labels"], peer["novelty"])
        print(f"  {name} {settings or ''}: {peer['training_s']:.0f} s, {figures}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--setfit", required=True)
    parser.add_argument("--autointent", required=True)
    parser.add_argument("--parts", nargs="+", choices=["few", "many"], default=["few", "many"])
    wanted = parser.parse_args()
    print(machine())
    for data in ("banking77", "massive-ja") * ("few" in wanted.parts):
        compare(data, 10, 10, [("setfit", wanted.setfit, {}), ("autointent", wanted.autointent, {})])
    if "many" in wanted.parts:
        compare("clinc150", 100, 100, [("fine_tuned", wanted.setfit, {"epochs": n}) for n in (1, 2)])
