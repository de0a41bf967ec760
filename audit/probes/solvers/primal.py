"""The logistic probe of one set with thousands of rows, by Newton's method on its weights.

Real states leave such problems so ill-conditioned that the dual needs thousands of products. Here
conjugate gradients need about a hundred, preconditioned by Cholesky's factors of X's weighted
second moments. Weights are [contrast, feature], in an orthonormal basis of the logits that sum to
zero, and the last feature is the intercept's.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from wazn.audit.probes.solvers.curvature import Curvature
from wazn.audit.probes.solvers.fits import DualFit, PrimalFit
from wazn.audit.probes.solvers.kernels import Kernels
from wazn.audit.probes.solvers.lapack import cholesky, cholesky_solve, rough_cholesky
from wazn.audit.probes.solvers.layers import Features
from wazn.audit.probes.solvers.logistic import (
    MAX_PRODUCTS,
    MAX_STEPS,
    log_softmax,
    loss_scale,
    step_length,
)
from wazn.audit.probes.solvers.matrix_store import MatrixStore
from wazn.audit.probes.solvers.preconditioners import SLACK
from wazn.packages.arrays import Floats

_FORCING = 0.01
_TOLERANCE = 1e-10
_LOGIT_TOLERANCE = 1e-5
"""On the last step's decrement and on its change in the logits: as exact as the dual."""
_FLOAT32_STEPS = 40
_ROWS_AT_ONCE = 2_048
_RESIDENT_BYTES = 1 << 27


def primal_cost(rows: int, width: int, classes: int) -> tuple[float, int]:
    """Roughly, the multiply-adds whose time one set takes, and its bytes."""
    d = min(width, rows)
    factoring = 0.4 * classes * rows * d**2 + (classes - 1) * d**3 / 3
    products = 35 * classes * (rows * d * (40 + 2 * classes) + 2e7)
    reducing = width >= rows
    memory = 4 * d * ((classes + reducing) * d + 2 * _ROWS_AT_ONCE)
    return factoring + products + reducing * rows**2 * (width + rows / 3), memory


def solve_primal(kernels: Kernels, member: NDArray[np.bool_], Y: Floats) -> PrimalFit:
    """Fit each set of `member` [set, layer], all of one size, for counts Y [class, row]."""
    solved = np.stack([_solve(_Design(kernels.features(layers)), Y) for layers in member])
    return PrimalFit(solved[:, :, :-1], solved[:, :, -1:])


def solve_reduced(kernels: Kernels, member: NDArray[np.bool_], Y: Floats) -> DualFit:
    """As `solve_primal`, for sets with more features than rows.

    With K = UᵀU, the n features Uᵀ pose the same problem, and their weights are A Uᵀ.
    """
    A, b = [], []
    for layers in member:
        store, K = MatrixStore(_RESIDENT_BYTES), kernels.gram(layers)
        # K is singular. This much more on its diagonal is within its rounding error.
        np.einsum("ii->i", K)[...] += 4 * np.finfo(float).eps * (K.trace() + 1)
        if not cholesky(K):
            raise ArithmeticError("A Gram matrix is not positive.")
        for row in range(len(K)):
            K[row, :row] = 0
        X, U = Features(K.T, MatrixStore()), store.keep(K)
        del K
        W = _solve(_Design([X]), Y)
        A.append(linalg.solve_triangular(U(), W[:, :-1].T, check_finite=False).T)
        b.append(W[:, -1:])
    return DualFit(np.stack(A), np.stack(b))


