import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiwake.lib.errors import UserError
from shiwake.lib.groups import group_duplicates
from shiwake.lib.roles import for_cross_fitting, give_roles
from shiwake.lib.rows import NO_CLASS, PICKED, TRAFFIC
from shiwake.lib.thresholds import rows_needed
from tests import tiny


def roles(data, *, n_dev=0, stored=None, false_reject=0.05, seed=0):
    texts, labels = list(data.texts), [(label,) for label in data.labels]
    return give_roles(
        texts, texts, labels, n_dev=n_dev, stored=stored or {}, false_reject=false_reject, seed=seed
    )


def plus(data, texts, label):
    return tiny.Labelled([*data.texts, *texts], [*data.labels, *[label] * len(texts)])


def test_a_fifth_of_each_class_is_held_out():
    rows = roles(tiny.labelled(100))
    assert rows.held_out.reshape(3, 100).sum(1) == pytest.approx([20, 20, 20], abs=2)


@given(seed=st.integers(0, 1000), n_copies=st.sampled_from([2, 5, 80]))
def test_copies_of_a_template_are_all_on_one_side(seed, n_copies):
    copies = [
        f"Order {1000 + i} has not arrived yet, please look into it{'!' * (i % 3)}" for i in range(n_copies)
    ]
    rows = roles(plus(tiny.labelled(), copies, "delivery"), seed=seed)
    assert len(set(rows.held_out[-n_copies:])) == 1
    assert (rows.for_calibration() >= 120).sum() <= 1


def test_near_duplicates_share_a_group_and_other_texts_do_not():
    mail = "The parcel that I ordered last week has still not reached our office, could you trace it"
    groups = group_duplicates(
        [mail, mail.upper(), f"{mail} now", "返金してほしい", "返金して ほしい。", "解約したい"]
    )
    assert groups[0] == groups[1] == groups[2] != groups[3] == groups[4] != groups[5]


@given(seed=st.integers(0, 1000))
def test_a_row_keeps_its_role_as_the_data_grows(seed):
    first = roles(tiny.labelled(), seed=seed)
    grown = plus(tiny.labelled(), tiny.texts_about("device", 50), "device")
    second = roles(grown, stored=first.roles, seed=seed + 1)
    assert second.roles.items() >= first.roles.items()
    assert 5 <= second.held_out[120:].sum() <= 15


def test_a_new_copy_takes_the_role_of_its_original():
    data = tiny.labelled()
    first = roles(data)
    shouted = tiny.Labelled(data.texts + [f"{text.upper()}!" for text in data.texts], data.labels * 2)
    second = roles(shouted, stored=first.roles, seed=1)
    np.testing.assert_array_equal(second.held_out[120:], first.held_out)


def test_dev_rows_are_held_out_with_their_copies_and_nothing_else_is():
    data = tiny.labelled()
    dev = [data.texts[0], *tiny.texts_about("refund", 30, seed=1)]
    rows = roles(plus(data, dev, "refund"), n_dev=len(dev))
    assert np.flatnonzero(rows.held_out).tolist() == [0, *range(120, 151)]


@given(seed=st.integers(0, 1000))
def test_a_class_of_one_is_always_fitted(seed):
    assert not roles(plus(tiny.labelled(), ["broken screen"], "device"), seed=seed).held_out[-1]


@pytest.mark.parametrize("n_each", [7, 12, 20, 30, 60])
def test_there_are_always_enough_scores_for_the_rate(n_each):
    rows, needed = roles(tiny.labelled(n_each)), rows_needed(0.05)
    assert len(rows.for_calibration()) + len(for_cross_fitting(rows, needed)) >= 19
    assert rows.held_out.mean() <= 0.35


def test_too_small_a_file_is_refused_with_the_rate_that_it_can_keep():
    with pytest.raises(UserError, match=r"--false-reject 0\.1 or more"):
        roles(tiny.labelled(3))
    assert len(roles(tiny.labelled(3), false_reject=0.1).texts) == 9


@pytest.mark.parametrize(("n_each", "n_dev"), [(10, 0), (40, 30)])  # cross-fitted, and under --dev
def test_old_classes_share_in_the_threshold_even_if_they_held_out_nothing_before(n_each, n_dev):
    old = tiny.labelled(n_each)
    first = roles(plus(old, tiny.texts_about("refund", n_dev, seed=1), "refund"), n_dev=n_dev)
    assert not first.held_out[: 3 * n_each].any()
    second = roles(plus(old, tiny.texts_about("device", 100), "device"), stored=first.roles)
    assert second.held_out[: 3 * n_each].mean() == pytest.approx(second.held_out.mean(), abs=0.05)


@given(seed=st.integers(0, 1000))
def test_picked_rows_are_fitted_and_traffic_and_examples_of_unknown_are_not(seed):
    picked, traffic = tiny.texts_about("refund", 20, seed=1), tiny.texts_about("device", 10)
    data = plus(plus(tiny.labelled(), picked, "refund"), traffic, "device")
    data = plus(data, tiny.texts_about("weather", 10), NO_CLASS)
    rows = roles(data, stored=dict.fromkeys(picked, PICKED) | dict.fromkeys(traffic, TRAFFIC), seed=seed)
    assert rows.held_out[120:].tolist() == [False] * 20 + [True] * 20
    assert rows.classes == sorted(tiny.KNOWN)
    assert rows.unknown_examples().tolist() == list(range(140, 160))
    assert rows.for_calibration().max() < 120
