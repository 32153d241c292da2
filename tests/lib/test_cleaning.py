import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiwake.lib.cleaning import Cleaning
from shiwake.lib.model import Model
from tests import tiny

STEPS = {
    "newlines": ("one\ntwo", "one two"),
    "entities": ("fish &amp; chips &#x41;", "fish & chips A"),
    "tags": ('<p class="x">one<BR/>two</p>', "one two"),
    "urls": ("詳細はhttps://example.com/a?b=1をご覧", "詳細は をご覧"),
    "paths": (r"see /var/log/app.log or C:\Users\a.txt now", "see or now"),
    "normalise": ("ﾛｸﾞｲﾝ ＩＤ", "ログイン ID"),
    "digits": ("error 404", "error 000"),
}
NONE = dict.fromkeys(Cleaning.model_fields, False)


@pytest.mark.parametrize("step", Cleaning.model_fields)
def test_each_step_has_its_own_switch(step):
    text, cleaned = STEPS[step]
    assert Cleaning(**NONE | {step: True}).apply(text) == cleaned
    assert Cleaning(**dict.fromkeys(NONE, True) | {step: False}).apply(text) != cleaned
    assert Cleaning(**NONE).apply(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "error 404",
        "List<String> is <urgent>",
        "if a < b and c > d",
        "R&D and Q&A; x&copy=1",
        "and/or on 2024/01/02, 24/7",
        "https://example.com/only-an-address",
    ],
)
def test_the_defaults_keep_what_carries_meaning(text):
    assert Cleaning().apply(text) == text


@pytest.mark.parametrize("text", [None, "", " \u3000\r\n", "\u200b\ufeff\x00", "<br>&nbsp;"])
def test_a_text_with_nothing_to_read_is_empty(text):
    assert Cleaning().apply(text) == ""


@given(st.text(st.characters(exclude_categories=())))
def test_any_string_becomes_one_tidy_line_of_valid_text(text):
    cleaned = Cleaning().apply(text).encode().decode()
    assert cleaned == " ".join(cleaned.split())


def test_a_model_cleans_by_its_stored_steps_and_shows_the_original(tmp_path, tiny_encoder):
    tiny.train(tmp_path, tiny_encoder, method="frozen", int8=False, cleaning={"digits": True})
    texts = ["ﾛｸﾞｲﾝ ＩＤ", "ログイン ID", "code 404", "code 500"]
    results = Model(tmp_path).predict(texts)

    assert list(results["text"]) == texts
    decisions = results[["status", "nearest_label", "novelty"]].to_numpy().tolist()
    assert decisions[0] == decisions[1] != decisions[2] == decisions[3]
