import json
import subprocess
import sys

from typer.testing import CliRunner

from shiwake.cli import app

TEXT = "my parcel is late [/red] \x1b[2J"


def run(*arguments):
    return CliRunner().invoke(app, ["--verbose", "explain", *map(str, arguments)])


def test_it_prints_the_decision_the_neighbours_and_the_words(tiny_model):
    said = run(TEXT, "--model", tiny_model.folder, "--false-reject", 0).stdout

    assert "known: delivery" in said and "Nearest training texts" in said
    assert "parcel" in said.partition("Weight")[2]
    assert "\x1b" not in said


def test_two_models_give_two_json_lines_and_one_page(tiny_model, tmp_path):
    page = tmp_path / "説明" / "page.html"

    result = run(TEXT, *["--model", tiny_model.folder] * 2, "--json", "--out", page)

    assert [json.loads(line)["text"] for line in result.stdout.splitlines()] == [TEXT, TEXT]
    assert page.read_text(encoding="utf-8").count("<section>") == 2


def test_it_does_not_write_a_page_over_a_table(tiny_model, tmp_path):
    result = run(TEXT, "--model", tiny_model.folder, "--out", tmp_path / "labelled.csv")

    assert "must end in .html" in str(result.exception)
    assert not any(tmp_path.iterdir())


def test_a_transformer_is_explained_without_torch_or_any_engine(tiny_model):
    code = (
        "import sys; from shiwake.cli import app; app(standalone_mode=False); "
        "print({'torch', 'transformers', 'ray', 'prefect', 'mlflow'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, "explain", "my parcel", "--model", tiny_model.folder]

    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert said.splitlines()[-1] == "set()" or tiny_model.on_gpu
