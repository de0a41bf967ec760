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

_WORK = 10


def sketch_rank(classes: int, rows: int) -> int:
    """The rank at which building the preconditioner costs about as much as a few products."""
    return min(96, int(np.sqrt(_WORK * rows * classes)) // max(classes - 1, 1))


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
        self._factors = [_factor(*own) for own in zip(Z, damped.q, damped.share, strict=True)]

    def __call__(self, R: Floats, on: NDArray[np.bool_]) -> Floats:
        """Apply it to the groups that are `on`; the others' results mean nothing."""
        potrs = linalg.get_lapack_funcs("potrs", [R])
        low = self._damped(R)
        for g in np.flatnonzero(on).tolist():
            Z, own = self._Z[g], low[g, :-1]
            solved = potrs(self._factors[g], (own @ Z.T).ravel(), lower=True)[0]
            np.matmul(solved.reshape(-1, len(Z)), Z, out=own)
        low[:, -1] = 0
        R = R - low + low.mean(axis=1, keepdims=True)
        return R - self._d * self._damped(R)


def _factor(Z: Floats, q: Floats, share: Floats) -> Floats:
    """Cholesky's factor of Woodbury's capacitance, in logits relative to the last class."""
    rank, free = len(Z), len(q) - 1
    G = (np.sqrt(q * share)[:-1, None] * Z).reshape(free * rank, -1)
    matrix = G @ G.T
    matrix *= -1
    blocks = matrix.reshape(free, rank, free, rank)
    own = ((q * (1 - share))[:-1, None] * Z).reshape(free * rank, -1) @ Z.T
    np.einsum("aras->ars", blocks)[...] = own.reshape(free, rank, rank)
    np.einsum("arbr->rab", blocks)[...] += np.eye(free, dtype=q.dtype) - 1 / len(q)
    # Erring upwards keeps the preconditioner positive in spite of rounding.
    diagonal = matrix.diagonal() * (1 + 30 * np.finfo(q.dtype).eps)
    np.fill_diagonal(matrix, diagonal)
    potrf = linalg.get_lapack_funcs("potrf", [matrix])
    factor, failed = potrf(matrix.T, lower=True, overwrite_a=True, clean=False)
    return np.diag(np.sqrt(len(matrix) * diagonal)) if failed else factor
