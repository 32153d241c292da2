"""Why a model decided as it did on one text: its nearest training texts, and the words that counted."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shiwake.lib.encoders.tokens import MAX_CHARACTERS_A_TOKEN, Vectors
from shiwake.lib.errors import UserError
from shiwake.lib.index import unit
from shiwake.lib.language import detect_language
from shiwake.lib.model import Model
from shiwake.lib.pages import render
from shiwake.lib.rule import PULL, Rule
from shiwake.lib.settings import Settings
from shiwake.lib.sorter import Sorter
from shiwake.lib.thresholds import Floats
from shiwake.lib.words import split_words

# A long text's words are left out in runs, so that its shortened copies hold about this many characters.
MAX_CHARACTERS, FEWEST_RUNS = 200_000, 8
_MEANINGS = {
    "attention": "share of the encoder's attention",
    "novelty": "fall in novelty when left out",
    "log_odds": "fall in the label's log odds when left out",
    "lead": "fall in the label's lead in cosine similarity when left out",
}


class Neighbour(Settings):
    text: str
    labels: list[str]
    distance: float  # cosine


class Word(Settings):
    text: str
    start: int  # in Explanation.read
    end: int
    weight: float
    label: str | None  # the label that the weight speaks for, or against if it is negative


class Explanation(Settings):
    model: str
    encoder: str
    method: str
    text: str
    read: str  # the text after cleaning
    status: str
    labels: list[str] | None  # None when unknown
    nearest_label: str
    confidence: float
    novelty: float
    p_value: float
    truncated: bool
    model_version: str | None
    threshold: float | None  # None when nothing is rejected
    neighbours: list[Neighbour]
    weighed_by: str  # a key of _MEANINGS
    words: list[Word]  # in the text's order

    @property
    def verdict(self) -> str:
        if self.labels is None:
            return f"unknown (nearest: {self.nearest_label})"
        return f"known: {', '.join(self.labels) or 'no label applies'}"

    @property
    def figures(self) -> str:
        limit = "no threshold" if self.threshold is None else f"unknown above {self.threshold:.3f}"
        return (
            f"Confidence {self.confidence:.1%}, novelty {self.novelty:.3f} ({limit}), "
            f"p-value {self.p_value:.3f}.{' Too long to be read to the end.' * self.truncated}"
        )

    @property
    def meaning(self) -> str:
        return _MEANINGS[self.weighed_by]

    def weightiest(self, n: int = 8) -> list[Word]:
        return sorted((word for word in self.words if word.weight), key=lambda word: -abs(word.weight))[:n]


def explain(model: Model, text: str, false_reject: float | None = None, *, name: str = "") -> Explanation:
    text = text.encode(errors="replace").decode()
    if not (read := model.config.cleaning.apply(text)):
        raise UserError("The text is empty once it is cleaned. Give a text with words in it.")
    read = read[: model.config.embedding.max_tokens * MAX_CHARACTERS_A_TOKEN]
    sorter = Sorter(model, false_reject)
    (result,) = sorter.sort(pa.table({"text": [text]})).drop_columns(["row", "id"]).to_pylist()
    if not model.multi_label:
        label = result.pop("label")
        result["labels"] = None if label is None else [label]

    vector, rule = model.embedder.embed([read]).vectors, model.rule
    (distances,), (nearest,) = rule.index.search(vector, max(5, rule.options.k))
    near = list(zip(distances.tolist(), rule.rows[nearest].tolist(), strict=True))
    # A model too small to be recalibrated holds examples that its rule does not use yet.
    if rule.unknown is not None and 0 < len(rule.unknown) == len(examples := model.rows.unknown_examples()):
        apart = (1 - rule.unknown @ unit(vector)[0]).clip(0)
        near += [(float(apart.min()), int(examples[apart.argmin()]))] * int(
            apart.min() < distances.mean() + PULL
        )
    neighbours = [
        Neighbour(text=model.rows.texts[row], labels=list(model.rows.labels[row]), distance=distance)
        for distance, row in sorted(near, key=lambda pair: pair[0])
    ]
    if attended := getattr(model.embedder, "attention", lambda _: None)(read):
        spans = _locate(read, [word for word, _ in attended])
        kind, words = "attention", [_word(read, span, attended[i][1]) for i, span in spans.items()]
    elif result["labels"] is None:
        kind, words = "novelty", _leave_out(model, read, vector, [])
    else:
        kind = "lead" if rule.head is None else "log_odds"
        words = _leave_out(model, read, vector, result["labels"] or [result["nearest_label"]])
    return Explanation(
        model=name or str(model.folder),
        encoder=model.config.encoder,
        method=model.config.method,
        read=read,
        threshold=sorter.threshold.novelty if np.isfinite(sorter.threshold.novelty) else None,
        neighbours=neighbours,
        weighed_by=kind,
        words=words,
        **result,
    )


def as_page(explanations: Sequence[Explanation]) -> str:
    """One HTML file that loads nothing else, with a column for each explanation."""
    return render("explanation.html", explanations=explanations)


def _leave_out(model: Model, read: str, vector: Vectors, labels: list[str]) -> list[Word]:
    """How far a word's absence lowers the novelty or, given labels, the support that it moves most."""
    spans = list(_locate(read, split_words(read, detect_language(model.rows.texts))).values())
    if not spans:
        return []
    n_runs = min(len(spans), max(FEWEST_RUNS, MAX_CHARACTERS // len(read)))
    runs = [(int(run[0, 0]), int(run[-1, 1])) for run in np.array_split(spans, n_runs)]
    shortened = [" ".join((read[:start] + read[end:]).split()) for start, end in runs]
    vectors = np.vstack([vector, model.embedder.embed(shortened).vectors])
    supports = [_support(model.rule, vectors, model.classes.index(label)) for label in labels]
    values = np.stack(supports or [model.rule.decide(vectors).novelty], axis=1)
    falls = values[0] - values[1:]
    return [
        _word(read, run, fall[i], labels[i] if labels else None)
        for run, fall, i in zip(runs, falls, np.abs(falls).argmax(1), strict=True)
    ]


def _support(rule: Rule, vectors: Vectors, label_id: int) -> Floats:
    """Unlike a vote, this moves with every word. The first vector is the whole text's."""
    if rule.head is not None:
        logits = vectors.astype(np.float64) @ rule.head[:-1] + rule.head[-1]
        rivals = 0 if rule.targets.multi_label else np.logaddexp.reduce(np.delete(logits, label_id, 1), 1)
        return np.asarray(logits[:, label_id] - rivals)
    directions, indexed = unit(vectors), rule.index.vectors
    order = np.argsort(-(indexed @ directions[0]), kind="stable")
    has_label = rule.targets.sets[rule.targets.set_ids[order], label_id]
    own, others = (indexed[order[side][: rule.options.k]] for side in (has_label, ~has_label))
    return np.asarray(directions @ (own.mean(0) - others.sum(0) / max(1, len(others))), dtype=np.float64)


def _locate(text: str, words: Sequence[str]) -> dict[int, tuple[int, int]]:
    """Where each of the lower-case words stands, by its position among them."""
    lowered, spans, end = text.replace("İ", "I").replace("’", "'").lower(), {}, 0  # İ would grow longer
    for i, word in enumerate(words):
        word = word.replace("İ".lower(), "i")
        if (start := lowered.find(word, end)) >= 0:
            spans[i] = start, (end := start + len(word))
    return spans


def _word(read: str, span: tuple[int, int], weight: float, label: str | None = None) -> Word:
    return Word(text=read[slice(*span)], start=span[0], end=span[1], weight=weight, label=label)
