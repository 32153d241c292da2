"""What the encoders with a vocabulary of their own share: that vocabulary, and the saved folder."""

from pathlib import Path
from typing import Self

from safetensors.torch import load_file, save_file

from shiwake.lib.encoders.base import Encoder
from shiwake.lib.encoders.reader import DICTIONARY, Reader
from shiwake.lib.language import Language
from shiwake.lib.settings import Settings

NOTHING = 0  # the id of no word; words count from 1
_DESCRIPTION, _WEIGHTS = "words.json", "model.safetensors"


class Shape(Settings):
    words: list[str]
    dim: int
    dropout: float
    word_dim: int = 0  # of a word's vector; 0 if words have none
    n_tuned: int = 0  # the first words, whose vectors training moves
    ngrams: bool = False
    window_words: int = 0


class _Description(Settings):
    language: Language
    content_only: bool
    max_words: int
    has_dictionary: bool
    shape: Shape


class WordEncoder(Encoder):
    """A subclass makes its weights from the shape alone, and its build fills them."""

    cpu_batch_tokens = 8192

    def __init__(self, reader: Reader, shape: Shape) -> None:
        super().__init__()
        self.reader, self.shape, self.dim = reader, shape, shape.dim
        self.ids = {word: i for i, word in enumerate(shape.words, 1)}

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = _Description.model_validate_json((folder / _DESCRIPTION).read_bytes())
        dictionary = folder.resolve() / DICTIONARY if saved.has_dictionary else None
        encoder = cls(Reader(saved.language, saved.content_only, saved.max_words, dictionary), saved.shape)
        encoder.load_state_dict(load_file(folder / _WEIGHTS))
        return encoder

    def save(self, folder: Path) -> None:
        reader = self.reader
        description = _Description(
            language=reader.language,
            content_only=reader.content_only,
            max_words=reader.max_words,
            has_dictionary=reader.dictionary is not None,
            shape=self.shape,
        )
        (folder / _DESCRIPTION).write_text(description.model_dump_json(), encoding="utf-8")
        # Copies, because on a GPU a GRU's weights are views of one block, which safetensors refuses.
        save_file({k: v.to("cpu", copy=True) for k, v in self.state_dict().items()}, folder / _WEIGHTS)
        reader.copy_dictionary(folder)
