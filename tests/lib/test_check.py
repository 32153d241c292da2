import pyarrow as pa

from shiwake.lib.check import check_rows

WORDS = ["refund my order", "parcel is late", "cannot log in", "screen has cracked", "change the address"]


def table(rows, source="a.csv", invalid=()):
    lines = range(2, len(rows) + 2)
    return pa.table(
        {
            "text": [text for text, _ in rows],
            "label": [label for _, label in rows],
            "invalid": [line in invalid for line in lines],
            "source": [source] * len(rows),
            "line": list(lines),
        }
    )


def cases(report, kind):
    return [case.describe() for finding in report.findings if finding.kind == kind for case in finding.cases]


def test_one_text_under_two_labels_lists_both_rows_and_labels():
    report = check_rows(table([("変更したい", "住所"), ("返金して", "返金"), ("変更したい\u3000", "契約")]))
    assert cases(report, "conflict") == ["'変更したい': '住所' row 2; '契約' row 4"]
    assert any("'住所' row 2; '契約' row 4" in line for line in report.warnings())
    assert report.language == "ja"


def test_the_order_of_a_rows_labels_is_no_conflict():
    report = check_rows(table([("one", ["a", "b"]), ("one", ["b", "a"]), ("two", []), ("two", ["a"])]))
    assert cases(report, "conflict") == ["'two': '' row 4; 'a' row 5"]
    assert (report.multi_label, report.n_usable, report.classes) == (True, 4, {"a": 3, "b": 2})


def test_a_template_is_one_case_however_many_copies_it_has():
    copies = [(f"ご注文{i}の配送状況を教えてください", "配送") for i in range(80)]
    report = check_rows(table([("返金して", "返金"), *copies]))
    assert cases(report, "duplicate") == [
        "'ご注文0の配送状況を教えてください': rows 3, 4, 5, 6, 7 and 75 more"
    ]
    assert cases(report, "conflict") == cases(report, "overlap") == []


def test_a_copy_in_the_dev_file_is_overlap():
    report = check_rows(table([(text, "a") for text in WORDS]), table([("Parcel is late!", "a")], "dev.csv"))
    assert cases(report, "overlap") == ["'parcel is late': training a.csv row 3; --dev dev.csv row 2"]


def test_unusable_rows_are_named_and_not_counted():
    rows = [("fine", "a"), ("\u3000", "a"), (None, "a"), ("no label", None), ("a,b,c", None)]
    report = check_rows(table(rows, invalid=[6]))
    assert [cases(report, kind) for kind in ("empty", "unlabelled", "invalid")] == [
        ["rows 3, 4"],
        ["row 5"],
        ["row 6"],
    ]
    assert (report.n_rows, report.n_usable, report.classes) == (5, 1, {"a": 1})


def test_look_alike_labels_are_spellings_and_rare_slips():
    labels = ["delivery"] * 5 + [
        "delivry",
        "Refund",
        "ｒｅｆｕｎｄ.",
        "cs.CL",
        "cs.CV",
        "-1",
        "1",
        "level 1",
        "level 2",
    ]
    report = check_rows(table([("x", label) for label in labels]))
    assert cases(report, "look-alike") == [
        "'Refund' row 8; 'ｒｅｆｕｎｄ.' row 9",
        "'delivery' rows 2, 3, 4, 5, 6; 'delivry' row 7",
    ]


def test_small_classes_and_cut_texts_are_named():
    rows = [(f"{one} and {other}", "many") for one, other in zip(WORDS * 2, "abcdefghij", strict=True)]
    report = check_rows(
        table([*rows, ("long " * 30, "few")]), is_cut=lambda texts: [len(text) > 100 for text in texts]
    )
    assert cases(report, "small") == ["'few': row 12"]
    assert (cases(report, "cut"), report.cut_share) == (["row 12"], 1 / 11)


def test_sound_data_has_no_findings():
    texts = [text for word in WORDS for text in (word, word[::-1])]
    assert check_rows(table([(text, "a") for text in texts])).warnings() == []
