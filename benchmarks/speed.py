"""Scoring speed beside the peers, and what the shortcut costs: python benchmarks/speed.py --peers PYTHON

Each model is trained on a few of a data set's rows, a quarter of its classes hidden, and scores the others.
The models stay in benchmarks/results/speed. shiwake is timed from file to file, and the peers in memory.
"""

import argparse
import os
import random
import time
from collections import Counter
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq
from accuracy import trained
from common import DATA, RESULTS, machine, quality, run_peer, shiwake, write_csv
from sklearn.metrics import f1_score

from shiwake.lib.model import Model
from shiwake.lib.rows import Labelled
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.hub import fetch_encoder
from shiwake.tasks.scoring import classify_dump

HOME, RATES = RESULTS / "speed", (0.01, 0.05, 0.1)
SAME_ENCODER = "sentence_transformers", "setfit", "onnxruntime", "openvino"
PEERS = *SAME_ENCODER, "model2vec", "fasttext"
# The data set, then the rows to train on, in the dump and in the peers' sample, and the settings.
JOBS = {
    "english": ("clinc150", 3500, 20_000, 3000, {}),
    "japanese": ("massive-ja", 2500, 10_000, 1500, {}),
    "abstracts": ("arxiv-daily", 700, 2000, 160, {"tuning": {"epochs": 1}}),
}


def prepare(name):
    """The model, and the dump's texts and true classes."""
    data, n_train, n_dump, _, settings = JOBS[name]
    labels = {
        t: x if isinstance(x, str) else x[0]
        for t, x in zip(*Labelled.of(load_public(data, DATA)), strict=True)
    }
    rows, rng = list(labels.items()), random.Random(0)
    classes = sorted(label for label, n in Counter(labels.values()).items() if n >= 60 and label != "oos")
    classes = set(rng.sample(classes, round(0.75 * len(classes))))
    train = dict(rng.sample([row for row in rows if row[1] in classes], n_train))
    dump = rng.sample([row for row in rows if row[0] not in train], n_dump)
    model = trained(HOME / name, Labelled([*train], [*train.values()]), **settings)
    return model, *map(list, zip(*dump, strict=True))


def classify(model, texts, rate):
    """Seconds from file to file, and the results."""
    dump, out = write_csv(HOME / "dump.csv", zip(texts), ["text"]), str(HOME / "out.parquet")
    start = time.perf_counter()
    classify_dump(str(dump), model, out, ReadOptions(), rate, engine="local")
    return time.perf_counter() - start, pq.read_table(out).to_pandas()


def measure(name, model, texts, truth):
    wanted = np.where(np.isin(truth, model.classes), truth, "")
    print(f"{name}: {len(texts):,} texts, {np.mean(wanted == ''):.0%} unknown", flush=True)
    classify(model, [f"text {i}" for i in range(2001)], None)  # enough for MLflow to be imported
    full_s, full = classify(Model(model.folder, path="float32"), texts, None)
    print(f"  shiwake in float32: {len(texts) / full_s:,.0f} texts/s")
    for rate in RATES:
        seconds, found = classify(model, texts, rate)
        given, exact = (np.where(r["p_value"] > rate, r["nearest_label"], "") for r in (found, full))
        f1, rejected = (
            " against ".join(f"{figure(labels):.1%}" for labels in (given, exact))
            for figure in (
                lambda x: f1_score(wanted, x, average="macro"),
                lambda x: np.mean(x[wanted != ""] == ""),
            )
        )
        print(
            f"  shiwake at {rate}: {len(texts) / seconds:,.0f} texts/s, {np.mean(given == exact):.1%} as in "
            f"float32, macro-F1 {f1}, known texts rejected {rejected}",
            flush=True,
        )
    for way, results in ("shiwake", found), ("float32", full):
        novelty = {"distance": results["novelty"]}
        print(f"  {way}: {quality(truth, model.classes, results['nearest_label'], novelty)}")
    one = write_csv(HOME / "one.csv", zip(texts[:1]), ["text"])
    seconds, _ = shiwake(HOME, "classify", one, "--model", model.folder, "--out", HOME / "out.csv")
    print(f"  start-up: {seconds:.1f} s")


def measure_peers(name, model, texts, truth, python, peers):
    np.save(HOME / "index.npy", model.rule.index.vectors)
    job = {
        "encoder": str(fetch_encoder(model.config.encoder)),
        "texts": [model.rows.texts[i] for i in model.rule.rows],
        "labels": [model.rows.labels[i][0] for i in model.rule.rows],
        "spaced": name != "japanese",
    }
    for peer in peers:
        if peer in SAME_ENCODER:
            found = run_peer(python, peer, **job, index=str(HOME / "index.npy"), dump=texts[: JOBS[name][3]])
            figures = "on a sample"
        else:
            found = run_peer(python, peer, **job, dump=texts)
            figures = quality(truth, model.classes, found["labels"], found["novelty"])
        print(f"  {peer}: {len(found['labels']) / found['scoring_s']:,.0f} texts/s, {figures}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", help="the Python of an environment that has them")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    arguments = parser.parse_args()
    print(machine())
    with TemporaryDirectory() as home:
        os.environ["SHIWAKE_HOME"] = home
        for name in arguments.jobs:
            measure(name, *(job := prepare(name)))
            if arguments.peers:
                measure_peers(name, *job, arguments.peers, PEERS)
