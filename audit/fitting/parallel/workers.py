"""Where an audit's independent jobs run. By default, on this machine's processors."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from threading import Event, local
from typing import Protocol

from wazn.packages.runtime.blas import blas_threads
from wazn.packages.runtime.environment import usable_processors

WORKING_BYTES = 1_500_000_000
"""For all the jobs that one machine runs at once."""
SMALL_BYTES = 8_000_000
"""Threads only hold up a job that needs less than this."""


class _ThisThread(local):
    abandoned: Event | None = None
    """Set once nobody waits for the thread's job."""


_this_thread = _ThisThread()


class Workers(Protocol):
    """Results don't depend on which workers there are, or how many."""

    def map[S, J, R](
        self, work: Callable[[S, J], R], shared: S, jobs: Sequence[J], memory: int
    ) -> Generator[R]:
        """Yield `work(shared, job)` in the jobs' order. Each needs `memory` bytes."""
        ...


@dataclass(frozen=True)
class Threads:
    """One for each usable processor unless `count` is given, and as many as the memory allows."""

    count: int | None = None

    def map[S, J, R](
        self, work: Callable[[S, J], R], shared: S, jobs: Sequence[J], memory: int
    ) -> Generator[R]:
        count = min(self.count or usable_processors(), WORKING_BYTES // max(memory, 1), len(jobs))
        # BLAS's rounding follows its number of threads, so that mustn't follow ours.
        with blas_threads(1 if len(jobs) > 1 or memory < SMALL_BYTES else None):
            if count <= 1:
                yield from map(partial(work, shared), jobs)
                return
            abandoned = Event()
            pool = ThreadPoolExecutor(
                count, initializer=partial(setattr, _this_thread, "abandoned", abandoned)
            )
            try:
                yield from pool.map(partial(work, shared), jobs)
            finally:  # after an error or Ctrl-C, no job goes on
                abandoned.set()
                pool.shutdown(cancel_futures=True)


def stop_if_abandoned() -> None:
    """Long jobs call this often, so that Ctrl-C needn't wait for them."""
    if _this_thread.abandoned and _this_thread.abandoned.is_set():
        raise CancelledError
