import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from shiwake.lib import saved
from shiwake.lib.amending import amend
from shiwake.lib.distilling import ridge
from shiwake.lib.encoders.transformer import Transformer
from shiwake.lib.model import Model
from shiwake.lib.revising import with_rows
from shiwake.lib.rows import TRAFFIC
from shiwake.lib.shortcut import guess
from tests import tiny

RATES = 0.01, 0.05, 0.1
FRESH = tiny.labelled(700, seed=1)
DUMP = tiny.labelled(200, tiny.TOPICS, seed=2).texts + tiny.messy(tiny.labelled(100, seed=3)).texts


@pytest.fixture(scope="module")
def model(tmp_path_factory, tiny_encoder):
    dev = tiny.labelled(200, seed=4)
    return tiny.train(tmp_path_factory.mktemp("model"), tiny_encoder, tiny.labelled(200), dev=dev)


def has_shortcut(model):
    return model.manifest.has_shortcut


def assert_as_float32(model, texts):
    assert has_shortcut(model)
    for rate in RATES:
        quick, full = (
            m.predict(texts, false_reject=rate) for m in (model, Model(model.folder, path="float32"))
        )
        assert (quick["label"].fillna("") == full["label"].fillna("")).mean() >= 0.98


def assert_valid(model, known):
    """Within three standard errors, at the rate asked for and at others."""
    for rate in RATES:
        found = model.predict(known, false_reject=rate)
        assert ((found["status"] == "unknown") == (found["p_value"] <= rate)).all()
        for level in rate, 0.3, 0.7:
            error = (level * (1 - level) * (1 / len(model.held_out) + 1 / len(known))) ** 0.5
            assert (found["p_value"] <= level).mean() == pytest.approx(level, abs=3 * error)


def test_most_texts_skip_the_whole_encoder_and_get_the_same_decisions(model):
    counted, seen = Model(model.folder), []
    embed = counted.embedder.embed
    counted.embedder.embed = lambda texts: seen.extend(texts) or embed(texts)
    counted.predict(DUMP)
    assert 0 < len(seen) < 0.5 * len(DUMP)
    assert_as_float32(model, DUMP)


def test_p_values_hold_at_every_threshold(model):
    assert_valid(model, FRESH.texts)


def test_a_held_out_text_gets_the_score_that_it_has_among_the_held_out(model):
    texts = [model.rows.texts[i] for i in model.rows.for_calibration()]
    ranks = np.sort(model.predict(texts)["p_value"]) * (len(texts) + 1)
    np.testing.assert_allclose(ranks, np.arange(2, len(texts) + 2), atol=3)


def test_a_row_scores_the_same_alone_and_in_a_dump(model):
    together = model.predict(DUMP)[::26].reset_index(drop=True)
    alone = pd.concat([model.predict([text]) for text in DUMP[::26]], ignore_index=True)
    pd.testing.assert_frame_equal(alone.drop(columns="row"), together.drop(columns="row"), atol=1e-4)


def test_it_is_built_again_for_an_added_class(model, tmp_path):
    amend(model, with_rows(model, tiny.labelled(10, ["device"], seed=5), {}), model.config, tmp_path)
    added = Model(tmp_path)
    assert (added.predict(tiny.texts_about("device", 100, 6))["label"] == "device").mean() > 0.7
    assert_as_float32(added, DUMP)
    assert_valid(added, FRESH.texts)


def test_it_follows_the_sample_of_real_traffic(model, tmp_path):
    sample = tiny.messy(tiny.labelled(150, seed=7))
    rows = with_rows(model, sample, dict.fromkeys(sample.texts, TRAFFIC))
    amend(model, rows, model.config.model_copy(update={"on_traffic": True}), tmp_path)
    assert_as_float32(Model(tmp_path), DUMP)
    assert_valid(Model(tmp_path), tiny.messy(FRESH, seed=1).texts)


def test_it_is_left_out_where_it_would_settle_little_or_is_not_wanted(tmp_path, tiny_encoder, tiny_model):
    texts, labels = tiny.labelled(300)
    shuffled = tiny.Labelled(texts, np.random.default_rng(0).permutation(labels).tolist())
    assert not has_shortcut(tiny.train(tmp_path / "a", tiny_encoder, shuffled, method="frozen"))
    assert not has_shortcut(tiny.train(tmp_path / "b", tiny_encoder, FRESH, method="frozen", shortcut=False))
    assert not has_shortcut(tiny_model)


def test_the_early_graph_gives_the_means_of_the_first_layers_states(model):
    encoder, states = Transformer.load(model.folder / saved.ENCODER), []
    layer = encoder.backbone.encoder.layer[0]
    for part in encoder.backbone.embeddings, layer.attention.output, layer.intermediate:
        part.register_forward_hook(lambda _, __, output: states.append(output.mean(1)))
    encoder.embed(DUMP[:1])
    np.testing.assert_allclose(model.early.embed(DUMP[:1]).vectors, torch.cat(states, 1), atol=0.02)


@given(seed=st.integers(0, 10_000), n=st.integers(3, 30))
def test_the_map_solves_the_normal_equations(seed, n):
    rng = np.random.default_rng(seed)
    features, targets = rng.normal(2, 3, (n, 8)), rng.normal(size=(n, 4))
    standard = (features - features.mean(0)) / (features.std(0) + 1e-3)
    weights = np.linalg.solve(standard.T @ standard + 0.02 * n * np.eye(8), standard.T @ targets)
    expected = standard @ weights + targets.mean(0)
    np.testing.assert_allclose(guess(features, ridge(features, targets)), expected, atol=1e-3)
