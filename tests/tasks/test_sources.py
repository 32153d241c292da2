import gzip
import json
import os
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from shiwake.lib.errors import UserError
from shiwake.lib.progress import listening
from shiwake.lib.tables import limits, workbook
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.sources import count_rows, read_batches, read_labelled
from tests.data import column, ingest, read, write_rows

ROWS = [("髙①の件で返金してほしい", "返金"), ('荷物が届かない, "至急"\r\nお願いします', "配送")]
LITERALS = ["NA", "None", "null", "001", "1e5", "true"]


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def write_book(path, first_cell="A1", **sheets):
    top, left = xlsxwriter.utility.xl_cell_to_rowcol(first_cell)
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows, top):
                sheet.write_row(i, left, row)
    return path


@pytest.mark.parametrize("encoding", ["cp932", "utf-16", "utf-8-sig", "utf-8"])
def test_each_encoding_that_excel_saves_gives_the_same_rows(tmp_path, encoding):
    path = write_rows(tmp_path / "a.csv", ROWS, ("本文", "分類"), encoding)
    assert read(path, "text", "label", text="本文", label="分類") == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp932"])
@pytest.mark.parametrize("n_before", [3, 20_000])
def test_bad_bytes_stop_the_run_at_their_line(save, encoding, n_before):
    good = ("text\n" + "髙橋です。返金をお願いしたいのですが\n" * n_before).encode(encoding)
    with pytest.raises(UserError, match=r"line \d+: these bytes are not .* --encoding"):
        column(save("a.csv", good + b"\x81\n"))
    with pytest.raises(UserError, match=f"line {n_before + 2}: "):
        column(save("a.csv", good + b"\x81\n"), encoding=encoding)


def test_another_encoding_is_read_only_when_it_is_named(save):
    path = save("a.csv", "text\nI don’t like the café\nit’s late\n".encode("cp1252"))
    with pytest.raises(UserError, match="--encoding cp1252"):
        column(path)
    with pytest.raises(UserError, match="is not an encoding"):
        column(path, encoding="ansi-ish")
    assert column(path, encoding="cp1252") == ["I don’t like the café", "it’s late"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_quoted_line_breaks_survive_every_block_boundary(tmp_path, encoding):
    texts = [f"届かない\r\n至急{'!' * (i % 7)}" for i in range(3 * limits.BATCH_ROWS)]
    path = write_rows(tmp_path / "a.csv", [(text, "配送") for text in texts], encoding=encoding)
    assert read(path, "text", "line") == [(text, line) for line, text in enumerate(texts, 2)]


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.csv", "text;label\r\none, two;a\r\nthree;b\r\n", [2, 3]),
        ("a.csv", "sep=;\ntext;label\none, two;a\nthree;b", [2, 3]),
        ("a.csv", 'Enquiries, March\n\ntext,label\n"one, two",a\n\n,\nthree,b\n,\n', [4, 7]),
        ("a.csv", ' Text ,ＬＡＢＥＬ\r"one, two", a\rthree,b \r', [2, 3]),
        ("a.csv", 'text, label\n"one, two", "a"\nthree, b\n', [2, 3]),
        ("a.csv", 'text,label\n"one, two",a,\nthree,b,\n', [2, 3]),
        ("a.csv", 'Text\nid,text,label\n1,"one, two",a\n2,three,b\n', [3, 4]),
        ("a.csv", 'text,label,note\n"one, two",a\nthree,b\n', [2, 3]),
        ("a.csv", 'text,label\r\n"one, two",a\r\nthree,b\r\n'.encode("utf-16-le"), [2, 3]),
        (
            "a.jsonl",
            '\ufeff{"text": "one, two", "label": "a"}\n\ufeff{"text": "three", "label": "b"}',
            [1, 2],
        ),
        ("A.TSV", "label\ttext\na\tone, two\nb\tthree\n", [2, 3]),
        ("a.txt", "March\t\r\ntext\tlabel\r\none, two\ta\r\nthree\tb\r\n".encode("utf-16"), [3, 4]),
        ("a.txt", 'text,label\n"one, two",a\nthree,b\n', [2, 3]),
        ("a.csv.gz", gzip.compress(b'text,label\n"one, two",a\nthree,b\n', mtime=0), [2, 3]),
        ("a.jsonl", '{"text": "one, two", "label": "a"}\n\n{"Label": "b", "text": "three"}', [1, 3]),
        ("a.json", '{"text": "one, two", "label": "a"}\n{"text": "three", "label": "b"}', [1, 2]),
        ("a.json", '\ufeff[{"text": "one, two", "label": "a"}, {"text": "three", "label": "b"}]', [1, 2]),
    ],
)
def test_each_form_gives_the_same_rows_with_their_numbers(save, name, content, lines):
    path = save(name, content)
    assert read(path, "text", "label", "line") == [("one, two", "a", lines[0]), ("three", "b", lines[1])]
    assert column(path) == ["one, two", "three"]


