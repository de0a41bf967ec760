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
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from threading import Thread
from typing import IO, Any, TypeVar

from wazn.packages.runtime.environment import SELDOM, usable_processors

R = TypeVar("R")

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OPENBLAS", "MKL", "OMP")}
_Send = Callable[[Callable[[], Any]], Callable[[], Any]]
_send: ContextVar[_Send | None] = ContextVar("second process", default=None)


def aside(function: Callable[..., R], *arguments: Any) -> Callable[[], R]:
    """Start a call in the second process, and give a function that waits for its result.

    Without such a process, that function makes the call itself.
    """
    call = partial(function, *arguments)
    return send(call) if (send := _send.get()) else call


@contextmanager
def second_process(*preparations: str) -> Iterator[None]:
    """Have one for the block, if there is a processor for it.

    It begins with `preparations`, each a module to import or a `module:function` to call.
    """
    if usable_processors() < 2:
        yield
        return
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *preparations],
        env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    assert process.stdin and process.stdout  # noqa: PT018
    courier, exchange = ThreadPoolExecutor(1), partial(_exchange, process.stdin, process.stdout)

    def send(call: Callable[[], R]) -> Callable[[], R]:
        answer = courier.submit(exchange, pickle.dumps(call, pickle.HIGHEST_PROTOCOL))
        return lambda: results[0] if (results := answer.result()) else call()

    token = _send.set(send)
    try:
        yield
    finally:
        _send.reset(token)
        process.kill()
        courier.shutdown(cancel_futures=True)
        with suppress(OSError), process:  # which closes the pipes, and waits for it
            pass


def _exchange(calls: IO[bytes], answers: IO[bytes], call: bytes) -> list[Any]:
    """The call's result, or nothing if the process has ended, as it does on any error."""
    try:
        calls.write(call)
        calls.flush()
        return [pickle.load(answers)]
    except (OSError, EOFError, pickle.UnpicklingError):
        return []


def _serve(preparations: list[str]) -> None:
    parent = os.getppid()

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    gc.set_threshold(SELDOM)
    Thread(target=end_with_parent, daemon=True).start()
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    for name in preparations:
        if callable(prepare := pkgutil.resolve_name(name)):
            prepare()
    while True:
        call = pickle.load(sys.stdin.buffer)
        pickle.dump(call(), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    _serve(sys.argv[1:])
