"""A second Python process, for work that threads can't share because it holds the interpreter.

It only ever saves time. A call that fails there, for whatever reason, is made here instead, and so
raises its error as it would have without it.
"""

import gc
import os
import pickle
import pkgutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from wazn.packages.runtime import forks
from wazn.packages.runtime.environment import SELDOM, usable_processors

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OPENBLAS", "MKL", "OMP")}
_READY = b"An answer follows.\n"
"""A user's Python may print something as it starts."""


class _Process:
    """Makes its calls in the order in which they are sent."""

    def __init__(self, preparations: Sequence[str]) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({preparations})"],
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._courier = ThreadPoolExecutor(1)

    def send[R](self, call: Callable[[], R]) -> Callable[[], R]:
        answer = self._courier.submit(self._exchange, pickle.dumps(call, pickle.HIGHEST_PROTOCOL))
        return lambda: call() if answer.exception() else answer.result()

    def end(self) -> None:
        self._process.kill()
        self._courier.shutdown(cancel_futures=True)
        with suppress(OSError), self._process:  # which closes the pipes, and waits for it
            pass

    def _exchange(self, call: bytes) -> Any:
        self._process.stdin.write(call)
        self._process.stdin.flush()
        next(line for line in self._process.stdout if line.endswith(_READY))
        return pickle.load(self._process.stdout)


_current: ContextVar[_Process | None] = ContextVar("second process", default=None)


def aside[R](function: Callable[..., R], *arguments: Any) -> Callable[[], R]:
    """Start a call in the second process, and give a function that waits for its result.

    Without such a process, that function makes the call itself.
    """
    call = partial(function, *arguments)
    return process.send(call) if (process := _current.get()) else call


@contextmanager
def second_process(*preparations: str) -> Iterator[None]:
    """Have one for the block, if there is a processor for it.

    It begins with `preparations`, each a module to import or a `module:function` to call.
    """
    with ExitStack() as stack:
        if usable_processors() > 1:
            # Or OpenBLAS's idle threads would spin on that processor after each product.
            os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
            with suppress(OSError):
                stack.callback((process := _Process(preparations)).end)
                stack.callback(_current.reset, _current.set(process))
        yield


def serve(preparations: Sequence[str]) -> None:
    """Be the second process, until the first error or the end of the input."""
    forks.end_with_parent()
    forks.allow()
    gc.set_threshold(SELDOM)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    for name in preparations:
        if callable(prepare := pkgutil.resolve_name(name)):
            prepare()
    while True:
        result = pickle.load(sys.stdin.buffer)()
        answers.write(_READY + pickle.dumps(result, pickle.HIGHEST_PROTOCOL))
        answers.flush()
