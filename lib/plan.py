"""All that is settled before the costly part of training: usable rows, roles, encoder and method."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shiwake.lib.config import Config
from shiwake.lib.encoders import BY_LANGUAGE, ENCODERS, MULTILINGUAL, Fetch, resolve_encoder
from shiwake.lib.encoders.reader import Reader
from shiwake.lib.encoders.windows import Windows
from shiwake.lib.encoders.word_vectors import names_a_file
from shiwake.lib.errors import UserError
from shiwake.lib.methods import resolve_method
from shiwake.lib.progress import Notice, tell
from shiwake.lib.roles import give_roles
from shiwake.lib.rows import NO_CLASS, NO_ROWS, Labelled, Rows

MAX_MODEL_CLASSES = 5000
MAX_UNLABELLED = 20_000
_MAX_UNKNOWN_TOKENS = 0.1


@dataclass(frozen=True)
class Plan:
    config: Config  # with nothing left as "auto"
    rows: Rows
    cleaned: list[str]
    multi_label: bool
    unlabelled: list[str]
    n_skipped: int


def make_plan(
    data: Labelled,
    config: Config,
    fetch: Fetch,
    *,
    dev: Labelled | None = None,
    unlabelled: Sequence[str | None] = (),
    stored_roles: Mapping[str, str] | None = None,
) -> Plan:
    dev = dev or Labelled()
    texts, cleaned, sets = data.usable(config.cleaning, config.unknown_label)
    if not texts:
        raise UserError(NO_ROWS)
    multi_label = data.multi_label or dev.multi_label
    sizes = Counter(label for members in sets for label in members if label != NO_CLASS)
    dev_texts, dev_cleaned, dev_sets = dev.usable(config.cleaning, config.unknown_label)
    texts, cleaned, sets = texts + dev_texts, cleaned + dev_cleaned, sets + dev_sets
    if not 0 < len(sizes) <= MAX_MODEL_CLASSES:
        raise UserError(
            f"The data has {len(sizes):,} classes; a model takes from 1 to {MAX_MODEL_CLASSES:,}. "
            "Check that --label names the column of classes."
        )
    method = resolve_method(config, len(sizes), multi_label)
    config = config.model_copy(update={"method": method, "encoder": _encoder(config, cleaned, fetch)})
    rows = give_roles(
        texts,
        cleaned,
        sets,
        n_dev=len(dev_texts),
        stored=stored_roles or {},
        false_reject=config.false_reject,
        seed=config.seed,
    )
    # A held-out text that was trained on, even without its label, no longer stands for a fresh one.
    held_out = {text for text, held in zip(cleaned, rows.held_out, strict=True) if held} | {""}
    free = [text for text in dict.fromkeys(map(config.cleaning.apply, unlabelled)) if text not in held_out]
    free = random.Random(config.seed).sample(free, min(len(free), MAX_UNLABELLED))
    if unlabelled and len(free) < 2:
        raise UserError("--unlabelled needs at least two different texts that are not held out.")
    return Plan(config, rows, cleaned, multi_label, free, len(data.texts) + len(dev.texts) - len(texts))


def _encoder(config: Config, texts: list[str], fetch: Fetch) -> str:
    name = resolve_encoder(config.encoder, texts)
    if name in ENCODERS:
        wanted = config.embedding
        if name == "fasttext" and wanted.terms == "ngrams":
            raise UserError("fasttext has vectors for words only. Set embedding.terms to content or words.")
        if wanted.vectors and name != "tfidf" and not names_a_file(wanted.vectors):
            fetch(wanted.vectors)
        Reader.for_texts(texts, wanted)  # refuses a bad dictionary
        return name
    sample = [text[:1000] for text in texts[:: max(1, len(texts) // 2000)]]
    share = Windows.of_pretrained(fetch(name), config.embedding).unknown_share(sample)
    if share <= _MAX_UNKNOWN_TOKENS:
        return name
    if (other := BY_LANGUAGE.get(config.encoder, [name])[-1]) != name:
        tell(Notice(f"{name} lacks {share:.0%} of these texts' tokens, so {other} is used."))
        return _encoder(config.model_copy(update={"encoder": other}), texts, fetch)
    raise UserError(
        f"The encoder {name} turns {share:.0%} of these texts' tokens into [UNK], so it cannot read them. "
        f"Use --encoder {'tfidf' if name == MULTILINGUAL else MULTILINGUAL}."
    )
