"""One estimate for the whole of a long command, from the pace of its first steps.

Work is counted in seconds on a typical machine, so there is an estimate even if no step has ended.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Event, Thread
from time import monotonic

from wazn.packages import progress

FIRST_SECONDS, LATEST_SECONDS = 15, 40
"""When the estimate is given, and when it is given even if the pace doesn't show yet."""
_FAR_OFF = 1.5
"""An estimate is revised once it is wrong by this factor."""


@dataclass
class Forecast:
    """Times are in seconds from the start."""

    description: str
    left: float
    done: float = 0.0
    _end: float | None = None
    _due: float = FIRST_SECONDS

    def speak(self, now: float) -> None:
        """Give the estimate when it is due, and again only if it proves far off."""
        if now < self._due or (not self.done and now < LATEST_SECONDS):
            return
        end = now + self.left * (now / self.done if self.done else 1)
        if self._end is None or not self._end / _FAR_OFF <= end <= self._end * _FAR_OFF:
            title = self.description + ", revised" * (self._end is not None)
            if progress.announce(title, end - now):
                self._end, self._due = end, 2 * now + 60


_current: ContextVar[Forecast | None] = ContextVar("forecast", default=None)


@contextmanager
def whole(description: str, work: float) -> Iterator[None]:
    """Estimate the block's time from its `work`. The tasks inside give none of their own."""
    if _current.get():
        yield
        return
    forecast, start, over = Forecast(description, work), monotonic(), Event()

    def watch() -> None:
        while not over.wait(1):
            forecast.speak(monotonic() - start)

    token = _current.set(forecast)
    Thread(target=watch, daemon=True).start()
    try:
        with progress.unannounced():
            yield
    finally:
        over.set()
        _current.reset(token)


@contextmanager
def part(work: float) -> Iterator[None]:
    """A part of the whole, which counts as this `work` once it ends, whatever it took."""
    if not (forecast := _current.get()):
        yield
        return
    left, done = forecast.left, forecast.done
    yield
    if (forecast.left, forecast.done) == (left, done):  # it was done elsewhere, as on a cluster
        forecast.done += work
    forecast.left = max(left - work, 0)


def worked(work: float) -> None:
    """Work that has been done, and so shows the pace."""
    if forecast := _current.get():
        forecast.done += work
    spared(work)


def spared(work: float) -> None:
    """Work that needn't be done, and so says nothing of the pace."""
    if forecast := _current.get():
        forecast.left = max(forecast.left - work, 0)
