"""Candidate classes among a job's unknown rows, and the workbook in which they are named."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from shiwake.lib.clusters import NOISE, find_clusters
from shiwake.lib.embedding import dim_of_unknown, embed_texts, embed_unknown
from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.groups import number_distinct
from shiwake.lib.index import unit
from shiwake.lib.information import tie_words
from shiwake.lib.language import detect_language
from shiwake.lib.model import Model
from shiwake.lib.progress import Notice, tell
from shiwake.lib.results import read_schema, with_status
from shiwake.lib.rows import NO_CLASS, Ints
from shiwake.lib.sampling import Lowest
from shiwake.lib.tables.forms import ROWS_SHEET, TOPICS_SHEET, Key, Sheet, cell_key, write_form
from shiwake.lib.words import keywords_of, shorten

MAX_ROWS = 200_000
MAX_CELLS = 200_000 * 768  # of the vectors, which bounds the rows for a wide encoder
MAX_TEXTS_A_TOPIC = 500  # in the workbook
N_KEYWORDS, N_TYPICAL = 5, 3
_N_VOTING, _N_WORDED, _N_BACKGROUND, _N_CHARACTERS_WORDED = 20, 200, 2000, 2000

GUIDE = [
    f"On the sheet {TOPICS_SHEET}, name a topic in the yellow column, and its texts on the sheet "
    f"{ROWS_SHEET} get that label. Type a new name, choose a class from the list, or {NO_CLASS}.",
    "A topic with no name labels nothing. Several topics may have the same name.",
    f"Look through a topic's texts on the sheet {ROWS_SHEET}: the least typical come last. A label beside a "
    "text overrides its topic's name, and a text whose row you delete is left out.",
    "Sort, filter and add columns freely. Keep the headers and the topics' numbers, and save as .xlsx.",
]


@dataclass(frozen=True)
class Topic:
    number: int  # from 1, the largest first
    keywords: list[str]
    nearest_label: str
    rows: list[int]  # the results' row values, ascending
    texts: list[str]  # each once, the most typical first

    @property
    def typical(self) -> list[str]:
        return self.texts[:N_TYPICAL]


@dataclass(frozen=True)
class Topics:
    topics: list[Topic]
    n_unknown: int
    n_grouped: int  # of those, the rows that were looked at: all, or a uniform sample

    @property
    def n_noise(self) -> int:
        return self.n_grouped - sum(len(topic.rows) for topic in self.topics)


def discover(batches: Iterable[pa.Table], model: Model, max_rows: int = MAX_ROWS) -> Topics:
    most = min(max_rows, MAX_CELLS // dim_of_unknown(model))
    sample, rng = Lowest(read_schema(model.multi_label), most), np.random.default_rng(0)
    for batch in batches:
        unknown = with_status(batch, "unknown")
        sample.offer(unknown, rng.random(len(unknown)))
    rows = sample.rows()
    if len(rows) < sample.n_offered:
        tell(Notice(f"Grouping a random {len(rows):,} of the {sample.n_offered:,} unknown rows."))
    return Topics(_topics(rows, model) if len(rows) else [], sample.n_offered, len(rows))


def _topics(rows: pa.Table, model: Model) -> list[Topic]:
    """rows are in random order."""
    text_ids = number_distinct(list(map(cell_key, rows["text"].to_pylist())))
    texts = rows["text"].take(np.unique(text_ids, return_index=True)[1]).to_pylist()
    vectors, widest = embed_unknown(model, texts)
    clusters = find_clusters(vectors, np.bincount(text_ids), widest)
    of_row, numbers = clusters[text_ids], rows["row"].to_numpy()
    found = np.argsort(-np.bincount(of_row[of_row != NOISE]), kind="stable")
    members = [np.flatnonzero(clusters == cluster) for cluster in found]
    worded = [[texts[i] for i in places[:_N_WORDED]] for places in members]
    keywords = _keywords(worded, [texts[i] for i in np.flatnonzero(clusters == NOISE)[:_N_BACKGROUND]], model)
    return [
        Topic(
            number=i + 1,
            keywords=keywords[i],
            nearest_label=_nearest_label(model, worded[i][:_N_VOTING]),
            rows=np.sort(numbers[of_row == cluster]).tolist(),
            texts=[texts[j] for j in _by_typicality(vectors, places)],
        )
        for i, (cluster, places) in enumerate(zip(found, members, strict=True))
    ]


def _nearest_label(model: Model, texts: Sequence[str]) -> str:
    return model.classes[int(model.rule.decide(embed_texts(model, texts)).scores.sum(0).argmax())]


def _by_typicality(vectors: Vectors, places: Ints) -> Ints:
    own = vectors[places]
    return np.asarray(places[np.argsort(-(own @ unit(own.mean(0, keepdims=True))[0]), kind="stable")])


def _keywords(topics: Sequence[Sequence[str]], noise: Sequence[str], model: Model) -> list[list[str]]:
    """The words that tell each topic from the others, from the noise and from the training texts."""
    trained = model.rows.texts[:: max(1, len(model.rows.texts) // _N_BACKGROUND)]
    worded = []
    for texts in *topics, noise, trained:
        cleaned = [model.config.cleaning.apply(text[:_N_CHARACTERS_WORDED]) for text in texts]
        language = detect_language(cleaned)  # of each topic, as a dump may mix Japanese and Chinese
        worded.append([keywords_of(text, language) for text in cleaned])
    labels = [(str(i),) if i < len(topics) else () for i, texts in enumerate(worded) for _ in texts]
    tied = tie_words((words for texts in worded for words in texts), labels, N_KEYWORDS).words
    return [  # a word is tied only if two texts have it
        [found.word for found in tied[str(i)]] or list(dict.fromkeys(chain(*worded[i])))[:N_KEYWORDS]
        for i in range(len(topics))
    ]


def write_topics(path: Path, topics: Sequence[Topic], model: Model) -> None:
    widths = {"topic": 8, "rows": 9, "keywords": 30, "name": 26, "typical texts": 70, "nearest class": 26}
    summaries = [
        (
            t.number,
            len(t.rows),
            ", ".join(t.keywords),
            None,
            "\n".join(map(shorten, t.typical)),
            t.nearest_label,
        )
        for t in topics
    ]
    rows = [(t.number, text, None) for t in topics for text in t.texts[:MAX_TEXTS_A_TOPIC]]
    sheets = [
        Sheet(TOPICS_SHEET, widths, "name", summaries),
        Sheet(ROWS_SHEET, {"topic": 8, "text": 90, "label": 26}, "label", rows),
    ]
    key = Key(classes=model.classes, multi_label=model.multi_label, has_topics=True)
    write_form(path, sheets, key, [text for _, text, _ in rows], GUIDE)
