"""Encoders map texts to vectors. A name that is not in ENCODERS is a Hugging Face name or folder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from shiwake.lib.language import detect_language

if TYPE_CHECKING:
    from shiwake.lib.encoders.base import Encoder

Fetch = Callable[[str], Path]  # a pretrained encoder's name to its folder on this machine

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Names that stand for an encoder for English texts, and one for all others.
BY_LANGUAGE = {
    "auto": (ENGLISH, MULTILINGUAL),
    "best": (
        "sentence-transformers/all-mpnet-base-v2",
        "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
    ),
}

TRANSFORMER = "shiwake.lib.encoders.transformer:Transformer"
ENCODERS = {
    "bigru": "shiwake.lib.encoders.bigru:BiGru",
    "fasttext": "shiwake.lib.encoders.fasttext:FastText",
    "han": "shiwake.lib.encoders.han:Han",
    "tfidf": "shiwake.lib.encoders.tfidf:TfIdf",
}
BAGS = ("tfidf", "fasttext")  # they train in seconds


def resolve_encoder(name: str, texts: Sequence[str]) -> str:
    return BY_LANGUAGE[name][detect_language(texts) != "en"] if name in BY_LANGUAGE else name


def encoder_class(name: str) -> "type[Encoder]":
    return cast("type[Encoder]", resolve_name(ENCODERS.get(name, TRANSFORMER)))
