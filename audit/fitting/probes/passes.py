"""Gather finished probes into passes. Each is scored at once, and kept as a checkpoint."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.probes.solvers.fits import Fit
from wazn.audit.fitting.resources import Resources

Solved = tuple[NDArray[np.bool_], Fit]
"""A job's members [set, layer], and their fit."""

SECONDS_A_PASS = 5


def in_passes(
    fit: Callable[[int], Generator[Solved]],
    score: Callable[[Sequence[Solved]], NDArray[Any]],
    key: Callable[[], str],
    sets: int,
    most: int,
    resources: Resources,
) -> Iterator[NDArray[Any]]:
    """Yield the results [set, ...] of consecutive runs of up to about `most` of the `sets`.

    `fit(n)` solves all but the first n. A set's result must not depend on its pass, since the clock
    may end one. `key()` is a digest of all that the results do depend on.
    """
    kept, done = resources.checkpoints, 0
    name = key() if kept else ""
    description = f"Fitting {sets:,} probes" if sets > 1 else "Fitting 1 probe"
    with resources.progress(description, sets) as advance:
        while kept and done < sets and (run := kept.recall(f"{name}-{done}")) is not None:
            done += len(run)
            advance(len(run))
            yield run
        if done == sets:
            return
        waiting, count, due = [], 0, monotonic() + SECONDS_A_PASS
        with closing(fit(done)) as fits:
            for member, fitted in fits:
                waiting.append((member, fitted))
                count += len(member)
                advance(len(member))
                if count >= most or done + count == sets or (kept and monotonic() >= due):
                    run = score(waiting)
                    if kept:
                        kept.keep(f"{name}-{done}", run)
                    waiting, count, done, due = [], 0, done + count, monotonic() + SECONDS_A_PASS
                    yield run
