"""How an encoder that reads words finds them in a text."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from shiwake.lib.config import Embedding
from shiwake.lib.encoders.tokens import MAX_CHARACTERS_A_TOKEN
from shiwake.lib.errors import UserError
from shiwake.lib.language import Language, detect_language
from shiwake.lib.words import content_words, split_sentences, split_words

DICTIONARY = "dictionary"  # in the saved folder: a file or a folder, as the original is
_SYSTEM_FILES = ("sys.dic", "unk.dic", "matrix.bin", "char.bin", "dicrc")


@dataclass(frozen=True)
class Reader:
    language: Language
    content_only: bool
    max_words: int
    dictionary: Path | None

    @classmethod
    def for_texts(cls, texts: Sequence[str], wanted: Embedding, *, content_only: bool = False) -> Self:
        dictionary = Path(wanted.dictionary).expanduser().resolve() if wanted.dictionary else None
        reader = cls(detect_language(texts), content_only, wanted.max_tokens, dictionary)
        if dictionary:
            reader.words("あ")  # a bad dictionary stops the run now, even if no training text needs it
        return reader

    def words(self, text: str) -> tuple[list[str], bool]:
        """The words up to the limit, and whether the text goes on."""
        read = text[: self.max_words * MAX_CHARACTERS_A_TOKEN]
        words = (content_words if self.content_only else split_words)(read, self.language, self.dictionary)
        return words[: self.max_words], len(words) > self.max_words or len(read) < len(text)

    def all_words(self, texts: Sequence[str]) -> list[list[str]]:
        """Of the training texts. Interned, so that a large corpus holds each word once."""
        read = [list(map(sys.intern, self.words(text)[0])) for text in texts]
        if not any(read):
            remedy = "Set embedding.terms to words, or use" if self.content_only else "Use"
            raise UserError(f"The training texts have no word for this encoder. {remedy} --encoder auto.")
        return read

    def sentences(self, text: str) -> tuple[list[list[str]], bool]:
        """The words by sentence, none of them empty."""
        read, room, sentences = text[: self.max_words * MAX_CHARACTERS_A_TOKEN], self.max_words, []
        for sentence in split_sentences(read):
            words, goes_on = self.words(sentence)
            if kept := words[:room]:
                sentences.append(kept)
            if goes_on or len(words) > room:
                return sentences, True
            room -= len(words)
        return sentences, len(read) < len(text)

    def copy_dictionary(self, folder: Path) -> None:
        if self.dictionary and self.dictionary.is_dir():
            (folder / DICTIONARY).mkdir()
            for name in _SYSTEM_FILES:
                shutil.copyfile(self.dictionary / name, folder / DICTIONARY / name)
        elif self.dictionary:
            shutil.copyfile(self.dictionary, folder / DICTIONARY)
