import csv
import json
import zipfile
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from shiwake.lib.errors import UserError
from shiwake.lib.progress import listening
from shiwake.lib.tables import writing
from shiwake.tasks import outputs
from shiwake.tasks.outputs import open_output
from tests.data import column, read

FORMULAS = ["=1+1", "==至急==", "+81 3", "-a", "@SUM(A1)", "＝1+1", " =1", "\t=1", "{=1+1}"]
TRAPS = [*FORMULAS, "\x0b", "\x1b", "\x00", "\r", "\r\n", " ", "\u3000", "\x85", "\u2028", "\ufeff", "\uffff"]
TRAPS += ["_x0041_", "_x005F", "_x000D_", "_", "<r>", "</r>", "&amp;", '"', "\\", "NA", "001", "text", "😀"]
TEXTS = st.lists(st.sampled_from(TRAPS) | st.text(max_size=8), max_size=6).map("".join)
LABELS = st.lists(TEXTS.map(str.strip).filter(bool), max_size=3, unique=True)


def write(path, **columns):
    table = pa.table(columns)
    with open_output(str(path), table.schema) as output:
        output.write(table)
    return path


def sheet_of(path):
    """Parsed by a strict XML parser, as Excel's is."""
    with zipfile.ZipFile(path) as archive:
        return ElementTree.fromstring(archive.read("xl/worksheets/sheet1.xml"))


@pytest.mark.parametrize("ending", ["parquet", "jsonl", "xlsx"])
@given(rows=st.lists(st.tuples(st.none() | TEXTS, TEXTS, LABELS), min_size=1, max_size=8))
@example(rows=[(trap, trap, []) for trap in TRAPS])
@example(rows=[("<r>a & b</r>", "_x005F_x0041_", ["a"]), ("x" * 32_767, "😀" * 16_383, [])])
def test_what_is_written_is_read_back(ending, rows):
    texts, ids, labels = zip(*rows, strict=True)
    with TemporaryDirectory() as folder:
        path = write(f"{folder}/a.{ending}", text=pa.array(texts, pa.string()), id=ids, label=labels)
        if ending == "xlsx":
            sheet_of(path)
            rows = [(text or "", *rest) for text, *rest in rows]  # a workbook has one kind of blank
        assert read(path, "text", "id", "label", id="id") == rows


def test_no_cell_of_a_workbook_is_a_formula(tmp_path):
    path = write(tmp_path / "a.xlsx", text=FORMULAS)
    assert sheet_of(path).findall(".//{*}f") == []
    assert {cell.get("t") for cell in sheet_of(path).iterfind(".//{*}c")} == {"inlineStr"}
    assert column(path) == FORMULAS


def test_a_workbook_with_control_characters_opens_and_matches(tmp_path):
    texts = ["至急\x0b返金", "\x1b[31mred"]
    path = write(tmp_path / "a.xlsx", text=texts)
    assert len(sheet_of(path).findall(".//{*}row")) == 3
    assert column(path) == texts


def test_a_csv_opens_in_japanese_excel_and_runs_no_formula(tmp_path):
    path = write(tmp_path / "a.csv", text=[*FORMULAS[:-1], "-1.5", "髙①;=1"])
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["text", *(f"'{text}" for text in FORMULAS[:-1]), "-1.5", "髙①;=1"]


@pytest.mark.parametrize("text", ["あ" * 32_768, "😀" * 20_000], ids=["kana", "emoji"])
def test_a_long_cell_is_visibly_cut_in_a_workbook_only(tmp_path, text):
    notices = []
    with listening(notices.append):
        [cell] = column(write(tmp_path / "a.xlsx", text=[text]))

    assert cell.endswith("…[cut]") and text.startswith(cell.removesuffix("…[cut]"))
    assert 32_760 < len(cell.encode("utf-16-le")) / 2 <= 32_767
    assert "too long for a workbook" in notices[0].message
    assert column(write(tmp_path / "a.csv", text=[text])) == [text]


def test_uncounted_rows_past_a_sheet_leave_no_file(tmp_path):
    with pytest.raises(UserError, match="1,048,575 rows"):
        write(tmp_path / "a.xlsx", text=pa.repeat("x", writing.MAX_SHEET_ROWS))
    assert list(tmp_path.iterdir()) == []


def test_json_lines_hold_no_nan(tmp_path):
    path = write(tmp_path / "a.jsonl", score=pa.array([0.1, float("nan")], pa.float32()))
    assert [json.loads(line)["score"] for line in path.read_text().splitlines()] == [0.1, None]


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl", "a.csv", "a.xlsx", "parts"])
def test_a_failed_job_leaves_the_earlier_output(tmp_path, name):
    path, table = write(tmp_path / name, text=["earlier"]), pa.table({"text": ["later"]})
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(KeyboardInterrupt), open_output(str(path), table.schema) as output:
        output.write(table)
        assert column(path) == ["earlier"]
        raise KeyboardInterrupt

    assert sorted(tmp_path.rglob("*")) == before
    assert column(path) == ["earlier"]


def test_a_folder_of_parts_replaces_only_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "PART_ROWS", 2)
    folder = write(tmp_path / "parts", text=["earlier"])
    (folder / "notes.md").write_text("mine")
    with open_output(str(folder), pa.schema([("text", pa.string())])) as output:
        for text in "abcde":
            output.write(pa.table({"text": [text]}))

    assert column(folder) == list("abcde")
    assert len(list(folder.glob("*.parquet"))) == 3
    assert (folder / "notes.md").read_text() == "mine"


def test_parts_without_their_manifest_are_not_a_result(tmp_path):
    folder = write(tmp_path / "parts", text=["a"])
    (folder / outputs.MANIFEST).unlink()
    with pytest.raises(UserError, match="did not finish"):
        column(folder)


@pytest.mark.parametrize(("name", "remedy"), [("a.xls", "ends in .parquet"), ("file/a.csv", "another place")])
def test_a_place_that_cannot_be_written_names_the_remedy(tmp_path, name, remedy):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=remedy):
        write(tmp_path / name, text=["a"])
