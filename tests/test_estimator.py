import gc
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

import shiwake
from tests import tiny

DATA = tiny.labelled()
TYPICAL = [" ".join(tiny.TOPICS[topic].split()[:6]) + " the my" for topic in (*tiny.KNOWN, "weather")]


@pytest.fixture
def estimator(tiny_encoder):
    return shiwake.OpenSetClassifier(encoder=str(tiny_encoder), method="frozen")


def test_it_works_with_clone_pipeline_and_cross_validation(estimator, state_folder):
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame["body"]), clone(estimator))
    frame = pd.DataFrame({"body": DATA.texts})
    assert cross_val_score(pipeline, frame, DATA.labels, cv=2, error_score="raise").min() > 0.8
    assert list(state_folder.iterdir()) == []
    with pytest.raises(NotFittedError):
        estimator.predict(["late"])


@pytest.mark.parametrize(
    ("names", "unknown"),
    [
        (["z", "10", "2"], "unknown"),
        (["unknown", "a", "b"], "<unknown>"),
        ([10, 2, -1], -2),
        ([0.0, 2.0, 1.0], -1),
    ],
)
def test_labels_keep_their_type_and_unknown_is_none_of_them(estimator, names, unknown):
    estimator.fit(DATA.texts, np.repeat(names, 40))
    assert estimator.predict([*TYPICAL, ""]).tolist() == [*names, unknown, unknown]
    scores = estimator.predict_proba([*TYPICAL[:3], ""])
    assert estimator.classes_[scores[:3].argmax(1)].tolist() == names
    np.testing.assert_allclose(scores.sum(1), 1)


def test_the_rate_can_change_after_fitting(estimator):
    fresh = tiny.labelled(100, seed=1).texts
    estimator.fit(*DATA)
    shares = [
        (estimator.set_params(false_reject=a).predict(fresh) == "unknown").mean() for a in (0, 0.05, 0.6)
    ]
    assert 0 == shares[0] <= shares[1] < 0.2 < shares[2]


@pytest.mark.parametrize("as_matrix", [False, True])
def test_multi_label_predictions_are_a_matrix(estimator, as_matrix):
    sets = [{"refund": ["money"], "delivery": ["money", "post"], "login": []}[label] for label in DATA.labels]
    estimator.fit(DATA.texts, MultiLabelBinarizer().fit_transform(sets) if as_matrix else sets)
    assert estimator.predict(TYPICAL).tolist() == [[1, 0], [1, 1], [0, 0], [0, 0]]
    assert estimator.classify(TYPICAL)["status"].tolist() == ["known", "known", "known", "unknown"]


def test_it_outlives_its_temporary_folder_as_a_pickle_or_a_saved_model(estimator, tmp_path):
    fitted = clone(estimator).fit(*DATA)
    expected, packed, folder = fitted.classify(TYPICAL), pickle.dumps(fitted), fitted.model_.folder
    fitted.save(tmp_path / "m")
    del fitted
    gc.collect()
    assert not folder.exists()
    pd.testing.assert_frame_equal(pickle.loads(packed).classify(TYPICAL), expected)
    pd.testing.assert_frame_equal(shiwake.load(tmp_path / "m").predict(TYPICAL), expected)


@pytest.mark.parametrize(
    ("labels", "unknown_label"),
    [
        ([label == "refund" for label in DATA.labels], None),
        (np.repeat(np.uint8([0, 1, 2]), 40), None),
        (np.repeat([0, 1, 2], 40), "other"),
        ([1] * 40 + ["a"] * 80, None),
        ([[label] for label in DATA.labels], None),
    ],
)
def test_it_scores_any_kind_of_label(tiny_encoder, labels, unknown_label):
    estimator = shiwake.OpenSetClassifier(tiny_encoder, "frozen", unknown_label=unknown_label)
    assert 0.9 < estimator.fit(DATA.texts, labels).score(DATA.texts, labels) <= 1
