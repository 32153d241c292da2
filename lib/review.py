"""The rows of a job's results that are most worth a person's time, as a workbook."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np
import pyarrow as pa

from shiwake.lib.embedding import embed_texts, embed_unknown
from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.errors import UserError
from shiwake.lib.model import Model
from shiwake.lib.results import has_text, read_schema, with_status
from shiwake.lib.rows import NO_CLASS, Ints
from shiwake.lib.sampling import Lowest
from shiwake.lib.tables.forms import LABEL_SEP, ROWS_SHEET, Key, Sheet, cell_key, write_form
from shiwake.lib.words import shorten

RANDOM, UNKNOWN, TORN = "random sample", "unknown", "torn"
MAX_BUDGET = 5000
RANDOM_SHARE = 0.2  # of the budget
UNKNOWN_SHARE = 0.75  # of the rest
_UNKNOWN_POOL, _TORN_POOL = 20, 3  # candidates for each row that is wanted
_N_NEIGHBOURS = 50

GUIDE = [
    f"On the sheet {ROWS_SHEET}, give each text its class in the yellow column. Choose one from the list, "
    f"type a new name, or choose {NO_CLASS} for a text that belongs to no class.",
    "A blank is not an answer. Where the suggestion is right, choose it all the same.",
    f"Answer every row marked “{RANDOM}”, the easy and the hard alike: they give the error rate.",
    f"“{UNKNOWN}” rows look unlike every class, and “{TORN}” rows lie between classes.",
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
    unknown = Lowest(schema, _UNKNOWN_POOL * min(budget, 1000), distinct=True)
    torn = Lowest(schema, _UNKNOWN_POOL * min(budget, 1000), distinct=True)
    for batch in batches:
        rows = batch.filter(has_text(batch))
        sample.offer(rows, drawing.random(len(rows)))
        rows = with_status(batch, "unknown")
        unknown.offer(rows, picking.random(len(rows)))
        rows = with_status(batch, "known")
        confidence = rows["confidence"].to_numpy()
        torn.offer(rows, np.abs(confidence - 0.5) if model.multi_label else confidence)
    if not sample.n_offered:
        raise UserError("These results have no row with a text. Check that they are the right ones.")

    drawn = sample.rows().to_pylist()
    asked = [(RANDOM, row) for row in {cell_key(row["text"]): row for row in drawn}.values()]
    taken = {*map(cell_key, model.rows.texts), *(cell_key(row["text"]) for row in drawn)}
    strange, doubtful = (_fresh(pool.rows(), taken) for pool in (unknown, torn))
    n_left = budget - len(asked)
    n_unknown = min(len(strange), max(round(UNKNOWN_SHARE * n_left), n_left - len(doubtful)))
    n_torn = min(len(doubtful), n_left - n_unknown)
    for why, pool, n in (UNKNOWN, strange, n_unknown), (TORN, doubtful[: _TORN_POOL * n_torn], n_torn):
        if n:
            vectors, _ = embed_unknown(model, [row["text"] for row in pool])
            asked += [(why, pool[i]) for i in varied(vectors, n, seed)]
    return Chosen(drawn, asked)


def varied(vectors: Vectors, n: int, seed: int) -> Ints:
    """The positions of n vectors, each the most typical of one of n clusters. Like ones are side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    means = faiss.Kmeans(vectors.shape[1], n, niter=10, spherical=True, seed=seed, min_points_per_centroid=1)
    means.train(vectors)
    chosen: list[int] = []
    for centre in means.centroids:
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


def _fresh(pool: pa.Table, taken: set[str]) -> list[Row]:
    """The rows whose texts are not taken, which they then are."""
    rows = []
    for row in pool.to_pylist():
        if (key := cell_key(row["text"])) not in taken:
            taken.add(key)
            rows.append(row)
    return rows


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
