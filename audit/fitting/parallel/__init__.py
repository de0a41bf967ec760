"""Where independent jobs run: on this machine's threads, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from wazn.audit.fitting.parallel.workers import Threads, Workers
from wazn.packages.errors import missing_extra


@contextmanager
def workers_at(scheduler: str | None) -> Iterator[Workers]:
    """This machine's threads, or the Dask cluster at an address."""
    if scheduler is None:
        yield Threads()
        return
    try:
        from wazn.audit.fitting.parallel.cluster import connect
    except ModuleNotFoundError as error:
        raise missing_extra("A cluster", error, "cluster") from error
    with connect(scheduler) as cluster:
        yield cluster
