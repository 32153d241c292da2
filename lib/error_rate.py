"""How often a job's decisions were wrong, from the answers to a review's random sample."""

from collections import defaultdict
from typing import NamedTuple

from scipy.stats import binomtest

from shiwake.lib.tables.answers import Answers
from shiwake.lib.tables.forms import cell_key


class Rate(NamedTuple):
    n_wrong: int
    n: int

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, at 95%."""
        low, high = binomtest(self.n_wrong, self.n).proportion_ci()
        return float(low), float(high)


class ErrorRates(NamedTuple):
    n_drawn: int
    overall: Rate  # a wrong class, a class for a text of none, or unknown for a text of a known class
    known: Rate  # of the rows that were called known


def error_rates(answers: Answers) -> ErrorRates:
    """A text that was drawn twice counts twice. As in `evaluate`, a name that is no class means unknown."""
    classes, key = set(answers.key.classes), answers.key
    truths = defaultdict(list)
    for answer in answers.rows:
        known = classes.intersection(answer.labels)
        truths[cell_key(answer.text)].append(known if known or not answer.labels else None)
    judged = [
        (given is not None, truths[text][-1] != (None if given is None else set(given)))
        for text, given in key.sample
        if text in truths
    ]
    overall, known_only = [wrong for _, wrong in judged], [wrong for is_known, wrong in judged if is_known]
    return ErrorRates(
        len(key.sample), Rate(sum(overall), len(overall)), Rate(sum(known_only), len(known_only))
    )