class _Design:
    """A set's layers side by side, and a column of ones."""

    def __init__(self, layers: Sequence[Features]) -> None:
        self._layers = layers
        self.width = sum(layer.width for layer in layers) + 1
        self.norms = 1 + sum(layer.diagonal for layer in layers)

    def scores(self, W: Floats) -> Floats:
        parts = zip(self._layers, np.hsplit(W[:, :-1], len(self._layers)), strict=True)
        return sum((layer.scores(part) for layer, part in parts), W[:, -1:])

    def weights(self, V: Floats) -> Floats:
        return np.hstack(
            [*(layer.weights(V) for layer in self._layers), V.sum(axis=1, keepdims=True)]
        )

    def factor(self, h: Floats, least: float) -> Floats:
        """Of I + Xᵀ diag(h) X, without the rows that add less than `least` to its trace."""
        kept, matrices = (
            np.flatnonzero(h * self.norms > least),
            [one.matrix() for one in self._layers],
        )
        total = np.eye(self.width, dtype=np.float32)
        total[-1, -1] = np.delete(h, kept).clip(min=0).sum() + 1e-12  # the intercept has no penalty
        for rows in np.array_split(kept, len(kept) // _ROWS_AT_ONCE + 1):
            U = np.hstack([*(X[rows] for X in matrices), np.ones((len(rows), 1), np.float32)])
            U *= np.sqrt(h[rows, None]).astype(np.float32)
            total += U.T @ U
        np.einsum("ii->i", total)[...] *= 1 + SLACK * np.finfo(np.float32).eps
        return rough_cholesky(total)


def _solve(X: _Design, Y: Floats) -> Floats:
    w, B = Y.sum(axis=0), linalg.helmert(len(Y))
    W, F = np.zeros((len(B), X.width)), np.zeros_like(Y)
    penalty = np.r_[np.ones(X.width - 1), 0]
    # New factors cost about as much as this many products, and old ones serve for several steps.
    stale, products = 5 * len(Y) + X.width // 1_000, 0
    decrement = np.inf
    M = _precondition(X, B, np.tile(w / len(Y), (len(Y), 1)))
    for step in range(MAX_STEPS):
        log_P = log_softmax(F[None])
        q = w * np.exp(log_P[0])
        if products > stale:
            del M
            M = _precondition(X, B, q)
        descent = X.weights(B @ (Y - q)) - penalty * W
        precision = np.float32 if step < _FLOAT32_STEPS else np.float64
        forcing = _FORCING if decrement > 1e-7 else _FORCING**2
        dW, products = _direction(
            X, M, forcing, *(x.astype(precision) for x in (B, q, penalty, descent))
        )
        dF = B.T @ X.scores(dW)
        t = step_length(Y, log_P, dF[None], np.vdot(penalty * dW, W), np.vdot(penalty * dW, dW))
        W += t.item() * dW
        F += t.item() * dF
        decrement = np.vdot(dW, descent) / loss_scale(Y)
        if decrement <= _TOLERANCE and abs(dF).max() <= _LOGIT_TOLERANCE:
            return B.T @ W
    raise ArithmeticError("A logistic probe did not converge.")


def _precondition(X: _Design, B: Floats, q: Floats) -> Callable[[Floats], Floats]:
    """The Hessian's diagonal blocks, in the contrasts that uncouple it best on average."""
    w = q.sum(axis=0)
    V = np.linalg.eigh(B @ (np.diag(q.sum(axis=1)) - (q / w) @ q.T) @ B.T).eigenvectors
    R = V.T @ B
    h = R**2 @ q - (R @ q) ** 2 / w
    factor = partial(X.factor, least=loss_scale(q))
    factors = [factor(h[0])] * len(h) if np.allclose(h, h[0]) else list(map(factor, h))
    return lambda r: V @ np.stack(list(map(cholesky_solve, factors, V.T @ r)))


def _direction(
    X: _Design,
    M: Callable[[Floats], Floats],
    forcing: float,
    B: Floats,
    q: Floats,
    penalty: Floats,
    descent: Floats,
) -> tuple[Floats, int]:
    """Newton's step, and the products that it took to get near its gain."""
    H = Curvature.of(np.maximum(q, 1e-12)[None])
    r, dW = descent.astype(np.float64), np.zeros(descent.shape)
    p = M(r)
    rz, products = np.vdot(r, p), 0
    while rz > forcing * np.vdot(dW, descent) and products < MAX_PRODUCTS:
        rounded = p.astype(q.dtype)
        Ap = X.weights(B @ H((B.T @ X.scores(rounded))[None])[0]) + penalty * rounded
        length = rz / np.vdot(p, Ap)
        dW += length * p
        r -= length * Ap
        z = M(r)
        rz, previous = np.vdot(r, z), rz
        p, products = z + rz / previous * p, products + 1
    return dW, products
