import json
import random
import string
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from shiwake.lib.errors import UserError
from shiwake.lib.protocols import find_protocol, protocols
from shiwake.tasks.catalogue import load_public


def table(sizes, **columns):
    rng = random.Random(0)
    labels = [f"class {i}" for i, size in enumerate(sizes) for _ in range(size)]
    texts = ["".join(rng.choices(string.ascii_lowercase, k=20)) for _ in labels]
    return pa.table({"text": texts, "label": labels} | columns)


def sizes_of(split):
    return [len(part.texts) for part in split]


def assert_apart(split):
    sets = [set(part.texts) for part in split]
    assert len(set.union(*sets)) == sum(map(len, sets))


@pytest.mark.parametrize("name", sorted(protocols()))
def test_every_protocol_gives_separate_parts_that_the_seed_decides(name):
    data = table([230] * 4 + [60] * 90)
    if name == "fixed":
        data = data.append_column("split", [["train", "train", "test", "train"] * (len(data) // 4)])
    protocol = find_protocol(name)

    split = protocol.split(data, 1)

    assert_apart(split)
    assert set(split.dev.labels) <= set(split.train.labels)
    assert split == protocol.split(data, 1)
    assert split != protocol.split(data, 2)


def test_a_file_without_splits_is_divided_by_class_and_a_class_of_one_is_trained_on():
    split = find_protocol().split(table([100, 49, 1]))

    assert sizes_of(split) == [96, 24, 30]
    assert Counter(split.test.labels) == {"class 0": 20, "class 1": 10}
    assert "class 2" in split.train.labels


def test_rows_without_a_text_or_label_are_left_out_and_an_empty_label_list_is_kept():
    texts = [*table([30])["text"].to_pylist(), " ", "not labelled"]
    data = pa.table({"text": texts, "label": [["a", "b"], ["a"], []] * 10 + [["a"], None]})

    split = find_protocol().split(data)

    assert sum(sizes_of(split)) == 30
    assert [] in split.train.labels and [] in split.test.labels


def test_given_splits_are_kept_and_development_rows_come_from_the_training_rows():
    data = table([60, 60], split=(["train"] * 50 + ["Test"] * 9 + ["extra"]) * 2)

    split = find_protocol("paper-a").split(data)

    assert sizes_of(split) == [80, 20, 18]
    assert split.test.texts == [row["text"] for row in data.to_pylist() if row["split"] == "Test"]


def test_five_folds_are_80_10_10_and_hold_out_each_row_once():
    data = table([120, 80])

    splits = [find_protocol("cv5").split(data, fold) for fold in range(5)]

    assert all(sizes_of(split) == [160, 20, 20] for split in splits)
    assert all(Counter(split.test.labels) == {"class 0": 12, "class 1": 8} for split in splits)
    held_out = [text for split in splits for text in [*split.dev.texts, *split.test.texts]]
    assert sorted(held_out) == sorted(data["text"].to_pylist())


@pytest.mark.parametrize("name", ["default", "cv5", "paper-b-2", "textoir-75"])
def test_duplicates_and_related_rows_stay_on_one_side(name):
    data = table([30] * 14, group=[str(i // 2) for i in range(420)])
    copies = [f"{text.upper()}!" for text in data["text"].to_pylist()]
    copied = pa.table({"text": copies, "label": data["label"], "group": pa.nulls(420, pa.string())})
    family = {row["text"]: row["group"] for row in data.to_pylist()}

    split = find_protocol(name).split(pa.concat_tables([data, copied]))

    sides = [{family[text.lower().rstrip("!")] for text in part.texts} for part in split]
    assert len(set.union(*sides)) == sum(map(len, sides))


@pytest.mark.parametrize(("name", "ratio"), [("textoir-25", 0.25), ("textoir-50", 0.5), ("textoir-75", 0.75)])
def test_known_classes_are_drawn_as_textoir_draws_them(name, ratio):
    data = table([3] * 77, split=["train", "dev", "test"] * 77)
    classes = sorted(set(data["label"].to_pylist()))

    for seed in range(3):
        train, dev, test = find_protocol(name).split(data, seed)

        known = set(np.random.RandomState(seed).choice(classes, round(77 * ratio), replace=False))
        assert set(train.labels) == set(dev.labels) == known
        assert sorted(test.labels) == classes


def jaquad(folder):
    articles = [
        a for path in sorted(folder.glob("jaquad/*.json")) for a in json.loads(path.read_bytes())["data"]
    ]
    paragraphs = [
        (article["title"], paragraph) for article in articles for paragraph in article["paragraphs"]
    ]
    return pa.Table.from_pylist(
        [
            {"text": question["question"], "label": title, "group": i}
            for i, (title, paragraph) in enumerate(paragraphs)
            for question in paragraph["qas"]
        ]
    )


@pytest.mark.parametrize(
    ("number", "source", "classes", "rows", "extremes"),
    [
        (1, "jmmlu", (12, 2), [400, 100, 100, 100], (50, 50)),
        (2, "jmmlu", (12, 2), [80, 20, 20, 20], (10, 10)),
        (3, "massive-ja", (12, 2), [825, 206, 107, 107], (53, 226)),
        (4, "jaquad", (80, 7), [1468, 366, 248, 248], (1, 50)),
    ],
)
def test_the_stand_ins_fill_paper_bs_regimes(public_data, number, source, classes, rows, extremes):
    data = jaquad(public_data) if source == "jaquad" else load_public(source, public_data)

    train, dev, test = find_protocol(f"paper-b-{number}").split(data)

    known = Counter(label for part in (train, dev, test) for label in part.labels if label in train.labels)
    unknown = [label for label in test.labels if label not in known]
    found = [len(train.texts), len(dev.texts), len(test.texts) - len(unknown), len(unknown)]
    assert (len(known), len(set(unknown))) == classes
    assert found == pytest.approx(rows, abs=3 if source == "jaquad" else 0)  # whole paragraphs
    assert (min(known.values()), max(known.values())) == extremes


def test_the_users_settings_override_the_protocols_key_by_key():
    config = find_protocol("paper-a").config({"tuning": {"epochs": 3}}, method="softmax")

    assert (config.tuning.epochs, config.tuning.patience, config.tuning.stop_on) == (3, 10, "held_out")
    assert config.method == "softmax"
    assert find_protocol("paper-b-4").config().decision.k_limit == "smallest_class"


def test_a_protocol_can_be_written_inline():
    protocol = find_protocol({"like": "cv5", "folds": 10})

    assert sizes_of(protocol.split(table([50, 50]))) == [90, 5, 5]


@pytest.mark.parametrize(
    ("protocol", "data", "remedy"),
    [
        ("cv6", table([9]), "Choose from: default, fixed, cv5"),
        ({"fold": 3}, table([9]), "fold: Extra inputs"),
        ({"settings": {"epochs": 3}}, table([9]), "Bad settings: epochs"),
        ({"like": "paper-b-1", "regime": {"n_train": 9}}, table([9]), "cannot make 209"),
        ("fixed", table([9, 9]), "Use the protocol default or cv5"),
        ("default", table([2], split=["a", "b"]), "left out: a, b. Rename them"),
        ("default", table([1, 1]), "2 / 0 / 0 .* Label more texts"),
        ("paper-b-1", table([49] * 30), "12 classes of 50 or more .* has 30 classes of 49"),
        ("paper-b-1", table([50] * 13), "2 further classes"),
        ("paper-b-3", table([60] * 20), "1,138 in all"),
        ("textoir-25", table([9] * 4), "leaves 1 of 4 classes known"),
        ("textoir-50", pa.table({"text": ["a"], "label": [["x"]]}), "one label a text"),
    ],
)
def test_what_cannot_be_split_is_refused_with_a_remedy(protocol, data, remedy):
    with pytest.raises(UserError, match=remedy):
        find_protocol(protocol).split(data)
