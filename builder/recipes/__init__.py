"""A recipe says which words go through which models, and how. The built-in ones lie here."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from wazn.lexicon.patterns import DEFAULT_PATTERNS
from wazn.packages.bundle.views import Position
from wazn.packages.errors import InputError
from wazn.packages.runtime.toml_files import Section, locate, read_toml, validate

OWN_WORDS = "own-words"
"""What `pos` is called when it serves a table or treebank that was given with no recipe."""

OneOrMore = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Data(Section):
    """Where the items come from: a count of lexicon words, a file, or a pinned download."""

    words: PositiveInt | None = None
    path: str | None = None
    url: Annotated[str, Field(pattern="^https?://")] | None = None
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = None
    licence: str = "not stated"
    credit: str = ""
    columns: dict[str, str] = Field(default_factory=dict)
    keep: dict[str, OneOrMore] = Field(default_factory=dict)
    keep_for: dict[str, dict[str, OneOrMore]] = Field(default_factory=dict)
    """By target, what else to keep if that is the target."""
    only_labelled: bool = False
    not_missing: OneOrMore = ()
    fill: bool | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.words, self.path, self.url].count(None) != 2:
            raise ValueError("give exactly one of words, path and url")
        if self.url and not self.sha256:
            raise ValueError("a url needs its sha256")
        return self


class Split(Section):
    """For data that brings no split of its own: what is held out, and the splits' shares."""

    by: str = "root"
    train: PositiveFloat = 70
    dev: PositiveFloat = 15
    test: PositiveFloat = 15


class Study(Section):
    """The root-and-pattern study (see docs/study.md)."""

    dataset: Literal["productivity"] | None = None
    nonce: Annotated[int, Field(ge=0)] = 200
    real: Annotated[int, Field(ge=0)] = 200
    roots: str | None = None
    patterns: str | tuple[str, ...] = DEFAULT_PATTERNS
    script: Literal["vocalised", "unvocalised", "transliterated"] = "vocalised"
    language: Literal["en", "ar"] = "en"
    shots: Literal[0, 1] = 1
    chat: bool = False
    top_k: Annotated[int, Field(ge=1, le=1_000)] = 10
    all_logits: bool = False
    max_new_tokens: Annotated[int, Field(ge=1, le=512)] | None = None

    @model_validator(mode="after")
    def _script_exists(self) -> Self:
        if self.dataset and self.script != "unvocalised":
            raise ValueError("the productivity set's script is unvocalised")
        return self


class Recipe(Section):
    """The keys of a recipe file (see docs/reference/recipes.md)."""

    name: str
    model: OneOrMore = ()
    prompt: OneOrMore = ()
    conditions: dict[str, str] = Field(default_factory=dict)
    positions: Annotated[tuple[Position, ...], Field(min_length=1)] = (Position.WORD_LAST,)
    bos: bool | None = None
    """Whether to add a BOS that the tokenizer doesn't. By default, if a word would come first."""
    target: str = "pos"
    seed: int = 17
    data: Data | None = None
    split: Split = Split()
    study: Study | None = None

    def template(self, prompt: str) -> str:
        """That of the condition of this name, or else `prompt` itself."""
        return self.conditions.get(prompt.lower(), prompt)

    def changed(self, changes: Mapping[str, Any]) -> Recipe:
        """A copy with keys such as `seed` or `study.shots` replaced. None changes nothing."""
        document = self.model_dump()
        for key, value in changes.items():
            table, _, name = key.rpartition(".")
            if value is not None and value != ():
                if table and document[table] is None:
                    raise InputError(
                        f"{name} belongs to [{table}], which the recipe {self.name} lacks."
                    )
                (document[table] if table else document)[name] = value
        return validate(document, Recipe, f"The recipe {self.name} with these options")


def is_recipe(name: str | Path) -> bool:
    """Whether a name stands for a recipe, and not for a file of words."""
    path = locate(name, Path(__file__).parent)
    return path.suffix.lower() == ".toml"


def load_recipe(name: str | Path) -> Recipe:
    """Read a built-in recipe or a TOML file, whose paths count from its own folder."""
    path = locate(name, Path(__file__).parent)
    recipe = read_toml(path, Recipe)

    def beside(file: object) -> str | None:
        found = path.parent / os.path.expanduser(file) if isinstance(file, str) else None
        return str(found) if found and os.path.exists(found) else None

    return recipe.changed(
        {
            "model": tuple(beside(model) or model for model in recipe.model),
            "data.path": recipe.data and beside(recipe.data.path),
            "study.roots": recipe.study and beside(recipe.study.roots),
            "study.patterns": recipe.study and beside(recipe.study.patterns),
        }
    )
