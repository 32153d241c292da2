"""Fits an encoder and its decision rule to some of a plan's rows."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from shiwake.lib.encoders import Fetch, encoder_class
from shiwake.lib.encoders.base import Encoder, best_device
from shiwake.lib.encoders.tokens import Embedder, Vectors, embed_all
from shiwake.lib.index import make_lists, unit
from shiwake.lib.language import detect_language
from shiwake.lib.loop import tune
from shiwake.lib.methods import find_method
from shiwake.lib.methods.supervised import Supervised
from shiwake.lib.methods.unsupervised import Unsupervised
from shiwake.lib.plan import Plan
from shiwake.lib.progress import Advance, tell, unheard
from shiwake.lib.roles import for_cross_fitting, set_aside, spread_by_class
from shiwake.lib.rows import Ints
from shiwake.lib.rule import Decided, Rule, Targets
from shiwake.lib.thresholds import rows_needed

_STOPPING_SHARE, _FEWEST_STOPPING_ROWS = 0.1, 20
_N_FOLDS = 5


class Scored(NamedTuple):
    """Rows as a model that was fitted without them sees them."""

    positions: Ints
    decided: Decided
    is_wordless: NDArray[np.bool_]  # with no word that the encoder knows


def fit_encoder(
    plan: Plan, targets: Targets, fitted: NDArray[np.bool_], fetch: Fetch
) -> tuple[Encoder, Vectors | None]:
    """The tuned encoder, and the loss's head if it has one."""
    config, method = plan.config, find_method(plan.config.method)
    torch.manual_seed(config.seed)
    texts = [plan.cleaned[i] for i in np.flatnonzero(fitted)]
    # The unlabelled texts add no words: a dump of them would then look stranger than the held-out rows do.
    encoder = encoder_class(config.encoder).build(config, texts, fetch).to(best_device())
    usual = encoder.recipe(len(texts))
    # A slip may cost a multi-label text a label, and in Japanese it makes another word, which only hurts.
    if usual.typos and (method.multi_label or detect_language(texts) != "en"):
        usual = replace(usual, typos=0)
    recipe = config.tuning.over(usual)
    if plan.unlabelled:
        stage = Unsupervised(encoder, plan.unlabelled, config.loss.temperature / 2, config.seed)
        gentle = replace(
            recipe, epochs=config.tuning.unlabelled_epochs, learning_rate=recipe.learning_rate / 4
        )
        tune(encoder, stage, gentle, config.seed, None)
    if method.loss is None:
        return encoder, None

    stopping = np.zeros(0, dtype=np.int64)
    if recipe.patience and config.tuning.stop_on == "held_out":
        stopping = plan.rows.for_calibration()
    elif recipe.patience and len(texts) * _STOPPING_SHARE >= _FEWEST_STOPPING_ROWS:
        aside = set_aside(replace(plan.rows, held_out=~fitted), fitted, _STOPPING_SHARE, config.seed)
        stopping, fitted = np.flatnonzero(aside), fitted & ~aside
    positions = np.flatnonzero(fitted)
    texts = [plan.cleaned[i] for i in positions]
    objective = Supervised(encoder, texts, targets.take(positions), method, config.loss, recipe.typos)
    tokens = objective.tidy
    stopping_tokens = encoder.tokenize([plan.cleaned[i] for i in stopping]) if len(stopping) else []

    def accuracy() -> float:
        head = objective.loss.head()
        indexed = slice(None if head is None else 1)  # a head decides the class without any neighbour
        vectors = unit(encoder.embed_tokens(tokens[indexed]).vectors)
        rule = Rule(vectors, positions[indexed], targets.take(positions[indexed]), head, config.decision)
        chosen = rule.decide(encoder.embed_tokens(stopping_tokens).vectors).chosen(plan.multi_label)
        return float((chosen == targets.sets[targets.set_ids[stopping]]).all(1).mean())

    tune(encoder, objective, recipe, config.seed, accuracy if len(stopping) else None)
    if not len(stopping):
        objective.loss.finish(lambda: torch.from_numpy(encoder.embed_tokens(tokens).vectors))
    return encoder, objective.loss.head()


def fit_rule(
    plan: Plan, targets: Targets, fitted: NDArray[np.bool_], embedder: Embedder, head: Vectors | None
) -> Rule:
    """Copies of a text past the k-th could never be counted, and stay out of the index."""
    copies: Counter[tuple[str, int]] = Counter()
    kept = []
    for i in np.flatnonzero(fitted):
        copies[key := (plan.cleaned[i], targets.set_ids[i])] += 1
        if copies[key] <= plan.config.decision.k:
            kept.append(i)
    vectors, rows = unit(embed_all(embedder, [plan.cleaned[i] for i in kept], "Indexing")), np.array(kept)
    examples = [plan.cleaned[i] for i in plan.rows.unknown_examples()]
    unknown = unit(embed_all(embedder, examples, "Indexing")) if examples else None
    lists = make_lists(vectors, plan.config.seed)
    rule = Rule(vectors, rows, targets.take(rows), head, plan.config.decision, lists, unknown)
    if plan.config.decision.local and rule.is_by_distance:
        rule.measure_reaches(plan.rows.groups[rows])
    return rule


def cross_fit(plan: Plan, targets: Targets, fetch: Fetch) -> list[Scored]:
    """Where too few rows are held out: the fitted ones, fold by fold, each without its duplicates too."""
    rows, folds = plan.rows, []
    positions = for_cross_fitting(rows, rows_needed(plan.config.false_reject))
    order = spread_by_class(rows, positions, np.random.default_rng(plan.config.seed))
    n_folds = min(_N_FOLDS, len(order))
    for i in range(n_folds):
        tell(Advance("Cross-fitting", i, n_folds))
        fold = order[i::n_folds]
        fitted = ~rows.held_out & ~np.isin(rows.groups, rows.groups[fold])
        with unheard():
            encoder, head = fit_encoder(plan, targets, fitted, fetch)
            rule = fit_rule(plan, targets, fitted, encoder, head)
        vectors = encoder.embed([plan.cleaned[j] for j in fold]).vectors
        folds.append(Scored(fold, rule.decide(vectors), np.asarray(~vectors.any(1))))
    return folds
