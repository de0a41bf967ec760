"""Fit probes on sets of layers, and score other rows with them."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.passes import Solved, in_passes
from wazn.audit.fitting.probes.readouts import decision_values
from wazn.audit.fitting.probes.solvers.neighbours import neighbourly_order
from wazn.audit.fitting.probes.solving import solve
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.audit.fitting.resources import Resources
from wazn.packages.arrays import Floats, Ints
from wazn.packages.report.findings import LayerSet
from wazn.packages.runtime import checkpoints
from wazn.packages.runtime.blas import blas_threads

_VALUES_A_PASS = 1 << 24


class Prober:
    """The answers of any probes on one training set."""

    def __init__(self, training: TrainingSet, resources: Resources | None = None) -> None:
        self.training, self._resources = training, resources or Resources()

    def predict(self, sets: Sequence[LayerSet], rows: Ints, probe: Probe) -> Ints:
        """Each set's predicted labels for `rows`, [set, row]."""
        distinct, back = np.unique(rows, return_inverse=True)
        order: Ints = np.arange(len(sets))
        if len(set(map(len, sets))) == 1:  # like sets are quicker to fit together
            order = neighbourly_order(np.array(sets))
        ordered = [sets[i] for i in order.tolist()]
        answers = self._answers(ordered, distinct, probe, self._resources, only_best=True)
        best = np.concatenate(list(answers))[order.argsort()]
        return self.training.classes.astype(np.int32)[best][:, back]

    def scores(self, sets: Sequence[LayerSet], rows: Ints, probe: Probe) -> Floats:
        """A few sets' decision values [set, class, row]."""
        quiet = self._resources.quiet()
        return np.concatenate(list(self._answers(sets, rows, probe, quiet, only_best=False)))

    def _answers(
        self,
        sets: Sequence[LayerSet],
        rows: Ints,
        probe: Probe,
        resources: Resources,
        only_best: bool,
    ) -> Iterator[NDArray[Any]]:
        training, classes = self.training, len(self.training.classes)

        def score(fits: Sequence[Solved]) -> NDArray[Any]:
            with blas_threads(1):
                scores = decision_values(training, fits, rows, probe)
            kind = np.min_scalar_type(classes)
            return scores.argmax(axis=1).astype(kind) if only_best else scores

        return in_passes(
            partial(solve, training, sets, probe, resources.workers),
            score,
            lambda: checkpoints.digest(training.digest, list(sets), rows, probe, only_best),
            len(sets),
            _VALUES_A_PASS // (classes * (len(training.rows) + len(rows))),
            resources,
        )
