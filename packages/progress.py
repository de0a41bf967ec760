"""Progress of long work. Bars are drawn only inside `showing`; estimates go to the logger."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from time import monotonic
from typing import Protocol

LONG_SECONDS = 20

log = logging.getLogger(__name__)

Advance = Callable[[int], None]
"""Counts some more steps of a task as done."""

_shows_bars = False


@contextmanager
def showing(shown: bool = True) -> Iterator[None]:
    """Draw a progress bar on standard error for each task inside the block.

    Like a logger's level, this holds for the whole process.
    """
    global _shows_bars
    before, _shows_bars = _shows_bars, shown
    try:
        yield
    finally:
        _shows_bars = before


class Progress(Protocol):
    """Work that may be a part of other work is given `task` or `hidden`."""

    def __call__(
        self, description: str, total: int | None = None
    ) -> AbstractContextManager[Advance]: ...


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Advance]:
    """Yield a function that advances the task."""
    with ExitStack() as stack:
        listeners: list[Advance] = []
        if total:
            listeners.append(_Forecast(description, total).advance)
        if _shows_bars:
            listeners.append(stack.enter_context(_bar(description, total)))

        def advance(steps: int) -> None:
            for listener in listeners:
                listener(steps)

        yield advance


def hidden(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """A task that nobody sees."""
    return nullcontext(lambda _: None)


def announce(description: str, seconds: float) -> None:
    """Say how long some work will take, if that is long."""
    if seconds >= LONG_SECONDS:
        unit, size = next(
            (unit, size)
            for unit, size in [("hours", 3_600), ("minutes", 60), ("seconds", 1)]
            if seconds >= 2 * size or size == 1
        )
        log.info("%s: about %g %s to go.", description, float(f"{seconds / size:.2g}"), unit)


class _Forecast:
    """Announces the time left once the pace shows, and again at ever longer intervals."""

    def __init__(self, description: str, total: int) -> None:
        self._description, self._total, self._start = description, total, monotonic()
        self._done, self._last, self._due = 0, 0.0, 0.0

    def advance(self, steps: int) -> None:
        now = monotonic() - self._start
        if not self._done:
            # Parallel jobs finish in waves, so the pace is known only when the first has ended.
            self._due = max(1.5 * now, 2)
        elif now >= self._due:
            announce(self._description, self._total * self._last / self._done - now)
            self._due = 4 * now + 60
        self._done, self._last = self._done + steps, now


@contextmanager
def _bar(description: str, total: int | None) -> Iterator[Advance]:
    from rich import console, progress

    stderr = console.Console(stderr=True)
    if not stderr.is_terminal:  # a log gets no live bar, so it is told when the work starts
        stderr.print(f"{description} ...", markup=False, highlight=False, soft_wrap=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=stderr,
        disable=not stderr.is_terminal,
        redirect_stdout=False,
    ) as bar:
        handle = bar.add_task(description, total=total)
        yield lambda steps: bar.advance(handle, steps)
        bar.update(handle, total=1, completed=1)
