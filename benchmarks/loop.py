"""discover, review and check --deep: python benchmarks/loop.py [--parts NAME ...] [--split dev]

What is finished stays in benchmarks/results/loop and is not made again. Settings are chosen with --split dev.
The part `bertopic` needs --peer, the Python of an environment that has bertopic.
"""

import argparse
import json
import random
import resource
import subprocess
import time
from collections import Counter, defaultdict
from functools import cache
from statistics import mean
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import DATA, PLAIN, RESULTS, machine
from sklearn.metrics import adjusted_rand_score, f1_score

from shiwake.lib.amending import revised_rule
from shiwake.lib.cleaning import Cleaning
from shiwake.lib.clusters import NOISE
from shiwake.lib.config import Config
from shiwake.lib.embedding import embed_texts
from shiwake.lib.encoders import ENGLISH, encoder_class
from shiwake.lib.encoders.tokens import Embedded
from shiwake.lib.groups import group_duplicates
from shiwake.lib.index import unit
from shiwake.lib.mislabelled import find_mislabelled
from shiwake.lib.model import Model
from shiwake.lib.plan import make_plan
from shiwake.lib.results import read_schema, with_status
from shiwake.lib.review import RANDOM, choose_rows
from shiwake.lib.revising import with_rows
from shiwake.lib.rows import PICKED, TRAFFIC, Labelled
from shiwake.lib.rule import Rule, Targets
from shiwake.lib.sorter import Sorter
from shiwake.lib.thresholds import conformal
from shiwake.lib.topics import discover, write_topics
from shiwake.lib.training import train_model
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.hub import fetch_encoder
from shiwake.tasks.results import Results
from shiwake.tasks.sources import find_files

HOME = RESULTS / "loop"
SETS = "clinc150", "massive-ja"
N_LABELLED = 25  # texts of each known class, of which a fifth are held out


@cache
def rows_of(data, split):
    return [(r["text"], r["label"]) for r in load_public(data, DATA).to_pylist() if r["split"] == split]


def deal(data, seed):
    """The labelled rows, the other training rows, and the quarter of the classes that is hidden."""
    rng, by_class = random.Random(seed), defaultdict(list)
    for row in rng.sample(rows_of(data, "train"), len(rows_of(data, "train"))):
        by_class[row[1]].append(row)
    hidden = set(rng.sample(sorted(by_class), round(len(by_class) / 4)))
    cuts = {label: 0 if label in hidden else N_LABELLED for label in by_class}
    labelled = [row for label, rows in by_class.items() for row in rows[: cuts[label]]]
    return labelled, [row for label, rows in by_class.items() for row in rows[cuts[label] :]], hidden


def trained(name, rows, seed):
    if not (HOME / name / "model.json").exists():
        plan = make_plan(Labelled(*zip(*rows, strict=True)), Config(seed=seed, **PLAIN), fetch_encoder)
        train_model(plan, HOME / name, fetch_encoder)
    return Model(HOME / name)


def model_for(data, seed):
    model = trained(f"{data}-{seed}", deal(data, seed)[0], seed)
    model.embedder = Remembered(model.embedder, HOME / f"{data}-{seed}.npz")
    return model


class Remembered:
    """An embedder that keeps its vectors in a file."""

    def __init__(self, embedder, path):
        self.embedder, self.path = embedder, path
        stored = np.load(path) if path.exists() else {"texts": [], "vectors": []}
        self.vectors = dict(zip(stored["texts"], stored["vectors"], strict=True))

    def embed(self, texts):
        if new := [text for text in dict.fromkeys(texts) if text not in self.vectors]:
            self.vectors |= zip(new, self.embedder.embed(new).vectors, strict=True)
            np.savez(self.path, texts=list(self.vectors), vectors=list(self.vectors.values()))
        return Embedded(np.array([self.vectors[text] for text in texts]), np.zeros(len(texts), bool))


def untuned(name):
    encoder = encoder_class(name).build(Config(encoder=name), [], fetch_encoder)
    return Remembered(encoder, HOME / f"{name.rpartition('/')[2]}.npz")


def sort(model, rows):
    results = Sorter(model).sort(pa.table({"text": [text for text, _ in rows]}))
    return results.select(read_schema(False).names)


def unknown_rows(data, seed, split):
    """The model, its results for the split, and the texts and true labels of the unknown ones."""
    model, rows = model_for(data, seed), rows_of(data, split) + rows_of(data, f"oos_{split}")
    unknown = with_status(sort(model, rows), "unknown")
    return model, unknown, *zip(*(rows[row] for row in unknown["row"].to_pylist()), strict=True)


