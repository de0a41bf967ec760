"""Cut sets of layers into jobs, and have workers solve them."""

from collections.abc import Generator, Iterator, Sequence
from itertools import groupby, islice

import numpy as np

from wazn.audit.fitting.parallel.workers import Workers
from wazn.audit.fitting.probes.kinds import KINDS, TEXT, Probe
from wazn.audit.fitting.probes.passes import Solved
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.packages.report.findings import LayerSet


def solve(
    training: TrainingSet,
    sets: Sequence[LayerSet],
    probe: Probe,
    workers: Workers,
    done: int = 0,
) -> Generator[Solved]:
    """Solve the sets in order, a job at a time, but for the jobs of the first `done` sets."""
    for _, same in groupby(sets, len):
        alike = list(same)
        if done < len(alike):
            yield from _solve_alike(training, alike, probe, workers, max(done, 0))
        done -= len(alike)


def _solve_alike(
    training: TrainingSet,
    sets: Sequence[LayerSet],
    probe: Probe,
    workers: Workers,
    done: int,
) -> Iterator[Solved]:
    member = np.array([[layer in layer_set for layer in training.layers] for layer_set in sets])
    kernels = training.kernels
    if probe.text_weight != 1:
        kernels = kernels.weighted(training.layers.index(TEXT), probe.text_weight)
    route = KINDS[probe.kind].route(kernels, training.counts, probe.penalty, member)
    jobs = route.jobs
    finished = int((np.cumsum([len(job) for job in jobs]) <= done).sum())
    # A lone job would get more of BLAS's threads, and so another rounding, than it had.
    first = max(0, min(finished, len(jobs) - 2))
    fits = workers.map(route.solve, kernels, jobs[first:], route.memory)
    yield from islice(zip(jobs[first:], fits, strict=True), finished - first, None)
