"""Training and scoring on a GPU, beside sentence-transformers: python benchmarks/gpu.py ENCODER_FOLDER

Like `make test-gpu`, it needs no network and no service; the peer also needs `datasets`. All is timed in
memory, after a small job of the same kind, as the median of three runs.
"""

import argparse
import contextlib
import json
import random
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import torch
from common import DATA, machine, quality
from peers import fine_tuned, vote
from sentence_transformers import SentenceTransformer

from shiwake.lib.config import Config
from shiwake.lib.model import Model
from shiwake.lib.plan import make_plan
from shiwake.lib.rows import Labelled
from shiwake.lib.training import train_model


def timed(job, *arguments):
    """Seconds, and the last run's result."""
    seconds = []
    for _ in range(3):
        start, result = time.perf_counter(), job(*arguments)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def read():
    """10,000 labelled texts of 100 classes, the test rows, and two dumps in which no text is repeated."""
    clinc = json.loads((DATA / "clinc150" / "data_full.json").read_bytes())
    classes = random.Random(0).sample(sorted({label for _, label in clinc["train"]}), 100)
    short = [text for split in ("val", "test") for text, _ in clinc[split]]
    days = sorted((DATA / "arxiv-daily").glob("*.jsonl"))
    papers = [json.loads(line) for day in days for line in day.read_bytes().splitlines()]
    dumps = {
        "short texts": [*dict.fromkeys(f"{text} {i}" for i in range(14) for text in short)][:100_000],
        "abstracts": [*dict.fromkeys(f"{p['summary']} {i}" for i in range(10) for p in papers[:1000])],
    }
    return [row for row in clinc["train"] if row[1] in classes], clinc["test"], dumps


def train(encoder, parent, rows):
    folder, data = Path(mkdtemp(dir=parent)), Labelled(*map(list, zip(*rows, strict=True)))
    train_model(make_plan(data, Config(), lambda _: encoder), folder, lambda _: encoder)
    return Model(folder)


def train_peer(encoder, rows):
    texts, labels = map(list, zip(*rows, strict=True))
    return fine_tuned({"encoder": str(encoder), "texts": texts, "labels": labels, "epochs": 2})


def compare_training(encoder, parent, rows, test):
    texts, truth = map(list, zip(*test, strict=True))
    train(encoder, parent, rows[:1000]), train_peer(encoder, rows[:1000])
    seconds, model = timed(train, encoder, parent, rows)
    found = model.predict(texts)
    figures = quality(truth, model.classes, found["nearest_label"], {"distance": found["novelty"]})
    print(f"training on {len(rows):,} texts\n  shiwake: {seconds:.1f} s, {figures}")
    seconds, predict = timed(train_peer, encoder, rows)
    print(f"  sentence-transformers: {seconds:.1f} s, {quality(truth, model.classes, *predict(texts))}")
    return model


def compare_scoring(encoder, model, name, texts):
    """The peer gets shiwake's index on the GPU too, and the best of three batch sizes."""
    index, labels = model.rule.index, model.rule.targets.set_ids

    def predict(peer, size, texts):
        vectors = peer.encode(texts, batch_size=size, convert_to_tensor=True).float().cpu().numpy()
        return vote(labels[index.search(vectors, 5)[1]])

    model.predict(texts[:5000])
    seconds, found = timed(model.predict, texts)
    on_cpu = Model(model.folder, path="float32")
    on_cpu.on_gpu = False
    exact = on_cpu.predict(texts[:2000])
    same = np.mean(exact["label"].fillna("") == found["label"].fillna("")[:2000])
    print(f"{len(texts):,} {name}\n  shiwake: {len(texts) / seconds:,.0f} a second, {same:.2%} as on a CPU")
    for kind in torch.float32, torch.float16:
        peer = SentenceTransformer(str(encoder)).to(kind)
        sample = texts[: len(texts) // 10]
        size = min((128, 512, 2048), key=lambda size: timed(predict, peer, size, sample)[0])
        seconds, _ = timed(predict, peer, size, texts)
        print(f"  sentence-transformers in {kind}, batches of {size}: {len(texts) / seconds:,.0f} a second")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder", type=Path)
    encoder, (rows, test, dumps) = parser.parse_args().encoder.resolve(), read()
    print(f"{torch.cuda.get_device_name()}, {machine()}, torch {torch.__version__}")
    with TemporaryDirectory() as parent, contextlib.chdir(parent):
        model = compare_training(encoder, parent, rows, test)
        for name, texts in dumps.items():
            compare_scoring(encoder, model, name, texts)
