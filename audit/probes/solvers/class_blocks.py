"""The primal's preconditioner for one set: a block of the Hessian for each class.

Class c's block is I + Xᵀ diag(h_c) X with h = w p (1 − p). Two things make it cheap. Few rows are
in doubt about any one class, so a sample by h stands for all. And only X's leading directions get a
full matrix; the others, and the rare features of a text, get a diagonal.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import linalg

from wazn.audit.probes.solvers.lapack import Cholesky
from wazn.audit.probes.solvers.layers import Explicit, Features, SparseFeatures
from wazn.audit.probes.solvers.preconditioners import SLACK
from wazn.packages.arrays import Floats, Ints

_ROW_WEIGHT = 2.0
"""What a sampled row adds to a block's trace. Rows that add more by themselves are all kept."""
_COMMON_FEATURES = 256
_ROWS_A_DIRECTION = 5
_ROWS_AT_ONCE = 2_048


class ClassBlocks:
    """For dense layers, of which the first may be a sparse one. Call `update` before using it."""

    def __init__(self, layers: Sequence[Explicit], rank: int) -> None:
        dense = [layer for layer in layers if isinstance(layer, Features)]
        self._text = text = layers[0] if isinstance(layers[0], SparseFeatures) else None
        self._dense = slice(text.width if text else 0, -1)
        rows, width = len(layers[0].diagonal), sum(layer.width for layer in dense)
        # Finding directions costs more than a few further features do.
        self._basis = _leading_directions(dense, rank) if width > 1.3 * rank else None
        self._rest = np.zeros(rows)
        """Each row's mean square in the other directions."""
        parts = [layer.matrix() for layer in dense]
        if self._basis is not None:
            pairs = zip(parts, np.hsplit(self._basis, len(dense)), strict=True)
            parts = [Z := reduce(np.add, (X @ own.T for X, own in pairs))]
            rest = sum(layer.diagonal for layer in dense) - np.vecdot(Z, Z)
            self._rest = rest.clip(min=0) / (width - len(self._basis))
        self._common: Ints = np.arange(0)
        if text:
            self._common, columns = text.commonest(_COMMON_FEATURES)
            parts.insert(0, columns)
        self._Z = np.hstack([*parts, np.ones((rows, 1), np.float32)])
        self._norms = np.vecdot(self._Z, self._Z)
        self._luck = np.random.default_rng(0).random(rows, np.float32)
        self.is_whole = self._basis is None

    def update(self, h: Floats) -> None:
        """For the curvatures h [class, row]."""
        self._factors = [self._factor(own) for own in h.astype(np.float32)]
        self._scale = (1 / (1 + h @ self._rest[:, None])).astype(np.float32)
        if self._text:
            self._text_scale = (1 / (1 + self._text.squared_weights(h))).astype(np.float32)

    def __call__(self, R: Floats) -> Floats:
        """Apply the inverse to R [class, feature], up to a constant for each feature."""
        basis, dense, out = self._basis, R[:, self._dense], np.empty_like(R)
        leading = dense if basis is None else dense @ basis.T
        solved = np.hstack([R[:, self._common], leading, R[:, -1:]], dtype=np.float32)
        for factor, own in zip(self._factors, solved, strict=True):
            factor.solve_in_place(own)
        inner: Floats = solved[:, len(self._common) : -1]
        if basis is not None:
            # Not quite all of the diagonal is taken back, lest rounding make the whole negative.
            inner = self._scale * dense + (inner - 0.9999 * self._scale * leading) @ basis
        if self._text:
            np.multiply(R[:, : self._text.width], self._text_scale, out=out[:, : self._text.width])
            out[:, self._common] = solved[:, : len(self._common)]
        out[:, self._dense], out[:, -1] = inner, solved[:, -1]
        return out

    def _factor(self, h: Floats) -> Cholesky:
        chance = np.minimum(h * self._norms / _ROW_WEIGHT, 1)
        kept = np.flatnonzero(self._luck < chance)
        total = np.eye(self._Z.shape[1], dtype=np.float32)
        total[-1, -1] = 0  # the intercept has no penalty
        for start in range(0, len(kept), _ROWS_AT_ONCE):
            rows = kept[start : start + _ROWS_AT_ONCE]
            U = self._Z[rows]
            U *= np.sqrt(h[rows] / chance[rows])[:, None]
            total += U.T @ U
        total[-1, -1] = max(total[-1, -1], h.sum())
        np.einsum("ii->i", total)[...] *= 1 + SLACK * np.finfo(np.float32).eps
        return Cholesky(total)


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
