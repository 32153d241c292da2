"""Whether the error rate holds, over 20 trainings on 300-row files: python benchmarks/rates.py

Each file has 15 classes of one public data set, the n-th of them 1/n as common as the first. Fresh texts come
from the same classes, and are weighted alike. What is finished stays in benchmarks/results/rates.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import DATA, RESULTS, machine

from shiwake.lib.amending import amend
from shiwake.lib.config import Config
from shiwake.lib.model import Model
from shiwake.lib.plan import make_plan
from shiwake.lib.revising import with_rows
from shiwake.lib.rows import TRAFFIC, Labelled
from shiwake.lib.training import train_model
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.hub import fetch_encoder

SETS = "banking77", "clinc150", "textoir-stackoverflow", "massive-en", "massive-ja"
N_FILES, N_CLASSES, N_FRESH, RARE = 20, 15, 25, 10
SHARES = 1 / np.arange(1, N_CLASSES + 1) / (1 / np.arange(1, N_CLASSES + 1)).sum()


def messy(text, rng):
    """Three texts in ten are clipped, and one character in thirty is dropped, swapped or struck in."""
    characters = list(text[: max(3, int(len(text) * rng.uniform(0.6, 0.9)))] if rng.random() < 0.3 else text)
    for i in range(len(characters) - 1):
        if rng.random() < 1 / 30:
            a, b = characters[i : i + 2]
            characters[i : i + 2] = rng.choice([("", b), (b, a), (a + rng.choice(text), b)])
    return "".join(characters)


def draw(number, rng):
    """The file, a sample of traffic and the fresh texts, each a list of (text, label). No text is in two."""
    pools = defaultdict(list)
    for text, label in dict(
        zip(*Labelled.of(load_public(SETS[number % len(SETS)], DATA)), strict=True)
    ).items():
        pools[label].append(text)
    classes = rng.sample(sorted(label for label, texts in pools.items() if len(texts) >= 140), N_CLASSES)
    classes.sort(key=lambda label: -len(pools[label]))
    for label in classes:
        rng.shuffle(pools[label])
    fresh = [(pools[label].pop(), label) for label in classes for _ in range(N_FRESH)]
    file, sample = (
        [(pools[x].pop(), x) for x in rng.choices(classes, SHARES, k=n) if pools[x]] for n in (300, 100)
    )
    return file, sample, fresh


def measure(number):
    rng, weights = random.Random(number), np.repeat(SHARES, N_FRESH)
    file, sample, fresh = draw(number, rng)
    texts, labels = map(list, zip(*fresh, strict=True))
    slipped = [messy(text, rng) for text in texts]
    with TemporaryDirectory() as first, TemporaryDirectory() as second:
        plan = make_plan(Labelled(*zip(*file, strict=True)), Config(seed=number), fetch_encoder)
        train_model(plan, Path(first), fetch_encoder)
        model = Model(Path(first))
        traffic = Labelled([messy(text, rng) for text, _ in sample], [label for _, label in sample])
        rows = with_rows(model, traffic, dict.fromkeys(traffic.texts, TRAFFIC))
        amend(model, rows, model.config.model_copy(update={"on_traffic": True}), Path(second))
        tidy = model.predict(texts)
        results = {"messy": model.predict(slipped), "messy, calibrated": Model(Path(second)).predict(slipped)}
    is_rare = np.array([sum(label == x for _, x in file) < RARE for label in labels])
    figures = {}
    for rate in 0.05, 0.1:
        for name, found in ({"all": tidy} | results).items():
            figures[f"{rate:.0%}, {name}"] = np.average(found["p_value"] <= rate, weights=weights)
        figures[f"{rate:.0%}, rare classes"] = (tidy["p_value"][is_rare] <= rate).mean()
    right, bins = tidy["nearest_label"] == labels, (tidy["confidence"] * 10).astype(int).clip(upper=9)
    gaps = np.bincount(bins, (tidy["confidence"] - right) * weights / weights.sum(), 10)
    return figures | {"calibration error": np.abs(gaps).sum(), "gaps": gaps.tolist()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", nargs="+", type=int, default=range(N_FILES))
    print(machine())
    (RESULTS / "rates").mkdir(parents=True, exist_ok=True)
    runs = []
    for number in parser.parse_args().files:
        if not (path := RESULTS / "rates" / f"{number}.json").exists():
            path.write_text(json.dumps(measure(number)))
        runs.append(json.loads(path.read_bytes()))
    gaps = np.mean([run.pop("gaps") for run in runs], 0)
    print(f"Calibration error, all files pooled: {np.abs(gaps).sum():.1%}")
    for name in runs[0]:
        values = [run[name] for run in runs]
        print(f"{name}: mean {np.mean(values):.1%}, from {min(values):.1%} to {max(values):.1%}")
