"""Share jobs among forks, which start with all that their parent has imported and computed.

A fork can hang on a lock that another thread held. So it is only for a process that is wholly
ours, and only on Linux, whose libraries start no threads behind its back.
"""

import os
import sys
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from threading import Thread
from typing import Any

from wazn.packages.runtime.environment import usable_processors

_MOST_FORKS = 8

_allowed = ContextVar("forks are allowed", default=False)
_inherited: list[Callable[[], Any]] = []


def allow() -> None:
    """Say that no other thread of this process will be at work when it forks."""
    _allowed.set(sys.platform == "linux")


def map_in_forks[J, R](function: Callable[[J], R], jobs: Sequence[J]) -> list[R]:
    """Or in turn, where they aren't allowed. Only the results need to be picklable."""
    count = min(usable_processors(), len(jobs), _MOST_FORKS)
    if count < 2 or not _allowed.get():
        return list(map(function, jobs))
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    _inherited[:] = (partial(function, job) for job in jobs)
    with ProcessPoolExecutor(count, get_context("fork"), end_with_parent) as pool:
        return list(pool.map(_call_inherited, range(len(jobs))))


def end_with_parent() -> None:
    """This process is to end when its parent does, even if that is killed."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def _call_inherited(index: int) -> Any:
    return _inherited[index]()
