"""What a pretrained encoder's folder says about its use: window, prompt, pooling and dense layers."""

import json
from pathlib import Path
from typing import Any, Self

from shiwake.lib.config import Embedding
from shiwake.lib.errors import UserError
from shiwake.lib.settings import Settings

FILE = "layout.json"
_POOLINGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "lasttoken": "lasttoken",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
}


class Dense(Settings):
    folder: str
    activation: str  # a class in torch.nn


class Layout(Settings):
    window_tokens: int
    max_tokens: int
    lower_case: bool
    prompt: str
    pool_prompt: bool
    pooling: str
    dense: tuple[Dense, ...]

    @classmethod
    def saved(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / FILE).read_bytes())

    @classmethod
    def of_pretrained(cls, folder: Path, wanted: Embedding) -> Self:
        """Reads the files of sentence-transformers where there are any; otherwise the mean of 512 tokens."""

        def read(*parts: str) -> Any:
            path = folder.joinpath(*parts)
            return json.loads(path.read_bytes()) if path.is_file() else {}

        pooling, dense, modules = {}, [], read("modules.json")
        for module in modules:
            kind, config = module["type"].rpartition(".")[2], read(module["path"], "config.json")
            if config.get("use_residual"):
                kind = f"residual {kind}"
            if kind == "Pooling":
                pooling = config
            elif kind == "Dense":
                activation = config["activation_function"].rpartition(".")[2]
                dense.append(Dense(folder=module["path"], activation=activation))
            # A last Normalize changes no cosine; an earlier one would change what follows it.
            elif kind != "Transformer" and (kind != "Normalize" or module is not modules[-1]):
                raise UserError(f"The encoder in {folder} has a {kind} module. Choose one without it.")
        modes = [mode for key, mode in _POOLINGS.items() if pooling.get(f"pooling_mode_{key}")]
        mode = wanted.pooling or pooling.get("pooling_mode") or "+".join(modes) or "mean"
        if mode not in ("mean", "cls", "max", "lasttoken"):
            raise UserError(f"The encoder in {folder} pools by {mode}. Set embedding.pooling to mean or cls.")

        model, reading = read("config.json"), read("sentence_bert_config.json")
        positions = model.get("max_position_embeddings", model.get("n_positions", 512)) - first_position(
            model
        )
        usual = reading.get("max_seq_length") or min(
            read("tokenizer_config.json").get("model_max_length", 512), 512
        )
        about = read("config_sentence_transformers.json")
        prompt = (about.get("prompts") or {}).get(about.get("default_prompt_name")) or ""
        return cls(
            window_tokens=min(wanted.window_tokens or usual, positions),
            max_tokens=wanted.max_tokens,
            lower_case=reading.get("do_lower_case", False),
            prompt=prompt if wanted.prompt is None else wanted.prompt,
            pool_prompt=pooling.get("include_prompt", True),
            pooling=mode,
            dense=tuple(dense),
        )


def first_position(model: dict[str, Any]) -> int:
    """RoBERTa and its relatives count positions from just after the padding id."""
    is_roberta = model.get("model_type") in ("roberta", "xlm-roberta", "camembert", "mpnet", "luke")
    return model.get("pad_token_id", 1) + 1 if is_roberta else 0
