"""What Paper A's term adds to an epoch of the BiGRU: python benchmarks/same_label.py"""

from statistics import median

from common import DATA, machine

from shiwake.lib.config import Config
from shiwake.lib.fitting import fit_encoder
from shiwake.lib.plan import make_plan
from shiwake.lib.progress import Epoch, listening
from shiwake.lib.protocols import find_protocol
from shiwake.lib.rule import Targets
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.hub import fetch_encoder

WAYS = {
    "none": {"method": "softmax"},
    "batch": {"method": "same-label", "loss": {"candidates": "batch"}},
    "paper": {"method": "same-label", "loss": {"candidates": "paper"}},
}


def epoch_seconds(split, way):
    config = Config.parse(WAYS[way], encoder="bigru", tuning={"epochs": 3})
    plan, events = make_plan(split.train, config, fetch_encoder, dev=split.dev), []
    targets = Targets.of(plan.rows.labels, plan.rows.classes, plan.multi_label)
    with listening(events.append):
        fit_encoder(plan, targets, ~plan.rows.held_out, fetch_encoder)
    return median(event.metrics["epoch_seconds"] for event in events if isinstance(event, Epoch))


if __name__ == "__main__":
    print(f"{machine()}\n| Data | Candidates | Median epoch, s | Against none |\n|---|---|---|---|")
    for name in "trec", "medweb":
        split = find_protocol("fixed").split(load_public(name, DATA))
        seconds = {way: epoch_seconds(split, way) for way in WAYS}
        for way, taken in seconds.items():
            print(f"| {name} | {way} | {taken:.2f} | {taken / seconds['none']:.2f}× |", flush=True)
