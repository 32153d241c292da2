"""A pretrained encoder's tokenizer, which cuts a long text into windows that the encoder can read."""

import json
import shutil
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from shiwake.lib.config import Embedding
from shiwake.lib.encoders.layout import Layout
from shiwake.lib.encoders.tokens import MAX_CHARACTERS_A_TOKEN, Tokens, cut
from shiwake.lib.errors import UserError

_FILE = "tokenizer.json"
# What to install, by the first of these words in the complaint of a tokenizer that transformers runs.
_PACKAGES = {
    "unidic_lite": "unidic-lite",
    "unidic": "unidic && python -m unidic download",
    "sudachi": "sudachipy sudachidict-core",
    "rhoknp": "rhoknp",
    "sentencepiece": "sentencepiece protobuf",
    "sacremoses": "sacremoses",
}


class _Fast:
    """Needs neither torch nor transformers."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.tokenizer = _parse((folder / _FILE).read_text(encoding="utf-8"))
        except Exception as error:  # tokenizers raises nothing narrower
            raise UserError(f"Cannot read {folder / _FILE} ({error}). Fetch the encoder again.") from None

    def ids(self, texts: list[str], special: bool = False) -> list[list[int]]:
        return [e.ids for e in self.tokenizer.encode_batch_fast(texts, add_special_tokens=special)]

    def unknown_id(self) -> int | None:
        model = json.loads((self.folder / _FILE).read_bytes())["model"]
        unknown: int | None = model.get("unk_id", self.tokenizer.token_to_id(model.get("unk_token") or ""))
        return unknown

    def vocabulary(self) -> dict[str, int]:
        return dict(self.tokenizer.get_vocab())

    def save(self, folder: Path) -> None:
        shutil.copyfile(self.folder / _FILE, folder / _FILE)


@lru_cache(maxsize=1)  # a multilingual vocabulary takes a second, and training opens it several times
def _parse(description: str) -> Any:
    tokenizer = Tokenizer.from_str(description)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is text
    return tokenizer


class _Slow:
    """For folders without a tokenizer.json, such as the Japanese BERTs that split words with MeCab."""

    def __init__(self, folder: Path) -> None:
        from transformers import AutoTokenizer

        try:
            self.tokenizer: Any = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except (ImportError, OSError, ValueError, RuntimeError, TypeError) as error:
            reason = " ".join(str(error).split())
            packages = [package for word, package in _PACKAGES.items() if word in reason.lower()]
            remedy = f"Run: pip install {packages[0]}" if packages else "Choose another --encoder."
            raise UserError(f"Cannot load the tokenizer in {folder} ({reason[:200]}). {remedy}") from None

    def ids(self, texts: list[str], special: bool = False) -> list[list[int]]:
        encoded = self.tokenizer(texts, add_special_tokens=special, split_special_tokens=True, verbose=False)
        return list(encoded["input_ids"])

    def unknown_id(self) -> int | None:
        unknown: int | None = self.tokenizer.unk_token_id
        return unknown

    def vocabulary(self) -> dict[str, int]:
        return dict(self.tokenizer.get_vocab())

    def save(self, folder: Path) -> None:
        self.tokenizer.save_pretrained(folder)


class Windows:
    def __init__(self, folder: Path, layout: Layout) -> None:
        self.layout = layout
        about = folder / "tokenizer_config.json"
        # A tokenizer.json beside such a tokenizer describes only its second step, after MeCab.
        splits_words = about.is_file() and "word_tokenizer_type" in json.loads(about.read_bytes())
        self.tokenizer = _Fast(folder) if (folder / _FILE).is_file() and not splits_words else _Slow(folder)
        (bare,), (framed,) = self.tokenizer.ids(["a"]), self.tokenizer.ids(["a"], special=True)
        if not bare:
            raise UserError(f"The tokenizer in {folder} has no vocabulary. Save it there with the model.")
        start = framed.index(bare[0])
        (self._prompt,) = self.tokenizer.ids([layout.prompt.rstrip()])
        self.opening, self._closing = framed[:start] + self._prompt, framed[start + len(bare) :]
        self._room = layout.window_tokens - len(self.opening) - len(self._closing)
        if self._room < 1:
            raise UserError(
                f"The prompt fills the whole window of {layout.window_tokens} tokens. "
                "Shorten embedding.prompt, or raise embedding.window_tokens."
            )

    @classmethod
    def of_pretrained(cls, folder: Path, wanted: Embedding | None = None) -> "Windows":
        return cls(folder, Layout.of_pretrained(folder, wanted or Embedding()))

    def split(self, texts: Sequence[str]) -> list[Tokens]:
        limit = self.layout.max_tokens
        result = []
        for text, ids in zip(texts, self._ids(texts), strict=True):
            truncated = len(ids) > limit or len(text) > limit * MAX_CHARACTERS_A_TOKEN
            parts = cut(ids[:limit], self._room)
            result.append(Tokens([self.opening + part + self._closing or [0] for part in parts], truncated))
        return result

    def unknown_share(self, texts: Sequence[str]) -> float:
        """The share of the texts' tokens that the vocabulary lacks."""
        rows, unknown = self._ids(texts), self.tokenizer.unknown_id()
        return sum(token == unknown for row in rows for token in row) / max(1, sum(map(len, rows)))

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        layout = self.layout
        read = [layout.prompt + text[: layout.max_tokens * MAX_CHARACTERS_A_TOKEN] for text in texts]
        rows = self.tokenizer.ids([text.lower() for text in read] if layout.lower_case else read)
        return [row[len(self._prompt) :] for row in rows] if self._prompt else rows
