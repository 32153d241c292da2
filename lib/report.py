"""A job's results as one HTML page that loads nothing else and runs no script."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shiwake.lib.clusters import flatten
from shiwake.lib.embedding import embed_unknown
from shiwake.lib.errors import UserError
from shiwake.lib.model import Model
from shiwake.lib.pages import render
from shiwake.lib.results import has_text, read_schema
from shiwake.lib.sampling import Lowest
from shiwake.lib.scorer import Scorer
from shiwake.lib.sorter import Sorter
from shiwake.lib.tally import Tally
from shiwake.lib.thresholds import Floats, Threshold, p_values
from shiwake.lib.topics import Topics, discover

N_SAMPLED, N_MAPPED, N_BINS = 20_000, 1500, 40
MAX_GROUPED = 20_000


class Histogram(NamedTuple):
    """Places and heights run from 0 to 1."""

    dump: list[float]
    held_out: list[float]
    ticks: list[tuple[float, float]]  # the place and the novelty
    threshold: tuple[float, float] | None


class Point(NamedTuple):
    x: float  # from 0 to 1
    y: float
    text: str
    label: str | None  # None when unknown
    topic: int | None


def as_page(batches: Iterable[pa.Table], model: Model, about: Mapping[str, Any], source: str) -> str:
    """about is the job's manifest, which may be empty."""
    # Under a rate the job took any shortcut, which has held-out scores of its own.
    scorer = Scorer(model) if about.get("threshold") else Sorter(model, about.get("false_reject")).scorer
    held_out = scorer.held_out
    sample, rng = Lowest(read_schema(model.multi_label), N_SAMPLED), np.random.default_rng(1)
    tally = Tally(Threshold(np.inf), len(held_out))

    def counted() -> Iterator[pa.Table]:
        for batch in batches:
            scored = has_text(batch)
            p = p_values(held_out, batch["novelty"].to_numpy())
            tally.add(batch.append_column("p_value", pa.array(p, mask=~scored.to_numpy())))
            sample.offer(rows := batch.filter(scored), rng.random(len(rows)))
            yield batch

    topics = discover(counted(), model, MAX_GROUPED)
    if not len(rows := sample.rows()):
        raise UserError(f"{source} has no row with a text. Check that these are the right results.")
    limits = [limit for limit in about.get("unknown_above", {}).values() if limit is not None]
    points = _map(rows[:N_MAPPED], model, topics)
    n_labelled, sizes = len(model.rows.texts), dict.fromkeys(model.classes, 0)
    for label in (label for labels in model.rows.labels for label in labels if label in sizes):
        sizes[label] += 1
    return render(
        "report.html",
        source=source,
        about=about,
        tally=tally,
        drift=about.get("drift", tally.drift),
        chance=1.36 * np.sqrt(1 / max(1, len(held_out)) + 1 / sample.n_offered),
        classes=[(x, tally.classes[x], sizes.get(x, 0) / n_labelled) for x in {**tally.classes, **sizes}],
        histogram=_histogram(rows["novelty"].to_numpy(), held_out, limits[0] if limits else None),
        points=points,
        marks=_marks(points),
        topics=topics,
    )


def _histogram(novelty: Floats, held_out: Floats, threshold: float | None) -> Histogram:
    edges = np.histogram_bin_edges(
        np.hstack([novelty, held_out, [] if threshold is None else [threshold]]), N_BINS
    )
    shares = np.stack(
        [np.histogram(scores, edges)[0] / max(1, len(scores)) for scores in (novelty, held_out)]
    )
    dump, known = (shares / shares.max()).tolist()
    ticks = [(i / N_BINS, float(edges[i])) for i in range(0, N_BINS + 1, N_BINS // 5)]
    line = None if threshold is None else ((threshold - edges[0]) / np.ptp(edges), threshold)
    return Histogram(dump, known, ticks, line)


def _map(rows: pa.Table, model: Model, topics: Topics) -> list[Point]:
    places = flatten(embed_unknown(model, rows["text"].to_pylist())[0])
    topic_of = {row: topic.number for topic in topics.topics for row in topic.rows}
    points = []
    for (x, y), row in zip(places.tolist(), rows.to_pylist(), strict=True):
        label = ", ".join(row["labels"] or ["(no label)"]) if model.multi_label else row["label"]
        points.append(
            Point(x, y, row["text"], label if row["status"] == "known" else None, topic_of.get(row["row"]))
        )
    return points


def _marks(points: list[Point]) -> dict[int, list[float]]:
    """Where each topic's number goes."""
    numbers = {point.topic for point in points if point.topic}
    return {
        n: np.median([(p.x, p.y) for p in points if p.topic == n], axis=0).tolist() for n in sorted(numbers)
    }
