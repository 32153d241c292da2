"""The data check, with the encoder's tokenizer."""

from collections.abc import Sequence

from shiwake.lib.check import Report, check_rows
from shiwake.lib.cleaning import Cleaning
from shiwake.lib.config import Config, Embedding
from shiwake.lib.encoders import ENCODERS, encoder_class, resolve_encoder
from shiwake.lib.encoders.reader import Reader
from shiwake.lib.encoders.tokens import Vectors, embed_all
from shiwake.lib.encoders.windows import Windows
from shiwake.lib.errors import UserError
from shiwake.lib.information import Information, measure_information
from shiwake.lib.rows import Labelled
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.datasets import identify
from shiwake.tasks.hub import fetch_encoder
from shiwake.tasks.sources import read_labelled


def check_source(
    source: str, dev: str | None, options: ReadOptions, encoder: str, *, deep: bool = False
) -> tuple[Report, Information]:
    def is_cut(texts: list[str]) -> Sequence[bool]:
        # A token covers a byte at least, so most data needs no tokenizer, and no download of one.
        long = [text for text in texts if len(text.encode()) >= Embedding().max_tokens]
        cut = set()
        if encoder in ENCODERS:
            reader = Reader.for_texts(texts, Embedding())
            cut = {text for text in long if reader.words(text)[1]}
        elif long or encoder != "auto":
            windows = Windows.of_pretrained(fetch_encoder(resolve_encoder(encoder, texts)))
            cut = {text for text in long if windows.split([text])[0].truncated}
        return [text in cut for text in texts]

    def embed(texts: list[str]) -> Vectors:
        """Untuned: an encoder that was tuned on these labels would have learnt the wrong ones too."""
        from shiwake.lib.encoders.base import best_device

        config = Config(encoder=resolve_encoder(encoder, texts), method="frozen")
        built = encoder_class(config.encoder).build(config, texts, fetch_encoder)
        return embed_all(built.to(best_device()), texts, "Encoding")

    if deep and encoder in ENCODERS and encoder != "tfidf":
        raise UserError(f"--deep cannot use {encoder}. Give --encoder auto, tfidf or a pretrained encoder.")
    manifest = identify(source)
    by_split = manifest is not None and bool(manifest.splits)
    rows = read_labelled(source, options.model_copy(update={"keep": ("split",)}) if by_split else options)
    if not len(rows):
        raise UserError(f"{source} has no rows. Check that it is the right file.")
    report = check_rows(
        rows, read_labelled(dev, options) if dev else None, is_cut=is_cut, embed=embed if deep else None
    )
    _, cleaned, labels = Labelled.of(rows).usable(Cleaning())
    return report, measure_information(cleaned, labels, report.language)
