"""The primal's preconditioner for one set: a block of the Hessian for each class.

Class c's block is I + Xᵀ diag(h_c) X with h = w p (1 − p). Two things make it cheap. Few rows are
in doubt about any one class, so a sample by h stands for all. And only X's leading directions get a
full matrix; the others share one number.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import linalg

from wazn.audit.fitting.parallel.workers import stop_if_abandoned
from wazn.audit.fitting.probes.solvers.curvature import class_curvatures
from wazn.audit.fitting.probes.solvers.layers import Features
from wazn.audit.fitting.probes.solvers.sampled_rows import SampledRows, penalised_factor
from wazn.packages.arrays import Floats

_ROW_WEIGHT = 2.0
_ROWS_A_DIRECTION = 5


class ClassBlocks:
    """Call `update` before using it."""

    def __init__(self, layers: Sequence[Features], rank: int) -> None:
        stop_if_abandoned()
        width = sum(layer.width for layer in layers)
        # Finding directions costs more than a few further features do.
        self._basis = _leading_directions(layers, rank) if width > 1.3 * rank else None
        self.is_whole = self._basis is None
        parts = [layer.matrix() for layer in layers]
        if self._basis is not None:
            pairs = zip(parts, np.hsplit(self._basis, len(layers)), strict=True)
            parts = [Z := reduce(np.add, (X @ part.T for X, part in pairs))]
            rest = sum(layer.diagonal for layer in layers) - np.vecdot(Z, Z)
            self._rest = rest.clip(min=0)[:, None] / (width - len(self._basis))
            """Each row's mean square in the other directions."""
        self._rows = SampledRows(parts, _ROW_WEIGHT)

    def update(self, q: Floats) -> None:
        """For the weighted probabilities q [class, row]."""
        h = class_curvatures(q)
        grams = map(self._rows.gram, h.astype(np.float32))
        self._factors = [penalised_factor(gram, len(gram)) for gram in grams]
        if not self.is_whole:
            self._scale = (1 / (1 + h @ self._rest)).astype(np.float32)

    def solve_in_place(self, R: Floats) -> None:
        """Apply the inverse to R [class, feature], which is in float32."""
        if self._basis is None:
            self._solve_blocks(R)
            return
        leading = R[:, :-1] @ self._basis.T
        self._solve_blocks(solved := np.hstack([leading, R[:, -1:]]))
        R *= self._scale
        # Not quite all of the diagonal is taken back, lest rounding make the whole negative.
        R[:, :-1] += (solved[:, :-1] - 0.9999 * self._scale * leading) @ self._basis
        R[:, -1] = solved[:, -1]

    def _solve_blocks(self, R: Floats) -> None:
        for factor, residual in zip(self._factors, R, strict=True):
            factor.solve_in_place(residual)


def _leading_directions(layers: Sequence[Features], rank: int) -> Floats:
    """Orthonormal rows near the top of the layers' spectrum, by one power step on some rows."""
    rng = np.random.default_rng(0)
    sample = rng.permutation(len(layers[0].diagonal))[: _ROWS_A_DIRECTION * rank]
    parts = (layer.matrix()[sample] for layer in layers)
    scores = _orthonormal(reduce(np.add, (X[:rank] @ X.T for X in parts)))
    return _orthonormal(np.hstack([scores @ layer.matrix()[sample] for layer in layers]))


def _orthonormal(rows: Floats) -> Floats:
    """Rows of the same span. Where they are dependent, some come out shorter than 1."""
    exact = rows.astype(np.float64)
    gram = exact @ exact.T
    np.einsum("ii->i", gram)[...] += 1e-13 * gram.trace() + 1e-30
    whitener = linalg.inv(np.linalg.cholesky(gram), assume_a="lower triangular")
    return (whitener @ exact).astype(np.float32)
