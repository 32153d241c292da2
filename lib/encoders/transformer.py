"""Any Hugging Face encoder, with the pooling, dense layers and prompt that its folder names."""

import math
import re
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from shiwake.lib.config import Config, Recipe
from shiwake.lib.encoders import Fetch
from shiwake.lib.encoders import layout as layouts
from shiwake.lib.encoders.base import Encoder, pad
from shiwake.lib.encoders.dropout import QuickDropout
from shiwake.lib.encoders.export import export_float32
from shiwake.lib.encoders.layout import Dense, Layout
from shiwake.lib.encoders.tokens import Tokens
from shiwake.lib.encoders.windows import Windows
from shiwake.lib.errors import UserError
from shiwake.lib.quiet import muted

_TRAINING_WINDOWS = 2  # drawn from a long text at each step, which bounds a batch's memory
_UNUSED_WEIGHTS = re.compile(r"^(pooler|decoder)")
_LONGEST_PLAIN = 512  # plain attention takes memory in the square of the window


class Transformer(Encoder):
    mixed_precision = True

    def __init__(self, folder: Path, layout: Layout) -> None:
        super().__init__()
        self.layout, self.windows = layout, Windows(folder, layout)
        self.backbone = load_backbone(folder)
        self._attention = self.backbone.config._attn_implementation
        # Most of the weights, and a few thousand texts touch too few of them to move them for the better.
        self.backbone.get_input_embeddings().requires_grad_(False)
        self.dense = nn.ModuleList(_dense(folder, layer) for layer in layout.dense)
        self.dim = self.backbone.config.hidden_size
        for layer in self.dense.modules():
            if isinstance(layer, nn.Linear):
                self.dim = layer.out_features

    @classmethod
    def build(cls, config: Config, texts: Sequence[str], fetch: Fetch) -> Self:
        folder = fetch(config.encoder)
        return cls(folder, Layout.of_pretrained(folder, config.embedding))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folder, Layout.saved(folder))

    def save(self, folder: Path) -> None:
        # Under today's names, which the graphs go by. BERT's own files still say gamma and beta.
        self.backbone.save_pretrained(folder, max_shard_size="1000GB", save_original_format=False)
        self.windows.tokenizer.save(folder)
        dense = tuple(d.model_copy(update={"folder": f"dense{i}"}) for i, d in enumerate(self.layout.dense))
        for description, layer in zip(dense, self.dense, strict=True):
            (folder / description.folder).mkdir()
            save_file(layer.state_dict(), folder / description.folder / "model.safetensors")
        (folder / layouts.FILE).write_text(
            self.layout.model_copy(update={"dense": dense}).model_dump_json(), encoding="utf-8"
        )
        export_float32(folder)

    def recipe(self, n_rows: int) -> Recipe:
        batch_size, sizes = 32 if n_rows < 2000 else 64, self.backbone.config
        is_small = sizes.hidden_size <= 512
        return Recipe(
            epochs=min(10, max(3 if n_rows < 6000 else 2, math.ceil(60 * batch_size / n_rows))),
            batch_size=batch_size,
            batch_tokens=4096,
            learning_rate=(1e-4 if sizes.num_hidden_layers <= 6 else 5e-5) if is_small else 4e-5,
            head_learning_rate=3e-3,
            weight_decay=0.01,
            schedule="linear",
            patience=0,
            typos=0.25 if n_rows < 2000 else 0,
        )

    def train(self, mode: bool = True) -> Self:
        """With dropout, a CPU's fused attention falls back on float32. Plain code is then quicker."""
        is_plain = mode and self.device.type == "cpu" and self.layout.window_tokens <= _LONGEST_PLAIN
        if (wanted := "eager" if is_plain else self._attention) != self.backbone.config._attn_implementation:
            self.backbone.set_attn_implementation(wanted)
        return super().train(mode)

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        return self.windows.split(texts)

    def training_length(self, tokens: Tokens) -> int:
        return sum(map(len, tokens.windows[:_TRAINING_WINDOWS]))

    def forward(self, batch: Sequence[Tokens]) -> Tensor:
        texts = [tokens.windows for tokens in batch]
        if self.training:
            texts = [[t[i] for i in torch.randperm(len(t))[:_TRAINING_WINDOWS].tolist()] for t in texts]
        pad_id = getattr(self.backbone.config, "pad_token_id", None) or 0
        ids, mask = pad([window for text in texts for window in text], pad_id, self.device)
        network = self.backbone.get_encoder() if self.backbone.config.is_encoder_decoder else self.backbone
        with QuickDropout() if self.training and ids.is_cpu else nullcontext():
            vectors = self._pool(network(input_ids=ids, attention_mask=mask.long())[0], mask)
        for layer in self.dense:
            vectors = layer(vectors)
        if len(vectors) == len(texts):
            return vectors
        return torch.stack([part.mean(0) for part in vectors.split([len(text) for text in texts])])

    def _pool(self, states: Tensor, mask: Tensor) -> Tensor:
        first = len(self.windows.opening) if self.layout.prompt and not self.layout.pool_prompt else 0
        if self.layout.pooling == "cls":
            return states[:, first]
        if self.layout.pooling == "lasttoken":
            return states[torch.arange(len(states)), mask.sum(1) - 1]
        states, mask = states[:, first:], mask[:, first:]
        if self.layout.pooling == "max":
            return states.masked_fill(~mask[..., None], -math.inf).amax(1)
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


def load_backbone(folder: Path) -> Any:
    transformers.logging.disable_progress_bar()
    # Left to config.json, attn_implementation could name a kernel to download and run.
    safe: dict[str, Any] = {"trust_remote_code": False, "attn_implementation": None}
    try:
        with muted():
            backbone, found = transformers.AutoModel.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True, **safe
            )
        # transformers would only log these, and start them at random.
        if lacked := sorted(key for key in found["missing_keys"] if not _UNUSED_WEIGHTS.search(key)):
            raise ValueError(f"its weights lack {lacked[0]}.")
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        reason = str(error).splitlines()[0]
        raise UserError(f"Cannot load the encoder in {folder}: {reason} Choose another --encoder.") from None
    return backbone


def _dense(folder: Path, description: Dense) -> nn.Module:
    path = folder / description.folder / "model.safetensors"
    pickled = path.with_name("pytorch_model.bin")
    weights = load_file(path) if path.is_file() else torch.load(pickled, "cpu", weights_only=True)
    n_out, n_in = weights["linear.weight"].shape
    layer = nn.Sequential()
    layer.add_module("linear", nn.Linear(n_in, n_out, bias="linear.bias" in weights))
    layer.add_module("activation", getattr(nn, description.activation)())
    layer.load_state_dict(weights)
    return layer
