"""Each loss against its formula, written as plain loops."""

import math
import random
import statistics
from pkgutil import resolve_name

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from shiwake.lib import config
from shiwake.lib.altering import augment
from shiwake.lib.methods import METHODS
from shiwake.lib.methods.same_label import in_batch_candidates, same_label_loss
from shiwake.lib.rule import Targets

VECTORS = [[2, 0.1, 0], [1, 1, 0.5], [-0.3, 2, 1], [0.4, 0.9, -1], [-1, -1, 3], [0.2, -2, 0.1], [3, -1, 1]]
LABEL_IDS = [0, 0, 1, 1, 2, 3, 0]
DIRECTIONS = [[3, 0.5, 0], [0, 1, 0.2], [-1, 0, 1], [0.3, -1, -0.5]]
WITH_LOSS = sorted(name for name, method in METHODS.items() if method.loss)


def build(name, labels="abcd", multi_label=False, **options):
    sets = [tuple(label) for label in labels]
    classes = sorted({label for members in sets for label in members})
    torch.manual_seed(0)
    loss = resolve_name(METHODS[name].loss)(3, Targets.of(sets, classes, multi_label), config.Loss(**options))
    loss.start(lambda: torch.tensor(DIRECTIONS[: len(classes)]))
    return loss


def value(loss, vectors=VECTORS, set_ids=LABEL_IDS):
    return loss(torch.tensor(vectors), torch.tensor(set_ids)).item()


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def cosine(a, b):
    return dot(a, b) / math.sqrt(dot(a, a) * dot(b, b))


def softmax(logits):
    return [math.exp(x) / sum(map(math.exp, logits)) for x in logits]


def cosine_softmax(scale, of_own=lambda c: c):
    total = 0
    for vector, own in zip(VECTORS, LABEL_IDS, strict=True):
        cosines = [cosine(vector, direction) for direction in DIRECTIONS]
        cosines[own] = of_own(cosines[own])
        total -= math.log(softmax([scale * c for c in cosines])[own])
    return total / len(VECTORS)


def head_logits(loss):
    return [[dot([*vector, 1], column) for column in loss.head().T.tolist()] for vector in VECTORS]


def test_adacos_sets_its_scale_from_each_batch():
    loss, scale = build("adacos", min_scale=0.01), math.sqrt(2) * math.log(3)
    rows = list(zip(VECTORS, LABEL_IDS, strict=True))

    for _ in range(3):
        others = [cosine(v, d) for v, own in rows for j, d in enumerate(DIRECTIONS) if j != own]
        b = sum(math.exp(scale * c) for c in others) / len(rows)
        median = statistics.median(math.acos(cosine(v, DIRECTIONS[own])) for v, own in rows)
        scale = math.log(b) / math.cos(min(math.pi / 4, median))

        assert value(loss) == pytest.approx(cosine_softmax(scale), rel=1e-4)
        assert loss.state_dict()["scale"] == pytest.approx(scale, rel=1e-4)


def test_adacos_keeps_its_scale_in_evaluation():
    loss = build("adacos", min_scale=0.01).eval()

    assert value(loss) == pytest.approx(cosine_softmax(math.sqrt(2) * math.log(3)), rel=1e-4)


def test_adacos_has_a_floor_where_two_classes_would_make_its_scale_zero():
    loss = build("adacos", "ab", min_scale=7)
    before = loss.metrics()

    value(loss, VECTORS[:4], LABEL_IDS[:4])

    assert before == loss.metrics() == {"scale": 7}


def test_cosface_takes_the_margin_off_the_cosine():
    expected = cosine_softmax(5, lambda c: c - 0.3)

    assert value(build("cosface", scale=5, margin=0.3)) == pytest.approx(expected, rel=1e-4)


def test_arcface_adds_the_margin_to_the_angle():
    expected = cosine_softmax(5, lambda c: math.cos(math.acos(c) + 0.3))

    assert value(build("arcface", scale=5, margin=0.3)) == pytest.approx(expected, rel=1e-4)


def test_supcon_averages_over_partners_and_over_the_rows_that_have_one():
    rows = []
    for i, vector in enumerate(VECTORS):
        others = [j for j in range(len(VECTORS)) if j != i]
        chances = softmax([cosine(vector, VECTORS[j]) / 0.2 for j in others])
        if partners := [p for p, j in zip(chances, others, strict=True) if LABEL_IDS[j] == LABEL_IDS[i]]:
            rows.append(-statistics.mean(map(math.log, partners)))

    assert value(build("supcon", temperature=0.2)) == pytest.approx(statistics.mean(rows), rel=1e-4)


def test_softmax_is_the_negative_log_likelihood_of_the_head_that_is_saved():
    loss = build("softmax")

    rows = [-math.log(softmax(logits)[own]) for logits, own in zip(head_logits(loss), LABEL_IDS, strict=True)]

    assert value(loss) == pytest.approx(statistics.mean(rows), rel=1e-4)


def test_the_multi_label_loss_is_binary_cross_entropy_summed_over_labels():
    sets = ["ab", "", "c", "a"]
    loss, total = build("softmax", sets, multi_label=True), 0

    for logits, set_id in zip(head_logits(loss), LABEL_IDS, strict=True):
        for label, logit in zip("abc", logits, strict=True):
            p = 1 / (1 + math.exp(-logit))
            total -= math.log(p if label in sets[set_id] else 1 - p)

    assert value(loss) == pytest.approx(total / len(VECTORS), rel=1e-4)


