import math
import subprocess
import sys
from pathlib import Path

from tests.commands import run
from tests.data import write_rows


def test_check_names_rows_as_the_spreadsheet_shows_them(tmp_path):
    rows = [
        (),
        ("本文", "分類"),
        ("変更したい", "住所"),
        ("届かない\r\n至急", "[red]配送"),
        (),
        ("変更したい", "契約"),
    ]
    path = write_rows(tmp_path / "a.csv", rows, ("三月の問い合わせ",), "cp932")
    run("ingest", path, "--name", "march", "--text", "本文", "--label", "分類")

    for said in run("check", path, "--text", "本文", "--label", "分類"), run("check", "march"):
        assert "3 rows, 3 usable; 3 classes." in said
        assert "Language: Japanese" in said
        assert "'変更したい': '住所' row 4; '契約' row 7" in said
        assert "'[red]配送': row 5" in said


def test_check_gives_the_share_that_the_encoder_cuts(tmp_path, tiny_encoder):
    path = write_rows(tmp_path / "a.csv", [("refund please", "a"), ("parcel late " * 5000, "b")])
    for encoder in tiny_encoder, "tfidf":
        said = run("check", path, "--encoder", encoder)
        assert "Texts cut by the encoder: 50.0%" in said
        assert "reads more.\n  row 3" in said


def test_check_gives_the_words_tied_to_each_label(tmp_path):
    rows = [("refund", "money"), ("refund", "money"), ("parcel", "post"), ("parcel", "post")]
    said = run("check", write_rows(tmp_path / "a.csv", rows))
    assert f"{math.log(2):.4f} nats" in said
    assert ["money", "2", "50.0%", "refund"] in [line.split() for line in said.splitlines()]


def test_check_of_a_file_with_no_usable_row_still_names_the_rows(tmp_path):
    said = run("check", write_rows(tmp_path / "a.csv", [("one", ""), (" ", "a")]))
    assert "2 rows, 0 usable" in said and "Rows with no label, left out: 1" in said


def test_ingest_says_what_changed(tmp_path):
    path = write_rows(tmp_path / "a.csv", [("one", "a"), ("two", "b")])
    assert run("ingest", path, "--name", "d") == "d/1: 2 rows, 2 classes (2 rows read, 0 replaced).\n"
    assert run("ingest", path, "--name", "d") == "d/1: 2 rows, 2 classes (nothing new).\n"
    write_rows(path, [("one", "b"), ("a", "stray", "comma")])
    said = run("ingest", path, "--name", "d")
    assert "d/2: 3 rows, 1 classes (2 rows read, 1 replaced)" in said
    assert "marked invalid: 1" in said and "--replace drops them" in said


def test_the_catalogue_states_licences():
    said = run("catalogue")
    assert "banking77" in said and "CC BY 4.0" in said


def test_a_mistake_exits_with_its_remedy_and_no_traceback(tmp_path):
    path = write_rows(tmp_path / "a.csv", [("one", "a")], ("body", "label"))
    command = [Path(sys.executable).with_name("shiwake"), "check", path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Name the right one with --text." in done.stderr and "Traceback" not in done.stderr
