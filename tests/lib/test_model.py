import gc
import itertools
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from shiwake.lib import quantising
from shiwake.lib.errors import UserError
from shiwake.lib.evaluation import evaluate
from shiwake.lib.model import Model
from shiwake.lib.progress import Epoch, listening
from tests import tiny

FRESH = tiny.labelled(200, seed=1)
OFF_TOPIC = tiny.texts_about("weather", 50)


def test_fresh_texts_get_their_class_and_others_are_unknown(tiny_model):
    known, strange = tiny_model.predict(FRESH.texts), tiny_model.predict([*OFF_TOPIC, "qzx vvk", "ぬぬぬぬ"])
    assert (known["nearest_label"] == FRESH.labels).mean() > 0.97
    assert set(strange["status"]) == {"unknown"}
    assert strange["label"].isna().all()
    assert strange["nearest_label"].isin(tiny.KNOWN).all()


@pytest.mark.parametrize("n_each", [10, 40])  # cross-fitted, and held out
def test_the_share_of_known_texts_rejected_is_the_one_asked_for(tmp_path, tiny_encoder, n_each):
    rates = []
    for seed in range(12):
        data = tiny.labelled(n_each, seed=100 + seed)
        model = tiny.train(tmp_path / str(seed), tiny_encoder, data, method="frozen", seed=seed)
        rates.append(evaluate(model, FRESH, false_reject=0.2).false_reject_rate)
        assert bool(model.manifest.summary.n_cross_fitted) == (n_each == 10)
    assert 0.1 < np.mean(rates) < 0.26


def test_a_row_is_unknown_exactly_when_its_p_value_is_at_most_the_rate(tiny_model):
    for rate in 0.04, 0.05, 0.2, 0.5:
        results = tiny_model.predict(FRESH.texts, false_reject=rate)
        expected = [(1 + (tiny_model.held_out >= x - 1e-5).sum()) / 25 for x in results["novelty"]]
        assert results["p_value"].tolist() == pytest.approx(expected)
        assert ((results["status"] == "unknown") == (results["p_value"] <= rate)).all()


def test_a_rate_below_what_the_held_out_rows_allow_is_refused(tiny_model):
    with pytest.raises(UserError, match=r"--false-reject 0\.04 or more"):
        tiny_model.predict(["late parcel"], false_reject=0.01)


def test_held_out_labels_choose_nothing_in_training(tmp_path, tiny_encoder):
    dev = tiny.labelled(10, seed=2)
    novelty = [
        tiny.train(tmp_path / name, tiny_encoder, tiny.labelled(80), dev=labels, tuning={"patience": 1})
        .predict(FRESH.texts)["novelty"]
        .tolist()
        for name, labels in (("right", dev), ("wrong", dev._replace(labels=dev.labels[::-1])))
    ]
    assert novelty[0] == novelty[1]


@pytest.mark.parametrize("path", ["int8", "float32"])
def test_a_row_scores_the_same_alone_and_among_ten_thousand(tiny_model, path):
    model, few = Model(tiny_model.folder, path=path), FRESH.texts[::30] + OFF_TOPIC[:10]
    together = model.predict(few + tiny.labelled(2000, tiny.TOPICS, seed=3).texts)[: len(few)]
    alone = pd.concat([model.predict([text]) for text in few], ignore_index=True)
    assert alone["status"].tolist() == together["status"].tolist()
    assert alone["nearest_label"].tolist() == together["nearest_label"].tolist()
    np.testing.assert_allclose(alone["novelty"], together["novelty"], atol=1e-5)


def test_a_repeated_text_is_encoded_once(tiny_model):
    model, seen = Model(tiny_model.folder), []
    embed = model.embedder.embed
    model.embedder.embed = lambda texts: seen.extend(texts) or embed(texts)
    results = model.predict(["late parcel", "late  parcel", "ｌａｔｅ parcel", "my money"] * 50)
    assert seen == ["late parcel", "my money"]
    assert len(results) == 200