@pytest.mark.parametrize("multi_label", [False, True])
def test_the_head_of_a_small_file_is_a_logistic_regression_that_weighs_up_rare_labels(multi_label):
    labels = np.repeat(["a", "b", "c"], [150, 20, 10])
    vectors = np.random.default_rng(0).normal(5, 3, (180, 3)) + 4 * (labels[:, None] == ["a", "b", "c"])
    loss = build("softmax", labels, multi_label)

    loss.finish(lambda: torch.tensor(vectors).float())

    logits = torch.tensor(vectors @ loss.head()[:-1] + loss.head()[-1])
    scaled = vectors / np.linalg.norm(vectors.std(0))
    weights = {True: 10, False: 1} if multi_label else {"a": 1, "b": 5, "c": 10}
    other = LogisticRegression(alpha=0.1, class_weight=weights, tol=1e-8, max_iter=1000)
    expected = other.fit(scaled, labels == "c" if multi_label else labels).predict_proba(scaled)[:, -1]
    np.testing.assert_allclose(
        (logits.sigmoid() if multi_label else logits.softmax(1))[:, -1], expected, atol=0.01
    )


@pytest.mark.parametrize("name", WITH_LOSS)
@pytest.mark.parametrize(
    ("vectors", "set_ids"),
    [
        ([[1.0, 2, 3]], [1]),
        ([[1.0, 2, 3]] * 3, [1, 1, 1]),
        (DIRECTIONS, [0, 1, 2, 3]),
        ([[0.0, 0, 0], [900, -900, 0]], [0, 0]),
    ],
    ids=["one row", "duplicates", "on the class directions", "zero and huge"],
)
def test_a_degenerate_batch_has_a_finite_loss_and_gradient(name, vectors, set_ids):
    vectors = torch.tensor(vectors, requires_grad=True)

    loss = build(name)(vectors, torch.tensor(set_ids))
    loss.backward()

    assert loss.isfinite() and vectors.grad.isfinite().all()


def test_the_same_label_term_is_equation_9_over_the_texts_that_have_candidates():
    products = [[2.0, 0.5, -1, 1], [0.0, 3, 1, 9], [1.0, 2, 3, 4], [4.0, 3, 2, 1]]
    present = torch.tensor([[1, 1, 1, 1], [1, 1, 1, 0], [0, 1, 1, 1], [1, 0, 0, 0]]).bool()

    rows = [softmax(products[0]), softmax(products[1][:3])]
    expected = statistics.mean(-math.log(p[0]) - sum(math.log(1 - q) for q in p[1:]) for p in rows)

    assert same_label_loss(torch.tensor(products), present).item() == pytest.approx(expected, rel=1e-5)


def test_the_same_label_term_survives_a_wrong_candidate_that_is_certain():
    products = torch.tensor([[0.0, 500, -3, 1]], requires_grad=True)

    loss = same_label_loss(products, torch.ones(1, 4, dtype=torch.bool))
    loss.backward()

    assert loss.item() == pytest.approx(500 + 500 - math.log(1 + math.exp(-3) + math.e))
    assert products.grad[0, 0] < 0 < products.grad[0, 1]


@pytest.mark.parametrize("set_ids", [[0], [0, 0, 0], [0, 1, 2]])
def test_a_batch_with_no_right_or_no_wrong_candidate_adds_nothing(set_ids):
    vectors = torch.tensor(VECTORS[: len(set_ids)], requires_grad=True)

    loss = same_label_loss(*in_batch_candidates(vectors, torch.tensor(set_ids), 4, hard=False))
    loss.backward()

    assert loss == 0 and not vectors.grad.any()


@pytest.mark.parametrize("hard", [False, True])
def test_exactly_one_candidate_of_a_batch_has_the_label(hard):
    vectors = np.random.default_rng(0).normal(size=(7, 3))

    products, present = in_batch_candidates(torch.tensor(vectors), torch.tensor(LABEL_IDS), 4, hard=hard)

    for i, own in enumerate(LABEL_IDS):
        right, *wrong = (int(np.abs(vectors @ vectors[i] - p).argmin()) for p in products[i].tolist())
        ranked = sorted((j for j in range(7) if j != i), key=lambda j: -dot(vectors[i], vectors[j]))
        same, different = ([j for j in ranked if (LABEL_IDS[j] == own) == wish] for wish in (True, False))
        assert present[i].tolist() == [bool(same), True, True, True]
        assert len(set(wrong) & set(different[: 3 if hard else None])) == 3
        assert not same or right in same[-1 if hard else 0 :]


@pytest.mark.parametrize(
    ("text", "respelt"),
    [
        ("my parcel is late, and nobody answers the phone", ""),
        ("ログインできません。至急、対応してください", "ろぐいん"),
    ],
)
def test_augmentation_varies_a_text_and_keeps_most_of_it(text, respelt):
    rng = random.Random(0)

    copies = [augment(text, rng) for _ in range(100)]

    assert len(set(copies)) > 20
    assert 0.8 < statistics.mean(map(len, copies)) / len(text) <= 1
    assert set("".join(copies)) - {" "} == set(text + respelt) - {" "}


def test_augmentation_never_empties_a_text():
    rng = random.Random(0)

    assert {augment("返金", rng) for _ in range(100)} == {"返金"}
