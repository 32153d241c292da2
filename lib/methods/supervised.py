"""A method's loss over labelled texts, with Paper A's same-label term added where the method has it."""

import random
from collections.abc import Sequence
from pkgutil import resolve_name

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from shiwake.lib import config
from shiwake.lib.altering import mistype
from shiwake.lib.encoders.base import Encoder
from shiwake.lib.encoders.tokens import by_length
from shiwake.lib.loop import Encode, Objective
from shiwake.lib.methods import Method
from shiwake.lib.methods.base import Loss
from shiwake.lib.methods.same_label import in_batch_candidates, same_label_loss
from shiwake.lib.rows import Ints
from shiwake.lib.rule import Targets

_CENTROID_ROWS = 20  # a class


class Supervised(Objective):
    stage = "Training"

    def __init__(
        self,
        encoder: Encoder,
        texts: Sequence[str],
        targets: Targets,
        method: Method,
        options: config.Loss,
        typos: float = 0,
    ) -> None:
        super().__init__()
        self.texts, self.tokenize, self.typos = texts, encoder.tokenize, typos
        self.tokens = self.tidy = tokens = encoder.tokenize(texts)
        self.set_ids, self.options = targets.set_ids, options
        self.candidates = options.candidates if method.same_label else None
        if method.needs_pairs or self.candidates in ("batch", "hard"):
            self.paired_by = targets.set_ids
        # The rows of one label set lie side by side in `order`, from `starts`; `places` undoes the order.
        shuffled = torch.randperm(len(tokens)).numpy()
        self.order = shuffled[np.argsort(self.set_ids[shuffled], kind="stable")]
        self.places, self.sizes = np.argsort(self.order), np.bincount(self.set_ids)
        self.starts = self.sizes.cumsum() - self.sizes

        def centroids() -> Tensor:
            sample = np.flatnonzero(self.places - self.starts[self.set_ids] < _CENTROID_ROWS)
            vectors = normalize(
                torch.from_numpy(encoder.embed_tokens([tokens[i] for i in sample.tolist()]).vectors)
            )
            return normalize(torch.from_numpy(targets.sets[self.set_ids[sample]].T).float() @ vectors)

        self.loss: Loss = resolve_name(str(method.loss))(encoder.dim, targets, options)
        self.loss.start(centroids)

    def start_epoch(self, rng: np.random.Generator) -> None:
        if self.typos:
            slips = random.Random(rng.random())
            self.tokens = self.tokenize(
                [mistype(t, slips) if slips.random() < self.typos else t for t in self.texts]
            )

    def forward(self, encode: Encode, batch: Ints) -> Tensor:
        vectors = encode([self.tokens[i] for i in batch])
        set_ids = torch.from_numpy(self.set_ids[batch]).to(vectors.device)
        loss: Tensor = self.loss(vectors, set_ids)
        if self.candidates is None:
            return loss
        n = self.options.n_candidates
        if self.candidates != "paper":
            products, present = in_batch_candidates(vectors, set_ids, n, hard=self.candidates == "hard")
            # Undivided, a wide encoder's products make this term swamp the main one.
            return loss + same_label_loss(products / vectors.shape[1] ** 0.5, present)
        rows, exist = self.draw_candidates(batch)
        drawn = [self.tokens[i] for i in rows.ravel().tolist()]
        parts = list(by_length([t.length for t in drawn], 1 << 20, slack=0.5))
        others = torch.cat([encode([drawn[i] for i in part]) for part in parts])[
            np.argsort(np.concatenate(parts))
        ]
        products = (others.view(len(batch), n, -1) * vectors[:, None]).sum(2)
        return loss + same_label_loss(products, torch.from_numpy(exist).to(vectors.device))

    def draw_candidates(self, batch: Ints) -> tuple[Ints, np.ndarray]:
        """From all the rows, as the paper does: (batch, n), the right one first, and which of them exist."""
        n, total = self.options.n_candidates, len(self.order)
        start, size = self.starts[self.set_ids[batch], None], self.sizes[self.set_ids[batch], None]
        chance = torch.rand(len(batch), n, dtype=torch.float64).numpy()
        right = (
            start + (self.places[batch, None] - start + 1 + (chance[:, :1] * (size - 1)).astype(int)) % size
        )
        wrong = (start + size + (chance[:, 1:] * (total - size)).astype(int)) % total
        return self.order[np.hstack([right, wrong])], np.hstack([size > 1, np.repeat(size < total, n - 1, 1)])

    def metrics(self, loss: float) -> dict[str, float]:
        return {"loss": loss} | self.loss.metrics()
