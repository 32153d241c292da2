import warnings

import numpy as np
import pytest
from scipy import stats

from shiwake.lib.grid import testing
from shiwake.lib.grid.file import Grid
from shiwake.lib.grid.pictures import cell_pictures
from shiwake.lib.grid.results import as_markdown, tabulate
from tests import tiny

GRID = "{name: g, datasets: '<b>|x', encoders: e, methods: [softmax, adacos], seeds: [0, 1, 2, 3, 4]}"


def test_the_difference_is_paired_by_seed_and_has_students_interval():
    grid, scores = Grid.parse(GRID), np.random.default_rng(0).random((5, 2))
    finished = [(cell, {"known_accuracy": x}) for cell, x in zip(grid.cells(), scores.ravel(), strict=True)]
    tables = tabulate(grid, finished[1:])  # the baseline lacks seed 0
    adacos, softmax = tables["known_accuracy"]

    assert (adacos.mean, adacos.spread) == pytest.approx((scores[:, 1].mean(), stats.tstd(scores[:, 1])))
    interval = stats.ttest_rel(scores[1:, 1], scores[1:, 0]).confidence_interval()
    assert (adacos.difference - adacos.margin, adacos.difference + adacos.margin) == pytest.approx(interval)
    assert (softmax.n_seeds, softmax.difference) == (4, None)
    assert "<b>" not in as_markdown(tables)
    assert {line.count("|") for line in as_markdown(tables).splitlines()} == {7}


def test_japanese_and_chinese_labels_have_their_glyphs(tiny_model):
    tested = testing.put_to_test(tiny_model, tiny.labelled(20, tiny.TOPICS, seed=1))
    confusions = [(("返品・交換（至急）",), ("发票问题",), 3), (("$\\x$",), (), 1)]
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # matplotlib warns of a glyph that no font has
        pictures = cell_pictures(tested._replace(confusions=confusions))
    assert set(pictures) == {"novelty.png", "roc.png", "coverage.png", "confusions.png"}
