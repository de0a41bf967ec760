"""The claims file (see docs/reference/claims.md)."""

import re
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from wazn.audit.claims.printed import Figure
from wazn.packages.lora_plan import Module, Shape
from wazn.packages.runtime.toml_files import Section, locate, read_toml

Count = Annotated[int, Field(gt=0, le=10**7, strict=True)]
Index = Annotated[int, Field(ge=0, le=10**7, strict=True)]
Layers = Annotated[tuple[Index, ...], Field(min_length=1)]
Runs = Annotated[Count, Field(le=10_000)]
Position = Literal["word-first", "word-last", "word-mean", "final"]
Sha256 = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")]


def _parse_wins(value: Any) -> Any:
    match = re.fullmatch(r"\s*(\d{1,7})\s*(?:(?:/|of)\s*(\d{1,7}))?\s*", str(value))
    if match is None:
        raise ValueError('give a count, such as 4 or "4/5"')
    return int(match[1]), match[2] and int(match[2])


def _print_wins(wins: tuple[int, int | None]) -> str:
    return "/".join(str(count) for count in wins if count is not None)


Wins = Annotated[tuple[int, int | None], BeforeValidator(_parse_wins), PlainSerializer(_print_wins)]


def _check_folds(value: Any) -> Any:
    sizes = value if isinstance(value, list | tuple) else [value]
    count = len(sizes) if sizes is value else value
    if not all(type(size) is int and size > 0 for size in sizes) or not 1 <= count <= 10_000:
        raise ValueError("give the number of folds, up to 10,000, or a list of their sizes")
    return value


Folds = Annotated[int | tuple[int, ...], BeforeValidator(_check_folds)]


class Data(Section):
    test: Count | None = None
    train: Count | None = None
    dev: Count | None = None
    items: Count | None = None
    sha256: Sha256 | None = None


class Protocol(Section):
    """What the paper did. A choice that is None is one that the paper leaves unstated."""

    target: str = "pos"
    runs: Runs | None = None
    folds: Folds | None = None
    first_layer: Literal[0, 1] | None = None
    controls: Annotated[Count, Field(le=10_000)] | None = None
    control_pool: Literal["unselected", "all"] | None = None
    sd: Literal["population", "sample"] | None = None
    probe: Literal["logistic", "ridge", "mlp", "other"] | None = None
    c: Annotated[float, Field(ge=1e-6, le=1e4)] | None = None
    alpha: Annotated[float, Field(ge=1e-6, le=1e12)] | None = None
    ranking: Literal["accuracy", "macro-f1", "separation", "cka"] | None = None
    refit: bool | None = None
    position: Position | None = None
    prompt: str | None = None
    assumed: tuple[str, ...] = ()


class Model(Shape):
    name: str
    aliases: tuple[str, ...] = ()
    sha256: Sha256 | None = None


class ClassRow(Section):
    """A class's changes: the selected layers' score less the controls' mean."""

    name: str
    support: Count | None = None
    precision: Figure | None = None
    recall: Figure | None = None
    f1: Figure | None = None


class Row(Section):
    """One line of a table. Where it shares a key with [data] or [protocol], it overrides that."""

    model: Annotated[str, Field(min_length=1)]
    task: str | None = None
    condition: str | None = None
    test: Count | None = None
    runs: Runs | None = None
    folds: Folds | None = None
    position: Position | None = None
    prompt: str | None = None
    k: Count | None = None
    layer: Index | None = None
    layers: Layers | None = None
    control_layers: tuple[Layers, ...] | None = None
    accuracy: Figure | None = None
    accuracy_sd: Figure | None = None
    macro_f1: Figure | None = None
    scores: dict[str, Figure] = Field(default_factory=dict)
    control_mean: Figure | None = None
    control_sd: Figure | None = None
    difference: Figure | None = None
    wins: Wins | None = None
    percentile: Figure | None = None
    macro_f1_difference: Figure | None = None
    p: Figure | None = None
    classes: tuple[ClassRow, ...] = ()

    @property
    def identity(self) -> tuple[object, ...]:
        """What tells it from the table's other rows."""
        view = self.position, self.prompt
        return self.model, self.task, self.condition, *view, self.k, self.layer, self.layers

    @property
    def has_controls(self) -> bool:
        """Whether it compares its layers with other sets of layers."""
        return bool(self.control_mean or self.control_layers or self.wins or self.difference)


class SuccessRule(Section):
    """Success is declared when the selected layers strictly beat `beats` of the controls."""

    controls: Annotated[Count, Field(le=1_000)]
    beats: Index = 0
    above_mean: bool = False
    false_positive_rate: Figure | None = None


class Lora(Section):
    model: str
    layers: Layers
    modules: Annotated[tuple[Module, ...], Field(min_length=1)]
    rank: Count
    alpha: Annotated[float, Field(gt=0)] | None = None
    steps: Count | None = None
    parameters: Annotated[int, Field(gt=0, strict=True)] | None = None


class Claims(Section):
    title: str
    authors: str = ""
    unit: Literal["percent", "fraction"] = "percent"
    data: Data = Data()
    protocol: Protocol = Protocol()
    model: tuple[Model, ...] = ()
    row: Annotated[tuple[Row, ...], Field(max_length=5_000)]
    success_rule: SuccessRule | None = None
    lora: Lora | None = None

    @property
    def scale(self) -> int:
        """What a fraction is multiplied by in this paper's tables."""
        return 100 if self.unit == "percent" else 1

    def as_json(self) -> dict[str, Any]:
        """Plain data that `model_validate` reads back. Figures are text, to keep their digits."""
        return self.model_dump(mode="json", exclude_none=True)

    def described(self, name: str) -> Model:
        """The `[[model]]` of this name, or one of which only the name is known."""
        named = (model for model in self.model if model.name.casefold() == name.casefold())
        return next(named, Model(name=name))

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if not self.row:  # pydantic's own length check would also blame a file whose rows are bad
            raise ValueError("row: give at least one")
        contests = Counter(row.identity for row in self.row if row.has_controls)
        for number, row in enumerate(self.row, 1):
            if row.has_controls and contests[row.identity] > 1:
                raise ValueError(
                    f"row[{number}].k: another row has the same model and k. If both are meant, "
                    "give each its `task` or `condition`"
                )
            if self.model and self.described(row.model) not in self.model:
                raise ValueError(f"row[{number}].model: no [[model]] is named {row.model!r}")
            if len({entry.name.casefold() for entry in row.classes}) < len(row.classes):
                raise ValueError(f"row[{number}].classes: a class is there twice")
            if row.layer is not None and row.layers is not None:
                raise ValueError(f"row[{number}].layer: give `layer` or `layers`, not both")
            if not (test := row.test or self.data.test):
                raise ValueError("data.test: this key is required, unless every row has a `test`")
            folds = row.folds or self.protocol.folds
            if isinstance(folds, tuple) and sum(folds) != test:
                raise ValueError(
                    f"{f'row[{number}]' if row.folds else 'protocol'}.folds: the sizes add up to "
                    f"{sum(folds):,}, and not to the {test:,} test items"
                )
        scores = [float(row.accuracy) for row in self.row if row.accuracy]
        if scores and (max(scores) <= 1) != (self.unit == "fraction"):
            other = "fraction" if self.unit == "percent" else "percent"
            raise ValueError(f'unit: the accuracies are not in {self.unit}; set unit = "{other}"')
        return self


def load_claims(name: str | Path) -> Claims:
    """Read a built-in claims file or the user's. Numbers keep the digits that were typed."""
    return read_toml(locate(name, Path(__file__).parent), Claims, parse_float=Decimal)
