import hashlib
import json
import random
from pathlib import Path

import pyarrow as pa
import pytest

from shiwake.lib.errors import UserError
from shiwake.lib.progress import Notice, listening
from shiwake.lib.tables import replacing
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.datasets import identify, part_uri, store_roles, stored_roles
from shiwake.tasks.sources import read_labelled
from tests.data import column, ingest, ingest_at_once, read, write_rows

ROWS = [("返金してほしいのですが", "返金"), ("荷物がまだ届かないです", "配送")]
WITH_ID = ("id", "text", "label")


@pytest.fixture
def said():
    notices = []
    with listening(lambda event: notices.append(event.message) if isinstance(event, Notice) else None):
        yield notices


def test_a_manifest_holds_the_source_hashes_and_counts(tmp_path):
    path = write_rows(tmp_path / "a.csv", [*ROWS, ("no label", ""), ("one", "too", "many")])
    manifest = ingest(path).manifest
    [part] = manifest.parts

    assert identify("d") == identify("d/1") == manifest
    assert part.source == part.file == str(path)
    assert part.sha256 == hashlib.sha256(Path(part_uri("d", part)).read_bytes()).hexdigest()
    assert (manifest.n_rows, part.n_labelled, part.n_invalid) == (4, 2, 1)
    assert manifest.classes == {"返金": 1, "配送": 1}
    columns = "text", "label", "invalid", "source", "line"
    assert read("d", *columns) == read(path, *columns)


def test_the_same_rows_again_add_nothing(tmp_path):
    first = ingest(write_rows(tmp_path / "a.csv", ROWS)).manifest
    for again in (
        ingest(tmp_path / "a.csv"),
        ingest(tmp_path),
        ingest(write_rows(tmp_path / "a.csv", ROWS, encoding="cp932")),
        ingest(write_rows(tmp_path / "copy.csv", ROWS)),
        ingest(tmp_path / "a.csv", replace=True),
    ):
        assert (again.is_new, again.manifest) == (False, first)


def test_a_copy_that_comes_with_its_original_is_named_and_adds_nothing(tmp_path, said):
    for name in "a.csv", "b.csv":
        write_rows(tmp_path / "in" / name, ROWS)
    ingest(tmp_path / "in")

    assert read("d", "text", "label") == ROWS
    assert said == [f"Files passed over as copies of earlier ones: 1, such as {tmp_path / 'in/b.csv'}."]


def test_a_new_file_adds_a_version_and_leaves_the_old_one(tmp_path):
    write_rows(tmp_path / "1.csv", ROWS[:1])
    first = ingest(tmp_path).manifest
    write_rows(tmp_path / "2.csv", ROWS[1:])
    second = ingest(tmp_path)

    assert (second.manifest.version, second.n_added, second.n_removed) == (2, 1, 0)
    assert second.manifest.sha256 != first.sha256
    assert (read("d/1", "text", "label"), read("d", "text", "label")) == (ROWS[:1], ROWS)


def test_a_known_id_replaces_its_older_self_within_a_source(tmp_path):
    write_rows(tmp_path / "in/1.csv", [("1", "old", "a"), ("01", "kept", "a"), ("", "no id", "a")], WITH_ID)
    ingest(tmp_path / "in", id="id")
    ingest(write_rows(tmp_path / "other.csv", [("1", "elsewhere", "a")], WITH_ID), id="id")
    write_rows(tmp_path / "in/2.csv", [("1", "new", "b"), ("", "none", "a"), ("01", "a", "b", "c")], WITH_ID)

    assert ingest(tmp_path / "in", id="id").n_removed == 1
    assert column("d") == ["kept", "no id", "elsewhere", "new", "none", "01,a,b,c"]


def test_spaces_around_an_id_do_not_make_it_another(tmp_path):
    write_rows(tmp_path / "in/1.csv", [("1", "old", "a")], WITH_ID)
    write_rows(tmp_path / "in/2.csv", [(" 1 ", "new", "a")], WITH_ID)
    ingest(tmp_path / "in", id="id")
    assert column("d") == ["new"]


