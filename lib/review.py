"""The rows of a job's results that are most worth a person's time, as a workbook."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiwake.lib.embedding import embed_texts, embed_unknown, reads_words
from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.errors import UserError
from shiwake.lib.index import Index
from shiwake.lib.model import Model
from shiwake.lib.results import has_text, read_schema, with_status
from shiwake.lib.rows import NO_CLASS, Ints
from shiwake.lib.sampling import Lowest
from shiwake.lib.tables.forms import LABEL_SEP, ROWS_SHEET, Key, Sheet, cell_key, write_form
from shiwake.lib.words import shorten

RANDOM, UNKNOWN, UNUSUAL, TORN = "random sample", "unknown", "unusual", "torn"
MAX_BUDGET = 5000
RANDOM_SHARE = 0.2  # of the budget
STRANGE_SHARE = 0.75  # of the rest
_USUAL_SHARE = 0.7  # of the held-out texts; a row that is stranger than these may be of a new class
_POOL, _TORN_POOL = 20, 10  # candidates for each row that is wanted
_N_NEIGHBOURS = 50

GUIDE = [
    f"On the sheet {ROWS_SHEET}, give each text its class in the yellow column. Choose one from the list, "
    f"type a new name, or choose {NO_CLASS} for a text that belongs to no class.",
    "A blank is not an answer. Where the suggestion is right, choose it all the same.",
    f"Answer every row marked “{RANDOM}”, the easy and the hard alike: they give the error rate.",
    f"“{UNKNOWN}” and “{UNUSUAL}” rows may be of a new class; “{TORN}” rows lie between classes.",
    "Sort, filter and add columns freely. Keep the headers text and label, and save as .xlsx.",
]
_WIDTHS = {"why": 15, "text": 60, "label": 26, "suggested": 26, "or else": 26, "nearest training text": 50}
_WIDTHS |= {"status": 10, "row": 9, "id": 14}

Row = dict[str, Any]  # of read_schema


class Chosen(NamedTuple):
    drawn: list[Row]  # the random sample, in which a text may come more than once
    asked: list[tuple[str, Row]]  # why, and the row; each text once


def choose_rows(
    batches: Iterable[pa.Table], model: Model, budget: int, n_random: int | None = None, seed: int = 0
) -> Chosen:
    """The sample is drawn from all rows with a text, and the picks then keep out of its way."""
    n_random = round(RANDOM_SHARE * budget) if n_random is None else n_random
    if not (1 <= budget <= MAX_BUDGET and 0 <= n_random <= budget):
        raise UserError(f"Give a --budget from 1 to {MAX_BUDGET:,}, and a --random of at most the budget.")
    schema, (drawing, picking) = read_schema(model.multi_label), np.random.default_rng(seed).spawn(2)
    sample = Lowest(schema, n_random, n_bytes=None)
    strange, doubtful = (Lowest(schema, _POOL * min(budget, 1000), distinct=True) for _ in range(2))
    usual = np.quantile(model.held_out, _USUAL_SHARE) if len(model.held_out) else np.inf
    for batch in batches:
        rows = batch.filter(has_text(batch))
        sample.offer(rows, drawing.random(len(rows)))
        rows = rows.filter((pc.field("status") == "unknown") | (pc.field("novelty") > usual))
        strange.offer(rows, picking.random(len(rows)))
        rows = with_status(batch, "known")
        confidence = rows["confidence"].to_numpy()
        doubtful.offer(rows, np.abs(confidence - 0.5) if model.multi_label else confidence)
    if not sample.n_offered:
        raise UserError("These results have no row with a text. Check that they are the right ones.")

    drawn = sample.rows().to_pylist()
    asked = {cell_key(row["text"]): (RANDOM, row) for row in drawn}
    labelled, n_left = set(map(cell_key, model.rows.texts)), budget - len(asked)

    def fresh(pool: Lowest) -> list[Row]:
        by_key = {cell_key(row["text"]): row for row in pool.rows().to_pylist()}
        return [row for key, row in by_key.items() if key not in asked and key not in labelled]

    candidates = fresh(strange)
    n_only_torn = len({row["row"] for row in fresh(doubtful)} - {row["row"] for row in candidates})
    n_strange = max(round(STRANGE_SHARE * n_left), n_left - n_only_torn)
    for row in _new_kinds(candidates, model, n_strange, seed):
        asked[cell_key(row["text"])] = UNKNOWN if row["status"] == "unknown" else UNUSUAL, row
    if candidates := fresh(doubtful)[: _TORN_POOL * (budget - len(asked))]:
        vectors, _ = embed_unknown(model, [row["text"] for row in candidates])
        for i in _varied(vectors, budget - len(asked), seed):
            asked[cell_key(candidates[i]["text"])] = TORN, candidates[i]
    return Chosen(drawn, list(asked.values()))


def _new_kinds(rows: list[Row], model: Model, n: int, seed: int) -> list[Row]:
    """A varied n of those that are much nearer to one another than to the training texts.

    A new class has that mark even where the threshold accepts it, and a stray text has not.
    """
    if not rows or not n:
        return []
    texts = [row["text"] for row in rows]
    vectors, _ = embed_unknown(model, texts)
    as_trained = embed_texts(model, texts) if reads_words(model) else vectors
    lead = model.rule.index.search(as_trained, 5)[0].mean(1) - Index(vectors).search(vectors, 6)[0].mean(1)
    order = np.argsort(-lead, kind="stable")
    is_unknown = np.array([rows[i]["status"] == "unknown" for i in order])
    unknown = order[is_unknown][: max(2 * n, is_unknown.sum() // 2)]
    best = np.r_[unknown, order[~is_unknown][: max(len(unknown) // 2, 3 * n - len(unknown))]]
    return [rows[i] for i in best[_varied(vectors[best], n, seed)]]


def _varied(vectors: Vectors, n: int, seed: int) -> Ints:
    """The positions of the most typical vector of each of n clusters, like ones side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    n = min(n, len(vectors))
    means = faiss.Kmeans(vectors.shape[1], n, niter=10, spherical=True, seed=seed, min_points_per_centroid=1)
    means.train(vectors)
    chosen: list[int] = []
    for centre in np.asarray(means.centroids):
        similarity = vectors @ centre
        similarity[chosen] = -np.inf
        chosen.append(int(similarity.argmax()))
    return np.array(chosen)[leaves_list(linkage(vectors[chosen], "average")) if n > 1 else [0]]


