"""What every encoder promises. A new entry in ENCODERS is tested here with no change."""

import numpy as np
import pytest
import torch

from shiwake.lib.config import Config
from shiwake.lib.encoders import ENCODERS, encoder_class
from shiwake.lib.methods import METHODS
from shiwake.lib.model import Model
from shiwake.lib.rows import Labelled
from tests import tiny

NAMES = [*sorted(ENCODERS), "tiny"]
TEXTS = [
    "refund my money",
    "parcel",
    "",
    "The parcel is late. My password is locked! " * 30,
    "?!",
    "返金してほしい。login",
    "refund my money",
    "paid invoices twice",
]
SMALL = {"embedding": {"dim": 32}, "int8": False}


def build(name, folder, method="softmax", **embedding):
    torch.manual_seed(0)
    config = Config.parse({"encoder": name, "method": method, "embedding": {"dim": 32} | embedding})
    return encoder_class(name).build(config, tiny.labelled().texts, lambda _: folder)


@pytest.fixture(scope="module", params=[(n, m) for n in NAMES for m in ("frozen", "softmax")], ids="+".join)
def encoder(request, tiny_encoder):
    name, method = request.param
    return build(name, tiny_encoder, method)


def test_each_text_gets_one_finite_vector(encoder):
    vectors, truncated = encoder.embed(TEXTS)

    assert vectors.shape == (len(TEXTS), encoder.dim)
    assert vectors.dtype == np.float32
    assert np.isfinite(vectors).all()
    assert not np.allclose(vectors[0], vectors[1])
    assert truncated.tolist() == [False] * len(TEXTS)


def test_no_texts_give_no_vectors(encoder):
    vectors, truncated = encoder.embed([])

    assert (vectors.shape, truncated.shape) == ((0, encoder.dim), (0,))


def test_a_vector_depends_neither_on_the_order_nor_on_the_other_texts(encoder):
    together = encoder.embed(TEXTS).vectors

    np.testing.assert_allclose(encoder.embed(TEXTS[::-1]).vectors[::-1], together, atol=1e-5)
    np.testing.assert_allclose([encoder.embed([t]).vectors[0] for t in TEXTS], together, atol=1e-5)
    with torch.no_grad():  # embed groups texts by length; here the shortest is padded to the longest
        np.testing.assert_allclose(encoder(encoder.tokenize(TEXTS)), together, atol=1e-5)


def test_a_saved_encoder_gives_the_same_vectors_and_holds_no_pickle(encoder, tmp_path):
    folder = tmp_path / "分類 1"
    folder.mkdir()
    encoder.save(folder)

    loaded = type(encoder).load(folder.rename(tmp_path / "moved"))

    np.testing.assert_allclose(loaded.embed(TEXTS).vectors, encoder.embed(TEXTS).vectors, atol=1e-6)
    assert {path.suffix for path in (tmp_path / "moved").iterdir()} <= {".json", ".safetensors", ".onnx"}


def test_the_end_of_a_long_text_counts(encoder):
    opening = "The parcel is late. " * 250
    refund, login = encoder.embed(
        [opening + "Refund money back.", opening + "Reset password access."]
    ).vectors

    assert np.abs(refund - login).max() > 1e-4


@pytest.mark.parametrize("name", NAMES)
def test_a_text_is_read_up_to_the_limit_and_flagged_beyond(name, tiny_encoder):
    full = "refund money parcel late login"

    vectors, truncated = build(name, tiny_encoder, max_tokens=5).embed(
        [full, f"{full} password", f"{full}. Password", "refund" + " " * 100 + "money"]
    )

    assert truncated.tolist() == [False, True, True, True]
    np.testing.assert_allclose(vectors[1:3], vectors[[0, 0]], atol=1e-5)


def predicted(model, topic):
    return model.predict(tiny.texts_about(topic, 10, seed=1))


@pytest.mark.parametrize("method", sorted(METHODS))
@pytest.mark.parametrize("name", sorted(ENCODERS))
def test_it_learns_with_every_method(name, method, tiny_encoder, tmp_path):
    tuning = {"epochs": 8, "batch_size": 16, "learning_rate": 0.02}
    model = tiny.train(tmp_path, tiny_encoder, encoder=name, method=method, tuning=tuning, **SMALL)

    right = [(predicted(model, topic)["nearest_label"] == topic).mean() for topic in tiny.KNOWN]

    assert np.mean(right) >= (0.6 if method == "frozen" else 0.85)


@pytest.mark.parametrize("name", NAMES)
class TestTraining:
    @pytest.fixture
    def train(self, name, tiny_encoder, tmp_path_factory):
        def train(data, **settings):
            tuning = {"epochs": 12, "batch_size": 16, "learning_rate": 0.002 if name == "tiny" else 0.02}
            folder = tmp_path_factory.mktemp("model")
            return tiny.train(folder, tiny_encoder, data, encoder=name, tuning=tuning, **SMALL, **settings)

        return train

    def test_two_classes_are_told_apart_and_empty_texts_are_kept(self, train):
        model = train(tiny.labelled(60, topics=("refund", "login")))

        for topic in model.classes:
            assert (predicted(model, topic)["nearest_label"] == topic).mean() >= 0.9
        assert model.predict(["", None, "\u3000"])["status"].tolist() == ["empty"] * 3
        assert len(model.predict([])) == 0

    def test_a_class_of_one_text_is_predicted(self, train):
        texts, labels = tiny.labelled()
        model = train(Labelled([*texts, "rain storm thunder fog"], [*labels, "weather"]))

        assert model.predict(["rain storm thunder fog"])["nearest_label"][0] == "weather"

    def test_several_labels_and_none_are_learned(self, train):
        def rows(n, seed):
            refund, login, other = (tiny.texts_about(t, n, seed) for t in ("refund", "login", "weather"))
            both = [f"{a} {b}" for a, b in zip(refund, reversed(login), strict=True)]
            sets = ["refund"], ["login"], ["login", "refund"], []
            return Labelled([*refund, *login, *both, *other], [labels for labels in sets for _ in range(n)])

        texts, expected = rows(10, seed=1)
        given = train(rows(40, seed=0)).predict(texts, false_reject=0)["labels"]

        assert np.mean([a == b for a, b in zip(given, expected, strict=True)]) >= 0.85

    def test_unlabelled_texts_tune_it_and_a_seed_settles_the_outcome(self, train):
        def novelty(**more):
            model = train(tiny.labelled(), method="frozen", **more)
            return predicted(Model(model.folder), "refund")["novelty"].to_numpy()

        extra = tiny.texts_about("refund", 40, seed=2)
        first, second, without = novelty(unlabelled=extra), novelty(unlabelled=extra), novelty()

        np.testing.assert_array_equal(first, second)
        assert not np.allclose(first, without)
