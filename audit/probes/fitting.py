"""Fit probes on sets of layers, and score other rows with them."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from wazn.audit.parallel.workers import Threads, Workers
from wazn.audit.probes.kinds import KINDS, Probe
from wazn.audit.probes.solvers.fits import Fit, PrimalFit
from wazn.audit.probes.solvers.kernels import Kernels
from wazn.audit.probes.solvers.layers import Features
from wazn.audit.probes.solvers.preconditioners import sketch_rank
from wazn.packages import progress
from wazn.packages.arrays import Floats, Ints

LayerSet = tuple[int, ...]
"""The layers whose states a probe sees, concatenated."""
Solved = tuple[NDArray[np.bool_], Fit]
"""A job's members [set, layer], and their fit."""

_VALUES_A_PASS = 1 << 24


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
        self._read, self._standardise, self.layers = read, standardise, list(layers)
        self._rows, row = np.unique(rows, return_inverse=True)
        self.classes, label = np.unique(labels, return_inverse=True)
        self.counts = np.zeros((len(self.classes), len(self._rows)))
        """[class, row]: repeated rows are merged into weights."""
        np.add.at(self.counts, (label, row), 1)
        self._scaling: dict[int, tuple[Floats, Floats]] = {}
        self.kernels = Kernels(
            (self.features(layer)[0] for layer in self.layers),
            len(self.layers),
            self.counts.sum(axis=0),
            sketch_rank(*self.counts.shape),
        )

    def features(self, layer: int, *others: Ints) -> list[Floats]:
        """A layer's features for the distinct training rows, and then for each of `others`."""
        states = self._read(layer)
        parts = [states[rows].astype(np.float64) for rows in (self._rows, *others)]
        if self._standardise and not sparse.issparse(states):
            if layer not in self._scaling:
                self._scaling[layer] = mean_and_scale(parts[0], self.counts.sum(axis=0))
            for part in parts:
                part -= self._scaling[layer][0]
                part /= self._scaling[layer][1]
        return parts

    def predict(self, sets: Sequence[LayerSet], rows: Ints, probe: Probe) -> Ints:
        """Each set's predicted labels for `rows`, [set, row]."""
        distinct, back = np.unique(rows, return_inverse=True)
        best = [block.argmax(axis=1) for block in self.scores(sets, distinct, probe)]
        return self.classes.astype(np.int32)[np.concatenate(best)][:, back]

    def scores(self, sets: Sequence[LayerSet], rows: Ints, probe: Probe) -> Iterator[Floats]:
        """Decision values [set, class, row] for consecutive runs of sets, in bounded memory."""
        most = _VALUES_A_PASS // (len(self.classes) * (len(self._rows) + len(rows)))
        title = f"Fitting {len(sets):,} probe{'s' * (len(sets) > 1)}"
        with progress.task(title, len(sets)) as advance, closing(self.fit(sets, probe)) as fits:
            waiting, count = [], 0
            for member, fit in fits:
                waiting.append((member, fit))
                advance(len(member))
                if (count := count + len(member)) >= most:
                    yield self._score(waiting, rows)
                    waiting, count = [], 0
            if waiting:
                yield self._score(waiting, rows)

    def fit(self, sets: Sequence[LayerSet], probe: Probe) -> Generator[Solved, None, None]:
        """Solve the sets in order, a job at a time."""
        for k, same in groupby(sets, len):
            member = np.array([[layer in layer_set for layer in self.layers] for layer_set in same])
            plan = KINDS[probe.kind].plan(self.kernels, self.counts, probe.penalty, k, len(member))
            jobs = plan.jobs(member)
            fits = self._workers.map(plan.solve, self.kernels, jobs, plan.memory)
            yield from zip(jobs, fits, strict=True)

    def weights(self, layer: int, probe: Probe) -> tuple[Floats, Floats]:
        """One layer's probe as W [class, feature] and b [class], on its states as they are."""
        ((member, fit),) = self.fit([(layer,)], probe)
        X = self._as_fitted(self.layers.index(layer), self.features(layer)[0])
        W = _layer_weights(fit, member, self.layers.index(layer), X)
        mean, scale = self._scaling.get(layer, (np.zeros(X.shape[1]), 1))
        return W / scale, fit.b.ravel() - W / scale @ mean

    def _score(self, fits: Sequence[Solved], rows: Ints) -> Floats:
        """Each layer is read once for all these jobs."""
        scores = [np.repeat(fit.b, len(rows), axis=2) for _, fit in fits]
        for index, layer in enumerate(self.layers):
            if not any(member[:, index].any() for member, _ in fits):
                continue
            X, new = self.features(layer, rows)
            X = self._as_fitted(index, X)
            for (member, fit), total in zip(fits, scores, strict=True):
                W = _layer_weights(fit, member, index, X)
                total[member[:, index]] += (W @ new.T).reshape(-1, *total.shape[1:])
        return np.concatenate(scores)

    def _as_fitted(self, index: int, X: Floats) -> Floats:
        """The dual's A holds only for the very X that it was fitted to, rounding included."""
        kernel = self.kernels.layers[index]
        return kernel.matrix().astype(np.float64) if isinstance(kernel, Features) else X


def _layer_weights(fit: Fit, member: NDArray[np.bool_], index: int, X: Floats) -> Floats:
    """The weights on one layer's features X, [set × class, feature], of the sets that have it."""
    users = np.flatnonzero(member[:, index])
    if isinstance(fit, PrimalFit):
        by_layer = fit.W.reshape(*fit.b.shape[:2], -1, X.shape[1])
        return by_layer[users, :, member[users, :index].sum(axis=1)].reshape(-1, X.shape[1])
    return fit.A[users].reshape(-1, X.shape[0]) @ X


def mean_and_scale(X: Floats, w: Floats) -> tuple[Floats, Floats]:
    """Each feature's mean and standard deviation under row weights w."""
    mean = w @ X / w.sum()
    scale = np.sqrt(w @ (X - mean) ** 2 / w.sum())
    # A constant feature's spread is rounding error, which must not be scaled up.
    return mean, np.where((X[0] == X).all(axis=0), 1, scale)
