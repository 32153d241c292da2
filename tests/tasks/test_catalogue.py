from collections import Counter

import pytest

from shiwake.lib.catalogue import catalogue
from shiwake.lib.errors import UserError
from shiwake.lib.progress import listening
from shiwake.lib.tables.labels import each_label
from shiwake.tasks.catalogue import load_public
from tests.data import column, ingest

MASSIVE = ({"train": 11_514, "dev": 2033, "test": 2974}, 60)
PUBLISHED = {
    "mr": ({None: 10_662}, 2),
    "cr": ({None: 3775}, 2),
    "subj": ({None: 10_000}, 2),
    "trec": ({"train": 5452, "test": 500}, 6),
    "trec-fine": ({"train": 5452, "test": 500}, 50),
    "sst2": ({"train": 67_349, "dev": 872, "test": 1821}, 2),
    "sst2-sentences": ({"train": 6920, "dev": 872, "test": 1821}, 2),
    "sst5": ({"train": 8544, "dev": 1101, "test": 2210}, 5),
    "medweb": ({"train": 1920, "test": 640}, 8),
    "clinc150": ({"train": 15_000, "dev": 3000, "test": 4500 + 1000, "oos_train": 100, "oos_dev": 100}, 151),
    "banking77": ({"train": 10_003, "test": 3080}, 77),
    "textoir-banking": ({"train": 9003, "dev": 1000, "test": 3080}, 77),
    "textoir-oos": ({"train": 15_000, "dev": 3000, "test": 5700}, 151),
    "textoir-stackoverflow": ({"train": 12_000, "dev": 2000, "test": 6000}, 20),
    "massive-en": MASSIVE,
    "massive-ja": MASSIVE,
    "massive-zh": MASSIVE,
    "jmmlu": ({None: 6797}, 51),
    "jaquad": ({None: 3939}, 101),
    "arxiv-daily": ({None: 2916}, 32),
}


@pytest.mark.parametrize("name", catalogue())
def test_a_public_set_has_its_published_counts(public_data, name):
    rows = load_public(name, public_data)
    assert (Counter(rows["split"].to_pylist()), len(each_label(rows["label"]).unique())) == PUBLISHED[name]
    assert rows["label"].null_count == rows["text"].null_count == 0


@pytest.mark.parametrize("ending", ["xlsx", "csv"])
def test_medweb_reads_as_a_users_own_file(public_data, ending):
    path = public_data / "medweb" / f"NTCIR-13_MedWeb_ja_test.{ending}"
    labels = column(path, "label", text="tweet", label=catalogue()["medweb"].columns.label)
    assert Counter(min(len(row), 2) for row in labels) == {0: 195, 1: 310, 2: 135}


def test_an_ingested_set_keeps_its_splits_and_credit(public_data):
    manifest = ingest("trec", data_dir=public_data).manifest
    notices = []
    with listening(notices.append):
        assert (len(column("d:test")), len(column("d"))) == (500, 5952)

    assert ["every split" in notice.message for notice in notices] == [True]
    assert "Li & Roth" in manifest.credits["trec"] and "Licence" in manifest.credits["trec"]
    assert not ingest("trec", data_dir=public_data).is_new


def test_a_missing_or_altered_file_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"There is no file .*TREC\.train"):
        load_public("trec", tmp_path)
    (tmp_path / "trec").mkdir()
    (tmp_path / "trec" / "TREC.train").write_text("DESC:def What ?\n")
    with pytest.raises(UserError, match="SHA-256"):
        load_public("trec", tmp_path)


def test_a_wrong_name_lists_the_sets():
    with pytest.raises(UserError, match="Name one of mr, cr"):
        load_public("imdb")
