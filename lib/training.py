"""One cell, from a plan to a saved model."""

from pathlib import Path

import numpy as np

from shiwake.lib import saved
from shiwake.lib.distilling import add_shortcut
from shiwake.lib.encoders import Fetch
from shiwake.lib.encoders.graph import FLOAT32, Graph
from shiwake.lib.encoders.tokens import Embedder, embed_all
from shiwake.lib.fitting import Scored, cross_fit, fit_encoder, fit_rule
from shiwake.lib.held_out import HeldOut
from shiwake.lib.metrics import Flags
from shiwake.lib.plan import Plan
from shiwake.lib.progress import Notice, tell
from shiwake.lib.quantising import ScoringPath, add_int8
from shiwake.lib.rule import Decided, Targets
from shiwake.lib.workers import is_first_worker


def train_model(plan: Plan, folder: Path, fetch: Fetch) -> None:
    """Of several workers, all train and the first alone writes its folder."""
    rows, config = plan.rows, plan.config
    targets = Targets.of(rows.labels, rows.classes, plan.multi_label)
    folds = cross_fit(plan, targets, fetch)
    encoder, head = fit_encoder(plan, targets, ~rows.held_out, fetch)
    if not is_first_worker():
        return
    (encoder_folder := folder / saved.ENCODER).mkdir(parents=True)
    encoder.save(encoder_folder)
    has_graph = (encoder_folder / FLOAT32).exists()
    on_cpu = encoder.device.type == "cpu"
    embedder: Embedder = Graph(encoder_folder / FLOAT32) if has_graph and on_cpu else encoder
    rule = fit_rule(plan, targets, ~rows.held_out, embedder, head)

    judged, vectors = rows.for_judging(), np.zeros((0, encoder.dim), np.float32)
    if len(judged):
        vectors = embed_all(embedder, [plan.cleaned[i] for i in judged], "Setting the threshold")
    parts = [Scored(judged, rule.decide(vectors, ~rows.known()[judged]), np.asarray(~vectors.any(1))), *folds]
    held_out = HeldOut(rows, np.concatenate([part.positions for part in parts]), config, plan.multi_label)
    decided = Decided.joined([part.decided for part in parts])
    paths = {"float32": (used := ScoringPath(embedder, vectors, decided, held_out.calibrate(decided)))}

    disagreement = None
    if config.int8 and has_graph and len(judged) and not folds:
        int8, disagreement = add_int8(encoder_folder, plan.cleaned, rule, held_out, used)
        if int8:
            paths["int8"] = used = int8

    summary = held_out.summarise(used.decided, used.calibration, plan.n_skipped, disagreement)
    wordless = np.concatenate([part.is_wordless for part in parts])
    saved.save_model(
        folder,
        rule,
        rows,
        {name: path.vectors for name, path in paths.items()},
        config=config,
        paths={name: path.calibration for name, path in paths.items()},
        summary=_with_those_beyond_the_rate(summary, held_out, used, wordless),
    )
    add_shortcut(folder)


def _with_those_beyond_the_rate(
    summary: saved.Summary, held_out: HeldOut, path: ScoringPath, wordless: Flags
) -> saved.Summary:
    """Tells of the known texts that are rejected whatever the threshold, and counts them where it can."""
    rate, wordless = held_out.config.false_reject, wordless[held_out.known]
    rejected = path.decided.novelty[held_out.known] > path.calibration.threshold(rate)
    if rate and not rejected[wordless].all():
        summary = summary.model_copy(update={"rejected_share": float((rejected | wordless).mean())})
        message = (
            f"{wordless.sum()} of {len(wordless)} held-out texts have no word that the encoder knows. Such "
            f"texts are always unknown, so expect to reject about {summary.rejected_share:.0%} of known "
            "texts. To reject fewer, label more texts or use --encoder auto."
        )
        tell(Notice(message))
    if 0 < rate / 2 < (lone := sum(n == 1 for n in summary.class_sizes.values()) / len(held_out.rows.texts)):
        message = (
            f"Classes of one text make {lone:.0%} of the rows, and the false-reject rate cannot cover them: "
            "most of their texts will be unknown. Label a few more texts for each."
        )
        tell(Notice(message))
    return summary
