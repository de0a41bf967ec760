"""Products with the Gram matrices of many layer groups at once.

The Gram matrix of concatenated layers is the sum of the layers' Gram matrices. So each layer's
is multiplied once with the vectors of all the groups that contain it: one large matrix product
in place of many thin ones, and no group's own matrix is ever formed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Kernel:
    """One layer's K = X Xᵀ, held as K or, where that is the cheaper, as X."""

    matrix: Floats
    single: Floats
    """The same in float32, for the solver's inner iterations."""
    is_gram: bool
    diagonal: Floats

    @classmethod
    def of_features(cls, X: Floats) -> Self:
        """From dense or sparse features [row, width]."""
        if sparse.issparse(X) or 2 * X.shape[1] < X.shape[0]:
            return cls(X, X.astype(np.float32), False, (X * X).sum(axis=1))
        K = X @ X.T
        return cls(K, K.astype(np.float32), True, K.diagonal().copy())

    def gram(self) -> Floats:
        """K itself."""
        return self.matrix if self.is_gram else self.matrix @ self.matrix.T

    def times(self, V: Floats) -> Floats:
        """V K for V [any, row], in the precision of V."""
        matrix = self.single if V.dtype == np.float32 else self.matrix
        return V @ matrix if self.is_gram else (V @ matrix) @ matrix.T


@dataclass(frozen=True)
class Sketch:
    """K_g ≈ Z[g]ᵀ Z[g] + diag(rest[g]), with Z [group, rank, row]."""

    Z: Floats
    rest: Floats


@dataclass(frozen=True)
class DualFit:
    """New rows score A K(train, new) + b, with A [group, class, row] and b [group, class, 1]."""

    A: Floats
    b: Floats

    @classmethod
    def joined(cls, fits: Sequence["DualFit"]) -> "DualFit":
        """The groups of several fits, in order."""
        return cls(np.concatenate([fit.A for fit in fits]), np.concatenate([fit.b for fit in fits]))

    def logits(self, kernels: "Kernels", member: NDArray[np.bool_]) -> Floats:
        """The training rows' own scores."""
        return kernels.times(member, self.A) + self.b


class Kernels:
    """The layers' kernels, with their products with the leading directions that they share."""

    def __init__(self, layers: Sequence[Kernel], rank: int) -> None:
        self.layers = layers
        self.diagonals = np.stack([layer.diagonal for layer in layers])
        rows = self.diagonals.shape[1]
        # Subspace iteration. The start affects only the solver's speed, never its answer.
        U = np.random.default_rng(0).standard_normal((min(rank, rows), rows), np.float32)
        for _ in range(2):
            U = np.linalg.qr(sum((layer.times(U) for layer in layers), U).T).Q.T
        self._UK = np.stack([layer.times(U) for layer in layers])
        self._UKU = self._UK.astype(np.float64) @ U.T

    def times(self, member: NDArray[np.bool_], V: Floats) -> Floats:
        """V[g] K_g, where `member` [group, layer] tells each group's layers.

        V is [group, class, row] and sums to zero over the classes. So does the product, whose
        last class therefore comes free.
        """
        product = np.zeros_like(V)
        for layer in np.flatnonzero(member.any(axis=0)).tolist():
            groups = np.flatnonzero(member[:, layer])
            block = V[groups, :-1]
            flat = self.layers[layer].times(block.reshape(-1, V.shape[2]))
            product[groups, :-1] += flat.reshape(block.shape)
        np.negative(product[:, :-1].sum(axis=1), out=product[:, -1])
        return product

    def sketch(self, member: NDArray[np.bool_], constant: Floats) -> Sketch:
        """Nyström's approximation of K_g + constant[g], in float32."""
        core = np.tensordot(member.astype(np.float64), self._UKU, 1)
        diagonal = np.einsum("gii->gi", core)
        diagonal += 1e-3 + 1e-5 * diagonal.max(axis=1, initial=0, keepdims=True)
        whitener = linalg.inv(np.linalg.cholesky(core), assume_a="lower triangular")
        Z = whitener.astype(np.float32) @ np.tensordot(member.astype(np.float32), self._UK, 1)
        rest = np.maximum(member @ self.diagonals - np.einsum("grn,grn->gn", Z, Z), 0)
        ones = np.broadcast_to(np.sqrt(constant), (len(Z), 1, Z.shape[2]))
        return Sketch(np.concatenate([Z, ones], axis=1, dtype=np.float32), rest.astype(np.float32))
