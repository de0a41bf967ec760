"""Progress of long work. Silent unless the caller asks for it with `showing`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_shown: ContextVar[bool] = ContextVar("progress", default=False)


@contextmanager
def showing(shown: bool = True) -> Iterator[None]:
    """Draw a progress bar on standard error for each task inside the block."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the task. Tasks inside a task stay hidden."""
    if not _shown.get():
        yield lambda _: None
        return
    from rich import console, progress

    stderr = console.Console(stderr=True)
    if not stderr.is_terminal:  # a log gets no live bar, so it is told when the work starts
        stderr.print(f"{description} ...", markup=False, highlight=False, soft_wrap=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=stderr,
        disable=not stderr.is_terminal,
        redirect_stdout=False,
    )
    with bar, showing(False):
        handle = bar.add_task(description, total=total)
        yield lambda steps: bar.advance(handle, steps)
        bar.update(handle, total=1, completed=1)
