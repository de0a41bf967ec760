"""Fit probes on sets of layers, and score other rows with them."""

from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import groupby, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from wazn.audit.parallel.workers import Threads, Workers
from wazn.audit.probes.decisions import add_scores, layer_weights
from wazn.audit.probes.effort import TEXT_WIDTH, Effort
from wazn.audit.probes.features import LayerFeatures
from wazn.audit.probes.kinds import KINDS, TEXT, Probe
from wazn.audit.probes.passes import Solved, in_passes
from wazn.audit.probes.solvers.kernels import Kernels
from wazn.audit.probes.solvers.layers import Gram
from wazn.audit.probes.solvers.neighbours import neighbourly_order
from wazn.audit.probes.solvers.preconditioners import sketch_rank
from wazn.packages.arrays import Floats, Ints
from wazn.packages.runtime import checkpoints
from wazn.packages.runtime.blas import blas_threads
from wazn.packages.runtime.environment import describe_environment

LayerSet = tuple[int, ...]
"""The layers whose states a probe sees, concatenated."""

_VALUES_A_PASS = 1 << 24
_MANY_SETS = 500


class TrainingSet:
    """Labelled rows with their kernels, ready for any number of probes.

    `read(layer)` gives [row, width], and `rows` and `labels` have an entry for each training
    item. Features are standardised over those items, unless they are sparse or `standardise` is
    off; both are for logistic regression only.
    """

    def __init__(
        self,
        read: Callable[[int], Floats],
        layers: Sequence[int],
        rows: Ints,
        labels: Ints,
        standardise: bool = True,
        workers: Workers | None = None,
    ) -> None:
        self._workers = workers or Threads()
        self._read, self.layers = read, list(layers)
        self._rows, row = np.unique(rows, return_inverse=True)
        self.classes, label = np.unique(labels, return_inverse=True)
        self.counts = np.zeros((len(self.classes), len(self._rows)))
        """[class, row]: repeated rows are merged into weights."""
        np.add.at(self.counts, (label, row), 1)
        w = self.counts.sum(axis=0)
        self._features = LayerFeatures(read, self.layers, self._rows, w, standardise)
        self._starts: dict[tuple[tuple[LayerSet, ...], Probe], Floats] = {}
        self._alone: dict[tuple[LayerSet, Probe], list[Solved]] = {}

    @cached_property
    def kernels(self) -> Kernels:
        return Kernels(
            (self.features(layer)[0] for layer in self.layers),
            len(self.layers),
            self.counts.sum(axis=0),
            sketch_rank(*self.counts.shape),
        )

    @cached_property
    def digest(self) -> str:
        """Of all that its probes' answers depend on."""
        return checkpoints.digest(_versions(), self.counts, self._features.digest())

    def features(self, layer: int, *others: Ints) -> list[Floats]:
        """A layer's features for the distinct training rows, and then for each of `others`."""
        return self._features(layer, self._rows, *others)

    def predict(self, sets: Sequence[LayerSet], rows: Ints, probe: Probe) -> Ints:
        """Each set's predicted labels for `rows`, [set, row]."""
        distinct, back = np.unique(rows, return_inverse=True)
        order: Ints = np.arange(len(sets))
        if len(set(map(len, sets))) == 1:  # like sets are quicker to fit together
            order = neighbourly_order(np.array(sets))
        answers = self._answers([sets[i] for i in order.tolist()], distinct, probe, only_best=True)
        best = np.concatenate(list(answers))[order.argsort()]
        return self.classes.astype(np.int32)[best][:, back]

    def scores(self, sets: Sequence[LayerSet], rows: Ints, probe: Probe) -> Iterator[Floats]:
        """Decision values [set, class, row] for consecutive runs of sets, in bounded memory."""
        return self._answers(sets, rows, probe, only_best=False)

    def path(
        self, sets: Sequence[LayerSet], rows: Ints, probes: Sequence[Probe]
    ) -> Iterator[Floats]:
        """A few sets' decision values under `probes`, whose penalties weaken by equal ratios.

        Logits follow the penalty's logarithm nearly in a straight line, so each fit starts where
        the last two point. Those are read off their scores, which a checkpoint restores exactly.
        """
        logits: list[Floats] = []
        for probe in probes:
            if logits:
                self._starts[tuple(sets), probe] = 2 * logits[-1] - logits[0]
            leads_on = KINDS[probe.kind].gives_logits and probe != probes[-1]
            asked = np.concatenate([rows, self._rows]) if leads_on else rows
            scores = np.concatenate(list(self.scores(sets, asked, probe)))
            logits = [*logits[-1:], scores[:, :, len(rows) :]] if leads_on else []
            yield scores[:, :, : len(rows)]

    def fit(self, sets: Sequence[LayerSet], probe: Probe, done: int = 0) -> Generator[Solved]:
        """Solve the sets in order, a job at a time, but for the jobs of the first `done` sets."""
        if len(sets) == 1:  # whose penalty has often just been chosen, by fitting it
            if (sets[0], probe) not in self._alone:
                self._alone[sets[0], probe] = list(self._solve(sets, probe, 0))
            yield from self._alone[sets[0], probe]
            return
        for _, same in groupby(sets, len):
            if done < len(alike := list(same)):
                yield from self._solve(alike, probe, max(done, 0))
            done -= len(alike)

    def weights(self, layer: int, probe: Probe) -> tuple[Floats, Floats]:
        """One layer's probe as W [class, feature] and b [class], on its states as they are."""
        ((member, fit),) = self.fit([(layer,)], probe)
        X = self.features(layer)[0]
        W = layer_weights(self.kernels, self.layers.index(layer), fit, member, X)
        mean, scale = self._features.scaling.get(layer, (np.zeros(X.shape[1]), 1))
        return W / scale, fit.b.ravel() - W / scale @ mean

    def _solve(self, sets: Sequence[LayerSet], probe: Probe, done: int) -> Iterator[Solved]:
        member = np.array([[layer in layer_set for layer in self.layers] for layer_set in sets])
        kernels = self.kernels
        if probe.text_weight != 1:
            kernels = kernels.weighted(self.layers.index(TEXT), probe.text_weight)
        plan = KINDS[probe.kind].plan(kernels, self.counts, probe.penalty, member)
        if (start := self._starts.get((tuple(sets), probe))) is not None:
            plan = plan.starting_from(member, start)
        jobs = plan.jobs(member)
        finished = int((np.cumsum([len(job) for job in jobs]) <= done).sum())
        # A lone job would get more of BLAS's threads, and so another rounding, than it had.
        first = max(0, min(finished, len(jobs) - 2))
        fits = self._workers.map(plan.solve, kernels, jobs[first:], plan.memory)
        yield from islice(zip(jobs[first:], fits, strict=True), finished - first, None)

    def _answers(
        self, sets: Sequence[LayerSet], rows: Ints, probe: Probe, only_best: bool
    ) -> Iterator[NDArray[Any]]:
        def score(fits: Sequence[Solved]) -> NDArray[Any]:
            with blas_threads(1):
                scores = self._score(fits, rows, probe, many=len(sets) > _MANY_SETS)
            kind = np.min_scalar_type(len(self.classes))
            return scores.argmax(axis=1).astype(kind) if only_best else scores

        start = self._starts.get((tuple(sets), probe))
        return in_passes(
            partial(self.fit, sets, probe),
            score,
            lambda: checkpoints.digest(self.digest, list(sets), rows, probe, only_best, start),
            len(sets),
            _VALUES_A_PASS // (len(self.classes) * (len(self._rows) + len(rows))),
            self._effort(len(sets[0]), len(sets)),
        )

    @cached_property
    def _effort(self) -> Effort:
        last = self._read(self.layers[-1])
        width = TEXT_WIDTH if sparse.issparse(last) else last.shape[1]
        return Effort(int(self.counts.sum()), width, len(self.classes))

    def _score(self, fits: Sequence[Solved], rows: Ints, probe: Probe, many: bool) -> Floats:
        """Each layer is read once for all these jobs."""
        totals = [np.repeat(fit.b, len(rows), axis=2) for _, fit in fits]
        for index, layer in enumerate(self.layers):
            if any(member[:, index].any() for member, _ in fits):
                needed = [self._rows] * isinstance(self.kernels.layers[index], Gram)
                new, *X = self._features(layer, rows, *needed)
                new = new * probe.text_weight if layer == TEXT else new
                add_scores(totals, fits, self.kernels, index, new, X[0] if X else None, many)
        return np.concatenate(totals)


@cache
def _versions() -> dict[str, str]:
    return describe_environment("scipy")