def test_labels_and_ids_stay_as_they_are_spelled(tmp_path, save):
    path = write_rows(tmp_path / "a.csv", [(word,) * 3 for word in LITERALS], ("text", "label", "id"))
    assert read(path, "text", "label", "id", id="id") == [(word,) * 3 for word in LITERALS]
    assert read(save("a.jsonl", '{"text": "x", "label": 1e5, "id": 1.0}'), "label", "id", id="id") == [
        ("1e5", "1.0")
    ]


def test_plain_lines_are_texts_whatever_they_hold(save):
    lines = ['"Hello" he said, twice', "", "text", "call, text, or\twrite", "a\x85b\u2028c"]
    path = save("a.txt", "\n".join(lines) + "\n\n")
    assert column(path) == lines
    assert ingest(path).manifest.n_rows == len(lines)
    with pytest.raises(UserError, match="plain lines, with no column 'label'"):
        read(path, "label")


def test_a_lone_column_keeps_its_commas_and_blank_rows(save):
    assert column(save("a.csv", "text\none, two\n\ntext\n")) == ["one, two", "", "text"]


def test_a_tsv_that_quotes_nothing_is_read(save):
    assert column(save("a.tsv", 'text\tlabel\n"Hi" he said\ta\nnext\tb\n')) == ['"Hi" he said', "next"]


