"""Evaluate batches side by side, each in a context of its own.

The threads of one context wait for each other after every operation, so one busy core holds them
all up. Separate contexts share the weights and nothing else.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from queue import SimpleQueue

CONTEXTS_BYTES = 1_500_000_000
"""For all the contexts together, unless one alone needs more."""


def in_parallel[J, R](
    open_worker: Callable[[], AbstractContextManager[Callable[[J, int], R]]],
    jobs: Iterable[J],
    count: int,
    threads: int,
    memory: int,
) -> Iterator[R]:
    """Yield `worker(job, its threads)` for each of `count` jobs, in order.

    A worker takes `memory` bytes. Where there are fewer of them than threads, each gets several.
    """
    most = max(1, min(threads, count, CONTEXTS_BYTES // memory))
    width = max(workers for workers in range(1, most + 1) if threads % workers <= threads // 8)
    idle: SimpleQueue[Callable[[J, int], R]] = SimpleQueue()

    def run(index: int, job: J) -> R:
        in_its_round = min(width, count - index // width * width)
        worker = idle.get()
        try:
            return worker(job, threads // in_its_round)
        finally:
            idle.put(worker)

    with ExitStack() as workers, ExitStack() as running:
        idle.put(workers.enter_context(open_worker()))
        if width == 1:
            yield from (run(*numbered) for numbered in enumerate(jobs))
            return
        pool = ThreadPoolExecutor(width)
        running.callback(pool.shutdown, cancel_futures=True)  # before the contexts are freed
        started: deque[Future[R]] = deque()
        for index, job in enumerate(jobs):
            if 0 < index < width:  # opening one takes a while, in which the others already work
                idle.put(workers.enter_context(open_worker()))
            started.append(pool.submit(run, index, job))
            if len(started) > 2 * width:  # a fast worker may run this far ahead of a slow one
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
