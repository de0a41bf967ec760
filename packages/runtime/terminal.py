"""What the `wazn` and `audit` commands share: messages, exit statuses and plain text."""

import atexit
import gc
import io
import logging
import re
import signal
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from wazn.packages import progress
from wazn.packages.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """Spell out the characters with which a file's text could steer a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


class _Refusal(click.ClickException):
    exit_code = 2


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + printable(record.getMessage()), err=True)


class Commands(click.Group):
    """A command group that shows progress and turns bad input into exit status 2."""

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):  # Arabic must get through any locale
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        logger = logging.getLogger("wazn")
        logger.setLevel(logging.INFO)
        logger.handlers = [_Messages()]
        # A scheduler's SIGTERM should clear drafts away as Ctrl-C does.
        previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        # Importing the scientific stack makes so many objects that garbage collection is slow.
        # So collect seldom, and not at exit, where it frees nothing of use.
        atexit.register(gc.freeze)
        thresholds = gc.get_threshold()
        gc.set_threshold(100_000)
        try:
            with progress.showing():
                return self.run(ctx)
        except InputError as error:
            raise _Refusal(printable(error)) from error
        except KeyboardInterrupt:  # click would exit with 1, which says that a check failed
            click.echo("\nInterrupted.", err=True)
            raise SystemExit(128 + signal.SIGINT) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise _Refusal(printable(f"{place}{error.strerror or error}")) from error
        finally:
            gc.set_threshold(*thresholds)
            signal.signal(signal.SIGTERM, previous)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, ctx, name), rest)
        return name, command, rest

    def run(self, ctx: click.Context) -> Any:
        """Run the subcommand. A subclass may translate further errors into `InputError` here."""
        return super().invoke(ctx)


def _refuse_repeats(ctx: click.Context, args: list[str]) -> None:
    """click would keep the last value of an option that is given twice, and drop the others."""
    _, rest, given = ctx.command.make_parser(ctx).parse_args(list(args))
    for option, count in Counter(given).items():
        if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.count):
            names = " / ".join([*option.opts, *option.secondary_opts])
            advice = " Put commas between its values." * isinstance(option.type, Numbers)
            raise click.UsageError(f"{names} is given {count} times, but counts once.{advice}", ctx)
    if isinstance(ctx.command, click.Group) and rest:
        command = ctx.command.get_command(ctx, rest[0])
        if command:
            _refuse_repeats(click.Context(command, ctx, rest[0]), rest[1:])


class Numbers(click.ParamType[tuple[float, ...]]):
    """An option's value such as `1,2,4`."""

    name = "N,N,..."

    def __init__(self, kind: Callable[[str], float]) -> None:
        self._kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return tuple(self._kind(part) for part in re.split(r"[,;\s]+", value.strip(", ")))
        except ValueError:
            self.fail(f"{value!r} is not a list of numbers such as 1,2,4.", param, ctx)


def output_option(description: str) -> Callable[[F], F]:
    """The required `-o` option."""
    path = click.Path(path_type=Path)
    return click.option("-o", "--output", type=path, required=True, help=description)


def choice(*words: str) -> click.Choice[str]:
    """One of some words, in any letter case."""
    return click.Choice(words, case_sensitive=False)


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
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
