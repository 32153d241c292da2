"""Every command and interface, by encoder and size: python benchmarks/commands.py

Each figure is a whole process's seconds and peak memory. A row of the table that has finished stays in
benchmarks/results/commands, so the command can be started again.
"""

import argparse
import json
import os
import random
import shlex
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from common import DATA, RESULTS, SHIWAKE, machine, write_csv

HOME = RESULTS / "commands"
SIZES = {"small": (200, 200), "usual": (1000, 5000), "large": (10_000, 50_000)}  # labelled and dump rows
READ = "import pandas; texts = pandas.read_csv('dump.csv', keep_default_na=False)"
FLOW = """import shiwake.flows.classify as c, shiwake.flows.run as r
with r.orchestrated(): c.classify('dump.csv', 'm', 'flow.parquet')"""
WITH_AN_ENCODER = {
    "train": "train d --name m --encoder {encoder}",
    "classify": "classify dump.csv --model m --out sorted.parquet",
    "shiwake.load": f"import shiwake; {READ}; shiwake.load('m').predict(texts)",
    "MLflow model": f"import shiwake, mlflow; {READ}; mlflow.set_tracking_uri('sqlite:///home/mlflow/mlflow.db')"
    "; mlflow.pyfunc.load_model('models:/m@champion').predict(texts)",
    "evaluate": "evaluate test.csv --model m",
    "explain": "explain 'where is my new card' --model m",
    "review": "review sorted.parquet --out review.xlsx",
    "discover": "discover sorted.parquet",
    "report": "report sorted.parquet",
    "add": "add more.csv --model m/1",
    "calibrate": "calibrate sample.csv --model m/1",
}
# These cost the same whatever the encoder, apart from the training or scoring above. They run with tfidf.
WITH_ANY = {
    "check": "check labelled.csv",
    "check --deep": "check labelled.csv --deep",
    "ingest": "ingest dump.csv --name dump",
    "retrain": "retrain d --name m --force",
    "fit": "import shiwake, pandas; rows = pandas.read_csv('labelled.csv')"
    "; shiwake.OpenSetClassifier('tfidf').fit(rows.text, rows.label)",
    "first flow": FLOW,  # which builds Prefect's database
    "classify flow": FLOW,
    "grid --engine local": "grid grid.yaml --engine local",
}
WITH_NO_INPUT = {
    "--help": "--help",
    "catalogue": "catalogue",
    "models list": "models list",
    "models promote": "models promote m/1",
    "models rollback": "models rollback m",
    "models export": "models export m --out exported",
    "models delete": "models delete m/2",
    "up": "up --prefect-port 24200 --mlflow-port 25000 --ray-port 28265",
    "deploy": "deploy d --name m",
    "down": "down",
    "demo": "demo",
}


def write_inputs(size):
    """CLINC150's training rows, of 20 classes or of 100; and a dump of four sets' texts, none repeated."""
    from shiwake.tasks.catalogue import load_public

    (n_labelled, n_dump), rng = SIZES[size], random.Random(0)
    rows = load_public("clinc150", DATA).to_pylist()
    rng.shuffle(rows)
    classes = rng.sample(sorted({row["label"] for row in rows} - {"oos"}), max(20, n_labelled // 100))
    train, dev, test = (
        [(row["text"], row["label"]) for row in rows if row["split"] == split and row["label"] in classes]
        for split in ("train", "dev", "test")
    )
    sets = "clinc150", "banking77", "massive-en", "textoir-stackoverflow"
    texts = sorted({text for name in sets for text in load_public(name, DATA)["text"].to_pylist()})
    write_csv(Path("dump.csv"), zip(rng.sample(texts, n_dump)), ["text"])
    files = {"labelled": train[:n_labelled], "test": test[: n_labelled // 4], "more": dev[:20]}
    for name, pairs in (files | {"sample": dev[20:220]}).items():
        write_csv(Path(f"{name}.csv"), pairs)
    Path("grid.yaml").write_text("{name: g, datasets: labelled.csv, encoders: tfidf, methods: adacos}")


def measure(command):
    """Seconds, and megabytes of the largest process."""
    is_python = command.startswith("import")
    arguments = [sys.executable, "-c", command] if is_python else [SHIWAKE, *shlex.split(command)]
    with Path("log").open("w") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            arguments,
            stdout=log,
            stderr=log,
            env=os.environ | {"SHIWAKE_HOME": "home", "PYTHONDONTWRITEBYTECODE": ""},
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command}: {Path('log').read_text()}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def run(encoder, size):
    commands = WITH_AN_ENCODER | (WITH_ANY if encoder == "tfidf" else {})
    commands |= WITH_NO_INPUT if (encoder, size) == ("tfidf", "small") else {}
    with TemporaryDirectory() as folder, chdir(folder):
        # In a process of its own, since a child's peak starts from its parent's.
        subprocess.run([sys.executable, __file__, "--write", size], check=True)
        for preparation in "ingest labelled.csv --name d", "models list":  # which builds MLflow's database
            measure(preparation)
        try:
            return {name: measure(command.format(encoder=encoder)) for name, command in commands.items()}
        finally:
            measure("down")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoders", nargs="+", default=["auto", "bigru", "tfidf"])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--write", choices=SIZES, help="only write that size's inputs here")
    wanted = parser.parse_args()
    if wanted.write:
        sys.exit(write_inputs(wanted.write))
    print(machine())
    HOME.mkdir(parents=True, exist_ok=True)
    for encoder in wanted.encoders:
        for size in wanted.sizes:
            if not (path := HOME / f"{Path(encoder).name}-{size}.json").exists():
                path.write_text(json.dumps(run(encoder, size)))
        found = [
            json.loads((HOME / f"{Path(encoder).name}-{size}.json").read_bytes()) for size in wanted.sizes
        ]
        print(f"\n{encoder}: {' / '.join(wanted.sizes)}")
        for name in found[0]:
            seconds, megabytes = zip(*(each[name] for each in found if name in each), strict=True)
            print(f"{name:20} {' / '.join(f'{s:.1f}' for s in seconds):24} s, up to {max(megabytes):.0f} MB")
