"""A model with revised rows, its encoder left as it is: for `add` and `calibrate`."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from shiwake.lib import saved
from shiwake.lib.config import Config
from shiwake.lib.distilling import add_shortcut
from shiwake.lib.encoders import BAGS
from shiwake.lib.encoders.tokens import Vectors, embed_all
from shiwake.lib.errors import UserError
from shiwake.lib.held_out import HeldOut
from shiwake.lib.index import Index, make_lists, unit
from shiwake.lib.model import Model
from shiwake.lib.progress import Notice, tell
from shiwake.lib.rows import Ints, Rows
from shiwake.lib.rule import Rule, Targets
from shiwake.lib.thresholds import Floats, rows_needed

_OWN_QUANTILE = 0.9
_KNOWN_QUANTILE = 0.925  # a lower one finds more of an added class, at the cost of the old ones


def amend(base: Model, rows: Rows, config: Config, folder: Path) -> None:
    """rows begins with the base's own."""
    models = {way: Model(base.folder, path=way).for_judging() for way in base.manifest.paths}
    held_out, classes = HeldOut(rows, rows.for_judging(), config, base.multi_label), rows.classes
    if config.encoder in BAGS and classes != base.classes:
        raise UserError(
            f"{config.encoder} reads only the words it was trained on. For a new class, train again."
        )

    def embed(positions: Ints, way: str = "float32") -> Vectors:
        texts = rows.cleaned(positions, config.cleaning)
        return embed_all(models[way].embedder, texts, "Encoding") if texts else base.rule.index.vectors[:0]

    # A small file's scores came from cross-fitting, which cannot be repeated without training.
    can_rescore = held_out.known.sum() >= max(1, rows_needed(config.false_reject))
    scored = {way: embed(held_out.positions, way) for way in models if can_rescore}
    rule = revised_rule(base, rows, embed, scored["float32"][held_out.known] if scored else None)

    paths, summary = base.manifest.paths, base.manifest.summary
    if scored:
        decided = {way: rule.decide(each, ~held_out.known) for way, each in scored.items()}
        paths = {way: held_out.calibrate(each) for way, each in decided.items()}
        way = "int8" if "int8" in paths else "float32"
        summary = held_out.summarise(decided[way], paths[way], 0, summary.int8_disagreement)
    else:
        summary = summary.model_copy(
            update={"n_fit": int((~rows.held_out).sum()), "class_sizes": rows.class_sizes()}
        )
    shutil.copytree(base.folder / saved.ENCODER, folder / saved.ENCODER)
    saved.save_model(folder, rule, rows, scored, config=config, paths=paths, summary=summary)
    if scored:
        add_shortcut(folder)


def revised_rule(base: Model, rows: Rows, embed: Callable[[Ints], Vectors], held_out: Vectors | None) -> Rule:
    """held_out has the known held-out rows' vectors, if the threshold is going to be set again."""
    old, config, was_fitted = base.rule, base.config, np.flatnonzero(~base.rows.held_out)
    kept, new = ~rows.held_out[old.rows], np.setdiff1d(np.flatnonzero(~rows.held_out), was_fitted)
    indexed, vectors = np.append(old.rows[kept], new), np.vstack([old.index.vectors[kept], unit(embed(new))])
    fitted = [rows.labels[i] for i in indexed]
    targets = Targets.of(fitted, rows.classes, base.multi_label)
    unknown = old.unknown if held_out is None else unit(embed(rows.unknown_examples()))
    reaches = None if old.reaches is None else np.append(old.reaches[kept], np.ones(len(new)))
    if fitted == [base.rows.labels[i] for i in old.rows]:
        return Rule(
            vectors,
            indexed,
            targets,
            old.head,
            config.decision,
            old.index.lists,
            unknown,
            old.spreads,
            reaches,
        )
    if old.head is not None:
        if held_out is None:
            raise UserError("This model holds out too few rows to be changed without training. Train again.")
        tell(
            Notice(
                "The linear head knows nothing of these rows, so neighbours decide until the next training."
            )
        )
    usual = base.held_out if held_out is None else _distances(old.index, held_out, config)
    lists, spreads = make_lists(vectors, config.seed), _spreads(base, vectors, targets, rows.classes, usual)
    return Rule(vectors, indexed, targets, None, config.decision, lists, unknown, spreads, reaches)


def _spreads(
    base: Model, vectors: Vectors, targets: Targets, classes: list[str], usual: Floats
) -> Floats | None:
    """Tuning drew each trained class together. An added one is wider, and would lose votes or be rejected.

    So its distances are divided by what makes its texts, each left out, as near as known texts usually are.
    """
    if base.multi_label or not len(usual):
        return None
    reach, spreads = max(1e-3, np.quantile(usual, _KNOWN_QUANTILE)), np.ones(len(classes))
    earlier = np.ones(len(base.classes)) if base.rule.spreads is None else base.rule.spreads
    trained = {label for label, spread in zip(base.classes, earlier, strict=True) if spread == 1}
    for i, label in enumerate(classes):
        if label not in trained and len(own := vectors[targets.set_ids == i]) > 1:
            distances = _distances(Index(own), own, base.config, n_skipped=1)
            spreads[i] = max(1, np.quantile(distances, _OWN_QUANTILE) / reach)
    return spreads if spreads.max() > 1 else None


def _distances(index: Index, vectors: Vectors, config: Config, n_skipped: int = 0) -> Floats:
    return np.asarray(index.search(vectors, n_skipped + config.decision.k)[0][:, n_skipped:].mean(1))