def judge_topics(clusters, labels, hidden):
    """A hidden class is recovered if it makes 70% of a topic; whole, if that has half of its unknown rows."""
    clusters, labels, recovered, whole = np.array(clusters), np.array(labels), set(), set()
    for cluster in set(clusters) - {NOISE}:
        label, n = Counter(labels[clusters == cluster]).most_common(1)[0]
        if label in hidden and n >= 0.7 * (clusters == cluster).sum():
            recovered.add(label)
            whole |= {label} if n >= 0.5 * (labels == label).sum() else set()
    is_new, apart = (
        np.isin(labels, list(hidden)),
        np.where(clusters == NOISE, -1 - np.arange(len(labels)), clusters),
    )
    figures = {
        "unknown rows": len(labels),
        "topics": len(set(clusters) - {NOISE}),
        "% with 5 unknown rows": 100 * mean(int((labels == label).sum() >= 5) for label in hidden),
        "% recovered": 100 * len(recovered) / len(hidden),
        "% whole": 100 * len(whole) / len(hidden),
        "ARI of hidden rows": 100 * adjusted_rand_score(labels[is_new], apart[is_new]),
    }
    is_noise = labels == "oos"
    return figures | (
        {"% of oos in topics": 100 * (clusters[is_noise] != NOISE).mean()} if is_noise.any() else {}
    )


def topics(data, seed, wanted):
    model, unknown, _, labels = unknown_rows(data, seed, wanted.split)
    hidden = deal(data, seed)[2]

    def found():
        topic_of = {row: topic.number for topic in discover([unknown], model).topics for row in topic.rows}
        return judge_topics([topic_of.get(row, NOISE) for row in unknown["row"].to_pylist()], labels, hidden)

    yield "discover", found()
    model.embedder = untuned(model.config.encoder)
    model.rule = indexed(model, model.rows)
    yield "discover, untuned vectors", found()


# BERTopic's own UMAP settings, with a seed.
PEER = """
import json, sys, numpy
from bertopic import BERTopic
from umap import UMAP
for job in map(json.loads, sys.stdin):
    umap = UMAP(n_neighbors=15, n_components=5, min_dist=0, metric="cosine", random_state=0)
    model = BERTopic(umap_model=umap, min_topic_size=job["size"], language="multilingual")
    topics, _ = model.fit_transform(job["texts"], numpy.array(job["vectors"], "float32"))
    print(json.dumps(topics), flush=True)
"""


