import pytest

from shiwake.lib.config import Config
from shiwake.lib.encoders import ENGLISH, MULTILINGUAL, resolve_encoder
from shiwake.lib.errors import UserError
from shiwake.lib.plan import make_plan
from tests import tiny


@pytest.mark.parametrize(
    ("texts", "encoder"),
    [
        (["Where is my parcel?", "I want to cancel the plan"], ENGLISH),
        (["解約希望", "荷物が届かない"], MULTILINGUAL),
        (["我的包裹在哪里", "我想退款"], MULTILINGUAL),
        (["Wo ist mein Paket?", "Ich kann mich nicht anmelden"], MULTILINGUAL),
        (["Where is my parcel?"] * 9 + ["荷物が届かない"], MULTILINGUAL),
    ],
)
def test_auto_takes_the_english_encoder_for_english_alone(texts, encoder):
    assert resolve_encoder("auto", texts) == encoder
    assert ("multilingual-mpnet" in resolve_encoder("best", texts)) == (encoder == MULTILINGUAL)


def test_an_encoder_that_cannot_read_the_texts_stops_the_run(tmp_path):
    english = tiny.write_encoder(tmp_path, japanese=False)
    data = tiny.Labelled(["解約希望", "返金希望"] * 20, ["解約", "返金"] * 20)
    with pytest.raises(UserError, match=rf"100% .*\[UNK\].*--encoder {MULTILINGUAL}"):
        make_plan(data, Config(encoder="english"), lambda name: english)


def test_rows_without_a_text_or_label_are_skipped_and_counted(tiny_encoder):
    data = tiny.labelled()
    more = tiny.Labelled([*data.texts, "", " \u3000", None, "late"], [*data.labels, "a", "b", "c", None])
    plan = make_plan(more, Config(encoder="tiny"), lambda name: tiny_encoder)
    assert (plan.n_skipped, plan.rows.texts, plan.rows.classes) == (4, data.texts, sorted(tiny.KNOWN))


def test_mistakes_in_the_settings_are_reported_together():
    with pytest.raises(UserError, match=r"false_reject = 5.*tuning\.epoch = 3"):
        Config.parse({"tuning": {"epoch": 3}}, false_reject=5)
