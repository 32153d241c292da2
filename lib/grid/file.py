"""A grid's file, and the cells that it stands for."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import yaml
from pydantic import BeforeValidator, Field, PositiveInt, ValidationError, model_validator

from shiwake.lib.config import Config
from shiwake.lib.encoders import ENCODERS
from shiwake.lib.errors import UserError
from shiwake.lib.methods import find_method
from shiwake.lib.protocols import Protocol, find_protocol, merged
from shiwake.lib.resources import Resources
from shiwake.lib.settings import Settings
from shiwake.lib.tables.options import ReadOptions

Metric = Literal[
    "accuracy",
    "known_accuracy",
    "exact_match",
    "macro_f1",
    "micro_f1",
    "known_macro_f1",
    "known_micro_f1",
    "auroc",
    "oracle_accuracy",
    "false_reject_rate",
    "unknown_recall",
]
_ONE_OR_MORE = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])


class Layer(Settings):
    settings: dict[str, Any] = Field(default_factory=dict)
    resources: Resources = Resources()


class Entry(Layer):
    """An encoder or a method. A plain string is its `use`."""

    use: str = Field(min_length=1)
    name: str = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        fields = {"use": given} if isinstance(given, str) else given
        if not isinstance(fields, dict):
            return given
        use = fields.get("use", fields.get("name"))
        return {"use": use, "name": str(use).rstrip("/").rpartition("/")[2]} | fields


class Columns(ReadOptions):
    split: str | None = None  # by default the column named split, if there is one
    group: str | None = None  # rows with equal values stay on one side


class Dataset(Entry):
    protocol: str | dict[str, Any] | None = None
    columns: Columns = Columns()

    @model_validator(mode="before")
    @classmethod
    def _keeps_its_version(cls, given: Any) -> Any:
        use = given.get("use") if isinstance(given, dict) else given
        if not isinstance(use, str) or not use.rpartition("/")[2].isdigit():
            return given
        return {"use": use, "name": use} | (given if isinstance(given, dict) else {})


class Exclusion(Settings):
    """Matches the cells that have one of the values given on every axis that has any."""

    dataset: Annotated[tuple[str, ...], _ONE_OR_MORE] = ()
    encoder: Annotated[tuple[str, ...], _ONE_OR_MORE] = ()
    method: Annotated[tuple[str, ...], _ONE_OR_MORE] = ()
    seed: Annotated[tuple[int, ...], _ONE_OR_MORE] = ()


class Baseline(Settings):
    """A row is compared with the row that differs from it in these alone."""

    encoder: str | None = None
    method: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        return {"method": given} if isinstance(given, str) else given


class Row(NamedTuple):
    """Of the table: the names that a cell shares with its other seeds."""

    dataset: str
    encoder: str
    method: str


@dataclass(frozen=True)
class Cell:
    row: Row
    protocol: Protocol
    config: Config
    resources: Resources

    @property
    def name(self) -> str:
        return " / ".join([*self.row, str(self.config.seed)])

    def key(self, data_sha256: str) -> str:
        """Equal for cells that would make the same model. Names and resources do not count."""
        settings = self.config.model_dump(mode="json", exclude_defaults=True)
        protocol = self.protocol.model_dump(mode="json", exclude={"settings"}, exclude_defaults=True)
        parts = settings, protocol, self.protocol.config().cleaning.model_dump(), data_sha256
        named = self.config.encoder, self.config.embedding.vectors, self.config.embedding.dictionary
        return hashlib.sha256(
            json.dumps([*parts, *filter(None, map(_stamp, named))], sort_keys=True).encode()
        ).hexdigest()


def _stamp(name: str | None) -> list[tuple[int, int]]:
    """Changes with the local file or folder of that name, if there is one."""
    if not name or name in ENCODERS:
        return []
    path = Path(name).expanduser()
    files = [file.stat() for file in sorted([path, *path.rglob("*")]) if file.is_file()]
    return [(file.st_size, file.st_mtime_ns) for file in files]


class Grid(Layer):
    name: str = Field(pattern=r"^\w[\w.-]{0,79}$")
    datasets: Annotated[list[Dataset], _ONE_OR_MORE, Field(min_length=1)]
    encoders: Annotated[list[Entry], _ONE_OR_MORE, Field(min_length=1)]
    methods: Annotated[list[Entry], _ONE_OR_MORE, Field(min_length=1)]
    seeds: list[int] | None = Field(None, min_length=1)
    protocol: str | dict[str, Any] = "default"
    exclude: list[Exclusion] = Field(default_factory=list)
    baseline: Baseline | None = None
    metrics: Annotated[tuple[Metric, ...], _ONE_OR_MORE] = ()
    max_parallel: PositiveInt = 64  # each running cell keeps three processes on the driver's node

    @classmethod
    def parse(cls, text: str | bytes, file: str = "The grid") -> Self:
        try:
            content = yaml.safe_load(text)
            if not isinstance(content, dict):
                raise UserError(f"{file} must hold name, datasets, encoders and methods: see docs/grids.md.")
            return cls.model_validate(content)
        except yaml.YAMLError as error:
            raise UserError(
                f"{file} is not valid YAML: {' '.join(str(error).split())}. Correct it."
            ) from None
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise UserError(f"{file}: {'; '.join(faults)}. docs/grids.md lists the fields.") from None

    def cells(self) -> list[Cell]:
        """Seed by seed, so that a grid stopped early has a figure in every row."""
        self._check_names()
        cells = []
        for dataset, encoder, method in product(self.datasets, self.encoders, self.methods):
            protocol = find_protocol(dataset.protocol or self.protocol)
            row, layers = Row(dataset.name, encoder.name, method.name), (self, dataset, encoder, method)
            settings = reduce(merged, (layer.settings for layer in layers))
            if taken := {"encoder", "method", "seed"} & settings.keys():
                raise UserError(f"A grid sets {min(taken)} for each cell. List it under {min(taken)}s.")
            resources = reduce(merged, (layer.resources.model_dump(exclude_unset=True) for layer in layers))
            for seed in dict.fromkeys(self.seeds or range(protocol.folds or 1)):
                if not self._is_excluded(row, seed):
                    config = protocol.config(settings, encoder=encoder.use, method=method.use, seed=seed)
                    cells.append(Cell(row, protocol, config, Resources(**resources)))
        if not cells:
            raise UserError("The exclusions leave no cell. Remove one of them.")
        return sorted(cells, key=lambda cell: cell.config.seed)

    def baseline_of(self, row: Row) -> Row:
        wanted = self.baseline or Baseline(method=self.methods[0].name)
        return row._replace(**{axis: self._name(axis, given) for axis, given in wanted if given})

    @property
    def _axes(self) -> Mapping[str, list[Entry]]:
        return {"dataset": [*self.datasets], "encoder": self.encoders, "method": self.methods}

    def _name(self, axis: str, given: str) -> str:
        names = [entry.name for entry in self._axes[axis]]
        by_use = [entry.name for entry in self._axes[axis] if entry.use == given]
        if given not in names and len(by_use) != 1:
            raise UserError(f"The grid has no {axis} named {given!r}. Name one of: {', '.join(names)}.")
        return given if given in names else by_use[0]

    def _check_names(self) -> None:
        for axis, entries in self._axes.items():
            name, n = Counter(entry.name for entry in entries).most_common(1)[0]
            if n > 1:
                raise UserError(f"{n} {axis}s are called {name!r}. Write each as {{use: …, name: …}}.")
        for method in self.methods:
            if method.use != "auto":
                find_method(method.use)
        self.baseline_of(Row("", "", ""))

    def _is_excluded(self, row: Row, seed: int) -> bool:
        def matches(rule: Exclusion) -> bool:
            names = [[self._name(axis, given) for given in getattr(rule, axis)] for axis in Row._fields]
            pairs = zip([*row, seed], [*names, rule.seed], strict=True)
            return all(not values or value in values for value, values in pairs)

        return sum(map(matches, self.exclude)) > 0  # every rule is tried, which checks its names
