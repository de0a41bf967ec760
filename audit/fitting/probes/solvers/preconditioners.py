"""Two ways to apply (I + K̃ H)⁻¹, for the sketch K̃ = ZᵀZ + diag(d) of each set's kernel.

Arrays are [set, class, row] unless noted. Results matter only up to a constant for each row,
which H ignores.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from wazn.audit.fitting.probes.solvers.curvature import Curvature
from wazn.audit.fitting.probes.solvers.lapack import Cholesky
from wazn.packages.arrays import Floats

_MANY = 80
SLACK = 30
"""Roundings by which a diagonal is raised, so that a preconditioner stays positive."""


def sketch_rank(classes: int, rows: int) -> int:
    """The rank at which building the preconditioner costs about as much as using it."""
    if classes >= _MANY and rows <= 20 * classes:
        return 40
    return min(96, int(np.sqrt(10 * rows * classes)) // max(classes - 1, 1))


def precondition(Z: Sequence[Floats], d: Floats, H: Curvature) -> FewClasses | ManyClasses:
    """Whichever has the smaller matrix to factorise."""
    _, classes, rows = H.q.shape
    return (ManyClasses if classes >= _MANY and rows < classes * len(Z[0]) / 2 else FewClasses)(
        Z, d, H
    )


class FewClasses:
    """Factorises one matrix of size classes × rank, by Woodbury's identity.

    The diagonal only damps the curvature: Ĥ = H (I + d H)⁻¹ is again of H's form. The low-rank
    part goes a set at a time, so that its Z stays in the processor's cache.
    """

    def __init__(self, Z: Sequence[Floats], d: Floats, H: Curvature) -> None:
        self._Z, self._d = Z, d[:, None]
        self._damped = damped = Curvature.of(H.q / (1 + self._d * H.q))
        self._factors = [_factor(*parts) for parts in zip(Z, damped.q, damped.share, strict=True)]

    def __call__(self, R: Floats, on: NDArray[np.bool_]) -> Floats:
        """Apply it to the sets that are `on`; the others' results mean nothing."""
        low = self._damped(R)
        for g in np.flatnonzero(on).tolist():
            Z, free = self._Z[g], low[g, :-1]
            self._factors[g].solve_in_place(solved := free @ Z.T)
            np.matmul(solved, Z, out=free)
        low[:, -1] = 0
        R = R - low + low.mean(axis=1, keepdims=True)
        return R - self._d * self._damped(R)


def _factor(Z: Floats, q: Floats, share: Floats) -> Cholesky:
    """Cholesky's factor of Woodbury's capacitance, in logits relative to the last class."""
    rank, free = len(Z), len(q) - 1
    G = (np.sqrt(q * share)[:-1, None] * Z).reshape(free * rank, -1)
    matrix = G @ G.T
    matrix *= -1
    blocks = matrix.reshape(free, rank, free, rank)
    of_class = ((q * (1 - share))[:-1, None] * Z).reshape(free * rank, -1) @ Z.T
    np.einsum("aras->ars", blocks)[...] = of_class.reshape(free, rank, rank)
    np.einsum("arbr->rab", blocks)[...] += np.eye(free, dtype=q.dtype) - 1 / len(q)
    np.einsum("ii->i", matrix)[...] *= 1 + SLACK * np.finfo(q.dtype).eps
    return Cholesky(matrix)


class ManyClasses:
    """Solves each class by itself, and couples them through one matrix of size rows.

    This is Rasmussen and Williams' identity for the softmax ("Gaussian Processes for Machine
    Learning", section 3.5), with Woodbury's for each class.
    """

    def __init__(self, Z: Sequence[Floats], d: Floats, H: Curvature) -> None:
        # A floor under d keeps the coupling matrix within float32's reach.
        floor = np.array([(sketch[:-1] ** 2).sum(axis=0).mean() for sketch in Z], d.dtype) / 50
        self._damping = 1 / (1 + (d + floor[:, None] + 1)[:, None] * H.q)
        self._Z, self._q = Z, H.q * self._damping
        self._factors = [_class_factors(*parts) for parts in zip(Z, self._q, strict=True)]

    def __call__(self, R: Floats, on: NDArray[np.bool_]) -> Floats:
        """Apply it to the sets that are `on`; the others' results mean nothing."""
        V = R.copy()
        for g in np.flatnonzero(on).tolist():
            shift = np.einsum("cn,cn->n", self._q[g], self._by_class(g, R[g]))
            self._factors[g][1].solve_in_place(shift)
            V[g] = self._by_class(g, R[g] - shift)
        V *= self._damping
        return V

    def _by_class(self, g: int, R: Floats) -> Floats:
        Z, inverses = self._Z[g], self._factors[g][0]
        return R - np.matvec(inverses, (self._q[g] * R) @ Z.T) @ Z


def _class_factors(Z: Floats, q: Floats) -> tuple[Floats, Cholesky]:
    """Each class's inverse capacitance, and Cholesky's factor of the coupling matrix."""
    rank, rows = Z.shape
    capacitance = (q @ (Z[:, None] * Z).reshape(-1, rows).T).reshape(-1, rank, rank).astype(float)
    diagonal = np.einsum("cii->ci", capacitance)
    diagonal += 1 + SLACK * np.finfo(q.dtype).eps * diagonal
    roots = linalg.inv(np.linalg.cholesky(capacitance), assume_a="lower triangular").astype(q.dtype)
    G = (roots.reshape(-1, rank) @ Z.astype(q.dtype)).reshape(-1, rank, rows)
    G *= q[:, None]
    G = G.reshape(-1, rows)
    coupling = G.T @ G
    coupling *= -1
    np.einsum("ii->i", coupling)[...] += q.sum(axis=0) * (1 + 8 * np.finfo(q.dtype).eps)
    return roots.mT @ roots, Cholesky(coupling)