def test_a_renamed_label_column_does_not_wipe_the_labels(tmp_path):
    path = write_rows(tmp_path / "a.csv", ROWS)
    ingest(path)
    with pytest.raises(UserError, match=r"would replace rows that have labels.*--label"):
        ingest(write_rows(path, ROWS, ("text", "topic")))
    assert read("d", "text", "label") == ROWS
    assert not ingest(path, replace=True).manifest.classes


def test_replacement_agrees_with_a_dictionary(tmp_path, monkeypatch):
    monkeypatch.setattr(replacing, "BUCKET_ROWS", 50)
    rng, expected = random.Random(0), {}
    for day in range(6):
        rows = {str(i): f"{i} on day {day}" for i in rng.sample(range(300), 100)}
        write_rows(tmp_path / f"{day}.csv", rows.items(), ("id", "text"))
        expected |= rows
        if day % 2:
            ingest(tmp_path, id="id")
            assert sorted(read("d", "id", "text", id="id")) == sorted(expected.items())


def test_a_corrected_file_without_ids_replaces_rows_by_their_text(tmp_path):
    ingest(write_rows(tmp_path / "a.csv", [("one", "wrong"), ("two", "b"), ("two", "b"), ("gone", "b")]))
    corrected = [("one", "a"), ("two", "b"), ("two", "b"), ("three", "c")]

    assert ingest(write_rows(tmp_path / "a.csv", corrected)).n_lingering == 1
    assert read("d", "text", "label") == [("gone", "b"), *corrected]
    ingest(tmp_path / "a.csv", replace=True)
    assert read("d", "text", "label") == corrected


def test_a_row_keeps_its_role_as_the_data_grows(tmp_path):
    ingest(write_rows(tmp_path / "1.csv", [("one", "a"), ("two", "a")]))
    store_roles("d", pa.table({"text": ["one", "two"], "role": ["fit", "held_out"]}))
    ingest(write_rows(tmp_path / "2.csv", [("three", "a")]))
    store_roles("d", pa.table({"text": ["two", "three"], "role": ["fit", "fit"]}))

    assert stored_roles("d").to_pydict() == {
        "text": ["one", "two", "three"],
        "role": ["fit", "held_out", "fit"],
    }


def test_ingests_at_once_lose_nothing(tmp_path):
    paths = [write_rows(tmp_path / f"{i}.csv", [(f"text {i}", "a")]) for i in range(3)]
    ingest_at_once([*paths, paths[0]])

    assert sorted(column("d")) == ["text 0", "text 1", "text 2"]
    assert [identify(f"d/{version}").n_rows for version in (1, 2, 3)] == [1, 2, 3]
    assert identify("d").version == 3


def test_one_bad_file_stores_no_version(tmp_path):
    write_rows(tmp_path / "1.csv", ROWS)
    (tmp_path / "2.csv").write_text('text,label\n"open,a\n')
    with pytest.raises(UserError, match=r"2\.csv, line 2"):
        ingest(tmp_path)
    assert identify("d") is None


def test_a_dump_needs_no_labels_and_keeps_the_columns_named(tmp_path):
    path = write_rows(tmp_path / "a.csv", [("one", "007")], ("body", "shop"))
    with pytest.raises(UserError, match="no column 'topic'"):
        ingest(path, text="body", label="topic")
    ingest(path, text="body", keep=("shop",))

    assert read("d", "text", "keep:shop", keep=("shop",)) == [("one", "007")]
    with pytest.raises(UserError, match="has no labels"):
        read("d", "label")


def test_kept_columns_are_read_as_labels_just_as_in_their_file(tmp_path):
    rows = [("one", " a;b", "1", "0"), ("two", "", "0", "0")]
    path = write_rows(tmp_path / "a.csv", rows, ("text", "topic", "p", "q"))
    ingest(path, keep=("topic", "p", "q"))

    for source in path, "d":
        assert column(source, "label", label="Topic") == ["a;b", None]
        assert column(source, "label", label="topic", label_sep=";") == [["a", "b"], None]
        assert column(source, "label", label="p,q") == [["p"], []]