def test_width_makes_no_difference_and_the_output_keeps_the_text(tiny_model):
    results = tiny_model.predict(["ﾛｸﾞｲﾝ ＩＤ", "ログイン ID"])
    assert results["novelty"].nunique() == 1
    assert results["text"].tolist() == ["ﾛｸﾞｲﾝ ＩＤ", "ログイン ID"]


def test_an_empty_text_keeps_its_row_with_no_class(tiny_model):
    results = tiny_model.predict(["", " \u3000", None, float("nan"), FRESH.texts[0]])
    assert results["status"].tolist() == ["empty"] * 4 + ["known"]
    assert results[:4][["label", "nearest_label", "novelty", "p_value"]].isna().all(axis=None)
    assert tiny_model.predict([None])["status"].tolist() == ["empty"]
    assert list(tiny_model.predict([])) == list(results)


def test_only_a_text_that_is_not_read_to_its_end_is_marked_truncated(tiny_model):
    mail = "the my please " * 360 + "refund money back"
    results = tiny_model.predict([mail, mail.replace("refund money back", "late parcel van"), mail * 10])
    assert results["truncated"].tolist() == [False, False, True]
    assert results["novelty"][0] != results["novelty"][1]


def test_each_score_stays_with_its_class(tmp_path, tiny_encoder):
    topics, names = list(tiny.TOPICS)[:4], ["z", "10", "2", "a"]
    tiny.train(tmp_path / "m", tiny_encoder, tiny.labelled(30, topics, names=names))
    results = Model(tmp_path / "m").predict([" ".join(tiny.TOPICS[t].split()[:6]) for t in topics])
    assert results["nearest_label"].tolist() == names


def test_two_classes_train_and_still_leave_room_for_unknown(tmp_path, tiny_encoder):
    epochs, data = [], tiny.labelled(60, tiny.KNOWN[:2], names=["返金", "配送"])
    with listening(lambda event: isinstance(event, Epoch) and epochs.append(event.metrics)):
        model = tiny.train(tmp_path / "m", tiny_encoder, data)
    assert epochs[-1]["loss"] < epochs[0]["loss"]
    assert model.rule.decide(model.embedder.embed(["late"]).vectors).scores.shape == (1, 2)
    assert (model.predict(OFF_TOPIC)["status"] == "unknown").mean() > 0.9


def test_a_class_named_unknown_is_not_a_rejection(tmp_path, tiny_encoder):
    names = ["unknown", "delivery", "login"]
    model = tiny.train(tmp_path / "m", tiny_encoder, tiny.labelled(names=names))
    texts = ["refund money back charged the my", OFF_TOPIC[0]]
    results = model.predict(texts)
    assert results["status"].tolist() == ["known", "unknown"]
    assert results["label"].fillna("-").tolist() == ["unknown", "-"]
    assert evaluate(model, tiny.Labelled(texts, ["unknown", "weather"])).accuracy == 1
    assert evaluate(model, tiny.Labelled(texts, ["weather", "unknown"])).accuracy == 0


def test_the_same_data_and_seed_give_the_same_model(tmp_path, tiny_encoder, tiny_model):
    again, other = (tiny.train(tmp_path / str(seed), tiny_encoder, seed=seed) for seed in (0, 1))
    assert again.held_out.tolist() == tiny_model.held_out.tolist() != other.held_out.tolist()
    pd.testing.assert_frame_equal(again.predict(FRESH.texts), tiny_model.predict(FRESH.texts))


def test_each_path_has_held_out_scores_of_its_own(tiny_model):
    held_out = [tiny_model.rows.texts[i] for i in tiny_model.rows.for_calibration()]
    int8, float32 = (Model(tiny_model.folder, path=path) for path in ("int8", "float32"))
    for model in int8, float32:
        np.testing.assert_allclose(np.sort(model.predict(held_out)["novelty"]), model.held_out, atol=1e-6)
    assert tiny_model.path == "int8"
    assert 1e-6 < np.abs(int8.held_out - float32.held_out).max() < 0.01


