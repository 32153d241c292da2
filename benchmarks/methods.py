"""Each method with the default encoder, on a few hundred texts. No test split is read.

python benchmarks/methods.py [--data NAME ...] [--cells NAME ...] [--seeds N ...]

A cell with a file in benchmarks/results/methods/ is not run again. The table shows every finished cell.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import pyarrow as pa
from common import DATA, PLAIN
from common import RESULTS as ALL_RESULTS

from shiwake.lib.config import Config
from shiwake.lib.evaluation import evaluate
from shiwake.lib.model import Model
from shiwake.lib.plan import make_plan
from shiwake.lib.progress import Epoch, listening
from shiwake.lib.protocols import Split, find_protocol, merged
from shiwake.lib.rows import Labelled
from shiwake.lib.training import train_model
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.hub import fetch_encoder

RESULTS = ALL_RESULTS / "methods"
SINGLE_LABEL = {
    "frozen": {"method": "frozen"},
    "frozen,unlabelled": {"method": "frozen"},
    "adacos": {"method": "adacos"},
    "adacos,unlabelled": {"method": "adacos"},
    **{name: {"method": name} for name in ("adacos+same-label", "arcface", "cosface", "supcon", "softmax")},
    "softmax,margin": {"method": "softmax", "decision": {"novelty": "margin"}},
    "softmax,distance": {"method": "softmax", "decision": {"novelty": "distance"}},
    "same-label": {"method": "same-label"},
    "same-label,hard": {"method": "same-label", "loss": {"candidates": "hard"}},
    "same-label,paper": {"method": "same-label", "loss": {"candidates": "paper"}},
}
MULTI_LABEL = {name: {"method": name} for name in ("frozen", "softmax", "same-label", "supcon")}
FIGURES = ("known_accuracy", "known_micro_f1", "auroc", "false_reject_rate", "unknown_recall")


def rows_of(name: str, split: str) -> list[dict]:
    return [row for row in load_public(name, DATA).to_pylist() if row["split"] == split]


def banking(seed: int) -> tuple[Split, list[str]]:
    """19 known intents of 77, with 20 texts each to fit. The unlabelled texts are of all 77."""
    rows, by_class = rows_of("textoir-banking", "train"), defaultdict(list)
    random.Random(seed).shuffle(rows)
    for row in rows:
        by_class[row["label"]].append(row)
    few = [row for members in by_class.values() for row in members[:25]]
    rest = [row["text"] for members in by_class.values() for row in members[25:45]]
    scored = [row | {"split": "test"} for row in rows_of("textoir-banking", "dev")]
    return find_protocol("textoir-25").split(pa.Table.from_pylist(few + scored), seed), rest


def multi_label(rows: list[dict], off_topic: list[dict], seed: int) -> tuple[Split, list[str]]:
    """About 400 texts to fit and 100 to hold out. The rest are scored, with 100 texts on other topics."""
    protocol = find_protocol({"test_share": 1 - 500 / len(rows)})
    train, dev, test = protocol.split(pa.Table.from_pylist(rows).select(["text", "label"]), seed)
    others = [row["text"] for row in random.Random(seed).sample(off_topic, 100)]
    return Split(train, dev, Labelled([*test.texts, *others], [*test.labels, *[["other"]] * 100])), []


def nlupp(seed: int) -> tuple[Split, list[str]]:
    files = sorted(DATA.glob("nlupp/banking/*.json"))
    records = [record for path in files for record in json.loads(path.read_bytes())]
    rows = [{"text": record["text"], "label": record.get("intents", [])} for record in records]
    return multi_label(rows, rows_of("clinc150", "oos_dev"), seed)


def medweb(seed: int) -> tuple[Split, list[str]]:
    return multi_label(rows_of("medweb", "train"), rows_of("massive-ja", "dev"), seed)


CUTS = {"banking": (banking, SINGLE_LABEL), "nlupp": (nlupp, MULTI_LABEL), "medweb": (medweb, MULTI_LABEL)}


def run_cell(data: str, cell: str, seed: int) -> dict:
    cut, cells = CUTS[data]
    (train, dev, test), free = cut(seed)
    config = Config.parse(merged(PLAIN, cells[cell]), seed=seed, int8=False)
    plan = make_plan(train, config, fetch_encoder, dev=dev, unlabelled=free if "unlabelled" in cell else ())
    events = []
    with TemporaryDirectory() as folder, listening(events.append):
        train_model(plan, Path(folder), fetch_encoder)
        figures = evaluate(Model(Path(folder)), test).model_dump(exclude={"classes"})
    return figures | {"epochs": [event.metrics for event in events if isinstance(event, Epoch)]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="*", choices=CUTS, default=list(CUTS))
    parser.add_argument("--cells", nargs="+", choices=SINGLE_LABEL, default=list(SINGLE_LABEL))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    wanted = parser.parse_args()
    RESULTS.mkdir(parents=True, exist_ok=True)
    print(f"| Data | Cell | Seeds | {' | '.join(FIGURES)} |\n{'|---' * (3 + len(FIGURES))}|")
    for data, (_, cells) in CUTS.items():
        for cell in cells:
            for seed in wanted.seeds if data in wanted.data and cell in wanted.cells else ():
                if not (path := RESULTS / f"{data}_{cell}_{seed}.json").exists():
                    path.write_text(json.dumps(run_cell(data, cell, seed)))
            if runs := [json.loads(path.read_bytes()) for path in RESULTS.glob(f"{data}_{cell}_*.json")]:
                means = " | ".join(f"{100 * mean(run[name] for run in runs):.1f}" for name in FIGURES)
                print(f"| {data} | {cell} | {len(runs)} | {means} |", flush=True)


if __name__ == "__main__":
    main()
