"""TF-IDF. Untuned it is Paper B's baseline; under a loss, a learned linear map of the weights."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import Self

import torch
from torch import Tensor, nn

from shiwake.lib.config import Config
from shiwake.lib.encoders import Fetch
from shiwake.lib.encoders.bag import Bag, is_tuned
from shiwake.lib.encoders.reader import Reader
from shiwake.lib.encoders.tokens import Tokens
from shiwake.lib.encoders.word_encoder import Shape
from shiwake.lib.words import is_unspaced

# The index is dense, so columns give way as rows grow: it takes 64 MB up to 16,384 texts, and 4 KB a text on.
_INDEX_CELLS, _FEWEST_COLUMNS, _MOST_COLUMNS = 1 << 24, 1024, 8192
_SPREAD = 8  # the columns that a term is spread over when there are too few for one each
_TUNED_DIM, _MOST_TUNED_TERMS = 128, 100_000


class TfIdf(Bag):
    columns: Tensor
    signs: Tensor

    def __init__(self, reader: Reader, shape: Shape) -> None:
        super().__init__(reader, shape)
        n = len(self.idf)
        if shape.word_dim:
            self.table = nn.Parameter(torch.randn(n, shape.dim) * 0.01)
            return
        self.log_gains = nn.Parameter(torch.zeros(n))  # all that unlabelled texts can tune
        if len(shape.words) <= shape.dim:
            columns, signs = (torch.arange(n)[:, None] - 1).clamp(min=0), torch.ones(n, 1)
        else:  # a sparse random projection (Kane and Nelson 2014): cosines err by about 1 / sqrt(dim)
            spread = min(_SPREAD, shape.dim)
            block = shape.dim // spread
            columns = torch.randint(block, (n, spread)) + block * torch.arange(spread)
            signs = (2 * torch.randint(2, (n, spread)) - 1) / spread**0.5
        self.register_buffer("columns", columns)
        self.register_buffer("signs", signs)

    @classmethod
    def build(cls, config: Config, texts: Sequence[str], fetch: Fetch) -> Self:
        wanted, tuned = config.embedding, is_tuned(config)
        kind = wanted.terms or ("ngrams" if tuned else "content")
        reader = Reader.for_texts(texts, wanted, content_only=kind == "content")
        read = reader.all_words(texts)
        counts = Counter(
            chain.from_iterable(dict.fromkeys(_with_ngrams(w) if kind == "ngrams" else w) for w in read)
        )
        # Every word stays. An n-gram of one text alone is mostly noise, and they outnumber all the rest.
        terms = [term for term, n in counts.most_common() if n > 1 or " " not in term]
        if tuned:
            terms, dim = terms[:_MOST_TUNED_TERMS], wanted.dim or _TUNED_DIM
        else:
            affordable = min(_MOST_COLUMNS, max(_FEWEST_COLUMNS, _INDEX_CELLS // len(texts)))
            dim = min(len(terms), wanted.dim or affordable)
        shape = Shape(
            words=terms, dim=dim, dropout=wanted.dropout, word_dim=dim * tuned, ngrams=kind == "ngrams"
        )
        encoder = cls(reader, shape)
        encoder.set_idf(counts, len(texts))
        return encoder

    def terms(self, words: list[str]) -> list[str]:
        return _with_ngrams(words) if self.shape.ngrams else words

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        if self.shape.word_dim:
            return self.learned(self.weights(batch), self.table)
        rows, ids, values, _ = self.weights(batch)
        cells = self.columns[ids] + self.dim * rows[:, None]
        parts = self.signs[ids] * (values * self.log_gains[ids].exp())[:, None]
        vectors = parts.new_zeros(len(batch) * self.dim).index_add(0, cells.flatten(), parts.flatten())
        return vectors.view(len(batch), self.dim)


def _with_ngrams(words: list[str]) -> list[str]:
    """Also the pairs of words, the first word as such, and runs of characters. Only those have a space."""
    return [*words, *map(" ".join, pairwise(["", *words])), *chain.from_iterable(map(_runs, words))]


@lru_cache(maxsize=1 << 16)
def _runs(word: str) -> tuple[str, ...]:
    marked, sizes = (word[:30], (1, 2)) if is_unspaced(word) else (f"<{word[:30]}>", (4,))
    return tuple(f"{marked[i : i + n]} " for n in sizes for i in range(len(marked) - n + 1))