@pytest.mark.parametrize(
    ("name", "content", "damaged"),
    [
        ("a.csv", "text,label\nfirst,a\none, two,a\nlast,b\n", "one, two,a"),
        ("a.csv", "text,label\nfirst,a\nshort\nlast,b\n", "short"),
        ("a.csv", "text,label\nfirst,a\ntext,label\nlast,b\n", "text"),
        ("a.csv", '\ufeff"id",text,label\n1,first,a\n\ufeff"id",text,label\n2,last,b\n', "text"),
        (
            "a.jsonl",
            '{"text":"first","label":"a"}\n{"text": "cu\n{"text":"last","label":"b"}',
            '{"text": "cu',
        ),
        ("a.json", r'[{"text":"first","label":"a"},{"text":"\ud83d"},{"text":"last","label":"b"}]', "\ufffd"),
    ],
)
def test_a_damaged_record_is_an_invalid_row(save, name, content, damaged):
    assert read(save(name, content), "text", "label", "invalid") == [
        ("first", "a", False),
        (damaged, None, True),
        ("last", "b", False),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'text,label\nok,a\n"open,a\nswallowed,b\n', "line 3: a quote is not closed"),
        ("a.csv", 'text,label\n"open,a\nswallowed,b\n"x",c\n', "line 2: a quote is not closed"),
        ("a.csv", "body,label\nx,a\n", "no column 'text'; its columns are 'body', 'label'.*--text"),
        ("a.csv", "text,text,label\nx,y,a\n", "2 columns named 'text'. Rename"),
        ("a.csv", "", "it is empty"),
        ("a.json", '{"text": {"0": "x", "1": "y"}, "label": {"0": "a", "1": "b"}}', 'orient="records"'),
        ("a.json", '{"data": [{"text": "x", "label": "a"}]}', "one JSON object .* its keys are 'data'"),
        ("a.tsv", 'text\tlabel\n"open\ta\nswallowed\tb\na disk of 5"\tc\n', "line 2: a quote joins 3 lines"),
        ("a.csv", "body,kind\nhello,mail\nblank,\nhi,text\nbye,mail\n", "columns are 'body', 'kind'"),
        ("a.json", '[{"text": "a", "label": "a"},\n{"text": "b', "line 2: this is not JSON"),
        ("a.json", '[{"text": "a", "label": "a"},\n', "never closed"),
        ("a.jsonl", '{"body": "x", "label": "a"}', "no column 'text'"),
        (
            "a.csv.gz",
            gzip.compress(b"text,label\n" + b"x,a\n" * 99, mtime=0)[:-9],
            "damaged.*Export it again",
        ),
        ("a.parquet", "text,label\nx,a\n", "damaged.*Export it again"),
        ("a.xlsx", "text,label\nx,a\n", "cannot be opened as a workbook"),
        ("a.xls", "", "Save it as one of .csv"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(save, name, content, message):
    with pytest.raises(UserError, match=message):
        read(save(name, content), "text", "label")


def test_the_rest_of_a_row_that_broke_off_is_not_read_as_a_row(save):
    path = save("a.csv", "id,text,label,day\n1,one\ntwo\nthree,a,Monday\n2,whole,b\n")
    assert read(path, "text", "label", "invalid") == [
        ("1,one", None, True),
        ("two", None, True),
        ("three,a,Monday", None, True),
        ("whole", "b", False),
    ]


@pytest.mark.parametrize("above", ["March\n", "Exported,2024\n"])
def test_a_row_that_may_be_the_header_or_data_is_named(save, above):
    with pytest.raises(UserError, match="If row 2 is the header, put an empty row above it"):
        column(save("a.csv", f"{above}text\nx\n"))
    assert column(save("a.csv", f"{above}\ntext\nx\n")) == ["x"]


def test_unicode_text_with_other_columns_is_not_taken_for_plain_lines(save):
    path = save("a.txt", "本文\t分類\r\n返金してほしい\t返金\r\n".encode("utf-16"))
    with pytest.raises(UserError, match="its columns are '本文', '分類'"):
        column(path)
    assert column(path, text="本文") == ["返金してほしい"]


def test_a_json_array_is_read_across_its_pieces(save):
    texts = [f"]{{ {i}" * (i % 40) for i in range(3000)] + ["long" * 100_000]
    assert column(save("a.json", json.dumps([{"text": text} for text in texts]))) == texts


def test_a_workbook_is_read_past_its_readme_and_titles(tmp_path):
    table = [["March"], [], ["ID", "Text", "Label"], [1, "one", 2], [], [20, "two", True]]
    path = write_book(tmp_path / "a.xlsx", "C5", readme=[["About this text"]], data=table)
    notices = []
    with listening(notices.append):
        rows = read(path, "id", "text", "label", "line", id="id")

    assert rows == [("1", "one", "2", 8), ("20", "two", "TRUE", 10)]
    assert "the header is row 7" in notices[0].message


def test_two_fitting_sheets_need_one_named(tmp_path):
    path = write_book(tmp_path / "a.xlsx", May=[["text"], ["one"]], June=[["text"], ["two"]])
    with pytest.raises(UserError, match=r"'May', 'June'\. Name one with --sheet"):
        column(path)
    with pytest.raises(UserError, match="no such sheet"):
        column(path, sheet="July")
    assert column(path, sheet="june") == ["two"]


def test_parquet_columns_of_any_type_become_strings(tmp_path):
    table = pa.table(
        {"text": pa.array(["a", None]).dictionary_encode(), "label": [[1, 2], []], "id": [7.0, None]}
    )
    pq.write_table(table, tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet", "text", "label", "id", id="id") == [
        ("a", ["1", "2"], "7"),
        (None, [], None),
    ]
    pq.write_table(table.append_column("size", pa.array([0.1, 2], pa.float32())), tmp_path / "a.parquet")
    assert column(tmp_path / "a.parquet", "label", label="size") == ["0.1", "2"]
    with pytest.raises(UserError, match=r"column 'label' holds list.*not texts"):
        column(tmp_path / "a.parquet", text="label")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("text,a,b\nboth,1,1\none,0,1\nnone,0,0\nunlabelled,,\n", {"label": "a,b"}),
        ("text,a,b\nboth,p,P\none,,p\nnone,n,n\nunlabelled,,\n", {"label": "a, b"}),
        ('text,label\nboth,"[""a"", ""b""]"\none,b\nnone,[]\nunlabelled,\n', {}),
        ("text,label\nboth,\"['a', 'b']\"\none,['b']\nnone,[]\nunlabelled,\n", {}),
        ("text,label\nboth,a | b|a\none,b\nnone,[]\nunlabelled,\n", {"label_sep": "|"}),
    ],
)
def test_each_spelling_of_multi_label_data_tells_none_from_unlabelled(save, content, options):
    assert column(save("a.csv", content), "label", **options) == [["a", "b"], ["b"], [], None]


