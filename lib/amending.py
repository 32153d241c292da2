"""A model with further labelled rows, its encoder left as it is: for `add` and `calibrate`."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from shiwake.lib import saved
from shiwake.lib.config import Config
from shiwake.lib.encoders.tokens import Vectors, embed_all
from shiwake.lib.errors import UserError
from shiwake.lib.groups import group_duplicates, number_distinct
from shiwake.lib.held_out import HeldOut
from shiwake.lib.index import Index, make_lists, unit
from shiwake.lib.model import Model
from shiwake.lib.roles import SHARE, set_aside
from shiwake.lib.rows import NO_CLASS, NO_ROWS, PICKED, TRAFFIC, Ints, Labelled, Rows
from shiwake.lib.rule import Rule, Targets
from shiwake.lib.thresholds import Floats, rows_needed

_ENOUGH_TO_SPARE = 25  # new texts of a class, from which some are held out
_OWN_QUANTILE, _KNOWN_QUANTILE = (
    0.9,
    0.925,
)  # a lower second one finds more of the class, at the old ones' cost


def with_rows(base: Model, data: Labelled, roles: Mapping[str, str]) -> Rows:
    """A text that the model has takes its new label, and stays fitted or held out."""
    cleaning, old = base.config.cleaning, base.rows
    texts, cleaned, labels = data.usable(cleaning, base.config.unknown_label)
    if not texts:
        raise UserError(NO_ROWS)
    if not base.multi_label and any(len(members) != 1 for members in labels):
        raise UserError("This model gives one label a text, and the data is multi-label. Train on such data.")
    old_cleaned, given = list(map(cleaning.apply, old.texts)), defaultdict(list)
    for text, members in zip(cleaned, labels, strict=True):
        given[text].append(members)
    corrected = [
        given[text][-1] if text in given and was not in given[text] else was
        for text, was in zip(old_cleaned, old.labels, strict=True)
    ]
    had = set(old_cleaned)
    new = [i for i, text in enumerate(cleaned) if text not in had]
    groups = group_duplicates(both := old_cleaned + [cleaned[i] for i in new])
    if len(set(groups[: len(old.texts)])) < len(set(old.groups)) / 2:  # the model's follow a few templates
        groups = number_distinct(both)
    rows = Rows(
        old.texts + [texts[i] for i in new],
        corrected + [labels[i] for i in new],
        np.append(old.held_out, np.zeros(len(new), bool)),
        groups,
    )
    was_held = dict(zip(old.texts, old.held_out, strict=True))
    reviewed = {
        text: role
        for text in rows.texts
        if (role := roles.get(text, "")) in (PICKED, TRAFFIC)
        and was_held.get(text) in (None, role == TRAFFIC)
    }
    rows = replace(rows, reviewed=dict(old.reviewed) | reviewed)
    sizes = Counter(labels[i] for i in new)
    is_spare = np.zeros(len(both), bool)
    is_spare[len(old.texts) :] = [
        sizes[labels[i]] >= _ENOUGH_TO_SPARE and texts[i] not in reviewed for i in new
    ]
    rows = replace(rows, held_out=rows.held_out | rows.traffic() | rows.of_no_class())
    is_spare &= ~rows.held_out & ~np.isin(groups, groups[: len(old.texts)])
    return replace(rows, held_out=rows.held_out | set_aside(rows, is_spare, SHARE, base.config.seed))


def amend(base: Model, rows: Rows, config: Config, folder: Path) -> None:
    """rows begins with the base's own."""
    models = {
        path: base if path == base.path else Model(base.folder, path=path) for path in base.manifest.paths
    }
    held_out = HeldOut(rows, rows.for_judging(), config, base.multi_label)
    # A small file's scores came from cross-fitting, which cannot be repeated without training.
    can_rescore = held_out.known.sum() >= max(1, rows_needed(config.false_reject))

    def embed(positions: Ints, stage: str, path: str = "float32") -> Vectors:
        texts = [config.cleaning.apply(rows.texts[i]) for i in positions]
        return unit(embed_all(models[path].embedder, texts, stage)) if texts else base.rule.index.vectors[:0]

    kept = ~rows.held_out[base.rule.rows]
    new = len(base.rows.texts) + np.flatnonzero(~rows.held_out[len(base.rows.texts) :])
    indexed = np.append(base.rule.rows[kept], new)
    vectors = np.vstack([base.rule.index.vectors[kept], embed(new, "Indexing")])
    fitted = [rows.labels[i] for i in indexed]
    is_same = fitted == [base.rows.labels[i] for i in base.rule.rows]
    targets = Targets.of(fitted, rows.classes, base.multi_label)
    rule = Rule(
        vectors,
        indexed,
        targets,
        base.rule.head if is_same else None,  # a head knows nothing of the new rows, so the neighbours vote
        config.decision,
        base.rule.index.lists if is_same else make_lists(vectors, config.seed),
        embed(rows.unknown_examples(), "Indexing") if can_rescore else base.rule.unknown,
        base.rule.spreads if is_same else _spreads(base, vectors, targets, rows.classes),
    )
    if not can_rescore and (rule.head is None) != (base.rule.head is None):
        raise UserError(
            "This model holds out too few rows to be changed without training. Retrain it instead."
        )

    if can_rescore:
        decided = {
            path: rule.for_judging().decide(embed(held_out.positions, "Setting the threshold", path))
            for path in models
        }
        paths = {path: held_out.calibrate(each) for path, each in decided.items()}
        usual = "int8" if "int8" in paths else "float32"
        summary = held_out.summarise(decided[usual], paths[usual], 0, base.manifest.summary.int8_disagreement)
    else:
        sizes = Counter(label for labels in fitted for label in labels if label != NO_CLASS)
        paths = base.manifest.paths
        summary = base.manifest.summary.model_copy(update={"n_fit": len(fitted), "class_sizes": dict(sizes)})
    shutil.copytree(base.folder / saved.ENCODER, folder / saved.ENCODER)
    rule.save(folder / saved.INDEX)
    rows.save(folder / saved.ROWS)
    saved.seal(
        folder,
        config=config,
        classes=rows.classes,
        multi_label=base.multi_label,
        paths=paths,
        summary=summary,
    )


def _spreads(base: Model, vectors: Vectors, targets: Targets, classes: list[str]) -> Floats | None:
    """Tuning drew each trained class together. An added one is wider, and would lose votes or be rejected.

    So its distances are divided by what makes its texts, each left out, look as familiar as held-out ones.
    """
    is_distance = base.rule.head is None or base.config.decision.novelty == "distance"
    if base.multi_label or not is_distance or not len(base.held_out):
        return None
    reach = max(1e-3, np.quantile(base.held_out, _KNOWN_QUANTILE))
    earlier = dict(zip(base.classes, base.rule.spreads, strict=True)) if base.rule.spreads is not None else {}
    spreads = np.ones(len(classes))
    for i, label in enumerate(classes):
        if (label not in base.classes or earlier.get(label, 1) > 1) and len(
            own := vectors[targets.set_ids == i]
        ) > 1:
            distances = Index(own).search(own, base.config.decision.k + 1)[0][:, 1:].mean(1)
            spreads[i] = max(1, np.quantile(distances, _OWN_QUANTILE) / reach)
    return spreads if spreads.max() > 1 else None
