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
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from threading import Thread
from typing import IO, Any, TypeVar

from wazn.packages.runtime.environment import SELDOM, usable_processors

J = TypeVar("J")
R = TypeVar("R")

_MOST_COPIES = 8
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OPENBLAS", "MKL", "OMP")}
_Send = Callable[[Callable[[], Any]], Callable[[], Any]]
_send: ContextVar[_Send | None] = ContextVar("second process", default=None)
_is_second = ContextVar("is the second process", default=False)
_copied: list[Callable[[], Any]] = []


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
    # Or OpenBLAS's idle threads would spin on that processor for a tenth of a second at a time.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({preparations})"],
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


def map_in_copies(function: Callable[[J], R], jobs: Sequence[J]) -> list[R]:
    """In the second process, share the jobs among copies of it. Elsewhere, do them in turn.

    Only there is it known that no other thread holds a lock, and only Linux forks safely.
    """
    count = min(usable_processors(), len(jobs), _MOST_COPIES)
    if not (_is_second.get() and sys.platform == "linux" and count > 1):
        return list(map(function, jobs))
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    _copied[:] = (partial(function, job) for job in jobs)  # inherited, so they need no pickling
    with ProcessPoolExecutor(count, get_context("fork"), _end_with_parent) as copies:
        return list(copies.map(_call_copied, range(len(jobs))))


def _call_copied(index: int) -> Any:
    return _copied[index]()


def _end_with_parent() -> None:
    """Even if the parent is killed."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def serve(preparations: Sequence[str]) -> None:
    """Be the second process."""
    _is_second.set(True)
    _end_with_parent()
    gc.set_threshold(SELDOM)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    for name in preparations:
        if callable(prepare := pkgutil.resolve_name(name)):
            prepare()
    while True:
        call = pickle.load(sys.stdin.buffer)
        pickle.dump(call(), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