def test_a_mark_that_is_neither_yes_nor_no_is_refused(save):
    with pytest.raises(UserError, match="line 3: column 'b' holds 'maybe'"):
        column(save("a.csv", "text,a,b\nx,1,0\ny,0,maybe\n"), "label", label="a,b")


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        ("[urgent]", "[urgent]"),
        ("[18-24]", "[18-24]"),
        ("['late parcel' \"it's 1 2\"\n 'c']", ["late parcel", "it's 1 2", "c"]),
        ("[ 3 14]", ["3", "14"]),
        ("[1.10, 1e5, true, null]", ["1.10", "1e5", "true"]),
        (r'["\ud83d"]', ["\ufffd"]),
    ],
)
def test_a_label_in_brackets_keeps_its_spelling(tmp_path, cell, label):
    assert column(write_rows(tmp_path / "a.csv", [("x", cell)]), "label") == [label]


def test_one_late_list_makes_every_label_a_list(tmp_path):
    path = write_rows(tmp_path / "a.csv", [("x", "a")] * limits.BATCH_ROWS + [("y", '["a", "b"]')])
    ingest(path)
    for source in str(path), "d":
        assert read_labelled(source, ReadOptions())["label"][-2:].to_pylist() == [["a"], ["a", "b"]]


def test_folders_and_globs_are_read_in_order_without_hidden_files(save, tmp_path):
    save("in/b.csv", "text\nb\n")
    save("in/a [1].jsonl", '{"text": "a"}')
    save("in/more/c.txt", "c")
    for name in "~$b.xlsx", ".b.csv", "_SUCCESS", "notes.pdf":
        save(f"in/{name}", "not a table")

    assert column(tmp_path / "in") == ["a", "b", "c"]
    assert column(tmp_path / "in/*.csv") == ["b"]
    assert column(tmp_path / "in/a [1].jsonl") == ["a"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only valid names")
def test_a_file_name_in_cp932_is_no_obstacle(save):
    path = save(os.fsdecode("問合せ.csv".encode("cp932")), "text\nx\n")
    ingest(path)
    assert column(path) == column("d") == ["x"]


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        ("missing.csv", "Check the path"),
        ("missing", "shiwake ingest"),
        ("ftp://127.0.0.1/a.csv", "Download it"),
    ],
)
def test_a_source_that_is_not_there_names_the_remedy(source, remedy):
    with pytest.raises(UserError, match=remedy):
        column(source)


def test_rows_are_estimated_or_counted(tmp_path):
    path = str(write_rows(tmp_path / "a.csv", [("one\ntwo", "a"), ("three", "b")]))
    ingest(path)
    assert count_rows(path, ReadOptions()) == 3
    assert count_rows("d", ReadOptions()) == 2


def test_long_texts_make_short_batches(tmp_path):
    path = write_rows(tmp_path / "a.csv", [("x" * limits.MAX_TEXT_CHARS, "a")] * 20)
    assert [len(batch) for batch in read_batches(str(path), ReadOptions(), labelled=False)] == [16, 4]


def test_a_text_past_the_limit_is_refused(tmp_path):
    path = write_rows(tmp_path / "a.csv", [("x" * (limits.MAX_TEXT_CHARS + 1), "a")])
    with pytest.raises(UserError, match="line 2: the text has 1,000,001 characters; the limit is 1,000,000"):
        column(path)


@pytest.mark.parametrize(
    ("name", "start", "unit"),
    [
        ("a.csv", "text\n", "x"),
        ("a.csv", 'text\n"', "x" * 99 + "\n"),
        ("a.jsonl", "", "x"),
        ("a.json", '["', "x"),
    ],
    ids=["line", "quote", "jsonl", "json"],
)
def test_a_record_past_the_limit_is_refused(save, name, start, unit):
    with pytest.raises(UserError, match="longer than the limit of 16,000,000 characters"):
        column(save(name, start + unit * (limits.MAX_RECORD_CHARS // len(unit) + 1)))


def test_a_workbook_is_measured_unpacked(tmp_path, monkeypatch):
    path = write_book(tmp_path / "a.xlsx", data=[["text"], ["x" * 30_000]])
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", 2 * path.stat().st_size)
    with pytest.raises(UserError, match=r"unpacks to .* Save the sheet as CSV"):
        column(path)


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["text", "one"])
        sheet.write("XFD1048576", "stray")
    with pytest.raises(UserError, match="stray cell"):
        column(tmp_path / "a.xlsx")


def test_too_many_classes_are_refused(tmp_path):
    path = write_rows(tmp_path / "a.csv", [("x", i) for i in range(limits.MAX_CLASSES + 1)])
    for job in lambda: read_labelled(str(path), ReadOptions()), lambda: ingest(path):
        with pytest.raises(UserError, match=r"more than 10,000 classes.*--label"):
            job()
