"""What long work is lent: somewhere to run, somewhere to keep its results, and a progress bar."""

from dataclasses import dataclass, field, replace
from typing import Self

from wazn.audit.fitting.parallel.workers import Threads, Workers
from wazn.packages.progress import Progress, hidden, task
from wazn.packages.runtime.checkpoints import Checkpoints


@dataclass(frozen=True)
class Resources:
    """No result depends on them."""

    workers: Workers = field(default_factory=Threads)
    checkpoints: Checkpoints | None = None
    progress: Progress = task

    def quiet(self) -> Self:
        """For a part of some work that shows its own progress."""
        return replace(self, progress=hidden)
