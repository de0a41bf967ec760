"""Read a TOML file into a checked model, with errors that name the key."""

import tomllib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from wazn.packages.errors import InputError, first_few
from wazn.packages.tables.files import read_text

MAX_BYTES = 1 << 20


class Section(BaseModel):
    """A TOML table. An unknown key is an error, since it is most often a typo."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _in_any_case(cls, value: Any, check: Callable[[Any], Any]) -> Any:
        """A choice such as `logistic` may be typed with capitals."""
        try:
            return check(value)
        except ValidationError:
            if not isinstance(value, str) or value == value.lower():
                raise
        return check(value.lower())


def locate(name: str | Path, built_in: Path) -> Path:
    """The file that a built-in name or a path stands for."""
    known = {file.stem: file for file in sorted(built_in.glob("*.toml"))}
    path = known.get(str(name), Path(name))
    if not path.is_file():
        raise InputError(f"{name} is neither a file nor one of the built-in {first_few(known)}.")
    return path


def read_toml[S: Section](
    path: Path, model: type[S], parse_float: Callable[[str], Any] = float
) -> S:
    """Parse and validate a file. Keys may be in any letter case."""
    try:
        document = tomllib.loads(read_text(path, MAX_BYTES), parse_float=parse_float)
        document = _lower_keys(document, path)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{path} is not TOML: {error}") from error
    return validate(document, model, str(path))


def validate[S: Section](document: Any, model: type[S], source: str) -> S:
    """Check parsed data against a model."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        faults = "".join(f"\n  {_describe(fault)}" for fault in error.errors()[:10])
        raise InputError(f"{source} is not valid:{faults}") from error


def _lower_keys(value: Any, path: Path) -> Any:
    if isinstance(value, list):
        return [_lower_keys(member, path) for member in value]
    if not isinstance(value, dict):
        return value
    if twice := [key for key, n in Counter(key.lower() for key in value).items() if n > 1]:
        raise InputError(f"{path}: the key {twice[0]} is there twice, in different letter case.")
    return {key.lower(): _lower_keys(member, path) for key, member in value.items()}


def _describe(fault: Any) -> str:
    """`row[2].wins: ...`, counting the entries of an array from 1."""
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in fault["loc"])
    words = {"extra_forbidden": "unknown key", "missing": "this key is required"}
    cause = words.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return f"{key.lstrip('.')}: {cause}" if key else cause
