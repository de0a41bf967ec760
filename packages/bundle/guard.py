"""Turn a file's damage into a message, even the kind that makes HDF5 loop or crash."""

import os
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wazn.packages.errors import InputError
from wazn.packages.runtime.digests import file_state

SECONDS = 5
"""Of the processor's time, so a slow disk spends none. A file gets one more for each 50 MB."""
_WAITING = 100
"""By the clock it may take this many times as long, in case the child is stuck and idle."""
SPARE_BYTES = 1 << 30
"""For any file, and eight more for each of its bytes."""

_sound: set[tuple[int, ...]] = set()


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """h5py reports damage through many built-in exceptions, none of which names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Can't use {path}: {error}") from error
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        RuntimeError,
        OverflowError,
        SystemError,
    ) as error:
        raise InputError(f"Can't use {path}: it is damaged or not a bundle ({error}).") from error


def note_as_sound(path: Path) -> None:
    """This process has written or tried the file, so it needs no trial until it changes."""
    _sound.add(file_state(path))


def is_sound(path: Path) -> bool:
    return file_state(path) in _sound


def try_under_caps(read: Callable[[], object], size: int) -> None:
    """Refuse the file if `read` overruns or crashes in a child process. Its errors are ignored."""
    if not hasattr(os, "fork"):
        return
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of BLAS's threads
        child = os.fork()
    if not child:
        status = 0
        try:
            _cap(size)
            read()
        except MemoryError:
            status = 1
        finally:
            os._exit(status)
    if os.waitpid(child, 0)[1]:
        raise InputError("it is damaged: reading it crashed, or overran the cap on time or memory.")


def _cap(size: int) -> None:
    import resource

    seconds = SECONDS + size // 50_000_000
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, _WAITING * seconds)
    with suppress(OSError, ValueError):  # only Linux says what is in use, and enforces the limit
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + SPARE_BYTES + 8 * size,) * 2)
