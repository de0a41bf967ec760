"""The primal's preconditioner for one set with few classes and features: its whole Hessian.

A row's curvature is the sum of w p_a p_b (e_a − e_b)(e_a − e_b)ᵀ over the pairs of classes. So the
Hessian takes one Xᵀ diag(h) X for each pair, and no term cancels another.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import linalg

from wazn.audit.fitting.probes.solvers.layers import Features
from wazn.audit.fitting.probes.solvers.sampled_rows import SampledRows, penalised_factor
from wazn.packages.arrays import Floats, Ints

_ROW_WEIGHT = 0.03


class ClassPairs:
    """Call `update` before using it."""

    is_whole = True

    def __init__(self, layers: Sequence[Features]) -> None:
        self._rows = SampledRows([layer.matrix() for layer in layers], _ROW_WEIGHT)

    def update(self, q: Floats) -> None:
        """For the weighted probabilities q [class, row]."""
        first, second, self._basis, mixing = _pairs(len(q))
        curvatures = (q[first] * (q[second] / q.sum(axis=0))).astype(np.float32)
        grams = np.stack([self._rows.gram(h) for h in curvatures])
        free, width = len(self._basis), grams.shape[1]
        blocks = (mixing @ grams.reshape(len(grams), -1)).reshape(free, free, width, width)
        self._factor = penalised_factor(blocks.swapaxes(1, 2).reshape(free * width, -1), width)

    def solve_in_place(self, R: Floats) -> None:
        """Apply the inverse to R [class, feature], which is in float32."""
        self._factor.solve_in_place(free := self._basis @ R)
        np.matmul(self._basis.T, free, out=R)


@cache
def _pairs(classes: int) -> tuple[Ints, Ints, Floats, Floats]:
    """Each pair's classes, a basis of the weights that sum to zero, and the pairs' terms in it."""
    first, second = np.triu_indices(classes, 1)
    basis = linalg.helmert(classes).astype(np.float32)
    differences = basis[:, first] - basis[:, second]
    return first, second, basis, (differences[:, None] * differences).reshape(-1, len(first))
