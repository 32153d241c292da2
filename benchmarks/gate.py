"""How often the gate passes real retrains, given 500 rows: python benchmarks/gate.py

Each model is the default encoder, tuned on its own draw of 12 texts from each of 20 BANKING classes. The
worse ones have some of those labels flipped. Their answers are kept, so a rerun goes on.
"""

import pickle
import random
from itertools import permutations, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import DATA, PLAIN, RESULTS, machine

from shiwake.lib.config import Config
from shiwake.lib.evaluation import judge
from shiwake.lib.gate import weigh
from shiwake.lib.metrics import Judged
from shiwake.lib.model import Model
from shiwake.lib.plan import make_plan
from shiwake.lib.rows import Labelled
from shiwake.lib.training import train_model
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.hub import fetch_encoder

N_ROWS, N_DRAWS = 500, 200
ROWS = load_public("banking77", DATA).to_pylist()
CLASSES = random.Random(0).sample(sorted({row["label"] for row in ROWS}), 20)


def answers(seed, flipped):
    if not (kept := RESULTS / "gate" / f"{seed}-{flipped}.pickle").exists():
        rng, rows = random.Random(seed), [row for row in ROWS if row["label"] in CLASSES]
        pools = ([row for row in rows if (row["label"], row["split"]) == (c, "train")] for c in CLASSES)
        drawn = [row for pool in pools for row in rng.sample(pool, 12)]
        labels = [rng.choice(CLASSES) if rng.random() < flipped else row["label"] for row in drawn]
        data, config = (
            Labelled([row["text"] for row in drawn], labels),
            Config(seed=seed, int8=False, **PLAIN),
        )
        test = [row for row in rows if row["split"] == "test"]
        with TemporaryDirectory() as folder:
            train_model(make_plan(data, config, fetch_encoder), Path(folder), fetch_encoder)
            judged = judge(Model(Path(folder)), [r["text"] for r in test], [(r["label"],) for r in test])
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(pickle.dumps(judged))
    return pickle.loads(kept.read_bytes())


def passed(before, after, drop, rng):
    """Rows are drawn with replacement, weighted so that the true difference in accuracy is exactly drop."""
    lost, won = before.right & ~after.right, after.right & ~before.right
    differing = lost.mean() + won.mean()
    chance = np.select(
        [lost, won],
        [(differing + drop) / 2 / lost.sum(), max(0, differing - drop) / 2 / won.sum()],
        1 / len(lost),
    )
    draws = rng.choice(len(lost), (N_DRAWS, N_ROWS), p=chance / chance.sum())
    pairs = ([Judged(*(part[rows] for part in side)) for side in (before, after)] for rows in draws)
    return np.mean([weigh(*pair, np.ones(N_ROWS, bool)).passed for pair in pairs])


if __name__ == "__main__":
    print(machine())
    good, worse = [answers(seed, 0) for seed in range(3)], [answers(seed, 0.2) for seed in (3, 4)]
    print("Accuracy:", *(f"{model.right.mean():.1%}" for model in good + worse))
    rng = np.random.default_rng(0)
    for name, pairs, drop in (
        ("Equal", permutations(good, 2), 0),
        ("5 points worse", product(good, worse), 0.05),
    ):
        pairs = list(pairs)
        differing = np.mean([(a.right != b.right).mean() for a, b in pairs])
        share = np.mean([passed(*pair, drop, rng) for pair in pairs])
        print(f"{name}: {share:.1%} pass; the two differ on {differing:.1%} of rows")
