import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiwake.lib.altering import estrange, mistype
from tests import tiny

TEXTS = st.text(min_size=1).filter(str.strip)


@given(text=TEXTS, other=TEXTS, seed=st.integers(0, 100))
def test_an_altered_text_is_never_empty_and_has_no_character_from_elsewhere(text, other, seed):
    rng = random.Random(seed)
    assert set() < set(mistype(text, rng)) <= set(text)
    assert set() < set(estrange(text, other, ["w"], rng)) <= set(text + other + "w")


@pytest.mark.parametrize(
    "text", ["my parcel is late and I want it now", "注文した商品がまだ届かないので確認してください"]
)
def test_a_mistyped_text_is_mostly_the_same(text):
    rng = random.Random(0)
    copies = [mistype(text, rng) for _ in range(200)]
    assert len(set(copies)) > 80
    assert 0.85 < sum(map(len, copies)) / 200 / len(text) < 1


@pytest.mark.parametrize(("ending", "has_slips"), [("", True), (" 返金してほしいのです", False)])
def test_only_english_is_trained_with_slips_by_default(tmp_path, tiny_encoder, ending, has_slips):
    texts, labels = tiny.labelled()
    data = tiny.Labelled([text + ending for text in texts], labels)
    usual = tiny.train(tmp_path / "a", tiny_encoder, data, tuning={"epochs": 1})
    tidy = tiny.train(tmp_path / "b", tiny_encoder, data, tuning={"epochs": 1, "typos": 0})
    assert (usual.held_out.tolist() != tidy.held_out.tolist()) == has_slips
