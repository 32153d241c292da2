"""Paper A's analysis: how much a single word tells about a text's label."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from shiwake.lib.groups import number_distinct
from shiwake.lib.language import Language
from shiwake.lib.rows import Ints, LabelSet
from shiwake.lib.thresholds import Floats
from shiwake.lib.words import split_words


class TiedWord(NamedTuple):
    word: str
    information: float  # nats, between "has the word" and "has the label"
    n_with_label: int  # texts that have the word and the label
    n_texts: int  # texts that have the word


class Information(NamedTuple):
    expected: float  # nats; higher means that single words give the label away more
    words: dict[str, list[TiedWord]]  # for every label, in sorted order; most tied first, and maybe none


def measure_information(
    texts: Sequence[str], labels: Sequence[LabelSet], language: Language, n_words: int = 5
) -> Information:
    """texts are cleaned, and labels holds a tuple for each: the last two results of Labelled.usable.

    `expected` is the mutual information between a word's presence and the label (for multi-label data, the
    whole label set), averaged over the words with their frequencies as weights. A small sample inflates it.
    A word is tied to a label if it is in two or more of its texts, and more common there than elsewhere.
    Time and memory are linear in the number of words.
    """
    return tie_words((split_words(text, language) for text in texts), labels, n_words)


def tie_words(texts: Iterable[Sequence[str]], labels: Sequence[LabelSet], n_words: int) -> Information:
    """As measure_information, for texts that are already split into words."""
    classes = sorted({label for members in labels for label in members})
    vocabulary: dict[str, int] = {}
    word_ids, counts, ends = array("q"), array("q"), [0]
    for text in texts:
        words = Counter(text)
        word_ids.extend(vocabulary.setdefault(word, len(vocabulary)) for word in words)
        counts.extend(words.values())
        ends.append(len(word_ids))
    if not vocabulary:
        return Information(0.0, {label: [] for label in classes})
    n, spellings = len(labels), list(vocabulary)
    has_word = csr_array((np.ones(len(word_ids)), word_ids, ends))
    n_with_word = np.bincount(word_ids)

    # I = H(word) - H(word | set), to which a set that lacks the word adds nothing.
    set_ids = number_distinct(labels)
    joint = (csr_array((np.ones(n), (set_ids, np.arange(n)))) @ has_word).tocoo()
    set_sizes = np.bincount(set_ids)[joint.row]
    within_sets = np.bincount(joint.col, _spread(joint.data, set_sizes))
    expected = np.average((_spread(n_with_word, n) - within_sets) / n, weights=np.bincount(word_ids, counts))

    column = {label: i for i, label in enumerate(classes)}
    marks = [(column[label], i) for i, members in enumerate(labels) for label in members]
    places = np.array(marks, dtype=np.int64).reshape(-1, 2).T
    by_label = (csr_array((np.ones(len(marks)), places), (len(classes), n)) @ has_word).sorted_indices()
    tied = {}
    for i, (label, size) in enumerate(zip(classes, np.bincount(places[0]).tolist(), strict=True)):
        row = slice(*by_label.indptr[i : i + 2])
        ids, both = by_label.indices[row], by_label.data[row]
        total = n_with_word[ids]
        information = (_spread(total, n) - _spread(both, size) - _spread(total - both, n - size)) / n
        favoured = np.flatnonzero((both >= 2) & (both * n > total * size))
        best = favoured[np.argsort(-information[favoured], kind="stable")[:n_words]]
        tied[label] = [
            TiedWord(spellings[ids[j]], float(information[j]), int(both[j]), int(total[j])) for j in best
        ]
    return Information(max(0.0, float(expected)), tied)


def _spread(having: Ints | Floats, among: Ints | int) -> Floats:
    """among times the entropy of a word that `having` of that many texts have."""
    return np.asarray(xlogy(among, among) - xlogy(having, having) - xlogy(among - having, among - having))
