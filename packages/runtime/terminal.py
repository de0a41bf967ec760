"""What the `wazn` and `audit` commands share: messages, exit statuses and plain text."""

import atexit
import gc
import io
import logging
import re
import signal
import sys
from collections import Counter
from typing import Any

import click

from wazn.packages import progress
from wazn.packages.errors import InputError
from wazn.packages.runtime.environment import SELDOM
from wazn.packages.runtime.options import Numbers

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
        atexit.register(gc.freeze)  # a collection at exit is slow, and frees nothing of use
        thresholds = gc.get_threshold()
        gc.set_threshold(SELDOM)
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
