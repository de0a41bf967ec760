"""Where an audit's independent jobs run. By default, on this machine's processors."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

from threadpoolctl import threadpool_limits

from wazn.packages.runtime.environment import usable_processors

S = TypeVar("S")
J = TypeVar("J")
R = TypeVar("R")

WORKING_BYTES = 1_500_000_000
"""For all the jobs that one machine runs at once."""


class Workers(Protocol):
    """Results don't depend on which workers there are, or how many."""

    def map(
        self, work: Callable[[S, J], R], shared: S, jobs: Sequence[J], memory: int
    ) -> Iterator[R]:
        """Yield `work(shared, job)` in the jobs' order. Each needs `memory` bytes."""
        ...


@dataclass(frozen=True)
class Threads:
    """One for each usable processor unless `count` is given, and as many as the memory allows."""

    count: int | None = None

    def map(
        self, work: Callable[[S, J], R], shared: S, jobs: Sequence[J], memory: int
    ) -> Iterator[R]:
        count = min(self.count or usable_processors(), WORKING_BYTES // max(memory, 1), len(jobs))
        # BLAS's rounding follows its number of threads, so that mustn't follow ours.
        with threadpool_limits(1 if len(jobs) > 1 else None):
            if count <= 1:
                yield from map(partial(work, shared), jobs)
                return
            pool = ThreadPoolExecutor(count)
            try:
                yield from pool.map(partial(work, shared), jobs)
            finally:  # after an error or Ctrl-C, don't start the jobs that are waiting
                pool.shutdown(cancel_futures=True)
