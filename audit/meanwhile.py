"""Give a part of a small task to the second process.

Its probes are too small for threads to share, so it would otherwise keep only one processor busy.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from wazn.audit.settings import Settings
from wazn.audit.tasks.task import Task
from wazn.audit.workload import analysis_work
from wazn.packages.runtime import checkpoints
from wazn.packages.runtime.second_process import aside

_SMALL_SECONDS = 120


def is_small(task: Task, settings: Settings) -> bool:
    """Whether it is quick to send and quick to do. Only its shape decides."""
    return task.states.are_few and analysis_work(task, settings) <= _SMALL_SECONDS


def meanwhile[R](
    work: Callable[..., R], task: Task, settings: Settings, *others: Any
) -> Callable[[], R]:
    """Give a function that returns `work(task, settings, *others)`, which may have begun."""
    call = partial(work, task, settings, *others)
    if not is_small(task, settings):
        return call
    return aside(checkpoints.call_with, checkpoints.current(), call)
