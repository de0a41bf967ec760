"""Products with the Gram matrices of many sets of layers at once.

The Gram matrix of concatenated layers is the sum of the layers' Gram matrices. So each layer's
is multiplied once with the vectors of all the sets that contain it: one large matrix product
in place of many thin ones, and no set's own matrix is ever formed.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from wazn.audit.probes.solvers.layers import Dense, Features, kernel_of
from wazn.audit.probes.solvers.matrix_store import MatrixStore, StoredMatrix
from wazn.packages.arrays import Floats

_MOMENTS_BYTES = 4 << 30
_ROWS_AT_ONCE = 2_048


@dataclass(frozen=True)
class Sketch:
    """K_g ≈ Z[g]ᵀ Z[g] + diag(rest[g]), with Z [set, rank, row]."""

    Z: Floats
    rest: Floats


@dataclass(frozen=True)
class DualFit:
    """New rows score A K(train, new) + b, with A [set, class, row] and b [set, class, 1]."""

    A: Floats
    b: Floats

    def logits(self, kernels: "Kernels", member: NDArray[np.bool_]) -> Floats:
        """The training rows' own scores."""
        return kernels.times(member, self.A) + self.b


@dataclass(frozen=True)
class PrimalFit:
    """New rows score W Xᵀ + b, with W [set, class, feature] over the set's layers in order."""

    W: Floats
    b: Floats


Fit = DualFit | PrimalFit


class Kernels:
    """The layers' kernels, with their products with the leading directions that they share."""

    def __init__(self, features: Iterable[Floats], count: int, w: Floats, rank: int) -> None:
        """From `count` layers' features [row, width], one at a time, and the rows' weights."""
        self._store, self._w = MatrixStore(), w
        self._moments: dict[tuple[int, int], StoredMatrix] = {}
        self.layers = layers = [kernel_of(X, count, self._store) for X in features]
        dense = [layer for layer in layers if isinstance(layer, Dense)]
        self.dense = dense if len(dense) == len(layers) else []
        """All of the layers, or none."""
        self.diagonals = np.stack([layer.diagonal for layer in layers])
        self.rank = min(rank, len(w))
        # Subspace iteration. The start affects only the solver's speed, never its answer.
        U = np.random.default_rng(0).standard_normal((self.rank, len(w)), np.float32)
        for _ in range(2):
            U = np.linalg.qr(sum((layer.times(U) for layer in layers), U).T).Q.T
        self._UK = [self._store.keep(layer.times(U)) for layer in layers]
        self._UKU = np.stack([UK().astype(np.float64) @ U.T for UK in self._UK])

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_moments": {}}

    def features(self, member: NDArray[np.bool_]) -> list[Features]:
        """The layers of one set, where they are held as features."""
        own = (self.layers[layer] for layer in np.flatnonzero(member).tolist())
        return [layer for layer in own if isinstance(layer, Features)]

    def gram(self, member: NDArray[np.bool_]) -> Floats:
        """One set's K, in at least the upper triangle."""
        total = np.zeros((len(self._w),) * 2)
        for layer in np.flatnonzero(member).tolist():
            self.dense[layer].add_to(total)
        return total

    def moments(self, first: int, second: int) -> Floats:
        """X₁ᵀ w X₂ of two such layers. Sets share these, so they are kept if all would fit."""
        if kept := self._moments.get((first, second)):
            return kept()
        pair = self.features(np.isin(np.arange(len(self.layers)), [first, second]))
        total = np.zeros((pair[0].width,) * 2)
        for start in range(0, len(self._w), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            parts = [layer.matrix()[rows] * np.sqrt(self._w[rows, None]) for layer in pair]
            total += parts[0].T @ parts[-1]
        size = total.nbytes * len(self.layers) * (len(self.layers) + 1) // 2
        if size <= _MOMENTS_BYTES and self._store.can_spare(size):
            self._moments[first, second] = self._store.keep(total)
        return total

    def times(self, member: NDArray[np.bool_], V: Floats) -> Floats:
        """V[g] K_g, where `member` [set, layer] tells each set's layers.

        V is [set, class, row] and sums to zero over the classes. So does the product, whose
        last class therefore comes free.
        """
        product = np.zeros_like(V)
        for layer in np.flatnonzero(member.any(axis=0)).tolist():
            sets = np.flatnonzero(member[:, layer])
            block = V[sets, :-1]
            flat = self.layers[layer].times(block.reshape(-1, V.shape[2]))
            product[sets, :-1] += flat.reshape(block.shape)
        np.negative(product[:, :-1].sum(axis=1), out=product[:, -1])
        return product

    def sketch(self, member: NDArray[np.bool_], constant: Floats) -> Sketch:
        """Nyström's approximation of K_g + constant[g], in float32."""
        core = np.tensordot(member.astype(np.float64), self._UKU, 1)
        diagonal = np.einsum("gii->gi", core)
        diagonal += 1e-3 + 1e-5 * diagonal.max(axis=1, initial=0, keepdims=True)
        whitener = linalg.inv(np.linalg.cholesky(core), assume_a="lower triangular")
        Z = np.empty((len(member), self.rank + 1, len(self._w)), np.float32)
        for own, whiten, low in zip(member, whitener.astype(np.float32), Z[:, :-1], strict=True):
            np.matmul(whiten, sum(self._UK[i]() for i in np.flatnonzero(own).tolist()), out=low)
        rest = member @ self.diagonals - np.einsum("grn,grn->gn", Z[:, :-1], Z[:, :-1])
        Z[:, -1:] = np.sqrt(constant)
        return Sketch(Z, np.maximum(rest, 0).astype(np.float32))
