import json
import os
import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pyarrow.parquet as pq
import pytest

import shiwake
from shiwake.lib.errors import UserError
from shiwake.tasks.tracking import client
from tests import tiny
from tests.commands import run, shell, write_labelled
from tests.data import read, write_rows

COLUMNS = ["row", "id", "text", "status", "label", "nearest_label", "confidence", "novelty", "p_value"]
COLUMNS += ["truncated", "model_version"]
LITERALS = ["NA", "None", "null", "001", "1e5", "true"]


@pytest.fixture
def train(tmp_path, tiny_encoder):
    def train(data=None, *flags, name="support"):
        path = write_labelled(tmp_path / "labelled.csv", data or tiny.labelled(70))
        return run("train", path, "--name", name, "--encoder", tiny_encoder, *flags)

    return train


def test_train_classify_and_evaluate(train, tmp_path):
    said = train()
    assert "Trained support/1: 3 classes, adacos" in said
    assert "support/1 is the champion" in said

    test = tiny.labelled(50, [*tiny.KNOWN, "weather"], seed=1)
    dump = write_labelled(tmp_path / "dump.csv", test)
    assert "Wrote 200 rows" in run("classify", dump, "--model", "support", "--out", tmp_path / "out.parquet")
    results = pd.read_parquet(tmp_path / "out.parquet")
    assert list(results) == COLUMNS
    assert (results["row"].tolist(), results["text"].tolist()) == (list(range(200)), test.texts)
    assert set(results["model_version"]) == {"1"}
    pd.testing.assert_frame_equal(shiwake.load("support").predict(test.texts), results)

    figures = json.loads(run("evaluate", dump, "--model", "support/1", "--json"))
    right = results["label"].fillna("weather") == test.labels
    assert figures["accuracy"] == pytest.approx(right.mean())
    assert figures["false_reject_rate"] == pytest.approx((results["status"][:150] == "unknown").mean())
    assert min(figures[name] for name in ("accuracy", "macro_f1", "auroc", "unknown_recall")) > 0.9
    assert figures["exact_match"] is None
    assert "AUROC" in run("evaluate", dump, "--model", "support@champion")
    own = run("evaluate", tmp_path / "labelled.csv", "--model", "support")
    assert figures["n_fitted"] == 0 and "The model was trained on 168 of them" in own


def test_the_run_holds_settings_epochs_data_and_classes(train):
    train(tiny.labelled(70, names=["返品・交換（至急）", "a&b", "c"]), "--seed", 3)
    (logged,) = client().search_runs(client().get_experiment_by_name("support").experiment_id)
    assert logged.info.status == "FINISHED"
    assert logged.data.params.items() >= {"method": "adacos", "seed": "3", "dataset": "labelled.csv"}.items()
    losses = client().get_metric_history(logged.info.run_id, "loss")
    assert [point.step for point in losses] == list(range(1, len(losses) + 1))
    assert losses[-1].value < losses[0].value
    assert logged.inputs.dataset_inputs[0].dataset.name == "labelled.csv"
    with open(client().download_artifacts(logged.info.run_id, "classes.json"), "rb") as table:  # noqa: PTH123
        assert [row[0] for row in json.load(table)["data"]] == ["a&b", "c", "返品・交換（至急）"]


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "parquet"])
def test_labels_and_ids_stay_literal(tmp_path, tiny_encoder, ending):
    def write(name, **columns):
        frame, path = pd.DataFrame(columns), tmp_path / f"{name}.{ending}"
        if ending in ("csv", "tsv"):
            frame.to_csv(path, index=False, sep={"csv": ",", "tsv": "\t"}[ending])
        else:
            frame.to_parquet(path) if ending == "parquet" else frame.to_json(
                path, orient="records", lines=True
            )
        return path

    data = tiny.labelled(30, tiny.TOPICS, names=LITERALS[:5])
    lone = "解約希望"
    labelled = write("labelled", text=[*data.texts, lone], label=[*data.labels, "true"])
    said = run("train", labelled, "--name", "m", "--encoder", tiny_encoder, "--method", "frozen")
    assert "Not measurable, with no row to spare (rows fitted): true (1)." in said

    texts = [" ".join(words.split()[:7]) for words in tiny.TOPICS.values()] + [lone]
    dump, out = write("dump", ticket=LITERALS, text=texts, note=LITERALS), tmp_path / f"out.{ending}"
    run("classify", dump, "--model", "m", "--out", out, "--id", "ticket", "--keep", "note")
    if ending in ("csv", "tsv"):
        results = pd.read_csv(
            out, sep=None, engine="python", dtype=str, keep_default_na=False, encoding="utf-8-sig"
        )
    else:
        results = pd.read_parquet(out) if ending == "parquet" else pd.read_json(out, lines=True, dtype=False)
    assert [results[name].tolist() for name in ("id", "note", "nearest_label")] == [LITERALS] * 3


