"""A workbook's answers in a data set."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiwake.lib.errors import UserError
from shiwake.lib.rows import NO_CLASS, PICKED, TRAFFIC
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.datasets import stored_roles
from shiwake.tasks.reviewing import roles_in
from tests.commands import run
from tests.data import ingest, read, write_rows
from tests.reviews import AWKWARD, answered, edit

OLD = [("ログイン", "a"), ("two", "a"), ("three", "b")]


def held(source="d"):
    return sorted(read(source, "text", "label"))


@given(
    st.lists(st.lists(st.sampled_from([*AWKWARD[:-1], "\x00", "\uffff", "😀", "\n"]) | st.text(), max_size=4))
)
def test_any_text_reads_back_unchanged(tmp_path_factory, pieces):
    answers = {f"{''.join(parts)}{i}.{''.join(parts)}": "a" for i, parts in enumerate(pieces)}
    path = answered(tmp_path_factory.mktemp("any") / "r.xlsx", answers)
    assert read(path, "text", "label") == list(answers.items())


def test_answers_survive_any_rearranging_and_a_blank_is_none(tmp_path):
    typed = {"one": " a ", "two": None, "three": "Ｂ", "four": "None of these", "five": "[1]", "six": "  "}
    path = answered(tmp_path / "r.xlsx", typed | {"gone": "a"}, [("one", ["a"]), ("two", None)])
    edit(path, lambda rows: [{"note": 1, "Label": r["label"], "text": r["text"]} for r in rows[-2::-1]])
    expected = [("five", "[1]"), ("four", NO_CLASS), ("three", "b"), ("one", "a")]
    roles = {"one": TRAFFIC, "three": PICKED, "four": PICKED, "five": PICKED}

    assert read(path, "text", "label", text="本文", label="分類", id="ticket", sheet="Data") == expected
    ingest(path)
    assert read("d", "text", "label") == expected
    assert dict(zip(*stored_roles("d").to_pydict().values(), strict=True)) == roles
    assert roles_in(str(path), ReadOptions()) == roles_in(str(tmp_path), ReadOptions()) == roles


def test_other_sources_have_no_roles(tmp_path):
    ingest(plain := write_rows(tmp_path / "a.csv", OLD))
    (tmp_path / "broken.xlsx").write_text("no workbook")
    for source in plain, tmp_path, "d", "arxiv:cs.CL", tmp_path / "absent.xlsx":
        assert roles_in(str(source), ReadOptions()) == {}


def test_a_damaged_workbook_is_refused_with_the_remedy(tmp_path):
    path = edit(answered(tmp_path / "r.xlsx", {"x": "a"}), lambda rows: [{"text": "x", "答え": "a"}])
    with pytest.raises(UserError, match="Give them those headers again"):
        ingest(path)
    edit(path, lambda rows: [{"a": "b", "c": "d"}], "shiwake_key")
    with pytest.raises(UserError, match="Write the workbook again"):
        ingest(path)


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_correction_outlives_every_refresh_of_the_older_file(tmp_path, with_ids):
    def refresh(rows, name="old.csv", **options):
        path = write_rows(tmp_path / name, [(*row, i) for i, row in enumerate(rows)], ["text", "label", "id"])
        return ingest(path, id="id" if with_ids else None, **options)

    refresh(OLD)
    assert ingest(review := answered(tmp_path / "r.xlsx", {"ﾛｸﾞｲﾝ ": "b", "new": "c"})).n_removed == 1
    corrected = [("new", "c"), ("three", "b"), ("two", "a"), ("ﾛｸﾞｲﾝ ", "b")]
    assert not refresh(OLD).is_new and not ingest(review).is_new
    assert held() == corrected

    for n, options in enumerate([{}, {}, {"replace": True}], 1):
        refresh([*OLD, *(more := [(f"added {i}", "a") for i in range(n)])], **options)
        assert held() == [*more, *corrected]
    refresh(OLD[:1], "export.csv")
    assert held() == [*more, *corrected]
    assert held("d/1") == sorted(OLD)


def test_the_scheduled_refresh_keeps_corrections_and_takes_up_further_answers(tmp_path):
    from shiwake.flows.ingest import refresh

    ingest(old := write_rows(tmp_path / "old.csv", OLD))
    ingest(review := answered(tmp_path / "r.xlsx", {"two": "b"}))
    write_rows(old, [("four", "b"), *OLD])
    answered(review, {"three": "a"})
    refresh.fn("d")

    assert held() == [("four", "b"), ("three", "a"), ("two", "b"), ("ログイン", "a")]
    assert not any(again.is_new for again in refresh.fn("d"))


def test_a_label_that_the_text_never_had_replaces_an_answer(tmp_path):
    ingest(review := answered(tmp_path / "r.xlsx", {"one": NO_CLASS, "two": None}))
    ingest(write_rows(tmp_path / "receipts.csv", [("one", "receipt")]))
    ingest(answered(review, {"one": NO_CLASS, "two": "a"}))
    assert held() == [("one", "receipt"), ("two", "a")]


def test_the_latest_answer_stands_and_earlier_days_stay(tmp_path):
    ingest(write_rows(tmp_path / "old.csv", OLD))
    ingest(answered(tmp_path / "r.xlsx", {"two": "b", "monday": "a"}))
    assert not ingest(answered(tmp_path / "r.xlsx", {"tuesday": None})).is_new
    assert ingest(answered(tmp_path / "r.xlsx", {"tuesday": "a", "three": "c"})).n_lingering == 0
    ingest(answered(tmp_path / "other.xlsx", {"three": "b"}))
    ingest(answered(tmp_path / "r.xlsx", {"tuesday": "b", "three": "c"}))
    assert held() == [("monday", "a"), ("three", "b"), ("tuesday", "b"), ("two", "b"), ("ログイン", "a")]


def test_answers_correct_the_files_that_come_with_them_and_leave_a_dump_whole(tmp_path):
    write_rows(tmp_path / "in/labelled.csv", OLD[1:] * 2)
    write_rows(tmp_path / "in/dump.csv", [["two"]], ["text"])
    answered(tmp_path / "in/answers.xlsx", {"two": "b"})
    ingest(tmp_path / "in")
    assert read("d", "text", "label") == [("two", None), ("three", "b"), ("three", "b"), ("two", "b")]


def test_the_error_rate_counts_the_random_rows_alone_and_each_draw(tmp_path):
    drawn = [("right", ["a"])] * 5 + [("wrong", ["a"]), ("accepted", ["a"]), ("rejected", None)]
    drawn += [("new", None), ("none", None), ("skipped", ["a"])]
    answers = {"right": "a", "wrong": "b", "accepted": "c", "rejected": "a", "new": "c", "none": NO_CLASS}
    path = answered(tmp_path / "r.xlsx", answers | {"skipped": None, "picked": "b"}, drawn)
    said = run("ingest", path, "--name", "d")

    assert "d/1: 7 rows, 3 classes" in said and "7 rows answered, 1 blank" in said
    assert "Estimated error rate: 30.0% (3 of 10 random rows; 95% interval 6.7% to 65.2%)" in said
    assert "Among rows called known: 28.6% (2 of 7" in said
    assert "Random rows with no answer: 1." in said
