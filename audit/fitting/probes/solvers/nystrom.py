"""Nyström's low-rank approximation of any set's kernel, for the preconditioners."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from wazn.audit.fitting.probes.solvers.layers import Kernel
from wazn.audit.fitting.probes.solvers.matrix_store import MatrixStore
from wazn.packages.arrays import Floats


@dataclass(frozen=True)
class Sketch:
    """K_g ≈ Z[g]ᵀ Z[g] + diag(rest[g]), with Z [set, rank, row]."""

    Z: Floats
    rest: Floats


class Nystrom:
    """The layers' products with the leading directions U that they share."""

    def __init__(
        self, layers: Sequence[Kernel], diagonals: Floats, rank: int, store: MatrixStore
    ) -> None:
        self._diagonals, rows = diagonals, diagonals.shape[1]
        self.rank = min(rank, rows)
        # Subspace iteration. The start affects only the solver's speed, never its answer.
        U = np.random.default_rng(0).standard_normal((self.rank, rows), np.float32)
        for _ in range(2):
            U = np.linalg.qr(sum((layer.times(U) for layer in layers), U).T).Q.T
        self._UK = [store.keep(layer.times(U)) for layer in layers]
        self._UKU = np.stack([UK().astype(np.float64) @ U.T for UK in self._UK])

    def sketch(self, member: NDArray[np.bool_], constant: Floats) -> Sketch:
        """Of K_g + constant[g] for each set of `member` [set, layer], in float32."""
        core = np.tensordot(member.astype(np.float64), self._UKU, 1)
        diagonal = np.einsum("gii->gi", core)
        diagonal += 1e-3 + 1e-5 * diagonal.max(axis=1, initial=0, keepdims=True)
        whitener = linalg.inv(np.linalg.cholesky(core), assume_a="lower triangular")
        Z = np.empty((len(member), self.rank + 1, self._diagonals.shape[1]), np.float32)
        for layers, whiten, low in zip(member, whitener.astype(np.float32), Z[:, :-1], strict=True):
            np.matmul(whiten, sum(self._UK[i]() for i in np.flatnonzero(layers).tolist()), out=low)
        rest = member @ self._diagonals - np.einsum("grn,grn->gn", Z[:, :-1], Z[:, :-1])
        Z[:, -1:] = np.sqrt(constant)
        return Sketch(Z, np.maximum(rest, 0).astype(np.float32))
