"""Everything that decides what a training run makes. It is saved with the model."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError

from shiwake.lib.cleaning import Cleaning
from shiwake.lib.errors import UserError
from shiwake.lib.settings import Settings


class Embedding(Settings):
    """How texts become vectors. None leaves the choice to the encoder, which ignores what is not its own."""

    pooling: Literal["mean", "cls"] | None = None
    prompt: str | None = None
    window_tokens: int | None = Field(default=None, ge=8)
    max_tokens: PositiveInt = 8192
    vectors: str | None = None  # a .vec or .bin file, or a pretrained encoder to derive word vectors from
    max_words: int = Field(default=50_000, ge=0)  # of those vectors, besides the training texts' own
    dictionary: str | None = None  # MeCab's
    terms: Literal["content", "words", "ngrams"] | None = None
    dim: int | None = Field(default=None, ge=2, multiple_of=2)
    dropout: float = Field(default=0.3, ge=0, lt=1)


@dataclass(frozen=True)
class Recipe:
    """The training loop's settings, which each encoder chooses for itself."""

    epochs: int
    batch_size: int
    batch_tokens: int  # a batch of long texts ends early, which bounds its memory
    learning_rate: float
    head_learning_rate: float  # of the loss's own weights
    weight_decay: float
    schedule: Literal["linear", "constant"]
    patience: int  # epochs without a gain before stopping; 0 runs them all
    typos: float = 0  # the share of texts that each epoch reads with typing slips


class Tuning(Settings):
    """The user's changes to the encoder's recipe."""

    epochs: PositiveInt | None = None
    batch_size: int | None = Field(default=None, ge=2)
    batch_tokens: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    head_learning_rate: PositiveFloat | None = None
    weight_decay: float | None = Field(default=None, ge=0)
    schedule: Literal["linear", "constant"] | None = None
    patience: int | None = Field(default=None, ge=0)
    typos: float | None = Field(default=None, ge=0, le=1)
    stop_on: Literal["fit", "held_out"] = "fit"
    unlabelled_epochs: PositiveInt = 1

    def over(self, recipe: Recipe) -> Recipe:
        return replace(recipe, **self.model_dump(include=set(vars(recipe)), exclude_none=True))


class Loss(Settings):
    min_scale: PositiveFloat = 10.0
    scale: PositiveFloat = 16.0
    margin: float = Field(default=0.2, ge=0, lt=1)
    temperature: PositiveFloat = 0.1
    candidates: Literal["batch", "paper", "hard"] = "batch"
    n_candidates: int = Field(default=4, ge=2)


class Decision(Settings):
    k: int = Field(default=5, ge=1, le=1000)
    k_limit: Literal["nearest_class", "smallest_class"] = "nearest_class"
    local: bool = True  # measure a distance against how far the training text's own neighbours are
    novelty: Literal["distance", "probability", "margin"] | None = None


class Config(Settings):
    encoder: str = "auto"
    method: str = "auto"
    seed: int = Field(default=0, ge=0, lt=2**32)
    false_reject: float = Field(default=0.05, ge=0, lt=1)
    unknown_label: str | None = None  # of the rows that are examples of what belongs to no class
    on_traffic: bool | None = (
        None  # set the threshold on the rows given to `calibrate`; None: as the champion
    )
    int8: bool = True
    shortcut: bool = True
    cleaning: Cleaning = Cleaning()
    embedding: Embedding = Embedding()
    tuning: Tuning = Tuning()
    loss: Loss = Loss()
    decision: Decision = Decision()

    @classmethod
    def parse(cls, settings: Any = None, **flags: Any) -> Self:
        """From a mapping of settings; each flag that is not None overrides its own."""
        if not isinstance(settings or {}, dict):
            raise UserError("Settings must be `name: value` pairs, as in `method: frozen`.")
        try:
            return cls.model_validate((settings or {}) | {k: v for k, v in flags.items() if v is not None})
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))} = {e['input']!r}: {e['msg']}" for e in error.errors())
            raise UserError(f"Bad settings: {'; '.join(faults)}. docs/settings.md lists them all.") from None

    @classmethod
    def read(cls, path: Path | None, **flags: Any) -> Self:
        try:
            return cls.parse(path and yaml.safe_load(path.read_bytes()), **flags)
        except (OSError, yaml.YAMLError) as error:
            raise UserError(f"Cannot read the settings in {path}: {error}. Give a YAML file.") from None
