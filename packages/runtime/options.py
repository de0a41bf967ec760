"""Options that the `wazn` and `audit` commands share, and how their values are read."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Numbers(click.ParamType[tuple[float, ...]]):
    """An option's value such as `1,2,4`."""

    name = "N,N,..."

    def __init__(self, kind: Callable[[str], float]) -> None:
        self._kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if re.search(r"\d,0\d\d\b", value):
            self.fail(
                f"{value!r} could be one number or a list. Write a thousand as 1000.", param, ctx
            )
        try:
            return tuple(self._kind(part) for part in re.split(r"[,;،\s]+", value.strip(", ")))
        except ValueError:
            self.fail(f"{value!r} is not a list of numbers such as 1,2,4.", param, ctx)


class CountOrWord(click.ParamType[int | str]):
    """One whole number, such as `1999` or `1,999`, or a word such as `all`, in lower case."""

    name = "N|WORD"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        text = value.strip().lower()
        if re.fullmatch(r"\d{1,18}|[1-9]\d{0,2}(,\d{3}){1,5}", text):
            return int(text.replace(",", ""))
        if not text.isalpha():
            self.fail(f"{value!r} is not one whole number, such as 39 or 1,999.", param, ctx)
        return text


def output_option[F: Callable[..., Any]](description: str) -> Callable[[F], F]:
    """The required `-o` option."""
    path = click.Path(path_type=Path)
    return click.option("-o", "--output", type=path, required=True, help=description)


def choice(*words: str) -> click.Choice[str]:
    """One of some words, in any letter case."""
    return click.Choice(words, case_sensitive=False)


def together[F: Callable[..., Any]](*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator."""

    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


key_option = click.option("--key", type=FILE, help="An SSH key to sign with.  [default: your own]")
column_option = click.option(
    "--column", "columns", multiple=True, metavar="OURS=YOURS", help="Map a column."
)
keep_option = click.option(
    "--keep", multiple=True, metavar="COLUMN=A,B", help="Keep only such rows."
)
not_missing_option = click.option(
    "--not-missing", metavar="NA,None,...", help="Such values are real labels, and not gaps."
)


def pairs(given: tuple[str, ...]) -> list[tuple[str, str]]:
    """The values of a repeated NAME=VALUE option, in which no name may come twice."""
    found = list(map(_pair, given))
    names = [name.lower() for name, _ in found]
    if twice := [name for name in names if names.count(name) > 1]:
        raise click.UsageError(f"{twice[0]}= is given twice, but can have only one value.")
    return found


def values_by_name(given: tuple[str, ...]) -> dict[str, list[str]]:
    """The values of a repeated NAME=A,B option."""
    found: dict[str, list[str]] = {}
    for name, values in map(_pair, given):
        found.setdefault(name.lower(), []).extend(values.split(","))
    return found


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise click.UsageError(f"{text!r} is not of the form NAME=VALUE.")
    return name.strip(), value.strip()
