"""The logistic loss's curvature, and a preconditioner for Newton's equations.

Arrays are [group, class, row] unless noted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from wazn.audit.probes.kernels import Floats

_CAPACITANCE_SIZE = 192


def sketch_rank(classes: int) -> int:
    """The rank at which building the preconditioner costs about as much as using it."""
    return min(64, _CAPACITANCE_SIZE // (classes - 1))


@dataclass(frozen=True)
class Curvature:
    """H = diag(q) − q qᵀ/Σq for each row. With q = weight · probabilities, the loss's Hessian."""

    q: Floats
    share: Floats

    @classmethod
    def of(cls, q: Floats) -> Self:
        return cls(q, q / q.sum(axis=1, keepdims=True))

    def __call__(self, V: Floats) -> Floats:
        HV = self.q * (V - np.einsum("gcn,gcn->gn", self.share, V)[:, None])
        # A confident row's own class loses its digits above; its entry is minus the others' sum.
        HV -= self.share * HV.sum(axis=1, keepdims=True)
        return HV


class Preconditioner:
    """(I + K̃ H)⁻¹ for the sketch K̃ = ZᵀZ + diag(d) of each group's kernel, by Woodbury.

    The diagonal only damps the curvature: Ĥ = H (I + d H)⁻¹ is again of H's form. The low-rank
    part goes a group at a time, so that its Z stays in the processor's cache.
    """

    def __init__(self, Z: Sequence[Floats], d: Floats, H: Curvature) -> None:
        self._Z, self._d = Z, d[:, None]
        self._damped = damped = Curvature.of(H.q / (1 + self._d * H.q))
        self._basis = linalg.helmert(H.q.shape[1]).astype(H.q.dtype)
        self._factors = [self._factor(*own) for own in zip(Z, damped.q, strict=True)]

    def _factor(self, Z: Floats, q: Floats) -> Floats:
        """Cholesky's factor of I + Z Ĥ Zᵀ, over a basis of the vectors that sum to zero."""
        rank, free = len(Z), len(self._basis)
        centred = self._basis[:, :, None] - (self._basis @ (q / q.sum(axis=0)))[:, None]
        matrix = np.zeros((free * rank, free * rank), q.dtype)
        for a in range(free):
            blocks = np.einsum("bcn,cn->bn", centred[a:], q * centred[a])
            own = slice(a * rank, (a + 1) * rank)
            matrix[own, own.start :] = Z @ (blocks[:, None] * Z).reshape(-1, Z.shape[1]).T
        # Erring upwards keeps the preconditioner positive in spite of rounding.
        diagonal = 1 + matrix.diagonal() * (1 + 30 * np.finfo(q.dtype).eps)
        np.fill_diagonal(matrix, diagonal)
        factor, failed = linalg.get_lapack_funcs("potrf", [matrix])(matrix.T, lower=True)
        return np.diag(np.sqrt(len(matrix) * diagonal)) if failed else factor

    def __call__(self, R: Floats, on: NDArray[np.bool_]) -> Floats:
        """Apply it to the groups that are `on`; the others' results mean nothing."""
        potrs = linalg.get_lapack_funcs("potrs", [R])
        low = self._basis @ self._damped(R)
        for g in np.flatnonzero(on).tolist():
            Z = self._Z[g]
            solved = potrs(self._factors[g], (low[g] @ Z.T).ravel(), lower=True)[0]
            np.matmul(solved.reshape(-1, len(Z)), Z, out=low[g])
        R = R - self._basis.T @ low
        return R - self._d * self._damped(R)
