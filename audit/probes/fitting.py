"""Fit probes on groups of layers, and score other rows with them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from wazn.audit.probes.kernels import DualFit, Floats, Ints, Kernel, Kernels
from wazn.audit.probes.logistic import solve_in_turn, solve_logistic
from wazn.audit.probes.preconditioners import sketch_rank
from wazn.audit.probes.ridge import solve_ridge
from wazn.packages import progress
from wazn.packages.environment import usable_processors

Group = tuple[int, ...]
"""The layers whose states a probe sees, concatenated."""

_GROUPS_A_JOB = 128
_LAYERS_IN_TURN = 3
_LARGE = 10_000
_VALUES_A_JOB = 1 << 20
_VALUES_A_PASS = 1 << 24


@dataclass(frozen=True)
class Probe:
    """L2 logistic regression with C = 1, or a ridge classifier with this `alpha`."""

    kind: Literal["logistic", "ridge"] = "logistic"
    alpha: float = 1.0


class TrainingSet:
    """Labelled rows with their kernels, ready for any number of probes.

    `read(layer)` gives [row, width], and `rows` and `labels` have an entry for each training
    item. Features are standardised over those items, unless `standardise` is off (logistic only).
    """

    def __init__(
        self,
        read: Callable[[int], Floats],
        layers: Sequence[int],
        rows: Ints,
        labels: Ints,
        standardise: bool = True,
    ) -> None:
        self._read, self._standardise, self.layers = read, standardise, list(layers)
        self._rows, row = np.unique(rows, return_inverse=True)
        self.classes, label = np.unique(labels, return_inverse=True)
        self.counts = np.zeros((len(self.classes), len(self._rows)))
        """[class, row]: repeated rows are merged into weights."""
        np.add.at(self.counts, (label, row), 1)
        self._scaling: dict[int, tuple[Floats, Floats]] = {}
        kernels = [Kernel.of_features(*self.features(layer)) for layer in self.layers]
        self.kernels = Kernels(kernels, sketch_rank(*self.counts.shape))

    def features(self, layer: int, *others: Ints) -> list[Floats]:
        """A layer's features for the distinct training rows, and then for each of `others`."""
        states = self._read(layer)
        parts = [states[rows].astype(np.float64) for rows in (self._rows, *others)]
        if self._standardise:
            if layer not in self._scaling:
                self._scaling[layer] = mean_and_scale(parts[0], self.counts.sum(axis=0))
            for part in parts:
                part -= self._scaling[layer][0]
                part /= self._scaling[layer][1]
        return parts

    def predict(self, groups: Sequence[Group], rows: Ints, probe: Probe) -> Ints:
        """Each group's predicted labels for `rows`, [group, row]."""
        distinct, back = np.unique(rows, return_inverse=True)
        best = [block.argmax(axis=1) for block in self.scores(groups, distinct, probe)]
        return self.classes.astype(np.int32)[np.concatenate(best)][:, back]

    def scores(self, groups: Sequence[Group], rows: Ints, probe: Probe) -> Iterator[Floats]:
        """Decision values [group, class, row] for consecutive runs of groups, in bounded memory."""
        step = max(1, _VALUES_A_PASS // (len(self.classes) * (len(self._rows) + len(rows))))
        with progress.task(
            f"Fitting {len(groups):,} probe{'s' * (len(groups) > 1)}", len(groups)
        ) as advance:
            for first in range(0, len(groups), step):
                own = groups[first : first + step]
                fit = self.fit(own, probe, advance)
                scores = np.repeat(fit.b, len(rows), axis=2)
                for layer, users in zip(self.layers, self._member(own).T, strict=True):
                    if users.any():
                        X, new = self.features(layer, rows)
                        A = fit.A[users].reshape(-1, len(self._rows))
                        scores[users] += ((A @ X) @ new.T).reshape(-1, *scores.shape[1:])
                yield scores

    def fit(
        self, groups: Sequence[Group], probe: Probe, advance: Callable[[int], None] = lambda _: None
    ) -> DualFit:
        """Solve the groups on all processors. The result doesn't depend on how many there are."""
        member = self._member(groups)
        solve, size = self._plan(groups, probe)
        jobs = max(-(-len(groups) // size), min(2, len(groups)))
        jobs += jobs % 2 * (len(groups) > jobs)
        fits = []
        with (
            threadpool_limits(1 if jobs > 1 else None),
            closing(_Pool(usable_processors())) as pool,
        ):
            for fit in pool.map(solve, np.array_split(member, jobs)):
                fits.append(fit)
                advance(len(fit.A))
        return DualFit.joined(fits)

    def _plan(
        self, groups: Sequence[Group], probe: Probe
    ) -> tuple[Callable[[NDArray[np.bool_]], DualFit], int]:
        """The solver for a job, and the most groups that a job should have."""
        if probe.kind == "ridge":
            return partial(
                solve_ridge, self.kernels, Y=self.counts, alpha=probe.alpha
            ), _GROUPS_A_JOB
        # scikit-learn fits two classes with one weight vector, which halves the softmax form's C.
        Y = self.counts / 2 if len(self.classes) == 2 else self.counts
        if len(groups[0]) == 1 and Y.size > _LARGE:  # no product to share, but neighbours are alike
            return partial(solve_in_turn, self.kernels, Y=Y), _LAYERS_IN_TURN
        start = None
        if len(groups) > 16:  # the logits of a group spread over all depths are near to everyone's
            typical = self._member(
                [tuple(self.layers[i] for i in spread(len(groups[0]), len(self.layers)))]
            )
            start = solve_logistic(self.kernels, typical, Y).logits(self.kernels, typical)[0]
        size = min(_GROUPS_A_JOB, _VALUES_A_JOB // Y.size + 1)
        return partial(solve_logistic, self.kernels, Y=Y, start=start), size

    def _member(self, groups: Sequence[Group]) -> NDArray[np.bool_]:
        return np.array([[layer in group for layer in self.layers] for group in groups])


class _Pool(ThreadPoolExecutor):
    def close(self) -> None:
        """After an error or Ctrl-C, don't start the jobs that are waiting."""
        self.shutdown(cancel_futures=True)


def spread(k: int, layers: int) -> Group:
    """The middle layer of each of k equal stretches of the model."""
    return tuple((2 * i + 1) * layers // (2 * k) for i in range(k))


def mean_and_scale(X: Floats, w: Floats) -> tuple[Floats, Floats]:
    """Each feature's mean and standard deviation under row weights w."""
    mean = w @ X / w.sum()
    scale = np.sqrt(w @ (X - mean) ** 2 / w.sum())
    # A constant feature's spread is rounding error, which must not be scaled up.
    return mean, np.where((X[0] == X).all(axis=0), 1, scale)
