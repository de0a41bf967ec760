"""A recipe says which words go through which model, and how. The built-in ones lie here."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from wazn.packages.toml_files import Section, locate, read_toml

Position = Literal["word-last", "word-mean", "final"]


class Data(Section):
    """Where the items come from: a count of lexicon words, a file, or a pinned download."""

    words: PositiveInt | None = None
    path: str | None = None
    url: Annotated[str, Field(pattern="^https?://")] | None = None
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None
    licence: str = "not stated"
    credit: str = ""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.words, self.path, self.url].count(None) != 2:
            raise ValueError("give exactly one of words, path and url")
        if self.url and not self.sha256:
            raise ValueError("a url needs its sha256")
        return self


class Shares(Section):
    """The splits' relative sizes, for data that brings no split of its own."""

    train: PositiveFloat = 70
    dev: PositiveFloat = 15
    test: PositiveFloat = 15


class Recipe(Section):
    """The keys of a recipe file (see docs/build.md)."""

    name: str
    model: str | None = None
    prompt: str = "{surface}"
    conditions: dict[str, str] = Field(default_factory=dict)
    positions: Annotated[tuple[Position, ...], Field(min_length=1)] = ("word-last",)
    target: str = "pos"
    seed: int = 17
    data: Data | None = None
    split: Shares = Shares()


def load_recipe(name: str | Path) -> Recipe:
    """Read a built-in recipe or a TOML file, whose paths count from its own folder."""
    path = locate(name, Path(__file__).parent)
    recipe = read_toml(path, Recipe)
    changes: dict[str, object] = {}
    if recipe.data and recipe.data.path:
        beside = str(path.parent / Path(recipe.data.path).expanduser())
        changes["data"] = recipe.data.model_copy(update={"path": beside})
    if recipe.model and (path.parent / recipe.model).exists():
        changes["model"] = str(path.parent / recipe.model)
    return recipe.model_copy(update=changes)