def write_review(path: Path, chosen: Chosen, model: Model) -> None:
    texts = [row["text"] for _, row in chosen.asked]
    rows = [
        (why, row["text"], None, *hints, row["status"], row["row"], row["id"])
        for (why, row), hints in zip(chosen.asked, _hints(model, texts), strict=True)
    ]
    sample = [(cell_key(row["text"]), _decision(row)) for row in chosen.drawn]
    key = Key(classes=model.classes, multi_label=model.multi_label, sample=sample)
    write_form(path, [Sheet(ROWS_SHEET, _WIDTHS, "label", rows)], key, texts, GUIDE)


def _decision(row: Row) -> list[str] | None:
    return None if row["status"] == "unknown" else row["labels"] if "labels" in row else [row["label"]]


def _hints(model: Model, texts: Sequence[str]) -> Iterable[tuple[str, str | None, str]]:
    """For each text the labels that fit best, the runner-up, and the nearest training text."""
    if not texts:
        return
    vectors, rule = embed_texts(model, texts), model.rule
    decided, (_, neighbours) = rule.decide(vectors), rule.index.search(vectors, _N_NEIGHBOURS)
    for scores, chosen, near in zip(
        decided.scores, decided.chosen(model.multi_label), neighbours, strict=True
    ):
        # Of classes with no vote, the one that has the nearest text is next.
        nearness = (rule.targets.sets[rule.targets.set_ids[near]].T / np.arange(1, len(near) + 1)).max(1)
        others = [i for i in np.lexsort((-nearness, -scores)) if not chosen[i] and scores[i] + nearness[i]]
        yield (
            f"{LABEL_SEP} ".join(model.classes[i] for i in np.flatnonzero(chosen)) or "[]",
            model.classes[others[0]] if others else None,
            shorten(model.rows.texts[rule.rows[near[0]]], 200),
        )
