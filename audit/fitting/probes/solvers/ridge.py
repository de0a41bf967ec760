"""Ridge classification of centred features, for many sets of layers.

It regresses ±1 targets T on each set of `member` [set, layer], for counts Y [class, row]. The
intercept b is T's mean under the row weights w.
"""

from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from wazn.audit.fitting.probes.solvers.fits import DualFit, PrimalFit
from wazn.audit.fitting.probes.solvers.kernels import Kernels
from wazn.audit.fitting.probes.solvers.lapack import cholesky, cholesky_solve
from wazn.packages.arrays import Floats
from wazn.packages.errors import InputError


def solve_ridge(kernels: Kernels, member: NDArray[np.bool_], Y: Floats, alpha: float) -> DualFit:
    """A = (T − b)(K + α/w)⁻¹."""
    w, T, b = _targets(Y)
    A = np.stack([solve_regularised(kernels.gram(of_set), alpha / w, T) for of_set in member])
    return DualFit(A, np.tile(b, (len(A), 1, 1)))


def solve_ridge_primal(
    kernels: Kernels, member: NDArray[np.bool_], Y: Floats, alpha: float
) -> PrimalFit:
    """W = (T − b) w X (Xᵀ w X + α)⁻¹, for sets of one size."""
    w, T, b = _targets(Y)
    solved = []
    for of_set in member:
        layers, features = np.flatnonzero(of_set).tolist(), kernels.features(of_set)
        moments = np.zeros((len(layers), features[0].width) * 2)
        for i, j in combinations_with_replacement(range(len(layers)), 2):
            moments[i, :, j] = kernels.moments(layers[i], layers[j])
        right = np.hstack([layer.weights(T * w) for layer in features])
        solved.append(solve_regularised(moments.reshape(right.shape[1], -1), alpha, right))
    return PrimalFit(np.stack(solved), np.tile(b, (len(solved), 1, 1)))


def solve_regularised(symmetric: Floats, ridge: Floats | float, rows: Floats) -> Floats:
    """rows · (symmetric + diag(ridge))⁻¹, from its upper triangle, which is overwritten."""
    symmetric = np.ascontiguousarray(symmetric)
    np.einsum("ii->i", symmetric)[...] += ridge
    if not cholesky(symmetric):
        raise InputError("Ridge's penalty is lost in rounding on these states. Raise --alpha.")
    return cholesky_solve(symmetric, rows)


def _targets(Y: Floats) -> tuple[Floats, Floats, Floats]:
    """w, T − b and b."""
    w = Y.sum(axis=0)
    b = (2 * Y.sum(axis=1, keepdims=True) - w.sum()) / w.sum()
    return w, 2 * Y / w - 1 - b, b
