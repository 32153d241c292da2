"""Nodes that are set apart for training or for scoring."""

import subprocess
import sys

from shiwake.flows.classify import classify
from shiwake.flows.train import train
from shiwake.lib.config import Config
from tests import tiny
from tests.commands import write_labelled

PURPOSES = "scoring", "training"
WHERE = """
from ray.util.state import list_actors, list_nodes
purpose = {n.node_id: "training" if "training" in n.resources_total else "scoring" for n in list_nodes()}
for actor in list_actors():
    print(actor.class_name.partition("(")[0], purpose.get(actor.node_id))
"""


def test_training_and_scoring_each_stay_on_their_own_nodes(cluster, tmp_path, tiny_encoder):
    train.fn(str(write_labelled(tmp_path / "a.csv", tiny.labelled())), "m", Config(encoder=str(tiny_encoder)))
    dump = write_labelled(tmp_path / "dump.csv", tiny.labelled(3000))
    assert classify.fn(str(dump), "m", str(tmp_path / "out.parquet"), engine="ray").n_rows == 9000
    places = subprocess.check_output([sys.executable, "-c", WHERE], text=True).splitlines()
    workers = [place for place in places if place.startswith(("RayTrainWorker", "MapWorker"))]
    assert sorted(workers) == ["MapWorker scoring", "RayTrainWorker training"]
