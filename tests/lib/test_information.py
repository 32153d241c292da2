import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from shiwake.lib.information import measure_information

words = st.lists(st.sampled_from(["ant", "bee", "cow", "dog"]), max_size=5)
one_label = st.tuples(st.sampled_from("xyz"))
any_labels = st.sets(st.sampled_from("xyz")).map(lambda members: tuple(sorted(members)))


@pytest.mark.parametrize("label_sets", [one_label, any_labels], ids=["single-label", "multi-label"])
@given(data=st.data())
def test_every_figure_is_scikit_learns_mutual_information(label_sets, data):
    rows = data.draw(st.lists(st.tuples(words, label_sets), min_size=1, max_size=20))
    texts, labels = zip(*rows, strict=True)
    frequency = Counter(word for text in texts for word in text)

    found = measure_information([" ".join(text) for text in texts], labels, "en")

    def information(word, classes):
        return mutual_info_score([word in text for text in texts], classes)

    each = [information(word, list(map(str, labels))) for word in frequency]
    expected = np.average(each, weights=list(frequency.values())) if each else 0
    assert found.expected == pytest.approx(expected, abs=1e-9)
    assert list(found.words) == sorted({label for members in labels for label in members})
    for label, tied in found.words.items():
        assert [w.information for w in tied] == sorted((w.information for w in tied), reverse=True)
        for word, nats, n_with_label, n_texts in tied:
            assert nats == pytest.approx(information(word, [label in members for members in labels]))
            assert n_with_label == sum(word in text and label in members for text, members in rows)
            assert n_texts == sum(word in text for text in texts)


@pytest.mark.parametrize(
    ("language", "texts", "tied"),
    [
        ("en", ["A refund now", "a REFUND, then", "a parcel now", "a parcel then"], ["refund", "parcel"]),
        ("ja", ["返金をお願い", "返金はまだ", "配送をお願い", "配送はまだ"], ["返金", "配送"]),
        ("zh", ["我要退款", "退款很慢", "我要快递", "快递很慢"], ["退款", "快递"]),
    ],
)
def test_a_label_is_tied_to_its_own_words_and_not_to_those_it_lacks_or_shares(language, texts, tied):
    found = measure_information(texts, [("a",), ("a",), ("b",), ("b",)], language)

    assert [[w.word for w in found.words[label]] for label in "ab"] == [[word] for word in tied]


def test_no_texts_carry_no_information():
    assert measure_information([], [], "en") == (0, {})


def test_it_does_not_import_torch():
    code = "import sys, shiwake.lib.information; sys.exit('torch' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