def test_float32_is_kept_when_int8_changes_too_many_decisions(tmp_path, tiny_encoder):
    from transformers import AutoModel

    # Attention this sharp flips with the least rounding.
    brittle, backbone = shutil.copytree(tiny_encoder, tmp_path / "e"), AutoModel.from_pretrained(tiny_encoder)
    for name, weight in backbone.encoder.named_parameters():
        weight.data *= 100 if "weight" in name and "LayerNorm" not in name else 1
    backbone.save_pretrained(brittle)
    model = tiny.train(tmp_path / "m", brittle, method="frozen")
    assert model.manifest.summary.int8_disagreement > quantising.MAX_DISAGREEMENT == 0.02
    assert (model.path, list(model.folder.rglob("int8*"))) == ("float32", [])


def test_a_new_process_decides_alike_without_torch_or_a_connection(tiny_model, tmp_path):
    folder, texts = (
        shutil.copytree(tiny_model.folder, tmp_path / "分類" / "本番"),
        FRESH.texts[::20] + OFF_TOPIC,
    )
    program = """
import json, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
import shiwake
results = shiwake.load(sys.argv[1]).predict(json.load(sys.stdin))
assert not {"torch", "transformers", "mlflow", "prefect", "ray"} & set(sys.modules)
print(json.dumps([results["status"].tolist(), results["novelty"].tolist()]))
"""
    said = subprocess.check_output([sys.executable, "-c", program, folder], input=json.dumps(texts).encode())
    here = tiny_model.predict(texts)
    assert json.loads(said) == [here["status"].tolist(), here["novelty"].tolist()]


def test_a_model_that_lacks_any_file_or_part_of_one_refuses_to_load(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model.folder, tmp_path / "m")
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors", ".onnx", ".parquet"}
    for path in files:
        content = path.read_bytes()
        for damage in path.unlink, lambda: path.write_bytes(content[:-9]):  # noqa: B023
            damage()
            with pytest.raises(UserError, match=f"incomplete: .*{path.name}"):
                Model(folder)
        path.write_bytes(content)


def test_a_later_format_is_refused(tiny_model, tmp_path):
    manifest = shutil.copytree(tiny_model.folder, tmp_path / "m") / "model.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | {"format": 99}))
    with pytest.raises(UserError, match="Upgrade shiwake"):
        Model(manifest.parent)


def test_results_keep_the_index_of_a_series(tiny_model):
    frame = pd.DataFrame({"text": FRESH.texts, "label": FRESH.labels}).sample(100, random_state=0)
    frame["given"] = tiny_model.predict(frame["text"])["nearest_label"]
    assert (frame["given"] == frame["label"]).mean() > 0.97


@pytest.mark.parametrize("n_each", [10, 60])  # cross-fitted, and held out
def test_texts_with_no_known_word_count_as_rejected(tmp_path, n_each):
    texts, labels = tiny.labelled(n_each)
    words = map("".join, itertools.product("qzxvk", repeat=4))
    data = tiny.Labelled([next(words) if i % 3 == 0 else text for i, text in enumerate(texts)], labels)
    model = tiny.train(tmp_path, None, data, encoder="tfidf", method="frozen")
    scored = model.rows.for_calibration() if n_each == 60 else np.arange(30)
    assert model.manifest.summary.rejected_share == pytest.approx(np.mean(scored % 3 == 0))


@pytest.mark.parametrize("is_on", [True, False])
def test_scoring_leaves_the_callers_garbage_collector_as_it_was(tiny_model, is_on):
    (gc.enable if is_on else gc.disable)()
    try:
        tiny_model.predict(OFF_TOPIC)
        assert gc.isenabled() == is_on
    finally:
        gc.enable()
