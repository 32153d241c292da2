import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from shiwake.lib.metrics import Judged, measure

CLASSES = ["a", "b", "unknown"]  # the last is a class like any other
REJECTED, THRESHOLD = "(rejected)", 0.5
novelty = st.integers(0, 4).map(lambda n: n / 4)
label_set = st.sets(st.sampled_from(CLASSES)).map(sorted)


def measured(labels, given, novelties, multi_label=False):
    column = {"labels": pa.array(given, pa.list_(pa.string()))} if multi_label else {"nearest_label": given}
    judged = Judged.of(
        CLASSES, labels, pa.table(column | {"novelty": novelties, "confidence": [1.0] * len(labels)})
    )
    return measure(CLASSES, judged, THRESHOLD, multi_label=multi_label)


@given(
    st.lists(st.tuples(st.sampled_from([*CLASSES, "x", "y"]), st.sampled_from(CLASSES), novelty), min_size=1)
)
def test_single_label_figures_are_scikit_learns(rows):
    labels, nearest, novelties = map(np.array, zip(*rows, strict=True))
    known = np.isin(labels, CLASSES)
    truth, answers = np.where(known, labels, REJECTED), np.where(novelties > THRESHOLD, REJECTED, nearest)

    found = measured([(label,) for label in labels], nearest, novelties)

    assert (found.n_known, found.n_unknown, found.exact_match) == (known.sum(), (~known).sum(), None)
    assert found.accuracy == pytest.approx(metrics.accuracy_score(truth, answers))
    assert found.macro_f1 == pytest.approx(metrics.f1_score(truth, answers, average="macro"))
    assert found.micro_f1 == pytest.approx(metrics.f1_score(truth, answers, average="micro"))
    assert found.oracle_accuracy == pytest.approx(
        max(np.mean(np.where(novelties > t, REJECTED, nearest) == truth) for t in [-1, *novelties])
    )
    if known.any():
        pair = labels[known], nearest[known]
        assert found.known_accuracy == pytest.approx(metrics.accuracy_score(*pair))
        assert found.known_macro_f1 == pytest.approx(metrics.f1_score(*pair, average="macro"))
        assert found.false_reject_rate == pytest.approx(np.mean(answers[known] == REJECTED))
    if known.any() and not known.all():
        assert found.auroc == pytest.approx(metrics.roc_auc_score(~known, novelties))
        assert found.unknown_recall == pytest.approx(metrics.recall_score(~known, answers == REJECTED))
    each = metrics.precision_recall_fscore_support(
        truth, answers, labels=CLASSES, average=None, zero_division=np.nan
    )
    for figures, precision, recall, f1, n in zip(found.classes, *each, strict=True):
        expected = (None if np.isnan(precision) else precision, recall, f1) if n else (None,) * 3
        assert (figures.precision, figures.recall, figures.f1, figures.n_rows) == pytest.approx(
            (*expected, n)
        )


@given(st.lists(st.tuples(label_set, label_set, novelty)))
def test_multi_label_figures_are_scikit_learns(rows):
    labels, chosen, novelties = zip(*rows, (CLASSES, ["a"], 0.0), (["x"], [], 1.0), strict=True)
    matrix = MultiLabelBinarizer(classes=[*CLASSES, REJECTED]).fit_transform
    truth = matrix([*labels[:-1], [REJECTED]])
    answers = matrix([[REJECTED] if n > THRESHOLD else c for c, n in zip(chosen, novelties, strict=True)])
    known = truth[:-1, :-1], matrix(chosen)[:-1, :-1]

    found = measured(labels, chosen, novelties, multi_label=True)

    assert found.n_unknown == 1
    assert found.exact_match == pytest.approx(metrics.accuracy_score(*known))
    assert found.accuracy == pytest.approx(metrics.accuracy_score(truth, answers))
    for average in "micro", "macro":
        assert getattr(found, f"known_{average}_f1") == pytest.approx(
            metrics.f1_score(*known, average=average)
        )
        assert getattr(found, f"{average}_f1") == pytest.approx(
            metrics.f1_score(truth, answers, average=average)
        )


def test_what_needs_both_known_and_unknown_rows_is_undefined_without_them():
    known, unknown = (measured([(label,)], ["a"], [0.0]) for label in "ax")

    assert (known.auroc, known.unknown_recall, known.accuracy) == (None, None, 1)
    assert (unknown.auroc, unknown.known_accuracy, unknown.false_reject_rate) == (None, None, None)


def test_rejecting_a_text_to_which_no_label_applies_is_a_mistake():
    found = measured([(), ()], [[], []], [0.0, 1.0], multi_label=True)

    assert (found.accuracy, found.exact_match, found.false_reject_rate) == (0.5, 1, 0.5)


def test_the_calibration_error_is_the_mean_gap_over_scikit_learns_bins():
    from sklearn.calibration import calibration_curve

    rng = np.random.default_rng(0)
    confidence = rng.random(1000)
    right = rng.random(1000) < confidence**2
    scored = {"nearest_label": np.where(right, "a", "b"), "novelty": np.zeros(1000), "confidence": confidence}
    found = measure(CLASSES, Judged.of(CLASSES, [("a",)] * 1000, pa.table(scored)), 1, multi_label=False)
    gaps = np.abs(np.subtract(*calibration_curve(right, confidence, n_bins=10, strategy="uniform")))
    assert found.calibration_error == pytest.approx(gaps @ np.histogram(confidence, 10, (0, 1))[0] / 1000)
