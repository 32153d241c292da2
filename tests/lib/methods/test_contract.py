"""What holds for every method, from training to the saved model's output."""

import shutil

import numpy as np
import pandas as pd
import pytest

from shiwake.lib.errors import UserError
from shiwake.lib.evaluation import evaluate
from shiwake.lib.methods import METHODS, SAME_LABEL
from shiwake.lib.model import Model
from shiwake.lib.progress import Epoch, listening
from shiwake.lib.rows import Labelled
from tests import tiny

QUICK = {"int8": False, "tuning": {"epochs": 6, "learning_rate": 1e-3, "head_learning_rate": 1e-2}}
UNLABELLED = tiny.labelled(10, tiny.TOPICS, seed=5).texts
VARIANTS = {
    **{name: {"method": name} for name in METHODS},
    **{
        name + SAME_LABEL: {"method": name + SAME_LABEL}
        for name, method in METHODS.items()
        if method.loss and not method.has_head
    },
    **{
        f"{kind} candidates": {"method": "same-label", "loss": {"candidates": kind}}
        for kind in ("paper", "hard")
    },
    **{kind: {"method": "softmax", "decision": {"novelty": kind}} for kind in ("margin", "distance")},
    **{f"{name}, unlabelled": {"method": name, "unlabelled": UNLABELLED} for name in ("adacos", "frozen")},
}
FRESH = tiny.labelled(15, (*tiny.KNOWN, "weather"), seed=1)


@pytest.fixture(scope="module", params=VARIANTS)
def variant(request):
    return QUICK | VARIANTS[request.param]


@pytest.fixture(scope="module")
def trained(variant, tmp_path_factory, tiny_encoder):
    events = []
    with listening(events.append):
        model = tiny.train(tmp_path_factory.mktemp("model"), tiny_encoder, **variant)
    return model, [event.metrics for event in events if isinstance(event, Epoch)]


@pytest.fixture
def model(trained):
    return trained[0]


def assert_same(left, right):
    left, right = (frame.drop(columns="row").reset_index(drop=True) for frame in (left, right))
    pd.testing.assert_frame_equal(left, right, check_dtype=False, atol=1e-4)


def test_it_learns_the_classes_and_finds_another_topic_stranger(trained, variant):
    model, epochs = trained
    losses = [metrics["loss"] for metrics in epochs if "loss" in metrics]

    figures = evaluate(model, FRESH)

    assert figures.known_accuracy >= 0.9
    assert figures.auroc >= 0.85
    assert losses == [] if variant["method"] == "frozen" else losses[-1] < losses[0]
    assert ("unlabelled" in variant) == any("unlabelled_loss" in metrics for metrics in epochs)


def test_results_follow_the_order_of_the_texts(model):
    assert_same(model.predict(FRESH.texts[::-1])[::-1], model.predict(FRESH.texts))


def test_a_result_does_not_depend_on_the_rest_of_the_batch(model):
    alone = pd.concat(model.predict([text]) for text in FRESH.texts[::10])

    assert_same(alone.drop(columns="label"), model.predict(FRESH.texts)[::10].drop(columns="label"))


def test_a_copy_of_the_folder_decides_alike_and_gives_the_held_out_scores_of_training(model, tmp_path):
    copy = Model(shutil.copytree(model.folder, tmp_path / "copy"))

    held_out = copy.predict([copy.rows.texts[i] for i in copy.rows.for_calibration()])

    assert_same(copy.predict(FRESH.texts), model.predict(FRESH.texts))
    np.testing.assert_allclose(np.sort(held_out["novelty"]), model.held_out, atol=1e-4)


def test_empty_input_gives_empty_output(model):
    blank = model.predict(["", None, "\u3000"])

    assert blank["status"].tolist() == ["empty"] * 3
    assert list(model.predict([]).columns) == list(blank.columns)
    assert model.predict([]).empty


def test_two_classes_are_told_apart(variant, tmp_path, tiny_encoder):
    topics = tiny.KNOWN[:2]

    model = tiny.train(tmp_path, tiny_encoder, tiny.labelled(50, topics), **variant)

    figures = evaluate(model, tiny.labelled(15, (*topics, "weather"), seed=1))
    assert figures.known_accuracy >= 0.9
    assert figures.unknown_recall > figures.false_reject_rate


def test_a_class_of_one_is_trained_on_and_marked_as_not_measurable(variant, tmp_path, tiny_encoder):
    (texts, labels), only = tiny.labelled(), "screen battery broken charger cable"

    model = tiny.train(tmp_path, tiny_encoder, Labelled([*texts, only], [*labels, "device"]), **variant)

    (figures,) = (c for c in model.manifest.summary.classes if c.label == "device")
    assert (figures.n_rows, figures.f1) == (0, None)
    assert evaluate(model, FRESH).known_accuracy >= 0.9
    assert model.rule.head is not None or model.predict([only])["label"][0] == "device"


SEVERAL = Labelled(FRESH.texts, [[label] for label in FRESH.labels])


@pytest.mark.parametrize(
    ("data", "settings", "remedy"),
    [
        (None, {"method": "svm"}, r"Choose from: auto, adacos, .*\+same-label"),
        (None, {"method": "frozen+same-label"}, "These can work: adacos, arcface, cosface, softmax"),
        (SEVERAL, {"method": "adacos"}, "These can work: frozen, softmax, same-label, supcon"),
        (SEVERAL, {"method": "cosface+same-label"}, "These can work: frozen, softmax"),
        (tiny.labelled(40, ["login"]), {"method": "softmax"}, "These can work: frozen"),
        (None, {"decision": {"novelty": "margin"}}, "softmax or same-label. Use distance"),
        (SEVERAL, {"decision": {"novelty": "probability"}}, "one label a text .* Use distance"),
        (None, {"unlabelled": ["one text", "one text"]}, "at least two different texts"),
    ],
)
def test_a_combination_that_cannot_work_names_those_that_can(data, settings, remedy, tmp_path, tiny_encoder):
    with pytest.raises(UserError, match=remedy):
        tiny.train(tmp_path, tiny_encoder, data, **settings)

    assert not any(tmp_path.iterdir())
