"""Paper A's BiGRU: each feature's highest value over the words of a text."""

import math

import torch
from torch import Tensor

from shiwake.lib.encoders.recurrent import Recurrent


class BiGru(Recurrent):
    def passages(self, text: str) -> tuple[list[list[str]], bool]:
        words, truncated = self.reader.words(text)
        return [words], truncated

    def pool(self, states: Tensor, mask: Tensor, n_windows: Tensor) -> Tensor:
        peaks = states.masked_fill(~mask[..., None], -math.inf).max(1).values
        if len(peaks) == len(n_windows):
            return peaks
        return torch.stack([part.amax(0) for part in peaks.split(n_windows.tolist())])
