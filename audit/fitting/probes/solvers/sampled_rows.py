"""Xᵀ diag(h) X for the primal's preconditioner. Few rows are in doubt, so a sample by h serves."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from wazn.audit.fitting.parallel.workers import stop_if_abandoned
from wazn.audit.fitting.probes.solvers.lapack import Cholesky
from wazn.audit.fitting.probes.solvers.preconditioners import SLACK
from wazn.packages.arrays import Floats

_ROWS_AT_ONCE = 2_048


class SampledRows:
    """X is these `parts` [row, width] side by side, and last the intercept's column.

    A sampled row adds `row_weight` to the trace. Rows that add more by themselves are all kept.
    """

    def __init__(self, parts: Sequence[Floats], row_weight: float) -> None:
        self._X = np.hstack([*parts, np.ones((len(parts[0]), 1), np.float32)])
        self._sizes = np.vecdot(self._X, self._X) / row_weight

    def gram(self, h: Floats) -> Floats:
        """For the rows' curvatures h, in float32."""
        stop_if_abandoned()
        chance = np.minimum(h * self._sizes, 1)
        kept = np.flatnonzero(_luck(len(h)) < chance)
        total = np.zeros((self._X.shape[1],) * 2, np.float32)
        for start in range(0, len(kept), _ROWS_AT_ONCE):
            rows = kept[start : start + _ROWS_AT_ONCE]
            U = self._X.take(rows, axis=0)
            U *= np.sqrt(h[rows] / chance[rows])[:, None]
            total += U.T @ U
        total[-1, -1] = max(total[-1, -1], h.sum())
        return total


@lru_cache(8)
def _luck(rows: int) -> Floats:
    """It decides which rows are sampled, and so the solver's speed, but never its answer."""
    return np.random.default_rng(0).random(rows, np.float32)


def penalised_factor(matrix: Floats, width: int) -> Cholesky:
    """Of the loss's Hessian, in blocks that end with an intercept, once the penalty is added."""
    diagonal = np.einsum("ii->i", matrix).reshape(-1, width)
    diagonal[:, :-1] += 1
    diagonal *= 1 + SLACK * np.finfo(np.float32).eps
    return Cholesky(matrix)
