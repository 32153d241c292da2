"""Candidates, pairs, and data of awkward shapes."""

import random
import tracemalloc
from collections import Counter

import numpy as np
import pytest
import torch

from shiwake.lib import config
from shiwake.lib.batches import draw_batches
from shiwake.lib.encoders.transformer import Transformer
from shiwake.lib.evaluation import evaluate
from shiwake.lib.methods import METHODS, find_method
from shiwake.lib.methods.supervised import Supervised
from shiwake.lib.rows import Labelled
from shiwake.lib.rule import Targets
from tests import tiny


@pytest.fixture(scope="module")
def encoder(tiny_encoder):
    return Transformer.build(config.Config(), [], lambda _: tiny_encoder).eval()


def objective_for(encoder, texts, labels, method, multi_label=False, **options):
    torch.manual_seed(0)
    sets = [tuple(label) for label in labels]
    targets = Targets.of(sets, sorted({label for members in sets for label in members}), multi_label)
    return Supervised(encoder, texts, targets, find_method(method), config.Loss(**options))


def test_the_papers_candidates_are_one_other_text_of_the_same_label_set_and_three_of_others(encoder):
    labels = ["ab", "", "a", "ab", "", "b", "a", "", "ab"]
    objective = objective_for(encoder, ["refund"] * 9, labels, "same-label", multi_label=True)
    batch = np.repeat(np.arange(9), 50)

    rows, present = objective.draw_candidates(batch)

    for i, own in enumerate(labels):
        same = {j for j, label in enumerate(labels) if label == own}
        assert set(rows[batch == i, 1:].flat) == set(range(9)) - same
        assert set(rows[(batch == i) & present[:, 0], 0]) == same - {i}
    assert present[:, 1:].all()


@pytest.mark.parametrize("candidates", ["batch", "paper", "hard"])
def test_the_same_label_term_is_added_unweighted(encoder, candidates):
    texts, batch = ["refund money back", "my bill", "parcel"], np.arange(3)
    plain, joint = (
        objective_for(encoder, texts, "aab", method, candidates=candidates, n_candidates=2)
        for method in ("softmax", "same-label")
    )

    added = joint(encoder, batch) - plain(encoder, batch)

    a, b, c = encoder.embed(texts).vectors.astype(float)
    # With two candidates both terms of equation 9 are -log p, and the third text has no partner.
    divisor = 1 if candidates == "paper" else len(a) ** 0.5
    expected = np.mean([2 * np.logaddexp(0, (x @ c - a @ b) / divisor) for x in (a, b)])
    assert added.item() == pytest.approx(expected, rel=1e-2, abs=1e-5)


@pytest.mark.parametrize(
    ("method", "candidates", "passes"),
    [
        ("supcon", "batch", 1),
        ("same-label", "batch", 1),
        ("same-label", "hard", 1),
        ("same-label", "paper", 5),
    ],
)
def test_pairs_among_50_000_rows_are_never_all_built(encoder, method, candidates, passes):
    n, n_encoded = 50_000, 0
    labels = random.Random(0).choices("abcdefghij", k=n)

    def encode(batch):
        nonlocal n_encoded
        n_encoded += len(batch)
        return encoder(batch)

    tracemalloc.start()
    objective = objective_for(encoder, ["bill"] * n, labels, method, candidates=candidates)
    batches = draw_batches(
        np.full(n, 3), np.random.default_rng(0), size=64, max_tokens=4096, paired_by=objective.paired_by
    )
    objective(encode, batches[0])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 2000 * n  # one bit for each pair would be 3,125 bytes a row
    assert sorted(np.concatenate(batches)) == list(range(n))
    assert n_encoded == passes * len(batches[0])
    if passes == 1:
        n_alone = sum(list(Counter(labels[i] for i in batch).values()).count(1) for batch in batches)
        assert n_alone <= 10  # the odd row of a class


@pytest.mark.parametrize("method", ["auto", "softmax"])
def test_small_classes_beside_a_large_one_are_predicted_and_measured(method, tmp_path, tiny_encoder):
    sizes = {"refund": 1900, "delivery": 80, "login": 20}
    texts = [text for topic, n in sizes.items() for text in tiny.texts_about(topic, n)]
    data = Labelled(texts, [topic for topic, n in sizes.items() for _ in range(n)])

    model = tiny.train(tmp_path, tiny_encoder, data, method=method, int8=False)

    shown, fresh = model.manifest.summary.classes, evaluate(model, tiny.labelled(20, seed=1), false_reject=0)
    assert [c.label for c in shown if c.n_rows >= 3 and c.f1 is not None] == sorted(sizes)
    assert min([c.recall for c in fresh.classes]) >= 0.6


def several(n_each, seed):
    """The topic device stands for texts to which no label applies."""
    texts, labels = [], []
    for topics in ["refund"], ["delivery"], ["login"], ["delivery", "refund"], ["device"]:
        parts = [tiny.texts_about(topic, n_each, f"{seed} {len(topics)}") for topic in topics]
        texts += map(" ".join, zip(*parts, strict=True))
        labels += [[topic for topic in topics if topic != "device"]] * n_each
    return Labelled(texts, labels)


@pytest.mark.parametrize("method", ["auto", *(name for name, m in METHODS.items() if m.multi_label)])
def test_no_label_applies_differs_from_not_labelled_and_from_unknown(method, tmp_path, tiny_encoder):
    texts, labels = several(60, seed=0)
    data = Labelled([*texts, *tiny.texts_about("weather", 30)], [*labels, *[None] * 30])

    model = tiny.train(tmp_path, tiny_encoder, data, method=method, int8=False)

    none, off_topic = (model.predict(tiny.texts_about(topic, 20, 1)) for topic in ("device", "weather"))
    figures = evaluate(model, several(20, seed=1))
    assert model.manifest.summary.n_skipped == 30
    assert "label" not in none
    assert sum(row.status == "known" and row.labels == [] for row in none.itertuples()) >= 15
    assert sum(row.status == "unknown" and row.labels is None for row in off_topic.itertuples()) >= 15
    assert figures.n_unknown == 0
    assert figures.exact_match >= 0.8 and min(figures.known_micro_f1, figures.known_macro_f1) >= 0.85


def test_each_epoch_mistypes_another_share_of_the_texts_and_every_worker_the_same(encoder):
    texts, labels = tiny.labelled(200)
    targets = Targets.of([(label,) for label in labels], sorted(tiny.KNOWN), False)
    objective, epochs = Supervised(encoder, texts, targets, find_method("adacos"), config.Loss(), 0.25), []
    for seed in 0, 1, 0:
        objective.start_epoch(np.random.default_rng(seed))
        epochs.append(objective.tokens)
        assert 0.15 < np.mean([a != b for a, b in zip(objective.tokens, objective.tidy, strict=True)]) < 0.3
    assert epochs[0] == epochs[2] != epochs[1]
