"""Run an audit's jobs on a Dask cluster. Its machines need wazn, but no shared disk.

All that jobs share travels as tasks rather than scattered data, so the scheduler can restore it
when a worker dies.
"""

import ctypes
import logging
import pickle
import pkgutil
import platform
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from typing import Any
from weakref import WeakKeyDictionary

import distributed

from wazn.audit.fitting.parallel.workers import Threads
from wazn.packages.errors import InputError, first_few
from wazn.packages.runtime.blas import blas_threads

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
VERSIONS = {name: metadata.version(name) for name in ("wazn", "numpy", "scipy")}
"""Of all that could change a result."""
_SMALL_BYTES = 1 << 20
_GLIBC_THRESHOLDS = {-3: 32 << 20, -1: 64 << 20}
"""M_MMAP_THRESHOLD and M_TRIM_THRESHOLD, at the most that glibc would reach by itself."""
_opening = threading.Lock()


class Cluster:
    """Get one from `connect`."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._sent: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()

    def map[S, J, R](
        self, work: Callable[[S, J], R], shared: S, jobs: Sequence[J], memory: int
    ) -> Generator[R]:
        """As `Workers.map`. `shared` is sent once, and kept there for as long as it lives here."""
        if len(jobs) <= 2:  # sending would take longer than the work
            yield from Threads().map(work, shared, jobs, memory)
            return
        with self._explained():
            if shared not in self._sent:
                self._sent[shared] = self._send(shared)
            run = partial(_run, work)
            futures = deque(self._submit("fit", run, self._sent[shared], job) for job in jobs)
            while futures:
                yield self._finished(futures.popleft()).result()

    def _send(self, shared: object) -> Any:
        """One large array at a time, since Dask copies a message whole and limits its size."""
        large: deque[pickle.PickleBuffer] = deque()

        def stays(buffer: pickle.PickleBuffer) -> bool:
            if not (small := buffer.raw().nbytes < _SMALL_BYTES):
                large.append(buffer)
            return small

        header, pieces = pickle.dumps(shared, 5, buffer_callback=stays), []
        while large:
            pieces.append(self._finished(self._submit("array", bytes, bytes(large.popleft()))))
        return self._submit("parcel", partial(_Parcel, VERSIONS, header), *pieces)

    def _submit(self, name: str, function: Callable[..., Any], *arguments: object) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            key = f"wazn-{name}-{uuid.uuid4().hex}"
            return self._client.submit(function, *arguments, key=key)

    def _finished(self, future: Any) -> Any:
        while True:
            try:
                error = future.exception(timeout=5)
            except TimeoutError:
                self._await_a_worker()
                continue
            if error:
                raise error
            return future

    def _await_a_worker(self) -> None:
        if not self._client.nthreads():
            log.info("The cluster has no worker. Waiting for one; Ctrl-C stops.")
            while not self._client.nthreads():
                time.sleep(0.2)

    def check(self) -> None:
        """Refuse other software now: a worker without wazn would die on its first job."""
        look_up = partial(pkgutil.resolve_name, f"{__name__}:VERSIONS")  # needs only Python
        with self._explained():
            self._await_a_worker()
            self._client.run_on_scheduler(look_up)
            for theirs in self._client.run(look_up).values():
                _check_versions(theirs, VERSIONS)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            raise InputError(
                f"Several workers of {self._address} died on one job. They may lack memory, "
                "or have too many threads for it."
            ) from error
        except (CancelledError, distributed.comm.CommClosedError) as error:
            raise InputError(f"The scheduler at {self._address} has gone away.") from error
        except ImportError as error:
            raise InputError(
                f"The cluster at {self._address} can't run wazn's jobs ({error}). Its scheduler "
                "and its workers need this release of wazn[cluster]."
            ) from error


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Use the scheduler at an address such as tcp://head:8786, with Dask's own TLS settings."""
    try:
        client = _Client(address)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Can't reach a Dask scheduler at {address!r}: {error}") from error
    try:
        cluster = Cluster(client, address)
        cluster.check()
        yield cluster
    finally:
        client.close()


class _Client(distributed.Client):
    """Closes itself if it can't connect.

    Left to the garbage collector, it could be closed while the next client starts and holds the
    lock that closing needs, and both would wait for ever.
    """

    def __init__(self, address: str) -> None:
        try:
            super().__init__(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except BaseException:
            self.close()
            raise


class _Parcel:
    """What jobs share, pickled. Each worker unpacks it once."""

    def __init__(self, versions: dict[str, str], header: bytes, *arrays: bytes) -> None:
        self._versions, self._header, self._arrays = versions, header, arrays
        self._opened: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self._versions, self._header, *self._arrays)

    def open(self) -> Any:
        with _opening:
            if self._opened is None:
                _check_versions(VERSIONS, self._versions)  # this worker may have joined late
                _reuse_freed_memory()
                self._opened = pickle.loads(self._header, buffers=self._arrays)
        return self._opened


def _run[J, R](work: Callable[[Any, J], R], parcel: _Parcel, job: J) -> R:
    shared = parcel.open()
    with blas_threads(1):
        return work(shared, job)


def _reuse_freed_memory() -> None:
    """Dask has glibc map every large array afresh, which nearly halves the solvers' speed."""
    if platform.libc_ver()[0] == "glibc":
        for parameter, size in _GLIBC_THRESHOLDS.items():
            ctypes.CDLL(None).mallopt(parameter, size)


def _check_versions(worker: dict[str, str], client: dict[str, str]) -> None:
    if unlike := [f"{n} {v} for {client.get(n)}" for n, v in worker.items() if v != client.get(n)]:
        raise InputError(
            f"A worker has other versions than this machine ({first_few(unlike)}), which could "
            "change the result."
        )