def test_an_option_names_a_kept_column_or_repeats_the_ingestions(tmp_path):
    path = write_rows(tmp_path / "a.csv", [("one", "a", "b")], ("本文", "Class", "topic"))
    ingest(path, text="本文", label="Class", keep=("topic",))
    assert read("d", "text", "label", text="本文", label="class") == [("one", "a")]
    for wrong in {"label": "topik"}, {"text": "topik"}, {"id": "topik"}:
        with pytest.raises(UserError, match=r"no column 'topik'.* name a kept column: topic"):
            column("d", "label", **wrong)


def test_fitting_leaves_out_the_test_split_and_takes_rows_that_have_none(tmp_path):
    rows = [(split, "a", split) for split in ("train", "dev", "Test")]
    ingest(write_rows(tmp_path / "a.csv", rows, ("text", "label", "split")), keep=("split",))
    ingest(write_rows(tmp_path / "b.csv", [("later", "a")]))
    expected = {"d": ["train", "dev", "later"], "d:train": ["train", "later"], "d:Test": ["Test"]}
    for source, texts in expected.items():
        assert read_labelled(source, ReadOptions(), for_fitting=True)["text"].to_pylist() == texts
    assert (column("d:train"), len(column("d"))) == (["train"], 4)

    rows = [("blank", "a", ""), ("test", "a", "test")]
    ingest(write_rows(tmp_path / "c.csv", rows, ("text", "label", "split")), "e", keep=("split",))
    assert read_labelled("e", ReadOptions(), for_fitting=True)["text"].to_pylist() == ["blank"]


def test_a_folder_that_hides_a_data_set_says_how_to_name_it(tmp_path, monkeypatch, said):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "d/a.csv", ROWS)
    ingest("d")
    write_rows(tmp_path / "d/a.csv", [("later", "a")])

    assert (column("d"), read("d/1", "text", "label")) == (["later"], ROWS)
    assert said == ["Reading the path d, not the data set. d/1 names that."]


@pytest.mark.parametrize("name", ["../up", "a/b", "", ".hidden"])
def test_a_name_is_not_a_path(tmp_path, name):
    with pytest.raises(UserError, match="cannot name a data set"):
        ingest(write_rows(tmp_path / "a.csv", ROWS), name)


def test_a_version_that_cannot_be_read_names_the_remedy(tmp_path):
    path = Path(ingest(write_rows(tmp_path / "a.csv", ROWS)).manifest.uri)
    with pytest.raises(UserError, match="from 1 to 1"):
        column("d/2")
    with pytest.raises(UserError, match="Leave out :test"):
        column("d:test")
    path.write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="Upgrade shiwake"):
        column("d")
    path.write_text("{")
    with pytest.raises(UserError, match="is damaged"):
        column("d")


def test_editing_an_older_file_undoes_only_the_corrections_of_the_rows_edited(tmp_path):
    def deliver(name, *rows):
        write_rows(tmp_path / name, rows, ("id", "text", "label"))
        ingest(tmp_path, id="id")
        return sorted(read("d", "id", "label"))

    deliver("week1.csv", (1, "x", "wrong"), (2, "y", "wrong"), (3, "z", "a"))
    deliver("week2.csv", (1, "x", "corrected"), (2, "y", "corrected"))
    for last in "bc":
        rows = deliver("week1.csv", (3, "z", last), (1, "x", "wrong"), (2, "y", "edited"))
        assert rows == [("1", "corrected"), ("2", "edited"), ("3", last)]


def test_japanese_mail_encoding_is_read(tmp_path):
    ingest(write_rows(tmp_path / "mail.csv", [("返金してほしい", "返金")], encoding="iso2022_jp"))
    assert read("d", "text", "label") == [("返金してほしい", "返金")]