def test_empty_and_damaged_rows_keep_their_place(tiny_model, tmp_path):
    dump = tmp_path / "dump.jsonl"
    dump.write_text(
        '{"text": "late parcel van"}\n{"text": "\u3000"}\n{"text": null}\n{"text": "a\n{"text": "qzx"}\n'
    )
    run(
        "classify", dump, "--model", tiny_model.folder, "--out", tmp_path / "out.parquet", "--false-reject", 0
    )
    statuses = pq.read_table(tmp_path / "out.parquet")["status"].to_pylist()
    assert statuses == ["known", "empty", "empty", "invalid", "known"]


def test_the_gate_promote_and_rollback(train):
    train()
    assert "support/2 is the champion: accuracy went from" in train(None, "--seed", 1)
    assert shiwake.load("support/2").rows.roles == shiwake.load("support/1").rows.roles

    said = train(tiny.labelled(70, names=["delivery", "refund", "login"]))
    assert "support/3 is not the champion: it is measurably worse" in said
    assert "shiwake models promote support/3" in said
    assert shiwake.load("support").version == "2"

    run("models", "promote", "support/3")
    listed = [line.split()[:2] for line in run("models", "list").splitlines() if "support/" in line]
    assert [ref for ref, alias in listed if alias == "champion"] == ["support/3"]
    assert len(listed) == 3
    for number in "21":
        run("models", "rollback", "support")
        assert shiwake.load("support").version == number
    with pytest.raises(UserError, match="no champion before version 1"):
        run("models", "rollback", "support")

    folder = shiwake.load("support/3").folder
    with pytest.raises(UserError, match="support/1 has the alias champion"):
        run("models", "delete", "support/3", "support/1")
    assert "(refused)" in run("models", "list")
    assert "Deleted support/3." in run("models", "delete", "support/3")
    assert not folder.exists() and "support/3" not in run("models", "list")
    assert "support/4 is the champion" in train()


def test_a_data_sets_roles_bind_every_model_trained_on_it(tmp_path, tiny_encoder):
    run("ingest", write_labelled(tmp_path / "a.csv", tiny.labelled()), "--name", "d")
    for seed in "01":
        run(
            "train",
            "d",
            "--name",
            f"m{seed}",
            "--encoder",
            tiny_encoder,
            "--method",
            "frozen",
            "--seed",
            seed,
        )
    assert shiwake.load("m0").rows.roles == shiwake.load("m1").rows.roles
    (logged,) = client().search_runs(client().get_experiment_by_name("m1").experiment_id)
    assert logged.inputs.dataset_inputs[0].dataset.name == "d/1"


def test_an_export_needs_no_registry_and_never_hides_the_registered_model(train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train(name="分類")
    run("models", "export", "分類", "--out", "分類")
    with pytest.raises(UserError, match="already exists"):
        run("models", "export", "分類", "--out", "分類")
    train(name="分類")
    assert [shiwake.load(ref).version for ref in ("分類", "./分類")] == ["2", "1"]
    monkeypatch.setenv("SHIWAKE_HOME", str(tmp_path / "elsewhere"))
    assert shiwake.load(tmp_path / "分類").predict("late parcel van")["nearest_label"].tolist() == [
        "delivery"
    ]


def test_the_mlflow_model_decides_as_the_saved_one(train):
    import mlflow

    train()
    texts = [*tiny.labelled(10, tiny.TOPICS, seed=1).texts, "", None]
    ours = shiwake.load("support")
    theirs = mlflow.pyfunc.load_model("models:/support@champion")
    assert theirs.metadata.get_output_schema().input_names() == COLUMNS
    pd.testing.assert_frame_equal(theirs.predict(pd.DataFrame({"text": texts})), ours.predict(texts))
    strict = theirs.predict(pd.DataFrame({"text": texts}), params={"false_reject": 0.5})
    pd.testing.assert_frame_equal(strict, ours.predict(texts, false_reject=0.5))


def test_a_failed_training_registers_nothing(train, tmp_path, state_folder):
    (tmp_path / "wild.yaml").write_text("tuning: {learning_rate: 1.0e+30}")
    with pytest.raises(UserError, match="diverged"):
        train(None, "--config", tmp_path / "wild.yaml")
    assert client().search_registered_models() == []
    assert [r.info.status for r in client().search_runs(["1"])] == ["FAILED"]
    assert list((state_folder / "work").iterdir()) == []


@pytest.mark.parametrize(
    ("dump", "ref", "flags", "message"),
    [
        ("none.csv", None, (), "no file or folder none.csv. Check the path"),
        ("dump.csv", None, ("--text", "body"), "no column 'body'; its columns are 'text', 'label'"),
        ("dump.csv", None, ("--threshold", "high"), "auto, valley or a novelty"),
        ("dump.csv", None, ("--false-reject", 5), "such as 0.05"),
        ("dump.csv", "nothing", (), "no model named 'nothing'. `shiwake models list`"),
        ("dump.csv", "no/such/folder", (), "no model folder"),
        ("dump.csv", ".", (), "model.json is missing"),
    ],
)
def test_a_mistake_leaves_earlier_output_as_it_was(
    tiny_model, tmp_path, monkeypatch, dump, ref, flags, message
):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "dump.csv", [("late", "a")])
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(UserError, match=message):
        run("classify", dump, "--model", ref or tiny_model.folder, "--out", "out.csv", *flags)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dump.csv", "out.csv"]
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_a_missing_version_or_alias_names_one_that_exists(train):
    train()
    for ref in "support/9", "support@staging":
        with pytest.raises(UserError, match="Its latest version is support/1"):
            shiwake.load(ref)


