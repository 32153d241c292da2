"""One cell, from a plan to a saved model."""

from pathlib import Path

import numpy as np

from shiwake.lib import saved
from shiwake.lib.calibration import Calibration
from shiwake.lib.distilling import add_shortcut
from shiwake.lib.encoders import Fetch
from shiwake.lib.encoders.export import export_int8
from shiwake.lib.encoders.graph import EARLY, Graph
from shiwake.lib.encoders.tokens import Embedder, Vectors, embed_all
from shiwake.lib.fitting import fit_encoder, fit_rule
from shiwake.lib.held_out import HeldOut
from shiwake.lib.metrics import Flags
from shiwake.lib.plan import Plan
from shiwake.lib.progress import Advance, Notice, listening, tell
from shiwake.lib.roles import for_cross_fitting, spread_by_class
from shiwake.lib.rows import Ints
from shiwake.lib.rule import Decided, Targets
from shiwake.lib.thresholds import conformal, rows_needed
from shiwake.lib.workers import is_first_worker

MAX_INT8_DISAGREEMENT = 0.02
_N_FOLDS, _N_RANGE_TEXTS, _N_PROBES = 5, 256, 500


def train_model(plan: Plan, folder: Path, fetch: Fetch) -> None:
    """Of several workers, all train and the first alone writes its folder."""
    rows, config, classes, rate = plan.rows, plan.config, plan.rows.classes, plan.config.false_reject
    targets = Targets.of(rows.labels, classes, plan.multi_label)
    crossed = for_cross_fitting(rows, rows_needed(rate))
    folds = _cross_fit(plan, targets, crossed, fetch)
    encoder, head = fit_encoder(plan, targets, ~rows.held_out, fetch)
    if not is_first_worker():
        return
    encoder_folder = folder / saved.ENCODER
    encoder_folder.mkdir(parents=True)
    encoder.save(encoder_folder)
    has_graph = (encoder_folder / "float32.onnx").exists()
    on_cpu = encoder.device.type == "cpu"
    float32: Embedder = Graph(encoder_folder / "float32.onnx") if has_graph and on_cpu else encoder
    rule = fit_rule(plan, targets, ~rows.held_out, float32, head)

    scored = rows.for_judging()
    held_out_texts = [plan.cleaned[i] for i in scored]
    is_example = ~rows.known()[scored]
    parts: list[Decided] = []
    wordless: Flags = np.zeros(0, dtype=bool)
    vectors = {}
    if len(scored):
        vectors["float32"] = embed_all(float32, held_out_texts, "Setting the threshold")
        parts, wordless = [rule.decide(vectors["float32"], is_example)], _is_blank(vectors["float32"])
    for positions, part, blank in folds:
        scored, parts, wordless = np.append(scored, positions), [*parts, part], np.append(wordless, blank)
    none = Decided(np.zeros((0, len(classes))), np.zeros(0))
    decided = Decided(*map(np.concatenate, zip(none, *parts, strict=True)))
    held_out = HeldOut(rows, scored, config, plan.multi_label)
    paths = {"float32": held_out.calibrate(decided)}

    disagreement = None
    if config.int8 and has_graph and len(held_out_texts) and not len(crossed):
        sample = [
            plan.cleaned[i] for i in np.random.default_rng(config.seed).permutation(rule.rows)[:_N_PROBES]
        ]
        export_int8(encoder_folder, sample[:_N_RANGE_TEXTS])
        int8 = Graph(encoder_folder / "int8.onnx")
        vectors["int8"] = embed_all(int8, held_out_texts, "Checking int8")
        quick = rule.decide(vectors["int8"], is_example)
        paths["int8"] = held_out.calibrate(quick)
        # Known texts seldom come near the threshold, as a dump's do. Clipped ones stand in for those.
        clipped = [text[: max(1, 2 * len(text) // 3)] for text in sample]
        full, fast = (
            np.concatenate(
                [
                    _outcomes(part, paths[path], rate, plan.multi_label)
                    for part in (known, rule.decide(embed_all(embedder, clipped, "Checking int8")))
                ]
            )
            for path, embedder, known in (("float32", float32, decided), ("int8", int8, quick))
        )
        disagreement = float((full != fast).any(1).mean())
        if disagreement > MAX_INT8_DISAGREEMENT:
            del paths["int8"], vectors["int8"], int8
            for name in "int8.onnx", EARLY:
                (encoder_folder / name).unlink()
        else:
            decided = quick

    calibration = paths.get("int8", paths["float32"])
    summary = held_out.summarise(decided, calibration, plan.n_skipped, disagreement)
    wordless = wordless[held_out.known]
    rejected = decided.novelty[held_out.known] > conformal(np.array(calibration.novelty), rate).novelty
    if rate and not rejected[wordless].all():
        summary = summary.model_copy(update={"rejected_share": float((rejected | wordless).mean())})
        message = (
            f"{wordless.sum()} of {len(wordless)} held-out texts have no word that the encoder knows. Such "
            f"texts are always unknown, so expect to reject about {summary.rejected_share:.0%} of known "
            "texts. To reject fewer, label more texts or use --encoder auto."
        )
        tell(Notice(message))
    if 0 < rate / 2 < (lone := sum(n == 1 for n in summary.class_sizes.values()) / len(rows.texts)):
        message = (
            f"Classes of one text make {lone:.0%} of the rows, and the false-reject rate cannot cover them: "
            "most of their texts will be unknown. Label a few more texts for each."
        )
        tell(Notice(message))
    saved.save_held_out(folder, rows.for_judging(), vectors)
    rule.save(folder / saved.INDEX)
    rows.save(folder / saved.ROWS)
    saved.seal(
        folder, config=config, classes=classes, multi_label=plan.multi_label, paths=paths, summary=summary
    )
    add_shortcut(folder)


def _is_blank(vectors: Vectors) -> Flags:
    return np.asarray(~vectors.any(1))


def _outcomes(
    decided: Decided, calibration: Calibration, false_reject: float, multi_label: bool
) -> np.ndarray:
    """(n, n_classes + 1): the labels given, and last whether the text is accepted at all."""
    accepted = (decided.novelty <= conformal(np.array(calibration.novelty), false_reject).novelty)[:, None]
    return np.hstack([decided.chosen(multi_label) & accepted, accepted])


def _cross_fit(
    plan: Plan, targets: Targets, positions: Ints, fetch: Fetch
) -> list[tuple[Ints, Decided, Flags]]:
    """The rows as models trained without them and their duplicates see them, and which have no known word."""
    rows, results = plan.rows, []
    order = spread_by_class(rows, positions, np.random.default_rng(plan.config.seed))
    n_folds = min(_N_FOLDS, len(order))
    for i in range(n_folds):
        tell(Advance("Cross-fitting", i, n_folds))
        fold = order[i::n_folds]
        fitted = ~rows.held_out & ~np.isin(rows.groups, rows.groups[fold])
        with listening(lambda _: None, alone=True):
            encoder, head = fit_encoder(plan, targets, fitted, fetch)
            rule = fit_rule(plan, targets, fitted, encoder, head)
        vectors = encoder.embed([plan.cleaned[j] for j in fold]).vectors
        results.append((fold, rule.decide(vectors), _is_blank(vectors)))
    return results
