"""The training loop: the same in one process and in Ray Train's workers, on a CPU or a GPU."""

import copy
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from shiwake.lib import checkpoints
from shiwake.lib.batches import draw_batches
from shiwake.lib.config import Recipe
from shiwake.lib.encoders.base import Encoder
from shiwake.lib.encoders.tokens import Tokens
from shiwake.lib.errors import UserError
from shiwake.lib.progress import Advance, Epoch, Notice, tell
from shiwake.lib.rows import Ints
from shiwake.lib.workers import average_gradients, from_all_workers, my_share

Encode = Callable[[Sequence[Tokens]], Tensor]
_WARM_UP = 0.1


class Objective(nn.Module):
    """What the loop minimises over a list of texts."""

    stage: str
    tokens: Sequence[Tokens]
    paired_by: Ints | None = None

    def start_epoch(self, rng: np.random.Generator) -> None:
        """May change the tokens. rng is the same on every worker."""

    def forward(self, encode: Encode, batch: Ints) -> Tensor:
        raise NotImplementedError

    def metrics(self, loss: float) -> dict[str, float]:
        raise NotImplementedError


def tune(
    encoder: Encoder, objective: Objective, recipe: Recipe, seed: int, validate: Callable[[], float] | None
) -> None:
    """With validate (higher is better), stops when patience runs out and keeps the best epoch."""
    device, rng = encoder.device, np.random.default_rng(seed)
    both = nn.ModuleList([encoder, objective]).to(device)
    rates = recipe.learning_rate, recipe.head_learning_rate
    groups = [{"params": [p for p in part.parameters() if p.requires_grad]} for part in both]
    parameters = [p for group in groups for p in group["params"]]
    optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    use_bf16 = encoder.mixed_precision and _has_bf16(device)

    def encode(batch: Sequence[Tokens]) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=use_bf16):
            vectors: Tensor = encoder(batch)
        return vectors.float()

    def state() -> checkpoints.State:
        """Without the encoder's frozen weights, which an attempt builds anew."""
        return {
            "parameters": [p.data for p in parameters],
            "buffers": list(objective.buffers()),
            "optimiser": optimiser.state_dict(),
            "random": (rng.bit_generator.state, torch.get_rng_state()),
            "progress": (epoch + 1, best_score, last_gain, best_state),
        }

    first_epoch, best_score, last_gain, best_state = 0, -np.inf, 0, None
    kept = checkpoints.current.get()
    if kept and (earlier := kept.start_loop()):
        _copy(earlier["parameters"] + earlier["buffers"], [*parameters, *objective.buffers()])
        optimiser.load_state_dict(earlier["optimiser"])
        rng.bit_generator.state, torch_state = earlier["random"]
        torch.set_rng_state(torch_state)
        first_epoch, best_score, last_gain, best_state = earlier["progress"]
        earlier.clear()
        tell(Notice(f"Resuming after epoch {first_epoch}."))
    for epoch in range(first_epoch, recipe.epochs):
        both.train()
        # A checkpoint holds no GPU's random state, so each epoch's dropout there starts from its own seed.
        torch.cuda.manual_seed(seed * recipe.epochs + epoch)
        started, total = time.perf_counter(), torch.zeros(1, device=device)
        objective.start_epoch(rng)
        batches = draw_batches(
            np.array([encoder.training_length(tokens) for tokens in objective.tokens]),
            rng,
            size=recipe.batch_size,
            max_tokens=recipe.batch_tokens,
            paired_by=objective.paired_by,
        )
        for i, batch in enumerate(batches):
            done = (epoch + (i + 0.5) / len(batches)) / recipe.epochs
            factor = min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)) if recipe.schedule == "linear" else 1
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * factor
            loss = objective(encode, my_share(batch))
            loss.backward()
            average_gradients(parameters)
            nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
            optimiser.step()
            optimiser.zero_grad()
            total += loss.detach()
            tell(Advance(objective.stage, epoch * len(batches) + i + 1, recipe.epochs * len(batches)))

        mean_loss = float(from_all_workers(total).mean()) / len(batches)
        if not np.isfinite(mean_loss):
            raise UserError(f"Training diverged in epoch {epoch + 1}. Lower tuning.learning_rate.")
        metrics = objective.metrics(mean_loss) | {"epoch_seconds": time.perf_counter() - started}
        if validate:
            # The first worker's score counts for all, so that they stop together.
            score = metrics["dev_accuracy"] = float(from_all_workers(total.new_tensor([validate()]))[0])
            last_gain = epoch if score > best_score else last_gain
            if score >= best_score:
                best_score, best_state = score, copy.deepcopy([p.data for p in parameters])
        tell(Epoch(epoch + 1, metrics))
        if validate and epoch - last_gain >= recipe.patience:
            break
        if kept and epoch + 1 < recipe.epochs:
            kept.offer(state, device)
    if best_state:
        _copy(best_state, parameters)
    both.eval()


def _copy(sources: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.data.copy_(source)


def _has_bf16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
