"""Ridge classification of centred features, for many layer groups."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from wazn.audit.probes.kernels import DualFit, Floats, Kernels


def solve_ridge(kernels: Kernels, member: NDArray[np.bool_], Y: Floats, alpha: float) -> DualFit:
    """Regress ±1 targets T on each group of `member` [group, layer], for counts Y [class, row].

    With row weights w, the dual solution is A = (T − b)(K + α/w)⁻¹, where b is T's weighted mean.
    """
    w = Y.sum(axis=0)
    b = (2 * Y.sum(axis=1, keepdims=True) - w.sum()) / w.sum()
    T = 2 * Y / w - 1 - b
    A = np.empty((len(member), *Y.shape))
    for group, own in enumerate(member):
        layers = [kernels.layers[layer] for layer in np.flatnonzero(own).tolist()]
        if sum(layer.matrix.shape[1] for layer in layers) < len(w):  # the primal is smaller
            X = np.hstack([layer.matrix for layer in layers])
            weights = solve_regularised((X.T * w) @ X, alpha, (T * w) @ X)
            A[group] = (T - weights @ X.T) * w / alpha
        else:
            K = layers[0].gram().copy()
            for layer in layers[1:]:
                K += layer.gram()
            A[group] = solve_regularised(K, alpha / w, T)
    return DualFit(A, np.broadcast_to(b, (len(A), *b.shape)))


def solve_regularised(symmetric: Floats, ridge: Floats | float, rows: Floats) -> Floats:
    """rows · (symmetric + diag(ridge))⁻¹, overwriting `symmetric`."""
    np.einsum("ii->i", symmetric)[...] += ridge
    factor = linalg.cho_factor(symmetric.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, rows.T, check_finite=False).T