@cache
def peer(python):
    """One process, since it takes a minute to compile UMAP."""
    return subprocess.Popen([python, "-c", PEER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def bertopic(data, seed, wanted):
    model, _, texts, labels = unknown_rows(data, seed, wanted.split)
    cleaned = list(map(model.config.cleaning.apply, texts))
    for name, embedder in ("untuned", untuned(model.config.encoder)), ("tuned", model.embedder):
        for size in 10, 5:
            job = {"texts": texts, "vectors": embedder.embed(cleaned).vectors.tolist(), "size": size}
            print(json.dumps(job), file=peer(wanted.peer).stdin, flush=True)
            clusters = json.loads(peer(wanted.peer).stdout.readline())
            yield (
                f"BERTopic, {name} vectors, from {size} rows",
                judge_topics(clusters, labels, deal(data, seed)[2]),
            )


def indexed(model, rows):
    fitted = np.flatnonzero(~rows.held_out)
    targets = Targets.of([rows.labels[i] for i in fitted], rows.classes, False)
    vectors = unit(embed_texts(model, [rows.texts[i] for i in fitted]))
    return Rule(vectors, fitted, targets, None, model.config.decision)


def macro_f1(model, answers, scored):
    """Over all the data set's classes, with the answers (text, label, role) taken as `add` takes them."""

    def embed(positions):
        texts = [rows.texts[i] for i in positions]
        return unit(embed_texts(model, texts)) if texts else model.rule.index.vectors[:0]

    rows = model.rows
    if answers:
        texts, labels, roles = zip(*answers, strict=True)
        rows = with_rows(model, Labelled(texts, labels), dict(zip(texts, roles, strict=True)))
    rule = revised_rule(model, rows, embed, held_out := embed(rows.for_calibration()))
    known = rule.decide(held_out).novelty
    decided = rule.decide(embed_texts(model, [text for text, _ in scored]))
    is_known = decided.novelty <= conformal(np.sort(known), model.config.false_reject).novelty
    given, truth = (
        np.where(is_known, np.array(rows.classes)[decided.scores.argmax(1)], ""),
        [x for _, x in scored],
    )
    return 100 * f1_score(truth, given, labels=sorted(set(truth)), average="macro")


def review(data, seed, wanted):
    """The answers are the data set's own labels. All 300 random rows are fitted, but not review's sample."""
    model, (_, rest, hidden), rng = model_for(data, seed), deal(data, seed), random.Random(seed)
    dump = rng.sample([row for row in rest if row[1] not in hidden], 5400)
    dump += rng.sample([row for row in rest if row[1] in hidden], 600)
    results, scored = sort(model, dump), [row for row in rows_of(data, wanted.split) if row[1] != "oos"]
    before = macro_f1(model, [], scored)
    for draw in range(5):
        asked = choose_rows([results], model, 300, seed=draw).asked
        picked = [(*dump[row["row"]], TRAFFIC if why == RANDOM else PICKED) for why, row in asked]
        drawn = [(*row, PICKED) for row in random.Random(draw).sample(dump, 300)]
        for name, answers in ("review", picked), ("random", drawn):
            yield name, {"macro-F1 before": before, "gain": macro_f1(model, answers, scored) - before}


def deep(data, seed, wanted):
    """On the training file; with --split dev, on TEXTOIR's development rows."""
    rows = rows_of(data, "train") if wanted.split == "test" else rows_of("textoir-banking", "dev")
    rng, classes = random.Random(seed), sorted({label for _, label in rows})
    texts, labels = [Cleaning().apply(text) for text, _ in rows], [label for _, label in rows]
    flipped = set(rng.sample(range(len(rows)), len(rows) // 20))
    for i in sorted(flipped):
        labels[i] = rng.choice([label for label in classes if label != labels[i]])
    vectors = untuned(ENGLISH).embed(texts).vectors
    listed = find_mislabelled(vectors, labels, group_duplicates(texts))
    first = [(i, label) for i, label in listed[: len(flipped)] if i in flipped]
    figures = {
        "flipped": len(flipped),
        "listed": len(listed),
        "% flipped of the first": 100 * len(first) / len(flipped),
    }
    yield "check --deep", figures | {"% with the true label": 100 * mean(rows[i][1] == x for i, x in first)}


def scale(data, seed, wanted):
    """Run it alone. Each row's vector is a blend of two real ones of one class, in place of encoding."""
    model, rows, n = model_for(data, seed), rows_of(data, "test"), 200_000
    vectors, rng = unit(embed_texts(model, [text for text, _ in rows])), np.random.default_rng(seed)
    by_class = defaultdict(list)
    for i, (_, label) in enumerate(rows):
        by_class[label].append(i)
    firsts, real = rng.integers(len(rows), size=n), model.embedder
    seconds, weights = (
        np.array([rng.choice(by_class[rows[i][1]]) for i in firsts]),
        rng.random((n, 1), "f") / 2,
    )

    def embed(texts):
        if " #" not in texts[0]:
            return real.embed(texts)
        at = np.array([int(text.rpartition("#")[2]) for text in texts])
        blend = vectors[firsts[at]] * (1 - weights[at]) + vectors[seconds[at]] * weights[at]
        return Embedded(blend + rng.normal(0, 0.02, blend.shape).astype("f"), np.zeros(len(at), bool))

    model.embedder = SimpleNamespace(embed=embed)
    made = ({"row": i, "text": f"{rows[j][0]} #{i}", "status": "unknown"} for i, j in enumerate(firsts))
    table = pa.Table.from_pylist([row | {"novelty": 1, "confidence": 0} for row in made], read_schema(False))
    pq.write_table(table, path := HOME / "scale.parquet")
    start = time.perf_counter()
    found = discover(Results(str(path), find_files(str(path)), {}, model).batches(), model)
    write_topics(HOME / "scale.xlsx", found.topics, model)
    figures = {"seconds": time.perf_counter() - start, "topics": len(found.topics), "in none": found.n_noise}
    yield f"{n:,} rows", figures | {"peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


PARTS = {topics: SETS, bertopic: SETS, review: SETS, deep: ["banking77"], scale: ["clinc150"]}

if __name__ == "__main__":
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=["topics", "review", "deep"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--peer")
    wanted = parser.parse_args()
    HOME.mkdir(parents=True, exist_ok=True)
    print(machine())
    for part in map(parts.get, wanted.parts):
        for data in PARTS[part]:
            runs = defaultdict(list)
            for seed in wanted.seeds[: 1 if part is scale else None]:
                path = HOME / f"{part.__name__}-{data}-{wanted.split}-{seed}.json"
                if part is scale or not path.exists():
                    path.write_text(json.dumps(list(part(data, seed, wanted))))
                for name, figures in json.loads(path.read_bytes()):
                    runs[name].append(figures)
            for name, found in runs.items():
                means = ", ".join(f"{key} {mean(run[key] for run in found):.1f}" for key in found[0])
                print(f"{data}, {name} (mean of {len(found)}): {means}", flush=True)
