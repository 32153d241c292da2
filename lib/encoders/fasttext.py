"""Paper B's fastText baseline: word vectors summed with TF-IDF weights. A loss moves the vectors."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from shiwake.lib.config import Config
from shiwake.lib.encoders import Fetch, word_vectors
from shiwake.lib.encoders.bag import Bag, is_tuned
from shiwake.lib.encoders.reader import Reader
from shiwake.lib.encoders.tokens import Tokens
from shiwake.lib.encoders.word_encoder import Shape


class FastText(Bag):
    table: Tensor

    def __init__(self, reader: Reader, shape: Shape) -> None:
        super().__init__(reader, shape)
        self.register_buffer("table", torch.empty(len(self.idf), shape.dim))
        self.shifts = nn.Parameter(torch.zeros(1 + shape.n_tuned, shape.dim))

    @classmethod
    def build(cls, config: Config, texts: Sequence[str], fetch: Fetch) -> Self:
        wanted = config.embedding
        kind = wanted.terms or ("words" if is_tuned(config) else "content")
        reader = Reader.for_texts(texts, wanted, content_only=kind == "content")
        read = reader.all_words(texts)
        counts = Counter(chain.from_iterable(map(dict.fromkeys, read)))
        if wanted.vectors:
            found = word_vectors.pretrained(wanted.vectors, counts, wanted.max_words, fetch)
        else:
            found = word_vectors.trained(read, wanted.dim or 300, config.seed)
        words, table = word_vectors.as_table(counts, found)
        dim = table.shape[1]
        shape = Shape(words=words, dim=dim, dropout=wanted.dropout, word_dim=dim, n_tuned=len(counts))
        encoder = cls(reader, shape)
        encoder.set_idf(counts, len(texts))
        encoder.table.copy_(torch.from_numpy(table))
        # One factor for all, which changes no cosine and lets one learning rate suit every source.
        encoder.table /= encoder.table.norm(dim=1).mean().clamp(min=1e-12)
        return encoder

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        _, ids, values, starts = weights = self.weights(batch)
        fixed = embedding_bag(ids, self.table, starts, mode="sum", per_sample_weights=values)
        return fixed + self.learned(weights, self.shifts)