def test_a_mistake_exits_non_zero_with_no_traceback():
    ended = shell("train", "none.csv", "--name", "m")
    assert (ended.returncode, ended.stdout) == (1, "")
    assert ended.stderr == "Error: There is no file or folder none.csv. Check the path.\n"


def test_verbose_may_follow_the_command_and_version_needs_none():
    assert "banking77" in shell("catalogue", "--verbose").stdout
    assert shell("--version").stdout == f"shiwake {version('shiwake')}\n"


def imported_by(*arguments):
    program = (
        "import sys, atexit, shiwake.__main__ as m; atexit.register(lambda: print(*sys.modules)); m.main()"
    )
    return set(subprocess.check_output([sys.executable, "-c", program, *arguments], text=True).split())


def test_help_imports_no_heavy_library():
    assert not imported_by("--help") & {"numpy", "pyarrow", "torch", "faiss", "ray", "prefect", "mlflow"}


def test_a_small_dump_needs_no_torch_prefect_ray_or_mlflow(train, tmp_path, monkeypatch):
    monkeypatch.setenv("SHIWAKE_HOME", str(tmp_path / "状態 100%"))
    for _ in range(3):
        train()
    run("models", "rollback", "support")
    client().set_registered_model_alias("support", "staging", "1")
    client().delete_model_version("support", "3")
    classify = "classify", tmp_path / "labelled.csv", "--out", tmp_path / "o.parquet", "--model"
    for ref, number in {"support": "2", "support@staging": "1", "support/01": "1"}.items():
        imported = imported_by(*classify, ref)
        assert "onnxruntime" in imported
        assert not imported & {"torch", "transformers", "ray", "prefect", "mlflow"}
        assert set(pd.read_parquet(tmp_path / "o.parquet")["model_version"]) == {number}
    assert "has no version 3" in shell(*classify, "support/3").stderr


@pytest.mark.parametrize("out", ["out.xlsx", "out.csv", "out.tsv", "out.jsonl", "out.parquet", "out"])
def test_results_read_back_from_every_format(tiny_model, tmp_path, out):
    texts = [" ".join(tiny.TOPICS["refund"].split()[:6]) + " the my", "rain\x1b storm", " "]
    dump = write_rows(
        tmp_path / "dump.csv", [(text, "a", "b") for text in texts], ("text", "label", "input_label")
    )
    kept = "--keep", "label", "--keep", "input_label"
    run("classify", dump, "--model", tiny_model.folder, "--out", tmp_path / out, *kept)
    columns = "status", "truncated", "input_label", "input_input_label"
    rows = read(tmp_path / out, "text", *(f"keep:{name}" for name in columns), keep=columns)
    statuses = "known", "unknown", "empty"
    expected = [(text, status, "false", "a", "b") for text, status in zip(texts, statuses, strict=True)]
    assert [tuple(map(str.lower, row)) for row in rows] == expected


def test_an_output_that_is_part_of_the_input_is_refused(tiny_model, tmp_path):
    dump = write_rows(tmp_path / "dumps" / "a.csv", [("late", "mine")])
    for source, out in (dump, dump), (dump.parent, dump), (dump, dump.parent):
        with pytest.raises(UserError, match="is part of the input"):
            run("classify", source, "--model", tiny_model.folder, "--out", out)
    assert "mine" in dump.read_text()


def test_texts_stay_private_in_a_state_folder_that_others_can_read(
    tmp_path, tiny_encoder, state_folder, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    state_folder.chmod(0o755)
    data = write_labelled(tmp_path / os.fsdecode("分類.csv".encode("cp932")), tiny.labelled())
    run("train", data, "--name", "Default", "--encoder", tiny_encoder, "--method", "frozen")
    assert {path.stat().st_mode & 0o777 for path in state_folder.iterdir()} == {0o700}
    assert list(tmp_path.iterdir()) == [data]
