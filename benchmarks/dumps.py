"""Large dumps through the command line: python benchmarks/dumps.py [--parts ...]

engines and rerun use a model of half of BANKING's classes. memory uses a tiny one of random weights.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from accuracy import split_of, trained
from common import DATA, PLAIN, RESULTS, SHIWAKE, machine, shiwake, write_csv

from shiwake.lib.index import Index, make_lists, unit
from shiwake.lib.model import Model
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.parts import PART_ROWS

HOME, MODEL = RESULTS / "dumps", RESULTS / "dumps" / "model"
N_JOB_ROWS, N_INDEXED = 280_000, 500_000


def made_up(n_rows):
    """CLINC150's texts, each with a word of another, so that hardly any is repeated."""
    texts, rng = load_public("clinc150", DATA)["text"].to_pylist(), random.Random(0)
    words = sorted({word for text in texts for word in text.split()})
    return (f"{rng.choice(texts)} {rng.choice(words)}" for _ in range(n_rows))


def job(n_rows, model=MODEL, engine="ray"):
    if not (dump := HOME / f"{n_rows}.csv").exists():
        write_csv(dump, zip(made_up(n_rows)), ["text"])
    return "classify", dump, "--model", model, "--out", HOME / "sorted.parquet", "--engine", engine


def started(arguments):
    environment = os.environ | {"SHIWAKE_HOME": str(HOME)}
    return psutil.Popen([SHIWAKE, *arguments], env=environment, stdout=subprocess.DEVNULL)


def engines():
    here, on_ray = (shiwake(HOME, *job(N_JOB_ROWS, engine=engine))[0] for engine in ("local", "ray"))
    print(f"{N_JOB_ROWS:,} rows: {here:.0f} s in-process, {on_ray:.0f} s on Ray ({on_ray / here:.2f}×)")


def rerun():
    command = started(job(N_JOB_ROWS))
    while (n_done := PART_ROWS * len(list(HOME.glob("work/*/*/results/*.parquet")))) < 0.6 * N_JOB_ROWS:
        if command.poll() is not None:
            sys.exit("The job ended before it could be killed.")
        time.sleep(0.2)
    family = command.children(recursive=True)
    command.kill()
    psutil.wait_procs(family, timeout=60)
    print(f"After a kill at {n_done / N_JOB_ROWS:.0%}: {shiwake(HOME, *job(N_JOB_ROWS))[0]:.0f} s")


def memory():
    sys.path.append(str(Path(__file__).parents[1]))
    from tests import tiny

    shutil.rmtree(HOME / "tiny", ignore_errors=True)
    model = tiny.train(HOME / "tiny" / "model", tiny.write_encoder(HOME / "tiny" / "encoder")).folder
    for n_rows in 200_000, 2_000_000:
        command, peaks = started(job(n_rows, model)), {"command": 0, "worker": 0}
        while command.poll() is None:
            with suppress(psutil.NoSuchProcess):
                workers = [
                    p for p in command.children(recursive=True) if "MapWorker" in " ".join(p.cmdline())
                ]
                for role, process in [("command", command), *(("worker", p) for p in workers)]:
                    peaks[role] = max(peaks[role], process.memory_info().rss)
            time.sleep(0.25)
        if command.returncode:
            sys.exit("The job failed.")
        print(f"{n_rows:,} rows: " + ", ".join(f"{role} {n / 1e6:.0f} MB" for role, n in peaks.items()))


def search():
    """Encoding half a million texts takes long, so each indexed vector is a blend of two real texts'."""
    model, rng = Model(MODEL), np.random.default_rng(0)
    texts = load_public("banking77", DATA)["text"].to_pylist()
    random.Random(0).shuffle(texts)
    real = unit(model.embedder.embed(texts[2000:]).vectors)
    vectors = real[rng.integers(len(real), size=N_INDEXED)]
    vectors = unit(vectors + 0.3 * real[rng.integers(len(real), size=N_INDEXED)])
    start = time.perf_counter()
    index = Index(vectors, make_lists(vectors))
    print(f"{N_INDEXED:,} vectors: built and checked in {time.perf_counter() - start:.0f} s")
    start = time.perf_counter()
    queries = model.embedder.embed(texts[:2000]).vectors
    print(f"Encoding: {2000 / (time.perf_counter() - start):,.0f} texts/s")
    found = {}
    for name, way in {"approximate": index, "exact": Index(vectors)}.items():
        start = time.perf_counter()
        found[name] = way.search(queries, 15)[1][:, :5]
        print(f"Search, {name}: {2000 / (time.perf_counter() - start):,.0f} texts/s")
    recall = np.mean([len({*a} & {*b}) / 5 for a, b in zip(*found.values(), strict=True)])
    print(f"Of the five nearest, found: {recall:.1%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (engines, rerun, memory, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    print(machine())
    trained(MODEL, *split_of("textoir-banking-50/0")[:2], false_reject=0.1, **PLAIN)
    for name in parser.parse_args().parts:
        parts[name]()
        sys.stdout.flush()
