import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from shiwake.lib.amending import amend
from shiwake.lib.checkpoints import checkpointing
from shiwake.lib.explanation import explain
from shiwake.lib.methods import METHODS
from shiwake.lib.model import Model
from shiwake.lib.revising import with_rows
from tests import tiny

ON_A_CPU = """
import json, pathlib, sys
from shiwake.lib.model import Model
model = Model(pathlib.Path(sys.argv[1]))
assert not model.on_gpu
print(json.dumps(model.predict(json.load(sys.stdin), false_reject=0.1)["status"].tolist()))
"""
A_WORKER = """
import pathlib, sys, torch
from safetensors.torch import save_file
from shiwake.lib import training
from shiwake.lib.config import Config
from shiwake.lib.plan import make_plan
from shiwake.lib.rule import Targets
from tests import tiny
folder, encoder, rank = pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]), int(sys.argv[3])
torch.distributed.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=2)
plan = make_plan(tiny.labelled(), Config(encoder="tiny"), lambda _: encoder)
targets = Targets.of(plan.rows.labels, plan.rows.classes, False)
tuned, _ = training.fit_encoder(plan, targets, ~plan.rows.held_out, lambda _: encoder)
assert tuned.device.type == "cuda"
save_file(tuned.backbone.state_dict(), folder / str(rank))
"""


def accuracy(model):
    fresh = tiny.labelled(seed=1)
    return np.mean(model.predict(fresh.texts)["nearest_label"] == fresh.labels)


@pytest.mark.parametrize("encoder", ["tiny", "bigru", "han", "tfidf", "fasttext"])
def test_a_model_trained_on_the_gpu_keeps_its_rate_on_a_cpu(tmp_path, tiny_encoder, encoder):
    vectors = {"embedding": {"vectors": "tiny"}} if encoder == "fasttext" else {}
    model = tiny.train(tmp_path, tiny_encoder, tiny.labelled(1000), encoder=encoder, **vectors)
    assert model.embedder.device.type == "cuda"
    assert model.rule.index.on_gpu
    texts = tiny.labelled(1000, seed=1).texts
    there = subprocess.check_output(
        [sys.executable, "-c", ON_A_CPU, model.folder],
        input=json.dumps(texts).encode(),
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    on_cpu, on_gpu = np.array(json.loads(there)), model.predict(texts, false_reject=0.1)["status"]
    assert 0.06 < (on_cpu == "unknown").mean() < 0.14
    assert (on_cpu == on_gpu).mean() > 0.98
    assert explain(model, "refund my money please").words


@pytest.mark.parametrize(
    "settings",
    [
        *({"method": method} for method in METHODS),
        *({"method": "adacos+same-label", "loss": {"candidates": kind}} for kind in ("hard", "paper")),
        {"unlabelled": tiny.labelled(seed=2).texts},
        {"tuning": {"patience": 2, "stop_on": "held_out"}},
    ],
)
def test_every_method_learns(tmp_path, tiny_encoder, settings):
    assert accuracy(tiny.train(tmp_path, tiny_encoder, tiny.labelled(100), **settings)) > 0.9


def test_a_class_is_added_without_training(tmp_path, tiny_encoder):
    base = tiny.train(tmp_path / "base", tiny_encoder)
    amend(base, with_rows(base, tiny.labelled(20, ["weather"]), {}), base.config, tmp_path / "more")
    found = Model(tmp_path / "more").predict(tiny.texts_about("weather", 50, seed=1))
    assert np.mean(found["nearest_label"] == "weather") > 0.9


def test_a_resumed_training_makes_the_model_of_an_unbroken_one(tmp_path, tiny_encoder):
    kept, settings = [], {"tuning": {"epochs": 4}}
    with checkpointing(lambda folder: kept.append(shutil.copytree(folder, tmp_path / str(len(kept)))), 0):
        unbroken = tiny.train(tmp_path / "unbroken", tiny_encoder, **settings)
    with checkpointing(lambda _: None, 0, kept[1]):
        resumed = tiny.train(tmp_path / "resumed", tiny_encoder, **settings)
    np.testing.assert_allclose(resumed.held_out, unbroken.held_out, atol=1e-6)


def test_two_workers_that_share_the_gpu_end_with_the_same_weights(tmp_path, tiny_encoder):
    command, loopback = [sys.executable, "-c", A_WORKER, tmp_path, tiny_encoder], {"GLOO_SOCKET_IFNAME": "lo"}
    workers = [subprocess.Popen([*command, rank], env=os.environ | loopback) for rank in "01"]
    assert [worker.wait(120) for worker in workers] == [0, 0]
    first, second = (load_file(tmp_path / rank) for rank in "01")
    untuned, name = load_file(tiny_encoder / "model.safetensors"), "encoder.layer.0.output.dense.weight"
    np.testing.assert_array_equal(first[name], second[name])
    assert not np.allclose(first[name], untuned[name])
